//! The partitioning pass, and the scratch memory.

use anyhow::Result;
use bytemuck::Pod;
use interwarp::__private::{Forcing, Partition, Payload};
use interwarp::gpu::View;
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

fn download<T: Pod>(device: &Device, view: View<'_, T>) -> interwarp::Result<Vec<T>> {
    let mut copy = Buffer::<u32>::zeroed(device, view.len() * size_of::<T>() / 4)?;
    let args = (Payload::of(view).words(), copy.output());
    device.launch(interwarp_test_kernels::group::copy_words, args)?;
    Ok(copy.to_vec()?.chunks(size_of::<T>() / 4).map(read).collect())
}

fn read<T: Pod>(words: &[u32]) -> T {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(words))
}

/// Partitions `keys` with `payload`, whose rows hold `words`. Returns the number of chunks.
fn audit<K: Pod + Ord + std::fmt::Debug>(
    device: &Device,
    keys: &[K],
    payload: Payload<'_>,
    words: &[u32],
    bins: usize,
) -> Result<usize> {
    let (input, per_row) = (Buffer::from_slice(device, keys)?, payload.width() / 4);
    let partition = Partition::new(device, 77, payload.width()).into_bins(bins);
    partition.reserve(keys.len(), 1, usize::MAX)?;
    let (mut chunks, mut done) = (0, 0);
    let ran = partition.run(&Stream::new(device)?, input.view(), payload, 1, |chunk| {
        let (moved, offsets) = (download(device, chunk.keys)?, download(device, chunk.offsets)?);
        let ends = offsets.windows(2).zip(0..);
        let expected = ends.flat_map(|(ends, bin)| (ends[0]..ends[1]).map(move |_| bin));
        let found = Vec::from_iter(moved.iter().map(|&key| partition.bins().of(key)));
        assert_same(&found, &Vec::from_iter(expected), "the bins");

        let carried = download(device, chunk.payload.words())?;
        let found = (0..moved.len()).map(|row| (moved[row], &carried[row * per_row..][..per_row]));
        let rows = chunk.rows.clone().map(|row| (keys[row], &words[row * per_row..][..per_row]));
        assert_same(&sorted(found), &sorted(rows), "the rows");
        assert_eq!(chunk.rows.start, done);
        (chunks, done) = (chunks + 1, chunk.rows.end);
        Ok(())
    })?;
    assert!(ran && done == keys.len());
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
            (Payload::none(), flat),
            (Payload::row_numbers(), &numbers),
            (Payload::of(narrow.view()), flat),
            (Payload::of(middle.view()), flat),
            (Payload::of(wide.view()), flat),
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
    let partition = Partition::<u32>::new(&device, 0, 4);
    let (one_pass, most) = (partition.most_bins_in_one_pass(), partition.most_bins());
    for (bins, rows) in [(1, 1), (one_pass, 0), (one_pass, 700), (one_pass + 1, 512), (most, 600)] {
        let rows = rows * case.size(1, 1024);
        let numbers = Vec::from_iter(0..rows as u32);
        let skewed = Vec::from_iter((0..rows).map(|_| rng.u32(..) >> rng.u32(22..32)));
        for keys in [vec![u32::MAX; rows], skewed] {
            audit(&device, &keys, Payload::row_numbers(), &numbers, bins)?;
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
    assert_eq!(audit(&device, &keys, Payload::of(case.upload(&values)?.view()), &values, 9)?, 3);
    assert_eq!(device.scratch().bytes(), 8 * rows / 3 + 300);
    Ok(())
}

fn scratch_is_bounded_reused_and_released(case: &Case) -> Result<()> {
    let (device, keys) = (case.device.forcing(None), case.upload(&[5u32; 1000])?);
    let (scratch, stream) = (device.scratch(), Stream::new(&device)?);
    let partition = Partition::<u32>::new(&device, 0, 4).into_bins(600);
    let run =
        |least| partition.run(&stream, keys.view(), Payload::row_numbers(), least, |_| Ok(()));
    assert!(!run(1)? && scratch.bytes() == 0, "a run allocates nothing");

    partition.reserve(1000, 400, 4000)?;
    scratch.set_limit(10_000);
    partition.reserve(1000, 400, usize::MAX)?;
    assert_eq!(scratch.bytes(), 0, "too little to use is not held");
    scratch.set_limit(usize::MAX);

    partition.reserve(1000, 300, 4000)?;
    assert_eq!(scratch.bytes(), 10_000);
    assert!(run(300)? && !run(400)?);
    partition.reserve(10, 1, 40)?;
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
