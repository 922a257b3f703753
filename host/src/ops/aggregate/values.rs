//! One piece of a value column, in the form and the order in which the tallies' kernels read it.

use interwarp_gpu::View;
use interwarp_kernels::key_column::{Flags, KeyColumn};
use interwarp_kernels::tally::{Values, tally_widen};

use super::sorted::Sorted;
use crate::column::{InputColumn, OutputColumn};
use crate::ops::keys::{aligned_words, over, unwritten};
use crate::runtime::{Buffer, Device, Result, absent, unwanted};

/// The column, and copies of those parts that kernels cannot read where they lie.
pub(super) struct Readable<'a> {
    column: KeyColumn<'a>,
    /// The size of its numbers, or zero if they are not wanted.
    size: usize,
    numbers: Option<Buffer<u8>>,
    validity: Option<Buffer<u8>>,
}

impl<'a> Readable<'a> {
    pub fn new(
        device: &Device,
        column: KeyColumn<'a>,
        wants_numbers: bool,
        sorted: Option<&Sorted>,
    ) -> Result<Self> {
        let (rows, size) = (column.rows, if wants_numbers { column.size.max(4) } else { 0 });
        let moves_validity = sorted.is_some() && !column.validity.bytes.is_empty();
        let room =
            |is_needed: bool, size| is_needed.then(|| unwritten(device, size * rows)).transpose();
        let mut it = Self {
            column,
            size,
            numbers: room(wants_numbers && aligned_words(column).is_none(), size)?,
            validity: room(moves_validity && column.validity.are_bits, 1)?,
        };
        if it.numbers.is_some() || it.validity.is_some() {
            let [numbers, validity] = [&mut it.numbers, &mut it.validity]
                .map(|buffer| buffer.as_mut().map_or(unwanted(), Buffer::output));
            let args = (column, OutputColumn::from_bytes(numbers, size.max(1)), validity);
            device.stream.queue(over(rows), tally_widen, args)?;
        }
        let Some(sorted) = sorted else { return Ok(it) };
        it.numbers = match size {
            0 => None,
            4 => Some(sorted.follow(it.numbers().typed::<u32>())?.cast()),
            _ => Some(sorted.follow(it.numbers().typed::<u64>())?.cast()),
        };
        it.validity = moves_validity.then(|| sorted.follow(it.validity().bytes)).transpose()?;
        Ok(it)
    }

    fn numbers(&self) -> InputColumn<'_> {
        match &self.numbers {
            _ if self.size == 0 => InputColumn::without_bytes(0),
            Some(copy) => InputColumn::from_bytes(copy.view(), self.size),
            None => aligned_words(self.column).expect("otherwise there is a copy"),
        }
    }

    fn validity(&self) -> Flags<'_> {
        let of = |bytes| Flags { bytes, are_bits: false, first_bit: 0 };
        self.validity.as_ref().map_or(self.column.validity, |copy| of(copy.view()))
    }

    /// Its rows, which are numbered from `first_row` on unless they have `origins`.
    pub fn view<'b>(
        &'b self,
        first_row: usize,
        origins: Option<View<'b, u32>>,
        slice_bits: u32,
    ) -> Values<'b> {
        Values {
            numbers: self.numbers(),
            validity: self.validity(),
            origins: origins.unwrap_or(absent()),
            first_row: first_row as u64,
            slice_bits,
            kind: self.column.kind,
        }
    }
}
