//! Updates of values in place, and the read-only views.

use anyhow::Result;
use interwarp::{HashMap, HashSet, LaunchOptions, Stream};
use interwarp_test_kernels::map::{look_up, tally};
use interwarp_test_kernels::tables::Op;

use super::script::{Bits, K4V4, K8V8, K16V16, Map, Scripted, random_steps};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(150, tests![updates_race_with_all_other_calls<K4V4, K8V8, K16V16>]);
    suite.everywhere(2, tests![no_update_is_lost, launches_share_a_read_only_view]);
}

/// All threads work on the same key for three rounds. A third of the steps are updates.
fn updates_race_with_all_other_calls<C: Scripted>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 20) {
        let mut map = Map::<C>::with_slots(&case.device, 1)?;
        let keys = [C::Key::nth(0), C::Key::nth(1), C::Key::EXTREMES[0]];
        let grid = C::small_grid(case, rng.u32(2..4), rng.u32(1..3))?;
        let mut steps = Vec::from_iter(
            keys.chunks(1).flat_map(|key| random_steps(&mut rng, key, 3 * grid.threads())),
        );
        steps.iter_mut().filter(|_| rng.u8(..3) == 0).for_each(|step| step.op = Op::Update);
        C::audit(case, grid, &mut map, &steps)?;
        assert_eq!(map.len()?, map.entries()?.len());
    }
    Ok(())
}

/// One key has a tenth of the rows, and another lies in the side line.
fn no_update_is_lost(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(300, 200_000));
    let key = |_| if rng.u8(..10) == 0 { 7 } else { u64::MAX - rng.u64(..rows / 20) };
    let keys = Vec::from_iter((0..rows).map(key));
    let (mut short, mut long) = (
        HashMap::with_capacity(&case.device, keys.len())?,
        HashMap::with_capacity(&case.device, keys.len())?,
    );
    case.device.launch(tally, (case.upload(&keys)?.view(), short.view(), long.view()))?;
    let counts =
        Vec::from_iter(sorted(keys).chunk_by(u64::eq).map(|run| (run[0], run.len() as u64)));
    // The counts start from the value that a split slot stores as zero, and pass it by wrapping.
    let wrapped = Vec::from_iter(counts.iter().map(|&(key, count)| (key, count.wrapping_sub(3))));
    assert_same(&sorted(short.entries()?), &wrapped, "the short entries");
    let tripled = Vec::from_iter(counts.iter().map(|&(key, count)| (key, [count as u32; 3])));
    assert_same(&sorted(long.entries()?), &tripled, "the long entries");
    Ok(())
}

fn launches_share_a_read_only_view(case: &Case) -> Result<()> {
    let keys = [u64::EXTREMES.to_vec(), u64::sequence(0..case.size(50, 100_000))].concat();
    let (known, input) = (&keys[..keys.len() / 2], case.upload(&keys)?);
    let mut map = HashMap::with_capacity(&case.device, known.len())?;
    map.insert(known, &Vec::from_iter(known.iter().map(|&key| [!key; 2])))?;
    let mut set = HashSet::with_capacity(&case.device, known.len())?;
    set.insert(&known[1..])?;
    let (views, mut outputs) = ((map.read_only_view(), set.read_only_view()), Vec::new());
    for stream in [Stream::new(&case.device)?, Stream::new(&case.device)?] {
        let mut out = case.zeroed(keys.len())?;
        let args = (input.view(), views.0, views.1, out.output());
        outputs.push((stream.launch_with(LaunchOptions::new().blocks(2), look_up, args)?, out));
    }
    let mut expected = vec![[0; 2]; keys.len()];
    known.iter().enumerate().for_each(|(row, &key)| expected[row] = [!key, u64::from(row > 0)]);
    for (launch, out) in outputs {
        launch.wait()?;
        assert_same(&out.to_vec()?, &expected, "what was found");
    }
    Ok(())
}
