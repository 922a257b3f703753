//! The CPU twin. Only one simulated thread runs at a time, and it is switched
//! out only inside a call to the simulator, so a plain update is atomic.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use interwarp_sim::thread::{self, AtomicOp, Semantics, WarpOp};

use super::{Order, Qualifiers, Reduction, Scope, Space, Word};

/// The qualifiers of the 16-byte instructions.
const RELAXED: Qualifiers = Qualifiers(Order::Relaxed, Scope::Device, Space::Global);

#[track_caller]
fn announce<T>(at: *const T, atomic: bool) {
    let align = if atomic { size_of::<T>() } else { align_of::<T>() };
    thread::access(at.addr(), size_of::<T>(), align, atomic);
}

fn semantics(order: Order, scope: Scope) -> Semantics {
    Semantics {
        acquire: matches!(order, Order::Acquire | Order::AcqRel | Order::SeqCst),
        release: matches!(order, Order::Release | Order::AcqRel | Order::SeqCst),
        sequential: order == Order::SeqCst,
        scope: match scope {
            Scope::Block => thread::Scope::Block,
            Scope::Device => thread::Scope::Device,
            Scope::System => thread::Scope::System,
        },
    }
}

fn widen<T: Pod>(value: T) -> u128 {
    let mut bytes = [0; 16];
    bytes[..size_of::<T>()].copy_from_slice(bytes_of(&value));
    u128::from_le_bytes(bytes)
}

fn narrow<T: Pod>(value: u128) -> T {
    pod_read_unaligned(&value.to_le_bytes()[..size_of::<T>()])
}

/// Does what `op` makes of the value read, and returns that value. The access
/// has been announced.
#[track_caller]
unsafe fn perform<T: Pod>(at: *mut T, how: Qualifiers, op: impl Fn(T) -> AtomicOp) -> T {
    // SAFETY: the caller vouches for the address, and the simulator has checked it.
    let newest = widen(unsafe { at.read() });
    let (op, how) = (|value| op(narrow(value)), semantics(how.0, how.1));
    let (read, new) = thread::atomic(at.addr(), size_of::<T>(), op, how, newest);
    if new != newest {
        // SAFETY: as above.
        unsafe { at.write(narrow(new)) };
        thread::changed();
    }
    narrow(read)
}

#[track_caller]
unsafe fn atomic<T: Pod>(at: *mut T, how: Qualifiers, op: impl Fn(T) -> AtomicOp) -> T {
    announce(at, true);
    // SAFETY: the caller vouches for the address.
    unsafe { perform(at, how, op) }
}

fn exchange<T: Pod + PartialEq>(expected: T, new: T) -> impl Fn(T) -> AtomicOp {
    move |old| AtomicOp::Update((old == expected).then(|| widen(new)))
}

/// `atom.add.f32`, on bits. In global memory it flushes subnormal operands and results to a
/// zero of the same sign.
fn add_f32(a: u32, b: u32, space: Space) -> u32 {
    let flush = |number: f32| match space {
        Space::Global if number.is_subnormal() => 0f32.copysign(number),
        _ => number,
    };
    flush(flush(f32::from_bits(a)) + flush(f32::from_bits(b))).to_bits()
}

/// `atom.add.f64`, on bits. It keeps subnormals in both spaces.
fn add_f64(a: u64, b: u64, _: Space) -> u64 {
    (f64::from_bits(a) + f64::from_bits(b)).to_bits()
}

