//! Edge lists: perhaps titles and a header, and then an edge on each line.

#[cfg(test)]
mod tests;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use crate::edges::Edges;
use crate::header::Header;
use crate::konect::Konect;
use crate::lines::{AtLine, shown, whole_number};
use crate::{fields, networkx};

/// A header comes within this many lines of the first title.
const MAX_TITLE_LINES: u64 = 100;

/// The state of a file that is being read.
#[derive(Default)]
pub struct EdgeList {
    has_text: bool,
    has_edges: bool,
    konect: Option<Konect>,
    header: Option<Header>,
    /// The last comment before the edges, without its mark. NumPy writes its header there.
    last_comment: String,
    /// The number of the first title line, and the error that it is unless a header follows.
    title: Option<(u64, Error)>,
    /// The number and text of a row's first line, while a quote in that row is open.
    open_row: Option<(u64, String)>,
    has_three_fields: bool,
    /// The number of the first line of two fields with an empty cell before the second.
    gapped: Option<u64>,
    /// How many edges have networkx's attributes, and how many of those lack the weight.
    with_attributes: u64,
    without_weight: u64,
}

impl EdgeList {
    /// Takes any line, with its spaces, and the fields that it has as a line of numbers.
    pub fn line(
        &mut self,
        number: u64,
        line: &str,
        fields: &[&str],
        edges: &mut Edges,
    ) -> Result<()> {
        if let Some((first, start)) = self.open_row.take() {
            if fields::closing_quote(line).is_none() {
                // No use is made of a text, so its middle lines need not be kept.
                self.open_row = Some((first, start));
                return Ok(());
            }
            return self.row(first, &format!("{start}\n{line}"), edges).context(AtLine(first));
        }
        let is_named_edge = || self.header.as_ref().is_some_and(|header| header.is_edge(line));
        if fields.is_empty() && line.trim_start().starts_with(['#', '%']) {
            ensure!(
                !is_named_edge(),
                "this may be a comment or an edge; delete it, or put quotes around its first field"
            );
            return self.comment(line.trim(), edges);
        } else if fields.is_empty() && !is_named_edge() {
            return Ok(());
        }
        self.has_text = true;
        if !self.has_edges && !self.is_first_edge(number, line, fields, edges)? {
            return Ok(());
        }
        if self.header.as_ref().is_some_and(|header| !header.is_plain()) {
            return self.row(number, line, edges);
        }
        if let Some((vertices, dictionary)) = networkx::split(line) {
            return self.edge_with_attributes(vertices, dictionary, edges);
        }
        self.check_gaps(number, line, fields.len())?;
        self.plain_edge(line, fields, edges)
    }

    /// Checks what only the end of the file shows.
    pub fn finish(self, edges: &mut Edges) -> Result<()> {
        if let Some((_, error)) = self.title {
            return Err(error);
        }
        if let Some((first, _)) = self.open_row {
            return Err(anyhow!("a quote is never closed").context(AtLine(first)));
        }
        if edges.weighted && self.without_weight > 0 {
            let (count, name) = (self.without_weight, shown(attribute_name(edges)));
            ensure!(
                count < self.with_attributes,
                "no edge has the attribute {name}; choose another with --weight NAME"
            );
            edges.notes.push(format!("{count} edge(s) lack {name}, and weigh 1 as in networkx"));
        }
        Ok(())
    }

    /// Takes a line that is all comment. The file's first may say that the graph is undirected.
    fn comment(&mut self, line: &str, edges: &mut Edges) -> Result<()> {
        if !std::mem::replace(&mut self.has_text, true) {
            self.konect = Konect::new(line, edges)?;
            // SNAP's undirected files begin so, and list each edge once.
            edges.symmetric |= line.starts_with("# Undirected graph");
        }
        if !self.has_edges {
            line.trim_start_matches(['#', '%']).trim().clone_into(&mut self.last_comment);
        }
        Ok(())
    }

    /// Takes a line before which there is no edge. Gives false for a title or a header.
    fn is_first_edge(
        &mut self,
        number: u64,
        line: &str,
        fields: &[&str],
        edges: &mut Edges,
    ) -> Result<bool> {
        if self.header.is_none() && self.title.is_none() && networkx::split(line).is_none() {
            let header = Header::new(&self.last_comment).unwrap_or_default();
            // A comment that gives the usual order demands nothing of the rows.
            let matters = |header: &Header| !header.is_plain() || edges.weight_name.is_some();
            self.header = header.filter(|header| matters(header) && header.describes(line));
        }
        let is_vertex = |field: &&str| whole_number(field, "").is_ok();
        let starts_as_edge = fields.len() > 1 && fields[..2].iter().all(is_vertex);
        let is_edge = self.header.as_ref().map_or(starts_as_edge, |header| header.is_edge(line));
        if !is_edge && let Some(header) = Header::new(line)? {
            (self.header, self.title) = (Some(header), None);
            return Ok(false);
        }
        if let Some((first, error)) = self.title.take() {
            if is_edge || number - first >= MAX_TITLE_LINES {
                return Err(error);
            }
            self.title = Some((first, error));
            return Ok(false);
        }
        if self.header.is_none() && fields[0].starts_with(char::is_alphabetic) {
            let error = anyhow!(
                "{} is neither an edge between numbered vertices nor a header with names such as \
                 `from` and `to`; put # before a title",
                shown(line.trim())
            );
            self.title = Some((number, error.context(AtLine(number))));
            return Ok(false);
        }
        let has_attributes = networkx::split(line).is_some();
        match &mut self.header {
            Some(header) if header.is_plain() && has_attributes => {}
            Some(header) if edges.weighted => header.choose_weight(edges)?,
            None if !has_attributes => edges.refuse_weight_name()?,
            _ => {}
        }
        self.has_edges = true;
        Ok(true)
    }

    /// Takes a row whose columns go by their names.
    fn row(&mut self, number: u64, line: &str, edges: &mut Edges) -> Result<()> {
        let header = self.header.as_ref().expect("only a header gives names");
        if !header.add(line, edges)? {
            self.open_row = Some((number, line.to_owned()));
        }
        Ok(())
    }

    fn plain_edge(&self, line: &str, fields: &[&str], edges: &mut Edges) -> Result<()> {
        let fields = self.konect.as_ref().map_or(Ok(fields), |konect| konect.edge(fields))?;
        if let Some(header) = &self.header {
            let (found, width) = (fields.len(), header.width());
            ensure!(found <= width, "it has {found} fields, but the header has {width}");
        }
        let ([from, to] | [from, to, _]) = fields else {
            let cure = if fields.len() > 3 { "; further columns need a header" } else { "" };
            bail!("expected `from to [weight]`, but found {}{cure}", shown(line.trim()));
        };
        edges.add(from, to, fields.get(2).copied())
    }

    fn edge_with_attributes(
        &mut self,
        vertices: &str,
        dictionary: &str,
        edges: &mut Edges,
    ) -> Result<()> {
        let [from, to] = fields::of_numbers(vertices)[..] else {
            bail!("expected two vertices before the attributes, but found {}", shown(vertices));
        };
        let weight = networkx::attribute(dictionary, attribute_name(edges))?;
        self.with_attributes += 1;
        self.without_weight += u64::from(weight.is_none());
        edges.add(from, to, edges.weighted.then(|| weight.unwrap_or("1")))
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

/// The networkx attribute that holds the weight.
fn attribute_name(edges: &Edges) -> &str {
    edges.weight_name.as_deref().unwrap_or("weight")
}
