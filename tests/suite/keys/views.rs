//! Keys of every kind through an index's view, against a model on the host.

use std::collections::{HashMap, HashSet};
use std::iter::repeat_with;

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{Buffer, ColumnRef, Device, Error, Index, Keys, LaunchOptions, Stream};
use interwarp_gpu::index::IndexView;
use interwarp_gpu::{View, kernel};
use interwarp_test_kernels::index::{
    ABSENT, COLLISION, Calls, FULL, TEXT_BYTES, TIMED_OUT, byte, index_bytes, index_names,
    index_records, index_shorts, name, record,
};

use crate::freeze::sweep;
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            kernels_and_the_host_agree<Shorts, Bytes, Names, Records>,
            a_collision_is_an_error_until_a_later_view<Bytes, Records>,
            a_lookup_compares_every_field<Records>,
            running_out_of_bytes_leaves_no_gap<Names, Records>,
            a_refused_string_takes_no_room,
            a_column_gets_flags_with_its_first_null,
            a_view_needs_its_types,
            two_streams_may_share_a_view,
        ],
    );
    suite.simulator(
        1,
        tests![
            a_key_may_have_sixteen_columns,
            a_kernels_panic_leaves_the_old_keys,
            a_stalled_insert_holds_up_no_other_key
        ],
    );
    suite.checked(
        1,
        tests![
            a_collision_is_an_error_until_a_later_view<Records>,
            running_out_of_bytes_leaves_no_gap<Records>,
        ],
    );
}

/// One kind of key.
trait Kind {
    /// The most bytes that its strings have.
    const BYTES: usize = 0;

    /// A text that only equal keys share.
    fn shown(text: &[u8], code: u32) -> String;
    fn on_host(index: &mut Index, text: &[u8], codes: &[u32], inserts: bool) -> Result<Vec<u32>>;
    fn launch(lent: Lent<'_>, calls: Calls<'_>) -> interwarp::Result<()>;
}

/// An index, with its device and the room for new keys and for their bytes.
type Lent<'a> = (&'a mut Index, &'a Device, [usize; 2]);

fn call<'a>(index: &mut Index, keys: impl Keys<'a>, inserts: bool) -> Result<Vec<u32>> {
    if inserts {
        return Ok(index.insert(keys)?);
    }
    Ok(Vec::from_iter(index.get(keys)?.into_iter().map(|id| id.unwrap_or(ABSENT))))
}

fn column<R: Copy, T>(rows: &[R], field: impl Fn(R) -> T) -> Vec<T> {
    rows.iter().copied().map(field).collect()
}

struct Shorts;

impl Kind for Shorts {
    fn shown(_: &[u8], code: u32) -> String {
        (code as i16).to_string()
    }

    fn on_host(index: &mut Index, _: &[u8], codes: &[u32], inserts: bool) -> Result<Vec<u32>> {
        call(index, &column(codes, |code| code as i16), inserts)
    }

    fn launch((index, device, [keys, bytes]): Lent<'_>, calls: Calls<'_>) -> interwarp::Result<()> {
        index.with_view(keys, bytes, |view| device.launch(index_shorts, (view, calls)).map(drop))
    }
}

struct Bytes;

impl Kind for Bytes {
    fn shown(_: &[u8], code: u32) -> String {
        format!("{:?}", byte(code))
    }

    fn on_host(index: &mut Index, _: &[u8], codes: &[u32], inserts: bool) -> Result<Vec<u32>> {
        call(index, &column(codes, byte), inserts)
    }

    fn launch((index, device, [keys, bytes]): Lent<'_>, calls: Calls<'_>) -> interwarp::Result<()> {
        index.with_view(keys, bytes, |view| device.launch(index_bytes, (view, calls)).map(drop))
    }
}

struct Names;

impl Kind for Names {
    const BYTES: usize = 31;

    fn shown(text: &[u8], code: u32) -> String {
        text[name(code)].escape_ascii().to_string()
    }

    fn on_host(index: &mut Index, text: &[u8], codes: &[u32], inserts: bool) -> Result<Vec<u32>> {
        call(index, &column(codes, |code| &text[name(code)]), inserts)
    }

    fn launch((index, device, [keys, bytes]): Lent<'_>, calls: Calls<'_>) -> interwarp::Result<()> {
        index.with_view(keys, bytes, |view| device.launch(index_names, (view, calls)).map(drop))
    }
}

struct Records;

impl Kind for Records {
    const BYTES: usize = 42;

    fn shown(text: &[u8], code: u32) -> String {
        let mut record = record(code, |range| &text[range]);
        // All NaNs print alike, and the sum drops the sign of a zero.
        record.4 = record.4.map(|float| float + 0.0);
        format!("{record:?}")
    }

