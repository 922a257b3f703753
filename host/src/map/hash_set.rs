//! The owner of a set whose keys are compared by their bits.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::map::Mode;
use interwarp_gpu::map::{Bitwise, MapView, Outcome, SetView};
use interwarp_gpu::{Output, View};

use super::Insertions;
use super::calls::{Batch, no_values};
use super::owner::{bitwise_calls, table_calls};
use super::storage::Storage;
use crate::buffer::absent;
use crate::{Completion, Input, Result, Stream};

/// A [`HashMap`](crate::HashMap) without values.
///
/// ```
/// use interwarp::{Device, HashSet};
///
/// let mut set = HashSet::<u128>::with_capacity(&Device::simulated(), 0)?;
/// assert_eq!(set.insert(&[7, u128::MAX, 7])?.new_keys(), 2);
/// assert_eq!(set.contains(&[7, 8])?, [true, false]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct HashSet<K> {
    storage: Storage,
    _entries: PhantomData<K>,
}

impl<K: Pod> HashSet<K> {
    table_calls!((), by_bits: true);
    bitwise_calls!();

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> SetView<'_, K> {
        // SAFETY: the storage was laid out for these types.
        unsafe { MapView::from_parts((self.storage.raw(), Bitwise)) }.into()
    }

    /// Adds the keys that are not there yet.
    pub fn insert(&mut self, keys: impl Input<K>) -> Result<Insertions> {
        let device = self.storage.device().clone();
        keys.locate().on(&device, |keys| {
            self.storage.put_and_wait(Batch::new(Mode::Insert, keys, absent::<()>()))
        })
    }

    /// The same, and says what became of each row.
    pub fn insert_each(&mut self, keys: impl Input<K>) -> Result<Vec<Outcome>> {
        let device = self.storage.device().clone();
        keys.locate()
            .on(&device, |keys| self.storage.outcomes_of(keys.into(), absent::<()>().into()))
    }

    /// Queues a [`Self::insert`], which reports as the
    /// [map's](crate::HashMap::insert_async) does.
    pub fn insert_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        self.storage.put(stream, Batch::new(Mode::Insert, keys, absent::<()>()), outcomes)
    }

    /// All keys, in no particular order.
    pub fn keys(&self) -> Result<Vec<K>> {
        Ok(self.storage.entries()?.into_iter().map(|(key, ())| key).collect())
    }

    /// Queues a copy of all keys into the start of `keys`. It completes with their
    /// number, or with an error if they do not fit.
    pub fn keys_async(&self, stream: &Stream, keys: Output<'_, K>) -> Result<Completion<usize>> {
        self.storage.export(stream, keys.into(), no_values())
    }
}