macro_rules! word {
    ($word:ty, $signed:ty, $add_floats:ident) => {
        word!($word, $add_floats:
            swap |_, new| new,
            add <$word>::wrapping_add,
            and |a, b| a & b,
            or |a, b| a | b,
            xor |a, b| a ^ b,
            min_unsigned <$word>::min,
            max_unsigned <$word>::max,
            min_signed |a, b| (a as $signed).min(b as $signed) as $word,
            max_signed |a, b| (a as $signed).max(b as $signed) as $word);
    };
    ($word:ty, $add_floats:ident: $($name:ident $op:expr),*) => {
        impl Word for $word {
            #[track_caller]
            unsafe fn load(at: *mut Self, how: Qualifiers) -> Self {
                // SAFETY: the caller vouches for the address.
                unsafe { atomic(at, how, |_| AtomicOp::Load) }
            }

            #[track_caller]
            unsafe fn store(at: *mut Self, value: Self, how: Qualifiers) {
                // SAFETY: the caller vouches for the address.
                unsafe { atomic(at, how, |_| AtomicOp::Store(widen(value))) };
            }

            #[track_caller]
            unsafe fn cas(at: *mut Self, expected: Self, new: Self, how: Qualifiers) -> Self {
                // SAFETY: the caller vouches for the address.
                unsafe { atomic(at, how, exchange(expected, new)) }
            }

            #[track_caller]
            unsafe fn add_float(at: *mut Self, value: Self, how: Qualifiers) -> Self {
                let sum = |old| widen($add_floats(old, value, how.2));
                // SAFETY: the caller vouches for the address.
                unsafe { atomic(at, how, |old| AtomicOp::Update(Some(sum(old)))) }
            }

            $(
                #[track_caller]
                unsafe fn $name(at: *mut Self, value: Self, how: Qualifiers) -> Self {
                    let op: fn(Self, Self) -> Self = $op;
                    // SAFETY: the caller vouches for the address.
                    unsafe { atomic(at, how, |old| AtomicOp::Update(Some(widen(op(old, value))))) }
                }
            )*
        }
    };
}

word!(u32, i32, add_f32);
word!(u64, i64, add_f64);

/// The high word is read first and other threads may run in between, so the
/// pair can tear as the memory model allows.
#[track_caller]
pub unsafe fn load_pair(at: *mut u64, how: Qualifiers) -> [u64; 2] {
    announce(at.cast::<[u64; 2]>(), true);
    // SAFETY: the caller vouches for both words, and the simulator has checked them.
    unsafe {
        let high = perform(at.add(1), how, |_| AtomicOp::Load);
        [atomic(at, how, |_| AtomicOp::Load), high]
    }
}

/// It can tear as [`load_pair`] can.
#[track_caller]
pub unsafe fn store_pair(at: *mut u64, [low, high]: [u64; 2], how: Qualifiers) {
    announce(at.cast::<[u64; 2]>(), true);
    // SAFETY: the caller vouches for both words, and the simulator has checked them.
    unsafe {
        perform(at.add(1), how, |_| AtomicOp::Store(high.into()));
        Word::store(at, low, how);
    }
}

#[track_caller]
pub unsafe fn load_128(at: *mut u64, how: Qualifiers) -> [u64; 2] {
    // SAFETY: the caller vouches for the address.
    unsafe { atomic(at.cast(), how, |_| AtomicOp::Load) }
}

#[track_caller]
pub unsafe fn store_128(at: *mut u64, value: [u64; 2], how: Qualifiers) {
    // SAFETY: the caller vouches for the address.
    unsafe { atomic(at.cast::<[u64; 2]>(), how, |_| AtomicOp::Store(widen(value))) };
}

#[track_caller]
pub unsafe fn load_wide(at: *mut u64) -> [u64; 2] {
    assert!(sm90(), "128-bit atomics need sm_90");
    // SAFETY: the caller vouches for the address.
    unsafe { atomic(at.cast(), RELAXED, |_| AtomicOp::Load) }
}

#[track_caller]
pub unsafe fn cas_wide(at: *mut u64, expected: [u64; 2], new: [u64; 2]) -> [u64; 2] {
    assert!(sm90(), "128-bit atomics need sm_90");
    // SAFETY: the caller vouches for the address.
    unsafe { atomic(at.cast(), RELAXED, exchange(expected, new)) }
}

pub fn fence(order: Order, scope: Scope) {
    thread::fence(semantics(order, scope));
}

#[track_caller]
pub unsafe fn read<T: Copy>(at: *const T) -> T {
    announce(at, false);
    thread::plain(at.addr(), size_of::<T>(), false);
    // SAFETY: the caller vouches for the address, and the simulator has checked it.
    unsafe { at.read() }
}

