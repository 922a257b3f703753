//! Drives a queue, and accounts for every item that goes in or comes out.

use std::fmt::Debug;

use anyhow::Result;
use interwarp::gpu::{Item, Kernel};
use interwarp::{Error, Grid, Queue};
use interwarp_test_kernels::history::{Clock, Interval};
use interwarp_test_kernels::queue::{
    Op, Parcel, Script, Step, Task, queue_parcel, queue_task, queue_u8, queue_u32,
};

use super::linearizability::{self, Event};
use crate::harness::Case;
use crate::support::{assert_same, exactly, sorted};

/// An item type that has a script kernel.
pub trait Cargo: Item + PartialEq + Debug {
    fn kernel() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy;
    /// Every field depends on the number, so a torn item shows. `u8` keeps its low byte.
    fn numbered(number: u32) -> Self;
    fn number(self) -> u32;
}

impl Cargo for u32 {
    fn kernel() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_u32
    }

    fn numbered(number: u32) -> Self {
        number.reverse_bits()
    }

    fn number(self) -> u32 {
        self.reverse_bits()
    }
}

impl Cargo for u8 {
    fn kernel() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_u8
    }

    fn numbered(number: u32) -> Self {
        number as u8
    }

    fn number(self) -> u32 {
        self.into()
    }
}

impl Cargo for Task {
    fn kernel() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_task
    }

    fn numbered(number: u32) -> Self {
        match number % 3 {
            _ if number == 0 => Self::Stop,
            0 => Self::Print(['a', 'é', char::MAX][number as usize / 3 % 3], number),
            kind => Self::Visit { vertex: u64::from(number) * 0x1_0000_0001, urgent: kind == 1 },
        }
    }

    fn number(self) -> u32 {
        match self {
            Self::Stop => 0,
            Self::Visit { vertex, .. } => vertex as u32,
            Self::Print(_, number) => number,
        }
    }
}

impl Cargo for Parcel {
    fn kernel() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_parcel
    }

    fn numbered(number: u32) -> Self {
        const { assert!(size_of::<Self>() == 48) };
        let word = |n: u64| (u64::from(number) + n).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Self {
            tag: number as u8,
            payload: [1, 2, 3, 4].map(word),
            number,
            fragile: number % 2 == 1,
        }
    }

    fn number(self) -> u32 {
        self.number
    }
}

pub fn step<T>(op: Op, item: T) -> Step<T> {
    let time = Interval::default();
    let (second_queue, second_site) = (false, false);
    Step { op, second_queue, second_site, succeeded: false, was_full: false, time, item }
}

/// Runs `steps`, and returns their outcomes. They are timed from `now`, if it is given.
pub fn run_script<T: Cargo>(
    case: &Case,
    grid: Grid,
    queues: [&Queue<T>; 2],
    steps: &[Step<T>],
    now: Option<u32>,
) -> Result<Vec<Step<T>>> {
    let launch =
        |script: Script<'_, T>| case.device.launch_with(exactly(grid), T::kernel(), (script,));
    run_script_by(case, queues, steps, now, launch)
}

fn run_script_by<T: Cargo>(
    case: &Case,
    [first, second]: [&Queue<T>; 2],
    steps: &[Step<T>],
    now: Option<u32>,
    launch: impl FnOnce(Script<'_, T>) -> interwarp::Result<Grid>,
) -> Result<Vec<Step<T>>> {
    let (mut steps, mut clock) = (case.upload(steps)?, case.upload(now.as_slice())?);
    let script = Script {
        first: first.view(),
        second: second.view(),
        steps: steps.output(),
        clock: Clock(clock.atomic_view()),
    };
    launch(script)?;
    Ok(steps.to_vec()?)
}

/// A queue, with all that has happened to it.
pub struct Audit<'a, T> {
    case: &'a Case,
    pub(super) queue: Queue<T>,
    len: usize,
    next_number: u32,
    /// The time, if the history is to be checked for linearizability.
    now: Option<u32>,
    history: Vec<(Event, Interval)>,
    /// Whether some calls are relaxed.
    pub is_relaxed: bool,
}

impl<'a, T: Cargo> Audit<'a, T> {
    /// One that only tallies the items, and leaves kernels to run at full speed.
    pub fn tallied(case: &'a Case, capacity: usize) -> Result<Self> {
        let queue = Queue::with_capacity(&case.device, capacity)?;
        Ok(Self {
            case,
            queue,
            len: 0,
            next_number: 0,
            now: None,
            history: Vec::new(),
            is_relaxed: false,
        })
    }

