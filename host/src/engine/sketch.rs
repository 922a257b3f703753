//! An estimate of the distinct keys of a batch, from one read of them: HyperLogLog.

use std::fmt;

use interwarp_gpu::__private::partition::{ROWS, SKETCH_BITS};
use interwarp_gpu::AtomicView;
use interwarp_kernels::table::table_sketch;

use crate::column::InputColumn;
use crate::runtime::{Buffer, Device, LaunchOptions, Result};

const REGISTERS: usize = 1 << SKETCH_BITS;

#[derive(Default)]
pub(crate) struct Sketch {
    /// The registers of the last batch, once there has been one.
    registers: Option<Buffer<u32>>,
    /// The registers of all batches together.
    union: Vec<u32>,
    /// What the union becomes with the last batch, until that is sure to go in.
    next: Vec<u32>,
}

impl Sketch {
    pub fn clear(&mut self) {
        self.union.clear();
        self.next.clear();
    }

    /// The registers after the launch that `queue` makes, in which a thread takes one of `items`.
    fn fill(
        &mut self,
        device: &Device,
        items: usize,
        queue: impl FnOnce(LaunchOptions, AtomicView<'_, u32>) -> Result<()>,
    ) -> Result<Vec<u32>> {
        // SAFETY: they are zeroed before each use.
        let allocate = || unsafe { Buffer::uninit(device, REGISTERS) };
        let registers = self.registers.take().map_or_else(allocate, Ok)?;
        let registers = self.registers.insert(registers);
        let options = LaunchOptions::new().block_threads(device.tuning().wide_block as u32);
        device.stream.queue_zeroing(registers.output())?;
        queue(options.shared_bytes(4 * REGISTERS).items(items), registers.atomic_view())?;
        registers.to_vec()
    }

    /// The distinct keys that a launch by `queue` meets among `draws` rows, to within about 3%.
    /// It is zero only if there are none.
    pub fn count(
        &mut self,
        device: &Device,
        draws: usize,
        queue: impl FnOnce(LaunchOptions, AtomicView<'_, u32>) -> Result<()>,
    ) -> Result<usize> {
        Ok(misjudged(device, distinct_keys(&self.fill(device, draws, queue)?)))
    }

    /// The distinct `keys`, to within about 3%, and how many of them no earlier batch had.
    /// They have 4 or 8 bytes.
    pub fn estimate(
        &mut self,
        device: &Device,
        salt: u64,
        keys: InputColumn<'_>,
    ) -> Result<(usize, usize)> {
        let (rows, stream) = (keys.rows(), &device.stream);
        let batch = self.fill(device, rows.div_ceil(ROWS), |options, view| match keys.size() {
            4 => stream.queue(options, table_sketch, (keys.typed::<u32>(), salt, view)),
            _ => stream.queue(options, table_sketch, (keys.typed::<u64>(), salt, view)),
        })?;
        self.union.resize(REGISTERS, 0);
        let (distinct, known) = (distinct_keys(&batch).min(rows), distinct_keys(&self.union));
        self.next = self.union.iter().zip(batch).map(|(&all, last)| last.max(all)).collect();
        let new = distinct_keys(&self.next).saturating_sub(known).min(distinct);
        Ok((misjudged(device, distinct), misjudged(device, new)))
    }

    /// Takes the keys of the last batch for known ones.
    pub fn keep(&mut self) {
        if !self.next.is_empty() {
            self.union = std::mem::take(&mut self.next);
        }
    }
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sketch").finish_non_exhaustive()
    }
}

/// `count`, unless a test has asked for a wrong one.
fn misjudged(device: &Device, count: usize) -> usize {
    if device.tuning().underestimates { count.div_ceil(16) } else { count }
}

/// Each register is the greatest of its keys' hashes, or zero if it has none.
fn distinct_keys(registers: &[u32]) -> usize {
    let len = registers.len() as f64;
    let rank = |&greatest: &u32| if greatest == 0 { 0 } else { greatest.leading_ones() + 1 };
    let inverse: f64 = registers.iter().map(|register| 1.0 / (1u64 << rank(register)) as f64).sum();
    let empty = registers.iter().filter(|&&register| register == 0).count() as f64;
    let many = 0.72 * len * len / inverse;
    // With few keys, the number of empty registers tells more.
    (if many < 2.5 * len && empty > 0.0 { len * (len / empty).ln() } else { many }).round() as usize
}
