//! The kernel of `kmers`. It is built twice: for the GPU by `build.rs`, and for
//! the CPU, where the program in `src/bin/kmers` launches it.

#![no_std]

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::MapView;
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, View, grid, kernel};

interwarp_gpu::kernel_module!(env!("OUT_DIR"));

/// How many consecutive windows a thread takes at a time.
pub const RUN: usize = 32;

/// Counts each window of `k` letters that holds only A, C, G and T.
///
/// `owners` maps a k-mer, at two bits a letter, to the start of one window that
/// holds it, and that element of `counts` gets its count. Both start empty.
/// `k` is 1 to 32, and `letters` is shorter than 2^32.
#[kernel]
pub fn count_kmers(
    letters: View<'_, u8>,
    k: usize,
    owners: MapView<'_, u64, u32>,
    counts: AtomicView<'_, u32>,
) {
    for first in grid::indices(counts.len().div_ceil(RUN)).map(|run| run * RUN) {
        let (mut kmer, mut bases) = (0, 0);
        for position in first..letters.len().min(first + RUN + k - 1) {
            (kmer, bases) = match code(letters.get(position)) {
                Some(code) => ((kmer << 2 | code) & u64::MAX >> (64 - 2 * k), bases + 1),
                None => (0, 0),
            };
            if bases >= k {
                tally(kmer, (position + 1 - k) as u32, owners, counts);
            }
        }
    }
}

fn code(letter: u8) -> Option<u64> {
    match letter.to_ascii_uppercase() {
        b'A' => Some(0),
        b'C' => Some(1),
        b'G' => Some(2),
        b'T' => Some(3),
        _ => None,
    }
}

fn tally(kmer: u64, start: u32, owners: MapView<'_, u64, u32>, counts: AtomicView<'_, u32>) {
    // One lane acts for all that hold this k-mer, which eases repeats and a small `k`.
    let alike = Lanes::converged(kmer);
    if alike.rank() == 0 {
        let owner = owners.get(kmer).or_else(|| {
            let is_new = owners.insert(kmer, start).expect("the map has room for every k-mer");
            if is_new { Some(start) } else { owners.get(kmer) }
        });
        let owner = owner.expect("a key that is there has a value");
        counts.at(owner as usize).fetch_add(alike.count(), Relaxed, Device);
    }
}
