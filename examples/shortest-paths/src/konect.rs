//! KONECT's edge lists. The first line, such as `% sym unweighted`, gives the kind of graph,
//! and each edge is `from to [weight [time]]`.

use anyhow::{Result, bail, ensure};

use crate::edges::Edges;
use crate::lines::number;

/// What a KONECT file's first line says about its edges.
pub struct Konect {
    /// Whether the third column says if an edge is added or removed.
    is_dynamic: bool,
}

impl Konect {
    /// Reads a file's first line, which gives `None` unless it is KONECT's.
    pub fn new(line: &str, edges: &mut Edges) -> Result<Option<Self>> {
        let banner = line.strip_prefix('%').unwrap_or_default().to_lowercase();
        let mut words = banner.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
        edges.symmetric = match words.find(|word| !word.is_empty()) {
            Some("sym") => true,
            Some("asym") => false,
            Some("bip") => bail!(
                "a bipartite KONECT file numbers each side from 1, so one number means two \
                 vertices; renumber the second column, and begin the file with `% sym`"
            ),
            _ => return Ok(None),
        };
        Ok(Some(Self { is_dynamic: words.any(|word| word == "dynamic") }))
    }

    /// An edge's fields without its time.
    pub fn edge<'a, 'b>(&self, fields: &'a [&'b str]) -> Result<&'a [&'b str]> {
        if self.is_dynamic && fields.len() > 2 {
            ensure!(
                number(fields[2])? > 0.0,
                "this line of a dynamic KONECT file removes an edge; list only the edges of one \
                 moment"
            );
        }
        Ok(if fields.len() == 4 { &fields[..3] } else { fields })
    }
}
