//! What a thread tells the checker.

/// The ordering and the scope of an atomic access or a fence.
#[derive(Clone, Copy, Debug)]
pub struct Semantics {
    /// Whether the operation acquires.
    pub acquire: bool,
    /// Whether the operation releases.
    pub release: bool,
    /// Whether the operation is a `fence.sc`.
    pub sequential: bool,
    /// The threads that the operation is for.
    pub scope: Scope,
}

/// The threads with which an operation synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `.cta`
    Block,
    /// `.gpu`
    Device,
    /// `.sys`
    System,
    /// The host's own accesses, which meet only those at system scope.
    Host,
}

/// What an atomic access does. Values are zero-extended.
#[derive(Clone, Copy, Debug)]
pub enum AtomicOp {
    /// Reads a value that may be stale.
    Load,
    /// Writes this value.
    Store(u128),
    /// Reads a value, and writes this one next after it. A failed exchange writes none.
    Update(Option<u128>),
}

impl AtomicOp {
    pub(crate) fn written(self) -> Option<u128> {
        match self {
            Self::Load => None,
            Self::Store(value) => Some(value),
            Self::Update(value) => value,
        }
    }
}

/// Where an atomic access was made, and how far it reaches.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub block: u32,
    pub scope: Scope,
}

impl Reach {
    /// Whether each one's scope contains the other's thread.
    pub fn meets(self, other: Self) -> bool {
        use Scope::{Device, Host, System};
        let scopes = (self.scope, other.scope);
        self.block == other.block
            || matches!(
                scopes,
                (Device | System, Device | System) | (Host, System) | (System, Host)
            )
    }
}
