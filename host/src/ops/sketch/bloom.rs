//! The owner of a Bloom filter.

use interwarp_gpu::__private::FromParts;
use interwarp_gpu::sketch::BloomFilterView;
use interwarp_kernels::column::InputColumn;
use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::sketch::{
    bloom_contains, bloom_contains_integers, bloom_insert, bloom_insert_words, bloom_merge,
    bloom_words,
};

use super::parquet;
use crate::column::{IntoColumn, KeyColumns};
use crate::engine::plan::Sorting;
use crate::engine::{Call, Chunk, sort_all};
use crate::ops::keys::{in_order, over, unwritten, written};
use crate::runtime::{Buffer, Device, Error, Result, check_len};

const BLOCK_BYTES: usize = 32;
/// The most that Parquet's header can announce.
const MOST_BYTES: usize = i32::MAX as usize / BLOCK_BYTES * BLOCK_BYTES;

/// A set that may take a key for one of its own by mistake, and so needs only a few bits for each.
/// It is Parquet's split-block Bloom filter, bit for bit.
///
/// Keys are [one column](IntoColumn) of any type, and are hashed as Parquet would store them. So look
/// a key up with the type that it went in with. A null is never added, and never found. A zero is
/// found under either sign, and a NaN always.
///
/// ```
/// use interwarp::{BloomFilter, Device};
///
/// let device = Device::simulated();
/// let mut filter = BloomFilter::with_capacity(&device, 1000, 0.01)?;
/// filter.insert(&["pear", "fig"])?;
/// let copy = BloomFilter::from_bytes(&device, &filter.to_bytes()?)?;
/// assert_eq!(copy.contains(&["fig", "plum"])?, [true, false]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct BloomFilter {
    words: Buffer<u64>,
}

/// The share of absent keys that are found, with so many keys for each block on average.
fn false_positives(load: f64) -> f64 {
    // The keys of a block follow a Poisson distribution, and each sets one of 32 bits in each of 8 words.
    let (mut chance, mut sum) = ((-load).exp(), 0.0);
    for keys in 1..1000 {
        chance *= load / f64::from(keys);
        sum += chance * (1.0 - (31.0f64 / 32.0).powi(keys)).powi(8);
    }
    sum
}

impl BloomFilter {
    /// An empty filter. With `capacity` distinct keys in it, it finds this share of the absent ones.
    /// That takes 10.5 bits a key for 1%, and 16.9 for 0.1%.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidData`] unless the rate is above 0 and below 1, and [`Error::TooLarge`] as for
    /// [`Self::with_bytes`].
    pub fn with_capacity(
        device: &Device,
        capacity: usize,
        false_positive_rate: f64,
    ) -> Result<Self> {
        if !(false_positive_rate > 0.0 && false_positive_rate < 1.0) {
            let reason = format!("{false_positive_rate} is not above 0 and below 1");
            return Err(Error::InvalidData { what: "a false-positive rate", reason });
        }
        let (mut low, mut high) = (0.0, 256.0);
        for _ in 0..64 {
            let load = (low + high) / 2.0;
            if false_positives(load) <= false_positive_rate { low = load } else { high = load }
        }
        Self::with_bytes(
            device,
            ((capacity as f64 / low).ceil() as usize).saturating_mul(BLOCK_BYTES),
        )
    }

    /// An empty filter of this size, rounded up to a multiple of 32. Most writers of Parquet use a power
    /// of two, and some readers insist on that.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] from 2 GiB on.
    pub fn with_bytes(device: &Device, bytes: usize) -> Result<Self> {
        if bytes > MOST_BYTES {
            return Err(Error::TooLarge {
                what: "a Bloom filter's size",
                requested: bytes,
                limit: MOST_BYTES,
            });
        }
        Ok(Self { words: Buffer::zeroed(device, bytes.max(1).next_multiple_of(BLOCK_BYTES) / 8)? })
    }

