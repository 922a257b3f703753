//! An index and a multimap in a kernel.

use interwarp_gpu::index::{IndexView, MultiMapView};
use interwarp_gpu::{Output, View, kernel};

/// Adds each key, and writes its id, or all ones if it was refused.
#[kernel]
pub fn number_keys(index: IndexView<'_, f64>, keys: View<'_, f64>, ids: Output<'_, u32>) {
    for id in ids.mine() {
        let key = keys.get(id.index());
        let given = index.insert(key).ok();
        assert!(given.is_none() || index.get(key) == given);
        id.set(given.unwrap_or(u32::MAX));
    }
}

/// Writes for each key a number that depends on all its values, and on their order.
#[kernel]
pub fn fold_values(
    map: MultiMapView<'_, [u32; 3], u16>,
    keys: View<'_, [u32; 3]>,
    folds: Output<'_, u32>,
) {
    for fold in folds.mine() {
        fold.set(map.get(keys.get(fold.index())).iter().fold(1, folded));
    }
}

/// One step of [`fold_values`].
#[inline(always)]
pub fn folded(fold: u32, value: u16) -> u32 {
    fold.wrapping_mul(31).wrapping_add(value.into())
}
