//! Checks the history of a FIFO queue whose items are distinct and all popped.
//!
//! Such a history is linearizable unless an item is invented, lost or doubled,
//! two items overtake each other, or a pop reports "empty" while at every moment
//! some item is surely there.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use interwarp_test_kernels::history::Interval;

use crate::harness::Suite;
use crate::support::sorted;

pub fn register(suite: &mut Suite) {
    suite.host(tests![the_checker_accepts_overlaps, the_checker_finds_each_violation]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Pushed(u32),
    Popped(u32),
    Full,
    Empty,
}

pub type History = [(Event, Interval)];

/// An item's push and pop.
#[derive(Clone, Copy, Debug)]
struct Stay {
    item: u32,
    push: Interval,
    pop: Interval,
}

pub fn check(history: &History, capacity: usize) -> Result<()> {
    let stays = pair_up(history)?;
    check_order(&stays)?;

    let end = history.iter().map(|(_, time)| time.end).max().unwrap_or(0);
    let surely_there = depth(end, stays.iter().map(|stay| (stay.push.end, stay.pop.start)));
    ensure!(surely_there.iter().all(|&n| n <= capacity), "it held more than its capacity");
    // "Full" may count each operation in flight.
    let failed = history.iter().filter(|(event, _)| matches!(event, Event::Full | Event::Empty));
    let claims = stays.iter().map(|stay| (stay.push.start, stay.push.end.max(stay.pop.end)));
    let claims = depth(end, claims.chain(failed.map(|(_, time)| (time.start, time.end))));

    let may_be_empty = holds_during(surely_there.iter().map(|&n| n == 0));
    // A refused push is one of the claims itself.
    let may_be_full = holds_during(claims.iter().map(|&n| n > capacity));
    for &(event, time) in history {
        match event {
            Event::Empty => ensure!(may_be_empty(time), "it was never empty in {time:?}"),
            Event::Full => ensure!(may_be_full(time), "it was never full in {time:?}"),
            Event::Pushed(_) | Event::Popped(_) => {}
        }
    }
    Ok(())
}

/// Checks a history with relaxed calls, whose "empty" and "full" need count only the calls that ended
/// before they began, and may count any that overlap them.
pub fn check_relaxed(history: &History, capacity: usize) -> Result<()> {
    let (failed, moved): (Vec<_>, Vec<_>) =
        history.iter().partition(|(event, _)| matches!(event, Event::Full | Event::Empty));
    check(&moved, capacity)?;
    let stays = pair_up(history)?;
    let refused =
        failed.iter().filter(|(event, _)| *event == Event::Full).map(|it| (it.1.start, it.1.end));
    let claims =
        stays.iter().map(|stay| (stay.push.start, stay.push.end.max(stay.pop.end))).chain(refused);
    let (starts, ends) = (sorted(claims.clone().map(|it| it.0)), sorted(claims.map(|it| it.1)));
    // By the end of each push: the latest start of a pop of the items pushed so far.
    let mut pops = sorted(stays.iter().map(|stay| (stay.push.end, stay.pop.start)));
    (1..pops.len()).for_each(|index| pops[index].1 = pops[index].1.max(pops[index - 1].1));
    for (event, time) in failed {
        if event == Event::Empty {
            let latest = pops[..pops.partition_point(|it| it.0 < time.start)].last();
            ensure!(latest.is_none_or(|it| it.1 < time.end), "it missed an item in {time:?}");
        } else {
            let held = starts.partition_point(|&it| it < time.end)
                - ends.partition_point(|&it| it < time.start);
            ensure!(held > capacity, "it had room in {time:?}");
        }
    }
    Ok(())
}

fn pair_up(history: &History) -> Result<Vec<Stay>> {
    let mut pushes = HashMap::new();
    for &(event, time) in history {
        if let Event::Pushed(item) = event {
            ensure!(pushes.insert(item, time).is_none(), "the test pushed {item} twice");
        }
    }
    let mut stays = Vec::new();
    for &(event, pop) in history {
        if let Event::Popped(item) = event {
            let Some(push) = pushes.remove(&item) else { bail!("{item} is invented or doubled") };
            ensure!(push.start < pop.end, "{item} came out before it went in");
            stays.push(Stay { item, push, pop });
        }
    }
    ensure!(pushes.is_empty(), "{:?} is lost", pushes.keys().min());
    Ok(stays)
}

fn check_order(stays: &[Stay]) -> Result<()> {
    let by = |key: fn(&Stay) -> u32| {
        sorted(stays.iter().map(key).zip(0..))
            .into_iter()
            .map(|(_, index): (_, usize)| stays[index])
    };
    let mut finished = by(|stay| stay.push.end).peekable();
    // Of the items pushed before this one, the last to be popped.
    let mut slowest: Option<Stay> = None;
    for later in by(|stay| stay.push.start) {
        while let Some(earlier) = finished.next_if(|stay| stay.push.end < later.push.start) {
            slowest = slowest.filter(|stay| stay.pop.start > earlier.pop.start).or(Some(earlier));
        }
        if let Some(earlier) = slowest.filter(|earlier| later.pop.end < earlier.pop.start) {
            bail!("{} overtook {}: {later:?}, {earlier:?}", later.item, earlier.item);
        }
    }
    Ok(())
}

/// Element `t` is the number of spans that cover the time from `t` to `t + 1`.
fn depth(end: u32, spans: impl Iterator<Item = (u32, u32)>) -> Vec<usize> {
    let mut changes = vec![0; end as usize + 1];
    for (from, to) in spans.filter(|(from, to)| from < to) {
        changes[from as usize] += 1;
        changes[to as usize] -= 1;
    }
    let running = |depth: &mut isize, change| {
        *depth += change;
        Some(*depth as usize)
    };
    changes.into_iter().scan(0, running).collect()
}

/// Tells whether one of `moments` inside an interval is true.
fn holds_during(moments: impl Iterator<Item = bool>) -> impl Fn(Interval) -> bool {
    let mut before = vec![0];
    for holds in moments {
        before.push(before[before.len() - 1] + u32::from(holds));
    }
    move |time| before[time.end as usize] > before[time.start as usize]
}

fn verdict(capacity: usize, history: &[(Event, u32, u32)]) -> String {
    let timed = history.iter().map(|&(event, start, end)| (event, Interval { start, end }));
    check(&Vec::from_iter(timed), capacity).map_or_else(|error| error.to_string(), |()| "ok".into())
}

fn the_checker_accepts_overlaps() -> Result<()> {
    use Event::{Empty, Full, Popped, Pushed};
    let racing_pushes =
        [(Pushed(1), 0, 2), (Pushed(2), 1, 3), (Popped(2), 4, 5), (Popped(1), 6, 7)];
    assert_eq!(verdict(2, &racing_pushes), "ok");
    let in_flight = [(Pushed(1), 0, 5), (Empty, 1, 2), (Full, 3, 4), (Popped(1), 6, 7)];
    assert_eq!(verdict(1, &in_flight), "ok");
    Ok(())
}

fn the_checker_finds_each_violation() -> Result<()> {
    use Event::{Empty, Full, Popped, Pushed};
    let (one, two) = ((Pushed(1), 0, 1), (Pushed(2), 3, 4));
    let cases: [(&str, usize, &[_]); 8] = [
        ("invented", 2, &[(Popped(1), 0, 1)]),
        ("doubled", 2, &[one, (Popped(1), 2, 3), (Popped(1), 4, 5)]),
        ("lost", 2, &[one]),
        ("before it went in", 2, &[(Popped(2), 0, 1), two]),
        ("overtook", 2, &[one, two, (Popped(2), 5, 6), (Popped(1), 7, 8)]),
        ("capacity", 1, &[one, two, (Popped(1), 5, 6), (Popped(2), 7, 8)]),
        // Neither item alone spans the empty pop.
        ("never empty", 2, &[one, (Empty, 2, 7), two, (Popped(1), 5, 6), (Popped(2), 8, 9)]),
        ("never full", 2, &[one, (Full, 2, 3), (Popped(1), 4, 5)]),
    ];
    for (words, capacity, history) in cases {
        let verdict = verdict(capacity, history);
        assert!(verdict.contains(words), "`{verdict}` does not say `{words}`");
    }
    Ok(())
}
