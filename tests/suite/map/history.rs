//! Checks that the history of each key is linearizable, by searching for an order.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use interwarp_test_kernels::history::Interval;
use interwarp_test_kernels::tables::{Op, Outcome, Step, complement};

use super::script::{Bits, step};
use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.host(tests![the_search_finds_each_violation]);
}

/// The key's value after `step`, if the step can follow the value `before`.
pub fn after<K, V: Bits>(step: &Step<K, V>, before: Option<V>) -> Option<Option<V>> {
    let is_insert = matches!(step.op, Op::Insert | Op::Assign | Op::GetOrInsert);
    match (step.op, step.outcome, before) {
        (_, Outcome::Added, None) if is_insert => Some(Some(step.value)),
        (_, Outcome::Full, None) if is_insert => Some(None),
        (_, Outcome::Absent, None) if !is_insert => Some(None),
        (Op::Insert | Op::Contains, Outcome::Present, Some(_)) => Some(before),
        (Op::Get | Op::GetOrInsert, Outcome::Present, Some(value)) => {
            (value == step.value).then_some(before)
        }
        (Op::Assign, Outcome::Present, Some(_)) => Some(Some(step.value)),
        (Op::Update, Outcome::Present, Some(value)) => {
            (value == step.value).then(|| Some(complement(value)))
        }
        (Op::Remove, Outcome::Present, Some(_)) => Some(None),
        _ => None,
    }
}

/// Whether the steps of one key, at most 64, can lead from no value to `last`.
fn has_order<K, V: Bits>(steps: &[Step<K, V>], last: Option<V>) -> bool {
    let all = u64::MAX >> (64 - steps.len());
    let (mut stack, mut seen) = (vec![(all, None)], HashSet::new());
    while let Some((left, value)) = stack.pop() {
        let waiting = || steps.iter().enumerate().filter(move |(index, _)| left >> index & 1 != 0);
        let Some(deadline) = waiting().map(|(_, step)| step.time.end).min() else {
            if value == last {
                return true;
            }
            continue;
        };
        for (index, step) in waiting().filter(|(_, step)| step.time.start < deadline) {
            let next = after(step, value).map(|value| (left & !(1 << index), value));
            stack.extend(next.filter(|&next| seen.insert(next)));
        }
    }
    false
}

/// `steps` ran on an empty map, and left `entries`.
pub fn check<K: Bits, V: Bits>(steps: &[Step<K, V>], entries: &[(K, V)]) -> Result<()> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for step in steps.iter().filter(|step| step.op != Op::Rest) {
        by_key.entry(step.key).or_default().push(*step);
    }
    let mut values = BTreeMap::from_iter(entries.iter().copied());
    ensure!(values.len() == entries.len(), "a key is there twice");
    for (key, steps) in by_key {
        let last = values.remove(&key);
        ensure!(has_order(&steps, last), "no order of {steps:#?} leaves {last:?}");
    }
    ensure!(values.is_empty(), "nobody inserted {:?}", values.first_key_value());
    Ok(())
}

fn the_search_finds_each_violation() -> Result<()> {
    use Op::{Assign, Get, Insert, Remove};
    use Outcome::{Absent, Added, Present};
    let is_legal = |history: &[(Op, Outcome, u32, u32, u32)], last| {
        let timed = history.iter().map(|&(op, outcome, value, start, end)| Step {
            outcome,
            time: Interval { start, end },
            ..step(op, 0u32, value)
        });
        has_order(&Vec::from_iter(timed), last)
    };
    let added = (Insert, Added, 1, 0, 1);
    assert!(is_legal(&[added, (Assign, Present, 2, 2, 5), (Get, Present, 1, 3, 4)], Some(2)));
    assert!(is_legal(&[added, (Insert, Added, 2, 2, 5), (Remove, Present, 0, 3, 4)], Some(2)));
    assert!(!is_legal(&[added], None), "lost");
    assert!(!is_legal(&[added, (Insert, Added, 1, 2, 3)], Some(1)), "added twice");
    assert!(!is_legal(&[added, (Get, Absent, 0, 2, 3)], Some(1)), "missed");
    assert!(!is_legal(&[added, (Remove, Present, 0, 2, 4), (Remove, Present, 0, 3, 5)], None));
    let (write, new, old) =
        ((Assign, Present, 2, 2, 7), (Get, Present, 2, 3, 4), (Get, Present, 1, 5, 6));
    assert!(!is_legal(&[added, write, new, old], Some(2)), "the old value came back");
    Ok(())
}
