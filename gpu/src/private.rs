//! What the macros, the host crate and its kernels need. It is no part of the
//! API, and may change in any release.

pub use interwarp_macros::HostItem;

pub use crate::arch::{
    Reduction, copy, in_place, on_panic, print_line, read_once, reduce, shared_anchor,
    store_for_host,
};
pub use crate::item::Item;
pub use crate::kernel::{
    Access, LaunchBounds, Module, Region, SafeKernel, UnsafeLaunch, check_version, entry_of_class,
};
pub use crate::number::{Ranked, Wide};
pub use crate::queue::boxes::Boxes;
pub use crate::queue::bulk::BulkQueue;
pub use crate::queue::storage::QueueLayout;
pub use crate::scheduler::pool::TaskPool;
pub use crate::scheduler::rest::{Chunks, Summary};
pub use crate::shared::shared_array;
pub use crate::sync::site::{Primitive, Sited, many};
pub use crate::sync::watch::wait_of;
pub use crate::unroll::{MOST_TURNS, unrolled};
pub use crate::view::Packet;

/// What the host's ends of a channel share with a kernel's.
pub mod channel {
    pub use crate::sync::channel::protocol::*;
}

/// The bulk calls of the aggregator.
pub mod group {
    pub use crate::group::bulk::*;
}

/// What the host's index shares with a kernel's view of it.
pub mod index {
    pub use crate::index::fingerprint::{KeyHash, fits_a_word, scramble};
    pub use crate::index::key::{FieldType, ValueKind, strings_among};
    pub use crate::index::stored::{MOST_COLUMNS, NewStrings, StoredColumn, StoredKeys};
    pub use crate::index::view::{IS_SPOILT, REFUSED, RawIndex, STATE_WORDS, TAKEN};
}

/// The bulk calls of the map.
pub mod map {
    pub use crate::map::bulk::*;
}

/// Sorts rows by their hashes.
pub mod partition {
    pub use crate::partition::*;
}

/// The bulk scans and selections.
pub mod scan {
    pub use crate::scan::partition::*;
    pub use crate::scan::sum::*;
}

/// The bulk calls of the sketches.
pub mod sketch {
    pub use crate::sketch::bloom::{has_key, has_together, insert_together};
    pub use crate::sketch::hyperloglog::{raise, register_and_rank};
    pub use crate::sketch::key::{FloatBits, Hashed, word_at};
    pub use crate::sketch::xxhash::{xxh64, xxh64_of};
}

/// The radix sort.
pub mod sort {
    pub use crate::sort::*;
    pub use crate::sort_key::{Coded, Coding, KeyBits};
}

/// A view that its owner puts together.
pub trait FromParts {
    /// Its memory and its dimensions.
    type Parts;

    /// # Safety
    ///
    /// The parts are as the implementation says.
    unsafe fn from_parts(parts: Self::Parts) -> Self;
}

/// A view whose owner needs to know only the length of its storage.
pub trait Stored {
    /// The words that it takes for `count` of what the implementation names.
    fn words(count: usize) -> usize;
}
