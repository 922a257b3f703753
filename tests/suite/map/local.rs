//! Maps in a block's shared memory.

use anyhow::Result;
use interwarp::LaunchOptions;
use interwarp::gpu::map::{BlockMap, MapView};
use interwarp::gpu::{AtomicView, Kernel, Output};
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::map::{block_map_4_4, block_map_8_8, dirty_shared};
use interwarp_test_kernels::tables::{Op, Outcome, Step};

use super::history;
use super::script::{Bits, K4V4, K8V8, Map, SizeClass, Steps, random_step, step};
use crate::harness::{Case, Suite};
use crate::support::sorted;

pub fn register(suite: &mut Suite) {
    suite.everywhere(4, tests![each_blocks_history_is_linearizable<K4V4, K8V8>]);
    suite.everywhere(
        1,
        tests![
            a_full_table_refuses_and_keeps_its_keys<K4V4, K8V8>,
            dirty_memory_gives_an_empty_table<K4V4, K8V8>,
            a_refused_flush_loses_nothing<K4V4, K8V8>,
        ],
    );
}

type Arguments<'a, K, V> =
    (MapView<'a, K, V>, Output<'a, Step<K, V>>, Clock<'a>, AtomicView<'a, u64>);

trait Local: SizeClass {
    fn kernel() -> impl for<'a> Kernel<Arguments<'a, Self::Key, Self::Value>>;

    fn options(blocks: usize, block: [u32; 3], slots: usize) -> LaunchOptions {
        let bytes = 8 * BlockMap::<Self::Key, Self::Value>::words_for(slots);
        LaunchOptions::new().blocks(blocks as u32).block_shape(block).shared_bytes(bytes)
    }

    /// Returns the steps, and what the kernel leaves for each block.
    fn run(
        case: &Case,
        options: LaunchOptions,
        global: &mut Map<Self>,
        steps: &Steps<Self>,
    ) -> Result<(Steps<Self>, Vec<u64>)> {
        let blocks = case.device.grid_for(options, Self::kernel())?.blocks();
        let (mut steps, mut clock, mut left) =
            (case.upload(steps)?, case.zeroed(1)?, case.zeroed(blocks)?);
        let args = (global.view(), steps.output(), Clock(clock.atomic_view()), left.atomic_view());
        case.device.launch_with(options, Self::kernel(), args)?;
        Ok((steps.to_vec()?, left.to_vec()?))
    }
}

impl Local for K4V4 {
    fn kernel() -> impl for<'a> Kernel<Arguments<'a, u32, u32>> {
        block_map_4_4
    }
}

impl Local for K8V8 {
    fn kernel() -> impl for<'a> Kernel<Arguments<'a, u64, u64>> {
        block_map_8_8
    }
}

/// Each block has keys of its own, so the flushed map shows what each was left with.
fn each_blocks_history_is_linearizable<C: Local>(case: &Case) -> Result<()> {
    let (mut rng, blocks) = (case.rng(), case.size(2, 20));
    for block in [[1, 1, 1], [33, 1, 1], case.size([5, 3, 4], [8, 8, 16])] {
        let threads = block.iter().product::<u32>() as usize;
        let per_block = threads.div_ceil(3);
        let keys = [C::Key::EXTREMES.to_vec(), C::Key::sequence(0..blocks * per_block)].concat();
        let key = |thread: usize| keys[thread / threads * per_block + thread % threads % per_block];
        let steps =
            (0..4 * blocks * threads).map(|n| random_step(&mut rng, key(n % (blocks * threads))));
        let mut global = Map::<C>::with_capacity(&case.device, keys.len())?;
        let (steps, left) =
            C::run(case, C::options(blocks, block, 2 * threads), &mut global, &steps.collect())?;
        assert_eq!(left, vec![0; blocks]);
        history::check(&steps, &global.entries()?)?;
    }
    Ok(())
}

fn a_full_table_refuses_and_keeps_its_keys<C: Local>(case: &Case) -> Result<()> {
    let (slots, keys) = (96, C::Key::sequence(0..128));
    let rounds = [Op::Insert, Op::GetOrInsert, Op::Get].into_iter();
    let steps = rounds.flat_map(|op| keys.iter().map(move |&key| (op, key))).enumerate();
    let steps = steps.map(|(n, (op, key))| step(op, key, C::Value::nth(n))).collect();
    let mut global = Map::<C>::with_capacity(&case.device, keys.len())?;
    let (steps, _) = C::run(case, C::options(1, [80, 1, 1], slots), &mut global, &steps)?;
    assert_eq!(global.len()?, slots);
    assert_eq!(
        steps.iter().filter(|step| step.outcome == Outcome::Full).count(),
        2 * (128 - slots)
    );
    history::check(&steps, &global.entries()?)
}

fn dirty_memory_gives_an_empty_table<C: Local>(case: &Case) -> Result<()> {
    let (blocks, keys) =
        (case.size(2, 528), [C::Key::EXTREMES.to_vec(), C::Key::sequence(0..26)].concat());
    let options = C::options(blocks, [32, 1, 1], 64);
    let steps = keys
        .repeat(blocks)
        .into_iter()
        .map(|key| step(Op::Contains, key, C::Value::of(0)))
        .collect();
    // The second would pass for an entry in either kind of slot.
    for word in [u64::MAX, 6 << 32 | 6] {
        let mut global = Map::<C>::with_capacity(&case.device, 100)?;
        case.device.launch_with(options, dirty_shared, (word,))?;
        let (steps, left) = C::run(case, options, &mut global, &steps)?;
        assert!(steps.iter().all(|step| step.outcome == Outcome::Absent));
        assert_eq!((left, global.len()?), (vec![0; blocks], 0));
    }
    Ok(())
}

fn a_refused_flush_loses_nothing<C: Local>(case: &Case) -> Result<()> {
    let (keys, mut global) = (C::Key::sequence(0..50), Map::<C>::with_slots(&case.device, 1)?);
    global.insert(&keys[..1], &[C::Value::of(7)])?;
    let steps = keys.iter().map(|&key| step(Op::Insert, key, C::Value::of(1))).collect();
    let (_, left) = C::run(case, C::options(1, [40, 1, 1], 64), &mut global, &steps)?;
    assert_eq!((global.len()?, left), (global.slots(), vec![1 + 50 - global.slots() as u64]));
    let values = sorted(global.entries()?.into_iter().map(|(_, value)| value));
    assert_eq!(values, [vec![C::Value::of(1); global.slots() - 1], vec![C::Value::of(7)]].concat());
    Ok(())
}
