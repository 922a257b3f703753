//! Runs the program, on the GPU if there is one.

use std::io::Write;
use std::process::{Command, Stdio};

/// What it prints, or else its error.
fn run(input: impl AsRef<[u8]>, options: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_point-cloud"));
    command.arg("-").args(options.split(' '));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may refuse its options before it reads.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() || output.stdout.is_empty());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn lines(points: &[[f64; 3]]) -> String {
    points.iter().map(|[x, y, z]| format!("{x} {y} {z}\n")).collect()
}

/// Whole coordinates make many distances equal the radius. They lie far from zero, as a survey's do.
#[test]
fn counts_agree_with_a_loop_over_all_pairs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let points =
        Vec::from_iter((0..400).map(|_| [5e6, -3e5, 0.0].map(|it| it + f64::from(rng.i32(-9..9)))));
    let mut expected = "x,y,z,neighbours\n".to_owned();
    for [x, y, z] in &points {
        let is_near =
            |[a, b, c]: &&[f64; 3]| (a - x).powi(2) + (b - y).powi(2) + (c - z).powi(2) <= 25.0;
        expected += &format!("{x},{y},{z},{}\n", points.iter().filter(is_near).count() - 1);
    }
    assert_eq!(run(lines(&points), "--radius 5 --check"), Ok(expected));
}

#[test]
fn voxels_become_their_centroids_before_the_count() {
    let input = "0 0 0\n9 0 0\n1 1 0.5\n2 0 0\n";
    assert_eq!(run(input, "--voxel 2").unwrap(), "x,y,z\n0.5,0.5,0.25\n2,0,0\n9,0,0\n");
    let both = run(input, "--voxel 2 --radius 3").unwrap();
    assert_eq!(both, "x,y,z,neighbours\n0.5,0.5,0.25,1\n2,0,0,1\n9,0,0,0\n");

    let mut rng = fastrand::Rng::with_seed(2);
    let points = Vec::from_iter((0..1500).map(|_| [(); 3].map(|()| rng.f64() - 0.5)));
    let rows = run(lines(&points), "--voxel 0.2 --radius 0.3 --check").unwrap().lines().count();
    assert_eq!(rows, 1 + 125);
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let utf16 =
        Vec::from_iter("\u{feff}1 2 3\r\n4 5 -6.5\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let files: [&[u8]; 7] = [
        b"1\t2  3 255 0 0\r4e0 +5 -6.5 caf\xe9",
        b"\xef\xbb\xbf# a scan\r\n\r\n1, 2, 3\r\n4,5,-6.5\r\n,,\r\n",
        b"//X Y Z\n2\n1 2 3\n4 5 -6.5\n",
        b"\"id\",\"Z\",\"x\",\"y\"\n0,3,1,2\n1,-6.5,4,5\n",
        b",x,y,z\n0,1,2,3\n,x,y,z\n1,4,5,-6.5\n",
        b"1;2;3\n4;5;-6.5\n",
        &utf16,
    ];
    for file in files {
        assert_eq!(
            run(file, "--voxel 1").unwrap(),
            "x,y,z\n4,5,-6.5\n1,2,3\n",
            "{}",
            file.escape_ascii()
        );
    }
    assert_eq!(run("", "--voxel 1 --radius 1").unwrap(), "x,y,z,neighbours\n");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (input, options, cause) in [
        ("1 2 3\n\n4 5\n", "--radius 1", "line 3: z is missing"),
        ("1 nan 3\n", "--radius 1", "y is \"nan\""),
        ("1,5 2,5 3,5\n", "--radius 1", "not a finite number"),
        ("1,5;2,5;3,5\n", "--radius 1", "x is \"1,5\""),
        ("east north up\n1 2 3\n", "--radius 1", "a header must name x, y and z"),
        ("3\n1 2 3\n", "--radius 1", "a count of 3 points, but has 1"),
        ("\u{1f}\u{8}\0\0", "--radius 1", "not plain text"),
        ("0 0 0\n0 1e7 0\n", "--voxel 1", "spans 10000000 along y"),
        ("0 0 0\n", "--radius 0", "from 1e-15"),
        ("0 0 0\n", "--check", "--voxel"),
    ] {
        let message = run(input, options).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
