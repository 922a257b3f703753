//! `core.map.direct.*`: one thread for each key, at half load.

use anyhow::{Result, ensure};
use interwarp::gpu::map::MapView;
use interwarp::gpu::{Kernel, Output, Pod, View};
use interwarp::{Buffer, HashMap, LaunchOptions};
use interwarp_workloads::map::{get_u32, get_u64, insert_u32, insert_u64};

use crate::measure::{Bench, Case, RUNS, Timing, scatter32, scatter64};

pub const CASES: &[Case] = &[
    ("core.map.direct.insert.u32.50", "peer-map", 0.97, insert::<u32>),
    ("core.map.direct.hit.u32.50", "peer-map", 0.97, hit::<u32>),
    ("core.map.direct.miss.u32.50", "peer-map", 0.97, miss::<u32>),
    ("core.map.direct.insert.u64.50", "peer-map", 0.97, insert::<u64>),
    ("core.map.direct.hit.u64.50", "peer-map", 0.97, hit::<u64>),
];

const ROWS: usize = 100_000_000;

/// A type of both key and value.
pub trait Word: Pod + Eq {
    type Insert: Copy + for<'a> Kernel<(MapView<'a, Self, Self>, View<'a, Self>, View<'a, Self>)>;
    type Get: Copy + for<'a> Kernel<(MapView<'a, Self, Self>, View<'a, Self>, Output<'a, Self>)>;
    const KERNELS: (Self::Insert, Self::Get);
    const ABSENT: Self;
    fn key(row: usize) -> Self;
    fn value(row: usize) -> Self;
}

macro_rules! word {
    ($word:ty, $insert:ident, $get:ident, $scatter:ident) => {
        impl Word for $word {
            type Insert = $insert;
            type Get = $get;
            const KERNELS: ($insert, $get) = ($insert, $get);
            const ABSENT: Self = Self::MAX;
            fn key(row: usize) -> Self {
                $scatter(row as Self + 1)
            }
            fn value(row: usize) -> Self {
                row as Self
            }
        }
    };
}

word!(u32, insert_u32, get_u32, scatter32);
word!(u64, insert_u64, get_u64, scatter64);

fn one_thread_each(block: u32) -> LaunchOptions {
    LaunchOptions::new().block_threads(block).blocks((ROWS as u32).div_ceil(block))
}

/// The best of the block sizes that the peer tries too.
fn fastest(bytes: usize, mut time: impl FnMut(u32) -> Result<f64>) -> Result<Timing> {
    let mut best = (f64::INFINITY, 0);
    for block in [128, 256, 512, 1024] {
        let ms = time(block)?;
        eprintln!("ours, blocks of {block}: {ms:.4} ms");
        if ms < best.0 {
            best = (ms, block);
        }
    }
    let note = format!("blocks of {}, {:.1} bytes per entry", best.1, bytes as f64 / ROWS as f64);
    Ok(Timing { ms: best.0, note })
}

fn rows<W: Word>(bench: &Bench) -> Result<(Buffer<W>, Buffer<W>)> {
    Ok((bench.generate(ROWS, W::key)?, bench.generate(ROWS, W::value)?))
}

pub fn insert<W: Word>(bench: &Bench) -> Result<Timing> {
    let (keys, values) = rows::<W>(bench)?;
    let mut map = HashMap::with_capacity(&bench.device, ROWS)?;
    let timing = fastest(map.bytes(), |block| {
        let ms = bench.median(RUNS, &mut map, HashMap::clear, |map| {
            let args = (map.view(), keys.view(), values.view());
            bench.stream.launch_with(one_thread_each(block), W::KERNELS.0, args)
        })?;
        ensure!(map.len()? == ROWS, "wrong number of entries");
        Ok(ms)
    })?;
    let mut found = Buffer::zeroed(&bench.device, ROWS)?;
    map.get_async(&bench.stream, keys.view(), found.output(), None)?.wait()?;
    ensure!((0..ROWS).map(W::value).eq(found.to_vec()?), "wrong values");
    Ok(timing)
}

pub fn hit<W: Word>(bench: &Bench) -> Result<Timing> {
    let shuffled = |query| query * 61_803_399 % ROWS;
    lookup(bench, |query| W::key(shuffled(query)), |query| W::value(shuffled(query)))
}

pub fn miss<W: Word>(bench: &Bench) -> Result<Timing> {
    lookup(bench, |query| W::key(ROWS + query), |_| W::ABSENT)
}

fn lookup<W: Word>(
    bench: &Bench,
    key: impl Fn(usize) -> W,
    expected: impl Fn(usize) -> W,
) -> Result<Timing> {
    let (keys, values) = rows::<W>(bench)?;
    let mut map = HashMap::with_capacity(&bench.device, ROWS)?;
    map.insert(&keys, &values)?;
    let queries = bench.generate(ROWS, key)?;
    let bytes = map.bytes();
    let mut state = (map, values);
    let timing = fastest(bytes, |block| {
        bench.median(
            RUNS,
            &mut state,
            |(_, found)| found.zero(),
            |(map, found)| {
                let args = (map.view(), queries.view(), found.output());
                bench.stream.launch_with(one_thread_each(block), W::KERNELS.1, args)
            },
        )
    })?;
    ensure!((0..ROWS).map(expected).eq(state.1.to_vec()?), "wrong values");
    Ok(timing)
}
