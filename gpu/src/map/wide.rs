//! Values of 16-byte slots, lock-free with or without a 128-bit CAS.
//!
//! A slot's value word starts as `PENDING`, and the entry exists from the moment
//! that it changes. sm_90 changes it along with the key. The baseline claims the
//! key first, and then any insert of that key may set the value, so none waits.
//!
//! A value is stored complemented. The two that would read as `PENDING` or
//! `ESCAPED` go into the slot's two extra bits, and the word says `ESCAPED`.

use super::InsertError;
use super::slot::Format;
use super::table::{Claim, Table};
use crate::arch;
use crate::atomic::{AcqRel, Acquire, Atomic, Relaxed, Release, Scope::Device, fence};

const PENDING: u64 = 0;
const ESCAPED: u64 = 1;

/// Zero, or one more than the escaped value's complement. Set once.
pub(super) const ESCAPE_BITS: usize = 2;

#[inline(always)]
#[track_caller]
pub(super) fn insert(table: Table<'_>, key: u64, value: u64) -> Result<bool, InsertError> {
    let stored = !value;
    let ordinary = stored > ESCAPED;
    let claim = table.claim(Format::Wide, key, if ordinary { stored } else { PENDING })?;
    if claim.value != PENDING {
        return Ok(false);
    }
    if ordinary {
        let came_with_key = claim.is_new && arch::sm90();
        return Ok(came_with_key || settle(table, &claim, stored) == PENDING);
    }
    arch::count("map.escaped_value");
    let proposed = propose(table, claim.index, stored);
    // Pairs with the fence in `decode`.
    fence(Release, Device);
    // Whoever writes `ESCAPED` does so on behalf of the one proposal.
    Ok(settle(table, &claim, ESCAPED) <= ESCAPED && proposed)
}

/// Sets a pending value word, and returns what it held.
#[inline(always)]
fn settle(table: Table<'_>, claim: &Claim, stored: u64) -> u64 {
    if arch::sm90() {
        return table.words.cas_wide(claim.index, [claim.code, PENDING], [claim.code, stored])[1];
    }
    let word = table.words.at(2 * claim.index + 1);
    let (Ok(old) | Err(old)) = word.compare_exchange(PENDING, stored, Relaxed, Device);
    old
}

/// The word that holds a slot's extra bits, and their position in it.
#[inline(always)]
fn escape(table: Table<'_>, index: usize) -> (Atomic<'_, u64>, usize) {
    let bit = index * ESCAPE_BITS;
    (table.extra().at(bit / 64), bit % 64)
}

/// Sets a slot's extra bits, unless another insert has.
#[inline(always)]
fn propose(table: Table<'_>, index: usize, stored: u64) -> bool {
    let (word, shift) = escape(table, index);
    let mut seen = 0;
    while seen >> shift & 3 == 0 {
        // Pairs with itself in other inserts, so the loser passes the proposal on.
        match word.compare_exchange(seen, seen | (stored + 1) << shift, AcqRel, Device) {
            Ok(_) => return true,
            Err(actual) => seen = actual,
        }
    }
    false
}

/// The value that a slot's word stands for, if it has one yet.
#[inline(always)]
pub(super) fn decode(table: Table<'_>, index: usize, stored: u64) -> Option<u64> {
    match stored {
        PENDING => None,
        ESCAPED => {
            // Pairs with the fence in `insert`.
            fence(Acquire, Device);
            let (word, shift) = escape(table, index);
            Some((word.load(Relaxed, Device) >> shift & 3).wrapping_neg())
        }
        _ => Some(!stored),
    }
}
