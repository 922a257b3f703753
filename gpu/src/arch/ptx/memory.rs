//! Plain accesses.

use core::arch::asm;
use core::mem::{MaybeUninit, transmute_copy};

#[inline(always)]
pub unsafe fn read<T: Copy>(at: *const T) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { at.read() }
}

#[inline(always)]
pub unsafe fn write<T: Copy>(at: *mut T, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { at.write(value) }
}

/// The address within shared memory. As a difference, unlike with `cvta.to`, the
/// compiler can work it out in 32 bits, which saves four instructions an access.
#[inline(always)]
pub(super) fn shared_address<T>(at: *const T) -> u32 {
    let window: u64;
    // SAFETY: this is arithmetic on an address.
    unsafe { asm!("cvta.shared.u64 {}, 0;", out(reg64) window, options(pure, nomem, nostack)) };
    (at as usize as u32).wrapping_sub(window as u32)
}

/// Reads shared memory. The compilers would make it a generic load, which is slower.
#[inline(always)]
pub unsafe fn read_shared<T: Copy>(at: *const T) -> T {
    let address = shared_address(at);
    // SAFETY: the caller vouches for the address, and each arm reads exactly one `T`.
    unsafe {
        match (size_of::<T>(), align_of::<T>()) {
            (4, 4) => {
                let word: u32;
                asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) address, options(nostack));
                transmute_copy(&word)
            }
            (8, 8) => {
                let word: u64;
                asm!("ld.shared.b64 {}, [{}];", out(reg64) word, in(reg32) address, options(nostack));
                transmute_copy(&word)
            }
            (16, 16) => {
                let (low, high): (u64, u64);
                asm!("ld.shared.v2.b64 {{{}, {}}}, [{}];", out(reg64) low, out(reg64) high,
                    in(reg32) address, options(nostack));
                transmute_copy(&[low, high])
            }
            _ => at.read(),
        }
    }
}

/// Writes shared memory. `T` has no padding.
#[inline(always)]
pub unsafe fn write_shared<T: Copy>(at: *mut T, value: T) {
    let address = shared_address(at);
    // SAFETY: the caller vouches for the address, and each arm writes exactly one `T`.
    unsafe {
        match (size_of::<T>(), align_of::<T>()) {
            (4, 4) => asm!("st.shared.b32 [{}], {};", in(reg32) address,
                in(reg32) transmute_copy::<T, u32>(&value), options(nostack)),
            (8, 8) => asm!("st.shared.b64 [{}], {};", in(reg32) address,
                in(reg64) transmute_copy::<T, u64>(&value), options(nostack)),
            (16, 16) => {
                let [low, high]: [u64; 2] = transmute_copy(&value);
                asm!("st.shared.v2.b64 [{}], {{{}, {}}};", in(reg32) address,
                    in(reg64) low, in(reg64) high, options(nostack));
            }
            _ => at.write(value),
        }
    }
}

/// Reads global memory that nobody writes during the launch.
#[inline(always)]
pub unsafe fn read_constant<T: Copy>(at: *const T) -> T {
    // SAFETY: the caller vouches for the address, and each arm reads exactly one `T`.
    unsafe {
        match (size_of::<T>(), align_of::<T>()) {
            (4, 4) => {
                let word: u32;
                asm!("ld.global.nc.b32 {}, [{}];", out(reg32) word, in(reg64) at,
                    options(pure, readonly, nostack));
                transmute_copy(&word)
            }
            (8, 8) => {
                let word: u64;
                asm!("ld.global.nc.b64 {}, [{}];", out(reg64) word, in(reg64) at,
                    options(pure, readonly, nostack));
                transmute_copy(&word)
            }
            (16, 16) => {
                let (a, b, c, d): (u32, u32, u32, u32);
                asm!("ld.global.nc.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) at,
                    options(pure, readonly, nostack));
                transmute_copy(&[a, b, c, d])
            }
            _ => at.read(),
        }
    }
}

