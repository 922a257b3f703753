//! Stops a thread at each step of a call, and sees what the others can still do.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use interwarp::Error;
use interwarp_test_kernels::tables::Op;

use super::script::{Bits, K4V4, K8V0, K8V8, K16V16, Map, OPS, Scripted, Steps, step};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.simulator(
        1,
        tests![
            a_frozen_call_blocks_only_what_the_docs_say<K4V4, K8V0, K8V8, K16V16>,
            a_frozen_insert_blocks_no_colliding_key<K4V4, K8V8, K16V16>,
            a_frozen_writer_makes_the_next_give_up,
        ],
    );
}

/// Whether one CAS writes an entry of this class.
fn is_short<C: Scripted>(case: &Case) -> bool {
    size_of::<(C::Key, C::Value)>() <= if case.baseline { 8 } else { 16 }
}

/// The victim runs `victim`. A lane of its own warp and a thread of another warp
/// let it go first, and then each run `rounds` of `others`.
fn plan<C: Scripted>(
    case: &Case,
    victim: &Steps<C>,
    rounds: usize,
    others: impl Fn(&mut Rng, usize) -> (Op, C::Key),
) -> Steps<C> {
    let (mut rng, threads) = (case.rng(), FIRST_VICTIM as usize + 2);
    let head_start = 3 * victim.len();
    let mut plan = |round: usize, thread: usize| match round.checked_sub(head_start) {
        _ if thread == threads - 2 && round < victim.len() => victim[round],
        Some(round) if thread == 0 || thread == threads - 1 => {
            let (op, key) = others(&mut rng, round);
            step(op, key, C::Value::awkward(&mut rng))
        }
        _ => step(Op::Rest, C::Key::of(0), C::Value::of(0)),
    };
    (0..(head_start + rounds) * threads)
        .map(|index| plan(index / threads, index % threads))
        .collect()
}

fn sweep<C: Scripted>(case: &Case, steps: &Steps<C>) -> Result<()> {
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 1, |case| {
        let mut map = Map::<C>::with_slots(&case.device, 1)?;
        C::audit(case, C::small_grid(case, 1, FIRST_VICTIM + 2)?, &mut map, steps)
    })
}

fn a_frozen_call_blocks_only_what_the_docs_say<C: Scripted>(case: &Case) -> Result<()> {
    let never_wait = [Op::Get, Op::Contains, Op::Remove, Op::Get];
    let ops = if is_short::<C>(case) { &OPS[2..] } else { &never_wait };
    for key in [C::Key::nth(0), C::Key::EXTREMES[0]] {
        let values = [C::Value::nth(0), C::Value::EXTREMES[0], C::Value::of(0)];
        let victim = [Op::Insert, Op::Assign, Op::Remove].into_iter().zip(values);
        let victim = victim.map(|(op, value)| step(op, key, value)).collect();
        sweep::<C>(case, &plan::<C>(case, &victim, ops.len(), |_, round| (ops[round], key)))?;
    }
    Ok(())
}

/// The others offer more keys than the smallest map has slots, so they meet the victim's.
fn a_frozen_insert_blocks_no_colliding_key<C: Scripted>(case: &Case) -> Result<()> {
    let rounds = Map::<C>::with_slots(&case.device, 1)?.slots() / 2 + 1;
    let victim = vec![step(Op::Insert, C::Key::nth(0), C::Value::nth(0))];
    sweep::<C>(
        case,
        &plan::<C>(case, &victim, rounds, |rng, _| (Op::Insert, C::Key::of(rng.u64(..)))),
    )
}

fn a_frozen_writer_makes_the_next_give_up(case: &Case) -> Result<()> {
    fn expiries<C: Scripted>(case: &Case, key: C::Key) -> Result<usize> {
        let victim = [Op::Insert, Op::Assign].map(|op| step(op, key, C::Value::nth(op as usize)));
        let steps = plan::<C>(case, &victim.to_vec(), 1, |_, _| (Op::Assign, key));
        let expiries = Cell::new(0);
        freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 1, |case| {
            let mut map = Map::<C>::with_slots(&case.device, 1)?;
            map.set_deadline(Some(Duration::from_micros(200)));
            let grid = C::small_grid(case, 1, FIRST_VICTIM + 2)?;
            let Err(error) = C::run(case, grid, &mut map, &steps) else { return Ok(()) };
            assert_error!(
                Err::<(), _>(error.downcast::<Error>()?),
                Error::Deadline { .. },
                "map's key"
            );
            assert_error!(map.check(), Error::Deadline { .. });
            assert_error!(map.len(), Error::Poisoned);
            map.clear()?;
            assert_eq!(map.insert(&[key], &[C::Value::of(1)])?.new_keys(), 1);
            expiries.set(expiries.get() + 1);
            Ok(())
        })?;
        Ok(expiries.get())
    }
    assert!(expiries::<K16V16>(case, [1, 2])? > 0);
    assert_eq!(expiries::<K8V8>(case, 1)? > 0, case.baseline);
    assert_eq!(expiries::<K8V8>(case, u64::MAX)? > 0, case.baseline);
    Ok(())
}
