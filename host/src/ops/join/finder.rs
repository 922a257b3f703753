//! Finds the id of each probing row's key in a join's table.

use bytemuck::Pod;
use interwarp_kernels::key_column::KeyColumn;

use crate::column::KeyColumns;
use crate::ops::keys::{Index, Words, numbers};
use crate::ops::map::HashMap;
use crate::runtime::{Buffer, Device, Result};

#[derive(Debug)]
pub(super) enum Finder {
    Index(Index),
    /// The row of each key, which is its id.
    Narrow(HashMap<u32, u32>),
    Wide(HashMap<u64, u32>),
}

/// The row of each of `keys`, unless one comes twice.
fn rows_by_key<K: Pod>(device: &Device, keys: &KeyColumns<'_>) -> Result<Option<HashMap<K, u32>>> {
    let (mut map, mut new) = (HashMap::with_capacity(device, keys.rows())?, 0);
    keys.each_piece(device, |rows, columns| -> Result<()> {
        if new == rows.start {
            let words = Words::new(device, columns[0])?;
            new += map.insert(words.view().typed::<K>(), &numbers(device, rows)?)?.new_keys();
        }
        Ok(())
    })?;
    Ok((new == keys.rows()).then_some(map))
}

impl Finder {
    /// A map of `keys`, unless they are no words or one comes twice.
    pub fn of_distinct_words(device: &Device, keys: &KeyColumns<'_>) -> Result<Option<Self>> {
        Ok(match Words::size(&keys.types()[0]) {
            _ if !Words::serve(keys) || keys.rows() > u32::MAX as usize => None,
            4 => rows_by_key(device, keys)?.map(Self::Narrow),
            _ => rows_by_key(device, keys)?.map(Self::Wide),
        })
    }

    /// Whether it can have a null. If not, what it finds for one means nothing.
    pub fn may_have_nulls(&self) -> bool {
        matches!(self, Self::Index(_))
    }

    /// An id and a flag for each row of a piece.
    pub fn look_up(
        &self,
        device: &Device,
        columns: &[KeyColumn<'_>],
    ) -> Result<(Buffer<u32>, Buffer<u8>)> {
        match self {
            Self::Index(index) => index.look_up(columns),
            Self::Narrow(map) => {
                map.get_on_device(Words::new(device, columns[0])?.view().typed::<u32>())
            }
            Self::Wide(map) => {
                map.get_on_device(Words::new(device, columns[0])?.view().typed::<u64>())
            }
        }
    }
}
