//! The owners of what kernels wait on.

pub(crate) mod watch;

pub use self::watch::Watchdog;
