//! Finds the PTX of one kernel, so that the driver compiles only what is launched.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::backend::Entry;

/// The whole module: the one compiled in, or the one under `INTERWARP_PTX_DIR`.
pub(super) fn module(entry: Entry) -> Result<Cow<'static, str>, String> {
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
    const ENTRY: &str = ".visible .entry ";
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
    use super::*;

    #[test]
    fn keeps_one_entry_and_all_that_is_no_entry() {
        let module =
            "head\n.visible .entry ab(x)\n{ {\n} a }\nfunc {f}\n.visible .entry a()\n{ b }\ntail";
        let kept = extract(module, "a", ".maxntid 8").unwrap();
        assert_eq!(kept, "head\n\nfunc {f}\n.visible .entry a()\n.maxntid 8\n{ b }\ntail");
        assert_eq!(extract(module, "b", ""), None);
    }
}
