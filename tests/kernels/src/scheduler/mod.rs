//! Tasks and deques.
