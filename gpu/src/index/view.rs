//! How kernels find and add the keys of an index.
//!
//! A map takes each fingerprint to an id. The thread that adds a fingerprint gives it [`PENDING`],
//! takes the next id, writes the key, and then puts the id in the map. Whoever finds an id compares
//! its own key with the stored one, unless each key is its own fingerprint.
//!
//! A key with strings first asks for their bytes. If it gets none, it takes no id and leaves
//! [`REFUSED`] in the map. So the ids have no gap, and every wait ends.

use core::marker::PhantomData;

use super::fingerprint::{KeyHash, fits_a_word};
use super::key::{Field, IndexKey, Value, ValueKind, Visitor, strings_among};
use super::stored::StoredKeys;
use crate::__private::FromParts;
use crate::atomic::{Acquire, Relaxed, Release, Scope::Device, fence};
use crate::kernel::Region;
use crate::map::{InsertError, MapView};
use crate::sync::watch::WaitKind;
use crate::{AtomicView, KernelArg};

/// In the map, a key whose thread has yet to write it.
const PENDING: u32 = u32::MAX;
/// In the map, a key whose strings did not fit. Every id is less.
pub const REFUSED: u32 = u32::MAX - 1;

/// The word that has the number of keys in its low bits, and the bytes of the new strings above them.
pub const TAKEN: usize = 0;
/// The word that has the bytes which inserts have asked for, and not given back.
const ASKED: usize = 1;
/// The word that is set if the host must replace the map: it has a key that was refused, or two keys
/// had the same fingerprint.
pub const IS_SPOILT: usize = 2;
/// The number of those words.
pub const STATE_WORDS: usize = 3;

/// What the host lends to kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawIndex<'a> {
    /// The id of each fingerprint.
    pub ids: MapView<'a, u64, u32>,
    /// The seed of the map's [`KeyHash`].
    pub seed: u64,
    /// The bits of a hash that it keeps.
    pub mask: u64,
    /// The [`STATE_WORDS`]. They start as zero, but for the number of keys.
    pub state: AtomicView<'a, u64>,
    /// How many low bits of [`TAKEN`] count the keys. Neither they nor the others can overflow.
    pub id_bits: u32,
    /// The keys, with room for all that the map can take.
    pub keys: StoredKeys<'a>,
}

/// A kernel's handle on the host's `Index`, whose columns have the types of [the key](IndexKey) `K`.
/// The [module](super) has an example.
///
/// Any thread may call it. The calls are relaxed, like those of a [`MapView`]. All NaNs are one key,
/// and so are both zeros. A null equals a null and nothing else.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IndexView<'a, K> {
    raw: RawIndex<'a>,
    _keys: PhantomData<K>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl<K: IndexKey> KernelArg for IndexView<'_, K> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.raw.ids.regions(visit);
        self.raw.state.regions(visit);
        self.raw.keys.regions(visit);
    }
}

impl<'a, K> FromParts for IndexView<'a, K> {
    /// Its columns have the types of `K`, and its map has just their keys.
    type Parts = RawIndex<'a>;

    unsafe fn from_parts(raw: Self::Parts) -> Self {
        Self { raw, _keys: PhantomData }
    }
}