/// Nobody writes this memory during the launch, so the checker need not see the read.
#[track_caller]
pub unsafe fn read_constant<T: Copy>(at: *const T) -> T {
    announce(at, false);
    // SAFETY: the caller vouches for the address, and the simulator has checked it.
    unsafe { at.read() }
}

/// The simulator has no caches.
///
/// # Safety
///
/// The address is aligned, and lies in a view.
#[track_caller]
pub unsafe fn read_once<T: Copy>(at: *const T) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { read_constant(at) }
}

#[track_caller]
pub unsafe fn write<T: Copy>(at: *mut T, value: T) {
    announce(at, false);
    thread::plain(at.addr(), size_of::<T>(), true);
    // SAFETY: the caller vouches for the address, and the simulator has checked it.
    unsafe { at.write(value) };
    thread::changed();
}

/// A relaxed update of global memory at device scope, with no result.
///
/// # Safety
///
/// `at` is aligned, and lies in an atomic view.
#[track_caller]
pub unsafe fn reduce(at: *mut u64, op: Reduction, value: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        match op {
            Reduction::Add => Word::add(at, value, RELAXED),
            Reduction::AddFloat => Word::add_float(at, value, RELAXED),
            Reduction::Max => Word::max_unsigned(at, value, RELAXED),
        }
    };
}

#[track_caller]
pub unsafe fn reduce_and(at: *mut u64, mask: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe { Word::and(at, mask, RELAXED) };
}

/// The checker takes it for a plain read, and so reports any write that races with it.
#[track_caller]
pub unsafe fn read_racy<T: Pod>(at: *const T, _: Space) -> T {
    // SAFETY: the caller vouches for the address. Simulated threads take turns, so no race is real.
    unsafe { read(at) }
}

#[track_caller]
pub unsafe fn write_racy<T: Pod>(at: *mut T, value: T, _: Space) {
    // SAFETY: as above.
    unsafe { write(at, value) }
}

pub const CHECKS_ALL_INDICES: bool = true;

pub use self::{read as read_shared, write as write_shared};

/// The checker takes it for a plain write, and so reports any access that races with it.
#[track_caller]
pub unsafe fn store_exclusive(at: *mut u64, value: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe { write(at, value) }
}

/// Copies bytes that may include padding.
///
/// # Safety
///
/// Both ranges are this long and lie apart, and no other thread uses them meanwhile, except to read the first.
#[track_caller]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    thread::access(from.addr(), bytes, 1, false);
    thread::access(to.addr(), bytes, 1, false);
    thread::plain(from.addr(), bytes, false);
    thread::plain(to.addr(), bytes, true);
    // SAFETY: the caller vouches for both ranges, and the simulator has checked them.
    unsafe { from.copy_to_nonoverlapping(to, bytes) };
    thread::changed();
}

#[track_caller]
pub fn out_of_bounds(index: usize, len: usize) -> ! {
    thread::out_of_bounds(index as u64, len as u64)
}

/// This block's copy of the shared array that the static `anchor` stands for, with these const parameters.
#[track_caller]
pub fn shared_anchor(
    anchor: &'static core::sync::atomic::AtomicU8,
    bytes: usize,
    parameters: &[u64],
) -> *mut u8 {
    let mix = |id: usize, &parameter| {
        id.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29) ^ parameter as usize
    };
    let id = parameters.iter().fold(core::ptr::from_ref(anchor).addr(), mix);
    core::ptr::with_exposed_provenance_mut(thread::shared(id, bytes))
}

#[track_caller]
pub fn dynamic_shared() -> (*mut u8, usize) {
    let bytes = thread::place().shared_bytes as usize;
    // No static has the address zero.
    (core::ptr::with_exposed_provenance_mut(thread::shared(0, bytes)), bytes)
}

fn block_word_address() -> *mut u32 {
    // No static has the address one.
    core::ptr::with_exposed_provenance_mut(thread::shared(1, 4))
}

