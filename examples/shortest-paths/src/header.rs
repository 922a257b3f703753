//! An edge list's header, whose names say which columns hold an edge, and the rows under it.

use anyhow::{Context, Result, bail, ensure};

use crate::edges::Edges;
use crate::fields::{self, Separator};
use crate::lines::{shown, whole_number};

/// Names for an edge's first and second vertex. Those at equal places are the usual pairs. A later
/// group counts only if no earlier one fits, since `start` and `end` beside `from` and `to` are times.
const VERTEX_NAMES: [[&[&str]; 2]; 5] = [
    [&["from", "source", "src", "origin"], &["to", "target", "dst", "destination", "dest", "tgt"]],
    [&["start"], &["end"]],
    [&["node1"], &["node2"]],
    [&["vertex1"], &["vertex2"]],
    [&["u"], &["v"]],
];
/// Names for the weight. The second group counts only if no column has a name of the first.
const WEIGHT_NAMES: [&[&str]; 2] =
    [&["weight", "weights", "edgeweight"], &["cost", "length", "distance", "dist", "w"]];

/// The columns of an edge list, counted from 0.
pub struct Header {
    separator: Separator,
    names: Vec<String>,
    from: usize,
    to: usize,
    weight: Option<usize>,
    /// Gephi's column `Type`, which says of each edge whether it is directed.
    direction: Option<usize>,
}

impl Header {
    /// Reads a line, which gives `None` unless it names a column for each of an edge's vertices.
    pub fn new(line: &str) -> Result<Option<Self>> {
        let separators = [',', ';', '\t', '|'].map(Separator::Character);
        for separator in separators.into_iter().chain([Separator::Blanks]) {
            let Ok(row) = fields::of_row(line, separator, |_| false) else { continue };
            let names = Vec::from_iter(row.fields.into_iter().map(str::to_owned));
            // Two tabs together align the names. One at the start follows an index with no name.
            if separator == Separator::Character('\t') && names.iter().skip(1).any(String::is_empty)
            {
                continue;
            }
            if let Some([from, to]) = vertex_columns(&names)? {
                let weight = columns(&names, WEIGHT_NAMES[0]).first().copied();
                let direction = columns(&names, &["type"]).first().copied();
                return Ok(Some(Self { separator, names, from, to, weight, direction }));
            }
        }
        Ok(None)
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// Whether the columns are `from to [weight]`, as in a file with no header.
    pub fn is_plain(&self) -> bool {
        matches!((self.from, self.to, self.weight, self.width()), (0, 1, _, 2) | (0, 1, Some(2), 3))
    }

    /// Whether this, found in a comment, is the header of `row` and no sentence such as `from A to B`.
    pub fn describes(&self, row: &str) -> bool {
        let has_only_known_names = self.width() == 2 + usize::from(self.weight.is_some());
        (has_only_known_names || self.separator != Separator::Blanks)
            && self.is_edge(row)
            && self.cut(row).is_ok_and(|row| row.fields.len() == self.width())
    }

    /// Whether the line has a number in each vertex's column.
    pub fn is_edge(&self, line: &str) -> bool {
        self.cut(line).is_ok_and(|fields::Row { fields, .. }| {
            let vertices = [self.from, self.to].map(|column| fields.get(column));
            vertices.iter().all(|field| field.is_some_and(|field| whole_number(field, "").is_ok()))
        })
    }

    /// Finds the column that a weighted search adds up, and notes a choice that may surprise.
    pub fn choose_weight(&mut self, edges: &mut Edges) -> Result<()> {
        let is_other = |&at: &usize| at != self.from && at != self.to && !self.names[at].is_empty();
        let others = Vec::from_iter((0..self.width()).filter(is_other));
        let listed = || Vec::from_iter(others.iter().take(20).map(|&at| shown(&self.names[at])));
        let choices = match &edges.weight_name {
            Some(name) => {
                let is_named = |&at: &usize| self.names[at].to_lowercase() == name.to_lowercase();
                let named = Vec::from_iter(others.iter().copied().filter(is_named));
                ensure!(!named.is_empty(), "the header has no column {} for --weight", shown(name));
                named
            }
            None => {
                let mut named = WEIGHT_NAMES.iter().map(|names| columns(&self.names, names));
                named.find(|named| !named.is_empty()).unwrap_or_else(|| others.clone())
            }
        };
        let weight = match choices[..] {
            [] => bail!("the header has no column of weights for --weighted"),
            [only] => only,
            _ => bail!(
                "the header has {} beside the vertices; choose one with --weight NAME",
                listed().join(", ")
            ),
        };
        if edges.weight_name.is_none() && self.weight != Some(weight) {
            let name = shown(&self.names[weight]);
            edges.notes.push(format!("the weights are those of the column {name}"));
        }
        self.weight = Some(weight);
        Ok(())
    }

    /// Whether a column may hold any text, since it has no part of the edge.
    pub fn is_text(&self, column: usize) -> bool {
        column < self.width()
            && ![Some(self.from), Some(self.to), self.weight].contains(&Some(column))
    }

    /// Cuts a row as the header is cut, or at blanks if it lacks the header's separator.
    fn cut<'a>(&self, line: &'a str) -> Result<fields::Row<'a>> {
        fields::of_row(line, self.separator_of(line), |column| self.is_text(column))
    }

    fn separator_of(&self, line: &str) -> Separator {
        match self.separator {
            Separator::Character(separator) if !line.contains(separator) => Separator::Blanks,
            separator => separator,
        }
    }

    /// Adds a row's edge. Gives false, and adds nothing, if the row goes on after this line.
    pub fn add(&self, line: &str, edges: &mut Edges) -> Result<bool> {
        let fields::Row { fields, is_open } = self.cut(line)?;
        let (found, width) = (fields.len() + usize::from(is_open), self.width());
        // Blanks leave no trace of an empty field, so those after it would shift.
        let may_shift = self.separator_of(line) == Separator::Blanks
            && !is_open
            && (found, self.from.max(self.to)) != (2, 1);
        ensure!(
            found == width || found < width && !may_shift || found == 0,
            "it has {found} fields, but the header has {width}; put quotes around a field that \
             holds a separator, and # before a title"
        );
        if is_open || found == 0 {
            return Ok(!is_open);
        }
        let field = |column: usize| fields.get(column).copied().unwrap_or_default();
        let weight = self.weight.map(field).filter(|weight| !weight.is_empty());
        edges.add(field(self.from), field(self.to), weight)?;
        if self.direction.is_some_and(|column| field(column).eq_ignore_ascii_case("undirected")) {
            edges.add(field(self.to), field(self.from), weight)?;
        }
        Ok(true)
    }
}

