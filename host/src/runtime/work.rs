//! Where each piece of queued work ends.
//!
//! An event costs a quarter of a small call, and most are never needed: the host waits for
//! the stream first. So the last work on a stream gets its event only when something must
//! follow it, or when more is queued behind it. A stream on which another library may
//! queue work gets each event at once.
//!
//! Each stream has a lock of its own, which is held while work is being queued on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

use crate::runtime::Result;
use crate::runtime::backend::{Backend, MarkId, StreamId};
use crate::runtime::lock::lock;
use crate::runtime::removable::removable;

/// What queues a piece of work.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A step of a call that waits. It needs no event between itself and the thread's last step.
    PlainCall,
    /// A user's launch, which may wait for later work, or an `_async` call.
    Other,
}

thread_local! {
    /// The work that this thread has queued last.
    static LATEST: RefCell<Weak<Work>> = const { RefCell::new(Weak::new()) };
}

/// A launch or a copy, or the launches of one bulk call.
pub(crate) struct Work {
    pub stream: StreamId,
    end: Mutex<End>,
    backend: Arc<dyn Backend>,
}

#[derive(Clone, Copy)]
enum End {
    /// It is the last on its stream, which is therefore alive.
    Open,
    Marked(MarkId),
    Over,
}

impl Work {
    /// The mark at its end, which is recorded now if need be, or `None` if it is over.
    pub fn end(&self) -> Option<MarkId> {
        let mut end = lock(&self.end);
        if let End::Open = *end {
            *end = self.backend.mark(self.stream).map(End::Marked).unwrap_or_else(|_| {
                // Work that cannot be tracked must be over before its memory can be freed.
                // This fails only in a spoilt context, which every later call reports.
                let _ = removable!(self.backend.synchronize(self.stream));
                End::Over
            });
        }
        if let End::Marked(mark) = *end { Some(mark) } else { None }
    }

    /// Whether it is known to be over, without recording an event.
    pub fn is_over(&self) -> bool {
        match *lock(&self.end) {
            End::Open => false,
            End::Marked(mark) => self.backend.is_reached(mark).unwrap_or(false),
            End::Over => true,
        }
    }

    pub fn wait(&self) -> Result<()> {
        self.end().map_or(Ok(()), |end| removable!(self.backend.wait_for(end)))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if let End::Marked(mark) = *lock(&self.end) {
            // SAFETY: this was the last handle.
            unsafe { self.backend.destroy_mark(mark) };
        }
    }
}

/// The last work on one stream.
#[derive(Default)]
struct Tail {
    work: Weak<Work>,
    /// How many launches the stream has had.
    launches: u64,
    /// The thread whose launches join that work, and which of them do.
    joining: Option<(ThreadId, Origin)>,
    /// Set once another library may use the stream.
    is_shared: bool,
}

impl Tail {
    fn seal(&self) {
        self.work.upgrade().map(|work| work.end());
    }

    fn finish(&self) {
        if let Some(work) = self.work.upgrade()
            && let end @ End::Open = &mut *lock(&work.end)
        {
            *end = End::Over;
        }
    }
}

/// The tails of the streams that only this crate uses.
pub(crate) struct Tails {
    backend: Arc<dyn Backend>,
    streams: Mutex<BTreeMap<usize, Arc<Mutex<Tail>>>>,
}

impl Tails {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, streams: Mutex::default() }
    }

    /// Calls `f` with the stream's tail, or with a shared one if the stream is not only ours.
    fn with<T>(&self, stream: StreamId, f: impl FnOnce(&mut Tail) -> T) -> T {
        let tail = lock(&self.streams).get(&stream.0).cloned();
        match tail {
            Some(tail) => f(&mut lock(&tail)),
            None => f(&mut Tail { is_shared: true, ..Tail::default() }),
        }
    }

    /// Takes a new stream, until [`Self::release`].
    pub fn adopt(&self, stream: StreamId) {
        lock(&self.streams).entry(stream.0).or_default();
    }

    /// Gives up a stream that is about to be shared or destroyed.
    pub fn release(&self, stream: StreamId) {
        self.with(stream, |tail| {
            tail.is_shared = true;
            tail.seal();
        });
        lock(&self.streams).remove(&stream.0);
    }

    /// Ends the last work on `stream`, which is about to wait for another.
    pub fn seal(&self, stream: StreamId) {
        self.with(stream, |tail| tail.seal());
    }

    /// Runs `queue`, and returns the work that covers what it queued.
    pub fn append(
        &self,
        stream: StreamId,
        origin: Origin,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Work>> {
        let this = Some((thread::current().id(), origin));
        self.with(stream, |tail| {
            if tail.joining != this {
                tail.seal();
                tail.joining = this.filter(|_| origin == Origin::PlainCall);
            }
            queue()?;
            // If it is open now, its end will come after what was just queued.
            let open = tail.work.upgrade().filter(|work| matches!(*lock(&work.end), End::Open));
            let work = open.unwrap_or_else(|| {
                Arc::new(Work { stream, end: Mutex::new(End::Open), backend: self.backend.clone() })
            });
            (tail.work, tail.launches) = (Arc::downgrade(&work), tail.launches + 1);
            if tail.is_shared {
                tail.seal();
            }
            LATEST.set(Arc::downgrade(&work));
            Ok(work)
        })
    }

    /// The work that this thread has queued last, if that is on `stream` and still known.
    pub fn latest(&self, stream: StreamId) -> Option<Arc<Work>> {
        let latest = LATEST.with_borrow(Weak::upgrade)?;
        (latest.stream == stream && Arc::ptr_eq(&latest.backend, &self.backend)).then_some(latest)
    }

    /// Makes one work of all that `call` queues on `stream`. None of it waits for another launch.
    pub fn join<T>(&self, stream: StreamId, call: impl FnOnce() -> T) -> T {
        self.with(stream, |tail| {
            tail.seal();
            tail.joining = Some((thread::current().id(), Origin::Other));
        });
        let result = panic::catch_unwind(AssertUnwindSafe(call));
        self.with(stream, |tail| tail.joining = None);
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Runs `wait`, which on success has waited for all that `stream` had queued.
    pub fn drain<T>(&self, stream: StreamId, wait: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.with(stream, |tail| tail.launches);
        let result = wait()?;
        self.with(stream, |tail| (before == tail.launches).then(|| tail.finish()));
        Ok(result)
    }
}
