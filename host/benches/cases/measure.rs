//! What a case is, and how its time and memory are measured.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use interwarp::__private::take_usage;
use interwarp::gpu::Pod;
use interwarp::{Buffer, Device, Stream};

/// Timed runs of a case, after one warm-up.
pub const RUNS: usize = 7;

/// Who else does a case's work.
#[derive(Clone, Copy)]
pub enum Peer {
    /// A program, which takes the case's name as its argument.
    Program(&'static str),
    /// A function of this program, whose note says what it is.
    Here(fn(&Bench) -> Result<Timing>),
}

/// One piece of work that both interwarp and a peer do.
#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub peer: Peer,
    pub ours: fn(&Bench) -> Result<Timing>,
    /// The least ratio that the project accepts.
    pub bar: Option<f64>,
    /// How the two sides still differ, in their results or their guarantees.
    pub difference: &'static str,
}

impl Case {
    pub const fn new(
        name: &'static str,
        program: &'static str,
        ours: fn(&Bench) -> Result<Timing>,
    ) -> Self {
        Self::against(name, Peer::Program(program), ours)
    }

    pub const fn against(
        name: &'static str,
        peer: Peer,
        ours: fn(&Bench) -> Result<Timing>,
    ) -> Self {
        Self { name, peer, ours, bar: None, difference: "" }
    }

    pub const fn bar(self, ratio: f64) -> Self {
        Self { bar: Some(ratio), ..self }
    }

    pub const fn differs(self, difference: &'static str) -> Self {
        Self { difference, ..self }
    }
}

/// What our side of a case took.
pub struct Timing {
    /// The median time.
    pub ms: f64,
    /// The peak of device memory beyond the input.
    pub bytes: usize,
    /// The settings behind the figures.
    pub note: String,
}

impl Timing {
    pub fn noting(self, note: String) -> Self {
        Self { note, ..self }
    }
}

pub struct Bench {
    pub device: Device,
    pub stream: Stream,
    /// The device memory that the present case's input takes.
    input_bytes: Cell<usize>,
}

impl Bench {
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self { stream: Stream::new(&device)?, device, input_bytes: Cell::new(0) })
    }

    /// Takes all memory now held for the input, which later peaks leave out. It first frees the
    /// scratch memory, so that a case pays for all that it uses.
    pub fn input_is_ready(&self) {
        self.device.scratch().release();
        self.input_bytes.set(take_usage(&self.device).held);
    }

    /// Measures so many `runs` of `work`, after one warm-up. `prepare` runs before each, unmeasured.
    pub fn measure<S, T>(
        &self,
        runs: usize,
        state: &mut S,
        prepare: impl Fn(&mut S) -> interwarp::Result<()>,
        work: impl Fn(&mut S) -> interwarp::Result<T>,
    ) -> Result<Timing> {
        self.median(runs, || {
            prepare(state)?;
            take_usage(&self.device);
            let elapsed = self.stream.time(|| work(state))?.1;
            Ok((elapsed, take_usage(&self.device).peak))
        })
    }

    /// Measures the wall time of so many `runs` of a plain `call`, after one warm-up.
    /// `check` gets each result, and drops it, unmeasured.
    pub fn call<T>(
        &self,
        runs: usize,
        mut call: impl FnMut() -> interwarp::Result<T>,
        mut check: impl FnMut(T) -> Result<()>,
    ) -> Result<Timing> {
        self.median(runs, || {
            take_usage(&self.device);
            let start = Instant::now();
            let result = call()?;
            let (elapsed, peak) = (start.elapsed(), take_usage(&self.device).peak);
            check(result).map(|()| (elapsed, peak))
        })
    }

    /// Each `run` gives its time, and its peak of device memory.
    fn median(
        &self,
        runs: usize,
        mut run: impl FnMut() -> Result<(Duration, usize)>,
    ) -> Result<Timing> {
        let (mut times, mut peak) = (Vec::new(), 0);
        for _ in 0..=runs {
            let (time, bytes) = run()?;
            times.push(time);
            peak = peak.max(bytes);
        }
        times[1..].sort();
        let ms = times[1 + runs / 2].as_secs_f64() * 1e3;
        Ok(Timing { ms, bytes: peak.saturating_sub(self.input_bytes.get()), note: String::new() })
    }

    pub fn generate<T: Pod>(&self, len: usize, element: impl Fn(usize) -> T) -> Result<Buffer<T>> {
        Ok(Buffer::from_slice(&self.device, &(0..len).map(element).collect::<Vec<_>>())?)
    }
}
