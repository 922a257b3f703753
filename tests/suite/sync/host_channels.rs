//! Channels between the host and a running kernel.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use interwarp::gpu::atomic::{Relaxed, Scope};
use interwarp::gpu::sync::ChannelView;
use interwarp::gpu::{AtomicView, KernelArg, kernel};
use interwarp::{
    Channel, Completion, Device, Error, FaultKind, Grid, HostReceiver, HostSender, LaunchOptions,
    Simulation, Stream,
};
use interwarp_test_kernels::sync::channels::{
    answer_in_order, claim_ends, message, reverse, send_numbers, until_it_fails,
};

use crate::harness::{Case, Suite};
use crate::support::assert_error;
use crate::workload;

pub fn register(suite: &mut Suite) {
    suite.simulator(8, tests![a_kernel_serves_requests, either_end_can_close]);
    suite.simulator(40, tests![messages_order_what_came_before]);
    suite.simulator(
        4,
        tests![
            two_threads_share_a_server,
            the_host_learns_that_no_kernel_is_there,
            each_side_has_its_deadline,
            ends_drop_in_any_order
        ],
    );
    // Other tests' calls of the driver may wait for every kernel, and so for the host to close.
    suite.whole_gpu(tests![
        a_kernel_serves_requests,
        either_end_can_close,
        messages_order_what_came_before,
        two_threads_share_a_server,
        the_host_learns_that_no_kernel_is_there,
        each_side_has_its_deadline,
        ends_drop_in_any_order
    ]);
    suite.simulator(
        1,
        tests![a_server_outlasts_idling_and_much_other_work, two_servers_make_a_pipeline],
    );
    suite.checked(4, tests![the_checker_sees_a_race_with_the_host]);
    suite.host(tests![a_simulator_that_defers_nothing_serves_too]);
}

type Request = [u8; 24];

fn one_thread() -> LaunchOptions {
    LaunchOptions::new().blocks(1).block_threads(1)
}

/// A kernel that runs `reverse`, and the host's ends.
struct Server {
    requests: HostSender<Request>,
    replies: HostReceiver<Request>,
    launch: Completion<Grid>,
}

impl Server {
    fn start(device: &Device, capacity: usize, limit: u32) -> Result<Self> {
        let (requests, replies) =
            (HostSender::new(device, capacity)?, HostReceiver::new(device, capacity)?);
        let options = one_thread().block_threads(3);
        let launch = Stream::new(device)?.launch_with(
            options,
            reverse,
            (requests.view(), replies.view(), limit),
        )?;
        Ok(Self { requests, replies, launch })
    }

    fn ask(&mut self, number: u32) -> Result<()> {
        self.requests.send(message(number))?;
        assert_eq!(self.replies.receive()?, answer(number));
        Ok(())
    }
}

fn answer(number: u32) -> Request {
    let mut bytes = message(number);
    bytes.reverse();
    bytes
}

/// Requests go singly, and in bursts that fill both channels. Other work runs meanwhile.
fn a_kernel_serves_requests(case: &Case) -> Result<()> {
    let (capacity, rounds) = (1 + case.seed as u32 % 3, case.size(4, 5000));
    // Loading a kernel may wait for those that run.
    case.device.sum(&[1u32, 2])?;
    let mut server = Server::start(&case.device, capacity as usize, u32::MAX)?;
    for round in 0..rounds {
        server.ask(round)?;
        (0..2 * capacity).try_for_each(|number| server.requests.send(message(round ^ number)))?;
        for number in 0..2 * capacity {
            let early = server.replies.try_receive()?;
            assert_eq!(early.map_or_else(|| server.replies.receive(), Ok)?, answer(round ^ number));
        }
    }
    // compute-sanitizer runs one kernel at a time.
    if !workload::is_on() {
        assert_eq!(case.device.sum(&[1u32, 2])?, 3);
    }
    assert_eq!(server.replies.try_receive()?, None);
    server.ask(7)?;
    server.requests.close();
    assert_error!(server.replies.receive(), Error::ChannelClosed);
    server.launch.wait()?;
    Ok(())
}

fn a_simulator_that_defers_nothing_serves_too() -> Result<()> {
    let device = Device::simulated_with(Simulation::new().checked());
    let (mut first, mut second) = (Server::start(&device, 1, 9)?, Server::start(&device, 1, 9)?);
    for number in 0..3 {
        first.ask(number)?;
        assert_eq!(device.sum(&[number, 2])?, u64::from(number) + 2);
        second.ask(!number)?;
    }
    // Each drops its ends before its launch.
    drop((first, second));
    Ok(())
}

