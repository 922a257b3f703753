//! Brings columns of keys to the kernels a piece at a time, and checks their offsets on the way.

use std::ops::Range;

use interwarp_gpu::View;
use interwarp_kernels::column::InputColumn;
use interwarp_kernels::key_column::{Flags, KeyColumn};
use interwarp_kernels::keys::check_offsets;

use super::copy::DeviceCopy;
use super::keys::KeyColumns;
use super::reference::{Bytes, ColumnRef, FlagBytes, Offsets};
use crate::runtime::{Buffer, Device, Error, LaunchOptions, Report, Result, absent};

/// About what the calls on a piece take for each of its rows, beside any upload.
const WORKING_BYTES: usize = 48;

/// Some bytes, where kernels can read them.
enum Placed<'a> {
    Borrowed(View<'a, u8>),
    Copied(DeviceCopy<u8>),
}

impl<'a> Placed<'a> {
    fn new(device: &Device, bytes: &Bytes<'a>, range: Range<usize>) -> Result<Self> {
        match bytes {
            Bytes::Host(bytes) => DeviceCopy::of(device, &bytes[range]).map(Self::Copied),
            Bytes::Device(view) => Ok(Self::Borrowed(view.slice(range))),
        }
    }

    fn view(&self) -> View<'_, u8> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Copied(copy) => copy.view(),
        }
    }
}

/// The bytes of some rows, with the first row's bit if they are bits.
struct PlacedFlags<'a>(Placed<'a>, Option<u8>);

impl<'a> PlacedFlags<'a> {
    /// `range` counts bits if the flags are bits, and else bytes.
    fn new(device: &Device, flags: &FlagBytes<'a>, range: Range<usize>) -> Result<Self> {
        let bits = flags.first_bit.map(|first| first + range.start..first + range.end);
        let bytes = bits.clone().map_or(range, |bits| bits.start / 8..bits.end.div_ceil(8));
        Ok(Self(Placed::new(device, &flags.bytes, bytes)?, bits.map(|bits| (bits.start % 8) as u8)))
    }

    fn view(flags: Option<&Self>) -> Flags<'_> {
        let (bytes, first_bit) = flags.map_or((absent(), None), |flags| (flags.0.view(), flags.1));
        Flags { bytes, are_bits: first_bit.is_some(), first_bit: first_bit.unwrap_or(0) }
    }
}

/// Some rows of one column, where kernels can read them.
pub(crate) struct PlacedColumn<'a> {
    /// All but the views.
    blank: KeyColumn<'static>,
    data: PlacedFlags<'a>,
    /// With the size of one.
    offsets: Option<(Placed<'a>, usize)>,
    validity: Option<PlacedFlags<'a>>,
}

impl<'a> PlacedColumn<'a> {
    pub fn new(device: &Device, column: &ColumnRef<'a>, own_rows: Range<usize>) -> Result<Self> {
        let rows = column.rows.start + own_rows.start..column.rows.start + own_rows.end;
        let size = column.column_type().size().unwrap_or(0);
        let (mut bytes, mut offsets) = (rows.start * size..rows.end * size, None);
        if let Some(all) = &column.offsets {
            let placed =
                Placed::new(device, &all.bytes, rows.start * all.size..(rows.end + 1) * all.size)?;
            bytes = bytes_between(device, column, all, rows.clone())?;
            check(
                device,
                InputColumn::from_bytes(placed.view(), all.size),
                bytes.clone(),
                own_rows.start,
            )?;
            offsets = Some((placed, all.size));
        }
        let validity = column.validity.as_ref().map(|(flags, first)| {
            PlacedFlags::new(device, flags, rows.start - first..rows.end - first)
        });
        let blank = KeyColumn {
            rows: rows.len(),
            kind: column.column_type().kind(),
            data: PlacedFlags::view(None),
            validity: PlacedFlags::view(None),
            size,
            offsets: InputColumn::without_bytes(0),
            base: bytes.start,
            infinity: column.column_type().infinity(),
        };
        let data = PlacedFlags::new(device, &column.data, bytes)?;
        Ok(Self { blank, data, offsets, validity: validity.transpose()? })
    }

