//! Ends a launch that has gone wrong, and tells the host where.
//!
//! With `-Cpanic=abort`, each place that can fail calls `interwarp_fail`, and `interwarp-build`
//! turns that call into a branch. With `immediate-abort` it only traps.
//!
//! The host puts the address of a record in pinned memory, and a number for the kernel, into
//! `interwarp_failure`. Pinned memory is all that it can read after a trap. The first thread to
//! fail fills the record, whose layout is that of `Record` in the host's `cuda/failure.rs`.

use core::panic::{Location, PanicInfo};

#[cfg(panic = "abort")]
core::arch::global_asm!(
    r#"
.visible .global .align 8 .u64 interwarp_failure[3];
.func interwarp_fail(.reg .b64 fail_file, .reg .b64 fail_message, .reg .b64 fail_sizes) .noreturn
{{
.reg .pred no;
.reg .b64 record, to, from, wide;
.reg .b32 count, a, b, c, d;
ld.global.u64 record, [interwarp_failure];
setp.eq.u64 no, record, 0;
@no trap;
atom.global.exch.b32 a, [interwarp_failure + 16], 1;
setp.ne.u32 no, a, 0;
@no bra LATE;
atom.exch.b32 a, [record], 1;
setp.ne.u32 no, a, 0;
@no bra LATE;
mov.u32 a, %ctaid.x; mov.u32 b, %ctaid.y; mov.u32 c, %ctaid.z; cvt.u32.u64 d, fail_sizes;
st.v4.u32 [record + 16], {{a, b, c, d}};
mov.u32 a, %tid.x; mov.u32 b, %tid.y; mov.u32 c, %tid.z; shr.u64 wide, fail_sizes, 32; cvt.u32.u64 d, wide;
st.v4.u32 [record + 32], {{a, b, c, d}};
add.u64 to, record, 48;
mov.u64 from, fail_file;
and.b32 count, d, 0xFFFF;
shr.u32 d, d, 16;
COPY:
.pragma "nounroll";
setp.eq.u32 no, count, 0;
@no bra COPIED;
ld.u8 a, [from];
st.u8 [to], a;
add.u64 from, from, 1; add.u64 to, to, 1; sub.u32 count, count, 1;
bra COPY;
COPIED:
mov.u64 from, fail_message; mov.u32 count, d; mov.u32 d, 0;
setp.ne.u32 no, count, 0;
@no bra COPY;
ld.global.u64 wide, [interwarp_failure + 8];
fence.sc.sys;
st.volatile.u64 [record + 8], wide;
fence.sc.sys;
trap;
LATE:
mov.u32 count, 1000;
SLEEP:
.pragma "nounroll";
nanosleep.u32 1000000;
sub.u32 count, count, 1;
setp.ne.u32 no, count, 0;
@no bra SLEEP;
trap;
}}"#
);

#[inline(always)]
#[cfg_attr(not(panic = "abort"), allow(unused_variables))]
fn fail(message: &str, site: &Location<'_>) -> ! {
    #[cfg(not(panic = "abort"))]
    panic!();
    #[cfg(panic = "abort")]
    {
        // A long path keeps its end, and a long message its start.
        let (file, message) = (site.file().as_bytes(), message.as_bytes());
        let [file_len, message_len] = [file.len(), message.len()].map(|len| len.min(488));
        let sizes = u64::from(site.line()) | (file_len as u64) << 32 | (message_len as u64) << 48;
        // SAFETY: the texts are this long, and the function never returns.
        unsafe {
            core::arch::asm!(
                "call interwarp_fail, ({}, {}, {}); exit;",
                in(reg64) file.as_ptr().add(file.len() - file_len),
                in(reg64) message.as_ptr(),
                in(reg64) sizes,
                options(noreturn, nostack),
            )
        }
    }
}

/// The body of the panic handler. A message with arguments is left out, so that no kernel pays for
/// formatting it.
#[inline(always)]
pub fn on_panic(info: &PanicInfo<'_>) -> ! {
    fail(info.message().as_str().unwrap_or(""), info.location().unwrap_or(Location::caller()))
}

/// Ends the launch because of a caller's mistake.
#[inline(always)]
#[track_caller]
pub fn trap(reason: &'static str) -> ! {
    fail(reason, Location::caller())
}

#[inline(always)]
#[track_caller]
pub fn out_of_bounds(_index: usize, _len: usize) -> ! {
    trap("index out of bounds")
}
