//! Happens-before: what each thread knows, releases and acquires.

use rustc_hash::FxHashMap;

use super::clock::{Epoch, Height, Past};
use super::event::{Scope, Semantics};

/// Releases, as the threads of one block see them.
#[derive(Clone, Default)]
pub(super) struct Message {
    /// The releases of this block, at any scope.
    pub near: Past,
    /// The releases of any block, at device scope.
    pub far: Past,
    /// The releases at system scope, and the host's.
    pub system: Past,
}

impl Message {
    pub fn is_empty(&self) -> bool {
        self.near.is_empty() && self.far.is_empty() && self.system.is_empty()
    }

    pub fn join(&mut self, other: &Self) {
        self.near.join(&other.near);
        self.far.join(&other.far);
        self.system.join(&other.system);
    }

    /// Adds a later release of the same thread, which has all that was released at its scope.
    fn renew(&mut self, later: &Self, scope: Scope) {
        match scope {
            Scope::System | Scope::Host => self.clone_from(later),
            Scope::Device => (self.near, self.far) = (later.near.clone(), later.far.clone()),
            Scope::Block => self.join(later),
        }
    }
}

/// One thread's part in happens-before.
pub(super) struct Strand {
    pub now: Epoch,
    /// The number of its block, in the order of starting.
    pub block: u32,
    pub past: Past,
    height: Height,
    /// Its release fences, which every later atomic write carries.
    fenced: Message,
    /// Its releasing writes by address, which its later writes there carry too.
    released: FxHashMap<usize, Message>,
    /// What its reads found, by address, for a later fence or a later acquire there.
    unacquired: FxHashMap<usize, Message>,
}

impl Strand {
    pub fn new(thread: u32, block: u32, height: Height) -> Self {
        Self {
            now: Epoch { thread, time: 1 },
            block,
            past: Past::default(),
            height,
            fenced: Message::default(),
            released: FxHashMap::default(),
            unacquired: FxHashMap::default(),
        }
    }

    /// Whether `epoch` happens before this thread's next access.
    pub fn follows(&self, epoch: Epoch) -> bool {
        epoch.thread == self.now.thread || self.past.covers(epoch)
    }

    /// Adds the present epoch to `past`, and starts the next.
    fn end_epoch(&mut self, past: &mut Past) {
        past.add(self.now, self.height);
        self.now.time += 1;
    }

    fn release(&mut self, scope: Scope) -> Message {
        let mut near = self.past.clone();
        self.end_epoch(&mut near);
        let (far, system) = match scope {
            Scope::Block => (near.out_of_scope(), Past::default()),
            Scope::Device => (near.clone(), Past::default()),
            Scope::System => (near.clone(), near.clone()),
            Scope::Host => (Past::default(), near.clone()),
        };
        Message { near, far, system }
    }

    fn acquire(past: &mut Past, message: &Message, scope: Scope) {
        if matches!(scope, Scope::System | Scope::Host) {
            past.join(&message.system);
        }
        match scope {
            Scope::Host => return,
            Scope::Device | Scope::System => past.join(&message.far),
            Scope::Block => past.join(&message.far.out_of_scope()),
        }
        // With no release at block scope, `far` has all of `near`.
        if scope == Scope::Block || message.far.lacks_scope() {
            past.join(&message.near);
        }
    }

    /// An atomic read of `address` has found a value that carries `message`.
    pub fn read(&mut self, address: usize, message: &Message, how: Semantics) {
        if how.acquire && how.scope != Scope::Block {
            Self::acquire(&mut self.past, message, how.scope);
            if let Some(earlier) = self.unacquired.remove(&address) {
                Self::acquire(&mut self.past, &earlier, how.scope);
            }
            return;
        }
        if !message.is_empty() {
            self.unacquired.entry(address).or_default().join(message);
        }
        if how.acquire
            && let Some(found) = self.unacquired.get(&address)
        {
            Self::acquire(&mut self.past, found, how.scope);
        }
    }

    /// What an atomic write of `address` carries.
    pub fn write(&mut self, address: usize, how: Semantics) -> Message {
        if how.release {
            let message = self.release(how.scope);
            self.released.entry(address).or_default().renew(&message, how.scope);
        }
        let mut message = self.fenced.clone();
        if let Some(released) = self.released.get(&address) {
            message.join(released);
        }
        message
    }

    /// `block` and `device` are the `fence.sc`s so far: all of this block's, and
    /// those of the launch at device scope.
    pub fn fence(&mut self, how: Semantics, block: &mut Past, device: &mut Past) {
        if how.acquire {
            for message in self.unacquired.values() {
                Self::acquire(&mut self.past, message, how.scope);
            }
            // What is left needs a fence of a wider scope.
            match how.scope {
                Scope::Block => {}
                Scope::Device => self.unacquired.retain(|_, found| !found.system.is_empty()),
                Scope::System | Scope::Host => self.unacquired.clear(),
            }
        }
        if how.sequential {
            let earlier =
                Message { near: block.clone(), far: device.clone(), system: Past::default() };
            Self::acquire(&mut self.past, &earlier, how.scope);
        }
        if how.release {
            let message = self.release(how.scope);
            self.fenced.renew(&message, how.scope);
            if how.sequential {
                block.join(&message.near);
                device.join(&message.far);
            }
        }
    }
}

/// A barrier among the `members` of a block's `strands`.
pub(super) fn meet(strands: &mut [Strand], members: impl Iterator<Item = usize> + Clone) {
    let mut common = Past::default();
    members.clone().for_each(|rank| common.join(&strands[rank].past));
    members.clone().for_each(|rank| strands[rank].end_epoch(&mut common));
    members.for_each(|rank| strands[rank].past = common.clone());
}
