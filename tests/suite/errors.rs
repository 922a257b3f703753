//! Each mistake on the host gets an error that names it, and spoils nothing.

use std::time::Duration;

use anyhow::Result;
use interwarp::{
    Buffer, Device, Error, GridBarrier, HashMap, Latch, LaunchOptions, Predicate, Queue, Stream,
};
use interwarp_test_kernels::launches::{Census, Graph, in_degrees, scramble};
use interwarp_test_kernels::sync::deadlines::leave_at_a_latch;

use crate::harness::{Case, Suite};
use crate::support::assert_error;
use crate::sync::barriers::rotate;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            running_out_of_memory_leaves_the_device_usable,
            containers_outlast_each_error,
            sizes_over_a_limit_are_named,
            unequal_lengths_are_named,
            memory_of_another_device_is_refused,
            invalid_launches_are_refused,
            pending_completions_have_a_limit,
        ],
    );
    suite.gpu(tests![a_missing_ordinal_is_named]);
}

fn running_out_of_memory_leaves_the_device_usable(case: &Case) -> Result<()> {
    let (device, huge) = (&case.device, 1 << 38);
    assert_error!(case.zeroed::<u64>(huge), _, "out of device memory", "2199023255552 bytes");
    assert_error!(Queue::<u32>::with_capacity(device, huge), Error::OutOfMemory { .. });
    assert_error!(HashMap::<u32, u32>::with_capacity(device, huge), Error::OutOfMemory { .. });
    assert_eq!(device.sum(&[1u32, 2])?, 3);
    Ok(())
}

/// No memory, a grid too large and an expired deadline, one after another on one device.
fn containers_outlast_each_error(case: &Case) -> Result<()> {
    let device = &case.device;
    let (mut queue, mut map) =
        (Queue::with_capacity(device, 9)?, HashMap::with_capacity(device, 9)?);
    let (mut barrier, mut flag) = (GridBarrier::new(device)?, Latch::new(device, 1)?);
    queue.push(&[0u32])?;
    let mut turns = 0;
    let mut works_on = |map: &mut HashMap<u32, u32>, barrier: &mut GridBarrier| {
        turns += 1;
        queue.push(&[turns])?;
        map.insert(&[turns], &[7])?;
        assert_eq!((queue.pop(1)?, map.len()?), (vec![turns - 1], turns as usize));
        assert_eq!(map.get(&[1, 0])?, [Some(7), None]);
        rotate(case, barrier, LaunchOptions::new().block_threads(2), 2)
    };
    works_on(&mut map, &mut barrier)?;

    assert_error!(map.reserve(1 << 38), Error::OutOfMemory { .. });
    works_on(&mut map, &mut barrier)?;

    let mut out = case.zeroed(2)?;
    let mut launch = |blocks, barrier: &mut GridBarrier, flag: &mut Latch| {
        let options = LaunchOptions::new().blocks(blocks).block_threads(1);
        device.launch_with(options, leave_at_a_latch, (barrier.view(), flag.view(), out.output()))
    };
    assert_error!(launch(1 << 20, &mut barrier, &mut flag), Error::GridTooLarge { .. });
    works_on(&mut map, &mut barrier)?;

    // Nobody raises the flag, so one block never comes to the barrier.
    flag.set_deadline(Some(Duration::from_micros(100)));
    barrier.set_deadline(Some(Duration::from_micros(500)));
    assert_error!(launch(2, &mut barrier, &mut flag), Error::Deadline { .. });
    assert_error!(launch(2, &mut barrier, &mut flag), Error::Poisoned);
    barrier.reset()?;
    barrier.set_deadline(Some(Duration::from_secs(10)));
    works_on(&mut map, &mut barrier)
}

fn sizes_over_a_limit_are_named(case: &Case) -> Result<()> {
    let device = &case.device;
    for len in [usize::MAX, usize::MAX / 2, (1 << 61) + 1] {
        let number = &len.to_string();
        assert_error!(Buffer::<u64>::zeroed(device, len), Error::TooLarge { .. }, "buffer", number);
        assert_error!(Queue::<u32>::with_capacity(device, len), Error::TooLarge { .. }, "queue");
        assert_error!(HashMap::<u32, u32>::with_capacity(device, len), Error::TooLarge { .. });
        assert_error!(HashMap::<u64, u64>::with_slots(device, len), Error::TooLarge { .. }, "slot");
    }
    assert_error!(
        Queue::<u64>::with_capacity(device, (1 << 32) + 1),
        &Error::TooLarge { limit, .. } if limit == 1 << 32
    );
    Ok(())
}

