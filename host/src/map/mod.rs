//! The owners of hash maps and sets.

mod calls;
mod custom;
mod direct;
mod hash_map;
mod hash_set;
mod owner;
mod sorted;
mod storage;

pub use interwarp_gpu::map::Outcome;

pub use self::custom::CustomMap;
pub use self::hash_map::HashMap;
pub use self::hash_set::HashSet;

/// What a bulk insert did. [`HashMap`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Insertions {
    new_keys: usize,
}

impl Insertions {
    /// How many rows added a key. The other rows' keys were there already.
    pub fn new_keys(self) -> usize {
        self.new_keys
    }
}
