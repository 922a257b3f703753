//! Indices, joins and sketches of more than 2^32 rows, and strings of more than 2^32 bytes.

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::JoinKind::{Inner, Semi};
use interwarp::{
    Aggregation, BloomFilter, Buffer, ColumnRef, Device, Error, HyperLogLog, Index, JoinRows,
    JoinTable, Measures, RowOf, UniqueOptions, group_by_columns, is_in_on_device, join, unique,
};
use interwarp_test_kernels::limits::{Pattern, check_pairs};

use super::{
    GIB, SCATTER, TAIL, bytes_of, column, count_wrong, edge, flags_around, needs, pattern, totals,
    words_of,
};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    let tests = tests![
        an_index_numbers_every_row,
        groups_of_any_keys_reach_every_row,
        joins_probe_every_row,
        a_join_gives_every_pair,
        a_join_builds_on_every_row,
        a_join_with_no_room_to_build_says_so,
        strings_reach_every_byte,
        a_bloom_filter_sees_every_row,
        a_hyperloglog_sees_every_row,
    ];
    suite.simulator(1, tests.clone());
    suite.whole_gpu(tests);
}

/// A column of keys, which the calls of its `device` take in several pieces.
struct Long {
    device: Device,
    pattern: Pattern,
    keys: Buffer<u32>,
}

impl Long {
    fn new(case: &Case) -> Result<Self> {
        let (device, pattern) =
            (case.device.forcing(None), pattern(case, case.size(1 << 4, 1 << 16), SCATTER, 0));
        device.scratch().set_limit(case.size(12_000, 8 * GIB));
        Ok(Self { device, pattern, keys: column(case, edge(case) + TAIL, pattern)? })
    }

    fn distinct(&self) -> Vec<u32> {
        Vec::from_iter((0..self.pattern.period + TAIL).map(|number| self.pattern.of(number)))
    }

    /// The rows that have the key with this number.
    fn rows_of(
        &self,
        number: usize,
    ) -> impl ExactSizeIterator<Item = u64> + DoubleEndedIterator + use<> {
        let Pattern { edge, period, .. } = self.pattern;
        let rows =
            number.checked_sub(period).map_or(number..edge, |late| edge + late..edge + late + 1);
        rows.step_by(period).map(|row| row as u64)
    }

    /// What `figure` makes of the rows of each key.
    fn for_each_key(&self, figure: impl Fn(&Self, usize) -> Option<u64>) -> Vec<u64> {
        Vec::from_iter((0..self.pattern.period + TAIL).filter_map(|number| figure(self, number)))
    }
}

fn an_index_numbers_every_row(case: &Case) -> Result<()> {
    needs(case, 50)?;
    let long = Long::new(case)?;
    let (Long { device, keys, .. }, period) = (&long, long.pattern.period);
    let (mut index, due) = (Index::new(device)?, pattern(case, period, 1, 0));
    let ids = index.insert_on_device(keys)?;
    assert_eq!((ids.len(), count_wrong(case, due, ids.view())?), (keys.len(), 0), "inserted");
    assert_same(&index.keys()[0].to_vec()?, &long.distinct(), "the keys");
    drop(ids);

    let (ids, found) = index.get_on_device(keys)?;
    assert_eq!((ids.len(), count_wrong(case, due, ids.view())?), (keys.len(), 0), "looked up");
    assert_eq!(flags_around(case, &found, edge(case))?, [edge(case), TAIL]);
    drop((ids, found));
    let is_late = is_in_on_device(device, keys, &long.distinct()[period..])?;
    assert_eq!(flags_around(case, &is_late, edge(case))?, [0, TAIL]);
    Ok(())
}

fn groups_of_any_keys_reach_every_row(case: &Case) -> Result<()> {
    needs(case, 28)?;
    let long = Long::new(case)?;
    let found = unique(&long.device, &long.keys, UniqueOptions::new().with_counts())?;
    let counts = long.for_each_key(|long, number| Some(long.rows_of(number).len() as u64));
    assert_same(&found.counts().expect("it was asked for").to_vec()?, &counts, "the counts");
    let first_rows = long.for_each_key(|long, number| long.rows_of(number).next());
    assert_same(&found.first_rows().to_vec()?, &first_rows, "the first rows");

    let wanted = Aggregation::new(&long.keys, Measures::COUNT).with_row(RowOf::Last);
    let groups = group_by_columns(&long.device, &long.keys, [wanted])?;
    let [count, row] = [groups.columns()[0].count(), groups.columns()[0].row(RowOf::Last)]
        .map(|column| column.expect("it was asked for").to_vec::<u64>());
    assert_same(&count?, &counts, "the groups' counts");
    let last_rows = long.for_each_key(|long, number| long.rows_of(number).next_back());
    assert_same(&row?, &last_rows, "the last rows");
    Ok(())
}

