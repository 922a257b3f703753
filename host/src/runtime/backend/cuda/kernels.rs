//! Loads each kernel on its first use, and remembers its occupancy.
//!
//! The driver takes up to a second to compile a kernel. Only the threads that need that same
//! kernel wait for it: no shared lock is held across a call of the driver.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::hash::Hash;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use interwarp_gpu::__private::LaunchBounds;

use super::driver::{self, Handle, call, status};
use super::failure::{self, FailureRecord};
use super::ptx;
use crate::runtime::backend::Entry;
use crate::runtime::lock::lock;
use crate::runtime::{Error, Result};

const CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const CU_JIT_GENERATE_LINE_INFO: u32 = 13;
const CU_LIMIT_STACK_SIZE: u32 = 0;

/// The stack of a thread that prints. The driver cannot tell how deep formatting goes.
const PRINTING_STACK_BYTES: usize = 6 << 10;

#[derive(Clone, Copy)]
pub(super) struct Loaded {
    pub function: Handle,
    /// The shared memory that it declares.
    pub static_bytes: u32,
}

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Loaded {}

/// The module's address, the entry's name, whether it is the baseline, and the block size.
type Key = (usize, &'static str, bool, Option<u32>);

/// Answers that never change once they are known.
struct Known<K, V>(RwLock<HashMap<K, V>>);

impl<K, V> Default for Known<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V: Copy> Known<K, V> {
    fn get(&self, key: &K) -> Option<V> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).copied()
    }

    /// Two threads may both run `find`, and get the same answer.
    fn get_or_find(&self, key: K, find: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        let value = find()?;
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key, value);
        Ok(value)
    }
}

/// Every method needs the context to be current.
#[derive(Default)]
pub(super) struct Kernels {
    max_shared_bytes: u32,
    modules: Mutex<Vec<Handle>>,
    libraries: Mutex<Vec<Handle>>,
    failures: FailureRecord,
    /// Without a block size: as compiled for any. The inner lock is held while it is compiled.
    functions: Mutex<HashMap<Key, Arc<Mutex<Option<Loaded>>>>>,
    fitted: Known<Key, Loaded>,
    /// Blocks for each multiprocessor, by function, block size and dynamic shared memory.
    occupancy: Known<(Handle, u32, u32), u32>,
}

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for Kernels {}
// SAFETY: the same, and every field that changes has a lock.
unsafe impl Sync for Kernels {}

impl Kernels {
    pub fn new(max_shared_bytes: u32) -> Self {
        Self { max_shared_bytes, ..Self::default() }
    }

    pub fn get(&self, entry: Entry, threads: u32) -> Result<Loaded> {
        self.fitted.get_or_find(key(entry, Some(threads)), || {
            let loaded = self.compiled(entry, first_bound(entry))?;
            if entry.is_lean || entry.bounds.is_some() || self.fit(loaded, threads, 0)? > 0 {
                return Ok(loaded);
            }
            // It takes too many registers for this block, so compile it to take fewer.
            self.compiled(entry, Some(threads))
        })
    }

    /// It makes no call of the driver, and so needs no context.
    pub fn known_blocks_per_sm(&self, entry: Entry, threads: u32, bytes: u32) -> Option<u32> {
        let loaded = self.fitted.get(&key(entry, Some(threads)))?;
        self.occupancy.get(&(loaded.function, threads, bytes))
    }

    pub fn blocks_per_sm(&self, entry: Entry, threads: u32, shared_bytes: u32) -> Result<u32> {
        let loaded = self.get(entry, threads)?;
        self.fit(loaded, threads, shared_bytes)
    }

    fn fit(&self, loaded: Loaded, threads: u32, bytes: u32) -> Result<u32> {
        let (function, room) = (loaded.function, self.max_shared_bytes - loaded.static_bytes);
        if bytes > room {
            return Ok(0);
        }
        self.occupancy.get_or_find((function, threads, bytes), || {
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
            Ok(blocks as u32)
        })
    }

