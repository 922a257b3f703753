//! Decides how the crate reaches the driver.
//!
//! - `cuda_backend`: either feature is on, so there is more than the simulator.
//! - `linked_driver`: cust links the driver. Otherwise it is opened at run time.
//! - `lazy_driver`: `INTERWARP_LAZY_DRIVER=1` asks for the symbols that cust would link.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=INTERWARP_LAZY_DRIVER");
    let has_cust = env::var_os("CARGO_FEATURE_CUDA").is_some();
    let is_dynamic = env::var_os("CARGO_FEATURE_DYNAMIC_LOADING").is_some();
    let is_lazy = env::var_os("INTERWARP_LAZY_DRIVER").is_some_and(|value| value == "1");
    for (name, is_set) in [
        ("cuda_backend", has_cust || is_dynamic),
        ("linked_driver", has_cust && !is_dynamic && !is_lazy),
        ("lazy_driver", has_cust && is_lazy),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_set {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
