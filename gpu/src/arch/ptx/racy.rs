//! Accesses that are meant as plain ones, but stay defined in a race: each part of the value is
//! relaxed. The parts are as wide as the value's alignment allows, up to 16 bytes.

use core::arch::asm;

use bytemuck::Pod;

use super::memory::shared_address;
use crate::arch::Space;

/// Runs the instruction for a part's width, in a state space.
macro_rules! in_space {
    ($space:expr, $at:expr, $shared:literal, $global:literal, $($operands:tt)*) => {
        match $space {
            Space::Shared => {
                asm!($shared, $($operands)*, at = in(reg32) shared_address($at), options(nostack))
            }
            Space::Global => asm!($global, $($operands)*, at = in(reg64) $at, options(nostack)),
        }
    };
}

#[inline(always)]
pub unsafe fn read_racy<T: Pod>(at: *const T, space: Space) -> T {
    let (mut value, width) = (T::zeroed(), align_of::<T>().min(16));
    for part in 0..size_of::<T>() / width {
        // SAFETY: the caller vouches for the address. Both sides are aligned for the part.
        unsafe {
            let (at, to) = (at.byte_add(part * width), (&raw mut value).byte_add(part * width));
            let (word, low, high): (u32, u64, u64);
            match width {
                1 => {
                    in_space!(space, at, "ld.relaxed.cta.shared.u8 {}, [{at}];",
                        "ld.relaxed.gpu.global.u8 {}, [{at}];", out(reg32) word);
                    to.cast::<u8>().write(word as u8);
                }
                2 => {
                    in_space!(space, at, "ld.relaxed.cta.shared.u16 {}, [{at}];",
                        "ld.relaxed.gpu.global.u16 {}, [{at}];", out(reg32) word);
                    to.cast::<u16>().write(word as u16);
                }
                4 => {
                    in_space!(space, at, "ld.relaxed.cta.shared.b32 {}, [{at}];",
                        "ld.relaxed.gpu.global.b32 {}, [{at}];", out(reg32) word);
                    to.cast::<u32>().write(word);
                }
                8 => {
                    in_space!(space, at, "ld.relaxed.cta.shared.b64 {}, [{at}];",
                        "ld.relaxed.gpu.global.b64 {}, [{at}];", out(reg64) low);
                    to.cast::<u64>().write(low);
                }
                _ => {
                    in_space!(space, at, "ld.relaxed.cta.shared.v2.b64 {{{}, {}}}, [{at}];",
                        "ld.relaxed.gpu.global.v2.b64 {{{}, {}}}, [{at}];",
                        out(reg64) low, out(reg64) high);
                    to.cast::<[u64; 2]>().write([low, high]);
                }
            }
        }
    }
    value
}

#[inline(always)]
pub unsafe fn write_racy<T: Pod>(at: *mut T, value: T, space: Space) {
    let width = align_of::<T>().min(16);
    for part in 0..size_of::<T>() / width {
        // SAFETY: the caller vouches for the address. Both sides are aligned for the part.
        unsafe {
            let (at, from) = (at.byte_add(part * width), (&raw const value).byte_add(part * width));
            match width {
                1 => in_space!(space, at, "st.relaxed.cta.shared.u8 [{at}], {};",
                    "st.relaxed.gpu.global.u8 [{at}], {};",
                    in(reg32) u32::from(from.cast::<u8>().read())),
                2 => in_space!(space, at, "st.relaxed.cta.shared.u16 [{at}], {};",
                    "st.relaxed.gpu.global.u16 [{at}], {};",
                    in(reg32) u32::from(from.cast::<u16>().read())),
                4 => in_space!(space, at, "st.relaxed.cta.shared.b32 [{at}], {};",
                    "st.relaxed.gpu.global.b32 [{at}], {};", in(reg32) from.cast::<u32>().read()),
                8 => in_space!(space, at, "st.relaxed.cta.shared.b64 [{at}], {};",
                    "st.relaxed.gpu.global.b64 [{at}], {};", in(reg64) from.cast::<u64>().read()),
                _ => {
                    let [low, high] = from.cast::<[u64; 2]>().read();
                    in_space!(space, at, "st.relaxed.cta.shared.v2.b64 [{at}], {{{}, {}}};",
                        "st.relaxed.gpu.global.v2.b64 [{at}], {{{}, {}}};",
                        in(reg64) low, in(reg64) high);
                }
            }
        }
    }
}
