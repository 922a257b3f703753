//! Loads each kernel on its first use, and remembers its occupancy.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cust::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cust::sys::{CUfunction, CUjit_option, CUmodule};
use interwarp_gpu::__private::LaunchBounds;

use super::driver::{self, call, status};
use super::ptx;
use crate::runtime::backend::Entry;
use crate::runtime::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Loaded {
    pub function: CUfunction,
    /// The shared memory that it declares.
    pub static_bytes: u32,
}

/// The module's address, the entry's name, whether it is the baseline, and the block size.
type Key = (usize, &'static str, bool, Option<u32>);

/// Every method needs the context to be current.
#[derive(Default)]
pub(super) struct Kernels {
    max_shared_bytes: u32,
    modules: Vec<CUmodule>,
    /// Without a block size: as compiled for any.
    functions: HashMap<Key, Loaded>,
    fitted: HashMap<Key, Loaded>,
    /// Blocks for each multiprocessor, by function, block size and dynamic shared memory.
    occupancy: HashMap<(CUfunction, u32, u32), u32>,
}

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Kernels {}

impl Kernels {
    pub fn new(max_shared_bytes: u32) -> Self {
        Self { max_shared_bytes, ..Self::default() }
    }

    pub fn get(&mut self, entry: Entry, threads: u32) -> Result<Loaded> {
        let threads = bound(entry, threads);
        if let Some(&loaded) = self.fitted.get(&key(entry, Some(threads))) {
            return Ok(loaded);
        }
        let mut loaded = self.compiled(entry, None)?;
        if self.fit(loaded, threads, 0)? == 0 {
            // It takes too many registers for this block, so compile it to take fewer.
            loaded = self.compiled(entry, Some(threads))?;
        }
        self.fitted.insert(key(entry, Some(threads)), loaded);
        Ok(loaded)
    }

    /// It makes no call of the driver, and so needs no context.
    pub fn known_blocks_per_sm(&self, entry: Entry, threads: u32, bytes: u32) -> Option<u32> {
        let loaded = self.fitted.get(&key(entry, Some(bound(entry, threads))))?;
        self.occupancy.get(&(loaded.function, threads, bytes)).copied()
    }

    pub fn blocks_per_sm(&mut self, entry: Entry, threads: u32, shared_bytes: u32) -> Result<u32> {
        let loaded = self.get(entry, threads)?;
        self.fit(loaded, threads, shared_bytes)
    }

    fn fit(&mut self, loaded: Loaded, threads: u32, bytes: u32) -> Result<u32> {
        let (function, room) = (loaded.function, self.max_shared_bytes - loaded.static_bytes);
        if bytes > room {
            return Ok(0);
        } else if let Some(&blocks) = self.occupancy.get(&(function, threads, bytes)) {
            return Ok(blocks);
        }
        let mut blocks = 0;
        // SAFETY: the function is loaded, and the result has a place.
        unsafe {
            if bytes > 0 {
                let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(cuFuncSetAttribute(function, limit, room as i32))?;
            }
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                bytes as usize
            ))?;
        }
        self.occupancy.insert((function, threads, bytes), blocks as u32);
        Ok(blocks as u32)
    }

    fn compiled(&mut self, entry: Entry, bound: Option<u32>) -> Result<Loaded> {
        if let Some(&loaded) = self.functions.get(&key(entry, bound)) {
            return Ok(loaded);
        }
        let (function, mut bytes) = (self.load(entry, bound)?, 0);
        // SAFETY: the function is loaded, and the result has a place.
        unsafe {
            call!(cuFuncGetAttribute(&mut bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?
        };
        let loaded = Loaded { function, static_bytes: bytes as u32 };
        self.functions.insert(key(entry, bound), loaded);
        Ok(loaded)
    }

    fn load(&mut self, entry: Entry, bound: Option<u32>) -> Result<CUfunction> {
        let failure = |reason| Error::Ptx { kernel: entry.name, reason };
        let text = ptx::text(entry, &directives(entry, bound)).map_err(failure)?;
        let version = ptx::version(&text).unwrap_or_default().to_owned();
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
            return Err(super::driver_too_old(format!("one that reads PTX {version}")));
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

/// The block that a kernel must be compiled to fit.
fn bound(entry: Entry, threads: u32) -> u32 {
    if entry.is_lean && entry.bounds.is_none() { 1024 } else { threads }
}

/// What tells the driver the kernel's launch bounds, or else the block that it must fit.
fn directives(entry: Entry, block: Option<u32>) -> String {
    match (entry.bounds, block) {
        (Some(LaunchBounds { max_block_threads, min_blocks_per_sm }), _) => {
            format!(".maxntid {max_block_threads}\n.minnctapersm {min_blocks_per_sm}")
        }
        (None, Some(threads)) => format!(".maxntid {threads}"),
        (None, None) => String::new(),
    }
}

fn key(entry: Entry, threads: Option<u32>) -> Key {
    (std::ptr::from_ref(entry.module).addr(), entry.name, entry.baseline, threads)
}

#[cfg(test)]
mod tests {
    use interwarp_gpu::__private::Module;

    use super::*;

    #[test]
    fn launch_bounds_reach_the_driver() {
        static MODULE: Module = Module { name: "kernels", baseline: "", sm90: "" };
        let free =
            Entry { module: &MODULE, name: "a", bounds: None, baseline: true, is_lean: false };
        let bounded = Entry { bounds: Some(LaunchBounds::new(96, 3)), ..free };
        assert_eq!([directives(free, None), directives(free, Some(8))], ["", ".maxntid 8"]);
        assert_eq!(directives(bounded, None), ".maxntid 96\n.minnctapersm 3");
    }
}
