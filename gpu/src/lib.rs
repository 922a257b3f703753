//! Concurrent data structures and synchronisation for Rust GPU kernels.
//!
//! This is the device half of interwarp. It is `no_std`, has no panic handler
//! and no entry points, and so drops into any kernel crate. Built for the CPU,
//! the same source runs on the simulator.
//!
//! ```
//! use interwarp_gpu::queue::QueueView;
//! use interwarp_gpu::{View, grid};
//!
//! fn push_even(numbers: View<'_, u32>, queue: QueueView<'_, u32>) {
//!     for number in grid::indices(numbers.len()).map(|i| numbers.get(i)) {
//!         if number % 2 == 0 {
//!             queue.try_push(number).expect("the queue is as large as the input");
//!         }
//!     }
//! }
//! ```
//!
//! Each layer uses only those before it: [`math`], [`atomic`] and the views, [`warp`],
//! [`block`], [`grid`], [`scan`], [`sync`], [`queue`] and [`map`], then [`pool`], [`sketch`], [`index`],
//! [`group`] and [`scheduler`].
//!
//! # Errors
//!
//! A call that can wait for another block gives [`sync::WaitError`] past its deadline.
//! A container with no room says so, and keeps all that it held.
//!
//! # Panics
//!
//! A panic traps on a GPU, which ends CUDA for the process. The simulator names its
//! source line. On the host, a view gives its length and its parts, but a call that
//! reaches its elements panics.

#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(asm_experimental_arch, stdarch_nvptx, allow_internal_unstable),
    allow(internal_features)
)]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod arch;
pub mod atomic;
pub mod block;
pub mod grid;
pub mod group;
pub mod index;
mod item;
mod kernel;
pub mod map;
pub mod math;
mod number;
mod optional;
mod partition;
pub mod pool;
mod position;
mod print;
pub mod queue;
pub mod scan;
pub mod scheduler;
mod shared;
pub mod sketch;
mod sort;
mod sort_key;
pub mod sync;
mod unroll;
mod view;
pub mod warp;

#[doc(no_inline)]
pub use bytemuck::{Pod, Zeroable};
/// Lets an enum, or a struct with padding, live in device memory. See [`trait@Item`].
pub use interwarp_macros::Item;
/// Lets a `repr(C)` struct of views be one argument. See [`trait@KernelArg`].
pub use interwarp_macros::KernelArg;
/// The crate's root must call [`kernel_module!`]. The function's name becomes a value that you pass
/// to `Device::launch`, which checks the arguments at compile time. A kernel takes up to twelve
/// arguments, each aligned to at most 16 bytes.
///
/// Two kernels in one crate cannot have the same name. The name becomes a unit struct, so a
/// variable in its scope cannot have that name either.
///
/// A kernel returns nothing, or `Result<(), WaitError>` so that it can use `?`. The host learns of
/// a wait that timed out whether or not the kernel returns the error.
///
/// ```standalone_crate
/// use interwarp_gpu::{Output, kernel};
/// # interwarp_gpu::kernel_module!();
///
/// #[kernel]
/// pub fn squares(out: Output<'_, u64>) {
///     for element in out.mine() {
///         element.set((element.index() as u64).pow(2));
///     }
/// }
/// # fn main() {}
/// ```
///
/// # Generic kernels
///
/// A kernel with type or const parameters lists the instances to compile, as in
/// `#[kernel(instances(sum_u32<u32>, sum_f64<f64>))]`. Each has the name of its PTX entry, and then
/// its generic arguments. Generic host code asks for one with [`KernelInstance`].
///
/// Types that the kernel treats alike can share an instance. Add
/// `unsafe(class = [size_of::<T>(), align_of::<T>()])` beside `instances(copy_4<u32>)`, and a
/// launch with `f32` runs `copy_4` on a GPU, because the array is equal for both types. Host code
/// then needs no bound. You must ensure that all types with equal arrays have the same layout, and
/// mean the same to the kernel. Launching a type that matches no instance is an error in
/// `cargo build`, but not in `cargo check`.
///
/// # Launch bounds
///
/// `max_block_threads = 256` promises that no launch has larger blocks, so the compiler may give
/// each thread more registers. The default block shrinks to that bound, and a larger block gives
/// `Error::InvalidLaunch`, on the simulator too.
///
/// Adding `min_blocks_per_sm = 4` limits the registers so that four such blocks fit on a
/// multiprocessor. Both values may be constant expressions.
///
/// A kernel without bounds that uses too many registers for a launch's block is compiled again with
/// fewer.
///
/// # Unsafe kernels
///
/// The name of an `unsafe fn` kernel becomes an unsafe function that returns the value to launch,
/// as in `unsafe { device.launch(scatter(), args) }`. Whoever calls that function must uphold the
/// kernel's contract in every launch that uses the value.
pub use interwarp_macros::kernel;
pub use item::Item;
pub use kernel::{Kernel, KernelArg, KernelArgs, KernelInstance};
pub use number::Number;
pub use optional::Optional;
pub use shared::Shared;
pub use sort_key::SortKey;
pub use view::{AtomicView, Element, Output, ScatterView, View};
