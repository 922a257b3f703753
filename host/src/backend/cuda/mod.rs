//! A GPU, through cust.

mod driver;
mod kernels;
#[cfg(lazy_driver)]
mod lazy;
mod ptx;

use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::Duration;

use cust::context::Context;
use cust::device::{Device, DeviceAttribute};
use cust::sys::{CUdevice_attribute, CUevent, CUstream};

use self::driver::{call, status, wrapped};
use self::kernels::Kernels;
use super::{Backend, Entry, Launch, MarkId, Properties, StreamId};
use crate::memory::lock;
use crate::{Error, Result};

/// The CUDA versions that read the PTX of the baseline and of sm_90.
const BASELINE_DRIVER: (i32, i32) = (11, 0);
const SM90_DRIVER: (i32, i32) = (12, 3);

pub(crate) struct Gpu {
    /// The primary context, which cust and cudarc programs use too.
    context: Context,
    properties: Properties,
    shared_bytes_per_sm: u32,
    kernels: Mutex<Kernels>,
}

fn driver_version() -> Result<(i32, i32)> {
    let version = wrapped("cuDriverGetVersion", cust::CudaApiVersion::get())?;
    Ok((version.major(), version.minor()))
}

fn driver_too_old(needed: String) -> Error {
    match driver_version() {
        Ok((major, minor)) => Error::DriverTooOld { found: format!("{major}.{minor}"), needed },
        Err(error) => error,
    }
}

impl StreamId {
    fn raw(self) -> CUstream {
        self.0 as CUstream
    }
}

impl MarkId {
    fn raw(self) -> CUevent {
        self.0 as CUevent
    }
}

fn is_done(call: &'static str, code: u32) -> Result<bool> {
    if code == driver::NOT_READY {
        return Ok(false);
    }
    driver::check(call, code).map(|()| true)
}

impl Gpu {
    /// No block gets more than `most_shared_bytes` of shared memory.
    pub fn open(ordinal: u32, most_shared_bytes: u32) -> Result<Self> {
        // SAFETY: it has no preconditions.
        let count = match unsafe { status!(cuInit(0)) } {
            driver::NO_DEVICE => 0,
            code => {
                driver::check("cuInit", code)?;
                wrapped("cuDeviceGetCount", Device::num_devices())?
            }
        };
        if ordinal >= count {
            return Err(Error::NoDevice { ordinal, count });
        }
        let version = driver_version()?;
        if version < BASELINE_DRIVER {
            return Err(driver_too_old(format!("{}.{}", BASELINE_DRIVER.0, BASELINE_DRIVER.1)));
        }
        let device = wrapped("cuDeviceGet", Device::get_device(ordinal))?;
        let name = wrapped("cuDeviceGetName", device.name())?;
        let attribute = |which| wrapped("cuDeviceGetAttribute", device.get_attribute(which));
        let major = attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        let minor = attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        if (major, minor) < (7, 5) {
            let capability = format!("{major}.{minor}");
            return Err(Error::GpuTooOld { name, capability });
        }
        let multiprocessors = attribute(DeviceAttribute::MultiprocessorCount)? as u32;
        let shared_bytes_per_sm =
            attribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor)? as u32;
        let mut max_shared_bytes = 0;
        let opt_in = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        // SAFETY: the result has a place.
        unsafe { call!(cuDeviceGetAttribute(&mut max_shared_bytes, opt_in, device.as_raw()))? };
        let max_shared_bytes = most_shared_bytes.min(max_shared_bytes as u32);
        let context = wrapped("cuDevicePrimaryCtxRetain", Context::new(device))?;
        let properties = Properties {
            name,
            simulated: false,
            sm90: major >= 9 && version >= SM90_DRIVER,
            max_resident_blocks: 32 * multiprocessors as usize,
            multiprocessors,
            max_shared_bytes,
            default_block: 256,
            context: context.as_raw() as usize,
        };
        Ok(Self {
            context,
            properties,
            shared_bytes_per_sm,
            kernels: Mutex::new(Kernels::new(max_shared_bytes)),
        })
    }

    /// Runs `work` with this context current, and then restores the caller's.
    fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is live.
        unsafe { call!(cuCtxPushCurrent_v2(self.context.as_raw()))? };
        let result = work();
        // SAFETY: it undoes the push above.
        unsafe { status!(cuCtxPopCurrent_v2(&mut null_mut())) };
        result
    }
}

/// cust's event can be recorded only on cust's stream, which is never non-blocking.
struct Event(CUevent);

impl Event {
    const TIMED: u32 = 0;
    const UNTIMED: u32 = 2;

    fn new(flags: u32) -> Result<Self> {
        let mut event = null_mut();
        // SAFETY: the result has a place.
        unsafe { call!(cuEventCreate(&mut event, flags))? };
        Ok(Self(event))
    }

    fn record(&self, stream: StreamId) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(cuEventRecord(self.0, stream.raw())) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver keeps it for as long as a stream waits for it.
        unsafe { status!(cuEventDestroy_v2(self.0)) };
    }
}

