//! How an index learns the keys of one piece.
//!
//! Rows that it lacks are grouped by their fingerprints, and the first row of each group becomes a
//! key. If some row then differs from the key of its group, it starts again with another hash function.

use interwarp_gpu::View;
use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::keys::place_ids;

use super::device_column::Extent;
use super::directory::Directory;
use super::fingerprints::{MOST_SEEDS, are_exact, column_of_words, confirm, inseparable};
use super::index::Inserted;
use super::{Index, negated, numbers, over};
use crate::ops::group::{Measures, group_by};
use crate::ops::sort::SortOrder;
use crate::runtime::lock::lock;
use crate::runtime::{Buffer, Error, Result};

impl Index {
    /// Adds the keys of one piece, which have its types.
    pub(crate) fn insert_piece(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Inserted> {
        let (len, before) = (self.len(), self.extents());
        for _ in 0..MOST_SEEDS {
            match self.try_insert(columns, wants_ids) {
                Ok(Some(inserted)) => return Ok(inserted),
                Ok(None) => lock(&self.ids).start_afresh(),
                Err(error) => {
                    // Keys that the map lacks would make the next lookup ask for more memory too.
                    if lock(&self.ids).len() <= len {
                        self.set_extents(&before);
                    }
                    return Err(error);
                }
            }
            self.set_extents(&before);
        }
        Err(inseparable())
    }

    pub(super) fn extents(&self) -> Vec<Extent> {
        self.keys.iter().map(|column| column.extent).collect()
    }

    pub(super) fn set_extents(&mut self, extents: &[Extent]) {
        self.keys.iter_mut().zip(extents).for_each(|(column, &extent)| column.extent = extent);
    }

    /// Inserts the rows, unless two keys have one fingerprint.
    ///
    /// Most keys of a long piece are usually among its first rows, the *head*. Then it adds only those,
    /// looks all rows up in a directory, and adds the few that this misses.
    fn try_insert(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Option<Inserted>> {
        let (device, rows) = (self.device().clone(), columns[0].rows);
        let is_exact = are_exact(columns) && are_exact(&self.stored_from(0));
        if is_exact && !wants_ids || !Directory::may_serve(&device, columns) {
            return self.insert_each_row(columns, wants_ids);
        }
        let head = (rows / 8).min(device.tuning().head_rows);
        let heads = columns.iter().map(|&column| KeyColumn { rows: head, ..column });
        let early = self.add_absent(&Vec::from_iter(heads))?;
        // Whether at most one in eight of the head's last rows had a new key.
        let has_settled = match early.len().checked_sub(head / 64 + 1) {
            Some(place) => (early.read(place..=place)?[0] as usize) < head - head / 8,
            None => true,
        };
        let directory = if has_settled { self.directory(columns)? } else { None };
        let found = directory.map(|it| it.look_up_most(columns, wants_ids)).transpose()?;
        let later = match found.flatten() {
            Some((ids, missed)) => {
                self.insert_missed(columns, head, missed.view(), wants_ids.then_some(ids))?
            }
            None => self.insert_each_row(columns, wants_ids)?,
        };
        Ok(later.map(|mut later| {
            later.first_rows.insert(0, early);
            later
        }))
    }

    /// Inserts the `missed` rows, whose keys it lacks, and completes the `ids` of all with theirs.
    fn insert_missed(
        &mut self,
        columns: &[KeyColumn<'_>],
        head: usize,
        missed: View<'_, u32>,
        mut ids: Option<Buffer<u32>>,
    ) -> Result<Option<Inserted>> {
        let (device, rows, first_id) = (self.device().clone(), 0..columns[0].rows, self.len());
        if missed.is_empty() {
            return Ok(Some(Inserted { rows, first_rows: Vec::new(), ids }));
        }
        let fingerprinter = lock(&self.ids).fingerprinter();
        let prints = fingerprinter.of_rows(&device, columns, missed)?;
        let first_rows = self.add_distinct(columns, missed, prints.view())?;

        let new = self.stored_from(first_id);
        let new_prints = fingerprinter.of(&device, &new)?;
        let [known, asked] = [new_prints.view(), prints.view()].map(|it| [column_of_words(it)]);
        let directory = Directory::new(&device, &known, &asked)?.expect("a word fits a record");
        let (places, mut found) = directory.look_up(&asked, true)?;
        if let Some(ids) = &mut ids {
            let args = (places.view(), first_id as u32, missed, ids.output());
            device.stream.queue(over(missed.len()), place_ids, args)?;
        }
        // A row of the head is missed only if it has the fingerprint of another key.
        let is_right = self.is_exact_for(columns)
            || confirm(columns, missed, &new, &places, &mut found)?
                && first_rows.read(..1)?[0] as usize >= head;
        Ok(is_right.then_some(Inserted { rows, first_rows: vec![first_rows], ids }))
    }

    /// Takes every row through the map, and gives up if two keys have one fingerprint.
    fn insert_each_row(
        &mut self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Option<Inserted>> {
        let (rows, first_rows) = (0..columns[0].rows, vec![self.add_absent(columns)?]);
        if !wants_ids && self.is_exact_for(columns) {
            return Ok(Some(Inserted { rows, first_rows, ids: None }));
        }
        let (ids, _, are_all_right) = self.look_up_in_map(columns)?;
        Ok(are_all_right.then_some(Inserted { rows, first_rows, ids: Some(ids) }))
    }

    /// Adds a key for each fingerprint that is new, and returns the rows from which it took them.
    fn add_absent(&mut self, columns: &[KeyColumn<'_>]) -> Result<Buffer<u32>> {
        let device = self.device().clone();
        let mut rows = numbers(&device, 0..columns[0].rows)?;
        if self.is_empty() {
            let prints = lock(&self.ids).fingerprinter().of(&device, columns)?;
            return self.add_distinct(columns, rows.view(), prints.view());
        }
        let mut ids = lock(&self.ids);
        let (map, prints) = ids.with_fingerprints(&self.keys, columns)?;
        rows =
            device.select_on_device(&rows, &negated(&map.contains_on_device(prints.view())?)?)?;
        drop(ids);
        if rows.is_empty() {
            return Ok(rows);
        }
        let prints = device.gather_on_device(prints.view(), &rows)?;
        self.add_distinct(columns, rows.view(), prints.view())
    }

    /// Adds the key of the first of these `rows` that has each of their fingerprints, and returns those rows.
    fn add_distinct(
        &mut self,
        columns: &[KeyColumn<'_>],
        rows: View<'_, u32>,
        prints: View<'_, u64>,
    ) -> Result<Buffer<u32>> {
        let groups = group_by(self.device(), prints, rows, Measures::MIN)?;
        let least = groups.columns().min().expect("it was asked for");
        let first_rows = self.device().sort_on_device(least, SortOrder::Ascending)?;
        drop(groups);
        let (requested, limit) = (self.len() + first_rows.len(), u32::MAX as usize);
        if requested > limit {
            return Err(Error::TooLarge { what: "a number of distinct keys", requested, limit });
        }
        let before = self.extents();
        let mut pairs = self.keys.iter_mut().zip(columns);
        let outcome =
            pairs.try_for_each(|(stored, &column)| stored.extend(column, first_rows.view()));
        outcome.inspect_err(|_| self.set_extents(&before)).map(|()| first_rows)
    }
}
