//! The entries of a bulk insert that wait for a free lane.

use super::recent::Recent;
use super::sector::Pending;
use super::slot::{Format, Slot};
use crate::partition::shared_at;
use crate::warp::Lanes;
use crate::{Shared, block};

/// A warp's stack of the entries that are not recent. It lets all lanes go to the table
/// together, however few of their own rows need to.
pub struct Backlog {
    format: Format,
    words: Shared<u64>,
    len: u32,
}

impl Backlog {
    /// The entries that a warp may add once fewer than 32 are left.
    pub const ROOM: u32 = 128;

    #[inline(always)]
    const fn entry_words(format: Format) -> u32 {
        if matches!(format, Format::Wide) { 2 } else { 1 }
    }

    /// The shared memory for a block of `threads`.
    #[inline(always)]
    pub const fn words(format: Format, threads: u32) -> u32 {
        threads / 32 * (32 + Self::ROOM) * Self::entry_words(format)
    }

    /// This warp's empty backlog, in the dynamic shared memory after `recent`.
    ///
    /// # Safety
    ///
    /// The warp makes only one, and adds to it only if `recent` has left it [`Self::words`].
    #[inline(always)]
    pub unsafe fn new(format: Format, recent: Option<Recent>) -> Self {
        let first =
            recent.map_or(0, |recent| recent.words) + Self::words(format, block::thread_index()[0]);
        // SAFETY: the caller vouches for the room.
        Self { format, words: unsafe { shared_at(8 * first) }, len: 0 }
    }

    /// The number of entries, which is the same in every lane.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.len
    }

    /// Adds the entry of each lane that `has` one. A whole warp calls it.
    ///
    /// # Safety
    ///
    /// The warp stays within [`Self::ROOM`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn push(&mut self, has: bool, key: u64, value: u64) {
        let (lanes, format) = (Lanes::FULL.ballot(has), self.format);
        let word = ((self.len + lanes.below_me().count()) * Self::entry_words(format)) as usize;
        self.len += lanes.count();
        if has {
            // SAFETY: each lane has its own place, and `pop` meets before and after it reads.
            unsafe {
                self.words.write(word, format.pack(Slot { code: key, value }));
                if format == Format::Wide {
                    self.words.write(word + 1, value);
                }
            }
        }
    }

    /// Gives an entry to each lane that `wants` one, while there are any, and says whether this
    /// lane got one. A whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn pop(&mut self, wants: bool, entry: &mut Pending) -> bool {
        let (lanes, format) = (Lanes::FULL.ballot(wants), self.format);
        let (taken, rank) = (self.len.min(lanes.count()), lanes.below_me().count());
        self.len -= taken;
        let (gets, word) =
            (wants & (rank < taken), ((self.len + rank) * Self::entry_words(format)) as usize);
        Lanes::FULL.sync();
        if gets {
            // SAFETY: the place was written, and the warp meets on both sides of the read.
            let read = |word| unsafe { self.words.read(word) };
            let Slot { code: key, value } = format.unpack(read(word));
            let value = if format == Format::Wide { read(word + 1) } else { value };
            *entry = Pending { key, value, passed: 0 };
        }
        Lanes::FULL.sync();
        gets
    }
}