/// The short side has one early key and all late ones. Distinct keys go through a map, repeated ones
/// through bins, and those of a `JoinTable` through an index.
fn joins_probe_every_row(case: &Case) -> Result<()> {
    needs(case, 58)?;
    let long = Long::new(case)?;
    let (Long { device, keys, .. }, period) = (&long, long.pattern.period);
    for (copies, has_table) in [(1, false), (2, false), (2, true)] {
        let numbers = Vec::from_iter((period - 1..period + TAIL).flat_map(|it| vec![it; copies]));
        let short = Vec::from_iter(numbers.iter().map(|&number| long.pattern.of(number)));
        let found = match has_table {
            true => JoinTable::new(device, &short)?.join::<u64>(keys, Inner)?,
            false => join::<u64>(device, keys, &short, Inner)?,
        };
        let due = numbers.iter().zip(0..).flat_map(|(&number, right)| {
            long.rows_of(number).map(move |left| (Some(left), Some(right)))
        });
        assert_same(&sorted(found.to_vec()?), &sorted(due), (copies, has_table));
    }

    // All rows but the last have a match.
    device.scratch().release();
    let (all, len) = (long.distinct(), keys.len() - 1);
    let rows = join::<u64>(device, keys, &all[..all.len() - 1], Semi)?;
    let sum = (len as u128 * (len as u128 - 1) / 2) as u64;
    assert_eq!((rows.len(), device.sum(rows.left())?), (len, sum));
    assert_eq!(device.max(rows.left())?, Some(len as u64 - 1));
    if len > u32::MAX as usize {
        assert_error!(join::<u32>(device, keys, &all, Semi), Error::TooLarge { .. });
    }
    Ok(())
}

/// A column of two million rows is joined with itself, through bins and through an index.
fn a_join_gives_every_pair(case: &Case) -> Result<()> {
    needs(case, 38)?;
    let (device, (period, copies)) =
        (case.device.forcing(None), case.size((8, 8), (1 << 10, 1 << 11)));
    let rule = Pattern { edge: period * copies, period, times: SCATTER, plus: 0 };
    let keys = column(case, rule.edge + TAIL, rule)?;
    let sums_of_rows = (0..period).map(|first| (first..rule.edge).step_by(period).sum());
    let squares = sums_of_rows.chain(rule.edge..keys.len()).map(|sum: usize| sum.wrapping_mul(sum));
    let products = squares.fold(0, usize::wrapping_add);

    let check = |rows: JoinRows<u32>, way: &str| {
        let [left, right] =
            [rows.left(), rows.right().expect("it is an inner join")].map(Buffer::view);
        let found = totals(case, |out| device.launch(check_pairs, (rule, left, right, out)))?;
        assert_eq!((rows.len(), found), (edge(case) + TAIL, [0, products]), "{way}");
        anyhow::Ok(())
    };
    check(join(&device, &keys, &keys, Inner)?, "by bins")?;
    check(JoinTable::new(&device, &keys)?.join(&keys, Inner)?, "by an index")
}

/// Two long sides, of which the right one is shorter by a row. Only their last rows match. The
/// device joins them through an index, since they are too long for bins.
fn long_sides(case: &Case) -> Result<(Device, [Buffer<u8>; 2])> {
    let (device, edge) = (case.device.forcing(None), edge(case));
    device.scratch().set_limit(case.size(0, 8 * GIB));
    let mut sides = [Buffer::filled(&device, edge + 1 + TAIL, u8::MAX)?, case.zeroed(edge + TAIL)?];
    for side in &mut sides {
        side.write(side.len() - TAIL, &Vec::from_iter(1..=TAIL as u8))?;
    }
    Ok((device, sides))
}

fn a_join_builds_on_every_row(case: &Case) -> Result<()> {
    needs(case, 124)?;
    let ((device, [left, right]), edge) = (long_sides(case)?, edge(case) as u64);
    let due = (edge..edge + TAIL as u64).map(|row| (Some(row + 1), Some(row)));
    let found = join::<u64>(&device, &left, &right, Inner)?.to_vec()?;
    assert_same(&sorted(found), &sorted(due), "the pairs");
    Ok(())
}

