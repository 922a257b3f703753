//! Work stealing.
