//! Runs scripts on deques, each of which one team owns.

use interwarp_gpu::queue::{Team, WholeBlock};
use interwarp_gpu::scheduler::DequesView;
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{Item, Output, block, grid, kernel};

use crate::queue::Task;

/// What a team does in one round.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
#[allow(missing_docs, reason = "each is named after its call")]
pub enum Call {
    Push,
    Pop,
    Steal,
    StealHalf,
    /// Tries to own the victim's deque, and lets it go.
    Own,
}

/// One thread's part in a call, and afterwards its outcome.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Move {
    /// The call, on which the whole team agrees.
    pub call: Call,
    /// Whether the thread offers its item to a push, or makes a steal of its own.
    pub takes_part: bool,
    /// Whether a push or a claim succeeded, or an item came out.
    pub succeeded: bool,
    /// The deque to steal from.
    pub victim: u32,
    /// The item.
    pub item: Task,
}

#[inline(always)]
fn run(deques: DequesView<'_, Task>, moves: Output<'_, Move>, team: impl Team, index: usize) {
    let Some(mut owner) = deques.owner(index, team) else { return };
    for element in moves.mine() {
        let step = element.get();
        let thief = deques.thief(step.victim as usize);
        let item = match step.call {
            Call::Push => owner.push(step.takes_part.then_some(step.item)).ok().map(|()| step.item),
            Call::Pop => owner.pop(),
            Call::Steal if step.takes_part => thief.steal(),
            Call::Steal => None,
            Call::StealHalf => thief.steal_half(team),
            Call::Own => deques.owner(step.victim as usize, team).map(|_| step.item),
        };
        element.set(Move { succeeded: item.is_some(), item: item.unwrap_or(step.item), ..step });
    }
}

/// Thread `r` of `n` makes moves `r`, `r + n` and so on. Each block owns a deque, or else each warp.
#[kernel]
pub fn deque_moves(deques: DequesView<'_, Task>, moves: Output<'_, Move>, by_blocks: u32) {
    if by_blocks != 0 {
        run(deques, moves, WholeBlock, grid::block_rank());
    } else {
        let warps = block::threads().div_ceil(32) as usize;
        run(deques, moves, Lanes::warp(), grid::block_rank() * warps + block::rank() as usize / 32);
    }
}
