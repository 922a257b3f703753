//! Random tables of keys, in every type and layout.
//!
//! The model of a value is a number below [`VALUES`]. Each type turns those into values of its own, in
//! the same order, so one model serves them all.

use anyhow::Result;
use bytemuck::NoUninit;
use fastrand::Rng;
use interwarp::{Buffer, ColumnRef, ColumnType, Device, RowNumber};

const VALUES: u8 = 40;

/// A key, in which a null sorts last.
pub type Key = Vec<Result<u8, ()>>;

/// Some elements, on the host or on the device.
enum Stored<T> {
    Host(Vec<T>),
    Device(Buffer<T>),
}

impl<T: NoUninit> Stored<T> {
    fn new(device: &Device, rng: &mut Rng, elements: Vec<T>) -> Result<Self> {
        Ok(if rng.bool() {
            Self::Host(elements)
        } else {
            Self::Device(Buffer::from_slice(device, &elements)?)
        })
    }
}

/// Evaluates `$body` with `$input` as the `Input` of a [`Stored`].
macro_rules! with {
    ($stored:expr, $input:ident => $body:expr) => {
        match $stored {
            Stored::Host($input) => $body,
            Stored::Device($input) => $body,
        }
    };
}

trait Values {
    fn column(&self) -> interwarp::Result<ColumnRef<'_>>;
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Values for Stored<$type> {
            fn column(&self) -> interwarp::Result<ColumnRef<'_>> {
                Ok(with!(self, values => ColumnRef::new(values)))
            }
        }
    )*};
}

plain!(u8, i16, u32, i64, i128, f32, f64, bool, [u8; 3]);

struct Strings<O>(Stored<O>, Stored<u8>);
struct Bits(Stored<u8>, usize);
struct Arrays(Stored<u8>);

impl<O: RowNumber> Values for Strings<O> {
    fn column(&self) -> interwarp::Result<ColumnRef<'_>> {
        with!(&self.0, offsets => with!(&self.1, bytes => ColumnRef::strings(offsets, bytes)))
    }
}

impl Values for Bits {
    fn column(&self) -> interwarp::Result<ColumnRef<'_>> {
        with!(&self.0, bitmap => ColumnRef::bits(bitmap, 5, self.1))
    }
}

impl Values for Arrays {
    fn column(&self) -> interwarp::Result<ColumnRef<'_>> {
        with!(&self.0, bytes => ColumnRef::from_bytes(ColumnType::Bytes(21), bytes))
    }
}

fn bitmap(first_bit: usize, flags: impl Iterator<Item = bool>) -> Vec<u8> {
    let flags = Vec::from_iter(std::iter::repeat_n(true, first_bit).chain(flags));
    flags
        .chunks(8)
        .map(|byte| byte.iter().rfold(0, |bits, &flag| bits << 1 | u8::from(flag)))
        .collect()
}

/// The strings differ in their last byte or only in their length, and the last ones are long.
fn string(value: u8) -> Vec<u8> {
    match value {
        0..12 => vec![0; value.into()],
        12..37 => [&b"\x01 a prefix"[..], &[200 + value / 3], &vec![0; usize::from(value % 3) * 5]]
            .concat(),
        _ => [vec![0xFF; 700], vec![value]].concat(),
    }
}

fn float(rng: &mut Rng, value: u8) -> f64 {
    let sign = if rng.bool() { 1.0 } else { -1.0 };
    match value {
        0 => f64::NEG_INFINITY,
        20 => 0.0 * sign,
        38 => f64::INFINITY,
        39 => f64::from_bits(f64::NAN.to_bits() | rng.u64(..)),
        _ => (f64::from(value) - 20.0) / 4.0,
    }
}

pub const TYPES: usize = 12;
const BOOL: usize = 7;

