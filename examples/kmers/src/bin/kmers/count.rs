//! The host's side of the count: memory, the launch and the summary.

use anyhow::{Context, Result};
use interwarp::{Buffer, Device, HashMap, LaunchOptions};
use kmers::{RUN, count_kmers};

#[derive(Default)]
pub struct Summary {
    /// The number of windows counted.
    pub total: u64,
    /// The number of different k-mers.
    pub distinct: usize,
    /// The count of the commonest k-mer.
    pub max: u32,
}

/// The most letters that `device` can count. Positions and counts are 32 bits wide, and the
/// simulator's limit keeps it under 2 GB.
pub fn max_letters(device: &Device) -> usize {
    if device.is_simulated() { 50_000_000 } else { u32::MAX as usize }
}

pub fn count(device: &Device, letters: &[u8], k: usize) -> Result<Summary> {
    let windows = (letters.len() + 1).saturating_sub(k);
    if windows == 0 {
        return Ok(Summary::default());
    }
    let keys = windows.min(4usize.saturating_pow(k as u32));
    let need = || {
        let megabytes = (32 * keys + 5 * letters.len()).div_ceil(1_000_000);
        format!("{} letters at k = {k} need {megabytes} MB on {}", letters.len(), device.name())
    };
    let mut owners = HashMap::with_capacity(device, keys).with_context(need)?;
    let mut counts = Buffer::zeroed(device, windows).with_context(need)?;
    let letters = Buffer::from_slice(device, letters).with_context(need)?;

    let options = LaunchOptions::new().items(windows.div_ceil(RUN));
    let arguments = (letters.view(), k, owners.view(), counts.atomic_view());
    device.launch_with(options, count_kmers, arguments)?;
    Ok(Summary {
        total: device.sum(&counts)?,
        distinct: owners.len()?,
        max: device.max(&counts)?.unwrap_or(0),
    })
}
