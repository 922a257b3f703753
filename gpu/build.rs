//! Declares the target features that only `rustc_codegen_nvvm` sets.

fn main() {
    println!(r#"cargo::rustc-check-cfg=cfg(target_feature, values("compute_50", "compute_90"))"#);
    println!("cargo::rerun-if-changed=build.rs");
}
