//! The numbers that the benchmark's input is made of, on the host and in kernels.

/// A bijection that scatters small 32-bit numbers. peers/common.cuh has it too.
#[inline(always)]
pub fn scatter32(x: u32) -> u32 {
    let x = x.wrapping_mul(0x9E37_79B1);
    let x = (x ^ x >> 15).wrapping_mul(0x85EB_CA77);
    x ^ x >> 13
}

/// A bijection that scatters small 64-bit numbers. peers/common.cuh has it too.
#[inline(always)]
pub fn scatter64(x: u64) -> u64 {
    let x = x.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    x ^ x >> 32
}
