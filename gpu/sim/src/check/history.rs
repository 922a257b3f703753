//! The recent values of one atomic location, and which of them a load may return.

use std::collections::VecDeque;

use fastrand::Rng;

use super::clock::{Epoch, Past};
use super::event::Reach;
use super::order::{Message, Strand};

/// How many values a location remembers. Forgetting one only makes loads fresher.
const VERSIONS: usize = 8;
/// Once more threads than this have seen a value, all older ones are forgotten.
const WITNESSES: usize = 64;

/// The releases that a value carries: its own, and those of the updates before it.
#[derive(Clone, Default)]
struct Releases {
    far: Past,
    near: Vec<Near>,
}

/// The releases of one block. The next block in its slot replaces them.
#[derive(Clone)]
struct Near {
    slot: usize,
    block: u32,
    past: Past,
}

struct Version {
    value: u128,
    /// Numbers the atomic writes of the launch in order.
    serial: u64,
    /// `None` for the value that the first atomic write found.
    writer: Option<Reach>,
    releases: Releases,
    /// Its write and its reads. Whoever follows one of them sees nothing older.
    witnesses: Vec<Epoch>,
}

/// Values in coherence order, which is the order in which the writes ran.
pub(super) struct History(VecDeque<Version>);

/// What a read found.
pub(super) struct Found {
    pub value: u128,
    pub serial: u64,
    pub message: Message,
}

impl History {
    pub fn new(value: u128) -> Self {
        let (releases, witnesses) = Default::default();
        Self([Version { value, serial: 0, writer: None, releases, witnesses }].into())
    }

    pub fn newest(&self) -> usize {
        self.0.len() - 1
    }

    /// Any version that `reader` may still see.
    pub fn any_visible(&self, reader: &Strand, rng: &mut Rng) -> usize {
        let is_known = |&index: &usize| self.0[index].witnesses.iter().any(|&w| reader.follows(w));
        let oldest = (1..self.0.len()).rfind(is_known).unwrap_or(0);
        rng.usize(oldest..self.0.len())
    }

    pub fn read(&mut self, index: usize, reader: Epoch, reach: Reach) -> Found {
        let Version { value, serial, writer, releases, witnesses } = &mut self.0[index];
        let mut message = Message::default();
        if writer.is_some_and(|writer| writer.meets(reach)) {
            let near = releases.near.iter().find(|near| near.block == reach.block);
            message.near = near.map(|near| near.past.clone()).unwrap_or_default();
            message.far = releases.far.clone();
        }
        let found = Found { value: *value, serial: *serial, message };
        if index > 0 && witnesses.iter().all(|witness| witness.thread != reader.thread) {
            witnesses.push(reader);
            if witnesses.len() > WITNESSES {
                self.0.drain(..index);
            }
        }
        found
    }

    /// Appends a value. An update continues the release sequence, and a store ends it.
    pub fn write(&mut self, write: Write) {
        let Write { value, serial, epoch, slot, reach, is_update, message } = write;
        let last = &self.0[self.newest()];
        let continues = is_update && last.writer.is_some_and(|writer| writer.meets(reach));
        let mut releases = if continues { last.releases.clone() } else { Releases::default() };
        releases.far.join(&message.far);
        if let Some(near) = releases.near.iter_mut().find(|near| near.block == reach.block) {
            near.past.join(&message.near);
        } else if !message.near.is_empty() {
            releases.near.retain(|near| near.slot != slot);
            releases.near.push(Near { slot, block: reach.block, past: message.near });
        }
        if self.0.len() == VERSIONS {
            self.0.pop_front();
        }
        let (writer, witnesses) = (Some(reach), vec![epoch]);
        self.0.push_back(Version { value, serial, writer, releases, witnesses });
    }
}

/// An atomic write.
pub(super) struct Write {
    pub value: u128,
    pub serial: u64,
    pub epoch: Epoch,
    pub slot: usize,
    pub reach: Reach,
    pub is_update: bool,
    pub message: Message,
}
