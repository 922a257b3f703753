//! Atomics and fences. `core`'s own lose their ordering on both compilers.

use core::arch::asm;

use crate::arch::{Order, Qualifiers, Reduction, Scope, Space, Word};

/// Emits `$head`, the qualifiers that `$how` names, then `$tail`. The first
/// order listed also stands for any that the instruction does not have.
macro_rules! qualified {
    ($how:expr, $head:literal, [$strongest:literal $(, $order:ident => $name:literal)*], $tail:expr, $operands:tt) => {
        match $how.0 {
            $(Order::$order => qualified!(@place $how, concat!($head, $name), $tail, $operands),)*
            _ => qualified!(@place $how, concat!($head, $strongest), $tail, $operands),
        }
    };
    (@place $how:expr, $head:expr, $tail:expr, ($($operands:tt)*)) => {
        match ($how.1, $how.2) {
            (Scope::Block, Space::Global) => asm!(concat!($head, ".cta.global", $tail), $($operands)*),
            (Scope::Block, Space::Shared) => asm!(concat!($head, ".cta.shared", $tail), $($operands)*),
            (Scope::Device, Space::Global) => asm!(concat!($head, ".gpu.global", $tail), $($operands)*),
            (Scope::Device, Space::Shared) => asm!(concat!($head, ".gpu.shared", $tail), $($operands)*),
            (Scope::System, Space::Global) => asm!(concat!($head, ".sys.global", $tail), $($operands)*),
            (Scope::System, Space::Shared) => asm!(concat!($head, ".sys.shared", $tail), $($operands)*),
        }
    };
}

macro_rules! atom {
    ($how:expr, $tail:expr, $operands:tt) => {
        qualified!(
            $how, "atom",
            [".acq_rel", Relaxed => ".relaxed", Acquire => ".acquire", Release => ".release"],
            $tail, $operands
        )
    };
}

/// The address within its state space. A global one is its generic address.
#[inline(always)]
fn address<T>(at: *mut T, how: Qualifiers) -> usize {
    match how.2 {
        Space::Global => at as usize,
        Space::Shared => super::memory::shared_address(at) as usize,
    }
}

macro_rules! word {
    ($word:ty, $reg:ident, $bits:literal) => {
        word!($word, $reg, $bits:
            swap ".exch.b", add ".add.u", add_float ".add.f", and ".and.b", or ".or.b", xor ".xor.b",
            min_unsigned ".min.u", max_unsigned ".max.u", min_signed ".min.s", max_signed ".max.s");
    };
    ($word:ty, $reg:ident, $bits:literal: $($update:ident $op:literal),*) => {
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(at: *mut Self, how: Qualifiers) -> Self {
                let at = address(at, how);
                let value;
                // SAFETY: the caller vouches for the address.
                unsafe {
                    qualified!(how, "ld", [".acquire", Relaxed => ".relaxed"],
                        concat!(".b", $bits, " {}, [{}];"),
                        (out($reg) value, in(reg64) at, options(nostack)));
                }
                value
            }

            #[inline(always)]
            unsafe fn store(at: *mut Self, value: Self, how: Qualifiers) {
                let at = address(at, how);
                // SAFETY: the caller vouches for the address.
                unsafe {
                    qualified!(how, "st", [".release", Relaxed => ".relaxed"],
                        concat!(".b", $bits, " [{}], {};"),
                        (in(reg64) at, in($reg) value, options(nostack)));
                }
            }

            #[inline(always)]
            unsafe fn cas(at: *mut Self, expected: Self, new: Self, how: Qualifiers) -> Self {
                let at = address(at, how);
                let old;
                // SAFETY: the caller vouches for the address.
                unsafe {
                    atom!(how, concat!(".cas.b", $bits, " {}, [{}], {}, {};"),
                        (out($reg) old, in(reg64) at, in($reg) expected, in($reg) new, options(nostack)));
                }
                old
            }

            $(
                #[inline(always)]
                unsafe fn $update(at: *mut Self, value: Self, how: Qualifiers) -> Self {
                    let at = address(at, how);
                    let old;
                    // SAFETY: the caller vouches for the address.
                    unsafe {
                        atom!(how, concat!($op, $bits, " {}, [{}], {};"),
                            (out($reg) old, in(reg64) at, in($reg) value, options(nostack)));
                    }
                    old
                }
            )*
        }
    };
}

word!(u32, reg32, 32);
word!(u64, reg64, 64);

/// A relaxed update of global memory at device scope, with no result. ptxas makes
/// this of an `atom` whose result is unused, but only in a kernel with no fence.
///
/// # Safety
///
/// `at` is aligned, and lies in an atomic view.
#[inline(always)]
pub unsafe fn reduce(at: *mut u64, op: Reduction, value: u64) {
    macro_rules! red {
        ($op:literal) => {
            asm!(concat!("red.relaxed.gpu.global.", $op, " [{}], {};"),
                in(reg64) at, in(reg64) value, options(nostack))
        };
    }
    // SAFETY: the caller vouches for the address.
    unsafe {
        match op {
            Reduction::Add => red!("add.u64"),
            Reduction::AddFloat => red!("add.f64"),
            Reduction::Max => red!("max.u64"),
        }
    }
}

