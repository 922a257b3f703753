//! Packs a short key into a *record* of 1, 2, 4 or 8 words. Equal records mean equal keys.

use interwarp_gpu::__private::{read_once, unrolled};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, KernelArg, Pod, View, grid, kernel};

use crate::key_column::{KeyColumn, Kind};

/// The form of keys whose columns are aligned numbers with no null. They pack as those of [`ANY`] do.
pub const NUMBERS: u8 = 0;
/// The form of keys that are one string.
pub const ONE_STRING: u8 = 1;
/// The form of all other keys.
pub const ANY: u8 = 2;

/// Keys of up to four columns.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
#[allow(missing_docs, reason = "the columns are in order")]
pub struct ShortKeys<'a> {
    pub first: KeyColumn<'a>,
    pub second: KeyColumn<'a>,
    pub third: KeyColumn<'a>,
    pub fourth: KeyColumn<'a>,
    /// How many of those count.
    pub columns: u32,
    /// A bit for each whose values are followed by a byte: zero for a null, or one more than the length.
    pub tagged: u32,
}

impl<'a> ShortKeys<'a> {
    #[inline(always)]
    fn column(self, nth: usize) -> KeyColumn<'a> {
        match nth {
            0 => self.first,
            1 => self.second,
            2 => self.third,
            _ => self.fourth,
        }
    }

    #[inline(always)]
    fn each(self, mut visit: impl FnMut(KeyColumn<'a>, bool)) {
        unrolled(
            4,
            #[inline(always)]
            |nth| {
                if (nth as u32) < self.columns {
                    visit(self.column(nth), self.tagged >> nth & 1 != 0);
                }
            },
        );
    }

    /// The quickest way to pack them.
    #[inline(always)]
    pub fn form(self) -> u8 {
        let mut are_numbers = self.tagged == 0;
        self.each(
            #[inline(always)]
            |column, _| {
                let start = column.data.bytes.as_ptr().addr();
                are_numbers &= column.kind != Kind::Bool
                    && matches!(column.size, 1 | 2 | 4 | 8)
                    && start & (column.size - 1) == 0;
            },
        );
        match self.columns == 1 && self.first.offsets.size() != 0 {
            true => ONE_STRING,
            false if are_numbers => NUMBERS,
            false => ANY,
        }
    }

    /// The record of `row`, which is one of theirs, and whether its key fits that. They have this `FORM`,
    /// or else that is [`ANY`] and they are more than one string.
    #[inline(always)]
    pub(super) fn pack<const WORDS: usize, const FORM: u8>(
        self,
        row: usize,
    ) -> ([u64; WORDS], bool) {
        match FORM {
            NUMBERS => (self.pack_numbers(row), true),
            ONE_STRING => pack_string(self.first, row),
            _ => self.pack_any(row),
        }
    }

    /// It loads all columns before it uses any.
    #[inline(always)]
    fn pack_numbers<const WORDS: usize>(self, row: usize) -> [u64; WORDS] {
        let (mut record, mut words) = ([0; WORDS], [0; 4]);
        unrolled(
            4,
            #[inline(always)]
            |nth| {
                if (nth as u32) < self.columns {
                    let KeyColumn { size, data, .. } = self.column(nth);
                    // SAFETY: the form says that the values are aligned, and the row is in bounds.
                    words[nth] = unsafe {
                        match size {
                            8 => streamed::<u64>(data.bytes, row),
                            4 => streamed::<u32>(data.bytes, row).into(),
                            2 => streamed::<u16>(data.bytes, row).into(),
                            _ => streamed::<u8>(data.bytes, row).into(),
                        }
                    };
                }
            },
        );
        unrolled(
            4,
            #[inline(always)]
            |nth| {
                if (nth as u32) < self.columns {
                    let column = self.column(nth);
                    push(
                        &mut record,
                        column.float().map_or(words[nth], |float| float.canonical(words[nth])),
                        column.size as u32,
                    );
                }
            },
        );
        record
    }

    #[inline(always)]
    fn pack_any<const WORDS: usize>(self, row: usize) -> ([u64; WORDS], bool) {
        let (mut record, mut used) = ([0; WORDS], 0);
        self.each(
            #[inline(always)]
            |column, is_tagged| {
                let value = column.value(row);
                let span @ [_, len] = value.unwrap_or([0, column.size]);
                used += len + usize::from(is_tagged);
                let (mut left, mut index) = (if used <= 8 * WORDS { len as u32 } else { 0 }, 0);
                while left != 0 {
                    let bytes = left.min(8);
                    push(
                        &mut record,
                        if value.is_some() { column.word(span, index) } else { 0 },
                        bytes,
                    );
                    (left, index) = (left - bytes, index + 1);
                }
                if is_tagged {
                    push(&mut record, value.map_or(0, |_| len as u64 + 1), 1);
                }
            },
        );
        (record, used <= 8 * WORDS)
    }
}

