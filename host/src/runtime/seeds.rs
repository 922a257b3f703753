//! Runs a test on the simulator under many seeds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use interwarp_sim::Simulation;

use crate::runtime::{Device, Error, Result};

/// Calls `test` with a fresh simulator for each of `seeds`, until one fails.
///
/// # Errors
///
/// An error or a panic of `test` becomes [`Error::Seed`], which names the seed.
/// Pass that seed alone to replay the failure.
///
/// ```
/// use interwarp::{Simulation, for_each_seed};
///
/// for_each_seed(Simulation::new().checked(), 0..20, |device| {
///     assert_eq!(device.sum(&[1u32, 2, 3])?, 6);
///     Ok(())
/// })?;
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn for_each_seed(
    simulation: Simulation,
    seeds: impl IntoIterator<Item = u64>,
    mut test: impl FnMut(&Device) -> Result<(), Box<dyn std::error::Error + Send + Sync>>,
) -> Result<()> {
    seeds.into_iter().try_for_each(|seed| {
        let device = Device::simulated_with(simulation.clone().seed(seed));
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&device))).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
            Err(format!("it panicked: {}", text.unwrap_or("no message")).into())
        });
        outcome.map_err(|cause| Error::Seed {
            seed,
            cause,
            stale_loads: device.stream.backend().stale_loads(),
        })
    })
}
