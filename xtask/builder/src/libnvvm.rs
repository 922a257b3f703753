//! Compiles a [mended](crate::mend) module with the libnvvm that rust-cuda's back end uses.

use std::ffi::{CString, c_char, c_void};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use libloading::Library;

use crate::{Error, tool};

type Program = *mut c_void;
type Status = i32;
type Create = unsafe extern "C" fn(*mut Program) -> Status;
type Add = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> Status;
type Compile = unsafe extern "C" fn(Program, i32, *const *const c_char) -> Status;
type Measure = unsafe extern "C" fn(Program, *mut usize) -> Status;
type Fetch = unsafe extern "C" fn(Program, *mut u8) -> Status;

/// Turns `module`, the crate in `folder`, into PTX. `backend` is `librustc_codegen_nvvm.so`.
pub(crate) fn compile(
    backend: &Path,
    options: &[String],
    module: &str,
    folder: &Path,
) -> Result<String, Error> {
    let path = locate(backend, folder)?;
    let libdevice = path.with_file_name("../libdevice/libdevice.10.bc");
    let libdevice = fs::read(&libdevice).map_err(Error::io(libdevice))?;
    let failure = |cause: String| Error::compile(folder, format!("{}: {cause}", path.display()));
    // SAFETY: this is NVIDIA's libnvvm, which the compiler has just loaded too.
    let outcome = unsafe { call(&path, options, module, &libdevice) };
    outcome.map_err(|error| failure(error.to_string()))?.map_err(failure)
}

/// Asks the loader where the back end finds libnvvm.
fn locate(backend: &Path, folder: &Path) -> Result<PathBuf, Error> {
    let libraries = tool::run(Command::new("ldd").arg(backend), folder)?;
    let line = libraries.lines().find(|line| line.trim_start().starts_with("libnvvm.so"));
    let path = line.and_then(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0));
    let missing = || format!("`ldd` finds no libnvvm for {}:\n{libraries}", backend.display());
    let path = path.ok_or_else(|| Error::compile(folder, missing()))?;
    fs::canonicalize(path).map_err(Error::io(path))
}

/// The PTX, or else the compiler's log.
///
/// # Safety
///
/// `path` is libnvvm.
unsafe fn call(
    path: &Path,
    options: &[String],
    module: &str,
    libdevice: &[u8],
) -> Result<Result<String, String>, libloading::Error> {
    let options = Vec::from_iter(options.iter().flat_map(|option| CString::new(&**option)));
    let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    // SAFETY: the types are those of nvvm.h, and each buffer has the length that goes with it.
    unsafe {
        // It stays loaded, since another thread may be compiling for the other target.
        let library = Box::leak(Box::new(Library::new(path)?));
        let mut program = null_mut();
        library.get::<Create>(b"nvvmCreateProgram")?(&mut program);
        let add = library.get::<Add>(b"nvvmAddModuleToProgram")?;
        add(program, module.as_ptr(), module.len(), c"kernels".as_ptr());
        let add = library.get::<Add>(b"nvvmLazyAddModuleToProgram")?;
        add(program, libdevice.as_ptr(), libdevice.len(), c"libdevice".as_ptr());
        // It fails too if any call above did.
        let compile = library.get::<Compile>(b"nvvmCompileProgram")?;
        let is_ptx = compile(program, options.len() as i32, options.as_ptr()) == 0;

        let getter = if is_ptx { "nvvmGetCompiledResult" } else { "nvvmGetProgramLog" };
        let mut len = 0;
        library.get::<Measure>(format!("{getter}Size").as_bytes())?(program, &mut len);
        let mut text = vec![0; len];
        library.get::<Fetch>(getter.as_bytes())?(program, text.as_mut_ptr());
        library.get::<Create>(b"nvvmDestroyProgram")?(&mut program);
        let text = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
        Ok(if is_ptx { Ok(text) } else { Err(text) })
    }
}
