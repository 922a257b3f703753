//! A column of strings that is made on the device.

use anyhow::Result;
use interwarp::{Buffer, ColumnRef};
use interwarp_workloads::growth::{measure_keys, spell_keys};

/// Strings of 8 to 15 bytes.
pub struct Strings {
    offsets: Buffer<u64>,
    bytes: Buffer<u8>,
}

impl Strings {
    /// One for each of `keys`. Two are equal just if their keys are.
    pub fn spelling(keys: &Buffer<u32>) -> Result<Self> {
        let device = keys.device();
        let mut lengths = Buffer::zeroed(device, keys.len() + 1)?;
        device.launch(measure_keys, (keys.view(), lengths.output()))?;
        let offsets = device.exclusive_sum_on_device(&lengths)?;
        drop(lengths);
        let mut bytes = Buffer::zeroed(device, offsets.read(keys.len()..)?[0] as usize)?;
        device.launch(spell_keys, (keys.view(), offsets.view(), bytes.scatter_view()))?;
        Ok(Self { offsets, bytes })
    }

    pub fn column(&self) -> interwarp::Result<ColumnRef<'_>> {
        ColumnRef::strings(&self.offsets, &self.bytes)
    }
}
