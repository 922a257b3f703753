//! Random programs, against the standard library's collections and iterators.

use std::collections::VecDeque;

use anyhow::{Result, anyhow};
use interwarp::{Error, Queue};
use interwarp_test_kernels::queue::{self as queue_kernels, Task};
use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use crate::harness::{Case, Suite};
use crate::queue::{self, Cargo};
use crate::reduce::{passes, predicates};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            a_queue_acts_like_a_vec_deque<u32, Task>,
            reductions_act_like_iterators,
        ],
    );
}

fn for_all<S: Strategy>(
    case: &Case,
    inputs: S,
    test: impl Fn(S::Value) -> Result<()>,
) -> Result<()> {
    let config = Config {
        cases: case.size(64, 16),
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(case.seed),
        max_shrink_iters: 200,
        ..Config::default()
    };
    let test = |input| test(input).map_err(|error| TestCaseError::fail(format!("{error:#}")));
    TestRunner::new(config).run(&inputs, test).map_err(|error| anyhow!("{error}"))
}

#[derive(Clone, Debug)]
enum QueueCall {
    Push(u32),
    Pop(usize),
    /// One thread pushes for each true, and pops for each false.
    Kernel(Vec<bool>),
    Clear,
}

fn a_queue_acts_like_a_vec_deque<T: Cargo>(case: &Case) -> Result<()> {
    use queue_kernels::Op;
    let call = prop_oneof![
        4 => (0..24u32).prop_map(QueueCall::Push),
        4 => (0..24usize).prop_map(QueueCall::Pop),
        4 => vec(any::<bool>(), 0..24).prop_map(QueueCall::Kernel),
        1 => Just(QueueCall::Clear),
    ];
    let alone = case.grid(T::kernel(), 1, 1)?;
    for_all(case, (0..20usize, vec(call, 0..16)), |(capacity, calls)| {
        let (mut queue, mut model) =
            (Queue::with_capacity(&case.device, capacity)?, VecDeque::new());
        for (first, call) in (0..).step_by(24).zip(calls) {
            match call {
                QueueCall::Push(count) => {
                    let items: Vec<_> = (first..first + count).map(T::numbered).collect();
                    let accepted = match queue.push(&items) {
                        Err(Error::QueueFull { accepted, .. }) => accepted,
                        result => result.map(|()| items.len())?,
                    };
                    assert_eq!(accepted, items.len().min(capacity - model.len()));
                    model.extend(&items[..accepted]);
                }
                QueueCall::Pop(limit) => {
                    let expected: Vec<T> = model.drain(..limit.min(model.len())).collect();
                    assert_eq!(queue.pop(limit)?, expected);
                }
                QueueCall::Kernel(pushes) => {
                    let op = |push| if push { Op::Push } else { Op::Pop };
                    let plan = |(n, push)| queue::step(op(push), T::numbered(n));
                    let steps: Vec<_> = (first..).zip(pushes).map(plan).collect();
                    for step in queue::run_script(case, alone, [&queue; 2], &steps, None)? {
                        let moved = step.succeeded.then_some(step.item);
                        if step.op == Op::Pop {
                            assert_eq!(moved, model.pop_front());
                        } else {
                            assert_eq!(step.succeeded, model.len() < capacity);
                            model.extend(moved);
                        }
                    }
                }
                QueueCall::Clear => {
                    queue.clear()?;
                    model.clear();
                }
            }
            assert_eq!(queue.len()?, model.len());
        }
        assert_eq!(queue.pop(usize::MAX)?, Vec::from(model));
        Ok(())
    })
}

fn reductions_act_like_iterators(case: &Case) -> Result<()> {
    let device = &case.device;
    let value = || prop_oneof![9 => -3..3, 1 => any::<i32>()];
    let inputs = (vec(value(), 4..900), 0..4usize, 1..70usize, value(), 0..6usize);
    for_all(case, inputs, |(values, start, block_len, operand, which)| {
        let (buffer, predicate) = (case.upload(&values)?, predicates(operand)[which]);
        let (view, values) = (buffer.view().slice(start..), &values[start..]);
        let passes = |&value: &i32| passes(predicate, value);
        assert_eq!(device.sum(view)?, values.iter().map(|&value| i64::from(value)).sum::<i64>());
        assert_eq!(device.min(view)?, values.iter().copied().min());
        assert_eq!(device.max(view)?, values.iter().copied().max());
        assert_eq!(device.count(view, predicate)?, values.iter().copied().filter(passes).count());
        let all: Vec<_> = values.chunks(block_len).map(|block| block.iter().all(passes)).collect();
        let any: Vec<_> = values.chunks(block_len).map(|block| block.iter().any(passes)).collect();
        assert_eq!(device.vote_all(view, block_len, predicate)?, all);
        assert_eq!(device.vote_any(view, block_len, predicate)?, any);
        Ok(())
    })
}
