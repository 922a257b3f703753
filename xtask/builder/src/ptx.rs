//! The last steps on a compiler's PTX.

use std::borrow::Cow;

use crate::failure;

/// The functions that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// The module as it is stored, or why no driver could load it.
pub(crate) fn finish(ptx: &str) -> Result<String, String> {
    let ptx: String =
        failure::branching(&tidy(ptx)).split_inclusive('\n').map(wrapping_in_16_bits).collect();
    let undefined = Vec::from_iter(undefined(&ptx).map(|name| format!("`{name}`")));
    if !undefined.is_empty() {
        return Err(format!(
            "nothing defines {} for the GPU, where no C library is linked. Define it in Rust, or \
             call a `no_std` crate such as `libm` instead.",
            undefined.join(" or ")
        ));
    }
    Ok(admit_128_bits(ptx))
}

/// The functions and variables that `ptx` uses, and that neither it nor the driver has.
fn undefined(ptx: &str) -> impl Iterator<Item = &str> {
    let names = ptx.split("\n.extern ").skip(1).filter_map(|declaration| {
        if let Some(function) = declaration.strip_prefix(".func") {
            // A function's result comes before its name.
            let has_result = function.trim_start().starts_with('(');
            let function = if has_result { function.split_once(')')?.1 } else { function };
            return function.split(['(', ';']).next().map(str::trim);
        }
        // An external array in shared memory is the launch's dynamic shared memory.
        let variable = declaration.split(['[', ';']).next().filter(|it| !it.starts_with(".shared"));
        variable?.split_whitespace().last()
    });
    names.filter(|name| !SYSTEM_CALLS.contains(name))
}

/// Drops comments and blank lines, which are a third of the text.
fn tidy(ptx: &str) -> String {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_end());
    code.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// `line`, or other instructions with its meaning if it negates a 16-bit integer or takes its
/// size. For `i16::MIN`, ptxas lets the result of those grow to 32768 when it is widened.
fn wrapping_in_16_bits(line: &str) -> Cow<'_, str> {
    let words = Vec::from_iter(line.split([' ', '\t', ',', ';', '\n']).filter(|it| !it.is_empty()));
    let negate = |from| format!(".reg .b16 minus; not.b16 minus, {from}; add.s16 minus, minus, 1;");
    match words[..] {
        ["neg.s16", to, from] => format!("{{ {} mov.b16 {to}, minus; }}\n", negate(from)).into(),
        ["abs.s16", to, from] => {
            format!("{{ {} max.s16 {to}, {from}, minus; }}\n", negate(from)).into()
        }
        _ => line.into(),
    }
}

/// Raises the PTX version to 8.3 if the module has `.b128`. A comment keeps the old
/// version, which the host asks for when it loads an entry that has no `.b128`.
fn admit_128_bits(ptx: String) -> String {
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version "));
    let is_older = |version: &&str| version.parse().is_ok_and(|number: f64| number < 8.3);
    match version.filter(is_older) {
        Some(old) if ptx.contains(".b128") => {
            let raised = format!(".version 8.3 // {old} without 128-bit registers");
            ptx.replacen(&format!(".version {old}"), &raised, 1)
        }
        _ => ptx,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_driver_lacks_is_undefined() {
        let ptx = "\n.extern .func (.param .b32 r) vprintf\n(\n)\n;\n.extern .func stop\n()\n;\n\
                   .extern .shared .align 16 .b8 dynamic[];\n.extern .global .u32 COUNT;\n\
                   .extern .func  (.param .b64 r) cbrt\n(\n)\n;\n";
        assert_eq!(Vec::from_iter(undefined(ptx)), ["stop", "COUNT", "cbrt"]);
    }

    #[test]
    fn no_16_bit_negation_is_left_for_ptxas() {
        let ptx = finish("\tneg.s16 \t%rs1, %rs2;\n\tabs.s16 %rs3, %rs1;\n\tneg.s32 %r1, %r2;\n");
        let lines = Vec::from_iter(ptx.as_ref().unwrap().lines());
        assert!(lines[0].ends_with("minus, %rs2; add.s16 minus, minus, 1; mov.b16 %rs1, minus; }"));
        assert!(lines[1].ends_with("max.s16 %rs3, %rs1, minus; }") && lines[2].contains("neg.s32"));
    }

    #[test]
    fn only_128_bits_raise_the_version() {
        for (old, code, new) in [
            ("7.0", "ld.b128", "8.3 // 7.0 without 128-bit registers"),
            ("7.0", "ld.b64", "7.0"),
            ("10.0", "ld.b128", "10.0"),
        ] {
            let module = |version| format!(".version {version}\n{code}\n");
            assert_eq!(admit_128_bits(module(old)), module(new));
        }
    }
}
