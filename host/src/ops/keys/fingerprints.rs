//! The words by which a table knows keys of any type.

use interwarp_gpu::__private::index::fits_a_word;
use interwarp_gpu::View;
use interwarp_kernels::key_column::{Flags, KeyColumn, Kind};
use interwarp_kernels::keys::{Fingerprinting, compare_keys, fingerprint};

use super::{over, written};
use crate::column::InputColumn;
use crate::engine::new_seed;
use crate::runtime::{Buffer, Device, Error, Report, Result, absent};

/// One of the functions from keys to their fingerprints.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fingerprinter {
    pub seed: u64,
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

    /// The bits of a hash that it keeps.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn of<'a>(self, device: &Device, columns: &[KeyColumn<'a>]) -> Result<Fingerprints<'a>> {
        match columns[0].integers().filter(|_| columns.len() == 1) {
            Some(words) => Ok(Fingerprints::Keys(words)),
            None => self.of_rows(device, columns, absent()).map(Fingerprints::Made),
        }
    }

    /// Those of the `chosen` rows, or of all if none is.
    pub fn of_rows(
        self,
        device: &Device,
        columns: &[KeyColumn<'_>],
        chosen: View<'_, u32>,
    ) -> Result<Buffer<u64>> {
        let (mask, is_exact) = (self.mask(), fit_a_word(columns));
        let rows = if chosen.is_empty() { columns[0].rows } else { chosen.len() };
        written(device, rows, |out| {
            columns.iter().enumerate().try_for_each(|(place, &column)| {
                let how = Fingerprinting { seed: self.seed, mask, is_first: place == 0, is_exact };
                device.stream.queue(over(rows), fingerprint, (column, chosen, how, out))
            })
        })
    }
}

/// The hash functions that a call tries. Even among 2^32 keys, two in three succeed.
pub(super) const MOST_SEEDS: usize = 64;

pub(super) fn inseparable() -> Error {
    let reason = format!("none of {MOST_SEEDS} hash functions tells them all apart");
    Error::InvalidData { what: "the keys", reason }
}

/// Clears the flag in `found` of each row whose key is not the `stored` one with its id, and says
/// whether none was. The rows are the `chosen` ones, or all if none is.
pub(super) fn confirm(
    columns: &[KeyColumn<'_>],
    chosen: View<'_, u32>,
    stored: &[KeyColumn<'_>],
    ids: &Buffer<u32>,
    found: &mut Buffer<u8>,
) -> Result<bool> {
    let stream = &ids.device().stream;
    let mut report = Report::new(stream)?;
    for (&column, &stored) in columns.iter().zip(stored) {
        let args = (column, chosen, stored, ids.view(), found.output(), report.view());
        stream.queue(over(ids.len()), compare_keys, args)?;
    }
    Ok(report.read::<u64>()? == 0)
}

/// Fingerprints as keys of their own.
pub(super) fn column_of_words(words: View<'_, u64>) -> KeyColumn<'_> {
    let flags = |bytes| Flags { bytes, are_bits: false, first_bit: 0 };
    KeyColumn {
        rows: words.len(),
        kind: Kind::Unsigned,
        data: flags(InputColumn::from(words).bytes()),
        validity: flags(absent()),
        size: 8,
        offsets: InputColumn::without_bytes(0),
        base: 0,
        infinity: 0,
    }
}

fn fit_a_word(columns: &[KeyColumn<'_>]) -> bool {
    columns.first().is_some_and(|first| fits_a_word(columns.len(), first.size))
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