    /// Reads a filter as a Parquet file holds it: a header, and then the bits.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidData`] if the header is damaged, or the bits are not as many as it says. The
    /// format has no checksum, so damage to the bits themselves goes unnoticed.
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        let invalid = |reason| Error::InvalidData { what: "a Bloom filter", reason };
        let bits = parquet::filter(bytes).map_err(invalid)?;
        if bits.is_empty() || !bits.len().is_multiple_of(BLOCK_BYTES) {
            return Err(invalid(format!(
                "its {} bytes are not whole blocks of {BLOCK_BYTES}",
                bits.len()
            )));
        }
        let words = Vec::from_iter(bits.chunks(8).map(bytemuck::pod_read_unaligned::<u64>));
        Ok(Self { words: Buffer::from_slice(device, &words)? })
    }

    /// What [`Self::from_bytes`] reads.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([&parquet::header(self.bytes()), bytemuck::cast_slice(&self.words.to_vec()?)].concat())
    }

    /// Its size, without the header.
    pub fn bytes(&self) -> usize {
        8 * self.words.len()
    }

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> BloomFilterView<'_> {
        // SAFETY: it has whole blocks, and the library's buffers are aligned to 256.
        unsafe { BloomFilterView::from_parts(self.words.atomic_view()) }
    }

    /// Removes all keys.
    pub fn clear(&mut self) -> Result<()> {
        self.words.zero()
    }

    /// Adds the keys.
    pub fn insert<'a>(&mut self, keys: impl IntoColumn<'a>) -> Result<()> {
        let device = self.words.device().clone();
        KeyColumns::new(keys)?.each_piece(&device, |rows, columns| {
            if !self.insert_sorted(&device, columns[0])? {
                device.stream.queue(over(rows.len()), bloom_insert, (self.view(), columns[0]))?;
            }
            device.stream.synchronize()
        })
    }

    /// Adds the keys one slice of the filter at a time, which then stays in the L2 cache, if that
    /// pays and the scratch memory has room. It says whether it did.
    fn insert_sorted(&mut self, device: &Device, column: KeyColumn<'_>) -> Result<bool> {
        let (tuning, stream, bytes) = (device.tuning(), &device.stream, self.bytes());
        let pays =
            bytes >= tuning.least_build_bytes && column.rows >= tuning.sort_rows.max(bytes / 64);
        let Some(sorting) =
            Sorting::new(tuning, 8, 0).filter(|_| pays && column.validity.bytes.is_empty())
        else {
            return Ok(false);
        };
        let words = written(device, column.rows, |out| {
            stream.queue(in_order(device, column.rows.div_ceil(4)), bloom_words, (column, out))
        })?;
        let payload = InputColumn::without_bytes(column.rows);
        let call =
            Call { device, stream, salt: 0, keys: words.view().into(), payload, may_wait: true };
        let bins = bytes.div_ceil(tuning.lookup_bin_bytes).min(sorting.most_bins_in_one_pass());
        // Blocks that start in order keep the accesses within a few slices.
        let insert = |chunk: Chunk<'_>| {
            stream.queue(
                in_order(device, column.rows),
                bloom_insert_words,
                (self.view(), chunk.keys.typed()),
            )
        };
        Ok(sort_all(call, sorting.into_bins(bins), insert)?.is_some())
    }

    /// For each key, whether it may have been added. It is true for each key that was.
    pub fn contains<'a>(&self, keys: impl IntoColumn<'a>) -> Result<Vec<bool>> {
        Ok(self.contains_on_device(keys)?.to_vec()?.into_iter().map(|flag| flag != 0).collect())
    }

    /// Does a [`Self::contains`] that leaves a 1 or a 0 for each key on the device.
    pub fn contains_on_device<'a>(&self, keys: impl IntoColumn<'a>) -> Result<Buffer<u8>> {
        let (device, keys) = (self.words.device(), KeyColumns::new(keys)?);
        let mut found = unwritten(device, keys.rows())?;
        keys.each_piece(device, |rows, columns| {
            let (options, out) = (in_order(device, rows.len()), found.output_slice(rows));
            let (stream, filter) = (&device.stream, self.words.view());
            match (columns[0].integers::<u32>(), columns[0].integers::<u64>()) {
                (Some(keys), _) => {
                    stream.run(options, bloom_contains_integers, (filter, keys, out))
                }
                (_, Some(keys)) => {
                    stream.run(options, bloom_contains_integers, (filter, keys, out))
                }
                _ => stream.run(options, bloom_contains, (filter, columns[0], out)),
            }?
            .wait()
        })?;
        Ok(found)
    }

    /// Adds all keys of `other`.
    ///
    /// # Errors
    ///
    /// [`Error::LengthMismatch`] unless the two have one size.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_len("the other filter's array of bytes", self.bytes(), other.bytes())?;
        let (stream, options) = (self.words.device().stream.clone(), over(self.words.len()));
        stream.run(options, bloom_merge, (self.words.output(), other.words.view()))?.wait()
    }
}
