//! A value column as the tallies read it, and the numbers that it holds.

use interwarp_gpu::__private::{in_place, read_once};
use interwarp_gpu::warp::lane;
use interwarp_gpu::{KernelArg, Output, View, grid, kernel};

use crate::column::{InputColumn, OutputColumn};
use crate::key_column::{Flags, KeyColumn, Kind, Span};

/// The rows that a thread holds at a time. They are 32 apart, so that a warp reads whole lines.
pub const BATCH_ROWS: usize = 4;
/// The rows that a warp holds at a time.
pub const RUN_ROWS: u32 = 32 * BATCH_ROWS as u32;

/// The rows of one piece of a column, which may have been sorted.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Values<'a> {
    /// An aligned number of 4 or 8 bytes for each row, or no bytes if no term looks at them.
    pub numbers: InputColumn<'a>,
    /// Which rows are not null.
    pub validity: Flags<'a>,
    /// Each row's place in the piece, if they have been sorted and some term needs that.
    pub origins: View<'a, u32>,
    /// The number of the piece's first row.
    pub first_row: u64,
    /// The width of the slices of a reproducible sum.
    pub slice_bits: u32,
    /// What the numbers are.
    pub kind: Kind,
}

/// A thread's rows.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    /// The first of them.
    pub first: u32,
    pub ids: [u32; BATCH_ROWS],
    /// Their values as 64-bit integers or `f64`s, and zero for each that is not present.
    pub bits: [u64; BATCH_ROWS],
    /// A bit for each that counts, and one for each of those that is not null.
    pub counted: u32,
    pub present: u32,
}

/// A bit for each flag. Hidden from the compiler, they take no predicate registers.
#[inline(always)]
fn mask([a, b, c, d]: [bool; BATCH_ROWS]) -> u32 {
    in_place(u32::from(a) | u32::from(b) << 1 | u32::from(c) << 2 | u32::from(d) << 3)
}

impl Batch {
    /// These `words`, with zero for each row that is not present.
    #[inline(always)]
    pub fn only_present(self, words: [u64; BATCH_ROWS]) -> [u64; BATCH_ROWS] {
        each!(|nth| if self.present >> nth & 1 != 0 { words[nth] } else { 0 })
    }
}

impl Values<'_> {
    /// This lane's share of a warp's rows from `run` on, of which only those from `start` to `end` count.
    ///
    /// # Safety
    ///
    /// It has passed its [`Self::check`], and `end` is at most the number of `ids`.
    #[inline(always)]
    pub(super) unsafe fn load(self, ids: View<'_, u32>, run: u32, [start, end]: [u32; 2]) -> Batch {
        let first = run + lane();
        // SAFETY: the rows that count lie before `end`.
        let batch = unsafe {
            if start <= run && run + RUN_ROWS <= end {
                self.load_some(ids, first, [true; BATCH_ROWS])
            } else {
                self.load_some(
                    ids,
                    first,
                    each!(|nth| (start..end).contains(&(first + 32 * nth as u32))),
                )
            }
        };
        let Batch { bits, counted, .. } = batch;
        let bits = match (self.numbers.size(), self.kind) {
            (4, Kind::Signed) => each!(|nth| bits[nth] as i32 as u64),
            (4, Kind::Float) => each!(|nth| f64::from(f32::from_bits(bits[nth] as u32)).to_bits()),
            _ => bits,
        };
        let (batch, Flags { bytes, are_bits, first_bit }) =
            (Batch { bits, ..batch }, self.validity);
        if bytes.is_empty() {
            return batch;
        }
        // The rows lie 32 apart, so they have the same bit of their bytes.
        let bit = first + u32::from(first_bit);
        let (byte, step, flag) =
            if are_bits { (bit / 8, 4, 1 << (bit % 8)) } else { (first, 32, u8::MAX) };
        // SAFETY: the rows that count have flags.
        let flags =
            |nth: usize| unsafe { bytes.get_unchecked((byte + step * nth as u32) as usize) };
        let batch = Batch {
            present: mask(each!(|nth| counted >> nth & 1 != 0 && flags(nth) & flag != 0)),
            ..batch
        };
        Batch { bits: batch.only_present(bits), ..batch }
    }

    /// The ids and the stored bits of the rows from `first` on, if they `count`.
    ///
    /// # Safety
    ///
    /// Those are in bounds.
    #[inline(always)]
    unsafe fn load_some(self, ids: View<'_, u32>, first: u32, counts: [bool; BATCH_ROWS]) -> Batch {
        macro_rules! read {
            ($view:expr, $type:ty) => {{
                let from = $view.as_ptr().cast::<$type>().wrapping_add(first as usize);
                each!(|nth| if counts[nth] {
                    // SAFETY: the rows are in bounds and aligned, and nobody writes a view.
                    unsafe { read_once(from.add(32 * nth)) }.into()
                } else {
                    0
                })
            }};
        }
        let (ids, counted) = (read!(ids, u32), mask(counts));
        let bits = match self.numbers.size() {
            8 => read!(self.numbers.bytes(), u64),
            4 => read!(self.numbers.bytes(), u32),
            _ => [0; BATCH_ROWS],
        };
        Batch { first, ids, bits, counted, present: counted }
    }

    /// Stops the launch unless it has a row for each of the `ids`, and they are fewer than 2^31.
    #[inline(always)]
    pub(super) fn check(self, ids: View<'_, u32>) {
        let (rows, Flags { bytes, are_bits, first_bit }) = (ids.len(), self.validity);
        let flags = if are_bits { (rows + first_bit as usize).div_ceil(8) } else { rows };
        assert!(rows < 1 << 31 && self.numbers.bytes().len() == rows * self.numbers.size());
        assert!(bytes.is_empty() || bytes.len() >= flags);
    }
}

