//! What a map keeps in the engine's table, and the views of it that kernels take.

use interwarp_gpu::__private::map::{Format, Layout, RawMap, Shape};
use interwarp_gpu::{AtomicView, View};
use interwarp_kernels::Exclusive;
use interwarp_kernels::map::{BulkMap, Frozen, Live, Slots, map_rehash, map_sketch};

use crate::column::{InputColumn, check_aligned};
use crate::engine::{Entries, RawTable, TableMemory};
use crate::ops::sync::Watchdog;
use crate::runtime::{Error, LaunchOptions, Report, ReportWords, Result, Stream};

/// Evaluates `$body` with `$slots` as the type for a kind of slot, among all or those listed.
macro_rules! with_slots {
    ($format:expr, $slots:ident => $body:expr) => {
        with_slots!($format, $slots in Packed Key Wide Tagged => $body)
    };
    ($format:expr, $slots:ident in $($kind:ident)* => $body:expr) => {
        match $format {
            $(interwarp_gpu::__private::map::Format::$kind => {
                type $slots = interwarp_kernels::map::$kind;
                $body
            })*
            #[allow(unreachable_patterns, reason = "the list may have every kind")]
            other => unreachable!("no plan takes this kernel to {other:?} slots"),
        }
    };
}
pub(super) use with_slots;

pub(super) type MapTable = RawTable<MapEntries>;

#[derive(Debug)]
pub(super) struct MapEntries {
    pub layout: Layout,
    /// The bytes of a key and of a value.
    pub sizes: [usize; 2],
    pub watchdog: Watchdog,
}

impl MapEntries {
    /// The map in `memory`, for a launch that may change it.
    pub fn raw<'a>(&'a self, memory: &'a TableMemory) -> RawMap<'a, AtomicView<'a, u64>> {
        // SAFETY: the words fit the shape, and no launch has them by another view.
        unsafe {
            RawMap::new(memory.words.shared_atomic_view(), memory.shape, self.watchdog.view())
        }
    }

    /// The map in `memory`, for a launch that only reads it.
    pub fn raw_frozen<'a>(&'a self, memory: &'a TableMemory) -> RawMap<'a, View<'a, u64>> {
        // SAFETY: the words fit the shape.
        unsafe { RawMap::new(memory.words.view(), memory.shape, self.watchdog.view()) }
    }

    pub fn live<'a, S: Slots>(&'a self, memory: &'a TableMemory) -> Live<'a, S> {
        Exclusive(BulkMap::new(self.raw(memory), self.layout))
    }

    pub fn frozen<'a, S: Slots>(&'a self, memory: &'a TableMemory) -> Frozen<'a, S> {
        BulkMap::new(self.raw_frozen(memory), self.layout)
    }

    /// Fails if the slots hold their entries, and some column is not aligned for that.
    pub fn check_aligned(&self, are_aligned: impl IntoIterator<Item = bool>) -> Result<()> {
        if self.layout.format == Format::Tagged { Ok(()) } else { check_aligned(are_aligned) }
    }
}

impl Entries for MapEntries {
    fn shape(&self, slots: usize) -> Option<Shape> {
        self.layout.shape(slots)
    }

    fn copy(&self, from: &TableMemory, to: &TableMemory) -> Result<()> {
        let (stream, options) = (from.stream(), LaunchOptions::new().items(from.shape.slots()));
        let mut report = Report::new(stream)?;
        with_slots!(self.layout.format, S => {
            let args = (self.live::<S>(to), self.frozen::<S>(from), report.view());
            stream.queue(options, map_rehash, args)
        })?;
        self.watchdog.watch(report.complete(new_keys)).wait().map(drop)
    }

    fn sketch_absent(
        &self,
        memory: &TableMemory,
        options: LaunchOptions,
        (keys, stride, registers): (InputColumn<'_>, usize, AtomicView<'_, u32>),
    ) -> Result<()> {
        with_slots!(self.layout.format, S => {
            let args = (self.frozen::<S>(memory), keys, stride, registers);
            memory.stream().queue(options, map_sketch, args)
        })
    }

    fn check(&self, stream: &Stream) -> Result<()> {
        stream.check(self.watchdog.view())
    }
}

/// Reads an inserting kernel's report, and returns the number of new keys.
pub(super) fn new_keys([new, refused, ..]: ReportWords) -> Result<usize> {
    if refused > 0 {
        return Err(Error::TableFull { refused, rows: Vec::new() });
    }
    Ok(new)
}
