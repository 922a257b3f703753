//! Turns the tallies of one value column into its statistics.

use interwarp_gpu::Output;
use interwarp_gpu::group::Measures;
use interwarp_kernels::tally::{
    Term, tally_join, tally_means, tally_read, tally_validity, tally_variances,
};

use super::Aggregated;
use super::request::ROW_TERMS;
use super::tallies::Tallies;
use crate::column::{ColumnType, FullType, InputColumn, OutputColumn};
use crate::ops::keys::{DeviceColumn, over, written};
use crate::runtime::{Buffer, Result};

pub(super) fn statistics(tallies: &Tallies<'_>, column: usize) -> Result<Aggregated> {
    let (device, groups, request) = (tallies.device, tallies.groups, &tallies.requests[column]);
    let (stream, options, words) = (&device.stream, over(groups), tallies.words());
    let (of, kind) = (|term| tallies.of(column, term), request.kind());
    let (numbers, floats) =
        (FullType::from(ColumnType::Unsigned(8)), FullType::from(ColumnType::Float(8)));

    let read = |term, full_type: &FullType| {
        let size = full_type.layout.size().expect("it is a number");
        written(device, size * groups, |out| {
            let out = OutputColumn::from_bytes(out, size);
            stream.queue(options, tally_read, (words, of(term), of(Term::Count), kind, out))
        })
    };
    let nullable = |data: Buffer<u8>, full_type: &FullType| -> Result<_> {
        let flag = |out: Output<'_, u8>| {
            stream.queue(options, tally_validity, (words, of(Term::Count), out))
        };
        let validity = request.has_nulls.then(|| written(device, groups, flag)).transpose()?;
        Ok(Some(DeviceColumn::of(full_type.clone(), data, validity)))
    };
    let plain = |is_wanted: bool, term, full_type: &FullType| match is_wanted {
        true => nullable(read(term, full_type)?, full_type),
        false => Ok(None),
    };
    let wants = |measure| request.measures.contains(measure);

    let mut results = Aggregated {
        sum_sq: plain(wants(Measures::SUM_SQ), Term::SumOfSquares, &request.summed())?,
        min: plain(wants(Measures::MIN), Term::Min, &request.widened())?,
        max: plain(wants(Measures::MAX), Term::Max, &request.widened())?,
        ..Aggregated::default()
    };
    for ((row, term), is_wanted) in results.rows.iter_mut().zip(ROW_TERMS).zip(request.rows) {
        *row = plain(is_wanted, term, &numbers)?;
    }
    if wants(Measures::COUNT) {
        results.count = Some(DeviceColumn::of(numbers.clone(), read(Term::Count, &numbers)?, None));
        results.nulls = Some(DeviceColumn::of(numbers.clone(), read(Term::Nulls, &numbers)?, None));
    }
    if wants(Measures::SUM) {
        let join = |out: Output<'_, u64>| {
            stream.queue(options, tally_join, (words, tallies.sliced(column), out))
        };
        let sums = match request.sums_slices() {
            true => written(device, groups, join)?.cast(),
            false => read(Term::Sum, &numbers)?,
        };
        if wants(Measures::MEAN) {
            let sums = InputColumn::from_bytes(sums.view(), 8).typed();
            let [count, middle, upper] = [Term::Count, Term::MiddleSum, Term::UpperSum].map(of);
            let means = written(device, groups, |out| {
                stream.queue(options, tally_means, (words, sums, count, middle, upper, kind, out))
            });
            results.mean = nullable(means?.cast(), &floats)?;
        }
        results.sum = nullable(sums, &request.summed())?;
    }
    if wants(Measures::VARIANCE) {
        let variances = written(device, groups, |out| {
            stream.queue(options, tally_variances, (words, tallies.spread(column), out))
        });
        results.variance = nullable(variances?.cast(), &floats)?;
    }
    Ok(results)
}
