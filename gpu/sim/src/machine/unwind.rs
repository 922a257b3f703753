//! Ends the threads of a failed launch.
//!
//! On the CPU a kernel can lend its locals out, as to `std::thread::scope`, so a stack may be
//! used again only after its destructors have run. Each thread is therefore unwound.
//!
//! A destructor can make requests too, and a second unwinding inside it would abort the
//! process. So a thread that unwinds, for its own panic or for another's fault, runs alone
//! until it is done. If it needs another thread it is *abandoned*: it never runs again, and
//! its stack is leaked, which keeps all that it has lent valid.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use corosensei::CoroutineResult;

use super::{Machine, STEP_NANOSECONDS};
use crate::request::{Request, WarpCall, WarpOp};

/// How many requests a thread may make while it unwinds. A destructor that makes more is
/// taken to poll for another thread.
const MOST_LONE_REQUESTS: u32 = 1 << 18;

impl Machine<'_> {
    /// The answer to a request of a thread that unwinds, or `None` if it cannot go on alone.
    pub(super) fn answer_alone(&mut self, id: u32, request: Request) -> Option<u64> {
        let (slot, lane) = ((id / self.block_size) as usize, id % self.block_size % 32);
        let thread = self.thread(id);
        thread.lone_requests += 1;
        if thread.lone_requests > MOST_LONE_REQUESTS {
            return None;
        }
        match request {
            Request::Changed | Request::Count(_) | Request::Sleep(_) => Some(0),
            Request::Clock => Some(self.now * STEP_NANOSECONDS),
            Request::Access(access) => self.check_bounds(slot, access).ok().map(|()| 0),
            Request::Shared { id, bytes } => {
                Some(self.blocks[slot].shared(id, bytes, &mut self.rng) as u64)
            }
            Request::Converge { .. } => Some(1 << lane),
            Request::Warp(WarpCall { op, mask, value, .. }) if mask == 1 << lane => {
                Some(match op {
                    WarpOp::Ballot => value << lane,
                    WarpOp::Match => mask.into(),
                    WarpOp::Sync | WarpOp::Shuffle | WarpOp::Sum => value,
                })
            }
            Request::Warp(_)
            | Request::Barrier(_)
            | Request::Refused
            | Request::Trap { .. }
            | Request::OutOfBounds { .. } => None,
        }
    }

    /// Leaks a thread where it stands.
    pub(super) fn abandon(&mut self, id: u32) {
        mem::forget(self.threads[id as usize].take());
    }

    /// Unwinds a live thread, and takes its stack back.
    fn unwind(&mut self, id: u32) {
        let thread = self.thread(id);
        if !thread.coroutine.started() || thread.coroutine.done() {
            // It has nothing on its stack.
            thread.coroutine.force_unwind();
            return self.retire(id);
        }
        // If the host thread was panicking already, this one may be inside a destructor unseen.
        if !cfg!(panic = "unwind") || self.host_is_panicking {
            return self.abandon(id);
        }
        let mut answer = None;
        loop {
            let coroutine = &mut self.thread(id).coroutine;
            let resumed = catch_unwind(AssertUnwindSafe(|| coroutine.resume(answer)));
            let Ok(CoroutineResult::Yield(request)) = resumed else {
                return self.retire(id);
            };
            answer = self.answer_alone(id, request);
            if answer.is_none() {
                return self.abandon(id);
            }
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        for id in 0..self.threads.len() {
            if self.threads[id].is_some() {
                self.unwind(id as u32);
            }
        }
    }
}
