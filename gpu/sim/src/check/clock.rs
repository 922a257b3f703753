//! Vector clocks as persistent tries, so that a copy is one pointer and a join
//! visits only the parts in which two clocks differ.

use std::array;
use std::iter::zip;
use std::rc::Rc;

const LEAF_BITS: u32 = 5;
const BRANCH_BITS: u32 = 4;

/// A stretch of one thread's run between two of its releases.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    /// Blocks are numbered in the order in which they start, and threads within them.
    pub thread: u32,
    /// Starts at 1.
    pub time: u32,
}

/// The levels of branches above the leaves: the same in every clock of a launch.
#[derive(Clone, Copy)]
pub(super) struct Height(u32);

impl Height {
    pub fn for_threads(threads: u64) -> Self {
        let bits = u32::try_from(threads - 1).map_or(32, |last| 32 - last.leading_zeros());
        Self(bits.saturating_sub(LEAF_BITS).div_ceil(BRANCH_BITS))
    }

    fn branch_of(self, thread: u32) -> usize {
        (thread >> (LEAF_BITS + BRANCH_BITS * (self.0 - 1))) as usize % (1 << BRANCH_BITS)
    }
}

#[derive(Clone)]
enum ClockNode {
    Leaf([u32; 1 << LEAF_BITS]),
    Branch(Height, [Clock; 1 << BRANCH_BITS]),
}

/// A time for each thread. `None` is all zeros.
#[derive(Clone, Default)]
struct Clock(Option<Rc<ClockNode>>);

impl Clock {
    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn covers(&self, epoch: Epoch) -> bool {
        match self.0.as_deref() {
            None => false,
            Some(ClockNode::Leaf(times)) => {
                times[epoch.thread as usize % times.len()] >= epoch.time
            }
            Some(ClockNode::Branch(height, parts)) => {
                parts[height.branch_of(epoch.thread)].covers(epoch)
            }
        }
    }

    fn set(&mut self, epoch: Epoch, height: Height) {
        let node = self.0.get_or_insert_with(|| match height {
            Height(0) => Rc::new(ClockNode::Leaf(Default::default())),
            _ => Rc::new(ClockNode::Branch(height, Default::default())),
        });
        match Rc::make_mut(node) {
            ClockNode::Leaf(times) => times[epoch.thread as usize % times.len()] = epoch.time,
            ClockNode::Branch(_, parts) => {
                parts[height.branch_of(epoch.thread)].set(epoch, Height(height.0 - 1));
            }
        }
    }

    /// Takes the later time of each thread.
    fn join(&mut self, other: &Self) {
        match self.joined(other) {
            Joined::Mine => {}
            Joined::Theirs => *self = other.clone(),
            Joined::New(node) => self.0 = Some(node),
        }
    }

    #[inline]
    fn joined(&self, other: &Self) -> Joined {
        match (&self.0, &other.0) {
            (None, _) => Joined::Theirs,
            (Some(_), None) => Joined::Mine,
            (Some(mine), Some(theirs)) if Rc::ptr_eq(mine, theirs) => Joined::Theirs,
            (Some(mine), Some(theirs)) => mine.joined(theirs),
        }
    }
}

/// The result of a join, which shares every node that it can.
enum Joined {
    Mine,
    /// Also if the two are equal, so that they come to be one node.
    Theirs,
    New(Rc<ClockNode>),
}

impl ClockNode {
    fn joined(&self, other: &Self) -> Joined {
        match (self, other) {
            (Self::Leaf(a), Self::Leaf(b)) => {
                let leads =
                    |a: &[u32], b: &[u32]| zip(a, b).fold(false, |any, (a, b)| any | (a > b));
                if !leads(a, b) {
                    Joined::Theirs
                } else if !leads(b, a) {
                    Joined::Mine
                } else {
                    Joined::New(Rc::new(Self::Leaf(array::from_fn(|i| a[i].max(b[i])))))
                }
            }
            (Self::Branch(height, a), Self::Branch(_, b)) => {
                // A bit for each part that only one side has, and a copy once one is new.
                let (mut mine, mut theirs, mut new) = (0u32, 0u32, None);
                for (i, (x, y)) in zip(a, b).enumerate().filter(|(_, (x, y))| !x.is(y)) {
                    match x.joined(y) {
                        Joined::Mine => mine |= 1 << i,
                        Joined::Theirs => theirs |= 1 << i,
                        Joined::New(node) => {
                            new.get_or_insert_with(|| a.clone())[i] = Clock(Some(node));
                        }
                    }
                }
                let mut parts = match new {
                    None if mine == 0 => return Joined::Theirs,
                    None if theirs == 0 => return Joined::Mine,
                    new => new.unwrap_or_else(|| a.clone()),
                };
                for i in (0..parts.len()).filter(|i| theirs >> i & 1 == 1) {
                    parts[i] = b[i].clone();
                }
                Joined::New(Rc::new(Self::Branch(*height, parts)))
            }
            _ => unreachable!("the clocks of a launch have one height"),
        }
    }
}

/// The epochs that happen before some point.
#[derive(Clone, Default)]
pub(super) struct Past {
    actual: Clock,
    /// What this past would be if every scope were the device, where that may differ. It only
    /// serves to explain a race.
    widened: Option<Clock>,
}

impl Past {
    pub fn is_empty(&self) -> bool {
        self.actual.0.is_none() && self.widened.is_none()
    }

    pub fn covers(&self, epoch: Epoch) -> bool {
        self.actual.covers(epoch)
    }

    pub fn would_cover_at_device_scope(&self, epoch: Epoch) -> bool {
        self.wide().covers(epoch)
    }

    /// Whether a narrow scope may have kept something out of it.
    pub fn lacks_scope(&self) -> bool {
        self.widened.is_some()
    }

    fn wide(&self) -> &Clock {
        self.widened.as_ref().unwrap_or(&self.actual)
    }

    /// What is left of it after a scope that is too narrow.
    pub fn out_of_scope(&self) -> Self {
        let widened = (!self.is_empty()).then(|| self.wide().clone());
        Self { actual: Clock::default(), widened }
    }

    /// Adds `epoch`, which is its thread's latest.
    pub fn add(&mut self, epoch: Epoch, height: Height) {
        self.actual.set(epoch, height);
        if let Some(widened) = &mut self.widened {
            widened.set(epoch, height);
        }
    }

    pub fn join(&mut self, other: &Self) {
        if self.lacks_scope() || other.lacks_scope() {
            self.widened.get_or_insert_with(|| self.actual.clone()).join(other.wide());
        }
        self.actual.join(&other.actual);
    }
}
