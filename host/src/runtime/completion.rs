//! The results of queued work, and the launches that return them.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use interwarp_gpu::{AtomicView, Kernel, KernelArgs, Output};

use crate::runtime::backend::Failure;
use crate::runtime::lock::lock;
use crate::runtime::memory::Alarm;
use crate::runtime::removable::removable;
use crate::runtime::stream::{FreeReports, REPORT_BYTES, REPORTS};
use crate::runtime::{Error, Grid, LaunchOptions, Result, Stream};

/// The contents of a report.
pub(crate) type ReportWords = [usize; REPORT_BYTES / 8];

/// A few words of a stream's workspace, in which a kernel leaves its result.
/// The stream's order makes it safe to reuse as soon as it is dropped.
pub(crate) struct Report {
    stream: Stream,
    index: usize,
}

impl Report {
    /// Takes a report that is zero. The used ones are zeroed together, when no other is left.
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
    pub fn complete<T>(self, decode: fn(ReportWords) -> Result<T>) -> Completion<T> {
        Completion {
            stream: self.stream.clone(),
            alarms: Vec::new(),
            failure: None,
            result: Awaited::Reported(self, decode),
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.stream.free_reports().used.push(self.index);
    }
}

enum Awaited<T> {
    Known(T),
    Reported(Report, fn(ReportWords) -> Result<T>),
}

/// Queued work, and what it will report. [`Stream`] has an example.
///
/// Dropping it is safe, and the work still runs, but its report is lost: a full
/// container or an expired deadline goes unnoticed.
#[must_use = "the work's result, and its errors, come from `wait`"]
pub struct Completion<T> {
    stream: Stream,
    alarms: Vec<Arc<Alarm>>,
    /// On the simulator, where the launch leaves its error.
    failure: Option<Arc<Failure>>,
    result: Awaited<T>,
}

impl<T> Completion<T> {
    pub(crate) fn known(stream: &Stream, value: T) -> Self {
        Self {
            stream: stream.clone(),
            alarms: Vec::new(),
            failure: None,
            result: Awaited::Known(value),
        }
    }

    /// Makes it fail if a wait under one of `alarms` has given up.
    pub(crate) fn watching(self, alarms: Vec<Arc<Alarm>>) -> Self {
        Self { alarms, ..self }
    }

    /// Waits for all work queued on the stream so far, and returns this one's result.
    /// A launch also fails if a wait on one of its arguments has by then given up
    /// in another launch.
    pub fn wait(self) -> Result<T> {
        let Self { stream, alarms, failure, result } = self;
        let outcome = Alarm::check(&alarms, &stream).and_then(|()| match result {
            Awaited::Known(value) => removable!(stream.synchronize()).map(|()| value),
            Awaited::Reported(report, decode) => decode(report.read()?),
        });
        failure.and_then(|failure| lock(&failure).take()).map_or(outcome, Err)
    }

    /// Whether the stream has finished its work, so that `wait` returns at once.
    pub fn is_ready(&self) -> Result<bool> {
        self.stream.backend().is_idle(self.stream.id())
    }
}

impl Stream {
    /// Queues a kernel on as many blocks as can be resident. A kernel's first
    /// launch waits for the driver to compile it.
    pub fn launch<A: KernelArgs>(
        &self,
        kernel: impl Kernel<A>,
        args: A,
    ) -> Result<Completion<Grid>> {
        self.launch_with(LaunchOptions::new(), kernel, args)
    }

    /// Queues a kernel with a chosen block or grid.
    pub fn launch_with<A: KernelArgs, K: Kernel<A>>(
        &self,
        mut options: LaunchOptions,
        _kernel: K,
        args: A,
    ) -> Result<Completion<Grid>> {
        let mut alarms = Vec::new();
        args.regions(&mut |region| {
            let (group, alarm) = self.memory().demands(&region);
            options = group.map_or(options, |blocks| options.groups_of(blocks));
            alarms.extend(alarm);
        });
        let (grid, failure) = self.enqueue::<A, K>(options, args)?;
        Ok(Completion { failure, ..Completion::known(self, grid).watching(alarms) })
    }

    /// Queues a kernel that reports nothing.
    pub(crate) fn run<A: KernelArgs, K: Kernel<A>>(
        &self,
        options: LaunchOptions,
        kernel: K,
        args: A,
    ) -> Result<Completion<()>> {
        self.queue(options, kernel, args)?;
        Ok(Completion::known(self, ()))
    }
}

impl<T> fmt::Debug for Completion<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Completion").field(&self.stream).finish()
    }
}
