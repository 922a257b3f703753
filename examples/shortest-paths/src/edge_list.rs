//! Edge lists: perhaps a header, and then `from to [weight]` on each line.

use anyhow::{Context, Result, bail, ensure};

use crate::edges::Edges;
use crate::lines::shown;

/// Names for the first two columns that leave no doubt about an edge's direction.
const NAMES: [&[&str]; 2] =
    [&["from", "source", "src"], &["to", "target", "dst", "dest", "destination"]];

/// The state of a file that is being read.
#[derive(Default)]
pub struct EdgeList {
    is_started: bool,
    header_len: Option<usize>,
    has_three_fields: bool,
    /// The number of the first line of two fields with an empty cell before the second.
    gapped: Option<u64>,
}

impl EdgeList {
    /// Takes a line that has fields, with its spaces.
    pub fn line(
        &mut self,
        number: u64,
        line: &str,
        fields: &[&str],
        edges: &mut Edges,
    ) -> Result<()> {
        self.check_gaps(number, line, fields.len())?;
        if std::mem::replace(&mut self.is_started, true)
            || !fields[0].starts_with(char::is_alphabetic)
        {
            return self.edge(line, fields, edges);
        }
        if !is_header(fields) {
            let cure = "not an edge (put # before a title or a header)";
            return self.edge(line, fields, edges).context(cure);
        }
        ensure!(fields.len() <= 3, "the header has more columns than `from to [weight]`");
        self.header_len = Some(fields.len());
        Ok(())
    }

    fn edge(&self, line: &str, fields: &[&str], edges: &mut Edges) -> Result<()> {
        let ([from, to] | [from, to, _]) = fields else {
            bail!("expected `from to [weight]`, but found {}", shown(line.trim()));
        };
        let fits = self.header_len.is_none_or(|len| fields.len() <= len);
        ensure!(fits, "it has 3 fields, but the header has 2");
        edges.add(from, to, fields.get(2).copied())
    }

    /// Two tabs may only align a column. But among weighted edges, `1<tab><tab>5` may lack a vertex.
    fn check_gaps(&mut self, number: u64, line: &str, len: usize) -> Result<()> {
        self.has_three_fields |= len == 3;
        let has_gap = || {
            let cells = line.split('\t');
            cells.clone().count() > 2 && cells.take(2).any(|cell| cell.trim().is_empty())
        };
        if len == 2 && self.gapped.is_none() && has_gap() {
            self.gapped = Some(number);
        }
        match &self.gapped {
            Some(gapped) if self.has_three_fields => {
                bail!("the file has three columns, so line {gapped} has an empty cell for a vertex")
            }
            _ => Ok(()),
        }
    }
}

fn is_header(fields: &[&str]) -> bool {
    let is_among =
        |names: &[&str], field: &str| names.iter().any(|n| n.eq_ignore_ascii_case(field));
    matches!(fields, [from, to, ..] if is_among(NAMES[0], from) && is_among(NAMES[1], to))
}
