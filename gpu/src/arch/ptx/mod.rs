//! The GPU twin.

mod atomic;
mod failure;
mod floats;
mod macros;
mod memory;
mod print;
mod racy;
mod threads;

pub use atomic::{
    cas_wide, fence, load_128, load_pair, load_wide, reduce, reduce_and, store_128,
    store_exclusive, store_pair,
};
pub use failure::{on_panic, out_of_bounds, trap};
pub use floats::approximate;
pub use memory::{
    block_word, copy, dynamic_shared, prefetch, read, read_constant, read_once, read_shared,
    set_block_word, shared_anchor, store_for_host, write, write_shared,
};
pub use print::print_line;
pub use racy::{read_racy, write_racy};
pub use threads::*;

/// Whether even the unchecked accessors check their indices.
pub const CHECKS_ALL_INDICES: bool = false;

/// Whether `redux` and 128-bit atomics exist.
#[inline(always)]
pub fn sm90() -> bool {
    cfg!(any(target_feature = "sm_90", target_feature = "compute_90"))
}

/// Whether a failure is running this thread's destructors. Only the simulator runs them.
#[inline(always)]
pub fn is_unwinding() -> bool {
    false
}

/// Counts an event on the simulator, and costs nothing here.
#[inline(always)]
pub fn count(_event: &'static str) {}
