//! Work on columns of keys, one column at a time.

mod directory;
mod fingerprints;
mod order;
mod records;
mod take;

pub use self::directory::*;
pub use self::fingerprints::*;
pub use self::order::*;
pub use self::records::*;
pub use self::take::*;
