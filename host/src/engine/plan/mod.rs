//! Chooses how a bulk call runs. A plan is a pure function of a device's [`Tuning`] and a
//! workload: it touches no device, so the plans of any card can be tested without one.
//!
//! There is a workload for each way of using a bin of hashes: [`Insert`] builds its part of
//! the table in shared memory, [`Lookup`] reads that part through the L2 cache, and [`Gather`]
//! combines its rows in shared memory. [`Whole`] does that too, but keeps no table. [`Tallying`]
//! does it for bins of dense ids.

mod gather;
mod insert;
mod lookup;
mod sorting;
mod tally;
#[cfg(test)]
mod tests;
mod whole;
mod workload;

pub(crate) use self::gather::{Gather, GatherLaunches, Gathering};
pub(crate) use self::insert::{Insert, InsertLaunches, RowLaunch};
pub(crate) use self::lookup::{Lookup, LookupLaunches};
pub(crate) use self::sorting::Notes;
pub use self::sorting::Sorting;
pub(crate) use self::tally::{Binning, Tallying};
pub(crate) use self::whole::{Whole, WholeLaunch};
pub(crate) use self::workload::KeySample;
use self::workload::Workload;
use crate::runtime::{BulkPath, Tuning};

/// How a bulk call runs.
#[derive(Debug)]
pub(crate) struct Plan<L> {
    /// How to sort the rows, if that should pay.
    pub sorting: Option<Sorting>,
    /// The shapes of the operation's own launches.
    pub launches: L,
}

pub(crate) fn plan<W: Workload>(tuning: &Tuning, workload: W) -> Plan<W::Launches> {
    let [key_bytes, payload_bytes] = workload.row_bytes();
    let sorting = Sorting::new(tuning, key_bytes, payload_bytes)
        .filter(|_| tuning.forced_path != Some(BulkPath::Direct))
        .and_then(|one_bin| workload.sorting(tuning, one_bin));
    Plan { sorting, launches: workload.launches(tuning, sorting) }
}
