//! The contract between a kernel and whoever launches it.

use core::marker::PhantomData;

use crate::Item;

/// A kernel that takes the tuple `Args`. [`#[kernel]`](macro@crate::kernel) implements it.
///
/// ```
/// use interwarp_gpu::{Kernel, View};
/// fn accepts_scans(_: impl for<'a> Kernel<(View<'a, u32>,)>) {}
/// ```
///
/// # Safety
///
/// The module has an entry of this name, with these arguments. Leave
/// implementing it to the macro.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel that takes `{Args}`",
    note = "a generic kernel takes only what its `instances(..)` list",
    note = "an `unsafe fn` kernel is launched as `unsafe {{ device.launch(name(), args) }}`"
)]
pub unsafe trait Kernel<Args> {
    #[doc(hidden)]
    fn entry() -> &'static str;
    #[doc(hidden)]
    fn module() -> &'static Module;
    #[doc(hidden)]
    fn bounds() -> Option<LaunchBounds> {
        None
    }
    /// The body, for the simulator.
    ///
    /// # Safety
    ///
    /// The caller was given a value of this type to launch.
    #[doc(hidden)]
    unsafe fn run(args: Args);
}

/// A generic kernel with arguments that its `instances` list. It is the bound for host code
/// that is generic too.
///
/// ```standalone_crate
/// use interwarp_gpu::{Item, Kernel, KernelInstance, Output, kernel};
/// # interwarp_gpu::kernel_module!();
///
/// #[kernel(instances(fill_u8<u8>, fill_f64<f64>))]
/// fn fill<T: Item>(value: T, out: Output<'_, T>) {
///     out.mine().for_each(|element| element.set(value));
/// }
///
/// fn filler<'a, T: Item>() -> impl Kernel<(T, Output<'a, T>)>
/// where
///     fill<T>: KernelInstance,
/// {
///     fill::<T>
/// }
/// # fn main() {}
/// ```
///
/// # Safety
///
/// The entry is the kernel with these generic arguments. Leave implementing it to the macro.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not among this kernel's instances",
    note = "add it to the list in `#[kernel(instances(..))]`"
)]
pub unsafe trait KernelInstance {
    #[doc(hidden)]
    const ENTRY: &'static str;
}

/// The type of a generic kernel that a launch may take by its function, without calling that.
///
/// # Safety
///
/// The kernel is not an `unsafe fn`.
pub unsafe trait SafeKernel {}

// SAFETY: it is the kernel that it returns, which anyone may launch.
#[diagnostic::do_not_recommend]
unsafe impl<Args, K: Kernel<Args> + SafeKernel, F: Fn() -> K> Kernel<Args> for F {
    fn entry() -> &'static str {
        K::entry()
    }

    fn module() -> &'static Module {
        K::module()
    }

    fn bounds() -> Option<LaunchBounds> {
        K::bounds()
    }

    unsafe fn run(args: Args) {
        // SAFETY: the kernel is a safe function.
        unsafe { K::run(args) }
    }
}

/// The field that keeps safe code from making the value of an unsafe kernel. `Types` are the
/// kernel's type parameters.
pub struct UnsafeLaunch<Types>(PhantomData<fn() -> Types>);

impl<Types> UnsafeLaunch<Types> {
    /// # Safety
    ///
    /// Each launch with the value keeps the kernel's contract.
    pub const unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

impl<Types> Clone for UnsafeLaunch<Types> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Types> Copy for UnsafeLaunch<Types> {}

/// The entry of the first instance whose class is `wanted`.
pub const fn entry_of_class(
    wanted: &[usize],
    mut instances: &[(&'static str, &[usize])],
) -> Option<&'static str> {
    while let [(entry, class), others @ ..] = instances {
        let mut equal = 0;
        while equal < class.len() && class[equal] == wanted[equal] {
            equal += 1;
        }
        if equal == class.len() {
            return Some(entry);
        }
        instances = others;
    }
    None
}

/// What a kernel promises about its launches, from which the driver budgets its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchBounds {
    /// The most threads in a block.
    pub max_block_threads: u32,
    /// How many such blocks should fit a multiprocessor.
    pub min_blocks_per_sm: u32,
}

impl LaunchBounds {
    /// Fails on bounds that no launch could keep.
    pub const fn new(max_block_threads: u32, min_blocks_per_sm: u32) -> Self {
        assert!(matches!(max_block_threads, 1..=1024), "`max_block_threads` must be 1 to 1024");
        assert!(min_blocks_per_sm != 0, "`min_blocks_per_sm` must be at least 1");
        Self { max_block_threads, min_blocks_per_sm }
    }
}

/// The PTX of one kernel crate, or of one feature of the library.
pub struct Module {
    /// The crate's package name.
    pub name: &'static str,
    /// PTX for sm_75 and later.
    pub baseline: &'static str,
    /// PTX for sm_90 and later.
    pub sm90: &'static str,
}

/// Makes a crate a kernel crate. Call it once, at the crate's root.
///
/// The argument is the folder that holds the crate's compiled `sm_75.ptx` and
/// `sm_90.ptx`, absolute or relative to the calling file. They must be built
/// from the crate's present source, as `interwarp-build` ensures. On the GPU the
/// macro also supplies the panic handler.
///
/// ```ignore
/// #![no_std]
/// interwarp_gpu::kernel_module!(env!("OUT_DIR"));
/// ```
///
/// With no argument there is no PTX, and the kernels run only on the simulator:
///
/// ```standalone_crate
/// interwarp_gpu::kernel_module!();
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! kernel_module {
    () => {
        $crate::kernel_module!(
            @text "// `kernel_module!()` without a folder is for the simulator alone",
            "// `kernel_module!()` without a folder is for the simulator alone"
        );
    };
    (@text $baseline:expr, $sm90:expr) => {
        /// The PTX of the kernels in any Rust module of this crate.
        #[allow(dead_code)]
        const fn interwarp_module(_path: &str) -> &'static $crate::__private::Module {
            static MODULE: $crate::__private::Module = $crate::__private::Module {
                name: ::core::env!("CARGO_PKG_NAME"),
                baseline: $baseline,
                sm90: $sm90,
            };
            &MODULE
        }
    };
    ($folder:expr) => {
        $crate::kernel_module!(
            @text $crate::__ptx_text!($folder, "/sm_75.ptx"),
            $crate::__ptx_text!($folder, "/sm_90.ptx")
        );
        $crate::__panic_handler!();
        const _: () =
            $crate::__private::check_version(::core::option_env!("INTERWARP_PTX_VERSION"));
    };
}

