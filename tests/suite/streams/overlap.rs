//! What a stream, a completion or a drop does not wait for.

use std::time::Duration;

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Buffer, Error, HashMap, Latch, PinnedBuffer, Queue};
use interwarp_test_kernels::hazards::await_answer;
use interwarp_test_kernels::launches::scramble;

use super::{INPUT, alone, slow_result, start_slowly, streams};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![own_work_gives_its_result_and_its_error]);
    suite.simulator(
        1,
        tests![own_work_leaves_later_work_queued, busy_streams_get_scratch_areas_of_their_own],
    );
    suite.whole_gpu(tests![nothing_else_waits_for_a_kernel_that_is_held]);
}

fn own_work_gives_its_result_and_its_error(case: &Case) -> Result<()> {
    let ([stream], input, mut items) = (streams(case)?, case.upload(&INPUT)?, case.zeroed(4)?);
    let mut queue = Queue::with_capacity(&case.device, 6)?;
    let _ = start_slowly(case, &stream, &input, &mut items)?;
    let pushes =
        [queue.push_async(&stream, items.view())?, queue.push_async(&stream, items.view())?];
    let [first, second] = pushes.map(|push| push.wait_for_own_work());
    first?;
    assert_error!(second, Error::QueueFull { accepted: 2, .. });
    assert_eq!(queue.pop(4)?, slow_result(case));

    let (mut latch, mut words) = (Latch::new(&case.device, 2)?, case.zeroed(2)?);
    latch.set_deadline(Some(Duration::from_micros(case.size(100, 20_000))));
    let args = (latch.view(), words.output());
    let in_vain = stream.launch_with(alone().block_threads(2), await_answer, args)?;
    assert_error!(in_vain.wait_for_own_work(), Error::Deadline { wait: "a latch", .. });
    Ok(())
}

/// Under seed 0 nothing runs unless the host waits for it.
fn own_work_leaves_later_work_queued(case: &Case) -> Result<()> {
    let case = &case.resimulated(|simulation| simulation.seed(0));
    let ([stream], input, mut out) = (streams(case)?, case.upload(&INPUT)?, case.zeroed(4)?);
    let mut map = HashMap::with_capacity(&case.device, 4)?;
    let insert = map.insert_async(&stream, input.view(), input.view(), None)?;
    let later = stream.launch(scramble, (input.view(), 0, out.output()))?;
    assert_eq!(insert.wait_for_own_work()?.new_keys(), 4);
    assert!(!later.is_ready()?);
    Ok(())
}

fn busy_streams_get_scratch_areas_of_their_own(case: &Case) -> Result<()> {
    const AREA: usize = 1 << 16;
    let case = &case.resimulated(|simulation| simulation.seed(0));
    let (device, keys) = (case.device.forcing(BulkPath::Partitioned), Vec::from_iter(0..500u32));
    let (input, mut map) = (case.upload(&keys)?, HashMap::with_capacity(&device, 500)?);
    map.insert(&input, &input)?;
    // Under the cap there is one area, and the second stream does without.
    for (limit, areas) in [(usize::MAX, 2), (2 * AREA - 1, 1)] {
        device.scratch().set_limit(limit);
        device.scratch().reserve(AREA)?;
        let ([first, second], mut outs) = (streams(case)?, [case.zeroed(500)?, case.zeroed(500)?]);
        let [one, two] = &mut outs;
        let _ = map.get_async(&first, input.view(), one.output(), None)?;
        let earlier = map.get_async(&first, input.view(), one.output(), None)?;
        map.get_async(&second, input.view(), two.output(), None)?.wait()?;
        assert!(!earlier.is_ready()?);
        assert_eq!(device.scratch().bytes(), areas * AREA);
        outs.iter().try_for_each(|out| out.to_vec().map(|out| assert_same(&out, &keys, limit)))?;
    }
    Ok(())
}

/// A kernel waits at a latch, which opens only at the end. So any call before that which waited
/// for it would end in a deadline.
fn nothing_else_waits_for_a_kernel_that_is_held(case: &Case) -> Result<()> {
    let (device, keys) = (&case.device, Vec::from_iter(0..3_000_000u32));
    let plain_calls = |keys: &[u32]| -> Result<()> {
        let mut map = HashMap::with_capacity(device, 0)?;
        map.insert(keys, keys)?;
        assert_eq!(map.get(keys)?.last(), Some(&keys.last().copied()));
        Ok(())
    };
    // Loading a kernel may wait for those that run.
    plain_calls(&keys)?;
    device.grid_for(alone(), await_answer)?;
    device.memory().release()?;

    let ([stream, opener], input, mut out) =
        (streams(case)?, case.upload(&INPUT)?, case.zeroed(4)?);
    let (mut latch, mut words) = (Latch::new(device, 2)?, [case.zeroed(2)?, case.zeroed(1)?]);
    let (latch, [held, opened]) = (latch.view(), words.each_mut().map(Buffer::output));
    let earlier = start_slowly(case, &stream, &input, &mut out)?;
    // Its last thread counts the latch down once, and the other waits.
    let waiting = stream.launch_with(alone().block_threads(2), await_answer, (latch, held))?;
    earlier.wait_for_own_work()?;
    drop((
        input,
        out,
        Buffer::<u8>::zeroed(device, 1 << 30)?,
        PinnedBuffer::<u8>::zeroed(device, 1 << 20)?,
    ));
    plain_calls(&keys)?;
    opener.launch_with(alone(), await_answer, (latch, opened))?.wait()?;
    assert_eq!((waiting.wait()?.threads(), words[0].to_vec()?), (2, vec![42; 2]));
    Ok(())
}
