//! Atomic operations and fences.

use interwarp_gpu::atomic::{
    AcqRel, Acquire, Addable, Atomic, Integer, LoadOrdering, Relaxed, Release, Scope, SeqCst,
    StoreOrdering, UpdateOrdering, fence,
};
use interwarp_gpu::{
    AtomicView, Item, KernelArg, Output, Shared, View, block, grid, kernel, shared,
};

/// An atomic operation. Floats lack those from `Sub` to `Xor`.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
#[allow(missing_docs, reason = "the variants are named after the library's calls")]
pub enum Op {
    Load,
    Store,
    Swap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Min,
    Max,
    CompareExchange,
}

/// Where the contested number lies, and the scope of the operations on it.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
pub enum Place {
    /// All blocks use the first cell.
    GlobalDevice,
    /// Each block uses its own cell.
    GlobalBlock,
    /// Each block uses a copy of its cell in shared memory.
    SharedDevice,
    /// Each block uses a copy of its cell in shared memory, at block scope.
    SharedBlock,
}

/// Every thread applies one operation to a cell.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Contest<'a, T: Addable> {
    /// The operation.
    pub op: Op,
    /// Its place.
    pub place: Place,
    /// One for each block.
    pub cells: AtomicView<'a, T>,
    /// Each thread's operand, which becomes the old value, and what its exchange
    /// expects, which changes only if the exchange gives the wrong verdict.
    pub operands: Output<'a, [T; 2]>,
}

#[inline(always)]
fn on_number<T: Addable + PartialEq>(
    op: Op,
    cell: Atomic<'_, T>,
    [value, expected]: [T; 2],
    (load, store, update): (impl LoadOrdering, impl StoreOrdering, impl UpdateOrdering),
    scope: Scope,
) -> [T; 2] {
    let old = match op {
        Op::Load => cell.load(load, scope),
        Op::Swap => cell.swap(value, update, scope),
        Op::Add => cell.fetch_add(value, update, scope),
        Op::Min => cell.fetch_min(value, update, scope),
        Op::Max => cell.fetch_max(value, update, scope),
        Op::CompareExchange => {
            let result = cell.compare_exchange(expected, value, update, scope);
            let (Ok(old) | Err(old)) = result;
            let is_truthful = result.is_ok() == (old == expected);
            return [old, if is_truthful { expected } else { value }];
        }
        _ => {
            cell.store(value, store, scope);
            value
        }
    };
    [old, expected]
}

#[inline(always)]
fn on_integer<T: Integer>(
    op: Op,
    cell: Atomic<'_, T>,
    [value, expected]: [T; 2],
    orders @ (_, _, update): (impl LoadOrdering, impl StoreOrdering, impl UpdateOrdering),
    scope: Scope,
) -> [T; 2] {
    let old = match op {
        Op::Sub => cell.fetch_sub(value, update, scope),
        Op::And => cell.fetch_and(value, update, scope),
        Op::Or => cell.fetch_or(value, update, scope),
        Op::Xor => cell.fetch_xor(value, update, scope),
        _ => return on_number(op, cell, [value, expected], orders, scope),
    };
    [old, expected]
}

/// Copies a block's cell, if the contest is for shared memory.
#[inline(always)]
fn stage<T: Addable>(place: Place, from: Atomic<'_, T>, to: Atomic<'_, T>) {
    block::sync();
    if block::rank() == 0 && matches!(place, Place::SharedDevice | Place::SharedBlock) {
        to.store(from.load(Relaxed, Scope::Block), Relaxed, Scope::Block);
    }
    block::sync();
}

macro_rules! contests {
    ($($name:ident, $array:ident: $type:ty, $apply:ident, $orders:expr;)*) => {$(
        shared! {
            fn $array() -> [$type; 1];
        }

        /// Holds a contest on one type.
        #[kernel]
        pub fn $name(contest: Contest<'_, $type>) {
            let Contest { op, place, cells, operands } = contest;
            let (own, copy) = (cells.at(grid::block_rank()), Shared::at($array(), 0));
            stage(place, own, copy);
            for element in operands.mine() {
                let operand = element.get();
                element.set(match place {
                    Place::GlobalDevice => $apply(op, cells.at(0), operand, $orders, Scope::Device),
                    Place::GlobalBlock => $apply(op, own, operand, $orders, Scope::Block),
                    Place::SharedDevice => $apply(op, copy, operand, $orders, Scope::Device),
                    Place::SharedBlock => $apply(op, copy, operand, $orders, Scope::Block),
                });
            }
            stage(place, copy, own);
        }
    )*};
}