    fn on_host(index: &mut Index, text: &[u8], codes: &[u32], inserts: bool) -> Result<Vec<u32>> {
        let rows = column(codes, |code| record(code, |range| &text[range]));
        let keys = (
            &column(&rows, |row| row.0),
            &column(&rows, |row| row.1),
            &column(&rows, |row| row.2),
            &column(&rows, |row| row.3),
            &column(&rows, |row| row.4),
            &column(&rows, |row| row.5),
        );
        call(index, keys, inserts)
    }

    fn launch((index, device, [keys, bytes]): Lent<'_>, calls: Calls<'_>) -> interwarp::Result<()> {
        index.with_view(keys, bytes, |view| device.launch(index_records, (view, calls)).map(drop))
    }
}

/// An index, and the id that it has given each key.
struct Modelled {
    device: Device,
    text: Vec<u8>,
    index: Index,
    ids: HashMap<String, u32>,
}

impl Modelled {
    /// Its text has few letters, so that equal strings lie in several places, and some end in zeros.
    fn new(case: &Case, device: &Device) -> Result<Self> {
        let mut rng = case.rng();
        let text = repeat_with(|| [0, b'a', 0xFF][rng.usize(..3)]).take(TEXT_BYTES).collect();
        Ok(Self { device: device.clone(), text, index: Index::new(device)?, ids: HashMap::new() })
    }

    /// Inserts the keys in a kernel that has `room`. With none, it looks them up.
    fn launch<K: Kind>(&mut self, codes: &[u32], room: Option<[usize; 2]>) -> Result<Vec<u32>> {
        let device = &self.device;
        let (text, mut ids) =
            (Buffer::from_slice(device, &self.text)?, Buffer::zeroed(device, codes.len())?);
        let (codes, inserts) = (Buffer::from_slice(device, codes)?, room.is_some());
        let calls = Calls { text: text.view(), codes: codes.view(), inserts, ids: ids.output() };
        K::launch((&mut self.index, device, room.unwrap_or_default()), calls)?;
        Ok(ids.to_vec()?)
    }

    fn insert_in_kernel<K: Kind>(&mut self, codes: &[u32], room: [usize; 2]) -> Result<Vec<u32>> {
        let ids = self.launch::<K>(codes, Some(room))?;
        self.learn::<K>(codes, &ids);
        Ok(ids)
    }

    fn insert_on_host<K: Kind>(&mut self, codes: &[u32]) -> Result<()> {
        let ids = K::on_host(&mut self.index, &self.text, codes, true)?;
        self.learn::<K>(codes, &ids);
        Ok(())
    }

    /// Checks that each key has one id, and each id below the length one key.
    fn learn<K: Kind>(&mut self, codes: &[u32], ids: &[u32]) {
        for (&code, &id) in codes.iter().zip(ids).filter(|&(_, &id)| id < TIMED_OUT) {
            assert_eq!(*self.ids.entry(K::shown(&self.text, code)).or_insert(id), id, "{code:#x}");
        }
        let all = Vec::from_iter(0..self.index.len() as u32);
        assert_same(&sorted(self.ids.values().copied()), &all, "the ids");
    }

    fn expected<K: Kind>(&self, codes: &[u32]) -> Vec<u32> {
        column(codes, |code| *self.ids.get(&K::shown(&self.text, code)).unwrap_or(&ABSENT))
    }

    /// Checks that a kernel and the host find just the model's keys.
    fn audit<K: Kind>(&mut self, codes: &[u32]) -> Result<()> {
        let expected = self.expected::<K>(codes);
        assert_same(&self.launch::<K>(codes, None)?, &expected, "from a kernel");
        let found = K::on_host(&mut self.index, &self.text, codes, false)?;
        assert_same(&found, &expected, "from the host");
        Ok(())
    }
}

/// So many codes, drawn from a third as many.
fn codes(case: &Case, rows: usize) -> Vec<u32> {
    let mut rng = case.rng();
    let distinct = Vec::from_iter(repeat_with(|| rng.u32(..)).take(rows / 3));
    repeat_with(|| distinct[rng.usize(..distinct.len())]).take(rows).collect()
}

fn kernels_and_the_host_agree<K: Kind>(case: &Case) -> Result<()> {
    let (mut both, rows) = (Modelled::new(case, &case.device)?, case.size(48, 300_000));
    let codes = codes(case, rows);
    both.insert_on_host::<K>(&codes[..rows / 16])?;
    for part in [&codes[..rows / 4], &codes[..rows / 2]] {
        // The room is no more than the new keys need.
        let new = part.iter().map(|&code| K::shown(&both.text, code));
        let new = HashSet::<_>::from_iter(new.filter(|key| !both.ids.contains_key(key))).len();
        let ids = both.insert_in_kernel::<K>(part, [new, new * K::BYTES])?;
        assert!(ids.iter().all(|&id| id < TIMED_OUT), "a key was refused");
    }
    both.audit::<K>(&codes)
}

