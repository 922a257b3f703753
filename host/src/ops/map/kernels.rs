//! A map's kernels by name, so that they can be compiled early.

use interwarp_gpu::__private::map::{Format, Layout, Place};
use interwarp_kernels::map::{Live, map_insert, map_survey};

use super::entries::with_slots;
use crate::engine;
use crate::runtime::{Device, Entry};

/// All that the calls on keys and values of these sizes can launch.
pub(super) fn kernels(device: &Device, [key, value]: [usize; 2]) -> Vec<Entry> {
    let format = Layout::new(key, value, true, Place::Global).format;
    let (slots, lookup) = match format {
        Format::Packed => ("packed", "packed".to_owned()),
        Format::Key => ("key", format!("key_{key}")),
        Format::Wide => ("wide", "wide".to_owned()),
        Format::Tagged => ("tagged", String::new()),
    };
    let names = format!(
        "map_put_{slots}! map_get_{slots} map_remove_{slots} \
         map_export_{slots} map_rehash_{slots} map_sketch_{slots} map_survey \
         map_build_{key}_{value} map_probe_{lookup} map_collect_{lookup}"
    );
    let mut entries =
        [device.entries_beside(map_survey, &names), engine::kernels(device, key)].concat();
    if format != Format::Tagged {
        // It has launch bounds, which its name does not tell.
        entries.push(with_slots!(format, S in Packed Key Wide => {
            device.entry_of::<(Live<'_, S>, _, _, _, _), _>(map_insert)
        }));
    }
    entries
}
