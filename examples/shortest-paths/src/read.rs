//! Reads an edge list, or hands a file with a banner to the Matrix Market reader.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use crate::edges::Edges;
use crate::lines::{self, check_weight, shown, whole_number};
use crate::matrix_market::{self, Matrix};

/// Column names that leave no doubt about an edge's direction.
const HEADERS: [[&str; 2]; 3] = [["from", "to"], ["source", "target"], ["src", "dst"]];

/// With `needs_banner` an edge list is refused, since it would take a size line for an edge.
pub fn graph(input: impl Read, needs_banner: bool) -> Result<Edges> {
    let (mut edges, mut matrix, mut first) = (Edges::default(), None, true);
    lines::for_each(input, |line| {
        if matrix_market::is_banner(line) {
            ensure!(first, "a Matrix Market banner must come before all data");
            matrix = Some(Matrix::new(line)?);
            return Ok(());
        }
        let fields = lines::fields(line);
        if fields.is_empty() {
            return Ok(());
        }
        let first = std::mem::take(&mut first);
        match &mut matrix {
            Some(matrix) => matrix.line(&fields),
            None if needs_banner => bail!("a .mtx file starts with a %%MatrixMarket banner"),
            None if first && is_header(&fields) => Ok(()),
            None if first && line.starts_with(char::is_alphabetic) => {
                edge(&mut edges, &fields).context("not an edge (put # before a title or a header)")
            }
            None => edge(&mut edges, &fields),
        }
    })?;
    matrix.map_or(Ok(edges), Matrix::finish)
}

fn is_header(fields: &[&str]) -> bool {
    let [a, b, ..] = fields else { return false };
    HEADERS.iter().any(|[from, to]| a.eq_ignore_ascii_case(from) && b.eq_ignore_ascii_case(to))
}

fn edge(edges: &mut Edges, fields: &[&str]) -> Result<()> {
    let ([from, to] | [from, to, _]) = fields else {
        bail!("expected `from to [weight]`, but found {}", shown(&fields.join(" ")));
    };
    edges.add(whole_number(from, "vertex number")?, whole_number(to, "vertex number")?)?;
    fields[2..].iter().copied().try_for_each(check_weight)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BANNER: &str = "%%MatrixMarket matrix coordinate";

    fn edges(text: impl AsRef<[u8]>) -> Vec<[u64; 2]> {
        let (numbers, pairs) = graph(text.as_ref(), false).unwrap().into_parts();
        pairs.into_iter().map(|pair| pair.map(|id| numbers[id as usize])).collect()
    }

    #[track_caller]
    fn refuses(text: &str, start: &str) {
        let message = format!("{:#}", graph(text.as_bytes(), false).unwrap_err());
        assert!(message.starts_with(start), "{message}");
    }

    #[test]
    fn edge_lists_read_alike_however_they_are_saved() {
        for text in [
            "1 2\n2 3 0.5\n",
            "\u{feff}# title\r\n\r\n  1\t2 % first\r\n2  3 5e-1 ",
            "% title\r1 2\r2 3\r",
            "FROM,To,weight\n\"1\", \"2\",\n,,\n2 , 3 , 0.5\n",
            "1;2\n2;3;1\n",
        ] {
            assert_eq!(edges(text), [[1, 2], [2, 3]], "{text:?}");
        }
        let utf16 = "\u{feff}1 2\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(edges(utf16.collect::<Vec<_>>()), [[1, 2]]);
        assert_eq!(edges(b"# caf\xe9\n1 2\n"), [[1, 2]]);
    }

    #[test]
    fn a_bad_edge_gets_its_line_and_cause() {
        refuses("1 2\r\n\r\n3\r\n", "line 3: expected `from to [weight]`, but found \"3\"");
        refuses("1 2 3 4", "line 1: expected `from to [weight]`");
        refuses("1 -2", "line 1: \"-2\" is not a vertex number");
        refuses("1,000 2", "line 1: \"000 2\" is not a vertex number");
        refuses("1,,2", "line 1: \"\" is not a vertex number");
        refuses("1 18446744073709551616", "line 1: \"18446744073709551616\" is not a vertex");
        refuses("1 2 0,5", "line 1: the weight \"0,5\" is not a number");
        refuses("target source\n1 2", "line 1: not an edge (put # before a title or a header)");
        refuses(&"1".repeat(2 << 20), "line 1: it is over the limit of 1 MiB");
    }

    #[test]
    fn matrices_of_each_field_are_read() {
        assert_eq!(edges(format!("{BANNER} pattern general\n% note\n2 2 1\n2 1\n")), [[2, 1]]);
        assert_eq!(edges(format!("{BANNER} complex hermitian\n2 2 1\n2 1 0 1\n")), [[2, 1]]);
        assert_eq!(edges("\n%matrixmarket MATRIX Coordinate Real General\n2 2 1\n2 1 0"), [[2, 1]]);
    }

    #[test]
    fn a_matrix_must_be_as_it_declares() {
        let pattern = |body| format!("{BANNER} pattern general\n{body}");
        refuses(&pattern(""), "the file ends before its size line");
        refuses(&pattern("2 3 0"), "line 2: a graph's matrix is square, but this is 2 by 3");
        refuses(&pattern("2 2 2\n1 2"), "the file ends after 1 of its 2 entries");
        refuses(&pattern("2 2 1\n1 2\n2 1"), "line 4: the size line declares only 1 entries");
        refuses(&pattern("2 2 1\n0 1"), "line 3: vertex 0 is not from 1 to 2");
        refuses(&pattern("2 2 1\n1 3"), "line 3: vertex 3 is not from 1 to 2");
        refuses(&pattern("2 2 1\n1 2 3"), "line 3: the banner calls for 2 fields");
        refuses("%%MatrixMarket matrix array real general", "line 1: only `%%MatrixMarket");
        refuses(&format!("1 2\n{}", pattern("")), "line 2: a Matrix Market banner must come");
        assert!(graph(&b"2 2 1\n1 2\n"[..], true).is_err());
    }
}