/// Does a [`read_constant`] of memory that is the first to leave the caches.
///
/// # Safety
///
/// The address is aligned, and lies in a view.
#[inline(always)]
pub unsafe fn read_once<T: Copy>(at: *const T) -> T {
    // SAFETY: the caller vouches for the address, and each arm reads exactly one `T`.
    unsafe {
        match (size_of::<T>(), align_of::<T>()) {
            (4, 4) => {
                let word: u32;
                asm!("ld.global.cs.nc.b32 {}, [{}];", out(reg32) word, in(reg64) at,
                    options(pure, readonly, nostack));
                transmute_copy(&word)
            }
            (8, 8) => {
                let word: u64;
                asm!("ld.global.cs.nc.b64 {}, [{}];", out(reg64) word, in(reg64) at,
                    options(pure, readonly, nostack));
                transmute_copy(&word)
            }
            _ => read_constant(at),
        }
    }
}

/// Copies bytes that may include padding.
///
/// # Safety
///
/// Both ranges are this long and lie apart, and no other thread uses them meanwhile, except to read the first.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for both ranges, and the test for their alignment.
    unsafe {
        if (from as usize | to as usize | bytes).is_multiple_of(4) {
            for offset in (0..bytes).step_by(4) {
                let word = from.add(offset).cast::<MaybeUninit<u32>>().read();
                to.add(offset).cast::<MaybeUninit<u32>>().write(word);
            }
        } else {
            from.copy_to_nonoverlapping(to, bytes);
        }
    }
}

/// The start of a shared array. Only the simulator has more to do here.
#[inline(always)]
pub fn shared_anchor(address: *mut u8) -> *mut u8 {
    address
}

core::arch::global_asm!(".extern .shared .align 16 .b8 interwarp_dynamic[];");

/// The start and the size of the shared memory that the launch asked for.
#[inline(always)]
pub fn dynamic_shared() -> (*mut u8, usize) {
    let (start, bytes): (*mut u8, u32);
    // SAFETY: it takes an address, and reads a register that is constant for the launch.
    unsafe {
        asm!("cvta.shared.u64 {}, interwarp_dynamic; mov.u32 {}, %dynamic_smem_size;",
            out(reg64) start, out(reg32) bytes, options(pure, nomem, nostack));
    }
    (start, bytes as usize)
}

core::arch::global_asm!(".shared .align 4 .b8 interwarp_block_word[4];");

#[inline(always)]
fn block_word_address() -> u32 {
    let address: u32;
    // SAFETY: it only takes an address.
    unsafe {
        asm!("mov.b32 {}, interwarp_block_word;", out(reg32) address, options(pure, nomem, nostack))
    };
    address
}

/// Reads a word of shared memory that starts as garbage.
#[inline(always)]
pub fn block_word() -> u32 {
    let value;
    // SAFETY: the word exists, and is reached only here and below.
    unsafe {
        asm!("ld.shared.b32 {}, [{}];", out(reg32) value, in(reg32) block_word_address(), options(nostack))
    };
    value
}

/// Writes the word that [`block_word`] reads. Barriers must part this from the reads.
#[inline(always)]
pub fn set_block_word(value: u32) {
    // SAFETY: as above.
    unsafe {
        asm!("st.shared.b32 [{}], {};", in(reg32) block_word_address(), in(reg32) value, options(nostack))
    }
}

/// Starts to bring a word of global memory into the L2 cache. Any address will do.
#[inline(always)]
pub fn prefetch(at: *const u64) {
    // SAFETY: it changes no memory, and never faults.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) at, options(nostack)) };
}

/// A relaxed store that is atomic for the host too.
///
/// # Safety
///
/// `at` is an aligned word of pinned memory, which is only accessed atomically.
#[inline(always)]
pub unsafe fn store_for_host(at: *mut u64, value: u64) {
    // SAFETY: the caller vouches for the word.
    unsafe {
        asm!("st.relaxed.sys.global.u64 [{}], {};", in(reg64) at, in(reg64) value, options(nostack))
    };
}
