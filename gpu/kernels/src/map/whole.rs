//! The calls that go through a whole table.

use interwarp_gpu::__private::map::SlotOrder;
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, grid, kernel};

use super::tile::in_step;
use super::{Frozen, Key, Live, OutputColumn, Packed, Slots, Tagged, Wide};

/// How many slots a lane exports under one ticket, at most.
const RUN: usize = 16;

/// Packs the entries into `keys` and `values` while they fit, in about this `order`.
/// Reports their number, and the room.
#[kernel(
    instances(
        map_export_packed<Packed>, map_export_key<Key>, map_export_wide<Wide>,
        map_export_tagged<Tagged>,
    ),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_export<S: Slots>(
    map: Frozen<'_, S>,
    order: SlotOrder,
    keys: OutputColumn<'_>,
    values: OutputColumn<'_>,
    report: AtomicView<'_, u64>,
) {
    if grid::rank() == 0 {
        report.at(1).store(keys.rows() as u64, Relaxed, Device);
    }
    let (layout, lane) = (map.layout(), warp::lane() as usize);
    let indices = map.raw.indices(layout);
    let mut first = (grid::rank() - lane) * RUN;
    while first < order.places() {
        let steps = 0..RUN.min((order.places() - first).div_ceil(32));
        let index = |step: usize| order.index(first + 32 * step + lane);
        let mut full = 0u32;
        for step in steps.clone().filter(|&step| index(step) < indices) {
            full |= u32::from(map.raw.entry_at(layout, index(step), |_, _| {}, |_, _| {})) << step;
        }
        let (count, mut next) = (Lanes::FULL.sum(full.count_ones()), 0);
        if lane == 0 {
            next = report.at(0).fetch_add(count.into(), Relaxed, Device);
        }
        let mut next = Lanes::FULL.broadcast(next) as usize;
        for step in steps {
            let lanes = Lanes::FULL.ballot(full >> step & 1 != 0);
            let row = next + lanes.below_me().count() as usize;
            next += lanes.count() as usize;
            if full >> step & 1 != 0 && row < keys.rows() {
                // SAFETY: no other thread gets this row.
                let to = |column: OutputColumn<'_>, word, bits| unsafe {
                    column.set_word::<S>(row, word, bits)
                };
                let (key, value) =
                    (|word, bits| to(keys, word, bits), |word, bits| to(values, word, bits));
                map.raw.entry_at(layout, index(step), key, value);
            }
        }
        first += grid::threads() * RUN;
    }
}

/// Copies the entries into `to`. Reports how many were refused in its second word.
/// Under one seed both tables are in the order of the hashes, so few accesses are random.
#[kernel(
    instances(
        map_rehash_packed<Packed>, map_rehash_key<Key>, map_rehash_wide<Wide>,
        map_rehash_tagged<Tagged>,
    ),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_rehash<S: Slots>(to: Live<'_, S>, from: Frozen<'_, S>, report: AtomicView<'_, u64>) {
    in_step(from.raw.indices(from.layout()), |index| {
        if from.raw.copy_entry(from.layout(), index, to.raw).is_err() {
            report.at(1).fetch_add(1, Relaxed, Device);
        }
    });
}