/// The cap makes a larger card fail as an H100 does.
fn a_join_with_no_room_to_build_says_so(case: &Case) -> Result<()> {
    needs(case, 9)?;
    let (device, [left, right]) = long_sides(case)?;
    let memory = device.memory();
    memory.set_limit(memory.used_bytes() + case.size(4 * right.len(), 70 * GIB))?;
    let outcome = join::<u64>(&device, &left, &right, Inner);
    memory.set_limit(usize::MAX)?;
    let cause = format!("the {} rows of a join's smaller side", right.len());
    assert_error!(outcome, Error::OutOfMemory { .. }, &cause);
    assert_eq!(join::<u64>(&device, left.view().slice(edge(case)..), &[1u8], Inner)?.len(), 1);
    Ok(())
}

/// All strings differ, so the index stores all bytes. One string lies across the edge.
fn strings_reach_every_byte(case: &Case) -> Result<()> {
    needs(case, 16)?;
    let (device, len) = (&case.device, case.size(12, 252));
    let (rows, content) = (edge(case) / len + TAIL, pattern(case, edge(case), SCATTER, 0));
    let words = column(case, rows * len / 4, content)?;
    let offsets = device.exclusive_sum_on_device(&Buffer::filled(device, rows + 1, len as u64)?)?;

    let mut index = Index::new(device)?;
    let ids = index.insert_on_device(ColumnRef::strings(&offsets, bytes_of(words.view()))?)?;
    let in_order = pattern(case, edge(case), 1, 0);
    assert_eq!((index.len(), count_wrong(case, in_order, ids.view())?), (rows, 0));
    let stored = index.keys()[0].data();
    assert_eq!((stored.len(), count_wrong(case, content, words_of(stored))?), (rows * len, 0));

    // The host has only the bytes of the last rows. The system gives the other pages no memory.
    let (late, mut on_host) = (rows - TAIL..rows, vec![0u8; rows * len]);
    let late_bytes = &mut on_host[late.start * len..];
    late_bytes.copy_from_slice(bytemuck::cast_slice(&words.read(late.start * len / 4..)?));
    let late_ids = Vec::from_iter(late.clone().map(|row| row as u32));
    assert_eq!(index.keys_of(&late_ids)?[0].to_vec::<Vec<u8>>()?.concat(), late_bytes);
    let found = index.get(ColumnRef::strings(&offsets, &on_host)?.slice(late))?;
    assert_eq!(found, Vec::from_iter(late_ids.into_iter().map(Some)));
    Ok(())
}

/// On a GPU the larger filter has its keys sorted first.
fn a_bloom_filter_sees_every_row(case: &Case) -> Result<()> {
    needs(case, 24)?;
    let long = Long::new(case)?;
    let (Long { device, keys, .. }, distinct) = (&long, long.distinct());
    for bytes in case.size([1 << 10, 1 << 15], [1 << 20, 1 << 26]) {
        let [filter, due] = [(); 2].map(|()| BloomFilter::with_bytes(device, bytes));
        let (mut filter, mut due) = (filter?, due?);
        due.insert(&distinct[long.pattern.period..])?;
        let is_late = due.contains_on_device(keys)?;
        assert_eq!(flags_around(case, &is_late, edge(case))?, [0, TAIL], "{bytes} bytes");
        due.insert(&distinct)?;
        filter.insert(keys)?;
        assert!(filter.to_bytes()? == due.to_bytes()?, "the filters of {bytes} bytes differ");
    }
    Ok(())
}

/// On a GPU the smaller sketch works in shared memory.
fn a_hyperloglog_sees_every_row(case: &Case) -> Result<()> {
    needs(case, 17)?;
    let long = Long::new(case)?;
    let (Long { device, keys, .. }, distinct) = (&long, long.distinct());
    for precision in [13, case.size(6, 18)] {
        let sketch_of = |keys: ColumnRef<'_>| {
            let mut sketch = HyperLogLog::new(device, precision)?;
            sketch.insert(keys).and_then(|()| sketch.to_bytes())
        };
        let due = sketch_of(ColumnRef::new(&distinct))?;
        let early = sketch_of(ColumnRef::new(&distinct[..long.pattern.period]))?;
        assert!(early != due, "the late keys do not show at a precision of {precision}");
        assert!(sketch_of(ColumnRef::new(keys))? == due, "a precision of {precision}");
    }
    Ok(())
}
