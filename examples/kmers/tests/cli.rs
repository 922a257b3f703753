//! Runs the program, on the GPU if there is one, against a CPU reference.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{env, fs, io, process};

use flate2::Compression;
use flate2::write::GzEncoder;

fn kmers(file: &Path, k: usize) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kmers"));
    command.arg(file).args(["-k", &k.to_string()]);
    command
}

fn run_with(contents: &[u8], k: usize, prepare: impl FnOnce(&mut Command)) -> Output {
    static FILES: AtomicU32 = AtomicU32::new(0);
    let name = format!("kmers-{}-{}.fa", process::id(), FILES.fetch_add(1, Relaxed));
    let file = env::temp_dir().join(name);
    fs::write(&file, contents).unwrap();
    let mut command = kmers(&file, k);
    prepare(&mut command);
    let output = command.output().unwrap();
    fs::remove_file(file).unwrap();
    output
}

/// The one row of a run that succeeds.
fn row(contents: impl AsRef<[u8]>, k: usize) -> String {
    let output = run_with(contents.as_ref(), k, |_| {});
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let csv = String::from_utf8(output.stdout).unwrap();
    csv.strip_prefix("total,distinct,max\n").unwrap().strip_suffix('\n').unwrap().to_owned()
}

#[track_caller]
fn assert_refused(contents: impl AsRef<[u8]>, k: usize, cause: &str) {
    let output = run_with(contents.as_ref(), k, |_| {});
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty(), "{message}");
    assert!(message.contains(cause), "{message}");
}

fn reference(records: &[String], k: usize) -> String {
    let mut counts = HashMap::<_, u64>::new();
    for window in records.iter().flat_map(|record| record.as_bytes().windows(k)) {
        let window = window.to_ascii_uppercase();
        if window.iter().all(|letter| b"ACGT".contains(letter)) {
            *counts.entry(window).or_default() += 1;
        }
    }
    let (total, max) = (counts.values().sum::<u64>(), counts.values().max().unwrap_or(&0));
    format!("{total},{},{max}", counts.len())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn random_records_match_the_reference() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut letter = || match random.u8(..100) {
        0 => 'N',
        _ => random.choice(b"ACGTacgt").map(|&letter| letter as char).unwrap(),
    };
    let mut records = Vec::from(
        [0, 1, 31, 32, 33, 64, 700, 5000].map(|len| (0..len).map(|_| letter()).collect()),
    );
    records.extend([String::clone(&records[6]), "AC".repeat(1500)]);
    let mut text = String::new();
    for record in &records {
        text += ">ACGT is a name here\n";
        for line in record.as_bytes().chunks(60) {
            text.extend([str::from_utf8(line).unwrap(), "\n"]);
        }
    }
    for k in [1, 2, 5, 16, 17, 31, 32] {
        assert_eq!(row(&text, k), reference(&records, k), "k = {k}");
    }
}

#[test]
fn the_lowest_and_highest_keys_are_legal() {
    let (t, a) = ("T".repeat(40), "A".repeat(33));
    assert_eq!(row(format!(">t\n{t}G\n>a\n{a}\n"), 32), "12,3,9");
}

#[test]
fn layout_changes_nothing() {
    for text in [
        ">a\nACGTAC\n>b\nACG",
        "\u{feff}>a\r\nAC\r\n\r\ngt\r\nac \r\n>b\r\nacg\r\n",
        "\n; a comment\n>a \u{e9}\rACG\tTAC\r>empty\r>b\rACG\r",
    ] {
        assert_eq!(row(text, 3), "5,4,2", "{text:?}");
        assert_eq!(row(gzip(text), 3), "5,4,2", "{text:?}");
    }
    assert_eq!(row([gzip(">a\nACG"), gzip("TAC\n>b\nACG\n"), gzip("")].concat(), 3), "5,4,2");
    let utf16 = "\u{feff}>a\r\nACGTAC\r\n>b\r\nACG".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(row(Vec::from_iter(utf16), 3), "5,4,2");
}

#[test]
fn gzip_may_be_padded_with_zeros() {
    let members = [gzip(">a\nACG"), gzip("TAC\n>b\nACG\n")].concat();
    for zeros in [1, 9, 512, 100_000] {
        assert_eq!(row([members.clone(), vec![0; zeros]].concat(), 3), "5,4,2", "{zeros} zeros");
    }
}

#[test]
fn padding_hides_no_damage() {
    let (member, zeros) = (gzip(">a\nACGTAC\n"), [0; 10_000]);
    let mut wrong_checksum = member.clone();
    wrong_checksum[member.len() - 8] ^= 1;
    for pieces in [
        [&member[..member.len() - 8], &zeros, b""],
        [&member[..member.len() - 1], b"", b""],
        [&wrong_checksum, &zeros, b""],
        [&member, &member[..1], b""],
        [&member, &member[..5], &zeros],
        [&member, &zeros, &member],
        [&member, &zeros, b"x"],
        [&member, b">b\nACG\n", b""],
    ] {
        assert_refused(pieces.concat(), 3, "damaged or truncated gzip");
    }
}

#[test]
fn input_without_a_window_gives_zeros() {
    for text in ["", ">a\n", ">a\nAC\n>b\nGT\n", ">a\nACNGT-AC*GU\n"] {
        assert_eq!(row(text, 3), "0,0,0", "{text:?}");
    }
}

#[test]
fn bad_input_gets_its_line_and_cause() {
    assert_refused("\nACGT\n", 3, "line 2: expected a header");
    assert_refused("@read\nACGT\n+\nIIII\n", 3, "line 1: a header starts with `@`: this is FASTQ");
    assert_refused(">a\r\nACGT\r\n\r\nAC7T\r\n", 3, "line 4: a sequence holds `7`");
    assert_refused(">a\nAC>b\n", 3, "line 2: a sequence holds `>`");
    assert_refused(">a\nAC\u{a0}GT\n", 3, "line 2: a sequence holds a character outside ASCII");
    assert_refused(">\0a\0\n\0", 3, "line 1: a zero byte");
    assert_refused(">a\nAC\n@read\nAC\n", 3, "line 3: a header starts with `@`");
    assert_refused(&gzip(">a\nACGTACGT\n")[..20], 3, "truncated gzip");
    assert_refused(">a\nACGT\n", 0, "1..=32");
    assert_refused(">a\nACGT\n", 33, "1..=32");
}

#[test]
fn a_missing_file_is_named() {
    let output = kmers(Path::new("absent.fa"), 3).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: cannot open absent.fa"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (_, closed) = io::pipe().unwrap();
    let output = run_with(b">a\nACGT\n", 3, |command| _ = command.stdout(closed));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_failed_write_is_an_error() {
    let full = fs::File::create("/dev/full").unwrap();
    let output = run_with(b">a\nACGT\n", 3, |command| _ = command.stdout(full));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("cannot write the result"), "{message}");
}

#[test]
fn standard_input_is_read_and_skipped_letters_are_reported() {
    let (input, mut writer) = io::pipe().unwrap();
    writer.write_all(&gzip(">rna\nACGU\n>b\nacgu-n\n")).unwrap();
    drop(writer);
    let output = kmers(Path::new("-"), 3).stdin(input).output().unwrap();
    assert_eq!(output.stdout, b"total,distinct,max\n2,1,2\n");
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(notes.contains("note: 4 letter(s) are not A, C, G or T"), "{notes}");
    assert!(!notes.contains(['\r', '\x1b']), "progress is for a terminal: {notes}");
}
