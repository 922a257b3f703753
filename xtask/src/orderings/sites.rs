//! Finds the orderings in the library's source, and rewrites it so that any one
//! of them can be weakened at run time.

use std::fmt;

use anyhow::{Result, ensure};

/// The file that defines the orderings.
const ATOMIC: &str = "gpu/src/atomic.rs";

/// Each ordering, and those just below it.
const WEAKER: [(&str, &[&str]); 4] = [
    ("Acquire", &["Relaxed"]),
    ("Release", &["Relaxed"]),
    ("AcqRel", &["Acquire", "Release"]),
    ("SeqCst", &["AcqRel"]),
];

/// A place that names an ordering above `Relaxed`.
pub struct Site {
    pub file: String,
    line: usize,
    order: &'static str,
    /// Weaker orderings, and `Block` for the scope.
    pub weakenings: Vec<&'static str>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {}", self.file, self.line, self.order)
    }
}

/// Rewrites the library among `files`, which are paths with their contents.
/// A site's number is its place in the result.
pub fn instrument(files: &mut [(String, Vec<u8>)]) -> Result<Vec<Site>> {
    let mut sites = Vec::new();
    for (file, bytes) in files.iter_mut() {
        let uses_orderings = file.starts_with("gpu/src/") && !file.starts_with("gpu/src/arch/");
        if uses_orderings && file != ATOMIC && file.ends_with(".rs") && !file.ends_with("/tests.rs")
        {
            *bytes = number_sites(file, str::from_utf8(bytes)?, &mut sites).into();
        }
    }
    for (_, bytes) in files.iter_mut().filter(|(file, _)| file == ATOMIC) {
        *bytes = consult_sites(str::from_utf8(bytes)?, sites.len())?.into();
    }
    Ok(sites)
}

/// Wraps each ordering in a type that carries its number. Lines stay where they are.
fn number_sites(file: &str, source: &str, sites: &mut Vec<Site>) -> String {
    let is_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let (mut text, mut in_import) = (String::new(), false);
    for (index, line) in source.lines().enumerate() {
        let (mut code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
        in_import |= code.split_whitespace().take(2).any(|word| word == "use");
        if in_import {
            in_import = !code.contains(';');
            text.extend([line, "\n"]);
            continue;
        }
        for token in code.split_inclusive(|c| !is_path(c)) {
            code = &code[token.len()..];
            let path = token.trim_end_matches(|c| !is_path(c));
            let is_named = |order| path.rsplit("::").next() == Some(order);
            let Some(&(order, weaker)) = WEAKER.iter().find(|(order, _)| is_named(*order)) else {
                text.push_str(token);
                continue;
            };
            let (number, after) = (sites.len(), &token[path.len()..]);
            text += &format!("crate::atomic::weakening::Site::<{number}, _>({path}){after}");
            let scope = code.trim_start().split(|c| !is_path(c)).next().unwrap_or_default();
            let narrower = (!scope.ends_with("Block")).then_some("Block");
            let weakenings = weaker.iter().copied().chain(narrower).collect();
            sites.push(Site { file: file.to_owned(), line: index + 1, order, weakenings });
        }
        text.extend([comment, "\n"]);
    }
    text
}

/// Makes each operation in `atomic.rs` ask whether its site is the weakened one.
fn consult_sites(source: &str, count: usize) -> Result<String> {
    const DECLARATION: &str = "const ORDER: crate::arch::Order;";
    let text = source
        .replace(DECLARATION, &format!("{DECLARATION} const SITE: Option<usize> = None;"))
        .replace("O::ORDER, scope", "weakening::order::<O>(), weakening::scope::<O>(scope)");
    ensure!(
        source.contains(DECLARATION) && !text.contains("::ORDER"),
        "{ATOMIC} must declare `{DECLARATION}`, and use it only as `O::ORDER, scope`"
    );
    let module = include_str!("weakening.rs.in").replace("SITE_COUNT", &count.to_string());
    Ok(text + &module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_use_is_a_site_and_no_import_or_comment_is() {
        let source = "use a::{\n Acquire,\n};\n// Release\nfence(atomic::SeqCst, Scope::Block);\n\
                      a.swap(b.load(Acquire, Device), AcqRel, scope); Released";
        let mut sites = Vec::new();
        let text = number_sites("f", source, &mut sites);
        let found = sites.iter().map(|site| format!("{site} {}", site.weakenings.join(" ")));
        let expected =
            ["f:5 SeqCst AcqRel", "f:6 Acquire Relaxed Block", "f:6 AcqRel Acquire Release Block"];
        assert_eq!(found.collect::<Vec<_>>(), expected);
        let fence = "fence(crate::atomic::weakening::Site::<0, _>(atomic::SeqCst), Scope::Block);";
        assert_eq!(text.lines().skip(3).take(2).collect::<Vec<_>>(), ["// Release", fence]);
    }

    #[test]
    fn the_library_can_be_rewritten() {
        let source = include_str!("../../../gpu/src/atomic.rs");
        assert!(consult_sites(source, 1).unwrap().contains("weakening::order::<O>()"));
        assert!(consult_sites(&format!("{source} Qualifiers(P::ORDER, scope)"), 1).is_err());
    }
}
