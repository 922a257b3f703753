//! The launches in which each row goes to the table by itself.

use interwarp_gpu::__private::map::{Backlog, Format, Mode};
use interwarp_gpu::__private::{Access, Region};
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::map::{
    DEPTH, InputColumn, InsertSettings, OutputColumn, PROBES, map_get, map_insert, map_put,
};

use super::calls::Batch;
use super::storage::{Storage, with_slots};
use crate::buffer::absent;
use crate::{Completion, LaunchOptions, Result, Stream};

/// The rows of a batch to insert.
#[derive(Clone, Copy)]
pub(super) struct Which<'a> {
    /// Those that spilled from a window. If it is empty, all.
    flags: View<'a, u32>,
    gate: View<'a, u64>,
    open: bool,
}

impl<'a> Which<'a> {
    pub fn all() -> Self {
        Self::flagged(absent())
    }

    pub fn flagged(flags: View<'a, u32>) -> Self {
        Self { flags, gate: absent(), open: false }
    }

    /// The same if the one word of `gate` is `open`, and otherwise none.
    pub fn only_if(self, gate: View<'a, u64>, open: bool) -> Self {
        Self { gate, open, ..self }
    }
}

impl Storage {
    /// The threads of a narrow block, and the multiprocessors.
    fn narrow_blocks(&self) -> (usize, usize) {
        let properties = self.device().properties();
        (properties.default_block as usize, properties.multiprocessors as usize)
    }

    pub fn put_directly(
        &self,
        stream: &Stream,
        batch: Batch<'_>,
        Which { flags, gate, open }: Which<'_>,
        report: AtomicView<'_, u64>,
    ) -> Result<()> {
        let Batch { mode, keys, values, stored, outcomes } = batch;
        let (format, rows) = (self.layout.format, keys.rows());
        let is_plain = flags.is_empty() && !batch.has_results() && format != Format::Tagged;
        let (narrow, multiprocessors) = self.narrow_blocks();
        // The rows of each thread, with one wide block on each multiprocessor.
        let each = rows.div_ceil(4 * narrow * multiprocessors);
        let run = if flags.is_empty() { each.clamp(1, DEPTH) } else { 32 };

        let options = LaunchOptions::new().lean();
        let options = if flags.is_empty() && rows <= narrow * multiprocessors {
            // Guarding so few rows against hot keys would cost more than it saves.
            options.block_threads(narrow as u32 / 2).blocks(rows.div_ceil(narrow / 2).max(1) as u32)
        } else {
            let room = self.device().properties().max_shared_bytes as usize - 1024;
            let backlog = |threads| {
                usize::from(is_plain) * 8 * Backlog::words(format, threads as u32) as usize
            };
            let threads = match each {
                0 | 1 => narrow,
                _ if backlog(4 * narrow) > room / 3 * 2 => 2 * narrow,
                _ => 4 * narrow,
            };
            let recent = match (mode, format) {
                (Mode::Fetch, _) | (_, Format::Tagged) => 0,
                // A byte for each row of the block.
                _ => each.clamp(8, 64) * threads,
            };
            let shared_bytes = room.min(recent + backlog(threads));
            options
                .block_threads(threads as u32)
                .items(rows.div_ceil(run))
                .shared_bytes(shared_bytes)
        };

        let settings = InsertSettings { gate, open: open.into(), mode, run: run as u32 };
        let alone = |regions: &mut [Region]| regions[0].access = Access::Exclusive;
        macro_rules! insert {
            ($slots:ident) => {{
                let map = self.live::<interwarp_kernels::map::$slots>();
                stream.submit::<_, map_insert<_>>(
                    options,
                    (map, settings, keys, values, report),
                    alone,
                )
            }};
        }
        match format {
            Format::Packed if is_plain => insert!(Packed),
            Format::Key if is_plain => insert!(Key),
            Format::Wide if is_plain => insert!(Wide),
            _ => with_slots!(self, S => {
                let args = (self.live::<S>(), settings, flags, keys, values, stored, outcomes, report);
                stream.submit::<_, map_put<_>>(options, args, alone)
            }),
        }?;
        Ok(())
    }

    pub fn look_up_directly(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        values: OutputColumn<'_>,
        found: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        let (narrow, multiprocessors) = self.narrow_blocks();
        let run = keys.rows().div_ceil(4 * narrow * multiprocessors).clamp(1, PROBES);
        // A grid that covers the rows is faster for random access than a resident one.
        let blocks = keys.rows().div_ceil(run * narrow / 2).clamp(1, u32::MAX as usize);
        let options = LaunchOptions::new().block_threads(narrow as u32 / 2).blocks(blocks as u32);
        with_slots!(self, S => {
            stream.run(options, map_get, (self.frozen::<S>(), keys, values, found, run as u32))
        })
    }
}
