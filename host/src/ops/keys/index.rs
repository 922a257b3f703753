//! The index: a map from fingerprints to ids, and the keys themselves in the order of their ids.
//!
//! No two of its keys have one fingerprint. So a lookup compares its key with the one stored key
//! that the map names, and is absent if they differ. An insert that finds them to differ starts
//! again with another hash function, which among a billion keys happens about once in 40 times.

use std::fmt;
use std::ops::Range;

use interwarp_gpu::View;
use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::keys::{compare_keys, negate};

use super::device_column::Extent;
use super::fingerprints::{Fingerprinter, are_exact};
use super::{Assembled, DeviceColumn, numbers, over, written};
use crate::column::{ColumnType, Input, KeyColumns, Keys, RowNumber};
use crate::ops::group::{Measures, group_by};
use crate::ops::map::HashMap;
use crate::ops::sort::SortOrder;
use crate::runtime::{Buffer, Device, Error, Report, Result};

/// Gives [keys of any type](Keys) the ids 0, 1, 2 and so on, in the order in which they first appear.
/// The ids are the same on every run.
///
/// It takes the types of its first insert, even one that fails, keeps a copy of each distinct key, and grows
/// as needed, to at most 2^32 - 1 keys. Beside that copy, a key takes 32 to 64 bytes.
///
/// ```
/// use interwarp::{Device, Index};
///
/// let mut index = Index::new(&Device::simulated())?;
/// assert_eq!(index.insert(&["pear", "fig", "pear"])?, [0, 1, 0]);
/// assert_eq!(index.insert(&["kiwi", "fig"])?, [2, 1]);
/// assert_eq!(index.get(&["fig", "plum"])?, [Some(1), None]);
/// assert_eq!(index.keys_of(&[2, 0])?[0].to_vec::<String>()?, ["kiwi", "pear"]);
/// # Ok::<(), interwarp::Error>(())
/// ```
///
/// # Errors
///
/// Each call that takes keys gives [`Error::TypeMismatch`] if they are not of its types, and
/// [`Error::InvalidData`] for bad offsets. An insert that fails may have added the keys of its first rows.
pub struct Index {
    device: Device,
    ids: HashMap<u64, u32>,
    /// There are none until it knows its types.
    pub(super) keys: Vec<DeviceColumn>,
    fingerprinter: Fingerprinter,
}

/// What an insert has done with some rows.
pub(crate) struct Inserted {
    pub rows: Range<usize>,
    /// Where among those each new key first appears.
    pub first_rows: Buffer<u32>,
    /// The id of each row. It is there if it was asked for.
    pub ids: Option<Buffer<u32>>,
}

impl Index {
    /// An empty index.
    pub fn new(device: &Device) -> Result<Self> {
        let (ids, fingerprinter) = (HashMap::with_capacity(device, 0)?, Fingerprinter::new(device));
        Ok(Self { device: device.clone(), ids, keys: Vec::new(), fingerprinter })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.keys.first().map_or(0, DeviceColumn::len)
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its keys in the order of their ids, as one column for each of theirs. A new index that gets
    /// them gives the same ids. There are no columns before the first insert.
    pub fn keys(&self) -> &[DeviceColumn] {
        &self.keys
    }

    /// The key of each of `ids`.
    ///
    /// # Errors
    ///
    /// [`Error::RowOutOfRange`] for an id that it has not given.
    pub fn keys_of<R: RowNumber>(&self, ids: impl Input<R>) -> Result<Vec<DeviceColumn>> {
        let ids = self.device.narrowed(ids, self.len())?;
        self.keys.iter().map(|column| column.take(ids.view())).collect()
    }

    /// Adds the keys that are new, and returns the id of each row.
    pub fn insert<'a>(&mut self, keys: impl Keys<'a>) -> Result<Vec<u32>> {
        self.insert_on_device(keys)?.to_vec()
    }

