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
use super::directory::Directory;
use super::fingerprints::{Fingerprinter, are_exact};
use super::{Assembled, DeviceColumn, numbers, over, written};
use crate::column::{FullType, Input, KeyColumns, Keys, RowNumber};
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
/// [`Error::InvalidData`] for bad offsets. An insert that fails may have added some of its keys.
pub struct Index {
    device: Device,
    pub(super) ids: HashMap<u64, u32>,
    /// There are none until it knows its types.
    pub(crate) keys: Vec<DeviceColumn>,
    fingerprinter: Fingerprinter,
}

/// What an insert has done with some rows.
pub(crate) struct Inserted {
    pub rows: Range<usize>,
    /// Where among those each new key first appears, in one or more parts.
    pub first_rows: Vec<Buffer<u32>>,
    /// The id of each row. It is there if it was asked for.
    pub ids: Option<Buffer<u32>>,
}

/// The hash functions that an insert tries. Even among 2^32 keys, two in three succeed.
const MOST_SEEDS: usize = 64;

fn inseparable() -> Error {
    let reason = format!("none of {MOST_SEEDS} hash functions tells them all apart");
    Error::InvalidData { what: "the keys", reason }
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
        let types = Vec::from_iter(self.keys.iter().map(|column| column.full_type.clone()));
        if types.is_empty() { Ok(()) } else { keys.check_types(what, &types) }
    }

    fn stored(&self) -> Vec<KeyColumn<'_>> {
        self.keys.iter().map(DeviceColumn::view).collect()
    }

    /// Whether these keys are found by their fingerprints alone.
    fn is_exact_for(&self, columns: &[KeyColumn<'_>]) -> bool {
        self.is_empty() || are_exact(columns) && are_exact(&self.stored())
    }

    /// A directory of its keys, if that pays for looking up `columns`.
    fn directory(&self, columns: &[KeyColumn<'_>]) -> Result<Option<Directory>> {
        // One read of the map beats two of a directory that is too large for the cache.
        if self.is_empty()
            || self.is_exact_for(columns) && 12 * self.len() > 2 * self.device.tuning().cached_bytes
        {
            return Ok(None);
        }
        Directory::new(&self.device, &self.stored(), columns)
    }

    /// An id and a flag for each row of a piece.
    pub(crate) fn look_up(&self, columns: &[KeyColumn<'_>]) -> Result<(Buffer<u32>, Buffer<u8>)> {
        if let Some(directory) = self.directory(columns)? {
            return directory.look_up(columns, true);
        }
        let prints = self.fingerprinter.of(&self.device, columns)?;
        let (ids, mut found) = self.ids.get_on_device(prints.view())?;
        self.confirm(columns, &ids, &mut found).map(|_| (ids, found))
    }

    /// A flag for each row of a piece.
    pub(super) fn has(&self, columns: &[KeyColumn<'_>]) -> Result<Buffer<u8>> {
        if let Some(directory) = self.directory(columns)? {
            return Ok(directory.look_up(columns, false)?.1);
        } else if !self.is_exact_for(columns) {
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
        self.adopt(keys.types())?;
        keys.each_piece(&self.device.clone(), |rows, columns| {
            visit(Inserted { rows, ..self.insert_piece(columns, wants_ids)? })
        })
    }

    /// Takes these types, unless it has some.
    pub(crate) fn adopt(&mut self, types: Vec<FullType>) -> Result<()> {
        if self.keys.is_empty() {
            let columns = types.into_iter().map(|it| DeviceColumn::empty(&self.device, it));
            self.keys = columns.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Adds the keys of one piece, which have its types.
    pub(crate) fn insert_piece(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Inserted> {
        let before = self.extents();
        for _ in 0..MOST_SEEDS {
            if let Some(inserted) = self.try_insert(columns, wants_ids)? {
                return Ok(inserted);
            }
            let after = self.swap_extents(&before);
            self.undoing_on_error(&after, Self::rehash)?;
        }
        Err(inseparable())
    }

    /// Inserts the rows, unless two keys have one fingerprint.
    ///
    /// Most keys of a long piece are usually among its first rows. Then it adds only those, looks all
    /// rows up in a directory, and adds the few that this misses.
    fn try_insert(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Option<Inserted>> {
        let (device, rows) = (self.device.clone(), columns[0].rows);
        let needs_lookups = wants_ids || !(are_exact(columns) && are_exact(&self.stored()));
        if !needs_lookups || !Directory::may_serve(&device, columns) {
            return self.insert_each_row(columns, wants_ids);
        }
        let head = (rows / 8).min(device.tuning().head_rows);
        let heads =
            Vec::from_iter(columns.iter().map(|&column| KeyColumn { rows: head, ..column }));
        let early = self.add_new(&heads, self.fingerprinter.of(&device, &heads)?.view())?;
        // Whether at most one in eight of the head's last rows had a new key.
        let has_settled = match early.len().checked_sub(head / 64 + 1) {
            Some(place) => (early.read(place..=place)?[0] as usize) < head - head / 8,
            None => true,
        };
        let directory = if has_settled { self.directory(columns)? } else { None };
        let found = directory.map(|it| it.look_up_most(columns, wants_ids)).transpose()?;
        let later = match found.flatten() {
            Some((ids, missed)) => {
                self.insert_missed(columns, &missed, wants_ids.then_some(ids))?
            }
            None => self.insert_each_row(columns, wants_ids)?,
        };
        Ok(later.map(|mut later| {
            later.first_rows.insert(0, early);
            later
        }))
    }

    /// Inserts the `missed` rows, and completes the `ids` of all with theirs.
    fn insert_missed(
        &mut self,
        columns: &[KeyColumn<'_>],
        missed: &Buffer<u32>,
        mut ids: Option<Buffer<u32>>,
    ) -> Result<Option<Inserted>> {
        let (device, rows) = (self.device.clone(), 0..columns[0].rows);
        if missed.is_empty() {
            return Ok(Some(Inserted { rows, first_rows: Vec::new(), ids }));
        }
        let missed = device.sort_on_device(missed, SortOrder::Ascending)?;
        let taken = self
            .keys
            .iter()
            .zip(columns)
            .map(|(like, &column)| like.take_from(column, missed.view()));
        let taken = taken.collect::<Result<Vec<_>>>()?;
        let views = Vec::from_iter(taken.iter().map(DeviceColumn::view));
        let Some(inserted) = self.insert_each_row(&views, ids.is_some())? else { return Ok(None) };
        if let Some((all, some)) = ids.as_mut().zip(inserted.ids) {
            device.scatter(&some, &missed, all)?;
        }
        let first_rows = vec![device.gather_on_device(&missed, &inserted.first_rows[0])?];
        Ok(Some(Inserted { rows, first_rows, ids }))
    }

    /// Takes every row through the map, and gives up if two keys have one fingerprint.
    fn insert_each_row(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Option<Inserted>> {
        let (prints, rows) = (self.fingerprinter.of(&self.device, columns)?, 0..columns[0].rows);
        let first_rows = vec![self.add_new(columns, prints.view())?];
        if !wants_ids && self.is_exact_for(columns) {
            return Ok(Some(Inserted { rows, first_rows, ids: None }));
        }
        let (ids, mut found) = self.ids.get_on_device(prints.view())?;
        let are_all_found = self.confirm(columns, &ids, &mut found)?;
        Ok(are_all_found.then_some(Inserted { rows, first_rows, ids: Some(ids) }))
    }

    fn extents(&self) -> Vec<Extent> {
        self.keys.iter().map(|column| column.extent).collect()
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
        let ids = numbers(device, len..requested)?;
        self.undoing_on_error(&self.extents(), |index| {
            let mut pairs = index.keys.iter_mut().zip(columns);
            pairs.try_for_each(|(stored, &column)| stored.extend(column, first_rows.view()))?;
            index.ids.reserve(new.len())?;
            index.ids.insert(&new, &ids)
        })?;
        Ok(first_rows)
    }

    /// Changes to a hash function under which its keys have distinct fingerprints.
    fn rehash(&mut self) -> Result<()> {
        let (mut next, ids) = (self.fingerprinter.next(), numbers(&self.device, 0..self.len())?);
        for _ in 0..MOST_SEEDS {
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
        Err(inseparable())
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").field("keys", &self.keys).finish()
    }
}
