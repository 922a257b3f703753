//! DLPack's tensors, in and out of capsules.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use interwarp::ColumnType;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::device::{Result, type_error, value_error};

const CPU: i32 = 1;
pub const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    axes: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null stands for row-major order.
    strides: *const i64,
    byte_offset: u64,
}

/// A tensor with the means to free it, in one of DLPack's two layouts.
trait Managed: Sized {
    const NAME: &CStr;

    fn new(tensor: Tensor, context: *mut c_void) -> Self;
    fn context(&self) -> *mut c_void;
}

#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
}

#[repr(C)]
pub struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self { tensor, context, deleter: delete }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self { version: [1, 0], context, deleter: Some(delete), flags: 0, tensor }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }
}

/// An array that a capsule describes. Its memory lasts while that capsule does.
pub struct Array {
    pub address: usize,
    /// The GPU that has it, unless the host does.
    pub ordinal: Option<u32>,
    pub column_type: ColumnType,
    pub size: usize,
    /// Each length, and each stride in bytes.
    pub axes: Vec<(usize, isize)>,
}

impl Array {
    /// Reads a capsule, and leaves it unused, so that dropping it frees the tensor.
    pub fn read(capsule: &Bound<'_, PyCapsule>) -> Result<Self> {
        // SAFETY: a capsule of either name holds that layout, whose version comes first in all versions.
        let tensor = unsafe {
            if capsule.is_valid_checked(Some(Versioned::NAME)) {
                let managed =
                    capsule.pointer_checked(Some(Versioned::NAME))?.cast::<Versioned>().as_ptr();
                if (*managed).version[0] != 1 {
                    return Err(type_error(format!(
                        "it has version {} of DLPack",
                        (*managed).version[0]
                    )));
                }
                &(*managed).tensor
            } else {
                &(*capsule.pointer_checked(Some(Unversioned::NAME))?.cast::<Unversioned>().as_ptr())
                    .tensor
            }
        };
        let size = usize::from(tensor.bits / 8);
        let column_type = match (tensor.code, tensor.bits, tensor.lanes) {
            (0, 8 | 16 | 32 | 64, 1) => ColumnType::Signed(size),
            (1, 8 | 16 | 32 | 64, 1) => ColumnType::Unsigned(size),
            (2, 16 | 32 | 64, 1) => ColumnType::Float(size),
            (4, 16, 1) => ColumnType::BFloat16,
            (6, 8, 1) => ColumnType::Bool,
            _ => {
                return Err(type_error(
                    "its elements are not bools, integers or floats of 8 to 64 bits".into(),
                ));
            }
        };
        let ordinal = match tensor.device {
            [CPU | PINNED, _] => None,
            [CUDA | MANAGED, ordinal] => Some(ordinal as u32),
            _ => return Err(value_error("it is neither on the host nor on an NVIDIA GPU".into())),
        };
        let (mut axes, mut packed) = (Vec::new(), 1isize);
        for axis in (0..tensor.axes.max(0) as usize).rev() {
            // SAFETY: both arrays have a number for each axis.
            let (len, stride) = unsafe {
                (
                    *tensor.shape.add(axis),
                    if tensor.strides.is_null() {
                        packed
                    } else {
                        *tensor.strides.add(axis) as isize
                    },
                )
            };
            axes.insert(0, (len as usize, stride.wrapping_mul(size as isize)));
            let more =
                packed.checked_mul(len as isize).filter(|&all| (0..isize::MAX / 8).contains(&all));
            packed = more.ok_or_else(|| value_error("it has too many elements".into()))?;
        }
        if tensor.data.is_null() && packed != 0 {
            return Err(value_error("it has elements, but no memory".into()));
        }
        let address = tensor.data.expose_provenance() + tensor.byte_offset as usize;
        Ok(Self { address, ordinal, column_type, size, axes })
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|&(len, _)| len).product()
    }

    /// Whether its elements are aligned, and lie end to end in row-major order.
    pub fn is_packed(&self) -> bool {
        let next = |stride: isize, &(len, own): &(usize, isize)| {
            (len == 1 || own == stride).then_some(stride * len as isize)
        };
        self.address.is_multiple_of(self.size)
            && self.axes.iter().rev().try_fold(self.size as isize, next).is_some()
    }

    /// How many bytes before the first element its memory starts, and the size of that. It is not empty.
    pub fn extent(&self) -> (usize, usize) {
        let reaches = || self.axes.iter().map(|&(len, stride)| (len as isize - 1) * stride);
        let before = reaches().map(|reach| reach.min(0).unsigned_abs()).sum();
        (before, reaches().map(isize::unsigned_abs).sum::<usize>() + self.size)
    }
}

