//! A map without values.

use bytemuck::Pod;

use super::memory::{Memory, Writable};
use super::{Bitwise, BlockMap, InsertError, KeyOps, Map};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, Shared, View};

/// A kernel's handle on the host's `HashSet`. [`Set`] has its calls.
pub type SetView<'a, K, O = Bitwise> = Set<'a, AtomicView<'a, u64>, K, O>;

/// A handle on a set that nobody changes during the launch, as a
/// [`ReadOnlyMapView`](super::ReadOnlyMapView) is on a map.
pub type ReadOnlySetView<'a, K, O = Bitwise> = Set<'a, View<'a, u64>, K, O>;

/// A set in shared memory, made from a [`BlockMap`] whose values are `()`.
pub type BlockSet<'a, K, O = Bitwise> = Set<'a, Shared<u64>, K, O>;

/// A [`Map`] whose values are `()`, with the same progress and ordering. The calls
/// that take no key are those of [`Self::as_map`].
///
/// ```
/// use interwarp_gpu::map::{InsertError, SetView};
///
/// fn is_first_visit(visited: SetView<'_, u64>, state: u64) -> Result<bool, InsertError> {
///     visited.insert(state)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Set<'a, M, K, O = Bitwise>(Map<'a, M, K, (), O>);

// SAFETY: it is the map.
unsafe impl<K: Pod, O: KernelArg> KernelArg for SetView<'_, K, O> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

// SAFETY: as above.
unsafe impl<K: Pod, O: KernelArg> KernelArg for ReadOnlySetView<'_, K, O> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

impl<'a, M, K, O> From<Map<'a, M, K, (), O>> for Set<'a, M, K, O> {
    #[inline(always)]
    fn from(map: Map<'a, M, K, (), O>) -> Self {
        Self(map)
    }
}

impl<'a, M: Memory, K: Pod, O: KeyOps<K>> Set<'a, M, K, O> {
    /// Views the set as a map whose values are `()`.
    #[inline(always)]
    pub fn as_map(self) -> Map<'a, M, K, (), O> {
        self.0
    }

    /// Whether `key` is there. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn contains(self, key: K) -> bool {
        self.0.contains(key)
    }
}

impl<'a, M: Writable, K: Pod, O: KeyOps<K>> Set<'a, M, K, O> {
    /// Adds `key`, and says whether it is new. See [`Map::insert`].
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: K) -> Result<bool, InsertError> {
        self.0.insert(key, ())
    }

    /// Removes `key`, and says whether it was there. See [`Map::remove`].
    #[inline(always)]
    #[track_caller]
    pub fn remove(self, key: K) -> bool {
        self.0.remove(key)
    }
}

impl<'a, K: Pod, O: KeyOps<K>> SetView<'a, K, O> {
    /// Makes an empty set in `words` with this set's equality and deadline, as
    /// [`Map::block_local`] does. Every thread of the block calls it.
    #[inline(always)]
    #[track_caller]
    pub fn block_local(self, words: Shared<u64>) -> BlockSet<'a, K, O> {
        Set(self.0.block_local(words))
    }
}

impl<K: Pod, O: KeyOps<K>> BlockSet<'_, K, O> {
    /// The words of shared memory that give at least `slots` slots.
    pub const fn words_for(slots: usize) -> usize {
        BlockMap::<K, (), O>::words_for(slots)
    }

    /// Moves the keys into `global`, as [`BlockMap::flush`] does. Every thread of the block calls
    /// it.
    #[inline(always)]
    #[track_caller]
    pub fn flush(self, global: SetView<'_, K, O>) -> Result<(), InsertError> {
        self.0.flush(global.0)
    }
}
