//! Edges between dense ids, so that memory follows the data and not the vertex numbers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, bail, ensure};

/// A graph as its file gives it.
#[derive(Debug, Default)]
pub struct Edges {
    /// The id of each vertex number, in order of first mention.
    ids: HashMap<u64, u32>,
    pairs: Vec<[u32; 2]>,
    /// Whether the file says that each edge goes both ways.
    pub symmetric: bool,
    /// The file says that vertices 1 to this exist, with edges or without.
    pub declared: Option<u64>,
}

impl Edges {
    pub fn add(&mut self, from: u64, to: u64) -> Result<()> {
        let pair = [self.id(from)?, self.id(to)?];
        self.pairs.push(pair);
        Ok(())
    }

    fn id(&mut self, number: u64) -> Result<u32> {
        let fresh = self.ids.len() as u32;
        match self.ids.entry(number) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(slot) => {
                ensure!(fresh < u32::MAX - 1, "the graph is over the limit of 2^32 - 2 vertices");
                Ok(*slot.insert(fresh))
            }
        }
    }

    /// The id of the vertex to start from.
    pub fn source(&mut self, number: u64) -> Result<u32> {
        if let Some(size) = self.declared {
            ensure!(
                (1..=size).contains(&number),
                "the source {number} is not a vertex: the matrix has vertices 1 to {size}"
            );
        } else if !self.ids.contains_key(&number) {
            let (Some(least), Some(most)) = (self.ids.keys().min(), self.ids.keys().max()) else {
                bail!("the file has no edges");
            };
            bail!("no edge has the source {number}; the vertices lie from {least} to {most}");
        }
        self.id(number)
    }

    /// The number of each id, and the edges.
    pub fn into_parts(self) -> (Vec<u64>, Vec<[u32; 2]>) {
        let mut numbers = vec![0; self.ids.len()];
        for (number, id) in self.ids {
            numbers[id as usize] = number;
        }
        (numbers, self.pairs)
    }
}