// The orderings of loads, stores and updates are spread over the types.
contests! {
    contest_u32, cell_u32: u32, on_integer, (Relaxed, Relaxed, Relaxed);
    contest_i32, cell_i32: i32, on_integer, (Acquire, Release, AcqRel);
    contest_u64, cell_u64: u64, on_integer, (Acquire, Relaxed, Acquire);
    contest_i64, cell_i64: i64, on_integer, (Relaxed, Release, Release);
    contest_f32, cell_f32: f32, on_number, (Relaxed, Relaxed, Relaxed);
    contest_f64, cell_f64: f64, on_number, (Acquire, Release, AcqRel);
}

/// Each thread applies an operation to a cell of its own, with its operand as both the new and the
/// expected value. Says whether an exchange wrote.
#[kernel]
pub fn update_own_floats(
    op: Op,
    cells: AtomicView<'_, f32>,
    operands: View<'_, f32>,
    wrote: Output<'_, u32>,
) {
    for element in wrote.mine() {
        let (cell, value) = (cells.at(element.index()), operands.get(element.index()));
        match op {
            Op::Min => _ = cell.fetch_min(value, Relaxed, Scope::Device),
            Op::Max => _ = cell.fetch_max(value, Relaxed, Scope::Device),
            _ => {
                let outcome = cell.compare_exchange(value, value, Relaxed, Scope::Device);
                element.set(outcome.is_ok().into());
            }
        }
    }
}

/// How a flag publishes a payload.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
pub enum Handshake {
    /// A releasing store and an acquiring load.
    Accesses,
    /// A release fence and an acquire fence.
    Fences,
    /// Two fences that do both.
    AcqRelFences,
    /// Fences as well, and a sequentially consistent one between the flag's store
    /// and the load of the partner's.
    SeqCstFences,
}

#[inline(always)]
fn swap_messages(
    handshake: Handshake,
    [my_flag, my_payload, flag, payload]: [Atomic<'_, u32>; 4],
    scope: Scope,
) -> [u32; 2] {
    // This leaves a line in the cache that a missing acquire would go on reading.
    payload.load(Relaxed, Scope::Block);
    my_payload.store(1, Relaxed, scope);
    if handshake == Handshake::Accesses {
        my_flag.store(1, Release, scope);
        return [flag.load(Acquire, scope), payload.load(Relaxed, scope)];
    }
    match handshake {
        Handshake::Fences => fence(Release, scope),
        _ => fence(AcqRel, scope),
    }
    my_flag.store(1, Relaxed, scope);
    if handshake == Handshake::SeqCstFences {
        fence(SeqCst, scope);
    }
    let seen = flag.load(Relaxed, scope);
    match handshake {
        Handshake::Fences => fence(Acquire, scope),
        _ => fence(AcqRel, scope),
    }
    [seen, payload.load(Relaxed, scope)]
}

/// Each thread publishes a payload, and then reads the flag and the payload of
/// thread `rank ^ distance`, once. Partners in one block use block scope.
#[kernel]
pub fn exchange_messages(
    handshake: Handshake,
    distance: usize,
    words: AtomicView<'_, u32>,
    out: Output<'_, [u32; 2]>,
) {
    for element in out.mine() {
        let (me, partner) = (element.index(), element.index() ^ distance);
        let cells = [me, out.len() + me, partner, out.len() + partner];
        let cells =
            [words.at(cells[0]), words.at(cells[1]), words.at(cells[2]), words.at(cells[3])];
        element.set(if distance < block::threads() as usize {
            swap_messages(handshake, cells, Scope::Block)
        } else {
            swap_messages(handshake, cells, Scope::Device)
        });
    }
}
