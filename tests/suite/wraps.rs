//! Counters started just below the point where they wrap. The queue's are with its tests.
//!
//! No call sets a counter, so these tests write to a container's words, and know its layout.
//! Each then checks that the counter has passed the point, which fails if the layout changes.

use std::ptr::with_exposed_provenance_mut;
use std::time::Duration;

use anyhow::Result;
use bytemuck::Pod;
use interwarp::__private::scheduler_words;
use interwarp::gpu::{Kernel, KernelArg, Output, View};
use interwarp::{
    Error, GridBarrier, HashMap, LaunchOptions, Mailbox, Mutex, Pool, Scheduler, Semaphore,
};
use interwarp_test_kernels::group::copy_words;
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::map::map_16_16;
use interwarp_test_kernels::scheduler::forest::{Job, Manner};
use interwarp_test_kernels::sync::locks::{START, count_under_mutex};
use interwarp_test_kernels::sync::messages::post;
use interwarp_test_kernels::sync::pool::churn_nodes;
use interwarp_test_kernels::tables::{Op, Outcome};

use crate::harness::{Case, Suite};
use crate::map::{Bits, step};
use crate::queue::{LAP_WRAP, start_at};
use crate::scheduler::forest::{PLAIN, Tasks};
use crate::support::{assert_error, exactly};
use crate::sync::{Teams, barriers, locks, messages, pool};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            a_mutexs_tickets_wrap,
            a_semaphores_tickets_pass_32_bits,
            a_mailboxs_turns_pass_32_bits,
            a_barriers_rounds_wrap,
            a_pools_counters_wrap,
            a_schedulers_tickets_wrap,
            a_long_values_version_wraps,
            a_stuck_writer_poisons_the_map_until_it_is_cleared,
        ],
    );
}

/// The memory of a container. The container must outlive it.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    case: &'a Case,
    address: usize,
    /// In units of 4 bytes.
    len: usize,
}

impl<'a> Words<'a> {
    /// Of the pieces of memory that `view` reaches, the `nth`.
    pub fn of(case: &'a Case, view: impl KernelArg, nth: usize) -> Self {
        let mut all = Vec::new();
        view.regions(&mut |it| all.push(Self { case, address: it.address, len: it.bytes / 4 }));
        all[nth]
    }

    pub fn read<T: Pod>(self) -> Result<Vec<T>> {
        let mut copy = self.case.zeroed(self.len)?;
        // SAFETY: the container owns the words, and this launch has no other view of them.
        let from =
            unsafe { View::from_raw_parts(with_exposed_provenance_mut(self.address), self.len) };
        self.case.device.launch(copy_words, (from, copy.output()))?;
        let copy = copy.to_vec()?;
        let elements = bytemuck::cast_slice(&copy).chunks(size_of::<T>());
        Ok(elements.map(bytemuck::pod_read_unaligned).collect())
    }

    /// Overwrites its start.
    pub fn write<T: Pod>(self, words: &[T]) -> Result<()> {
        let from = self.case.upload(bytemuck::cast_slice(words))?;
        assert!(from.len() <= self.len);
        // SAFETY: as above. The tests write states that the container could reach by itself.
        let to = unsafe {
            Output::from_raw_parts(with_exposed_provenance_mut(self.address), from.len())
        };
        self.case.device.launch(copy_words, (from.view(), to))?;
        Ok(())
    }
}

/// Enough threads that a line of waiters spans the wrap.
fn crowd<A>(case: &Case, kernel: impl Kernel<A>) -> Result<Teams> {
    Ok(Teams { grid: case.grid(kernel, case.size(2, 20), case.size(6, 64))?, per_block: false })
}

