//! Calls into the driver, and the meaning of its status codes.
//!
//! cust's `CUresult` is a closed enum from CUDA 11.4, for which a newer code is undefined
//! behaviour, and its `CudaError` folds many codes into one. So no wrapper of cust is used:
//! every call goes through `cust::sys`, with its status read as an integer.

use std::ffi::{CStr, c_char};

use crate::runtime::{Error, Result};

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const STUB_LIBRARY: u32 = 34;
pub(super) const NO_DEVICE: u32 = 100;
pub(super) const PTX_TOO_NEW: u32 = 222;
pub(super) const NOT_READY: u32 = 600;
const LAUNCH_TIMEOUT: u32 = 702;

/// A driver function, as one that returns a plain integer.
pub(super) trait Untyped {
    type Function;
    fn untyped(self) -> Self::Function;
}

macro_rules! untyped {
    ($($first:ident $($rest:ident)*)?) => {$(
        impl<$first, $($rest),*> Untyped for unsafe extern "C" fn($first, $($rest),*) -> cust::sys::CUresult {
            type Function = unsafe extern "C" fn($first, $($rest),*) -> u32;

            fn untyped(self) -> Self::Function {
                // SAFETY: the enum is `repr(i32)`, which C returns just as it does `u32`.
                unsafe { std::mem::transmute::<Self, Self::Function>(self) }
            }
        }
        untyped!($($rest)*);
    )?};
}

untyped!(A B C D E F G H I J K);

/// Calls a function of `cust::sys`, and returns its status. Needs `unsafe`.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {{
        let declared: unsafe extern "C" fn($(status!(@infer $argument)),*) -> _ = cust::sys::$function;
        $crate::runtime::backend::cuda::driver::Untyped::untyped(declared)($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}

/// Calls a function of `cust::sys`, and turns its status into a `Result`. Needs `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::runtime::backend::cuda::driver::check(stringify!($function), status!($function($($argument),*)))
    };
}

pub(super) use {call, status};

pub(super) fn check(call: &'static str, code: u32) -> Result<()> {
    Err(match code {
        0 => return Ok(()),
        OUT_OF_MEMORY => Error::OutOfMemory { what: call.to_owned() },
        STUB_LIBRARY => Error::NoDriver,
        LAUNCH_TIMEOUT => Error::KernelTimedOut,
        // An illegal address, instruction or alignment, or a trap.
        700 | 714..=719 => Error::KernelFailed { name: name(code) },
        _ => Error::Driver { call, code, name: name(code) },
    })
}

pub(super) fn name(code: u32) -> String {
    // cust declares the code as its enum, which lacks the newer ones.
    #[allow(clashing_extern_declarations)]
    unsafe extern "C" {
        fn cuGetErrorName(code: u32, name: *mut *const c_char) -> u32;
    }
    let mut name = std::ptr::null();
    // SAFETY: on success the driver points `name` at a static C string.
    unsafe {
        if cuGetErrorName(code, &mut name) != 0 {
            return "an unknown error".to_owned();
        }
        CStr::from_ptr(name).to_string_lossy().into_owned()
    }
}
