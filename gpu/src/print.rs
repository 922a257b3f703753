//! Printing from a kernel.

/// Prints a line from a kernel, with the format syntax of std's `println!`.
///
/// The simulator prints at once. A GPU prints to standard output when the host next waits for the
/// launch, and the lines of different threads come in any order. It keeps about a megabyte for each
/// launch, and drops the oldest lines beyond that. A line of over 255 bytes goes out in pieces.
///
/// It is for debugging: a kernel that prints is much slower, even where it prints nothing. Loading
/// one enlarges every thread's stack, which takes over a gigabyte of a large card's memory.
///
/// ```
/// use interwarp_gpu::{View, grid, println};
/// fn show_nans(numbers: View<'_, f32>) {
///     for index in grid::indices(numbers.len()).filter(|&index| numbers.get(index).is_nan()) {
///         println!("element {index} of {} is NaN", numbers.len());
///     }
/// }
/// ```
#[macro_export]
macro_rules! println {
    () => {
        $crate::println!("")
    };
    ($($format:tt)+) => {
        $crate::__private::print_line(::core::format_args!($($format)+))
    };
}
