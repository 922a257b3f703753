//! The owners of what kernels wait on.

mod barrier;
mod cell;
mod channel;
mod host_channel;
mod latch;
mod mailbox;
mod mutex;
mod once_cell;
mod primitives;
mod semaphore;
mod watchdog;

pub use self::barrier::{GridBarrier, GroupBarrier};
pub use self::cell::Cell;
pub use self::channel::Channel;
pub use self::host_channel::{HostReceiver, HostSender};
pub use self::latch::Latch;
pub use self::mailbox::Mailbox;
pub use self::mutex::Mutex;
pub use self::once_cell::OnceCell;
pub use self::semaphore::Semaphore;
pub use self::watchdog::Watchdog;
