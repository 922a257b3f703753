//! A word of pinned memory through which a kernel can tell the host one bit, sooner than a wait
//! for the stream would. The host may miss it, and must then do without.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use interwarp_gpu::AtomicView;

use super::memory::{Allocation, DeviceMemory};

pub(crate) struct Echo {
    /// It is `None` if no memory could be pinned.
    word: Option<Allocation>,
    tickets: AtomicU64,
}

impl Echo {
    pub(super) fn new(memory: &Arc<DeviceMemory>) -> Self {
        let echo = Self { word: Allocation::pinned(memory, 8).ok(), tickets: 1.into() };
        // SAFETY: the word is new, and pinned memory lies at the same address for the host.
        echo.address().inspect(|&word| unsafe { word.write(0) });
        echo
    }

    fn address(&self) -> Option<*mut u64> {
        self.word.as_ref().map(|word| std::ptr::with_exposed_provenance_mut(word.address))
    }

    /// The word, if there is one. A kernel writes twice its ticket there, plus its bit.
    pub fn view(&self) -> AtomicView<'_, u64> {
        let (start, len) = self.address().map_or((std::ptr::null_mut(), 0), |word| (word, 1));
        // SAFETY: the word is only ever accessed atomically.
        unsafe { AtomicView::from_raw_parts(start, len) }
    }

    /// A number that no other launch gets.
    pub fn ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Relaxed)
    }

    /// The bit of the launch with this `ticket`, if that comes in time.
    pub fn listen(&self, ticket: u64, patience: Duration) -> Option<bool> {
        let (word, start) = (self.word.as_ref()?, Instant::now());
        loop {
            // SAFETY: it is a pinned word, and lives as long as this.
            let seen = unsafe { word.memory.backend.peek(word.address) };
            if seen / 2 == ticket {
                return Some(seen % 2 == 1);
            } else if start.elapsed() >= patience {
                return None;
            }
            std::hint::spin_loop();
        }
    }
}
