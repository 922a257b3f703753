//! Atomics and fences with an explicit ordering and scope.
//!
//! A release pairs with an acquire that reads its value, if each one's
//! [`Scope`] contains the other thread. An ordering that an operation cannot
//! have, such as a releasing load, does not compile.
//!
//! ```
//! use interwarp_gpu::AtomicView;
//! use interwarp_gpu::atomic::{Acquire, Relaxed, Release, Scope::Device};
//!
//! fn send(words: AtomicView<'_, u32>, message: u32) {
//!     words.at(1).store(message, Relaxed, Device);
//!     words.at(0).store(1, Release, Device);
//! }
//!
//! fn receive(words: AtomicView<'_, u32>) -> Option<u32> {
//!     let sent = words.at(0).load(Acquire, Device) == 1;
//!     sent.then(|| words.at(1).load(Relaxed, Device))
//! }
//! ```

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, cast};

pub use crate::arch::Scope;
use crate::arch::{self, Order, Qualifiers, Reduction, Space, Word};
use crate::item::{from_bits, to_bits};

mod sealed {
    pub trait Ordering: Copy {
        const ORDER: crate::arch::Order;
    }

    pub trait Scalar: bytemuck::Pod {
        type Word: crate::arch::Word;
        const SIGNED: bool;
        const FLOAT: bool;

        fn holds_nan(value: Self) -> bool;
    }
}

/// [`Relaxed`] or [`Acquire`].
pub trait LoadOrdering: sealed::Ordering {}
/// [`Relaxed`] or [`Release`].
pub trait StoreOrdering: sealed::Ordering {}
/// [`Relaxed`], [`Acquire`], [`Release`] or [`AcqRel`].
pub trait UpdateOrdering: sealed::Ordering {}
/// [`Acquire`], [`Release`], [`AcqRel`] or [`SeqCst`].
pub trait FenceOrdering: sealed::Ordering {}

macro_rules! orderings {
    ($($(#[$doc:meta])* $name:ident: $($kind:ident)*;)*) => {$(
        $(#[$doc])*
        ///
        /// The [module](self) has an example of orderings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name;

        impl sealed::Ordering for $name {
            const ORDER: Order = Order::$name;
        }
        $(impl $kind for $name {})*
    )*};
}

orderings! {
    /// Atomic, but orders no other access.
    Relaxed: LoadOrdering StoreOrdering UpdateOrdering;
    /// Later accesses see all that preceded the release whose value this reads.
    Acquire: LoadOrdering UpdateOrdering FenceOrdering;
    /// Publishes earlier accesses to an acquire that reads this value.
    Release: StoreOrdering UpdateOrdering FenceOrdering;
    /// Both [`Acquire`] and [`Release`].
    AcqRel: UpdateOrdering FenceOrdering;
    /// [`AcqRel`], and also keeps a store before a later load of another address.
    SeqCst: FenceOrdering;
}

/// A 32- or 64-bit integer or float. The [module](self) has an example.
pub trait Addable: Pod + sealed::Scalar {}
/// A 32- or 64-bit integer, which has the further operations of [`Atomic`].
pub trait Integer: Addable + Eq {}

macro_rules! scalars {
    ($($type:ty: $word:ty, $signed:literal, $float:literal $(, $integer:ident)?;)*) => {$(
        impl sealed::Scalar for $type {
            type Word = $word;
            const SIGNED: bool = $signed;
            const FLOAT: bool = $float;

            #[inline(always)]
            fn holds_nan(value: Self) -> bool {
                value.partial_cmp(&value).is_none()
            }
        }
        impl Addable for $type {}
        $(impl $integer for $type {})?
    )*};
}

scalars! {
    u32: u32, false, false, Integer;
    i32: u32, true, false, Integer;
    u64: u64, false, false, Integer;
    i64: u64, true, false, Integer;
    f32: u32, true, true;
    f64: u64, true, true;
}

/// Orders this thread's accesses, as its ordering says, for the threads in `scope`.
///
/// ```
/// use interwarp_gpu::atomic::{Atomic, Relaxed, Release, Scope::Device, fence};
/// fn publish_twice(a: Atomic<'_, u32>, b: Atomic<'_, u32>) {
///     fence(Release, Device);
///     a.store(1, Relaxed, Device);
///     b.store(1, Relaxed, Device);
/// }
/// ```
#[inline(always)]
pub fn fence<O: FenceOrdering>(_order: O, scope: Scope) {
    arch::fence(O::ORDER, scope);
}

/// One number in global or shared memory. Every operation is wait-free, except
/// that the card runs 64-bit and float updates of shared memory as CAS loops.
///
/// It comes from [`AtomicView::at`](crate::AtomicView::at) or
/// [`Shared::at`](crate::Shared::at); the [module](self) has an example.
#[derive(Clone, Copy)]
pub struct Atomic<'a, T> {
    at: *mut T,
    space: Space,
    _memory: PhantomData<&'a T>,
}

impl<T> fmt::Debug for Atomic<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Atomic").field(&self.at).finish()
    }
}

