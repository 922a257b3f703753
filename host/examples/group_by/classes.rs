//! Numbers each row's *class* on the device, a batch at a time.
//!
//! A class is the rows of one key whose values have one [`Scale`], so a key has few classes.

use anyhow::Result;
use interwarp::{Device, Index};

use crate::batch::{Batch, Scale};
use crate::doubts::Doubts;
use crate::note;

/// The file as two columns of integers, which the device can group exactly.
pub struct Classes {
    pub device: Device,
    /// The class of each row, and its offset from the base of that.
    pub of_rows: Vec<u32>,
    pub offsets: Vec<i64>,
    /// For each column of the key, its text in each class.
    pub keys: Vec<Vec<String>>,
    /// The scale of each class.
    pub scales: Vec<Scale>,
}

#[derive(Default)]
pub struct Classifier {
    /// It is made for the first batch, so that a short file's errors come at once.
    index: Option<(Device, Index)>,
    of_rows: Vec<u32>,
    offsets: Vec<i64>,
    pub doubts: Doubts,
}

fn open() -> Result<(Device, Index)> {
    let device = Device::open_or_simulate(|why| note(format_args!("using the simulator: {why}")))?;
    note(format_args!("device: {device}"));
    Ok((device.clone(), Index::new(&device)?))
}

impl Classifier {
    pub fn add(&mut self, batch: Batch) -> Result<()> {
        let opened = self.index.take().map_or_else(open, Ok)?;
        self.of_rows.extend(self.index.insert(opened).1.insert(batch.columns()?)?);
        if !batch.offsets.is_empty() {
            self.offsets.extend(batch.offsets);
            self.doubts.append(batch.doubts);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Classes> {
        let (device, index) = self.index.map_or_else(open, Ok)?;
        let (mut keys, mut scales) = (Vec::new(), Vec::new());
        if let Some((last, others)) = index.keys().split_last() {
            scales.extend(last.to_vec::<Vec<u8>>()?.iter().map(|bytes| Scale::from_bytes(bytes)));
            keys = others.iter().map(|column| column.to_vec()).collect::<Result<_, _>>()?;
        }
        Ok(Classes { device, of_rows: self.of_rows, offsets: self.offsets, keys, scales })
    }
}
