//! Each allocation of the calls on keys, the sketches and the algorithms fails in turn.
//!
//! [`crate::lifetimes`] does this for the tables and the queue. Both targets allocate alike, so
//! these tests run one.

use std::fmt::Debug;

use anyhow::{Context, Result};
use interwarp::JoinKind::{Anti, Full, Inner, Left, Semi};
use interwarp::SortOrder::Ascending;
use interwarp::{
    Aggregation, BatchQueue, BloomFilter, Buffer, Channel, Device, Error, HostReceiver, HostSender,
    HyperLogLog, Index, JoinRows, JoinTable, Measures, MultiMap, PinnedBuffer, Predicate, RowOf,
    Scanner, Shards, Simulation, UniqueOptions, argsort_columns, group_by_columns, is_in, join,
    join_count, unique,
};
use interwarp_test_kernels::index::{Calls, index_names};
use interwarp_test_kernels::keys::{fold_values, number_keys};

use crate::harness::Suite;
use crate::support::sorted;

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        new_owners_leave_nothing,
        algorithms_can_be_called_again,
        calls_on_keys_can_be_called_again,
        joins_can_be_called_again,
        long_calls_can_be_called_again,
        an_index_stays_whole,
        a_join_table_stays_whole,
        sketches_stay_whole,
        a_batch_queue_stays_whole,
    ]);
}

/// Makes a call on a container, and shows its results.
type Call<C> = fn(&Device, &mut C) -> interwarp::Result<String>;

fn shown(results: impl Debug) -> interwarp::Result<String> {
    Ok(format!("{results:?}"))
}

/// Makes each call on what `prepare` makes, with its first allocation failing, then its second, and
/// so on. A call that fails must say that memory is lacking, and leave a container that `check`
/// accepts. Made again, it must give what it gives with no failure. Nothing may leak.
fn fail_each<C>(
    prepare: fn(&Device) -> interwarp::Result<C>,
    check: fn(&mut C) -> interwarp::Result<()>,
    calls: &[Call<C>],
) -> Result<()> {
    let counter = |device: &Device, name| device.counter(name).expect("the simulator has counters");
    let live = |device: &Device| counter(device, "sim.allocated") - counter(device, "sim.freed");
    for (place, call) in calls.iter().enumerate() {
        let device = Device::simulated_with(Simulation::new().deferred());
        let mut container = prepare(&device)?;
        let first = counter(&device, "sim.allocated");
        let due = call(&device, &mut container).with_context(|| format!("call {place}"))?;

        let mut failures = 0;
        for nth in first..counter(&device, "sim.allocated") {
            let what = format!("call {place}, whose allocation {} fails", nth - first);
            let device = Device::simulated_with(Simulation::new().deferred().fail_allocation(nth));
            let (own, mut container) = (live(&device), prepare(&device)?);
            // A call can often do without some memory, or make room, and then succeeds.
            match call(&device, &mut container) {
                Err(error @ Error::OutOfMemory { .. }) => {
                    assert_is_clear(&error);
                    check(&mut container).context(what.clone())?;
                    // Calls take long, and one with no container can spoil only the device.
                    if size_of::<C>() != 0 || failures % 8 == 0 {
                        let again = call(&device, &mut container).context(what.clone())?;
                        assert_eq!(again, due, "after {what}");
                    }
                    failures += 1;
                }
                outcome => assert_eq!(outcome.context(what.clone())?, due, "{what}"),
            }
            drop(container);
            device.memory().release()?;
            assert_eq!(live(&device), own, "the allocations after {what}");
        }
        assert!(failures > 0, "call {place} never failed");
    }
    Ok(())
}

fn assert_is_clear(error: &Error) {
    let message = error.to_string();
    let names_a_size = message.contains(|letter: char| letter.is_ascii_digit());
    assert!(message.starts_with("out of device memory") && names_a_size, "{message}");
}

/// Does a [`fail_each`] of calls that need no container.
fn fail_each_of(calls: &[Call<()>]) -> Result<()> {
    fail_each(|_| Ok(()), |()| Ok(()), calls)
}

const NAMES: [Option<&str>; 4] = [Some("b"), None, Some("aa"), Some("b")];
const YEARS: [u16; 4] = [7, 8, 9, 7];

fn pairs(rows: JoinRows<u32>) -> interwarp::Result<String> {
    shown(sorted(rows.to_vec()?))
}

