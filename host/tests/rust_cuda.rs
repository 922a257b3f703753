//! The code of docs/rust-cuda.md, compiled, and run as far as the simulator can.

#![allow(dead_code, missing_docs, reason = "the page's code is only shown")]

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::map::MapView;
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::{AtomicView, KernelArg, View, block, grid, shared};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Job<'a> {
    pub keys: View<'a, u64>,
    pub seen: MapView<'a, u64, u32>,
    pub fresh: QueueView<'a, u64>,
    pub rises: AtomicView<'a, u32>,
}

shared! {
    fn tile() -> [u64; 1024];
}

/// One thread for each key. Queues each distinct key once, and counts for each
/// block the keys that are greater than their left neighbour.
pub fn survey(job: Job<'_>) {
    let (row, me) = (grid::rank(), block::rank() as usize);
    let key = if row < job.keys.len() { job.keys.get(row) } else { 0 };
    if row < job.keys.len() && job.seen.insert(key, row as u32) == Ok(true) {
        job.fresh.try_push(key).expect("the queue is as large as the input");
    }
    tile().at(me).store(key, Relaxed, Scope::Block);
    block::sync();
    let rises = block::count(me > 0 && key > tile().at(me - 1).load(Relaxed, Scope::Block));
    job.rises.at(grid::block_rank()).store(rises, Relaxed, Scope::Device);
}

#[cfg(target_os = "cuda")]
#[cuda_std::kernel]
pub unsafe fn survey_entry(job: Job<'_>) {
    survey(job);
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

interwarp_gpu::kernel_module!();

#[interwarp_gpu::kernel]
fn simulated_survey(job: Job<'_>) {
    survey(job);
}

#[test]
fn each_key_is_queued_once() -> interwarp::Result<()> {
    use interwarp::{Buffer, Device, HashMap, LaunchOptions, Queue};

    let device = Device::simulated();
    let keys = Buffer::from_slice(&device, &[5, 7, 5, 9])?;
    let (mut seen, fresh) =
        (HashMap::with_capacity(&device, 4)?, Queue::with_capacity(&device, 4)?);
    let mut rises = Buffer::zeroed(&device, 1)?;

    let job = Job {
        keys: keys.view(),
        seen: seen.view(),
        fresh: fresh.view(),
        rises: rises.atomic_view(),
    };
    device.launch_with(LaunchOptions::new().blocks(1), simulated_survey, (job,))?;
    assert_eq!((fresh.len()?, rises.to_vec()?), (3, vec![2]));
    Ok(())
}

/// # Safety
///
/// The stream and the numbers belong to the device's primary context.
unsafe fn sum_theirs(
    device: &interwarp::Device,
    stream: *mut std::ffi::c_void,
    address: u64,
    len: usize,
) -> interwarp::Result<u64> {
    use interwarp::{Buffer, Stream};

    // SAFETY: the caller vouches for both, and they outlive these handles.
    let (stream, numbers) = unsafe {
        (Stream::from_raw(device, stream)?, Buffer::<u32>::from_raw(device, address, len))
    };
    let mut total = Buffer::zeroed(device, 1)?;
    let pending = stream.sum_async(numbers.view(), total.output())?;
    // Their kernels, queued on the same stream, could now read `total.view().as_ptr()`.
    pending.wait()?;
    Ok(total.to_vec()?[0])
}

#[test]
fn borrowed_memory_is_summed() -> interwarp::Result<()> {
    let (device, theirs) = (interwarp::Device::simulated(), [1u64 << 32 | 2, 3]);
    let address = theirs.as_ptr().expose_provenance() as u64;
    // SAFETY: the simulator's memory is the host's, and its streams are null.
    assert_eq!(unsafe { sum_theirs(&device, std::ptr::null_mut(), address, 4)? }, 6);
    Ok(())
}

#[test]
fn the_page_shows_this_code() {
    let blocks = include_str!("../../docs/rust-cuda.md").split("```rust\n").skip(1);
    let blocks = Vec::from_iter(blocks.filter_map(|rest| rest.split("```").next()));
    assert!(!blocks.is_empty() && include_str!("rust_cuda.rs").contains(&blocks.join("\n")));
}