/// The columns of an edge's two vertices, if the header has both.
fn vertex_columns(names: &[String]) -> Result<Option<[usize; 2]>> {
    for [from_names, to_names] in VERTEX_NAMES {
        let only_pair = |from, to| match (&columns(names, from)[..], &columns(names, to)[..]) {
            (&[from], &[to]) => Some([from, to]),
            _ => None,
        };
        if columns(names, from_names).is_empty() || columns(names, to_names).is_empty() {
            continue;
        }
        let usual = from_names.chunks(1).zip(to_names.chunks(1));
        let usual = Vec::from_iter(usual.filter_map(|(from, to)| only_pair(from, to)));
        let pair =
            if let [only] = usual[..] { Some(only) } else { only_pair(from_names, to_names) };
        return pair.map(Some).context(
            "several columns are named like an edge's first or second vertex; rename all but one \
             pair, or put # before a title",
        );
    }
    Ok(None)
}

/// The columns that have one of the `wanted` names. `Source_ID` and `from node` count as `source`
/// and `from`.
fn columns(names: &[String], wanted: &[&str]) -> Vec<usize> {
    let is_wanted = |name: &String| {
        let name = name.to_lowercase().replace([' ', '_', '-', '.', ':'], "");
        let endings = ["id", "node", "vertex"].iter();
        wanted.contains(&endings.fold(&*name, |name, end| name.strip_suffix(end).unwrap_or(name)))
    };
    (0..names.len()).filter(|&column| is_wanted(&names[column])).collect()
}
