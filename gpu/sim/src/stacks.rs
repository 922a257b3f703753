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
    count: usize,
}

impl Lease {
    pub fn new(count: usize) -> io::Result<Self> {
        let pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pool = RETURNED
            .wait_while(pool, |pool| pool.leased + count > MAX_STACKS)
            .unwrap_or_else(PoisonError::into_inner);
        pool.leased += count;
        let keep = pool.idle.len().saturating_sub(count);
        let stacks = pool.idle.split_off(keep);
        drop(pool);
        let mut lease = Self { stacks, count };
        while lease.stacks.len() < count {
            lease.stacks.push(DefaultStack::new(STACK_BYTES)?);
        }
        Ok(lease)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        pool.leased -= self.count;
        pool.idle.append(&mut self.stacks);
        RETURNED.notify_all();
    }
}
