//! The mutex, the semaphore and the once cell.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::InsertError;
use interwarp_gpu::sync::{
    BlockMutex, BlockOnceCell, BlockSemaphore, Extent, MutexView, OnceCellView, SemaphoreView,
    WaitError,
};
use interwarp_gpu::{AtomicView, Output, ScatterView, block, grid, kernel};

use super::{Team, report, words};

/// What a lock starts with in these tests. Its odd size leaves a word half used.
pub const START: [u32; 4] = [u32::MAX, 7, 0, 9];

/// Under the lock, adds 1, 2, 3 and 4 to its value and 1 to the team's first word,
/// `rounds` times. Every other round tries first, and the late ones only try.
/// Reports the value last seen.
#[kernel]
pub fn count_under_mutex(
    mutex: MutexView<'_, [u32; 4]>,
    team: Team<'_>,
    rounds: u32,
    out: Output<'_, [u32; 4]>,
) {
    #[inline(always)]
    fn count<E: Extent>(
        mutex: MutexView<'_, [u32; 4], E>,
        team: Team<'_>,
        rounds: u32,
    ) -> Result<[u32; 4], WaitError> {
        let mut seen = START;
        for round in team.rank()..team.rank() + rounds {
            let is_late = round - team.rank() > rounds / 2;
            let tried = if is_late || round % 2 == 0 {
                team.watchdog
                    .wait_for(|| mutex.try_lock().map(Some).or((!is_late).then_some(None)))?
            } else {
                None
            };
            let mut value = tried.map_or_else(|| mutex.lock(), Ok)?;
            *value = core::array::from_fn(|index| value[index].wrapping_add(index as u32 + 1));
            team.write(0, team.read(0) + 1);
            seen = *value;
        }
        Ok(seen)
    }
    let seen = match team.per_block {
        0 => count(mutex, team, rounds),
        _ => count(BlockMutex::new(words(), START, team.watchdog), team, rounds),
    };
    report(out, seen.unwrap_or_default());
}

/// Every thread but the last relocks until that one, which needs the lock, sets the value.
/// It asks once the others have had eight turns, which word 0 counts. Word 1
/// says that it is about to ask, and word 2 counts the turns after that.
#[kernel]
pub fn relock_until_set(mutex: MutexView<'_, u8>, patience: u32, words: AtomicView<'_, u32>) {
    let [turns, is_asking, late_turns, idle] = [0, 1, 2, 3].map(|index| words.at(index));
    if grid::rank() == grid::threads() - 1 {
        while turns.load(Relaxed, Device) < 8 {}
        is_asking.store(1, Relaxed, Device);
        let _ = mutex.lock().map(|mut value| *value = 1);
        return;
    }
    while let Ok(value) = mutex.lock()
        && *value == 0
    {
        turns.fetch_add(1, Relaxed, Device);
        if is_asking.load(Relaxed, Device) == 1 && late_turns.fetch_add(1, Relaxed, Device) == 0 {
            // Time enough for the last to ask.
            (0..patience).for_each(|_| _ = idle.fetch_add(1, Relaxed, Device));
        }
    }
}

/// Holds a permit `rounds` times, and reports the most holders that it saw. With
/// one permit it also counts in the team's first word.
#[kernel]
pub fn hold_permits(
    semaphore: SemaphoreView<'_>,
    team: Team<'_>,
    [permits, rounds]: [u32; 2],
    holders: AtomicView<'_, u32>,
    out: Output<'_, u32>,
) {
    #[inline(always)]
    fn hold<E: Extent>(
        semaphore: SemaphoreView<'_, E>,
        team: Team<'_>,
        [permits, rounds]: [u32; 2],
        holders: AtomicView<'_, u32>,
    ) -> Result<u32, WaitError> {
        let (holders, mut most) = (holders.at(team.per_block as usize * grid::block_rank()), 0);
        for round in team.rank()..team.rank() + rounds {
            let tried = if round % 2 == 0 { semaphore.try_acquire() } else { None };
            let permit = tried.map_or_else(|| semaphore.acquire(), Ok)?;
            most = most.max(holders.fetch_add(1, Relaxed, Device) + 1);
            if permits == 1 {
                team.write(0, team.read(0) + 1);
            }
            holders.fetch_sub(1, Relaxed, Device);
            if round % 3 == 0 {
                permit.forget();
                semaphore.add_permits(1);
            }
        }
        Ok(most)
    }
    let most = match team.per_block {
        0 => hold(semaphore, team, [permits, rounds], holders),
        _ => hold(
            BlockSemaphore::new(words(), permits.into(), team.watchdog),
            team,
            [permits, rounds],
            holders,
        ),
    };
    report(out, most.unwrap_or(u32::MAX));
}

/// Elects a leader, who adds one to its word. Reports the value, then that word.
#[kernel]
pub fn elect(cell: OnceCellView<'_, [u32; 3]>, team: Team<'_>, out: Output<'_, [u32; 4]>) {
    #[inline(always)]
    fn ask<E: Extent>(
        cell: OnceCellView<'_, [u32; 3], E>,
        team: Team<'_>,
    ) -> Result<[u32; 4], WaitError> {
        let me = team.rank();
        let lead = || {
            team.write(me, team.read(me) + 1);
            [me, !me, 5]
        };
        // A thread that only waits has one in its block that does more.
        let [leader, a, b] = match (block::rank() % 3, cell.get()) {
            (1, Some(value)) => value,
            (2, _) => cell.wait()?,
            _ => cell.get_or_init(lead)?,
        };
        Ok([leader, a, b, team.read(leader)])
    }
    let seen = match team.per_block {
        0 => ask(cell, team),
        _ => ask(BlockOnceCell::new(words(), team.watchdog), team),
    };
    report(out, seen.unwrap_or_default());
}

/// Each thread tries to set the cell to the number of attempts so far, which fails for the first
/// `failures`. It writes what it gets, or zero for its own failure.
#[kernel]
pub fn elect_at_last(
    cell: OnceCellView<'_, u32>,
    failures: u32,
    attempts: ScatterView<'_, u32>,
    out: Output<'_, u32>,
) {
    let attempt = || {
        let number = attempts.get(0) + 1;
        attempts.set(0, number);
        if number > failures { Ok(number) } else { Err(InsertError::Full) }
    };
    out.mine().for_each(|element| element.set(cell.get_or_try_init(attempt).unwrap_or(0)));
}
