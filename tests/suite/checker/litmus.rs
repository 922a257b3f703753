//! The classic programs. The checker's verdicts on them are those of the PTX
//! model, and a GPU never shows an outcome that the model forbids.

use anyhow::{Result, ensure};
use interwarp_test_kernels::litmus::Layout::{self, Apart, Pairs, Shared, Together};
use interwarp_test_kernels::litmus::Op::{self, *};
use interwarp_test_kernels::litmus::Order::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use interwarp_test_kernels::litmus::Reach::{self, Cta, Gpu};

use super::program::Program;
use super::program::Verdict::{self, Allowed, Forbidden, Race};
use super::stress;
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    macro_rules! families {
        ($($name:ident,)*) => {$(
            let name = concat!(module_path!(), "::", stringify!($name));
            suite.host(vec![(name, || on_the_checker($name))]);
            suite.gpu(vec![(name, |case| on_the_gpu(case, $name))]);
        )*};
    }
    families![
        message_passing,
        message_passing_without_a_wait,
        message_passing_by_fences,
        fences_on_the_wrong_side_order_nothing,
        store_buffering,
        load_buffering,
        coherence,
        writes_overtake_unordered_stores,
        write_to_read_causality,
        independent_reads_of_independent_writes,
        release_sequences,
        patterns_on_one_location,
        an_observed_write_is_ordered,
        barriers_order_and_warp_exchanges_do_not,
        causality_crosses_scopes,
    ];
}

fn programs(family: fn(&mut List)) -> Vec<Program> {
    let mut list = List::default();
    family(&mut list);
    list.0
}

fn on_the_checker(family: fn(&mut List)) -> Result<()> {
    for program in programs(family) {
        let found = program.verdict()?;
        ensure!(found == program.expected, "{found:?} for {program:?}");
    }
    Ok(())
}

/// A program that races may do anything, such as wait for ever.
fn on_the_gpu(case: &Case, family: fn(&mut List)) -> Result<()> {
    for program in programs(family).iter().filter(|program| program.expected != Race) {
        let seen = stress::count(case, program)?.seen;
        ensure!(seen == 0 || program.expected == Allowed, "{seen} times: {program:?}");
    }
    Ok(())
}

pub const X: usize = 0;
pub const Y: usize = 1;
const Z: usize = 2;

/// Collects the programs of one family.
#[derive(Default)]
struct List(Vec<Program>);

impl List {
    fn expect(&mut self, expected: Verdict, layout: Layout, threads: &[&[Op]], outcome: &[u32]) {
        self.0.push(Program::new(expected, layout, threads, outcome));
    }

    /// The first thread writes `X` before its part, and the last reads it after its
    /// own. Unless they are ordered, an atomic may be stale and a plain access races.
    fn hands_over(&mut self, layout: Layout, threads: &[&[Op]], is_atomic: bool, is_ordered: bool) {
        for (write, read, expected) in [
            (Store(X, 1, Relaxed, Gpu), Load(X, Relaxed, Gpu), weak(is_atomic, is_ordered)),
            (Write(X, 1), Read(X), weak(is_atomic && is_ordered, true)),
        ] {
            let mut whole: Vec<_> = threads.iter().map(|ops| ops.to_vec()).collect();
            whole[0].insert(0, write);
            whole[threads.len() - 1].push(read);
            let outcome = vec![0; whole.concat().iter().filter(|op| op.is_observed()).count()];
            self.0.push(Program { expected, layout, threads: whole, outcome });
        }
    }
}

/// Calls `test` with each layout and two scopes, and whether those contain each other.
fn at_each_scope(mut test: impl FnMut(Layout, Reach, Reach, bool)) {
    for layout in [Apart, Together, Shared] {
        for (a, b) in [(Cta, Cta), (Cta, Gpu), (Gpu, Cta), (Gpu, Gpu)] {
            test(layout, a, b, layout != Apart || (a, b) == (Gpu, Gpu));
        }
    }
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

fn message_passing(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        for (send, receive, ordered) in HANDOVERS {
            for flag in [Store(Y, 1, send, a), Increment(Y, send, a)] {
                list.hands_over(layout, &[&[flag], &[Await(Y, 1, receive, b)]], in_scope, ordered);
            }
        }
    })
}

