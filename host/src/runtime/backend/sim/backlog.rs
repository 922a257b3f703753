//! The work that a simulator's streams have yet to run, and a seeded order to run it in.
//!
//! Steps are numbered as they are queued. Each follows the step before it on its stream,
//! and may follow one of another stream. A step has run once it is no longer held here,
//! so a mark needs no storage: it is the number of its stream's last step.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::runtime::backend::{MarkId, StreamId};

/// The number of no step, which is therefore always reached.
const START: MarkId = MarkId(0);

struct Step<T> {
    stream: StreamId,
    follows: [MarkId; 2],
    /// A step with no task only makes its stream wait.
    task: Option<T>,
}

pub(super) struct QueuedWork<T> {
    steps: BTreeMap<usize, Step<T>>,
    queued: usize,
    rng: Rng,
    /// Out of four choices, how many may run a step that the host is not waiting for.
    eagerness: u64,
}

impl<T> QueuedWork<T> {
    /// Under a seed that is a multiple of four, a step runs only when the host waits for it.
    pub fn new(seed: u64) -> Self {
        Self { steps: BTreeMap::new(), queued: 0, rng: Rng::with_seed(seed), eagerness: seed % 4 }
    }

    pub fn push(&mut self, stream: StreamId, task: T) {
        self.add(stream, START, Some(task));
    }

    /// Makes later steps of `stream` follow the steps up to `mark`.
    pub fn follow(&mut self, stream: StreamId, mark: MarkId) {
        if !self.is_reached(mark) {
            self.add(stream, mark, None);
        }
    }

    fn add(&mut self, stream: StreamId, mark: MarkId, task: Option<T>) {
        self.queued += 1;
        self.steps.insert(self.queued, Step { stream, follows: [self.end_of(stream), mark], task });
    }

    /// The end of all that `stream` has queued.
    pub fn end_of(&self, stream: StreamId) -> MarkId {
        let last = self.steps.iter().rfind(|(_, step)| step.stream == stream);
        last.map_or(START, |(&number, _)| MarkId(number))
    }

    /// The mark that must be reached for at most `room` steps to be left.
    pub fn overflow(&self, room: usize) -> Option<MarkId> {
        self.steps.keys().next().filter(|_| self.steps.len() > room).map(|&oldest| MarkId(oldest))
    }

    pub fn is_reached(&self, mark: MarkId) -> bool {
        !self.steps.contains_key(&mark.0)
    }

    /// The step to run next while the host waits for `mark`, or `None` to end that wait. A task that
    /// `is_patient` is picked only if the wait needs it.
    pub fn next_before(&mut self, mark: MarkId, is_patient: impl Fn(&T) -> bool) -> Option<MarkId> {
        self.any_ready(is_patient).or_else(|| self.ready_for(mark))
    }

    /// The first step whose task `is_wanted`.
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<MarkId> {
        let found = self.steps.iter().find(|(_, step)| step.task.as_ref().is_some_and(&is_wanted));
        found.map(|(&number, _)| MarkId(number))
    }

    pub fn task(&mut self, step: MarkId) -> Option<&mut T> {
        self.steps.get_mut(&step.0)?.task.as_mut()
    }

    /// Counts a step as run, and returns its task.
    pub fn remove(&mut self, step: MarkId) -> Option<T> {
        self.steps.remove(&step.0)?.task
    }

    /// Now and then, a step of any stream that follows nothing that has yet to run.
    fn any_ready(&mut self, is_patient: impl Fn(&T) -> bool) -> Option<MarkId> {
        if self.rng.u64(..4) >= self.eagerness {
            return None;
        }
        self.rng.choice(self.ready_steps(|task| !task.is_some_and(&is_patient)))
    }

    /// The steps that follow nothing that has yet to run, and whose task `is_wanted`.
    pub fn ready(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<MarkId> {
        self.ready_steps(|task| task.is_some_and(&is_wanted))
    }

    fn ready_steps(&self, is_wanted: impl Fn(Option<&T>) -> bool) -> Vec<MarkId> {
        let is_ready = |step: &Step<T>| step.follows.iter().all(|&mark| self.is_reached(mark));
        let ready =
            self.steps.iter().filter(|(_, step)| is_ready(step) && is_wanted(step.task.as_ref()));
        ready.map(|(&number, _)| MarkId(number)).collect()
    }

    /// A step that can run now, and must before `mark` is reached.
    pub fn ready_for(&mut self, mut mark: MarkId) -> Option<MarkId> {
        loop {
            let mut follows = self.steps.get(&mark.0)?.follows;
            self.rng.shuffle(&mut follows);
            match follows.into_iter().find(|&earlier| !self.is_reached(earlier)) {
                Some(earlier) => mark = earlier,
                None => return Some(mark),
            }
        }
    }

    /// Takes out the tasks that `is_unwanted` picks, and says whether there were any.
    pub fn cancel(&mut self, is_unwanted: impl Fn(&T) -> bool) -> bool {
        let tasks = self.steps.values_mut().map(|step| &mut step.task);
        tasks.filter_map(|task| task.take_if(|task| is_unwanted(task))).count() > 0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::iter;

    use super::*;

    /// One stream has `a` and `b`. Another has `c`, and then `d`, which follows `a`.
    fn order_of_a_wait_for_d(seed: u64) -> String {
        let (mut backlog, first, second) = (QueuedWork::new(seed), StreamId(1), StreamId(2));
        backlog.push(first, 'a');
        backlog.push(second, 'c');
        backlog.follow(second, backlog.end_of(first));
        backlog.push(first, 'b');
        backlog.push(second, 'd');
        let end = backlog.end_of(second);
        iter::from_fn(|| backlog.next_before(end, |_| false).map(|step| backlog.remove(step)))
            .flatten()
            .collect()
    }

    #[test]
    fn the_seeds_give_every_order_that_is_allowed_and_no_other() {
        let orders = BTreeSet::from_iter((0..200).map(order_of_a_wait_for_d));
        let allowed = ["abcd", "acbd", "acd", "acdb", "cabd", "cad", "cadb"];
        assert_eq!(Vec::from_iter(orders), allowed);
    }

    #[test]
    fn every_fourth_seed_runs_only_what_is_waited_for() {
        assert!((0..200).step_by(4).all(|seed| !order_of_a_wait_for_d(seed).contains('b')));
    }
}
