//! One flag for each run of a buffer.

use interwarp_gpu::__private::Packet;
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{Number, Output, View, block, grid, kernel};

use crate::test::Test;

/// Up to this length a warp votes on a run, which needs no barrier.
pub const WARP_RUN: usize = 2048;

/// Votes on each run at the speed of memory, for input that is aligned to 16 bytes
/// and made of whole runs of `packets` packets. It needs a warp for each run:
/// short blocks that start in order keep the accesses close together.
#[kernel(
    instances(
        vote_aligned_u32<u32>, vote_aligned_i32<i32>, vote_aligned_f32<f32>, vote_aligned_u64<u64>,
        vote_aligned_i64<i64>, vote_aligned_f64<f64>,
    ),
    unsafe(class = [T::KIND])
)]
pub fn vote_aligned<T: Number>(
    input: View<'_, T>,
    packets: u32,
    test: Test,
    invert: u8,
    flags: Output<'_, u8>,
) {
    let first_thread = grid::block_index()[0] as usize * block::shape()[0] as usize;
    let index = (first_thread + block::thread_index()[0] as usize) / 32;
    if index >= flags.len() {
        return;
    }
    let len = packets as usize * (16 / size_of::<T>());
    let run = input.slice(index * len..(index + 1) * len).as_ptr().cast::<Packet>();
    let mut nearest = T::RANKS;
    let mut done = 0;
    while done < packets {
        for _ in 0..2 {
            // A lane past the end reads the last packet again, which changes no vote.
            let at = (done + warp::lane()).min(packets - 1) as usize;
            // SAFETY: the packet is aligned, and lies in the run.
            let packet = unsafe { Packet::read(run.add(at)) };
            packet.visit(|value: T| nearest = test.nearer(nearest, value));
            done += 32;
        }
    }
    let any = Lanes::FULL.any(test.passes(nearest));
    if warp::lane() == 0 {
        // SAFETY: the run is this warp's.
        unsafe { flags.write(index, u8::from(any) ^ invert) };
    }
}

/// Gives each run of `run` values a flag: whether any passes, xor `invert`.
#[kernel(
    instances(
        vote_u32<u32>, vote_i32<i32>, vote_f32<f32>, vote_u64<u64>, vote_i64<i64>, vote_f64<f64>,
    ),
    unsafe(class = [T::KIND])
)]
pub fn vote<T: Number>(
    input: View<'_, T>,
    run: usize,
    test: Test,
    invert: u8,
    flags: Output<'_, u8>,
) {
    let by_warp = run <= WARP_RUN;
    let (rank, size) = if by_warp { (warp::lane(), 32) } else { (block::rank(), block::threads()) };
    let (mut index, teams) = if by_warp {
        (grid::rank() / 32, grid::threads() / 32)
    } else {
        (grid::block_rank(), grid::blocks())
    };
    while index < flags.len() {
        let rest = input.slice(index * run..);
        let mut passed = false;
        rest.slice(..run.min(rest.len())).visit_share(rank as usize, size as usize, |value| {
            passed |= test.passes(test.distance(value));
        });
        let any = if by_warp { Lanes::FULL.any(passed) } else { block::any(passed) };
        if rank == 0 {
            // SAFETY: each run belongs to one team, and this is its first thread.
            unsafe { flags.write(index, u8::from(any) ^ invert) };
        }
        index += teams;
    }
}