/// Nothing keeps the receiver's second load behind its first.
fn message_passing_without_a_wait(list: &mut List) {
    for layout in [Apart, Together, Shared] {
        for (send, receive, ordered) in HANDOVERS {
            let sender = [Store(X, 1, Relaxed, Gpu), Store(Y, 1, send, Gpu)];
            let receiver = [Load(Y, receive, Gpu), Load(X, Relaxed, Gpu)];
            list.expect(weak(true, ordered), layout, &[&sender, &receiver], &[1, 0]);
        }
    }
}

fn message_passing_by_fences(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        let more = [(AcqRel, AcqRel, true), (SeqCst, SeqCst, true), (Acquire, Release, false)];
        for (send, receive, ordered) in HANDOVERS.into_iter().chain(more) {
            let sender = [Fence(send, a), Store(Y, 1, Relaxed, Gpu)];
            let receiver = [Await(Y, 1, Relaxed, Gpu), Fence(receive, b)];
            list.hands_over(layout, &[&sender, &receiver], true, ordered && in_scope);
        }
        let fenced = [Fence(Release, a), Store(Y, 1, Relaxed, Gpu)];
        list.hands_over(
            layout,
            &[&fenced, &[Await(Y, 1, Acquire, Gpu)]],
            true,
            layout != Apart || a == Gpu,
        );
        let fenced = [Await(Y, 1, Relaxed, Gpu), Fence(Acquire, b)];
        list.hands_over(
            layout,
            &[&[Store(Y, 1, Release, Gpu)], &fenced],
            true,
            layout != Apart || b == Gpu,
        )
    })
}

fn fences_on_the_wrong_side_order_nothing(list: &mut List) {
    let late = [Store(Y, 1, Relaxed, Gpu), Fence(AcqRel, Gpu)];
    list.hands_over(Apart, &[&late, &[Await(Y, 1, Acquire, Gpu)]], true, false);
    let early = [Fence(AcqRel, Gpu), Await(Y, 1, Relaxed, Gpu)];
    list.hands_over(Apart, &[&[Store(Y, 1, Release, Gpu)], &early], true, false);
    let too_soon = [Fence(Release, Gpu), Write(X, 1), Store(Y, 1, Relaxed, Gpu)];
    list.expect(Race, Apart, &[&too_soon, &[Await(Y, 1, Acquire, Gpu), Read(X)]], &[0])
}

fn store_buffering(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        for (first, second) in
            [(Relaxed, Relaxed), (AcqRel, AcqRel), (SeqCst, AcqRel), (SeqCst, SeqCst)]
        {
            let left = [Store(X, 1, Release, Gpu), Fence(first, a), Load(Y, Acquire, Gpu)];
            let right = [Store(Y, 1, Release, Gpu), Fence(second, b), Load(X, Acquire, Gpu)];
            list.expect(
                weak(true, in_scope && second == SeqCst),
                layout,
                &[&left, &right],
                &[0, 0],
            );
        }
    });
    for layout in [Apart, Together, Shared] {
        let side = |mine, theirs| [Store(mine, 1, Relaxed, Gpu), Load(theirs, Relaxed, Gpu)];
        list.expect(Allowed, layout, &[&side(X, Y), &side(Y, X)], &[0, 0]);
    }
}

/// The model allows the outcome when all is relaxed, but no simulated load reads
/// a write that has yet to run.
fn load_buffering(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        let left = [Load(X, Acquire, a), Store(Y, 1, Release, a)];
        let right = [Load(Y, Acquire, b), Store(X, 1, Release, b)];
        list.expect(weak(in_scope, true), layout, &[&left, &right], &[1, 1])
    });
    // With a plain access, the same reordering is a race.
    for (send, receive, ordered) in HANDOVERS {
        let reader = [Read(X), Store(Y, 1, send, Gpu)];
        let writer = [Await(Y, 1, receive, Gpu), Write(X, 1)];
        list.expect(weak(ordered, true), Apart, &[&reader, &writer], &[1]);
    }
}

