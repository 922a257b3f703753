//! Hands the file to the reader of its format.

use std::io::Read;

use anyhow::{Result, ensure};

use crate::dimacs::{self, Dimacs};
use crate::edge_list::EdgeList;
use crate::edges::Edges;
use crate::matrix_market::{self, Matrix};
use crate::{fields, lines};

enum Format {
    /// No data has come yet.
    Unknown,
    EdgeList,
    Matrix(Matrix),
    Dimacs(Dimacs),
}

/// Adds a file's graph to `edges`. The first line of data decides the format, but a file whose
/// `extension` names a format must have that one.
pub fn graph(input: impl Read, extension: &str, mut edges: Edges) -> Result<Edges> {
    // An edge list's leading comments count, so it gets them before the format is known.
    let (mut format, mut list) = (Format::Unknown, EdgeList::default());
    let is_named = |name| extension.eq_ignore_ascii_case(name);
    lines::for_each(input, |number, written| {
        let line = written.trim();
        let is_first = matches!(format, Format::Unknown);
        if matrix_market::is_banner(line) {
            ensure!(is_first, "a Matrix Market banner must come before all data");
            format = Format::Matrix(Matrix::new(line, &mut edges)?);
            return edges.refuse_weight_name();
        } else if is_first && (is_named("gr") || dimacs::is_start(line)) {
            format = Format::Dimacs(Dimacs::default());
            edges.refuse_weight_name()?;
        }
        let fields = fields::of_numbers(line);
        if matches!(format, Format::Unknown) && !fields.is_empty() {
            // As an edge list, its size line would read as an edge.
            ensure!(!is_named("mtx"), "a .mtx file starts with a %%MatrixMarket banner");
            format = Format::EdgeList;
        }
        match &mut format {
            Format::Unknown | Format::EdgeList => list.line(number, written, &fields, &mut edges),
            _ if fields.is_empty() => Ok(()),
            Format::Dimacs(dimacs) => dimacs.line(line, &mut edges),
            Format::Matrix(matrix) => matrix.line(&fields, &mut edges),
        }
    })?;
    match format {
        Format::Matrix(matrix) => matrix.finish(&edges)?,
        Format::Dimacs(dimacs) => dimacs.finish(&edges)?,
        Format::Unknown | Format::EdgeList => list.finish(&mut edges)?,
    }
    Ok(edges)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BANNER: &str = "%%MatrixMarket matrix coordinate";

    fn graph(text: &[u8], extension: &str, weighted: bool) -> Result<Edges> {
        super::graph(text, extension, Edges::new(weighted, None))
    }

    fn edges(text: impl AsRef<[u8]>) -> Vec<[u64; 2]> {
        let (numbers, pairs, _) = graph(text.as_ref(), "", false).unwrap().into_parts();
        pairs.into_iter().map(|pair| pair.map(|id| numbers[id as usize])).collect()
    }

    #[track_caller]
    fn refuses(text: &str, start: &str) {
        let message = format!("{:#}", graph(text.as_bytes(), "", false).unwrap_err());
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
            "Source\t\tDestination\n\t1\t2\n2\t\t3\n",
            "\u{feff}1 2\n\u{feff}2 3\n",
            "\"Source\",\"Target\"\n\" 1 \",\" 2 \"\n2,3",
            "c title, 100%\r\n\r\np sp 3 2\nc\n a 1 2 7\nA\t2 3  -1 \n",
            "\u{feff}P SP 3 2\na \"1\" \"2\" 7\na 2 3 1",
        ] {
            assert_eq!(edges(text), [[1, 2], [2, 3]], "{text:?}");
        }
        let utf16 = "\u{feff}1 2\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(edges(utf16.collect::<Vec<_>>()), [[1, 2]]);
        assert_eq!(edges(b"# caf\xe9\n1 2\n"), [[1, 2]]);
        assert_eq!(edges("1 2\r".repeat(300_000)).len(), 300_000, "over 1 MiB with no LF");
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
        refuses("1 2 5%", "line 1: the weight \"5%\" is not a number");
        refuses(&format!("{}x", "1 2\r\n".repeat(9000)), "line 9001: expected");
        refuses("head tail\n1 2", "line 1: \"head tail\" is neither an edge");
        refuses(&"1".repeat(2 << 20), "line 1: it is over the limit of 1 MiB");
    }

    #[test]
    fn a_doubtful_row_is_neither_shifted_nor_skipped() {
        refuses("1\t2\t3\n1\t\t5", "line 2: the file has three columns, so line 2 has an empty");
        refuses("\t2\t5\n1\t2\t3", "line 2: the file has three columns, so line 1 has an empty");
        refuses("from,to\n1,000,2", "line 2: it has 3 fields, but the header has 2");
        refuses("1,2\n#N/A,3", "line 2: \"#N/A\" is not a vertex number");
        refuses("1 2 #DIV/0!", "line 1: the weight \"#DIV/0!\" is not a number");
        // Gzip, and UTF-16 without its mark.
        for start in ["\x1f\u{8b}\x08", "#\0\n\0"] {
            refuses(start, "line 1: this is not plain text");
        }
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
        assert!(graph(&b"2 2 1\n1 2\n"[..], "MTX", false).is_err());
    }

    #[test]
    fn a_dimacs_file_must_be_as_it_declares() {
        refuses("c only\n", "the file ends before its `p sp VERTICES ARCS` line");
        refuses("c\na 1 2 3", "line 2: `p sp VERTICES ARCS` must come before any arc");
        refuses("p max 2 1", "line 1: expected `p sp VERTICES ARCS` or `a FROM TO WEIGHT`");
        refuses("p sp 2 1\na 1 2", "line 2: expected `p sp VERTICES ARCS` or `a FROM TO WEIGHT`");
        refuses("p sp 2 1\np sp 2 1", "line 2: there is a second `p` line");
        refuses("p sp 2 1\na 1 3 1", "line 2: vertex 3 is not from 1 to 2");
        refuses("p sp 2 2\na 1 2 1", "the file ends after 1 of its 2 arcs");
        refuses("p sp 2 0\na 1 2 1", "line 2: the `p` line declares only 0 arcs");
        assert!(graph(&b"1 2\n"[..], "gr", false).is_err());
    }

    #[test]
    fn a_weighted_search_needs_a_sound_weight_on_each_edge() {
        for (text, start) in [
            ("1 2 3\n2 3 -0.5", "line 2: the weight \"-0.5\" is negative"),
            ("p sp 2 1\na 1 2 -7", "line 2: the weight \"-7\" is negative"),
            ("1,2,3\n2,3,", "line 2: the edge has no weight"),
            ("1 2 NaN", "line 1: the weight \"NaN\" is not a number"),
            ("1 2 inf", "line 1: the weight \"inf\" is over the limit"),
            ("1 2 9007199254740993", "line 1: the weight \"9007199254740993\" is over the limit"),
            (&format!("{BANNER} pattern general"), "line 1: --weighted needs a matrix of integer"),
            (&format!("{BANNER} complex general"), "line 1: --weighted needs a matrix of integer"),
            (
                &format!("{BANNER} real skew-symmetric"),
                "line 1: a skew-symmetric matrix has negative",
            ),
        ] {
            let message = format!("{:#}", graph(text.as_bytes(), "", true).unwrap_err());
            assert!(message.starts_with(start), "{message}");
        }
    }
}
