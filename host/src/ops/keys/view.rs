//! An index in a user's kernel. `gpu/src/index` says what the kernels do with the memory.

use std::panic::{self, AssertUnwindSafe};

use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::index::{
    FieldType, IS_SPOILT, MOST_COLUMNS, NewStrings, REFUSED, RawIndex, STATE_WORDS, StoredColumn,
    StoredKeys, TAKEN, ValueKind, strings_among,
};
use interwarp_gpu::index::{IndexKey, IndexView};
use interwarp_kernels::key_column::{Flags, KeyColumn, Kind};

use super::{DeviceColumn, Index, spaced_numbers, unwritten};
use crate::column::{ColumnType, name_of_types};
use crate::runtime::lock::lock;
use crate::runtime::{Buffer, Error, Result, absent, unwanted};

/// More than the keys that a map holds outside its slots.
const SPARE_KEYS: usize = 64;

impl Index {
    /// Lends `launch` a view, through which kernels get ids and add keys. There is room for at least
    /// `new_keys`, whose strings may have `new_bytes` in all. It then waits for those kernels, and
    /// takes in the keys that they have added, even if `launch` fails.
    ///
    /// [The key](IndexKey) `K` has a field for each column, which is an `Option` if that column
    /// [can have nulls](DeviceColumn::validity). A new index takes the types of `K`.
    ///
    /// The columns get room for a key in each free slot of the index's hash table. After a kernel
    /// has been refused the bytes of a string, the next call rebuilds that table, so reserve enough.
    ///
    /// # Errors
    ///
    /// [`Error::TypeMismatch`] if it has other keys. [`Error::OutOfMemory`] can also come after the
    /// kernels have run, if there are strings or nulls. Then, and after a kernel's panic on the simulator, the
    /// index has only its old keys.
    ///
    /// ```standalone_crate
    /// use interwarp::{Buffer, Device, Index};
    /// use interwarp_gpu::index::IndexView;
    /// use interwarp_gpu::{View, kernel};
    /// # interwarp_gpu::kernel_module!();
    ///
    /// #[kernel]
    /// fn add_undated(index: IndexView<'_, (View<'_, u8>, Option<u16>)>, text: View<'_, u8>) {
    ///     assert_eq!(index.get((text.slice(..4), Some(2024))), Some(0));
    ///     assert_eq!(index.insert((text.slice(5..), None)), Ok(1));
    /// }
    ///
    /// fn main() -> interwarp::Result<()> {
    ///     let device = Device::simulated();
    ///     let text = Buffer::from_slice(&device, b"Oslo Lima")?;
    ///     let mut index = Index::new(&device)?;
    ///     index.insert((&["Oslo"], &[2024u16]))?;
    ///     index.with_view(1, 4, |view| device.launch(add_undated, (view, text.view())))?;
    ///     assert_eq!(index.keys()[0].to_vec::<String>()?, ["Oslo", "Lima"]);
    ///     assert_eq!(index.keys()[1].to_vec::<Option<u16>>()?, [Some(2024), None]);
    ///     Ok(())
    /// }
    /// ```
    pub fn with_view<K: IndexKey, T>(
        &mut self,
        new_keys: usize,
        new_bytes: usize,
        launch: impl FnOnce(IndexView<'_, K>) -> Result<T>,
    ) -> Result<T> {
        self.adopt_fields(K::TYPES)?;
        let mut loan = self.prepare_loan(K::TYPES, new_keys, new_bytes)?;
        let outcome = self.lend(&mut loan, |raw| {
            // SAFETY: the columns have the types of `K`, and `lend` gives a map of just their keys.
            let view = unsafe { IndexView::from_parts(raw) };
            panic::catch_unwind(AssertUnwindSafe(|| launch(view)))
        })?;
        let settled = self.settle(loan);
        let result = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
        match settled {
            // No other error may hide that the new keys are gone.
            Err(error @ Error::OutOfMemory { .. }) => Err(error),
            settled => result.and_then(|result| settled.map(|()| result)),
        }
    }

    /// Takes the types of `fields` if it has none, and fails unless they can stand for its keys. A
    /// kernel sees only the numbers, so Arrow's dates and decimals pass for integers.
    fn adopt_fields(&mut self, fields: &[FieldType]) -> Result<()> {
        self.adopt(Vec::from_iter(fields.iter().map(|&field| column_type(field).into())))?;
        let ours = self.keys.iter().map(|it| (it.column_type(), it.validity.is_some()));
        let theirs = fields.iter().map(|&field| (column_type(field), field.is_nullable));
        let (ours, theirs) = (Vec::from_iter(ours), Vec::from_iter(theirs));
        let suits =
            |(ours, theirs): (&(_, bool), &(_, bool))| ours.0 == theirs.0 && (theirs.1 || !ours.1);
        if ours.len() == theirs.len() && ours.iter().zip(&theirs).all(suits) {
            return Ok(());
        }
        let name = |&(layout, is_nullable): &(ColumnType, bool)| {
            format!("{layout}{}", if is_nullable { " or null" } else { "" })
        };
        let [expected, found] =
            [ours, theirs].map(|types| name_of_types(&Vec::from_iter(types.iter().map(name))));
        Err(Error::TypeMismatch { what: "the keys of a view", expected, found })
    }

    /// Makes room in the map, and allocates the state, and room for new strings and flags.
    fn prepare_loan(
        &mut self,
        fields: &[FieldType],
        new_keys: usize,
        new_bytes: usize,
    ) -> Result<Loan> {
        let (device, old, strings) = (self.device(), self.len(), strings_among(fields));
        let rows = {
            let mut id_map = lock(&self.ids);
            let map = id_map.filled(&self.keys)?;
            map.reserve(new_keys)?;
            map.slots() + SPARE_KEYS
        };
        // The new strings are numbered in 32 bits too.
        let limit = REFUSED as usize / strings.max(1);
        check_limit("for a view of an index, a slot count", rows, limit)?;
        let (id_bits, bytes) = (rows.ilog2() + 1, if strings == 0 { 0 } else { new_bytes });
        check_limit("for a view of an index, a number of bytes", bytes, usize::MAX >> id_bits)?;

        let mut state = Buffer::for_container(device, STATE_WORDS)?;
        state.write(TAKEN, &[old as u64])?;
        let flags = self.keys.iter().zip(fields).map(|(column, field)| {
            let lacks_flags = field.is_nullable && column.validity.is_none();
            lacks_flags.then(|| unwritten(device, rows - old)).transpose()
        });
        Ok(Loan {
            rows,
            id_bits,
            state,
            flags: flags.collect::<Result<_>>()?,
            strings,
            bytes: unwritten(device, bytes)?,
            offsets: unwritten(device, if strings == 0 { 0 } else { strings * (rows - old) + 1 })?,
        })
    }

    /// Makes room in the columns, and calls `borrow` with all that a view reaches.
    fn lend<T>(&mut self, loan: &mut Loan, borrow: impl FnOnce(RawIndex<'_>) -> T) -> Result<T> {
        let (old, mut id_map) = (self.len() as u32, lock(&self.ids));
        // The map is filled already, so the hash function stays.
        let (hash, ids) = (id_map.fingerprinter(), id_map.filled(&self.keys)?.view());
        let none = StoredColumn {
            data: unwanted(),
            validity: unwanted(),
            first_flagged: 0,
            offsets: absent(),
        };
        let mut columns = [none; MOST_COLUMNS];
        for ((lent, column), flags) in columns.iter_mut().zip(&mut self.keys).zip(&mut loan.flags) {
            *lent = column.lend(loan.rows)?;
            if let Some(flags) = flags {
                (lent.validity, lent.first_flagged) = (flags.output(), old as usize);
            }
        }
        let strings =
            NewStrings { bytes: loan.bytes.output(), offsets: loan.offsets.atomic_view() };
        Ok(borrow(RawIndex {
            ids,
            seed: hash.seed,
            mask: hash.mask(),
            state: loan.state.atomic_view(),
            id_bits: loan.id_bits,
            keys: StoredKeys { old, strings, columns },
        }))
    }

    /// Waits for the kernels, and takes in their keys. If that fails, it has its old keys.
    fn settle(&mut self, loan: Loan) -> Result<()> {
        let before = self.extents();
        let is_map_good = self.take_in(loan).inspect_err(|_| self.set_extents(&before));
        let mut id_map = lock(&self.ids);
        match is_map_good {
            Ok(true) if !id_map.is_poisoned() => id_map.set_len(self.len()),
            _ => id_map.start_afresh(),
        }
        is_map_good.map(drop)
    }

    /// Adds the new keys to its columns, and says whether the kernels have left the map fit for use.
    fn take_in(&mut self, mut loan: Loan) -> Result<bool> {
        let (device, state) = (self.device().clone(), loan.state.to_vec()?);
        // A launch that was cut short may have taken ids whose keys it never wrote.
        device.stream.check(loan.state.view())?;
        let (old, len) = (self.len(), state[TAKEN] as usize & ((1 << loan.id_bits) - 1));
        // A column that still has no null stays without flags, and so keeps its faster paths.
        for flags in &mut loan.flags {
            let new = flags.as_ref().map(|flags| flags.read(..len - old)).transpose()?;
            let all = |new: Vec<u8>| {
                let mut all = Buffer::filled(&device, len, 1)?;
                all.write(old, &new).map(|()| all)
            };
            *flags = new.filter(|new| new.contains(&0)).map(all).transpose()?;
        }
        let (bytes, mut nth_string) = (state[TAKEN] as usize >> loan.id_bits, 0);
        for column in self.keys.iter_mut().filter(|_| len > old) {
            if let Some(size) = column.column_type().size() {
                column.take_in(len, size);
                continue;
            }
            let rows = spaced_numbers(&device, nth_string, loan.strings, len - old)?;
            column.take_in_strings(loan.new_strings(len - old, bytes), rows.view())?;
            device.stream.synchronize()?;
            nth_string += 1;
        }
        for (DeviceColumn { validity, .. }, flags) in self.keys.iter_mut().zip(loan.flags) {
            *validity = validity.take().or(flags);
        }
        Ok(state[IS_SPOILT] == 0)
    }
}

/// The memory that a view needs beside the index's own. [`RawIndex`] describes it.
struct Loan {
    /// The most keys that the index can come to have.
    rows: usize,
    id_bits: u32,
    state: Buffer<u64>,
    /// The flags of the new keys, for each column that has none but may get a null.
    flags: Vec<Option<Buffer<u8>>>,
    /// The number of strings in a key.
    strings: usize,
    bytes: Buffer<u8>,
    offsets: Buffer<u64>,
}

impl Loan {
    /// The strings of so many new keys, as one column. It ends after their `bytes`, since kernels read
    /// whole words of it, and nobody has written the rest.
    fn new_strings(&self, keys: usize, bytes: usize) -> KeyColumn<'_> {
        let (rows, flags) =
            (keys * self.strings, |bytes| Flags { bytes, are_bits: false, first_bit: 0 });
        KeyColumn {
            rows,
            kind: Kind::Bytes,
            data: flags(self.bytes.view().slice(..bytes)),
            validity: flags(absent()),
            size: 0,
            offsets: self.offsets.view().slice(..=rows).into(),
            base: 0,
            infinity: 0,
        }
    }
}

fn column_type(FieldType { kind, size, .. }: FieldType) -> ColumnType {
    match kind {
        ValueKind::Bool => ColumnType::Bool,
        ValueKind::Unsigned => ColumnType::Unsigned(size),
        ValueKind::Signed => ColumnType::Signed(size),
        ValueKind::Float => ColumnType::Float(size),
        ValueKind::Bytes => ColumnType::Bytes(size),
        ValueKind::String => ColumnType::String,
    }
}

fn check_limit(what: &'static str, requested: usize, limit: usize) -> Result<()> {
    if requested > limit { Err(Error::TooLarge { what, requested, limit }) } else { Ok(()) }
}