fn coherence(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        let writer = [Store(X, 1, Relaxed, a), Store(X, 2, Relaxed, a)];
        let load = Load(X, Relaxed, b);
        list.expect(weak(in_scope, true), layout, &[&writer, &[load, load]], &[2, 1]);
        list.expect(weak(in_scope, true), layout, &[&writer, &[load, load]], &[1, 0]);
        let own = [Store(X, 3, Relaxed, b), load];
        list.expect(weak(in_scope, true), layout, &[&writer, &own], &[0])
    });
    // A load may return any value in between.
    let writer = [Store(X, 1, Relaxed, Gpu), Store(X, 2, Relaxed, Gpu), Store(Y, 1, Relaxed, Gpu)];
    let (wait, load) = (Await(Y, 1, Relaxed, Gpu), Load(X, Relaxed, Gpu));
    list.expect(Allowed, Apart, &[&writer, &[wait, load]], &[1]);
}

/// The receiver's access runs after the sender's store, yet takes effect before it.
fn writes_overtake_unordered_stores(list: &mut List) {
    let load = Load(X, Relaxed, Gpu);
    for (send, receive, ordered) in HANDOVERS {
        let sender = [Store(X, 5, Relaxed, Gpu), Store(Y, 1, send, Gpu)];
        let (wait, expected) = (Await(Y, 1, receive, Gpu), weak(true, ordered));
        list.expect(expected, Apart, &[&sender, &[wait, Store(X, 1, Relaxed, Gpu), load]], &[5]);
        list.expect(expected, Apart, &[&sender, &[wait, Increment(X, Relaxed, Gpu), load]], &[5]);
        list.expect(expected, Apart, &[&sender, &[wait, FailToExchange(X, Relaxed, Gpu)]], &[0]);
    }
    // Two updates never read the same value.
    let add = [Increment(X, Relaxed, Gpu), load];
    list.expect(Forbidden, Apart, &[&add, &add], &[1, 1]);
}

fn write_to_read_causality(list: &mut List) {
    at_each_scope(|layout, a, b, in_scope| {
        for (send, receive, ordered) in HANDOVERS {
            let relay = [Await(X, 1, Relaxed, Gpu), Store(Y, 1, send, a)];
            let reader = [Await(Y, 1, receive, b), Load(X, Relaxed, Gpu)];
            let threads: [&[_]; 3] = [&[Store(X, 1, Relaxed, Gpu)], &relay, &reader];
            list.expect(weak(in_scope, ordered), layout, &threads, &[0]);
        }
    })
}

fn independent_reads_of_independent_writes(list: &mut List) {
    for (order, expected) in [(AcqRel, Allowed), (SeqCst, Forbidden)] {
        let reader = |a, b| [Await(a, 1, Acquire, Gpu), Fence(order, Gpu), Load(b, Acquire, Gpu)];
        let writer = |word| [Store(word, 1, Release, Gpu)];
        list.expect(
            expected,
            Apart,
            &[&writer(X), &writer(Y), &reader(X, Y), &reader(Y, X)],
            &[0, 0],
        );
    }
}

fn release_sequences(list: &mut List) {
    for (layout, reach) in [(Apart, Gpu), (Together, Cta), (Shared, Cta)] {
        let sender = [Store(Y, 1, Release, reach)];
        // In some runs the receiver does not acquire the first value on its way to the second.
        let receiver = [Await(Z, 1, Relaxed, reach), Await(Y, 2, Acquire, reach)];
        for (next, ordered) in
            [(Increment(Y, Relaxed, reach), true), (Store(Y, 2, Relaxed, reach), false)]
        {
            let relay = [Await(Y, 1, Relaxed, reach), next, Store(Z, 1, Relaxed, reach)];
            list.hands_over(layout, &[&sender, &relay, &receiver], true, ordered);
        }
    }
}