fn a_collision_is_an_error_until_a_later_view<K: Kind>(case: &Case) -> Result<()> {
    let (mut both, rows) = (Modelled::new(case, &case.device.colliding())?, case.size(30, 30_000));
    // As bytes, these are a null and the four keys whose fingerprints it can have.
    let codes = [&[0, 0x100, 0x101, 0x102, 0x103], &codes(case, rows)[..]].concat();
    for view in 0..12 {
        let ids = both.insert_in_kernel::<K>(&codes, [rows, rows * K::BYTES])?;
        let expected = both.expected::<K>(&codes);
        let due = column(&expected, |id| if id == ABSENT { COLLISION } else { id });
        assert_same(&ids, &due, view);
        if !ids.contains(&COLLISION) {
            assert_ne!(view, 0, "four fingerprints cannot tell the keys apart");
            return both.audit::<K>(&codes);
        }
    }
    panic!("the keys go on colliding");
}

/// There are four fingerprints, and keys that are nearly the same.
fn a_lookup_compares_every_field<K: Kind>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 40) {
        let code = rng.u32(..);
        let near = Vec::from_iter((0..32).map(|bit| code ^ 1 << bit));
        let mut old = Modelled::new(case, &case.device.colliding())?;
        old.insert_on_host::<K>(&[code])?;
        assert_same(&old.launch::<K>(&near, None)?, &old.expected::<K>(&near), code);
        // A kernel's own keys lie elsewhere until the view ends.
        let mut new = Modelled::new(case, &case.device.colliding())?;
        new.insert_in_kernel::<K>(&near, [32, 32 * K::BYTES])?;
    }
    Ok(())
}

fn running_out_of_bytes_leaves_no_gap<K: Kind>(case: &Case) -> Result<()> {
    let (mut both, rows) = (Modelled::new(case, &case.device)?, case.size(48, 300_000));
    let codes = codes(case, rows);
    let ids = both.insert_in_kernel::<K>(&codes, [rows, rows])?;
    let due = column(&both.expected::<K>(&codes), |id| if id == ABSENT { FULL } else { id });
    assert_same(&ids, &due, "the ids");
    assert!(ids.contains(&FULL) && !both.index.is_empty());
    both.audit::<K>(&codes)?;
    let ids = both.insert_in_kernel::<K>(&codes, [rows, rows * K::BYTES])?;
    assert!(ids.iter().all(|&id| id < TIMED_OUT), "a key was refused again");
    both.audit::<K>(&codes)
}

fn a_refused_string_takes_no_room(case: &Case) -> Result<()> {
    let mut text = vec![0; TEXT_BYTES];
    text[..9].copy_from_slice(b"Reykjavik");
    // The start is in the low bits of a code, and the length from bit 12 on.
    let codes = case.upload(&[3 << 12, 9 << 12, 2 << 12 | 3, 1 << 12, 0, 9 << 12])?;
    let (text, mut ids, mut index) =
        (case.upload(&text)?, case.zeroed(6)?, Index::new(&case.device)?);
    let calls = Calls { text: text.view(), codes: codes.view(), inserts: true, ids: ids.output() };
    let alone = LaunchOptions::new().blocks(1).block_threads(1);
    index.with_view(6, 5, |view| case.device.launch_with(alone, index_names, (view, calls)))?;
    assert_eq!(ids.to_vec()?, [0, FULL, 1, FULL, 2, FULL]);
    assert_eq!(index.insert(&["Reykjavik", "kj"])?, [3, 1]);
    assert_eq!(index.keys()[0].to_vec::<String>()?, ["Rey", "kj", "", "Reykjavik"]);
    Ok(())
}

fn a_column_gets_flags_with_its_first_null(case: &Case) -> Result<()> {
    let mut both = Modelled::new(case, &case.device)?;
    both.insert_in_kernel::<Bytes>(&[0x107], [1, 0])?;
    assert!(both.index.keys()[0].validity().is_none());
    both.insert_in_kernel::<Bytes>(&[0x107, 5], [1, 0])?;
    assert_eq!(both.index.keys()[0].to_vec::<Option<u8>>()?, [Some(7), None]);
    assert_eq!(Buffer::from_view(&case.device, both.index.keys()[0].data())?.to_vec()?, [7, 0]);
    Ok(())
}

