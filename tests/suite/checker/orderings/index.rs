//! A key that one thread adds to an index, while others compare theirs with it.

use anyhow::Result;
use interwarp::Index;
use interwarp_gpu::index::IndexView;
use interwarp_gpu::{View, kernel};

use super::rivals;
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.checked(8, tests![rivals_see_a_new_key_whole]);
}

#[kernel]
fn add_one_key(index: IndexView<'_, (View<'_, u8>, Option<u16>)>, text: View<'_, u8>) {
    assert_eq!(index.insert((text, Some(7))), Ok(0));
}

fn rivals_see_a_new_key_whole(case: &Case) -> Result<()> {
    let (mut index, text) = (Index::new(&case.device)?, case.upload(b"ab")?);
    index.with_view(1, 2, |view| {
        case.device.launch_with(rivals(), add_one_key, (view, text.view()))
    })?;
    Ok(())
}
