//! Forests of tasks, and the record of which have run.

use anyhow::Result;
use fastrand::Rng;
use interwarp::{Buffer, LaunchOptions, RunReport, Scheduler};
use interwarp_test_kernels::scheduler::forest::{Forest, Job, Manner, run_forest};
use interwarp_test_kernels::scheduler::spans::{Call, Span, Spans, run_spans};

use crate::harness::Case;
use crate::support::assert_same;

/// Threads that run their newest task first, and reserve for all its children at once.
pub const PLAIN: Manner = Manner {
    are_warps: false,
    oldest_first: false,
    yields: false,
    batch: u32::MAX,
    excess: 0,
    cancel_at: u32::MAX,
    delay: 0,
};

/// Both kinds of worker in both orders.
pub fn all_workers() -> [Manner; 4] {
    [0, 1, 2, 3].map(|n| Manner { are_warps: n & 1 != 0, oldest_first: n & 2 != 0, ..PLAIN })
}

pub struct Tasks {
    seeds: u32,
    children: Buffer<u32>,
    letters: Buffer<u32>,
    runs: Buffer<u32>,
    begun: Buffer<u32>,
}

impl Tasks {
    /// `len` tasks. Each in turn gets up to `degree` children, while tasks are left.
    pub fn new(
        case: &Case,
        seeds: u32,
        len: u32,
        mut degree: impl FnMut(u32) -> u32,
    ) -> Result<Self> {
        let mut children = vec![seeds];
        for task in 0..len {
            // The next task needs a parent.
            let end = children[task as usize].saturating_add(degree(task)).max(task + 2);
            children.push(end.min(len));
        }
        let letters: Vec<_> = (0..len).map(|task| u32::from(task < seeds)).collect();
        Ok(Self {
            seeds,
            children: case.upload(&children)?,
            letters: case.upload(&letters)?,
            runs: case.zeroed(len as usize)?,
            begun: case.zeroed(1)?,
        })
    }

    pub fn chain(case: &Case, len: u32) -> Result<Self> {
        Self::new(case, 1, len, |_| 1)
    }

    pub fn star(case: &Case, leaves: u32) -> Result<Self> {
        Self::new(case, 1, 1 + leaves, |_| leaves)
    }

    /// Mostly leaves and small families, with a few large ones.
    pub fn random(case: &Case, rng: &mut Rng, len: u32) -> Result<Self> {
        let seeds = rng.u32(1..=len.min(70));
        Self::new(case, seeds, len, |_| match rng.u32(..100) {
            0 => rng.u32(..200),
            1..40 => rng.u32(..8),
            _ => 0,
        })
    }

    pub fn seed(&self, scheduler: &mut Scheduler<Job>) -> Result<()> {
        Ok(scheduler.seed(&(0..self.seeds).map(Job::Start).collect::<Vec<_>>())?)
    }

    /// Runs what the scheduler holds.
    pub fn resume(
        &mut self,
        scheduler: &mut Scheduler<Job>,
        options: LaunchOptions,
        manner: Manner,
    ) -> interwarp::Result<RunReport> {
        scheduler.run_with(options, run_forest, self.forest(manner))
    }

    fn forest(&mut self, manner: Manner) -> Forest<'_> {
        Forest {
            children: self.children.view(),
            letters: self.letters.output(),
            runs: self.runs.atomic_view(),
            begun: self.begun.atomic_view(),
            manner,
        }
    }

    /// Runs the spans that the scheduler holds. Also returns each node's place in their order.
    pub fn resume_as_spans(
        &mut self,
        scheduler: &mut Scheduler<Span>,
        options: LaunchOptions,
        (call, manner): (Call, Manner),
        priorities: &[f64],
    ) -> interwarp::Result<(RunReport, Vec<u32>)> {
        let priorities = Buffer::from_slice(self.runs.device(), priorities)?;
        let mut places = Buffer::zeroed(self.runs.device(), self.runs.len())?;
        let (forest, priorities) = (self.forest(manner), priorities.view());
        let spans = Spans { forest, priorities, places: places.atomic_view(), call };
        Ok((scheduler.run_with(options, run_spans, spans)?, places.to_vec()?))
    }

    /// Seeds and runs them as spans, and checks that each ran exactly once, after its parent.
    pub fn run_as_spans(
        mut self,
        scheduler: &mut Scheduler<Span>,
        options: LaunchOptions,
        how: (Call, Manner),
        priorities: &[f64],
    ) -> Result<(RunReport, Vec<u32>)> {
        scheduler.seed(&[Span { start: 0, end: self.seeds, priority: 0.0 }])?;
        let outcome = self.resume_as_spans(scheduler, options, how, priorities)?;
        self.assert_all_ran(how.1).map(|()| outcome)
    }

    /// Seeds and runs them, and checks that each ran exactly once, after its parent.
    pub fn run(
        mut self,
        scheduler: &mut Scheduler<Job>,
        options: LaunchOptions,
        manner: Manner,
    ) -> Result<RunReport> {
        self.seed(scheduler)?;
        let report = self.resume(scheduler, options, manner)?;
        self.assert_all_ran(manner)?;
        assert_eq!(report.tasks(), self.runs.len() as u64, "the count of tasks, {manner:?}");
        assert!(!report.is_cancelled());
        Ok(report)
    }

    pub fn runs(&self) -> Result<Vec<u32>> {
        Ok(self.runs.to_vec()?)
    }

    pub fn assert_all_ran(&self, manner: Manner) -> Result<()> {
        assert_same(&self.runs()?, &vec![1; self.runs.len()], ("the runs", manner));
        assert_eq!(self.begun.to_vec()?, [self.runs.len() as u32], "the sum of the states");
        Ok(())
    }
}

/// The default grid on a GPU. On the simulator small warps share sooner, and take fewer steps.
pub fn usual(case: &Case) -> LaunchOptions {
    case.size(LaunchOptions::new().block_threads(4), LaunchOptions::new())
}
