//! The owner of a multimap.

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::View;
use interwarp_gpu::index::MultiMapView;

use super::JoinTable;
use super::finder::Finder;
use crate::column::{Bytes, ColumnRef, ColumnType, Input, KeyColumns};
use crate::ops::keys::numbers;
use crate::ops::map::HashMap;
use crate::runtime::{Buffer, Device, Result, absent, check_len};

/// All the values of each key, for kernels to read. It is built once, and compares keys by their
/// bits. From the host, a [`JoinTable`] does this job.
///
/// ```standalone_crate
/// use interwarp::{Device, MultiMap};
/// use interwarp_gpu::index::MultiMapView;
/// use interwarp_gpu::kernel;
/// # interwarp_gpu::kernel_module!();
///
/// #[kernel]
/// fn check(orders: MultiMapView<'_, u32, f32>) {
///     assert!(orders.get(7).iter().eq([1.5, 4.0]) && orders.get(9).is_empty());
/// }
///
/// fn main() -> interwarp::Result<()> {
///     let device = Device::simulated();
///     let orders = MultiMap::new(&device, &[7u32, 8, 7], &[1.5f32, 2.0, 4.0])?;
///     device.launch(check, (orders.view(),)).map(drop)
/// }
/// ```
#[derive(Debug)]
pub struct MultiMap<K: Pod, V: Pod> {
    ids: HashMap<K, u32>,
    /// Where the values of each id start, unless each has one.
    starts: Option<Buffer<u64>>,
    values: Buffer<V>,
}

impl<K: Pod, V: Pod> MultiMap<K, V> {
    /// Builds it from a key and a value for each row.
    pub fn new(device: &Device, keys: impl Input<K>, values: impl Input<V>) -> Result<Self> {
        let rows = keys.locate().len();
        check_len("`values`", rows, values.locate().len())?;
        let column = ColumnRef::of_bytes(ColumnType::Bytes(size_of::<K>()), rows, Bytes::of(keys));
        let JoinTable { finder, runs, .. } =
            JoinTable::of_any_keys(device, &KeyColumns::new(column)?)?;
        let Finder::Index(index) = finder else { unreachable!("any keys go into an index") };
        // SAFETY: they are the bytes of so many keys, and the library's buffers are aligned to 256.
        let distinct = unsafe {
            View::<K>::from_raw_parts(index.keys()[0].data().as_ptr().cast(), index.len())
        };
        let (mut ids, in_order) =
            (HashMap::with_capacity(device, index.len())?, numbers(device, 0..index.len())?);
        ids.insert(distinct, &in_order)?;
        Ok(match runs {
            Some([starts, rows]) => {
                Self { ids, starts: Some(starts), values: device.gather_on_device(values, &rows)? }
            }
            None => Self { ids, starts: None, values: device.gather_on_device(values, &in_order)? },
        })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The argument for a kernel.
    pub fn view(&self) -> MultiMapView<'_, K, V> {
        let starts = self.starts.as_ref().map_or(absent(), Buffer::view);
        // SAFETY: each id has its run of the values.
        unsafe { MultiMapView::from_parts((self.ids.read_only_view(), starts, self.values.view())) }
    }
}
