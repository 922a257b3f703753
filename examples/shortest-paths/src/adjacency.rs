//! Adjacency lists in the layout of the kernel's `Graph`.

pub struct Adjacency {
    pub offsets: Vec<u64>,
    pub targets: Vec<u32>,
    /// One for each target, or none at all.
    pub weights: Vec<f64>,
}

impl Adjacency {
    /// Sorts the edges by counting. `weights` has one for each edge, or is empty.
    pub fn new(vertices: usize, edges: Vec<[u32; 2]>, weights: Vec<f64>, both_ways: bool) -> Self {
        let directions = if both_ways { 2 } else { 1 };
        let arcs = edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]].into_iter().take(directions));
        let mut offsets = vec![0; vertices + 1];
        arcs.clone().for_each(|[from, _]| offsets[from as usize] += 1);
        for vertex in 0..vertices {
            offsets[vertex + 1] += offsets[vertex];
        }
        let targets = vec![0; edges.len() * directions];
        let mut graph = Self { offsets, targets, weights: vec![0.0; weights.len() * directions] };
        // Each offset moves from the end of its list to the start.
        for (arc, [from, to]) in arcs.enumerate() {
            graph.offsets[from as usize] -= 1;
            let place = graph.offsets[from as usize] as usize;
            graph.targets[place] = to;
            if let Some(&weight) = weights.get(arc / directions) {
                graph.weights[place] = weight;
            }
        }
        graph
    }
}
