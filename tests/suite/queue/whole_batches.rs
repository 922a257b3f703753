//! The queue whose batches move as units.

use std::fmt::Debug;

use anyhow::Result;
use fastrand::Rng;
use interwarp::gpu::queue::{BatchQueueView, WholeBlock};
use interwarp::gpu::{Kernel, block, kernel};
use interwarp::{BatchQueue, Error, FaultKind, Grid, LaunchOptions};
use interwarp_test_kernels::batch_queue::{
    Padded, Placed, Turn, Turns, batch_queue_by_blocks, batch_queue_by_warps,
};
use interwarp_test_kernels::history::{Clock, Interval};
use interwarp_test_kernels::queue::Op;

use super::audit::push_or_pop;
use super::linearizability::{self, Event};
use super::wraps::{LAP_WRAP, start_at};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, block_threads, exactly, sorted};
use crate::wraps::Words;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        40,
        tests![random_calls_are_linearizable<u32, Padded>, a_crowd_loses_nothing<u32, Padded>],
    );
    suite.everywhere(2, tests![the_tickets_and_the_cursor_wrap<u32, Padded>]);
    suite.everywhere(
        1,
        tests![the_host_keeps_the_order_and_the_capacity, sizes_past_the_limits_are_refused],
    );
    suite.simulator(2, tests![a_frozen_warp_stops_nobody, a_frozen_warp_lets_a_tiny_queue_answer]);
    suite.simulator(1, tests![races_take_the_slow_paths, a_team_that_breaks_the_rules_is_stopped]);
}

/// An item type, and the kernel for it.
trait Shipped: Placed + Debug {
    /// The items that a member pushes, and the most members of a team.
    const EACH: usize;
    const TEAM: usize;

    fn kernel() -> impl for<'a, 'b> Kernel<(BatchQueueView<'a, Self>, Turns<'b>)> + Copy;
}

impl Shipped for u32 {
    const EACH: usize = 4;
    const TEAM: usize = 1024;

    fn kernel() -> impl for<'a, 'b> Kernel<(BatchQueueView<'a, Self>, Turns<'b>)> + Copy {
        batch_queue_by_blocks
    }
}

impl Shipped for Padded {
    const EACH: usize = 3;
    const TEAM: usize = 32;

    fn kernel() -> impl for<'a, 'b> Kernel<(BatchQueueView<'a, Self>, Turns<'b>)> + Copy {
        batch_queue_by_warps
    }
}

/// A queue, and all that has happened to its batches.
struct Ledger<'a, T> {
    case: &'a Case,
    queue: BatchQueue<T>,
    rng: Rng,
    /// The length of each batch, by its number.
    lens: Vec<u32>,
    /// The time, if the history is to be checked for linearizability.
    now: Option<u32>,
    history: Vec<(Event, Interval)>,
}

impl<'a, T: Shipped> Ledger<'a, T> {
    fn new(case: &'a Case, capacity: usize, batch_len: usize, is_timed: bool) -> Result<Self> {
        let queue = BatchQueue::with_capacity(&case.device, capacity, batch_len)?;
        Ok(Self {
            case,
            queue,
            rng: case.rng(),
            lens: vec![],
            now: is_timed.then_some(0),
            history: vec![],
        })
    }

    /// Runs what `plan` gives for each round and team. Returns how many calls failed.
    fn run(
        &mut self,
        grid: Grid,
        rounds: usize,
        mut plan: impl FnMut(usize, usize) -> Op,
    ) -> Result<usize> {
        let block = vec![(); block_threads(grid)];
        let teams = Vec::from_iter(block.chunks(T::TEAM).map(<[()]>::len)).repeat(grid.blocks());
        let calls = || {
            (0..rounds).flat_map(|round| {
                teams.iter().enumerate().map(move |(team, &size)| (round, team, size))
            })
        };
        let mut turns = Vec::new();
        for (round, team, size) in calls() {
            let longest = self.queue.batch_len().min(size * T::EACH) as u32;
            let batch = [self.lens.len() as u32, self.rng.u32(1..=2 * longest).min(longest)];
            self.lens.push(batch[1]);
            let turn =
                Turn { op: plan(round, team), succeeded: false, batch, time: Interval::default() };
            turns.extend(vec![turn; size]);
        }
        let (mut turns, mut clock) =
            (self.case.upload(&turns)?, self.case.upload(self.now.as_slice())?);
        let script = Turns { turns: turns.output(), clock: Clock(clock.atomic_view()) };
        self.case.device.launch_with(exactly(grid), T::kernel(), (self.queue.view(), script))?;
        self.now = clock.to_vec()?.pop();

        let (turns, before) = (turns.to_vec()?, self.history.len());
        let mut turns = &turns[..];
        calls().for_each(|(.., size)| self.record(turns.split_off(..size).expect("a turn each")));
        Ok(self.history[before..]
            .iter()
            .filter(|it| matches!(it.0, Event::Full | Event::Empty))
            .count())
    }

