//! Compiles `src/lib.rs` for the GPU.

fn main() {
    interwarp_build::build();
}
