//! `cargo xtask api`: holds the public API to the listing of the last release.
//!
//! The listing has a line for each item, with its signature. A line that is gone means that
//! an item was removed or changed. New lines are welcome, unless they add a field or a variant
//! to a type that programs may build or match in full.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use public_api::PublicItem;
use public_api::tokens::Token;

use crate::workspace::{Workspace, cargo, output};

/// The crates that users depend on, and the one whose types they meet through `interwarp`.
const CRATES: [&str; 4] = ["interwarp", "interwarp-build", "interwarp-gpu", "interwarp-sim"];
/// The types of `interwarp-sim` that `interwarp` exports. The rest of it may change.
const FROM_SIMULATOR: [&str; 3] = ["Fault", "FaultKind", "Simulation"];
const LISTING: &str = ".ci/released-api.txt";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Replace the listing by the API of this checkout of a release
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let workspace = Workspace::load()?;
    let path = workspace.root.join(LISTING);
    if let Some(release) = options.record {
        let lines = listing(&release, &std::path::absolute(release.join("target/api"))?)?;
        return Ok(fs::write(path, String::from_iter(lines.into_iter().map(|line| line + "\n")))?);
    }
    let released = fs::read_to_string(path).with_context(|| format!("cannot read {LISTING}"))?;
    let released = released.lines().map(String::from).collect();
    let breaks = breaks(&released, &listing(&workspace.root, &workspace.target_dir.join("api"))?);
    ensure!(breaks.is_empty(), "this breaks the released API:\n{}", breaks.join("\n"));
    eprintln!("all {} items of the released API are there", released.len());
    Ok(())
}

/// A line for each public item of the checkout at `root`.
fn listing(root: &Path, target_dir: &Path) -> Result<BTreeSet<String>> {
    let mut doc = cargo();
    doc.current_dir(root).args(["doc", "--quiet", "--no-deps", "--lib", "--target-dir"]);
    doc.arg(target_dir).args(CRATES.map(|name| format!("--package={name}")));
    // rustdoc's JSON is unstable, but the pinned toolchain fixes its format.
    output(doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", "-Zunstable-options -wjson"))?;
    let mut lines = BTreeSet::new();
    for name in CRATES {
        let json = target_dir.join(format!("doc/{}.json", name.replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
        let texts = Vec::from_iter(api.items().map(PublicItem::to_string));
        let modules = Vec::from_iter(texts.iter().filter_map(|text| text.strip_prefix("pub mod ")));
        let unpromised = api.items().filter(|item| !is_promised(name, &item.to_string(), &modules));
        let unpromised = Vec::from_iter(unpromised.map(PublicItem::id));
        let is_kept = |item: &&PublicItem| {
            !unpromised.iter().any(|&id| id == item.id() || Some(id) == item.parent_id())
        };
        lines.extend(api.items().filter(is_kept).map(|item| line(item, &modules)));
    }
    Ok(lines)
}

/// Whether an item of `package` must stay. A trait that a type lacks may come, for one.
fn is_promised(package: &str, text: &str, modules: &[&str]) -> bool {
    let has = |word: &str| text.split(|it: char| !it.is_alphanumeric()).any(|it| it == word);
    let is_exported = FROM_SIMULATOR.into_iter().any(has) && !has("Settings") && !has("run");
    let is_unstable = has("Freeze") || has("UnsafeUnpin") || text.contains(" !");
    // rustdoc also lists what a hidden type implements.
    let implementor = text.split_once(" for ").map_or("", |(_, rest)| rest);
    let module = implementor.split(['<', ' ']).next().and_then(|path| path.rsplit_once("::"));
    let is_own = |module: &str| module.split("::").next() == Some(&package.replace('-', "_"));
    let is_hidden = module.is_some_and(|(module, _)| is_own(module) && !modules.contains(&module));
    !is_unstable
        && !is_hidden
        && (package != "interwarp-sim" || is_exported && !text.contains("::thread::"))
}

/// An item's text, without what no program can depend on: the names of its parameters, and
/// the paths of modules other than the crate's public `modules`.
fn line(item: &PublicItem, modules: &[&str]) -> String {
    let tokens = Vec::from_iter(item.tokens());
    let (mut text, mut rest) = (String::new(), &tokens[..]);
    while let [token, after @ ..] = rest {
        let is_name_before = |symbol, pair: &[&Token]| matches!(pair, [Token::Identifier(_), next, ..] if next.text() == symbol);
        let depth = rest.chunks(2).take_while(|pair| is_name_before("::", pair)).count();
        if depth > 0 {
            let path = String::from_iter(rest[..2 * depth].iter().map(|token| token.text()));
            text += if modules.contains(&path.trim_end_matches(':')) { &path } else { "" };
            rest = &rest[2 * depth..];
        } else if is_name_before(":", rest) && (text.ends_with('(') || text.ends_with(", ")) {
            rest = &rest[3..];
        } else {
            text += token.text();
            rest = after;
        }
    }
    // rustdoc gives the conditions of an automatic trait in no fixed order.
    let Some((head, conditions)) = text.split_once(" where ") else { return text };
    format!(
        "{head} where {}",
        Vec::from_iter(BTreeSet::from_iter(conditions.split(", "))).join(", ")
    )
}

/// Each way in which the `present` listing breaks a program written against the `released` one.
fn breaks(released: &BTreeSet<String>, present: &BTreeSet<String>) -> Vec<String> {
    let path = |text: &str| text.split([' ', '(', '<']).next().unwrap_or_default().to_owned();
    let exhaustive = released.iter().filter(|line| !line.contains("#[non_exhaustive]"));
    let exhaustive = exhaustive.filter_map(|line| line.split_once("pub ")).map(|(_, rest)| {
        path(rest.strip_prefix("struct ").or(rest.strip_prefix("enum ")).unwrap_or(rest))
    });
    let exhaustive = BTreeSet::from_iter(exhaustive);
    let grows_one = |line: &&String| {
        let member = line.split_once("pub interwarp").map(|(_, rest)| path(rest));
        let parent = member.as_ref().and_then(|member| member.rsplit_once("::"));
        parent.is_some_and(|(parent, _)| exhaustive.contains(&format!("interwarp{parent}")))
    };
    let gone = released.difference(present).map(|line| format!("removed or changed: {line}"));
    let added = present.difference(released).filter(grows_one);
    gone.chain(added.map(|line| format!("added to an exhaustive type: {line}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_additions_that_no_program_can_notice_pass() {
        let released = [
            "pub fn interwarp::Queue<T>::len(&self) -> usize",
            "#[repr(C)] pub struct interwarp::Stats<V: Number>",
            "pub enum interwarp::Outcome",
            "#[non_exhaustive] pub enum interwarp::Error",
            "pub interwarp::Error::TableFull",
        ];
        let set = |lines: &[&str]| lines.iter().map(|line| line.to_string()).collect();
        let count = |present: &[&str]| breaks(&set(&released), &set(present)).len();
        let with = |line| count(&[&released[..], &[line]].concat());

        assert_eq!(with("pub fn interwarp::Stats<V>::mean(self) -> f64"), 0);
        assert_eq!(with("pub interwarp::Error::Closed"), 0);
        assert_eq!(with("pub interwarp::Stats::median: V"), 1);
        assert_eq!(with("pub interwarp::Outcome::Late"), 1);
        assert_eq!(with("pub interwarp::Error::TableFull::slots: usize"), 1);
        let changed = "pub fn interwarp::Queue<T>::len(&self) -> u64";
        assert_eq!(count(&[&released[1..], &[changed]].concat()), 1);
    }
}
