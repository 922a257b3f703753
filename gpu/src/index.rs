//! Dense ids for keys, and the values of a key that has many.
//!
//! ```
//! use interwarp_gpu::index::{IndexView, MultiMapView};
//! use interwarp_gpu::map::InsertError;
//!
//! /// Gives an id to each friend of `user`.
//! fn number_friends(
//!     friends: MultiMapView<'_, u64, u64>,
//!     ids: IndexView<'_, u64>,
//!     user: u64,
//! ) -> Result<(), InsertError> {
//!     friends.get(user).iter().try_for_each(|friend| ids.insert(friend).map(drop))
//! }
//! ```

use bytemuck::Pod;

use crate::__private::FromParts;
use crate::atomic::{Relaxed, Scope::Device};
use crate::item::to_bits;
use crate::kernel::Region;
use crate::map::{InsertError, MapView, ReadOnlyMapView};
use crate::sketch::SketchKey;
use crate::sync::watch::WaitKind;
use crate::{AtomicView, KernelArg, Number, Output, View};

/// The id of a key while the thread that added it takes the true one.
const PENDING: u32 = u32::MAX;

/// A kernel's handle on the host's `Index`, if that has one column of numbers and no null. The
/// [module](self) has an example.
///
/// Any thread may call it. The calls are relaxed, like those of a [`MapView`]. All NaNs are one key,
/// and so are both zeros.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IndexView<'a, K> {
    ids: MapView<'a, u64, u32>,
    /// The number of ids that have been taken.
    len: AtomicView<'a, u32>,
    /// The key of each id, with room for all that the map can take.
    keys: Output<'a, K>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl<K: Number> KernelArg for IndexView<'_, K> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.ids.regions(visit);
        self.len.regions(visit);
        self.keys.regions(visit);
    }
}

impl<'a, K> FromParts for IndexView<'a, K> {
    type Parts = (MapView<'a, u64, u32>, AtomicView<'a, u32>, Output<'a, K>);

    unsafe fn from_parts((ids, len, keys): Self::Parts) -> Self {
        Self { ids, len, keys }
    }
}

impl<K: Number + SketchKey> IndexView<'_, K> {
    #[inline(always)]
    fn word(key: K) -> u64 {
        key.float().map_or(to_bits(key), |(float, bits)| float.canonical(bits))
    }

    /// The id of `key`, if it has one. It is lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<u32> {
        self.ids.get(Self::word(key)).filter(|&id| id != PENDING)
    }

    /// The id of `key`, which gets the next one if it is new. So new keys are numbered in the order
    /// of their arrival, which varies between runs. It may wait for a thread that is adding the same key.
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: K) -> Result<u32, InsertError> {
        let (word, mut wait) = (Self::word(key), self.ids.watchdog().begin(WaitKind::Entry));
        loop {
            match self.ids.get_or_insert(word, PENDING)? {
                (_, true) => break,
                (PENDING, _) => wait.pause(0)?,
                (id, _) => return Ok(id),
            }
        }
        let id = self.len.at(0).fetch_add(1, Relaxed, Device);
        // SAFETY: the id is this thread's alone, and only the host reads the keys.
        unsafe { self.keys.write(id as usize, key) };
        self.ids.insert_or_assign(word, id).map(|_| id)
    }
}

/// A kernel's handle on the host's `MultiMap`. Any number of launches may share it. The
/// [module](self) has an example.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MultiMapView<'a, K, V> {
    ids: ReadOnlyMapView<'a, K, u32>,
    /// Where the values of each id start, or nothing if each has one.
    starts: View<'a, u64>,
    values: View<'a, V>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl<K: Pod, V: Pod> KernelArg for MultiMapView<'_, K, V> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.ids.regions(visit);
        self.starts.regions(visit);
        self.values.regions(visit);
    }
}

impl<'a, K, V> FromParts for MultiMapView<'a, K, V> {
    type Parts = (ReadOnlyMapView<'a, K, u32>, View<'a, u64>, View<'a, V>);

    unsafe fn from_parts((ids, starts, values): Self::Parts) -> Self {
        Self { ids, starts, values }
    }
}

impl<'a, K: Pod, V: Pod> MultiMapView<'a, K, V> {
    /// The values of `key` in the order of their rows, or none if it is absent. It is wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> View<'a, V> {
        let start =
            |id: usize| if self.starts.is_empty() { id } else { self.starts.get(id) as usize };
        self.values
            .slice(self.ids.get(key).map_or(0..0, |id| start(id as usize)..start(id as usize + 1)))
    }
}
