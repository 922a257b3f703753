//! The checker's verdicts on the classic programs are those of the PTX model.

use anyhow::{Result, ensure};

use super::program::Layout::{self, Apart, Pairs, Shared, Together};
use super::program::Op::{self, *};
use super::program::Order::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::program::Reach::{self, Cta, Gpu};
use super::program::Verdict::{self, Allowed, Forbidden, Race};
use super::program::verdict;
use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        message_passing,
        message_passing_by_fences,
        fences_on_the_wrong_side_order_nothing,
        store_buffering,
        load_buffering,
        coherence,
        write_to_read_causality,
        independent_reads_of_independent_writes,
        release_sequences,
        patterns_on_one_location,
        an_observed_write_is_ordered,
        barriers_order_and_warp_exchanges_do_not,
        causality_crosses_scopes,
    ]);
}

const X: usize = 0;
const Y: usize = 1;
const Z: usize = 2;

fn expect(expected: Verdict, layout: Layout, threads: &[&[Op]], outcome: &[u32]) -> Result<()> {
    let found = verdict(layout, threads, outcome)?;
    ensure!(found == expected, "{found:?}, not {expected:?}: {outcome:?}, {layout:?}, {threads:?}");
    Ok(())
}

/// Calls `test` with each layout and two scopes, and whether those contain each other.
fn at_each_scope(test: impl Fn(Layout, Reach, Reach, bool) -> Result<()>) -> Result<()> {
    for layout in [Apart, Together, Shared] {
        for (a, b) in [(Cta, Cta), (Cta, Gpu), (Gpu, Cta), (Gpu, Gpu)] {
            test(layout, a, b, layout != Apart || (a, b) == (Gpu, Gpu))?;
        }
    }
    Ok(())
}

/// The verdict on an outcome that only an ordering rules out.
fn weak(is_atomic: bool, is_ordered: bool) -> Verdict {
    match (is_atomic, is_ordered) {
        (false, _) => Race,
        (true, false) => Allowed,
        (true, true) => Forbidden,
    }
}

/// The orderings of a sender and a receiver, and whether they synchronise.
const HANDOVERS: [(Order, Order, bool); 4] = [
    (Relaxed, Relaxed, false),
    (Release, Relaxed, false),
    (Relaxed, Acquire, false),
    (Release, Acquire, true),
];

/// The first thread writes `X` before its part, and the last reads it after its
/// own. Unless they are ordered, an atomic may be stale and a plain access races.
fn hands_over(layout: Layout, threads: &[&[Op]], is_atomic: bool, is_ordered: bool) -> Result<()> {
    for (write, read, expected) in [
        (Store(X, 1, Relaxed, Gpu), Load(X, Relaxed, Gpu), weak(is_atomic, is_ordered)),
        (Write(X, 1), Read(X), weak(is_atomic && is_ordered, true)),
    ] {
        let mut whole: Vec<_> = threads.iter().map(|ops| ops.to_vec()).collect();
        whole[0].insert(0, write);
        whole[threads.len() - 1].push(read);
        expect(expected, layout, &Vec::from_iter(whole.iter().map(Vec::as_slice)), &[0])?;
    }
    Ok(())
}

fn message_passing() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        for (send, receive, ordered) in HANDOVERS {
            for flag in [Store(Y, 1, send, a), Increment(Y, send, a)] {
                hands_over(layout, &[&[flag], &[Await(Y, 1, receive, b)]], in_scope, ordered)?;
            }
        }
        Ok(())
    })
}

fn message_passing_by_fences() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        let more = [(AcqRel, AcqRel, true), (SeqCst, SeqCst, true), (Acquire, Release, false)];
        for (send, receive, ordered) in HANDOVERS.into_iter().chain(more) {
            let sender = [Fence(send, a), Store(Y, 1, Relaxed, Gpu)];
            let receiver = [Await(Y, 1, Relaxed, Gpu), Fence(receive, b)];
            hands_over(layout, &[&sender, &receiver], true, ordered && in_scope)?;
        }
        let fenced = [Fence(Release, a), Store(Y, 1, Relaxed, Gpu)];
        hands_over(
            layout,
            &[&fenced, &[Await(Y, 1, Acquire, Gpu)]],
            true,
            layout != Apart || a == Gpu,
        )?;
        let fenced = [Await(Y, 1, Relaxed, Gpu), Fence(Acquire, b)];
        hands_over(
            layout,
            &[&[Store(Y, 1, Release, Gpu)], &fenced],
            true,
            layout != Apart || b == Gpu,
        )
    })
}

