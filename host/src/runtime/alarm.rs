//! Making and reading the words in which a kernel's waits say that they gave up.

use std::sync::Arc;

use interwarp_gpu::__private::wait_of;

use crate::runtime::backend::Transfer;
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

    /// The copy of its word to the host.
    pub fn transfer_to(&self, word: &mut u64) -> Transfer {
        Transfer {
            from: self.0.address,
            to: std::ptr::from_mut(word).expose_provenance(),
            bytes: 8,
        }
    }

    /// Poisons the alarms whose `words` are raised, and names the wait that gave up first.
    pub fn judge(alarms: &[Arc<Self>], words: &[u64]) -> Result<()> {
        let raised = || alarms.iter().zip(words).filter(|(_, word)| **word != 0);
        raised().for_each(|(alarm, _)| alarm.0.poison());
        let first = raised().map(|(_, word)| *word).min().and_then(wait_of);
        first.map_or(Ok(()), |wait| Err(Error::Deadline { wait }))
    }

    /// Waits for the launches that can raise it, on any stream, and then fails if one has.
    pub fn check_settled(self: &Arc<Self>, stream: &Stream) -> Result<()> {
        removable!(self.0.settle_for_read())?;
        let mut word = 0;
        // SAFETY: both ranges are one word long.
        unsafe { stream.download(&[self.transfer_to(&mut word)])? };
        Self::judge(std::slice::from_ref(self), &[word])
    }
}
