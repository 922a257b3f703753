//! A lock-free hash map.
//!
//! Keys and values are [`Pod`] types of 4 or 8 bytes. Keys are compared by their
//! bits, and every bit pattern is a legal key and value.
//!
//! ```
//! use interwarp_gpu::map::{InsertError, MapView};
//!
//! /// The row that first claimed `key`.
//! fn owner(map: MapView<'_, u64, u32>, key: u64, row: u32) -> Result<u32, InsertError> {
//!     map.insert(key, row)?;
//!     Ok(map.get(key).unwrap_or(row))
//! }
//! ```

pub(crate) mod slot;
pub(crate) mod table;
mod wide;

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use self::slot::Format;
#[doc(hidden)]
pub use self::table::Shape;
use self::table::Table;
use crate::item::{from_bits, to_bits};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg};

/// Why a key did not go in. The [module](self) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InsertError {
    /// Every slot holds another key. The table keeps all that it had.
    Full,
}

impl fmt::Display for InsertError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the table is full")
    }
}

impl core::error::Error for InsertError {}

/// Fails to compile unless `T` can be a key or a value.
pub(crate) const fn check_size<T>() {
    const { assert!(matches!(size_of::<T>(), 4 | 8), "keys and values are 4 or 8 bytes") };
}

/// A kernel's handle on the host's `HashMap`. The [module](self) has an example.
///
/// Any thread may call it, converged or not. Inserts and lookups are
/// linearizable per key. They are relaxed: to publish other memory through the
/// map, put a release [`fence`](crate::atomic::fence) before the insert and an
/// acquire one after the lookup.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct MapView<'a, K, V> {
    table: Table<'a>,
    _entries: PhantomData<(K, V)>,
}

// SAFETY: the table is `repr(C)`, and its words are all that it reaches.
unsafe impl<K: Pod, V: Pod> KernelArg for MapView<'_, K, V> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.table.words.regions(visit);
    }
}

impl<'a, K: Pod, V: Pod> MapView<'a, K, V> {
    const FORMAT: Format = {
        check_size::<K>();
        check_size::<V>();
        if size_of::<(K, V)>() == 8 { Format::Packed } else { Format::Wide }
    };

    /// The shape with at least `slots` slots, or `None` if that is too large.
    #[doc(hidden)]
    pub fn shape(slots: usize) -> Option<Shape> {
        let extra_bits = if size_of::<V>() == 8 { wide::ESCAPE_BITS } else { 0 };
        Shape::new(slots, Self::FORMAT, extra_bits)
    }

    /// # Safety
    ///
    /// `words` is aligned to 128 bytes, and as long as `shape` says.
    #[doc(hidden)]
    pub unsafe fn new(words: AtomicView<'a, u64>, shape: Shape) -> Self {
        Self { table: Table::new(words, shape), _entries: PhantomData }
    }

    /// Adds the entry and returns true, or returns false and leaves the value
    /// alone if the key is there already. Lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: K, value: V) -> Result<bool, InsertError> {
        let (key, value) = (to_bits(key), to_bits(value));
        match Self::FORMAT {
            Format::Wide => wide::insert(self.table, key, value),
            format => Ok(self.table.claim(format, key, value)?.is_new),
        }
    }

    /// The value of `key`. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<V> {
        let (index, value) = self.table.find(Self::FORMAT, to_bits(key))?;
        self.decode(index, value)
    }

    #[inline(always)]
    fn decode(self, index: usize, value: u64) -> Option<V> {
        match Self::FORMAT {
            Format::Wide => wide::decode(self.table, index, value).map(from_bits),
            _ => Some(from_bits(value)),
        }
    }

    /// One more than the highest index that [`Self::entry_at`] takes.
    #[doc(hidden)]
    #[inline(always)]
    pub fn indices(self) -> usize {
        self.table.indices(Self::FORMAT)
    }

    /// The entry in one slot.
    #[doc(hidden)]
    #[inline(always)]
    pub fn entry_at(self, index: usize) -> Option<(K, V)> {
        let (key, value) = self.table.entry_at(Self::FORMAT, index)?;
        Some((from_bits(key), self.decode(index, value)?))
    }
}
