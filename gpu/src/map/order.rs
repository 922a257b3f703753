//! The order in which a table hands its entries out.
//!
//! The slots lie in the order of the hashes. If the entries came out so, the first half of them
//! would be the keys of one half of the table. Removing those, or putting them into a table with
//! the same seed, would then crowd some lines and leave the others empty. So the slots are
//! visited in runs of four, which fill a sector or two, and the runs are shuffled.

use super::probe::mix;

/// The slots that stay together.
const RUN: usize = 4;

/// A permutation of some *places*, among which are all the indices of a table's slots.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SlotOrder {
    places: usize,
    /// One less than the number of runs that are shuffled, which is a power of two.
    mask: usize,
    offset: usize,
    /// An odd number.
    factor: usize,
    shift: usize,
}

// SAFETY: it is five integers.
unsafe impl crate::Item for SlotOrder {}

impl SlotOrder {
    /// The order of the slots themselves, for a table whose seed no other will ever have.
    pub fn straight(indices: usize) -> Self {
        Self { places: indices, mask: usize::MAX, offset: 0, factor: 1, shift: 63 }
    }

    /// An order that looks random. Each `key` gives another.
    pub fn shuffled(indices: usize, key: u64) -> Self {
        let runs = indices.div_ceil(RUN).next_power_of_two();
        Self {
            places: RUN * runs,
            mask: runs - 1,
            offset: (mix(!key) >> 24) as usize,
            factor: (mix(mix(!key).rotate_left(32)) >> 24) as usize | 1,
            shift: runs.ilog2() as usize / 2 + 1,
        }
    }

    /// The number of places.
    #[inline(always)]
    pub fn places(self) -> usize {
        self.places
    }

    /// The index of the slot at `place`. There is none if that is past the table's end.
    #[inline(always)]
    pub fn index(self, place: usize) -> usize {
        // Each step is a bijection of the numbers that the mask covers.
        let round = |run: usize| {
            let run = (run + self.offset).wrapping_mul(self.factor) & self.mask;
            run ^ run >> self.shift
        };
        if place < self.places {
            round(round(round(place / RUN))) * RUN + place % RUN
        } else {
            place
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    fn indices(order: SlotOrder) -> Vec<usize> {
        (0..order.places()).map(|place| order.index(place)).collect()
    }

    #[test]
    fn every_slot_comes_once() {
        for len in [1, 4, 5, 32, 48, 1000, 4096, 4097] {
            assert!(indices(SlotOrder::straight(len)).into_iter().eq(0..len));
            for key in 0..20 {
                let mut all = indices(SlotOrder::shuffled(len, key));
                all.sort_unstable();
                assert!(all.len() >= len && all.iter().copied().eq(0..all.len()));
            }
        }
    }

    #[test]
    fn the_first_places_lie_all_over_the_table() {
        const LEN: usize = 1 << 18;
        for key in 0..20 {
            let mut counts = [0; 64];
            for index in &indices(SlotOrder::shuffled(LEN, key))[..LEN / 8] {
                counts[index * 64 / LEN] += 1;
            }
            // The mean is 512, and chance spreads it by about 45.
            assert!(counts.iter().all(|count| (300..730).contains(count)), "{key}: {counts:?}");
        }
    }
}
