//! Makes the input of the bulk cases, and checks their results. peers/map_bulk.cu makes the same.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::{AtomicView, Item, Output, View, grid, kernel};

use crate::scatter::{scatter32, scatter64};

/// How the keys are laid out.
#[derive(Clone, Copy, Debug, Item)]
#[repr(u32)]
pub enum Pattern {
    /// Distinct, and all over the range.
    Scattered,
    /// 1, 2, 3 and so on.
    Sorted,
    /// Distinct only in their upper bits.
    Strided,
    /// One key in every row.
    Equal,
    /// The `n`th most frequent has a share of about `n^-1.2`.
    Zipf,
}

/// A column of a case.
#[derive(Clone, Copy, Debug, Item)]
#[repr(u32)]
pub enum Part {
    /// What is inserted.
    Keys,
    /// The value of each key.
    Values,
    /// The inserted keys, in another order.
    Hits,
    /// The value of each key of `Hits`.
    Answers,
    /// Keys that are absent, if the inserted ones are distinct.
    Misses,
    /// All ones.
    Absent,
}

/// One column, of numbers that are one or two words long.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Column {
    /// How its case's keys are laid out.
    pub pattern: Pattern,
    /// Which it is.
    pub part: Part,
    /// Its length.
    pub rows: u32,
    /// The words of a number.
    pub words: u32,
}

impl Column {
    /// Rows with one id have one key, and the id is their value.
    #[inline(always)]
    fn id(self, row: u32) -> u32 {
        match self.pattern {
            Pattern::Equal => 0,
            Pattern::Zipf => {
                let u = (f64::from(scatter32(row + 1)) + 1.0) / 4_294_967_296.0;
                (((1.0 / (u * u * u * u * u)) as u64 - 1) % u64::from(self.rows)) as u32
            }
            _ => row,
        }
    }

    #[inline(always)]
    fn word(self, index: usize) -> u32 {
        let (row, half) = ((index >> (self.words - 1)) as u32, index as u32 & (self.words - 1));
        let id = match self.part {
            Part::Keys | Part::Values => self.id(row),
            Part::Misses | Part::Absent => self.rows + row,
            // The multiplier is prime to every length in use, so each row is asked for once.
            _ => self.id((u64::from(row) * 61_803_399 % u64::from(self.rows)) as u32),
        };
        let number = match (self.part, self.pattern) {
            (Part::Absent, _) => u64::MAX,
            (Part::Values | Part::Answers, _) => id.into(),
            (_, Pattern::Sorted) => u64::from(id) + 1,
            (_, Pattern::Strided) => (u64::from(id) << self.rows.leading_zeros()) + 1,
            _ if self.words == 1 => scatter32(id + 1).into(),
            _ => scatter64(u64::from(id) + 1),
        };
        (number >> (32 * half)) as u32
    }
}

/// Fills `words` with `column`.
#[kernel]
pub fn make_column(column: Column, words: Output<'_, u32>) {
    for word in words.mine() {
        word.set(column.word(word.index()));
    }
}

/// Counts the words that are not those of `column`.
#[kernel]
pub fn check_column(column: Column, words: View<'_, u32>, wrong: AtomicView<'_, u64>) {
    for index in grid::indices(words.len()) {
        if words.get(index) != column.word(index) {
            wrong.at(0).fetch_add(1, Relaxed, Scope::Device);
        }
    }
}
