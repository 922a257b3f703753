//! The calls in which each row goes to the table by itself.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::bulk::Format;
use interwarp_gpu::map::{Mode, Outcome};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Output};

use super::{Frozen, In, Key, Live, Out, Packed, Slots, Tagged, Wide};
use crate::family::family;
use crate::table::in_step;

/// The words of the key in `row`. A key of one word is loaded only once.
#[inline(always)]
pub(super) fn key_in<S: Slots>(keys: In<'_>, row: usize) -> impl Fn(usize) -> u64 + Copy {
    let only = if S::FORMAT == Format::Tagged { 0 } else { keys.word(row, 0) };
    move |word| if S::FORMAT == Format::Tagged { keys.word(row, word) } else { only }
}

/// Adds the warp's counts to one word of a report. They are far below 2^32.
#[inline(always)]
pub(super) fn report_sum(report: AtomicView<'_, u64>, word: usize, count: u32) {
    let count = Lanes::FULL.sum(count);
    if warp::lane() == 0 && count != 0 {
        report.at(word).fetch_add(count.into(), Relaxed, Device);
    }
}

family! {
    /// Inserts each row. `stored` gets the value that its key then has. Reports how
    /// many were new, and how many were refused.
    pub fn map_put<S: Slots>(
        map: Live<'_, S>,
        mode: Mode,
        keys: In<'_>,
        values: In<'_>,
        stored: Out<'_>,
        outcomes: Output<'_, Outcome>,
        report: AtomicView<'_, u64>,
    ) {
        let (mut new, mut refused) = (0, 0);
        in_step(keys.rows(), |row| {
            // SAFETY: `in_step` gives each row to one thread.
            let keep = |word, bits| unsafe { stored.set_word(row, word, bits) };
            let (key, value) = (key_in::<S>(keys, row), |word| values.word(row, word));
            let outcome = Outcome::from(map.raw.put(map.layout(), mode, key, value, keep));
            if outcome == Outcome::New && mode == Mode::Fetch {
                (0..map.layout().value_words).for_each(|word| keep(word, value(word)));
            }
            new += u32::from(outcome == Outcome::New);
            refused += u32::from(outcome == Outcome::Refused);
            if !outcomes.is_empty() {
                // SAFETY: as above.
                unsafe { outcomes.write(row, outcome) };
            }
        });
        report_sum(report, 0, new);
        report_sum(report, 1, refused);
    }
    class [S::FORMAT as usize, 0];
    map_put_packed<Packed> map_put_key<Key> map_put_wide<Wide> map_put_tagged<Tagged>
}

family! {
    /// Looks each key up. An absent one leaves its value alone.
    pub fn map_get<S: Slots>(map: Frozen<'_, S>, keys: In<'_>, values: Out<'_>, found: Output<'_, u8>) {
        in_step(keys.rows(), |row| {
            // SAFETY: `in_step` gives each row to one thread.
            let keep = |word, bits| unsafe { values.set_word(row, word, bits) };
            let is_there = map.raw.get(map.layout(), key_in::<S>(keys, row), keep);
            if !found.is_empty() {
                // SAFETY: as above.
                unsafe { found.write(row, is_there.into()) };
            }
        });
    }
    class [S::FORMAT as usize, 0];
    map_get_packed<Packed> map_get_key<Key> map_get_wide<Wide> map_get_tagged<Tagged>
}

family! {
    /// Removes each key. Reports how many were there.
    pub fn map_remove<S: Slots>(
        map: Live<'_, S>,
        keys: In<'_>,
        removed: Output<'_, u8>,
        report: AtomicView<'_, u64>,
    ) {
        let mut count = 0;
        in_step(keys.rows(), |row| {
            let was_there = map.raw.remove(map.layout(), key_in::<S>(keys, row));
            count += u32::from(was_there);
            if !removed.is_empty() {
                // SAFETY: `in_step` gives each row to one thread.
                unsafe { removed.write(row, was_there.into()) };
            }
        });
        report_sum(report, 0, count);
    }
    class [S::FORMAT as usize, 0];
    map_remove_packed<Packed> map_remove_key<Key> map_remove_wide<Wide> map_remove_tagged<Tagged>
}
