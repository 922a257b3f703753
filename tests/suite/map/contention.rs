//! The map in users' kernels: races, and the paths that inserts take.

use anyhow::Result;
use interwarp::LaunchOptions;
use interwarp_test_kernels::map::survey;
use interwarp_test_kernels::tables::{Op, Outcome};

use super::script::{
    Bits, K4V4, K8V0, K8V8, K16V16, Map, Scripted, Steps, random_step, random_steps, step,
};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(120, tests![few_threads_race_for_few_keys<K4V4, K8V0, K8V8, K16V16>]);
    suite.everywhere(
        2,
        tests![
            histories_at_full_occupancy_are_linearizable<K4V4, K8V0, K8V8, K16V16>,
            racing_inserts_fill_every_slot<K4V4, K8V8, K16V16>,
        ],
    );
    suite.everywhere(
        1,
        tests![
            a_crowd_on_one_key_gets_through<K4V4, K8V8, K16V16>,
            full_is_told_apart_from_present<K4V4, K8V0, K8V8, K16V16>,
            removing_a_colliding_key_doubles_none<K4V4, K8V0, K8V8, K16V16>,
            the_highest_keys_use_up_no_slot<K4V4, K8V0, K8V8>,
            kernels_count_visit_and_clear,
            both_targets_share_one_map,
        ],
    );
    suite.simulator(1, tests![each_path_runs_when_it_should]);
}

fn outcomes<C: Scripted>(steps: &Steps<C>) -> Vec<Outcome> {
    steps.iter().map(|step| step.outcome).collect()
}

/// Runs `plan` in one thread, and checks each outcome.
fn expect<C: Scripted>(
    case: &Case,
    map: &mut Map<C>,
    plan: &[(Op, C::Key, Outcome)],
) -> Result<()> {
    let steps = plan.iter().map(|&(op, key, _)| step(op, key, C::Value::of(5))).collect();
    let steps = C::run(case, C::small_grid(case, 1, 1)?, map, &steps)?;
    assert_same(
        &outcomes::<C>(&steps),
        &Vec::from_iter(plan.iter().map(|step| step.2)),
        "the outcomes",
    );
    Ok(())
}

fn few_threads_race_for_few_keys<C: Scripted>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 20) {
        let mut map = Map::<C>::with_slots(&case.device, 1)?;
        let mut keys = C::Key::sequence(0..rng.usize(..map.slots() / 2));
        keys.extend(&C::Key::EXTREMES[..2]);
        rng.shuffle(&mut keys);
        // All threads work on the same key for three rounds.
        let grid = C::small_grid(case, rng.u32(2..4), rng.u32(1..3))?;
        let rounds = keys.chunks(1).flat_map(|key| random_steps(&mut rng, key, 3 * grid.threads()));
        C::audit(case, grid, &mut map, &rounds.collect())?;
    }
    Ok(())
}

fn histories_at_full_occupancy_are_linearizable<C: Scripted>(case: &Case) -> Result<()> {
    let grid = C::grid(case, LaunchOptions::new())?;
    let keys = [C::Key::EXTREMES.to_vec(), C::Key::sequence(0..grid.threads() / 4)].concat();
    let steps = random_steps(&mut case.rng(), &keys, 10);
    C::audit(case, grid, &mut Map::<C>::with_capacity(&case.device, keys.len())?, &steps)
}

fn racing_inserts_fill_every_slot<C: Scripted>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), C::grid(case, LaunchOptions::new())?);
    let mut map = Map::<C>::with_slots(&case.device, case.size(130, 5000))?;
    let keys = C::Key::sequence(0..map.slots() * 9 / 8);
    let mut steps = random_steps(&mut rng, &keys, case.size(3, 9));
    steps.retain(|step| step.op != Op::Remove);
    steps.extend(keys.iter().map(|&key| step(Op::Insert, key, C::Value::of(1))));
    C::audit(case, grid, &mut map, &steps)?;
    assert_eq!(map.len()?, map.slots());
    Ok(())
}

