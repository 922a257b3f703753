//! The machine: inline PTX on the GPU, calls into the simulator elsewhere.
//!
//! The two twins offer the same items. Only they hold `asm!` and target `cfg`s.
//! Every function that takes a pointer needs it to be valid, aligned for the
//! access, and inside the named state space.

#[cfg(target_os = "cuda")]
#[path = "ptx/mod.rs"]
mod twin;
#[cfg(not(target_os = "cuda"))]
#[path = "sim.rs"]
mod twin;

pub use twin::*;

/// The threads with which an atomic operation or a fence synchronises.
///
/// Two accesses are atomic with each other only if each one's scope contains
/// the other thread. Accesses that race without being so have undefined results,
/// and the checker reports them.
///
/// ```
/// use interwarp_gpu::atomic::{Atomic, Relaxed, Scope};
/// fn tally(counter: Atomic<'_, u32>) {
///     counter.fetch_add(1, Relaxed, Scope::Device);
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The threads of this block.
    Block,
    /// All threads of this device.
    Device,
    /// All threads of this device, and the host, for pinned memory that both use at once. A fence
    /// at this scope is far slower.
    System,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy)]
pub enum Space {
    Global,
    Shared,
}

/// How two 64-bit words combine. Zero bits are the identity of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    /// Adds them as integers, wrapping.
    Add,
    /// Adds them as floats.
    AddFloat,
    /// Keeps the larger, as an unsigned integer.
    Max,
}

/// A function of one float that an instruction gives with correct rounding.
#[derive(Clone, Copy)]
pub enum Exact {
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
}

/// A function of one `f32` that an instruction approximates.
#[derive(Clone, Copy)]
pub enum Approximation {
    Recip,
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
    Sin,
    Cos,
    Tanh,
}

/// The correctly rounded instructions on one type of float.
pub trait FloatInstructions: Copy {
    fn exact(self, function: Exact) -> Self;
    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn multiply_add(a: f64, b: f64, c: f64) -> f64 {
    a.fused(b, c)
}

/// The qualifiers of an atomic instruction. Always constants once inlined.
#[derive(Clone, Copy)]
pub struct Qualifiers(pub Order, pub Scope, pub Space);

/// The atomic instructions on one width. Each update returns the old value.
#[allow(clippy::missing_safety_doc, reason = "the module states the contract")]
pub trait Word: bytemuck::Pod + PartialEq {
    unsafe fn load(at: *mut Self, how: Qualifiers) -> Self;
    unsafe fn store(at: *mut Self, value: Self, how: Qualifiers);
    unsafe fn cas(at: *mut Self, expected: Self, new: Self, how: Qualifiers) -> Self;
    unsafe fn swap(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn add(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn add_float(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn and(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn or(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn xor(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn min_unsigned(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn max_unsigned(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn min_signed(at: *mut Self, value: Self, how: Qualifiers) -> Self;
    unsafe fn max_signed(at: *mut Self, value: Self, how: Qualifiers) -> Self;
}
