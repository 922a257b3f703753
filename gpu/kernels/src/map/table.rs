//! A table as a bulk kernel takes it. Each kernel is compiled once for each kind of slot.

use core::marker::PhantomData;

use interwarp_gpu::__private::Region;
use interwarp_gpu::__private::map::{Format, Layout, Raw};
use interwarp_gpu::{AtomicView, KernelArg, View};

/// A kind of slot.
pub trait Slots: Copy {
    /// Which.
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

/// A table in the memory `M`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table<'a, S, M> {
    pub(super) raw: Raw<'a, M>,
    /// Of a key and of a value.
    words: [u32; 2],
    _slots: PhantomData<S>,
}

/// One that the launch changes.
pub type Live<'a, S> = Table<'a, S, AtomicView<'a, u64>>;
/// One that the launch only reads.
pub type Frozen<'a, S> = Table<'a, S, View<'a, u64>>;

// SAFETY: it is `repr(C)`, and reaches only what the raw table does.
unsafe impl<S: Slots, M: KernelArg> KernelArg for Table<'_, S, M> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.raw.regions(visit);
    }
}

impl<'a, S: Slots, M: Copy> Table<'a, S, M> {
    /// `raw` has this layout.
    pub fn new(raw: Raw<'a, M>, layout: Layout) -> Self {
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
        }
    }
}
