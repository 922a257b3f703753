//! A queue whose tickets start just below each point where they, or its laps, wrap.

use anyhow::Result;
use interwarp_test_kernels::queue::Op;

use super::audit::{Audit, push_or_pop};
use super::batches::{Blocks, Boxed, Teams, Warps, shuffle};
use crate::harness::{Case, Suite};
use crate::queue::Cargo;
use crate::wraps::Words;

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![every_call_crosses_every_wrap<Warps, Blocks, Boxed>]);
}

/// The words from one counter to the next, and before the first cell.
const SPACING: usize = 160;
const CELLS_START: usize = 12 * SPACING;
/// Which counters hold tickets: the two of admission, and three for each ring.
const TICKETS: [usize; 8] = [0, 1, 3, 4, 5, 7, 8, 9];
const HEAD: usize = 5 * SPACING;

/// Gives the ticket of a wrap from the number of cells.
type Point = fn(u64) -> u64;

/// Laps start at 1, and a cell keeps 30 bits of one.
pub const LAP_WRAP: Point = |cells| ((1 << 30) - 1) * cells;

const POINTS: [(&str, Point); 5] = [
    ("31 bits of ticket", |_| 1 << 31),
    ("32 bits of ticket", |_| 1 << 32),
    ("63 bits of ticket", |_| 1 << 63),
    ("29 bits of lap", |cells| ((1 << 29) - 1) * cells),
    ("30 bits of lap", LAP_WRAP),
];

/// Makes a new queue as it would be, empty, `short` tickets before `point`. Returns a check
/// that its pops have passed that point.
pub fn start_at<'a>(
    words: Words<'a>,
    rings: usize,
    point: Point,
    short: u64,
) -> Result<impl Fn() -> Result<bool> + 'a> {
    let mut all = words.read::<u64>()?;
    // The boxes of these tests take less room than a ring.
    let cells = 1 << ((all.len() - CELLS_START) / rings).ilog2();
    let (point, start) = (point(cells), point(cells) - short);
    TICKETS.iter().for_each(|counter| all[counter * SPACING] = start);
    for (ring, ticket) in (0..rings).flat_map(|ring| (start - cells..start).map(move |t| (ring, t)))
    {
        let cell = ring * cells as usize + (ticket % cells) as usize;
        all[CELLS_START + cell] = (ticket / cells + 1) << 34;
    }
    words.write(&all)?;
    Ok(move || Ok(words.read::<u64>()?[HEAD] > point))
}

/// Each kind of call gets a queue of its own, so that it is the one to meet the wrap. The
/// history must be linearizable, and the whole capacity must then be there.
fn every_call_crosses_every_wrap<G: Teams>(case: &Case) -> Result<()> {
    let capacity = case.size(9, 3000);
    let grid = |threads| case.grid(G::Item::kernel(), case.size(2, 30), threads);
    let (lanes, warps) = (grid(1)?, grid(case.size(4, 64))?);
    let rings = if size_of::<G::Item>() > 4 { 2 } else { 1 };
    for (turn, (name, point)) in (case.seed..).zip(POINTS) {
        for call in ["lanes", "warps", "batches", "bulk"] {
            let (mut audit, mut rng) = (Audit::<G::Item>::timed(case, capacity)?, case.rng());
            let words = Words::of(case, audit.queue.view(), 0);
            let has_passed = start_at(words, rings, point, 1 + turn % 3)?;
            match call {
                "lanes" => _ = audit.run(lanes, 16, |_, _| push_or_pop(rng.bool()))?,
                "warps" => _ = audit.run(warps, 4, |round, _| [Op::Push, Op::Pop][round % 2])?,
                "batches" => shuffle::<G>(case, &mut audit, warps, 8)?,
                _ => audit.push(capacity).and_then(|()| audit.pop(capacity / 2))?,
            }
            assert!(has_passed()?, "the {call} stopped short of {name}");
            audit.push(capacity)?;
            audit.close()?;
        }
    }
    Ok(())
}
