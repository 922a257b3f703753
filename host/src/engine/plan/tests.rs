//! The plans of real cards, which need none to be tested.

use interwarp_gpu::__private::group::{Kind, Terms};
use interwarp_gpu::__private::map::{Format, Layout, Mode, Place};
use interwarp_gpu::group::Measures;

use super::{Gather, Insert, Lookup, Sorting, Tallying, Whole, plan};
use crate::runtime::{Card, Tuning};

const H100: Card = Card { multiprocessors: 132, shared_bytes: 227 << 10, l2_bytes: 50 << 20 };
const T4: Card = Card { multiprocessors: 40, shared_bytes: 64 << 10, l2_bytes: 4 << 20 };
const ROWS: usize = 100_000_000;

/// The bins and the passes, or zeros if the rows are not sorted.
fn bins(sorting: Option<Sorting>) -> (u32, usize) {
    sorting.map_or((0, 0), |sorting| (sorting.bins, sorting.passes()))
}

fn insert(rows: usize, table_bytes: usize, sizes: [usize; 2]) -> Insert {
    let format = Layout::new(sizes[0], sizes[1], true, Place::Global).format;
    let (lines, mode) = (table_bytes / 128, Mode::Insert);
    Insert { rows, lines, format, sizes, mode, has_results: false, reuses: false, distinct: None }
}

fn sums(rows: usize, groups: usize) -> Gather {
    let terms = Terms::new(Kind::of::<u32>(), Measures::SUM);
    Gather { rows, groups, key_bytes: 4, value_bytes: 4, terms }
}

#[test]
fn an_h100_sorts_large_inserts_into_large_tables() {
    let bins = |workload| bins(plan(&Tuning::of(H100), workload).sorting);
    assert_eq!(bins(insert(ROWS, 39 << 20, [4, 4])), (0, 0));
    assert_eq!(bins(insert(ROWS, 41 << 20, [4, 4])), (380, 1));
    assert_eq!(bins(insert(ROWS, 112 << 20, [4, 4])), (512, 1));
    assert_eq!(bins(insert(ROWS, 16 * ROWS, [4, 4])), (14_109, 2));
    assert_eq!(bins(insert(ROWS, 32 * ROWS, [8, 8])), (28_217, 2));
    // Too few rows for the table, entries that are too long, and a result for each row.
    assert_eq!(bins(insert(ROWS / 5, 16 * ROWS, [4, 4])), (0, 0));
    assert_eq!(bins(insert(ROWS, 32 * ROWS, [16, 16])), (0, 0));
    assert_eq!(bins(Insert { has_results: true, ..insert(ROWS, 16 * ROWS, [4, 4]) }), (0, 0));
}

#[test]
fn an_h100_sorts_lookups_in_tables_far_beyond_its_cache() {
    let bins = |table_bytes: usize, format, key_bytes| {
        let workload =
            Lookup { rows: 10 * ROWS, lines: table_bytes / 128, format, sizes: [key_bytes; 2] };
        bins(plan(&Tuning::of(H100), workload).sorting)
    };
    assert_eq!(bins(399 << 20, Format::Packed, 4), (0, 0));
    assert_eq!(bins(401 << 20, Format::Packed, 4), (67, 1));
    assert_eq!(bins(16 * ROWS, Format::Packed, 4), (255, 1));
    assert_eq!(bins(17 << 30, Format::Packed, 4), (0, 0));
    // Keys of 8 bytes must come several times each.
    assert_eq!(bins(32 * ROWS, Format::Wide, 8), (509, 1));
    assert_eq!(bins(128 * ROWS, Format::Wide, 8), (0, 0));
}

#[test]
fn an_h100_gathers_by_the_number_of_groups() {
    let plan = |rows, groups| plan(&Tuning::of(H100), sums(rows, groups));
    assert!(plan(10_000, 1000).launches.unsorted.is_none());
    for groups in [16, 1024, 17_000] {
        let plan = plan(ROWS, groups);
        assert!(plan.sorting.is_none() && plan.launches.unsorted.is_some());
    }
    assert_eq!(plan(ROWS, 16).launches.sorted.cache.copy_bits, 5);
    assert_eq!(bins(plan(ROWS, 1 << 15).sorting), (32, 1));
    assert_eq!(bins(plan(ROWS, 1 << 20).sorting), (128, 1));
    assert_eq!(bins(plan(ROWS, 1 << 25).sorting).1, 2);
    assert_eq!(plan(ROWS, 1 << 25).launches.sorted.threads, 512);
    assert_eq!(bins(plan(2_000_000, 1 << 20).sorting), (0, 0));
}

