//! The map in users' kernels: races, lock-freedom, and the paths that inserts take.

use anyhow::Result;
use fastrand::Rng;
use interwarp_test_kernels::tables::{Op, Outcome};

use super::script::{Bits, K4V4, K4V8, K8V4, K8V8, Map, SizeClass, Steps, step};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(100, tests![few_threads_race_for_few_keys<K4V4, K4V8, K8V4, K8V8>]);
    suite.everywhere(
        3,
        tests![
            histories_at_full_occupancy_are_linearizable<K4V4, K4V8, K8V4, K8V8>,
            racing_inserts_fill_every_slot<K4V4, K8V8>,
        ],
    );
    suite.everywhere(
        1,
        tests![
            the_host_sees_what_a_kernel_inserted<K4V4, K8V8>,
            full_is_told_apart_from_present<K4V4, K4V8, K8V4, K8V8>,
            both_targets_share_one_map<K4V8, K8V8>,
        ],
    );
    suite.simulator(
        2,
        tests![
            a_frozen_insert_blocks_not_even_its_key<K4V4, K4V8, K8V4, K8V8>,
            a_frozen_insert_blocks_no_colliding_key<K4V4, K4V8, K8V4, K8V8>,
        ],
    );
    suite.simulator(1, tests![each_path_runs_when_it_should]);
}

/// Half of the values are the two that a wide slot cannot hold directly.
fn awkward_value<V: Bits>(rng: &mut Rng) -> V {
    if rng.bool() { V::EXTREMES[rng.usize(..2)] } else { V::of(rng.u64(..)) }
}

fn random_steps<C: SizeClass>(rng: &mut Rng, keys: &[C::Key], len: usize) -> Steps<C> {
    let random = |_| {
        let op = if rng.bool() { Op::Insert } else { Op::Get };
        step(op, keys[rng.usize(..keys.len())], awkward_value(rng))
    };
    (0..len).map(random).collect()
}

fn few_threads_race_for_few_keys<C: SizeClass>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 20) {
        let mut map = Map::<C>::with_slots(&case.device, 1)?;
        let mut keys = C::Key::sequence(0..rng.usize(..map.slots() + 4));
        keys.extend(&C::Key::EXTREMES[..2]);
        rng.shuffle(&mut keys);
        // All threads work on the same key in the same round.
        let grid = case.grid(C::kernel(), case.size(3, 30), rng.u32(1..4))?;
        let rounds =
            keys.chunks(1).flat_map(|key| random_steps::<C>(&mut rng, key, grid.threads()));
        C::audit(case, grid, &mut map, &rounds.collect())?;
    }
    Ok(())
}

fn histories_at_full_occupancy_are_linearizable<C: SizeClass>(case: &Case) -> Result<()> {
    let grid = case.full_grid(C::kernel())?;
    let keys = [C::Key::sequence(0..grid.threads() / 16), C::Key::EXTREMES.to_vec()].concat();
    let steps = random_steps::<C>(&mut case.rng(), &keys, 3 * grid.threads());
    C::audit(case, grid, &mut Map::<C>::with_capacity(&case.device, keys.len())?, &steps)
}

fn racing_inserts_fill_every_slot<C: SizeClass>(case: &Case) -> Result<()> {
    let grid = case.full_grid(C::kernel())?;
    let mut map = Map::<C>::with_slots(&case.device, case.size(150, 5000))?;
    let keys = C::Key::sequence(0..map.slots() * 9 / 8);
    let mut steps = random_steps::<C>(&mut case.rng(), &keys, case.size(600, 60_000));
    steps.extend(keys.iter().map(|&key| step(Op::Insert, key, C::Value::of(1))));
    C::audit(case, grid, &mut map, &steps)?;
    assert_eq!(map.len()?, map.slots());
    Ok(())
}

fn the_host_sees_what_a_kernel_inserted<C: SizeClass>(case: &Case) -> Result<()> {
    let entries: Vec<_> = (0..10).map(|n| (C::Key::nth(n), C::Value::nth(n + 10))).collect();
    let steps = entries.iter().map(|&(key, value)| step(Op::Insert, key, value)).collect();
    let mut map = Map::<C>::with_capacity(&case.device, 100)?;
    C::run(case, case.full_grid(C::kernel())?, &mut map, &steps)?;
    assert_eq!(map.len()?, 10);
    assert_eq!(sorted(map.entries()?), sorted(entries));
    Ok(())
}