impl<K: IndexKey> IndexView<'_, K> {
    const FITS_A_WORD: bool = fits_a_word(K::TYPES.len(), K::TYPES[0].size);
    /// Whether equal fingerprints mean equal keys. Then no kernel reads a stored key.
    const IS_EXACT: bool = Self::FITS_A_WORD && !K::TYPES[0].is_nullable;
    const HAS_STRINGS: bool = strings_among(K::TYPES) != 0;

    /// The id of `key`, if it has one. It is lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<u32> {
        let id = self.raw.ids.get(self.digest(key).fingerprint)?;
        (id < REFUSED && self.is_key_of(id, key)).then_some(id)
    }

    /// The id of `key`, which gets the next one if it is new. So new keys are numbered in the order
    /// of their arrival, which varies between runs. It may wait for a thread that is adding the same key.
    ///
    /// # Errors
    ///
    /// A key that is refused takes no id, and the index keeps all that it had.
    ///
    /// - [`InsertError::Full`], once inserts have asked for more keys or bytes than the host reserved.
    ///   Of several strings that compete for the last bytes, even one that would fit can be refused.
    /// - [`InsertError::Collision`], if another key has the same 64-bit hash. That never happens to a
    ///   key of one column of up to 8 bytes that is no `Option`.
    /// - [`InsertError::TimedOut`], if the thread that it waits for stalls.
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: K) -> Result<u32, InsertError> {
        let (ids, Digest { fingerprint, string_bytes, .. }) = (self.raw.ids, self.digest(key));
        let mut wait = ids.watchdog().begin(WaitKind::Entry);
        loop {
            match ids.get_or_insert(fingerprint, PENDING)? {
                (_, true) => break,
                (PENDING, _) => wait.pause(0)?,
                (REFUSED, _) if Self::HAS_STRINGS => return Err(InsertError::Full),
                (id, _) if self.is_key_of(id, key) => return Ok(id),
                _ => {
                    self.spoil();
                    return Err(InsertError::Collision);
                }
            }
        }
        let id = self.append(key, string_bytes as u64);
        ids.insert_or_assign(fingerprint, id.unwrap_or(REFUSED))?;
        id.ok_or(InsertError::Full)
    }

    #[inline(always)]
    fn digest(self, key: K) -> Digest {
        let hash = KeyHash::new(self.raw.seed, self.raw.mask, Self::FITS_A_WORD);
        key.show(Digest { hash, fingerprint: hash.start(), string_bytes: 0 })
    }

    /// Whether `key` has the `id` that this thread has just found under its fingerprint.
    #[inline(always)]
    #[track_caller]
    fn is_key_of(self, id: u32, key: K) -> bool {
        if Self::IS_EXACT {
            return true;
        } else if id >= self.raw.keys.old {
            // Pairs with the release in `append`.
            fence(Acquire, Device);
        }
        // SAFETY: the host has checked the types. It wrote an old key before the launch, and the
        // fence orders a new one.
        unsafe { self.raw.keys.has(id, key) }
    }

    /// Stores `key` under the next id, unless there is no room for the `bytes` of its strings.
    #[inline(always)]
    #[track_caller]
    fn append(self, key: K, bytes: u64) -> Option<u32> {
        let RawIndex { state, id_bits, .. } = self.raw;
        let (id, start) = if Self::HAS_STRINGS {
            // An add to `TAKEN` cannot be undone, so only a key that is sure to fit makes one.
            let (room, asked) = (self.raw.keys.strings.bytes.len() as u64, state.at(ASKED));
            // A string that cannot fit does not ask, for that would keep shorter ones out meanwhile.
            let may_fit = asked.load(Relaxed, Device) + bytes <= room;
            if !may_fit || asked.fetch_add(bytes, Relaxed, Device) + bytes > room {
                if may_fit {
                    asked.fetch_sub(bytes, Relaxed, Device);
                }
                self.spoil();
                return None;
            }
            let taken = state.at(TAKEN).fetch_add(bytes << id_bits | 1, Relaxed, Device);
            (taken & ((1 << id_bits) - 1), taken >> id_bits)
        } else {
            (state.at(TAKEN).fetch_add(1, Relaxed, Device), 0)
        };
        // SAFETY: the host has checked the types, and the add gave the id and the bytes to this thread.
        unsafe { self.raw.keys.write(id as u32, start as usize, key) };
        if !Self::IS_EXACT {
            // Pairs with the acquire in `is_key_of`, through the id in the map.
            fence(Release, Device);
        }
        Some(id as u32)
    }

    #[inline(always)]
    fn spoil(self) {
        self.raw.state.at(IS_SPOILT).store(1, Relaxed, Device);
    }
}

/// What one pass over a key gives.
struct Digest {
    hash: KeyHash,
    fingerprint: u64,
    string_bytes: usize,
}

impl Visitor for Digest {
    #[inline(always)]
    fn visit<F: Field>(&mut self, _: usize, field: F) {
        let (len, mut sum) = (field.value().map(Value::bytes), 0u64);
        if let Some(value) = field.value() {
            for index in 0..value.bytes().div_ceil(8) {
                sum = sum.wrapping_add(self.hash.term(index, value.word(index)));
            }
        }
        self.fingerprint = self.hash.mix(self.fingerprint, len, sum);
        if matches!(F::Value::KIND, ValueKind::String) {
            self.string_bytes += len.unwrap_or(0);
        }
    }
}
