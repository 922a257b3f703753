//! A block's sort and selection.

use anyhow::Result;
use interwarp::gpu::{Kernel, Pod, ScatterView};
use interwarp::{Error, LaunchOptions};
use interwarp_test_kernels::scan::{sort_fractions, sort_rows};

use super::assert_same_bits;
use crate::harness::{Case, Suite};
use crate::support::{BLOCK_SHAPES, assert_error};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![floats_are_selected_and_sorted, equal_rows_keep_their_order]);
    suite.simulator(1, tests![too_long_a_tile_is_refused]);
}

/// Runs `kernel` on tiles of many lengths, of up to `each` elements for a thread, in blocks of each
/// shape. `expect` does the same to one tile.
fn check<T: Pod + std::fmt::Debug>(
    case: &Case,
    kernel: impl for<'a> Kernel<(ScatterView<'a, T>, usize)> + Copy,
    each: usize,
    mut element: impl FnMut(usize) -> T,
    expect: impl Fn(&mut [T]),
) -> Result<()> {
    let (mut rng, blocks) = (case.rng(), case.size(1, 20));
    for shape in BLOCK_SHAPES {
        let most = (each * shape.iter().product::<u32>() as usize)
            .min(case.size(1200, (40 << 10) / size_of::<T>()));
        for len in [rng.usize(0..3), rng.usize(..most), most] {
            let mut expected = Vec::from_iter((0..blocks * len).map(&mut element));
            let mut elements = case.upload(&expected)?;
            expected.chunks_mut(len.max(1)).for_each(&expect);
            let options = LaunchOptions::new().block_shape(shape).blocks(blocks as u32);
            let options = options.shared_bytes(len * size_of::<T>());
            case.device.launch_with(options, kernel, (elements.scatter_view(), len))?;
            assert_same_bits(&elements.to_vec()?, &expected, (shape, len));
        }
    }
    Ok(())
}

fn floats_are_selected_and_sorted(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let number = |_| match rng.u8(..50) {
        0 => -f32::NAN,
        1 => f32::NEG_INFINITY,
        _ => f32::from(rng.i16(..)) / 8.0,
    };
    check(case, sort_fractions, 70, number, |tile| {
        let mut fractions =
            Vec::from_iter(tile.iter().copied().filter(|it| (2.0 * it).fract() != 0.0));
        fractions.sort_by(|a, b| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)));
        tile[..fractions.len()].copy_from_slice(&fractions);
    })
}

fn equal_rows_keep_their_order(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let pair = |row| [rng.u32(..20), row as u32];
    check(case, sort_rows::<2>, 16, pair, |tile| tile.sort_by_key(|row| row[0]))?;
    let triple = |row: usize| [rng.u32(..20), row as u32, !row as u32];
    check(case, sort_rows::<3>, 4, triple, |tile| tile.sort_by_key(|row| row[0]))
}

fn too_long_a_tile_is_refused(case: &Case) -> Result<()> {
    let mut rows = case.zeroed::<[u32; 2]>(33)?;
    let options = LaunchOptions::new().blocks(1).block_threads(2).shared_bytes(33 * 8);
    let outcome = case.device.launch_with(options, sort_rows, (rows.scatter_view(), 33));
    assert_error!(outcome, Error::Simulator { .. }, "too many elements");
    Ok(())
}
