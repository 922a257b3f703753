//! The kinds of join.

/// Which rows a join gives. [`join`](crate::join) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinKind {
    /// Each pair of rows with equal keys.
    #[default]
    Inner,
    /// Those, and each left row that has no match.
    Left,
    /// Those, and each row of either side that has no match.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
}

impl JoinKind {
    /// Lets a null equal a null, as SQL's `IS NOT DISTINCT FROM` does. Otherwise a key with a null in
    /// any column matches nothing.
    pub fn matching_nulls(self) -> JoinOptions {
        JoinOptions { kind: self, nulls_match: true }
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
    pub(super) nulls_match: bool,
}

impl From<JoinKind> for JoinOptions {
    fn from(kind: JoinKind) -> Self {
        Self { kind, nulls_match: false }
    }
}
