//! Warp, block and grid operations. Each output has one element for each thread
//! and round, so that all threads make the same calls.

use core::num::Wrapping;
use core::ops::{Add, Mul};

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::grid::{self, ReducerView};
use interwarp_gpu::warp::{self, Lanes, Scan};
use interwarp_gpu::{AtomicView, Item, Output, Pod, View, block, kernel, shared};

/// An integer that [`compose`] works on.
pub trait Digit: Pod + Default {
    /// `self + a * b`, wrapping.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self + other`, wrapping.
    fn plus(self, other: Self) -> Self;
}

impl<T: Pod + Default> Digit for T
where
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        (Wrapping(self) + Wrapping(a) * Wrapping(b)).0
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        (Wrapping(self) + Wrapping(other)).0
    }
}

/// The product in the Heisenberg group. It is associative and does not commute,
/// its identity is zero, and every operand leaves a trace in the result.
#[inline(always)]
pub fn compose<T: Digit>([a, b, c]: [T; 3], [x, y, z]: [T; 3]) -> [T; 3] {
    [a.plus(x), b.plus(y), c.plus(z).plus_product(a, y)]
}

/// One thread's results of a reduction and a scan by [`compose`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "the fields are named after the library's")]
pub struct Folds<T> {
    pub reduced: [T; 3],
    pub has_exclusive: bool,
    pub exclusive: [T; 3],
    pub inclusive: [T; 3],
    pub total: [T; 3],
}

impl<T: Digit> Folds<T> {
    #[inline(always)]
    fn new(reduced: [T; 3], scan: Scan<[T; 3]>) -> Self {
        Self {
            reduced,
            has_exclusive: scan.exclusive.is_some(),
            exclusive: scan.exclusive.unwrap_or_default(),
            inclusive: scan.inclusive,
            total: scan.total,
        }
    }
}

/// What one lane brings to [`warp_operations`].
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct LaneInput {
    /// The lanes of a warp with the same group act together.
    pub group: u64,
    /// Its vote.
    pub vote: bool,
    /// The lane that it shuffles from, which is in its group.
    pub source: u32,
    /// Its term of the sum.
    pub term: u32,
    /// Its value: more than a word, and no whole number of words.
    pub value: [u16; 3],
}

/// What one lane gets from [`warp_operations`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "the fields are named after the library's calls")]
pub struct LaneOutput {
    pub warp: u32,
    pub mask: u32,
    pub count: u32,
    pub rank: u32,
    pub first: u32,
    pub last: u32,
    pub ballot: u32,
    pub split: u32,
    pub all: bool,
    pub any: bool,
    pub sum: u32,
    pub shuffle: [u16; 3],
    pub broadcast: [u16; 3],
    pub folds: Folds<u16>,
}

/// Every operation of [`Lanes`] whose result is determined by its input.
#[kernel]
pub fn warp_operations(inputs: View<'_, LaneInput>, outputs: Output<'_, LaneOutput>) {
    for element in outputs.mine() {
        let LaneInput { group, vote, source, term, value } = inputs.get(element.index());
        let lanes = Lanes::warp().matching(group);
        element.set(LaneOutput {
            warp: Lanes::warp().mask().bits(),
            mask: lanes.mask().bits(),
            count: lanes.count(),
            rank: lanes.rank(),
            first: lanes.mask().first().unwrap_or(u32::MAX),
            last: lanes.mask().last().unwrap_or(u32::MAX),
            ballot: lanes.ballot(vote).bits(),
            split: lanes.split(vote).mask().bits(),
            all: lanes.all(vote),
            any: lanes.any(vote),
            sum: lanes.sum(term),
            shuffle: lanes.shuffle(value, source),
            broadcast: lanes.broadcast(value),
            folds: Folds::new(lanes.reduce(value, compose), lanes.scan(value, compose)),
        });
    }
}

/// Replaces each value with the sum of its warp's. Blocks are whole warps.
#[kernel]
pub fn full_warp_sums(values: Output<'_, u32>) {
    for element in values.mine() {
        element.set(Lanes::FULL.sum(element.get()));
    }
}

/// Each thread whose choice names a counter takes a ticket from it, together
/// with the lanes that happen to be there. It reports the ticket and those lanes.
#[kernel]
pub fn take_tickets(
    choices: View<'_, u32>,
    counters: AtomicView<'_, u64>,
    out: Output<'_, [u64; 2]>,
) {
    for element in out.mine() {
        let choice = choices.get(element.index()) as usize;
        if choice < counters.len() {
            let lanes = Lanes::converged(choice as u64);
            element.set([lanes.tickets(counters.at(choice)), lanes.mask().bits().into()]);
        }
    }
}

shared! {
    fn tile() -> [u32; 1024];
}

/// Each lane hands its value to the next lane of its warp through shared memory.
#[kernel]
pub fn rotate_in_warp(values: Output<'_, u32>) {
    let (lanes, me) = (Lanes::warp(), block::rank());
    let previous = me - warp::lane() + (warp::lane() + lanes.count() - 1) % lanes.count();
    for element in values.mine() {
        // SAFETY: each lane writes its own element, and the syncs separate writes from reads.
        unsafe {
            tile().write(me as usize, element.get());
            lanes.sync();
            element.set(tile().read(previous as usize));
            lanes.sync();
        }
    }
}

