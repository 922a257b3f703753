//! Litmus programs, a few instructions for each of a few threads, and the
//! checker's verdict on one.

use anyhow::Result;
use interwarp::{Buffer, Device, Error, FaultKind, LaunchOptions, Simulation};
use interwarp_gpu::{AtomicView, Output, View, block, grid, kernel, shared};
use interwarp_test_kernels::litmus::{Layout, Op, WORDS};

/// Enough for the rarest weak outcome that the tests expect.
const RUNS: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Forbidden,
    Race,
}

#[derive(Debug)]
pub struct Program {
    /// What the PTX model says of `outcome`.
    pub expected: Verdict,
    pub layout: Layout,
    pub threads: Vec<Vec<Op>>,
    /// What the loads and reads find, in the order written.
    pub outcome: Vec<u32>,
}

shared! {
    fn shared_words() -> [u32; WORDS];
}

/// Each thread runs an equal part of `ops`, and leaves what it reads in that part of `found`.
#[kernel]
fn interpret(
    layout: Layout,
    ops: View<'_, Op>,
    words: AtomicView<'_, u32>,
    found: Output<'_, u32>,
) {
    if layout == Layout::Shared {
        if block::rank() == 0 {
            (0..WORDS).for_each(|index| shared_words().set(index, 0));
        }
        block::sync();
    }
    let part = ops.len() / grid::threads();
    for index in grid::rank() * part..(grid::rank() + 1) * part {
        let op = ops.get(index);
        let value = match layout {
            Layout::Shared => op.perform(shared_words(), op.word()),
            _ => op.perform(words, op.word()),
        };
        if op.is_observed() {
            // SAFETY: no other thread has this index.
            unsafe { found.write(index, value) };
        }
    }
}

impl Program {
    pub fn new(expected: Verdict, layout: Layout, threads: &[&[Op]], outcome: &[u32]) -> Self {
        let threads = threads.iter().map(|ops| ops.to_vec()).collect();
        Self { expected, layout, threads, outcome: outcome.to_vec() }
    }

    /// The instructions of all threads, with each one's filled up to `part`.
    pub fn padded(&self, part: usize) -> Vec<Op> {
        let padded = |ops: &Vec<Op>| [&ops[..], &vec![Op::Rest; part - ops.len()]].concat();
        self.threads.iter().flat_map(padded).collect()
    }

    /// The number of its blocks, and of the threads in each.
    pub fn shape(&self) -> (u32, u32) {
        let threads = self.threads.len() as u32;
        match self.layout {
            Layout::Apart => (threads, 1),
            Layout::Pairs => (threads / 2, 2),
            Layout::Together | Layout::Shared => (1, threads),
        }
    }

    /// What the checker says of the outcome.
    pub fn verdict(&self) -> Result<Verdict> {
        let simulation = Simulation::new().checked().resident_blocks(4).step_limit(1_000_000);
        let device = Device::simulated_with(simulation);
        let ops = self.padded(self.threads.iter().map(Vec::len).max().unwrap_or(0));
        let (blocks, block_threads) = self.shape();
        let options = LaunchOptions::new().blocks(blocks).block_threads(block_threads);
        let program = Buffer::from_slice(&device, &ops)?;
        let mut found = Buffer::zeroed(&device, ops.len())?;

        let mut verdict = Verdict::Forbidden;
        for _ in 0..RUNS {
            let mut words = Buffer::zeroed(&device, WORDS)?;
            let args = (self.layout, program.view(), words.atomic_view(), found.output());
            match device.launch_with(options, interpret, args) {
                Err(Error::Simulator { fault, .. }) if fault.kind == FaultKind::DataRace => {
                    return Ok(Verdict::Race);
                }
                launch => launch?,
            };
            let values = ops.iter().zip(found.to_vec()?).filter(|(op, _)| op.is_observed());
            if values.map(|(_, value)| value).eq(self.outcome.iter().copied()) {
                verdict = Verdict::Allowed;
            }
        }
        Ok(verdict)
    }
}
