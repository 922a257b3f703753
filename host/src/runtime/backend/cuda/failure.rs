//! The record in which a kernel that fails says where, before it traps.
//!
//! The trap spoils the context, and any later call of the driver may be the one to learn of it. So
//! the records of all devices are listed where [`driver::check`](super::driver::check) finds them.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::driver::{Handle, call, status};
use crate::runtime::Result;
use crate::runtime::error::KernelPanic;
use crate::runtime::lock::lock;

/// The variable of a module whose kernel can say where it failed.
pub(super) const SYMBOL: &std::ffi::CStr = c"interwarp_failure";

/// What `interwarp_fail`, in the device crate's `arch/ptx/failure.rs`, writes.
#[derive(Clone, Copy)]
#[repr(C)]
struct Record {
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
struct Listed {
    context: usize,
    address: usize,
    kernels: Vec<&'static str>,
}

static LISTED: Mutex<Vec<Listed>> = Mutex::new(Vec::new());

fn current_context() -> usize {
    let mut context = null_mut();
    // SAFETY: the result has a place.
    unsafe { status!(cuCtxGetCurrent(&mut context)) };
    context.addr()
}

/// What a kernel of the current context has said, if any has.
pub(super) fn reported() -> Option<KernelPanic> {
    let context = current_context();
    lock(&LISTED).iter().filter(|listed| listed.context == context).find_map(
        |Listed { address, kernels, .. }| {
            // SAFETY: it is allocated while it is listed, and any bits are a record.
            unsafe { std::ptr::with_exposed_provenance::<Record>(*address).read_volatile() }
                .decode(kernels)
        },
    )
}

/// The address of one device's record, once a kernel needs it. Each method needs the context to be current.
#[derive(Default)]
pub(super) struct FailureRecord(Mutex<Option<usize>>);

impl FailureRecord {
    fn address(&self) -> Result<usize> {
        let known = &mut *lock(&self.0);
        if let Some(address) = *known {
            return Ok(address);
        }
        let mut record: *mut c_void = null_mut();
        // SAFETY: the result has a place, and is then this long.
        unsafe {
            call!(cuMemHostAlloc(&mut record, size_of::<Record>(), 0))?;
            record.write_bytes(0, size_of::<Record>());
        }
        let address = record.expose_provenance();
        lock(&LISTED).push(Listed { context: current_context(), address, kernels: Vec::new() });
        Ok(*known.insert(address))
    }

    /// Tells a loaded `module`, whose one entry is `kernel`, where the record is.
    pub fn connect(&self, module: Handle, kernel: &'static str) -> Result<()> {
        let (mut variable, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, the name ends in NUL, and the results have places.
        if unsafe {
            status!(cuModuleGetGlobal_v2(&mut variable, &mut bytes, module, SYMBOL.as_ptr()))
        } != 0
        {
            return Ok(());
        }
        let address = self.address()?;
        let number =
            lock(&LISTED).iter_mut().find(|it| it.address == address).map_or(0, |listed| {
                listed.kernels.push(kernel);
                listed.kernels.len()
            });
        let (words, mut stream) = ([address, number], null_mut());
        // SAFETY: the variable is longer than the words, and no launch uses it yet. The stream does
        // not block, so the copy waits for no other work.
        unsafe {
            call!(cuStreamCreate(&mut stream, 1))?;
            let copied = call!(cuMemcpyAsync(
                variable,
                words.as_ptr().expose_provenance() as u64,
                16,
                stream
            ))
            .and_then(|()| call!(cuStreamSynchronize(stream)));
            status!(cuStreamDestroy_v2(stream));
            copied
        }
    }

    /// No kernel runs any more.
    pub unsafe fn free(&self) {
        if let Some(address) = lock(&self.0).take() {
            lock(&LISTED).retain(|listed| listed.address != address);
            // SAFETY: it was allocated above, and the caller vouches that nothing writes it.
            unsafe { status!(cuMemFreeHost(std::ptr::with_exposed_provenance_mut(address))) };
        }
    }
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
