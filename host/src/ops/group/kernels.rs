//! An aggregator's kernels by name, so that they can be compiled early.

use interwarp_gpu::__private::group::{IntegerMoments, Moments, NoMoments, Terms};
use interwarp_kernels::group::group_survey;

use crate::column::Column;
use crate::engine;
use crate::runtime::{Device, Entry};

/// All that the calls on keys of `key` bytes can launch for one value column. If there are no
/// values, kernels get the keys in their place.
pub(super) fn kernels(device: &Device, key: usize, has_values: bool, terms: Terms) -> Vec<Entry> {
    let value = if has_values { terms.kind.bytes() } else { key };
    let moments = match terms.moments() {
        NoMoments::ID => "plain",
        IntegerMoments::ID => "integer",
        _ => "float",
    };
    let names = format!(
        "group_add_{moments}! group_merge_{moments} group_export_{moments} \
         group_gather_{key}_{value}_{moments}! group_whole_{key}_{value}_{moments}! \
         group_survey group_sketch group_refusals group_grow group_number group_lookup \
         group_export_totals"
    );
    [device.entries_beside(group_survey, &names), engine::kernels(device, key)].concat()
}

/// Prepares for a plain call on `columns`, of which the first has the keys, with these `terms`.
pub(super) fn compile_ahead(
    device: &Device,
    columns: &[Column<'_>],
    terms: impl Iterator<Item = Terms> + Clone,
) {
    let (key, has_values) = (columns[0].size(), columns.len() > 1);
    // A bit for each instance of the kernels that depend on the values.
    let instance = |terms: Terms| 1 << (2 * terms.moments() + terms.kind.bytes() / 8);
    let kind =
        ("group", [key, has_values.into(), terms.clone().map(instance).fold(0, |a, b| a | b)]);
    let entries = || terms.flat_map(|terms| kernels(device, key, has_values, terms)).collect();
    device.compile_ahead(columns[0].rows(), kind, entries);
}
