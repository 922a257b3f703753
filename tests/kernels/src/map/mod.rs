//! Runs scripts on maps of each kind.

use interwarp_gpu::__private::map::Writable;
use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::map::{
    InsertError, KeyOps, Map, MapView, ReadOnlyMapView, ReadOnlySetView, SetView,
};
use interwarp_gpu::{AtomicView, KernelArg, Output, Pod, Shared, View, block, grid, kernel};

use crate::history::Clock;
use crate::tables::{Op, Outcome, Step, complement, run};

#[inline(always)]
fn outcome(is_new: Result<bool, InsertError>) -> Outcome {
    match is_new {
        Ok(true) => Outcome::Added,
        Ok(false) => Outcome::Present,
        Err(InsertError::Full) => Outcome::Full,
        Err(_) => Outcome::TimedOut,
    }
}

#[inline(always)]
fn presence(is_there: bool) -> Outcome {
    if is_there { Outcome::Present } else { Outcome::Absent }
}

#[inline(always)]
fn script<K: Pod, V: Pod>(
    map: Map<'_, impl Writable, K, V, impl KeyOps<K>>,
    steps: Output<'_, Step<K, V>>,
    clock: Clock<'_>,
) {
    run(steps, clock, |op, key, value| match op {
        Op::Rest => (Outcome::None, None),
        Op::Insert => (outcome(map.insert(key, value)), None),
        Op::Assign => (outcome(map.insert_or_assign(key, value)), None),
        Op::GetOrInsert => {
            let result = map.get_or_insert(key, value);
            (outcome(result.map(|(_, is_new)| is_new)), result.ok().map(|(value, _)| value))
        }
        Op::Get => {
            let found = map.get(key);
            (presence(found.is_some()), found)
        }
        Op::Contains => (presence(map.contains(key)), None),
        Op::Remove => (presence(map.remove(key)), None),
        Op::Update => match map.update(key, complement) {
            Ok(old) => (presence(old.is_some()), old),
            Err(_) => (Outcome::TimedOut, None),
        },
    });
}

macro_rules! global_kernels {
    ($($name:ident: $key:ty, $value:ty;)*) => {$(
        /// Runs a script on a map of one size class.
        #[kernel]
        pub fn $name(map: MapView<'_, $key, $value>, steps: Output<'_, Step<$key, $value>>, clock: Clock<'_>) {
            script(map, steps, clock);
        }
    )*};
}

global_kernels! {
    map_4_4: u32, u32;
    map_8_8: u64, u64;
    map_16_16: [u64; 2], [u64; 2];
}

/// Runs a script on a set. Every kind of insert is the same, and so is every lookup.
#[kernel]
pub fn set_8(set: SetView<'_, u64>, steps: Output<'_, Step<u64, ()>>, clock: Clock<'_>) {
    run(steps, clock, |op, key, ()| match op {
        Op::Rest | Op::Update => (Outcome::None, None),
        Op::Insert | Op::Assign | Op::GetOrInsert => (outcome(set.insert(key)), None),
        Op::Get | Op::Contains => (presence(set.contains(key)), None),
        Op::Remove => (presence(set.remove(key)), None),
    });
}

/// A key is a row, modulo their number, and stands for the name there. Only the
/// bits in `hashed` reach the hash.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Names<'a> {
    /// The name in each row.
    pub rows: View<'a, u64>,
    /// A mask.
    pub hashed: u64,
}

impl Names<'_> {
    #[inline(always)]
    fn name(self, row: u32) -> u64 {
        self.rows.get((row % self.rows.len() as u32) as usize)
    }
}

impl KeyOps<u32> for Names<'_> {
    #[inline(always)]
    fn hash(self, row: u32) -> u64 {
        self.name(row) & self.hashed
    }

    #[inline(always)]
    fn equal(self, a: u32, b: u32) -> bool {
        self.name(a) == self.name(b)
    }
}

/// Runs a script on a map with its own equality, and values that end within a word.
#[kernel]
pub fn map_by_name(
    map: MapView<'_, u32, [u32; 5], Names<'_>>,
    steps: Output<'_, Step<u32, [u32; 5]>>,
    clock: Clock<'_>,
) {
    script(map, steps, clock);
}

macro_rules! block_kernels {
    ($($name:ident: $key:ty, $value:ty;)*) => {$(
        /// Runs a script on a map in each block's dynamic shared memory, and flushes
        /// it. `left` gets what each block then holds, plus one if the flush failed.
        #[kernel]
        pub fn $name(
            global: MapView<'_, $key, $value>,
            steps: Output<'_, Step<$key, $value>>,
            clock: Clock<'_>,
            left: AtomicView<'_, u64>,
        ) {
            let local = global.block_local(Shared::dynamic());
            script(local, steps, clock);
            let failed = local.flush(global).is_err();
            if block::rank() == 0 {
                let count = local.len() as u64 + u64::from(failed);
                left.at(grid::block_rank()).store(count, Relaxed, Scope::Device);
            }
        }
    )*};
}

block_kernels! {
    block_map_4_4: u32, u32;
    block_map_8_8: u64, u64;
}

/// Fills each block's dynamic shared memory with `word`.
#[kernel]
pub fn dirty_shared(word: u64) {
    let words = Shared::<u64>::dynamic();
    for index in (block::rank() as usize..words.len()).step_by(block::threads() as usize) {
        words.at(index).store(word, Relaxed, Scope::Block);
    }
}

/// Leaves the map's length, its slots, and the sums of its keys and values in
/// `totals`. If there is no room for them, it clears the map instead.
#[kernel]
pub fn survey(map: MapView<'_, u64, u64>, totals: AtomicView<'_, u64>) {
    if totals.is_empty() {
        return map.clear_share(grid::rank(), grid::threads());
    }
    let add = |index, amount| _ = totals.at(index).fetch_add(amount, Relaxed, Scope::Device);
    if grid::rank() == 0 {
        add(0, map.len() as u64);
        add(1, map.slots() as u64);
    }
    map.visit_share(grid::rank(), grid::threads(), |key, value| {
        add(2, key);
        add(3, value);
    });
}

/// Counts the keys in both maps. In `short`, a count of one is -2.
#[kernel]
pub fn tally(keys: View<'_, u64>, short: MapView<'_, u64, u64>, long: MapView<'_, u64, [u32; 3]>) {
    for key in grid::indices(keys.len()).map(|row| keys.get(row)) {
        assert!(short.insert_or_update(key, u64::MAX - 1, |count| count.wrapping_add(1)).is_ok());
        assert!(long.insert_or_update(key, [1; 3], |[a, b, c]| [a + 1, b + 1, c + 1]).is_ok());
    }
}

/// Gives each key the last word of its value, or zero, and whether the set has it.
#[kernel]
pub fn look_up(
    keys: View<'_, u64>,
    map: ReadOnlyMapView<'_, u64, [u64; 2]>,
    set: ReadOnlySetView<'_, u64>,
    out: Output<'_, [u64; 2]>,
) {
    for element in out.mine() {
        let key = keys.get(element.index());
        element.set([map.get(key).map_or(0, |value| value[1]), set.contains(key).into()]);
    }
}
