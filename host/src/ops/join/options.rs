//! The kinds of join.

use interwarp_kernels::join::Gives::{self, Itself, Nothing, Run};

/// Which rows a join gives. [`join`](crate::join) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinKind {
    /// Each pair of rows with equal keys.
    #[default]
    Inner,
    /// The pairs, and each left row that has no match.
    Left,
    /// The pairs, and each right row that has no match.
    Right,
    /// The pairs, and each row of either side that has no match.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
}

impl JoinKind {
    /// What a probing row gives with no match and with one, and the same for a row of the table.
    /// If the join `is_swapped`, the table holds the left side.
    pub(super) fn gives(self, is_swapped: bool) -> [[Gives; 2]; 2] {
        match (self, is_swapped) {
            (Self::Inner, _) => [[Nothing, Run], [Nothing; 2]],
            (Self::Left, false) | (Self::Right, true) => [[Itself, Run], [Nothing; 2]],
            (Self::Left, true) | (Self::Right, false) => [[Nothing, Run], [Run, Nothing]],
            (Self::Full, _) => [[Itself, Run], [Run, Nothing]],
            (Self::Semi, false) => [[Nothing, Itself], [Nothing; 2]],
            (Self::Semi, true) => [[Nothing; 2], [Nothing, Run]],
            (Self::Anti, false) => [[Itself, Nothing], [Nothing; 2]],
            (Self::Anti, true) => [[Nothing; 2], [Run, Nothing]],
        }
    }

    /// Lets a null equal a null, as SQL's `IS NOT DISTINCT FROM` does. Otherwise a key with a null in
    /// any column matches nothing.
    pub fn matching_nulls(self) -> JoinOptions {
        JoinOptions { kind: self, matching_nulls: true }
    }
}

/// A kind of join, and what it does with nulls.
///
/// ```
/// use interwarp::{Device, JoinKind, join_count};
///
/// let (device, keys) = (Device::simulated(), [Some(1), None]);
/// assert_eq!(join_count(&device, &keys, &keys, JoinKind::Inner)?, 1);
/// assert_eq!(join_count(&device, &keys, &keys, JoinKind::Inner.matching_nulls())?, 2);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JoinOptions {
    pub(super) kind: JoinKind,
    pub(super) matching_nulls: bool,
}

impl From<JoinKind> for JoinOptions {
    fn from(kind: JoinKind) -> Self {
        Self { kind, matching_nulls: false }
    }
}
