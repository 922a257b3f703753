//! An index's keys, as kernels compare and add them.
//!
//! A new value of a fixed size goes straight to its column, and so does every flag of validity.
//! New strings go to [`NewStrings`], whatever their columns, so that one atomic add gives a key its
//! id and the range of all its bytes. The host moves them to their columns afterwards.

use bytemuck::Pod;

use super::key::{Field, Fields, Value, ValueKind, Visitor, strings_among};
use crate::atomic::{Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, Output, View};

/// The most columns of a key.
pub const MOST_COLUMNS: usize = 16;

/// One column of keys, in the order of their ids.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StoredColumn<'a> {
    /// The values, with room for the new ones and aligned for their type. A column of strings has only
    /// the bytes of the old keys, which no kernel writes.
    pub data: Output<'a, u8>,
    /// If the field is an `Option`, a byte for each id from `first_flagged` on, which is 0 for a null.
    pub validity: Output<'a, u8>,
    /// No key before this one is null.
    pub first_flagged: usize,
    /// For strings, where each old one starts, and then where the last ends.
    pub offsets: View<'a, u64>,
}

/// The strings that kernels add: those of each key in the order of its columns, and the keys in the
/// order of their ids.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NewStrings<'a> {
    /// Their bytes, end to end.
    pub bytes: Output<'a, u8>,
    /// Where each starts, and then where the last ends. Neighbours both write the offset between them.
    pub offsets: AtomicView<'a, u64>,
}

/// The key of each id.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StoredKeys<'a> {
    /// The number of *old* keys, which the index had when it lent the view.
    pub old: u32,
    /// The strings of the other keys.
    pub strings: NewStrings<'a>,
    /// One for each field of the key, and then empty ones.
    pub columns: [StoredColumn<'a>; MOST_COLUMNS],
}

// SAFETY: it is `repr(C)`, and every view reports its memory.
unsafe impl KernelArg for StoredKeys<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.strings.bytes.regions(visit);
        self.strings.offsets.regions(visit);
        for column in &self.columns {
            column.data.regions(visit);
            column.validity.regions(visit);
            column.offsets.regions(visit);
        }
    }
}

impl<'a> StoredKeys<'a> {
    /// Whether `key` is the one with this id.
    ///
    /// # Safety
    ///
    /// The columns have the types of `K`, and that id's key was written before this call.
    #[inline(always)]
    pub(super) unsafe fn has<K: Fields>(&self, id: u32, key: K) -> bool {
        key.show(Comparer { row: self.row::<K>(id, 0), is_equal: true }).is_equal
    }

    /// Writes the key of a new id, with its strings from the byte `start` on.
    ///
    /// # Safety
    ///
    /// The columns have the types of `K`. The id and those bytes are this thread's alone.
    #[inline(always)]
    pub(super) unsafe fn write<K: Fields>(&self, id: u32, start: usize, key: K) {
        key.show(Writer(self.row::<K>(id, start)));
    }

    #[inline(always)]
    fn row<K: Fields>(&self, id: u32, start: usize) -> Row<'_, 'a> {
        let string = id.saturating_sub(self.old) as usize * const { strings_among(K::TYPES) };
        Row { keys: self, id, string, start }
    }
}

/// Steps through the cells of one key.
struct Row<'k, 'a> {
    keys: &'k StoredKeys<'a>,
    id: u32,
    /// The place of its next string among the new ones, and that string's first byte.
    string: usize,
    start: usize,
}

impl<'a> Row<'_, 'a> {
    /// The cell for `field`.
    #[inline(always)]
    fn next<F: Field>(&mut self, column: usize, field: F) -> Cell<'a> {
        let Self { keys, id, string, start } = *self;
        if matches!(F::Value::KIND, ValueKind::String) {
            self.string += 1;
            self.start += field.value().map_or(0, Value::bytes);
        }
        let (column, strings) = (keys.columns[column], keys.strings);
        Cell { column, id: id as usize, is_old: id < keys.old, strings, string, start }
    }
}

/// Only [`StoredKeys::has`] makes one.
struct Comparer<'k, 'a> {
    row: Row<'k, 'a>,
    is_equal: bool,
}

