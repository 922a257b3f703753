//! Copies of every size and direction, and their order among other work.

use anyhow::Result;
use interwarp::__private::tuning;
use interwarp::{Aggregator, Buffer, Error, HashMap, Measures, PinnedBuffer};
use interwarp_test_kernels::launches::scramble;

use super::{INPUT, alone, rounds, slow_result, start_slowly, streams};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            queued_copies_follow_and_precede_other_work,
            the_host_waits_for_the_work_on_pinned_memory,
            every_size_crosses_whole,
            unequal_lengths_are_refused,
            host_input_of_several_batches_arrives_in_order,
        ],
    );
    suite.simulator(2, tests![groups_come_to_the_host_after_their_export]);
}

fn queued_copies_follow_and_precede_other_work(case: &Case) -> Result<()> {
    let ([up, worker, across, down], device) = (streams(case)?, &case.device);
    let (from, mut to) =
        (PinnedBuffer::from_slice(device, &INPUT)?, PinnedBuffer::zeroed(device, 4)?);
    let [mut input, mut result, mut copy] = [case.zeroed(4)?, case.zeroed(4)?, case.zeroed(4)?];
    let _ = up.copy_async(from.view(), input.output())?;
    let _ = start_slowly(case, &worker, &input, &mut result)?;
    let _ = across.copy_async(result.view(), copy.output())?;
    let _ = down.copy_async(copy.view(), to.output())?;
    drop((from, input, result));
    assert_eq!(
        Buffer::from_view(device, copy.view().slice(1..))?.to_vec()?,
        slow_result(case)[1..]
    );
    assert_eq!(to.as_slice()?, slow_result(case));
    Ok(())
}

fn the_host_waits_for_the_work_on_pinned_memory(case: &Case) -> Result<()> {
    let ([stream], device) = (streams(case)?, &case.device);
    let (mut input, mut out) =
        (PinnedBuffer::from_slice(device, &INPUT)?, PinnedBuffer::zeroed(device, 4)?);
    let _ = stream.launch_with(alone(), scramble, (input.view(), rounds(case), out.output()))?;
    assert_eq!(device.max(&out)?, slow_result(case).into_iter().max());
    out.as_mut_slice()?.fill(0);
    let _ = stream.launch_with(alone(), scramble, (input.view(), rounds(case), out.output()))?;
    input.as_mut_slice()?.fill(9);
    assert_eq!(out.as_slice()?, slow_result(case));

    let uploaded = Buffer::from_slice(device, input.as_slice()?)?;
    input.as_mut_slice()?.fill(8);
    assert_eq!(uploaded.to_vec()?, [9; 4]);
    Ok(())
}

fn groups_come_to_the_host_after_their_export(case: &Case) -> Result<()> {
    let ([stream], mut sums) = (streams(case)?, Aggregator::new(&case.device, Measures::SUM)?);
    sums.add(&[7u32; 4], &INPUT)?;
    let mut groups = sums.blank_groups(1)?;
    let _ = sums.groups_async(&stream, &mut groups)?;
    let (key, stats) = groups.to_vec()?[0];
    assert_eq!((key, stats.sum), (7, 10));
    Ok(())
}

/// The sizes lie around those of a piece, and of the pieces of all threads.
fn every_size_crosses_whole(case: &Case) -> Result<()> {
    let piece = case.size(64, 2 << 20);
    let sizes = [0, 1, piece - 1, piece, piece + 1, 3 * piece, 50 * piece + 7];
    let (mut rng, mut bytes) = (case.rng(), vec![0u8; 51 * piece]);
    rng.fill(&mut bytes);
    for len in sizes {
        // Neither side is aligned.
        let (part, mut buffer) = (&bytes[3..3 + len], case.zeroed(len + 2)?);
        buffer.write(1, part)?;
        assert_same(&buffer.read(1..=len)?, part, len);
        let mut copy = vec![1; len + 2];
        buffer.copy_to(&mut copy)?;
        assert_same(&copy, &[&[0], part, &[0]].concat(), len);
    }
    Ok(())
}

fn unequal_lengths_are_refused(case: &Case) -> Result<()> {
    let ([stream], from, mut to) = (streams(case)?, case.upload(&INPUT)?, case.zeroed(3)?);
    let copy = stream.copy_async(from.view(), to.output());
    assert_error!(copy, Error::LengthMismatch { expected: 4, found: 3, .. });
    assert_error!(from.copy_to(&mut [0; 5]), Error::LengthMismatch { expected: 4, found: 5, .. });
    assert_eq!(to.to_vec()?, [0; 3]);
    Ok(())
}

/// Each batch after the first goes up beside the work on the one before.
fn host_input_of_several_batches_arrives_in_order(case: &Case) -> Result<()> {
    let rows = tuning(&case.device).upload_bytes as u64 / 8 * 5 / 2;
    let keys = Vec::from_iter((0..rows).map(|row| row % 999));
    let mut map = HashMap::with_capacity(&case.device, 0)?;
    map.insert(&keys[..999], &Vec::from_iter(0..999u32))?;
    let expected = Vec::from_iter(keys.iter().map(|&key| Some(key as u32)));
    assert_same(&map.get(&keys)?, &expected, "the values");
    Ok(())
}