fn either_end_can_close(case: &Case) -> Result<()> {
    let mut server = Server::start(&case.device, 2, 1)?;
    server.ask(0)?;
    assert_error!(server.replies.receive(), Error::ChannelClosed, "closed");
    server.launch.wait()?;
    assert_error!(server.requests.send(message(1)), Error::ChannelClosed);
    assert_error!(server.replies.try_receive(), Error::ChannelClosed);

    // What the host sends before it closes arrives, even if the launch comes later.
    let (mut sender, mut outcome) = (HostSender::new(&case.device, 3)?, case.zeroed(2)?);
    assert_eq!(
        Vec::from_iter((0..4).flat_map(|number| sender.try_send(number))),
        [true, true, true, false]
    );
    sender.close();
    assert_error!(sender.send(3), Error::ChannelClosed);
    case.device.launch_with(
        one_thread(),
        until_it_fails,
        (sender.view(), 0, outcome.atomic_view()),
    )?;
    assert_eq!(outcome.to_vec()?, [3, 1]);

    // A kernel that never stops sending learns that the host has stopped receiving.
    let (mut receiver, stream) = (HostReceiver::new(&case.device, 3)?, Stream::new(&case.device)?);
    let launch = stream.launch_with(
        one_thread(),
        until_it_fails,
        (receiver.view(), 1, outcome.atomic_view()),
    )?;
    assert_eq!([receiver.receive()?, receiver.receive()?], [0, 1]);
    receiver.close();
    launch.wait()?;
    assert_error!(receiver.receive(), Error::ChannelClosed);
    assert!(matches!(outcome.to_vec()?[..], [2..=5, 1]));
    Ok(())
}

fn messages_order_what_came_before(case: &Case) -> Result<()> {
    let [mut first_out, mut second_out] =
        [HostSender::new(&case.device, 1)?, HostSender::new(&case.device, 1)?];
    let [mut first_in, mut second_in] =
        [HostReceiver::new(&case.device, 1)?, HostReceiver::new(&case.device, 1)?];
    let args = (first_out.view(), second_out.view(), first_in.view(), second_in.view());
    let launch = Stream::new(&case.device)?.launch_with(one_thread(), answer_in_order, args)?;
    for round in 0..case.size(4, 20_000) {
        first_out.send(round)?;
        second_out.send(round)?;
        assert_eq!((second_in.receive()?, first_in.try_receive()?), (round, Some(round)));
    }
    drop(second_out);
    launch.wait()?;
    Ok(())
}

/// One thread sends, one receives, and a third waits for the launch meanwhile.
fn two_threads_share_a_server(case: &Case) -> Result<()> {
    let count = case.size(20, 100_000);
    let Server { mut requests, mut replies, launch } = Server::start(&case.device, 4, u32::MAX)?;
    thread::scope(|scope| {
        scope.spawn(move || (0..count).for_each(|number| requests.send(message(number)).unwrap()));
        scope.spawn(move || {
            (0..count).for_each(|number| assert_eq!(replies.receive().unwrap(), answer(number)))
        });
        launch.wait().map(drop)
    })?;
    Ok(())
}

/// With no deadline, these waits would never end.
fn the_host_learns_that_no_kernel_is_there(case: &Case) -> Result<()> {
    let (mut sender, mut receiver) =
        (HostSender::new(&case.device, 1)?, HostReceiver::<u32>::new(&case.device, 1)?);
    sender.set_deadline(None);
    receiver.set_deadline(None);
    sender.send(1)?;
    assert_error!(sender.send(2), Error::ChannelClosed, "no queued kernel");
    assert_error!(receiver.receive(), Error::ChannelClosed);

    // This kernel takes the ends that the host has left, and never drops them.
    let (stream, mut winners) = (Stream::new(&case.device)?, case.zeroed(2)?);
    let _ = stream.launch(claim_ends, (sender.view(), winners.atomic_view()))?;
    assert_error!(sender.send(2), Error::ChannelClosed);
    assert_eq!(winners.to_vec()?, [0, 1]);

    // The other channel is still good for a launch.
    let _ = stream.launch_with(one_thread(), send_numbers, (receiver.view(), 2))?;
    assert_eq!([receiver.receive()?, receiver.receive()?], [0, 1]);
    Ok(())
}