fn fences_on_the_wrong_side_order_nothing() -> Result<()> {
    let late = [Store(Y, 1, Relaxed, Gpu), Fence(AcqRel, Gpu)];
    hands_over(Apart, &[&late, &[Await(Y, 1, Acquire, Gpu)]], true, false)?;
    let early = [Fence(AcqRel, Gpu), Await(Y, 1, Relaxed, Gpu)];
    hands_over(Apart, &[&[Store(Y, 1, Release, Gpu)], &early], true, false)?;
    let too_soon = [Fence(Release, Gpu), Write(X, 1), Store(Y, 1, Relaxed, Gpu)];
    expect(Race, Apart, &[&too_soon, &[Await(Y, 1, Acquire, Gpu), Read(X)]], &[0])
}

fn store_buffering() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        for (first, second) in
            [(Relaxed, Relaxed), (AcqRel, AcqRel), (SeqCst, AcqRel), (SeqCst, SeqCst)]
        {
            let left = [Store(X, 1, Release, Gpu), Fence(first, a), Load(Y, Acquire, Gpu)];
            let right = [Store(Y, 1, Release, Gpu), Fence(second, b), Load(X, Acquire, Gpu)];
            expect(weak(true, in_scope && second == SeqCst), layout, &[&left, &right], &[0, 0])?;
        }
        Ok(())
    })
}

/// The model allows the outcome when all is relaxed, but no simulated load reads
/// a write that has yet to run.
fn load_buffering() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        let left = [Load(X, Acquire, a), Store(Y, 1, Release, a)];
        let right = [Load(Y, Acquire, b), Store(X, 1, Release, b)];
        expect(weak(in_scope, true), layout, &[&left, &right], &[1, 1])
    })?;
    // With a plain access, the same reordering is a race.
    for (send, receive, ordered) in HANDOVERS {
        let reader = [Read(X), Store(Y, 1, send, Gpu)];
        let writer = [Await(Y, 1, receive, Gpu), Write(X, 1)];
        expect(weak(ordered, true), Apart, &[&reader, &writer], &[1])?;
    }
    Ok(())
}

fn coherence() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        let writer = [Store(X, 1, Relaxed, a), Store(X, 2, Relaxed, a)];
        let load = Load(X, Relaxed, b);
        expect(weak(in_scope, true), layout, &[&writer, &[load, load]], &[2, 1])?;
        expect(weak(in_scope, true), layout, &[&writer, &[load, load]], &[1, 0])?;
        let own = [Store(X, 3, Relaxed, b), load];
        expect(weak(in_scope, true), layout, &[&writer, &own], &[0])
    })?;
    // A load may return any value in between, and an update sees the newest.
    let writer = [Store(X, 1, Relaxed, Gpu), Store(X, 2, Relaxed, Gpu), Store(Y, 1, Relaxed, Gpu)];
    let (wait, load) = (Await(Y, 1, Relaxed, Gpu), Load(X, Relaxed, Gpu));
    expect(Allowed, Apart, &[&writer, &[wait, load]], &[1])?;
    expect(Forbidden, Apart, &[&writer, &[wait, Increment(X, Relaxed, Gpu), load]], &[2])
}

fn write_to_read_causality() -> Result<()> {
    at_each_scope(|layout, a, b, in_scope| {
        for (send, receive, ordered) in HANDOVERS {
            let relay = [Await(X, 1, Relaxed, Gpu), Store(Y, 1, send, a)];
            let reader = [Await(Y, 1, receive, b), Load(X, Relaxed, Gpu)];
            let threads: [&[_]; 3] = [&[Store(X, 1, Relaxed, Gpu)], &relay, &reader];
            expect(weak(in_scope, ordered), layout, &threads, &[0])?;
        }
        Ok(())
    })
}