    pub fn view(&self) -> KeyColumn<'_> {
        let offsets =
            self.offsets.as_ref().map(|(bytes, size)| InputColumn::from_bytes(bytes.view(), *size));
        KeyColumn {
            data: PlacedFlags::view(Some(&self.data)),
            validity: PlacedFlags::view(self.validity.as_ref()),
            offsets: offsets.unwrap_or(self.blank.offsets),
            ..self.blank
        }
    }
}

/// The bytes of `column` in which the strings of `rows` lie, if its `offsets` are right.
fn bytes_between(
    device: &Device,
    column: &ColumnRef<'_>,
    offsets: &Offsets<'_>,
    rows: Range<usize>,
) -> Result<Range<usize>> {
    let all = 0..column.data.bytes.len().min(offsets.greatest);
    if matches!(column.data.bytes, Bytes::Device(_)) {
        return Ok(all);
    }
    let offset = |row: usize| -> Result<usize> {
        let place = row * offsets.size..(row + 1) * offsets.size;
        let bytes = match &offsets.bytes {
            Bytes::Host(bytes) => bytes[place].to_vec(),
            Bytes::Device(view) => Buffer::from_view(device, view.slice(place))?.to_vec()?,
        };
        Ok(bytes.iter().rfold(0, |offset, &byte| offset << 8 | usize::from(byte)))
    };
    let ends = offset(rows.start)?..offset(rows.end)?;
    Ok(if ends.start <= ends.end && ends.end <= all.end { ends } else { all })
}

/// Fails unless the `offsets` rise, and stay within `bytes`.
fn check(
    device: &Device,
    offsets: InputColumn<'_>,
    bytes: Range<usize>,
    first_row: usize,
) -> Result<()> {
    let mut report = Report::new(&device.stream)?;
    let args = (offsets, bytes.start as u64, bytes.end as u64, report.view());
    device.stream.queue(LaunchOptions::new().items(offsets.rows()), check_offsets, args)?;
    let Some(row) = Some(!report.read::<usize>()?).filter(|&row| row != usize::MAX) else {
        return Ok(());
    };
    let reason = format!("its offsets go backwards, or past its bytes, at row {}", first_row + row);
    Err(Error::InvalidData { what: "a column of strings", reason })
}

/// About the bytes that go up to the device for each row of `column`.
fn uploaded_bytes(device: &Device, column: &ColumnRef<'_>) -> Result<usize> {
    let on_host = |bytes: &Bytes<'_>| usize::from(matches!(bytes, Bytes::Host(_)));
    let Some(offsets) = &column.offsets else {
        return Ok(on_host(&column.data.bytes) * column.column_type().size().unwrap_or(0));
    };
    let bytes = bytes_between(device, column, offsets, column.rows.clone())?.len();
    Ok(on_host(&column.data.bytes) * bytes.div_ceil(column.len().max(1))
        + on_host(&offsets.bytes) * offsets.size)
}

impl KeyColumns<'_> {
    /// The rows of a piece. They are fewer under a cap on the scratch memory.
    pub fn piece_rows(&self, device: &Device) -> Result<usize> {
        let uploaded =
            self.0.iter().map(|column| uploaded_bytes(device, column)).sum::<Result<_>>()?;
        let (tuning, cap) = (device.tuning(), device.scratch().limit());
        let rows = tuning.upload_bytes.checked_div(uploaded).unwrap_or(usize::MAX);
        Ok(rows.min(cap / WORKING_BYTES).clamp(tuning.key_piece_rows[0], tuning.key_piece_rows[1]))
    }

    /// Calls `visit` with the rows and the columns of each piece. None is empty.
    pub fn each_piece<E: From<Error>>(
        &self,
        device: &Device,
        visit: impl FnMut(Range<usize>, &[KeyColumn<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.each_piece_of(device, self.piece_rows(device)?, visit)
    }

    /// Does an [`Self::each_piece`] with pieces of `step` rows.
    pub fn each_piece_of<E: From<Error>>(
        &self,
        device: &Device,
        step: usize,
        mut visit: impl FnMut(Range<usize>, &[KeyColumn<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        (0..self.rows()).step_by(step).try_for_each(|start| {
            let rows = start..self.rows().min(start + step);
            let placed =
                self.0.iter().map(|column| PlacedColumn::new(device, column, rows.clone()));
            let placed = placed.collect::<Result<Vec<_>>>()?;
            visit(rows, &Vec::from_iter(placed.iter().map(PlacedColumn::view)))
        })
    }
}
