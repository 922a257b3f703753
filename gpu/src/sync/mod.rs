//! Waiting for other threads.

#![allow(dead_code)]

pub(crate) mod watch;

pub use self::watch::{WaitError, WatchdogView};
