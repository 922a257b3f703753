//! The latch, the cells and the mailbox. Their launches are cooperative.

use interwarp_gpu::atomic::{Acquire, Relaxed, Release};
use interwarp_gpu::sync::{
    BlockCell, BlockLatch, BlockMailbox, CellView, Extent, LatchView, MailboxView, WaitError,
};
use interwarp_gpu::{Output, kernel};

use super::{Team, report, words};

/// Each writes its rank plus one, counts down, waits, and reports the next one's word.
#[kernel]
pub fn gather(latch: LatchView<'_>, team: Team<'_>, out: Output<'_, u32>) {
    #[inline(always)]
    fn pass<E: Extent>(latch: LatchView<'_, E>, team: Team<'_>) -> Result<u32, WaitError> {
        team.write(team.rank(), team.rank() + 1);
        latch.count_down(1);
        if !latch.is_open() {
            latch.wait()?;
        }
        Ok(team.read((team.rank() + 1) % team.size()))
    }
    let seen = match team.per_block {
        0 => pass(latch, team),
        _ => pass(BlockLatch::new(words(), team.size().into(), team.watchdog), team),
    };
    report(out, seen.unwrap_or(0));
}

/// The team's first thread stores 1 to `last` in all lanes of the cell, and before
/// the last one in its word. The others watch. Each reports that word, or zero if
/// it saw a torn value.
#[inline(always)]
fn watch<const N: usize, E: Extent>(
    cell: CellView<'_, [f32; N], E>,
    team: Team<'_>,
    last: u32,
) -> u32 {
    if team.rank() == 0 {
        (1..last).for_each(|step| cell.store([step as f32; N], Relaxed));
        team.write(0, last);
        cell.store([last as f32; N], Release);
    }
    let is_torn = |value: [f32; N]| value.iter().any(|&lane| lane != value[0]);
    match cell.wait_until(Acquire, |value| is_torn(value) || value[0] == last as f32) {
        Ok(value) if !is_torn(value) => team.read(0),
        _ => 0,
    }
}

macro_rules! watchers {
    ($($name:ident $lanes:literal)*) => {$(
        /// Watches a cell of floats while one thread changes it.
        #[kernel]
        pub fn $name(cell: CellView<'_, [f32; $lanes]>, team: Team<'_>, last: u32, out: Output<'_, u32>) {
            report(out, match team.per_block {
                0 => watch(cell, team, last),
                _ => watch(BlockCell::new(words(), [0.0; $lanes], team.watchdog), team, last),
            });
        }
    )*};
}

watchers!(watch_two_floats 2 watch_four_floats 4);

/// Each even thread writes its word, and sends its rank seven times over. Each odd
/// one receives, and reports the rank if the message and the word agree.
#[kernel]
pub fn post(mailbox: MailboxView<'_, [u32; 7]>, team: Team<'_>, out: Output<'_, u32>) {
    #[inline(always)]
    fn exchange<E: Extent>(
        mailbox: MailboxView<'_, [u32; 7], E>,
        team: Team<'_>,
    ) -> Result<Option<u32>, WaitError> {
        let (me, tries) = (team.rank(), team.rank() % 4 < 2);
        if me % 2 == 0 {
            team.write(me, !me);
            if !(tries && mailbox.try_send([me; 7]).is_ok()) {
                mailbox.send([me; 7])?;
            }
            return Ok(None);
        }
        let tried = if tries { mailbox.try_receive() } else { None };
        let message = tried.map_or_else(|| mailbox.receive(), Ok)?;
        let sender = message[0];
        Ok((message.iter().all(|&word| word == sender) && team.read(sender) == !sender)
            .then_some(sender))
    }
    let sender = match team.per_block {
        0 => exchange(mailbox, team),
        _ => exchange(BlockMailbox::new(words(), team.watchdog), team),
    };
    report(out, sender.ok().flatten().unwrap_or(u32::MAX));
}
