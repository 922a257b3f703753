//! The recent values of one atomic location, and which of them an access may see.

use std::collections::VecDeque;

use fastrand::Rng;

use super::clock::{Epoch, Past};
use super::event::{AtomicOp, Reach};
use super::order::{Message, Strand};
use super::stale::Actor;

/// How many values a location remembers. Forgetting one only makes accesses fresher.
const VERSIONS: usize = 8;
/// Once more threads than this have seen a value, all older ones are forgotten.
const WITNESSES: usize = 64;

/// The releases that a value carries: its own, and those of the updates before it.
#[derive(Clone, Default)]
struct Releases {
    far: Past,
    system: Past,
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
    /// Rises along the coherence order. Even, unless the write was slipped in before another.
    serial: u64,
    is_update: bool,
    /// `None` for the value that the first atomic write found.
    writer: Option<Reach>,
    author: Option<Actor>,
    releases: Releases,
    /// The write of this value, and the reads of it. Whoever follows one of them sees nothing
    /// older.
    witnesses: Vec<Epoch>,
}

/// Values in coherence order.
pub(super) struct History(VecDeque<Version>);

impl History {
    pub fn new(value: u128) -> Self {
        let (releases, witnesses) = Default::default();
        Self(
            [Version {
                value,
                serial: 0,
                is_update: false,
                writer: None,
                author: None,
                releases,
                witnesses,
            }]
            .into(),
        )
    }

    pub fn newest(&self) -> usize {
        self.0.len() - 1
    }

    pub fn value(&self, index: usize) -> u128 {
        self.0[index].value
    }

    /// The first write after version `index` that changed the value, and the value that it wrote.
    pub fn missed_by(&self, index: usize) -> Option<(Actor, u128)> {
        let missed = self.0.range(index + 1..).find(|later| later.value != self.value(index))?;
        Some((missed.author?, missed.value))
    }

    /// Any version that `strand` may still read, or write next after. No write
    /// can come between an update and the value that it has read.
    pub fn any_visible(
        &self,
        strand: &Strand,
        op: &dyn Fn(u128) -> AtomicOp,
        rng: &mut Rng,
    ) -> usize {
        let is_known = |&index: &usize| self.0[index].witnesses.iter().any(|&w| strand.follows(w));
        let oldest = (1..self.0.len()).rfind(is_known).unwrap_or(0);
        let index = rng.usize(oldest..self.0.len());
        let is_taken = self.0.get(index + 1).is_some_and(|next| next.is_update);
        if is_taken && op(self.value(index)).written().is_some() { self.newest() } else { index }
    }

    /// Returns the serial of a version, and what it carries for `reach`.
    pub fn carried(&self, index: usize, reach: Reach) -> (u64, Message) {
        let Version { serial, writer, releases, .. } = &self.0[index];
        let mut message = Message::default();
        if writer.is_some_and(|writer| writer.meets(reach)) {
            let near = releases.near.iter().find(|near| near.block == reach.block);
            message.near = near.map(|near| near.past.clone()).unwrap_or_default();
            (message.far, message.system) = (releases.far.clone(), releases.system.clone());
        }
        (*serial, message)
    }

    /// Notes a read that wrote nothing.
    pub fn witness(&mut self, index: usize, reader: Epoch) {
        let witnesses = &mut self.0[index].witnesses;
        if index > 0 && witnesses.iter().all(|witness| witness.thread != reader.thread) {
            witnesses.push(reader);
            if witnesses.len() > WITNESSES {
                self.0.drain(..index);
            }
        }
    }

    /// Puts a value next after version `index`, and returns its serial. An update
    /// continues the release sequence, and a store ends it.
    pub fn write(&mut self, index: usize, write: Write) -> u64 {
        let Write { value, serial, epoch, slot, reach, is_update, message, author } = write;
        let serial = self.0.get(index + 1).map_or(serial, |next| (next.serial - 1) | 1);
        let last = &self.0[index];
        let continues = is_update && last.writer.is_some_and(|writer| writer.meets(reach));
        let mut releases = if continues { last.releases.clone() } else { Releases::default() };
        releases.far.join(&message.far);
        releases.system.join(&message.system);
        if let Some(near) = releases.near.iter_mut().find(|near| near.block == reach.block) {
            near.past.join(&message.near);
        } else if !message.near.is_empty() {
            releases.near.retain(|near| near.slot != slot);
            releases.near.push(Near { slot, block: reach.block, past: message.near });
        }
        let (writer, author, witnesses) = (Some(reach), Some(author), vec![epoch]);
        self.0.insert(
            index + 1,
            Version { value, serial, is_update, writer, author, releases, witnesses },
        );
        if self.0.len() > VERSIONS {
            self.0.pop_front();
        }
        serial
    }
}

/// An atomic write.
pub(super) struct Write {
    pub value: u128,
    /// Even, and above all before it.
    pub serial: u64,
    pub epoch: Epoch,
    pub slot: usize,
    pub reach: Reach,
    pub is_update: bool,
    pub message: Message,
    pub author: Actor,
}
