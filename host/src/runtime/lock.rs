//! Locking that outlasts a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock of this crate guards a state that a panic can leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
