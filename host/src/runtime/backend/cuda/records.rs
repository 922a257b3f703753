//! The record in which a kernel that fails says where, before it traps.
//!
//! The trap spoils the context, and any later call of the driver may be the one to learn of it. So
//! the records of all devices are listed where [`driver::check`](super::driver::check) finds them.

use std::sync::Mutex;

use crate::runtime::error::KernelPanic;
use crate::runtime::lock::lock;

/// What `interwarp_fail`, in the device crate's `arch/ptx/failure.rs`, writes.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Record {
    _is_taken: u64,
    /// One more than the kernel's index in [`Listed::kernels`]. It is written last.
    kernel: u64,
    block: [u32; 3],
    line: u32,
    thread: [u32; 3],
    file_len: u16,
    message_len: u16,
    /// The file, and then the message.
    text: [u8; 976],
}

impl Record {
    fn decode(&self, kernels: &[&'static str]) -> Option<KernelPanic> {
        let kernel = kernels.get(self.kernel.checked_sub(1)? as usize)?;
        let (file, rest) = self.text.split_at_checked(self.file_len.into())?;
        let [file, message] = [file, rest.get(..self.message_len.into())?]
            .map(|it| String::from_utf8_lossy(it).into_owned());
        let Self { block, line, thread, .. } = *self;
        Some(KernelPanic { kernel, file, line, block, thread, message })
    }
}

/// One device's record.
pub(super) struct Listed {
    pub context: usize,
    pub address: usize,
    pub kernels: Vec<&'static str>,
}

pub(super) static LISTED: Mutex<Vec<Listed>> = Mutex::new(Vec::new());

/// What a kernel of this context has said, if any has.
pub(super) fn reported(context: usize) -> Option<KernelPanic> {
    lock(&LISTED).iter().filter(|listed| listed.context == context).find_map(
        |Listed { address, kernels, .. }| {
            // SAFETY: it is allocated while it is listed, and any bits are a record.
            unsafe { std::ptr::with_exposed_provenance::<Record>(*address).read_volatile() }
                .decode(kernels)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_counts_once_it_names_a_kernel() {
        let mut text = [0; 976];
        text[..8].copy_from_slice(b"a.rsoops");
        let (block, thread) = ([1, 2, 3], [4, 0, 0]);
        let record = Record {
            _is_taken: 1,
            kernel: 2,
            block,
            line: 7,
            thread,
            file_len: 4,
            message_len: 4,
            text,
        };
        assert_eq!(
            record.decode(&["first", "second"]).unwrap().to_string(),
            "the kernel `second` panicked at a.rs:7, in block [1, 2, 3], thread [4, 0, 0]: oops"
        );
        for damaged in [
            Record { kernel: 0, ..record },
            Record { kernel: 3, ..record },
            Record { message_len: 999, ..record },
        ] {
            assert_eq!(damaged.decode(&["first", "second"]), None);
        }
    }
}
