//! The owner of a map whose keys only kernels can compare.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::Output;
use interwarp_gpu::map::{KeyOps, MapView};

use super::owner::{entry_calls, table_calls};
use super::storage::Storage;
use crate::Result;

/// A map whose keys are hashed and compared by the user's own [`KeyOps`]. With
/// values of `()` it is a set.
///
/// Only kernels can insert, look up or remove, so the host never grows or compacts it: for
/// that, let a kernel visit it and insert into another. Every launch must bring the same
/// hash and equality, until it is cleared.
///
/// A slot keeps the bits of the first key that filled it, even if that is removed and an
/// equal one inserted. To learn which of several equal keys is in, make it the value too.
///
/// ```
/// use interwarp::gpu::map::KeyOps;
///
/// /// Angles in degrees.
/// #[derive(Clone, Copy)]
/// struct Turns;
///
/// impl KeyOps<u32> for Turns {
///     fn hash(self, angle: u32) -> u64 {
///         (angle % 360).into()
///     }
///
///     fn equal(self, a: u32, b: u32) -> bool {
///         a % 360 == b % 360
///     }
/// }
///
/// let device = interwarp::Device::simulated();
/// let mut map = interwarp::CustomMap::<u32, f32>::with_capacity(&device, 360)?;
/// let argument = map.view(Turns);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct CustomMap<K, V> {
    storage: Storage,
    _entries: PhantomData<(K, V)>,
}

impl<K: Pod, V: Pod> CustomMap<K, V> {
    table_calls!(V, by_bits: false);
    entry_calls!();

    /// Clears it, and picks its hash function.
    pub fn clear_with_seed(&mut self, seed: u64) -> Result<()> {
        self.storage.clear_with_seed(seed)
    }

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view<O: KeyOps<K>>(&mut self, ops: O) -> MapView<'_, K, V, O> {
        const { assert!(!O::BY_BITS, "keys that are compared by their bits go in a `HashMap`") };
        // SAFETY: the storage was laid out for these types.
        unsafe { MapView::from_parts((self.storage.raw(), ops)) }
    }
}
