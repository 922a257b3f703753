//! The stale values that the checker has handed out, to explain a test that then fails.
//!
//! A load counts only until its thread uses that location again, as one that polls does.

use std::collections::HashSet;

use rustc_hash::FxHashMap;

use crate::request::CallSite;

/// How many are named, each from another place in the source.
const MOST_NAMED: usize = 3;

/// A thread, by its block and its rank there, and a line of its code.
#[derive(Clone, Copy)]
pub(super) struct Actor {
    pub block: u64,
    pub thread: u32,
    pub site: CallSite,
}

pub(super) struct StaleLoad {
    pub serial: u64,
    pub reader: Actor,
    pub value: u128,
    /// Who made the next write, and its value.
    pub writer: Actor,
    pub missed: u128,
}

/// By thread and address.
#[derive(Default)]
pub(super) struct StaleLoads(FxHashMap<(u32, usize), StaleLoad>);

impl StaleLoads {
    /// Notes an atomic access, and the stale value that it has read, if any.
    pub fn note(&mut self, thread: u32, address: usize, load: Option<StaleLoad>) {
        match load {
            Some(load) => self.0.insert((thread, address), load),
            None => self.0.remove(&(thread, address)),
        };
    }

    /// Describes the latest ones, beginning with those of the `suspect` block and thread.
    pub fn describe(&self, suspect: Option<(u64, u32)>) -> Vec<String> {
        let mut loads = Vec::from_iter(self.0.values());
        loads.sort_by_key(|load| {
            (Some((load.reader.block, load.reader.thread)) == suspect, load.serial)
        });
        let mut sites = HashSet::new();
        let named = loads.into_iter().rev().filter(|load| sites.insert(load.reader.site));
        let who = |Actor { block, thread, site }| match block {
            super::HOST => "by the host".to_owned(),
            _ => format!("at {site} by block {block}, thread {thread}"),
        };
        let describe = |load: &StaleLoad| {
            let (reader, writer) = (who(load.reader), who(load.writer));
            format!(
                "the load {reader} read the stale value {}, and missed the store of {} {writer}",
                load.value, load.missed
            )
        };
        named.take(MOST_NAMED).map(describe).collect()
    }
}
