//! An `Option` with a fixed layout.

use crate::Item;

/// An `Option` that can live in device memory, or be a field of a type that derives [`Item`].
///
/// `Option` itself cannot, since the host's compiler and the device's need not lay it out alike.
///
/// ```
/// use interwarp_gpu::{Item, Optional};
///
/// #[derive(Clone, Copy, Item)]
/// #[repr(C)]
/// struct Node {
///     parent: Optional<u32>,
/// }
///
/// assert_eq!(Node { parent: Some(7).into() }.parent.get(), Some(7));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Optional<T> {
    /// No value.
    #[default]
    None,
    /// A value.
    Some(T),
}

// SAFETY: `repr(u8)` fixes its layout, given that of `T`.
unsafe impl<T: Item> Item for Optional<T> {}
// SAFETY: a tag of zero is `None`.
unsafe impl<T> bytemuck::Zeroable for Optional<T> {}

impl<T> Optional<T> {
    /// The same as an `Option`.
    #[inline(always)]
    pub fn get(self) -> Option<T> {
        match self {
            Self::None => None,
            Self::Some(value) => Some(value),
        }
    }
}

impl<T> From<Option<T>> for Optional<T> {
    #[inline(always)]
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Self::Some)
    }
}

impl<T> From<Optional<T>> for Option<T> {
    #[inline(always)]
    fn from(optional: Optional<T>) -> Self {
        optional.get()
    }
}
