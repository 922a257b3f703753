//! Hash maps and sets, in global memory and in a block's shared memory.
//!
//! Keys and values are [`Pod`] types of any size, and every bit pattern is legal.
//! Keys are compared by their bits, or by the user's own [`KeyOps`].
//!
//! ```
//! use interwarp_gpu::map::{InsertError, MapView};
//!
//! /// The row that first claimed `key`.
//! fn owner(map: MapView<'_, u64, u32>, key: u64, row: u32) -> Result<u32, InsertError> {
//!     let (owner, _is_new) = map.get_or_insert(key, row)?;
//!     Ok(owner)
//! }
//! ```

mod backlog;
mod first_slots;
mod guarded;
mod inline;
mod keys;
mod local;
mod memory;
pub(crate) mod order;
pub(crate) mod probe;
mod raw;
mod recent;
mod sector;
mod set;
mod shape;
pub(crate) mod slot;
pub(crate) mod survey;
pub(crate) mod table;
mod typed;
mod update;
mod window;

use core::fmt;

#[cfg(doc)]
use bytemuck::Pod;

pub(crate) use self::keys::word_of;
pub use self::keys::{Bitwise, KeyOps};
pub use self::local::BlockMap;
use self::raw::Mode;
pub use self::set::{BlockSet, ReadOnlySetView, Set, SetView};
pub(crate) use self::shape::Shape;
pub use self::typed::{Map, MapView, ReadOnlyMapView};
use crate::sync::WaitError;

/// What the bulk calls need.
pub(crate) mod bulk {
    pub use super::backlog::Backlog;
    pub use super::first_slots::Answers;
    pub use super::memory::{Memory, Place, Writable};
    pub use super::order::SlotOrder;
    pub use super::probe::hide;
    pub use super::raw::{Layout, Mode, RawMap};
    pub use super::recent::Recent;
    pub use super::sector::{Pending, SectorResult};
    pub use super::shape::{Shape, census};
    pub use super::slot::Format;
    pub use super::survey::{SURVEY_WORDS, has_few_keys};
    pub use super::window::{Window, flag_rows};
    pub use crate::arch::{count, prefetch};

    /// The bits of a value of at most 8 bytes, extended with zeros.
    #[inline(always)]
    pub fn bits<T: bytemuck::Pod>(value: T) -> u64 {
        crate::item::to_bits(value)
    }

    /// The value of at most 8 bytes that has these low bits.
    #[inline(always)]
    pub fn from_bits<T: bytemuck::Pod>(bits: u64) -> T {
        crate::item::from_bits(bits)
    }

    /// The hash of `key`, compared by its bits, in a table with this salt.
    #[inline(always)]
    pub fn hash<K: bytemuck::Pod>(key: K, salt: u64) -> u64 {
        super::raw::hash_words(size_of::<K>().div_ceil(8), salt, |at| {
            super::keys::word_of(&key, at)
        })
    }
}

/// Why a key did not go in. The [module](self) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InsertError {
    /// Every slot is used up by another key, or an index has no room for the key's strings. The
    /// table keeps all that it had.
    Full,
    /// Another writer of the key made no progress until the deadline. The host
    /// gets an error, and the table is poisoned until it is cleared.
    TimedOut,
    /// Another key of an [index](crate::index::IndexView) has the same 64-bit hash. The index changes
    /// its hash function when the view ends, so insert the key through the next view, or from the host.
    Collision,
}

impl fmt::Display for InsertError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the table is full",
            Self::TimedOut => "gave up waiting for another writer of the key",
            Self::Collision => "another key of the index has the same hash",
        })
    }
}

impl core::error::Error for InsertError {}

impl From<WaitError> for InsertError {
    #[inline(always)]
    fn from(_: WaitError) -> Self {
        Self::TimedOut
    }
}

/// What became of one row of a bulk insert.
///
/// ```
/// use interwarp_gpu::map::{InsertError, Outcome};
/// assert_eq!(Outcome::from(Err(InsertError::Full)), Outcome::Refused);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Outcome {
    /// The key was there already, or another row of the batch added it.
    Present,
    /// This row added the key.
    New,
    /// The key is not in the table.
    Refused,
}

// SAFETY: it is one byte.
unsafe impl crate::Item for Outcome {}
// SAFETY: zero is `Present`.
unsafe impl bytemuck::Zeroable for Outcome {}

impl From<Result<bool, InsertError>> for Outcome {
    #[inline(always)]
    fn from(is_new: Result<bool, InsertError>) -> Self {
        is_new.map_or(Self::Refused, |is_new| if is_new { Self::New } else { Self::Present })
    }
}

/// Fails to compile unless `T` can be a key of an aggregator.
pub(crate) const fn check_size<T>() {
    const { assert!(matches!(size_of::<T>(), 4 | 8), "keys are 4 or 8 bytes") };
}
