//! The kernels of the map's cases.

pub mod rows;

use interwarp_gpu::map::MapView;
use interwarp_gpu::{Output, View, grid, kernel};

macro_rules! direct {
    ($word:ty, $insert:ident, $get:ident) => {
        /// Inserts one row with each thread.
        #[kernel]
        pub fn $insert(
            map: MapView<'_, $word, $word>,
            keys: View<'_, $word>,
            values: View<'_, $word>,
        ) {
            let row = grid::rank();
            if row < keys.len() {
                map.insert(keys.get(row), values.get(row)).expect("the map is half empty");
            }
        }

        /// Looks one key up with each thread. An absent one gives all ones.
        #[kernel]
        pub fn $get(
            map: MapView<'_, $word, $word>,
            keys: View<'_, $word>,
            values: Output<'_, $word>,
        ) {
            if let Some(value) = values.mine().next() {
                value.set(map.get(keys.get(value.index())).unwrap_or(<$word>::MAX));
            }
        }
    };
}

direct!(u32, insert_u32, get_u32);
direct!(u64, insert_u64, get_u64);
