//! What an aggregator keeps in the engine's table, and the views of it that kernels take.

use interwarp_gpu::__private::group::{Keys, Terms, ValueColumn};
use interwarp_gpu::__private::map::Shape;
use interwarp_gpu::AtomicView;
use interwarp_kernels::Exclusive;
use interwarp_kernels::group::{group_grow, group_sketch};

use crate::column::InputColumn;
use crate::engine::{Entries, RawTable, TableMemory};
use crate::runtime::{LaunchOptions, Result};

/// Evaluates `$body` with `$column` as the argument of a kernel that is compiled for its moments.
macro_rules! with_moments {
    ($column:ident => $body:expr) => {{
        use interwarp_gpu::__private::group::{FloatMoments, IntegerMoments, Moments, NoMoments};
        match $column.terms.moments() {
            NoMoments::ID => with_moments!($column, NoMoments, $body),
            IntegerMoments::ID => with_moments!($column, IntegerMoments, $body),
            _ => with_moments!($column, FloatMoments, $body),
        }
    }};
    ($column:ident, $moments:ty, $body:expr) => {{
        let $column = interwarp_kernels::Exclusive($column.with::<$moments>());
        $body
    }};
}
pub(super) use with_moments;

pub(super) type GroupTable = RawTable<GroupEntries>;

#[derive(Debug)]
pub(super) struct GroupEntries {
    pub key_bytes: usize,
    /// The totals that each value column keeps.
    pub terms: Vec<Terms>,
}

impl GroupEntries {
    /// Each value column of the table in `memory`.
    pub fn columns<'a>(&self, memory: &'a TableMemory) -> Vec<ValueColumn<'a>> {
        let column = |index| keys_in(memory).column(count(&self.terms[..index]), self.terms[index]);
        (0..self.terms.len()).map(column).collect()
    }
}

impl Entries for GroupEntries {
    fn shape(&self, slots: usize) -> Option<Shape> {
        Keys::shape(slots, count(&self.terms))
    }

    fn copy(&self, from: &TableMemory, to: &TableMemory) -> Result<()> {
        let (stream, options) = (from.stream(), LaunchOptions::new().items(from.shape.slots()));
        for (to, from) in self.columns(to).into_iter().zip(self.columns(from)) {
            stream.queue(options, group_grow, (Exclusive(to), Exclusive(from)))?;
        }
        stream.synchronize()
    }

    fn sketch_absent(
        &self,
        memory: &TableMemory,
        options: LaunchOptions,
        (keys, stride, registers): (InputColumn<'_>, usize, AtomicView<'_, u32>),
    ) -> Result<()> {
        let args = (Exclusive(keys_in(memory)), keys, stride, registers);
        memory.stream().queue(options, group_sketch, args)
    }
}

/// The keys of the table in `memory`.
pub(super) fn keys_in(memory: &TableMemory) -> Keys<'_> {
    // SAFETY: the words fit the shape, and no launch has them by another view.
    unsafe { Keys::new(memory.words.shared_atomic_view(), memory.shape) }
}

fn count(columns: &[Terms]) -> usize {
    columns.iter().map(|terms| terms.count()).sum()
}
