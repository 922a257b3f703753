//! Makes the committed PTX smaller, without changing what it assembles to.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

const ENTRY: &str = ".visible .entry ";
/// The compiler's register classes, and their short names.
const REGISTERS: [(&str, char); 4] = [("%p", 'P'), ("%rs", 'H'), ("%r", 'R'), ("%rd", 'D')];
const LABEL: char = 'L';
const PARAMETER: char = 'A';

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

/// `module` without optional spaces, and with short names for registers, labels and parameters.
pub fn compact(module: &str) -> Result<String> {
    let mut text = String::new();
    for line in module.lines() {
        if line.starts_with("//") || line.contains('"') {
            text.extend([line.trim(), "\n"]);
            continue;
        }
        for token in line.split_inclusive(|c| !is_word(c)) {
            let word = token.trim_end_matches(|c| !is_word(c));
            ensure!(!is_short_name(word), "the name {word} is reserved in committed PTX: {line}");
            if !word.is_empty() && text.ends_with(is_word) {
                text.push(' ');
            }
            let (class, number) = shorten(word).unzip();
            text.extend(class);
            text.extend([number.unwrap_or(word), token[word.len()..].trim()]);
        }
        text.push('\n');
    }
    Ok(text)
}

/// All of these names are local to a function.
fn shorten(word: &str) -> Option<(char, &str)> {
    let (stem, number) = split_number(word);
    let class = if stem.starts_with("$L__BB") && stem.ends_with('_') {
        LABEL
    } else if stem.ends_with("_param_") && !number.is_empty() {
        PARAMETER
    } else {
        REGISTERS.iter().find(|(long, _)| *long == stem)?.1
    };
    Some((class, number))
}

fn is_short_name(word: &str) -> bool {
    let mut classes = REGISTERS.iter().map(|(_, short)| *short).chain([LABEL, PARAMETER]);
    classes.any(|class| split_number(word).0.chars().eq([class]))
}

fn split_number(word: &str) -> (&str, &str) {
    word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spaces_and_local_names_change() {
        for (long, short) in [
            ("// By a compiler", "// By a compiler"),
            (".visible .entry sum_4(", ".visible .entry sum_4("),
            ("\t.reg .b64 \t%rd<149>;", ".reg .b64 D<149>;"),
            ("\tld.param.b64 \t%rd4, [sum_4_param_1+8];", "ld.param.b64 D4,[A1+8];"),
            ("\t@!%p1 bra \t$L__BB10_72;", "@!P1 bra L72;"),
            ("\t{ .reg .b32 m; mov.u32 %r2, %pm0; }", "{.reg .b32 m;mov.u32 R2,%pm0;}"),
            ("\t.pragma \"a, b\";", ".pragma \"a, b\";"),
        ] {
            assert_eq!(compact(long).unwrap(), format!("{short}\n"));
        }
    }

    #[test]
    fn a_name_that_would_hide_a_register_is_refused() {
        let error = compact("{ .reg .b32 R1; }").unwrap_err();
        assert!(error.to_string().contains("R1 is reserved"));
    }

    #[test]
    fn an_entry_stays_if_it_has_an_instruction_of_its_own() {
        let entry = |name, body| format!("{ENTRY}{name}()\n{{\n{{ {body} }}\n}}\n");
        let baseline = entry("a", "ld.b32 %r1; exit;") + &entry("b", "ld.b32 %r1;");
        let kept = entry("b", "ld.L2::64B.b32 %r1;") + ".shared x;\n" + &entry("c", "ret;");
        let module = format!(".target sm_90\n{}{kept}", entry("a", "ld.b32 %r2;"));
        assert_eq!(without_shared_entries(&module, &baseline), format!(".target sm_90\n{kept}"));
    }
}