/// A capsule that frees another library's tensor when it is dropped.
///
/// # Safety
///
/// The caller owns the tensor.
pub unsafe fn own(py: Python<'_>, managed: NonNull<Versioned>) -> Result<Bound<'_, PyCapsule>> {
    unsafe extern "C" fn free(capsule: *mut ffi::PyObject) {
        // SAFETY: no consumer gets the capsule, so it still has its name and its tensor.
        unsafe {
            let managed =
                ffi::PyCapsule_GetPointer(capsule, Versioned::NAME.as_ptr()).cast::<Versioned>();
            (*managed).deleter.inspect(|delete| delete(managed));
        }
    }
    // SAFETY: the pointer stays valid until the destructor deletes it.
    Ok(unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, managed.cast(), Versioned::NAME, Some(free))
    }?)
}

/// What an exported tensor points to.
struct Context {
    shape: Vec<i64>,
    strides: Vec<i64>,
    release: Box<dyn FnOnce() + Send>,
    /// A weak reference to it tells whether the tensor has been deleted.
    life: Arc<()>,
}

/// # Safety
///
/// It comes from [`wrap`], and nothing uses it afterwards.
unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `wrap` has boxed both.
    let context = unsafe { Box::from_raw(Box::from_raw(managed).context().cast::<Context>()) };
    (context.release)();
}

/// # Safety
///
/// Python calls it, on a capsule from [`wrap`].
unsafe extern "C" fn delete_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer that takes the tensor renames the capsule.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

fn wrap<M: Managed>(
    py: Python<'_>,
    tensor: Tensor,
    context: Box<Context>,
) -> Result<Bound<'_, PyCapsule>> {
    let managed = NonNull::from(Box::leak(Box::new(M::new(tensor, Box::into_raw(context).cast()))));
    // SAFETY: the pointer stays valid until the consumer or the destructor deletes it.
    Ok(unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            py,
            managed.cast(),
            M::NAME,
            Some(delete_unused::<M>),
        )
    }?)
}

/// A capsule of packed elements. Its consumer calls `release` when it has done with them, on any thread.
pub fn export<'py>(
    py: Python<'py>,
    (address, ordinal): (usize, Option<u32>),
    column_type: ColumnType,
    shape: Vec<i64>,
    is_versioned: bool,
    release: Box<dyn FnOnce() + Send>,
) -> Result<Bound<'py, PyCapsule>> {
    let (code, size) = match column_type {
        ColumnType::Signed(size @ ..=8) => (0, size),
        ColumnType::Unsigned(size @ ..=8) => (1, size),
        ColumnType::Float(size) => (2, size),
        ColumnType::BFloat16 => (4, 2),
        ColumnType::Bool => (6, 1),
        other => {
            return Err(type_error(format!("an array cannot hold values of the type {other}")));
        }
    };
    let strides = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
    let context = Box::new(Context { shape, strides, release, life: Arc::default() });
    let tensor = Tensor {
        data: std::ptr::with_exposed_provenance_mut(address),
        device: ordinal.map_or([CPU, 0], |ordinal| [CUDA, ordinal as i32]),
        axes: context.shape.len() as i32,
        code,
        bits: 8 * size as u8,
        lanes: 1,
        shape: context.shape.as_ptr(),
        strides: context.strides.as_ptr(),
        byte_offset: 0,
    };
    if is_versioned {
        wrap::<Versioned>(py, tensor, context)
    } else {
        wrap::<Unversioned>(py, tensor, context)
    }
}

/// Gives the tensor in `capsule` to `consume`. One that fails may or may not have deleted it:
/// PyTorch does only if it had got as far as making its own tensor. If not, this deletes it.
///
/// # Safety
///
/// The capsule comes from [`export`], and nobody has used it. If `consume` fails, it keeps no pointer.
pub unsafe fn hand_over(
    capsule: Bound<'_, PyCapsule>,
    consume: impl FnOnce(*mut Versioned) -> Result<()>,
) -> Result<()> {
    let managed = capsule.pointer_checked(Some(Versioned::NAME))?.cast::<Versioned>().as_ptr();
    // SAFETY: `wrap` has boxed both.
    let life = Arc::downgrade(unsafe { &(*(*managed).context.cast::<Context>()).life });
    // SAFETY: it is a capsule, and the GIL is held.
    unsafe { ffi::PyCapsule_SetDestructor(capsule.as_ptr(), None) };
    let outcome = consume(managed);
    if outcome.is_err() && life.strong_count() != 0 {
        // SAFETY: it is still there, and nothing else will use it.
        unsafe { delete(managed) };
    }
    outcome
}
