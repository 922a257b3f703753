//! Carries out a plan: queues an operation's kernels on its rows as they lie, or sorted by hash.
//!
//! Whether sorting pays can depend on the keys, which only the device sees. So a *survey*
//! kernel samples them first, and leaves a verdict. The driver queues both ways behind it, and
//! the kernels of one do nothing. The host never waits.

use interwarp_gpu::{AtomicView, View};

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

    /// Makes the first of `words` other than zero if the rows are not worth sorting.
    fn survey(&self, words: AtomicView<'_, u64>) -> Result<()>;
}

/// Four words that start as zero. The first is the verdict, and the others are the operation's.
#[derive(Clone, Copy)]
pub(crate) struct Survey<'a> {
    pub words: AtomicView<'a, u64>,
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
    let survey = report.as_mut().map(|report| Survey { words: report.view() });
    stream.as_one(|| {
        if let Some(Survey { words }) = survey {
            operation.survey(words)?;
            // It goes first, so that it runs while the host queues the launches that it calls off.
            operation.unsorted(survey)?;
        }
        partitioner.run(stream, Survey::verdict(survey), |chunk| operation.sorted(chunk, survey))
    })
}
