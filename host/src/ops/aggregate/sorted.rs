//! Sorts the ids of a piece into ranges, once, and then any column in the same way.

use interwarp_gpu::__private::partition::ROWS;
use interwarp_gpu::{Pod, View};
use interwarp_kernels::partition::partition_offsets;
use interwarp_kernels::tally::{tally_count, tally_follow, tally_route};

use crate::engine::plan::{Binning, Sorting};
use crate::ops::keys::{unwritten, written};
use crate::runtime::{Buffer, Device, LaunchOptions, Result};

pub(super) struct Sorted {
    pub ids: Buffer<u32>,
    /// The start of each bin, and then the end of the last.
    pub offsets: Buffer<u32>,
    /// The places and the destinations of each pass.
    routes: Vec<(Buffer<u16>, Buffer<u32>)>,
    tile_rows: usize,
}

impl Sorted {
    pub fn new(
        device: &Device,
        ids: View<'_, u32>,
        Binning { ranges, tile_rows, .. }: Binning,
        sorting: Sorting,
    ) -> Result<Self> {
        let (stream, rows, shift) = (&device.stream, ids.len(), sorting.shift());
        let [bins, offsets, runs] = sorting.table_words();
        let mut cursors = Buffer::zeroed_in_order(device, bins)?;
        let (mut offsets, mut runs) = (unwritten(device, offsets)?, unwritten(device, runs)?);
        let wide = LaunchOptions::new().block_threads(sorting.counting_threads);
        for first in (0..bins).step_by(sorting.most_bins()) {
            let counts = cursors.atomic_view().slice(first..bins.min(first + sorting.most_bins()));
            let options = wide.shared_bytes(4 * counts.len()).items(rows.div_ceil(ROWS));
            stream.queue(options, tally_count, (ids, counts, ranges, first as u32))?;
        }
        let args = (cursors.output(), offsets.output(), runs.output(), shift);
        stream.queue(wide.blocks(1), partition_offsets, args)?;

        let options = sorting.scattering(rows, tile_rows / ROWS);
        let mut sorted =
            Self { ids: unwritten(device, 0)?, offsets, routes: Vec::new(), tile_rows };
        for (mut cursors, pass) in sorting.each_pass([runs, cursors]) {
            let from = if sorted.routes.is_empty() { ids } else { sorted.ids.view() };
            let (mut places, mut destinations) =
                (unwritten(device, rows)?, unwritten(device, rows)?);
            sorted.ids = written(device, rows, |to| {
                let (places, destinations) = (places.output(), destinations.output());
                let args = (from, to, places, destinations, cursors.atomic_view(), ranges, pass);
                stream.queue(options, tally_route, args)
            })?;
            sorted.routes.push((places, destinations));
        }
        Ok(sorted)
    }

    /// A copy of `column` whose rows lie as their ids now do.
    pub fn follow<T: Pod>(&self, column: View<'_, T>) -> Result<Buffer<T>> {
        let (device, rows) = (self.ids.device(), column.len());
        let options = LaunchOptions::new()
            .block_threads(device.tuning().block(512) as u32)
            .blocks(rows.div_ceil(self.tile_rows) as u32)
            .shared_bytes(self.tile_rows * size_of::<T>());
        let pass = |from: View<'_, T>, (places, destinations): &(Buffer<u16>, Buffer<u32>)| {
            written(device, rows, |to| {
                device.stream.queue(
                    options,
                    tally_follow,
                    (from, places.view(), destinations.view(), to),
                )
            })
        };
        let once = pass(column, &self.routes[0])?;
        self.routes[1..].iter().try_fold(once, |moved, routes| pass(moved.view(), routes))
    }
}
