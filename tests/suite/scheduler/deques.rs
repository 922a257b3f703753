//! The work-stealing deque, owned by warps and by blocks.

use std::collections::VecDeque;

use anyhow::Result;
use interwarp::gpu::atomic::{Relaxed, Scope::Device};
use interwarp::gpu::queue::WholeBlock;
use interwarp::gpu::scheduler::DequesView;
use interwarp::gpu::{AtomicView, grid, kernel};
use interwarp::{Deques, Error, Grid, LaunchOptions};
use interwarp_test_kernels::queue::Task;
use interwarp_test_kernels::scheduler::deques::{Call, Move, deque_moves};

use crate::freeze;
use crate::harness::{Case, Suite};
use crate::queue::Cargo;
use crate::support::{assert_error, assert_same, block_threads, exactly, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(12, tests![one_team_sees_a_plain_deque, a_crowd_loses_nothing]);
    suite.everywhere(300, tests![owner_and_thieves_race_for_the_last_item]);
    suite.everywhere(
        1,
        tests![
            every_block_pushes_steals_and_pops,
            a_deque_has_one_owner_at_a_time,
            sizes_at_the_limits
        ],
    );
    suite.simulator(10, tests![ownership_passes_between_running_blocks]);
    suite.simulator(1, tests![a_frozen_team_stops_no_other]);
}

/// Deques, their teams, and every item that has gone in or come out.
struct Table<'a> {
    case: &'a Case,
    deques: Deques<Task>,
    grid: Grid,
    by_blocks: bool,
    next_number: u32,
    pushed: Vec<u32>,
    taken: Vec<u32>,
}

impl<'a> Table<'a> {
    /// It has one spare deque, which no team owns.
    fn new(
        case: &'a Case,
        [blocks, threads]: [u32; 2],
        by_blocks: bool,
        capacity: usize,
    ) -> Result<Self> {
        let teams = blocks * if by_blocks { 1 } else { threads.div_ceil(32) };
        let deques = Deques::new(&case.device, teams as usize + 1, capacity)?;
        let (grid, pushed, taken) = (case.grid(deque_moves, blocks, threads)?, vec![], vec![]);
        Ok(Self { case, deques, grid, by_blocks, next_number: 0, pushed, taken })
    }

    fn teams(&self) -> usize {
        self.deques.view().count() - 1
    }

    /// `plan` gives a team's call and victim in a round, and `takes_part` a member's part.
    fn run(
        &mut self,
        rounds: usize,
        mut plan: impl FnMut(usize, usize) -> (Call, usize),
        mut takes_part: impl FnMut(usize) -> bool,
    ) -> Result<Vec<Move>> {
        let (mut moves, threads) = (Vec::new(), block_threads(self.grid));
        for round in 0..rounds {
            let (mut teams, mut chosen) = (0.., (Call::Pop, 0));
            for thread in 0..self.grid.threads() {
                let member = thread % threads % if self.by_blocks { threads } else { 32 };
                if member == 0 {
                    chosen = plan(round, teams.next().expect("the range has no end"));
                }
                let (call, victim, item) =
                    (chosen.0, chosen.1 as u32, Task::numbered(self.next_number));
                moves.push(Move {
                    call,
                    takes_part: takes_part(member),
                    succeeded: false,
                    victim,
                    item,
                });
                self.next_number += 1;
            }
        }
        let mut moves = self.case.upload(&moves)?;
        let args = (self.deques.view(), moves.output(), self.by_blocks.into());
        self.case.device.launch_with(exactly(self.grid), deque_moves, args)?;
        let moves = moves.to_vec()?;
        for step in moves.iter().filter(|step| step.succeeded) {
            assert_eq!(step.item, Task::numbered(step.item.number()), "a torn item");
            match step.call {
                Call::Push => self.pushed.extend(step.takes_part.then_some(step.item.number())),
                Call::Pop | Call::Steal | Call::StealHalf => self.taken.push(step.item.number()),
                Call::Own => {}
            }
        }
        Ok(moves)
    }

