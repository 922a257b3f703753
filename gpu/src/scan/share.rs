//! How the threads of a block divide a tile.
//!
//! Each warp has a run of the tile, which is made of rows. A row has one value for each lane, so the
//! warp reads and writes it side by side.

use core::ops::Range;

use bytemuck::Pod;

use crate::unroll::{MOST_TURNS, unrolled};
use crate::warp::{self, Lanes};
use crate::{arch, block};

/// All lanes of this warp. They are numbered from 0 with no gaps, which makes a scan cheap.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub members: Lanes,
    pub lane: u32,
    pub width: u32,
}

impl Row {
    #[inline(always)]
    pub fn new() -> Self {
        let members = Lanes::warp();
        Self { members, lane: warp::lane(), width: members.count() }
    }

    /// Combines the values up to this lane's.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive<T: Pod>(self, mut value: T, op: impl Fn(T, T) -> T) -> T {
        unrolled(
            5,
            #[inline(always)]
            |step| {
                let earlier = self.members.shuffle_up_with_no_gaps(value, 1 << step);
                // If NVVM sees that one test implies the next, it copies the shuffle into both arms.
                if arch::in_place(self.lane) >= 1 << step {
                    value = op(earlier, value);
                }
            },
        );
        value
    }

    /// The value of the lane before this one, or `first` in lane 0.
    #[inline(always)]
    #[track_caller]
    pub fn previous_or<T: Pod>(self, value: T, first: T) -> T {
        let previous = self.members.shuffle_up_with_no_gaps(value, 1);
        if arch::in_place(self.lane) == 0 { first } else { previous }
    }

    /// The value of the last lane.
    #[inline(always)]
    #[track_caller]
    pub fn of_last<T: Pod>(self, value: T) -> T {
        self.members.shuffle(value, self.width - 1)
    }
}

/// One thread's part of a tile: its place in each of its warp's rows.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub lanes: Row,
    rows: usize,
    tile_start: usize,
    tile_len: u32,
    /// The place in the tile of the thread's first value.
    first: u32,
}

impl Share {
    /// This thread's share of `tile`, which is not empty, when each warp has so many `rows`.
    #[inline(always)]
    pub fn new(tile: Range<usize>, rows: usize) -> Self {
        let lanes = Row::new();
        let first = block::rank() / 32 * 32 * rows as u32 + lanes.lane;
        Self {
            lanes,
            rows,
            tile_start: tile.start,
            tile_len: (tile.end - tile.start) as u32,
            first,
        }
    }

    #[inline(always)]
    fn step(self, nth: usize) -> u32 {
        nth as u32 * self.lanes.width
    }

    /// Whether the tile is long enough for this thread to have a value in row `nth`.
    #[inline(always)]
    pub fn has(self, nth: usize) -> bool {
        self.step(nth) < self.tile_len.saturating_sub(self.first)
    }

    /// The index of the value in row `nth`.
    #[inline(always)]
    pub fn index(self, nth: usize) -> usize {
        self.tile_start + self.first as usize + self.step(nth) as usize
    }

    /// The index of the value in row `nth`, or else of the tile's last value.
    #[inline(always)]
    pub fn index_or_last(self, nth: usize) -> usize {
        self.tile_start + (self.first + self.step(nth)).min(self.tile_len - 1) as usize
    }

    /// Loads the thread's values. No branch lies between the loads, so they are in flight together.
    #[inline(always)]
    pub fn load<T: Pod>(self, load: impl Fn(usize) -> T) -> [T; MOST_TURNS] {
        let mut held = [T::zeroed(); MOST_TURNS];
        unrolled(
            self.rows,
            #[inline(always)]
            |nth| held[nth] = load(self.index_or_last(nth)),
        );
        held
    }
}
