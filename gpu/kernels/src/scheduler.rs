//! Bulk calls on the scheduler.
