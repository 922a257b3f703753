//! Owners that come and go, and memory that runs out.

use anyhow::Result;
use interwarp::{
    Aggregator, Buffer, Cell, Deques, Device, Error, GridBarrier, GroupBarrier, HashMap, HashSet,
    Latch, Mailbox, Measures, Mutex, OnceCell, PinnedBuffer, Pool, Predicate, Queue, Reducer,
    Scheduler, Semaphore, Stream, Watchdog, group_by,
};

use crate::harness::{Case, Suite};
use crate::scheduler::forest::{PLAIN, Tasks, usual};
use crate::support::sorted;
use crate::workload;

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![ten_thousand_owners_leak_nothing]);
    suite.simulator(
        1,
        tests![a_failed_allocation_leaves_every_container_whole, a_failed_allocation_loses_no_task],
    );
}

type Make = fn(&Device, usize) -> interwarp::Result<()>;

/// Each makes an owner of about so many bytes, and drops it.
const OWNERS: &[Make] = &[
    |device, bytes| Buffer::<u8>::zeroed(device, bytes).map(drop),
    |device, _| PinnedBuffer::<u8>::zeroed(device, 256).map(drop),
    |device, bytes| Queue::<u32>::with_capacity(device, bytes / 16).map(drop),
    |device, bytes| HashMap::<u32, u32>::with_capacity(device, bytes / 16).map(drop),
    |device, bytes| HashSet::<u64>::with_capacity(device, bytes / 16).map(drop),
    |device, bytes| Pool::<u64>::with_capacity(device, bytes / 16).map(drop),
    |device, bytes| {
        Aggregator::<u32, u32>::with_capacity(device, bytes / 48, Measures::SUM).map(drop)
    },
    |device, bytes| Scheduler::<u64>::with_capacity(device, bytes / 8).map(drop),
    |device, bytes| Deques::<u64>::new(device, 2, bytes / 16).map(drop),
    |device, bytes| Reducer::for_blocks(device, bytes / 64).map(drop),
    |device, _| Mutex::new(device, 0u32).map(drop),
    |device, _| Semaphore::new(device, 1).map(drop),
    |device, _| Latch::new(device, 1).map(drop),
    |device, _| OnceCell::<u32>::new(device).map(drop),
    |device, _| Mailbox::<u32>::new(device).map(drop),
    |device, _| Cell::many(device, 9, 0u64).map(drop),
    |device, _| GridBarrier::new(device).map(drop),
    |device, _| GroupBarrier::new(device, 2).map(drop),
    |device, _| Watchdog::new(device).map(drop),
    |device, _| Stream::new(device).map(drop),
];

/// The simulator counts its allocations. On a GPU, the large owners of any one kind would fill it,
/// and memcheck finds a leak of any size in one cycle.
fn ten_thousand_owners_leak_nothing(case: &Case) -> Result<()> {
    let live = || Some(case.device.counter("sim.allocated")? - case.device.counter("sim.freed")?);
    let before = live();
    for make in OWNERS.iter().cycle().take(if workload::is_on() { OWNERS.len() } else { 10_000 }) {
        make(&case.device, case.size(256, 192 << 20))?;
    }
    assert_eq!(live(), before);
    Ok(())
}

/// Runs `call` on what `prepare` makes, with its first allocation failing, then
/// its second, and so on until it makes no more. `contents` tells what is in there.
fn fail_each<C, T: PartialEq + std::fmt::Debug>(
    case: &Case,
    prepare: impl Fn(&Device) -> interwarp::Result<C>,
    call: impl Fn(&mut C) -> interwarp::Result<()>,
    contents: impl Fn(&mut C) -> interwarp::Result<T>,
) -> Result<()> {
    let after = |calls: usize| {
        let mut container = prepare(&case.device)?;
        (0..calls).try_for_each(|_| call(&mut container))?;
        contents(&mut container)
    };
    let (untouched, done) = (after(0)?, after(1)?);
    let allocations = |calls: usize| {
        let case = case.resimulated(|simulation| simulation);
        let mut container = prepare(&case.device)?;
        (0..calls).try_for_each(|_| call(&mut container))?;
        Ok::<_, Error>(case.counter("sim.allocated"))
    };
    let during_call = allocations(0)?..allocations(1)?;
    assert!(!during_call.is_empty(), "the call allocates nothing");
    for nth in during_call {
        let case = case.resimulated(|simulation| simulation.fail_allocation(nth));
        let own = case.counter("sim.allocated");
        let mut container = prepare(&case.device)?;
        // A call can do without scratch memory, and then succeeds.
        let expected = match call(&mut container) {
            Err(Error::OutOfMemory { .. }) => &untouched,
            outcome => outcome.map(|()| &done)?,
        };
        assert_eq!(&contents(&mut container)?, expected, "allocation {nth}");
        drop(container);
        case.device.scratch().release();
        assert_eq!(case.counter("sim.allocated") - case.counter("sim.freed"), own);
    }
    Ok(())
}

