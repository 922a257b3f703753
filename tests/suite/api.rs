//! What the types promise, parts of buffers, and kernels' signatures.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::Result;
use interwarp::gpu::map::{MapView, SetView};
use interwarp::gpu::queue::QueueView;
use interwarp::gpu::sync::{GridBarrierView, Many, MutexView, WatchdogView};
use interwarp::gpu::{AtomicView, Output, View};
use interwarp::{
    Aggregator, Buffer, Cell, Completion, CustomMap, Deques, Device, Error, Grid, GridBarrier,
    GroupBarrier, HashMap, HashSet, Latch, LaunchOptions, Mailbox, Mutex, OnceCell, Pool, Queue,
    Reducer, Scheduler, Scratch, Semaphore, Simulation, Stream, Watchdog,
};
use interwarp_test_kernels::api::match_letters;

use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            a_fill_reaches_every_element,
            a_part_of_a_buffer_copies_both_ways,
            flags_and_letters_are_items,
            a_kernel_may_return_its_failed_wait,
        ],
    );
}

/// Compiles only if any host thread can use the owners and their views.
const _: () = {
    const fn shared<T: Send + Sync + Debug>() {}
    const fn copied<T: Send + Sync + Debug + Copy>() {}

    shared::<(Device, Stream, Completion<Grid>, Error, Simulation, Scratch, Buffer<u8>, Reducer)>();
    shared::<(interwarp::Memory, interwarp::PinnedBuffer<u8>)>();
    shared::<(Queue<u8>, HashMap<u8, u8>, HashSet<u8>, CustomMap<u8, u8>, Aggregator<u32, u32>)>();
    shared::<(Scheduler<u8>, Deques<u8>, Pool<u8>, GridBarrier, GroupBarrier, Watchdog)>();
    shared::<(Mutex<u8>, Semaphore, OnceCell<u8>, Latch, Cell<u64>, Mailbox<u8>)>();
    copied::<(View<u8>, Output<u8>, AtomicView<u32>, QueueView<u8>, MapView<u8, u8>)>();
    copied::<(SetView<u8>, Many<MutexView<u8>>, GridBarrierView, WatchdogView, LaunchOptions)>();
};

fn a_fill_reaches_every_element(case: &Case) -> Result<()> {
    // The last one takes three copies, of which one is short.
    for len in [0, 1, 9_000] {
        let mut buffer = Buffer::filled(&case.device, len, [7u32; 250])?;
        assert!(buffer.to_vec()? == vec![[7; 250]; len], "a new buffer of {len}");
        buffer.fill([9; 250])?;
        assert!(buffer.to_vec()? == vec![[9; 250]; len], "a filled buffer of {len}");
    }
    assert_eq!(Buffer::filled(&case.device, 3, ())?.to_vec()?, [(); 3]);
    Ok(())
}

fn a_part_of_a_buffer_copies_both_ways(case: &Case) -> Result<()> {
    let mut buffer = case.upload(&[0u16, 1, 2, 3, 4])?;
    buffer.write(1, &[7, 8])?;
    buffer.write(4, &[9])?;
    buffer.write(5, &[])?;
    assert_eq!((buffer.read(2..=4)?, buffer.read(5..)?), (vec![8, 3, 9], vec![]));

    for start in [4, 6, usize::MAX] {
        assert!(catch_unwind(AssertUnwindSafe(|| buffer.write(start, &[1, 1]))).is_err());
    }
    assert!(catch_unwind(AssertUnwindSafe(|| buffer.read(..6))).is_err());
    assert_same(&buffer.to_vec()?, &[0, 7, 8, 3, 9], "the buffer");
    Ok(())
}

/// What `match_letters` flags and queues for the letter 'é'.
fn matches(
    case: &Case,
    gate: &mut Latch,
    is_equal: bool,
) -> interwarp::Result<(Vec<bool>, Vec<char>)> {
    let letters = Buffer::from_slice(&case.device, &['é', '🦀', 'a', 'é'])?;
    let mut flags = Buffer::zeroed(&case.device, 4)?;
    let mut found = Queue::with_capacity(&case.device, 4)?;
    let args = (gate.view(), is_equal, 'é', letters.view(), flags.output(), found.view());
    case.device.launch_with(LaunchOptions::new().items(4), match_letters, args)?;
    Ok((flags.to_vec()?, sorted(found.pop(4)?)))
}

fn flags_and_letters_are_items(case: &Case) -> Result<()> {
    let gate = &mut Latch::new(&case.device, 0)?;
    assert_eq!(matches(case, gate, true)?, (vec![true, false, false, true], vec!['é', 'é']));
    assert_eq!(matches(case, gate, false)?, (vec![false, true, true, false], vec!['a', '🦀']));
    Ok(())
}

fn a_kernel_may_return_its_failed_wait(case: &Case) -> Result<()> {
    let mut gate = Latch::new(&case.device, 1)?;
    gate.set_deadline(Some(Duration::from_micros(100)));
    let outcome = matches(case, &mut gate, true);
    assert!(matches!(outcome, Err(Error::Deadline { wait: "a latch", .. })), "{outcome:?}");
    Ok(())
}
