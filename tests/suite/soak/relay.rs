//! Rounds in which batches go through a batch queue, and their items on through channels.

use std::time::Duration;

use anyhow::Result;
use interwarp::{BatchQueue, Buffer, Channel, Device, LaunchOptions};
use interwarp_test_kernels::soak::relay::{BATCH_LEN, Event, Relay, message, relay};

use super::rounds::{Findings, Rounds, assert_noticed, take_turns};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![a_short_soak_finds_nothing, the_audit_notices_each_fault]);
    suite.checked(2, tests![a_short_soak_finds_nothing]);
}

const EVENTS: [Event; 4] = [Event::Push, Event::Pop, Event::Send, Event::Receive];

pub struct Soak {
    device: Device,
    options: LaunchOptions,
    round: u32,
    batches: BatchQueue<u64>,
    channels: Channel<[u64; 2]>,
    ledger: Buffer<u32>,
}

impl Soak {
    /// Each thread sends a message in each of the `steps`, through a channel that holds only two.
    fn new(device: &Device, options: LaunchOptions, steps: usize) -> Result<Self> {
        let options = options.cooperative();
        let threads = device.grid_for(options, relay)?.threads();
        Ok(Self {
            device: device.clone(),
            options,
            round: 0,
            // Each warp has a batch on its way in or out, and the tests of the audit add some.
            batches: BatchQueue::with_capacity(device, 2 * (threads / 32) + 2, BATCH_LEN as usize)?,
            channels: Channel::many(device, threads, 2)?,
            ledger: Buffer::zeroed(device, steps * threads)?,
        })
    }

    pub fn large(device: &Device) -> Result<Self> {
        Self::new(device, LaunchOptions::new(), 64)
    }
}

impl Rounds for Soak {
    fn kinds(&self) -> &'static [(&'static str, usize)] {
        &[("batch queue", 2), ("channel", 2)]
    }

    fn items(&self) -> usize {
        self.ledger.len()
    }

    fn run(&mut self) -> Result<Vec<String>> {
        let round = Relay {
            number: self.round,
            batches: self.batches.view(),
            channels: self.channels.views(),
            ledger: self.ledger.atomic_view(),
        };
        self.device.launch_with(self.options, relay, (round,))?;
        let mut findings = Findings::default();
        findings.expect_once(&self.ledger, &EVENTS)?;
        findings.expect(&|| "the batch queue's length".into(), self.batches.len()?, 0);
        self.channels.reset()?;
        self.ledger.zero()?;
        self.round += 1;
        Ok(findings.0)
    }
}

fn small(case: &Case) -> Result<Soak> {
    let few = LaunchOptions::new().blocks(2).block_threads(32);
    Soak::new(&case.device, case.size(few, LaunchOptions::new()), 3)
}

/// It runs two rounds as `--soak` does.
fn a_short_soak_finds_nothing(case: &Case) -> Result<()> {
    let soak = small(case)?;
    let operations = format!(" {} operations\nnone lost", 4 * soak.items());
    let report = take_turns(&mut [("`relay`".to_owned(), Box::new(soak))], Duration::ZERO)?;
    assert!(report.contains(&operations), "{report}");
    Ok(())
}

/// An extra batch at the front leaves another behind in the queue.
fn the_audit_notices_each_fault(case: &Case) -> Result<()> {
    let first_batch = Vec::from_iter((0..32).flat_map(|item| message(item, 0)));
    let mut torn = first_batch.clone();
    torn[11] ^= 1;
    let run_after = |batch: &[u64]| {
        let mut soak = small(case)?;
        soak.batches.push(batch)?;
        soak.run()
    };
    let signs = ["doubled: the count of Receive for item 5", "doubled: the batch queue's length"];
    assert_noticed(&run_after(&first_batch)?, &signs);
    let findings = run_after(&torn)?;
    assert_noticed(&findings, &["lost: the count of Pop"]);
    assert!(!findings.iter().any(|it| it.starts_with("doubled: the count")), "{findings:?}");
    Ok(())
}
