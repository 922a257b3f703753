//! A column that the library owns.

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;
use interwarp_gpu::__private::index::StoredColumn;
use interwarp_gpu::{Output, View};
use interwarp_kernels::column::InputColumn;
use interwarp_kernels::key_column::{Flags, KeyColumn};
use interwarp_kernels::keys::{Room, take_lengths, take_values};

use super::{over, unwritten, written};
use crate::column::{
    Bytes, ColumnRef, ColumnType, ColumnValue, Decode, FlagBytes, FullType, Offsets, PlacedColumn,
    ToColumn, ToColumns,
};
use crate::runtime::{Buffer, Device, Error, Result, absent, unwanted};

/// A column in device memory, such as the keys of an [`Index`](crate::Index). A reference to it is
/// [a column of keys](crate::IntoColumn) again.
///
/// ```
/// use interwarp::{Device, Index};
///
/// let mut index = Index::new(&Device::simulated())?;
/// index.insert(&[Some("b"), None, Some("b")])?;
/// assert_eq!(index.keys()[0].to_vec::<Option<String>>()?, [Some("b".to_owned()), None]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub struct DeviceColumn {
    pub(crate) full_type: FullType,
    pub(super) extent: Extent,
    /// These may have room for more.
    pub(crate) data: Buffer<u8>,
    pub(crate) offsets: Option<Buffer<u64>>,
    pub(crate) validity: Option<Buffer<u8>>,
}

/// How much of a column's buffers is in use. An earlier extent brings the earlier column back.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    rows: usize,
    bytes: usize,
}

/// The elements `range` of `buffer`, which first doubles if it must, and keeps those before them.
/// The first allocation has room for a few more, which an index often adds at once.
fn room<T: Pod>(buffer: &mut Buffer<T>, range: Range<usize>) -> Result<Output<'_, T>> {
    if range.end > buffer.len() {
        let (device, kept) = (buffer.device().clone(), ..range.start);
        let mut larger = unwritten(&device, (range.end + range.end / 64).max(2 * range.start))?;
        if range.start != 0 {
            device
                .stream
                .copy_async(buffer.view().slice(kept), larger.output_slice(kept))?
                .wait()?;
        }
        *buffer = larger;
    }
    Ok(buffer.output_slice(range))
}

impl DeviceColumn {
    pub(super) fn empty(device: &Device, full_type: FullType) -> Result<Self> {
        let offsets = (full_type.layout == ColumnType::String)
            .then(|| Buffer::zeroed(device, 1))
            .transpose()?;
        let data = unwritten(device, 0)?;
        Ok(Self { full_type, extent: Extent::default(), data, offsets, validity: None })
    }

    /// All the values in `data`, which have one size.
    pub(crate) fn of(full_type: FullType, data: Buffer<u8>, validity: Option<Buffer<u8>>) -> Self {
        let rows = data.len() / full_type.layout.size().expect("they have one size");
        Self {
            full_type,
            extent: Extent { rows, bytes: data.len() },
            data,
            offsets: None,
            validity,
        }
    }

