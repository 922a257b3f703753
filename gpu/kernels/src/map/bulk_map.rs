//! A map as a bulk kernel takes it. Each kernel is compiled once for each kind of slot.

use core::marker::PhantomData;

use interwarp_gpu::__private::Region;
use interwarp_gpu::__private::map::{Format, Layout, RawMap};
use interwarp_gpu::{AtomicView, KernelArg, View};

use crate::Exclusive;

/// A kind of slot.
pub trait Slots: Copy {
    /// The format that the type stands for.
    const FORMAT: Format;
}

macro_rules! slots {
    ($($format:ident)*) => {$(
        #[doc = concat!("[`Format::", stringify!($format), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub struct $format;

        impl Slots for $format {
            const FORMAT: Format = Format::$format;
        }
    )*};
}

slots!(Packed Key Wide Tagged);

/// A map with slots of the kind `S`, in the memory `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BulkMap<'a, S, M> {
    pub(super) raw: RawMap<'a, M>,
    /// The words of a key, and those of a value.
    words: [u32; 2],
    _slots: PhantomData<S>,
}

/// A map that the launch changes.
pub type Live<'a, S> = Exclusive<BulkMap<'a, S, AtomicView<'a, u64>>>;
/// A map that the launch only reads.
pub type Frozen<'a, S> = BulkMap<'a, S, View<'a, u64>>;

// SAFETY: it is `repr(C)`, and reaches only what the raw table does.
unsafe impl<S: Slots, M: KernelArg> KernelArg for BulkMap<'_, S, M> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.raw.regions(visit);
    }
}

impl<'a, S: Slots, M: Copy> BulkMap<'a, S, M> {
    /// Wraps `raw`, whose entries have this layout.
    pub fn new(raw: RawMap<'a, M>, layout: Layout) -> Self {
        assert_eq!(layout.format, S::FORMAT);
        Self {
            raw,
            words: [layout.key_words as u32, layout.value_words as u32],
            _slots: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn layout(self) -> Layout {
        let [key_words, value_words] = match S::FORMAT {
            Format::Tagged => self.words,
            Format::Key => [1, 0],
            Format::Packed | Format::Wide => [1, 1],
        };
        Layout {
            format: S::FORMAT,
            key_words: key_words as usize,
            value_words: value_words as usize,
            meets_updates: false,
        }
    }
}
