//! What the owners of the map and of the aggregator share.

use interwarp_gpu::__private::Access;
use interwarp_gpu::__private::map::Shape;
use interwarp_gpu::{Kernel, KernelArgs};

use crate::completion::Words;
use crate::{Buffer, Device, Error, LaunchOptions, Result, Stream};

#[derive(Debug)]
pub(crate) struct Table {
    pub words: Buffer<u64>,
    pub shape: Shape,
}

impl Table {
    pub fn new(
        device: &Device,
        slots: usize,
        shape: impl FnOnce(usize) -> Option<Shape>,
    ) -> Result<Self> {
        let shape = shape(slots).ok_or(Error::TooLarge {
            what: "a slot count",
            requested: slots,
            limit: Shape::MAX_SLOTS,
        })?;
        let words = Buffer::for_container(device, shape.words())?;
        Ok(Self { words, shape })
    }

    /// The slots that keep `capacity` keys at half load.
    pub fn slots_for(capacity: usize) -> Result<usize> {
        let limit = Shape::MAX_SLOTS / 2;
        if capacity > limit {
            return Err(Error::TooLarge { what: "a table capacity", requested: capacity, limit });
        }
        Ok(2 * capacity)
    }

    pub fn len(&self) -> Result<usize> {
        let tallies = self.words.view().slice(self.shape.tallies());
        Ok(self.words.device().sum(tallies)? as usize)
    }

    /// Queues a bulk call's kernel, whose first argument is this table's view.
    /// Unlike users' kernels, bulk calls that write overlap nothing.
    pub fn launch<A: KernelArgs, K: Kernel<A>>(
        stream: &Stream,
        access: Access,
        items: usize,
        _kernel: K,
        args: A,
    ) -> Result<()> {
        let options = LaunchOptions::new().items(items);
        stream.submit::<A, K>(options, args, |regions| regions[0].access = access).map(drop)
    }
}

/// Reads an inserting kernel's report, and returns the number of new keys.
pub(crate) fn new_keys([new, refused, ..]: Words) -> Result<usize> {
    if refused > 0 {
        return Err(Error::TableFull { refused, rows: Vec::new() });
    }
    Ok(new)
}

/// Reads an exporting kernel's report, and returns the number of entries.
pub(crate) fn exported([entries, room, ..]: Words) -> Result<usize> {
    if entries > room {
        return Err(Error::LengthMismatch { what: "the output", expected: entries, found: room });
    }
    Ok(entries)
}
