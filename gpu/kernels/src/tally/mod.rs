//! Statistics of value columns of any type, for groups that have dense ids.
//!
//! A *tally* is one word for each group, which starts as zero. Each row contributes a *term* to its
//! group's word. Some terms depend on another word of the group, their *reference*, so a piece of rows
//! goes in up to three *stages*. After each stage, a kernel *settles* the references of the next.

/// An array with an element for each row of a [`Batch`], which stays in registers.
macro_rules! each {
    (|$nth:ident| $body:expr) => {
        each!(@ $nth $body; 0 1 2 3)
    };
    (@ $nth:ident $body:expr; $($index:literal)*) => {
        [$({
            let $nth: usize = $index;
            $body
        }),*]
    };
}

mod direct;
mod gather;
mod ranges;
mod results;
mod settle;
mod slices;
mod terms;
mod values;

use interwarp_gpu::__private::{Reduction, reduce};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Item, KernelArg};

pub use self::direct::*;
pub use self::gather::*;
pub use self::ranges::*;
pub use self::results::*;
pub use self::settle::*;
pub use self::slices::*;
pub use self::terms::*;
pub use self::values::*;

/// Where the words of one tally lie.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Tally {
    /// The word of the first group.
    pub start: usize,
    /// The step to that of the next.
    pub stride: u32,
    /// What it keeps.
    pub term: Term,
}

impl Tally {
    /// One that is not kept, and whose words all read as zero.
    pub const NONE: Self = Self { start: 0, stride: 0, term: Term::Count };

    /// Whether it has words.
    #[inline(always)]
    pub fn is_kept(self) -> bool {
        self.stride != 0
    }

    #[inline(always)]
    fn index(self, id: u32) -> usize {
        self.start + id as usize * self.stride as usize
    }
}

/// The words of all tallies of a call.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Words<'a> {
    /// The words.
    pub all: AtomicView<'a, u64>,
    /// How many groups there are.
    pub groups: usize,
}

impl Words<'_> {
    #[inline(always)]
    fn get(self, tally: Tally, id: u32) -> u64 {
        if tally.is_kept() { self.all.at(tally.index(id)).load(Relaxed, Device) } else { 0 }
    }

    #[inline(always)]
    fn float(self, tally: Tally, id: u32) -> f64 {
        f64::from_bits(self.get(tally, id))
    }

    /// It looks first, so that the rows of a hot group do not queue for a swap that changes nothing.
    #[inline(always)]
    fn swap(self, tally: Tally, id: u32, word: u64) -> u64 {
        if self.get(tally, id) == word {
            return word;
        }
        self.all.at(tally.index(id)).swap(word, Relaxed, Device)
    }

    #[inline(always)]
    fn set(self, tally: Tally, id: u32, word: u64) {
        self.all.at(tally.index(id)).store(word, Relaxed, Device);
    }

    #[inline(always)]
    fn add(self, tally: Tally, id: u32, op: Reduction, term: u64) {
        if term != 0 {
            assert!(tally.index(id) < self.all.len());
            // SAFETY: the word is in bounds, and the view allows atomics.
            unsafe { reduce(self.all.as_ptr().add(tally.index(id)), op, term) };
        }
    }
}
