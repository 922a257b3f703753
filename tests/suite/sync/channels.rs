//! Channels between a kernel's threads.

use std::time::Duration;

use anyhow::Result;
use interwarp::gpu::{KernelInstance, Pod};
use interwarp::{Channel, Error, LaunchOptions};
use interwarp_test_kernels::history::{Clock, Interval};
use interwarp_test_kernels::sync::channels::{
    Attempt, attempt, claim_ends, send_numbers, stream, until_it_fails,
};

use crate::harness::{Case, Suite};
use crate::queue::linearizability::{self, Event};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(24, tests![every_message_arrives_once_whole_and_in_order]);
    suite.everywhere(100, tests![tries_are_linearizable]);
    suite.everywhere(
        2,
        tests![
            an_end_is_taken_once_until_a_reset,
            a_lone_end_meets_its_deadline,
            a_later_launch_finds_the_messages,
            sizes_are_checked
        ],
    );
    suite.simulator(1, tests![a_frozen_end_stops_no_try]);
}

fn two_threads() -> LaunchOptions {
    LaunchOptions::new().blocks(2).block_threads(1).cooperative()
}

/// The ends lie in two blocks, or in one warp. Every ring goes round many times.
fn stream_of<const N: usize>(case: &Case) -> Result<()>
where
    [u8; N]: Pod,
    stream<N>: KernelInstance,
{
    let mut rng = case.rng();
    for _ in 0..case.size(1, 4) {
        let [blocks, threads] =
            case.size([[2, 1], [2, 2], [1, 2]], [[2, 1], [100, 64], [1, 32]])[rng.usize(..3)];
        let (len, count) = (blocks as usize * threads as usize / 2, case.size(14, 500));
        let mut channels = Channel::<[u8; N]>::many(&case.device, len, rng.usize(..6))?;
        let (mut notes, mut received) = (case.zeroed(len * count as usize)?, case.zeroed(len)?);
        let options = two_threads().blocks(blocks).block_threads(threads);
        let args = (channels.views(), count, notes.output(), received.atomic_view());
        case.device.launch_with(options, stream::<N>, args)?;
        assert_same(&received.to_vec()?, &vec![count; len], N);
    }
    Ok(())
}

fn every_message_arrives_once_whole_and_in_order(case: &Case) -> Result<()> {
    [stream_of::<0>, stream_of::<3>, stream_of::<12>, stream_of::<64>, stream_of::<256>]
        .iter()
        .try_for_each(|run| run(case))
}

/// Runs `tries` calls at each end, and checks their history.
fn check_tries(case: &Case, capacity: usize, tries: usize) -> Result<()> {
    let mut channel = Channel::new(&case.device, capacity)?;
    let (mut attempts, mut clock) =
        (case.upload(&vec![Attempt::default(); 2 * tries])?, case.upload(&[1])?);
    let args = (channel.view(), attempts.output(), Clock(clock.atomic_view()));
    case.device.launch_with(two_threads(), attempt, args)?;
    let event = |(index, &Attempt(number, time)): (usize, _)| match (index % 2, number) {
        (0, u32::MAX) => (Event::Full, time),
        (0, _) => (Event::Pushed(number), time),
        (_, u32::MAX) => (Event::Empty, time),
        _ => (Event::Popped(number), time),
    };
    let attempts = attempts.to_vec()?;
    let mut history =
        Vec::from_iter(attempts.iter().enumerate().map(event).filter(|it| it.1.end != 0));
    // What the receiver has left behind counts as taken afterwards.
    let count =
        |wanted: fn(&Event) -> bool| history.iter().filter(|it| wanted(&it.0)).count() as u32;
    let left =
        count(|it| matches!(it, Event::Popped(_)))..count(|it| matches!(it, Event::Pushed(_)));
    let times = (clock.to_vec()?[0]..).step_by(2).map(|start| Interval { start, end: start + 1 });
    history.extend(left.map(Event::Popped).zip(times));
    assert!(!history.is_empty());
    linearizability::check(&history, capacity)
}

fn tries_are_linearizable(case: &Case) -> Result<()> {
    check_tries(case, 1 + case.seed as usize % 3, case.size(30, 100_000))
}

/// Either end is stopped at each step of its first calls, and the other must get through all its own.
fn a_frozen_end_stops_no_try(case: &Case) -> Result<()> {
    let mut frozen = 0;
    for (block, steps) in (0..2).flat_map(|block| (0..40).map(move |steps| (block, steps))) {
        let case = case.resimulated(|simulation| simulation.freeze(block, 0..1, steps));
        check_tries(&case, 2, 12)?;
        frozen += case.counter("sim.frozen");
    }
    assert!(frozen > 40, "only {frozen} launches were frozen");
    Ok(())
}

fn an_end_is_taken_once_until_a_reset(case: &Case) -> Result<()> {
    let (mut channel, mut winners) = (Channel::new(&case.device, 1)?, case.zeroed(2)?);
    for expected in [1, 2] {
        for _ in 0..2 {
            case.device.launch(claim_ends, (channel.view(), winners.atomic_view()))?;
            assert_eq!(winners.to_vec()?, [expected; 2]);
        }
        channel.reset()?;
    }
    Ok(())
}

fn a_lone_end_meets_its_deadline(case: &Case) -> Result<()> {
    let (mut channel, mut outcome) = (Channel::new(&case.device, 5)?, case.zeroed(2)?);
    channel.set_deadline(Some(Duration::from_millis(2)));
    for (sends, expected) in [(1, [5, 2]), (0, [0, 2])] {
        let mut launch =
            || case.device.launch(until_it_fails, (channel.view(), sends, outcome.atomic_view()));
        assert_error!(launch(), Error::Deadline { .. }, "the other end of a channel");
        assert_error!(launch(), Error::Poisoned);
        assert_eq!(outcome.to_vec()?, expected);
        assert_error!(channel.check(), Error::Deadline { .. });
        channel.reset()?;
    }
    Ok(())
}

/// The sender's launch has ended, and closed the channel, before the receiver's begins.
fn a_later_launch_finds_the_messages(case: &Case) -> Result<()> {
    let (mut channel, mut outcome) = (Channel::new(&case.device, 5)?, case.zeroed(2)?);
    let one = LaunchOptions::new().blocks(1).block_threads(1);
    case.device.launch_with(one, send_numbers, (channel.view(), 4))?;
    case.device.launch(until_it_fails, (channel.view(), 0, outcome.atomic_view()))?;
    assert_eq!(outcome.to_vec()?, [4, 1]);
    Ok(())
}

fn sizes_are_checked(case: &Case) -> Result<()> {
    assert_error!(
        Channel::<u8>::new(&case.device, 1 << 32),
        Error::TooLarge { .. },
        "channel capacity"
    );
    assert!(Channel::<u8>::many(&case.device, usize::MAX, 1).is_err());
    assert_eq!(Channel::<u8>::new(&case.device, 0)?.view().capacity(), 1);
    let (mut none, mut three) =
        (Channel::<u8>::many(&case.device, 0, 1)?, Channel::<u8>::many(&case.device, 3, 9)?);
    assert!(none.views().is_empty() && three.views().len() == 3);
    Ok(())
}
