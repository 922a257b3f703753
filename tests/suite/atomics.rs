//! Scoped atomics and fences.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::Result;
use fastrand::Rng;
use interwarp::gpu::Kernel;
use interwarp::gpu::atomic::Addable;
use interwarp_test_kernels::atomics::{
    Contest, Handshake, Op, Place, contest_f32, contest_f64, contest_i32, contest_i64, contest_u32,
    contest_u64, exchange_messages, update_own_floats,
};

use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        3,
        tests![
            each_operation_is_atomic_in_each_place<u32, i32, u64, i64, f32, f64>,
            adds_at_full_occupancy_give_distinct_tickets,
            flags_publish_their_payloads,
            floats_keep_their_order_at_zeros_infinities_and_nan,
            only_f32_adds_in_global_memory_flush_subnormals,
        ],
    );
}

const OPS: [Op; 11] = {
    use Op::{Add, And, CompareExchange, Load, Max, Min, Or, Store, Sub, Swap, Xor};
    [Load, Store, Swap, Add, Sub, And, Or, Xor, Min, Max, CompareExchange]
};
const PLACES: [Place; 4] =
    [Place::GlobalDevice, Place::GlobalBlock, Place::SharedDevice, Place::SharedBlock];

trait Contested: Addable + PartialEq + Debug {
    const OPS: &[Op];

    fn kernel() -> impl for<'a> Kernel<(Contest<'a, Self>,)> + Copy;
    fn random(rng: &mut Rng) -> Self;
    /// What `op` makes of `self`. An exchange is taken to succeed.
    fn after(self, op: Op, operand: Self) -> Self;
    fn bits(self) -> u64;
}

macro_rules! integers {
    ($($type:ident: $kernel:ident),*) => {$(
        impl Contested for $type {
            const OPS: &[Op] = &OPS;

            fn kernel() -> impl for<'a> Kernel<(Contest<'a, Self>,)> + Copy {
                $kernel
            }

            fn random(rng: &mut Rng) -> Self {
                rng.$type(..)
            }

            fn after(self, op: Op, operand: Self) -> Self {
                match op {
                    Op::Load => self,
                    Op::Store | Op::Swap | Op::CompareExchange => operand,
                    Op::Add => self.wrapping_add(operand),
                    Op::Sub => self.wrapping_sub(operand),
                    Op::And => self & operand,
                    Op::Or => self | operand,
                    Op::Xor => self ^ operand,
                    Op::Min => self.min(operand),
                    Op::Max => self.max(operand),
                }
            }

            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ident: $kernel:ident),*) => {$(
        impl Contested for $type {
            const OPS: &[Op] = {
 use Op::{Add, CompareExchange, Load, Max, Min, Store, Swap};
 &[Load, Store, Swap, Add, Min, Max, CompareExchange] };

            fn kernel() -> impl for<'a> Kernel<(Contest<'a, Self>,)> + Copy {
                $kernel
            }

            fn random(rng: &mut Rng) -> Self {
                rng.$type() * 1000.0 - 400.0
            }

            fn after(self, op: Op, operand: Self) -> Self {
                match op {
                    Op::Load => self,
                    Op::Add => self + operand,
                    Op::Min => self.min(operand),
                    Op::Max => self.max(operand),
                    _ => operand,
                }
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }
        }
    )*};
}

integers!(u32: contest_u32, i32: contest_i32, u64: contest_u64, i64: contest_i64);
floats!(f32: contest_f32, f64: contest_f64);

/// Whether the changes, each from an old value to a new one, can be put in a row
/// that leads from `first` to `last`. That is Euler's condition for a path.
fn form_one_chain(first: u64, changes: &[(u64, u64)], last: u64) -> bool {
    let departures = sorted(changes.iter().map(|&(old, _)| old).chain([last]));
    let arrivals = sorted(changes.iter().map(|&(_, new)| new).chain([first]));
    let mut unreached = BTreeMap::<_, BTreeSet<_>>::new();
    for &(old, new) in changes {
        unreached.entry(old).or_default().insert(new);
    }
    let mut reached = vec![first];
    while let Some(value) = reached.pop() {
        reached.extend(unreached.remove(&value).unwrap_or_default());
    }
    departures == arrivals && unreached.is_empty()
}

