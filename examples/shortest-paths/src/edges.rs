//! Edges between dense ids, so that memory follows the data and not the vertex numbers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, bail, ensure};

use crate::lines::{number, shown, whole_number};

/// Weights and distances stay below this, so that whole numbers are exact in an `f64`.
pub const DISTANCE_LIMIT: f64 = (1u64 << 53) as f64;

/// A graph as its file gives it.
#[derive(Debug, Default)]
pub struct Edges {
    /// The id of each vertex number, in order of first mention.
    ids: HashMap<u64, u32>,
    pairs: Vec<[u32; 2]>,
    /// One for each pair if the search is weighted, and otherwise none.
    weights: Vec<f64>,
    pub weighted: bool,
    /// The column or attribute that the user chose as the weight.
    pub weight_name: Option<String>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    /// Whether the file says that each edge goes both ways.
    pub symmetric: bool,
    /// The file says that vertices 1 to this exist, with edges or without.
    pub declared: Option<u64>,
}

impl Edges {
    /// An empty graph, which keeps weights if it is `weighted` or has a name for them.
    pub fn new(weighted: bool, weight_name: Option<String>) -> Self {
        Self { weighted: weighted || weight_name.is_some(), weight_name, ..Self::default() }
    }

    /// Fails if the user chose the weight by name. A file without names calls for this check.
    pub fn refuse_weight_name(&self) -> Result<()> {
        ensure!(
            self.weight_name.is_none(),
            "--weight needs a header or networkx's attributes; for this file, pass --weighted"
        );
        Ok(())
    }

    /// Reads an edge's fields. Even an unused weight must be a number, or the line is damaged.
    pub fn add(&mut self, from: &str, to: &str, weight: Option<&str>) -> Result<()> {
        let pair = [self.vertex(from)?, self.vertex(to)?];
        let value = weight.map(number).transpose()?;
        if self.weighted {
            let (field, value) =
                weight.zip(value).context("the edge has no weight for --weighted")?;
            ensure!(!value.is_nan(), "the weight {} is not a number", shown(field));
            ensure!(
                value >= 0.0,
                "the weight {} is negative; --weighted needs 0 or more",
                shown(field)
            );
            ensure!(
                value < DISTANCE_LIMIT,
                "the weight {} is over the limit of 2^53 - 1",
                shown(field)
            );
            self.weights.push(value);
        }
        self.pairs.push(pair);
        Ok(())
    }

    fn vertex(&mut self, field: &str) -> Result<u32> {
        let number = whole_number(field, "vertex number")?;
        if let Some(size) = self.declared {
            ensure!((1..=size).contains(&number), "vertex {number} is not from 1 to {size}");
        }
        self.id(number)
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
                "the source {number} is not a vertex: the file has vertices 1 to {size}"
            );
        } else if !self.ids.contains_key(&number) {
            let (Some(least), Some(most)) = (self.ids.keys().min(), self.ids.keys().max()) else {
                bail!("the file has no edges");
            };
            bail!("no edge has the source {number}; the vertices lie from {least} to {most}");
        }
        self.id(number)
    }

    /// The number of each id, the edges, and their weights.
    pub fn into_parts(self) -> (Vec<u64>, Vec<[u32; 2]>, Vec<f64>) {
        let mut numbers = vec![0; self.ids.len()];
        for (number, id) in self.ids {
            numbers[id as usize] = number;
        }
        (numbers, self.pairs, self.weights)
    }
}
