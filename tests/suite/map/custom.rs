//! Maps with the user's own hash and equality.

use anyhow::Result;
use interwarp::{CustomMap, LaunchOptions};
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::map::{Names, map_by_name};
use interwarp_test_kernels::tables::{Op, Outcome, Step};

use super::history;
use super::script::{Bits, random_steps, step};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(10, tests![equal_rows_are_one_key]);
    suite.everywhere(1, tests![keys_with_one_hash_fill_the_table]);
}

type Value = [u32; 5];

fn run(
    case: &Case,
    options: LaunchOptions,
    map: &mut CustomMap<u32, Value>,
    (names, hashed): (&[u64], u64),
    steps: &[Step<u32, Value>],
) -> Result<Vec<Step<u32, Value>>> {
    let (names, mut steps, mut clock) = (case.upload(names)?, case.upload(steps)?, case.zeroed(1)?);
    let view = map.view(Names { rows: names.view(), hashed });
    case.device.launch_with(
        options,
        map_by_name,
        (view, steps.output(), Clock(clock.atomic_view())),
    )?;
    Ok(steps.to_vec()?)
}

/// Each name is in two rows, and eight names share each hash. The highest rows are keys too.
fn equal_rows_are_one_key(case: &Case) -> Result<()> {
    let (mut rng, distinct) = (case.rng(), case.size(16u32, 1 << 14));
    let names = Vec::from_iter((0..2 * distinct).map(|row| u64::from(row % distinct)));
    let mut steps = random_steps(&mut rng, &Vec::from_iter(0..distinct), 10);
    for step in &mut steps {
        step.key |= [0, distinct, distinct.wrapping_neg()][rng.usize(..3)];
    }
    let mut map = CustomMap::with_capacity(&case.device, distinct as usize)?;
    map.clear_with_seed(case.seed)?;
    let options = case.size(LaunchOptions::new().blocks(3).block_threads(20), LaunchOptions::new());
    let mut steps = run(case, options, &mut map, (&names, !7), &steps)?;
    steps.iter_mut().for_each(|step| step.key %= distinct);
    let entries =
        Vec::from_iter(map.entries()?.into_iter().map(|(row, value)| (row % distinct, value)));
    assert_ne!(case.device.counter("map.same_tag"), Some(0));
    history::check(&steps, &entries)
}

/// Keys 0 and 1 collide. The second is there once, whatever became of the first.
fn keys_with_one_hash_fill_the_table(case: &Case) -> Result<()> {
    let mut map = CustomMap::with_slots(&case.device, case.size(80, 500))?;
    let slots = map.slots() as u32;
    let mut plan = vec![(Op::Insert, 0, Outcome::Added), (Op::Insert, 1, Outcome::Added)];
    plan.extend([(Op::Remove, 0, Outcome::Present), (Op::Insert, 1, Outcome::Present)]);
    plan.extend((2..slots).map(|row| (Op::Insert, row, Outcome::Added)));
    plan.extend([(Op::Insert, slots, Outcome::Full), (Op::Get, slots, Outcome::Absent)]);
    // An equal key comes back to the old slot, which keeps its bits.
    plan.extend([(Op::Insert, slots + 1, Outcome::Added), (Op::Get, slots - 1, Outcome::Present)]);
    let steps = Vec::from_iter(plan.iter().map(|&(op, row, _)| step(op, row, Value::of(1))));
    let (names, alone) =
        (u64::sequence(0..slots as usize + 1), LaunchOptions::new().blocks(1).block_threads(1));
    let outcomes =
        run(case, alone, &mut map, (&names, 0), &steps)?.into_iter().map(|step| step.outcome);
    assert_same(
        &Vec::from_iter(outcomes),
        &Vec::from_iter(plan.iter().map(|step| step.2)),
        "the outcomes",
    );
    assert_eq!(sorted(map.entries()?.into_iter().map(|(row, _)| row)), Vec::from_iter(0..slots));
    Ok(())
}
