//! Making and reading the words in which a kernel's waits say that they gave up.

use std::sync::Arc;

use interwarp_gpu::__private::wait_of;

use crate::runtime::memory::{Alarm, Allocation};
use crate::runtime::removable::removable;
use crate::runtime::stream::Stream;
use crate::runtime::{Error, Result};

impl Alarm {
    /// Makes an alarm that is not raised, and is ready for a launch on any stream.
    pub fn new(stream: &Stream) -> Result<Arc<Self>> {
        let alarm = Arc::new(Self(Allocation::new(stream.memory(), 8)?));
        alarm.0.set_alarm(&alarm);
        // SAFETY: the allocation is one word, and new.
        unsafe { stream.zero(alarm.0.address, 8)? };
        removable!(stream.synchronize()).map(|()| alarm)
    }

    /// Poisons the alarms that are raised, and names the wait that gave up first.
    /// It waits for `stream` alone, so a kernel that still runs elsewhere does not hold it up.
    pub fn check(alarms: &[Arc<Self>], stream: &Stream) -> Result<()> {
        let mut raised = Vec::new();
        for Self(allocation) in alarms.iter().map(Arc::as_ref) {
            let mut word = 0u64;
            // SAFETY: both ranges are one word long.
            unsafe { stream.download(allocation.address, (&raw mut word).cast(), 8)? };
            if word != 0 {
                allocation.poison();
                raised.push(word);
            }
        }
        let first = raised.into_iter().min().and_then(wait_of);
        first.map_or(Ok(()), |wait| Err(Error::Deadline { wait }))
    }

    /// Waits for the launches that can raise it, on any stream, and then fails if one has.
    pub fn check_settled(self: &Arc<Self>, stream: &Stream) -> Result<()> {
        removable!(self.0.settle_for_read())?;
        Self::check(std::slice::from_ref(self), stream)
    }
}