fn patterns_on_one_location(list: &mut List) {
    let (release, done) = (Store(Y, 1, Release, Gpu), Store(Z, 1, Relaxed, Gpu));
    let finds = |value| [Await(Z, 1, Relaxed, Gpu), Await(Y, value, Acquire, Gpu)];
    // A release also covers its thread's later writes there, but none elsewhere.
    list.hands_over(Apart, &[&[release, Store(Y, 2, Relaxed, Gpu), done], &finds(2)], true, true);
    list.hands_over(Apart, &[&[release, done], &[Await(Z, 1, Acquire, Gpu)]], true, false);
    // An acquire also covers its thread's earlier reads there, but none elsewhere.
    let (wait, overwrite) = (Await(Y, 1, Relaxed, Gpu), Store(Y, 2, Relaxed, Gpu));
    list.hands_over(
        Apart,
        &[&[release], &[wait, overwrite, Await(Y, 2, Acquire, Gpu)]],
        true,
        true,
    );
    list.hands_over(Apart, &[&[release], &[wait, Await(Z, 0, Acquire, Gpu)]], true, false);
    let overwritten = [wait, Write(Y, 2), Await(Y, 2, Acquire, Gpu)];
    list.hands_over(Apart, &[&[release], &overwritten], true, true);
    // An exchange that fails releases nothing.
    list.hands_over(Apart, &[&[FailToExchange(Y, Release, Gpu), done], &finds(0)], true, false)
}

fn an_observed_write_is_ordered(list: &mut List) {
    let writer = [Store(X, 1, Relaxed, Gpu)];
    list.expect(Forbidden, Apart, &[&writer, &[Await(X, 1, Relaxed, Gpu), Read(X)]], &[0]);
    list.expect(Race, Apart, &[&writer, &[Load(X, Relaxed, Gpu), Read(X)]], &[0, 0]);
    // A read before the relay's release counts, even if it is repeated; one after does not.
    let (wait, flag) = (Await(X, 1, Relaxed, Gpu), Store(Y, 1, Release, Gpu));
    let done = Store(Z, 1, Relaxed, Gpu);
    let reader = [Await(Z, 1, Relaxed, Gpu), Await(Y, 1, Acquire, Gpu), Read(X)];
    list.expect(Forbidden, Apart, &[&writer, &[wait, flag, wait, done], &reader], &[0]);
    let late = [Load(X, Relaxed, Gpu), flag, wait, done];
    list.expect(Race, Apart, &[&writer, &late, &reader], &[0, 0]);
}

fn barriers_order_and_warp_exchanges_do_not(list: &mut List) {
    for layout in [Together, Shared] {
        for (op, ordered) in [(Barrier, true), (WarpSync, true), (WarpExchanges, false)] {
            list.hands_over(layout, &[&[op], &[op]], true, ordered);
        }
        list.expect(Race, layout, &[&[Barrier, Write(X, 1)], &[Barrier, Read(X)]], &[0]);
    }
    list.hands_over(Apart, &[&[Barrier], &[Barrier]], true, false)
}

/// From one block to another, through a second thread of each.
fn causality_crosses_scopes(list: &mut List) {
    for (send, receive, ordered) in HANDOVERS {
        let (flag, wait) = (Store(Y, 1, send, Gpu), Await(Y, 1, receive, Gpu));
        list.hands_over(
            Pairs,
            &[&[Barrier], &[Barrier, flag], &[wait, Barrier], &[Barrier]],
            true,
            ordered,
        );
        let relay = [Await(Z, 1, Acquire, Cta), flag];
        let threads: [&[_]; 4] =
            [&[Store(Z, 1, Release, Cta)], &relay, &[wait, WarpSync], &[WarpSync]];
        list.hands_over(Pairs, &threads, true, ordered);
    }
}
