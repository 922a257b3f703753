//! Compiling kernels before their first launch.

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{
    Aggregator, Compilation, Device, HashMap, HashSet, Measures, Predicate, Queue, Stream,
    count_by, group_by,
};
use interwarp_test_kernels::launches::scramble;

use crate::harness::{Case, Suite};
use crate::map::Bits;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            a_map_needs_no_other_kernel,
            an_aggregator_needs_no_other_kernel,
            queues_and_reductions_need_no_other_kernel,
            calls_go_on_during_a_compilation,
        ],
    );
}

/// Runs `calls` on each path after a compilation, and checks on the simulator that they load nothing.
fn assert_prepared(
    case: &Case,
    compilation: Compilation,
    calls: impl Fn(&Device) -> interwarp::Result<()>,
) -> Result<()> {
    compilation.wait()?;
    // The simulator notes the number at each launch.
    let loaded = || case.device.max(&[0i64]).map(|_| case.device.counter("kernels.loaded"));
    let before = loaded()?;
    for path in [None, Some(BulkPath::Direct), Some(BulkPath::Shared), Some(BulkPath::Partitioned)]
    {
        let device = case.device.forcing(path);
        device.scratch().reserve(1 << 20)?;
        calls(&device)?;
    }
    assert_eq!(loaded()?, before);
    Ok(())
}

fn a_map_needs_no_other_kernel(case: &Case) -> Result<()> {
    fn with<K: Bits, V: Bits>(case: &Case, compilation: Compilation) -> Result<()> {
        let (keys, values) = (K::sequence(0..150), V::sequence(0..150));
        assert_prepared(case, compilation, |device| {
            let mut map = HashMap::with_capacity(device, 0)?;
            map.insert(&keys[..50], &values[..50])?;
            map.insert(&keys, &values)?;
            map.get(&keys)?;
            map.remove(&keys[..9])?;
            map.get_or_insert(&keys, &values)?;
            map.entries().map(drop)
        })
    }
    let device = &case.device;
    with::<u32, u32>(case, HashMap::<u32, f32>::precompile(device))?;
    with::<u64, u64>(case, HashMap::<u64, u64>::precompile(device))?;
    with::<u32, u64>(case, HashMap::<u32, u64>::precompile(device))?;
    with::<u64, ()>(case, HashSet::<u64>::precompile(device))?;
    with::<[u64; 2], u32>(case, HashMap::<[u64; 2], u32>::precompile(device))
}

fn an_aggregator_needs_no_other_kernel(case: &Case) -> Result<()> {
    let (keys, values) = (u64::sequence(0..150).repeat(8), vec![0.5f32; 1200]);
    let on_device = (case.upload(&keys)?, case.upload(&values)?);
    for measures in [Measures::SUM, Measures::ALL] {
        assert_prepared(
            case,
            Aggregator::<u64, f32>::precompile(&case.device, measures),
            |device| {
                group_by(device, &keys, &values, measures)?;
                let (mut table, stream) =
                    (Aggregator::new(device, measures)?, Stream::new(device)?);
                table.add(&keys[..50], &values[..50])?;
                table.add(&keys, &values)?;
                let mut flags = interwarp::Buffer::zeroed(device, keys.len())?;
                table
                    .add_async(
                        &stream,
                        on_device.0.view(),
                        on_device.1.view(),
                        Some(flags.output()),
                    )?
                    .wait()?;
                let (keys, partials) = table.partials()?;
                table.merge_partials(&keys, &partials)?;
                table.numbers(&keys).map(drop)
            },
        )?;
    }
    let compilation = Aggregator::<u64, ()>::precompile(&case.device, ());
    assert_prepared(case, compilation, |device| count_by(device, &keys).map(drop))
}

fn queues_and_reductions_need_no_other_kernel(case: &Case) -> Result<()> {
    assert_prepared(case, Queue::<u32>::precompile(&case.device), |device| {
        let mut queue = Queue::with_capacity(device, 10)?;
        queue.push(&[1u32, 2])?;
        queue.pop(2).map(drop)
    })?;
    assert_prepared(case, case.device.precompile_reductions::<f32>(), |device| {
        let (numbers, test) = ([0.5f32; 300], Predicate::Gt(0.0));
        device.sum(&numbers)?;
        device.min(&numbers)?;
        device.count(&numbers, test)?;
        [7, 256].into_iter().try_for_each(|run| device.vote_all(&numbers, run, test).map(drop))
    })
}

fn calls_go_on_during_a_compilation(case: &Case) -> Result<()> {
    let device = &case.device;
    let (maps, own) = (HashMap::<u32, u32>::precompile(device), device.precompile(scramble));
    let mut map = HashMap::with_capacity(device, 0)?;
    map.insert(&[1u32], &[2u32])?;
    assert_eq!(map.get(&[1])?, [Some(2)]);
    while !maps.is_ready() {
        std::thread::yield_now();
    }
    Ok(maps.wait().and(own.wait())?)
}
