//! The work on the device.

use anyhow::{Result, ensure};
use interwarp::{Buffer, Device, HashMap, LaunchOptions, Scanner, SortOrder};
use point_cloud_kernels::{
    Lattice, MOST_CUBES, Point, average, count_neighbours, find_runs, index_runs, locate,
};

pub type Position = [f64; 3];

/// The most points of a cloud.
pub fn most_points(device: &Device) -> usize {
    if device.is_simulated() { 200_000 } else { u32::MAX as usize }
}

/// Cubes with this `edge` that start at the least coordinates of `positions`, which are not empty.
/// `option` is the one that gave the edge.
pub fn lattice(positions: &[Position], edge: f64, option: &str) -> Result<Lattice> {
    let along = |axis: usize| positions.iter().map(move |position| position[axis]);
    let origin = [0, 1, 2].map(|axis| along(axis).fold(f64::INFINITY, f64::min));
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let extent = along(axis).fold(f64::NEG_INFINITY, f64::max) - origin[axis];
        ensure!(
            extent / edge < f64::from(MOST_CUBES),
            "the cloud spans {extent} along {name}, which is over the limit of {MOST_CUBES} times \
             {option}; raise that, or remove the outliers"
        );
    }
    Ok(Lattice { origin, edge })
}

/// A cloud that is sorted by cube.
struct Cubes {
    keys: Buffer<u64>,
    points: Buffer<Point>,
    /// Where each of `count` cubes starts, and then where the last one ends.
    starts: Buffer<u32>,
    count: usize,
}

impl Cubes {
    fn of(positions: &Buffer<Position>, lattice: Lattice) -> Result<Self> {
        let (device, len) = (positions.device(), positions.len());
        let (mut keys, mut points) = (Buffer::zeroed(device, len)?, Buffer::zeroed(device, len)?);
        device.launch(locate, (positions.view(), lattice, keys.output(), points.scatter_view()))?;
        let (keys, points) = device.sort_pairs_on_device(&keys, &points, SortOrder::Ascending)?;

        let (mut starts, mut count) =
            (Buffer::zeroed(device, len + 1)?, Buffer::zeroed(device, 1)?);
        let mut scanner = Scanner::new(device, len)?;
        device.launch(
            find_runs,
            (keys.view(), starts.scatter_view(), count.scatter_view(), scanner.view()),
        )?;
        Ok(Self { keys, points, starts, count: count.to_vec()?[0] })
    }
}

/// The centroid of each cube that has points, in the order of the cubes' keys.
pub fn downsample(
    device: &Device,
    positions: &[Position],
    lattice: Lattice,
) -> Result<Vec<Position>> {
    let positions = Buffer::from_slice(device, positions)?;
    let Cubes { points, starts, count, .. } = Cubes::of(&positions, lattice)?;
    let mut centroids = Buffer::zeroed(device, count)?;
    device.launch(average, (positions.view(), points.view(), starts.view(), centroids.output()))?;
    Ok(centroids.to_vec()?)
}

/// For each position, how many others lie within one edge of the lattice's cubes.
pub fn neighbours(device: &Device, positions: &[Position], lattice: Lattice) -> Result<Vec<u32>> {
    let Cubes { keys, points, starts, count } =
        Cubes::of(&Buffer::from_slice(device, positions)?, lattice)?;
    let mut runs = HashMap::with_capacity(device, count)?;
    device.launch(index_runs, (keys.view(), starts.view().slice(..=count), runs.view()))?;
    let (mut counts, radius) = (Buffer::zeroed(device, positions.len())?, lattice.edge as f32);
    let args = (keys.view(), points.view(), runs.read_only_view(), radius, counts.scatter_view());
    // Points differ in their work, and with a thread for each the card evens that out.
    let blocks = positions.len().div_ceil(128).max(1) as u32;
    device.launch_with(
        LaunchOptions::new().block_threads(128).blocks(blocks),
        count_neighbours,
        args,
    )?;
    Ok(counts.to_vec()?)
}
