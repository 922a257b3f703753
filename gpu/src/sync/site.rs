//! Where a primitive lives, and what all primitives share.
//!
//! A primitive is a few 64-bit words. Even its value is read and written with
//! relaxed atomics, so safe code that overwrites its words gets only wrong numbers.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::watch::{Wait, WaitKind, WatchdogView};
use crate::arch::{self, Space};
use crate::atomic::{Atomic, Relaxed, Scope, StoreOrdering, UpdateOrdering};
use crate::kernel::{Access, Region};
use crate::view::Span;
use crate::{KernelArg, Shared, block};

mod sealed {
    pub trait Extent: Copy {
        const SCOPE: crate::arch::Scope;
        const SPACE: crate::arch::Space;
    }
}

/// The threads that a primitive serves: [`DeviceWide`] or [`BlockWide`].
///
/// ```
/// use interwarp_gpu::sync::{Extent, MutexView, WaitError};
/// fn increment<E: Extent>(counter: MutexView<'_, u32, E>) -> Result<(), WaitError> {
///     counter.lock().map(|mut count| *count += 1)
/// }
/// ```
pub trait Extent: sealed::Extent {}

/// The [`Extent`] of a primitive in global memory.
#[derive(Clone, Copy, Debug)]
pub enum DeviceWide {}

/// The [`Extent`] of a primitive in shared memory.
#[derive(Clone, Copy, Debug)]
pub enum BlockWide {}

impl Extent for DeviceWide {}
impl sealed::Extent for DeviceWide {
    const SCOPE: Scope = Scope::Device;
    const SPACE: Space = Space::Global;
}

impl Extent for BlockWide {}
impl sealed::Extent for BlockWide {
    const SCOPE: Scope = Scope::Block;
    const SPACE: Space = Space::Shared;
}

/// The words of one primitive, or of several in a row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Site<'a, E> {
    words: Span<'a, u64>,
    watchdog: WatchdogView<'a>,
    _extent: PhantomData<E>,
}

impl<'a, E: Extent> Site<'a, E> {
    /// The address of one word. Callers pass an index below their own [`Primitive::WORDS`].
    #[inline(always)]
    pub(super) fn address(self, index: usize) -> *mut u64 {
        self.words.start.wrapping_add(index)
    }

