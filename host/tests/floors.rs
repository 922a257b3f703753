//! Holds the imports of `host/src` to its floors, which docs/architecture.md describes.
//!
//! A floor may use only those before it, and no modules may use each other in a ring.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const FLOORS: [&str; 4] = ["runtime", "column", "engine", "ops"];

/// A module's path from the root of the crate, or an item's.
type ItemPath = Vec<String>;
/// The source of each module.
type Sources = BTreeMap<ItemPath, String>;

fn read(folder: &Path, module: &[String], sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let inner = [module, std::slice::from_ref(&name)].concat();
        if path.is_dir() {
            read(&path, &inner, sources);
        } else if path.extension().is_some_and(|it| it == "rs") && name != "lib" {
            let owner = if name == "mod" { module.to_vec() } else { inner };
            sources.insert(owner, fs::read_to_string(path).unwrap());
        }
    }
}

/// The words and marks of a file, without its comments and its inline tests.
fn tokens(source: &str) -> Vec<&str> {
    let code = source.split("\nmod tests {").next().unwrap().lines();
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    for mut rest in code.map(|line| line.split("//").next().unwrap()) {
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len());
            let len = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            tokens.extend((!first.is_whitespace()).then(|| &rest[..len]));
            rest = &rest[len..];
        }
    }
    tokens
}

/// Reads a path such as `a::{b, c::d}` from `tokens`, and adds each of its ends to `found`.
fn read_tree(tokens: &mut &[&str], mut path: ItemPath, found: &mut Vec<ItemPath>) {
    match *tokens.split_off_first().unwrap() {
        "{" => {
            while tokens[0] != "}" {
                read_tree(tokens, path.clone(), found);
                *tokens = &tokens[tokens.iter().position(|it| [",", "}"].contains(it)).unwrap()..];
                *tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
            }
            *tokens = &tokens[1..];
            return;
        }
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    match tokens.strip_prefix(&["::"]) {
        Some(rest) => {
            *tokens = rest;
            read_tree(tokens, path, found);
        }
        None => found.push(path),
    }
}

/// Each path inside the crate that a module names.
fn named_by(module: &ItemPath, source: &str) -> Vec<ItemPath> {
    let (tokens, mut found) = (tokens(source), Vec::new());
    let mut rest = &tokens[..];
    while let [first, after @ ..] = rest {
        if ["crate", "super", "self"].contains(first) && after.first() == Some(&"::") {
            read_tree(&mut rest, module.clone(), &mut found);
        } else {
            rest = after;
        }
    }
    found
}

/// The module that defines `item`, wherever that is exported from.
fn home(item: &[String], sources: &Sources) -> ItemPath {
    let depth = (0..=item.len()).rfind(|&len| sources.contains_key(&item[..len])).unwrap_or(0);
    let (module, name) = (item[..depth].to_vec(), item.get(depth));
    let imports = sources.get(&module).map_or(Vec::new(), |source| named_by(&module, source));
    let import = imports.into_iter().find(|path| path.last() == name && path[..] != item[..=depth]);
    import.map_or(module, |path| home(&path, sources))
}

/// Each way in which the modules break the rules.
fn faults(sources: &Sources) -> Vec<String> {
    let floor = |module: &ItemPath| {
        FLOORS.iter().position(|it| module.first().is_some_and(|name| name == it))
    };
    let (mut faults, mut uses) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (module, source) in sources {
        if floor(module).is_none() {
            faults.push(format!("{} is on no floor", module.join("::")));
        }
        for item in named_by(module, source) {
            let (user, used, other) = (module.join("::"), item.join("::"), home(&item, sources));
            if floor(&other).is_none_or(|other| Some(other) > floor(module)) {
                faults.push(format!("{user} may not use crate::{used}"));
            }
            // Where the two paths part, one module uses its sibling.
            if let Some(fork) = module.iter().zip(&other).position(|(a, b)| a != b) {
                uses.entry(module[..=fork].join("::"))
                    .or_default()
                    .insert(other[..=fork].join("::"));
            }
        }
    }
    // Whatever is left once those that use nothing are peeled off lies on a ring, or leads to one.
    while let Some(leaf) = uses.keys().find(|&it| !uses[it].iter().any(|it| uses.contains_key(it)))
    {
        uses.remove(&leaf.clone());
    }
    if let Some(start) = uses.keys().next() {
        let next = |module: &&String| uses[*module].iter().find(|&it| uses.contains_key(it));
        let walk = Vec::from_iter(std::iter::successors(Some(start), next).take(2 * uses.len()));
        let ring = BTreeSet::from_iter(&walk[uses.len()..]);
        faults.push(format!("these modules use each other in a ring: {ring:?}"));
    }
    faults
}

fn sources() -> Sources {
    let mut sources = Sources::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    sources
}

#[test]
fn imports_go_one_way() {
    let faults = faults(&sources());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_import_is_found() {
    for (module, line, fault) in [
        ("runtime::buffer", "use crate::column::Input;", "may not use crate::column::Input"),
        ("engine::table", "fn f() { crate::ops::map::HashMap::new() }", "may not use crate::ops"),
        ("column::input", "use crate::{HashMap};", "may not use crate::HashMap"),
        ("runtime::memory", "use super::{error::{self, Error}, Device};", "in a ring"),
        ("ops::queue", "use super::pool::Pool;", r#"ring: {"ops::pool", "ops::queue"}"#),
    ] {
        let mut sources = sources();
        let module = Vec::from_iter(module.split("::").map(String::from));
        sources.get_mut(&module).unwrap().insert_str(0, &format!("{line}\n"));
        let faults = faults(&sources).join("\n");
        assert!(faults.contains(fault), "`{line}` gives: {faults}");
    }
}

#[test]
fn only_the_runtime_knows_whether_it_is_simulated() {
    for (module, source) in sources().iter().filter(|(module, _)| module[0] != "runtime") {
        let asks = tokens(source).iter().any(|word| ["is_simulated", "simulated"].contains(word));
        assert!(!asks, "{} asks; give it a number in `Tuning` instead", module.join("::"));
    }
}
