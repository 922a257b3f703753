//! One flag for each run of a buffer.

use interwarp_gpu::__private::Packet;
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{Number, Output, View, block, grid};

use crate::family::family;
use crate::test::Test;

/// Up to this length a warp votes on a run, which needs no barrier.
pub const WARP_RUN: usize = 2048;
/// How many short runs a warp reads at a time, to keep the memory busy.
const TOGETHER: usize = 4;

/// Votes on as many leading runs as fall into aligned sets of [`TOGETHER`], and
/// returns their number.
#[inline(always)]
fn aligned_runs<T: Number>(
    input: View<'_, T>,
    run: usize,
    test: Test,
    flag: impl Fn(usize, bool),
) -> usize {
    if run > WARP_RUN || !(input.as_ptr().addr() | (run * size_of::<T>())).is_multiple_of(16) {
        return 0;
    }
    let per_run = (run * size_of::<T>() / 16) as u32;
    let runs = input.len() / (run * TOGETHER) * TOGETHER;
    let mut first = grid::rank() / 32 * TOGETHER;
    while first < runs {
        let start = input.as_ptr().wrapping_add(first * run).cast::<Packet>();
        // Idle lanes stay at the far end, and must not vote.
        let mut nearest = [T::RANKS; TOGETHER];
        let mut at = warp::lane();
        while at < per_run {
            for (which, nearest) in nearest.iter_mut().enumerate() {
                let packet = start.wrapping_add((which as u32 * per_run + at) as usize);
                // SAFETY: the packet is aligned, and lies in a whole run of the input.
                let packet = unsafe { View::from_raw_parts(packet, 1) }.get(0);
                packet.visit(|value: T| *nearest = test.distance(value).min(*nearest));
            }
            at += 32;
        }
        let mut passed = 0;
        for (which, &nearest) in nearest.iter().enumerate() {
            let any = Lanes::FULL.any(warp::lane() < per_run && test.passes(nearest));
            passed |= u32::from(any) << which;
        }
        if warp::lane() < TOGETHER as u32 {
            flag(first + warp::lane() as usize, passed >> warp::lane() & 1 == 1);
        }
        first += grid::threads() / 32 * TOGETHER;
    }
    runs
}

family! {
    /// Gives each run of `run` values a flag: whether any passes, xor `invert`.
    pub fn vote<T: Number>(input: View<'_, T>, run: usize, test: Test, invert: u8, flags: Output<'_, u8>) {
        // SAFETY: each run belongs to one team, which has one thread write its flag.
        let flag = |index, any| unsafe { flags.write(index, u8::from(any) ^ invert) };
        let done = aligned_runs(input, run, test, flag);

        let by_warp = run <= WARP_RUN;
        let (rank, size) = if by_warp { (warp::lane(), 32) } else { (block::rank(), block::threads()) };
        let (team, teams) = if by_warp {
            (grid::rank() / 32, grid::threads() / 32)
        } else {
            (grid::block_rank(), grid::blocks())
        };
        let mut index = done + team;
        while index < flags.len() {
            let rest = input.slice(index * run..);
            let mut passed = false;
            rest.slice(..run.min(rest.len())).visit_share(rank as usize, size as usize, |value| {
                passed |= test.passes(test.distance(value));
            });
            let any = if by_warp { Lanes::FULL.any(passed) } else { block::any(passed) };
            if rank == 0 {
                flag(index, any);
            }
            index += teams;
        }
    }
    class [T::KIND, 0];
    vote_u32<u32> vote_i32<i32> vote_f32<f32> vote_u64<u64> vote_i64<i64> vote_f64<f64>
}