fn each_side_has_its_deadline(case: &Case) -> Result<()> {
    // The kernel waits for a request, and so sends no reply. Nothing is lost by asking too early.
    let mut server = Server::start(&case.device, 1, 1)?;
    server.replies.set_deadline(Some(Duration::from_millis(3)));
    assert_error!(server.replies.receive(), Error::ChannelDeadline, "longer deadline");
    server.replies.set_deadline(None);
    server.ask(1)?;
    server.launch.wait()?;

    let (mut silent, mut outcome) = (HostSender::new(&case.device, 1)?, case.zeroed(2)?);
    silent.set_deadline(Some(Duration::from_millis(2)));
    let launch = case.device.launch_with(
        one_thread(),
        until_it_fails,
        (silent.view(), 0, outcome.atomic_view()),
    );
    assert_error!(launch, Error::Deadline { .. }, "the other end of a channel");
    assert_error!(silent.send(1), Error::ChannelClosed);
    assert_eq!(outcome.to_vec()?, [0, 2]);
    Ok(())
}

/// The kernel waits for a request. If dropping the replies waited for it, it would meet its deadline.
fn ends_drop_in_any_order(case: &Case) -> Result<()> {
    let mut server = Server::start(&case.device, 1, u32::MAX)?;
    server.ask(0)?;
    drop(server.replies);
    assert!(!server.launch.is_ready()?);
    drop(server.requests);
    server.launch.wait()?;
    Ok(())
}

fn a_server_outlasts_idling_and_much_other_work(case: &Case) -> Result<()> {
    let (stream, mut numbers) = (Stream::new(&case.device)?, case.zeroed::<u32>(1)?);
    let (mut sender, mut outcome) = (HostSender::new(&case.device, 1)?, case.zeroed(2)?);
    sender.set_deadline(None);
    let launch = stream.launch_with(
        one_thread(),
        until_it_fails,
        (sender.view(), 0, outcome.atomic_view()),
    )?;
    (0..2500).for_each(|_| assert!(!launch.is_ready().unwrap()));
    let (other, source) = (Stream::new(&case.device)?, case.upload(&[1])?);
    (0..300).try_for_each(|_| other.copy_async(source.view(), numbers.output()).map(drop))?;
    sender.send(0)?;
    drop(sender);
    launch.wait()?;
    assert_eq!(outcome.to_vec()?, [1, 1]);
    Ok(())
}

/// Requests pass from one kernel to the next through device memory.
fn two_servers_make_a_pipeline(case: &Case) -> Result<()> {
    let (streams, mut middle) =
        ([Stream::new(&case.device)?, Stream::new(&case.device)?], Channel::new(&case.device, 1)?);
    let (mut requests, mut replies) =
        (HostSender::new(&case.device, 1)?, HostReceiver::new(&case.device, 1)?);
    let middle = middle.view();
    let first = streams[0].launch_with(one_thread(), reverse, (requests.view(), middle, 9))?;
    let second = streams[1].launch_with(one_thread(), reverse, (middle, replies.view(), 9))?;
    for number in 0..4 {
        requests.send(message(number))?;
        assert_eq!(replies.receive()?, message(number));
    }
    requests.close();
    second.wait()?;
    first.wait()?;
    Ok(())
}

/// Reads the word in which the host closes its end, at too narrow a scope.
#[kernel]
fn spy(channel: ChannelView<'_, u32>) {
    let mut start = 0;
    channel.regions(&mut |region| start = if start == 0 { region.address } else { start });
    // SAFETY: the race is what the test looks for, and is harmless on the simulator.
    let word = unsafe {
        AtomicView::<u64>::from_raw_parts(std::ptr::with_exposed_provenance_mut(start), 1)
    };
    while word.at(0).load(Relaxed, Scope::Device) == 0 {}
}

fn the_checker_sees_a_race_with_the_host(case: &Case) -> Result<()> {
    let mut sender = HostSender::new(&case.device, 1)?;
    let launch = Stream::new(&case.device)?.launch_with(one_thread(), spy, (sender.view(),))?;
    sender.close();
    assert_error!(launch.wait(), Error::Simulator { fault, .. } if fault.kind == FaultKind::DataRace, "the host", "system scope");
    Ok(())
}