    /// A call is a barrier, so it lasts from its last member's start to its first member's end.
    fn record(&mut self, members: &[Turn]) {
        let Turn { op, succeeded, batch: [number, _], .. } = members[0];
        assert!(members.iter().all(|turn| turn.succeeded == succeeded), "the members disagree");
        let event = match (op, succeeded) {
            (Op::Push, true) => Event::Pushed(number),
            (Op::Push, false) => Event::Full,
            (Op::Pop, true) => Event::Popped(number),
            (Op::Pop, false) => Event::Empty,
            _ => return,
        };
        if let Event::Popped(number) = event {
            let got =
                members.iter().filter(|turn| turn.batch[0] == number).map(|turn| turn.batch[1]);
            assert_eq!(
                got.sum::<u32>(),
                self.lens[number as usize],
                "the length of batch {number}"
            );
        }
        let times = || members.iter().map(|turn| turn.time);
        let (start, end) = (times().map(|it| it.start).max(), times().map(|it| it.end).min());
        self.history.push((event, Interval { start: start.unwrap_or(0), end: end.unwrap_or(0) }));
    }

    /// Drains the queue from the host, and checks its whole history.
    fn close(mut self) -> Result<()> {
        let (batches, items) = (self.queue.len()?, self.queue.pop(usize::MAX)?);
        let left = Vec::from_iter(items.chunk_by(|a, b| a.batch() == b.batch()));
        assert_eq!(left.len(), batches, "the length");
        for (start, items) in (self.now.unwrap_or(0)..).step_by(2).zip(left) {
            let number = items[0].batch();
            let expected = (0..self.lens[number as usize]).map(|place| T::at(number, place));
            assert_same(items, &Vec::from_iter(expected), number);
            self.history.push((Event::Popped(number), Interval { start, end: start + 1 }));
        }
        if self.now.is_some() {
            return linearizability::check(&self.history, self.queue.capacity());
        }
        let events = || self.history.iter().map(|it| it.0);
        let pushed =
            events().filter_map(|it| if let Event::Pushed(n) = it { Some(n) } else { None });
        let popped =
            events().filter_map(|it| if let Event::Popped(n) = it { Some(n) } else { None });
        assert_same(&sorted(popped), &sorted(pushed), "the popped batches, sorted");
        Ok(())
    }
}

/// Pushes and pops at random, on a queue that is often full and often empty.
fn shuffle<T: Shipped>(case: &Case, is_timed: bool) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 8) {
        let threads = case.size([1, 2, 5, 3], [1, 64, 96, 256])[rng.usize(..4)];
        let grid = case.grid(T::kernel(), case.size(4, 300), threads)?;
        let batch_len = rng.usize(1..=T::TEAM.min(threads as usize) * T::EACH);
        let capacity = case.size([0, 1, 2, 5], [1, 7, 200, 5000])[rng.usize(..4)];
        let mut ledger = Ledger::<T>::new(case, capacity, batch_len, is_timed)?;
        ledger.run(grid, 24, |_, _| push_or_pop(rng.bool()))?;
        ledger.close()?;
    }
    Ok(())
}

fn random_calls_are_linearizable<T: Shipped>(case: &Case) -> Result<()> {
    shuffle::<T>(case, true)
}

/// With no clock, only the queue orders the boxes.
fn a_crowd_loses_nothing<T: Shipped>(case: &Case) -> Result<()> {
    shuffle::<T>(case, false)
}

fn the_tickets_and_the_cursor_wrap<T: Shipped>(case: &Case) -> Result<()> {
    let grid = case.grid(T::kernel(), case.size(3, 100), 2)?;
    for point in [LAP_WRAP, |_| 1 << 32] {
        let mut ledger = Ledger::<T>::new(case, grid.blocks(), 5, true)?;
        let [labels, boxes] = [0, 2].map(|nth| Words::of(case, ledger.queue.view(), nth));
        let has_passed = start_at(labels, 1, point, 2)?;
        let mut counters = [0u64; 161];
        counters[160] = (1 << 32) - 2;
        boxes.write(&counters)?;
        assert_eq!(ledger.run(grid, 8, |round, _| push_or_pop(round % 2 == 0))?, 0);
        assert!(has_passed()? && boxes.read::<u64>()?[160] > 1 << 32);
        ledger.close()?;
    }
    Ok(())
}