fn full_is_told_apart_from_present<C: SizeClass>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_slots(&case.device, 100)?;
    let (slots, value) = (map.slots(), C::Value::of(5));
    let mut plan: Vec<_> = (0..slots).map(|n| (Op::Insert, n, Outcome::Added)).collect();
    plan.extend([(Op::Insert, slots, Outcome::Full), (Op::Get, slots, Outcome::Absent)]);
    for op in [Op::Insert, Op::Get] {
        plan.extend((0..slots).map(|n| (op, n, Outcome::Present)));
    }
    let steps = plan.iter().map(|&(op, n, _)| step(op, C::Key::nth(n), value)).collect();
    let steps = C::run(case, case.grid(C::kernel(), 1, 1)?, &mut map, &steps)?;
    let outcomes: Vec<_> = steps.iter().map(|step| step.outcome).collect();
    assert_same(&outcomes, &Vec::from_iter(plan.iter().map(|step| step.2)), "the outcomes");
    Ok(())
}

/// The map's own calls run this case's target, and the kernel runs the baseline.
fn both_targets_share_one_map<C: SizeClass>(case: &Case) -> Result<()> {
    let baseline = case.on_baseline();
    let (mut rng, keys) = (case.rng(), C::Key::sequence(0..200));
    let values: Vec<C::Value> = keys.iter().map(|_| awkward_value(&mut rng)).collect();
    let mut map = Map::<C>::with_capacity(&case.device, 200)?;
    map.insert(&keys[..100], &values[..100])?;

    let inserts = keys.iter().zip(&values).map(|(&key, &value)| step(Op::Insert, key, value));
    let steps = C::run(&baseline, baseline.full_grid(C::kernel())?, &mut map, &inserts.collect())?;
    let added: Vec<_> = steps.iter().map(|step| step.outcome == Outcome::Added).collect();
    assert_same(&added, &[[false; 100], [true; 100]].concat(), "the new keys");
    assert_same(&map.get(&keys)?, &Vec::from_iter(values.into_iter().map(Some)), "the values");
    Ok(())
}

/// A lane is frozen inside its one insert. Two lanes of its own warp and a thread of
/// another warp let it go first, and then each run `others`.
fn sweep<C: SizeClass>(
    case: &Case,
    (key, value): (C::Key, C::Value),
    others: impl Fn(&mut Rng, usize) -> (Op, C::Key, C::Value),
    rounds: usize,
) -> Result<()> {
    const HEAD_START: usize = 3;
    let victim = FIRST_VICTIM as usize;
    let (mut rng, threads) = (case.rng(), victim + 3);
    let plan = |index: usize| match ((index / threads).checked_sub(HEAD_START), index % threads) {
        _ if index == victim => step(Op::Insert, key, value),
        (Some(round), thread) if thread == 0 || thread > victim => {
            let (op, key, value) = others(&mut rng, round);
            step(op, key, value)
        }
        _ => step(Op::Rest, key, value),
    };
    let steps = (0..(HEAD_START + rounds) * threads).map(plan).collect();
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 1, |case| {
        let mut map = Map::<C>::with_slots(&case.device, 1)?;
        C::audit(case, case.grid(C::kernel(), 1, threads as u32)?, &mut map, &steps)
    })
}

fn a_frozen_insert_blocks_not_even_its_key<C: SizeClass>(case: &Case) -> Result<()> {
    let [max, below_max, ..] = C::Value::EXTREMES;
    for (key, value) in [
        (C::Key::nth(0), C::Value::nth(0)),
        (C::Key::nth(0), max),
        (C::Key::EXTREMES[0], below_max),
    ] {
        let ops = [Op::Get, Op::Insert, Op::Get];
        sweep::<C>(case, (key, value), |rng, round| (ops[round], key, awkward_value(rng)), 3)?;
    }
    Ok(())
}

/// The others offer more keys than the smallest map has slots, so they meet the victim's.
fn a_frozen_insert_blocks_no_colliding_key<C: SizeClass>(case: &Case) -> Result<()> {
    let rounds = Map::<C>::with_slots(&case.device, 1)?.slots() / 2;
    let entry = (C::Key::nth(0), awkward_value(&mut case.rng()));
    let others = |rng: &mut Rng, _| (Op::Insert, C::Key::of(rng.u64(..)), awkward_value(rng));
    sweep::<C>(case, entry, others, rounds)
}

fn each_path_runs_when_it_should(case: &Case) -> Result<()> {
    let ran = || ["map.cas128", "map.escaped_value", "map.far"].map(|name| case.counter(name) > 0);
    Map::<K4V4>::with_capacity(&case.device, 100)?.insert(&[1, 2], &[u32::MAX, 0])?;
    assert_eq!(ran(), [false; 3]);

    let mut map = Map::<K8V8>::with_slots(&case.device, 500)?;
    map.insert(&[1], &[1])?;
    assert_eq!(ran(), [!case.baseline, false, false]);
    map.insert(&[2], &[u64::MAX])?;
    assert_eq!(ran(), [!case.baseline, true, false]);
    let keys = u64::sequence(2..map.slots());
    map.insert(&keys, &keys)?;
    assert_eq!(ran(), [!case.baseline, true, true]);
    Ok(())
}
