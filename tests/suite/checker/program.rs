//! Runs litmus programs: a few instructions for each of a few threads.

use anyhow::Result;
use interwarp::{Buffer, Device, Error, FaultKind, LaunchOptions, Simulation};
use interwarp_gpu::atomic::{self, Atomic, Scope};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, Item, Output, View, block, grid, kernel, shared};

const WORDS: usize = 3;
/// Each weak outcome that the tests expect shows in over a tenth of the runs.
const RUNS: usize = 150;

/// An ordering. An operation takes the part of it that it can have.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Reach {
    Cta,
    Gpu,
}

/// An instruction. Its first number is a word, and all words start at zero.
#[derive(Clone, Copy, Debug, Item)]
#[repr(u8)]
pub enum Op {
    Rest,
    /// Adds the value to the outcome.
    Load(usize, Order, Reach),
    /// Loads until it finds the value.
    Await(usize, u32, Order, Reach),
    Store(usize, u32, Order, Reach),
    Increment(usize, Order, Reach),
    /// An exchange that never finds what it expects.
    FailToExchange(usize, Order, Reach),
    /// A relaxed one does nothing.
    Fence(Order, Reach),
    /// A plain read. It adds the value to the outcome.
    Read(usize),
    /// A plain write.
    Write(usize, u32),
    Barrier,
    WarpSync,
    /// A vote, a shuffle, a match and a sum.
    WarpExchanges,
}

/// Where the threads and the words are.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Layout {
    /// Each thread in a block of its own.
    Apart,
    /// Two threads to a block.
    Pairs,
    /// One block, on global memory.
    Together,
    /// One block, on shared memory.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Forbidden,
    Race,
}

shared! {
    fn shared_words() -> [u32; WORDS];
}

fn scope(reach: Reach) -> Scope {
    if reach == Reach::Cta { Scope::Block } else { Scope::Device }
}

fn load(word: Atomic<'_, u32>, order: Order, reach: Reach) -> u32 {
    match order {
        Order::Relaxed | Order::Release => word.load(atomic::Relaxed, scope(reach)),
        _ => word.load(atomic::Acquire, scope(reach)),
    }
}

fn store(word: Atomic<'_, u32>, value: u32, order: Order, reach: Reach) {
    match order {
        Order::Relaxed | Order::Acquire => word.store(value, atomic::Relaxed, scope(reach)),
        _ => word.store(value, atomic::Release, scope(reach)),
    }
}

/// Calls `$word.$update` with the ordering that `$order` names.
macro_rules! update {
    ($word:ident.$update:ident($($value:expr),*; $order:expr, $reach:expr)) => {
        match $order {
            Order::Relaxed => _ = $word.$update($($value,)* atomic::Relaxed, scope($reach)),
            Order::Acquire => _ = $word.$update($($value,)* atomic::Acquire, scope($reach)),
            Order::Release => _ = $word.$update($($value,)* atomic::Release, scope($reach)),
            _ => _ = $word.$update($($value,)* atomic::AcqRel, scope($reach)),
        }
    };
}

fn fence(order: Order, reach: Reach) {
    match order {
        Order::Relaxed => {}
        Order::Acquire => atomic::fence(atomic::Acquire, scope(reach)),
        Order::Release => atomic::fence(atomic::Release, scope(reach)),
        Order::AcqRel => atomic::fence(atomic::AcqRel, scope(reach)),
        Order::SeqCst => atomic::fence(atomic::SeqCst, scope(reach)),
    }
}

/// Each thread runs an equal part of `ops`, and leaves what it reads in that part of `found`.
#[kernel]
fn interpret(
    layout: Layout,
    ops: View<'_, Op>,
    words: AtomicView<'_, u32>,
    found: Output<'_, u32>,
) {
    let is_shared = layout == Layout::Shared;
    let at = |index| if is_shared { shared_words().at(index) } else { words.at(index) };
    if is_shared {
        (0..WORDS).for_each(|index| at(index).store(0, atomic::Relaxed, Scope::Block));
        block::sync();
    }
    // SAFETY: it is the memory of `words`. Here and below, a race is harmless
    // because the simulator runs one thread at a time.
    let plain = unsafe { Output::from_raw_parts(words.as_ptr(), words.len()) };
    // SAFETY: see above.
    let read = |i| unsafe { if is_shared { shared_words().read(i) } else { plain.read(i) } };
    // SAFETY: see above.
    let write = |i, value| unsafe {
        if is_shared { shared_words().write(i, value) } else { plain.write(i, value) }
    };

    let part = ops.len() / grid::threads();
    for index in grid::rank() * part..(grid::rank() + 1) * part {
        // SAFETY: no other thread has this index.
        let note = |value| unsafe { found.write(index, value) };
        match ops.get(index) {
            Op::Rest => {}
            Op::Load(word, order, reach) => note(load(at(word), order, reach)),
            Op::Await(word, value, order, reach) => while load(at(word), order, reach) != value {},
            Op::Store(word, value, order, reach) => store(at(word), value, order, reach),
            Op::Increment(word, order, reach) => {
                let word = at(word);
                update!(word.fetch_add(1; order, reach));
            }
            Op::FailToExchange(word, order, reach) => {
                let word = at(word);
                update!(word.compare_exchange(u32::MAX, 0; order, reach));
            }
            Op::Fence(order, reach) => fence(order, reach),
            Op::Read(word) => note(read(word)),
            Op::Write(word, value) => write(word, value),
            Op::Barrier => block::sync(),
            Op::WarpSync => Lanes::warp().sync(),
            Op::WarpExchanges => {
                let lanes = Lanes::warp();
                _ = (lanes.ballot(true), lanes.broadcast(0u32), lanes.matching(0), lanes.sum(1));
            }
        }
    }
}

/// Whether the threads' loads and reads, in the order written, can give `outcome`.
pub fn verdict(layout: Layout, threads: &[&[Op]], outcome: &[u32]) -> Result<Verdict> {
    let simulation = Simulation::new().checked().resident_blocks(4).step_limit(1_000_000);
    let device = Device::simulated_with(simulation);
    let part = threads.iter().map(|ops| ops.len()).max().unwrap_or(0);
    let padded = |ops: &&[Op]| [ops, &vec![Op::Rest; part - ops.len()][..]].concat();
    let ops: Vec<_> = threads.iter().flat_map(padded).collect();
    let block_threads = match layout {
        Layout::Apart => 1,
        Layout::Pairs => 2,
        Layout::Together | Layout::Shared => threads.len() as u32,
    };
    let blocks = threads.len() as u32 / block_threads;
    let options = LaunchOptions::new().blocks(blocks).block_threads(block_threads);
    let program = Buffer::from_slice(&device, &ops)?;
    let mut found = Buffer::zeroed(&device, ops.len())?;

    let mut verdict = Verdict::Forbidden;
    for _ in 0..RUNS {
        let mut words = Buffer::zeroed(&device, WORDS)?;
        let args = (layout, program.view(), words.atomic_view(), found.output());
        match device.launch_with(options, interpret, args) {
            Err(Error::Simulator { fault, .. }) if fault.kind == FaultKind::DataRace => {
                return Ok(Verdict::Race);
            }
            launch => launch?,
        };
        let values = ops.iter().zip(found.to_vec()?);
        let values = values.filter(|(op, _)| matches!(op, Op::Load(..) | Op::Read(_)));
        if values.map(|(_, value)| value).eq(outcome.iter().copied()) {
            verdict = Verdict::Allowed;
        }
    }
    Ok(verdict)
}
