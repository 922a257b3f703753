//! The whole program, on whichever device it chooses.

use super::*;

const BY_NAME: &str = "--key k --value v";

fn options(arguments: &str) -> Options {
    Options::parse_from(["group_by", "data"].into_iter().chain(arguments.split(' ')))
}

/// The output after its header, or the error.
fn outcome(input: &str, arguments: &str) -> String {
    let mut output = Vec::new();
    if let Err(error) = run(&options(arguments), input.as_bytes(), &mut output) {
        return format!("{error:#}");
    }
    let output = String::from_utf8(output).unwrap();
    output.strip_prefix("key,count,sum,sum_sq,min,max\n").unwrap().to_owned()
}

#[track_caller]
fn refuses(input: &str, arguments: &str, start: &str) {
    let message = outcome(input, arguments);
    assert!(message.starts_with(&format!("data: {start}")), "{message}");
}

#[test]
fn decimals_add_exactly_and_keys_are_sorted() {
    assert_eq!(
        outcome("k,v\nb,0.1\na,-3\nb,0.2\nB,1e30\na,1.25\nzero,-0.0\na,0\n", BY_NAME),
        format!(
            "B,1,{0},{0}{1},{0},{0}\na,3,-1.75,10.5625,-3,1.25\nb,2,0.3,0.05,0.1,0.2\n\
             zero,1,0,0,0,0\n",
            10i128.pow(30),
            "0".repeat(30)
        )
    );
}

#[test]
fn sums_of_squares_are_exact_past_64_bits() {
    for count in [1, 2, 7, 1000] {
        let values: Vec<i128> =
            (0..count).map(|n| 99_999_999_000_000_001 / count - 37 * n).collect();
        let input: String = values.iter().map(|value| format!("a,{value}\n")).collect();
        let (sum, sum_sq) = values.iter().fold((0, 0), |(s, q), v| (s + v, q + v * v));
        let expected =
            format!("a,{count},{sum},{sum_sq},{},{}\n", values[values.len() - 1], values[0]);
        assert_eq!(outcome(&input, "--key 1 --value 2 --no-header"), expected);
    }
}

#[test]
fn too_many_digits_round_the_sums_of_that_key_alone() {
    assert_eq!(
        outcome("k,v\na,1000\na,0.1234567890123456\nb,0.1234567890123456\n", BY_NAME),
        "a,2,1000.1234567890123,1000000.0152415788,0.1234567890123456,1000\n\
         b,1,0.1234567890123456,0.01524157875323881726870921383936,\
         0.1234567890123456,0.1234567890123456\n"
    );
}

#[test]
fn keys_stay_as_they_are() {
    let input = "k,v\n007,1\n7,1\n=1+1,1\n\"a,\"\"b\"\"\nc\",1\n,1\n\" x\",1\n";
    let keys = ["", " x", "007", "7", "=1+1", "\"a,\"\"b\"\"\nc\""];
    assert_eq!(outcome(input, BY_NAME), keys.map(|key| format!("{key},1,1,1,1,1\n")).concat());
}

#[test]
fn columns_go_by_name_or_number() {
    for (input, arguments) in [
        ("\u{feff} V ,x,x,,\"K\"\r\n\r\n2,,,,a\r\n", BY_NAME),
        ("K,k,v\nx,a,2\n", BY_NAME),
        ("k\tv\na\t2\n", "--key 1 --value 2 --delimiter tab"),
        ("2;a\n", "--key 2 --value 1 --delimiter ; --no-header"),
        ("k,2024\na,2\n", "--key 1 --value 2024"),
        ("k,1,2\na,2,9\n", "--key @1 --value @2"),
    ] {
        assert_eq!(outcome(input, arguments), "a,1,2,4,2,2\n", "{input:?}");
    }
}

#[test]
fn a_doubtful_column_is_refused() {
    refuses("k,v,v\n", BY_NAME, "line 1: --value: columns 2 and 3 are both named \"v\"");
    refuses("k,w\n", BY_NAME, "line 1: --value: there is no column \"v\"; the header, which");
    refuses("k;v\n", BY_NAME, "line 1: --key: there is no column \"k\"; the only field is");
    refuses("k,1,2\n", "--key k --value 2", "line 1: --value: 2 is a position, and also the name");
    refuses("a,2\n", "--key 1 --value 2", "line 1: this looks like data");
    refuses("a,2\n", "--key 0 --value 2 --no-header", "line 1: --key: there is no column \"0\"");
}

#[test]
fn a_bad_row_gets_its_line_and_cause() {
    refuses("k,v\r\n\r\na,1,5\r\n", BY_NAME, "line 3: it has 3 field(s), but the first row has 2");
    refuses("k,v\na\n", BY_NAME, "line 2: it has 1 field(s)");
    refuses("k,v\na,\n", BY_NAME, "line 2: the value is empty");
    refuses("k,v\na,1\nb,NaN\n", BY_NAME, "line 3: the value \"NaN\" is not a finite decimal");
}

#[test]
fn no_rows_give_no_groups() {
    assert_eq!(outcome("k,v\n", BY_NAME), "");
    assert_eq!(outcome("", "--key 1 --value 2 --no-header"), "");
    refuses("\n", BY_NAME, "the file is empty");
}

#[test]
fn a_closed_pipe_is_recognised() {
    let rows: String = (0..1000).map(|key| format!("{key},1\n")).collect();
    for input in ["k,v\n".to_owned(), format!("k,v\n{rows}")] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        assert!(is_closed_pipe(&run(&options(BY_NAME), input.as_bytes(), writer).unwrap_err()));
    }
}
