//! Gives kernels the [record](super::records) in which they say where they failed.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::driver::{Handle, call, current_context, status};
use super::records::{LISTED, Listed, Record};
use crate::runtime::Result;
use crate::runtime::lock::lock;

/// The variable of a module whose kernel can say where it failed.
pub(super) const SYMBOL: &std::ffi::CStr = c"interwarp_failure";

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
