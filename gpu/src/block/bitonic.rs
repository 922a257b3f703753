//! A block's sort of numbers in shared memory, by Batcher's bitonic network.
//!
//! Level `k` merges sorted runs into runs of `2^k`, with one stage for each bit below `k`, from the
//! top down. A stage orders the pairs of places that differ in its bit. In a level's first stage
//! they differ in all lower bits too. So the lesser key always goes to the lower place, and places
//! past the end can count as the greatest key without being stored.
//!
//! A *pass* makes several stages. Each thread brings a *group* of places into its registers that
//! those stages keep among themselves. A group is as long as a *row*, which spans all banks. Until
//! the end, the keys of each whole row are shuffled by the row's number, so that threads which
//! read their own rows side by side meet in no bank.

use super::{rank, sync, threads};
use crate::sort_key::KeyBits;
use crate::unroll::{MOST_TURNS, unrolled};
use crate::{Shared, SortKey, arch};

/// Sorts numbers in place, in ascending order. [`SortKey`] has an example, and says where NaN goes.
///
/// Every thread passes the same tile, which may have any length. The call begins and ends with a
/// barrier, and needs no other shared memory. It keeps one thread busy for each 128 bytes of
/// numbers, and does best where their count is a power of two.
#[inline(always)]
#[track_caller]
pub fn sort<T: SortKey>(tile: Shared<T>) {
    let (tile, coding) = (Tile { keys: tile.cast::<T::Bits>() }, T::CODING);
    sync();
    // The keys are in no order yet, so they are as good as shuffled.
    tile.pass(
        0,
        Tile::<T::Bits>::BITS - 1,
        false,
        #[inline(always)]
        |held, stored| {
            unrolled(
                Tile::<T::Bits>::ROW,
                #[inline(always)]
                |nth| {
                    if coding.changes_keys() && stored & 1 << nth != 0 {
                        held[nth] = held[nth].encoded(coding);
                    }
                },
            );
            Tile::sort_registers(held);
        },
    );
    tile.merge_rows();
    for place in (rank()..tile.len()).step_by(threads() as usize) {
        let (place, other) = (place as usize, tile.index_of(place) as usize);
        if place <= other {
            // SAFETY: both are below the length.
            unsafe {
                let keys = [tile.keys.get_unchecked(other), tile.keys.get_unchecked(place)];
                tile.keys.set_unchecked(place, keys[0].decoded(coding));
                tile.keys.set_unchecked(other, keys[1].decoded(coding));
            }
        }
    }
    sync();
}

type Registers<B> = [B; MOST_TURNS];

#[derive(Clone, Copy)]
struct Tile<B: KeyBits> {
    keys: Shared<B>,
}

impl<B: KeyBits> Tile<B> {
    /// The keys of a row, and the bits that number them.
    const ROW: usize = if size_of::<B>() <= 4 { 32 } else { 128 / size_of::<B>() };
    const BITS: u32 = Self::ROW.ilog2();

    #[inline(always)]
    fn len(self) -> u32 {
        self.keys.len() as u32
    }

    /// The index of a place in a whole row. It maps the xor of two places to that of their indices.
    #[inline(always)]
    fn shuffled(place: u32) -> u32 {
        place ^ (place >> Self::BITS & (Self::ROW as u32 - 1))
    }

    /// The index of any place.
    #[inline(always)]
    fn index_of(self, place: u32) -> u32 {
        if place | (Self::ROW as u32 - 1) < self.len() { Self::shuffled(place) } else { place }
    }

    /// Orders each register with the one whose number differs in the bits of `mask`.
    #[inline(always)]
    fn stage(held: &mut Registers<B>, mask: usize) {
        unrolled(
            Self::ROW,
            #[inline(always)]
            |nth| {
                if nth < nth ^ mask {
                    let (a, b) = (held[nth], held[nth ^ mask]);
                    (held[nth], held[nth ^ mask]) = (a.min(b), a.max(b));
                }
            },
        );
    }

    /// Makes the levels that stay within a row.
    #[inline(always)]
    fn sort_registers(held: &mut Registers<B>) {
        macro_rules! stages {
            ($($run:literal: $($mask:literal)*;)*) => {$(
                if $run <= Self::ROW {
                    $(Self::stage(held, $mask);)*
                }
            )*};
        }
        stages!(2: 1; 4: 3 1; 8: 7 2 1; 16: 15 4 2 1; 32: 31 8 4 2 1;);
    }

