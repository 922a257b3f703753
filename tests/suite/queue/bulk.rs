//! The host's pushes and pops, alone and between kernels.

use std::cell::Cell;

use anyhow::Result;
use interwarp::{Error, Queue, Stream};
use interwarp_test_kernels::queue::{Op, Parcel, Task};

use super::audit::{Audit, Cargo, push_or_pop, run_script, step};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            batches_keep_their_order<u32, u8, Task, Parcel>,
            growing_keeps_the_order<u32, Parcel>,
            items_of_odd_sizes_survive,
            a_full_queue_keeps_what_it_held,
            no_item_is_reserved,
            empty_batches_change_nothing,
            queued_calls_run_in_order,
            clear_gives_back_the_whole_capacity<u32, Parcel>,
        ],
    );
    suite.everywhere(40, tests![batches_alternate_with_racing_kernels<u32, Task>]);
    suite.simulator(1, tests![batches_step_over_a_hole<u32, Task>]);
}

fn numbered<T: Cargo>(count: usize) -> Vec<T> {
    (0..count as u32).map(T::numbered).collect()
}

fn growing_keeps_the_order<T: Cargo>(case: &Case) -> Result<()> {
    let unit = case.size(20, 60_001);
    let (items, mut queue) = (numbered::<T>(20 * unit), Queue::with_capacity(&case.device, 0)?);
    let (mut popped, mut capacities) = (Vec::new(), Vec::new());
    for batch in items.chunks(4 * unit) {
        queue.reserve(batch.len())?;
        queue.push(batch)?;
        popped.extend(queue.pop_on_device(unit)?.to_vec()?);
        capacities.push(queue.capacity() / unit);
    }
    assert_eq!(capacities, [4, 8, 16, 16, 16]);
    assert_error!(queue.reserve(usize::MAX), Error::TooLarge { .. });
    popped.extend(queue.pop(usize::MAX)?);
    assert_same(&popped, &items, "the items");
    Ok(())
}

fn batches_keep_their_order<T: Cargo>(case: &Case) -> Result<()> {
    let unit = case.size(50, 60_001);
    let items = numbered::<T>(13 * unit);
    let mut queue = Queue::with_capacity(&case.device, 5 * unit)?;
    queue.push(&items[..unit])?;
    let mut popped = Vec::new();
    for batch in items[unit..].chunks(4 * unit) {
        queue.push(&case.upload(batch)?)?;
        assert_eq!(queue.len()?, queue.capacity());
        popped.extend(queue.pop(1)?);
        popped.extend(queue.pop(4 * unit - 1)?);
    }
    popped.extend(queue.pop(usize::MAX)?);
    assert_same(&popped, &items, "the popped items");
    assert!(queue.is_empty()?);
    Ok(())
}

fn items_of_odd_sizes_survive(case: &Case) -> Result<()> {
    fn round_trip<const BYTES: usize>(case: &Case) -> Result<()> {
        let mut queue = Queue::with_capacity(&case.device, 70)?;
        let mut items = vec![[0u8; BYTES]; 70];
        case.rng().fill(items.as_flattened_mut());
        // The second trip uses boxes that were given back.
        for _ in 0..2 {
            queue.push(&items)?;
            assert_same(&queue.pop(99)?, &items, BYTES);
            items.reverse();
        }
        Ok(())
    }
    round_trip::<0>(case)?;
    round_trip::<3>(case)?;
    round_trip::<5>(case)?;
    round_trip::<1001>(case)
}

fn a_full_queue_keeps_what_it_held(case: &Case) -> Result<()> {
    for capacity in [1, 2, 100] {
        let items = numbered::<u32>(capacity + 5);
        let mut queue = Queue::with_capacity(&case.device, capacity)?;
        queue.push(&items[..1])?;
        assert_error!(
            queue.push(&items[1..]),
            &Error::QueueFull { accepted, offered, .. }
                if (accepted, offered) == (capacity - 1, capacity + 4),
            "full"
        );
        assert_error!(queue.push(&[7]), Error::QueueFull { accepted: 0, offered: 1, .. });
        assert_eq!(queue.pop(usize::MAX)?, items[..capacity]);
    }
    Ok(())
}

