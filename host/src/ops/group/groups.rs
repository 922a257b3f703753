//! The results of grouping, as columns in device memory.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use interwarp_gpu::__private::group::Results;
use interwarp_gpu::group::{Measures, Stats};

use super::columns::Columns;
use super::measured::{Value, cast};
use crate::runtime::{Buffer, Device, Result};

/// The distinct keys and their statistics, in device columns. Row `n` of each is
/// the group with [number](super::Aggregator::numbers) `n`.
/// [`group_by`](super::group_by) has an example.
pub struct Groups<K, V: Columns> {
    keys: Buffer<K>,
    columns: V::Results,
    pub(super) measures: Vec<Measures>,
}

impl<K: Pod, V: Columns> Groups<K, V> {
    /// No element may be read before it is written.
    pub(super) unsafe fn uninit(
        device: &Device,
        measures: &[Measures],
        room: usize,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the reads.
        let (keys, columns) =
            unsafe { (Buffer::uninit(device, room)?, V::results(device, measures, room)?) };
        Ok(Self { keys, columns, measures: measures.to_vec() })
    }

    /// Where each value column's results go. The first also has the keys.
    pub(super) fn outputs(&mut self) -> Vec<Results<'_>> {
        let mut outputs = V::outputs(&mut self.columns);
        outputs[0].keys = cast(Some(&mut self.keys));
        outputs
    }

    /// The length of each column.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The distinct keys.
    pub fn keys(&self) -> &Buffer<K> {
        &self.keys
    }

    /// The [`Measured`](crate::Measured) of the value column, a tuple with that of each, or with no
    /// column the counts.
    pub fn columns(&self) -> &V::Results {
        &self.columns
    }
}

impl<K: Pod, V: Value> Groups<K, V> {
    /// Copies each key and its [`Stats`] to the host. A field that was not measured is zero.
    pub fn to_vec(&self) -> Result<Vec<(K, Stats<V>)>> {
        fn fill<K, V: Value, T: Pod>(
            rows: &mut [(K, Stats<V>)],
            column: Option<&Buffer<T>>,
            field: fn(&mut Stats<V>) -> &mut T,
        ) -> Result<()> {
            let values = column.map(Buffer::to_vec).transpose()?.unwrap_or_default();
            rows.iter_mut().zip(values).for_each(|((_, stats), value)| *field(stats) = value);
            Ok(())
        }
        let mut rows =
            Vec::from_iter(self.keys.to_vec()?.into_iter().map(|key| (key, Stats::zeroed())));
        fill(&mut rows, self.columns.count(), |stats| &mut stats.count)?;
        fill(&mut rows, self.columns.sum(), |stats| &mut stats.sum)?;
        fill(&mut rows, self.columns.sum_sq(), |stats| &mut stats.sum_sq)?;
        fill(&mut rows, self.columns.min(), |stats| &mut stats.min)?;
        fill(&mut rows, self.columns.max(), |stats| &mut stats.max)?;
        Ok(rows)
    }
}

impl<K: Pod> Groups<K, ()> {
    /// Copies each key and its count to the host.
    pub fn to_vec(&self) -> Result<Vec<(K, u64)>> {
        Ok(self.keys.to_vec()?.into_iter().zip(self.columns.to_vec()?).collect())
    }
}

impl<K, V: Columns> fmt::Debug for Groups<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Groups").field("keys", &self.keys).field("columns", &self.columns).finish()
    }
}