/// Too many steps to order, so it counts. A retry for each lost race would take hours on a GPU.
fn a_crowd_on_one_key_gets_through<C: Scripted>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), C::grid(case, LaunchOptions::new())?);
    for key in [C::Key::nth(0), C::Key::EXTREMES[0]] {
        let mut steps: Steps<C> =
            (0..2 * grid.threads()).map(|_| random_step(&mut rng, key)).collect();
        steps.retain(|step| step.op != Op::Remove || rng.usize(..grid.threads()) < 100);
        let mut map = Map::<C>::with_slots(&case.device, 256)?;
        let written = sorted(steps.iter().map(|step| step.value));
        let steps = C::run(case, grid, &mut map, &steps)?;
        let added = steps.iter().filter(|step| step.outcome == Outcome::Added);
        let removed =
            steps.iter().filter(|step| (step.op, step.outcome) == (Op::Remove, Outcome::Present));
        assert_eq!(added.count() - removed.count(), map.len()?);
        assert_eq!(map.entries()?.len(), map.len()?);
        assert!(
            steps.iter().all(|step| written.binary_search(&step.value).is_ok()),
            "a value is torn"
        );
    }
    Ok(())
}

fn full_is_told_apart_from_present<C: Scripted>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_slots(&case.device, 100)?;
    let (keys, extra) = (C::Key::sequence(0..map.slots()), C::Key::nth(map.slots()));
    let mut plan = Vec::from_iter(keys.iter().map(|&key| (Op::Insert, key, Outcome::Added)));
    plan.extend([Op::Insert, Op::Assign, Op::GetOrInsert].map(|op| (op, extra, Outcome::Full)));
    plan.extend([Op::Get, Op::Contains, Op::Remove].map(|op| (op, extra, Outcome::Absent)));
    for op in [Op::Insert, Op::Get, Op::Remove] {
        plan.extend(keys.iter().map(|&key| (op, key, Outcome::Present)));
    }
    // The slots of removed keys are used up until the host compacts.
    plan.push((Op::Insert, extra, Outcome::Full));
    expect::<C>(case, &mut map, &plan)?;
    map.compact()?;
    expect::<C>(case, &mut map, &[(Op::Insert, extra, Outcome::Added)])
}

/// The table is so full that many later keys have passed over earlier ones.
fn removing_a_colliding_key_doubles_none<C: Scripted>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_slots(&case.device, 80)?;
    let keys = C::Key::sequence(0..map.slots() * 7 / 8);
    let (early, late) = keys.split_at(keys.len() / 2);
    let mut plan = Vec::from_iter(keys.iter().map(|&key| (Op::Insert, key, Outcome::Added)));
    plan.extend(early.iter().map(|&key| (Op::Remove, key, Outcome::Present)));
    plan.extend(late.iter().map(|&key| (Op::Insert, key, Outcome::Present)));
    expect::<C>(case, &mut map, &plan)?;
    assert_eq!(sorted(map.entries()?.into_iter().map(|(key, _)| key)), sorted(late.to_vec()));
    let removals = [Outcome::Present, Outcome::Absent]
        .map(|outcome| late.iter().map(move |&key| (Op::Remove, key, outcome)));
    expect::<C>(case, &mut map, &Vec::from_iter(removals.into_iter().flatten()))
}

fn the_highest_keys_use_up_no_slot<C: Scripted>(case: &Case) -> Result<()> {
    let [a, b, ..] = C::Key::EXTREMES;
    let round = [
        (Op::Insert, a, Outcome::Added),
        (Op::Insert, b, Outcome::Added),
        (Op::Remove, a, Outcome::Present),
        (Op::Insert, b, Outcome::Present),
        (Op::Remove, b, Outcome::Present),
    ];
    expect::<C>(case, &mut Map::<C>::with_slots(&case.device, 1)?, &round.repeat(40))
}

