//! Adjacency lists in the layout of the kernel's `Graph`.

use anyhow::{Result, ensure};

/// The longest list, and so the most work that one node gives a thread.
const MAX_LIST: usize = 64;

/// The lists of the vertices, then those of the parts.
pub struct Adjacency {
    pub vertices: usize,
    pub offsets: Vec<u64>,
    pub targets: Vec<u32>,
}

impl Adjacency {
    pub fn new(vertices: usize, edges: Vec<[u32; 2]>, both_ways: bool) -> Result<Self> {
        let mut graph = Self { vertices, offsets: vec![0], targets: Vec::new() };
        let whole = Self::whole(vertices, edges, both_ways);
        let mut parts = Self { vertices: 0, offsets: vec![0], targets: Vec::new() };
        let mut list = Vec::new();
        for successors in whole.lists() {
            successors.clone_into(&mut list);
            while list.len() > MAX_LIST {
                let first = vertices + parts.nodes();
                list.chunks(MAX_LIST).for_each(|part| parts.push(part));
                let end = vertices + parts.nodes();
                ensure!(end < u32::MAX as usize, "the graph is over the limit of 2^32 - 2 nodes");
                list = (first as u32..end as u32).collect();
            }
            graph.push(&list);
        }
        drop(whole);
        parts.lists().for_each(|part| graph.push(part));
        Ok(graph)
    }

    /// One list of any length for each vertex, by a counting sort.
    fn whole(vertices: usize, edges: Vec<[u32; 2]>, both_ways: bool) -> Self {
        let directions = if both_ways { 2 } else { 1 };
        let arcs = edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]].into_iter().take(directions));
        let mut offsets = vec![0; vertices + 1];
        arcs.clone().for_each(|[from, _]| offsets[from as usize] += 1);
        for vertex in 0..vertices {
            offsets[vertex + 1] += offsets[vertex];
        }
        // Each offset moves from the end of its list to the start.
        let mut targets = vec![0; edges.len() * directions];
        for [from, to] in arcs {
            offsets[from as usize] -= 1;
            targets[offsets[from as usize] as usize] = to;
        }
        Self { vertices, offsets, targets }
    }

    /// The number of vertices and parts.
    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    fn lists(&self) -> impl Iterator<Item = &[u32]> {
        self.offsets.windows(2).map(|ends| &self.targets[ends[0] as usize..ends[1] as usize])
    }

    fn push(&mut self, list: &[u32]) {
        self.targets.extend(list);
        self.offsets.push(self.targets.len() as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hub_becomes_a_tree_of_short_lists() {
        let leaves = MAX_LIST * MAX_LIST + 1;
        let edges = (1..=leaves as u32).map(|leaf| [0, leaf]).collect();
        let graph = Adjacency::new(leaves + 1, edges, false).unwrap();
        assert!(graph.lists().all(|list| list.len() <= MAX_LIST));
        assert_eq!(graph.nodes() - graph.vertices, MAX_LIST + 1 + 2);
        let mut targets = graph.targets.clone();
        targets.sort_unstable();
        assert!(targets.into_iter().eq(1..graph.nodes() as u32), "each node has one parent");
    }
}