/// Checks the threads of one cell, which went from `first` to `last`.
fn is_atomic<T: Contested>(
    op: Op,
    [first, last]: [T; 2],
    given: &[[T; 2]],
    got: &[[T; 2]],
) -> bool {
    if op == Op::Store {
        return given.iter().any(|&[operand, _]| operand == last);
    }
    let mut changes = Vec::new();
    for (&[operand, expected], &[old, echo]) in given.iter().zip(got) {
        if echo != expected {
            return false;
        }
        let failed = op == Op::CompareExchange && old != expected;
        changes.push((old.bits(), if failed { old } else { old.after(op, operand) }.bits()));
    }
    form_one_chain(first.bits(), &changes, last.bits())
}

fn floats_keep_their_order_at_zeros_infinities_and_nan(case: &Case) -> Result<()> {
    let edges = [0.0, f32::from_bits(1), 1.0, f32::MAX, f32::INFINITY, f32::NAN];
    let edges = Vec::from_iter(edges.into_iter().flat_map(|edge| [edge, -edge]));
    let (before, operands): (Vec<_>, Vec<_>) =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).unzip();
    for op in [Op::Min, Op::Max, Op::CompareExchange] {
        let (mut cells, given) = (case.upload(&before)?, case.upload(&operands)?);
        let mut wrote = case.zeroed(before.len())?;
        let args = (op, cells.atomic_view(), given.view(), wrote.output());
        case.device.launch(update_own_floats, args)?;
        let (after, wrote) = (cells.to_vec()?, wrote.to_vec()?);
        for (index, (&old, &operand)) in before.iter().zip(&operands).enumerate() {
            let order = operand.total_cmp(&old);
            let wins = (op == Op::Min && order.is_lt()) || (op == Op::Max && order.is_gt());
            let new = if wins && !operand.is_nan() { operand } else { old };
            assert_eq!(
                (after[index].to_bits(), wrote[index] == 1),
                (new.to_bits(), op == Op::CompareExchange && order.is_eq()),
                "{op:?} of {old} and {operand}"
            );
        }
    }
    Ok(())
}

fn each_operation_is_atomic_in_each_place<T: Contested>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let grid = case.grid(T::kernel(), case.size(3, 24), case.size(40, 200))?;
    for (&op, place) in T::OPS.iter().flat_map(|op| PLACES.map(|place| (op, place))) {
        // Exchanges draw from a few values, so that many succeed.
        let pool = if op == Op::CompareExchange { 4 } else { 4096 };
        let pool: Vec<_> = (0..pool).map(|_| T::random(&mut rng)).collect();
        let mut draw = || pool[rng.usize(..pool.len())];
        let before: Vec<_> = (0..grid.blocks()).map(|_| draw()).collect();
        let given: Vec<_> = (0..grid.threads()).map(|_| [draw(), draw()]).collect();

        let (mut cells, mut operands) = (case.upload(&before)?, case.upload(&given)?);
        let contest =
            Contest { op, place, cells: cells.atomic_view(), operands: operands.output() };
        case.device.launch_with(exactly(grid), T::kernel(), (contest,))?;

        let (after, got) = (cells.to_vec()?, operands.to_vec()?);
        let rivals =
            if place == Place::GlobalDevice { grid.threads() } else { block_threads(grid) };
        for (cell, (given, got)) in given.chunks(rivals).zip(got.chunks(rivals)).enumerate() {
            let ends = [before[cell], after[cell]];
            assert!(is_atomic(op, ends, given, got), "{op:?} at {place:?}, on cell {cell}");
        }
        let used = grid.threads() / rivals;
        assert_eq!(after[used..], before[used..], "{op:?} changed another cell");
    }
    Ok(())
}

