//! Queued work. On a GPU a slow kernel keeps one stream busy, so that anything
//! that fails to wait for it sees the wrong data. The simulator defers its work to the same end.
//!
//! `cargo xtask check-waits` shows that one of these tests fails without each wait of the runtime.

mod borrowed;
mod copies;
mod deferred;
mod overlap;
pub mod unfinished;

use std::any::Any;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use interwarp::{Buffer, Completion, Error, Grid, HashMap, Latch, LaunchOptions, Queue, Stream};
use interwarp_test_kernels::hazards::await_answer;
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::launches::{scramble, scrambled};
use interwarp_test_kernels::queue::{Op, Script, queue_u32};

use crate::harness::{Case, Suite};
use crate::queue::step;
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    borrowed::register(suite);
    copies::register(suite);
    deferred::register(suite);
    overlap::register(suite);
    unfinished::register(suite);
    suite.everywhere(
        2,
        tests![
            a_read_follows_a_write_on_another_stream,
            a_write_follows_a_read_on_another_stream,
            zeroing_follows_and_precedes_the_work_of_other_streams,
            an_owner_checks_the_work_of_other_streams,
            containers_follow_their_work_across_streams,
            a_forgotten_completion_breaks_nothing,
            owners_drop_in_any_order_with_work_in_flight,
            kernels_on_several_streams_share_a_queue,
            host_threads_share_a_device,
            a_finished_stream_is_ready,
            raw_handles_name_the_same_stream_and_memory,
        ],
    );
    // Another test that loads a kernel would wait for the held kernel, and could hold up its release.
    suite.whole_gpu(tests![work_follows_an_earlier_launch_and_not_a_later_one]);
}

const INPUT: [u32; 4] = [1, 2, 3, 4];

fn rounds(case: &Case) -> u32 {
    case.size(10, 1_000_000)
}

fn slow_result(case: &Case) -> [u32; 4] {
    INPUT.map(|input| (0..rounds(case)).fold(input, |value, _| scrambled(value)))
}

fn alone() -> LaunchOptions {
    LaunchOptions::new().blocks(1).block_threads(1)
}

/// Reads `input` and writes `out` only after a long while.
fn start_slowly(
    case: &Case,
    stream: &Stream,
    input: &Buffer<u32>,
    out: &mut Buffer<u32>,
) -> Result<Completion<Grid>> {
    Ok(stream.launch_with(alone(), scramble, (input.view(), rounds(case), out.output()))?)
}

fn streams<const N: usize>(case: &Case) -> Result<[Stream; N]> {
    let streams = (0..N).map(|_| Stream::new(&case.device)).collect::<Result<Vec<_>, _>>()?;
    Ok(streams.try_into().expect("there are `N`"))
}

fn a_read_follows_a_write_on_another_stream(case: &Case) -> Result<()> {
    let [writer, first, second] = streams(case)?;
    let (input, mut middle) = (case.upload(&INPUT)?, case.zeroed(4)?);
    let (mut one, mut two) = (case.zeroed(4)?, case.zeroed(4)?);
    let _ = start_slowly(case, &writer, &input, &mut middle)?;
    let _ = first.launch(scramble, (middle.view(), 0, one.output()))?;
    let _ = second.launch(scramble, (middle.view(), 0, two.output()))?;
    assert_eq!([two.to_vec()?, one.to_vec()?], [slow_result(case); 2]);
    Ok(())
}

fn a_write_follows_a_read_on_another_stream(case: &Case) -> Result<()> {
    let [reader, writer] = streams(case)?;
    let (mut input, mut out, nines) =
        (case.upload(&INPUT)?, case.zeroed(4)?, case.upload(&[9; 4])?);
    let _ = start_slowly(case, &reader, &input, &mut out)?;
    let _ = writer.launch(scramble, (nines.view(), 0, input.output()))?;
    assert_eq!(out.to_vec()?, slow_result(case));
    assert_eq!(input.to_vec()?, [9; 4]);

    input.copy_from(&INPUT)?;
    let _ = start_slowly(case, &reader, &input, &mut out)?;
    input.copy_from(&[8; 4])?;
    assert_eq!(out.to_vec()?, slow_result(case));
    Ok(())
}

fn zeroing_follows_and_precedes_the_work_of_other_streams(case: &Case) -> Result<()> {
    let [writer, reader] = streams(case)?;
    let (input, mut middle, mut out) =
        (case.upload(&INPUT)?, case.upload(&[9; 4])?, case.upload(&[9; 4])?);
    let write = start_slowly(case, &writer, &input, &mut middle)?;
    middle.zero()?;
    write.wait()?;
    reader.launch(scramble, (middle.view(), 0, out.output()))?.wait()?;
    assert_eq!(out.to_vec()?, [0; 4]);
    Ok(())
}

