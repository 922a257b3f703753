//! Defines the driver functions that cust and this crate call, and forwards them
//! to `libcuda.so.1`, opened on first use. So a program starts, and can say what
//! is wrong, on a machine with no driver.

use std::sync::{LazyLock, OnceLock};

use libloading::Library;

use super::driver::STUB_LIBRARY;

// SAFETY: the driver's initialisers have no preconditions.
static DRIVER: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.ok());

/// Pointers, handles and sizes.
type Address = usize;
/// `int`, `unsigned` and enums.
type Int = u32;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> u32>> = OnceLock::new();
            // SAFETY: this is the driver's signature, and the library is never closed.
            let find = || Some(*unsafe { DRIVER.as_ref()?.get(stringify!($name).as_bytes()) }.ok()?);
            match FUNCTION.get_or_init(find) {
                // SAFETY: the caller meets the driver's conditions.
                Some(function) => unsafe { function($($argument),*) },
                None => STUB_LIBRARY,
            }
        }
    )*};
}

forward! {
    cuInit(flags: Int);
    cuDriverGetVersion(version: Address);
    cuGetErrorName(code: Int, name: Address);
    cuDeviceGetCount(count: Address);
    cuDeviceGet(device: Address, ordinal: Int);
    cuDeviceGetName(name: Address, len: Int, device: Int);
    cuDeviceGetAttribute(value: Address, attribute: Int, device: Int);
    cuDevicePrimaryCtxRetain(context: Address, device: Int);
    cuDevicePrimaryCtxRelease_v2(device: Int);
    cuCtxPushCurrent_v2(context: Address);
    cuCtxPopCurrent_v2(context: Address);
    cuMemAlloc_v2(address: Address, bytes: Address);
    cuMemFree_v2(address: Address);
    cuMemsetD8Async(address: Address, value: u8, bytes: Address, stream: Address);
    cuMemcpyHtoDAsync_v2(to: Address, from: Address, bytes: Address, stream: Address);
    cuMemcpyDtoHAsync_v2(to: Address, from: Address, bytes: Address, stream: Address);
    cuStreamCreate(stream: Address, flags: Int);
    cuStreamDestroy_v2(stream: Address);
    cuStreamSynchronize(stream: Address);
    cuStreamQuery(stream: Address);
    cuStreamWaitEvent(stream: Address, event: Address, flags: Int);
    cuEventCreate(event: Address, flags: Int);
    cuEventDestroy_v2(event: Address);
    cuEventRecord(event: Address, stream: Address);
    cuEventQuery(event: Address);
    cuEventSynchronize(event: Address);
    cuEventElapsedTime(milliseconds: Address, start: Address, end: Address);
    cuModuleLoadDataEx(module: Address, image: Address, count: Int, options: Address, values: Address);
    cuModuleUnload(module: Address);
    cuModuleGetFunction(function: Address, module: Address, name: Address);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Address, function: Address, threads: Int, shared: Address);
    cuFuncGetAttribute(value: Address, attribute: Int, function: Address);
    cuFuncSetAttribute(function: Address, attribute: Int, value: Int);
    cuLaunchCooperativeKernel(
        function: Address, grid_x: Int, grid_y: Int, grid_z: Int, block_x: Int, block_y: Int, block_z: Int,
        shared: Int, stream: Address, parameters: Address
    );
    cuLaunchKernel(
        function: Address, grid_x: Int, grid_y: Int, grid_z: Int, block_x: Int, block_y: Int, block_z: Int,
        shared: Int, stream: Address, parameters: Address, extra: Address
    );

    // Only cust's own wrappers call these, in the manual's recipes.
    cuCtxSetCurrent(context: Address);
    cuGetErrorString(code: Int, text: Address);
    cuMemcpyHtoD_v2(to: Address, from: Address, bytes: Address);
    cuMemcpyDtoH_v2(to: Address, from: Address, bytes: Address);
    cuStreamCreateWithPriority(stream: Address, flags: Int, priority: Int);
}
