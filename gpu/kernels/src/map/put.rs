//! The inserts that take one row at a time to its end, and can give a result for each.

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]

use interwarp_gpu::__private::map::{Format, Mode, Recent};
use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::map::Outcome;
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, KernelArg, Output, View, block, kernel, shared};

use super::direct::key_in;
use super::tile::Tile;
use super::{InputColumn, Key, Live, OutputColumn, Packed, Slots, Tagged, Wide};

/// How to insert the rows.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct InsertSettings<'a> {
    /// Empty, or one word. With a word, the launch does nothing unless that equals `open`.
    pub gate: View<'a, u64>,
    /// The word that opens the gate.
    pub open: u64,
    /// What becomes of a key that is there.
    pub mode: Mode,
    /// How many rows a lane takes at a time: up to [`DEPTH`](super::DEPTH), or with flags 32.
    pub run: u32,
    /// Whether [`map_put()`] gives erased slots to new keys.
    pub reuses: bool,
    /// Whether [`map_put()`] takes only the rows whose outcome is that they were refused.
    pub is_retry: bool,
}

impl InsertSettings<'_> {
    #[inline(always)]
    pub(super) fn is_called_off(self) -> bool {
        !self.gate.is_empty() && self.gate.get(0) != self.open
    }
}

shared! {
    fn block_new_keys() -> [u32; 1];
}

/// Counts a warp's new keys and refused rows for the report.
pub(super) struct Counts<'a> {
    new: u32,
    report: AtomicView<'a, u64>,
}

impl<'a> Counts<'a> {
    /// Starts the counts at zero. Every thread of the block calls it, and it is a barrier.
    #[inline(always)]
    pub fn new(report: AtomicView<'a, u64>) -> Self {
        if block::thread_index()[0] == 0 {
            block_new_keys().at(0).store(0, Relaxed, Scope::Block);
        }
        block::sync();
        Self { new: 0, report }
    }

    /// Counts each lane's outcome. A whole warp calls it.
    #[inline(always)]
    pub fn add(&mut self, outcome: Outcome) {
        self.new += Lanes::FULL.ballot(outcome == Outcome::New).count();
        let refused = Lanes::FULL.ballot(outcome == Outcome::Refused).count();
        if refused != 0 && warp::lane() == 0 {
            self.report.at(1).fetch_add(refused.into(), Relaxed, Scope::Device);
        }
    }

    /// Adds the block's new keys to the report. Every thread of the block calls it. An add from
    /// each warp would slow a small call.
    #[inline(always)]
    pub fn finish(self) {
        let total = block_new_keys().at(0);
        if warp::lane() == 0 {
            total.fetch_add(self.new, Relaxed, Scope::Block);
        }
        block::sync();
        if block::thread_index()[0] == 0 {
            let total = total.load(Relaxed, Scope::Block);
            self.report.at(0).fetch_add(total.into(), Relaxed, Scope::Device);
        }
    }
}

/// Inserts the rows that have a flag, as a window's spills do, or all if `flags` is empty.
/// `stored` gets the value that each key then has, in a launch with no dynamic shared
/// memory. Reports how many keys were new, and how many rows were refused.
#[kernel(
    instances(map_put_packed<Packed>, map_put_key<Key>, map_put_wide<Wide>, map_put_tagged<Tagged>),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_put<S: Slots>(
    map: Live<'_, S>,
    settings: InsertSettings<'_>,
    flags: View<'_, u32>,
    keys: InputColumn<'_>,
    values: InputColumn<'_>,
    stored: OutputColumn<'_>,
    outcomes: Output<'_, Outcome>,
    report: AtomicView<'_, u64>,
) {
    if settings.is_called_off() {
        return;
    }
    let recent = if S::FORMAT == Format::Tagged { None } else { Recent::new(0) };
    let put = |row: usize| {
        // SAFETY: each row belongs to one thread.
        let keep = |word, bits| unsafe { stored.set_word::<S>(row, word, bits) };
        let (key, value) = (key_in::<S>(keys, row), |word| values.word::<S>(row, word));
        if recent.is_some_and(|recent| recent.has(key(0))) {
            return Outcome::Present;
        }
        let outcome =
            map.raw.put_reusing(map.layout(), settings.mode, key, value, keep, settings.reuses);
        let outcome = Outcome::from(outcome);
        match (outcome, settings.mode, recent) {
            (Outcome::New, Mode::Fetch, _) => {
                (0..map.layout().value_words).for_each(|word| keep(word, value(word)));
            }
            (Outcome::Present, _, Some(recent)) => recent.add(key(0)),
            _ => {}
        }
        outcome
    };
    let (mut counts, mut first) = (Counts::new(report), Tile::first(settings.run));
    while first < keys.rows() {
        let tile = Tile::new(first, settings.run, keys.rows());
        let mut left = if flags.is_empty() {
            tile.mine()
        } else {
            flags.get(first / 32 + warp::lane() as usize)
        };
        while Lanes::FULL.any(left != 0) {
            let mut outcome = Outcome::Present;
            if left != 0 {
                let row = tile.row(left.trailing_zeros() as usize);
                left &= left - 1;
                // SAFETY: as above.
                if !settings.is_retry || unsafe { outcomes.read(row) } == Outcome::Refused {
                    outcome = put(row);
                    if !outcomes.is_empty() {
                        // SAFETY: as above.
                        unsafe { outcomes.write(row, outcome) };
                    }
                }
            }
            counts.add(outcome);
        }
        first += Tile::stride(settings.run);
    }
    counts.finish();
}