fn the_host_keeps_the_order_and_the_capacity(case: &Case) -> Result<()> {
    let (capacity, batch_len) = case.size((9, 7), (5000, 1001));
    let mut queue = BatchQueue::with_capacity(&case.device, capacity, batch_len)?;
    let items = Vec::from_iter((0..capacity * batch_len).map(|n| [n as u8, (n >> 8) as u8, 7]));
    for _ in 0..3 {
        queue.push(&items[..2 * batch_len + 1])?;
        queue.push(&items[..0])?;
        let accepted = (capacity - 3) * batch_len;
        assert_error!(queue.push(&case.upload(&items)?), Error::QueueFull { accepted: a, .. } if *a == accepted);
        assert_eq!((queue.len()?, queue.pop(0)?.len()), (capacity, 0));
        assert_same(
            &queue.pop(4)?,
            &[&items[..2 * batch_len + 1], &items[..batch_len]].concat(),
            "4 batches",
        );
        assert_same(&queue.pop(usize::MAX)?, &items[batch_len..accepted], "the rest");
    }
    queue.push(&items)?;
    queue.clear()?;
    queue.push(&items)?;
    assert_same(&queue.pop_on_device(capacity)?.to_vec()?, &items, "after a clear");
    assert!(queue.is_empty()?);
    Ok(())
}

fn sizes_past_the_limits_are_refused(case: &Case) -> Result<()> {
    let make = |capacity, len| BatchQueue::<u8>::with_capacity(&case.device, capacity, len);
    assert_error!(make(1, (1 << 15) + 1), Error::TooLarge { .. }, "batch length");
    assert_error!(make((1 << 20) + 1, 1000), Error::TooLarge { .. }, "capacity");
    assert_error!(make(usize::MAX, 1), Error::TooLarge { .. }, "capacity");
    assert_error!(make(0, 0)?.push(&[1]), Error::QueueFull { accepted: 0, .. });
    let (mut longest, items) = (make(1, 1 << 15)?, vec![3; 1 << 15]);
    longest.push(&items)?;
    assert_same(&longest.pop(1)?, &items, "the longest batch");
    Ok(())
}

/// A warp of two lanes is stopped at each of its steps, while two others take the ring round.
fn sweep(case: &Case, capacity: usize) -> Result<()> {
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 2, 1, |case| {
        let mut ledger = Ledger::<Padded>::new(case, capacity, 4, true)?;
        let grid = case.grid(Padded::kernel(), 1, FIRST_VICTIM + 2)?;
        let plan = |round, team| {
            if team < 2 || round < 2 { push_or_pop(round % 2 == 0) } else { Op::Rest }
        };
        let failed = ledger.run(grid, 10, plan)?;
        assert!(capacity < 3 || failed == 0, "with a place for each, {failed} calls failed");
        ledger.close()
    })
}

fn a_frozen_warp_stops_nobody(case: &Case) -> Result<()> {
    sweep(case, 3)
}

fn a_frozen_warp_lets_a_tiny_queue_answer(case: &Case) -> Result<()> {
    sweep(case, 1)
}

fn races_take_the_slow_paths(case: &Case) -> Result<()> {
    let (case, mut rng) = (&case.resimulated(|it| it.resident_blocks(8)), case.rng());
    let is_rare = |name| case.counter(name) < 5;
    let missing = || {
        ["batch_queue.box_in_use", "queue.push.retry", "queue.pop.retry"]
            .into_iter()
            .find(|it| is_rare(*it))
    };
    for _ in (0..2000).take_while(|_| missing().is_some()) {
        let mut ledger = Ledger::<u32>::new(case, 3, 4, true)?;
        ledger.run(case.grid(u32::kernel(), 8, 1)?, 30, |_, _| push_or_pop(rng.bool()))?;
        ledger.close()?;
    }
    assert_eq!(missing(), None, "a path hardly ran");
    Ok(())
}

#[kernel]
fn break_a_rule(queue: BatchQueueView<'_, u32>, rule: u32) {
    _ = match rule {
        0 => queue.try_push(WholeBlock, [0; 4], 6),
        1 => queue.try_push(WholeBlock, [0; 2], 5),
        2 => queue.try_push(WholeBlock, [0; 2], 1 + block::rank()),
        3 => queue.try_pop::<2>(WholeBlock).map_or(Ok(()), |_| unreachable!()),
        _ => queue.try_push(WholeBlock, [0; 2], 0),
    };
}

fn a_team_that_breaks_the_rules_is_stopped(case: &Case) -> Result<()> {
    let mut queue = BatchQueue::with_capacity(&case.device, 2, 5)?;
    let options = LaunchOptions::new().blocks(1).block_threads(2);
    for (rule, words) in
        (0..).zip(["longer than", "longer than", "different arguments", "fewer items"])
    {
        let outcome = case.device.launch_with(options, break_a_rule, (queue.view(), rule));
        assert_error!(outcome, Error::Simulator { fault, .. } if fault.kind == FaultKind::Panic, words);
        assert_error!(queue.len(), Error::Poisoned);
        queue.clear()?;
    }
    case.device.launch_with(options, break_a_rule, (queue.view(), 4))?;
    assert!(queue.is_empty()?, "a batch of no items was added");
    Ok(())
}