/// The latch is new, and is counted down only once of twice.
fn an_owner_checks_the_work_of_other_streams(case: &Case) -> Result<()> {
    let ([stream], mut words) = (streams(case)?, case.zeroed(2)?);
    let mut latch = Latch::new(&case.device, 2)?;
    latch.set_deadline(Some(Duration::from_micros(case.size(100, 20_000))));
    let args = (latch.view(), words.output());
    drop(stream.launch_with(alone().block_threads(2), await_answer, args)?);
    assert_error!(latch.check(), Error::Deadline { wait: "a latch", .. });
    // A new watchdog is dropped with no work behind it.
    drop(interwarp::Watchdog::new(&case.device)?);
    Ok(())
}

/// The writer's next kernel waits at a latch, which opens only after the read. So a read
/// that followed that kernel too would end in a deadline.
fn work_follows_an_earlier_launch_and_not_a_later_one(case: &Case) -> Result<()> {
    let threads = |threads| LaunchOptions::new().blocks(1).block_threads(threads);
    // Loading a kernel may wait for those that run.
    case.device.grid_for(threads(1), await_answer)?;
    for is_raw_handle_out in [false, true] {
        let ([writer, reader], input) = (streams(case)?, case.upload(&INPUT)?);
        let (mut middle, mut out) = (case.zeroed(4)?, case.zeroed(4)?);
        let (mut latch, mut words) =
            (Latch::new(&case.device, 2)?, [case.zeroed(2)?, case.zeroed(1)?]);
        let (latch, [held, opener]) = (latch.view(), words.each_mut().map(Buffer::output));
        if is_raw_handle_out {
            assert!(!writer.as_raw().is_null());
        }
        let _ = start_slowly(case, &writer, &input, &mut middle)?;
        // Its last thread counts the latch down once, and the other waits.
        let waiting = writer.launch_with(threads(2), await_answer, (latch, held))?;
        let _ = reader.launch_with(threads(1), scramble, (middle.view(), 0, out.output()))?;
        reader.launch_with(threads(1), await_answer, (latch, opener))?.wait()?;
        waiting.wait()?;
        assert_eq!((out.to_vec()?, words[0].to_vec()?), (slow_result(case).to_vec(), vec![42; 2]));
    }
    Ok(())
}

fn containers_follow_their_work_across_streams(case: &Case) -> Result<()> {
    let [a, b, c] = streams(case)?;
    let (keys, mut values) = (case.upload(&INPUT)?, case.zeroed(4)?);
    let (mut found, mut popped) = (case.zeroed(4)?, case.zeroed(4)?);
    let mut map = HashMap::with_capacity(&case.device, 4)?;
    let mut queue = Queue::with_capacity(&case.device, 4)?;
    // The first pass loads the kernels, which takes longer than the slow one runs.
    for _ in 0..2 {
        map.clear()?;
        [&mut values, &mut found, &mut popped].into_iter().try_for_each(Buffer::zero)?;
        let _ = start_slowly(case, &a, &keys, &mut values)?;
        let _ = map.insert_async(&a, keys.view(), values.view(), None)?;
        let _ = map.get_async(&b, keys.view(), found.output(), None)?;
        let _ = queue.push_async(&b, found.view())?;
        assert_eq!(queue.pop_async(&c, popped.output())?.wait()?, 4);
        assert_eq!(popped.to_vec()?, slow_result(case));
    }
    Ok(())
}

fn a_forgotten_completion_breaks_nothing(case: &Case) -> Result<()> {
    let [stream] = streams(case)?;
    let (input, mut out) = (case.upload(&INPUT)?, case.zeroed(4)?);
    let mut queue = Queue::with_capacity(&case.device, 4)?;
    mem::forget(start_slowly(case, &stream, &input, &mut out)?);
    mem::forget(queue.push_async(&stream, out.view())?);
    drop((input, out));
    // These would get the freed memory, if it had been freed too early.
    let squatters = [case.upload(&[9; 4])?, case.upload(&[9; 4])?];
    assert_eq!(queue.pop(9)?, slow_result(case));
    assert_eq!([squatters[0].to_vec()?, squatters[1].to_vec()?], [[9; 4]; 2]);
    Ok(())
}

/// Each of the 120 orders of five owners. The slow kernel has only begun at the first drop.
fn owners_drop_in_any_order_with_work_in_flight(case: &Case) -> Result<()> {
    let expected = slow_result(case);
    for mut order in 0..120 {
        let ([stream], keys) = (streams(case)?, case.upload(&INPUT)?);
        let (mut values, mut found) = (case.zeroed(4)?, case.zeroed(4)?);
        let mut map = HashMap::with_capacity(&case.device, 4)?;
        let _ = start_slowly(case, &stream, &keys, &mut values)?;
        let insert = map.insert_async(&stream, keys.view(), values.view(), None)?;
        let _ = map.get_async(&stream, keys.view(), found.output(), None)?;
        let mut owners: Vec<Box<dyn Any>> = vec![
            Box::new(stream),
            Box::new(insert),
            Box::new(map),
            Box::new(keys),
            Box::new(values),
        ];
        // These would get the freed memory, if it had been freed too early.
        let mut squatters = Vec::new();
        for left in (1..=owners.len()).rev() {
            drop(owners.remove(order % left));
            order /= left;
            squatters.push(case.upload(&[9; 4])?);
        }
        assert_eq!(found.to_vec()?, expected);
        for squatter in squatters {
            assert_eq!(squatter.to_vec()?, [9; 4]);
        }
    }
    Ok(())
}

