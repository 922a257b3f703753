//! The results of queued work.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use interwarp_gpu::{AtomicView, Output};

use crate::sync::watch::Alarm;
use crate::{Error, Result, Stream};

/// How many completions with a result can be alive on one stream.
pub(crate) const REPORTS: usize = 1024;
pub(crate) const REPORT_BYTES: usize = size_of::<Words>();

pub(crate) type Words = [usize; 4];

/// The reports of a stream that no completion holds.
pub(crate) struct FreeReports {
    zeroed: Vec<usize>,
    used: Vec<usize>,
}

impl FreeReports {
    /// For a workspace that is zero.
    pub fn new() -> Self {
        Self { zeroed: (0..REPORTS).collect(), used: Vec::new() }
    }
}

/// A few words of a stream's workspace, in which a kernel leaves its result.
/// The stream's order makes it safe to reuse as soon as it is dropped.
pub(crate) struct Report {
    stream: Stream,
    index: usize,
}

impl Report {
    /// One that is zero. The used ones are zeroed together, when no other is left.
    pub fn new(stream: &Stream) -> Result<Self> {
        let FreeReports { zeroed, used } = &mut *stream.free_reports();
        if zeroed.is_empty() {
            used.sort_unstable();
            for run in used.chunk_by(|a, b| a + 1 == *b) {
                // SAFETY: these reports are free, and hold only integers.
                unsafe { stream.zero(stream.report_address(run[0]), run.len() * REPORT_BYTES)? };
            }
            std::mem::swap(zeroed, used);
        }
        let index = zeroed.pop().ok_or(Error::TooManyPending { limit: REPORTS })?;
        Ok(Self { stream: stream.clone(), index })
    }

    fn address(&self) -> usize {
        self.stream.report_address(self.index)
    }

    pub fn view(&mut self) -> AtomicView<'_, u64> {
        // SAFETY: the words are this report's alone.
        unsafe { AtomicView::from_raw_parts(self.address() as _, REPORT_BYTES / 8) }
    }

    pub fn output<T: Pod>(&mut self) -> Output<'_, T> {
        const { assert!(size_of::<T>() <= REPORT_BYTES && align_of::<T>() <= 8) };
        // SAFETY: the words are this report's alone, and any bits are a `T`.
        unsafe { Output::from_raw_parts(self.address() as _, 1) }
    }

    /// Waits for the stream, and reads the start of the report.
    pub fn read<T: Pod>(self) -> Result<T> {
        const { assert!(size_of::<T>() <= REPORT_BYTES) };
        let mut value = T::zeroed();
        let (stream, to) = (&self.stream, (&raw mut value).cast());
        // SAFETY: both ranges are this long, and only this stream uses the report.
        unsafe { stream.download(self.address(), to, size_of::<T>())? };
        Ok(value)
    }

    /// A completion whose result `decode` makes of the words.
    pub fn complete<T>(self, decode: fn(Words) -> Result<T>) -> Completion<T> {
        Completion {
            stream: self.stream.clone(),
            alarms: Vec::new(),
            result: Pending::Reported(self, decode),
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.stream.free_reports().used.push(self.index);
    }
}

enum Pending<T> {
    Known(T),
    Reported(Report, fn(Words) -> Result<T>),
}

/// Queued work, and what it will report. [`Stream`] has an example.
///
/// Dropping it is safe, and the work still runs, but its report is lost: a full
/// container or an expired deadline goes unnoticed.
#[must_use = "the work's result, and its errors, come from `wait`"]
pub struct Completion<T> {
    stream: Stream,
    alarms: Vec<Arc<Alarm>>,
    result: Pending<T>,
}

impl<T> Completion<T> {
    pub(crate) fn known(stream: &Stream, value: T) -> Self {
        Self { stream: stream.clone(), alarms: Vec::new(), result: Pending::Known(value) }
    }

    /// Makes it fail if a wait under one of `alarms` has given up.
    pub(crate) fn watching(self, alarms: Vec<Arc<Alarm>>) -> Self {
        Self { alarms, ..self }
    }

    /// Waits for all work queued on the stream so far, and returns this one's result.
    /// A launch also fails if a wait on one of its arguments has by then given up
    /// in another launch.
    pub fn wait(self) -> Result<T> {
        Alarm::check(&self.alarms, &self.stream)?;
        match self.result {
            Pending::Known(value) => self.stream.synchronize().map(|()| value),
            Pending::Reported(report, decode) => decode(report.read()?),
        }
    }

    /// Whether the stream has finished its work, so that `wait` returns at once.
    pub fn is_ready(&self) -> Result<bool> {
        self.stream.backend().is_idle(self.stream.id())
    }
}

impl<T> fmt::Debug for Completion<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Completion").field(&self.stream).finish()
    }
}
