//! The two graphs of the searches. peers/graph.cuh builds the same.

use anyhow::Result;
use interwarp::{Buffer, Device};
use interwarp_workloads::scheduler::graphs::{
    EDGES, SCALE, deal_rmat_edges, rmat_edge, weigh_edges,
};

const SIDE: u32 = 4096;

/// Compressed rows, and where the search starts.
pub struct Graph {
    pub offsets: Buffer<u32>,
    pub targets: Buffer<u32>,
    pub weights: Buffer<u32>,
    pub source: u32,
}

impl Graph {
    fn new(offsets: &[u32], targets: Buffer<u32>, source: u32) -> Result<Self> {
        let upload = |numbers| Buffer::from_slice(targets.device(), numbers);
        Ok(Self { offsets: upload(offsets)?, weights: upload(&[])?, targets, source })
    }

    pub fn grid(device: &Device) -> Result<Self> {
        let (mut offsets, mut targets) = (vec![0], Vec::new());
        for vertex in 0..SIDE * SIDE {
            let (row, column) = (vertex / SIDE, vertex % SIDE);
            let exists = [row > 0, column > 0, column + 1 < SIDE, row + 1 < SIDE];
            let around =
                [vertex.wrapping_sub(SIDE), vertex.wrapping_sub(1), vertex + 1, vertex + SIDE];
            targets.extend((0..4).filter(|&side| exists[side]).map(|side| around[side]));
            offsets.push(targets.len() as u32);
        }
        Self::new(&offsets, Buffer::from_slice(device, &targets)?, 0)
    }

    pub fn rmat(device: &Device) -> Result<Self> {
        let mut cursors = Buffer::zeroed(device, 1 << SCALE)?;
        let mut targets = Buffer::zeroed(device, 2 * EDGES)?;
        device
            .launch(deal_rmat_edges, (cursors.atomic_view(), targets.atomic_view().slice(..0)))?;
        let mut offsets = vec![0];
        for degree in cursors.to_vec()? {
            offsets.push(offsets[offsets.len() - 1] + degree);
        }
        cursors.copy_from(&offsets[..1 << SCALE])?;
        device.launch(deal_rmat_edges, (cursors.atomic_view(), targets.atomic_view()))?;
        Self::new(&offsets, targets, rmat_edge(0)[0])
    }

    pub fn weighted(self) -> Result<Self> {
        let device = self.targets.device();
        let mut weights = Buffer::zeroed(device, self.targets.len())?;
        device.launch(
            weigh_edges,
            (self.offsets.view(), self.targets.view(), weights.atomic_view()),
        )?;
        Ok(Self { weights, ..self })
    }
}