    /// Empties the deques, and checks that every item came out once.
    fn close(mut self) -> Result<()> {
        while self.run(2, |_, _| (Call::Pop, 0), |_| true)?.iter().any(|step| step.succeeded) {}
        assert_same(&sorted(self.taken), &sorted(self.pushed), "the items taken, sorted");
        Ok(())
    }
}

const CALLS: [Call; 6] =
    [Call::Push, Call::Push, Call::Push, Call::Pop, Call::Steal, Call::StealHalf];

fn one_team_sees_a_plain_deque(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for (threads, by_blocks) in [(1, false), (5, false), (32, false), (3, true), (40, true)] {
        let capacity = rng.usize(1..=3 * threads);
        let mut table = Table::new(case, [1, threads as u32], by_blocks, capacity)?;
        let mut calls: Vec<_> = (0..24).map(|_| CALLS[rng.usize(..6)]).collect();
        // No barrier would part two rounds of lone steals.
        calls.dedup_by(|a, b| a == b && *a == Call::Steal);
        let moves = table.run(calls.len(), |round, _| (calls[round], 0), |_| rng.u32(..3) != 0)?;
        let mut model = VecDeque::new();
        for round in moves.chunks(threads) {
            let parts = round.iter().filter(|step| step.takes_part);
            let mut found: Vec<_> = round.iter().filter(|s| s.succeeded).map(|s| s.item).collect();
            let mut expected: Vec<_> = match round[0].call {
                Call::Push => {
                    let fits = model.len() + parts.clone().count() <= capacity;
                    model.extend(parts.filter(|_| fits).map(|step| step.item));
                    round.iter().filter(|_| fits).map(|step| step.item).collect()
                }
                Call::Pop => (0..threads).map_while(|_| model.pop_back()).collect(),
                Call::StealHalf => model.drain(..model.len().div_ceil(2).min(threads)).collect(),
                _ => parts.map_while(|_| model.pop_front()).collect(),
            };
            if round[0].call == Call::Steal {
                // Lone thieves come in any order.
                found.sort_by_key(|item| item.number());
                expected.sort_by_key(|item| item.number());
            }
            assert_same(&found, &expected, (round[0].call, threads, by_blocks));
        }
        table.close()?;
    }
    Ok(())
}

fn a_crowd_loses_nothing(case: &Case) -> Result<()> {
    for by_blocks in [false, true] {
        let (mut rng, mut parts) = (case.rng(), case.rng());
        let shape = case.size([3, 34], [200, 100]);
        let mut table = Table::new(case, shape, by_blocks, shape[1] as usize + 7)?;
        let teams = table.teams();
        let plan = |_, _| (CALLS[rng.usize(..6)], rng.usize(..teams.min(8)));
        table.run(case.size(8, 30), plan, |_| parts.bool())?;
        assert!(!table.taken.is_empty());
        table.close()?;
    }
    Ok(())
}

/// The program of `hazard.rs` at full occupancy: each thread pushes twice on its block's
/// deque, steals from the next block's, and pops.
fn every_block_pushes_steals_and_pops(case: &Case) -> Result<()> {
    let grid = case.full_grid(deque_moves)?;
    let (blocks, threads) = (grid.blocks(), block_threads(grid));
    let mut table = Table::new(case, [blocks as u32, threads as u32], true, 2 * threads)?;
    let calls = [Call::Push, Call::Push, Call::Steal, Call::Pop, Call::Pop];
    let moves =
        table.run(calls.len(), |round, team| (calls[round], (team + 1) % blocks), |_| true)?;
    assert!(moves.iter().any(|step| step.call == Call::Steal && step.succeeded), "none stole");
    assert_eq!([table.pushed.len(), table.taken.len()], [2 * grid.threads(); 2]);
    table.close()
}

