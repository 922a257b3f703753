//! The cases of the hash map.

mod bulk;
pub mod calls;
mod direct;
mod input;
mod sweep;

use self::bulk::Work::{Build, Hit, Miss};
use self::bulk::case;
use self::direct::{hit, insert, miss};
pub use self::sweep::sweep;
use crate::measure::Case;

const ROWS: usize = 100_000_000;

const DIRECT: &str = "peer-map";
const BULK: &str = "peer-map_bulk";

pub const CASES: &[Case] = &[
    Case::new("core.map.direct.insert.u32.50", DIRECT, insert::<u32>).bar(0.97),
    Case::new("core.map.direct.hit.u32.50", DIRECT, hit::<u32>).bar(1.04),
    Case::new("core.map.direct.miss.u32.50", DIRECT, miss::<u32>).bar(1.0),
    Case::new("core.map.direct.insert.u64.50", DIRECT, insert::<u64>).bar(0.97),
    Case::new("core.map.direct.hit.u64.50", DIRECT, hit::<u64>).bar(1.05),
    Case::new("map.build.u32.50", BULK, |bench| case::<u32>(bench, Build, 50))
        .bar(2.5)
        .differs(SORTS),
    Case::new("map.build.u32.80", BULK, |bench| case::<u32>(bench, Build, 80))
        .bar(2.15)
        .differs(SORTS),
    Case::new("map.build.u64.50", BULK, |bench| case::<u64>(bench, Build, 50))
        .bar(1.5)
        .differs(SORTS),
    Case::new("map.hit.u32.50", BULK, |bench| case::<u32>(bench, Hit, 50)).bar(1.3).differs(SORTS),
    Case::new("map.hit.u32.90", BULK, |bench| case::<u32>(bench, Hit, 90)).bar(1.2).differs(SORTS),
    Case::new("map.hit.u64.50", BULK, |bench| case::<u64>(bench, Hit, 50)),
    Case::new("map.miss.u32.90", BULK, |bench| case::<u32>(bench, Miss, 90))
        .bar(2.2)
        .differs(SORTS),
];

const SORTS: &str =
    "ours first sorts the keys by hash, in scratch memory; the peer has no such call";
