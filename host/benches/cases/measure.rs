//! How a case is timed.

use anyhow::Result;
use interwarp::gpu::Pod;
use interwarp::{Buffer, Device, Stream};

/// Timed runs of a case, after one warm-up.
pub const RUNS: usize = 7;

/// A name, its peer's program, the least ratio that counts, and our side.
pub type Case = (&'static str, &'static str, f64, fn(&Bench) -> Result<Timing>);

pub struct Bench {
    pub device: Device,
    pub stream: Stream,
}

pub struct Timing {
    pub ms: f64,
    /// The settings behind the figure.
    pub note: String,
}

impl Bench {
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self { stream: Stream::new(&device)?, device })
    }

    /// The median time of `work` in milliseconds. `prepare` runs before each, untimed.
    pub fn median<S, T>(
        &self,
        runs: usize,
        state: &mut S,
        prepare: impl Fn(&mut S) -> interwarp::Result<()>,
        work: impl Fn(&mut S) -> interwarp::Result<T>,
    ) -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..=runs {
            prepare(state)?;
            times.push(self.stream.time(|| work(state))?.1);
        }
        times[1..].sort();
        Ok(times[1 + runs / 2].as_secs_f64() * 1e3)
    }

    pub fn generate<T: Pod>(&self, len: usize, element: impl Fn(usize) -> T) -> Result<Buffer<T>> {
        Ok(Buffer::from_slice(&self.device, &(0..len).map(element).collect::<Vec<_>>())?)
    }
}
