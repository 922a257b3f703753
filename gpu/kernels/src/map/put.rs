//! The inserts in which each row goes to the table by itself.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::map::bulk::Format;
use interwarp_gpu::map::{Mode, Outcome};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, Shared, View, block, grid};

use super::direct::{key_in, report_sum};
use super::{In, Key, Live, Out, Packed, Slots, Tagged, Wide};
use crate::family::family;

/// The rows that a lane looks up in `Recent` at a time.
pub const DEPTH: u32 = 4;

/// Which rows to insert.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Rows<'a> {
    /// A flag for each row, as a window's spills are. If it is empty, all rows.
    pub flags: View<'a, u32>,
    /// If it has a word and that is zero, no rows.
    pub only_if: View<'a, u64>,
    /// How.
    pub how: How,
}

/// How to insert the rows.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct How {
    /// What becomes of a key that is there.
    pub mode: Mode,
    /// How many rows a lane takes at a time: 1, or a multiple of [`DEPTH`] up to 32. With flags it is 32.
    pub run: u32,
}

/// Some of the keys that this block has put in, complemented. It spares the table
/// their duplicates, which would all queue up at one address.
#[derive(Clone, Copy)]
struct Recent(Shared<u64>);

impl Recent {
    /// It takes all dynamic shared memory, which may be none.
    #[inline(always)]
    fn new<S: Slots>() -> Option<Self> {
        let words = Shared::<u64>::dynamic();
        if S::FORMAT == Format::Tagged || words.is_empty() {
            return None;
        }
        let mut word = block::thread_index()[0] as usize;
        while word < words.len() {
            words.at(word).store(0, Relaxed, Scope::Block);
            word += block::shape()[0] as usize;
        }
        block::sync();
        Some(Self(words))
    }

    #[inline(always)]
    fn place(self, key: u64) -> usize {
        let mixed = (key as u32 ^ (key >> 32) as u32).wrapping_mul(0x9E37_79B1);
        ((u64::from(mixed) * u64::from(self.0.len() as u32)) >> 32) as usize
    }

    #[inline(always)]
    fn has(self, key: u64) -> bool {
        !key != 0 && self.0.at(self.place(key)).load(Relaxed, Scope::Block) == !key
    }

    #[inline(always)]
    fn add(self, key: u64) {
        self.0.at(self.place(key)).store(!key, Relaxed, Scope::Block);
    }
}

family! {
    /// Inserts rows. `stored` gets the value that each key then has, in a launch with no
    /// dynamic shared memory. Reports how many were new, and how many were refused.
    pub fn map_put<S: Slots>(
        map: Live<'_, S>,
        rows: Rows<'_>,
        keys: In<'_>,
        values: In<'_>,
        stored: Out<'_>,
        outcomes: Output<'_, Outcome>,
        report: AtomicView<'_, u64>,
    ) {
        if !rows.only_if.is_empty() && rows.only_if.get(0) == 0 {
            return;
        }
        let (recent, How { mode, run }) = (Recent::new::<S>(), rows.how);
        let put = |row: usize| {
            // SAFETY: each row belongs to one thread.
            let keep = |word, bits| unsafe { stored.set_word::<S>(row, word, bits) };
            let (key, value) = (key_in::<S>(keys, row), |word| values.word::<S>(row, word));
            if recent.is_some_and(|recent| recent.has(key(0))) {
                return Outcome::Present;
            }
            let outcome = Outcome::from(map.raw.put(map.layout(), mode, key, value, keep));
            match (outcome, mode, recent) {
                (Outcome::New, Mode::Fetch, _) => {
                    (0..map.layout().value_words).for_each(|word| keep(word, value(word)));
                }
                (Outcome::Present, _, Some(recent)) => recent.add(key(0)),
                _ => {}
            }
            outcome
        };

        let (lane, mut new, mut refused) = (warp::lane() as usize, 0, 0);
        let mut first = (grid::rank() - lane) * run as usize;
        while first < keys.rows() {
            let row = |nth: u32| first + 32 * nth as usize + lane;
            let mut left = if rows.flags.is_empty() {
                let held = (keys.rows().saturating_sub(row(0)).min(1024) as u32).div_ceil(32);
                !(u64::MAX << held.min(run)) as u32
            } else {
                rows.flags.get(first / 32 + lane)
            };
            // All the loads come first, so that a batch of duplicates runs at the speed of memory.
            if let Some(recent) = recent.filter(|_| rows.flags.is_empty() && outcomes.is_empty()) {
                let mut nth = 0;
                while nth < run {
                    let load = |ahead| keys.word::<S>(row(nth + ahead).min(keys.rows() - 1), 0);
                    let held: [_; DEPTH as usize] = [load(0), load(1), load(2), load(3)];
                    let seen = |ahead: usize| u32::from(recent.has(held[ahead])) << ahead;
                    left &= !((seen(0) | seen(1) | seen(2) | seen(3)) << nth);
                    nth += DEPTH;
                }
            }
            while Lanes::FULL.any(left != 0) {
                if left != 0 {
                    let row = row(left.trailing_zeros());
                    let outcome = put(row);
                    new += u32::from(outcome == Outcome::New);
                    refused += u32::from(outcome == Outcome::Refused);
                    if !outcomes.is_empty() {
                        // SAFETY: as above.
                        unsafe { outcomes.write(row, outcome) };
                    }
                    left &= left - 1;
                }
            }
            first += grid::threads() * run as usize;
        }
        report_sum(report, 0, new);
        report_sum(report, 1, refused);
    }
    class [S::FORMAT as usize, 0];
    map_put_packed<Packed> map_put_key<Key> map_put_wide<Wide> map_put_tagged<Tagged>
}
