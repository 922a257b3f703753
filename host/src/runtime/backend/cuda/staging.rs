//! Copies between the device and ordinary host memory, through pinned memory.
//!
//! The card can only reach pinned memory, and one core copies at a fraction of the bus's speed.
//! So a large copy is cut into pieces, which several threads take in turn. Each thread has two
//! pinned slots, and fills or empties one while the card works on the other.
//!
//! If no memory can be pinned, the driver does the copy by itself, more slowly. A result is
//! therefore never lost for lack of memory.

use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut as pointer};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{iter, panic, thread};

use super::context::PrimaryContext;
use super::driver::call;
use super::event::Event;
use super::pinned::PinnedMemory;
use crate::runtime::Result;
use crate::runtime::backend::{StreamId, Transfer};
use crate::runtime::removable::removable;

/// The most that is copied at a time.
const PIECE_BYTES: usize = 2 << 20;
/// The most threads of an upload. So many fill a PCIe 5 link.
const MOST_SENDERS: usize = 8;
/// The most threads of a download, which spend much of their time on new pages.
const MOST_RECEIVERS: usize = 16;

/// Makes copies that follow the work of `stream`, and are over when they return.
#[derive(Clone, Copy)]
pub(super) struct Staging<'a> {
    pub context: &'a PrimaryContext,
    pub pinned: &'a PinnedMemory,
    pub stream: StreamId,
}

/// Pinned memory for one piece, and the end of the card's work on it.
struct Slot<'a> {
    address: usize,
    done: Event<'a>,
}

