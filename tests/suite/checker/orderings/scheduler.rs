//! A deque that passes from one owner to the next within a launch.

use anyhow::Result;
use interwarp::Deques;
use interwarp_gpu::queue::WholeBlock;
use interwarp_gpu::scheduler::DequesView;
use interwarp_gpu::{grid, kernel};

use super::{RIVALS, rivals};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.checked(200, tests![a_deque_passes_to_its_next_owner_with_its_items]);
}

#[kernel]
fn own_and_push(deques: DequesView<'_, u32>) {
    loop {
        if let Some(mut owner) = deques.owner(0, WholeBlock) {
            return owner.push(Some(grid::block_rank() as u32)).expect("all items fit");
        }
    }
}

/// An owner that saw an old bottom would push to a slot that is in use.
fn a_deque_passes_to_its_next_owner_with_its_items(case: &Case) -> Result<()> {
    let deques = Deques::new(&case.device, 1, RIVALS as usize)?;
    case.device.launch_with(rivals(), own_and_push, (deques.view(),))?;
    Ok(())
}
