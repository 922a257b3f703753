//! Leaves out of a committed sm_90 module what the sm_75 module already has.

use std::collections::{HashMap, HashSet};

const ENTRY: &str = ".visible .entry ";

/// `module` without the entries whose every instruction also occurs in their
/// twin in `baseline`. The host takes those from the baseline.
pub fn without_shared_entries(module: &str, baseline: &str) -> String {
    let twins: HashMap<_, _> = pieces(baseline).filter_map(|it| Some((name(it)?, it))).collect();
    let is_shared = |piece: &str| {
        let twin = name(piece).and_then(|name| twins.get(name));
        twin.is_some_and(|twin| instructions(piece).is_subset(&instructions(twin)))
    };
    pieces(module).filter(|piece| !is_shared(piece)).collect()
}

/// Cuts a module into entries and the lines between them.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut depth = 0;
        let is_entry = rest.starts_with(ENTRY);
        let end = rest.find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            !is_entry || (c == '}' && depth == 0)
        })?;
        let piece;
        (piece, rest) = rest.split_at(rest[end..].find('\n').map_or(rest.len(), |at| end + at + 1));
        Some(piece)
    })
}

fn name(piece: &str) -> Option<&str> {
    piece.strip_prefix(ENTRY)?.split('(').next()
}

/// Each with its modifiers. The names that inline assembly declares count too.
fn instructions(entry: &str) -> HashSet<&str> {
    let words = entry.split(|c| !is_word(c) && c != ':');
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_lowercase())).collect()
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_stays_if_it_has_an_instruction_of_its_own() {
        let entry = |name, body| format!("{ENTRY}{name}()\n{{\n{{ {body} }}\n}}\n");
        let baseline = entry("a", "ld.b32 %r1; exit;") + &entry("b", "ld.b32 %r1;");
        let kept = entry("b", "ld.L2::64B.b32 %r1;") + ".shared x;\n" + &entry("c", "ret;");
        let module = format!(".target sm_90\n{}{kept}", entry("a", "ld.b32 %r2;"));
        assert_eq!(without_shared_entries(&module, &baseline), format!(".target sm_90\n{kept}"));
    }
}
