//! Rounds of tasks with priorities, which update a map and use an index, a multimap and both sketches.

use anyhow::Result;
use interwarp::{
    BloomFilter, Buffer, Device, HashMap, HyperLogLog, Index, LaunchOptions, MultiMap, Scheduler,
};
use interwarp_test_kernels::soak::ranked::{Event, Round, index_key, listed, run_ranked};
use interwarp_test_kernels::soak::{SEEDS, seal};

use super::rounds::{Findings, Rounds, assert_noticed};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![a_short_soak_finds_nothing, the_audit_notices_each_fault]);
    suite.checked(2, tests![a_short_soak_finds_nothing]);
}

const EVENTS: [Event; 5] = [Event::Run, Event::Update, Event::Number, Event::List, Event::Filter];

/// The items of a round, and the keys that they share. Both are powers of two.
#[derive(Clone, Copy)]
struct Size {
    items: usize,
    keys: u32,
    options: LaunchOptions,
}

fn gpu_size(items: usize) -> Size {
    Size { items, keys: 1 << 14, options: LaunchOptions::new() }
}

/// Both sketches of the same keys.
struct Sketches(BloomFilter, HyperLogLog);

impl Sketches {
    fn new(device: &Device, items: usize) -> Result<Self> {
        Ok(Self(BloomFilter::with_capacity(device, items, 0.01)?, HyperLogLog::new(device, 12)?))
    }
}

pub struct Soak {
    device: Device,
    size: Size,
    round: u32,
    scheduler: Scheduler<u64>,
    totals: HashMap<u64, u64>,
    lists: MultiMap<u32, u64>,
    sketches: Sketches,
    ids: Buffer<u32>,
    ledger: Buffer<u32>,
}

impl Soak {
    fn new(device: &Device, size: Size) -> Result<Self> {
        let rows = (0..size.keys).flat_map(|key| listed(key).map(move |value| (key, value)));
        let (keys, values): (Vec<_>, Vec<_>) = rows.unzip();
        Ok(Self {
            device: device.clone(),
            size,
            round: 0,
            scheduler: Scheduler::new(device)?,
            totals: HashMap::with_capacity(device, 2 * size.keys as usize)?,
            lists: MultiMap::new(device, &keys, &values)?,
            sketches: Sketches::new(device, size.items)?,
            ids: Buffer::zeroed(device, size.items)?,
            ledger: Buffer::zeroed(device, size.items)?,
        })
    }

    pub fn large(device: &Device) -> Result<Self> {
        Self::new(device, gpu_size(1 << 22))
    }

    fn seeds(&self) -> Vec<u64> {
        Vec::from_iter((0..SEEDS).map(|item| seal(item, self.round)))
    }

    /// Each round has a new index, since none can be cleared.
    fn run_from(&mut self, seeds: &[u64]) -> Result<Vec<String>> {
        let mut index = Index::new(&self.device)?;
        self.scheduler.seed(seeds)?;
        let report = index.with_view(self.size.items, 0, |index| {
            let round = Round {
                number: self.round,
                keys: self.size.keys,
                totals: self.totals.view(),
                index,
                lists: self.lists.view(),
                filter: self.sketches.0.view(),
                counter: self.sketches.1.view(),
                ids: self.ids.atomic_view(),
                ledger: self.ledger.atomic_view(),
            };
            self.scheduler.run_with(self.size.options, run_ranked, round)
        })?;

        let mut findings = Findings::default();
        findings.expect_once(&self.ledger, &EVENTS)?;
        findings.expect(&|| "the count of tasks".into(), report.tasks() as usize, self.size.items);
        self.audit_totals(&mut findings)?;
        self.audit_keys(&index, &mut findings)?;

        self.totals.clear()?;
        self.sketches.0.clear()?;
        self.sketches.1.clear()?;
        self.ledger.zero()?;
        self.round += 1;
        Ok(findings.0)
    }

    fn audit_totals(&self, findings: &mut Findings) -> Result<()> {
        let mut due = vec![0u64; self.size.keys as usize];
        for item in 0..self.size.items as u32 {
            let total = &mut due[(item & (self.size.keys - 1)) as usize];
            *total = total.wrapping_add(seal(item, self.round));
        }
        let keys = Vec::from_iter((0..self.size.keys).map(|key| seal(key, self.round)));
        let totals = self.totals.get(&keys)?.into_iter().zip(due);
        findings
            .expect_whole("the totals", totals.filter(|&(found, due)| found != Some(due)).count());
        findings.expect(&|| "the map's length".into(), self.totals.len()?, keys.len());
        Ok(())
    }

    /// Each item's id must lead to its key, and the sketches must be those that the host makes of all keys.
    fn audit_keys(&self, index: &Index, findings: &mut Findings) -> Result<()> {
        let column = &index.keys()[0];
        let keys = Buffer::from_view(&self.device, column.values::<u64>()?)?.to_vec()?;
        findings.expect(&|| "the index's length".into(), keys.len(), self.size.items / 2);
        let is_wrong =
            |&(id, item): &(u32, u32)| keys.get(id as usize) != Some(&index_key(item, self.round));
        findings.expect_whole(
            "the ids",
            self.ids.to_vec()?.into_iter().zip(0..).filter(is_wrong).count(),
        );

        let (found, mut due) = (&self.sketches, Sketches::new(&self.device, self.size.items)?);
        due.0.insert(column)?;
        due.1.insert(column)?;
        findings.expect_whole("the filter", (found.0.to_bytes()? != due.0.to_bytes()?).into());
        findings.expect_whole("the counter", (found.1.to_bytes()? != due.1.to_bytes()?).into());
        Ok(())
    }
}

impl Rounds for Soak {
    fn kinds(&self) -> &'static [(&'static str, usize)] {
        &[("scheduler", 1), ("map", 1), ("index", 1), ("multimap", 1), ("sketches", 3)]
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
    Soak::new(&case.device, case.size(Size { items: 64, keys: 8, options }, gpu_size(1 << 20)))
}

fn a_short_soak_finds_nothing(case: &Case) -> Result<()> {
    let mut soak = small(case)?;
    (0..2).try_for_each(|_| soak.run_clean())
}

/// The host makes the faults before a round starts.
fn the_audit_notices_each_fault(case: &Case) -> Result<()> {
    let mut soak = small(case)?;
    let findings = soak.run_from(&soak.seeds()[1..])?;
    let signs = ["lost: the count of Run for item 0", "lost: the index's length", "of the ids"];
    assert_noticed(&findings, &signs);

    // So many strangers are sure to raise one of the counter's registers.
    let strangers = Vec::from_iter(0..case.size(20u64, 20_000));
    soak.totals.insert(&[seal(3, 1)], &[1])?;
    soak.lists = MultiMap::new(&case.device, &[1], &[0])?;
    soak.sketches.0.insert(&strangers)?;
    soak.sketches.1.insert(&strangers)?;
    let signs = [
        "lost: the count of List for item 1",
        "1 of the totals",
        "of the filter",
        "of the counter",
    ];
    assert_noticed(&soak.run()?, &signs);
    Ok(())
}
