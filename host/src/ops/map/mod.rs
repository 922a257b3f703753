//! The owners of hash maps and sets.

mod custom;
mod entries;
mod hash_map;
mod hash_set;
mod insert;
mod kernels;
mod lookup;
mod results;
mod untyped;

pub use interwarp_gpu::map::Outcome;

pub use self::custom::CustomMap;
pub use self::hash_map::HashMap;
pub use self::hash_set::HashSet;
pub use self::insert::Insertions;
