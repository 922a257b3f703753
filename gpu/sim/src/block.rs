//! One resident block: its barrier and its shared memory.

use std::ops::Range;

use fastrand::Rng;

use crate::fault::{FaultKind, Mistake};
use crate::request::CallSite;
use crate::warp::{Wakes, Warp};

pub(crate) struct Block {
    pub index: u64,
    pub warps: Vec<Warp>,
    size: u32,
    live: u32,
    /// A thread that has returned from the kernel.
    exited: Option<u32>,
    barrier: Option<Barrier>,
    shared: Vec<SharedArray>,
}

struct Barrier {
    site: CallSite,
    first: u32,
    arrived: u32,
}

struct SharedArray {
    id: usize,
    addresses: Range<usize>,
    _memory: Vec<u128>,
}

impl Block {
    pub fn new(index: u64, size: u32) -> Self {
        Self {
            index,
            warps: (0..size).step_by(32).map(Warp::new).collect(),
            size,
            live: size,
            exited: None,
            barrier: None,
            shared: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.live == 0
    }

    pub fn arrive(
        &mut self,
        thread: u32,
        site: CallSite,
        wakes: &mut Wakes,
    ) -> Result<(), Mistake> {
        let barrier = self.barrier.get_or_insert(Barrier { site, first: thread, arrived: 0 });
        if barrier.site != site {
            let detail = format!(
                "it waits at {site}, while thread {} waits at {}",
                barrier.first, barrier.site
            );
            return Err(FaultKind::DivergentBarrier.by(thread, detail).at(site));
        }
        barrier.arrived += 1;
        if barrier.arrived == self.size {
            wakes.extend((0..self.size).map(|thread| (thread, 0)));
            self.barrier = None;
        }
        self.check_nobody_left()
    }

    pub fn exit(&mut self, thread: u32) -> Result<(), Mistake> {
        self.live -= 1;
        self.exited.get_or_insert(thread);
        self.check_nobody_left()
    }

    fn check_nobody_left(&self) -> Result<(), Mistake> {
        let (Some(exited), Some(Barrier { site, first, .. })) = (self.exited, &self.barrier) else {
            return Ok(());
        };
        let detail = format!("it returned, while thread {first} waits at {site}");
        Err(FaultKind::DivergentBarrier.by(exited, detail).at(site))
    }

    /// The address of the shared array `id`, filled with garbage on first use.
    pub fn shared(&mut self, id: usize, bytes: usize, rng: &mut Rng) -> usize {
        if let Some(array) = self.shared.iter().find(|array| array.id == id) {
            return array.addresses.start;
        }
        let mut memory: Vec<_> = (0..bytes.div_ceil(16)).map(|_| rng.u128(..)).collect();
        let start = memory.as_mut_ptr().expose_provenance();
        self.shared.push(SharedArray { id, addresses: start..start + bytes, _memory: memory });
        start
    }

    pub fn shared_ranges(&self) -> impl Iterator<Item = &Range<usize>> {
        self.shared.iter().map(|array| &array.addresses)
    }

    /// Describes one thread that waits for others of this block.
    pub fn stuck(&self) -> Option<Mistake> {
        self.warps.iter().find_map(Warp::stuck).or_else(|| {
            let barrier = self.barrier.as_ref()?;
            let detail = format!(
                "only {} of {} threads reach the barrier at {}",
                barrier.arrived, self.size, barrier.site
            );
            Some(FaultKind::Deadlock.by(barrier.first, detail).at(barrier.site))
        })
    }
}
