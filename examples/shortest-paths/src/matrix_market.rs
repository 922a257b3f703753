//! Matrix Market coordinate files. The entry in row `i` and column `j` is an edge from `i` to `j`.

use anyhow::{Result, bail, ensure};

use crate::edges::Edges;
use crate::lines::{number, shown, whole_number};

/// The state of a file whose banner has been read.
pub struct Matrix {
    /// The numbers on an entry's line after its row and column.
    values: usize,
    declared_entries: u64,
    entries: u64,
}

/// Whether the line is a `%%MatrixMarket` banner. Some collections write it with one `%`.
pub fn is_banner(line: &str) -> bool {
    let word = line.strip_prefix('%').and_then(|rest| rest.trim_start_matches('%').get(..12));
    word.is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
}

impl Matrix {
    pub fn new(banner: &str, edges: &mut Edges) -> Result<Self> {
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
        edges.symmetric = match symmetry {
            "general" => false,
            "symmetric" | "skew-symmetric" | "hermitian" => true,
            _ => {
                bail!("{} is not general, symmetric, skew-symmetric or hermitian", shown(symmetry))
            }
        };
        if edges.weighted {
            ensure!(
                values == 1,
                "--weighted needs a matrix of integer or real, but this is {field}"
            );
            let is_skew = symmetry == "skew-symmetric";
            ensure!(
                !is_skew,
                "a skew-symmetric matrix has negative weights; --weighted needs 0 or more"
            );
        }
        Ok(Self { values, declared_entries: 0, entries: 0 })
    }

    /// Takes the size line, and then each entry.
    pub fn line(&mut self, fields: &[&str], edges: &mut Edges) -> Result<()> {
        if edges.declared.is_none() {
            return self.size_line(fields, edges);
        }
        let (expected, found) = (2 + self.values, fields.len());
        ensure!(found == expected, "the banner calls for {expected} fields, but there are {found}");
        let declared = self.declared_entries;
        ensure!(self.entries < declared, "the size line declares only {declared} entries");
        self.entries += 1;
        edges.add(fields[0], fields[1], fields.get(2).copied())?;
        fields.get(3).map_or(Ok(()), |imaginary| number(imaginary).map(drop))
    }

    fn size_line(&mut self, fields: &[&str], edges: &mut Edges) -> Result<()> {
        let [rows, columns, entries] = fields else {
            bail!("expected the size line, `rows columns entries`");
        };
        let (rows, columns) = (whole_number(rows, "size")?, whole_number(columns, "size")?);
        ensure!(rows == columns, "a graph's matrix is square, but this is {rows} by {columns}");
        self.declared_entries = whole_number(entries, "size")?;
        edges.declared = Some(rows);
        Ok(())
    }

    pub fn finish(self, edges: &Edges) -> Result<()> {
        ensure!(edges.declared.is_some(), "the file ends before its size line");
        let (found, declared) = (self.entries, self.declared_entries);
        ensure!(found == declared, "the file ends after {found} of its {declared} entries");
        Ok(())
    }
}
