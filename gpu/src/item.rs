//! What may live in device memory.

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

/// Passes each 32-bit piece of `value`, with its position, through `f`.
#[inline(always)]
pub(crate) fn map_words<T: Pod>(mut value: T, mut f: impl FnMut(usize, u32) -> u32) -> T {
    let bytes = bytemuck::bytes_of_mut(&mut value);
    for index in 0..size_of::<T>().div_ceil(4) {
        let piece = &mut bytes[4 * index..size_of::<T>().min(4 * index + 4)];
        let mut word = [0; 4];
        word[..piece.len()].copy_from_slice(piece);
        word = f(index, u32::from_le_bytes(word)).to_le_bytes();
        piece.copy_from_slice(&word[..piece.len()]);
    }
    value
}
