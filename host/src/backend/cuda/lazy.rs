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
type Wide = usize;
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
    cuDriverGetVersion(version: Wide);
    cuGetErrorName(code: Int, name: Wide);
    cuDeviceGetCount(count: Wide);
    cuDeviceGet(device: Wide, ordinal: Int);
    cuDeviceGetName(name: Wide, len: Int, device: Int);
    cuDeviceGetAttribute(value: Wide, attribute: Int, device: Int);
    cuDevicePrimaryCtxRetain(context: Wide, device: Int);
    cuDevicePrimaryCtxRelease_v2(device: Int);
    cuCtxPushCurrent_v2(context: Wide);
    cuCtxPopCurrent_v2(context: Wide);
    cuMemAlloc_v2(address: Wide, bytes: Wide);
    cuMemFree_v2(address: Wide);
    cuMemsetD8Async(address: Wide, value: u8, bytes: Wide, stream: Wide);
    cuMemcpyHtoDAsync_v2(to: Wide, from: Wide, bytes: Wide, stream: Wide);
    cuMemcpyDtoHAsync_v2(to: Wide, from: Wide, bytes: Wide, stream: Wide);
    cuStreamCreate(stream: Wide, flags: Int);
    cuStreamDestroy_v2(stream: Wide);
    cuStreamSynchronize(stream: Wide);
    cuStreamQuery(stream: Wide);
    cuStreamWaitEvent(stream: Wide, event: Wide, flags: Int);
    cuEventCreate(event: Wide, flags: Int);
    cuEventDestroy_v2(event: Wide);
    cuEventRecord(event: Wide, stream: Wide);
    cuEventQuery(event: Wide);
    cuEventSynchronize(event: Wide);
    cuEventElapsedTime(milliseconds: Wide, start: Wide, end: Wide);
    cuModuleLoadDataEx(module: Wide, image: Wide, count: Int, options: Wide, values: Wide);
    cuModuleUnload(module: Wide);
    cuModuleGetFunction(function: Wide, module: Wide, name: Wide);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Wide, function: Wide, threads: Int, shared: Wide);
    cuFuncGetAttribute(value: Wide, attribute: Int, function: Wide);
    cuFuncSetAttribute(function: Wide, attribute: Int, value: Int);
    cuLaunchCooperativeKernel(
        function: Wide, grid_x: Int, grid_y: Int, grid_z: Int, block_x: Int, block_y: Int, block_z: Int,
        shared: Int, stream: Wide, parameters: Wide
    );
    cuLaunchKernel(
        function: Wide, grid_x: Int, grid_y: Int, grid_z: Int, block_x: Int, block_y: Int, block_z: Int,
        shared: Int, stream: Wide, parameters: Wide, extra: Wide
    );

    // Only cust's own wrappers call these, in the manual's recipes.
    cuCtxSetCurrent(context: Wide);
    cuGetErrorString(code: Int, text: Wide);
    cuMemcpyHtoD_v2(to: Wide, from: Wide, bytes: Wide);
    cuMemcpyDtoH_v2(to: Wide, from: Wide, bytes: Wide);
    cuStreamCreateWithPriority(stream: Wide, flags: Int, priority: Int);
}
