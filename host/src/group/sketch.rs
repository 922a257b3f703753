//! An estimate of the distinct keys of a batch, from one read of them: HyperLogLog.

use interwarp_gpu::__private::group::SKETCH_BITS;
use interwarp_gpu::__private::partition::ROWS;
use interwarp_kernels::group::group_sketch;

use crate::partition::Payload;
use crate::{Buffer, Device, LaunchOptions, Result};

const REGISTERS: usize = 1 << SKETCH_BITS;

#[derive(Default)]
pub(super) struct Sketch {
    /// Those of the last batch, once there has been one.
    registers: Option<Buffer<u32>>,
    /// Those of all batches together.
    union: Vec<u32>,
    /// The same with the last batch, until that is sure to go in.
    next: Vec<u32>,
}

impl Sketch {
    pub fn clear(&mut self) {
        self.union.clear();
    }

    /// The distinct keys, to within about 3%, and how many of them no earlier batch had.
    pub fn distinct(
        &mut self,
        device: &Device,
        seed: u64,
        keys: Payload<'_>,
    ) -> Result<(usize, usize)> {
        let mut registers =
            self.registers.take().map_or_else(|| Buffer::zeroed(device, REGISTERS), Ok)?;
        device.stream.queue_zeroing(registers.output())?;
        let (rows, view) = (keys.rows(), registers.atomic_view());
        let threads = if device.is_simulated() { 64 } else { 1024 };
        let options = LaunchOptions::new().block_threads(threads).shared_bytes(4 * REGISTERS);
        let (options, stream) = (options.items(rows.div_ceil(ROWS)), &device.stream);
        drop(match keys.width() {
            4 => stream.run(options, group_sketch, (keys.typed::<u32>(rows), seed, view))?,
            _ => stream.run(options, group_sketch, (keys.typed::<u64>(rows), seed, view))?,
        });
        let batch = self.registers.insert(registers).to_vec()?;
        self.union.resize(REGISTERS, 0);
        let (distinct, known) = (estimate(&batch).min(rows), estimate(&self.union));
        self.next = self.union.iter().zip(batch).map(|(&all, last)| last.max(all)).collect();
        Ok((distinct, estimate(&self.next).saturating_sub(known).min(distinct)))
    }

    /// Takes the keys of the last batch for known ones.
    pub fn keep(&mut self) {
        self.union = std::mem::take(&mut self.next);
    }
}

/// Each register is the greatest of its keys' hashes, or zero if it has none.
fn estimate(registers: &[u32]) -> usize {
    let len = registers.len() as f64;
    let rank = |&greatest: &u32| if greatest == 0 { 0 } else { greatest.leading_ones() + 1 };
    let inverse: f64 = registers.iter().map(|register| 1.0 / (1u64 << rank(register)) as f64).sum();
    let empty = registers.iter().filter(|&&register| register == 0).count() as f64;
    let many = 0.72 * len * len / inverse;
    // With few keys, the number of empty registers tells more.
    (if many < 2.5 * len && empty > 0.0 { len * (len / empty).ln() } else { many }).round() as usize
}
