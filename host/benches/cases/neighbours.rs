//! `algo.neighbours`: the counting kernel of the `point-cloud` example.

use anyhow::{Result, ensure};
use interwarp::{Buffer, HashMap, LaunchOptions, SortOrder};
use interwarp_workloads::scatter::scatter64;
use point_cloud_kernels::{Lattice, count_neighbours, locate};

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[Case::new("algo.neighbours", "peer-neighbours", count).bar(0.9)];

const POINTS: usize = 4_000_000;
/// The edge of the cloud, in radii. A point has about 32 neighbours.
const EXTENT: f64 = 80.0;

/// Coordinates are multiples of 2^-10, so all distances are exact.
fn position(row: usize) -> [f64; 3] {
    let part = |axis: u32| (scatter64(row as u64 + 1) >> (21 * axis) & 0x1F_FFFF) as f64;
    [0, 1, 2].map(|axis| (part(axis) * EXTENT / 2048.0).floor() / 1024.0)
}

fn count(bench: &Bench) -> Result<Timing> {
    let (device, positions) = (&bench.device, bench.generate(POINTS, position)?);
    let (mut keys, mut points) = (Buffer::zeroed(device, POINTS)?, Buffer::zeroed(device, POINTS)?);
    let lattice = Lattice { origin: [0.0; 3], edge: 1.0 };
    device.launch(locate, (positions.view(), lattice, keys.output(), points.scatter_view()))?;
    let (keys, points) = device.sort_pairs_on_device(&keys, &points, SortOrder::Ascending)?;
    let (mut cubes, mut ranges, mut end) = (Vec::new(), Vec::new(), 0);
    for run in keys.to_vec()?.chunk_by(u64::eq) {
        cubes.push(run[0]);
        ranges.push([end, end + run.len() as u32]);
        end += run.len() as u32;
    }
    bench.input_is_ready();

    let mut runs = HashMap::with_capacity(device, cubes.len())?;
    runs.insert(&cubes, &ranges)?;
    let mut counts = Buffer::zeroed(device, POINTS)?;
    let thread_per_point =
        LaunchOptions::new().block_threads(128).blocks(POINTS.div_ceil(128) as u32);
    let timing = bench.measure(RUNS, &mut counts, Buffer::zero, |counts| {
        let args = (keys.view(), points.view(), runs.read_only_view(), 1.0, counts.scatter_view());
        bench.stream.launch_with(thread_per_point, count_neighbours, args)
    })?;
    let (counts, positions) = (counts.to_vec()?, positions.to_vec()?);
    for row in (0..POINTS).step_by(POINTS / 20) {
        let apart = |other: &[f64; 3], axis: usize| (other[axis] - positions[row][axis]).powi(2);
        let near = positions
            .iter()
            .filter(|other| apart(other, 0) + apart(other, 1) + apart(other, 2) <= 1.0);
        ensure!(near.count() == counts[row] as usize + 1, "a wrong count");
    }
    let mean = counts.iter().map(|&count| f64::from(count)).sum::<f64>() / POINTS as f64;
    Ok(timing.noting(format!("{mean:.1} neighbours each")))
}