const SIGN: u64 = 1 << 63;

/// What a kind of number does with the bits of a 64-bit one.
impl Kind {
    /// An unsigned integer that sorts as the number does, with `-0.0` below `0.0`.
    #[inline(always)]
    pub(super) fn score(self, bits: u64) -> u64 {
        match self {
            Self::Float if bits & SIGN != 0 => !bits,
            Self::Float | Self::Signed => bits ^ SIGN,
            _ => bits,
        }
    }

    /// The number that has this [`Self::score`].
    #[inline(always)]
    pub(super) fn scored(self, score: u64) -> u64 {
        match self {
            Self::Float if score & SIGN == 0 => !score,
            Self::Float | Self::Signed => score ^ SIGN,
            _ => score,
        }
    }

    /// `bits` less `from`, with one rounding.
    #[inline(always)]
    pub(super) fn difference(self, bits: u64, from: u64) -> f64 {
        match self {
            Self::Float => f64::from_bits(bits) - f64::from_bits(from),
            _ if self.score(bits) < self.score(from) => -(from.wrapping_sub(bits) as f64),
            _ => bits.wrapping_sub(from) as f64,
        }
    }

    /// The number that is nearest to `bits` plus `step`.
    #[inline(always)]
    pub(super) fn moved(self, bits: u64, step: f64) -> u64 {
        let (score, size) = (self.score(bits), (step.abs() + 0.5) as u64);
        match self {
            Self::Float => (f64::from_bits(bits) + step).to_bits(),
            _ if step < 0.0 => self.scored(score.saturating_sub(size)),
            _ => self.scored(score.saturating_add(size)),
        }
    }
}

/// The bits of a number, which has at least 4 bytes after that.
#[inline(always)]
fn widened(column: KeyColumn<'_>, value: Span) -> u64 {
    let word = column.stored_word(value, 0);
    match (column.kind, column.size) {
        (Kind::Signed, 1) => (word as i8 as u32).into(),
        (Kind::Signed, 2) => (word as i16 as u32).into(),
        (Kind::Float, 2) if column.infinity == 0x7F80 => word << 16,
        (Kind::Float, 2) => from_float16(word as u32).into(),
        _ => word,
    }
}

/// The bits of the `f32` that equals a float16.
#[inline(always)]
fn from_float16(bits: u32) -> u32 {
    let size = match bits & 0x7FFF {
        size @ 0x7C00.. => size << 13 | f32::INFINITY.to_bits(),
        size @ 0x400.. => (size << 13) + ((127 - 15) << 23),
        size => (size as f32 / (1 << 24) as f32).to_bits(),
    };
    (bits & 0x8000) << 16 | size
}

/// Writes each value of `column` as an aligned number of at least 4 bytes, and a byte that tells
/// whether it is not null. Either output may be empty.
#[kernel]
pub fn tally_widen(column: KeyColumn<'_>, numbers: OutputColumn<'_>, validity: Output<'_, u8>) {
    for row in grid::indices(column.rows) {
        let value = column.value(row);
        // SAFETY: the row is this thread's alone.
        unsafe {
            if numbers.rows() != 0 {
                numbers.write_bits(row, value.map_or(0, |value| widened(column, value)));
            }
            if !validity.is_empty() {
                validity.write(row, value.is_some().into());
            }
        }
    }
}
