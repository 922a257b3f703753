//! The code of docs/rust-cuda.md that needs no GPU, and a check that all of the page's code is
//! compiled. tests/suite/recipes.rs has the recipes that do need one.

#![allow(missing_docs, reason = "the page explains its code")]

#[allow(dead_code, reason = "its entry is for the suite")]
#[path = "../../tests/kernels/src/survey.rs"]
mod kernel;

use kernel::{Job, survey};

#[cfg(target_os = "cuda")]
#[cuda_std::kernel]
pub unsafe fn survey_entry(job: Job<'_>) {
    survey(job);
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

#[test]
fn the_page_shows_code_that_is_compiled() {
    let sources = [
        include_str!("rust_cuda.rs"),
        include_str!("../../tests/kernels/src/survey.rs"),
        include_str!("../../tests/suite/recipes.rs"),
    ];
    let blocks = include_str!("../../docs/rust-cuda.md").split("```rust\n").skip(1);
    let blocks = Vec::from_iter(blocks.filter_map(|rest| rest.split("```").next()));
    assert!(!blocks.is_empty());
    for block in blocks {
        assert!(sources.iter().any(|source| source.contains(block)), "no test has:\n{block}");
    }
}
