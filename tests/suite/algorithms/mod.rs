//! Scans, selections, gathers, scatters and sorts, each against a plain loop on the host.

mod blocks;
mod rows;
mod scanner;
mod select;
mod sort;
mod sums;
mod working_memory;

use std::fmt::Debug;

use bytemuck::Pod;
use interwarp::__private::Forcing;
use interwarp::Device;

use crate::harness::{Case, Suite};
use crate::support::assert_same;

pub fn register(suite: &mut Suite) {
    blocks::register(suite);
    rows::register(suite);
    scanner::register(suite);
    select::register(suite);
    suite.also_on_a_small_card(sort::register);
    sums::register(suite);
    working_memory::register(suite);
}

/// Lengths around one `tile` and of several. On a GPU, the last has more than can be resident.
fn lengths(case: &Case, tile: usize) -> Vec<usize> {
    let most = case.size(2 * tile + 77, 700 * tile + 77);
    let edges = case.size(vec![tile], vec![31, 33, tile - 1, tile, tile + 1, 40 * tile]);
    [vec![0, 1, 100], edges, vec![most]].concat()
}

/// The case's device, and one that works out each tile which is not ready at the first look.
fn devices(case: &Case) -> [Device; 2] {
    [case.device.clone(), case.device.impatient()]
}

/// Like `assert_same`, for floats too.
#[track_caller]
fn assert_same_bits<T: Pod + Debug>(found: &[T], expected: &[T], what: impl Debug) {
    if bytemuck::cast_slice::<T, u8>(found) != bytemuck::cast_slice::<T, u8>(expected) {
        let shown = |all: &[T]| {
            Vec::from_iter(
                all.iter().map(|it| (format!("{it:?}"), bytemuck::bytes_of(it).to_vec())),
            )
        };
        assert_same(&shown(found), &shown(expected), what);
    }
}
