//! Rounds of mixed queue, map, lock and scheduler operations, with an audit of every item.
//!
//! `suite --soak SECONDS` runs them on the GPU. docs/load.md gives the method.

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use interwarp::{
    Buffer, Device, HashMap, LaunchOptions, Mutex, Predicate, Queue, RunReport, Scheduler,
};
use interwarp_test_kernels::soak::{
    Event, Payload, Round, SEEDS, guarded, parcel, run_round, seal,
};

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

/// The operations that an item takes, by kind. Each has its [`Event`].
const KINDS: [(&str, u64); 4] = [("scheduler", 1), ("queue", 2), ("map", 5), ("lock", 1)];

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
struct Soak {
    device: Device,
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
            device: device.clone(),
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

    fn seeds(&self) -> Vec<u64> {
        Vec::from_iter((0..SEEDS).map(|item| seal(item, self.round)))
    }

    /// Runs a round, and returns all that its audit finds wrong.
    fn run(&mut self, seeds: &[u64]) -> Result<(RunReport, Vec<String>)> {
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
        Ok((report, findings))
    }

    fn audit(&self, report: RunReport) -> Result<Vec<String>> {
        let (Size { items, locks, .. }, mut findings) = (self.size, Vec::new());
        let mut expect = |what: &dyn Fn() -> String, found: usize, due: usize| {
            if found != due {
                let fault = if found < due { "lost" } else { "doubled" };
                findings.push(format!("{fault}: {} is {found}, not {due}", what()));
            }
        };
        let once = EVENTS.map(Event::unit).iter().sum();
        if self.device.any(&self.ledger, Predicate::Ne(once))? {
            let ledger = self.ledger.to_vec()?;
            for (item, entry) in ledger.iter().enumerate().filter(|it| *it.1 != once).take(20) {
                for event in EVENTS {
                    let count = entry / event.unit() % 8;
                    expect(
                        &|| format!("the count of {event:?} for item {item}"),
                        count as usize,
                        1,
                    );
                }
            }
            expect(
                &|| "the number of right entries".into(),
                self.device.count(&self.ledger, Predicate::Eq(once))?,
                items,
            );
        }
        expect(&|| "the count of tasks".into(), report.tasks() as usize, items);
        expect(&|| "the queue's length".into(), self.queue.len()?, 0);
        expect(&|| "the map's length".into(), self.map.len()?, locks);
        for (key, founders) in self.founders.to_vec()?.into_iter().enumerate() {
            expect(&|| format!("how often shared key {key} was new"), founders as usize, 1);
        }

        // Lock `n` has had items `n`, `n + locks` and so on, in every round.
        let (each, rounds) = (items / locks, self.round as usize + 1);
        for (lock, [count, sum, ..]) in self.locks.to_vec()?.into_iter().enumerate() {
            let due = rounds * (each * lock + locks * (each * (each - 1) / 2));
            expect(
                &|| format!("the count under lock {lock}"),
                count as usize,
                rounds * each % (1 << 32),
            );
            expect(&|| format!("the sum under lock {lock}"), sum as usize, due % (1 << 32));
        }
        let torn = PAYLOADS.into_iter().zip(self.torn.to_vec()?).filter(|(_, count)| *count != 0);
        findings.extend(torn.map(|(payload, count)| format!("torn: {count} of {payload:?}")));
        Ok(findings)
    }

    fn run_clean(&mut self) -> Result<RunReport> {
        let (report, findings) = self.run(&self.seeds())?;
        let first = &findings[..findings.len().min(40)];
        ensure!(first.is_empty(), "round {} on {}:\n{}", self.round, self.device, first.join("\n"));
        Ok(report)
    }
}

/// Does nothing unless the arguments are `--soak SECONDS`.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = env::args().skip(1);
    arguments.next().filter(|first| first == "--soak")?;
    let length = arguments.next().and_then(|seconds| seconds.parse().ok());
    let length = length.map(Duration::from_secs).context("--soak takes a number of seconds");
    let result = length.and_then(run_for).inspect_err(|error| eprintln!("error: {error:#}"));
    Some(result.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// The two targets take turns. The first round of each, which loads the kernels, is extra.
fn run_for(length: Duration) -> Result<()> {
    let (device, size) = (Device::open(0)?, gpu_size(1 << 25));
    let mut soaks = [Soak::new(&device, size)?, Soak::new(&device.baseline(), size)?];
    for soak in &mut soaks {
        println!("{}: {}", soak.device, soak.device.grid_for(size.options, run_round)?);
        soak.run_clean()?;
    }
    let (start, mut rounds, mut tasks, mut steals, mut pauses) = (Instant::now(), 0, 0, 0, 0);
    while start.elapsed() < length {
        let report = soaks[rounds % 2].run_clean()?;
        (rounds, tasks) = (rounds + 1, tasks + report.tasks());
        (steals, pauses) = (steals + report.steals(), pauses + report.pauses());
    }
    let seconds = start.elapsed().as_secs_f64();
    println!("{rounds} rounds in {seconds:.1} s, with {steals} steals and {pauses} pauses");
    let all = KINDS.iter().map(|(_, each)| each).sum();
    for (kind, each) in KINDS.into_iter().chain([("all", all)]) {
        println!("{kind:<10}{:>15} operations", each * tasks);
    }
    println!("none lost, doubled or torn");
    Ok(())
}

fn small(case: &Case) -> Result<Soak> {
    let options = LaunchOptions::new().blocks(2).block_threads(8);
    Soak::new(&case.device, case.size(Size { items: 128, locks: 4, options }, gpu_size(1 << 20)))
}

fn a_short_soak_finds_nothing(case: &Case) -> Result<()> {
    let mut soak = small(case)?;
    for _ in 0..2 {
        assert_eq!(soak.run_clean()?.tasks(), soak.size.items as u64);
    }
    Ok(())
}

/// The host makes each fault before the round starts.
fn the_audit_notices_what_is_lost_doubled_or_torn(case: &Case) -> Result<()> {
    type Spoil = fn(&mut Soak) -> interwarp::Result<()>;
    let notices = |spoil: Spoil, first_seeds: &[u64], signs: &[&str]| {
        let mut soak = small(case)?;
        spoil(&mut soak)?;
        let findings = soak.run(&[first_seeds, &soak.seeds()[1..]].concat())?.1;
        for sign in signs {
            assert!(findings.iter().any(|it| it.contains(sign)), "no `{sign}` in {findings:?}");
        }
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
