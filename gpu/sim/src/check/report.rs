//! The words of a race report.

use super::event::Scope;
use super::order::Strand;
use super::races::{AccessKind, AccessRecord, Action};

/// Such as "plain write".
pub(super) fn describe(kind: AccessKind) -> String {
    let action = match kind.action {
        Action::Read => "read",
        Action::Write => "write",
        Action::Update => "update",
    };
    let scope = match kind.scope {
        None => return format!("plain {action}"),
        Some(Scope::Block) => "block",
        Some(Scope::Device) => "device",
        Some(Scope::System | Scope::Host) => "system",
    };
    format!("{scope}-scope atomic {action} of {} bytes", kind.bytes.count_ones())
}

/// What would have kept `strand`'s access of `kind` from racing with its rival.
pub(super) fn missing(
    strand: &Strand,
    kind: AccessKind,
    (theirs, rival): (AccessKind, AccessRecord),
) -> &'static str {
    let both_atomic = kind.scope.is_some() && theirs.scope.is_some();
    if both_atomic && kind.bytes != theirs.bytes {
        "an ordering, or one size: atomics of different sizes are not atomic with each other"
    } else if [kind.scope, theirs.scope].contains(&Some(Scope::Host)) {
        "system scope: the host uses this memory while the kernel runs"
    } else if both_atomic {
        "a wide enough scope: atomics in different blocks both need device scope"
    } else if strand.past.would_cover_at_device_scope(rival.epoch) {
        "a wide enough scope: a release and an acquire link the two, but across blocks \
         both need device scope"
    } else if strand.block == rival.block {
        "a barrier between the two, or a release and an acquire"
    } else {
        "an ordering: a release after the earlier access, read by an acquire before the later"
    }
}
