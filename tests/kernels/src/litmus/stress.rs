//! Runs many instances of a litmus program at once, while other blocks load the memory system.

use interwarp_gpu::atomic::Relaxed;
use interwarp_gpu::atomic::Scope::{Block, Device};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, block, grid, kernel, shared};

use super::{Layout, Memory, Op, WORDS};

/// The instructions of each thread.
pub const SLOTS: usize = 4;
/// The instances that a team of blocks runs in each round.
pub const INSTANCES: u32 = 64;
/// The words in a cache line.
pub const LINE: u32 = 32;

/// The settings of one launch.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Plan {
    /// Where the program's words are.
    pub layout: Layout,
    /// The blocks that one instance spans, which make a team.
    pub members: u32,
    /// The number of teams. The blocks after theirs make the stress.
    pub teams: u32,
    /// How many times each team runs its instances, on fresh words.
    pub rounds: u32,
    /// Whether an instance's threads in one block are lanes of one warp.
    pub same_warp: bool,
    /// The distance between the same word of neighbouring instances.
    pub stride: u32,
    /// A bit for each word that all threads first pull into their caches.
    pub planted: u32,
    /// A warp dawdles before it starts, for up to this many steps. It is one below a power of two.
    pub jitter: u32,
}

impl Plan {
    /// The instances of the whole launch.
    #[inline(always)]
    pub fn runs(self) -> u32 {
        self.teams * self.rounds * INSTANCES
    }
}

/// All of it starts at zero.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Arena<'a> {
    /// For each word and then for a score, `runs * stride` elements.
    pub words: AtomicView<'a, u32>,
    /// A line for each team, where its blocks meet.
    pub gates: AtomicView<'a, u32>,
    /// What the stress hits: a power of two of lines.
    pub scratch: AtomicView<'a, u32>,
    /// The instances that have ended, and those of them with the outcome.
    pub tally: AtomicView<'a, u32>,
}

shared! {
    fn tile() -> [u32; WORDS * INSTANCES as usize];
}

/// `ops` has [`SLOTS`] instructions for each thread, and `outcome` what each is to
/// return. A block has [`INSTANCES`] times a program's threads per block, and the
/// launch is cooperative.
#[kernel]
pub fn litmus(plan: Plan, ops: View<'_, Op>, outcome: View<'_, u32>, arena: Arena<'_>) {
    let block = grid::block_index()[0];
    if block >= plan.teams * plan.members {
        return stress(arena, plan.runs());
    }
    let (team, member) = (block % plan.teams, block / plan.teams);
    let (rank, roles) = (block::rank(), block::threads() / INSTANCES);
    let (role, instance) = match plan.same_warp {
        true => (rank % roles, rank / roles),
        false => (rank / INSTANCES, rank % INSTANCES),
    };
    let first = (member * roles + role) as usize * SLOTS;
    let (ops, outcome) = (ops.slice(first..first + SLOTS), outcome.slice(first..first + SLOTS));
    let ops = [ops.get(0), ops.get(1), ops.get(2), ops.get(3)];

    let (gate, mut ended, mut seen) = (arena.gates.at((team * LINE) as usize), 0, 0);
    for round in 0..plan.rounds {
        let run = (round * plan.teams + team) * INSTANCES + instance;
        let global = |word: usize| ((word as u32 * plan.runs() + run) * plan.stride) as usize;
        let local = |word: usize| word * INSTANCES as usize + instance as usize;

        block::sync();
        for word in 0..WORDS {
            tile().at(local(word)).store(0, Relaxed, Block);
            if plan.planted >> word & 1 == 1 {
                assert!(arena.words.at(global(word)).load(Relaxed, Block) == 0);
            }
        }
        // An acquire here would drop the planted lines.
        block::sync();
        if rank == 0 {
            gate.fetch_add(1, Relaxed, Device);
            while gate.load(Relaxed, Device) < (round + 1) * plan.members {}
        }
        block::sync();
        let mut steps = scramble(round << 20 | block << 5 | rank >> 5) & plan.jitter;
        while steps > 0 {
            // The value is small, but the step has to wait for it.
            steps -= 1 - (tile().at(local(0)).load(Relaxed, Block) >> 31);
        }

        let found = match plan.layout {
            Layout::Shared => perform(ops, tile(), local),
            _ => perform(ops, arena.words, global),
        };

        // The low half of the score counts the threads, and the high half those that agree.
        let agrees = (0..SLOTS).fold(true, |all, slot| all & (found[slot] == outcome.get(slot)));
        let points = 1 | u32::from(agrees) << 16;
        let score = arena.words.at(global(WORDS)).fetch_add(points, Relaxed, Device) + points;
        ended += u32::from(score & 0xffff == plan.members * roles);
        seen += u32::from(score >> 16 == plan.members * roles);
    }
    arena.tally.at(1).fetch_add(seen, Relaxed, Device);
    arena.tally.at(0).fetch_add(ended, Relaxed, Device);
}

/// Unrolled, so that no instruction waits for what an earlier one has loaded.
#[inline(always)]
fn perform(ops: [Op; SLOTS], memory: impl Memory, place: impl Fn(usize) -> usize) -> [u32; SLOTS] {
    let [a, b, c, d] = ops.map(|op| (op, place(op.word())));
    [
        a.0.perform(memory, a.1),
        b.0.perform(memory, b.1),
        c.0.perform(memory, c.1),
        d.0.perform(memory, d.1),
    ]
}

/// Each warp writes and reads random lines, until all instances have ended.
#[inline(always)]
fn stress(Arena { scratch, tally, .. }: Arena<'_>, runs: u32) {
    let (mut state, lane) = (grid::rank() as u32 / 32, block::rank() % 32);
    for step in 0u32.. {
        if step % 16 == 0 && tally.at(0).load(Relaxed, Device) == runs {
            break;
        }
        state = scramble(state ^ step);
        let word = |bits: u32| scratch.at((bits << 5 | lane) as usize & (scratch.len() - 1));
        word(state).store(step, Relaxed, Device);
        // Using the value keeps the warp from running ahead without bound.
        assert!(word(state >> 12).load(Relaxed, Device) != u32::MAX);
    }
}

#[inline(always)]
fn scramble(bits: u32) -> u32 {
    let mixed = bits.wrapping_mul(0x9e37_79b9);
    mixed ^ mixed >> 16
}