/// The lanes split in two by their votes. Each then replaces its vote with the numbers of the lanes
/// that it hears from: in an xor, an up and a down shuffle by `step`.
#[kernel]
pub fn shuffle_by(step: u32, lanes: Output<'_, [u32; 3]>) {
    for element in lanes.mine() {
        let (half, me) = (Lanes::warp().split(element.get()[0] != 0), warp::lane());
        let (up, down) = (half.shuffle_up(me, step), half.shuffle_down(me, step));
        element.set([half.shuffle_xor(me, step), up, down]);
    }
}

/// No barrier of the kernel's own comes between one collective and the next.
#[inline(always)]
fn block_folds<T: Digit>(values: View<'_, [T; 3]>, out: Output<'_, Folds<T>>) {
    for element in out.mine() {
        let value = values.get(element.index());
        element.set(Folds::new(block::reduce(value, compose), block::scan(value, compose)));
    }
}

/// Reduces and scans values of 3 bytes.
#[kernel]
pub fn block_folds_small(values: View<'_, [u8; 3]>, out: Output<'_, Folds<u8>>) {
    block_folds(values, out);
}

/// Reduces and scans values of 24 bytes.
#[kernel]
pub fn block_folds_large(values: View<'_, [u64; 3]>, out: Output<'_, Folds<u64>>) {
    block_folds(values, out);
}

/// Gives each thread its block's count, all and any.
#[kernel]
pub fn block_votes(votes: View<'_, u8>, out: Output<'_, [u32; 3]>) {
    for element in out.mine() {
        let vote = votes.get(element.index()) != 0;
        element.set([block::count(vote), block::all(vote).into(), block::any(vote).into()]);
    }
}

/// Replaces each value with the sum of its block's.
#[kernel]
pub fn block_sums(values: Output<'_, u32>) {
    for element in values.mine() {
        element.set(block::reduce(element.get(), u32::wrapping_add));
    }
}

/// Thread 0 alone writes, before each of two barriers. Every thread gets `a + b`.
#[kernel]
pub fn two_leader_sections(a: u32, b: u32, out: Output<'_, u32>) {
    for element in out.mine() {
        if block::rank() == 0 {
            tile().at(0).store(a, Relaxed, Scope::Block);
        }
        block::sync();
        let first = tile().at(0).load(Relaxed, Scope::Block);
        if block::rank() == 0 {
            tile().at(1).store(b, Relaxed, Scope::Block);
        }
        block::sync();
        element.set(first + tile().at(1).load(Relaxed, Scope::Block));
    }
}

/// Composes one value of each thread. A thread gets 1 and the result, or zeros.
#[kernel]
pub fn grid_compose(
    values: View<'_, [u32; 3]>,
    reducer: ReducerView<'_>,
    out: Output<'_, [u32; 4]>,
) {
    let result = reducer.reduce(values.get(grid::rank()), [0; 3], compose);
    for element in out.mine() {
        element.set(result.map_or([0; 4], |[a, b, c]| [1, a, b, c]));
    }
}

/// Sums floats in single precision, where any change of order shows.
#[kernel]
pub fn grid_sum(values: View<'_, f32>, reducer: ReducerView<'_>, out: AtomicView<'_, f32>) {
    let mut mine = 0.0;
    values.visit_share(grid::rank(), grid::threads(), |value| mine += value);
    if let Some(total) = reducer.reduce(mine, 0.0, |a, b| a + b) {
        out.at(0).store(total, Relaxed, Scope::Device);
    }
}

/// Counts the primes below `limit`, by trial division.
#[kernel]
pub fn count_primes(limit: u32, reducer: ReducerView<'_>, out: AtomicView<'_, u32>) {
    let is_prime = |&n: &u32| {
        let mut factors = (2..n).take_while(|factor| factor * factor <= n);
        n >= 2 && factors.all(|factor| !n.is_multiple_of(factor))
    };
    let mine = grid::indices(limit as usize).map(|n| n as u32).filter(is_prime).count();
    if let Some(total) = reducer.reduce(mine as u32, 0, u32::wrapping_add) {
        out.at(0).store(total, Relaxed, Scope::Device);
    }
}

/// What a compiler makes of a loop whose result only thread 0 uses: the threads
/// of one warp meet at different copies of each collective. `rounds` is even.
#[kernel]
pub fn copied_collectives(values: View<'_, u32>, rounds: usize, out: AtomicView<'_, u32>) {
    #[inline(always)]
    fn round(values: View<'_, u32>, round: usize) -> [u32; 2] {
        let value = values.get(round * grid::threads() + grid::rank());
        [block::count(value % 2 == 1), Lanes::FULL.shuffle(value, 5)]
    }
    if block::rank() == 0 {
        for index in 0..rounds {
            let [count, shuffled] = round(values, index);
            out.at(2 * index).store(count, Relaxed, Scope::Device);
            out.at(2 * index + 1).store(shuffled, Relaxed, Scope::Device);
        }
    } else {
        for pair in 0..rounds / 2 {
            round(values, 2 * pair);
            round(values, 2 * pair + 1);
        }
    }
}