/// Reads input, which must not push the directory out of the L2 cache.
///
/// # Safety
///
/// The bytes are aligned for `T`, and have so many.
#[inline(always)]
unsafe fn streamed<T: Pod>(bytes: View<'_, u8>, index: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { read_once(bytes.as_ptr().cast::<T>().add(index)) }
}

/// A lone string's bytes lie in order, and the record's last byte is its tag.
#[inline(always)]
fn pack_string<const WORDS: usize>(column: KeyColumn<'_>, row: usize) -> ([u64; WORDS], bool) {
    let (value, bytes, mut record) = (column.value(row), column.data.bytes, [0; WORDS]);
    let [start, whole] = value.unwrap_or_default();
    let (len, skipped) =
        (whole.min(8 * WORDS - 1) as u32, bytes.as_ptr().addr().wrapping_add(start) as u32 % 8);
    if start >= 8 && start + 8 * WORDS + 8 <= bytes.len() {
        let words = bytes.slice(start - skipped as usize..);
        let word = |nth: usize| {
            if 8 * (nth as u32) < skipped + len {
                // SAFETY: they are aligned, and in bounds as just tested.
                unsafe { streamed::<u64>(words, nth) }
            } else {
                0
            }
        };
        let mut low = word(0);
        unrolled(
            WORDS,
            #[inline(always)]
            |nth| {
                let (high, left) = (word(nth + 1), len.saturating_sub(8 * nth as u32));
                let all = low >> (8 * skipped) | high << 8 << (56 - 8 * skipped);
                (record[nth], low) =
                    (if left < 8 { all & !(u64::MAX << (8 * left)) } else { all }, high);
            },
        );
    } else {
        for index in 0..len {
            let byte = u64::from(bytes.get(start + index as usize)) << (8 * (index % 8));
            unrolled(
                WORDS,
                #[inline(always)]
                |nth| record[nth] |= if index / 8 == nth as u32 { byte } else { 0 },
            );
        }
    }
    record[WORDS - 1] |= value.map_or(0, |_| u64::from(len + 1) << 56);
    (record, whole < 8 * WORDS)
}

/// Moves `record` up by from 1 to 8 `bytes`, and puts `word` below it.
#[inline(always)]
fn push<const WORDS: usize>(record: &mut [u64; WORDS], word: u64, bytes: u32) {
    let mut carry = word;
    unrolled(
        WORDS,
        #[inline(always)]
        |nth| {
            let old = record[nth];
            (record[nth], carry) = (old << 8 << (8 * bytes - 8) | carry, old >> (64 - 8 * bytes));
        },
    );
}

/// Reports the bytes that the longest key takes in a record.
#[kernel]
pub fn directory_measure(keys: ShortKeys<'_>, report: AtomicView<'_, u64>) {
    let mut longest = 0;
    for row in grid::indices(keys.first.rows) {
        let mut used = 0;
        keys.each(
            #[inline(always)]
            |column, is_tagged| {
                used +=
                    column.value(row).map_or(column.size, |[_, len]| len) + usize::from(is_tagged)
            },
        );
        longest = used.max(longest);
    }
    let longest = Lanes::FULL.reduce(longest as u64, u64::max);
    if lane() == 0 {
        report.at(0).fetch_max(longest, Relaxed, Device);
    }
}
