//! A shortcut for bulk inserts of rows that are sorted by hash: a block fills its own copy of a
//! few hundred lines, in shared memory.
//!
//! The table is cut into windows by the top bits of the hash. A key takes the same
//! slots in the copy as it would in the table. One that would leave its window or
//! its near lines *spills*: it is flagged, for a later launch to insert directly.
//!
//! It pays for tables that are larger than the L2 cache, whose lines then move once and in order.
//! On an H100, 100 million 4-byte keys and values take 3.1 ms with their sorting, and 8.3 ms
//! by the general search.

use core::ops::Range;

use super::Mode;
use super::bulk::hash;
use super::probe::{is_near, needs_mark};
use super::raw::RawMap;
use super::slot::{Format, LINE_PAIRS, LINE_WORDS, Slot};
use super::table::Tally;
use crate::atomic::{Relaxed, Scope};
use crate::partition::{across_block, bin, shared_at};
use crate::warp::{self, Lanes};
use crate::{AtomicView, Output, arch, block};

/// One block's part of a table.
#[derive(Clone, Copy)]
pub struct Window {
    /// The window's number, counted from the table's start.
    pub number: u32,
    /// How many windows the table has.
    pub of: u32,
    /// Whether the rows include other windows', which it must pass over.
    pub shares_rows: bool,
    /// Whether the table is known to be all zero, and so need not be read.
    pub is_blank: bool,
}

/// Flags `rows`, with all threads of the block. Bit `n` of word `w` stands for the row
/// `1024 * (w / 32) + 32 * n + w % 32`, so that a warp's words cover whole lines of input.
#[inline(always)]
pub fn flag_rows(flags: AtomicView<'_, u32>, rows: Range<u32>) {
    let first = rows.start / 1024 * 32;
    across_block(if rows.is_empty() { 0 } else { rows.end.div_ceil(1024) * 32 - first }, |nth| {
        let word = first + nth as u32;
        let before = |row: u32| {
            let bits = row.saturating_sub(word / 32 * 1024 + word % 32).div_ceil(32);
            !(u64::MAX << bits.min(32)) as u32
        };
        flags.at(word as usize).fetch_or(
            before(rows.end) & !before(rows.start),
            Relaxed,
            Scope::Device,
        );
    });
}

impl RawMap<'_, AtomicView<'_, u64>> {
    /// Inserts or assigns the window's share of `rows`, and returns how many keys
    /// were new. Every thread of a block of whole warps calls it. The slots hold their entries.
    ///
    /// # Safety
    ///
    /// The block has dynamic shared memory for the table's lines over `window.of`, rounded
    /// up. The launch reaches the lines only through this call, once for each window.
    #[inline(always)]
    pub unsafe fn put_window(
        self,
        format: Format,
        mode: Mode,
        window: Window,
        rows: Range<u32>,
        entry: impl Fn(u32) -> (u64, u64),
        spills: AtomicView<'_, u32>,
    ) -> u32 {
        let edge = |number: u32| self.table.lines * number as usize / window.of as usize;
        let first = edge(window.number);
        let lines = (edge(window.number + 1) - first) as u32;
        let start = self.table.word(Format::Key, first * LINE_WORDS);
        let part = self.table.words.slice(start..start + lines as usize * LINE_WORDS);
        let pairs = lines * LINE_PAIRS as u32;
        // SAFETY: lines are aligned, these are this block's alone, and it has room for them.
        let (original, copy, words) = unsafe {
            let original = Output::<u128>::from_raw_parts(part.as_ptr().cast(), pairs as usize);
            (original, shared_at::<u128>(0), shared_at::<u64>(0))
        };
        // SAFETY: each pair belongs to one thread until the barrier.
        across_block(pairs, |pair| unsafe {
            copy.write(pair, if window.is_blank { 0 } else { original.read(pair) });
        });
        block::sync();

        let per_line = format.slots_per_line() as u32;
        // The warp meets after every few slots. Left to themselves, its lanes would drift apart
        // in a loop with a CAS, and each few would then run the rest alone.
        let put = |row: u32, (key, value): (u64, u64)| {
            let probe = self.table.probe(format, key);
            let is_mine = || bin(hash(key, self.table.salt), window.of) == window.number;
            let is_mine = row < rows.end && (!window.shares_rows || is_mine());
            let new = Slot { code: probe.code, value: format.flip_value(value) };
            let order = probe.line_order(format);
            // A key of the side line, like one of the line after the window, has no room.
            let home = probe.line.wrapping_sub(first).min(lines as usize) as u32;
            let (mut line, mut passed, mut is_seeking) = (home, 0, is_mine && home < lines);
            let (mut index, mut old) = (0, Slot::ERASED);
            while Lanes::FULL.any(is_seeking) {
                if is_seeking {
                    let run = order.after(passed);
                    let mut is_taken = |nth: u32| {
                        index = line * per_line + run.slot(nth);
                        let slot = words.at(format.word(index as usize));
                        let (Ok(seen) | Err(seen)) =
                            slot.compare_exchange(0, format.pack(new), Relaxed, Scope::Block);
                        old = format.unpack(seen);
                        old.is_passed_by(new.code)
                    };
                    is_seeking = is_taken(0) && is_taken(1) && is_taken(2) && is_taken(3);
                }
                passed += 4;
                if passed % per_line == 0 {
                    line += probe.hop(self.table.lines) as u32;
                    is_seeking &= (line < lines) & is_near(format, passed);
                }
            }
            if !is_mine {
                return false;
            }
            arch::count("map.window");
            if old.is_passed_by(new.code) {
                arch::count("map.spill");
                let flag = spills.at((row / 1024 * 32 + row % 32) as usize);
                flag.fetch_or(1 << (row / 32 % 32), Relaxed, Scope::Device);
                return false;
            }
            if (index / per_line != home) | needs_mark(order.passed_before(index)) {
                self.table.set_mark(probe);
            }
            let index = index as usize;
            // Nobody reads a value before the barrier, so any of a key's rows may write last.
            if format == Format::Wide && (old.is_empty() || mode == Mode::Assign) {
                words.at(2 * index + 1).store(new.value, Relaxed, Scope::Block);
                if format.needs_extra_bit(new.value) {
                    self.allow_zero(first * per_line as usize + index);
                }
            } else if format == Format::Packed && !old.is_empty() && mode == Mode::Assign {
                words.at(index).store(format.pack(new), Relaxed, Scope::Block);
            }
            old.is_empty()
        };

        let (threads, lane, mut new) = (block::shape()[0], warp::lane(), 0);
        let mut next = rows.start + block::thread_index()[0] - lane;
        while next < rows.end {
            let load = |nth: u32| entry((next + lane + nth * threads).min(rows.end - 1));
            let mut held = [load(0), load(1), load(2), load(3)];
            let end = rows.end.min(next + held.len() as u32 * threads);
            while next < end {
                new += u32::from(put(next + lane, held[0]));
                held = [held[1], held[2], held[3], held[3]];
                next += threads;
            }
        }

        let new = block::reduce(new, u32::wrapping_add);
        // SAFETY: the reduction is a barrier, and each pair belongs to one thread again.
        across_block(pairs, |pair| unsafe { original.write(pair, copy.read(pair)) });
        if block::thread_index()[0] == 0 {
            self.table.add(Tally::Used, new.into());
        }
        new
    }
}