fn new_owners_leave_nothing() -> Result<()> {
    fail_each_of(&[
        |device, ()| shown(Channel::<u32>::many(device, 2, 2)?.check()?),
        |device, ()| shown(HostSender::<u32>::new(device, 2)?.view().capacity()),
        |device, ()| shown(HostReceiver::<u32>::new(device, 2)?.view().capacity()),
        |device, ()| shown(PinnedBuffer::from_slice(device, &[1u32])?.as_slice()?),
        |device, ()| {
            shown(Buffer::from_view(device, Buffer::filled(device, 2, 7u32)?.view())?.to_vec()?)
        },
        |device, ()| shown(Scanner::<u32>::new(device, 9)?.reset()?),
        |device, ()| shown(BatchQueue::<u64>::with_capacity(device, 2, 2)?.len()?),
        |device, ()| {
            let stored = BloomFilter::with_capacity(device, 9, 0.1)?.to_bytes()?;
            shown(BloomFilter::from_bytes(device, &stored)?.to_bytes()?)
        },
        |device, ()| {
            let stored = HyperLogLog::new(device, 4)?.to_bytes()?;
            shown(HyperLogLog::from_bytes(device, &stored)?.to_bytes()?)
        },
        |device, ()| {
            let keys = [[1u32; 3], [2; 3], [1; 3]];
            let map = MultiMap::new(device, &keys, &[4u16, 5, 6])?;
            let (keys, mut folds) =
                (Buffer::from_slice(device, &keys)?, Buffer::zeroed(device, 3)?);
            device.launch(fold_values, (map.view(), keys.view(), folds.output()))?;
            shown(folds.to_vec()?)
        },
    ])
}

fn algorithms_can_be_called_again() -> Result<()> {
    fail_each_of(&[
        |device, ()| shown(device.exclusive_sum(&[3u32, 1, 4])?),
        |device, ()| shown(device.select(&[3u32, 1, 4], &[true, false, true])?),
        |device, ()| shown(device.partition_on_device(&[3u32; 9], Predicate::Eq(1))?.1.to_vec()?),
        |device, ()| shown(device.gather(&[3u32, 1, 4], &[2u32, 0])?),
        |device, ()| shown(device.sort(&[3u8, 1, 4], Ascending)?),
        |device, ()| shown(device.argsort(&[3u8, 1, 4], Ascending)?),
        |device, ()| shown(device.sort_pairs(&[3u8, 1], &[7u8, 8], Ascending)?),
    ])?;
    // A scatter that fails writes nothing.
    fail_each::<Buffer<u8>>(
        |device| Buffer::<u8>::zeroed(device, 2),
        |out| out.to_vec().map(|out| assert_eq!(out, [0, 0])),
        &[|device, out| device.scatter(&[7u8], &[1], out).and_then(|()| shown(out.to_vec()?))],
    )
}

fn calls_on_keys_can_be_called_again() -> Result<()> {
    fail_each_of(&[
        |device, ()| {
            let options = UniqueOptions::new().sorted().with_counts().with_ids();
            let found = unique(device, &NAMES, options)?;
            let (counts, ids) =
                (found.counts().map(Buffer::to_vec), found.ids().map(Buffer::to_vec));
            shown((
                found.keys()[0].to_vec::<Option<String>>()?,
                counts.transpose()?,
                ids.transpose()?,
            ))
        },
        |device, ()| shown(is_in(device, &YEARS, &[9u16])?),
        |device, ()| shown(argsort_columns::<u32>(device, (&NAMES, &YEARS), Ascending)?.to_vec()?),
        |device, ()| {
            let prices = [Some(1.5), None, Some(2.0), Some(4.0)];
            let wanted = Aggregation::new(&prices, Measures::SUM | Measures::VARIANCE);
            let groups =
                group_by_columns(device, &YEARS, [wanted.reproducible().with_row(RowOf::Max)])?;
            let prices = &groups.columns()[0];
            let [sums, variances] =
                [prices.sum(), prices.variance()].map(|it| it.map(|it| it.to_vec::<Option<f64>>()));
            let rows = prices.row(RowOf::Max).map(|rows| rows.to_vec::<Option<u64>>());
            shown((sums.transpose()?, variances.transpose()?, rows.transpose()?))
        },
        |device, ()| {
            let shards = Shards::new(device, &YEARS, 3)?;
            shown((shards.sizes(), shards.arrange(&NAMES)?.to_vec::<Option<String>>()?))
        },
    ])
}

/// The keys go through a map, through bins and through an index.
fn joins_can_be_called_again() -> Result<()> {
    fail_each_of(&[
        |device, ()| pairs(join(device, &YEARS, &[7u16, 1], Left)?),
        |device, ()| pairs(join(device, &[7u16, 7, 1], &YEARS, Full)?),
        |device, ()| pairs(join(device, &NAMES, &[Some("b"), None], Anti.matching_nulls())?),
        |device, ()| shown(join_count(device, &YEARS, &YEARS, Inner)?),
        |device, ()| shown(JoinTable::new(device, &YEARS)?.len()),
    ])
}

/// These have enough rows for an index's directory, and for a result that comes in pieces.
fn long_calls_can_be_called_again() -> Result<()> {
    fn keys() -> Vec<u32> {
        Vec::from_iter((0..400).map(|row| if row < 399 { row % 2 } else { 2 }))
    }
    fail_each_of(&[
        |device, ()| shown(Index::new(device)?.insert(&keys())?),
        |device, ()| {
            device.scratch().set_limit(0);
            pairs(join(device, &keys()[100..], &[2u32], Semi)?)
        },
    ])
}

