//! The partitioning pass, and the scratch memory.

use anyhow::{Context, Result};
use bytemuck::Pod;
use interwarp::__private::{
    Chunk, Forcing, InputColumn, Partitioner, Sorting, provide_scratch, tuning,
};
use interwarp::{Buffer, Device, Stream};

use crate::harness::{Case, Suite};
use crate::support::{assert_same, random_bits, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            rows_of_each_width_reach_their_bins,
            any_skew_keeps_every_row,
            a_cap_makes_chunks,
            scratch_is_bounded_reused_and_released,
        ],
    );
}

fn download<T: Pod>(device: &Device, column: InputColumn<'_>) -> interwarp::Result<Vec<T>> {
    let mut copy = Buffer::<u32>::zeroed(device, column.as_words().len())?;
    device.launch(interwarp_test_kernels::group::copy_words, (column.as_words(), copy.output()))?;
    Ok(copy.to_vec()?.chunks(size_of::<T>() / 4).map(read).collect())
}

fn sorting(device: &Device, key_bytes: usize, payload_bytes: usize) -> Result<Sorting> {
    Sorting::new(tuning(device), key_bytes, payload_bytes).context("such rows cannot be sorted")
}

fn read<T: Pod>(words: &[u32]) -> T {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(words))
}

/// Partitions `keys` with `payload`, whose rows hold `words`. Returns the number of chunks.
fn audit<K: Pod + Ord + std::fmt::Debug>(
    device: &Device,
    keys: &[K],
    payload: InputColumn<'_>,
    words: &[u32],
    bins: usize,
) -> Result<usize> {
    let (input, per_row) = (Buffer::from_slice(device, keys)?, payload.size() / 4);
    let sorting = sorting(device, size_of::<K>(), payload.size())?.into_bins(bins);
    provide_scratch(device, sorting.needed_bytes(keys.len()))?;
    let stream = Stream::new(device)?;
    let partitioner = Partitioner::new(device, &stream, sorting, 77, input.view().into(), payload);
    let partitioner = partitioner.context("the scratch memory is too small")?;
    let (mut chunks, mut done, bins) = (0, 0, partitioner.bins());
    let no_skip = Buffer::zeroed(device, 0)?;
    partitioner.run(&stream, no_skip.view(), |chunk: Chunk<'_>| {
        let moved = download::<K>(device, chunk.keys)?;
        let offsets = download::<u32>(device, chunk.offsets.into())?;
        let ends = offsets.windows(2).zip(0..);
        let expected = ends.flat_map(|(ends, bin)| (ends[0]..ends[1]).map(move |_| bin));
        let found = Vec::from_iter(moved.iter().map(|&key| bins.of(key)));
        assert_same(&found, &Vec::from_iter(expected), "the bins");

        let carried = download(device, chunk.payload)?;
        let found = (0..moved.len()).map(|row| (moved[row], &carried[row * per_row..][..per_row]));
        let rows = chunk.rows.clone().map(|row| (keys[row], &words[row * per_row..][..per_row]));
        assert_same(&sorted(found), &sorted(rows), "the rows");
        assert_eq!(chunk.rows.start, done);
        (chunks, done) = (chunks + 1, chunk.rows.end);
        Ok(())
    })?;
    assert_eq!(done, keys.len());
    Ok(chunks)
}

fn rows_of_each_width_reach_their_bins(case: &Case) -> Result<()> {
    fn with_keys<K: Pod + Ord + std::fmt::Debug>(case: &Case) -> Result<()> {
        let (mut rng, rows) = (case.rng(), case.size(530, 200_003));
        let (device, keys) = (case.device.forcing(None), random_bits::<K>(&mut rng, rows));
        let words = random_bits::<[u32; 4]>(&mut rng, rows);
        let flat = words.as_flattened();
        let narrow = case.upload(&flat[..rows])?;
        let middle = case.upload::<[u32; 2]>(bytemuck::cast_slice(&flat[..2 * rows]))?;
        let (wide, numbers) = (case.upload(&words)?, Vec::from_iter(0..rows as u32));
        for (payload, words) in [
            (InputColumn::without_bytes(rows), flat),
            (InputColumn::row_numbers(rows), &numbers),
            (narrow.view().into(), flat),
            (middle.view().into(), flat),
            (wide.view().into(), flat),
        ] {
            let bins = rng.usize(1..case.size(128, 1024));
            assert_eq!(audit(&device, &keys, payload, words, bins)?, 1);
        }
        Ok(())
    }
    with_keys::<u32>(case)?;
    with_keys::<u64>(case)?;
    with_keys::<[u64; 2]>(case)
}

