//! Copies within a device.

use interwarp_gpu::{Output, View, kernel};

/// Copies bytes of any alignment to an output of their length.
#[kernel]
pub fn copy_bytes(from: View<'_, u8>, to: Output<'_, u8>) {
    to.mine().for_each(|byte| byte.set(from.get(byte.index())));
}
