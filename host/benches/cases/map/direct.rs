//! `core.map.direct.*`: one thread for each key, at half load.

use anyhow::Result;
use interwarp::gpu::map::MapView;
use interwarp::gpu::{Kernel, Output, Pod, View};
use interwarp::{Buffer, HashMap, LaunchOptions};
use interwarp_workloads::map::rows::{Part, Pattern};
use interwarp_workloads::map::{get_u32, get_u64, insert_u32, insert_u64};

use super::ROWS;
use super::input::MapInput;
use crate::measure::{Bench, RUNS, Timing};

/// A type of both key and value.
pub trait Word: Pod {
    type Insert: Copy + for<'a> Kernel<(MapView<'a, Self, Self>, View<'a, Self>, View<'a, Self>)>;
    type Get: Copy + for<'a> Kernel<(MapView<'a, Self, Self>, View<'a, Self>, Output<'a, Self>)>;
    const KERNELS: (Self::Insert, Self::Get);
}

macro_rules! word {
    ($word:ty, $insert:ident, $get:ident) => {
        impl Word for $word {
            type Insert = $insert;
            type Get = $get;
            const KERNELS: ($insert, $get) = ($insert, $get);
        }
    };
}

word!(u32, insert_u32, get_u32);
word!(u64, insert_u64, get_u64);

fn one_thread_each(block: u32) -> LaunchOptions {
    LaunchOptions::new().block_threads(block).blocks((ROWS as u32).div_ceil(block))
}

/// The best of the block sizes that the peer tries too.
fn fastest(table_bytes: usize, mut time: impl FnMut(u32) -> Result<Timing>) -> Result<Timing> {
    let (per_entry, mut timings) = (table_bytes as f64 / ROWS as f64, Vec::new());
    for block in [128, 256, 512, 1024] {
        let timing = time(block)?;
        eprintln!("ours, blocks of {block}: {:.4} ms", timing.ms);
        timings.push(timing.noting(format!("blocks of {block}, {per_entry:.1} bytes per entry")));
    }
    Ok(timings.into_iter().min_by(|a, b| a.ms.total_cmp(&b.ms)).expect("there are four"))
}

fn rows(bench: &Bench) -> MapInput<'_> {
    MapInput { bench, pattern: Pattern::Scattered, count: ROWS }
}

pub fn insert<W: Word>(bench: &Bench) -> Result<Timing> {
    let (keys, values) = (rows(bench).make::<W>(Part::Keys)?, rows(bench).make(Part::Values)?);
    bench.input_is_ready();
    let mut map = HashMap::with_capacity(&bench.device, ROWS)?;
    fastest(map.bytes(), |block| {
        let timing = bench.measure(RUNS, &mut map, HashMap::clear, |map| {
            let args = (map.view(), keys.view(), values.view());
            bench.stream.launch_with(one_thread_each(block), W::KERNELS.0, args)
        })?;
        rows(bench).check_map(&map).map(|()| timing)
    })
}

pub fn hit<W: Word>(bench: &Bench) -> Result<Timing> {
    lookup::<W>(bench, Part::Hits, Part::Answers)
}

pub fn miss<W: Word>(bench: &Bench) -> Result<Timing> {
    lookup::<W>(bench, Part::Misses, Part::Absent)
}

fn lookup<W: Word>(bench: &Bench, asked: Part, expected: Part) -> Result<Timing> {
    let (mut keys, values) = (rows(bench).make::<W>(Part::Keys)?, rows(bench).make(Part::Values)?);
    bench.input_is_ready();
    let mut map = HashMap::with_capacity(&bench.device, ROWS)?;
    map.insert_async(&bench.stream, keys.view(), values.view(), None)?.wait()?;
    rows(bench).fill(asked, &mut keys)?;
    let bytes = map.bytes();
    let mut state = (map, Buffer::zeroed(&bench.device, ROWS)?);
    fastest(bytes, |block| {
        let timing = bench.measure(
            RUNS,
            &mut state,
            |(_, found): &mut (_, Buffer<W>)| found.zero(),
            |(map, found)| {
                let args = (map.view(), keys.view(), found.output());
                bench.stream.launch_with(one_thread_each(block), W::KERNELS.1, args)
            },
        )?;
        rows(bench).check::<W>(expected, &state.1).map(|()| timing)
    })
}
