//! The memory that queued scans and sorts take for themselves.

use anyhow::Result;
use interwarp::SortOrder::Ascending;
use interwarp::{Buffer, Error, Predicate, Stream};

use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        1,
        tests![
            calls_share_it_until_the_stream_is_waited_for,
            it_gives_way_to_a_buffer,
            each_allocation_may_fail
        ],
    );
}

fn calls_share_it_until_the_stream_is_waited_for(case: &Case) -> Result<()> {
    let (stream, used) = (Stream::new(&case.device)?, || case.device.memory().used_bytes());
    let (keys, mut sorted) = (case.upload(&[3u16, 1, 2])?, case.zeroed(3)?);
    let before = used();
    let first = stream.sort_async(keys.view(), Ascending, sorted.output())?;
    let during = used();
    let second = stream.sort_async(keys.view(), Ascending, sorted.output())?;
    assert!(!first.is_ready()? && during > before && used() == during);
    second.wait()?;
    assert_eq!((used(), sorted.to_vec()?), (before, vec![1, 2, 3]));
    Ok(())
}

fn it_gives_way_to_a_buffer(case: &Case) -> Result<()> {
    let (stream, memory) = (Stream::new(&case.device)?, case.device.memory());
    let (keys, mut sorted) = (case.upload(&[3u8, 1, 2])?, case.zeroed(3)?);
    let _unwaited = stream.sort_async(keys.view(), Ascending, sorted.output())?;
    memory.set_limit(memory.used_bytes())?;
    Buffer::<u8>::zeroed(&case.device, 1000)?;
    assert_eq!(sorted.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn each_allocation_may_fail(case: &Case) -> Result<()> {
    for failing in 1.. {
        let device = case.resimulated(|simulation| simulation.fail_allocation(failing)).device;
        let before = device.memory().used_bytes();
        let calls = || {
            assert_eq!(
                device.sort_pairs(&[2u8, 1], &[7u8, 8], Ascending)?,
                (vec![1, 2], vec![8, 7])
            );
            assert_eq!(device.partition(&[1u8, 2], &[false, true])?, (vec![2], vec![1]));
            assert_eq!(device.select_on_device(&[1, 2], Predicate::Lt(0))?.len(), 0);
            assert_eq!(device.inclusive_sum(&[1, 2])?, [1, 3]);
            device.scatter(&[1u8], &[0], &mut Buffer::zeroed(&device, 1)?)
        };
        let outcome = calls();
        if outcome.is_err() {
            calls()?;
        }
        assert_eq!(device.memory().used_bytes(), before);
        match outcome {
            Err(Error::OutOfMemory { .. }) => {}
            _ if failing > 30 => return Ok(outcome?),
            _ => outcome?,
        }
    }
    Ok(())
}