fn any_skew_keeps_every_row(case: &Case) -> Result<()> {
    let (mut rng, device) = (case.rng(), case.device.forcing(None));
    let partition = sorting(&device, 4, 4)?;
    let (one_pass, most) = (partition.most_bins_in_one_pass(), partition.most_bins());
    for (bins, rows) in [(1, 1), (one_pass, 0), (one_pass, 700), (one_pass + 1, 512), (most, 600)] {
        let rows = rows * case.size(1, 1024);
        let numbers = Vec::from_iter(0..rows as u32);
        let skewed = Vec::from_iter((0..rows).map(|_| rng.u32(..) >> rng.u32(22..32)));
        for keys in [vec![u32::MAX; rows], skewed] {
            audit(&device, &keys, InputColumn::row_numbers(rows), &numbers, bins)?;
        }
    }
    // Some tiles of a second pass spanned more bins than a block has threads.
    assert_ne!(device.counter("partition.stray"), Some(0));
    Ok(())
}

fn a_cap_makes_chunks(case: &Case) -> Result<()> {
    let (device, rows) = (case.device.forcing(None), case.size(900, 900_000));
    let (keys, values) =
        (random_bits::<u32>(&mut case.rng(), rows), Vec::from_iter(0..rows as u32));
    device.scratch().set_limit(8 * rows / 3 + 300);
    assert_eq!(audit(&device, &keys, case.upload(&values)?.view().into(), &values, 9)?, 3);
    assert_eq!(device.scratch().bytes(), 8 * rows / 3 + 300);
    Ok(())
}

fn scratch_is_bounded_reused_and_released(case: &Case) -> Result<()> {
    let (device, keys) = (case.device.forcing(None), case.upload(&[5u32; 1000])?);
    let (scratch, sorting) = (device.scratch(), sorting(&device, 4, 4)?.into_bins(600));
    let (keys, numbers) = (keys.view().into(), InputColumn::row_numbers(1000));
    let stream = Stream::new(&device)?;
    let can_run = |least| {
        Partitioner::new(&device, &stream, sorting.at_least(least), 0, keys, numbers).is_some()
    };
    assert!(!can_run(1) && scratch.bytes() == 0, "a run allocates nothing");

    provide_scratch(&device, sorting.at_least(1000).useful_bytes(1000))?;
    assert_eq!(scratch.bytes(), 0, "it takes at most 2.5 times the input");
    scratch.set_limit(10_000);
    provide_scratch(&device, sorting.at_least(400).useful_bytes(1000))?;
    assert_eq!(scratch.bytes(), 0, "too little to use is not held");

    provide_scratch(&device, sorting.at_least(300).useful_bytes(1000))?;
    scratch.set_limit(usize::MAX);
    assert_eq!(scratch.bytes(), 10_000);
    assert!(can_run(300) && !can_run(400));
    provide_scratch(&device, sorting.needed_bytes(10))?;
    assert_eq!(
        (device.clone().scratch().bytes(), device.baseline().scratch().bytes()),
        (10_000, 10_000)
    );
    scratch.set_limit(10_000);
    assert_eq!(scratch.bytes(), 10_000);
    scratch.set_limit(9_999);
    assert_eq!(scratch.bytes(), 0);
    scratch.reserve(usize::MAX)?;
    assert_eq!(scratch.bytes(), 9_999);
    scratch.release();
    assert_eq!(scratch.bytes(), 0);
    Ok(())
}
