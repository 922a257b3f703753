//! Finds the PTX of one kernel, so that the driver compiles only what is launched.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::backend::Entry;

const ENTRY: &str = ".visible .entry ";

/// The whole module that holds `entry`. A committed sm_90 module leaves out the
/// entries that need nothing beyond the baseline.
pub(super) fn module(entry: Entry) -> Result<Cow<'static, str>, String> {
    let text = read(entry)?;
    if entry.baseline || text.contains(&format!("{ENTRY}{}(", entry.name)) {
        return Ok(text);
    }
    read(Entry { baseline: true, ..entry })
}

/// The module that is compiled in, or the one under `INTERWARP_PTX_DIR`.
fn read(entry: Entry) -> Result<Cow<'static, str>, String> {
    let (text, file) = if entry.baseline {
        (entry.module.baseline, "sm_75.ptx")
    } else {
        (entry.module.sm90, "sm_90.ptx")
    };
    let Some(folder) = std::env::var_os("INTERWARP_PTX_DIR") else {
        return Ok(text.into());
    };
    let path = PathBuf::from(folder).join(entry.module.name).join(file);
    let text = std::fs::read_to_string(&path);
    text.map(Cow::from)
        .map_err(|error| format!("INTERWARP_PTX_DIR is set, but {}: {error}", path.display()))
}

/// What the module's first line says about its origin.
pub(super) fn origin(module: &str) -> &str {
    let first = module.lines().next().unwrap_or_default();
    first.trim_start_matches("// ").trim_start_matches("Compiled by ")
}

/// The module without its other entries, with `directive` after the parameters of this one.
pub(super) fn extract(module: &str, name: &str, directive: &str) -> Option<String> {
    let mut pieces = module.split(ENTRY);
    let mut kept = pieces.next()?.to_owned();
    let mut found = false;
    for piece in pieces {
        let (head, body) = piece.split_at(piece.find('{')?);
        if head.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')) {
            kept.extend([ENTRY, head, directive, "\n", body]);
            found = true;
        } else {
            let mut depth = 0;
            let end = body.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            })?;
            kept.push_str(&body[end + 1..]);
        }
    }
    found.then_some(kept)
}

#[cfg(test)]
mod tests {
    use interwarp_gpu::__private::Module;

    use super::*;

    #[test]
    fn an_entry_that_sm_90_lacks_comes_from_the_baseline() {
        static MODULE: Module = Module {
            name: "kernels",
            baseline: ".visible .entry a(){} .visible .entry ab(){}",
            sm90: ".visible .entry ab(){}",
        };
        let find = |name, baseline| {
            module(Entry { module: &MODULE, name, baseline, is_lean: false }).unwrap()
        };
        assert_eq!(find("a", false), MODULE.baseline);
        assert_eq!(find("ab", false), MODULE.sm90);
        assert_eq!(find("ab", true), MODULE.baseline);
    }

    #[test]
    fn keeps_one_entry_and_all_that_is_no_entry() {
        let module =
            "head\n.visible .entry ab(x)\n{ {\n} a }\nfunc {f}\n.visible .entry a()\n{ b }\ntail";
        let kept = extract(module, "a", ".maxntid 8").unwrap();
        assert_eq!(kept, "head\n\nfunc {f}\n.visible .entry a()\n.maxntid 8\n{ b }\ntail");
        assert_eq!(extract(module, "b", ""), None);
    }
}
