//! The deadline and the abort word behind every wait.

use core::fmt;

use crate::__private::FromParts;
use crate::atomic::{Relaxed, Scope, Scope::Device};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, arch};

macro_rules! waits {
    ($($kind:ident => $name:literal,)*) => {
        /// What a thread waits for. The abort word's low byte is one more than its number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum WaitKind {
            $($kind,)*
        }

        const NAMES: &[&str] = &[$($name,)*];
    };
}

waits! {
    Condition => "a condition",
    Mutex => "a mutex",
    Permit => "a semaphore's permit",
    Once => "a once cell's value",
    Latch => "a latch",
    Cell => "a cell's value",
    Room => "room in a mailbox",
    Message => "a mailbox's message",
    GridBarrier => "a grid barrier",
    GroupBarrier => "a group barrier",
    Entry => "another writer of a map's key",
    Task => "a scheduler's tasks",
    Channel => "the other end of a channel",
}

/// A wait gave up: its deadline passed with no progress, or an earlier wait's did.
///
/// The primitive is poisoned and the host gets an error, so a kernel need only
/// return. If a collective or a barrier lies ahead, its threads must agree first,
/// as with `block::any(result.is_err())`, and return together.
///
/// One that was converted from [`ChannelError::Closed`](super::ChannelError::Closed) poisons
/// nothing, and is no error for the host.
///
/// ```
/// use interwarp_gpu::sync::{LatchView, WaitError};
/// fn after_both(a: LatchView<'_>, b: LatchView<'_>) -> Result<(), WaitError> {
///     a.wait()?;
///     b.wait()
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitError(pub(crate) WaitKind);

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up waiting for {}", NAMES[self.0 as usize])
    }
}

impl core::error::Error for WaitError {}

/// A kernel's handle on the host's `Watchdog`. It gives a deadline to a kernel's
/// own waits, and to primitives in shared memory.
///
/// ```
/// use interwarp_gpu::atomic::{Acquire, Atomic, Scope};
/// use interwarp_gpu::sync::{WaitError, WatchdogView};
///
/// fn first_nonzero(word: Atomic<'_, u32>, watchdog: WatchdogView<'_>) -> Result<u32, WaitError> {
///     watchdog.wait_for(|| Some(word.load(Acquire, Scope::Device)).filter(|&seen| seen != 0))
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WatchdogView<'a> {
    /// One word: zero, until a wait gives up and leaves its kind and the time.
    abort: AtomicView<'a, u64>,
    nanoseconds: u64,
}

// SAFETY: the layout is `repr(C)`, and the word is all that it reaches.
unsafe impl KernelArg for WatchdogView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.abort.regions(visit);
    }
}

impl<'a> FromParts for WatchdogView<'a> {
    /// `abort` is one word, which started as zero.
    type Parts = (AtomicView<'a, u64>, u64);

    unsafe fn from_parts((abort, nanoseconds): Self::Parts) -> Self {
        Self { abort, nanoseconds }
    }
}

/// What the wait that set an abort word to `word` was for.
pub fn wait_of(word: u64) -> Option<&'static str> {
    NAMES.get((word as u8).checked_sub(1)? as usize).copied()
}

impl<'a> WatchdogView<'a> {
    /// Calls `poll` until it gives a value, and backs off in between. Blocking.
    ///
    /// `poll` must read with atomics. The deadline counts from the first call.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for<T>(self, mut poll: impl FnMut() -> Option<T>) -> Result<T, WaitError> {
        let mut wait = self.begin(WaitKind::Condition);
        loop {
            if let Some(value) = poll() {
                return Ok(value);
            }
            wait.pause(0)?;
        }
    }

    /// Costs nothing until the first pause.
    #[inline(always)]
    pub(crate) fn begin(self, what: WaitKind) -> Wait<'a> {
        Wait {
            watchdog: self,
            what,
            nap: 0,
            unchecked: 0,
            progress: 0,
            since: NEVER,
            is_overdue: false,
        }
    }
}

/// The time of a wait that has yet to look at the clock.
const NEVER: u64 = u64::MAX;

/// One thread's wait. It pauses each time that it finds its condition false.
pub(crate) struct Wait<'a> {
    watchdog: WatchdogView<'a>,
    what: WaitKind,
    nap: u32,
    /// About how many nanoseconds have passed since it looked at the clock.
    unchecked: u32,
    /// The latest progress, and when it was first seen. As an `Option`, they would take registers
    /// all through a loop that has a wait inside.
    progress: u64,
    since: u64,
    /// Whether the deadline had passed at the last look. One more poll decides.
    is_overdue: bool,
}

impl Wait<'_> {
    /// In nanoseconds: a trip to memory; the shortest and the longest backoff;
    /// and the time between two looks at the clock and the abort word.
    const POLL: u32 = 256;
    const LEAST_NAP: u32 = 128;
    const MOST_NAP: u32 = 8192;
    const CHECK_EVERY: u32 = 32_768;

    /// Spins at first, and then sleeps for about an eighth of the time so far.
    ///
    /// It fails once `progress`, which never returns to an earlier value, has
    /// stood still for the deadline, or once another wait has failed.
    #[inline(always)]
    #[track_caller]
    pub fn pause(&mut self, progress: u64) -> Result<(), WaitError> {
        self.back_off(progress, 0, Self::MOST_NAP)
    }

    /// Pauses a waiter with `ahead` turns before its own, and fails as [`Self::pause`] does. Its
    /// sleep is shorter than those turns take one after another.
    #[inline(always)]
    #[track_caller]
    pub fn pause_in_line(
        &mut self,
        progress: u64,
        ahead: u64,
        scope: Scope,
    ) -> Result<(), WaitError> {
        // Under racecheck, a lane that polls shared memory and never sleeps can keep the lane
        // whose turn it is from running.
        let (least, per_turn) = if scope == Device { (0, 96) } else { (20, 16) };
        self.back_off(progress, least, (ahead.min(4096) as u32).saturating_sub(2) * per_turn)
    }

    #[inline(always)]
    #[track_caller]
    fn back_off(&mut self, progress: u64, least: u32, most: u32) -> Result<(), WaitError> {
        self.nap = most.min(self.nap + self.nap / 8 + 2);
        self.pause_for(progress, if self.nap < Self::LEAST_NAP { least } else { self.nap })
    }

    /// Sleeps for about `nanoseconds`, up to a millisecond, and fails as [`Self::pause`] does.
    #[inline(always)]
    #[track_caller]
    pub fn pause_for(&mut self, progress: u64, nanoseconds: u32) -> Result<(), WaitError> {
        if nanoseconds != 0 {
            arch::sleep(nanoseconds);
        }
        self.unchecked += Self::POLL + nanoseconds;
        if self.unchecked < Self::CHECK_EVERY {
            return Ok(());
        }
        self.unchecked = 0;
        let (abort, now) = (self.watchdog.abort.at(0), arch::clock());
        let stalled = self.since != NEVER && self.progress == progress;
        if stalled && self.is_overdue {
            let _ = abort.compare_exchange(0, now << 8 | (self.what as u64 + 1), Relaxed, Device);
        } else if abort.load(Relaxed, Device) == 0 {
            (self.progress, self.since) = (progress, if stalled { self.since } else { now });
            self.is_overdue = now.saturating_sub(self.since) > self.watchdog.nanoseconds;
            return Ok(());
        }
        Err(WaitError(self.what))
    }
}