/// Fails if the PTX was built with another version of this crate, whose views may
/// have another layout. `interwarp-build` says which one it used.
pub const fn check_version(of_ptx: Option<&str>) {
    if let Some(version) = of_ptx {
        assert!(
            version.eq_ignore_ascii_case(env!("CARGO_PKG_VERSION")),
            concat!(
                "the program uses interwarp-gpu ",
                env!("CARGO_PKG_VERSION"),
                ", but this crate's PTX was built with another version, which the Cargo.lock of \
                 its own workspace chose; make the two agree with `cargo update`"
            )
        );
    }
}

/// Device memory that an argument can reach.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first byte.
    pub address: usize,
    /// The length.
    pub bytes: usize,
    /// What the kernel does with it.
    pub access: Access,
}

/// How a launch uses a region. Launches may overlap if both read, or if both are atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nobody may write it meanwhile.
    Read,
    /// Others may use it atomically meanwhile.
    Atomic,
    /// Nobody may touch it meanwhile.
    Exclusive,
}

/// One argument of a kernel: an [`Item`], a view, or a derived struct of those.
///
/// ```
/// use interwarp_gpu::{KernelArg, View};
///
/// #[derive(Clone, Copy, KernelArg)]
/// #[repr(C)]
/// struct Graph<'a> {
///     offsets: View<'a, u64>,
///     targets: View<'a, u32>,
/// }
/// ```
///
/// # Safety
///
/// The type has a fixed layout and reports all the memory that it can reach.
/// Leave implementing it to the derive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument",
    note = "pass a view, an `Item`, or a `repr(C)` struct of those that derives `KernelArg`"
)]
pub unsafe trait KernelArg: Copy {
    #[doc(hidden)]
    fn regions(&self, visit: &mut dyn FnMut(Region));
}

// SAFETY: an item has a fixed layout and reaches no memory.
#[diagnostic::do_not_recommend]
unsafe impl<T: Item> KernelArg for T {
    fn regions(&self, _: &mut dyn FnMut(Region)) {}
}

/// A tuple of up to twelve [`KernelArg`]s, each aligned to 16 bytes at most.
///
/// ```
/// use interwarp_gpu::KernelArgs;
/// fn launchable(_: impl KernelArgs) {}
/// launchable((1u32, 2.5f64));
/// ```
pub trait KernelArgs: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn regions(&self, visit: &mut dyn FnMut(Region));
    /// Visits the address of each argument that takes space.
    #[doc(hidden)]
    fn parameters(&self, visit: &mut dyn FnMut(*const u8));
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! tuples {
    ($($type:ident $index:tt)*) => { tuples!(@next [] $($type $index)*); };
    (@next [$($type:ident $index:tt)*] $($new:ident $at:tt $($rest:tt)*)?) => {
        impl<$($type: KernelArg),*> sealed::Sealed for ($($type,)*) {}

        #[allow(unused_variables, reason = "the empty tuple visits nothing")]
        impl<$($type: KernelArg),*> KernelArgs for ($($type,)*) {
            fn regions(&self, visit: &mut dyn FnMut(Region)) {
                $(self.$index.regions(visit);)*
            }

            fn parameters(&self, visit: &mut dyn FnMut(*const u8)) {
                $(
                    const { assert!(align_of::<$type>() <= 16, "a kernel argument is aligned to over 16 bytes") };
                    if size_of::<$type>() != 0 {
                        visit((&raw const self.$index).cast());
                    }
                )*
            }
        }

        tuples!(@more [$($type $index)*] $($new $at $($rest)*)?);
    };
    (@more [$($done:tt)*]) => {};
    (@more [$($done:tt)*] $new:ident $at:tt $($rest:tt)*) => {
        tuples!(@next [$($done)* $new $at] $($rest)*);
    };
}

tuples!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic = "built with another version"]
    fn ptx_of_another_version_is_refused() {
        super::check_version(Some("0.0.1"));
    }
}
