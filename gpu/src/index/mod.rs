//! Dense ids for keys, and the values of a key that has many.
//!
//! ```
//! use interwarp_gpu::index::{IndexView, MultiMapView};
//! use interwarp_gpu::map::InsertError;
//!
//! /// Gives an id to each friend of `user`.
//! fn number_friends(
//!     friends: MultiMapView<'_, u64, u64>,
//!     ids: IndexView<'_, u64>,
//!     user: u64,
//! ) -> Result<(), InsertError> {
//!     friends.get(user).iter().try_for_each(|friend| ids.insert(friend).map(drop))
//! }
//! ```

pub(crate) mod fingerprint;
pub(crate) mod key;
pub(crate) mod stored;
pub(crate) mod view;

use bytemuck::Pod;

pub use self::key::IndexKey;
pub use self::view::IndexView;
use crate::__private::FromParts;
use crate::kernel::Region;
use crate::map::ReadOnlyMapView;
use crate::{KernelArg, View};

/// A kernel's handle on the host's `MultiMap`. Any number of launches may share it. The
/// [module](self) has an example.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MultiMapView<'a, K, V> {
    ids: ReadOnlyMapView<'a, K, u32>,
    /// Where the values of each id start, or nothing if each has one.
    starts: View<'a, u64>,
    values: View<'a, V>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl<K: Pod, V: Pod> KernelArg for MultiMapView<'_, K, V> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.ids.regions(visit);
        self.starts.regions(visit);
        self.values.regions(visit);
    }
}

impl<'a, K, V> FromParts for MultiMapView<'a, K, V> {
    type Parts = (ReadOnlyMapView<'a, K, u32>, View<'a, u64>, View<'a, V>);

    unsafe fn from_parts((ids, starts, values): Self::Parts) -> Self {
        Self { ids, starts, values }
    }
}

impl<'a, K: Pod, V: Pod> MultiMapView<'a, K, V> {
    /// The values of `key` in the order of their rows, or none if it is absent. It is wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> View<'a, V> {
        let start =
            |id: usize| if self.starts.is_empty() { id } else { self.starts.get(id) as usize };
        self.values
            .slice(self.ids.get(key).map_or(0..0, |id| start(id as usize)..start(id as usize + 1)))
    }
}
