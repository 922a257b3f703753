//! What the kernels of the soak have in common: their turns, and the audit of a ledger.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use interwarp::{Buffer, Predicate};
use interwarp_test_kernels::soak::Counted;

/// A kernel with its containers, which stay from round to round.
pub trait Rounds {
    /// The operations that each item of a round takes, by kind.
    fn kinds(&self) -> &'static [(&'static str, usize)];

    fn items(&self) -> usize;

    /// Runs a round, and returns all that its audit finds wrong.
    fn run(&mut self) -> Result<Vec<String>>;

    fn run_clean(&mut self) -> Result<()> {
        let findings = self.run()?;
        ensure!(findings.is_empty(), "{}", findings[..findings.len().min(40)].join("\n"));
        Ok(())
    }
}

/// Runs the kernels in turn, and returns a report. The first round of each kernel, which loads it, is extra.
pub fn take_turns(kernels: &mut [(String, Box<dyn Rounds>)], length: Duration) -> Result<String> {
    let mut run_each = |round: usize| {
        kernels.iter_mut().try_for_each(|(name, kernel)| {
            kernel.run_clean().with_context(|| format!("round {round} of {name}"))
        })
    };
    run_each(0)?;
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds == 0 || start.elapsed() < length {
        rounds += 1;
        run_each(rounds)?;
    }
    let mut report = format!("{rounds} rounds of each kernel in {:.1?}\n", start.elapsed());
    let mut operations = BTreeMap::new();
    for (name, kernel) in kernels.iter() {
        report += &format!("{name}: {} items a round\n", kernel.items());
        for &(kind, each) in kernel.kinds() {
            *operations.entry(kind).or_insert(0) += rounds * kernel.items() * each;
        }
    }
    let all = operations.values().sum();
    for (kind, count) in operations.into_iter().chain([("all", all)]) {
        report += &format!("{kind:<12}{count:>15} operations\n");
    }
    Ok(report + "none lost, doubled or torn")
}

/// What an audit finds wrong.
#[derive(Default)]
pub struct Findings(pub Vec<String>);

impl Findings {
    pub fn expect(&mut self, what: &dyn Fn() -> String, found: usize, due: usize) {
        if found != due {
            let fault = if found < due { "lost" } else { "doubled" };
            self.0.push(format!("{fault}: {} is {found}, not {due}", what()));
        }
    }

    /// Expects each event once for each item. The `ledger` counts an event in three bits, from its unit on.
    pub fn expect_once(
        &mut self,
        ledger: &Buffer<u32>,
        events: &[impl Counted + Debug],
    ) -> Result<()> {
        let once = events.iter().map(|event| event.unit()).sum();
        let right = ledger.device().count(ledger, Predicate::Eq(once))?;
        if right != ledger.len() {
            let entries = ledger.to_vec()?;
            for (item, entry) in entries.iter().enumerate().filter(|it| *it.1 != once).take(20) {
                for event in events {
                    let what = || format!("the count of {event:?} for item {item}");
                    self.expect(&what, (entry / event.unit() % 8) as usize, 1);
                }
            }
        }
        self.expect(&|| "the number of right entries".into(), right, ledger.len());
        Ok(())
    }

    pub fn expect_whole(&mut self, what: &str, torn: usize) {
        if torn != 0 {
            self.0.push(format!("torn: {torn} of {what}"));
        }
    }
}

/// Asserts that each of `signs` is part of a finding.
#[track_caller]
pub fn assert_noticed(findings: &[String], signs: &[&str]) {
    for sign in signs {
        assert!(findings.iter().any(|it| it.contains(sign)), "no `{sign}` in {findings:?}");
    }
}
