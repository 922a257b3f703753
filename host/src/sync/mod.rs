//! The owners of what kernels wait on.

mod barrier;
mod primitives;
pub(crate) mod watch;

pub use self::barrier::{GridBarrier, GroupBarrier};
pub use self::primitives::{Cell, Latch, Mailbox, Mutex, OnceCell, Semaphore};
pub use self::watch::Watchdog;

/// Defines the methods of an owner whose watchdog is the named field.
macro_rules! watched {
    ($($field:ident).+) => {
        /// Sets how long a wait may go without progress, as
        /// [`Watchdog::set_deadline`](crate::Watchdog::set_deadline) does. It starts as ten seconds.
        pub fn set_deadline(&mut self, deadline: Option<std::time::Duration>) {
            self.$($field).+.set_deadline(deadline);
        }

        /// Fails if a wait has given up, as [`Watchdog::check`](crate::Watchdog::check) does.
        pub fn check(&self) -> crate::Result<()> {
            self.$($field).+.check()
        }
    };
}

use watched;