/// A bitwise and, on the terms of [`reduce`].
#[inline(always)]
pub unsafe fn reduce_and(at: *mut u64, mask: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!("red.relaxed.gpu.global.and.b64 [{}], {};", in(reg64) at, in(reg64) mask, options(nostack))
    }
}

/// A relaxed store to global memory, with which no other access should race.
#[inline(always)]
pub unsafe fn store_exclusive(at: *mut u64, value: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe { Word::store(at, value, Qualifiers(Order::Relaxed, Scope::Device, Space::Global)) }
}

/// Loads two words. Each is atomic on its own.
#[inline(always)]
pub unsafe fn load_pair(at: *mut u64, how: Qualifiers) -> [u64; 2] {
    let at = address(at, how);
    let (low, high);
    // SAFETY: the caller vouches for the address.
    unsafe {
        qualified!(how, "ld", [".acquire", Relaxed => ".relaxed"], ".v2.b64 {{{}, {}}}, [{}];",
            (out(reg64) low, out(reg64) high, in(reg64) at, options(nostack)));
    }
    [low, high]
}

/// Stores two words. Each is atomic on its own.
#[inline(always)]
pub unsafe fn store_pair(at: *mut u64, [low, high]: [u64; 2], how: Qualifiers) {
    let at = address(at, how);
    // SAFETY: the caller vouches for the address.
    unsafe {
        qualified!(how, "st", [".release", Relaxed => ".relaxed"], ".v2.b64 [{}], {{{}, {}}};",
            (in(reg64) at, in(reg64) low, in(reg64) high, options(nostack)));
    }
}

/// Loads 16 bytes as one access. Any target has it, from PTX 8.3 on.
#[inline(always)]
pub unsafe fn load_128(at: *mut u64, how: Qualifiers) -> [u64; 2] {
    let at = address(at, how);
    let (low, high);
    // SAFETY: the caller vouches for the address.
    unsafe {
        qualified!(how, "{{ .reg .b128 w; ld", [".acquire", Relaxed => ".relaxed"],
            ".b128 w, [{2}]; mov.b128 {{{0}, {1}}}, w; }}",
            (out(reg64) low, out(reg64) high, in(reg64) at, options(nostack)));
    }
    [low, high]
}

/// Stores 16 bytes as one access. Any target has it, from PTX 8.3 on.
#[inline(always)]
pub unsafe fn store_128(at: *mut u64, [low, high]: [u64; 2], how: Qualifiers) {
    let at = address(at, how);
    // SAFETY: the caller vouches for the address.
    unsafe {
        qualified!(how, "{{ .reg .b128 w; mov.b128 w, {{{0}, {1}}}; st", [".release", Relaxed => ".relaxed"],
            ".b128 [{2}], w; }}",
            (in(reg64) low, in(reg64) high, in(reg64) at, options(nostack)));
    }
}

/// Loads 16 bytes of global memory as one relaxed access. Needs [`super::sm90`].
#[inline(always)]
pub unsafe fn load_wide(at: *mut u64) -> [u64; 2] {
    // SAFETY: the caller vouches for the address.
    unsafe { load_128(at, Qualifiers(Order::Relaxed, Scope::Device, Space::Global)) }
}

/// A relaxed compare-and-swap of 16 bytes of global memory. Needs [`super::sm90`].
#[inline(always)]
pub unsafe fn cas_wide(at: *mut u64, expected: [u64; 2], new: [u64; 2]) -> [u64; 2] {
    let (low, high);
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!("{{ .reg .b128 e, n; mov.b128 e, {{{3}, {4}}}; mov.b128 n, {{{5}, {6}}}; \
              atom.relaxed.gpu.global.cas.b128 e, [{2}], e, n; mov.b128 {{{0}, {1}}}, e; }}",
            out(reg64) low, out(reg64) high, in(reg64) at,
            in(reg64) expected[0], in(reg64) expected[1], in(reg64) new[0], in(reg64) new[1],
            options(nostack));
    }
    [low, high]
}

#[inline(always)]
pub fn fence(order: Order, scope: Scope) {
    // SAFETY: a fence touches no memory.
    unsafe {
        match (order, scope) {
            (Order::SeqCst, Scope::Block) => asm!("fence.sc.cta;", options(nostack)),
            (Order::SeqCst, Scope::Device) => asm!("fence.sc.gpu;", options(nostack)),
            (Order::SeqCst, Scope::System) => asm!("fence.sc.sys;", options(nostack)),
            (_, Scope::System) => asm!("fence.acq_rel.sys;", options(nostack)),
            (_, Scope::Block) => asm!("fence.acq_rel.cta;", options(nostack)),
            (_, Scope::Device) => asm!("fence.acq_rel.gpu;", options(nostack)),
        }
    }
}
