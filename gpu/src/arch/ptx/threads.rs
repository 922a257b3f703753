//! Indices, time, barriers and warp instructions.
//!
//! A compiler may copy an `asm!` block into both arms of a branch. That is
//! harmless here: barriers are the unaligned kind, every warp instruction names
//! its mask, and a copied `activemask` only yields smaller groups.
//!
//! `barrier.red` must not be used. When a warp meets at two copies of it, ptxas
//! 13.0 delivers the result to one copy's register in all lanes.

use core::arch::asm;

use bytemuck::{Pod, cast};

// Unlike `asm!`, the compiler can lift these out of a loop, and knows their ranges.
macro_rules! vectors {
    ($($name:ident $($axis:ident)*,)*) => {$(
        #[inline(always)]
        pub fn $name() -> [u32; 3] {
            // SAFETY: each reads a register that is constant for the thread.
            unsafe { [$(core::arch::nvptx::$axis() as u32),*] }
        }
    )*};
}

vectors! {
    thread_index _thread_idx_x _thread_idx_y _thread_idx_z,
    block_index _block_idx_x _block_idx_y _block_idx_z,
    block_size _block_dim_x _block_dim_y _block_dim_z,
    grid_size _grid_dim_x _grid_dim_y _grid_dim_z,
}

#[inline(always)]
pub fn lane() -> u32 {
    let value;
    // SAFETY: it reads a register that is constant for the thread.
    unsafe { asm!("mov.u32 {}, %laneid;", out(reg32) value, options(pure, nomem, nostack)) };
    value
}

#[inline(always)]
pub fn multiprocessor() -> u32 {
    let value;
    // SAFETY: it reads a register, which preemption can change.
    unsafe { asm!("mov.u32 {}, %smid;", out(reg32) value, options(nomem, nostack)) };
    value
}

/// Nanoseconds since some moment.
#[inline(always)]
pub fn clock() -> u64 {
    let value;
    // SAFETY: it reads a register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) value, options(nostack)) };
    value
}

/// Sleeps for anything from no time to twice this, and for a millisecond at most.
#[inline(always)]
pub fn sleep(nanoseconds: u32) {
    // SAFETY: it touches no memory.
    unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) }
}

/// Calls `turn` with each number below `count`, which is a constant of at most 32.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn unrolled(count: usize, mut turn: impl FnMut(usize)) {
    macro_rules! turns {
        ($($number:literal)*) => {$(
            if $number < count {
                turn($number);
            }
        )*};
    }
    turns!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
}

/// Returns `index`. A loop whose counter passes through it at each turn stays rolled.
#[inline(always)]
pub fn rolled(mut index: u32) -> u32 {
    // SAFETY: it is only a hint to the assembler.
    unsafe {
        asm!(".pragma \"nounroll\";", "mov.b32 {0}, {0};", inout(reg32) index, options(nomem, nostack))
    };
    index
}

/// Returns `value`. What is worked out from the result stays where it is used, where the compiler
/// would lift it out of the loops around, and so keep it in registers all through them.
#[inline(always)]
pub fn in_place<T: Pod>(value: T) -> T {
    // SAFETY: it touches only a register.
    unsafe {
        if size_of::<T>() == 4 {
            let mut word: u32 = cast(value);
            asm!("mov.b32 {0}, {0};", inout(reg32) word, options(nomem, nostack));
            cast(word)
        } else {
            let mut word: u64 = cast(value);
            asm!("mov.b64 {0}, {0};", inout(reg64) word, options(nomem, nostack));
            cast(word)
        }
    }
}

/// Runs one instruction that exchanges registers between threads.
macro_rules! exchange {
    ($template:literal $(, $reg:ident $input:expr)*) => {{
        let result: u32;
        // SAFETY: it touches only registers. Misuse can hang or give a wrong
        // number, but corrupts no memory.
        unsafe { asm!($template, out(reg32) result, $(in($reg) $input,)* options(nostack)) };
        result
    }};
}

#[inline(always)]
pub fn barrier() {
    // SAFETY: a barrier touches no memory.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

#[inline(always)]
pub fn warp_sync(mask: u32) {
    // SAFETY: a barrier touches no memory.
    unsafe { asm!("bar.warp.sync {};", in(reg32) mask, options(nostack)) }
}

#[inline(always)]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    exchange!(
        "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}",
        reg32 u32::from(vote), reg32 mask
    )
}

#[inline(always)]
pub fn match_any(mask: u32, key: u64) -> u32 {
    exchange!("match.any.sync.b64 {}, {}, {};", reg64 key, reg32 mask)
}

#[inline(always)]
pub fn shuffle(mask: u32, value: u32, lane: u32) -> u32 {
    exchange!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", reg32 value, reg32 lane, reg32 mask)
}

/// The value of the lane that is lower by `distance`, or this lane's own if there is none.
#[inline(always)]
pub fn shuffle_up(mask: u32, value: u32, distance: u32) -> u32 {
    exchange!("shfl.sync.up.b32 {}, {}, {}, 0, {};", reg32 value, reg32 distance, reg32 mask)
}

/// The lanes of a whole warp that have this lane's `byte`. With many distinct bytes, eight votes are
/// much faster than `match.any`.
#[inline(always)]
pub fn match_byte(byte: u32) -> u32 {
    let peers;
    macro_rules! votes {
        ($($bit:literal)*) => {
            asm!("{{ .reg .pred p; .reg .b32 b; mov.b32 {0}, -1;",
                $(concat!("and.b32 b, {1}, ", $bit, "; setp.ne.u32 p, b, 0; \
                    vote.sync.ballot.b32 b, p, -1; @!p not.b32 b, b; and.b32 {0}, {0}, b;"),)*
                "}}", out(reg32) peers, in(reg32) byte, options(nostack))
        };
    }
    // SAFETY: it touches only registers.
    unsafe { votes!(1 2 4 8 16 32 64 128) };
    peers
}

/// Needs [`super::sm90`].
#[inline(always)]
pub fn warp_sum(mask: u32, value: u32) -> u32 {
    exchange!("redux.sync.add.u32 {}, {}, {};", reg32 value, reg32 mask)
}

/// The lanes that are here now with the same `key`. The two instructions share
/// a block so that no branch can come between them.
#[inline(always)]
pub fn converge(key: u64) -> u32 {
    exchange!(
        "{{ .reg .b32 m; activemask.b32 m; match.any.sync.b64 {0}, {1}, m; }}",
        reg64 key
    )
}
