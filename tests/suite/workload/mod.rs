//! What runs under compute-sanitizer: few enough tests to be quick there, which between
//! them launch every kernel. docs/load.md gives the method.
//!
//! With `INTERWARP_WORKLOAD=1` the suite has these tests alone, at the simulator's sizes.

mod bulk;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use interwarp::gpu::Kernel;
use interwarp_gpu::__private::Module;
use interwarp_test_kernels::launches::scramble;

use crate::child;
use crate::harness::{SEED, Suite, Unavailable};

const WORKLOAD: &str = "INTERWARP_WORKLOAD";

/// The start of each test's name, after its variant.
const TESTS: &[&str] = &[
    "workload::bulk",
    "accessors::",
    "algorithms::blocks::",
    "algorithms::rows::",
    "algorithms::scanner::operations",
    "algorithms::scanner::the_last_block",
    "algorithms::select::",
    "algorithms::sort::each_call",
    "algorithms::sums::",
    "atomics::",
    "keys::aggregate::statistics",
    "keys::aggregate::reproducible_sums_ignore",
    "keys::kernels::",
    "keys::shards::",
    "keys::take::",
    "keys::tallies::every_way_gives_every",
    "keys::views::kernels_and",
    "keys::ways::",
    "keys::index::unique",
    "keys::index::ids_follow",
    "keys::join::each_kind",
    "sketch::a_kernel",
    "sketch::bloom::a_large",
    "sketch::bloom::it_keeps",
    "sketch::bloom::the_bits",
    "sketch::hyperloglog::the_stored",
    "math::",
    "warp::",
    "block::ones_sum_to_the_block_size",
    "block::votes_count_partial_warps",
    "block::folds_of_",
    "block::two_leader_sections",
    "block::collectives_survive",
    "grid::float_sums_repeat_exactly",
    "grid::grids_larger_than_resident",
    "sync::locks::",
    "sync::messages::",
    "sync::pool::no_node_has_two_owners",
    "sync::barriers::dynamic_shared_memory",
    "sync::barriers::one_barrier",
    "hazards::a_flag_is_seen",
    "hazards::a_chained_table",
    "hazards::a_small_queue",
    "hazards::a_shared_table",
    "hazards::a_relocking_thread",
    "hazards::blocks_of_any_size",
    "hazards::cells_never_tear",
    "hazards::each_message",
    "hazards::groups_meet",
    "hazards::primes_are_counted",
    "queue::contention::pops_never_see_unwritten_items",
    "queue::batches::batches_and_single_calls",
    "queue::relaxed::random_calls",
    "queue::whole_batches::random_calls",
    "queue::whole_batches::the_host_keeps",
    "sync::channels::every_message",
    "sync::channels::an_end_is_taken_once",
    "sync::channels::a_later_launch",
    "sync::channels::tries_are",
    "sync::host_channels::a_kernel_serves",
    "sync::host_channels::messages_order",
    "scheduler::loops::one_long_loop",
    "scheduler::loops::indices_pass",
    "scheduler::priorities::deferred_tasks_outlive",
    "scheduler::priorities::a_knapsack",
    "scheduler::priorities::only_needless",
    "map::contention::few_threads_race",
    "map::custom::equal_rows_are_one_key",
    "map::local::each_blocks_history",
    "map::local::dirty_memory",
    "map::updates::no_update",
    "map::updates::launches_share",
    "group::kernels::",
    "group::variance::a_kernel_is_accurate",
    "scheduler::deques::a_crowd_loses_nothing",
    "scheduler::runs::one_task_spawns_a_crowd",
    "scheduler::runs::idle_warps_steal",
    "scheduler::runs::queens_are_counted",
    "sync::deadlines::a_dropped_completion",
    "map::contention::kernels_count_visit_and_clear",
    "group::partition::rows_of_each_width",
    "launches::threads_know_their_places",
    "launches::arguments_of_any_layout",
    "launches::a_derived_struct",
    "api::flags_and_letters",
    "columns::plain_calls_take_keys",
    "operators::remainders",
    "signatures::",
    "streams::a_read_follows_a_write",
    "limits::the_last_slot",
    "limits::algorithms::",
    "limits::keys::a_join_gives",
    "wraps::a_mutexs_tickets_wrap",
    "lifetimes::ten_thousand_owners",
    "soak::containers::a_short_soak",
    "soak::ranked::a_short_soak",
    "soak::relay::a_short_soak",
];

/// The kernels that need not run, by crate and name. The bundle's script reads it too.
const EXEMPT: &str = include_str!("../../../xtask/bundle/exempt.txt");

pub fn register(suite: &mut Suite) {
    bulk::register(suite);
    suite.host(tests![the_workload_launches_every_kernel]);
}

pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| env::var_os(WORKLOAD).is_some_and(|it| it == "1"));
    *IS_ON
}

pub fn has(test: &str) -> bool {
    test.split_once("::").is_some_and(|(_, name)| TESTS.iter().any(|start| name.starts_with(start)))
}

/// The crate and name of each kernel in `module`.
fn entries(module: &Module) -> impl Iterator<Item = String> {
    let entries = module.baseline.split(".entry ").skip(1).filter_map(|it| it.split('(').next());
    entries.map(|entry| format!("{} {entry}", module.name))
}

fn module_of<A, K: Kernel<A>>(_: K) -> &'static Module {
    K::module()
}

fn the_workload_launches_every_kernel() -> Result<()> {
    let of_tests = module_of(scramble);
    if entries(of_tests).next().is_none() {
        bail!(Unavailable("the test kernels were built without PTX".to_owned()));
    }
    let (log, mut suite) = (tempfile::NamedTempFile::new()?, child::suite()?);
    suite.env(WORKLOAD, "1").env(SEED, "0").env("INTERWARP_LAUNCH_LOG", log.path());
    let output = suite.args(["--test-threads=1", "sim::"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

    let launched = fs::read_to_string(log.path())?;
    let known = BTreeSet::from_iter(launched.lines().chain(EXEMPT.lines()));
    let modules = interwarp_kernels::MODULES.iter().map(|(_, module)| *module).chain([of_tests]);
    let all = Vec::from_iter(modules.flat_map(entries));
    let missed = Vec::from_iter(all.iter().filter(|entry| !known.contains(entry.as_str())));
    assert!(all.len() > 100, "the PTX has only {all:?}");
    ensure!(
        missed.is_empty(),
        "add a call to workload/bulk.rs, or a test to `TESTS`, for {missed:#?}"
    );
    Ok(())
}