fn a_view_needs_its_types(case: &Case) -> Result<()> {
    type Text<'a> = View<'a, u8>;
    let mut index = Index::new(&case.device)?;
    index.insert((&["a"], &[None::<i8>]))?;
    index.with_view::<(Option<Text<'_>>, Option<i8>), _>(1, 1, |_| Ok(()))?;
    for (found, outcome) in [
        ("(string, i8)", index.with_view::<(Text<'_>, i8), _>(1, 1, |_| Ok(()))),
        ("u8 or null", index.with_view::<(Text<'_>, Option<u8>), _>(1, 1, |_| Ok(()))),
        ("[u8; 1]", index.with_view::<([u8; 1], Option<i8>), _>(1, 1, |_| Ok(()))),
        ("string", index.with_view::<Text<'_>, _>(1, 1, |_| Ok(()))),
    ] {
        assert_error!(outcome, Error::TypeMismatch { .. }, "(string, i8 or null)", found);
    }
    let outcome = index.with_view::<(Text<'_>, Option<i8>), _>(1, usize::MAX, |_| Ok(()));
    assert_error!(outcome, Error::TooLarge { .. }, "bytes");
    assert_eq!(index.get((&["a"], &[None::<i8>]))?, [Some(0)]);
    Ok(())
}

/// Nothing waits for the two launches but the end of the view.
fn two_streams_may_share_a_view(case: &Case) -> Result<()> {
    let (mut both, rows) = (Modelled::new(case, &case.device)?, case.size(24, 300_000));
    let codes = codes(case, rows);
    let (text, on_device) = (case.upload(&both.text)?, case.upload(&codes)?);
    let streams = [Stream::new(&case.device)?, Stream::new(&case.device)?];
    let mut given = [case.zeroed(rows)?, case.zeroed(rows)?];
    let launches = both.index.with_view(rows, rows * Names::BYTES, |view| {
        let launches = streams.iter().zip(&mut given).map(|(stream, ids)| {
            let (text, codes) = (text.view(), on_device.view());
            stream.launch(
                index_names,
                (view, Calls { text, codes, inserts: true, ids: ids.output() }),
            )
        });
        launches.collect::<Result<Vec<_>, _>>()
    })?;
    launches.into_iter().try_for_each(|launch| launch.wait().map(drop))?;
    for ids in given {
        both.learn::<Names>(&codes, &ids.to_vec()?);
        assert_same(&ids.to_vec()?, &both.expected::<Names>(&codes), "the ids");
    }
    both.audit::<Names>(&codes)
}

/// One thread stops at each step of an insert, and another inserts a different key.
fn a_stalled_insert_holds_up_no_other_key(case: &Case) -> Result<()> {
    sweep(case, 0..1, 1, |case| {
        let (text, codes) = (case.upload(&[1; TEXT_BYTES])?, case.upload(&[3 << 12, 2 << 12])?);
        let (mut ids, mut index) = (case.zeroed(2)?, Index::new(&case.device)?);
        let calls =
            Calls { text: text.view(), codes: codes.view(), inserts: true, ids: ids.output() };
        let apart = LaunchOptions::new().blocks(2).block_threads(1);
        index.with_view(2, 5, |view| case.device.launch_with(apart, index_names, (view, calls)))?;
        let keys = index.keys_of(&ids)?[0].to_vec::<String>()?;
        assert_eq!((index.len(), keys), (2, vec!["\u{1}".repeat(3), "\u{1}".repeat(2)]));
        Ok(())
    })
}

type Sixteen = (u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8);

#[kernel]
fn add_sixteen(index: IndexView<'_, Sixteen>) {
    assert_eq!(index.get((1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)), Some(0));
    assert_eq!(index.insert((0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)), Ok(1));
}

fn a_key_may_have_sixteen_columns(case: &Case) -> Result<()> {
    let (mut index, alone) = (Index::new(&case.device)?, LaunchOptions::new().items(1));
    index.insert(vec![ColumnRef::new(&[1u8]); 16])?;
    index.with_view(1, 0, |view| case.device.launch_with(alone, add_sixteen, (view,)))?;
    for (place, column) in index.keys().iter().enumerate() {
        assert_eq!(column.to_vec::<u8>()?, [1, place as u8]);
    }
    Ok(())
}

#[kernel]
fn add_and_panic(index: IndexView<'_, u8>) {
    assert_eq!(index.insert(7), Ok(1), "it is meant to fail");
}

fn a_kernels_panic_leaves_the_old_keys(case: &Case) -> Result<()> {
    let (mut index, alone) = (Index::new(&case.device)?, LaunchOptions::new().items(1));
    let outcome =
        index.with_view(1, 0, |view| case.device.launch_with(alone, add_and_panic, (view,)));
    assert_error!(outcome, Error::Simulator { .. }, "meant to fail");
    assert_eq!((index.len(), index.get(&[7u8])?), (0, vec![None]));
    Ok(())
}
