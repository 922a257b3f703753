//! Turns `INTERWARP_LAZY_DRIVER=1` into `cfg(lazy_driver)`.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(lazy_driver)");
    println!("cargo::rerun-if-env-changed=INTERWARP_LAZY_DRIVER");
    if std::env::var_os("INTERWARP_LAZY_DRIVER").is_some_and(|value| value == "1") {
        println!("cargo::rustc-cfg=lazy_driver");
    }
}
