//! The tallies of a call: which there are, where their words lie, and which launches feed them.

use std::collections::BTreeMap;

use interwarp_kernels::tally::{JOB_TALLIES, Sliced, Spread, Tally, Term, Words, slice_bits};

use super::request::Request;
use crate::engine::plan::Tallying;
use crate::ops::keys::unwritten;
use crate::runtime::{Buffer, Device, Result};

/// A term of the value column at some place.
pub(super) type Wanted = (usize, Term);

pub(super) struct Tallies<'a> {
    pub device: &'a Device,
    pub requests: &'a [Request],
    pub slice_bits: u32,
    /// Sets of one tally, or of two that one launch can feed and whose words lie side by side.
    pub pairs: Vec<Vec<Wanted>>,
    /// For each column, the terms that its rows add to, in sets that one launch can gather.
    pub jobs: Vec<Vec<Vec<Term>>>,
    /// For each tally, how many lie before its pair, how many that has, and which of those it is.
    places: BTreeMap<Wanted, [usize; 3]>,
    /// The first column that has no null.
    first_full: usize,
    words: Buffer<u64>,
    /// The number of groups, and how many the words have room for.
    pub groups: usize,
    room: usize,
}

/// The tally that serves for `wanted`. Columns that have no null share those that ignore the values,
/// which belong to the `first_full` one of them.
fn owner(requests: &[Request], first_full: usize, wanted @ (column, term): Wanted) -> Wanted {
    if term.reads_numbers() || requests[column].has_nulls { wanted } else { (first_full, term) }
}

/// Each of the `pairs`, and how many tallies lie before it.
fn placed(pairs: &[Vec<Wanted>]) -> impl Iterator<Item = (&[Wanted], usize)> {
    pairs
        .iter()
        .scan(0, |before, pair| Some((&pair[..], std::mem::replace(before, *before + pair.len()))))
}

/// The [jobs](Tallies::jobs) of a column that owns these terms, which are in order.
fn jobs(own: impl Iterator<Item = Term>) -> Vec<Vec<Term>> {
    let terms = Vec::from_iter(own.filter(|term| term.stage().is_some()));
    let sets = terms.chunk_by(|a, b| (a.stage(), a.reference()) == (b.stage(), b.reference()));
    sets.flat_map(|set| set.chunks(JOB_TALLIES)).map(<[_]>::to_vec).collect()
}

/// The arrays of cells that a job has in shared memory.
pub(super) fn arrays(job: &[Term]) -> usize {
    job.len() + usize::from(job[0].reference().is_some())
}

pub(super) fn reads_numbers(jobs: &[Vec<Term>]) -> bool {
    jobs.iter().flatten().any(|term| term.reads_numbers())
}

impl<'a> Tallies<'a> {
    /// Those that these `requests` need for so many `rows`.
    pub fn new(device: &'a Device, requests: &'a [Request], rows: usize) -> Result<Self> {
        let first_full = requests.iter().position(|it| !it.has_nulls).unwrap_or(0);
        let wanted = requests.iter().enumerate().flat_map(|(column, request)| {
            request.terms(rows).map(move |term| owner(requests, first_full, (column, term)))
        });
        let class =
            |&(column, term): &Wanted| (term.stage(), term.op(requests[column].kind()) as u8);
        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_by_key(|wanted| (class(wanted), *wanted));
        wanted.dedup();
        let pairs = wanted.chunk_by(|a, b| class(a) == class(b)).flat_map(|alike| alike.chunks(2));
        let pairs = Vec::from_iter(pairs.map(<[_]>::to_vec));
        let places = placed(&pairs).flat_map(|(pair, before)| {
            pair.iter().enumerate().map(move |(place, &it)| (it, [before, pair.len(), place]))
        });
        let places = BTreeMap::from_iter(places);
        let own = |column| places.range((column, Term::Count)..(column + 1, Term::Count));
        let jobs = (0..requests.len()).map(|column| jobs(own(column).map(|(it, _)| it.1)));
        Ok(Self {
            device,
            requests,
            slice_bits: slice_bits(rows),
            jobs: jobs.collect(),
            places,
            pairs,
            first_full,
            words: unwritten(device, 0)?,
            groups: 0,
            room: 0,
        })
    }

    /// What the planner needs to know about adding so many `rows`.
    pub fn workload(&self, rows: usize) -> Tallying {
        let fed = || self.pairs.iter().map(|pair| pair[0].1).filter(|it| it.stage().is_some());
        let jobs = || self.jobs.iter().flatten();
        Tallying {
            rows,
            groups: self.groups,
            direct_launches: [fed().count(), fed().filter_map(Term::reference).count()],
            sorted_columns: self.jobs.iter().filter(|jobs| reads_numbers(jobs)).count(),
            jobs: jobs().count(),
            arrays: jobs().map(|job| arrays(job)).max().unwrap_or(1),
        }
    }

    /// Makes the groups so many. The new ones have zeros.
    pub fn grow(&mut self, groups: usize) -> Result<()> {
        if groups > self.room {
            let (room, tallies) = (groups.max(self.room * 3 / 2), self.places.len());
            let mut larger = Buffer::zeroed_in_order(self.device, room * tallies)?;
            for (pair, before) in placed(&self.pairs).filter(|_| self.room != 0) {
                let words = |room| before * room..before * room + pair.len() * self.groups;
                let (from, to) =
                    (self.words.view().slice(words(self.room)), larger.output_slice(words(room)));
                self.device.stream.copy_async(from, to)?.wait()?;
            }
            (self.words, self.room) = (larger, room);
        }
        self.groups = groups;
        Ok(())
    }

    /// The words, for launches on the device's stream.
    pub fn words(&self) -> Words<'_> {
        // SAFETY: no launch has another view of them, and the stream runs one after the other.
        Words { all: unsafe { self.words.shared_atomic_view() }, groups: self.groups }
    }

    /// Where a tally lies, if it is kept.
    pub fn of(&self, column: usize, term: Term) -> Tally {
        let found = self.places.get(&owner(self.requests, self.first_full, (column, term)));
        found.map_or(Tally::NONE, |&[before, width, place]| Tally {
            start: before * self.room + place,
            stride: width as u32,
            term,
        })
    }

    pub fn reference(&self, column: usize, term: Term) -> Tally {
        term.reference().map_or(Tally::NONE, |reference| self.of(column, reference))
    }

    pub fn sliced(&self, column: usize) -> Sliced {
        let of = |term| self.of(column, term);
        Sliced {
            exponent: of(Term::Exponent),
            level: of(Term::Level),
            slices: [Term::TopSlice, Term::MiddleSlice, Term::BottomSlice].map(of),
            width: self.slice_bits,
        }
    }

    pub fn spread(&self, column: usize) -> Spread {
        let of = |term| self.of(column, term);
        Spread {
            count: of(Term::Count),
            max: of(Term::Max),
            centre: of(Term::Centre),
            offsets: of(Term::Offsets),
            squared_offsets: of(Term::SquaredOffsets),
            settled_count: of(Term::SettledCount),
            settled_offsets: of(Term::SettledOffsets),
            kind: self.requests[column].kind(),
        }
    }
}