impl<T: Addable> Atomic<'_, T> {
    /// # Safety
    ///
    /// `at` is aligned, lies in `space`, and stays valid for the lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(at: *mut T, space: Space) -> Self {
        Self { at, space, _memory: PhantomData }
    }

    #[inline(always)]
    fn word(self) -> *mut T::Word {
        self.at.cast()
    }

    #[inline(always)]
    fn qualifiers<O: sealed::Ordering>(self, _order: O, scope: Scope) -> Qualifiers {
        Qualifiers(O::ORDER, scope, self.space)
    }

    /// Tells this number apart from all others that the block can reach.
    #[inline(always)]
    pub(crate) fn id(self) -> u64 {
        self.at.addr() as u64
    }

    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn load<O: LoadOrdering>(self, order: O, scope: Scope) -> T {
        // SAFETY: `new` vouches for the address.
        cast(unsafe { Word::load(self.word(), self.qualifiers(order, scope)) })
    }

    /// Writes the value.
    #[inline(always)]
    #[track_caller]
    pub fn store<O: StoreOrdering>(self, value: T, order: O, scope: Scope) {
        // SAFETY: `new` vouches for the address.
        unsafe { Word::store(self.word(), cast(value), self.qualifiers(order, scope)) }
    }

    /// Writes the value, and returns the old one.
    #[inline(always)]
    #[track_caller]
    pub fn swap<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        // SAFETY: `new` vouches for the address.
        cast(unsafe { Word::swap(self.word(), cast(value), self.qualifiers(order, scope)) })
    }

    /// Adds, and returns the old value. Integers wrap. In global memory the card
    /// flushes subnormal `f32` operands and results to zero.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        let (at, value, how) = (self.word(), cast(value), self.qualifiers(order, scope));
        // SAFETY: `new` vouches for the address.
        cast(unsafe {
            if T::FLOAT { Word::add_float(at, value, how) } else { Word::add(at, value, how) }
        })
    }

    /// Writes `new` if the value is `expected`. Returns the old value, as `Ok`
    /// if it wrote. It never fails spuriously. Floats are compared by their bits.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange<O: UpdateOrdering>(
        self,
        expected: T,
        new: T,
        order: O,
        scope: Scope,
    ) -> Result<T, T> {
        let how = self.qualifiers(order, scope);
        // SAFETY: `new` vouches for the address.
        let old: T = cast(unsafe { Word::cas(self.word(), cast(expected), cast(new), how) });
        if to_bits(old) == to_bits(expected) { Ok(old) } else { Err(old) }
    }

    /// Keeps the smaller value, and returns the old one.
    ///
    /// Floats are ordered as by `total_cmp`, so -0.0 is below 0.0, and a NaN in memory lies beyond
    /// the infinity of its sign. A `value` that is NaN changes nothing.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_min<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        self.keep_extreme(true, value, self.qualifiers(order, scope))
    }

    /// Keeps the larger value, and returns the old one. It treats floats as [`Self::fetch_min`] does.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_max<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        self.keep_extreme(false, value, self.qualifiers(order, scope))
    }

    /// Against a float without a sign, the bits of any float compare as signed integers. Against one
    /// with a sign, they compare as unsigned ones, in reverse. So either takes one instruction.
    #[inline(always)]
    #[track_caller]
    fn keep_extreme(self, is_least: bool, value: T, how: Qualifiers) -> T {
        let (bits, sign) = (to_bits(value), 1 << (size_of::<T>() * 8 - 1));
        let (is_least, is_signed, value) = if T::holds_nan(value) {
            (false, false, T::zeroed())
        } else if T::FLOAT && bits & sign != 0 {
            (!is_least, false, value)
        } else {
            (is_least, T::SIGNED, value)
        };
        let (at, value) = (self.word(), cast(value));
        // SAFETY: `new` vouches for the address.
        cast(unsafe {
            match (is_least, is_signed) {
                (true, true) => Word::min_signed(at, value, how),
                (true, false) => Word::min_unsigned(at, value, how),
                (false, true) => Word::max_signed(at, value, how),
                (false, false) => Word::max_unsigned(at, value, how),
            }
        })
    }
}

impl<T: Integer> Atomic<'_, T> {
    /// Subtracts, wrapping, and returns the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        let negated = to_bits(value).wrapping_neg();
        self.fetch_add(from_bits(negated), order, scope)
    }

    /// Bitwise and. Returns the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_and<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        // SAFETY: `new` vouches for the address.
        cast(unsafe { Word::and(self.word(), cast(value), self.qualifiers(order, scope)) })
    }

    /// Bitwise or. Returns the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_or<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        // SAFETY: `new` vouches for the address.
        cast(unsafe { Word::or(self.word(), cast(value), self.qualifiers(order, scope)) })
    }

    /// Bitwise exclusive or. Returns the old value.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_xor<O: UpdateOrdering>(self, value: T, order: O, scope: Scope) -> T {
        // SAFETY: `new` vouches for the address.
        cast(unsafe { Word::xor(self.word(), cast(value), self.qualifiers(order, scope)) })
    }
}

/// For words of global memory alone. An update with no result is relaxed, at device scope. Unlike
/// a `fetch_` whose result is unused, it sends nothing back.
impl Atomic<'_, u64> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn add(self, value: u64) {
        // SAFETY: `new` vouches for the address.
        unsafe { arch::reduce(self.at, Reduction::Add, value) }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn raise_to(self, value: u64) {
        // SAFETY: `new` vouches for the address.
        unsafe { arch::reduce(self.at, Reduction::Max, value) }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn keep_bits(self, mask: u64) {
        // SAFETY: `new` vouches for the address.
        unsafe { arch::reduce_and(self.at, mask) }
    }

    /// Loads this word and the next in one instruction. Each is atomic on its own.
    ///
    /// # Safety
    ///
    /// This word is aligned to 16 bytes, and the next is valid too.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn load_with_next<O: LoadOrdering>(self, order: O, scope: Scope) -> [u64; 2] {
        // SAFETY: the caller vouches for the address.
        unsafe { arch::load_pair(self.at, self.qualifiers(order, scope)) }
    }

    /// Stores this word and the next, on the terms of [`Self::load_with_next`].
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn store_with_next(self, pair: [u64; 2], order: Relaxed, scope: Scope) {
        // SAFETY: the caller vouches for the address.
        unsafe { arch::store_pair(self.at, pair, self.qualifiers(order, scope)) }
    }
}
