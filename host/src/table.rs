//! What the owners of the map and of the aggregator share.

use interwarp_gpu::__private::Access;
use interwarp_gpu::map::Shape;
use interwarp_gpu::{Item, Kernel, KernelArgs, Output, View};

use crate::completion::Words;
use crate::error::check_len;
use crate::{Buffer, Completion, Device, Error, Input, LaunchOptions, Result, Stream};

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

    pub fn device(&self) -> Device {
        self.words.device().clone()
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

    /// Waits for an export of all entries into new buffers.
    pub fn export_and_wait<K: Item, V: Item>(
        &self,
        export: impl FnOnce(&Stream, Output<'_, K>, Output<'_, V>) -> Result<Completion<usize>>,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        let (device, len) = (self.words.device(), self.len()?);
        // SAFETY: the buffers are returned only if the kernel has filled them.
        let (mut keys, mut values) =
            unsafe { (Buffer::uninit(device, len)?, Buffer::uninit(device, len)?) };
        let written = export(&device.stream, keys.output(), values.output())?.wait()?;
        check_len("the export", len, written)?;
        Ok((keys, values))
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

/// Waits for an insert, and lists the refused rows in its error.
pub(crate) fn insert_and_wait<K: Item, V: Item, T>(
    device: &Device,
    keys: impl Input<K>,
    values: impl Input<V>,
    insert: impl FnOnce(
        &Stream,
        View<'_, K>,
        View<'_, V>,
        Option<Output<'_, u8>>,
    ) -> Result<Completion<T>>,
) -> Result<T> {
    let (keys, values) = (keys.locate(), values.locate());
    // SAFETY: the flags are read only after the kernel has written them all.
    let mut flags = unsafe { Buffer::uninit(device, keys.len())? };
    let result = keys.on(device, |keys| {
        values
            .on(device, |values| insert(&device.stream, keys, values, Some(flags.output()))?.wait())
    });
    let Err(Error::TableFull { refused, .. }) = result else {
        return result;
    };
    let flags = flags.to_vec()?;
    let rows = (0..flags.len()).filter(|&row| flags[row] != 0).collect();
    Err(Error::TableFull { refused, rows })
}