fn no_item_is_reserved(case: &Case) -> Result<()> {
    let items = [0, u32::MAX, u32::MAX - 1, i32::MIN as u32, 0];
    let mut queue = Queue::with_capacity(&case.device, items.len())?;
    let alone = case.grid(u32::kernel(), 1, 1)?;
    queue.push(&items)?;
    let script = [items.map(|_| step(Op::Pop, 7)), items.map(|item| step(Op::Push, item))].concat();
    let steps = run_script(case, alone, [&queue; 2], &script, None)?;
    let outcomes: Vec<_> = steps.iter().map(|step| step.succeeded.then_some(step.item)).collect();
    assert_eq!(outcomes, items.map(Some).repeat(2));
    assert_eq!(queue.pop(9)?, items);

    let items = [0, -1, i64::MAX, i64::MAX - 1, i64::MIN];
    let mut queue = Queue::with_capacity(&case.device, items.len())?;
    queue.push(&items)?;
    assert_eq!(queue.pop(9)?, items);
    Ok(())
}

fn empty_batches_change_nothing(case: &Case) -> Result<()> {
    let mut queue = Queue::<u32>::with_capacity(&case.device, 1)?;
    queue.push(&[])?;
    assert_eq!(queue.pop(5)?, []);
    queue.push(&[4])?;
    queue.push(&[])?;
    assert_eq!(queue.pop(0)?, []);
    assert_eq!(queue.pop(5)?, [4]);
    Ok(())
}

fn queued_calls_run_in_order(case: &Case) -> Result<()> {
    let (stream, len) = (Stream::new(&case.device)?, case.size(100, 1_000_003));
    let items = random_bits::<u32>(&mut case.rng(), len);
    let (input, mut out) = (case.upload(&items)?, case.zeroed(len + 10)?);
    let mut queue = Queue::with_capacity(&case.device, len - 10)?;

    let first = queue.push_async(&stream, input.view().slice(..7))?;
    let early = queue.pop_async(&stream, out.output_slice(..3))?;
    let second = queue.push_async(&stream, input.view().slice(7..))?;
    let late = queue.pop_async(&stream, out.output_slice(3..))?;
    let nothing = queue.pop_async(&stream, out.output())?;

    assert_eq!((nothing.wait()?, late.wait()?, early.wait()?), (0, len - 10, 3));
    assert_error!(second.wait(), &Error::QueueFull { accepted, .. } if accepted == len - 14);
    first.wait()?;
    assert_same(&out.to_vec()?, &[&items[..len - 7], &[0; 17]].concat(), "the output");
    Ok(())
}

fn clear_gives_back_the_whole_capacity<T: Cargo>(case: &Case) -> Result<()> {
    let items = numbered::<T>(40);
    let mut queue = Queue::with_capacity(&case.device, 30)?;
    queue.push(&items[..20])?;
    assert_eq!(queue.pop(5)?, items[..5]);
    queue.clear()?;
    assert!(queue.is_empty()?);
    queue.push(&items[10..])?;
    assert_eq!(queue.pop(99)?, items[10..]);
    Ok(())
}

fn batches_alternate_with_racing_kernels<T: Cargo>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let capacity = case.size([2, 4, 8, 16][rng.usize(..4)], 2048);
    let grid = case.grid(T::kernel(), case.size(3, 300), case.size(rng.u32(2..8), 96))?;
    let mut audit = Audit::<T>::timed(case, capacity)?;
    for _ in 0..6 {
        audit.run(grid, case.size(8, 3), |_, _| push_or_pop(rng.u32(..5) < 3))?;
        audit.push(rng.usize(..=capacity / 2))?;
        audit.pop(rng.usize(..=capacity / 2))?;
        audit.push(rng.usize(..=capacity))?;
        audit.pop(rng.usize(..=capacity))?;
    }
    audit.close()
}

/// A frozen pop keeps its cell full while another thread takes the ring of 16
/// cells round. That thread's last pushes skip the cell, and stay in the queue.
fn batches_step_over_a_hole<T: Cargo>(case: &Case) -> Result<()> {
    let skips = Cell::new(0);
    for (cycles, first_pop) in [(11, 5), (12, 2), (13, 3), (14, 9)] {
        let ops =
            [vec![Op::Rest; 8], [Op::Push, Op::Pop].repeat(cycles), vec![Op::Push; 5]].concat();
        freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 3, |case| {
            let mut audit = Audit::<T>::timed(case, 8)?;
            audit.push(1)?;
            let grid = case.grid(T::kernel(), 1, FIRST_VICTIM + 1)?;
            audit.run(grid, ops.len(), |round, thread| match thread as u32 {
                0 => ops[round],
                FIRST_VICTIM if round == 0 => Op::Pop,
                _ => Op::Rest,
            })?;
            skips.set(skips.get() + case.counter("queue.push.retry"));
            audit.push(8)?;
            audit.pop(first_pop)?;
            audit.push(8)?;
            audit.close()
        })?;
    }
    assert_ne!(skips.get(), 0, "no push left a hole");
    Ok(())
}
