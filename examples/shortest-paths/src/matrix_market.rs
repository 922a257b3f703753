//! Matrix Market coordinate files. The entry in row `i` and column `j` is an edge from `i` to `j`.

use anyhow::{Result, bail, ensure};

use crate::edges::Edges;
use crate::lines::{check_weight, shown, whole_number};

/// The state of a file whose banner has been read.
pub struct Matrix {
    /// The numbers on an entry's line after its row and column.
    values: usize,
    declared_entries: u64,
    entries: u64,
    edges: Edges,
}

/// Some collections write the banner with one `%`.
pub fn is_banner(line: &str) -> bool {
    let word = line.strip_prefix('%').and_then(|rest| rest.trim_start_matches('%').get(..12));
    word.is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
}

impl Matrix {
    pub fn new(banner: &str) -> Result<Self> {
        let banner = banner.to_lowercase();
        let words: Vec<_> = banner.split_whitespace().collect();
        let [_, "matrix", "coordinate", field, symmetry] = words[..] else {
            bail!("only `%%MatrixMarket matrix coordinate FIELD SYMMETRY` files hold a graph");
        };
        let values = match field {
            "pattern" => 0,
            "integer" | "real" | "double" => 1,
            "complex" => 2,
            _ => bail!("{} is not pattern, integer, real or complex", shown(field)),
        };
        let mut edges = Edges::default();
        edges.symmetric = match symmetry {
            "general" => false,
            "symmetric" | "skew-symmetric" | "hermitian" => true,
            _ => {
                bail!("{} is not general, symmetric, skew-symmetric or hermitian", shown(symmetry))
            }
        };
        Ok(Self { values, declared_entries: 0, entries: 0, edges })
    }

    /// Takes the size line, and then each entry.
    pub fn line(&mut self, fields: &[&str]) -> Result<()> {
        let Some(size) = self.edges.declared else {
            return self.size_line(fields);
        };
        let (expected, found) = (2 + self.values, fields.len());
        ensure!(found == expected, "the banner calls for {expected} fields, but there are {found}");
        let declared = self.declared_entries;
        ensure!(self.entries < declared, "the size line declares only {declared} entries");
        let vertex = |field| {
            let number = whole_number(field, "vertex number")?;
            ensure!((1..=size).contains(&number), "vertex {number} is not from 1 to {size}");
            Ok(number)
        };
        self.edges.add(vertex(fields[0])?, vertex(fields[1])?)?;
        self.entries += 1;
        fields[2..].iter().copied().try_for_each(check_weight)
    }

    fn size_line(&mut self, fields: &[&str]) -> Result<()> {
        let [rows, columns, entries] = fields else {
            bail!("expected the size line, `rows columns entries`");
        };
        let (rows, columns) = (whole_number(rows, "size")?, whole_number(columns, "size")?);
        ensure!(rows == columns, "a graph's matrix is square, but this is {rows} by {columns}");
        self.declared_entries = whole_number(entries, "size")?;
        self.edges.declared = Some(rows);
        Ok(())
    }

    pub fn finish(self) -> Result<Edges> {
        ensure!(self.edges.declared.is_some(), "the file ends before its size line");
        let (found, declared) = (self.entries, self.declared_entries);
        ensure!(found == declared, "the file ends after {found} of its {declared} entries");
        Ok(self.edges)
    }
}