    /// Does an [`Self::insert`] that leaves the ids on the device.
    pub fn insert_on_device<'a>(&mut self, keys: impl Keys<'a>) -> Result<Buffer<u32>> {
        self.insert_columns(&KeyColumns::new(keys)?)
    }

    /// The id of each row's key, if that is there.
    pub fn get<'a>(&self, keys: impl Keys<'a>) -> Result<Vec<Option<u32>>> {
        let (ids, found) = self.get_on_device(keys)?;
        let pairs = ids.to_vec()?.into_iter().zip(found.to_vec()?);
        Ok(pairs.map(|(id, found)| (found != 0).then_some(id)).collect())
    }

    /// Does a [`Self::get`] that leaves an id and a flag for each row on the device. The flag is 1 if
    /// the key is there. Otherwise it is 0, and the id means nothing.
    pub fn get_on_device<'a>(&self, keys: impl Keys<'a>) -> Result<(Buffer<u32>, Buffer<u8>)> {
        let keys = KeyColumns::new(keys)?;
        self.check_types("the keys", &keys)?;
        let (mut all_ids, mut all_found) =
            (Assembled::new(keys.rows()), Assembled::new(keys.rows()));
        keys.each_piece(&self.device, |rows, columns| {
            let (ids, found) = self.look_up(columns)?;
            all_ids.put(rows.clone(), ids).and_then(|()| all_found.put(rows, found))
        })?;
        Ok((all_ids.finish(&self.device)?, all_found.finish(&self.device)?))
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn check_types(&self, what: &'static str, keys: &KeyColumns<'_>) -> Result<()> {
        let types: Vec<ColumnType> = self.keys.iter().map(DeviceColumn::column_type).collect();
        if types.is_empty() { Ok(()) } else { keys.check_types(what, &types) }
    }

    fn stored(&self) -> Vec<KeyColumn<'_>> {
        self.keys.iter().map(DeviceColumn::view).collect()
    }

    /// Whether these keys are found by their fingerprints alone.
    fn is_exact_for(&self, columns: &[KeyColumn<'_>]) -> bool {
        self.is_empty() || are_exact(columns) && are_exact(&self.stored())
    }

    /// An id and a flag for each row of a piece.
    pub(crate) fn look_up(&self, columns: &[KeyColumn<'_>]) -> Result<(Buffer<u32>, Buffer<u8>)> {
        let prints = self.fingerprinter.of(&self.device, columns)?;
        let (ids, mut found) = self.ids.get_on_device(prints.view())?;
        self.confirm(columns, &ids, &mut found).map(|_| (ids, found))
    }

    /// A flag for each row of a piece.
    pub(super) fn has(&self, columns: &[KeyColumn<'_>]) -> Result<Buffer<u8>> {
        if !self.is_exact_for(columns) {
            return Ok(self.look_up(columns)?.1);
        }
        self.ids.contains_on_device(self.fingerprinter.of(&self.device, columns)?.view())
    }

    /// Clears the flag of each row whose key is not the one with its id, and says whether none was.
    fn confirm(
        &self,
        columns: &[KeyColumn<'_>],
        ids: &Buffer<u32>,
        found: &mut Buffer<u8>,
    ) -> Result<bool> {
        if self.is_exact_for(columns) {
            return Ok(true);
        }
        let mut report = Report::new(&self.device.stream)?;
        for (&column, stored) in columns.iter().zip(self.stored()) {
            let args = (column, stored, ids.view(), found.output(), report.view());
            self.device.stream.queue(over(column.rows), compare_keys, args)?;
        }
        Ok(report.read::<u64>()? == 0)
    }

    pub(crate) fn insert_columns(&mut self, keys: &KeyColumns<'_>) -> Result<Buffer<u32>> {
        let mut all = Assembled::new(keys.rows());
        self.insert_pieces(keys, true, |Inserted { rows, ids, .. }| {
            ids.map_or(Ok(()), |ids| all.put(rows, ids))
        })?;
        all.finish(&self.device)
    }

    /// Adds the keys, and tells `visit` of each piece.
    pub(super) fn insert_pieces(
        &mut self,
        keys: &KeyColumns<'_>,
        wants_ids: bool,
        mut visit: impl FnMut(Inserted) -> Result<()>,
    ) -> Result<()> {
        self.check_types("the keys", keys)?;
        let device = self.device.clone();
        if self.keys.is_empty() {
            self.keys = keys
                .types()
                .into_iter()
                .map(|it| DeviceColumn::empty(&device, it))
                .collect::<Result<_>>()?;
        }
        keys.each_piece(&device, |rows, columns| {
            loop {
                let before = Vec::from_iter(self.keys.iter().map(|column| column.extent));
                let prints = self.fingerprinter.of(&device, columns)?;
                let first_rows =
                    self.undoing_on_error(&before, |index| index.add_new(columns, prints.view()))?;
                if !wants_ids && self.is_exact_for(columns) {
                    return visit(Inserted { rows, first_rows, ids: None });
                }
                let (ids, mut found) = self.ids.get_on_device(prints.view())?;
                if self.confirm(columns, &ids, &mut found)? {
                    drop((prints, found));
                    return visit(Inserted { rows, first_rows, ids: Some(ids) });
                }
                let after = self.swap_extents(&before);
                self.undoing_on_error(&after, Self::rehash)?;
            }
        })
    }

    /// Gives the columns these extents, and returns those that they had.
    fn swap_extents(&mut self, extents: &[Extent]) -> Vec<Extent> {
        let columns = self.keys.iter_mut().zip(extents);
        columns.map(|(column, &extent)| std::mem::replace(&mut column.extent, extent)).collect()
    }

    /// Does `work`. If that fails, the map is as it was, and the columns get the `extents` that fit it.
    fn undoing_on_error<T>(
        &mut self,
        extents: &[Extent],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        work(self).inspect_err(|_| drop(self.swap_extents(extents)))
    }

    /// Adds a key for each fingerprint that is new, and returns the rows from which it took them.
    fn add_new(&mut self, columns: &[KeyColumn<'_>], prints: View<'_, u64>) -> Result<Buffer<u32>> {
        let (device, len) = (&self.device, self.len());
        let (mut rows, mut absent) = (numbers(device, 0..prints.len())?, None);
        if len != 0 {
            let found = self.ids.contains_on_device(prints)?;
            let is_new = written(device, found.len(), |out| {
                device.stream.queue(over(out.len()), negate, (found.view(), out))
            })?;
            rows = device.select_on_device(&rows, &is_new)?;
            if rows.is_empty() {
                return Ok(rows);
            }
            absent = Some(device.gather_on_device(prints, &rows)?);
        }
        let groups =
            group_by(device, absent.as_ref().map_or(prints, Buffer::view), &rows, Measures::MIN)?;
        drop((rows, absent));
        let least = groups.columns().min().expect("it was asked for");
        let (first_rows, new) =
            device.sort_pairs_on_device(least, groups.keys(), SortOrder::Ascending)?;
        drop(groups);
        let (requested, limit) = (len + new.len(), u32::MAX as usize);
        if requested > limit {
            return Err(Error::TooLarge { what: "a number of distinct keys", requested, limit });
        }
        self.keys
            .iter_mut()
            .zip(columns)
            .try_for_each(|(stored, &column)| stored.extend(column, first_rows.view()))?;
        self.ids.reserve(new.len())?;
        self.ids.insert(&new, &numbers(device, len..requested)?).map(|_| first_rows)
    }

    /// Changes to a hash function under which its keys have distinct fingerprints.
    fn rehash(&mut self) -> Result<()> {
        let (mut next, ids) = (self.fingerprinter.next(), numbers(&self.device, 0..self.len())?);
        loop {
            let mut map = HashMap::with_capacity(&self.device, self.len())?;
            if self.is_empty()
                || map.insert(next.of(&self.device, &self.stored())?.view(), &ids)?.new_keys()
                    == self.len()
            {
                (self.ids, self.fingerprinter) = (map, next);
                return Ok(());
            }
            next = next.next();
        }
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").field("keys", &self.keys).finish()
    }
}
