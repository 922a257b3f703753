//! Arguments and items that are not `Pod`, and a kernel that returns a result.

use interwarp_gpu::queue::QueueView;
use interwarp_gpu::sync::{LatchView, WaitError};
use interwarp_gpu::{Output, View, kernel};

/// Once `gate` is open, says of each letter whether being `wanted` is `is_equal`,
/// and queues those of which it is true.
#[kernel]
pub fn match_letters(
    gate: LatchView<'_>,
    is_equal: bool,
    wanted: char,
    letters: View<'_, char>,
    flags: Output<'_, bool>,
    found: QueueView<'_, char>,
) -> Result<(), WaitError> {
    gate.wait()?;
    for flag in flags.mine() {
        let letter = letters.get(flag.index());
        flag.set((letter == wanted) == is_equal && found.try_push(letter).is_ok());
    }
    Ok(())
}
