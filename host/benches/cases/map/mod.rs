//! The cases of the hash map.

mod bulk;
mod direct;
mod rows;
mod sweep;

use self::bulk::{Work, case};
use self::direct::{hit, insert, miss};
pub use self::sweep::sweep;
use crate::measure::Case;

const ROWS: usize = 100_000_000;

pub const CASES: &[Case] = &[
    ("core.map.direct.insert.u32.50", "peer-map", 0.97, insert::<u32>),
    ("core.map.direct.hit.u32.50", "peer-map", 0.97, hit::<u32>),
    ("core.map.direct.miss.u32.50", "peer-map", 0.97, miss::<u32>),
    ("core.map.direct.insert.u64.50", "peer-map", 0.97, insert::<u64>),
    ("core.map.direct.hit.u64.50", "peer-map", 0.97, hit::<u64>),
    ("map.build.u32.50", "peer-map_bulk", 2.0, |bench| case::<u32>(bench, Work::Build, 50)),
    ("map.build.u32.80", "peer-map_bulk", 2.0, |bench| case::<u32>(bench, Work::Build, 80)),
    ("map.build.u64.50", "peer-map_bulk", 1.5, |bench| case::<u64>(bench, Work::Build, 50)),
    ("map.hit.u32.50", "peer-map_bulk", 1.0, |bench| case::<u32>(bench, Work::Hit, 50)),
    ("map.hit.u32.90", "peer-map_bulk", 1.1, |bench| case::<u32>(bench, Work::Hit, 90)),
    ("map.miss.u32.90", "peer-map_bulk", 1.3, |bench| case::<u32>(bench, Work::Miss, 90)),
];