    /// Lends itself to kernels, with room for `rows` in all. It makes no room for strings.
    pub(super) fn lend(&mut self, rows: usize) -> Result<StoredColumn<'_>> {
        let old = self.extent;
        let bytes = self.column_type().size().map_or(old.bytes, |size| rows * size);
        room(&mut self.data, old.bytes..bytes)?;
        let validity = match &mut self.validity {
            Some(flags) => {
                room(flags, old.rows..rows)?;
                flags.output_slice(..rows)
            }
            None => unwanted(),
        };
        let offsets = self.offsets.as_ref().map_or(absent(), |it| it.view().slice(..=old.rows));
        Ok(StoredColumn {
            data: self.data.output_slice(..bytes),
            validity,
            first_flagged: 0,
            offsets,
        })
    }

    /// Takes in the values of `size` bytes that kernels have written, so that it has `rows`.
    pub(super) fn take_in(&mut self, rows: usize, size: usize) {
        self.extent = Extent { rows, bytes: rows * size };
    }

    /// Queues the appending of the `rows` of `strings`, whose flags kernels have written already.
    pub(super) fn take_in_strings(
        &mut self,
        strings: KeyColumn<'_>,
        rows: View<'_, u32>,
    ) -> Result<()> {
        let flags = self.validity.take();
        let outcome = self.extend(strings, rows);
        self.validity = flags;
        outcome
    }

    /// Queues the appending of the `rows` of `column`, which has its type. If that fails, it is as it was.
    pub(super) fn extend(&mut self, column: KeyColumn<'_>, rows: View<'_, u32>) -> Result<()> {
        let (device, old) = (self.data.device().clone(), self.extent);
        let (options, new_rows) = (over(rows.len()), old.rows..old.rows + rows.len());
        let (mut bytes, mut ends) = (rows.len() * column.size, None);
        if self.offsets.is_some() && !rows.is_empty() {
            let lengths = written(&device, rows.len(), |out| {
                device.stream.queue(options, take_lengths, (column, rows, out))
            })?;
            bytes = ends.insert(device.inclusive_sum_on_device(&lengths)?).read(rows.len() - 1..)?
                [0] as usize;
        }
        if self.validity.is_none() && !column.validity.bytes.is_empty() {
            self.validity = Some(Buffer::filled(&device, old.rows, 1)?);
        }
        let later_offsets = new_rows.start + 1..new_rows.end + 1;
        let room = Room {
            data: room(&mut self.data, old.bytes..old.bytes + bytes)?,
            validity: self
                .validity
                .as_mut()
                .map_or(Ok(unwanted()), |flags| room(flags, new_rows.clone()))?,
            offsets: self
                .offsets
                .as_mut()
                .map_or(Ok(unwanted()), |offsets| room(offsets, later_offsets))?,
            base: old.bytes as u64,
        };
        device.stream.queue(
            options,
            take_values,
            (column, rows, ends.as_ref().map_or(absent(), Buffer::view), room),
        )?;
        self.extent = Extent { rows: new_rows.end, bytes: old.bytes + bytes };
        Ok(())
    }

    /// A new column of these `rows`.
    pub(super) fn take(&self, rows: View<'_, u32>) -> Result<Self> {
        Self::empty(self.data.device(), self.full_type.clone())?.filled(self.view(), rows)
    }

    /// A new column of the `rows` of `column`. If it `has_missing_rows`, those past the end give nulls.
    pub(crate) fn gathered(
        device: &Device,
        column: &ColumnRef<'_>,
        rows: View<'_, u32>,
        has_missing_rows: bool,
    ) -> Result<Self> {
        let placed = PlacedColumn::new(device, column, 0..column.len())?;
        let mut taken = Self::empty(device, column.full_type.clone())?;
        taken.validity = has_missing_rows.then(|| unwritten(device, 0)).transpose()?;
        taken.filled(placed.view(), rows)
    }

    /// Does an [`Self::extend`], and waits for it.
    fn filled(mut self, column: KeyColumn<'_>, rows: View<'_, u32>) -> Result<Self> {
        self.extend(column, rows)?;
        self.data.device().stream.synchronize().map(|()| self)
    }

    pub(super) fn view(&self) -> KeyColumn<'_> {
        self.view_from(0)
    }

    /// Its rows from `first` on.
    pub(super) fn view_from(&self, first: usize) -> KeyColumn<'_> {
        let flags = |bytes| Flags { bytes, are_bits: false, first_bit: 0 };
        let size = self.column_type().size().unwrap_or(0);
        KeyColumn {
            rows: self.len() - first,
            kind: self.column_type().kind(),
            data: flags(self.data().slice(first * size..)),
            validity: flags(self.validity().map_or(absent(), |flags| flags.slice(first..))),
            size,
            offsets: self
                .offsets()
                .map_or(InputColumn::without_bytes(0), |it| it.slice(first..).into()),
            base: 0,
            infinity: self.column_type().infinity(),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.extent.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of its values.
    pub fn column_type(&self) -> ColumnType {
        self.full_type.layout
    }

    /// The bytes of its values, end to end. A `bool` is one byte, and a null is zeros or an empty string.
    pub fn data(&self) -> View<'_, u8> {
        self.data.view().slice(..self.extent.bytes)
    }

    /// For strings, where each starts in [`Self::data`], and then where the last one ends.
    pub fn offsets(&self) -> Option<View<'_, u64>> {
        self.offsets.as_ref().map(|offsets| offsets.view().slice(..=self.len()))
    }

    /// A 0 for each row that is null and a 1 for each other, or `None` if no row can be null.
    pub fn validity(&self) -> Option<View<'_, u8>> {
        self.validity.as_ref().map(|flags| flags.view().slice(..self.len()))
    }

    /// Its values as numbers or arrays of bytes, for a kernel or another call.
    ///
    /// # Errors
    ///
    /// [`Error::TypeMismatch`] unless they are `T`s, and [`Error::InvalidData`] if one is null. For a
    /// column with nulls, use [`Self::data`] and [`Self::validity`].
    pub fn values<T: ColumnValue + Pod>(&self) -> Result<View<'_, T>> {
        self.check_type(T::TYPE)?;
        let flags = self.validity.as_ref().map(|flags| flags.read(..self.len())).transpose()?;
        if let Some(row) = flags.and_then(|flags| flags.iter().position(|&flag| flag == 0)) {
            let reason = format!("row {row} is null, which a view of values cannot show");
            return Err(Error::InvalidData { what: "a column", reason });
        }
        // SAFETY: it has this many of them, and the library's buffers are aligned to 256.
        Ok(unsafe { View::from_raw_parts(self.data().as_ptr().cast(), self.len()) })
    }

    /// Copies it to the host. Strings become `String`s or `Vec<u8>`s.
    ///
    /// # Errors
    ///
    /// [`Error::TypeMismatch`] unless its values are `T`s. [`Error::InvalidData`] if one is null and
    /// `T` is no `Option`, or if a `String` would not be UTF-8.
    pub fn to_vec<T: ColumnValue + Decode>(&self) -> Result<Vec<T>> {
        self.check_type(T::TYPE)?;
        let data = self.data.read(..self.extent.bytes)?;
        let offsets =
            self.offsets.as_ref().map(|offsets| offsets.read(..=self.len())).transpose()?;
        let flags = self.validity.as_ref().map(|flags| flags.read(..self.len())).transpose()?;
        let start = |row: usize| {
            offsets.as_ref().map_or(row * T::TYPE.size().unwrap_or(0), |it| it[row] as usize)
        };
        let decode = |row: usize| {
            let bytes = flags
                .as_ref()
                .is_none_or(|flags| flags[row] != 0)
                .then(|| &data[start(row)..start(row + 1)]);
            T::decode(bytes).map_err(|why| Error::InvalidData {
                what: "a column",
                reason: format!("row {row} {why}"),
            })
        };
        (0..self.len()).map(decode).collect()
    }

    fn check_type(&self, asked: ColumnType) -> Result<()> {
        if asked == self.column_type() {
            return Ok(());
        }
        let (expected, found) = (self.column_type().to_string(), asked.to_string());
        Err(Error::TypeMismatch { what: "the values that were asked for", expected, found })
    }
}

impl<'a> ToColumn<'a> for &'a DeviceColumn {
    fn to_column(self) -> ColumnRef<'a> {
        ColumnRef {
            full_type: self.full_type.clone(),
            offsets: self.offsets().map(|view| Offsets {
                bytes: Bytes::of(view),
                size: 8,
                greatest: usize::MAX,
            }),
            validity: self
                .validity()
                .map(|view| (FlagBytes { bytes: Bytes::of(view), first_bit: None }, 0)),
            ..ColumnRef::of_bytes(self.column_type(), self.len(), Bytes::of(self.data()))
        }
    }
}

impl<'a> ToColumns<'a> for &'a [DeviceColumn] {
    fn to_columns(self) -> Vec<ColumnRef<'a>> {
        self.iter().map(ToColumn::to_column).collect()
    }
}

impl fmt::Debug for DeviceColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceColumn")
            .field("type", &self.column_type())
            .field("len", &self.len())
            .finish()
    }
}
