//! What is particular to a simulator that defers work: when it runs, and where its faults go.

use anyhow::Result;
use interwarp::gpu::queue::QueueView;
use interwarp::gpu::{View, kernel};
use interwarp::{Buffer, Completion, Device, Error, FaultKind, Grid, Queue, Stream};
use interwarp_test_kernels::launches::scramble;

use super::{INPUT, alone, streams};
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.host(tests![work_runs_as_it_is_queued_by_default]);
    suite.simulator(
        4,
        tests![
            work_waits_for_the_host_and_for_no_later_launch,
            a_loop_of_polls_ends,
            a_fault_reaches_its_own_completion,
            the_fault_of_a_dropped_completion_reaches_the_next_wait,
            a_fault_poisons_the_containers_that_it_could_change,
        ],
    );
}

/// Pushes an item, and then reads the first of `input`, which is a fault if there is none.
#[kernel]
fn push_and_read(queue: QueueView<'_, u32>, input: View<'_, u32>) {
    queue.try_push(7).expect("the queue has room");
    input.get(0);
}

fn push(
    stream: &Stream,
    queue: &Queue<u32>,
    input: View<'_, u32>,
) -> Result<Completion<Grid>, Error> {
    stream.launch_with(alone(), push_and_read, (queue.view(), input))
}

fn work_runs_as_it_is_queued_by_default() -> Result<()> {
    let device = Device::simulated();
    let (stream, mut queue) = (Stream::new(&device)?, Queue::with_capacity(&device, 9)?);
    let input = Buffer::from_slice(&device, &[1])?;
    assert!(stream.as_raw().is_null());
    assert!(push(&stream, &queue, input.view())?.is_ready()?);
    assert_error!(push(&stream, &queue, input.view().slice(1..)), Error::Simulator { .. });
    assert_error!(queue.pop(9), Error::Poisoned);
    Ok(())
}

/// Under seed 0 nothing runs unless the host waits for it.
fn work_waits_for_the_host_and_for_no_later_launch(case: &Case) -> Result<()> {
    let case = &case.resimulated(|simulation| simulation.seed(0));
    let ([writer, reader], input) = (streams(case)?, case.upload(&INPUT)?);
    let [mut middle, mut aside, mut out] = [case.zeroed(4)?, case.zeroed(4)?, case.zeroed(4)?];
    let _ = writer.launch(scramble, (input.view(), 0, middle.output()))?;
    let later = writer.launch(scramble, (input.view(), 0, aside.output()))?;
    reader.launch(scramble, (middle.view(), 0, out.output()))?.wait()?;
    assert_eq!(out.to_vec()?, INPUT);
    assert!(!later.is_ready()?);
    Ok(())
}

fn a_loop_of_polls_ends(case: &Case) -> Result<()> {
    let ([writer, reader], input) = (streams(case)?, case.upload(&INPUT)?);
    let (mut middle, mut out) = (case.zeroed(4)?, case.zeroed(4)?);
    let _ = writer.launch(scramble, (input.view(), 0, middle.output()))?;
    let last = reader.launch(scramble, (middle.view(), 0, out.output()))?;
    assert!((0..9).any(|_| last.is_ready().is_ok_and(|is_ready| is_ready)));
    Ok(())
}

fn a_fault_reaches_its_own_completion(case: &Case) -> Result<()> {
    let ([stream], input) = (streams(case)?, case.upload(&[1])?);
    let queue = || Queue::with_capacity(&case.device, 9);
    let (broken, mut sound) = (queue()?, queue()?);
    let failing = push(&stream, &broken, input.view().slice(1..))?;
    push(&stream, &sound, input.view())?.wait()?;
    assert_eq!(sound.pop(9)?, [7]);
    assert_error!(
        failing.wait(),
        Error::Simulator { kernel: "push_and_read", fault, .. } if fault.kind == FaultKind::OutOfBounds
    );
    Ok(stream.synchronize()?)
}

fn the_fault_of_a_dropped_completion_reaches_the_next_wait(case: &Case) -> Result<()> {
    let ([stream], mut input) = (streams(case)?, case.upload(&[1])?);
    let waits: [fn(&Stream, &mut Buffer<u32>) -> _; _] = [
        |stream, _| stream.synchronize(),
        |stream, _| stream.time(|| Ok(())).map(drop),
        |_, input| input.to_vec().map(drop),
        |_, input| input.copy_from(&[1]),
    ];
    for wait in waits {
        let queue = Queue::with_capacity(&case.device, 9)?;
        drop(push(&stream, &queue, input.view().slice(1..))?);
        // This runs the launch, but cannot report on it.
        drop(queue);
        assert_error!(wait(&stream, &mut input), Error::Simulator { .. });
        wait(&stream, &mut input)?;
    }
    Ok(())
}

fn a_fault_poisons_the_containers_that_it_could_change(case: &Case) -> Result<()> {
    let ([first, second], input) = (streams(case)?, case.upload(&[1])?);
    let mut queue = Queue::with_capacity(&case.device, 9)?;
    let failing = push(&first, &queue, input.view().slice(1..))?;
    // It is queued before the fault has happened, and must not run on what that leaves.
    let behind = push(&first, &queue, input.view())?;
    assert_error!(behind.wait(), Error::Poisoned);
    assert_error!(push(&second, &queue, input.view()), Error::Poisoned);
    assert_error!(failing.wait(), Error::Simulator { .. });
    queue.clear()?;
    push(&second, &queue, input.view())?.wait()?;
    assert_eq!(queue.pop(9)?, [7]);
    Ok(())
}
