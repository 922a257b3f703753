//! A lock-free pool of nodes, for linked structures.
//!
//! ```
//! use interwarp_gpu::pool::{Exhausted, PoolView};
//!
//! /// Puts `value` in front of the list that starts at `next`, and returns the new start.
//! fn prepend(pool: PoolView<'_, [u32; 2]>, value: u32, next: u32) -> Result<u32, Exhausted> {
//!     Ok(pool.allocate([value, next])?.into_index())
//! }
//! ```
//!
//! Nodes that were never used come from a counter, and freed ones from a
//! [queue](crate::queue). No link is ever compared and swapped, so there is no ABA.

use core::fmt;

use bytemuck::Pod;

use crate::__private::FromParts;
use crate::kernel::{Access, Region};
use crate::queue::QueueView;
use crate::view::Span;
use crate::warp::Lanes;
use crate::{AtomicView, KernelArg, arch};

/// Every node is in use, or still being freed. The [module](self) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

impl fmt::Display for Exhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the pool has no free node")
    }
}

impl core::error::Error for Exhausted {}

/// A kernel's handle on the host's `Pool`. The [module](self) has an example.
///
/// Any thread may call it, converged or not. Allocating and freeing are
/// lock-free between warps, and a node's next owner follows its last one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PoolView<'a, T> {
    nodes: Span<'a, T>,
    /// One word: how many allocations have asked for a node that was never used.
    fresh: AtomicView<'a, u64>,
    freed: QueueView<'a, u32>,
}

// SAFETY: the layout is `repr(C)`, and it reports all its fields.
unsafe impl<T: Pod> KernelArg for PoolView<'_, T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        // Launches may share the nodes as they do atomics.
        visit(self.nodes.region(Access::Atomic));
        self.fresh.regions(visit);
        self.freed.regions(visit);
    }
}

impl<'a, T: Pod> FromParts for PoolView<'a, T> {
    /// Only this pool uses the three. `fresh` started as zero, and `freed` empty,
    /// with a place for every node.
    type Parts = (AtomicView<'a, T>, AtomicView<'a, u64>, QueueView<'a, u32>);

    unsafe fn from_parts((nodes, fresh, freed): Self::Parts) -> Self {
        Self { nodes: Span::new(nodes.as_ptr(), nodes.len()), fresh, freed }
    }
}

impl<'a, T: Pod> PoolView<'a, T> {
    /// The number of nodes. Their indices lie below it, so none is `u32::MAX`.
    #[inline(always)]
    pub fn capacity(self) -> usize {
        self.nodes.len
    }

    /// Takes a free node, and puts `value` in it.
    ///
    /// # Errors
    ///
    /// [`Exhausted`] if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn allocate(self, value: T) -> Result<Node<'a, T>, Exhausted> {
        let fresh = self.fresh.at(0);
        let index = match Lanes::converged(fresh.id()).tickets_of_one(fresh) {
            ticket if ticket < self.capacity() as u64 => ticket as u32,
            _ => self.freed.try_pop().ok_or(Exhausted)?,
        };
        let mut node = Node { pool: self, index };
        node.set(value);
        Ok(node)
    }

    /// Reads a node that was given up with [`Node::into_index`].
    ///
    /// # Safety
    ///
    /// Every write of the node is ordered with this read, as by a mutex.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: u32) -> T {
        // SAFETY: the index is in bounds, and the caller rules out a race.
        unsafe { arch::read(self.nodes.at(index as usize)) }
    }

    /// Writes a node that was given up with [`Node::into_index`].
    ///
    /// # Safety
    ///
    /// Every other access to the node is ordered with this write, as by a mutex.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: u32, value: T) {
        // SAFETY: the index is in bounds, and the caller rules out a race.
        unsafe { arch::write(self.nodes.at(index as usize), value) }
    }

    /// Owns a node that was given up with [`Node::into_index`] again, so that dropping the result
    /// frees it.
    ///
    /// # Safety
    ///
    /// Nobody else reclaims it, and all other accesses to it are ordered before this call.
    #[inline(always)]
    pub unsafe fn reclaim(self, index: u32) -> Node<'a, T> {
        Node { pool: self, index }
    }
}

/// A node that this thread owns. Dropping it frees it. The [module](self) has an example.
#[derive(Debug)]
#[must_use = "dropping it frees the node"]
pub struct Node<'a, T: Pod> {
    pool: PoolView<'a, T>,
    index: u32,
}

impl<T: Pod> Node<'_, T> {
    /// The node's place in the pool.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// Keeps the node allocated, past the launch too, and returns its place.
    #[inline(always)]
    pub fn into_index(self) -> u32 {
        core::mem::ManuallyDrop::new(self).index
    }

    /// Reads the node's value.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> T {
        // SAFETY: this thread owns it.
        unsafe { self.pool.read(self.index) }
    }

    /// Writes the node's value.
    #[inline(always)]
    #[track_caller]
    pub fn set(&mut self, value: T) {
        // SAFETY: this thread owns it.
        unsafe { self.pool.write(self.index, value) }
    }
}

impl<T: Pod> Drop for Node<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.pool.freed.try_push(self.index).expect("a node was freed twice");
    }
}
