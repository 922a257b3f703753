//! A launch that runs in turns with the host, because the two share a channel.
//!
//! It runs on a thread of its own, so that it can stand still between the host's calls. Only one of
//! the two threads runs at a time, and so the seed still decides how their steps interleave.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use interwarp_sim::{Counters, Host, HostStep};

use crate::runtime::{Error, Result};

pub(super) struct Conversation {
    /// Dropping it ends the launch.
    steps: Option<Sender<HostStep>>,
    /// What the last load has found, and whether the launch has ended.
    answers: Receiver<(u64, bool)>,
    thread: Option<JoinHandle<(Result<()>, Counters)>>,
}

/// The host, as the launch's thread sees it.
struct Partner {
    steps: Receiver<HostStep>,
    answers: Sender<(u64, bool)>,
    found: Cell<u64>,
}

impl Host for Partner {
    fn next_step(&self) -> Option<HostStep> {
        self.answers.send((self.found.get(), false)).ok()?;
        self.steps.recv().ok()
    }

    fn answer(&self, value: u64) {
        self.found.set(value);
    }
}

impl Conversation {
    /// Starts `launch`, up to the host's first turn.
    pub fn start(
        launch: impl FnOnce(&mut Counters, &dyn Host) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let ((steps, their_steps), (their_answers, answers)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().spawn(move || {
            let host = Partner { steps: their_steps, answers: their_answers, found: Cell::new(0) };
            let mut counters = Counters::default();
            let outcome = launch(&mut counters, &host);
            let _ = host.answers.send((host.found.get(), true));
            (outcome, counters)
        });
        let no_thread =
            |error| Error::OutOfMemory { what: format!("a simulator's thread ({error})") };
        let thread = Some(thread.map_err(no_thread)?);
        let mut started = Self { steps: Some(steps), answers, thread };
        match started.answers.recv() {
            Ok((_, false)) => Ok(started),
            // The host has the first turn, so only a launch that was refused has ended.
            _ => Err(started.finish(&mut Counters::default()).expect_err("the launch was refused")),
        }
    }

    /// Makes one step of the host's, and lets the launch run up to the next. Returns what a load has
    /// found, and whether the launch has ended.
    pub fn step(&mut self, step: HostStep) -> (u64, bool) {
        let sent = self.steps.as_ref().and_then(|steps| steps.send(step).ok());
        sent.and_then(|()| self.answers.recv().ok()).unwrap_or((0, true))
    }

    /// The outcome of a launch that has ended.
    pub fn finish(&mut self, counters: &mut Counters) -> Result<()> {
        let joined = self.thread.take().expect("a launch ends once").join();
        let (outcome, counted) = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        counters.add(counted);
        outcome
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.steps = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