fn kernels_count_visit_and_clear(case: &Case) -> Result<()> {
    let keys = [&u64::EXTREMES[..], &u64::sequence(0..5)].concat();
    let mut plan = Vec::from_iter(keys.iter().map(|&key| (Op::Insert, key, Outcome::Added)));
    plan.push((Op::Remove, keys[10], Outcome::Present));
    let mut map = Map::<K8V8>::with_capacity(&case.device, 100)?;
    expect::<K8V8>(case, &mut map, &plan)?;
    assert_eq!(map.len()?, 10);
    assert_eq!(sorted(map.entries()?), sorted(keys[..10].iter().map(|&key| (key, 5))));

    let mut totals = case.zeroed(4)?;
    case.device.launch(survey, (map.view(), totals.atomic_view()))?;
    let sum = keys[..10].iter().fold(0, |sum: u64, &key| sum.wrapping_add(key));
    assert_eq!(totals.to_vec()?, [10, map.slots() as u64, sum, 50]);
    case.device.launch(survey, (map.view(), totals.atomic_view().slice(..0)))?;
    assert_eq!((map.len()?, map.entries()?), (0, vec![]));
    expect::<K8V8>(case, &mut map, &plan)
}

/// The map's own calls run this case's target, and the kernel runs the baseline.
fn both_targets_share_one_map(case: &Case) -> Result<()> {
    let (baseline, mut rng) = (case.on_baseline(), case.rng());
    let keys = [&u64::EXTREMES[..], &u64::sequence(0..60)].concat();
    let mut map = Map::<K8V8>::with_slots(&case.device, 1000)?;
    let mut in_kernel = |map: &mut Map<K8V8>, op| {
        let steps = keys.iter().map(|&key| step(op, key, u64::awkward(&mut rng))).collect();
        K8V8::run(&baseline, K8V8::small_grid(&baseline, 2, 40)?, map, &steps)
    };
    let values_of = |steps: Steps<K8V8>| Vec::from_iter(steps.iter().map(|step| Some(step.value)));
    for highest in 0..3 {
        let values = Vec::from_iter(
            (0..keys.len() as u64).map(|n| if n % 3 == highest { u64::MAX } else { n }),
        );
        assert_eq!(
            map.insert_or_assign(&keys, &values)?.new_keys(),
            keys.len() * usize::from(highest != 1)
        );
        assert_eq!(
            values_of(in_kernel(&mut map, Op::GetOrInsert)?),
            Vec::from_iter(values.into_iter().map(Some))
        );
        assert_eq!(values_of(in_kernel(&mut map, Op::Assign)?), map.get(&keys)?);
        if highest == 1 {
            assert_eq!(outcomes::<K8V8>(&in_kernel(&mut map, Op::Remove)?), [Outcome::Present; 66]);
        }
    }
    Ok(())
}

fn each_path_runs_when_it_should(case: &Case) -> Result<()> {
    let paths = ["map.cas128", "map.zero_word", "map.unmarked", "map.far"];
    let ran = || paths.map(|name| case.counter(name) > 0);
    Map::<K4V4>::with_capacity(&case.device, 100)?.insert(&[1, 2], &[u32::MAX, 0])?;
    assert_eq!(ran(), [false; 4]);

    let mut map = Map::<K8V8>::with_slots(&case.device, 500)?;
    map.insert(&[1], &[1])?;
    assert_eq!(ran(), [!case.baseline, false, false, false]);
    map.insert(&[2], &[u64::MAX])?;
    assert_eq!(ran(), [!case.baseline, true, false, false]);
    let plan = Vec::from_iter((2..map.slots()).map(|n| (Op::Insert, u64::nth(n), Outcome::Added)));
    expect::<K8V8>(case, &mut map, &plan)?;
    assert_eq!(map.contains(&[3, 4, 5, 6])?, [false; 4]);
    assert_eq!(ran(), [!case.baseline, true, true, true]);
    Ok(())
}
