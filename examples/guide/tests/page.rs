//! Fails when docs/kernels-guide.md and this project drift apart.

use std::process::Command;

const PAGE: &str = include_str!("../../../docs/kernels-guide.md");

/// The page's code blocks in one language.
fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = PAGE.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_rust_blocks_are_the_files() {
    let files = [
        include_str!("../build.rs"),
        include_str!("../src/lib.rs"),
        include_str!("../src/main.rs"),
        include_str!("simulator.rs"),
    ];
    assert_eq!(blocks("rust").len(), files.len());
    for (block, file) in blocks("rust").into_iter().zip(files) {
        assert_eq!(block, file);
    }
}

#[test]
fn the_first_toml_block_is_in_the_manifest() {
    let tables = blocks("toml")[0].replace("../interwarp/", "../../");
    assert!(include_str!("../Cargo.toml").contains(&tables), "Cargo.toml lacks:\n{tables}");
}

#[test]
fn the_program_prints_what_the_page_shows() {
    let output = Command::new(env!("CARGO_BIN_EXE_collatz")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), blocks("text")[0]);
}
