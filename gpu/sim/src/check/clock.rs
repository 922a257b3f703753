//! Vector clocks as persistent tries, so that a copy is one pointer and a join
//! visits only the parts in which two clocks differ.

use std::array;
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
enum Node {
    Leaf([u32; 1 << LEAF_BITS]),
    Branch(Height, [Clock; 1 << BRANCH_BITS]),
}

/// A time for each thread. `None` is all zeros.
#[derive(Clone, Default)]
struct Clock(Option<Rc<Node>>);

impl Clock {
    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn covers(&self, epoch: Epoch) -> bool {
        match self.0.as_deref() {
            None => false,
            Some(Node::Leaf(times)) => times[epoch.thread as usize % times.len()] >= epoch.time,
            Some(Node::Branch(height, parts)) => {
                parts[height.branch_of(epoch.thread)].covers(epoch)
            }
        }
    }

    fn set(&mut self, epoch: Epoch, height: Height) {
        let node = self.0.get_or_insert_with(|| match height {
            Height(0) => Rc::new(Node::Leaf(Default::default())),
            _ => Rc::new(Node::Branch(height, Default::default())),
        });
        match Rc::make_mut(node) {
            Node::Leaf(times) => times[epoch.thread as usize % times.len()] = epoch.time,
            Node::Branch(_, parts) => {
                parts[height.branch_of(epoch.thread)].set(epoch, Height(height.0 - 1));
            }
        }
    }

    /// The later time of each thread. It shares every node that it can.
    fn joined(&self, other: &Self) -> Self {
        let (Some(mine), Some(theirs)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        if Rc::ptr_eq(mine, theirs) {
            return self.clone();
        }
        let (is_mine, is_theirs, node) = match (&**mine, &**theirs) {
            (Node::Leaf(a), Node::Leaf(b)) => {
                let times = array::from_fn(|i| a[i].max(b[i]));
                (times == *a, times == *b, Node::Leaf(times))
            }
            (Node::Branch(height, a), Node::Branch(_, b)) => {
                let parts = array::from_fn(|i| a[i].joined(&b[i]));
                let equals = |side: &[Self]| parts.iter().zip(side).all(|(x, y)| x.is(y));
                (equals(a), equals(b), Node::Branch(*height, parts))
            }
            _ => unreachable!("the clocks of a launch have one height"),
        };
        match (is_mine, is_theirs) {
            (_, true) => other.clone(),
            (true, _) => self.clone(),
            _ => Self(Some(Rc::new(node))),
        }
    }
}

/// The epochs that happen before some point.
#[derive(Clone, Default)]
pub(super) struct Past {
    actual: Clock,
    /// What it would be if every scope were the device, where that may differ.
    /// It only serves to explain a race.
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
        if self.widened.is_some() || other.widened.is_some() {
            self.widened = Some(self.wide().joined(other.wide()));
        }
        self.actual = self.actual.joined(&other.actual);
    }
}