/// Reads the block's word. It may be unwritten, so the checker does not see the read.
#[track_caller]
pub fn block_word() -> u32 {
    // SAFETY: the simulator has just supplied the word.
    unsafe { read_constant(block_word_address()) }
}

#[track_caller]
pub fn set_block_word(value: u32) {
    // SAFETY: as above.
    unsafe { write(block_word_address(), value) }
}

pub fn sm90() -> bool {
    thread::place().sm90
}

pub use thread::{count, is_unwinding, print_line, trap};

pub fn thread_index() -> [u32; 3] {
    thread::place().thread
}

pub fn block_index() -> [u32; 3] {
    thread::place().block
}

pub fn block_size() -> [u32; 3] {
    thread::place().block_size
}

pub fn grid_size() -> [u32; 3] {
    thread::place().grid_size
}

pub fn lane() -> u32 {
    let ([x, y, z], [width, height, _]) = (thread_index(), block_size());
    (x + width * (y + height * z)) % 32
}

#[path = "sim_floats.rs"]
mod floats;
pub use floats::approximate;

pub fn rolled(index: u32) -> u32 {
    index
}

/// Returns `value`. On a GPU that keeps what is worked out from it in its place.
pub fn in_place<T: Pod>(value: T) -> T {
    value
}

pub fn multiprocessor() -> u32 {
    thread::place().multiprocessor
}

pub use thread::{barrier, clock, sleep};

#[track_caller]
pub fn warp_sync(mask: u32) {
    thread::warp(WarpOp::Sync, mask, 0, 0);
}

#[track_caller]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    thread::warp(WarpOp::Ballot, mask, vote.into(), 0)
}

#[track_caller]
pub fn match_any(mask: u32, key: u64) -> u32 {
    thread::warp(WarpOp::Match, mask, key, 0)
}

#[track_caller]
pub fn shuffle(mask: u32, value: u32, lane: u32) -> u32 {
    thread::warp(WarpOp::Shuffle, mask, value.into(), lane % 32)
}

#[track_caller]
pub fn shuffle_up(mask: u32, value: u32, distance: u32) -> u32 {
    shuffle(mask, value, lane().checked_sub(distance).unwrap_or(lane()))
}

#[track_caller]
pub fn match_byte(byte: u32) -> u32 {
    match_any(u32::MAX, byte.into())
}

#[track_caller]
pub fn warp_sum(mask: u32, value: u32) -> u32 {
    assert!(sm90(), "redux needs sm_90");
    thread::warp(WarpOp::Sum, mask, value.into(), 0)
}

pub use thread::converge;

#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    ($($entry:tt)*) => {};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ptx_text {
    ($($path:tt)*) => {
        ::core::include_str!(::core::concat!($($path)*))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __panic_handler {
    () => {};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shared_declare {
    ($symbol:expr, $bytes:expr) => {};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shared_address {
    ($symbol:expr, $bytes:expr $(, $parameter:ident)*) => {{
        // Interior mutability keeps the linker from merging two anchors.
        static ANCHOR: ::core::sync::atomic::AtomicU8 = ::core::sync::atomic::AtomicU8::new(0);
        $crate::__private::shared_anchor(&ANCHOR, $bytes, &[$($parameter as u64),*])
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shared_generic_address {
    ($($array:tt)*) => {
        $crate::__shared_address!($($array)*)
    };
}

/// Stands for the GPU's panic handler. Here a panic unwinds.
pub fn on_panic() {}

/// A hint to the cache, which the simulator does not have.
pub fn prefetch(_at: *const u64) {}

/// A store to a word that the host reads only while no kernel runs.
///
/// # Safety
///
/// `at` is an aligned word of pinned memory.
pub unsafe fn store_for_host(at: *mut u64, value: u64) {
    // SAFETY: the caller vouches for the word.
    unsafe { at.write(value) };
}

/// Calls `turn` with each number below `count`, which is a constant of at most 32.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn unrolled(count: usize, turn: impl FnMut(usize)) {
    // Unrolled in a debug build, it would overflow a simulated thread's stack.
    (0..count).for_each(turn);
}
