//! Runs a grid of GPU threads on the CPU.
//!
//! Each thread is a coroutine. A seeded scheduler may switch threads at every
//! memory access, barrier and warp operation, keeps only a few blocks resident
//! and starts them in any order. The same seed replays the same run.
//! [`Simulation::checked`] adds the PTX memory model: data races and stale loads.
//!
//! Programs reach this crate through `interwarp::Device::simulated`. Do not depend
//! on it: only what `interwarp` re-exports is part of the API.

mod block;
mod check;
mod fault;
mod machine;
mod panics;
mod request;
mod simulation;
mod stacks;
#[doc(hidden)]
pub mod thread;
mod unstarted;
mod warp;

#[doc(hidden)]
pub use fault::stale_note;
pub use fault::{Fault, FaultKind};
#[doc(hidden)]
pub use machine::{Counters, Host, HostStep, SimulatedGrid, run};
#[doc(hidden)]
pub use simulation::Settings;
pub use simulation::Simulation;
