//! The same work as plain loops on the CPU, for `--check`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use point_cloud_kernels::Lattice;

use crate::cloud::Position;

/// How far from the radius, as a share of it, a distance may count on either side.
const TOLERANCE: f64 = 1e-6;

fn cube(position: Position, Lattice { origin, edge }: Lattice) -> [i64; 3] {
    [2, 1, 0].map(|axis| ((position[axis] - origin[axis]) / edge) as i64)
}

pub fn centroids(positions: &[Position], lattice: Lattice, found: &[Position]) -> Result<()> {
    let mut cubes = BTreeMap::<_, Vec<Position>>::new();
    positions
        .iter()
        .for_each(|&position| cubes.entry(cube(position, lattice)).or_default().push(position));
    ensure!(
        found.len() == cubes.len(),
        "the device found {} voxels, and the CPU {}",
        found.len(),
        cubes.len()
    );
    for (members, &found) in cubes.values().zip(found) {
        let sum = |axis: usize| members.iter().map(|it| it[axis] - members[0][axis]).sum::<f64>();
        let due = [0, 1, 2].map(|axis| members[0][axis] + sum(axis) / members.len() as f64);
        ensure!(found == due, "the device found the centroid {found:?}, and the CPU {due:?}");
    }
    Ok(())
}

pub fn counts(positions: &[Position], lattice: Lattice, found: &[u32]) -> Result<()> {
    let radius = lattice.edge;
    let wider = Lattice { edge: radius * (1.0 + 2.0 * TOLERANCE), ..lattice };
    let mut cubes = HashMap::<_, Vec<Position>>::new();
    positions
        .iter()
        .for_each(|&position| cubes.entry(cube(position, wider)).or_default().push(position));
    for (&position, &found) in positions.iter().zip(found) {
        let ([z, y, x], mut least, mut most) = (cube(position, wider), 0, 0);
        let around =
            (0..27).filter_map(|n| cubes.get(&[z + n / 9 - 1, y + n / 3 % 3 - 1, x + n % 3 - 1]));
        for other in around.flatten() {
            let distance =
                (0..3).map(|axis| (other[axis] - position[axis]).powi(2)).sum::<f64>().sqrt();
            least += u32::from(distance <= radius * (1.0 - TOLERANCE));
            most += u32::from(distance <= radius * (1.0 + TOLERANCE));
        }
        let due = least - 1..=most - 1;
        ensure!(
            due.contains(&found),
            "the device found {found} neighbours of {position:?}, and the CPU {}",
            least - 1
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_results_are_found() {
        let (positions, lattice) =
            ([[0.0; 3], [0.5, 0.0, 0.0]], Lattice { origin: [0.0; 3], edge: 1.0 });
        assert!(
            counts(&positions, lattice, &[1, 1]).is_ok()
                && counts(&positions, lattice, &[1, 0]).is_err()
        );
        assert!(centroids(&positions, lattice, &[[0.25, 0.0, 0.0]]).is_ok());
        assert!(centroids(&positions, lattice, &positions).is_err());
        assert!(centroids(&positions, lattice, &positions[1..]).is_err());
    }
}