impl Backend for Gpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        let mut address = 0;
        // SAFETY: the result has a place.
        self.enter(|| match unsafe { status!(cuMemAlloc_v2(&mut address, bytes)) } {
            driver::OUT_OF_MEMORY => Err(Error::no_memory(bytes)),
            code => driver::check("cuMemAlloc", code),
        })?;
        Ok(address as usize)
    }

    unsafe fn free(&self, address: usize, _: usize) {
        // SAFETY: the caller vouches for it. It fails only in a spoilt context.
        let _ = self.enter(|| unsafe { call!(cuMemFree_v2(address as u64)) });
    }

    unsafe fn zero(&self, stream: StreamId, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.enter(|| unsafe { call!(cuMemsetD8Async(address as u64, 0, bytes, stream.raw())) })
    }

    unsafe fn upload(
        &self,
        stream: StreamId,
        from: *const u8,
        to: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and the copy ends before this returns.
        self.enter(|| unsafe {
            call!(cuMemcpyHtoDAsync_v2(to as u64, from.cast(), bytes, stream.raw()))
        })?;
        self.synchronize(stream)
    }

    unsafe fn download(
        &self,
        stream: StreamId,
        from: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and the copy ends before this returns.
        self.enter(|| unsafe {
            call!(cuMemcpyDtoHAsync_v2(to.cast(), from as u64, bytes, stream.raw()))
        })?;
        self.synchronize(stream)
    }

    fn create_stream(&self) -> Result<StreamId> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = null_mut();
        // SAFETY: the result has a place.
        self.enter(|| unsafe { call!(cuStreamCreate(&mut stream, NON_BLOCKING)) })?;
        Ok(StreamId(stream as usize))
    }

    unsafe fn destroy_stream(&self, stream: StreamId) {
        // SAFETY: the caller vouches for it. It fails only in a spoilt context.
        let _ = self.enter(|| unsafe { call!(cuStreamDestroy_v2(stream.raw())) });
    }

    fn synchronize(&self, stream: StreamId) -> Result<()> {
        // SAFETY: the stream is live.
        self.enter(|| unsafe { call!(cuStreamSynchronize(stream.raw())) })
    }

    fn is_idle(&self, stream: StreamId) -> Result<bool> {
        // SAFETY: the stream is live.
        self.enter(|| is_done("cuStreamQuery", unsafe { status!(cuStreamQuery(stream.raw())) }))
    }

    fn mark(&self, stream: StreamId) -> Result<MarkId> {
        self.enter(|| {
            let event = Event::new(Event::UNTIMED)?;
            event.record(stream)?;
            Ok(MarkId(ManuallyDrop::new(event).0 as usize))
        })
    }

    unsafe fn destroy_mark(&self, mark: MarkId) {
        let _ = self.enter(|| {
            drop(Event(mark.raw()));
            Ok(())
        });
    }

    fn is_reached(&self, mark: MarkId) -> Result<bool> {
        // SAFETY: the event is live.
        self.enter(|| is_done("cuEventQuery", unsafe { status!(cuEventQuery(mark.raw())) }))
    }

    fn wait_for(&self, mark: MarkId) -> Result<()> {
        // SAFETY: the event is live.
        self.enter(|| unsafe { call!(cuEventSynchronize(mark.raw())) })
    }

    fn follow(&self, stream: StreamId, mark: MarkId) -> Result<()> {
        // SAFETY: both handles are live.
        self.enter(|| unsafe { call!(cuStreamWaitEvent(stream.raw(), mark.raw(), 0)) })
    }

    fn time(&self, stream: StreamId, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.enter(|| {
            let (start, end) = (Event::new(Event::TIMED)?, Event::new(Event::TIMED)?);
            start.record(stream)?;
            work()?;
            end.record(stream)?;
            self.synchronize(stream)?;
            let mut milliseconds = 0.0;
            // SAFETY: both events have happened, and the result has a place.
            unsafe { call!(cuEventElapsedTime(&mut milliseconds, start.0, end.0))? };
            Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
        })
    }

    fn resident_blocks(&self, entry: Entry, threads: u32, shared_bytes: u32) -> Result<u32> {
        let kernels = &mut *lock(&self.kernels);
        let per_sm = match kernels.known_blocks_per_sm(entry, threads, shared_bytes) {
            Some(known) => known,
            None => self.enter(|| kernels.blocks_per_sm(entry, threads, shared_bytes))?,
        };
        Ok(per_sm * self.properties.multiprocessors)
    }

    fn claim_on_multiprocessor(&self, entry: Entry, threads: u32) -> Result<u32> {
        let loaded = self.enter(|| lock(&self.kernels).get(entry, threads))?;
        // Just over half, which leaves the rest to the L1 cache.
        Ok((self.shared_bytes_per_sm / 2 + 16).saturating_sub(loaded.static_bytes))
    }

    unsafe fn launch(&self, stream: StreamId, launch: &Launch<'_>) -> Result<()> {
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid.shape(), launch.grid.block_shape());
        let (bytes, on) = (launch.grid.shared_bytes, stream.raw());
        let args = launch.parameters.as_ptr().cast_mut().cast();
        self.enter(|| {
            let f = lock(&self.kernels).get(launch.entry, bx * by * bz)?.function;
            // SAFETY: the caller vouches for the parameters, which the driver only reads.
            unsafe {
                if launch.grid.cooperative {
                    call!(cuLaunchCooperativeKernel(f, gx, gy, gz, bx, by, bz, bytes, on, args))
                } else {
                    call!(cuLaunchKernel(f, gx, gy, gz, bx, by, bz, bytes, on, args, null_mut()))
                }
            }
        })
    }

    fn compiler(&self, entry: Entry) -> String {
        ptx::module(entry).map_or_else(|reason| reason, |module| ptx::origin(&module).to_owned())
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let _ = self.enter(|| {
            // SAFETY: every stream holds this backend, and was drained as it was dropped.
            unsafe { lock(&self.kernels).unload() };
            Ok(())
        });
    }
}
