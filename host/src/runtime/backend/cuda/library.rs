//! The driver's library, opened on first use. So a program starts, and can say what is wrong,
//! on a machine with no driver.

use std::sync::LazyLock;

use libloading::Library;

use crate::runtime::error::DRIVER_LIBRARY;

/// The status of every call when there is no driver, or only the toolkit's stub.
pub(super) const STUB_LIBRARY: u32 = 34;
/// The status of a function that this driver lacks.
const NOT_SUPPORTED: u32 = 801;

static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| open().ok());

#[cfg(not(windows))]
fn open() -> Result<Library, libloading::Error> {
    // SAFETY: the driver's initialisers have no preconditions.
    unsafe { Library::new(DRIVER_LIBRARY) }
}

/// The driver installs its library in System32, so no other folder is searched.
#[cfg(windows)]
fn open() -> Result<Library, libloading::Error> {
    use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
    // SAFETY: the driver's initialisers have no preconditions.
    unsafe { Library::load_with_flags(DRIVER_LIBRARY, LOAD_LIBRARY_SEARCH_SYSTEM32) }
        .map(Into::into)
}

/// The address of a function, or the status that a call of it should give.
/// The library is never closed, so the address stays valid.
pub(super) fn find(name: &str) -> Result<*const (), u32> {
    let driver = DRIVER.as_ref().ok_or(STUB_LIBRARY)?;
    // SAFETY: every symbol is an address.
    let symbol = unsafe { driver.get::<*const ()>(name.as_bytes()) };
    symbol.map(|address| *address).map_err(|_| NOT_SUPPORTED)
}
