//! Programs that people get wrong by hand, written on the library. The suite has their faulty twins.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::sync::{BlockOnceCell, LatchView, WatchdogView};
use interwarp_gpu::{AtomicView, Output, View, block, grid, kernel, shared};

/// The last thread writes 42 and raises a flag. The others wait, and copy it.
#[kernel]
pub fn await_answer(flag: LatchView<'_>, data: Output<'_, u32>) {
    let last = grid::threads() - 1;
    if grid::rank() == last {
        // SAFETY: the others read it only after the flag.
        unsafe { data.write(last, 42) };
        flag.count_down(1);
    } else if flag.wait().is_ok() {
        // SAFETY: the flag orders the read, and each thread writes its own word.
        unsafe { data.write(grid::rank(), data.read(last)) };
    }
}

/// Each thread offers its share of the items, and tries a pop after each. It
/// adds one to an item's tally when it goes in, and takes one off when it comes out.
#[kernel]
pub fn offer_and_take(queue: QueueView<'_, u32>, tallies: AtomicView<'_, i32>) {
    for item in grid::indices(tallies.len()) {
        if queue.try_push(item as u32).is_ok() {
            tallies.at(item).fetch_add(1, Relaxed, Scope::Device);
        }
        if let Some(item) = queue.try_pop() {
            tallies.at(item as usize).fetch_sub(1, Relaxed, Scope::Device);
        }
    }
}

/// Gives each block the sum of its values, and whether all are zero.
#[kernel]
pub fn summarise_blocks(values: View<'_, u32>, out: AtomicView<'_, u32>) {
    let value = values.get(grid::rank());
    let (sum, all_zero) = (block::reduce(value, u32::wrapping_add), block::all(value == 0));
    if block::rank() == 0 {
        out.at(2 * grid::block_rank()).store(sum, Relaxed, Scope::Device);
        out.at(2 * grid::block_rank() + 1).store(all_zero.into(), Relaxed, Scope::Device);
    }
}

/// The slots of a block's table.
pub const SLOTS: usize = 16;

shared! {
    fn slot_keys() -> [u64; SLOTS * BlockOnceCell::<u32>::WORDS];
    fn slot_counts() -> [u32; SLOTS];
}

/// Counts keys in a table in shared memory, and adds the counts to `totals`. The
/// last total is for the rows that found the table full.
#[kernel]
pub fn count_in_shared(
    keys: View<'_, u32>,
    watchdog: WatchdogView<'_>,
    totals: AtomicView<'_, u32>,
) {
    let my_slots = || (block::rank() as usize..SLOTS).step_by(block::threads() as usize);
    my_slots().for_each(|slot| slot_counts().at(slot).store(0, Relaxed, Scope::Block));
    let slots = BlockOnceCell::<u32>::many(slot_keys(), watchdog);
    for key in grid::indices(keys.len()).map(|row| keys.get(row)) {
        let mut probe = (0..slots.len()).map(|step| (key as usize + step) % SLOTS);
        match probe.find(|&slot| slots.at(slot).get_or_init(|| key) == Ok(key)) {
            Some(slot) => slot_counts().at(slot).fetch_add(1, Relaxed, Scope::Block),
            None => totals.at(totals.len() - 1).fetch_add(1, Relaxed, Scope::Device),
        };
    }
    block::sync();
    for slot in my_slots() {
        if let Some(key) = slots.at(slot).get() {
            let count = slot_counts().at(slot).load(Relaxed, Scope::Block);
            totals.at(key as usize).fetch_add(count, Relaxed, Scope::Device);
        }
    }
}
