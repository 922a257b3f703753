//! Adds one piece of rows to all tallies, stage by stage.

use interwarp_gpu::View;
use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::tally::{
    BATCH_ROWS, Feed, JOB_TALLIES, Job, PLAIN, REFERRING, SLICES, Tally, Term, tally_direct,
    tally_gather, tally_settle_centre, tally_settle_extreme, tally_settle_level,
    tally_settle_pivot,
};

use super::sorted::Sorted;
use super::tallies::{Tallies, arrays, reads_numbers};
use super::values::Readable;
use crate::engine::plan::Binning;
use crate::ops::keys::{chance_of_equal_rows, in_order, numbers, over};
use crate::runtime::{Buffer, Result, absent};

const STAGES: usize = 3;

/// Some rows, for whose ids the tallies have room.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub tallies: &'a Tallies<'a>,
    pub first_row: usize,
    pub ids: View<'a, u32>,
    pub values: &'a [KeyColumn<'a>],
}

impl Piece<'_> {
    pub fn add(self) -> Result<()> {
        let (device, workload) = (self.tallies.device, self.tallies.workload(self.ids.len()));
        // One word takes an atomic in under a nanosecond, and all words together one in 10 picoseconds.
        // So a group is hot if it has over 1 in 128 rows, and then 1 in 128^2 pairs of rows are both its own.
        let is_skewed =
            || chance_of_equal_rows(device, self.ids.into()).map(|it| it >= 1.0 / 16384.0);
        match workload.plan(device.tuning()) {
            Some(binning) if !binning.is_only_for_skew || is_skewed()? => self.gather(binning),
            _ => self.add_directly(),
        }
    }

    fn add_directly(self) -> Result<()> {
        let (tallies, device) = (self.tallies, self.tallies.device);
        let options = in_order(device, 32 * self.ids.len().div_ceil(32 * BATCH_ROWS));
        for stage in 0..STAGES {
            for pair in tallies.pairs.iter().filter(|pair| pair[0].1.stage() == Some(stage)) {
                // The two tallies of a pair may read one column, which is then widened once.
                let mut columns = Vec::new();
                for alike in pair.chunk_by(|a, b| a.0 == b.0) {
                    let wants_numbers = alike.iter().any(|it| it.1.reads_numbers());
                    columns.push(Readable::new(
                        device,
                        self.values[alike[0].0],
                        wants_numbers,
                        None,
                    )?);
                }
                let feed = |(column, term), place: usize| Feed {
                    values: columns[place].view(self.first_row, None, tallies.slice_bits),
                    tally: tallies.of(column, term),
                    reference: tallies.reference(column, term),
                };
                let first = feed(pair[0], 0);
                let second = match pair.get(1) {
                    Some(&wanted) => feed(wanted, columns.len() - 1),
                    None => Feed { tally: Tally::NONE, ..first },
                };
                device.stream.queue(
                    options,
                    tally_direct,
                    (self.ids, first, second, tallies.words()),
                )?;
            }
            (0..self.values.len()).try_for_each(|column| self.settle(column, stage))?;
        }
        Ok(())
    }

    /// Sorts the ids if there are several bins. Then each column follows them, and does its jobs.
    fn gather(self, binning: Binning) -> Result<()> {
        let (tallies, device, rows) = (self.tallies, self.tallies.device, self.ids.len());
        let sorted =
            binning.sorting.map(|it| Sorted::new(device, self.ids, binning, it)).transpose()?;
        let (ids, offsets) =
            sorted.as_ref().map_or((self.ids, absent()), |it| (it.ids.view(), it.offsets.view()));
        let has_rows = tallies.jobs.iter().flatten().flatten().any(|term| term.is_row());
        let origins = sorted.as_ref().filter(|_| has_rows);
        let origins = origins.map(|it| it.follow(numbers(device, 0..rows)?.view())).transpose()?;

        for (column, jobs) in tallies.jobs.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let readable =
                Readable::new(device, self.values[column], reads_numbers(jobs), sorted.as_ref())?;
            let values = readable.view(
                self.first_row,
                origins.as_ref().map(Buffer::view),
                tallies.slice_bits,
            );
            for stage in 0..STAGES {
                for terms in jobs.iter().filter(|terms| terms[0].stage() == Some(stage)) {
                    let (options, shape) = binning.gathering(device.tuning(), rows, arrays(terms));
                    let of = |place| {
                        terms.get(place).map_or(Tally::NONE, |&term| tallies.of(column, term))
                    };
                    let job = Job {
                        tallies: std::array::from_fn::<_, JOB_TALLIES, _>(of),
                        reference: tallies.reference(column, terms[0]),
                        shape,
                    };
                    let args = (ids, offsets, binning.ranges, values, job, tallies.words());
                    match (terms[0].depth(), terms[0].reference()) {
                        (_, None) => device.stream.queue(options, tally_gather::<PLAIN>(), args)?,
                        (Some(_), _) => {
                            device.stream.queue(options, tally_gather::<SLICES>(), args)?
                        }
                        _ => device.stream.queue(options, tally_gather::<REFERRING>(), args)?,
                    }
                }
                self.settle(column, stage)?;
            }
        }
        Ok(())
    }

    /// Prepares the references of `column` for the stage after this one.
    fn settle(self, column: usize, stage: usize) -> Result<()> {
        let (tallies, stream) = (self.tallies, &self.tallies.device.stream);
        let (words, of) = (tallies.words(), |term| tallies.of(column, term));
        let (ids, options) = match self.ids.len() < tallies.groups {
            true => (self.ids, over(self.ids.len())),
            false => (absent(), over(tallies.groups)),
        };
        let has_centre = of(Term::Centre).is_kept();
        if stage == 0 {
            if has_centre {
                stream.queue(options, tally_settle_pivot, (ids, words, tallies.spread(column)))?;
            }
            if of(Term::Level).is_kept() {
                stream.queue(options, tally_settle_level, (ids, words, tallies.sliced(column)))?;
            }
            for (extreme, row) in [(Term::Min, Term::RowOfMin), (Term::Max, Term::RowOfMax)] {
                if of(row).is_kept() {
                    let args = (ids, words, of(extreme), tallies.reference(column, row), of(row));
                    stream.queue(options, tally_settle_extreme, args)?;
                }
            }
        } else if stage == 1 && has_centre {
            stream.queue(options, tally_settle_centre, (ids, words, tallies.spread(column)))?;
        }
        Ok(())
    }
}