impl Visitor for Comparer<'_, '_> {
    #[inline(always)]
    fn visit<F: Field>(&mut self, column: usize, field: F) {
        let cell = self.row.next(column, field);
        // SAFETY: the caller of `has` vouches for the type, and for the order of the accesses.
        self.is_equal &= unsafe {
            let is_null = F::IS_NULLABLE
                && cell.id >= cell.column.first_flagged
                && cell.column.validity.read(cell.id - cell.column.first_flagged) == 0;
            match field.value() {
                Some(value) => !is_null && value.is_in(cell),
                None => is_null,
            }
        };
    }
}

/// Only [`StoredKeys::write`] makes one.
struct Writer<'k, 'a>(Row<'k, 'a>);

impl Visitor for Writer<'_, '_> {
    #[inline(always)]
    fn visit<F: Field>(&mut self, column: usize, field: F) {
        let cell = self.0.next(column, field);
        // SAFETY: the caller of `write` vouches for the type, and rules out a race.
        unsafe {
            if F::IS_NULLABLE {
                cell.column
                    .validity
                    .write(cell.id - cell.column.first_flagged, field.value().is_some().into());
            }
            Value::write(field.value(), cell);
        }
    }
}

/// The place of one key's value in one column.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    column: StoredColumn<'a>,
    id: usize,
    is_old: bool,
    strings: NewStrings<'a>,
    /// For a new string, its place in `strings`, and the first byte that it is to take there.
    string: usize,
    start: usize,
}

impl<'a> Cell<'a> {
    /// # Safety
    ///
    /// The column holds `T`s.
    #[inline(always)]
    unsafe fn values<T: Pod>(self) -> Output<'a, T> {
        let data = self.column.data;
        // SAFETY: they are the same bytes, and aligned for the column's type.
        unsafe { Output::from_raw_parts(data.as_ptr().cast(), data.len() / size_of::<T>()) }
    }

    /// # Safety
    ///
    /// The column holds `T`s, and the cell was written before this call.
    #[inline(always)]
    pub(super) unsafe fn read<T: Pod>(self) -> T {
        // SAFETY: the caller vouches for it, and a cell is written only once.
        unsafe { self.values().read(self.id) }
    }

    /// # Safety
    ///
    /// The column holds `T`s, and the cell is this thread's alone.
    #[inline(always)]
    pub(super) unsafe fn write<T: Pod>(self, value: T) {
        // SAFETY: the caller vouches for it.
        unsafe { self.values().write(self.id, value) }
    }

    /// # Safety
    ///
    /// The column holds strings, and the cell was written before this call.
    #[inline(always)]
    pub(super) unsafe fn has_string(self, string: View<'_, u8>) -> bool {
        let len = string.len();
        if self.is_old {
            let StoredColumn { data, offsets, .. } = self.column;
            // SAFETY: no kernel writes a column of strings.
            let all = unsafe { View::from_raw_parts(data.as_ptr(), data.len()) };
            let old = all.slice(offsets.get(self.id) as usize..offsets.get(self.id + 1) as usize);
            return old.len() == len
                && (0..len.div_ceil(8)).all(|index| old.word(index) == string.word(index));
        }
        let NewStrings { bytes, offsets } = self.strings;
        let start = offsets.at(self.string).load(Relaxed, Device) as usize;
        let end = offsets.at(self.string + 1).load(Relaxed, Device) as usize;
        // A whole word could overlap a string that another thread is writing.
        // SAFETY: the caller vouches for the order, and these bytes are written only once.
        let new = |index| unsafe { bytes.read(start + index) };
        end - start == len && (0..len).all(|index| new(index) == string.get(index))
    }

    /// # Safety
    ///
    /// The cell, and as many bytes as `string` has from its start on, are this thread's alone.
    #[inline(always)]
    pub(super) unsafe fn write_string(self, string: Option<View<'_, u8>>) {
        let (NewStrings { bytes, offsets }, mut end) = (self.strings, self.start);
        if let Some(string) = string {
            string.iter().for_each(|byte| {
                // SAFETY: the caller rules out a race.
                unsafe { bytes.write(end, byte) };
                end += 1;
            });
        }
        offsets.at(self.string).store(self.start as u64, Relaxed, Device);
        offsets.at(self.string + 1).store(end as u64, Relaxed, Device);
    }
}
