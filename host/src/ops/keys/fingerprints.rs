//! The words by which a table knows keys of any type.

use interwarp_gpu::View;
use interwarp_kernels::key_column::{KeyColumn, Kind};
use interwarp_kernels::keys::{Fingerprinting, fingerprint};

use super::{over, written};
use crate::column::InputColumn;
use crate::engine::new_seed;
use crate::runtime::{Buffer, Device, Result};

/// One of the functions from keys to their fingerprints.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fingerprinter {
    seed: u64,
    /// The bits of a hash that count, which is all of them except in tests.
    bits: u32,
}

impl Fingerprinter {
    pub fn new(device: &Device) -> Self {
        Self { seed: new_seed(device), bits: device.tuning().fingerprint_bits }
    }

    /// The one to try after this has given two keys one fingerprint.
    pub fn next(self) -> Self {
        Self { seed: self.seed.wrapping_add(1), bits: (self.bits + 6).min(64) }
    }

    pub fn of<'a>(self, device: &Device, columns: &[KeyColumn<'a>]) -> Result<Fingerprints<'a>> {
        let first = columns[0];
        if let Some(words) =
            as_they_lie(first).filter(|words| words.size() == 8 && are_exact(columns))
        {
            return Ok(Fingerprints::Keys(words.typed()));
        }
        let (mask, is_exact) = (u64::MAX >> (64 - self.bits), fit_a_word(columns));
        let prints = written(device, first.rows, |out| {
            columns.iter().enumerate().try_for_each(|(place, &column)| {
                let how = Fingerprinting { seed: self.seed, mask, is_first: place == 0, is_exact };
                device.stream.queue(over(first.rows), fingerprint, (column, how, out))
            })
        });
        prints.map(Fingerprints::Made)
    }
}

/// The values of `column`, if they are aligned words of 4 or 8 bytes whose bits tell them apart.
pub(super) fn as_they_lie(column: KeyColumn<'_>) -> Option<InputColumn<'_>> {
    let words = InputColumn::from_bytes(column.data.bytes, column.size.max(1));
    let is_usable =
        matches!(column.size, 4 | 8) && column.kind != Kind::Float && words.is_aligned();
    is_usable.then(|| words.slice(0..column.rows))
}

fn fit_a_word(columns: &[KeyColumn<'_>]) -> bool {
    matches!(columns, [column] if (1..=8).contains(&column.size))
}

/// Whether each of these keys is its own fingerprint, so that equal fingerprints mean equal keys.
pub(super) fn are_exact(columns: &[KeyColumn<'_>]) -> bool {
    fit_a_word(columns) && columns[0].validity.bytes.is_empty()
}

/// One word for each row.
pub(super) enum Fingerprints<'a> {
    Keys(View<'a, u64>),
    Made(Buffer<u64>),
}

impl Fingerprints<'_> {
    pub fn view(&self) -> View<'_, u64> {
        match self {
            Self::Keys(view) => *view,
            Self::Made(buffer) => buffer.view(),
        }
    }
}
