//! The owner of a deadline and an abort word.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use interwarp_gpu::AtomicView;
use interwarp_gpu::sync::WatchdogView;

use crate::memory::Allocation;
use crate::{Device, Error, Result, Stream};

/// The word in which a wait says that it gave up. A pending launch shares it with its owner.
pub(crate) struct Alarm(Allocation);

impl Alarm {
    /// Waits for `stream` alone, so a kernel that still runs elsewhere does not hold it up.
    pub fn check(&self, stream: &Stream) -> Result<()> {
        let mut word = 0u64;
        // SAFETY: both ranges are one word long.
        unsafe {
            stream.backend().download(stream.id(), self.0.address, (&raw mut word).cast(), 8)?
        };
        let Some(wait) = WatchdogView::cause(word) else {
            return Ok(());
        };
        self.0.poison();
        Err(Error::Deadline { wait })
    }
}

/// A deadline for a kernel's own waits, and for its primitives in shared memory.
/// Every other owner that can wait has one inside.
///
/// A wait that makes no progress for the deadline fails, and so do all others
/// under this watchdog. The launch returns [`Error::Deadline`], and later ones
/// [`Error::Poisoned`] until a reset.
///
/// ```
/// use std::time::Duration;
///
/// let mut watchdog = interwarp::Watchdog::new(&interwarp::Device::simulated())?;
/// watchdog.set_deadline(Some(Duration::from_millis(100)));
/// let argument = watchdog.view();
/// # Ok::<(), interwarp::Error>(())
/// ```
pub struct Watchdog {
    alarm: Arc<Alarm>,
    deadline: Option<Duration>,
    device: Device,
}

impl Watchdog {
    /// One with a deadline of ten seconds.
    pub fn new(device: &Device) -> Result<Self> {
        let alarm = Arc::new(Alarm(Allocation::new(device.stream.memory(), 8)?));
        alarm.0.set_alarm(&alarm);
        let deadline = Some(Duration::from_secs(10));
        let mut watchdog = Self { alarm, deadline, device: device.clone() };
        watchdog.reset()?;
        Ok(watchdog)
    }

    /// Sets how long a wait may go without progress in later launches. `None` is for ever.
    pub fn set_deadline(&mut self, deadline: Option<Duration>) {
        self.deadline = deadline;
    }

    /// The argument for a kernel. Launches on several streams may use it at once.
    pub fn view(&self) -> WatchdogView<'_> {
        let nanoseconds = self.deadline.and_then(|deadline| deadline.as_nanos().try_into().ok());
        let word = std::ptr::with_exposed_provenance_mut(self.alarm.0.address);
        // SAFETY: the allocation is one word, which has no other view.
        let abort = unsafe { AtomicView::from_raw_parts(word, 1) };
        WatchdogView::new(abort, nanoseconds.unwrap_or(u64::MAX))
    }

    /// Fails if a wait has given up. A launch reports that by itself, so this is
    /// for one whose completion was dropped, or that another library made.
    pub fn check(&self) -> Result<()> {
        self.alarm.0.settle_for_read()?;
        self.alarm.check(&self.device.stream)
    }

    /// Waits for the work that uses it, and ends its poisoning.
    pub fn reset(&mut self) -> Result<()> {
        self.alarm.0.settle_for_overwrite()?;
        // SAFETY: the allocation is one word, and the borrow keeps kernels away.
        unsafe { self.device.stream.zero(self.alarm.0.address, 8)? };
        self.device.stream.synchronize()
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watchdog").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
