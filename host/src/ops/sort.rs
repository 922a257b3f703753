//! Stable radix sorts of numbers: alone, with values, or to row numbers.

use bytemuck::Pod;
use interwarp_gpu::__private::sort::{
    Coding, KeyBits, Ledger, THREADS, are_paired, shared_bytes, tile_len,
};
use interwarp_gpu::{Output, SortKey, View};
use interwarp_kernels::rows::RowNumbers;
use interwarp_kernels::sort::{sort_count, sort_lay_out, sort_pass};

use crate::column::{Input, InputColumn, OutputColumn, RowNumber};
use crate::runtime::{
    Buffer, Completion, Device, LaunchOptions, Report, Result, Stream, absent, check_len, unwanted,
};

/// The direction of a sort. [`Device::sort`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SortOrder {
    /// The least key comes first, and NaNs come last.
    #[default]
    Ascending,
    /// NaNs come first, and the least key comes last.
    Descending,
}

/// Keys as the unsigned integers of their size.
#[derive(Clone, Copy)]
struct Keys<'a, B> {
    input: View<'a, B>,
    coding: Coding<B>,
    /// Where they go, or nothing if only their order is wanted.
    sorted: Option<Output<'a, B>>,
}

impl<'a, B: KeyBits> Keys<'a, B> {
    fn new<K: SortKey<Bits = B>>(
        input: View<'a, K>,
        order: SortOrder,
        sorted: Option<Output<'a, K>>,
    ) -> Result<Self> {
        check_len("`sorted`", input.len(), sorted.map_or(input.len(), Output::len))?;
        let coding = if order == SortOrder::Ascending { K::CODING } else { K::CODING.descending() };
        let sorted = sorted.map(|sorted| OutputColumn::from(sorted).typed());
        Ok(Self { input: InputColumn::from(input).typed(), coding, sorted })
    }
}

/// Sorts. Each output is as long as `keys`.
impl Stream {
    /// Queues a [`Device::sort`].
    pub fn sort_async<K: SortKey>(
        &self,
        keys: View<'_, K>,
        order: SortOrder,
        sorted: Output<'_, K>,
    ) -> Result<Completion<()>> {
        let keys = Keys::new(keys, order, Some(sorted))?;
        self.as_one(|| self.queue_sort::<_, ()>(keys, absent(), unwanted()))?;
        Ok(Completion::known(self, ()))
    }

    /// Queues a [`Device::sort_pairs`].
    pub fn sort_pairs_async<K: SortKey, V: Pod>(
        &self,
        keys: View<'_, K>,
        values: View<'_, V>,
        order: SortOrder,
        sorted: Output<'_, K>,
        sorted_values: Output<'_, V>,
    ) -> Result<Completion<()>> {
        check_len("`values`", keys.len(), values.len())?;
        check_len("`sorted_values`", keys.len(), sorted_values.len())?;
        let keys = Keys::new(keys, order, Some(sorted))?;
        let (from, to) = (InputColumn::from(values), OutputColumn::from(sorted_values));
        self.as_one(|| match (size_of::<V>(), from.is_aligned() && to.is_aligned()) {
            (4, true) => self.queue_sort::<_, u32>(keys, from.typed(), to.typed()),
            (8, true) => self.queue_sort::<_, u64>(keys, from.typed(), to.typed()),
            _ if values.len() <= u32::MAX as usize => {
                self.sort_and_gather::<_, u32>(keys, from, to)
            }
            _ => self.sort_and_gather::<_, u64>(keys, from, to),
        })?;
        Ok(Completion::known(self, ()))
    }

