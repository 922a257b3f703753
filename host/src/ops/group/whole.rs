//! Groups one value column with no table: each block writes the groups of a whole bin.

use interwarp_gpu::__private::Region;
use interwarp_gpu::__private::group::{
    FloatMoments, IntegerMoments, Moments, NoMoments, Results, Terms, WholeBins,
};
use interwarp_gpu::{KernelArg, Output, View};
use interwarp_kernels::group::{WholeBinsWith, group_whole};

use super::update::columns;
use crate::column::InputColumn;
use crate::engine::plan::WholeLaunch;
use crate::engine::{Call, Chunk};
use crate::runtime::{Buffer, Device, Report, Result, absent, unwanted};

/// The most bins whose rows are worth picking out for a table. With more, a table takes all rows.
const MOST_LEFT: usize = 256;

/// One launch on whole bins.
#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    pub call: Call<'a>,
    pub launch: WholeLaunch,
    pub terms: Terms,
    pub results: Results<'a>,
    /// The rows of each column of the results.
    pub room: usize,
}

/// What came of a launch on sorted rows.
pub(super) struct Reduced {
    /// How many groups it wrote.
    pub groups: usize,
    /// The bytes of the keys and of the values of the rows that it left, if there are any.
    pub left: Option<[Buffer<u8>; 2]>,
}

impl Reduction<'_> {
    /// Groups all rows in one block, and returns the number of groups, unless they are too many.
    /// The host keeps a copy of the first `kept` rows of the results.
    pub fn in_one_block(self, kept: usize) -> Result<Option<usize>> {
        let report = self.queue([self.call.keys, self.call.payload], absent(), unwanted(), kept)?;
        let mut starts = Vec::new();
        self.results.regions(&mut |column| {
            let bytes = column.bytes / self.room.max(1) * kept.min(self.room);
            starts.extend((bytes > 0).then_some(Region { bytes, ..column }));
        });
        let [groups, left, ..] = report.read_keeping(self.call.stream, &starts)?;
        Ok((left == 0).then_some(groups))
    }

    /// Groups sorted rows. It gives `None` if the estimate of their groups was far too low.
    pub fn in_bins(self, chunk: Chunk<'_>) -> Result<Option<Reduced>> {
        let (device, sorted) = (self.call.device, [chunk.keys, chunk.payload]);
        // SAFETY: only those that the launch has written are read.
        let mut ranges = unsafe { Buffer::uninit(device, MOST_LEFT)? };
        let report = self.queue(sorted, chunk.offsets, ranges.output(), 0)?;
        let [groups, left, ..] = report.complete(Ok).wait()?;
        if groups > self.room || left > MOST_LEFT {
            return Ok(None);
        } else if left == 0 {
            return Ok(Some(Reduced { groups, left: None }));
        }
        let ranges = ranges.read(..left)?;
        let [keys, values] = sorted.map(|column| picked(device, column, &ranges));
        Ok(Some(Reduced { groups, left: Some([keys?, values?]) }))
    }

    /// Queues it. The report gets the number of groups, and of the bins that were left.
    fn queue(
        self,
        [keys, values]: [InputColumn<'_>; 2],
        offsets: View<'_, u32>,
        left: Output<'_, [u32; 2]>,
        fetched: usize,
    ) -> Result<Report> {
        let Self { call, launch, terms, results, room } = self;
        let WholeLaunch { options, cache, bins, most_rows } = launch;
        let all = WholeBins { seed: call.salt, room, fetched, terms, cache, bins, most_rows };
        let ([keys, values], mut report) = (columns(keys, values), Report::new(call.stream)?);
        macro_rules! reduce {
            ($key:ty, $value:ty) => {
                match terms.moments() {
                    NoMoments::ID => reduce!($key, $value, NoMoments),
                    IntegerMoments::ID => reduce!($key, $value, IntegerMoments),
                    _ => reduce!($key, $value, FloatMoments),
                }
            };
            ($key:ty, $value:ty, $moments:ty) => {{
                let all = WholeBinsWith::<$moments>::new(all);
                let (keys, values) = (keys.typed::<$key>(), values.typed::<$value>());
                let args = (all, keys, values, offsets, results, left, report.view());
                call.stream.queue(options, group_whole, args)
            }};
        }
        match [keys.size(), values.size()] {
            [4, 4] => reduce!(u32, u32),
            [4, _] => reduce!(u32, u64),
            [_, 4] => reduce!(u64, u32),
            _ => reduce!(u64, u64),
        }?;
        Ok(report)
    }
}

/// Queues a copy of some ranges of the rows of `column`, one after another.
fn picked(device: &Device, column: InputColumn<'_>, ranges: &[[u32; 2]]) -> Result<Buffer<u8>> {
    let parts =
        ranges.iter().map(|&[start, end]| column.slice(start as usize..end as usize).bytes());
    // SAFETY: the copies write every byte.
    let mut all = unsafe { Buffer::uninit(device, parts.clone().map(View::len).sum())? };
    let mut start = 0;
    for part in parts.filter(|part| !part.is_empty()) {
        device.stream.copy_async(part, all.output_slice(start..start + part.len())).map(drop)?;
        start += part.len();
    }
    Ok(all)
}
