//! What the checker makes of each faulty program.

use anyhow::{Result, bail};
use interwarp::FaultKind::{DataRace, Deadlock, DivergentBarrier, Panic};
use interwarp::{Buffer, Device, Error, FaultKind, LaunchOptions, Simulation};
use interwarp_gpu::Kernel;

use super::faulty::{self, Memory};
use crate::harness::Suite;

/// Passes if some seed gives a fault of `kind` whose report has `words`.
fn catch(
    kernel: impl for<'a> Kernel<(Memory<'a>,)> + Copy,
    (blocks, threads): (u32, u32),
    kind: FaultKind,
    words: &str,
) -> Result<()> {
    let mut last = None;
    for seed in 0..40 {
        let device =
            Device::simulated_with(Simulation::new().checked().seed(seed).step_limit(5_000_000));
        let (mut atomic, mut plain) = (Buffer::zeroed(&device, 8)?, Buffer::zeroed(&device, 200)?);
        let memory = Memory { atomic: atomic.atomic_view(), plain: plain.output() };
        let options = LaunchOptions::new().blocks(blocks).block_threads(threads);
        match device.launch_with(options, kernel, (memory,)) {
            Err(Error::Simulator { fault, .. })
                if fault.kind == kind && fault.detail.contains(words) =>
            {
                return Ok(());
            }
            other => last = other.err().or(last),
        }
    }
    bail!("no seed gave {kind}, with `{words}`; the last error was {last:?}")
}

macro_rules! caught {
    ($($kernel:ident $shape:tt => $kind:ident $words:literal,)*) => {
        pub fn register(suite: &mut Suite) {
            suite.host(tests![$($kernel),*]);
        }

        $(fn $kernel() -> Result<()> {
            catch(faulty::$kernel, $shape, $kind, $words)
        })*
    };
}

caught! {
    poll_plainly (2, 1) => DataRace "missing an ordering",
    chain_under_cas_locks (3, 1) => DataRace "missing an ordering",
    claim_then_touch (3, 1) => DataRace "missing an ordering",
    kill_empty_cells (3, 1) => Panic "the queue has drained",
    sum_in_lockstep (1, 64) => DataRace "missing a barrier",
    send_two_words (2, 1) => Panic "an old payload",
    flag_without_fence (2, 1) => DataRace "missing an ordering",
    wait_for_unstarted (4, 1) => Deadlock "cannot start",
    reuse_a_counter (2, 1) => DataRace "missing an ordering",
    guard_slots_with_a_word (1, 32) => DataRace "shared memory",
    vote_by_whole_warps (1, 48) => Panic "all got zero",
    read_across_a_block_barrier (3, 32) => DataRace "missing an ordering",
    count_primes_and_return (2, 64) => DivergentBarrier "it returned",
    count_primes_unordered (2, 64) => DataRace "missing a barrier",
    count_primes_by_halves (1, 48) => Panic "primes were dropped",
    relock_a_spin_lock (2, 1) => Panic "it relocked",
}
