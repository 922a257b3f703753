//! Scans, selections, sorts and scatters of more than 2^32 rows.

use anyhow::Result;
use interwarp::SortOrder::{Ascending, Descending};
use interwarp::gpu::View;
use interwarp::{Buffer, Predicate};
use interwarp_test_kernels::limits::{
    Pattern, check_argsort, check_sums, count_from_one, fill_column, survey_order, survey_pairs,
};

use super::{
    SCATTER, TAIL, bytes_of, column, count_wrong, edge, flags_around, needs, pattern, totals,
    words_of,
};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    let tests = tests![
        a_scan_sums_every_row,
        selections_keep_every_row,
        a_sort_orders_every_row,
        an_argsort_numbers_every_row,
        a_sort_of_pairs_moves_every_value,
        a_scatter_moves_every_word,
        a_scatter_of_bytes_reaches_every_row,
    ];
    suite.simulator(1, tests.clone());
    suite.whole_gpu(tests);
}

/// Words whose bytes repeat with this `period` up to the edge. [`TAIL`] other words follow.
fn packed_bytes(case: &Case, period: usize) -> Result<Buffer<u32>> {
    let quarter = edge(case) / 4;
    column(case, quarter + TAIL, Pattern { edge: quarter, ..pattern(case, period / 4, SCATTER, 1) })
}

fn a_scan_sums_every_row(case: &Case) -> Result<()> {
    needs(case, 33)?;
    let (device, terms) = (&case.device, pattern(case, 16, SCATTER, 1));
    let input = column(case, edge(case) + TAIL, terms)?;
    for is_inclusive in [true, false] {
        let sums = match is_inclusive {
            true => device.inclusive_sum_on_device(&input)?,
            false => device.exclusive_sum_on_device(&input)?,
        };
        let first = if is_inclusive { terms.of(0) } else { 0 };
        let [wrong, _] =
            totals(case, |out| device.launch(check_sums, (terms, is_inclusive, sums.view(), out)))?;
        assert_eq!((sums.len(), sums.read(..1)?[0], wrong), (input.len(), first, 0));
    }
    Ok(())
}

/// A few zeros come before the pattern, so that each of its rows must move.
fn selections_keep_every_row(case: &Case) -> Result<()> {
    const ZEROS: usize = 3;
    needs(case, 54)?;
    let (device, rows) = (&case.device, edge(case) + TAIL);
    let (due, mut input) =
        (pattern(case, case.size(1 << 6, 1 << 26), 1, 1), case.zeroed(ZEROS + rows)?);
    device.launch(fill_column, (due, input.output_slice(ZEROS..)))?;
    let mut flags = Buffer::filled(device, ZEROS + rows, 1u8)?;
    flags.write(0, &[0; ZEROS])?;

    let kept = device.select_on_device(&input, &flags)?;
    assert_eq!((kept.len(), count_wrong(case, due, kept.view())?), (rows, 0), "by flags");
    drop((kept, flags));
    let (zeros, others) = device.partition_on_device(&input, Predicate::Eq(0))?;
    assert_eq!((others.len(), count_wrong(case, due, others.view())?), (rows, 0), "the others");
    assert_eq!(zeros.to_vec()?, [0; ZEROS]);
    Ok(())
}

fn a_sort_orders_every_row(case: &Case) -> Result<()> {
    needs(case, 52)?;
    let device = &case.device;
    let keys = column(case, edge(case) + TAIL, pattern(case, edge(case) / 4, SCATTER, 0))?;
    let sorted = device.sort_on_device(&keys, Descending)?;
    let [before, after] = [&keys, &sorted]
        .map(|keys| totals(case, |out| device.launch(survey_order, (keys.view(), out))));
    let [ascents, checksum] = before?;
    assert!(ascents > 0);
    assert_eq!((sorted.len(), after?), (keys.len(), [0, checksum]));
    Ok(())
}

/// The keys are bytes, since row numbers of 8 bytes leave no room for a second pass.
fn an_argsort_numbers_every_row(case: &Case) -> Result<()> {
    needs(case, 46)?;
    let (device, words) = (&case.device, packed_bytes(case, 16)?);
    let keys = bytes_of(words.view());
    let rows = device.argsort_on_device::<u8, u64>(keys, Ascending)?;
    let sorted = device.gather_on_device(keys, &rows)?;
    let wrong =
        totals(case, |out| device.launch(check_argsort, (keys, rows.view(), sorted.view(), out)))?;
    assert_eq!((rows.len(), wrong), (keys.len(), [0, 0]), "the wrong rows, and gathered keys");
    Ok(())
}

/// The keys are bytes again. Values of one word move with them, and others are gathered afterwards.
fn a_sort_of_pairs_moves_every_value(case: &Case) -> Result<()> {
    needs(case, 53)?;
    let (device, half, words) = (&case.device, edge(case) / 2, packed_bytes(case, 16)?);
    let keys = bytes_of(words.view());
    let check = |values: View<'_, u8>, sorted: &Buffer<u8>, moved: View<'_, u8>| {
        let width = values.len() / keys.len();
        let [before, after] = [(keys, values), (sorted.view(), moved)].map(|(keys, values)| {
            totals(case, |out| device.launch(survey_pairs, (keys, values, width, out)))
        });
        let [ascents, checksum] = before?;
        assert!(ascents > 0);
        assert_eq!((sorted.len(), after?), (keys.len(), [0, checksum]), "values of {width} bytes");
        anyhow::Ok(())
    };

    let values = column(case, keys.len(), pattern(case, half, SCATTER, 0))?;
    let (sorted, moved) = device.sort_pairs_on_device(keys, &values, Descending)?;
    check(bytes_of(values.view()), &sorted, bytes_of(moved.view()))?;
    drop((values, sorted, moved));

    let values = packed_bytes(case, half)?;
    let (sorted, moved) = device.sort_pairs_on_device(keys, bytes_of(values.view()), Descending)?;
    check(bytes_of(values.view()), &sorted, moved.view())
}

/// Each value goes to the next row.
fn a_scatter_moves_every_word(case: &Case) -> Result<()> {
    needs(case, 65)?;
    let (len, due) = (edge(case) + TAIL, pattern(case, edge(case) / 2, SCATTER, 1));
    let (values, mut rows) = (column(case, len, due)?, case.zeroed(len)?);
    case.device.launch(count_from_one, (rows.output(),))?;
    let mut out = case.zeroed(len + 1)?;
    case.device.scatter(&values, &rows, &mut out)?;
    assert_eq!((out.read(..1)?[0], count_wrong(case, due, out.view().slice(1..))?), (0, 0));
    Ok(())
}

/// Choosing a winner for each row takes 8 bytes, so the values and the output are long in turn.
fn a_scatter_of_bytes_reaches_every_row(case: &Case) -> Result<()> {
    needs(case, 37)?;
    let (device, edge, period) = (&case.device, edge(case), case.size(1 << 5, 1 << 20));
    let words = packed_bytes(case, period)?;
    let rows = column(case, 4 * words.len(), pattern(case, period, 1, 0))?;
    let mut out = case.zeroed(period + 4 * TAIL)?;
    device.scatter(bytes_of(words.view()), &rows, &mut out)?;
    assert_eq!(count_wrong(case, pattern(case, edge, SCATTER, 1), words_of(out.view()))?, 0);
    drop((words, rows));

    let mut out = case.zeroed(edge + TAIL)?;
    device.scatter(&[1u8; TAIL], &Vec::from_iter(edge..edge + TAIL), &mut out)?;
    assert_eq!(flags_around(case, &out, edge)?, [0, TAIL]);
    Ok(())
}
