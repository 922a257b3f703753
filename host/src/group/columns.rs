//! One value column or a tuple of them, with their types known to the compiler.

use interwarp_gpu::group::AggregatorView;
use interwarp_gpu::group::bulk::{Column, Kind, Results};
use interwarp_gpu::{Number, Pod, View};

use super::{Measured, Measures};
use crate::input::Source;
use crate::{Device, Input, Payload, Result};

/// The type of one value column: `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
///
/// ```
/// use interwarp::{Device, Groups, Measures, Result, Value, group_by};
/// fn totals<V: Value>(device: &Device, keys: &[u32], values: &[V]) -> Result<Groups<u32, V>> {
///     group_by(device, keys, values, Measures::SUM)
/// }
/// ```
pub trait Value: Number {}

impl Value for u32 {}
impl Value for i32 {}
impl Value for u64 {}
impl Value for i64 {}
impl Value for f32 {}
impl Value for f64 {}

/// A [`Value`], or a tuple of two to eight. With a tuple, each of these types is
/// a tuple or an array too. [`group_by`](super::group_by) has an example.
pub trait Columns: sealed::Sealed {
    /// [`Measures`].
    type Measures: Copy;
    /// The [`View`] that an `_async` call reads.
    type Views<'a>;
    /// The [`AggregatorView`] that a kernel takes.
    type Handles<'a, K: Pod>;
    /// [`Measured`].
    type Results: std::fmt::Debug;

    #[doc(hidden)]
    fn describe(measures: Self::Measures) -> Vec<(Kind, Measures)>;
    #[doc(hidden)]
    fn payloads<'a>(views: Self::Views<'a>) -> Vec<Payload<'a>>;
    #[doc(hidden)]
    fn handles<'a, K: Pod>(columns: &[Column<'a>]) -> Self::Handles<'a, K>;
    /// No element may be read before it is written.
    #[doc(hidden)]
    unsafe fn results(device: &Device, measures: &[Measures], room: usize)
    -> Result<Self::Results>;
    #[doc(hidden)]
    fn outputs(results: &mut Self::Results) -> Vec<Results<'_>>;
}

/// An [`Input`] for each of the [`Columns`] `V`. [`group_by`](super::group_by) has an example.
pub trait Values<V: Columns>: sealed::Words<V> {}

impl<V: Columns, I: sealed::Words<V>> Values<V> for I {}

mod sealed {
    pub trait Sealed {}

    pub trait Words<V> {
        fn words(&self) -> Vec<super::Source<'_, u32>>;
    }
}

impl<V: Value> sealed::Sealed for V {}

impl<V: Value> Columns for V {
    type Measures = Measures;
    type Views<'a> = View<'a, V>;
    type Handles<'a, K: Pod> = AggregatorView<'a, K, V>;
    type Results = Measured<V>;

    fn describe(measures: Measures) -> Vec<(Kind, Measures)> {
        vec![(Kind::of::<V>(), measures)]
    }

    fn payloads<'a>(view: Self::Views<'a>) -> Vec<Payload<'a>> {
        vec![Payload::of(view)]
    }

    fn handles<'a, K: Pod>(columns: &[Column<'a>]) -> Self::Handles<'a, K> {
        AggregatorView::new(columns[0])
    }

    unsafe fn results(device: &Device, measures: &[Measures], room: usize) -> Result<Measured<V>> {
        // SAFETY: the caller vouches for the reads.
        unsafe { Measured::uninit(device, measures[0], room) }
    }

    fn outputs(results: &mut Measured<V>) -> Vec<Results<'_>> {
        vec![results.outputs()]
    }
}

impl<V: Value, I: Input<V>> sealed::Words<V> for I {
    fn words(&self) -> Vec<Source<'_, u32>> {
        vec![match self.locate() {
            Source::Host(values) => Source::Host(bytemuck::cast_slice(values)),
            Source::Device(view) => Source::Device(Payload::of(view).words()),
        }]
    }
}

macro_rules! tuples {
    ($($len:literal: $($type:ident $input:ident $index:tt)*;)*) => {$(
        impl<$($type: Value),*> sealed::Sealed for ($($type,)*) {}

        impl<$($type: Value),*> Columns for ($($type,)*) {
            type Measures = [Measures; $len];
            type Views<'a> = ($(View<'a, $type>,)*);
            type Handles<'a, K: Pod> = ($(AggregatorView<'a, K, $type>,)*);
            type Results = ($(Measured<$type>,)*);

            fn describe(measures: Self::Measures) -> Vec<(Kind, Measures)> {
                vec![$((Kind::of::<$type>(), measures[$index])),*]
            }

            fn payloads<'a>(views: Self::Views<'a>) -> Vec<Payload<'a>> {
                vec![$(Payload::of(views.$index)),*]
            }

            fn handles<'a, K: Pod>(columns: &[Column<'a>]) -> Self::Handles<'a, K> {
                ($(AggregatorView::new(columns[$index]),)*)
            }

            unsafe fn results(device: &Device, measures: &[Measures], room: usize) -> Result<Self::Results> {
                // SAFETY: the caller vouches for the reads.
                Ok(unsafe { ($(Measured::uninit(device, measures[$index], room)?,)*) })
            }

            fn outputs(results: &mut Self::Results) -> Vec<Results<'_>> {
                vec![$(results.$index.outputs()),*]
            }
        }

        impl<$($type: Value, $input: Input<$type>),*> sealed::Words<($($type,)*)> for ($($input,)*) {
            fn words(&self) -> Vec<Source<'_, u32>> {
                [$(sealed::Words::<$type>::words(&self.$index)),*].concat()
            }
        }
    )*};
}

tuples! {
    2: A S 0 B T 1;
    3: A S 0 B T 1 C U 2;
    4: A S 0 B T 1 C U 2 D V 3;
    5: A S 0 B T 1 C U 2 D V 3 E W 4;
    6: A S 0 B T 1 C U 2 D V 3 E W 4 F X 5;
    7: A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6;
    8: A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6 H Z 7;
}
