//! Locks, latches, messages, barriers, the pool, and the deadline of every wait.

pub mod barriers;
mod channels;
mod deadlines;
mod host_channels;
pub mod locks;
pub mod messages;
pub mod pool;

use anyhow::{Context, Result};
use bytemuck::Pod;
use interwarp::gpu::{Kernel, Output};
use interwarp::{Grid, LaunchOptions, Watchdog};
use interwarp_test_kernels::sync::Team;

use crate::harness::{Case, Suite};
use crate::support::{block_threads, exactly};

pub fn register(suite: &mut Suite) {
    locks::register(suite);
    messages::register(suite);
    channels::register(suite);
    host_channels::register(suite);
    barriers::register(suite);
    pool::register(suite);
    deadlines::register(suite);
}

/// Who shares a primitive in one launch.
#[derive(Clone, Copy, Debug)]
pub struct Teams {
    pub grid: Grid,
    pub per_block: bool,
}

impl Teams {
    /// The whole grid and each block, at full occupancy, with partial warps, and
    /// with so few threads that tries succeed. Every team has an even size.
    fn all<A>(case: &Case, kernel: impl Kernel<A> + Copy) -> Result<Vec<Self>> {
        let grids = [
            case.full_grid(kernel)?,
            case.grid(kernel, case.size(2, 40), 34)?,
            case.grid(kernel, 3, 2)?,
        ];
        Ok(grids
            .iter()
            .flat_map(|&grid| [false, true].map(|per_block| Self { grid, per_block }))
            .collect())
    }

    fn size(self) -> usize {
        if self.per_block { block_threads(self.grid) } else { self.grid.threads() }
    }

    /// Runs `launch`, and returns each team's plain words and results.
    fn run<T: Pod>(
        self,
        case: &Case,
        launch: impl FnOnce(LaunchOptions, Team<'_>, Output<'_, T>) -> interwarp::Result<Grid>,
    ) -> Result<Vec<(Vec<u32>, Vec<T>)>> {
        let (threads, watchdog) = (self.grid.threads(), Watchdog::new(&case.device)?);
        let (mut plain, mut out) = (case.zeroed(threads)?, case.zeroed(threads)?);
        let team = Team {
            per_block: self.per_block.into(),
            watchdog: watchdog.view(),
            plain: plain.output(),
        };
        launch(exactly(self.grid).cooperative(), team, out.output())
            .with_context(|| format!("{self:?}"))?;
        let (plain, out) = (plain.to_vec()?, out.to_vec()?);
        let teams = plain.chunks(self.size()).zip(out.chunks(self.size()));
        Ok(teams.map(|(plain, out)| (plain.to_vec(), out.to_vec())).collect())
    }
}
