//! Columns in another library's memory, which are aligned only as their elements must be, and
//! overlap each other.

use anyhow::Result;
use bytemuck::Pod;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Aggregator, Buffer, Error, HashMap, HashSet, Measures, Queue, Stream, group_by};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            numbers_need_only_their_own_alignment,
            plain_calls_take_keys_of_a_lower_alignment,
            input_on_the_host_goes_up_in_batches,
        ],
    );
}

/// `len` elements of `owner`, from its byte `offset` on.
fn borrow<T: Pod>(owner: &Buffer<u32>, offset: usize, len: usize) -> Buffer<T> {
    assert!(
        offset.is_multiple_of(align_of::<T>()) && offset + len * size_of::<T>() <= 4 * owner.len()
    );
    let address = owner.view().as_ptr().expose_provenance() + offset;
    // SAFETY: the elements lie in `owner`, which each test keeps, and nothing writes them.
    unsafe { Buffer::from_raw(owner.device(), address as u64, len) }
}

fn numbers_need_only_their_own_alignment(case: &Case) -> Result<()> {
    let rows = case.size(600, 100_000);
    let words = Vec::from_iter(0..rows as u32 + 3);
    let owner = case.upload(&words)?;
    let (keys, values) = (borrow::<u32>(&owner, 4, rows), borrow::<u32>(&owner, 12, rows));
    let pairs = Vec::from_iter((1..=rows as u32).map(|key| (key, key + 2)));
    for path in [BulkPath::Direct, BulkPath::Shared, BulkPath::Partitioned] {
        let device = case.device.forcing(path);
        let mut map = HashMap::with_capacity(&device, 0)?;
        map.insert(&keys, &values)?;
        assert_same(&sorted(map.entries()?), &pairs, path);
        assert_eq!(map.get(&values)?.into_iter().flatten().count(), rows - 2);
        let groups = group_by(&device, &keys, &values, Measures::MAX)?.to_vec()?;
        assert_same(&sorted(groups.into_iter().map(|(key, stats)| (key, stats.max))), &pairs, path);
    }
    assert_eq!(case.device.sum(&keys)?, (rows * (rows + 1) / 2) as u64);
    let mut queue = Queue::with_capacity(&case.device, rows)?;
    queue.push(&keys)?;
    assert_same(&queue.pop(rows)?, &words[1..=rows], "the items");
    Ok(())
}

fn plain_calls_take_keys_of_a_lower_alignment(case: &Case) -> Result<()> {
    fn check<K: Pod + Ord + std::fmt::Debug>(case: &Case, offset: usize) -> Result<()> {
        let (rows, stream) = (case.size(300, 100_000), Stream::new(&case.device)?);
        let owner =
            case.upload(&Vec::from_iter((0..2 * rows as u32 + 2).map(|word| word * 257)))?;
        let keys = borrow::<K>(&owner, offset, rows);
        let mut distinct = sorted(keys.to_vec()?);
        distinct.dedup();

        let mut set = HashSet::with_capacity(&case.device, 0)?;
        set.insert(&keys)?;
        assert_same(&sorted(set.keys()?), &distinct, "the set");
        assert!(set.contains(&keys)?.into_iter().all(|is_there| is_there));
        assert_error!(
            set.insert_async(&stream, keys.view(), None),
            Error::InvalidLaunch { .. },
            "aligned"
        );
        assert_eq!(set.remove(&keys)?, distinct.len());

        let mut table = Aggregator::<K, ()>::new(&case.device, ())?;
        table.add(&keys, ())?;
        assert_same(&sorted(table.groups()?.keys().to_vec()?), &distinct, "the groups");
        assert!(!table.numbers(&keys)?.to_vec()?.contains(&u32::MAX));
        assert_error!(
            table.add_async(&stream, keys.view(), (), None),
            Error::InvalidLaunch { .. },
            "aligned"
        );
        Ok(())
    }
    check::<[u32; 2]>(case, 4).and(check::<[u8; 4]>(case, 1))
}

/// The simulator uploads 32 KB at a time, and a GPU 512 MB.
fn input_on_the_host_goes_up_in_batches(case: &Case) -> Result<()> {
    let rows = case.size(150, 2_200_000);
    let keys = Vec::from_iter((0..rows).map(|row| [row % 100; 32]));
    let mut map = HashMap::with_capacity(&case.device, 0)?;
    let values = map.get_or_insert(&keys, &Vec::from_iter((0..rows).map(|row| row % 100 + 1)))?;
    assert!(values.iter().enumerate().all(|(row, &value)| value == row % 100 + 1));
    assert_same(&map.get(&keys)?, &Vec::from_iter(values.into_iter().map(Some)), "the lookups");
    assert_eq!(map.remove(&keys)?, 100);
    Ok(())
}
