//! Queues the bulk calls, whatever the types.

use bytemuck::Pod;
use interwarp_gpu::__private::Access;
use interwarp_gpu::Output;
use interwarp_gpu::map::{Mode, Outcome};
use interwarp_kernels::map::{In, Out, map_export, map_get, map_put, map_remove};

use super::Insertions;
use super::storage::{Storage, with_slots};
use crate::buffer::{optional, unwanted};
use crate::completion::Report;
use crate::error::check_len;
use crate::table::{self, Table};
use crate::{Buffer, Completion, Input, Result, Stream};

/// The column of values that a call does without.
pub(super) fn no_values<'a>() -> Out<'a> {
    unwanted::<()>().into()
}

impl Storage {
    pub fn put(
        &mut self,
        stream: &Stream,
        mode: Mode,
        (keys, values): (In<'_>, In<'_>),
        stored: Out<'_>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        let outcomes = optional("`outcomes`", keys.rows(), outcomes)?;
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let args = (self.live::<S>(), mode, keys, values, stored, outcomes, report.view());
            Table::launch(stream, Access::Exclusive, keys.rows(), map_put, args)?;
        });
        let decode = |words| table::new_keys(words).map(|new_keys| Insertions { new_keys });
        Ok(self.watched(stream, report.complete(decode)))
    }

    pub fn get(
        &self,
        stream: &Stream,
        keys: In<'_>,
        values: Out<'_>,
        found: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        let found = optional("`found`", keys.rows(), found)?;
        with_slots!(self, S => {
            let args = (self.frozen::<S>(), keys, values, found);
            Table::launch(stream, Access::Read, keys.rows(), map_get, args)?;
        });
        Ok(Completion::known(stream, ()))
    }

    pub fn contains<K: Pod>(&self, keys: impl Input<K>) -> Result<Vec<bool>> {
        let device = self.device();
        keys.locate().on(device, |keys| {
            let mut found = Buffer::zeroed(device, keys.len())?;
            self.get(&device.stream, keys.into(), no_values(), Some(found.output()))?.wait()?;
            Ok(found.to_vec()?.into_iter().map(|flag| flag != 0).collect())
        })
    }

    pub fn remove(
        &mut self,
        stream: &Stream,
        keys: In<'_>,
        removed: Option<Output<'_, u8>>,
    ) -> Result<Completion<usize>> {
        let removed = optional("`removed`", keys.rows(), removed)?;
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let args = (self.live::<S>(), keys, removed, report.view());
            Table::launch(stream, Access::Exclusive, keys.rows(), map_remove, args)?;
        });
        Ok(report.complete(|[removed, ..]| Ok(removed)))
    }

    pub fn export(
        &self,
        stream: &Stream,
        keys: Out<'_>,
        values: Out<'_>,
    ) -> Result<Completion<usize>> {
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let args = (self.frozen::<S>(), keys, values, report.view());
            Table::launch(stream, Access::Read, self.slots(), map_export, args)?;
        });
        Ok(report.complete(table::exported))
    }

    pub fn entries<K: Pod, V: Pod>(&self) -> Result<Vec<(K, V)>> {
        let (device, len) = (self.device(), self.census()?.len);
        let mut keys = Buffer::<K>::zeroed(device, len)?;
        let mut values = Buffer::<V>::zeroed(device, len)?;
        let export = self.export(&device.stream, keys.output().into(), values.output().into())?;
        check_len("the export", len, export.wait()?)?;
        Ok(keys.to_vec()?.into_iter().zip(values.to_vec()?).collect())
    }
}
