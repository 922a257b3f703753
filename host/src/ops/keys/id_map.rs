//! The map by which an index finds a key's id.
//!
//! It only repeats what the index's keys say. So it is filled when a call needs it, and
//! can start afresh. Calls that find their keys in a directory never pay for it.
//!
//! It knows a key by its fingerprint, and no two of its keys have the same one. Where two would, it
//! changes to another hash function, which among a billion keys happens about once in 40 times.

use interwarp_kernels::key_column::KeyColumn;

use super::fingerprints::{Fingerprinter, Fingerprints, MOST_SEEDS, inseparable};
use super::{DeviceColumn, numbers};
use crate::ops::map::HashMap;
use crate::runtime::{Device, Result};

pub(super) struct IdMap {
    device: Device,
    fingerprinter: Fingerprinter,
    /// The map, and how many of the index's first keys it has.
    filled: Option<(HashMap<u64, u32>, usize)>,
}

impl IdMap {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), fingerprinter: Fingerprinter::new(device), filled: None }
    }

    pub fn fingerprinter(&self) -> Fingerprinter {
        self.fingerprinter
    }

    /// Forgets all keys, and changes to another hash function.
    pub fn start_afresh(&mut self) {
        (self.fingerprinter, self.filled) = (self.fingerprinter.next(), None);
    }

    /// How many of the index's first keys it has.
    pub fn len(&self) -> usize {
        self.filled.as_ref().map_or(0, |&(_, len)| len)
    }

    /// The map, filled with all the index's `keys`. If it lacks the memory for that, it stays as it was.
    pub fn filled(&mut self, keys: &[DeviceColumn]) -> Result<&mut HashMap<u64, u32>> {
        let len = keys.first().map_or(0, DeviceColumn::len);
        for _ in 0..MOST_SEEDS {
            let (map, known) = match &mut self.filled {
                Some(filled) => filled,
                empty => empty.insert((HashMap::with_capacity(&self.device, len)?, 0)),
            };
            if *known < len {
                map.reserve(len - *known)?;
                let later = Vec::from_iter(keys.iter().map(|column| column.view_from(*known)));
                let prints = self.fingerprinter.of(&self.device, &later)?;
                let outcome = map.insert(prints.view(), &numbers(&self.device, *known..len)?);
                if !outcome.as_ref().is_ok_and(|it| it.new_keys() == len - *known) {
                    self.start_afresh();
                    outcome?;
                    continue;
                }
                *known = len;
            }
            return Ok(&mut self.filled.as_mut().expect("it was made above").0);
        }
        Err(inseparable())
    }

    /// Whether a kernel has given up waiting for one of its keys.
    pub fn is_poisoned(&self) -> bool {
        self.filled.as_ref().is_some_and(|(map, _)| map.check().is_err())
    }

    /// Takes note that kernels have added keys to the map, which now has `len`.
    pub fn set_len(&mut self, len: usize) {
        self.filled.iter_mut().for_each(|(_, known)| *known = len);
    }

    /// The [filled](Self::filled) map, and the fingerprints by which it would know `columns`.
    pub fn with_fingerprints<'a>(
        &mut self,
        keys: &[DeviceColumn],
        columns: &[KeyColumn<'a>],
    ) -> Result<(&HashMap<u64, u32>, Fingerprints<'a>)> {
        // Filling it may change the hash function.
        self.filled(keys)?;
        let prints = self.fingerprinter.of(&self.device, columns)?;
        Ok((self.filled(keys)?, prints))
    }
}