fn a_mutexs_tickets_wrap(case: &Case) -> Result<()> {
    for point in [1 << 31, 1 << 32, 0u64] {
        let mut mutex = Mutex::new(&case.device, START)?;
        let (words, start) = (Words::of(case, mutex.view(), 0), point.wrapping_sub(5));
        words.write(&[start, u64::from(START[0]) << 32 | u64::from(start as u32)])?;
        let teams = crowd(case, count_under_mutex)?;
        let turns = locks::count_turns(case, &mut mutex, teams, 3)?;
        assert_eq!(words.read::<u64>()?[0], start.wrapping_add(turns.into()));
    }
    Ok(())
}

fn a_semaphores_tickets_pass_32_bits(case: &Case) -> Result<()> {
    for permits in [1, 3] {
        let mut semaphore = Semaphore::new(&case.device, permits.into())?;
        let (words, start) = (Words::of(case, semaphore.view(), 0), (1 << 32) - 5);
        words.write(&[start, start + u64::from(permits)])?;
        let teams = crowd(case, count_under_mutex)?;
        locks::hold(case, &mut semaphore, teams, [permits, 2])?;
        assert_eq!(words.read::<u64>()?[0], start + 2 * teams.grid.threads() as u64);
    }
    Ok(())
}

fn a_mailboxs_turns_pass_32_bits(case: &Case) -> Result<()> {
    for start in [(1 << 31) - 3, (1 << 32) - 3u64] {
        let mut mailbox = Mailbox::new(&case.device)?;
        let teams = crowd(case, post)?;
        let words = Words::of(case, mailbox.view(), 0);
        words.write(&[start, start, 2 * start])?;
        messages::exchange(case, &mut mailbox, teams)?;
        assert_eq!(words.read::<u64>()?[2], 2 * start + teams.grid.threads() as u64);
    }
    Ok(())
}

/// A round is the top 14 bits of the word. The barrier for groups runs the same code.
fn a_barriers_rounds_wrap(case: &Case) -> Result<()> {
    for start in [(1 << 13) - 2, (1 << 14) - 2u32] {
        let mut barrier = GridBarrier::new(&case.device)?;
        let words = Words::of(case, barrier.view(), 0);
        words.write(&[start << 18])?;
        let options =
            case.size(LaunchOptions::new().blocks(3).block_threads(2), LaunchOptions::new());
        barriers::rotate(case, &mut barrier, options, 4)?;
        let rounds = (words.read::<u32>()?[0] >> 18).wrapping_sub(start) % (1 << 14);
        assert!((4..=8).contains(&rounds), "it moved by {rounds} rounds");
    }
    Ok(())
}

/// A pool has no tags. It counts all allocations, and keeps freed nodes in a queue.
fn a_pools_counters_wrap(case: &Case) -> Result<()> {
    let grid = crowd(case, churn_nodes)?.grid;
    let mut nodes = Pool::with_capacity(&case.device, 3 * grid.threads())?;
    let [fresh, freed] = [1, 2].map(|nth| Words::of(case, nodes.view(), nth));
    let has_passed = start_at(freed, 1, LAP_WRAP, 3)?;
    // Each thread keeps its last node. The others use up the fresh ones.
    assert_eq!(pool::churn(case, &mut nodes, grid, 3)?, 0);
    fresh.write(&[(1u64 << 32) - 3])?;
    assert_eq!(pool::churn(case, &mut nodes, grid, 3)?, 0);
    assert!(has_passed()? && fresh.read::<u64>()?[0] > 1 << 32);
    Ok(())
}