/// The owner pushes one item and pops, again and again, while all others steal.
fn owner_and_thieves_race_for_the_last_item(case: &Case) -> Result<()> {
    let shape = case.size([3, 1 + case.seed as u32 % 2], [16, 2]);
    let mut table = Table::new(case, shape, case.seed % 4 < 2, 1 + case.seed as usize % 3)?;
    let plan = |round, team: usize| match team {
        0 => ([Call::Push, Call::Pop][round % 2], 0),
        _ => ([Call::Steal, Call::StealHalf][team % 2], 0),
    };
    let moves = table.run(case.size(30, 20_000), plan, |member| member == 0)?;
    assert_eq!(table.taken.len(), table.pushed.len(), "a pop left an item behind");
    if !case.device.is_simulated() {
        let wins = |call| moves.iter().any(|step| step.call == call && step.succeeded);
        assert!(wins(Call::Pop) && wins(Call::Steal), "there was no race");
    }
    table.close()
}

fn a_deque_has_one_owner_at_a_time(case: &Case) -> Result<()> {
    for by_blocks in [false, true] {
        let mut table = Table::new(case, [1, 5], by_blocks, 4)?;
        // Its own deque, then the spare one twice. The second launch owns them anew.
        for _ in 0..2 {
            let moves = table.run(3, |round, _| (Call::Own, round.min(1)), |_| true)?;
            let granted: Vec<_> = moves.iter().map(|step| step.succeeded).collect();
            assert_eq!(granted, [[false; 5], [true; 5], [true; 5]].concat());
        }
    }
    Ok(())
}

/// Each block owns the one deque in turn, four times, to swap its item for the one there.
#[kernel]
fn pass_round(deques: DequesView<'_, u32>, tally: AtomicView<'_, u32>) {
    for turn in 0..4 {
        let mut owner = loop {
            if let Some(owner) = deques.owner(0, WholeBlock) {
                break owner;
            }
        };
        if let Some(item) = owner.pop() {
            tally.at(item as usize).fetch_add(1, Relaxed, Device);
        }
        owner.push(Some(4 * grid::block_rank() as u32 + turn)).expect("the deque is empty");
    }
}

fn ownership_passes_between_running_blocks(case: &Case) -> Result<()> {
    let (deques, mut tally) = (Deques::new(&case.device, 1, 1)?, case.zeroed(12)?);
    let options = LaunchOptions::new().blocks(3).block_threads(1);
    case.device.launch_with(options, pass_round, (deques.view(), tally.atomic_view()))?;
    assert_eq!(sorted(tally.to_vec()?), [&[0][..], &[1; 11]].concat(), "only the last is left");
    Ok(())
}

fn sizes_at_the_limits(case: &Case) -> Result<()> {
    let mut table = Table::new(case, [1, 2], true, 0)?;
    let moves = table.run(CALLS.len(), |round, _| (CALLS[round], 0), |_| true)?;
    assert!(moves.iter().all(|step| !step.succeeded), "capacity zero is both full and empty");

    let mut table = Table::new(case, [1, 2], true, 2)?;
    table.run(1, |_, _| (Call::Push, 0), |_| true)?;
    table.deques.clear()?;
    table.pushed.clear();
    table.close()?;

    let new = |count, capacity| Deques::<u64>::new(&case.device, count, capacity);
    assert_eq!(new(0, 5)?.view().count(), 0);
    assert_error!(new(1, (1 << 31) + 1), Error::TooLarge { .. }, "a deque capacity");
    assert_error!(new(usize::MAX, 1), Error::TooLarge { .. });
    Ok(())
}

/// The frozen team is an owner, and a thief of the next team.
fn a_frozen_team_stops_no_other(case: &Case) -> Result<()> {
    freeze::sweep(case, 0..2, 1, |case| {
        let mut table = Table::new(case, [3, 2], true, 3)?;
        let calls = [Call::Push, Call::Steal, Call::Pop, Call::Push, Call::StealHalf];
        table.run(calls.len(), |round, team| (calls[round], (team + 1) % 3), |_| true)?;
        table.close()
    })
}
