//! Sorts points into the cubes of a lattice, and then averages each cube or counts each point's
//! neighbours. All of it is safe Rust.

#![no_std]

use bytemuck::{Pod, Zeroable};
use interwarp_gpu::map::{MapView, ReadOnlyMapView};
#[allow(unused_imports, reason = "the simulator's build finds std's methods first")]
use interwarp_gpu::math::Float;
use interwarp_gpu::scan::ScannerView;
use interwarp_gpu::{Item, Output, ScatterView, View, block, grid, kernel};

interwarp_gpu::kernel_module!(env!("OUT_DIR"));

/// The bits that each axis has in a cube's key.
const AXIS_BITS: u32 = 21;
/// The most cubes along an axis. A key also has room for one more on each side.
pub const MOST_CUBES: u32 = (1 << AXIS_BITS) - 2;

/// Cubes of one size that fill space.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Lattice {
    /// A corner of the first cube. No point has a lower coordinate.
    pub origin: [f64; 3],
    /// The length of a cube's edge.
    pub edge: f64,
}

impl Lattice {
    /// The number of the cube along one axis, and how far into that the position lies.
    #[inline(always)]
    fn split(self, position: [f64; 3], axis: usize) -> (u64, f32) {
        let distance = position[axis] - self.origin[axis];
        let cube = (distance / self.edge).floor();
        (cube as u64, (distance - cube * self.edge) as f32)
    }

    /// The key of the cube that holds `position`. Keys sort by z, then y, then x.
    #[inline(always)]
    pub fn key(self, position: [f64; 3]) -> u64 {
        let part = |axis| (self.split(position, axis).0 + 1) << (axis as u32 * AXIS_BITS);
        part(0) | part(1) | part(2)
    }
}

/// A point as the count reads it, with one load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Point {
    /// Its position within its cube, which an `f32` holds well however large the cloud is.
    pub offset: [f32; 3],
    /// Its number in the cloud.
    pub row: u32,
}

/// Gives each position its cube's key, and its form as a point.
#[kernel]
pub fn locate(
    positions: View<'_, [f64; 3]>,
    lattice: Lattice,
    keys: Output<'_, u64>,
    points: ScatterView<'_, Point>,
) {
    for key in keys.mine() {
        let (row, position) = (key.index(), positions.get(key.index()));
        let offset = |axis| lattice.split(position, axis).1;
        key.set(lattice.key(position));
        points.set(row, Point { offset: [offset(0), offset(1), offset(2)], row: row as u32 });
    }
}

/// Writes where each run of equal `keys` starts, and behind those where the last one ends.
#[kernel]
pub fn find_runs(
    keys: View<'_, u64>,
    starts: ScatterView<'_, u32>,
    count: ScatterView<'_, usize>,
    scanner: ScannerView<'_, u32>,
) {
    let is_first = |index, _| index == 0 || keys.get(index - 1) != keys.get(index);
    let runs = scanner.select(
        keys.len(),
        |index| index as u32,
        is_first,
        |run, start| starts.set(run, start),
    );
    if let (Some(runs), 0) = (runs, block::rank()) {
        starts.set(runs, keys.len() as u32);
        count.set(0, runs);
    }
}

/// Averages the positions of each run of `points`. The sums start from the run's first position, which
/// keeps them small.
#[kernel]
pub fn average(
    positions: View<'_, [f64; 3]>,
    points: View<'_, Point>,
    starts: View<'_, u32>,
    centroids: Output<'_, [f64; 3]>,
) {
    for centroid in centroids.mine() {
        let [start, end] = [0, 1].map(|step| starts.get(centroid.index() + step) as usize);
        let (run, mut sums) = (points.slice(start..end), [0.0; 3]);
        let first = positions.get(run.get(0).row as usize);
        for point in run.iter() {
            let position = positions.get(point.row as usize);
            (0..3).for_each(|axis| sums[axis] += position[axis] - first[axis]);
        }
        centroid.set(core::array::from_fn(|axis| first[axis] + sums[axis] / run.len() as f64));
    }
}

/// Maps each cube's key to the start and the end of its run.
#[kernel]
pub fn index_runs(keys: View<'_, u64>, starts: View<'_, u32>, runs: MapView<'_, u64, [u32; 2]>) {
    for run in grid::indices(starts.len() - 1) {
        let (start, end) = (starts.get(run), starts.get(run + 1));
        assert!(runs.insert(keys.get(start as usize), [start, end]) == Ok(true));
    }
}

/// How many of one cube's `points` lie within `radius` of the place `offset`.
#[inline(always)]
fn count_near(offset: [f32; 3], points: View<'_, Point>, radius: f32) -> u32 {
    let is_near = |point: Point| {
        let apart = |axis: usize| point.offset[axis] - offset[axis];
        let (x, y, z) = (apart(0), apart(1), apart(2));
        z.mul_add(z, y.mul_add(y, x * x)) <= radius * radius
    };
    points.iter().map(|point| u32::from(is_near(point))).sum()
}

/// Counts the other points within `radius` of each, which is the edge of the cubes. They all lie in
/// its own cube or in the 26 around it. `keys` and `points` are sorted by cube.
#[kernel]
pub fn count_neighbours(
    keys: View<'_, u64>,
    points: View<'_, Point>,
    runs: ReadOnlyMapView<'_, u64, [u32; 2]>,
    radius: f32,
    counts: ScatterView<'_, u32>,
) {
    for index in grid::indices(points.len()) {
        let (home, Point { offset, row }, mut count) = (keys.get(index), points.get(index), 0);
        for z in -1..2 {
            for y in -1..2 {
                for x in -1..2 {
                    let step = i64::from(x + (y << AXIS_BITS)) + (i64::from(z) << (2 * AXIS_BITS));
                    if let Some([start, end]) = runs.get(home.wrapping_add_signed(step)) {
                        // This point, as seen from the corner of that cube.
                        let along =
                            |axis: usize, step: i32| (-step as f32).mul_add(radius, offset[axis]);
                        let seen = [along(0, x), along(1, y), along(2, z)];
                        count +=
                            count_near(seen, points.slice(start as usize..end as usize), radius);
                    }
                }
            }
        }
        counts.set(row as usize, count - 1);
    }
}
