//! Turns two columns of keys into pairs of row numbers.

mod bins;
mod pairs;
mod runs;

pub use self::bins::*;
pub use self::pairs::*;
pub use self::runs::*;