impl Staging<'_> {
    /// # Safety
    ///
    /// It goes from the host to the device, and nothing else writes either range.
    pub unsafe fn upload(self, whole: Transfer) -> Result<()> {
        if whole.bytes > PIECE_BYTES {
            // SAFETY: each piece lies in the caller's ranges, and fits a slot.
            return unsafe {
                self.in_threads(whole, MOST_SENDERS, |slots, pieces| self.send(slots, pieces))
            };
        }
        // SAFETY: the caller vouches for the ranges, and the pinned memory is as long.
        self.with_pinned(
            whole.bytes,
            |pinned| unsafe {
                pinned.inspect(|&to| copy_on_host(Transfer { to, ..whole }));
                self.queue(Transfer { from: pinned.unwrap_or(whole.from), ..whole })
            },
            |_| (),
        )
    }

    /// Makes several small copies with one wait.
    ///
    /// # Safety
    ///
    /// They go from the device to the host, and nothing else writes any of the ranges.
    pub unsafe fn download(self, parts: &[Transfer]) -> Result<()> {
        let bytes = parts.iter().map(|part| part.bytes).sum();
        if bytes > PIECE_BYTES {
            // SAFETY: each piece lies in the caller's ranges, and fits a slot.
            return parts.iter().try_for_each(|&whole| unsafe {
                self.in_threads(whole, MOST_RECEIVERS, |slots, pieces| self.receive(slots, pieces))
            });
        }
        let offsets =
            parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.bytes)));
        let placed = || iter::zip(parts, offsets.clone());
        let queue = |pinned: Option<usize>| {
            placed().try_for_each(|(&part, offset)| {
                let to = pinned.map_or(part.to, |start| start + offset);
                // SAFETY: the caller vouches for the ranges, and the pinned memory holds them all.
                unsafe { self.queue(Transfer { to, ..part }) }
            })
        };
        self.with_pinned(bytes, queue, |start| {
            // SAFETY: as above, and the card has written them.
            placed().for_each(|(&part, offset)| unsafe {
                copy_on_host(Transfer { from: start + offset, ..part })
            });
        })
    }

    /// Lends pinned memory to `queue`, if there is any, and waits for the stream. After a
    /// success it lends the same memory to `finish`.
    fn with_pinned(
        self,
        bytes: usize,
        queue: impl FnOnce(Option<usize>) -> Result<()>,
        finish: impl FnOnce(usize),
    ) -> Result<()> {
        let pinned = self.pinned.allocate(self.context, bytes).ok();
        let outcome = self.context.enter(|| {
            let queued = queue(pinned);
            // SAFETY: the stream is live.
            queued.and(removable!(unsafe { call!(cuStreamSynchronize(self.stream.raw())) }))
        });
        if let Some(address) = pinned {
            if outcome.is_ok() {
                finish(address);
            }
            // SAFETY: the stream is done with it, or else runs nothing any more.
            unsafe { self.pinned.free(self.context, address, bytes) };
        }
        outcome
    }

    /// Shares the pieces of `whole` among threads, each of which calls `copy` once.
    ///
    /// # Safety
    ///
    /// Nothing else writes either range.
    unsafe fn in_threads(
        self,
        whole: Transfer,
        most_threads: usize,
        copy: impl Fn(&[Slot<'_>; 2], &mut dyn Iterator<Item = Transfer>) -> Result<()> + Sync,
    ) -> Result<()> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        let taken = AtomicUsize::new(0);
        let next_piece = || {
            let offset = taken.fetch_add(PIECE_BYTES, Relaxed);
            let bytes = whole.bytes.saturating_sub(offset).min(PIECE_BYTES);
            (bytes > 0).then(|| Transfer {
                from: whole.from + offset,
                to: whole.to + offset,
                bytes,
            })
        };
        let take_pieces = |pinned: Option<usize>| {
            let mut pieces = iter::from_fn(next_piece);
            let Some(start) = pinned else {
                // SAFETY: the caller vouches for the ranges.
                return pieces.try_for_each(|piece| unsafe { self.queue(piece) });
            };
            let slot = |address| {
                Event::new(self.context, Event::UNTIMED).map(|done| Slot { address, done })
            };
            copy(&[slot(start)?, slot(start + PIECE_BYTES)?], &mut pieces)
        };
        let work = || self.with_pinned(2 * PIECE_BYTES, take_pieces, |_| ());
        let threads = whole.bytes.div_ceil(PIECE_BYTES).min(most_threads).min(*CORES);
        thread::scope(|scope| {
            // If a thread cannot start, the others take its pieces.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others = Vec::from_iter((1..threads).filter_map(start));
            others.into_iter().fold(work(), |outcome, other| {
                outcome.and(other.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
            })
        })
    }

    /// # Safety
    ///
    /// The pieces go from the host to the device, and each fits a slot.
    unsafe fn send(
        self,
        slots: &[Slot<'_>; 2],
        pieces: &mut dyn Iterator<Item = Transfer>,
    ) -> Result<()> {
        for (piece, slot) in pieces.zip(slots.iter().cycle()) {
            removable!(slot.done.wait())?;
            // SAFETY: the card is done with the slot, and the caller vouches for the piece.
            unsafe {
                copy_on_host(Transfer { to: slot.address, ..piece });
                self.queue(Transfer { from: slot.address, ..piece })?;
            }
            slot.done.record(self.stream)?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The pieces go from the device to the host, and each fits a slot.
    unsafe fn receive(
        self,
        slots: &[Slot<'_>; 2],
        pieces: &mut dyn Iterator<Item = Transfer>,
    ) -> Result<()> {
        let empty = |(piece, slot): (Transfer, &Slot<'_>)| {
            // SAFETY: the card has filled the slot, and the caller vouches for the piece.
            removable!(slot.done.wait())
                .map(|()| unsafe { copy_on_host(Transfer { from: slot.address, ..piece }) })
        };
        let mut arriving = None;
        for (piece, slot) in pieces.zip(slots.iter().cycle()) {
            // SAFETY: the slot has been emptied, and the caller vouches for the piece.
            unsafe { self.queue(Transfer { to: slot.address, ..piece })? };
            slot.done.record(self.stream)?;
            arriving.replace((piece, slot)).map_or(Ok(()), empty)?;
        }
        arriving.map_or(Ok(()), empty)
    }

    /// # Safety
    ///
    /// Both ranges stay valid until the stream has made the copy. The context is current.
    pub unsafe fn queue(self, Transfer { from, to, bytes }: Transfer) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the ranges.
        unsafe { call!(cuMemcpyAsync(to as u64, from as u64, bytes, self.stream.raw())) }
    }
}

/// # Safety
///
/// Both ranges are valid on the host, and lie apart.
unsafe fn copy_on_host(Transfer { from, to, bytes }: Transfer) {
    // SAFETY: the caller vouches for the ranges.
    unsafe { copy_nonoverlapping(pointer::<u8>(from), pointer(to), bytes) };
}