    /// One that also checks for linearizability. No item may be pushed twice.
    pub fn timed(case: &'a Case, capacity: usize) -> Result<Self> {
        Ok(Self { now: Some(0), ..Self::tallied(case, capacity)? })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn fresh_item(&mut self) -> T {
        self.next_number += 1;
        T::numbered(self.next_number - 1)
    }

    /// A script with a new item for each step. `plan` takes the round and the thread.
    pub fn script(
        &mut self,
        grid: Grid,
        rounds: usize,
        mut plan: impl FnMut(usize, usize) -> Op,
    ) -> Vec<Step<T>> {
        let threads = grid.threads();
        let planned = |index| step(plan(index / threads, index % threads), self.fresh_item());
        (0..rounds * threads).map(planned).collect()
    }

    /// Runs a [`Self::script`], and returns how many of its operations failed.
    pub fn run(
        &mut self,
        grid: Grid,
        rounds: usize,
        plan: impl FnMut(usize, usize) -> Op,
    ) -> Result<usize> {
        let steps = self.script(grid, rounds, plan);
        self.run_steps(grid, &steps)
    }

    pub fn run_steps(&mut self, grid: Grid, steps: &[Step<T>]) -> Result<usize> {
        let steps = run_script(self.case, grid, [&self.queue; 2], steps, self.now)?;
        Ok(self.record(&steps, false))
    }

    /// Runs a script through another kernel than `T`'s own, and returns the outcomes.
    pub fn run_by(
        &mut self,
        steps: &[Step<T>],
        launch: impl FnOnce(Script<'_, T>) -> interwarp::Result<Grid>,
    ) -> Result<Vec<Step<T>>> {
        let steps = run_script_by(self.case, [&self.queue; 2], steps, self.now, launch)?;
        self.record(&steps, false);
        Ok(steps)
    }

    /// Runs a script whose second queue is `other`, which has no history yet.
    pub fn run_beside(&mut self, other: &mut Self, grid: Grid, steps: &[Step<T>]) -> Result<()> {
        let steps = run_script(self.case, grid, [&self.queue, &other.queue], steps, self.now)?;
        self.record(&steps, false);
        other.record(&steps, true);
        other.next_number = self.next_number;
        Ok(())
    }

    fn record(&mut self, steps: &[Step<T>], second_queue: bool) -> usize {
        let (mut pushed, mut popped, mut failed) = (0, 0, 0);
        for step in steps.iter().filter(|step| step.second_queue == second_queue) {
            let (event, count) = match (step.op, step.succeeded) {
                (Op::Push, true) => (Event::Pushed(step.item.number()), &mut pushed),
                (Op::Pop, true) => (intact(step.item), &mut popped),
                (Op::Push, false) => (Event::Full, &mut failed),
                (Op::Pop, false) => (Event::Empty, &mut failed),
                (Op::Rest | Op::PushBack, _) => continue,
            };
            *count += 1;
            self.history.push((event, step.time));
        }
        self.len = (self.len + pushed).checked_sub(popped).expect("more came out than went in");
        self.now = self.now.map(|now| now + 2 * steps.len() as u32);
        failed
    }

    /// Records what the host did, with nothing else in flight.
    fn record_alone(&mut self, event: Event) {
        let start = self.now.unwrap_or(0);
        self.history.push((event, Interval { start, end: start + 1 }));
        self.now = self.now.map(|now| now + 2);
    }

    /// Pushes from the host. Exactly as many as there is room for must go in.
    pub fn push(&mut self, count: usize) -> Result<()> {
        let items: Vec<_> = (0..count).map(|_| self.fresh_item()).collect();
        let accepted = match self.queue.push(&items) {
            Err(Error::QueueFull { accepted, .. }) => accepted,
            result => result.map(|()| count)?,
        };
        assert_eq!(accepted, count.min(self.queue.capacity() - self.len), "the items accepted");
        self.len += accepted;
        items[..accepted].iter().for_each(|item| self.record_alone(Event::Pushed(item.number())));
        Ok(())
    }

    /// Pops from the host. Exactly as many as there are must come out.
    pub fn pop(&mut self, limit: usize) -> Result<()> {
        assert_eq!(self.queue.len()?, self.len, "the length");
        let items = self.queue.pop(limit)?;
        assert_eq!(items.len(), limit.min(self.len), "the items popped");
        self.len -= items.len();
        items.into_iter().for_each(|item| self.record_alone(intact(item)));
        Ok(())
    }

    /// Drains the queue, and checks its whole history.
    pub fn close(mut self) -> Result<()> {
        self.pop(usize::MAX)?;
        if self.now.is_some() {
            let check = if self.is_relaxed {
                linearizability::check_relaxed
            } else {
                linearizability::check
            };
            return check(&self.history, self.queue.capacity());
        }
        let (mut pushed, mut popped) = (Vec::new(), Vec::new());
        for (event, _) in self.history {
            match event {
                Event::Pushed(number) => pushed.push(number),
                Event::Popped(number) => popped.push(number),
                Event::Full | Event::Empty => {}
            }
        }
        assert_same(&sorted(popped), &sorted(pushed), "the popped items, sorted");
        Ok(())
    }
}

fn intact<T: Cargo>(item: T) -> Event {
    assert_eq!(item, T::numbered(item.number()), "a torn item");
    Event::Popped(item.number())
}

pub fn push_or_pop(push: bool) -> Op {
    if push { Op::Push } else { Op::Pop }
}
