//! The host's turns in a launch with which it shares memory.

use std::panic::Location;
use std::ptr::with_exposed_provenance_mut as pointer;

use super::Machine;
use crate::check::{AtomicOp, Scope, Seat, Semantics};
use crate::fault::{FaultKind, Mistake};

/// The steps that the grid makes while the host only waits.
const STEPS_OF_A_WAIT: u64 = 1024;

/// What the host does next. An address is that of an aligned word in the launch's memory.
#[derive(Clone, Copy, Debug)]
pub enum HostStep {
    /// An atomic load, which may acquire.
    Load {
        /// The word.
        address: usize,
        /// Whether it acquires.
        acquire: bool,
    },
    /// A relaxed store of a value.
    Store(usize, u64),
    /// A release fence.
    Release,
    /// Nothing, for a while.
    Wait,
}

/// A host that runs in turns with a launch.
pub trait Host {
    /// Returns the host's next step, or `None` to end the launch. The grid stands still meanwhile.
    fn next_step(&self) -> Option<HostStep>;
    /// Tells it the value that its load has found.
    fn answer(&self, value: u64);
}

impl Machine<'_> {
    /// Lets the host make steps, for as long as it is its turn.
    pub(super) fn give_host_turns(&mut self) -> Result<(), Mistake> {
        while let Some(host) = self.grid.host.filter(|_| self.steps >= self.host_turn) {
            let left = || FaultKind::Deadlock.by(0, "the host has gone".to_owned());
            let step = host.next_step().ok_or_else(left)?;
            let how = |acquire, release| Semantics {
                acquire,
                release,
                sequential: false,
                scope: Scope::Host,
            };
            match step {
                HostStep::Load { address, acquire } => {
                    host.answer(self.host_access(address, AtomicOp::Load, how(acquire, false))?);
                }
                HostStep::Store(address, value) => {
                    self.host_access(address, AtomicOp::Store(value.into()), how(false, false))?;
                }
                HostStep::Release => {
                    if let Some(checker) = self.checker {
                        checker.borrow_mut().fence(self.host_seat(), how(false, true));
                    }
                }
                HostStep::Wait => self.host_turn = self.steps + STEPS_OF_A_WAIT,
            }
            // A grid that only polls is not deadlocked while the host may yet write.
            self.idle_reads = 0;
            // From several steps of the host's in a row to several of the grid's between each two.
            let most = 1 << self.rng.u32(..5);
            self.host_turn = self.host_turn.max(self.steps + self.rng.u64(..most));
        }
        Ok(())
    }

    fn host_seat(&self) -> Seat {
        Seat { slot: self.blocks.len(), rank: 0 }
    }

    fn host_access(&self, address: usize, op: AtomicOp, how: Semantics) -> Result<u64, Mistake> {
        // SAFETY: the caller of `run` vouches for the host's addresses, and no thread runs now.
        let newest = unsafe { pointer::<u64>(address).read() }.into();
        let (read, after) = match self.checker {
            Some(checker) => {
                let (seat, range) = (self.host_seat(), address..address + 8);
                checker.borrow_mut().atomic(
                    seat,
                    range,
                    (&|_| op, how),
                    newest,
                    Location::caller(),
                )?
            }
            None => (newest, op.written().unwrap_or(newest)),
        };
        // SAFETY: as above.
        unsafe { pointer::<u64>(address).write(after as u64) };
        Ok(read as u64)
    }
}