fn kernels_on_several_streams_share_a_queue(case: &Case) -> Result<()> {
    let (streams, share) = (streams::<4>(case)?, case.size(200, 100_000));
    let mut queue = Queue::with_capacity(&case.device, 4 * share as usize)?;
    let pushes: Vec<_> = (0..4 * share).map(|item| step(Op::Push, item)).collect();
    let scripts = pushes.chunks(share as usize).map(|steps| case.upload(steps));
    let (mut scripts, mut no_clock) = (scripts.collect::<Result<Vec<_>>>()?, case.zeroed(0)?);
    for (stream, steps) in streams.iter().zip(&mut scripts) {
        let (first, clock) = (queue.view(), Clock(no_clock.atomic_view()));
        let script = Script { first, second: first, steps: steps.output(), clock };
        let _ = stream.launch_with(LaunchOptions::new().blocks(2), queue_u32, (script,))?;
    }
    assert_same(&sorted(queue.pop(usize::MAX)?), &Vec::from_iter(0..4 * share), "the items");
    Ok(())
}

fn host_threads_share_a_device(case: &Case) -> Result<()> {
    let mut common = Queue::with_capacity(&case.device, 8 * 64)?;
    let work = |id: u32| -> Result<()> {
        let items: Vec<_> = (id..id + case.size(100, 50_000)).collect();
        let mut queue = Queue::with_capacity(&case.device, items.len())?;
        let (stream, input) = (Stream::new(&case.device)?, case.upload(&items)?);
        let (mut map, ids) = (HashMap::with_capacity(&case.device, 0)?, vec![id; items.len()]);
        map.insert(&input, &ids)?;
        for round in 0..case.size(4, 20) {
            // Every other push is still queued on this thread's stream when the pop comes.
            if round % 2 == 0 {
                queue.push(&items)?;
            } else {
                drop(queue.push_async(&stream, input.view())?);
            }
            assert_eq!(case.device.min(&items)?, Some(id));
            assert_same(&queue.pop(usize::MAX)?, &items, id);
        }
        assert_same(&map.get(&input)?, &vec![Some(id); items.len()], id);
        // All threads also add to one queue, each on its own stream.
        let (mut steps, mut no_clock) = (case.upload(&[step(Op::Push, id); 64])?, case.zeroed(0)?);
        let (first, clock) = (common.view(), Clock(no_clock.atomic_view()));
        let script = Script { first, second: first, steps: steps.output(), clock };
        let _ = stream.launch_with(LaunchOptions::new().blocks(1), queue_u32, (script,))?;
        Ok(())
    };
    thread::scope(|scope| {
        let workers = [0, 1, 2, 3, 4, 5, 6, 7].map(|id| scope.spawn(move || work(id)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    let expected = Vec::from_iter((0..8).flat_map(|id| [id; 64]));
    assert_same(&sorted(common.pop(usize::MAX)?), &expected, "the common items");
    Ok(())
}

fn a_finished_stream_is_ready(case: &Case) -> Result<()> {
    let [stream] = streams(case)?;
    let (input, mut out) = (case.upload(&INPUT)?, case.zeroed(4)?);
    let (completion, _) =
        stream.time(|| stream.launch(scramble, (input.view(), 1, out.output())))?;
    assert!(completion.is_ready()?);
    let completion = start_slowly(case, &stream, &input, &mut out)?;
    stream.synchronize()?;
    assert!(completion.is_ready()?);
    assert_eq!(completion.wait()?.threads(), 1);
    assert_eq!(out.to_vec()?, slow_result(case));
    Ok(())
}

fn raw_handles_name_the_same_stream_and_memory(case: &Case) -> Result<()> {
    let [owner] = streams(case)?;
    let (input, mut out) = (case.upload(&INPUT)?, case.zeroed(4)?);
    // SAFETY: `owner` is declared first, and so outlives this stream and both buffers.
    let borrowed = unsafe { Stream::from_raw(&case.device, owner.as_raw())? };
    assert_eq!(borrowed.as_raw(), owner.as_raw());
    let _ = start_slowly(case, &borrowed, &input, &mut out)?;
    drop(borrowed);
    owner.launch(scramble, (out.view(), 0, case.zeroed(4)?.output()))?.wait()?;
    assert_eq!(out.to_vec()?, slow_result(case));

    if case.device.is_simulated() {
        let mut foreign = [5u64, 6];
        let address = foreign.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the simulator's memory is the host's, and the array outlives the buffer.
        let mut buffer = unsafe { Buffer::<u64>::from_raw(&case.device, address, 2) };
        assert_eq!(case.device.sum(&buffer)?, 11);
        buffer.copy_from(&[7, 8])?;
        drop(buffer);
        assert_eq!(foreign, [7, 8]);
    }
    Ok(())
}
