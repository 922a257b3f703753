//! Loads each kernel on its first use, and remembers its occupancy.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cust::sys::{CUfunction, CUjit_option, CUmodule};

use super::driver::{self, call, status};
use super::ptx;
use crate::backend::Entry;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Loaded {
    pub function: CUfunction,
    pub blocks_per_sm: u32,
}

/// The module's address, the entry's name, whether it is the baseline, and the block size.
type Key = (usize, &'static str, bool, Option<u32>);

/// Every method needs the context to be current.
#[derive(Default)]
pub(super) struct Kernels {
    modules: Vec<CUmodule>,
    /// Without a block size: as compiled for any.
    functions: HashMap<Key, CUfunction>,
    fitted: HashMap<Key, Loaded>,
}

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Kernels {}

impl Kernels {
    pub fn get(&mut self, entry: Entry, threads: u32) -> Result<Loaded> {
        if let Some(&loaded) = self.fitted.get(&key(entry, Some(threads))) {
            return Ok(loaded);
        }
        let mut loaded = self.fit(entry, None, threads)?;
        if loaded.blocks_per_sm == 0 {
            // It takes too many registers for this block, so compile it to take fewer.
            loaded = self.fit(entry, Some(threads), threads)?;
        }
        self.fitted.insert(key(entry, Some(threads)), loaded);
        Ok(loaded)
    }

    fn fit(&mut self, entry: Entry, bound: Option<u32>, threads: u32) -> Result<Loaded> {
        let function = match self.functions.get(&key(entry, bound)) {
            Some(&function) => function,
            None => self.load(entry, bound)?,
        };
        self.functions.insert(key(entry, bound), function);
        let mut blocks = 0;
        // SAFETY: the function is loaded, and the result has a place.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                0
            ))?
        };
        let blocks_per_sm = blocks as u32;
        Ok(Loaded { function, blocks_per_sm })
    }

    fn load(&mut self, entry: Entry, bound: Option<u32>) -> Result<CUfunction> {
        let failure = |reason| Error::Ptx { kernel: entry.name, reason };
        let whole = ptx::module(entry).map_err(failure)?;
        let directive = bound.map(|threads| format!(".maxntid {threads}")).unwrap_or_default();
        let text = ptx::extract(&whole, entry.name, &directive).ok_or_else(|| {
            failure(format!(
                "the PTX of {} has no such entry ({})",
                entry.module.name,
                ptx::origin(&whole)
            ))
        })?;
        let c_string =
            |text: String| CString::new(text).map_err(|error| failure(error.to_string()));
        let (text, name) = (c_string(text)?, c_string(entry.name.to_owned())?);

        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), (log.len() - 1) as _];
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: the text ends in NUL, and the options describe `log`.
        let code = unsafe {
            status!(cuModuleLoadDataEx(
                &mut module,
                text.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        if code == driver::PTX_TOO_NEW {
            let version = whole.lines().find_map(|line| line.strip_prefix(".version "));
            return Err(super::driver_too_old(format!(
                "one that reads PTX {}",
                version.unwrap_or("?")
            )));
        } else if code != 0 && !log.is_empty() {
            return Err(failure(format!("{}: {log}", driver::name(code))));
        }
        driver::check("cuModuleLoadDataEx", code)?;
        self.modules.push(module);
        // SAFETY: the module is loaded, and the name ends in NUL.
        unsafe { call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))? };
        Ok(function)
    }

    /// No queued work uses the kernels.
    pub unsafe fn unload(&mut self) {
        for module in self.modules.drain(..) {
            // SAFETY: it is loaded, and the caller vouches that it is idle.
            unsafe { status!(cuModuleUnload(module)) };
        }
    }
}

fn key(entry: Entry, threads: Option<u32>) -> Key {
    (std::ptr::from_ref(entry.module).addr(), entry.name, entry.baseline, threads)
}
