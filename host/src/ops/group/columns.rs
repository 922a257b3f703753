//! One value column or a tuple of them, with their types known to the compiler.

use std::fmt::Debug;

use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::group::{Kind, Results, ValueColumn};
use interwarp_gpu::group::{AggregatorView, Measures};
use interwarp_gpu::{Pod, View};

use super::measured::{Measured, Value, counts_only};
use crate::column::{Column, Input, InputColumn};
use crate::runtime::{Buffer, Device, Result};

/// A [`Value`], a tuple of two to eight, or `()` for none. With a tuple, each of these
/// types is a tuple or an array too. [`group_by`](super::group_by) has an example.
///
/// It is sealed: no other type can implement it.
pub trait Columns: sealed::Sealed {
    /// [`Measures`], or `()` with no column.
    type Measures: Copy + Debug;
    /// The [`View`] that an `_async` call reads, or `()` with no column.
    type Views<'a>: Copy;
    /// The [`AggregatorView`] that a kernel takes.
    type Handles<'a, K: Pod>: Copy;
    /// [`Measured`], or with no column a [`Buffer`] of the counts.
    type Results: Debug;

    #[doc(hidden)]
    fn describe(measures: Self::Measures) -> Vec<(Kind, Measures)>;
    #[doc(hidden)]
    fn views<'a>(views: Self::Views<'a>) -> Vec<InputColumn<'a>>;
    #[doc(hidden)]
    fn handles<'a, K: Pod>(columns: &[ValueColumn<'a>]) -> Self::Handles<'a, K>;
    /// No element may be read before it is written.
    #[doc(hidden)]
    unsafe fn results(device: &Device, measures: &[Measures], room: usize)
    -> Result<Self::Results>;
    #[doc(hidden)]
    fn outputs(results: &mut Self::Results) -> Vec<Results<'_>>;
    #[doc(hidden)]
    fn truncate(results: &mut Self::Results, len: usize);
}

/// An [`Input`] for each of the [`Columns`] `V`. It is sealed.
/// [`group_by`](super::group_by) has an example.
pub trait Values<V: Columns>: sealed::Locate<V> {}

impl<V: Columns, I: sealed::Locate<V>> Values<V> for I {}

mod sealed {
    pub trait Sealed {}

    pub trait Locate<V> {
        fn columns(&self) -> Vec<super::Column<'_>>;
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

    fn views<'a>(view: Self::Views<'a>) -> Vec<InputColumn<'a>> {
        vec![view.into()]
    }

    fn handles<'a, K: Pod>(columns: &[ValueColumn<'a>]) -> Self::Handles<'a, K> {
        // SAFETY: the column is the one that `describe` asked for.
        unsafe { AggregatorView::from_parts(columns[0]) }
    }

    unsafe fn results(device: &Device, measures: &[Measures], room: usize) -> Result<Measured<V>> {
        // SAFETY: the caller vouches for the reads.
        unsafe { Measured::uninit(device, measures[0], room) }
    }

    fn outputs(results: &mut Measured<V>) -> Vec<Results<'_>> {
        vec![results.outputs()]
    }

    fn truncate(results: &mut Measured<V>, len: usize) {
        results.truncate(len);
    }
}

impl<V: Value, I: Input<V>> sealed::Locate<V> for I {
    fn columns(&self) -> Vec<Column<'_>> {
        vec![Column::of(self)]
    }
}

impl sealed::Sealed for () {}

impl Columns for () {
    type Measures = ();
    type Views<'a> = ();
    type Handles<'a, K: Pod> = AggregatorView<'a, K, ()>;
    type Results = Buffer<u64>;

    fn describe((): ()) -> Vec<(Kind, Measures)> {
        u32::describe(Measures::COUNT)
    }

    fn views<'a>((): Self::Views<'a>) -> Vec<InputColumn<'a>> {
        Vec::new()
    }

    fn handles<'a, K: Pod>(columns: &[ValueColumn<'a>]) -> Self::Handles<'a, K> {
        // SAFETY: the column is the one that `describe` asked for.
        unsafe { AggregatorView::from_parts(columns[0]) }
    }

    unsafe fn results(device: &Device, _: &[Measures], room: usize) -> Result<Buffer<u64>> {
        // SAFETY: the caller vouches for the reads.
        unsafe { Buffer::uninit(device, room) }
    }

    fn outputs(counts: &mut Buffer<u64>) -> Vec<Results<'_>> {
        vec![counts_only(counts)]
    }

    fn truncate(counts: &mut Buffer<u64>, len: usize) {
        counts.truncate(len);
    }
}

impl sealed::Locate<()> for () {
    fn columns(&self) -> Vec<Column<'_>> {
        Vec::new()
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

            fn views<'a>(views: Self::Views<'a>) -> Vec<InputColumn<'a>> {
                vec![$(views.$index.into()),*]
            }

            fn handles<'a, K: Pod>(columns: &[ValueColumn<'a>]) -> Self::Handles<'a, K> {
                ($($type::handles(&columns[$index..]),)*)
            }

            unsafe fn results(device: &Device, measures: &[Measures], room: usize) -> Result<Self::Results> {
                // SAFETY: the caller vouches for the reads.
                Ok(unsafe { ($(Measured::uninit(device, measures[$index], room)?,)*) })
            }

            fn outputs(results: &mut Self::Results) -> Vec<Results<'_>> {
                vec![$(results.$index.outputs()),*]
            }

            fn truncate(results: &mut Self::Results, len: usize) {
                $(results.$index.truncate(len);)*
            }
        }

        impl<$($type: Value, $input: Input<$type>),*> sealed::Locate<($($type,)*)> for ($($input,)*) {
            fn columns(&self) -> Vec<Column<'_>> {
                vec![$(Column::of(&self.$index)),*]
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
