//! The owners of what kernels wait on.

mod barrier;
mod primitives;
pub(crate) mod watch;

pub use self::barrier::{GridBarrier, GroupBarrier};
pub use self::primitives::{Cell, Latch, Mailbox, Mutex, OnceCell, Semaphore};
pub use self::watch::Watchdog;

/// Defines the methods of an owner whose watchdog is the named field. A doc comment
/// before that says what counts as progress.
macro_rules! watched {
    ($(#[$progress:meta])* $($field:ident).+) => {
        /// Sets how long a wait may go without progress in later launches. It starts as
        /// ten seconds, or one on a card that drives a display, and `None` is for ever.
        /// [`Watchdog`](crate::Watchdog) says what happens past it.
        ///
        $(#[$progress])*
        pub fn set_deadline(&mut self, deadline: Option<std::time::Duration>) {
            self.$($field).+.set_deadline(deadline);
        }

        /// Asks whether a wait on it has given up. A launch reports that by itself, so this
        /// is for one whose completion was dropped, or that another library made.
        ///
        /// # Errors
        ///
        /// [`Error::Deadline`](crate::Error::Deadline) if a wait has given up.
        pub fn check(&self) -> crate::Result<()> {
            self.$($field).+.check()
        }
    };
}

pub(crate) use watched;