    /// Queues a [`Device::argsort`].
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`](crate::Error::TooLarge) if there are more keys than `R` can number.
    pub fn argsort_async<K: SortKey, R: RowNumber>(
        &self,
        keys: View<'_, K>,
        order: SortOrder,
        rows: Output<'_, R>,
    ) -> Result<Completion<()>> {
        self.number_in_order(keys, order, None, rows)
    }

    /// Does an [`Self::argsort_async`] that may also give the `sorted` keys.
    pub(crate) fn number_in_order<K: SortKey, R: RowNumber>(
        &self,
        keys: View<'_, K>,
        order: SortOrder,
        sorted: Option<Output<'_, K>>,
        rows: Output<'_, R>,
    ) -> Result<Completion<()>> {
        check_len("`rows`", keys.len(), rows.len())?;
        R::check_rows(keys.len())?;
        let (keys, rows) = (Keys::new(keys, order, sorted)?, OutputColumn::from(rows));
        self.as_one(|| match size_of::<R>() {
            4 => self.queue_sort::<_, u32>(keys, absent(), rows.typed()),
            _ => self.queue_sort::<_, u64>(keys, absent(), rows.typed()),
        })?;
        Ok(Completion::known(self, ()))
    }

    /// Values that are not one word stay where they are while their row numbers, of type `R`, are sorted.
    fn sort_and_gather<B: KeyBits, R: Pod>(
        &self,
        keys: Keys<'_, B>,
        from: InputColumn<'_>,
        to: OutputColumn<'_>,
    ) -> Result<()> {
        let (limit, mut report) = (from.rows(), Report::new(self)?);
        let memory = self.working_memory([limit * size_of::<R>()])?;
        let rows = memory.part::<R>(0, limit);
        self.queue_sort(keys, absent(), rows)?;
        // SAFETY: the launches that write them come first.
        let numbers = unsafe { View::from_raw_parts(rows.as_ptr(), limit) }.into();
        self.queue_gather(from, RowNumbers { numbers, limit, report: report.view() }, to)
    }

    /// Queues all launches of a sort. Values that are absent are the rows' numbers.
    fn queue_sort<B: KeyBits, V: Pod>(
        &self,
        Keys { input, coding, sorted }: Keys<'_, B>,
        values: View<'_, V>,
        sorted_values: Output<'_, V>,
    ) -> Result<()> {
        let (len, passes, value_bytes) = (input.len(), size_of::<B>(), size_of::<V>());
        if len == 0 {
            return Ok(());
        }
        let tiles = len.div_ceil(tile_len(passes, value_bytes));
        // A single pass goes straight to the output.
        let spare = if passes == 1 { 0 } else { len };
        let (spare_keys, spare_values) =
            if are_paired(passes, value_bytes) { (2 * spare, 0) } else { (spare, spare) };
        let memory = self.working_memory([
            8 * Ledger::words(tiles),
            spare_keys * passes,
            spare_values * value_bytes,
            if sorted.is_some() { 0 } else { len * passes },
        ])?;
        let (spare_keys, spare_values) = (memory.part(1, spare_keys), memory.part(2, spare_values));
        let sorted = sorted.unwrap_or_else(|| memory.part(3, len));
        let ledger = Ledger::new(memory.zeroed_words(0)?, self.tuning().tile_patience);

        let blocks = LaunchOptions::new().block_threads(THREADS);
        self.queue(blocks.items(len * passes / 64), sort_count, (input, coding, ledger))?;
        self.queue(blocks.blocks(passes as u32), sort_lay_out, (len, ledger))?;
        let options = blocks.blocks(tiles as u32).shared_bytes(shared_bytes(passes, value_bytes));
        (0..passes as u32).try_for_each(|pass| {
            let args = (
                pass,
                coding,
                input,
                spare_keys,
                sorted,
                values,
                spare_values,
                sorted_values,
                ledger,
            );
            self.queue(options, sort_pass, args)
        })
    }
}

/// Sorts of any integers and floats. Each is stable: equal keys keep their order, in a descending
/// sort too.
///
/// In ascending order `-0.0` comes before `0.0`, and every NaN comes after infinity. The keys keep
/// their bits. Beside its results, a sort takes about as much device memory as they do, and an
/// `argsort` also twice the size of the keys.
impl Device {
    /// The keys in order.
    ///
    /// ```
    /// use interwarp::{Device, SortOrder};
    ///
    /// let device = Device::simulated();
    /// assert_eq!(device.sort(&[3, -1, 2], SortOrder::Ascending)?, [-1, 2, 3]);
    /// assert_eq!(device.sort(&[0.5, 2.0, 1.0], SortOrder::Descending)?, [2.0, 1.0, 0.5]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn sort<K: SortKey>(&self, keys: impl Input<K>, order: SortOrder) -> Result<Vec<K>> {
        self.sort_on_device(keys, order)?.to_vec()
    }

    /// Does a [`Self::sort`] that leaves the keys on the device.
    pub fn sort_on_device<K: SortKey>(
        &self,
        keys: impl Input<K>,
        order: SortOrder,
    ) -> Result<Buffer<K>> {
        keys.locate().on(self, |keys| {
            // SAFETY: it is returned only if the sort has written it all.
            let mut sorted = unsafe { Buffer::uninit(self, keys.len())? };
            self.stream.sort_async(keys, order, sorted.output())?.wait().map(|()| sorted)
        })
    }

    /// The keys in order, and the value of each. Values may have any size.
    ///
    /// ```
    /// use interwarp::{Device, SortOrder};
    ///
    /// let (ages, initials) = ([41u8, 7, 41], [*b"AL", *b"GH", *b"KJ"]);
    /// let sorted = Device::simulated().sort_pairs(&ages, &initials, SortOrder::Ascending)?;
    /// assert_eq!(sorted, (vec![7, 41, 41], vec![*b"GH", *b"AL", *b"KJ"]));
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn sort_pairs<K: SortKey, V: Pod>(
        &self,
        keys: impl Input<K>,
        values: impl Input<V>,
        order: SortOrder,
    ) -> Result<(Vec<K>, Vec<V>)> {
        let (keys, values) = self.sort_pairs_on_device(keys, values, order)?;
        Ok((keys.to_vec()?, values.to_vec()?))
    }

    /// Does a [`Self::sort_pairs`] that leaves the keys and the values on the device.
    pub fn sort_pairs_on_device<K: SortKey, V: Pod>(
        &self,
        keys: impl Input<K>,
        values: impl Input<V>,
        order: SortOrder,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        let (keys, values) = (keys.locate(), values.locate());
        check_len("`values`", keys.len(), values.len())?;
        // SAFETY: they are returned only if the sort has written them all.
        let mut sorted =
            unsafe { (Buffer::uninit(self, keys.len())?, Buffer::uninit(self, keys.len())?) };
        let outputs = (sorted.0.output(), sorted.1.output());
        keys.on(self, |keys| {
            values.on(self, |values| {
                self.stream.sort_pairs_async(keys, values, order, outputs.0, outputs.1)?.wait()
            })
        })?;
        Ok(sorted)
    }

    /// The numbers of the rows, in the order of their keys. [`Self::gather`] brings any other column
    /// into that order. For strings, nulls or several columns, use
    /// [`argsort_columns`](crate::argsort_columns).
    ///
    /// ```
    /// use interwarp::{Device, SortOrder};
    ///
    /// assert_eq!(Device::simulated().argsort(&[30, 10, 20], SortOrder::Ascending)?, [1, 2, 0]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn argsort<K: SortKey>(&self, keys: impl Input<K>, order: SortOrder) -> Result<Vec<usize>> {
        self.argsort_on_device(keys, order)?.to_vec()
    }

    /// Does an [`Self::argsort`] that leaves row numbers of any type on the device. Those of 4 bytes
    /// are faster.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`](crate::Error::TooLarge) if there are more keys than `R` can number.
    pub fn argsort_on_device<K: SortKey, R: RowNumber>(
        &self,
        keys: impl Input<K>,
        order: SortOrder,
    ) -> Result<Buffer<R>> {
        keys.locate().on(self, |keys| {
            // SAFETY: they are returned only if the sort has written them all.
            let mut rows = unsafe { Buffer::uninit(self, keys.len())? };
            self.stream.argsort_async(keys, order, rows.output())?.wait().map(|()| rows)
        })
    }
}