/// The pool starts on the last lap before the point. With the oldest first, and more chains
/// than lanes, every link goes through it.
fn a_schedulers_tickets_wrap(case: &Case) -> Result<()> {
    let ([blocks, threads], chains, links) = case.size(([2, 8], 100, 12), ([8, 64], 2000, 20));
    let options = LaunchOptions::new().blocks(blocks).block_threads(threads);
    for point in [1 << 31, 0u32] {
        let mut scheduler = Scheduler::with_capacity(&case.device, 3 * chains as usize)?;
        let mut tasks = Tasks::new(case, chains, chains * links, |_| 1)?;
        tasks.seed(&mut scheduler)?;

        // The first word has the next ticket, and each slot's header that of its lap.
        let (words, slots) =
            (Words::of(case, scheduler_words(&scheduler), 0), scheduler.capacity() / 32);
        let (mut all, start) = (words.read::<u64>()?, point.wrapping_sub(slots as u32));
        let headers = all.len() - slots * (4 + 4 * size_of::<Job>());
        for word in (headers..).step_by(4).take(slots).chain([0]) {
            all[word] += u64::from(start) << 32;
        }
        words.write(&all)?;

        let manner = Manner { oldest_first: true, ..PLAIN };
        let report = tasks.resume(&mut scheduler, options, manner)?;
        tasks.assert_all_ran(manner)?;
        // A pause would have moved the tasks to other words.
        assert_eq!(report.pauses(), 0);
        let past = ((words.read::<u64>()?[0] >> 32) as u32).wrapping_sub(point);
        assert!((1..1 << 20).contains(&past), "the tickets ended {} from the point", past as i32);
    }
    Ok(())
}

type Long = [u64; 2];

/// A map with one long entry, its words, and the place of the word with its version and lock.
fn one_long_entry(case: &Case) -> Result<(HashMap<Long, Long>, Words<'_>, usize)> {
    let mut map = HashMap::with_capacity(&case.device, 1)?;
    let (words, entry) = (Words::of(case, map.view(), 0), [Long::nth(0)]);
    let mut assign_twice = || {
        (0..2).try_for_each(|_| map.insert_or_assign(&entry, &entry).map(drop))?;
        words.read::<u64>()
    };
    let (before, after) = (assign_twice()?, assign_twice()?);
    let head = (0..after.len()).find(|&word| after[word] != before[word]);
    Ok((map, words, head.expect("an assignment raises a version")))
}

/// The version is bits 3 to 31 of its word.
fn a_long_values_version_wraps(case: &Case) -> Result<()> {
    let (mut map, words, head) = one_long_entry(case)?;
    let mut all = words.read::<u64>()?;
    all[head] |= 0xFFFF_FFF0;
    words.write(&all)?;

    let grid = crowd(case, map_16_16)?.grid;
    let values = Long::sequence(0..4 * grid.threads());
    let op = |index: usize| [Op::Assign, Op::Get][(index + index / grid.threads()) % 2];
    let steps = values.iter().enumerate().map(|(index, &value)| step(op(index), values[0], value));
    let (mut steps, mut no_clock) = (case.upload(&Vec::from_iter(steps))?, case.zeroed(0)?);
    let args = (map.view(), steps.output(), Clock(no_clock.atomic_view()));
    case.device.launch_with(exactly(grid), map_16_16, args)?;
    for step in steps.to_vec()? {
        assert!(
            step.outcome == Outcome::Present && step.value == Long::of(step.value[0]),
            "{step:?}"
        );
    }
    let word = words.read::<u64>()?[head];
    assert!(
        (word as u32) < 1 << 31 && word >> 32 == all[head] >> 32 && map.len()? == 1,
        "{word:x}"
    );
    Ok(())
}

/// No writer stops by itself while it holds a key's lock, which is bit 0 of that word.
fn a_stuck_writer_poisons_the_map_until_it_is_cleared(case: &Case) -> Result<()> {
    let ((mut map, words, head), entry) = (one_long_entry(case)?, [Long::nth(0)]);
    let mut all = words.read::<u64>()?;
    all[head] |= 1;
    words.write(&all)?;
    map.set_deadline(Some(Duration::from_micros(300)));
    assert_error!(map.insert_or_assign(&entry, &entry), Error::Deadline { .. }, "a map's key");
    assert_error!(map.insert_or_assign(&entry, &entry), Error::Poisoned);
    map.clear()?;
    map.insert_or_assign(&entry, &entry)?;
    assert_eq!(map.get(&entry)?, [Some(entry[0])]);
    Ok(())
}
