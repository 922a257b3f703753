//! An index of each kind of key. A 32-bit *code* stands for each key, on the host too.

use core::ops::Range;

use interwarp_gpu::index::{IndexKey, IndexView};
use interwarp_gpu::map::InsertError;
use interwarp_gpu::{KernelArg, Output, View, kernel};

/// In place of an id, a key that a lookup did not find.
pub const ABSENT: u32 = u32::MAX;
/// In place of an id, [`InsertError::Full`].
pub const FULL: u32 = u32::MAX - 1;
/// In place of an id, [`InsertError::Collision`].
pub const COLLISION: u32 = u32::MAX - 2;
/// In place of an id, [`InsertError::TimedOut`]. Every id is less.
pub const TIMED_OUT: u32 = u32::MAX - 3;

/// The bytes of the text that the strings come from.
pub const TEXT_BYTES: usize = 4096 + 32;

/// One call for each code.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Calls<'a> {
    /// What the strings are parts of.
    pub text: View<'a, u8>,
    /// The keys.
    pub codes: View<'a, u32>,
    /// Whether they are inserted, or only looked up.
    pub inserts: bool,
    /// What each call gave.
    pub ids: Output<'a, u32>,
}

impl Calls<'_> {
    #[inline(always)]
    fn make<K: IndexKey>(self, index: IndexView<'_, K>, key_of: impl Fn(u32) -> K) {
        for id in self.ids.mine() {
            let key = key_of(self.codes.get(id.index()));
            let given = self.inserts.then(|| index.insert(key));
            let found = index.get(key).unwrap_or(ABSENT);
            id.set(match given {
                None => found,
                Some(Ok(given)) => {
                    assert!(found == given);
                    given
                }
                Some(Err(InsertError::Full)) => FULL,
                Some(Err(InsertError::Collision)) => COLLISION,
                Some(Err(_)) => TIMED_OUT,
            });
        }
    }
}

/// The key of [`index_bytes`].
#[inline(always)]
pub fn byte(code: u32) -> Option<u8> {
    (code & 0x300 != 0).then_some(code as u8 % 16)
}

/// Where the key of [`index_names`] lies in the text.
#[inline(always)]
pub fn name(code: u32) -> Range<usize> {
    let start = code as usize % 4096;
    start..start + (code as usize >> 12) % 32
}

/// A key with every kind of field, whose strings are `S`s.
pub type Record<S> = (Option<S>, bool, [u8; 11], S, Option<f32>, i128);

/// The key of [`index_records`]. Each bit of the code goes to one field.
#[inline(always)]
pub fn record<S>(code: u32, string: impl Fn(Range<usize>) -> S) -> Record<S> {
    let bits = |first: u32, count: u32| code >> first & ((1 << count) - 1);
    let string = |first| {
        let start = bits(first, 3) as usize;
        string(start..start + 3 * bits(first + 3, 3) as usize)
    };
    let float = f32::from_bits(bits(20, 1) << 31 | (bits(21, 1) * 0x7F80_0000) | bits(22, 2));
    (
        (bits(0, 2) != 0).then(|| string(2)),
        bits(8, 1) != 0,
        [bits(9, 2) as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0, bits(11, 3) as u8],
        string(14),
        (bits(24, 2) != 0).then_some(float),
        i128::from(bits(26, 3)) << 125 | i128::from(bits(29, 3)),
    )
}

/// Keys that are their own fingerprints.
#[kernel]
pub fn index_shorts(index: IndexView<'_, i16>, calls: Calls<'_>) {
    calls.make(index, |code| code as i16);
}

/// Keys that are their own fingerprints, but for the null.
#[kernel]
pub fn index_bytes(index: IndexView<'_, Option<u8>>, calls: Calls<'_>) {
    calls.make(index, byte);
}

/// Strings.
#[kernel]
pub fn index_names(index: IndexView<'_, View<'_, u8>>, calls: Calls<'_>) {
    calls.make(index, |code| calls.text.slice(name(code)));
}

/// Keys of six columns.
#[kernel]
pub fn index_records(index: IndexView<'_, Record<View<'_, u8>>>, calls: Calls<'_>) {
    calls.make(index, |code| record(code, |range| calls.text.slice(range)));
}
