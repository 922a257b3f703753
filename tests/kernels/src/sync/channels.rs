//! Kernels on channels, among their own threads and with the host.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::sync::{ChannelError, ChannelView, Many, WaitError};
use interwarp_gpu::{AtomicView, Item, Output, grid, kernel};

use crate::history::{Clock, Interval};

/// Message `number`, of which every byte depends on that.
#[inline(always)]
pub fn message<const N: usize>(number: u32) -> [u8; N] {
    core::array::from_fn(|byte| {
        (number.wrapping_mul(0x9E37_79B9).rotate_left(byte as u32) >> 9) as u8 ^ byte as u8
    })
}

/// Thread `c` sends `count` messages on channel `c`, each after a plain note, and thread `c` of the
/// grid's second half receives them. Some calls poll. The receiver leaves its count in `received`.
#[kernel(instances(stream_0<0>, stream_3<3>, stream_12<12>, stream_64<64>, stream_256<256>))]
pub fn stream<const N: usize>(
    channels: Many<ChannelView<'_, [u8; N]>>,
    count: u32,
    notes: Output<'_, u32>,
    received: AtomicView<'_, u32>,
) -> Result<(), WaitError>
where
    [u8; N]: interwarp_gpu::Pod,
{
    let index = grid::rank() % channels.len();
    let (channel, note) = (channels.at(index), |number| index * count as usize + number as usize);
    if grid::rank() < channels.len() {
        let mut sender = channel.sender().expect("no other thread asks for it");
        for number in 0..count {
            // SAFETY: the note is this thread's until it has sent the message.
            unsafe { notes.write(note(number), !number) };
            if number % 3 != 0 || !sender.try_send(message(number))? {
                sender.send(message(number))?;
            }
        }
        return Ok(());
    }
    let mut receiver = channel.receiver().expect("no other thread asks for it");
    for number in 0.. {
        let early = if number % 2 == 0 { receiver.try_receive()? } else { None };
        let found = early.map_or_else(|| receiver.receive(), Ok)?;
        // SAFETY: the message has acquired the note.
        assert!(found == message(number) && unsafe { notes.read(note(number)) } == !number);
        received.at(index).fetch_add(1, Relaxed, Device);
    }
    Ok(())
}

/// One `try_` call: the number that it moved, or else `u32::MAX`.
#[derive(Clone, Copy, Debug, Default, Item)]
#[repr(C)]
pub struct Attempt(pub u32, pub Interval);

/// The first of two threads tries to send the numbers in turn, and the second to receive them. A
/// call that fails because the other thread has ended is left out.
#[kernel]
pub fn attempt(
    channel: ChannelView<'_, [u32; 3]>,
    attempts: Output<'_, Attempt>,
    clock: Clock<'_>,
) {
    let (mut sender, mut receiver, mut next) = (None, None, 0);
    match grid::rank() {
        0 => sender = channel.sender(),
        _ => receiver = channel.receiver(),
    }
    for element in attempts.mine() {
        let start = clock.now();
        let outcome = match (&mut sender, &mut receiver) {
            (Some(sender), _) => sender.try_send([next; 3]).map(|sent| sent.then_some(next)),
            (_, Some(receiver)) => receiver.try_receive().map(|found| found.map(|found| found[2])),
            _ => panic!("an end was taken"),
        };
        let Ok(moved) = outcome else { return };
        next += u32::from(moved.is_some());
        element.set(Attempt(moved.unwrap_or(u32::MAX), Interval { start, end: clock.now() }));
    }
}

/// Counts the threads that get each end. Those keep them open for ever.
#[kernel]
pub fn claim_ends(channel: ChannelView<'_, u32>, winners: AtomicView<'_, u32>) {
    let won = [channel.sender().map(core::mem::forget), channel.receiver().map(core::mem::forget)];
    for (end, won) in won.into_iter().enumerate() {
        winners.at(end).fetch_add(won.is_some().into(), Relaxed, Device);
    }
}

/// One thread sends the numbers below `count`.
#[kernel]
pub fn send_numbers(channel: ChannelView<'_, u32>, count: u32) -> Result<(), WaitError> {
    let Some(mut sender) = channel.sender() else { return Ok(()) };
    Ok((0..count).try_for_each(|number| sender.send(number))?)
}

/// One thread sends numbers, or else receives, until that fails. It leaves how many calls worked,
/// and 1 if the channel was closed or 2 if it gave up.
#[kernel]
pub fn until_it_fails(channel: ChannelView<'_, u32>, sends: u32, outcome: AtomicView<'_, u32>) {
    let mut calls = 0;
    let why = if sends != 0 {
        let Some(mut sender) = channel.sender() else { return };
        (0..).try_for_each(|number| sender.send(number).map(|()| calls += 1))
    } else {
        let Some(mut receiver) = channel.receiver() else { return };
        (0..).try_for_each(|number: u32| {
            receiver.receive().map(|found| calls += u32::from(found == number))
        })
    };
    outcome.at(0).store(calls, Relaxed, Device);
    outcome.at(1).store(if why == Err(ChannelError::Closed) { 1 } else { 2 }, Relaxed, Device);
}

/// Answers up to `limit` requests with their bytes reversed.
#[kernel]
pub fn reverse(
    requests: ChannelView<'_, [u8; 24]>,
    replies: ChannelView<'_, [u8; 24]>,
    limit: u32,
) -> Result<(), WaitError> {
    let Some(mut requests) = requests.receiver() else { return Ok(()) };
    let mut replies = replies.sender().expect("no other thread asks for it");
    for _ in 0..limit {
        let mut bytes = requests.receive()?;
        bytes.reverse();
        replies.send(bytes)?;
    }
    Ok(())
}

/// Each round, the other side sends on its first channel and then on its second, and this answers in
/// the same way. So once a second message is here, the first must be.
#[kernel]
pub fn answer_in_order(
    first_in: ChannelView<'_, u32>,
    second_in: ChannelView<'_, u32>,
    first_out: ChannelView<'_, u32>,
    second_out: ChannelView<'_, u32>,
) -> Result<(), WaitError> {
    let ends = (first_in.receiver(), second_in.receiver(), first_out.sender(), second_out.sender());
    let (Some(mut first_in), Some(mut second_in), Some(mut first_out), Some(mut second_out)) = ends
    else {
        panic!("it runs in one thread")
    };
    loop {
        let round = second_in.receive()?;
        assert!(first_in.try_receive() == Ok(Some(round)), "a message has overtaken another");
        first_out.send(round)?;
        second_out.send(round)?;
    }
}
