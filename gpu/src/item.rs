//! What may live in device memory.

use core::ops::Range;

use bytemuck::Pod;

/// A value that means the same on the host and on the device.
///
/// Every [`Pod`] type is one. Derive it for enums and for structs with padding;
/// their fields may be other items, `bool`, `char` and arrays of those.
///
/// ```
/// use interwarp_gpu::Item;
///
/// #[derive(Clone, Copy, Item)]
/// #[repr(u32)]
/// enum Task {
///     Visit { vertex: u64, urgent: bool },
///     Stop,
/// }
/// ```
///
/// # Safety
///
/// The type has a fixed layout and holds no pointer or reference.
pub unsafe trait Item: Copy + 'static {
    /// Whether every byte is initialised, so that the value can travel in an integer.
    #[doc(hidden)]
    const NO_PADDING: bool = false;
}

// SAFETY: `Pod` promises all of it.
unsafe impl<T: Pod> Item for T {
    const NO_PADDING: bool = true;
}

/// The two plain field types that are not `Pod`.
pub trait BoolOrChar {}
impl BoolOrChar for bool {}
impl BoolOrChar for char {}

/// The bits of a value of at most 8 bytes, zero-extended.
#[inline(always)]
pub(crate) fn to_bits<T: Pod>(value: T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    u64::from_le_bytes(bytes)
}

/// The inverse of [`to_bits`].
#[inline(always)]
pub(crate) fn from_bits<T: Pod>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

/// The indices of a `T`'s 32-bit words. The last may be short.
#[inline(always)]
pub(crate) fn words<T>() -> Range<usize> {
    0..size_of::<T>().div_ceil(4)
}

#[inline(always)]
fn word_bytes<T>(index: usize) -> Range<usize> {
    4 * index..size_of::<T>().min(4 * index + 4)
}

#[inline(always)]
pub(crate) fn word<T: Pod>(value: &T, index: usize) -> u32 {
    let piece = &bytemuck::bytes_of(value)[word_bytes::<T>(index)];
    let mut word = [0; 4];
    word[..piece.len()].copy_from_slice(piece);
    u32::from_le_bytes(word)
}

#[inline(always)]
pub(crate) fn set_word<T: Pod>(value: &mut T, index: usize, word: u32) {
    let piece = &mut bytemuck::bytes_of_mut(value)[word_bytes::<T>(index)];
    piece.copy_from_slice(&word.to_le_bytes()[..piece.len()]);
}
