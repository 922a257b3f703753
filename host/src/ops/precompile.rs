//! The kernels that each kind of bulk call can launch, by name, so that they can be compiled early.

use bytemuck::Pod;
use interwarp_gpu::__private::group::{IntegerMoments, Kind, Moments, NoMoments, Terms};
use interwarp_gpu::__private::map::{Format, Layout, Place};
use interwarp_gpu::{Item, Number, View};
use interwarp_kernels::group::group_survey;
use interwarp_kernels::map::map_survey;
use interwarp_kernels::partition::partition_offsets;
use interwarp_kernels::queue::queue_survey;
use interwarp_kernels::reduce::sum;
use interwarp_kernels::table::table_census;
use interwarp_kernels::vote::vote;

use super::group::{Aggregator, Columns};
use super::map::{HashMap, HashSet};
use super::queue::Queue;
use crate::runtime::{Compilation, Device, Entry};

/// Those that size a table and sort rows, for keys of this size.
fn of_the_engine(device: &Device, key: usize) -> Vec<Entry> {
    let sorting = format!("partition_count_{key} partition_offsets partition_scatter_{key}!");
    let sizing = format!("table_census table_sketch_{key}");
    [
        device.entries_beside(partition_offsets, &sorting),
        device.entries_beside(table_census, &sizing),
    ]
    .concat()
}

fn of_a_map(device: &Device, [key, value]: [usize; 2]) -> Compilation {
    let (slots, lookup) = match Layout::new(key, value, true, Place::Global).format {
        Format::Packed => ("packed", "packed".to_owned()),
        Format::Key => ("key", format!("key_{key}")),
        Format::Wide => ("wide", "wide".to_owned()),
        Format::Tagged => ("tagged", String::new()),
    };
    let names = format!(
        "map_insert_{slots}! map_put_{slots}! map_get_{slots} map_remove_{slots} map_export_{slots} \
         map_rehash_{slots} map_sketch_{slots} map_survey map_build_{key}_{value} \
         map_probe_{lookup} map_collect_{lookup}"
    );
    Compilation::start(
        device,
        [device.entries_beside(map_survey, &names), of_the_engine(device, key)].concat(),
    )
}

impl<K: Pod, V: Pod> HashMap<K, V> {
    /// Starts to compile the kernels of all calls on such a map. [`Compilation`] has an example.
    pub fn precompile(device: &Device) -> Compilation {
        of_a_map(device, [size_of::<K>(), size_of::<V>()])
    }
}

impl<K: Pod> HashSet<K> {
    /// Starts to compile the kernels of all calls on such a set. [`Compilation`] has an example.
    pub fn precompile(device: &Device) -> Compilation {
        of_a_map(device, [size_of::<K>(), 0])
    }
}

impl<K: Pod, V: Columns> Aggregator<K, V> {
    /// Starts to compile the kernels of all calls on such an aggregator, and of
    /// [`group_by`](crate::group_by) with the same types. [`Compilation`] has an example.
    pub fn precompile(device: &Device, measures: V::Measures) -> Compilation {
        let key = size_of::<K>();
        let of_column = |(kind, measures): (Kind, _)| {
            let moments = match Terms::new(kind, measures).moments() {
                NoMoments::ID => "plain",
                IntegerMoments::ID => "integer",
                _ => "float",
            };
            // With no values, kernels get the keys in their place.
            let value = if size_of::<V>() == 0 { key } else { kind.bytes() };
            format!(
                "group_add_{moments}! group_merge_{moments} group_export_{moments} \
                 group_gather_{key}_{value}_{moments}! group_whole_{key}_{value}_{moments}! "
            )
        };
        let names = String::from_iter(V::describe(measures).into_iter().map(of_column))
            + "group_survey group_sketch group_refusals group_grow group_number group_lookup \
               group_export_totals";
        let entries = [device.entries_beside(group_survey, &names), of_the_engine(device, key)];
        Compilation::start(device, entries.concat())
    }
}

impl<T: Item> Queue<T> {
    /// Starts to compile the kernels of a queue's bulk calls. [`Compilation`] has an example.
    pub fn precompile(device: &Device) -> Compilation {
        let names = "queue_push queue_pop queue_survey";
        Compilation::start(device, device.entries_beside(queue_survey, names))
    }
}

impl Device {
    /// Starts to compile the kernels of the sums, extremes, counts and votes of `T`.
    ///
    /// ```
    /// interwarp::Device::simulated().precompile_reductions::<f32>().wait()?;
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn precompile_reductions<T: Number>(&self) -> Compilation {
        let number = std::any::type_name::<T>();
        let names = format!(
            "sum_{number} extreme_{number} count_{number} vote_{number} vote_aligned_{number}"
        );
        let entries = [
            self.entries_beside::<(View<'_, T>, _, _), _>(sum, &names),
            self.entries_beside::<(View<'_, T>, _, _, _, _), _>(vote, &names),
        ];
        Compilation::start(self, entries.concat())
    }
}
