//! Carries out a plan: queues an operation's kernels on its rows as they lie, or sorted by hash.
//!
//! Whether sorting pays can depend on the keys, which only the device sees. So a *survey*
//! kernel samples them first, and leaves a verdict. If the stream is idle, the host hears it within
//! microseconds, and queues only the way that it chose. Otherwise the host does not wait: it
//! queues both ways, and the kernels of one do nothing.

use interwarp_gpu::{AtomicView, View};
use interwarp_kernels::findings::Findings;

use super::partition::{Chunk, Partitioner};
use super::plan::Sorting;
use crate::column::InputColumn;
use crate::runtime::{Device, Error, Report, Result, Stream, absent};

/// The kernels of one bulk operation. Each method queues them on the call's stream.
pub(crate) trait Operation {
    /// Takes all rows as they lie. After a survey, it must do nothing unless the verdict is
    /// against sorting.
    fn unsorted(&self, survey: Option<Survey<'_>>) -> Result<()>;

    /// Takes some rows that are sorted into bins. If a survey's verdict is against sorting,
    /// the bins are empty and the rows are garbage.
    fn sorted(&self, chunk: Chunk<'_>, survey: Option<Survey<'_>>) -> Result<()>;

    /// Publishes a verdict other than zero if the rows are not worth sorting.
    fn survey(&self, findings: Findings<'_>) -> Result<()>;
}

/// Four words that start as zero. The first is the verdict, and the others are the operation's.
#[derive(Clone, Copy)]
pub(crate) struct Survey<'a> {
    pub words: AtomicView<'a, u64>,
    /// Whether the host has heard a verdict against sorting, and so will queue no sorted rows.
    pub is_settled: bool,
}

impl<'a> Survey<'a> {
    /// Some of the words, for a launch that does not write them.
    pub fn read(self, first: usize, len: usize) -> View<'a, u64> {
        // SAFETY: they are the same words, and the stream runs their writers before this reader.
        unsafe { View::from_raw_parts(self.words.slice(first..first + len).as_ptr(), len) }
    }

    /// The verdict's word, or no word if there was no survey.
    pub fn verdict(survey: Option<Self>) -> View<'a, u64> {
        survey.map_or(absent(), |survey| survey.read(0, 1))
    }
}

/// The rows of a bulk call, and where it runs.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    /// The device whose scratch memory it may use.
    pub device: &'a Device,
    pub stream: &'a Stream,
    /// What the table mixes into its keys.
    pub salt: u64,
    pub keys: InputColumn<'a>,
    /// What travels with each key.
    pub payload: InputColumn<'a>,
    /// Whether it may enlarge the scratch memory, which an `_async` call may not.
    pub may_wait: bool,
}

/// Queues `operation`, on rows that are sorted if the plan has a `sorting` and the scratch
/// memory has room for it.
pub(crate) fn run(
    call: Call<'_>,
    sorting: Option<Sorting>,
    operation: &impl Operation,
) -> Result<()> {
    let Call { device, stream, salt, keys, payload, may_wait } = call;
    let Some(sorting) = sorting else { return operation.unsorted(None) };
    if may_wait {
        device.scratch().provide(sorting.useful_bytes(keys.rows()))?;
    }
    let Some(partitioner) = Partitioner::new(device, stream, sorting, salt, keys, payload) else {
        return operation.unsorted(None);
    };
    let mut report = match sorting.is_surveyed.then(|| Report::new(stream)).transpose() {
        Err(Error::TooManyPending { .. }) => return operation.unsorted(None),
        report => report?,
    };
    let Some(words) = report.as_mut().map(Report::view) else {
        let sorted = |chunk: Chunk<'_>| operation.sorted(chunk, None);
        return stream.as_one(|| partitioner.run(stream, absent(), sorted));
    };
    stream.as_one(|| {
        let (echo, ticket) = (stream.echo(), stream.echo().ticket());
        operation.survey(Findings { words, echo: echo.view(), ticket })?;
        let is_against = echo.listen(ticket, device.tuning().survey_patience);
        let survey = Some(Survey { words, is_settled: is_against == Some(true) });
        if is_against != Some(false) {
            // It goes first, so that it runs while the host queues the launches that it calls off.
            operation.unsorted(survey)?;
        }
        if is_against == Some(true) {
            return Ok(());
        }
        partitioner.run(stream, Survey::verdict(survey), |chunk| operation.sorted(chunk, survey))
    })
}

/// Sorts all rows as one chunk, and gives that to `consume`, which may wait. It returns `None` if
/// the scratch memory cannot hold them.
pub(crate) fn sort_all<T>(
    call: Call<'_>,
    sorting: Sorting,
    mut consume: impl FnMut(Chunk<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let Call { device, stream, salt, keys, payload, .. } = call;
    let (sorting, mut result) = (sorting.at_least(keys.rows()), None);
    device.scratch().provide(sorting.useful_bytes(keys.rows()))?;
    if let Some(partitioner) = Partitioner::new(device, stream, sorting, salt, keys, payload) {
        partitioner.run(stream, absent(), |chunk| consume(chunk).map(|it| result = Some(it)))?;
    }
    Ok(result)
}
