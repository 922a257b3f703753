//! The cust and cudarc recipes of docs/rust-cuda.md, on a GPU. host/tests/rust_cuda.rs checks
//! that the page shows this code.

use anyhow::Result;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use cust::memory::DeviceBuffer;
use cust::stream::StreamFlags;
use interwarp::__private::ptx_of;
use interwarp::gpu::KernelArg;
use interwarp::{Buffer, Device, HashMap, Queue, Stream};
use interwarp_test_kernels::survey::{Job, survey_entry};

use crate::harness::{Case, Suite};
use crate::support::sorted;

pub fn register(suite: &mut Suite) {
    suite.gpu(tests![
        cust_launches_a_kernel_on_our_containers,
        custs_memory_is_summed_on_its_stream,
        cudarcs_memory_is_summed_between_its_other_streams,
    ]);
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Arg<T>(T);
// SAFETY: a kernel argument has a fixed layout, and points only at device memory.
unsafe impl<T: KernelArg> cust::memory::DeviceCopy for Arg<T> {}

fn launch_survey(
    module: &cust::module::Module,
    stream: &cust::stream::Stream,
    job: Job<'_>,
) -> cust::error::CudaResult<()> {
    use cust::launch;

    let blocks = job.rises.len() as u32;
    // SAFETY: the entry takes one `Job`, which borrows its owners until the stream is done.
    unsafe { launch!(module.survey_entry<<<blocks, 256, 0, stream>>>(Arg(job)))? };
    stream.synchronize()
}

/// # Safety
///
/// The stream and both buffers belong to the device's primary context, and no
/// other stream is using the buffers.
unsafe fn sum_with_cust(
    device: &Device,
    stream: &cust::stream::Stream,
    numbers: &DeviceBuffer<u32>,
    total: &mut DeviceBuffer<u64>,
) -> interwarp::Result<()> {
    let (from, to) = (numbers.as_device_ptr().as_raw(), total.as_device_ptr().as_raw());
    // SAFETY: the caller vouches for all three, and they outlive these handles.
    let (stream, input, mut output) = unsafe {
        (
            Stream::from_raw(device, stream.as_inner().cast())?,
            Buffer::<u32>::from_raw(device, from, numbers.len()),
            Buffer::<u64>::from_raw(device, to, total.len()),
        )
    };
    stream.sum_async(input.view(), output.output())?.wait()
}

/// # Safety
///
/// The stream and both slices belong to the device's primary context.
unsafe fn sum_with_cudarc(
    device: &Device,
    stream: &CudaStream,
    numbers: &CudaSlice<u32>,
    total: &mut CudaSlice<u64>,
) -> interwarp::Result<()> {
    let total_len = total.len();
    // These guards must live until our work is queued. A bare `_` would drop them at once.
    let (from, _reading) = numbers.device_ptr(stream);
    let (to, _writing) = total.device_ptr_mut(stream);
    // SAFETY: the caller vouches for all three, and they outlive these handles.
    let (stream, input, mut output) = unsafe {
        (
            Stream::from_raw(device, stream.cu_stream().cast())?,
            Buffer::<u32>::from_raw(device, from, numbers.len()),
            Buffer::<u64>::from_raw(device, to, total_len),
        )
    };
    stream.sum_async(input.view(), output.output())?.wait()
}

/// Makes the primary context current, as cust needs, and creates a stream there.
fn open_cust(case: &Case) -> Result<(cust::context::Context, cust::stream::Stream)> {
    let context = cust::context::Context::new(cust::device::Device::get_device(0)?)?;
    assert_eq!(context.as_raw().cast(), case.device.raw_context());
    Ok((context, cust::stream::Stream::new(StreamFlags::DEFAULT, None)?))
}

fn cust_launches_a_kernel_on_our_containers(case: &Case) -> Result<()> {
    let (_context, stream) = open_cust(case)?;
    let module = cust::module::Module::from_ptx(ptx_of(&case.device, survey_entry)?, &[])?;
    let keys = case.upload(&[5, 7, 5, 9])?;
    let (mut seen, mut fresh) =
        (HashMap::with_capacity(&case.device, 4)?, Queue::with_capacity(&case.device, 4)?);
    let mut rises = case.zeroed(1)?;
    let job = Job {
        keys: keys.view(),
        seen: seen.view(),
        fresh: fresh.view(),
        rises: rises.atomic_view(),
    };
    launch_survey(&module, &stream, job)?;
    assert_eq!((sorted(fresh.pop(4)?), rises.to_vec()?), (vec![5, 7, 9], vec![2]));
    Ok(())
}

const NUMBERS: u32 = 1 << 24;
const TOTAL: u64 = NUMBERS as u64 * (NUMBERS as u64 - 1) / 2;

fn custs_memory_is_summed_on_its_stream(case: &Case) -> Result<()> {
    let (_context, stream) = open_cust(case)?;
    let numbers = DeviceBuffer::from_slice(&Vec::from_iter(0..NUMBERS))?;
    let mut total = DeviceBuffer::from_slice(&[7])?;
    // SAFETY: all three were made in the primary context, and the stream follows both copies.
    unsafe { sum_with_cust(&case.device, &stream, &numbers, &mut total)? };
    assert_eq!(total.as_host_vec()?, [TOTAL]);
    Ok(())
}

/// One of its streams fills the numbers, a second sums them, and a third reads the total.
fn cudarcs_memory_is_summed_between_its_other_streams(case: &Case) -> Result<()> {
    let context = CudaContext::new(0)?;
    assert_eq!(context.cu_ctx().cast(), case.device.raw_context());
    let [filler, summer, reader] =
        [context.new_stream()?, context.new_stream()?, context.new_stream()?];
    let source = filler.clone_htod(&Vec::from_iter(0..NUMBERS))?;
    let mut total = filler.clone_htod(&[7])?;
    let numbers = filler.clone_dtod(&source)?;
    // SAFETY: all three were made in the primary context.
    unsafe { sum_with_cudarc(&case.device, &summer, &numbers, &mut total)? };
    assert_eq!(reader.clone_dtoh(&total)?, [TOTAL]);
    Ok(())
}
