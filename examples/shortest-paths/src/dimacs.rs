//! The shortest-path files of the ninth DIMACS challenge: `c` starts a comment,
//! `p sp VERTICES ARCS` comes once, and then each `a FROM TO WEIGHT` is an edge.

use anyhow::{Result, bail, ensure};

use crate::edges::Edges;
use crate::fields;
use crate::lines::{shown, whole_number};

/// The state of a file that is being read.
#[derive(Default)]
pub struct Dimacs {
    declared_arcs: u64,
    arcs: u64,
}

/// Whether `line`, the first of a file, shows the file to be in DIMACS format.
pub fn is_start(line: &str) -> bool {
    matches!(line.split_whitespace().next(), Some("c" | "C" | "p" | "P"))
}

impl Dimacs {
    pub fn line(&mut self, line: &str, edges: &mut Edges) -> Result<()> {
        if line.starts_with(['c', 'C']) {
            return Ok(());
        }
        match fields::of_numbers(line)[..] {
            [] => Ok(()),
            ["p" | "P", kind, vertices, arcs] if kind.eq_ignore_ascii_case("sp") => {
                ensure!(edges.declared.is_none(), "there is a second `p` line");
                edges.declared = Some(whole_number(vertices, "size")?);
                self.declared_arcs = whole_number(arcs, "size")?;
                Ok(())
            }
            ["a" | "A", from, to, weight] => {
                ensure!(edges.declared.is_some(), "`p sp VERTICES ARCS` must come before any arc");
                let declared = self.declared_arcs;
                ensure!(self.arcs < declared, "the `p` line declares only {declared} arcs");
                self.arcs += 1;
                edges.add(from, to, Some(weight))
            }
            _ => bail!(
                "expected `p sp VERTICES ARCS` or `a FROM TO WEIGHT`, but found {}",
                shown(line)
            ),
        }
    }

    pub fn finish(self, edges: &Edges) -> Result<()> {
        ensure!(edges.declared.is_some(), "the file ends before its `p sp VERTICES ARCS` line");
        let (found, declared) = (self.arcs, self.declared_arcs);
        ensure!(found == declared, "the file ends after {found} of its {declared} arcs");
        Ok(())
    }
}