    /// Makes all other levels.
    #[inline(always)]
    #[track_caller]
    fn merge_rows(self) {
        let (mut level, mut top) = (Self::BITS + 1, Self::BITS);
        while 1 << (level - 1) < self.len() {
            // The bits within a row get a pass of their own.
            let low = if top < Self::BITS { 0 } else { (top + 1 - Self::BITS).max(Self::BITS) };
            self.pass(
                low,
                top,
                top + 1 == level,
                #[inline(always)]
                |held, _| {
                    unrolled(
                        Self::BITS as usize,
                        #[inline(always)]
                        |stage| {
                            if stage as u32 <= top - low {
                                Self::stage(held, Self::ROW >> (stage + 1));
                            }
                        },
                    );
                },
            );
            (level, top) = if low == 0 { (level + 1, level) } else { (level, low - 1) };
            top = arch::rolled(top);
        }
    }

    /// Lets `work` make the stages of the bits from `top` down to `low`, of which the first may
    /// start a level, and ends with a barrier. `work` also gets a bit for each register that is stored.
    ///
    /// The bits of a register's number stand for those stages, from the top. Any that are left over
    /// stand for higher bits of the place.
    #[inline(always)]
    #[track_caller]
    fn pass(self, low: u32, top: u32, starts_level: bool, work: impl Fn(&mut Registers<B>, u32)) {
        // The upper half of a level's first pass is read backwards. The stages then put it in order
        // in their own bits, so only the lower ones are still reversed when it is written.
        let first_flips = if starts_level {
            [(2 << top) - 1, 1 << top | ((1 << low) - 1)]
        } else {
            [1 << top; 2]
        };
        let mut number = rank();
        loop {
            let start = number & ((1 << low) - 1) | number >> low << (low + Self::BITS);
            if start >= self.len() {
                return sync();
            }
            let (group, mut held, mut stored) =
                (Group { start, low, top }, [B::ONES; MOST_TURNS], 0);
            self.each_index(
                group,
                first_flips[0],
                #[inline(always)]
                |nth, index| {
                    // SAFETY: the index is below the length.
                    held[nth] = unsafe { self.keys.get_unchecked(index) };
                    stored |= 1 << nth;
                },
            );
            work(&mut held, stored);
            self.each_index(
                group,
                first_flips[1],
                #[inline(always)]
                |nth, index| {
                    // SAFETY: as above.
                    unsafe { self.keys.set_unchecked(index, held[nth]) };
                },
            );
            number = arch::rolled(number + threads());
        }
    }

    /// Calls `visit` with each register whose place the tile has, and with the index of that. The
    /// top bit of a register's number flips the bits `first_flip` of the place.
    #[inline(always)]
    fn each_index(
        self,
        Group { start, low, top }: Group,
        first_flip: u32,
        mut visit: impl FnMut(usize, usize),
    ) {
        let flip = |stage: u32| match stage {
            0 => first_flip,
            _ if stage <= top - low => 1 << (top - stage),
            _ => 1 << (top + Self::BITS - stage),
        };
        // The registers are visited in a Gray code, so that each takes one xor.
        let step = |turn: usize| {
            (
                turn ^ turn >> 1,
                flip(Self::BITS - 1 - ((turn | Self::ROW >> 1) as u32).trailing_zeros()),
            )
        };
        // Keeping the indices for the writes would take a register each.
        let mut place = arch::in_place(start);
        if start | ((1 << (low + Self::BITS)) - 1) < self.len() {
            let mut index = Self::shuffled(place);
            return unrolled(
                Self::ROW,
                #[inline(always)]
                |turn| {
                    index ^= if turn == 0 { 0 } else { Self::shuffled(step(turn).1) };
                    visit(step(turn).0, index as usize);
                },
            );
        }
        unrolled(
            Self::ROW,
            #[inline(always)]
            |turn| {
                place ^= if turn == 0 { 0 } else { step(turn).1 };
                if place < self.len() {
                    visit(step(turn).0, self.index_of(place) as usize);
                }
            },
        );
    }
}

/// The places that differ from `start` as those of one pass do.
#[derive(Clone, Copy)]
struct Group {
    start: u32,
    low: u32,
    top: u32,
}