#[test]
fn an_h100_needs_no_table_for_many_groups() {
    let plan = |rows, groups| plan(&Tuning::of(H100), Whole(sums(rows, groups)));
    assert_eq!(bins(plan(ROWS, 1 << 15).sorting), (0, 0));
    assert_eq!(bins(plan(ROWS, 1 << 20).sorting), (132, 1));
    assert_eq!(bins(plan(ROWS, 1 << 25).sorting).1, 2);
    assert_eq!(bins(plan(10 * ROWS, 5 * ROWS).sorting), (0, 0));
    for groups in [1 << 19, 1 << 21, 1 << 23, 1 << 25, ROWS] {
        let launch = plan(ROWS, groups).launches;
        assert!(2 * groups < launch.bins as usize * launch.cache.slots as usize, "{launch:?}");
    }
}

#[test]
fn a_smaller_cache_lowers_the_thresholds() {
    let workload = insert(ROWS, 8 << 20, [4, 4]);
    assert!(plan(&Tuning::of(T4), workload).sorting.is_some());
    assert!(plan(&Tuning::of(H100), workload).sorting.is_none());
}

#[test]
fn every_cache_fits_its_card() {
    let sizes = || (0..34).flat_map(|power| [1 << power, 3 << power]);
    let kinds = [Kind::of::<u32>(), Kind::of::<i64>(), Kind::of::<f32>(), Kind::of::<f64>()];
    let terms = kinds
        .map(|kind| [Measures::NONE, Measures::SUM, Measures::ALL].map(|it| Terms::new(kind, it)));
    for (card, &terms) in
        [H100, T4].iter().flat_map(|card| terms.as_flattened().iter().map(move |it| (card, it)))
    {
        for (rows, groups) in sizes().flat_map(|rows| sizes().map(move |groups| (rows, groups))) {
            let workload =
                Gather { rows, groups, key_bytes: 8, value_bytes: terms.kind.bytes(), terms };
            let launches = plan(&Tuning::of(*card), workload).launches;
            for gathering in
                launches.unsorted.into_iter().chain([launches.sorted, launches.surveyed])
            {
                let (cache, blocks) = (gathering.cache, 1024 / gathering.threads);
                assert!(blocks * gathering.shared_bytes <= card.shared_bytes, "{gathering:?}");
                assert!(cache.probes * (cache.probes - 1) / 2 < cache.slots, "{gathering:?}");
            }
        }
    }
}

#[test]
fn chunks_cover_the_rows_and_fit_the_scratch_memory() {
    let sorting = Sorting::new(&Tuning::of(H100), 8, 8).unwrap().into_bins(5000).at_least(1000);
    for (rows, bytes) in [(0, 0), (999, 1 << 20), (1 << 20, 1 << 20), (5 << 30, usize::MAX)] {
        let chunks = Vec::from_iter(sorting.chunks(rows, bytes));
        assert!(sorting.fits(rows, bytes));
        assert_eq!(chunks.iter().map(|chunk| chunk.len()).sum::<usize>(), rows);
        assert!(chunks.windows(2).all(|pair| pair[0].end == pair[1].start));
        assert!(chunks.iter().all(|chunk| *sorting.needed_bytes(chunk.len()).end() <= bytes));
        assert!(chunks.iter().all(|chunk| chunk.len() <= 1 << 30));
    }
}

#[test]
fn all_value_columns_share_one_sorting_of_the_ids() {
    // So many reproducible sums, or one ordinary one.
    let tallying = |rows, groups, columns: usize| Tallying {
        rows,
        groups,
        direct_launches: [(2 * columns).max(1), 3 * columns / 2],
        sorted_columns: columns.max(1),
        jobs: (2 * columns).max(1),
        arrays: if columns == 0 { 1 } else { 4 },
    };
    let way = |card, workload: Tallying| {
        workload.plan(&Tuning::of(card)).map(|it| (bins(it.sorting), it.is_only_for_skew))
    };
    assert_eq!(way(H100, tallying(10_000, 1000, 4)), None);
    assert_eq!(way(H100, tallying(ROWS, 25_000, 0)), Some(((0, 0), false)));
    assert_eq!(way(H100, tallying(ROWS, 1 << 20, 0)), Some(((38, 1), true)));
    assert_eq!(way(H100, tallying(ROWS, 1 << 25, 0)), Some(((1199, 2), false)));
    assert_eq!(way(H100, tallying(ROWS, 1 << 20, 4)), Some(((169, 1), false)));
    assert_eq!(way(H100, tallying(ROWS, 1 << 20, 40)), way(H100, tallying(ROWS, 1 << 20, 4)));
    assert_eq!(way(T4, tallying(ROWS, 1 << 20, 4)), Some(((690, 2), false)));
    // Most bins would have no row.
    assert_eq!(way(H100, tallying(1 << 20, 1 << 25, 4)), None);
}