fn adds_at_full_occupancy_give_distinct_tickets(case: &Case) -> Result<()> {
    let grid = case.full_grid(contest_u64)?;
    // The count carries into the high word on the way.
    let tickets = u64::from(u32::MAX) - 100..u64::from(u32::MAX) - 100 + 2 * grid.threads() as u64;
    let mut cells = case.upload(&vec![tickets.start; grid.blocks()])?;
    let mut ones = case.upload(&vec![[1, 0]; 2 * grid.threads()])?;
    let (op, place) = (Op::Add, Place::GlobalDevice);
    let contest = Contest { op, place, cells: cells.atomic_view(), operands: ones.output() };
    case.device.launch_with(exactly(grid), contest_u64, (contest,))?;
    assert_eq!(cells.to_vec()?[0], tickets.end);
    let olds = sorted(ones.to_vec()?.into_iter().map(|[old, _]| old));
    assert_same(&olds, &Vec::from_iter(tickets), "the tickets");
    Ok(())
}

/// The bits of a cell that held `before`, once one thread has added `operand` to it.
fn sum_bits<T: Contested>(case: &Case, place: Place, [before, operand]: [T; 2]) -> Result<u64> {
    let (mut cells, mut operands) = (case.upload(&[before])?, case.upload(&[[operand; 2]])?);
    let contest =
        Contest { op: Op::Add, place, cells: cells.atomic_view(), operands: operands.output() };
    case.device.launch_with(exactly(case.grid(T::kernel(), 1, 1)?), T::kernel(), (contest,))?;
    Ok(cells.to_vec()?[0].bits())
}

fn only_f32_adds_in_global_memory_flush_subnormals(case: &Case) -> Result<()> {
    // In units of the least normal number: a cell, an operand, their sum, and their flushed sum.
    let sums: [[f32; 4]; 7] = [
        [0.0, 0.5, 0.5, 0.0],
        [0.5, 1.0, 1.5, 1.0],
        [0.5, 0.5, 1.0, 0.0],
        [1.5, -1.0, 0.5, 0.0],
        [-1.5, 1.0, -0.5, -0.0],
        [-0.5, -0.25, -0.75, -0.0],
        [1.0, 1.0, 2.0, 2.0],
    ];
    for (place, units) in PLACES.into_iter().flat_map(|place| sums.map(|units| (place, units))) {
        let is_global = matches!(place, Place::GlobalDevice | Place::GlobalBlock);
        let [cell, operand, sum, flushed] = units.map(|unit| unit * f32::MIN_POSITIVE);
        let expected = if is_global { flushed } else { sum };
        assert_eq!(sum_bits(case, place, [cell, operand])?, expected.bits(), "{place:?} {units:?}");

        let [cell, operand, sum, _] = units.map(|unit| f64::from(unit) * f64::MIN_POSITIVE);
        assert_eq!(sum_bits(case, place, [cell, operand])?, sum.bits(), "{place:?} {units:?}");
    }
    Ok(())
}

/// The simulator keeps every access in order, so only a GPU can show a missing fence.
fn flags_publish_their_payloads(case: &Case) -> Result<()> {
    use Handshake::{Accesses, AcqRelFences, Fences, SeqCstFences};
    let grid = case.grid(exchange_messages, case.size(4, 512), 128)?;
    let len = grid.threads() * case.size(1, 8);
    for handshake in [Accesses, Fences, AcqRelFences, SeqCstFences] {
        // Partners are in one warp, in one block, and in two blocks.
        for distance in [1, 64, 128] {
            let (mut words, mut out) = (case.zeroed(2 * len)?, case.zeroed(len)?);
            let args = (handshake, distance, words.atomic_view(), out.output());
            case.device.launch_with(exactly(grid), exchange_messages, args)?;

            let (seen, what) = (out.to_vec()?, (handshake, distance));
            assert!(!seen.contains(&[1, 0]), "a flag came before its payload: {what:?}");
            assert!(seen.contains(&[1, 1]), "no flag was ever seen: {what:?}");
            let both_missed = (0..len).any(|n| seen[n][0] == 0 && seen[n ^ distance][0] == 0);
            assert!(!(handshake == SeqCstFences && both_missed), "a load passed a store: {what:?}");
        }
    }
    Ok(())
}
