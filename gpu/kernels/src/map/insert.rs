//! The inserts that give no result for each row, so that any lane can take any row.

use core::array::from_fn;

use interwarp_gpu::__private::map::{Backlog, Format, Mode, Pending, Recent, SectorResult, hide};
use interwarp_gpu::map::Outcome;
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, block, kernel};

use super::put::Counts;
use super::tile::Tile;
use super::{InputColumn, InsertSettings, Key, Live, Packed, Slots, Wide};

/// The most rows that a lane loads at a time.
pub const DEPTH: usize = Backlog::ROOM as usize / 32;

/// How many eighths of the largest block [`map_insert()`] can have. Wide entries take more
/// registers than all its threads could get.
pub const fn eighths_of_a_block(format: Format) -> u32 {
    if matches!(format, Format::Wide) { 7 } else { 8 }
}

/// The first keys and values of this lane in `tile`.
#[inline(always)]
fn load<S: Slots, const N: usize>(
    tile: Tile,
    keys: InputColumn<'_>,
    values: InputColumn<'_>,
) -> [[u64; N]; 2] {
    [
        tile.load::<S, N>(keys),
        if S::FORMAT == Format::Key { [0; N] } else { tile.load::<S, N>(values) },
    ]
}

/// Inserts or assigns all rows. The slots hold their entries. The dynamic shared memory is for
/// [`Recent`] and a [`Backlog`]; with none, the grid has a thread for each row. Reports how
/// many keys were new, and how many rows were refused.
#[kernel(
    instances(map_insert_packed<Packed>, map_insert_key<Key>, map_insert_wide<Wide>),
    max_block_threads = 128 * eighths_of_a_block(S::FORMAT),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_insert<S: Slots>(
    map: Live<'_, S>,
    settings: InsertSettings<'_>,
    keys: InputColumn<'_>,
    values: InputColumn<'_>,
    report: AtomicView<'_, u64>,
) {
    if settings.is_called_off() {
        return;
    }
    let mode = if settings.mode == Mode::Assign { Mode::Assign } else { Mode::Insert };
    let recent = Recent::new(Backlog::words(S::FORMAT, block::shape()[0]));
    let (mut first, mut has, mut entry) = (Tile::first(settings.run), false, Pending::default());
    if recent.is_none() && first < keys.rows() {
        let tile = Tile::new(first, 1, keys.rows());
        [[entry.key], [entry.value]] = load::<S, 1>(tile, keys, values);
        (first, has) = (keys.rows(), tile.mine() != 0);
    }
    // SAFETY: it is added to only where there is a `recent`, which has left its words.
    let mut backlog = unsafe { Backlog::new(S::FORMAT, recent) };
    // One warp goes first, so that the others do not all try to add the same hot keys.
    let (mut counts, mut is_cold) = (Counts::new(report), recent.is_some());
    loop {
        if let Some(recent) = recent {
            while backlog.count() < 32 && first < keys.rows() {
                let tile = Tile::new(first, settings.run, keys.rows());
                first = hide(first + Tile::stride(settings.run));
                let held = load::<S, DEPTH>(tile, keys, values);
                keys.prefetch(first, DEPTH);
                if S::FORMAT != Format::Key {
                    values.prefetch(first, DEPTH);
                }
                let ([keys, values], mine) = (held, tile.mine());
                let is_wanted: [_; DEPTH] = from_fn(
                    #[inline(always)]
                    |nth| (mine >> nth & 1 != 0) & !recent.has(keys[nth]),
                );
                from_fn::<_, DEPTH, _>(
                    #[inline(always)]
                    |nth| {
                        // SAFETY: these are as many as there is room for.
                        unsafe { backlog.push(is_wanted[nth], keys[nth], values[nth]) }
                    },
                );
            }
            has |= backlog.pop(!has & (!is_cold | (block::thread_index()[0] < 32)), &mut entry);
            has &= !recent.has(entry.key);
        }
        let step = map.raw.try_sector(S::FORMAT, mode, has, &mut entry);
        let outcome = match step {
            SectorResult::New => Outcome::New,
            SectorResult::Present | SectorResult::Again => Outcome::Present,
            SectorResult::Stuck => map.raw.put_stuck(S::FORMAT, mode, entry),
        };
        // Most new keys never come again, and would only push hot ones out.
        let is_hot = (outcome == Outcome::Present) | is_cold & (outcome == Outcome::New);
        if let Some(recent) = recent.filter(|_| has & (step != SectorResult::Again) & is_hot) {
            recent.add(entry.key);
        }
        counts.add(outcome);
        has = step == SectorResult::Again;
        if is_cold {
            block::sync();
            is_cold = false;
        } else if backlog.count() == 0 && first >= keys.rows() && !Lanes::FULL.any(has) {
            break;
        }
    }
    counts.finish();
}
