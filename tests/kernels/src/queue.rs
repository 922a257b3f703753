//! Runs scripts of pushes and pops.

use interwarp_gpu::queue::{QueueView, Team, WholeBlock};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{Item, KernelArg, Output, kernel};

use crate::history::{Clock, Interval};

/// An item whose variants differ in size.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
#[allow(missing_docs, reason = "only the layout matters")]
pub enum Task {
    Stop,
    Visit { vertex: u64, urgent: bool },
    Print(char, u32),
}

/// An item of 48 bytes, with padding inside and at the end.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "only the layout matters")]
pub struct Parcel {
    pub tag: u8,
    pub payload: [u64; 4],
    pub number: u32,
    pub fragile: bool,
}

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Op {
    /// Nothing.
    Rest,
    /// Pushes the step's item.
    Push,
    /// Pops into the step's item.
    Pop,
    /// Pushes the item of this thread's previous step, if that succeeded.
    PushBack,
}

/// One attempt at an operation, and afterwards its outcome.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Step<T> {
    /// A `PushBack` comes back as the `Push` or `Rest` that it turned out to be.
    pub op: Op,
    /// Whether it uses the script's second queue.
    pub second_queue: bool,
    /// Whether it calls from another place in the code. Only [`queue_u32`] has one.
    pub second_site: bool,
    /// Whether an item went in or came out.
    pub succeeded: bool,
    /// Whether its batch was told that the queue was full.
    pub was_full: bool,
    /// When it ran.
    pub time: Interval,
    /// The item.
    pub item: T,
}

/// Thread `r` of `n` takes steps `r`, `r + n` and so on.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Script<'a, T: Item> {
    /// The queue that steps use by default.
    pub first: QueueView<'a, T>,
    /// Another queue, or the same.
    pub second: QueueView<'a, T>,
    /// The steps of all threads.
    pub steps: Output<'a, Step<T>>,
    /// Times the steps.
    pub clock: Clock<'a>,
}

#[inline(always)]
fn run<T: Item, const TWO_SITES: bool>(script: Script<'_, T>) {
    let mut held = None;
    for element in script.steps.mine() {
        let mut step = element.get();
        if step.op == Op::PushBack {
            (step.op, step.item) = held.map_or((Op::Rest, step.item), |item| (Op::Push, item));
        }
        let queue = if step.second_queue { script.second } else { script.first };
        step.time.start = script.clock.now();
        held = match (step.op, TWO_SITES && step.second_site) {
            (Op::Push, false) => queue.try_push(step.item).ok().map(|()| step.item),
            (Op::Pop, false) => queue.try_pop(),
            (Op::Push, true) => queue.try_push(step.item).is_ok().then_some(step.item),
            (Op::Pop, true) => queue.try_pop(),
            (Op::Rest | Op::PushBack, _) => None,
        };
        step.time.end = script.clock.now();
        step.succeeded = held.is_some();
        step.item = held.unwrap_or(step.item);
        element.set(step);
    }
}

/// Runs a script on items that fill a cell.
#[kernel]
pub fn queue_u32(script: Script<'_, u32>) {
    run::<_, true>(script);
}

/// Runs a script with the relaxed calls.
#[kernel]
pub fn queue_relaxed_u32(script: Script<'_, u32>) {
    run_relaxed(script);
}

/// Runs a script with the relaxed calls, on items that travel in boxes.
#[kernel]
pub fn queue_relaxed_task(script: Script<'_, Task>) {
    run_relaxed(script);
}

/// A step for the second site makes the ordinary call, so the two kinds meet.
#[inline(always)]
fn run_relaxed<T: Item>(script: Script<'_, T>) {
    for element in script.steps.mine() {
        let (mut step, queue) = (element.get(), script.first);
        step.time.start = script.clock.now();
        let item = match (step.op, step.second_site) {
            (Op::Push, false) => queue.try_push_relaxed(step.item).ok().map(|()| step.item),
            (Op::Pop, false) => queue.try_pop_relaxed(),
            (Op::Push, true) => queue.try_push(step.item).ok().map(|()| step.item),
            (Op::Pop, true) => queue.try_pop(),
            (Op::Rest | Op::PushBack, _) => None,
        };
        step.time.end = script.clock.now();
        element.set(Step { succeeded: item.is_some(), item: item.unwrap_or(step.item), ..step });
    }
}

/// Runs a script on items smaller than a cell.
#[kernel]
pub fn queue_u8(script: Script<'_, u8>) {
    run::<_, false>(script);
}

/// Runs a script on an enum.
#[kernel]
pub fn queue_task(script: Script<'_, Task>) {
    run::<_, false>(script);
}

/// Runs a script on a padded struct.
#[kernel]
pub fn queue_parcel(script: Script<'_, Parcel>) {
    run::<_, false>(script);
}

/// The steps of each thread that make one batch.
pub const BATCH: usize = 2;

/// A team pops, up to `limit`, if its threads' first steps say so. Otherwise it
/// pushes the items of the steps that push.
#[inline(always)]
fn run_batches<T: Item>(script: Script<'_, T>, team: impl Team, limit: u32) {
    let mut mine = script.steps.mine();
    while let [Some(first), Some(second)] = [mine.next(), mine.next()] {
        let steps: [_; BATCH] = [first.get(), second.get()];
        let mut items = steps.map(|step| (step.op == Op::Push).then_some(step.item));
        let (start, mut was_full) = (script.clock.now(), false);
        if steps[0].op == Op::Pop {
            items = script.first.try_pop_batch(team, limit);
        } else {
            was_full = script.first.try_push_batch(team, &mut items).is_err();
        }
        let time = Interval { start, end: script.clock.now() };
        for (element, step, item) in [(first, steps[0], items[0]), (second, steps[1], items[1])] {
            let succeeded = item.is_some() == (step.op == Op::Pop);
            let item = item.unwrap_or(step.item);
            element.set(Step { succeeded, time, item, was_full, ..step });
        }
    }
}

/// Runs batches of items that fill a cell, by blocks or else by warps.
#[kernel]
pub fn queue_batch_u32(script: Script<'_, u32>, by_blocks: u32, limit: u32) {
    if by_blocks != 0 {
        run_batches(script, WholeBlock, limit);
    } else {
        run_batches(script, Lanes::warp(), limit);
    }
}

/// Runs batches of enums, by blocks.
#[kernel]
pub fn queue_batch_task(script: Script<'_, Task>, limit: u32) {
    run_batches(script, WholeBlock, limit);
}
