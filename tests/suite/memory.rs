//! What the library holds: its cache, its cap, and memory that makes way.

use std::sync::Barrier;
use std::thread;

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{Buffer, Error, HashMap, Stream};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, sorted};

pub fn register(suite: &mut Suite) {
    // Other tests on a GPU would share the cap.
    let capped = tests![
        a_cap_refuses_allocations_and_keeps_containers_whole,
        idle_scratch_makes_way_for_any_allocation,
        a_stream_takes_little_memory,
        cached_memory_is_given_back,
    ];
    suite.simulator(1, capped.clone());
    suite.whole_gpu(capped);
    suite.everywhere(1, tests![any_number_of_host_threads_can_make_plain_calls]);
}

/// Runs `test` with only so many more bytes allowed.
fn with_room(case: &Case, bytes: usize, test: impl FnOnce() -> Result<()>) -> Result<()> {
    let memory = case.device.memory();
    memory.set_limit(memory.used_bytes() + bytes)?;
    let outcome = test();
    memory.set_limit(usize::MAX)?;
    outcome
}

fn a_cap_refuses_allocations_and_keeps_containers_whole(case: &Case) -> Result<()> {
    let (device, keys) = (&case.device, Vec::from_iter(0..3000u32));
    let mut map = HashMap::with_capacity(device, 0)?;
    map.insert(&keys[..2], &keys[..2])?;
    device.memory().release()?;
    with_room(case, 1000, || {
        let exact = Buffer::<u8>::zeroed(device, 1000)?;
        assert_eq!(device.memory().used_bytes(), device.memory().limit());
        assert_error!(Buffer::<u8>::zeroed(device, 1), Error::OutOfMemory { .. }, "under the cap");
        drop(exact);
        assert_error!(map.insert(&keys, &keys), Error::OutOfMemory { .. });
        assert_eq!(sorted(map.entries()?), [(0, 0), (1, 1)]);
        Ok(())
    })?;
    assert_eq!(map.insert(&keys, &keys)?.new_keys(), keys.len() - 2);
    Ok(())
}

/// The scratch memory belongs to another handle than the one that allocates.
fn idle_scratch_makes_way_for_any_allocation(case: &Case) -> Result<()> {
    let (device, other) = (&case.device, case.device.forcing(None));
    let allocations: [&dyn Fn() -> interwarp::Result<()>; 3] = [
        &|| Buffer::<u8>::zeroed(device, 1 << 20).map(drop),
        &|| Stream::new(device).map(drop),
        &|| interwarp::Watchdog::new(device).map(drop),
    ];
    for allocate in allocations {
        other.scratch().reserve(2 << 20)?;
        with_room(case, 0, || Ok(allocate()?))?;
        assert_eq!(other.scratch().bytes(), 0);
    }
    Ok(())
}

fn a_stream_takes_little_memory(case: &Case) -> Result<()> {
    let before = case.device.memory().used_bytes();
    let _stream = Stream::new(&case.device)?;
    assert!((1..64 << 10).contains(&(case.device.memory().used_bytes() - before)));
    Ok(())
}

fn cached_memory_is_given_back(case: &Case) -> Result<()> {
    let (memory, bytes) = (case.device.memory(), case.size(1 << 20, 1 << 30));
    let cache_a_buffer = || Buffer::<u8>::zeroed(&case.device, bytes).map(drop);
    memory.release()?;
    let held = memory.held_bytes();
    cache_a_buffer()?;
    memory.release()?;
    assert_eq!(memory.held_bytes(), held);
    cache_a_buffer()?;
    with_room(case, 0, || {
        assert!(memory.held_bytes() < held + bytes / 2);
        Ok(())
    })
}

/// There are more threads than a user's stream has reports.
fn any_number_of_host_threads_can_make_plain_calls(case: &Case) -> Result<()> {
    const THREADS: u32 = 1500;
    let (start, numbers) = (Barrier::new(THREADS as usize), case.upload(&[1u32, 2, 3])?);
    let sum = || {
        start.wait();
        case.device.sum(&numbers)
    };
    let sums = thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|_| scope.spawn(sum)));
        threads
            .into_iter()
            .map(|it| it.join().expect("a thread panicked"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    assert_eq!(sums, [6; THREADS as usize]);
    Ok(())
}