fn a_failed_allocation_leaves_every_container_whole(case: &Case) -> Result<()> {
    let calls: &[Make] = &[
        |device, _| device.sum(&[1u32]).map(drop),
        |device, _| device.vote_any(&[1u32], 1, Predicate::Eq(1)).map(drop),
        |device, _| group_by(device, &[1u32], &[1u32], Measures::SUM).map(drop),
    ];
    for make in OWNERS.iter().chain(calls) {
        fail_each(
            case,
            |device| Ok(device.clone()),
            |device| make(device, 256),
            |device| device.sum(&[1u32]),
        )?;
    }

    let queue = |device: &Device| {
        let mut queue = Queue::with_capacity(device, 9)?;
        queue.push(&[1u32, 2, 3]).map(|()| queue)
    };
    let calls: [fn(&mut Queue<u32>) -> _; _] =
        [|queue| queue.push(&[4]), |queue| queue.pop(2).map(drop), |queue| queue.reserve(99)];
    for call in calls {
        fail_each(case, queue, call, |queue| queue.pop(9))?;
    }

    let map = |device: &Device| {
        let mut map = HashMap::with_capacity(device, 200)?;
        map.insert(&[1u32, 2, 3], &[4u32, 5, 6]).map(|_| map)
    };
    let calls: [fn(&mut HashMap<u32, u32>) -> _; _] = [
        |map| map.insert(&Vec::from_iter(0..600), &[7; 600]).map(drop),
        |map| map.insert_or_assign(&[1, 9], &[7, 8]).map(drop),
        |map| map.insert_each(&[1, 9], &[7, 8]).map(drop),
        |map| map.get_or_insert(&[1, 9], &[7, 8]).map(drop),
        |map| map.get(&[1, 9]).map(drop),
        |map| map.contains(&[1, 9]).map(drop),
        |map| map.compact(),
        |map| map.remove(&[1, 9]).map(drop),
        |map| map.entries().map(drop),
        |map| map.reserve(5000),
        |map| map.shrink_to_fit(),
    ];
    for call in calls {
        fail_each(case, map, call, |map| Ok((map.len()?, sorted(map.entries()?))))?;
    }

    let table = |device: &Device| {
        let mut table = Aggregator::new(device, Measures::SUM)?;
        table.add(&[1u32, 2, 1], &[4u32, 5, 6]).map(|()| table)
    };
    let calls: [fn(&mut Aggregator<u32, u32>) -> _; _] = [
        |table| table.add(&Vec::from_iter(0..600), &[7; 600]),
        |table| table.reserve(5000),
        |table| table.numbers(&[1, 9]).map(drop),
        |table| table.groups().map(drop),
    ];
    for call in calls {
        fail_each(case, table, call, |table| {
            Ok(sorted(table.groups()?.to_vec()?.iter().map(|(key, stats)| (*key, stats.sum))))
        })?;
    }
    Ok(())
}

/// The smallest storage grows as it is seeded, and several times in the run. A call that
/// fails is made again, and then each task must have run once.
fn a_failed_allocation_loses_no_task(case: &Case) -> Result<()> {
    // Returns the allocations of the two calls, and whether each call failed.
    let run = |case: &Case| {
        let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
        let mut tasks = Tasks::new(case, 40, 400, |task| if task < 3 { 120 } else { 0 })?;
        let before = case.counter("sim.allocated");
        let seeding = tasks.seed(&mut scheduler).err();
        if let Some(error) = &seeding {
            assert!(matches!(error.downcast_ref(), Some(Error::OutOfMemory { .. })), "{error}");
            tasks.seed(&mut scheduler)?;
        }
        let mut outcome = tasks.resume(&mut scheduler, usual(case), PLAIN);
        let has_stopped = matches!(outcome, Err(Error::OutOfMemory { .. }));
        if has_stopped {
            outcome = tasks.resume(&mut scheduler, usual(case), PLAIN);
        }
        let report = outcome?;
        assert!(report.tasks() == 400 && report.pauses() > 0, "{report:?}");
        tasks.assert_all_ran(PLAIN)?;
        anyhow::Ok((before..case.counter("sim.allocated"), seeding.is_some() || has_stopped))
    };
    for nth in run(&case.resimulated(|simulation| simulation))?.0 {
        let case = case.resimulated(|simulation| simulation.fail_allocation(nth));
        let own = case.counter("sim.allocated");
        assert!(run(&case)?.1, "no call reported that allocation {nth} failed");
        assert_eq!(case.counter("sim.allocated") - case.counter("sim.freed"), own);
    }
    Ok(())
}
