//! An estimate of the distinct keys of a batch, from one read of them: HyperLogLog.

use interwarp_gpu::group::bulk::SKETCH_BITS;
use interwarp_gpu::partition::ROWS;
use interwarp_kernels::group::group_sketch;

use crate::{Buffer, Device, LaunchOptions, Payload, Result};

const REGISTERS: usize = 1 << SKETCH_BITS;

/// Its registers, once it has been used.
#[derive(Default)]
pub(super) struct Sketch(Option<Buffer<u32>>);

impl Sketch {
    /// The estimate is off by 3% on average.
    pub fn distinct(&mut self, device: &Device, seed: u64, keys: Payload<'_>) -> Result<usize> {
        let mut registers = self.0.take().map_or_else(|| Buffer::zeroed(device, REGISTERS), Ok)?;
        let (rows, view) = (keys.rows(), registers.atomic_view());
        let threads = if device.is_simulated() { 64 } else { 1024 };
        let options = LaunchOptions::new().block_threads(threads).shared_bytes(4 * REGISTERS);
        let (options, stream) = (options.items(rows.div_ceil(ROWS)), &device.stream);
        // SAFETY: the registers are integers, and only this stream uses them.
        unsafe { stream.zero(view.as_ptr().addr(), 4 * REGISTERS)? };
        drop(match keys.width() {
            4 => stream.run(options, group_sketch, (keys.typed::<u32>(rows), seed, view))?,
            _ => stream.run(options, group_sketch, (keys.typed::<u64>(rows), seed, view))?,
        });
        Ok(estimate(&self.0.insert(registers).to_vec()?).min(rows))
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