/// An insert that fails may have added some keys. They must have their ids, after the earlier keys.
fn an_index_stays_whole() -> Result<()> {
    fn check(index: &mut Index) -> interwarp::Result<()> {
        let ids = Vec::from_iter((0..index.len() as u32).map(Some));
        assert!(!ids.is_empty() && index.keys().iter().all(|column| column.len() == ids.len()));
        index.get(index.keys()).map(|found| assert_eq!(found, ids))
    }
    fail_each::<Index>(
        |device| {
            let mut index = Index::new(device)?;
            index.insert((&[9u16], &["aa"])).map(|_| index)
        },
        check,
        &[
            |_, index| {
                shown((
                    index.insert((&YEARS, &NAMES))?,
                    index.keys()[1].to_vec::<Option<String>>()?,
                ))
            },
            |_, index| shown(index.get((&YEARS, &NAMES))?),
            |_, index| shown(index.keys_of(&[0, 0])?[1].to_vec::<String>()?),
        ],
    )?;
    fail_each::<Index>(
        |device| {
            let mut index = Index::new(device)?;
            index.insert(&[0.5]).map(|_| index)
        },
        check,
        &[|device, index| {
            let (keys, mut ids) =
                (Buffer::from_slice(device, &[2.5, 0.5])?, Buffer::zeroed(device, 2)?);
            index.with_view(300, 0, |view| {
                device.launch(number_keys, (view, keys.view(), ids.output()))
            })?;
            shown((ids.to_vec()?, index.keys()[0].to_vec::<f64>()?))
        }],
    )?;
    fail_each::<Index>(
        Index::new,
        |index| index.get(&["ab"]).map(|ids| assert_eq!(ids[0].is_none(), index.is_empty())),
        &[|device, index| {
            let (text, codes) =
                (Buffer::from_slice(device, b"ab")?, Buffer::from_slice(device, &[2 << 12])?);
            let mut ids = Buffer::zeroed(device, 1)?;
            let calls =
                Calls { text: text.view(), codes: codes.view(), inserts: true, ids: ids.output() };
            index.with_view(1, 2, |view| device.launch(index_names, (view, calls)))?;
            shown((ids.to_vec()?, index.keys()[0].to_vec::<String>()?))
        }],
    )
}

fn a_join_table_stays_whole() -> Result<()> {
    fail_each::<JoinTable>(
        |device| JoinTable::new(device, &YEARS),
        |table| table.join_count(&YEARS, Inner).map(|count| assert_eq!(count, 6)),
        &[
            |_, table| pairs(table.join(&[7u16, 1], Full)?),
            |_, table| {
                let mut all = Vec::new();
                table.join_in_pieces::<u32, Error>(&[7u16, 9], Inner, 2, |piece| {
                    piece.to_vec().map(|piece| all.extend(piece))
                })?;
                shown(sorted(all))
            },
        ],
    )
}

fn sketches_stay_whole() -> Result<()> {
    fail_each::<BloomFilter>(
        |device| {
            let mut filter = BloomFilter::with_bytes(device, 64)?;
            filter.insert(&["aa"]).map(|()| filter)
        },
        |filter| filter.contains(&["aa", "z"]).map(|found| assert_eq!(found, [true, false])),
        &[
            |_, filter| filter.insert(&NAMES).and_then(|()| shown(filter.to_bytes()?)),
            |_, filter| shown(filter.contains(&NAMES)?),
            |device, filter| {
                let mut other = BloomFilter::with_bytes(device, 64)?;
                other.insert(&YEARS)?;
                filter.merge(&other).and_then(|()| shown(filter.to_bytes()?))
            },
        ],
    )?;
    fail_each::<HyperLogLog>(
        |device| {
            let mut sketch = HyperLogLog::new(device, 6)?;
            sketch.insert(&["aa"]).map(|()| sketch)
        },
        |sketch| sketch.estimate().map(|estimate| assert!((0.9..6.0).contains(&estimate))),
        &[
            |_, sketch| sketch.insert((&NAMES, &YEARS)).and_then(|()| shown(sketch.to_bytes()?)),
            |device, sketch| {
                let mut other = HyperLogLog::new(device, 6)?;
                other.insert(&YEARS)?;
                sketch.merge(&other).and_then(|()| shown(sketch.to_bytes()?))
            },
        ],
    )
}

fn a_batch_queue_stays_whole() -> Result<()> {
    fail_each::<BatchQueue<u64>>(
        |device| {
            let mut queue = BatchQueue::<u64>::with_capacity(device, 4, 2)?;
            queue.push(&[1, 2, 3]).map(|()| queue)
        },
        |queue| queue.len().map(|len| assert_eq!(len, 2)),
        &[
            |_, queue| {
                queue.push(&[4, 5, 6])?;
                // The allocation that fails may be one of the pop's, and the push must not be repeated.
                shown(queue.pop(4).or_else(|_| queue.pop(4))?)
            },
            |_, queue| shown(queue.pop(2)?),
        ],
    )
}
