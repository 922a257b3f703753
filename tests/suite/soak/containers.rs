//! Rounds of mixed queue, map, lock and scheduler operations, with an audit of every item.

use anyhow::Result;
use interwarp::{Buffer, Device, HashMap, LaunchOptions, Mutex, Queue, RunReport, Scheduler};
use interwarp_test_kernels::soak::{
    Event, Payload, Round, SEEDS, guarded, parcel, run_round, seal,
};

use super::rounds::{Findings, Rounds, assert_noticed};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![a_short_soak_finds_nothing]);
    suite.checked(2, tests![a_short_soak_finds_nothing]);
    suite.everywhere(1, tests![the_audit_notices_what_is_lost_doubled_or_torn]);
}

const EVENTS: [Event; 9] = {
    use Event::*;
    [Run, Insert, Push, Pop, Get, Remove, AssignShared, GetShared, Lock]
};
const PAYLOADS: [Payload; 4] =
    [Payload::Task, Payload::QueueItem, Payload::MapValue, Payload::LockValue];

/// The items of a round, and its locks and shared keys. Both are powers of two.
#[derive(Clone, Copy)]
struct Size {
    items: usize,
    locks: usize,
    options: LaunchOptions,
}

/// The kernel is compiled to fit the largest block, so a multiprocessor runs the most threads.
fn gpu_size(items: usize) -> Size {
    Size { items, locks: 1 << 14, options: LaunchOptions::new().block_threads(1024) }
}

/// The containers, which stay from round to round.
pub struct Soak {
    size: Size,
    round: u32,
    scheduler: Scheduler<u64>,
    queue: Queue<[u64; 3]>,
    map: HashMap<u64, u64>,
    locks: Mutex<[u32; 4]>,
    ledger: Buffer<u32>,
    founders: Buffer<u32>,
    torn: Buffer<u32>,
}

impl Soak {
    fn new(device: &Device, size: Size) -> Result<Self> {
        let threads = device.grid_for(size.options, run_round)?.threads();
        Ok(Self {
            size,
            round: 0,
            scheduler: Scheduler::new(device)?,
            // One place is for the tests of the audit.
            queue: Queue::with_capacity(device, threads + 1)?,
            map: HashMap::with_capacity(device, size.items + size.locks)?,
            locks: Mutex::many(device, size.locks, guarded(0, 0))?,
            ledger: Buffer::zeroed(device, size.items)?,
            founders: Buffer::zeroed(device, size.locks)?,
            torn: Buffer::zeroed(device, PAYLOADS.len())?,
        })
    }

    pub fn large(device: &Device) -> Result<Self> {
        Self::new(device, gpu_size(1 << 25))
    }

    fn seeds(&self) -> Vec<u64> {
        Vec::from_iter((0..SEEDS).map(|item| seal(item, self.round)))
    }

    fn run_from(&mut self, seeds: &[u64]) -> Result<Vec<String>> {
        let round = Round {
            number: self.round,
            oldest_first: self.round % 2,
            queue: self.queue.view(),
            map: self.map.view(),
            locks: self.locks.views(),
            ledger: self.ledger.atomic_view(),
            founders: self.founders.atomic_view(),
            torn: self.torn.atomic_view(),
        };
        self.scheduler.seed(seeds)?;
        let report = self.scheduler.run_with(self.size.options, run_round, round)?;
        let findings = self.audit(report)?;
        self.map.clear()?;
        [&mut self.ledger, &mut self.founders].into_iter().try_for_each(Buffer::zero)?;
        self.round += 1;
        Ok(findings)
    }

    fn audit(&self, report: RunReport) -> Result<Vec<String>> {
        let (Size { items, locks, .. }, mut findings) = (self.size, Findings::default());
        findings.expect_once(&self.ledger, &EVENTS)?;
        findings.expect(&|| "the count of tasks".into(), report.tasks() as usize, items);
        findings.expect(&|| "the queue's length".into(), self.queue.len()?, 0);
        findings.expect(&|| "the map's length".into(), self.map.len()?, locks);
        for (key, founders) in self.founders.to_vec()?.into_iter().enumerate() {
            findings.expect(
                &|| format!("how often shared key {key} was new"),
                founders as usize,
                1,
            );
        }

        // Lock `n` has had items `n`, `n + locks` and so on, in every round.
        let (each, rounds) = (items / locks, self.round as usize + 1);
        for (lock, [count, sum, ..]) in self.locks.to_vec()?.into_iter().enumerate() {
            let due = rounds * (each * lock + locks * (each * (each - 1) / 2));
            findings.expect(
                &|| format!("the count under lock {lock}"),
                count as usize,
                rounds * each % (1 << 32),
            );
            findings.expect(
                &|| format!("the sum under lock {lock}"),
                sum as usize,
                due % (1 << 32),
            );
        }
        for (payload, torn) in PAYLOADS.into_iter().zip(self.torn.to_vec()?) {
            findings.expect_whole(&format!("{payload:?}"), torn as usize);
        }
        Ok(findings.0)
    }
}

impl Rounds for Soak {
    fn kinds(&self) -> &'static [(&'static str, usize)] {
        &[("scheduler", 1), ("queue", 2), ("map", 5), ("lock", 1)]
    }

    fn items(&self) -> usize {
        self.size.items
    }

    fn run(&mut self) -> Result<Vec<String>> {
        self.run_from(&self.seeds())
    }
}

fn small(case: &Case) -> Result<Soak> {
    let options = LaunchOptions::new().blocks(2).block_threads(8);
    Soak::new(&case.device, case.size(Size { items: 128, locks: 4, options }, gpu_size(1 << 20)))
}

fn a_short_soak_finds_nothing(case: &Case) -> Result<()> {
    let mut soak = small(case)?;
    (0..2).try_for_each(|_| soak.run_clean())
}

/// The host makes each fault before the round starts.
fn the_audit_notices_what_is_lost_doubled_or_torn(case: &Case) -> Result<()> {
    type Spoil = fn(&mut Soak) -> interwarp::Result<()>;
    let notices = |spoil: Spoil, first_seeds: &[u64], signs: &[&str]| {
        let mut soak = small(case)?;
        spoil(&mut soak)?;
        assert_noticed(&soak.run_from(&[first_seeds, &soak.seeds()[1..]].concat())?, signs);
        anyhow::Ok(())
    };
    let seed = seal(0, 0);
    notices(|_| Ok(()), &[], &["lost: the count of Run for item 0"])?;
    notices(|_| Ok(()), &[seed; 2], &["doubled: the count of Run for item 0"])?;
    notices(|_| Ok(()), &[seed ^ 1 << 40], &["torn: 1 of Task"])?;

    // The extra item leaves another behind in the queue.
    let signs = ["doubled: the count of Pop for item 5", "lost: the count of Pop"];
    notices(|soak| soak.queue.push(&[parcel(5, 0)]), &[seed], &signs)?;
    let tear: Spoil =
        |soak| soak.queue.push(&[[0, 1, 2].map(|word| parcel(5 + word / 2, 0)[word as usize])]);
    notices(tear, &[seed], &["torn: 1 of QueueItem"])?;
    let forestall: Spoil = |soak| soak.map.insert(&[seal(5, 0)], &[0]).map(drop);
    notices(forestall, &[seed], &["lost: the count of Insert for item 5"])?;
    notices(|soak| soak.locks.reset_to([0, 0, 0, 1]), &[seed], &["of LockValue"])
}