fn values(device: &Device, rng: &mut Rng, kind: usize, values: &[u8]) -> Result<Box<dyn Values>> {
    let (all, mut other) = (values.iter().copied(), rng.fork());
    let signed = |value: u8| i64::from(value) - 20;
    macro_rules! stored {
        ($elements:expr) => {
            Stored::new(device, rng, $elements.collect())?
        };
    }
    Ok(match kind {
        0 => Box::new(stored!(all.map(|value| 6 * value))),
        1 => Box::new(stored!(all.map(|value| signed(value) as i16 * 1000))),
        2 => Box::new(stored!(all.map(|value| u32::from(value) * 110_000_000))),
        3 => Box::new(stored!(all.map(|value| signed(value) << 58))),
        4 => Box::new(stored!(all.map(|value| i128::from(signed(value)) << 62))),
        5 => Box::new(stored!(all.map(|value| float(&mut other, value) as f32))),
        6 => Box::new(stored!(all.map(|value| float(&mut other, value)))),
        BOOL if other.bool() => Box::new(stored!(all.map(|value| value != 0))),
        BOOL => Box::new(Bits(
            stored!(bitmap(5, all.map(|value| value != 0)).into_iter()),
            values.len(),
        )),
        8 => Box::new(stored!(all.map(|value| [value / 16, value % 16 / 4, value % 4 * 80]))),
        9 => {
            Box::new(Arrays(stored!(all.flat_map(|value| std::array::from_fn::<_, 21, _>(|at| [
                value / 8,
                value % 8,
                9
            ][[12, 20].iter().position(|&it| it == at).unwrap_or(2)])))))
        }
        _ => {
            let bytes = stored!(all.clone().flat_map(string));
            let ends = all.scan(0, |end, value| {
                *end += string(value).len();
                Some(*end)
            });
            let offsets = [0].into_iter().chain(ends);
            if other.bool() {
                Box::new(Strings(stored!(offsets.map(|it| it as i32)), bytes))
            } else {
                Box::new(Strings(stored!(offsets), bytes))
            }
        }
    })
}

/// A column with rows before and after its own, and with garbage under its nulls.
struct Column {
    values: Box<dyn Values>,
    validity: Option<Stored<u8>>,
    skipped: usize,
}

pub struct Table {
    pub keys: Vec<Key>,
    columns: Vec<Column>,
}

/// From one to three types, beginning with `first`.
pub fn random_types(rng: &mut Rng, first: usize) -> Vec<usize> {
    let more = [0, 0, 1, 2][rng.usize(..4)];
    [first % TYPES].into_iter().chain((0..more).map(|_| rng.usize(..TYPES))).collect()
}

impl Table {
    pub fn random(device: &Device, rng: &mut Rng, types: &[usize], rows: usize) -> Result<Self> {
        let (mut keys, mut columns) = (vec![Key::new(); rows], Vec::new());
        for (place, &kind) in types.iter().enumerate() {
            // Later columns have few values, so that keys repeat.
            let (step, skipped, has_nulls) =
                (if place == 0 { 1 } else { 13 }, rng.usize(..12), rng.bool());
            let value = |_| if kind == BOOL { rng.u8(..2) } else { rng.u8(..VALUES) / step * step };
            let all = Vec::from_iter((0..skipped + rows + 2).map(value));
            let valid = Vec::from_iter(all.iter().map(|_| !has_nulls || rng.u8(..8) != 0));
            for (row, key) in keys.iter_mut().enumerate() {
                key.push(valid[skipped + row].then_some(all[skipped + row]).ok_or(()));
            }
            let validity = has_nulls
                .then(|| Stored::new(device, rng, bitmap(3, valid.into_iter())))
                .transpose()?;
            columns.push(Column { values: values(device, rng, kind, &all)?, validity, skipped });
        }
        Ok(Self { keys, columns })
    }

    pub fn columns(&self) -> Vec<ColumnRef<'_>> {
        let columns = self.columns.iter().map(|Column { values, validity, skipped }| {
            let column = match validity {
                Some(bitmap) => with!(bitmap, bitmap => values.column()?.with_validity(bitmap, 3)?),
                None => values.column()?,
            };
            Ok(column.slice(*skipped..skipped + self.keys.len()))
        });
        columns.collect::<interwarp::Result<_>>().expect("the buffers are long enough")
    }
}