fn independent_reads_of_independent_writes() -> Result<()> {
    for (order, expected) in [(AcqRel, Allowed), (SeqCst, Forbidden)] {
        let reader = |a, b| [Await(a, 1, Acquire, Gpu), Fence(order, Gpu), Load(b, Acquire, Gpu)];
        let writer = |word| [Store(word, 1, Release, Gpu)];
        expect(expected, Apart, &[&writer(X), &writer(Y), &reader(X, Y), &reader(Y, X)], &[0, 0])?;
    }
    Ok(())
}

fn release_sequences() -> Result<()> {
    for (layout, reach) in [(Apart, Gpu), (Together, Cta), (Shared, Cta)] {
        let (sender, receiver) = ([Store(Y, 1, Release, reach)], [Await(Y, 2, Acquire, reach)]);
        // The receiver must not acquire the first value on its way to the second.
        let receiver =
            [&[Await(Z, 1, Relaxed, reach), FailToExchange(Y, Relaxed, reach)], &receiver[..]]
                .concat();
        for (next, ordered) in
            [(Increment(Y, Relaxed, reach), true), (Store(Y, 2, Relaxed, reach), false)]
        {
            let relay = [Await(Y, 1, Relaxed, reach), next, Store(Z, 1, Relaxed, reach)];
            hands_over(layout, &[&sender, &relay, &receiver], true, ordered)?;
        }
    }
    Ok(())
}

fn patterns_on_one_location() -> Result<()> {
    let (release, done) = (Store(Y, 1, Release, Gpu), Store(Z, 1, Relaxed, Gpu));
    let newest = [Await(Z, 1, Relaxed, Gpu), FailToExchange(Y, Acquire, Gpu)];
    // A release also covers its thread's later writes there, but none elsewhere.
    hands_over(Apart, &[&[release, Store(Y, 2, Relaxed, Gpu), done], &newest], true, true)?;
    hands_over(Apart, &[&[release, done], &[Await(Z, 1, Acquire, Gpu)]], true, false)?;
    // An acquire also covers its thread's earlier reads there, but none elsewhere.
    let (wait, overwrite) = (Await(Y, 1, Relaxed, Gpu), Store(Y, 2, Relaxed, Gpu));
    hands_over(Apart, &[&[release], &[wait, overwrite, Await(Y, 2, Acquire, Gpu)]], true, true)?;
    hands_over(Apart, &[&[release], &[wait, Await(Z, 0, Acquire, Gpu)]], true, false)?;
    // An exchange that fails releases nothing.
    hands_over(Apart, &[&[FailToExchange(Y, Release, Gpu), done], &newest], true, false)
}

fn an_observed_write_is_ordered() -> Result<()> {
    let writer = [Store(X, 1, Relaxed, Gpu)];
    expect(Forbidden, Apart, &[&writer, &[Await(X, 1, Relaxed, Gpu), Read(X)]], &[0])?;
    expect(Race, Apart, &[&writer, &[Load(X, Relaxed, Gpu), Read(X)]], &[0, 0])
}

fn barriers_order_and_warp_exchanges_do_not() -> Result<()> {
    for layout in [Together, Shared] {
        for (op, ordered) in [(Barrier, true), (WarpSync, true), (WarpExchanges, false)] {
            hands_over(layout, &[&[op], &[op]], true, ordered)?;
        }
        expect(Race, layout, &[&[Barrier, Write(X, 1)], &[Barrier, Read(X)]], &[0])?;
    }
    hands_over(Apart, &[&[Barrier], &[Barrier]], true, false)
}

/// From one block to another, through a second thread of each.
fn causality_crosses_scopes() -> Result<()> {
    for (send, receive, ordered) in HANDOVERS {
        let (flag, wait) = (Store(Y, 1, send, Gpu), Await(Y, 1, receive, Gpu));
        hands_over(
            Pairs,
            &[&[Barrier], &[Barrier, flag], &[wait, Barrier], &[Barrier]],
            true,
            ordered,
        )?;
        let relay = [Await(Z, 1, Acquire, Cta), flag];
        let threads: [&[_]; 4] =
            [&[Store(Z, 1, Release, Cta)], &relay, &[wait, WarpSync], &[WarpSync]];
        hands_over(Pairs, &threads, true, ordered)?;
    }
    Ok(())
}
