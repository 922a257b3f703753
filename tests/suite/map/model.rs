//! Random sequences of calls, against the standard library's map.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use interwarp_test_kernels::tables::Outcome;

use super::history::after;
use super::script::{Bits, K4V4, K8V0, K8V8, K16V16, Map, Scripted, random_step};
use crate::harness::{Case, Suite};
use crate::support::sorted;

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![a_map_acts_like_the_standard_one<K4V4, K8V0, K8V8, K16V16>]);
}

fn a_map_acts_like_the_standard_one<C: Scripted>(case: &Case) -> Result<()> {
    let (mut rng, alone) = (case.rng(), C::small_grid(case, 1, 1)?);
    let (mut map, mut model) = (Map::<C>::with_capacity(&case.device, 0)?, HashMap::new());
    for _ in 0..case.size(60, 300) {
        // Patterns at both ends of the range, few enough to repeat.
        let keys =
            Vec::from_iter((0..rng.usize(..30)).map(|_| C::Key::of(rng.i64(-30..30) as u64)));
        // Which of a batch's duplicates wins is open, so they all agree.
        let agreed: HashMap<_, _> =
            keys.iter().map(|&key| (key, C::Value::awkward(&mut rng))).collect();
        let values = Vec::from_iter(keys.iter().map(|key| agreed[key]));
        let new_keys = agreed.keys().filter(|&key| !model.contains_key(key)).count();
        match rng.u8(..16) {
            0 | 1 => {
                assert_eq!(map.insert(&keys, &values)?.new_keys(), new_keys);
                model = agreed.into_iter().chain(model).collect();
            }
            2 | 3 => {
                assert_eq!(map.insert_or_assign(&keys, &values)?.new_keys(), new_keys);
                model.extend(agreed);
            }
            4 | 5 => {
                let stored = keys.iter().map(|&key| *model.entry(key).or_insert(agreed[&key]));
                assert_eq!(map.get_or_insert(&keys, &values)?, Vec::from_iter(stored));
            }
            6..=8 => {
                assert_eq!(map.remove(&keys)?, agreed.len() - new_keys);
                model.retain(|key, _| !agreed.contains_key(key));
            }
            9..=11 => {
                map.reserve(keys.len())?;
                let steps = keys.iter().map(|&key| random_step(&mut rng, key)).collect();
                for step in C::run(case, alone, &mut map, &steps)? {
                    assert_ne!(step.outcome, Outcome::Full);
                    let value = after(&step, model.remove(&step.key));
                    model.extend(
                        value.expect("the step fits the model").map(|value| (step.key, value)),
                    );
                }
            }
            12 => map.shrink_to_fit()?,
            13 => map.compact()?,
            14 => map.set_seed(rng.u64(..))?,
            _ if rng.bool() => {
                map.clear()?;
                model.clear();
            }
            _ => assert_eq!(
                HashSet::<_>::from_iter(map.entries()?),
                model.clone().into_iter().collect()
            ),
        }
        assert_eq!(map.len()?, model.len());
        assert_eq!(map.get(&keys)?, Vec::from_iter(keys.iter().map(|key| model.get(key).copied())));
    }
    assert_eq!(sorted(map.entries()?), sorted(model));
    Ok(())
}
