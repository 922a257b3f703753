//! Turns the calls of the function that reports a panic into branches.
//!
//! A call, even one that never returns, makes ptxas doubt that warps stay converged, and costs
//! registers. So each function gets a copy of the body at its end, which all its calls share.

const HEAD: &str = ".func interwarp_fail(";
const CALL: &str = "call interwarp_fail, (";
/// The function's parameters, as its body names them.
const PARAMETERS: [&str; 3] = ["fail_file", "fail_message", "fail_sizes"];

/// `ptx`, which is tidy, without the function and its calls.
pub(crate) fn branching(ptx: &str) -> String {
    let parts = ptx.split_once(HEAD).and_then(|(before, rest)| {
        let (body, after) = rest.split_once("\n{\n")?.1.split_once("\n}\n")?;
        Some((before, body, after))
    });
    let Some((before, body, after)) = parts else { return ptx.to_owned() };
    let (mut text, mut start, mut depth, mut can_fail) = (String::new(), 0, 0, false);
    for line in before.lines().chain(after.lines()) {
        let was_outside = depth == 0;
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        if let Some((operands, _)) =
            line.trim_start().strip_prefix(CALL).and_then(|it| it.split_once(')'))
        {
            for (parameter, operand) in PARAMETERS.iter().zip(operands.split(", ")) {
                text += &format!("\tmov.b64 {parameter}, {operand};\n");
            }
            text += "\tbra INTERWARP_FAIL;\n";
            can_fail = true;
            continue;
        }
        if depth == 0 && std::mem::take(&mut can_fail) {
            text.insert_str(start, &format!("\t.reg .b64 {};\n", PARAMETERS.join(", ")));
            text += &format!("INTERWARP_FAIL:\n{{\n{body}\n}}\n");
        }
        text.extend([line, "\n"]);
        if was_outside {
            start = text.len();
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_function_that_can_fail_gets_the_body() {
        let calls = "\tcall interwarp_fail, (%rd1, %rd2, %rd3); exit;\n".repeat(2);
        let safe = ".entry safe()\n{\n\tret;\n}\n";
        let ptx = format!(
            "{HEAD}..)\n{{\ntrap;\n}}\n{safe}.entry risky()\n{{\n{{\n}}\n{calls}}}\n{safe}"
        );
        let branch = "\tmov.b64 fail_file, %rd1;\n\tmov.b64 fail_message, %rd2;\n\
                      \tmov.b64 fail_sizes, %rd3;\n\tbra INTERWARP_FAIL;\n";
        let risky = format!(
            ".entry risky()\n{{\n\t.reg .b64 fail_file, fail_message, fail_sizes;\n{{\n}}\n\
             {branch}{branch}INTERWARP_FAIL:\n{{\ntrap;\n}}\n}}\n"
        );
        assert_eq!(branching(&ptx), format!("{safe}{risky}{safe}"));
    }
}
