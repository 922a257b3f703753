//! Finds the PTX of one kernel, so that the driver compiles only what is launched.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use crate::runtime::backend::Entry;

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

/// The module of `entry` alone, with `directive` after its parameters.
pub(super) fn text(entry: Entry, directive: &str) -> Result<String, String> {
    let (whole, package) = (module(entry)?, entry.module.name);
    if version(&whole).is_none() {
        return Err(format!("{package} was built without PTX: {}", origin(&whole)));
    }
    extract(&whole, entry.name, directive)
        .ok_or_else(|| format!("the PTX of {package} has no such entry ({})", origin(&whole)))
}

/// The PTX version that a driver must read to load `module`.
pub(super) fn version(module: &str) -> Option<&str> {
    module.lines().find_map(|line| line.strip_prefix(".version ")?.split(' ').next())
}

/// The module without its other entries, and without the functions and constants that only they use.
fn extract(module: &str, name: &str, directive: &str) -> Option<String> {
    let items = Vec::from_iter(items(module));
    let wanted = items.iter().position(|item| symbol(item, ".entry") == Some(name))?;
    // A function may be both declared and defined.
    let (mut unused, mut unread) = (HashMap::<_, Vec<_>>::new(), vec![wanted]);
    for (index, item) in items.iter().enumerate() {
        match symbol(item, ".func").or_else(|| variable(item)) {
            Some(name) => unused.entry(name).or_default().push(index),
            None if symbol(item, ".entry").is_none() => unread.push(index),
            None => {}
        }
    }
    let mut is_kept = vec![false; items.len()];
    while let Some(user) = unread.pop() {
        is_kept[user] = true;
        let words = items[user].split(|c| !is_in_name(c)).filter(|word| !word.is_empty());
        unread.extend(words.filter_map(|word| unused.remove(word)).flatten());
    }

    let mut text = String::new();
    for (index, item) in items.iter().enumerate().filter(|(index, _)| is_kept[*index]) {
        if index == wanted {
            let (head, body) = item.split_at(item.find('{')?);
            text.extend([head, directive, "\n", body]);
        } else {
            text.push_str(item);
        }
    }
    Some(with_least_version(text))
}

/// Cuts a module into entries, functions and the other lines.
fn items(module: &str) -> impl Iterator<Item = &str> {
    let (mut rest, mut lines) = (module, module.split_inclusive('\n'));
    std::iter::from_fn(move || {
        let first = lines.next()?;
        let (mut len, mut line, mut depth) = (first.len(), code(first), 0);
        let is_function = line.contains(".entry") || line.contains(".func");
        loop {
            depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
            if !is_function || (depth == 0 && line.ends_with(['}', ';'])) {
                break;
            }
            let Some(next) = lines.next() else { break };
            (len, line) = (len + next.len(), code(next));
        }
        let item;
        (item, rest) = rest.split_at(len);
        Some(item)
    })
}

/// A line without its comment.
fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim_end()
}

/// The name of `item`, if it is of this kind: `.entry` or `.func`.
fn symbol<'a>(item: &'a str, kind: &str) -> Option<&'a str> {
    let start = code(item.lines().next()?).find(kind)? + kind.len();
    let rest = item[start..].trim_start();
    // A function's result comes before its name.
    let rest = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
    rest.trim_start().split(|c: char| c == '(' || c.is_whitespace()).next()
}

/// The name of `item`, if it is one line that declares a variable in global memory.
fn variable(item: &str) -> Option<&str> {
    let declaration = item.trim_start_matches(".visible ").strip_prefix(".global ")?;
    declaration
        .split(['[', '=', ';'])
        .next()?
        .split_whitespace()
        .last()
        .filter(|_| code(item).ends_with(';'))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$' | '%')
}

/// Undoes the builder's raise of the version, if the 128-bit registers that needed it
/// have gone with other entries.
fn with_least_version(module: String) -> String {
    let line = module.lines().find(|line| line.starts_with(".version ")).unwrap_or_default();
    let least = line.strip_suffix(" without 128-bit registers").and_then(|it| it.split_once("// "));
    match least {
        Some((_, least)) if !module.contains(".b128") => {
            module.replacen(line, &format!(".version {least}"), 1)
        }
        _ => module,
    }
}

#[cfg(test)]
mod tests {
    use interwarp_gpu::__private::Module;
    use interwarp_gpu::Kernel;

    use super::*;

    #[test]
    fn an_entry_that_sm_90_lacks_comes_from_the_baseline() {
        static MODULE: Module = Module {
            name: "kernels",
            baseline: ".visible .entry a(){} .visible .entry ab(){}",
            sm90: ".visible .entry ab(){}",
        };
        let find = |name, baseline| {
            module(Entry { module: &MODULE, name, baseline, is_lean: false, bounds: None }).unwrap()
        };
        assert_eq!(find("a", false), MODULE.baseline);
        assert_eq!(find("ab", false), MODULE.sm90);
        assert_eq!(find("ab", true), MODULE.baseline);
    }

    const MIXED: &str = "\
.version 8.3 // 7.0 without 128-bit registers
.func (.param .b64 result) wide
(
.param .b64 x
)
;
.visible .entry ab(x)
{ {
} call outer;
}
.global .u64 table[1] = {indirect};
.func indirect() { ret; }
.func outer() { mov table; call wide; }
.func (.param .b64 result) wide(
) { ld.b128; }
.visible .entry a()
{ ret; }
";

    #[test]
    fn an_entry_keeps_only_the_functions_and_the_version_that_it_needs() {
        let narrow = ".version 7.0\n.visible .entry a()\n.maxntid 8\n{ ret; }\n";
        assert_eq!(extract(MIXED, "a", ".maxntid 8").unwrap(), narrow);
        let wide = MIXED.replace(".visible .entry a()\n{ ret; }\n", "").replace("(x)\n", "(x)\n\n");
        assert_eq!(extract(MIXED, "ab", "").unwrap(), wide);
        assert_eq!(version(&wide), Some("8.3"));
        assert_eq!(extract(MIXED, "b", ""), None);
    }

    /// PTX 7.0 came with CUDA 11.0.
    #[test]
    fn the_oldest_driver_reads_every_baseline_entry_of_the_library_and_the_tour() {
        let library = interwarp_kernels::MODULES.iter().map(|(_, module)| *module);
        for module in library.chain([interwarp_tour::churn::module()]) {
            let names = Vec::from_iter(items(module.baseline).flat_map(|it| symbol(it, ".entry")));
            assert_eq!(names.len(), module.baseline.matches(ENTRY).count());
            assert!(!names.is_empty(), "{} has no entries", module.name);
            for name in names {
                let text = extract(module.baseline, name, "").unwrap();
                assert_eq!(version(&text), Some("7.0"), "{name}");
            }
        }
    }

    #[test]
    fn a_module_without_code_gives_its_cure() {
        static MODULE: Module = Module { name: "kernels", baseline: "// do this\n", sm90: "" };
        let entry =
            Entry { module: &MODULE, name: "a", baseline: false, is_lean: false, bounds: None };
        assert_eq!(text(entry, "").unwrap_err(), "kernels was built without PTX: do this");
    }
}
