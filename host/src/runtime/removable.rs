//! Lets `cargo xtask check-waits` remove one of the runtime's waits, to show that a test
//! then fails.
//!
//! Only a debug build in the project's own checkout, whose `.cargo/config.toml` sets
//! `INTERWARP_REMOVABLE_WAITS`, can remove one. Any other build has the wait alone.

use std::env;
use std::sync::LazyLock;

/// Marks a wait or a dependency: an expression of type `Result<()>`, or a statement.
macro_rules! removable {
    ($wait:expr) => {
        if $crate::runtime::removable::is_removed(concat!(file!(), ":", line!())) {
            Ok(())
        } else {
            $wait
        }
    };
    ($dependency:expr;) => {
        if !$crate::runtime::removable::is_removed(concat!(file!(), ":", line!())) {
            $dependency;
        }
    };
}

pub(crate) use removable;

/// Whether `INTERWARP_REMOVE_WAIT` names this `path:line`.
#[inline(always)]
pub(crate) fn is_removed(site: &str) -> bool {
    static CHOSEN: LazyLock<Option<String>> =
        LazyLock::new(|| env::var("INTERWARP_REMOVE_WAIT").ok());
    let is_possible = cfg!(debug_assertions) && option_env!("INTERWARP_REMOVABLE_WAITS").is_some();
    is_possible && CHOSEN.as_deref() == Some(site)
}
