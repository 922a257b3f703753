//! Runs scripts on the aggregator.
