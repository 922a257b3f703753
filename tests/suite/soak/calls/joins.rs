//! The soak's joins.

use anyhow::Result;
use fastrand::Rng;
use interwarp::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use interwarp::{Device, JoinOptions, JoinRows, JoinTable, join, join_count};

use super::job::Job;
use super::keys::{Shape, log_uniform, random_numbers};

/// The count and a checksum of some pairs of rows. It spares sorting millions of them.
#[derive(Debug, Default, PartialEq)]
struct Digest {
    len: usize,
    sum: u64,
}

impl Digest {
    fn add(&mut self, left: Option<u32>, right: Option<u32>) {
        let [left, right] = [left, right].map(|row| row.map_or(0, |row| u64::from(row) + 1));
        self.len += 1;
        self.sum = self.sum.wrapping_add(Rng::with_seed(left << 32 | right).u64(..));
    }

    fn add_rows(&mut self, rows: &JoinRows<u32>) -> interwarp::Result<()> {
        rows.to_vec()?.into_iter().for_each(|(left, right)| self.add(left, right));
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
struct Request {
    kind: JoinKind,
    matching_nulls: bool,
}

impl Request {
    fn random(rng: &mut Rng) -> Self {
        let kind = [Inner, Left, Right, Full, Semi, Anti][rng.usize(..6)];
        Self { kind, matching_nulls: rng.bool() }
    }

    fn options(self) -> JoinOptions {
        if self.matching_nulls { self.kind.matching_nulls() } else { self.kind.into() }
    }

    /// Joins on the CPU, with a chain of the right rows of each key.
    fn model(self, shape: &Shape, left: &[u32], right: &[u32]) -> Digest {
        let keys = left.iter().chain(right).max().map_or(0, |&most| most as usize + 1);
        let (mut last, mut earlier) = (vec![None; keys], vec![None; right.len()]);
        for (&number, row) in right.iter().zip(0..) {
            if self.matching_nulls || !shape.has_null(number) {
                earlier[row as usize] = last[number as usize].replace(row);
            }
        }
        let (mut digest, mut is_matched) = (Digest::default(), vec![false; right.len()]);
        for (&number, row) in left.iter().zip(0..) {
            match (self.kind, last[number as usize]) {
                (Inner | Left | Right | Full, first @ Some(_)) => {
                    for other in std::iter::successors(first, |&other| earlier[other as usize]) {
                        is_matched[other as usize] = true;
                        digest.add(Some(row), Some(other));
                    }
                }
                (Left | Full | Anti, None) | (Semi, Some(_)) => digest.add(Some(row), None),
                _ => {}
            }
        }
        for (is_matched, row) in is_matched.into_iter().zip(0..) {
            if matches!(self.kind, Right | Full) && !is_matched {
                digest.add(None, Some(row));
            }
        }
        digest
    }
}

/// Most numbers below `distinct`, each once or up to twice. So a join with them stays small.
fn seldom_repeated(rng: &mut Rng, distinct: u32) -> Vec<u32> {
    let copies = rng.usize(1..=2);
    let all = (0..copies).flat_map(|_| 0..distinct);
    let mut numbers = Vec::from_iter(all.filter(|_| rng.u8(..4) != 0));
    rng.shuffle(&mut numbers);
    numbers
}

pub fn one_join(job: &mut Job<'_>) -> Result<()> {
    let request = Request::random(&mut job.rng);
    let mut sides = [job.numbers(), seldom_repeated(&mut job.rng, job.distinct)];
    job.rng.shuffle(&mut sides);
    let (left, right, mut found) = (job.keys(&sides[0])?, job.keys(&sides[1])?, Digest::default());
    found.add_rows(&join(&job.device, left.columns(), right.columns(), request.options())?)?;
    assert_eq!(found, request.model(&job.shape, &sides[0], &sides[1]), "{request:?}");
    let count = join_count(&job.device, left.columns(), right.columns(), request.options())?;
    assert_eq!(count, found.len, "the count of {request:?}");
    Ok(())
}

/// A table that all threads probe at once.
pub struct SharedTable {
    table: JoinTable,
    shape: Shape,
    distinct: u32,
    numbers: Vec<u32>,
}

impl SharedTable {
    pub fn new(device: &Device, rng: &mut Rng, most_rows: usize) -> Result<Self> {
        let distinct = 1 + log_uniform(rng, most_rows / 4) as u32;
        let (shape, numbers) = (Shape::random(rng, distinct), seldom_repeated(rng, distinct));
        let table = JoinTable::new(device, shape.keys(device, rng, &numbers)?.columns())?;
        Ok(Self { table, shape, distinct, numbers })
    }
}

pub fn shared_join_table(job: &mut Job<'_>) -> Result<()> {
    let SharedTable { table, shape, distinct, numbers: right } = job.shared;
    (job.shape, job.distinct) = (shape.clone(), *distinct);
    let left = random_numbers(&mut job.rng, job.rows, *distinct);
    let (request, keys) = (Request::random(&mut job.rng), job.keys(&left)?);
    let (due, mut found) = (request.model(shape, &left, right), Digest::default());
    if job.rng.bool() {
        found.add_rows(&table.join(keys.columns(), request.options())?)?;
    } else {
        let most_rows = 1 + due.len / job.rng.usize(1..9);
        let take = |piece| found.add_rows(&piece);
        table.join_in_pieces(keys.columns(), request.options(), most_rows, take)?;
    }
    assert_eq!(found, due, "{request:?}");
    Ok(())
}