    #[inline(always)]
    pub(super) fn word(self, index: usize) -> Atomic<'a, u64> {
        // SAFETY: a view's site has all its words, in the space of its extent.
        unsafe { Atomic::new(self.address(index), E::SPACE) }
    }

    /// Stores to a word. In shared memory that is a swap: the card has no other atomic
    /// store there, so racecheck would take one for a plain write.
    #[inline(always)]
    #[track_caller]
    pub(super) fn store<O: StoreOrdering + UpdateOrdering>(
        self,
        index: usize,
        value: u64,
        order: O,
    ) {
        match E::SPACE {
            Space::Global => self.word(index).store(value, order, E::SCOPE),
            Space::Shared => _ = self.word(index).swap(value, order, E::SCOPE),
        }
    }

    #[inline(always)]
    pub(super) fn wait(self, what: WaitKind) -> Wait<'a> {
        self.watchdog.begin(what)
    }

    /// Loads the words from `first` on, relaxed.
    #[inline(always)]
    #[track_caller]
    pub(super) fn load_bytes(self, first: usize, bytes: &mut [u8]) {
        for (index, piece) in bytes.chunks_mut(8).enumerate() {
            let word = self.word(first + index).load(Relaxed, E::SCOPE);
            piece.copy_from_slice(&word.to_le_bytes()[..piece.len()]);
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn load<T: Pod>(self, first: usize) -> T {
        let mut value = T::zeroed();
        self.load_bytes(first, bytemuck::bytes_of_mut(&mut value));
        value
    }

    /// Stores to the words from `first` on, relaxed.
    #[inline(always)]
    #[track_caller]
    pub(super) fn store_bytes(self, first: usize, bytes: &[u8]) {
        for index in 0..bytes.len().div_ceil(8) {
            self.store(first + index, word_of(bytes, index), Relaxed);
        }
    }

    pub(super) fn regions(&self, visit: &mut dyn FnMut(Region)) {
        visit(self.words.region(Access::Atomic));
        self.watchdog.regions(visit);
    }
}

/// Word `index` of `bytes`, which go on as zeros.
#[inline(always)]
pub(super) fn word_of(bytes: &[u8], index: usize) -> u64 {
    let piece = &bytes[bytes.len().min(8 * index)..bytes.len().min(8 * index + 8)];
    let mut word = [0; 8];
    word[..piece.len()].copy_from_slice(piece);
    u64::from_le_bytes(word)
}

/// The `T` that starts `offset` bytes into `words`.
pub(super) fn value_at<T: Pod>(words: &[u64], offset: usize) -> T {
    bytemuck::pod_read_unaligned(&bytemuck::cast_slice(words)[offset..][..size_of::<T>()])
}

/// How a primitive lies in its words, for whoever sets them up or reads them at rest.
pub trait Primitive {
    /// What a primitive starts from.
    type Initial: Copy;
    /// What a primitive holds at rest.
    type State;
    /// The words that a primitive takes.
    const WORDS: usize;
    /// The alignment of its first word.
    const ALIGN: usize = 8;

    /// One of its words at the start.
    fn initial_word(initial: &Self::Initial, index: usize) -> u64;
    /// Decodes a primitive's words.
    fn state(words: &[u64]) -> Self::State;
}

/// A view that is a `Site` and nothing more.
pub trait Sited<'a>: Primitive + Copy {
    /// The threads that share it.
    type Extent: Extent;

    /// Where it lies.
    fn site(self) -> Site<'a, Self::Extent>;
    /// The primitive that lies at `site`.
    fn from_site(site: Site<'a, Self::Extent>) -> Self;
}

/// Several primitives of one kind, which share a deadline.
///
/// ```
/// use interwarp_gpu::sync::{Many, MutexView, WaitError};
/// fn tally(buckets: Many<MutexView<'_, u64>>, key: usize) -> Result<(), WaitError> {
///     buckets.at(key % buckets.len()).lock().map(|mut count| *count += 1)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Many<P>(pub(super) P);

// SAFETY: the layout is that of `P`, whose site spans them all.
unsafe impl<P: KernelArg> KernelArg for Many<P> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

/// # Safety
///
/// The words are aligned for `P`, lie in the space of its extent, and stay valid
/// for the lifetime.
#[inline(always)]
pub unsafe fn many<'a, P: Sited<'a>>(
    start: *mut u64,
    words: usize,
    watchdog: WatchdogView<'a>,
) -> Many<P> {
    Many(P::from_site(Site { words: Span::new(start, words), watchdog, _extent: PhantomData }))
}

impl<'a, P: Sited<'a>> Many<P> {
    /// The number of primitives.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.site().words.len / P::WORDS
    }

    /// Whether there are no primitives.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// One of the primitives. The host may call it too.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: usize) -> P {
        if index >= self.len() {
            arch::out_of_bounds(index, self.len());
        }
        let site = self.0.site();
        P::from_site(Site { words: Span::new(site.address(index * P::WORDS), P::WORDS), ..site })
    }
}

impl<'a, P: Sited<'a, Extent = BlockWide>> Many<P> {
    #[inline(always)]
    #[track_caller]
    pub(super) fn in_block(
        words: Shared<u64>,
        initial: P::Initial,
        watchdog: WatchdogView<'a>,
    ) -> Self {
        assert!(words.start().addr().is_multiple_of(P::ALIGN), "the words are misaligned");
        block::agree_on_words(words, 0);
        let mut first = block::rank() as usize * P::WORDS;
        while first + P::WORDS <= words.len() {
            for index in 0..P::WORDS {
                words.at(first + index).store(
                    P::initial_word(&initial, index),
                    Relaxed,
                    Scope::Block,
                );
            }
            first += block::threads() as usize * P::WORDS;
        }
        block::sync();
        // SAFETY: the words are aligned, and live as long as the block.
        unsafe { many(words.start(), words.len(), watchdog) }
    }
}

/// Implements [`Sited`] and [`KernelArg`] for a view whose fields are `site` and `_value`.
macro_rules! impl_sited {
    ($view:ident $(<$item:ident>)?) => {
        // SAFETY: the site is `repr(C)`, and reports all that it reaches.
        unsafe impl$(<$item: bytemuck::Pod>)? crate::KernelArg for $view<'_ $(, $item)?> {
            fn regions(&self, visit: &mut dyn FnMut(crate::kernel::Region)) {
                self.site.regions(visit);
            }
        }

        impl<'a, $($item: bytemuck::Pod,)? E: Extent> super::site::Sited<'a> for $view<'a, $($item,)? E> {
            type Extent = E;

            #[inline(always)]
            fn site(self) -> Site<'a, E> {
                self.site
            }

            #[inline(always)]
            fn from_site(site: Site<'a, E>) -> Self {
                Self { site, _value: PhantomData }
            }
        }
    };
}

pub(super) use impl_sited;
