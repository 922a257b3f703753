//! Coroutine stacks, shared by all launches of the process.
//!
//! A stack takes two of the 65,530 memory mappings that Linux allows by
//! default, so launches on many host threads wait their turn.

use std::io;
use std::sync::{Condvar, Mutex, PoisonError};

use corosensei::stack::DefaultStack;

const STACK_BYTES: usize = 256 << 10;
const MAX_STACKS: usize = 16 << 10;

struct StackPool {
    idle: Vec<DefaultStack>,
    leased: usize,
}

static POOL: Mutex<StackPool> = Mutex::new(StackPool { idle: Vec::new(), leased: 0 });
static RETURNED: Condvar = Condvar::new();

/// The stacks of one launch.
pub(crate) struct Lease {
    pub stacks: Vec<DefaultStack>,
    /// How many of them count against the limit.
    counted: usize,
}

impl Lease {
    /// A launch that `waits_for_host` stands outside the turns, since it may last until one that
    /// waits its turn has run.
    pub fn new(count: usize, waits_for_host: bool) -> io::Result<Self> {
        let counted = if waits_for_host { 0 } else { count };
        let pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pool = RETURNED
            .wait_while(pool, |pool| pool.leased + counted > MAX_STACKS)
            .unwrap_or_else(PoisonError::into_inner);
        pool.leased += counted;
        let keep = pool.idle.len().saturating_sub(count);
        let stacks = pool.idle.split_off(keep);
        drop(pool);
        let mut lease = Self { stacks, counted };
        while lease.stacks.len() < count {
            lease.stacks.push(DefaultStack::new(STACK_BYTES)?);
        }
        Ok(lease)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        pool.leased -= self.counted;
        pool.idle.append(&mut self.stacks);
        RETURNED.notify_all();
    }
}
