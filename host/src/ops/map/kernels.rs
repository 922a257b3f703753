//! A map's kernels by name, so that they can be compiled early.

use interwarp_gpu::__private::map::{Format, Layout, Place};
use interwarp_kernels::map::map_survey;

use crate::engine;
use crate::runtime::{Device, Entry};

/// All that the calls on keys and values of these sizes can launch.
pub(super) fn kernels(device: &Device, [key, value]: [usize; 2]) -> Vec<Entry> {
    let (slots, lookup) = match Layout::new(key, value, true, Place::Global).format {
        Format::Packed => ("packed", "packed".to_owned()),
        Format::Key => ("key", format!("key_{key}")),
        Format::Wide => ("wide", "wide".to_owned()),
        Format::Tagged => ("tagged", String::new()),
    };
    let names = format!(
        "map_insert_{slots}! map_put_{slots}! map_get_{slots} map_remove_{slots} \
         map_export_{slots} map_rehash_{slots} map_sketch_{slots} map_survey \
         map_build_{key}_{value} map_probe_{lookup} map_collect_{lookup}"
    );
    [device.entries_beside(map_survey, &names), engine::kernels(device, key)].concat()
}
