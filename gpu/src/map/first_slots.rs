//! A shortcut for bulk lookups: a look at the first two slots of several keys, with no branch.
//!
//! A lane's loads for its keys then overlap, where the general search would make them one after
//! another. At half load those slots settle five keys of six. The general search takes the others
//! on from there, and the lane has all its results before it writes any, so a warp's writes fill
//! whole sectors.

use core::array::from_fn;

use super::raw::RawMap;
use super::slot::{Format, Slot};
use crate::warp::Lanes;
use crate::{View, arch};

/// What a lane's keys have found.
#[derive(Clone, Copy)]
pub struct Answers<const KEYS: usize> {
    /// A bit for each key that is in the table.
    pub there: u32,
    /// The value of each key, or zero if it is absent.
    pub values: [u64; KEYS],
}

impl RawMap<'_, View<'_, u64>> {
    /// The first two slots of the sequence of a key that is not of the side line.
    #[inline(always)]
    #[track_caller]
    fn first_slots(self, format: Format, key: u64) -> [Slot; 2] {
        arch::count("map.probe");
        let probe = self.table.plain_probe(format, key);
        let load = |passed: u32| {
            let index = probe.line * format.slots_per_line();
            let index = index + probe.line_order(format).slot(passed) as usize;
            let word = self.table.word(format, index);
            // SAFETY: the line is below the count, which `RawMap::new` promises to fit the words.
            let pair = unsafe { View::from_raw_parts(self.table.words.as_ptr().add(word), 2) };
            format.load(pair, 0)
        };
        if format == Format::Wide { [load(0)[0], load(1)[0]] } else { load(0) }
    }

    /// Looks up each lane's `keys`, in slots that hold their entries. A whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn get_each<const KEYS: usize>(self, format: Format, keys: [u64; KEYS]) -> Answers<KEYS> {
        let seen: [_; KEYS] = from_fn(
            #[inline(always)]
            |nth| self.first_slots(format, keys[nth]),
        );
        let (mut there, mut left) = (0, 0u32);
        let mut values: [_; KEYS] = from_fn(
            #[inline(always)]
            |nth| {
                let probe = self.table.plain_probe(format, keys[nth]);
                let [first, second] = seen[nth];
                let slot = if first.holds(probe.code) { first } else { second };
                let is_there = probe.is_plain() & slot.holds(probe.code);
                let is_absent = probe.is_plain() & (first.is_empty() | second.is_empty());
                there |= u32::from(is_there) << nth;
                left |= u32::from(!is_there & !is_absent) << nth;
                if is_there { format.flip_value(slot.value) } else { 0 }
            },
        );
        while Lanes::FULL.any(left != 0) {
            if left != 0 {
                let lowest = left & left.wrapping_neg();
                left ^= lowest;
                // Picking by comparisons keeps the arrays in registers.
                let mut key = 0;
                from_fn::<_, KEYS, _>(|nth| key = if lowest == 1 << nth { keys[nth] } else { key });
                let mut probe = self.table.probe(format, key);
                if probe.line != self.table.lines {
                    probe.pass(2 / format.slots_per_pair());
                }
                if let Some((_, value)) = self.table.find_if(format, probe, |_, _| true) {
                    let value = format.flip_value(value);
                    values = from_fn(|nth| if lowest == 1 << nth { value } else { values[nth] });
                    there |= lowest;
                }
            }
        }
        Answers { there, values }
    }
}
