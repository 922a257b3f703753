//! The driver's functions, and the meaning of its status codes.
//!
//! Each function is declared once, with plain types. cust's `CUresult` is a closed enum from
//! CUDA 11.4, for which a newer code is undefined behaviour, and its `CudaError` folds many
//! codes into one. So cust only links the driver, and every status is read as an integer.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use super::library::{self, STUB_LIBRARY};
use super::records;
use crate::runtime::{Error, Result};

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const NO_DEVICE: u32 = 100;
pub(super) const PTX_TOO_NEW: u32 = 222;
pub(super) const NOT_READY: u32 = 600;
const LAUNCH_TIMEOUT: u32 = 702;

pub(super) const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub(super) const CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: u32 = 17;
pub(super) const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub(super) const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: u32 = 81;
pub(super) const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;

/// A context, stream, event, module, function or pool.
pub(super) type Handle = *mut c_void;

/// Finds a function that the driver of CUDA 11.0 has.
#[cfg(linked_driver)]
macro_rules! required {
    ($name:ident) => {
        Ok::<_, u32>(cust::sys::$name as *const ())
    };
}

#[cfg(not(linked_driver))]
macro_rules! required {
    ($name:ident) => {
        optional!($name)
    };
}

/// Finds a function without linking it, so that a program starts on a driver that lacks it.
macro_rules! optional {
    ($name:ident) => {
        library::find(stringify!($name))
    };
}

macro_rules! functions {
    ($($(#[$attribute:meta])* $find:ident {
        $($name:ident($($argument:ident: $type:ty),*);)*
    })*) => {$(
        $(#[$attribute])*
        functions!(@define $find $($name($($argument: $type),*))*);
    )*};
    (@define $find:ident $($name:ident($($argument:ident: $type:ty),*))*) => {$(
        // Under `INTERWARP_LAZY_DRIVER` these also stand in for the library that cust links.
        #[cfg_attr(lazy_driver, unsafe(no_mangle))]
        #[allow(non_snake_case, dead_code)]
        pub(super) unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            static FUNCTION: LazyLock<Result<Function, u32>> = LazyLock::new(|| {
                let address = $find!($name)?;
                // SAFETY: the table gives the driver's signature.
                Ok(unsafe { std::mem::transmute::<*const (), Function>(address) })
            });
            match *FUNCTION {
                // SAFETY: the caller meets the driver's conditions.
                Ok(function) => unsafe { function($($argument),*) },
                Err(status) => status,
            }
        }
    )*};
}

functions! {
    required {
        cuInit(flags: u32);
        cuDriverGetVersion(version: *mut i32);
        cuGetErrorName(code: u32, name: *mut *const c_char);

        cuDeviceGetCount(count: *mut i32);
        cuDeviceGet(device: *mut i32, ordinal: i32);
        cuDeviceGetName(name: *mut c_char, len: i32, device: i32);
        cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
        cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
        cuDevicePrimaryCtxRelease_v2(device: i32);
        cuCtxPushCurrent_v2(context: Handle);
        cuCtxPopCurrent_v2(context: *mut Handle);
        cuCtxGetCurrent(context: *mut Handle);
        cuCtxGetLimit(value: *mut usize, limit: u32);
        cuCtxSetLimit(limit: u32, value: usize);

        cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
        cuMemAlloc_v2(address: *mut u64, bytes: usize);
        cuMemFree_v2(address: u64);
        cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32);
        cuMemFreeHost(address: *mut c_void);
        cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
        cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle);

        cuStreamCreate(stream: *mut Handle, flags: u32);
        cuStreamDestroy_v2(stream: Handle);
        cuCtxSynchronize();
        cuStreamSynchronize(stream: Handle);
        cuStreamQuery(stream: Handle);
        cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
        cuEventCreate(event: *mut Handle, flags: u32);
        cuEventDestroy_v2(event: Handle);
        cuEventRecord(event: Handle, stream: Handle);
        cuEventQuery(event: Handle);
        cuEventSynchronize(event: Handle);
        cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);

        cuModuleLoadDataEx(
            module: *mut Handle, image: *const c_void,
            count: u32, options: *mut u32, values: *mut *mut c_void
        );
        cuModuleUnload(module: Handle);
        cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
        cuFuncGetAttribute(value: *mut i32, attribute: u32, function: Handle);
        cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(
            blocks: *mut i32, function: Handle, threads: i32, shared_bytes: usize
        );
        cuLaunchKernel(
            function: Handle,
            grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *mut *mut c_void, extra: *mut *mut c_void
        );
        cuLaunchCooperativeKernel(
            function: Handle,
            grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *mut *mut c_void
        );
    }

    // These came with CUDA 11.2.
    optional {
        cuMemPoolCreate(pool: *mut Handle, properties: *const c_void);
        cuMemPoolDestroy(pool: Handle);
        cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *mut c_void);
        cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut c_void);
        cuMemPoolTrimTo(pool: Handle, bytes_to_keep: usize);
        cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
        cuMemFreeAsync(address: u64, stream: Handle);
    }

    // These came with CUDA 12.0.
    optional {
        cuLibraryLoadData(
            library: *mut Handle, image: *const c_void,
            jit_options: *mut u32, jit_values: *mut *mut c_void, jit_count: u32,
            options: *mut u32, values: *mut *mut c_void, count: u32
        );
        cuLibraryGetModule(module: *mut Handle, library: Handle);
        cuLibraryUnload(library: Handle);
    }

    // Only cust's own wrappers call these, in the manual's recipes.
    #[cfg(lazy_driver)]
    optional {
        cuCtxSetCurrent(context: Handle);
        cuGetErrorString(code: u32, text: *mut *const c_char);
        cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
        cuMemcpyDtoH_v2(to: *mut c_void, from: u64, bytes: usize);
        cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    }
}

/// Calls a function of the table, and returns its status. Needs `unsafe`.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {
        $crate::runtime::backend::cuda::driver::$function($($argument),*)
    };
}

/// Calls a function of the table, and turns its status into a `Result`. Needs `unsafe`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::runtime::backend::cuda::driver::check(
            stringify!($function),
            $crate::runtime::backend::cuda::driver::$function($($argument),*),
        )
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
        700 | 714..=719 => Error::KernelFailed {
            name: name(code),
            panic: records::reported(current_context()).map(Box::new),
        },
        _ => Error::Driver { call, code, name: name(code) },
    })
}

pub(super) fn current_context() -> usize {
    let mut context = std::ptr::null_mut();
    // SAFETY: the result has a place.
    unsafe { status!(cuCtxGetCurrent(&mut context)) };
    context.addr()
}

pub(super) fn name(code: u32) -> String {
    let mut name = std::ptr::null();
    // SAFETY: on success the driver points `name` at a static C string.
    unsafe {
        if cuGetErrorName(code, &mut name) != 0 {
            return "an unknown error".to_owned();
        }
        CStr::from_ptr(name).to_string_lossy().into_owned()
    }
}