    fn compiled(&self, entry: Entry, bound: Option<u32>) -> Result<Loaded> {
        let slot = Arc::clone(lock(&self.functions).entry(key(entry, bound)).or_default());
        let mut slot = lock(&slot);
        if let Some(loaded) = *slot {
            return Ok(loaded);
        }
        let (function, mut bytes) = (self.load(entry, bound)?, 0);
        // SAFETY: the function is loaded, and the result has a place.
        unsafe {
            call!(cuFuncGetAttribute(&mut bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?
        };
        Ok(*slot.insert(Loaded { function, static_bytes: bytes as u32 }))
    }

    fn load(&self, entry: Entry, bound: Option<u32>) -> Result<Handle> {
        let failure = |reason| Error::Ptx { kernel: entry.name, reason };
        let text = ptx::text(entry, &directives(entry, bound)).map_err(failure)?;
        let version = ptx::version(&text).unwrap_or_default().to_owned();
        let can_report = text.contains(&*failure::SYMBOL.to_string_lossy());
        let has_lines = text.contains("\t.loc");
        if text.contains("vprintf") {
            enlarge_stacks()?;
        }
        let c_string =
            |text: String| CString::new(text).map_err(|error| failure(error.to_string()));
        let (text, name) = (c_string(text)?, c_string(entry.name.to_owned())?);

        let module = match (!has_lines).then(|| self.load_library(&text)).flatten() {
            Some(module) => module,
            None => self.load_module(entry, &text, &version, has_lines)?,
        };
        if can_report {
            self.failures.connect(module, entry.name)?;
        }
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the name ends in NUL.
        unsafe { call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))? };
        Ok(function)
    }

    /// Loads PTX by the call with which threads can compile side by side. It gives `None` if the
    /// driver is too old for that, or on any failure, whose cause [`Self::load_module`] then tells.
    fn load_library(&self, text: &CStr) -> Option<Handle> {
        let (mut library, mut module, none) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the text ends in NUL, there are no options, and each result has a place.
        unsafe {
            let image = text.as_ptr().cast();
            call!(cuLibraryLoadData(&mut library, image, null_mut(), none, 0, null_mut(), none, 0))
                .ok()?;
            lock(&self.libraries).push(library);
            call!(cuLibraryGetModule(&mut module, library)).ok().map(|()| module)
        }
    }

    /// Loads PTX of this `version`. The driver compiles one module at a time.
    fn load_module(
        &self,
        entry: Entry,
        text: &CStr,
        version: &str,
        has_lines: bool,
    ) -> Result<Handle> {
        let failure = |reason| Error::Ptx { kernel: entry.name, reason };
        let mut log = [0u8; 4096];
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_GENERATE_LINE_INFO,
        ];
        let mut values: [*mut c_void; 3] =
            [log.as_mut_ptr().cast(), (log.len() - 1) as _, usize::from(has_lines) as _];
        let mut module = null_mut();
        // SAFETY: the text ends in NUL, and the options describe `log`.
        let code = unsafe {
            status!(cuModuleLoadDataEx(
                &mut module,
                text.as_ptr().cast(),
                3,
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
        lock(&self.modules).push(module);
        Ok(module)
    }

    /// No queued work uses the kernels.
    pub unsafe fn unload(&self) {
        for module in lock(&self.modules).drain(..) {
            // SAFETY: it is loaded, and the caller vouches that it is idle.
            unsafe { status!(cuModuleUnload(module)) };
        }
        for library in lock(&self.libraries).drain(..) {
            // SAFETY: as above.
            unsafe { status!(cuLibraryUnload(library)) };
        }
        // SAFETY: as above.
        unsafe { self.failures.free() };
    }
}

fn enlarge_stacks() -> Result<()> {
    let mut bytes = 0;
    // SAFETY: the result has a place.
    unsafe {
        call!(cuCtxGetLimit(&mut bytes, CU_LIMIT_STACK_SIZE))?;
        if bytes < PRINTING_STACK_BYTES {
            call!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, PRINTING_STACK_BYTES))?;
        }
    }
    Ok(())
}

/// The block for which a kernel is compiled at first. With none it may take any registers.
fn first_bound(entry: Entry) -> Option<u32> {
    (entry.is_lean && entry.bounds.is_none()).then_some(1024)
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
