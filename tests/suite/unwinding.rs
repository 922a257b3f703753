//! What becomes of the threads of a launch that fails on the simulator, where a kernel
//! can own things that must be dropped.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use interwarp::gpu::atomic::{Relaxed, Scope::Device};
use interwarp::gpu::queue::{QueueView, WholeBlock};
use interwarp::gpu::scheduler::DequesView;
use interwarp::gpu::sync::MutexView;
use interwarp::gpu::{AtomicView, block, kernel};
use interwarp::{Deques, Error, FaultKind, LaunchOptions, Mutex, Queue};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.simulator(
        4,
        tests![
            a_scoped_thread_ends_before_its_failed_launch,
            every_thread_drops_what_it_holds,
            a_destructor_that_waits_is_given_up,
        ],
    );
}

thread_local! {
    /// Simulated threads run on the thread that launches them.
    static TALLY: Cell<u32> = const { Cell::new(0) };
}

/// Adds its number to the tally when it is dropped.
struct Tallied<'a>(&'a AtomicU32);

impl Drop for Tallied<'_> {
    fn drop(&mut self) {
        TALLY.set(TALLY.get() + self.0.load(SeqCst));
    }
}

fn one_block(threads: u32) -> LaunchOptions {
    LaunchOptions::new().blocks(1).block_threads(threads)
}

/// Fails while an operating-system thread borrows from its stack.
#[kernel]
fn fail_in_scope(empty: AtomicView<'_, u32>) {
    let borrowed = AtomicU32::new(0);
    let _tallied = Tallied(&borrowed);
    thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        let borrowed = &borrowed;
        scope.spawn(move || {
            receiver.recv().expect_err("the sender is only dropped");
            borrowed.store(1, SeqCst);
        });
        block::sync();
        empty.at(0).load(Relaxed, Device);
    });
}

fn a_scoped_thread_ends_before_its_failed_launch(case: &Case) -> Result<()> {
    let mut empty = case.zeroed(0)?;
    let outcome = case.device.launch_with(one_block(3), fail_in_scope, (empty.atomic_view(),));
    assert_error!(outcome, Error::Simulator { fault, .. } if fault.kind == FaultKind::OutOfBounds);
    assert_eq!(TALLY.take(), 3);
    Ok(())
}

/// Pushes an item when it is dropped.
struct PushOnDrop<'a>(QueueView<'a, u64>);

impl Drop for PushOnDrop<'_> {
    fn drop(&mut self) {
        self.0.try_push(7).expect("the queue has a place for each thread");
    }
}

/// Thread 1 panics while the others wait, and all hold things whose destructors use the device.
#[kernel]
fn fail_holding(deques: DequesView<'_, u32>, queue: QueueView<'_, u64>, mutex: MutexView<'_, u64>) {
    let one = AtomicU32::new(1);
    let _held = (Tallied(&one), PushOnDrop(queue), deques.owner(0, WholeBlock), mutex.try_lock());
    block::sync();
    assert!(block::rank() != 1, "a kernel's own message");
    block::sync();
}

fn every_thread_drops_what_it_holds(case: &Case) -> Result<()> {
    let device = &case.device;
    let (deques, queue) = (Deques::new(device, 1, 1)?, Queue::with_capacity(device, 40)?);
    let mut mutex = Mutex::new(device, 0)?;
    let args = (deques.view(), queue.view(), mutex.view());
    let outcome = device.launch_with(one_block(40), fail_holding, args);
    assert_error!(outcome, Error::Simulator { .. }, "thread 1,", "a kernel's own message");
    assert_eq!(TALLY.take(), 40);
    assert!(!thread::panicking());
    Ok(())
}

/// Waits when it is dropped: for a word that nobody sets, or else for its block.
struct WaitOnDrop<'a>(Option<AtomicView<'a, u32>>);

impl Drop for WaitOnDrop<'_> {
    fn drop(&mut self) {
        match self.0 {
            Some(words) => while words.at(0).load(Relaxed, Device) == 0 {},
            None => block::sync(),
        }
    }
}

#[kernel]
fn fail_before_waiting(words: AtomicView<'_, u32>) {
    let _waits = WaitOnDrop((block::rank() == 0).then_some(words));
    block::sync();
    words.at(1).load(Relaxed, Device);
}

/// A thread that is given up never ends its unwinding, so the launches get a host thread of
/// their own. The second one starts on a thread that counts as panicking.
fn a_destructor_that_waits_is_given_up(case: &Case) -> Result<()> {
    let launch_twice = || {
        for _ in 0..2 {
            let mut words = case.zeroed(1)?;
            let args = (words.atomic_view(),);
            let outcome = case.device.launch_with(one_block(2), fail_before_waiting, args);
            assert_error!(outcome, Error::Simulator { .. }, "index 1 of a view of 1");
            assert_eq!(case.device.sum(&[1u32, 2])?, 3);
        }
        Ok(())
    };
    thread::scope(|scope| scope.spawn(launch_twice).join().expect("the assertions hold"))
}