fn unequal_lengths_are_named(case: &Case) -> Result<()> {
    macro_rules! assert_mismatch {
        ($result:expr, $what:literal) => {
            assert_error!($result, Error::LengthMismatch { expected: 3, found: 2, .. }, $what)
        };
    }
    let (device, stream) = (&case.device, &Stream::new(&case.device)?);
    let (three, mut two) = (case.upload(&[1u32, 2, 3])?, case.upload(&[1u32, 2])?);
    let (mut out, mut flags) = (case.zeroed::<u32>(3)?, case.zeroed::<u8>(2)?);
    let (keys, zero) = (three.view(), Predicate::Eq(0));
    let mut map = HashMap::<u32, u32>::with_capacity(device, 9)?;

    assert_mismatch!(out.copy_from(&[1, 2]), "slice");
    assert_mismatch!(map.insert(&three, &[1, 2]), "values");
    assert_mismatch!(map.get_async(stream, keys, two.output(), None), "values");
    assert_mismatch!(map.get_async(stream, keys, out.output(), Some(flags.output())), "found");
    assert_mismatch!(map.entries_async(stream, out.output(), two.output()), "values");
    assert_mismatch!(stream.vote_all_async(keys, 1, zero, flags.output()), "flags");
    assert_error!(stream.min_async(keys, two.output()), Error::LengthMismatch { expected: 1, .. });
    assert_error!(stream.sum_async(keys, case.zeroed(0)?.output()), Error::LengthMismatch { .. });
    assert!(map.is_empty()?);
    Ok(())
}

fn memory_of_another_device_is_refused(case: &Case) -> Result<()> {
    let (device, other) = (&case.device, Device::simulated());
    let (foreign, mut own) = (Buffer::from_slice(&other, &[0u32, 0])?, case.upload(&[0u32, 0])?);
    let mut queue = Queue::<u32>::with_capacity(device, 9)?;
    let mut map = HashMap::<u32, u32>::with_capacity(device, 9)?;

    assert_error!(device.sum(&foreign), Error::WrongDevice, "another device");
    assert_error!(device.sum(&Buffer::<u32>::zeroed(&other, 0)?), Error::WrongDevice);
    assert_error!(other.sum(&own), Error::WrongDevice);
    assert_error!(queue.push(&foreign), Error::WrongDevice);
    assert_error!(queue.push_async(&Stream::new(&other)?, foreign.view()), Error::WrongDevice);
    assert_error!(map.insert(&own, &foreign), Error::WrongDevice);
    assert_error!(map.get(&foreign), Error::WrongDevice);
    assert_error!(device.launch(scramble, (foreign.view(), 1, own.output())), Error::WrongDevice);

    let graph = Graph { offsets: own.view(), targets: foreign.view() };
    let mut degrees = case.zeroed(1)?;
    let census = Census { weight: 1, graph, degrees: degrees.atomic_view() };
    assert_error!(device.launch(in_degrees, (census,)), Error::WrongDevice);
    assert!(queue.is_empty()? && map.is_empty()?);
    Ok(())
}

fn invalid_launches_are_refused(case: &Case) -> Result<()> {
    let (input, mut out) = (case.upload(&[5])?, case.zeroed(1)?);
    let options = LaunchOptions::new();
    for (options, subject) in [
        (options.block_threads(0), "block"),
        (options.block_threads(1025), "block"),
        (options.block_shape([32, 33, 1]), "block"),
        (options.block_shape([1, 1, 65]), "block"),
        (options.block_shape([u32::MAX; 3]), "block"),
        (options.blocks(0), "grid"),
        (options.blocks(1 << 31), "grid"),
        (options.grid_shape([1, 1 << 16, 1]), "grid"),
        (options.grid_shape([1, 1, 0]), "grid"),
    ] {
        let result = case.device.launch_with(options, scramble, (input.view(), 0, out.output()));
        assert_error!(result, Error::InvalidLaunch { .. }, subject);
    }
    assert_eq!(out.to_vec()?, [0]);
    let vote = case.device.vote_any(&input, 0, Predicate::Eq(0));
    assert_error!(vote, Error::InvalidLaunch { .. }, "block length");
    Ok(())
}

fn pending_completions_have_a_limit(case: &Case) -> Result<()> {
    let (stream, keys) = (Stream::new(&case.device)?, case.upload(&[1u32])?);
    let mut map = HashMap::with_capacity(&case.device, 1)?;
    let mut insert = |stream: &Stream| map.insert_async(stream, keys.view(), keys.view(), None);
    let mut pending: Vec<_> = (0..10_000).map_while(|_| insert(&stream).ok()).collect();
    assert_error!(insert(&stream), &Error::TooManyPending { limit, .. } if limit == pending.len());

    assert_eq!(insert(&Stream::new(&case.device)?)?.wait()?.new_keys(), 0);
    // The first report is intact, and its place starts afresh.
    assert_eq!(pending.swap_remove(0).wait()?.new_keys(), 1);
    assert_eq!(insert(&stream)?.wait()?.new_keys(), 0);
    Ok(())
}

fn a_missing_ordinal_is_named(_: &Case) -> Result<()> {
    assert_error!(Device::open(4096), Error::NoDevice { ordinal: 4096, count: 1.., .. }, "4096");
    Ok(())
}
