//! Turns the static library from rustc's own back end into PTX, with LLVM's tools.
//!
//! These are the steps of rustc's `llvm-bitcode-linker`, with two changes. The code is
//! [mended](crate::mend) on the way, and only what it uses of `core` is optimised.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::backend::{Diagnostics, Toolchain};
use crate::{Error, Target, mend, tool};

/// Links `archive`, the crate in `folder`. `work` is an empty folder.
pub(crate) fn link(
    toolchain: &Toolchain,
    target: Target,
    archive: &Path,
    folder: &Path,
    work: &Path,
) -> Result<String, Error> {
    let llvm = |name| {
        let mut command = Command::new(toolchain.llvm_tool(name));
        command.current_dir(work);
        command
    };
    let run = |command: &mut Command| tool::run(command, folder);

    run(llvm("llvm-ar").arg("x").arg(archive))?;
    let members = run(llvm("llvm-ar").arg("t").arg(archive))?;
    let of = |prefix| members.lines().filter(move |member| member.starts_with(prefix));
    let libraries = Vec::from_iter(of("core-").chain(of("compiler_builtins-")));
    let own = members.lines().filter(|member| !libraries.contains(member));
    let own = run(llvm("llvm-link").arg("-S").args(own))?;
    tool::write(&work.join("exports.txt"), &Vec::from_iter(exports(&own)).join("\n"))?;
    tool::write(&work.join("own.ll"), &mend::for_rustc(&own).unwrap_or(own))?;

    let linked = run(llvm("llvm-link").args(["--only-needed", "own.ll", "-S"]).args(libraries))?;
    tool::write(&work.join("linked.ll"), &mend::inlining_panics(&linked))?;
    let strip = (toolchain.diagnostics != Diagnostics::Lines).then_some("--strip-debug");
    run(llvm("opt").args(["linked.ll", "-S", "-o", "optimised.ll"]).args(strip).args([
        "--passes=default<O3>,internalize,globaldce",
        "--internalize-public-api-file=exports.txt",
    ]))?;
    if tool::read(&work.join("optimised.ll"))?.contains(" = frem ") {
        let cause = "`%` is wrong on the GPU for any float but a single `f32` or `f64`";
        return Err(Error::compile(folder, cause));
    }
    let mut llc = llvm("llc");
    llc.args(["optimised.ll", "-o", "-", &format!("--mcpu=sm_{}", target.capability())]);
    let ptx = match run(llc.arg(format!("--mattr=+ptx{}", target.ptx_version()))) {
        Err(Error::Compile { output, .. }) => Err(Error::compile(folder, explain(&output))),
        result => result,
    }?;
    fs::remove_dir_all(work).map_err(Error::io(work))?;
    Ok(ptx)
}

/// The entries, and whatever else `module` defines with `no_mangle`.
fn exports(module: &str) -> impl Iterator<Item = &str> {
    let definitions = module.lines().filter(|line| line.starts_with(['d', '@']));
    definitions.filter_map(|line| {
        let (before, rest) = line.split_once('@').filter(|_| !line.starts_with("declare"))?;
        let (name, after) = rest.split_once(['(', ' '])?;
        // A function's linkage comes before its name, and a variable's after it.
        let mut words = before.split(' ').chain(after.split(' ').take(3));
        let is_local = words.any(|word| ["internal", "private", "hidden"].contains(&word));
        let is_mangled = name.starts_with("_R") || name.starts_with("_ZN") || name.contains('.');
        (!is_local && !is_mangled && !name.starts_with('"')).then_some(name)
    })
}

/// Picks the cause out of what `llc` prints when it crashes, which is mostly a stack trace.
fn explain(output: &str) -> String {
    let cause = output.lines().take_while(|line| !line.starts_with("PLEASE submit")).take(3);
    let function =
        output.split_once("on function '@").and_then(|(_, rest)| rest.split('\'').next());
    format!(
        "{} uses an operation that the GPU has no code for:\n{}\n\
         For a function of floats such as `exp`, use `interwarp_gpu::math` instead.",
        function.map_or("the crate".to_owned(), |name| format!("`{name}`")),
        Vec::from_iter(cause).join("\n"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_no_mangle_is_exported() {
        let module = "@TABLE = global i32 1\n@alloc_1 = private constant i8 0\n\
                      define ptx_kernel void @sum(ptr %a) {\n  call void @other()\n}\n\
                      define internal void @local() {}\ndefine void @_ZN1a1bE() {}\n\
                      declare void @other()\n";
        assert_eq!(Vec::from_iter(exports(module)), ["TABLE", "sum"]);
    }
}
