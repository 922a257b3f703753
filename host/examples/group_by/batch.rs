//! Some rows of the table, parsed into columns.

use anyhow::{Result, ensure};
use csv::StringRecord;
use interwarp::ColumnRef;

use crate::decimal::Decimal;
use crate::doubts::Doubts;

/// What the table's first record says about all others.
pub struct Layout {
    pub width: usize,
    /// The indices of the key's columns, and of the value.
    pub keys: Vec<usize>,
    pub value: usize,
    /// The header, unless a row of data could equal it.
    pub header: Option<StringRecord>,
    pub decimal_comma: bool,
}

/// Stands for the values `(base + offset) * 10^exponent`, each with its own offset. The base is zero
/// for values of up to 18 digits.
#[derive(Clone, Copy, Default)]
pub struct Scale {
    pub exponent: i16,
    pub base: i128,
}

impl Scale {
    /// Its bytes are those of the exponent, and then those of the base unless that is zero.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let base = bytes[2..].try_into().map_or(0, i128::from_le_bytes);
        Self { exponent: i16::from_le_bytes([bytes[0], bytes[1]]), base }
    }
}

/// One column, in Arrow's layout.
#[derive(Clone)]
struct Strings {
    ends: Vec<u32>,
    bytes: Vec<u8>,
}

impl Strings {
    /// Ends a string with `bytes`.
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len() as u32);
    }
}

pub struct Batch {
    /// The key's columns, and then the scales.
    columns: Vec<Strings>,
    pub offsets: Vec<i64>,
    pub doubts: Doubts,
}

impl Batch {
    pub fn new(layout: &Layout) -> Self {
        let columns = vec![Strings { ends: vec![0], bytes: Vec::new() }; layout.keys.len() + 1];
        Self { columns, offsets: Vec::new(), doubts: Doubts::default() }
    }

    pub fn push(&mut self, layout: &Layout, fields: &StringRecord) -> Result<()> {
        let (found, width) = (fields.len(), layout.width);
        ensure!(layout.header.as_ref() != Some(fields), "it repeats the header; remove it");
        let cure = if found > width { "; is there a delimiter inside a field?" } else { "" };
        ensure!(found == width, "it has {found} field(s), but the first row has {width}{cure}");
        let value = &fields[layout.value];
        self.doubts.observe(&fields[layout.keys[0]], value);
        let Decimal { digits, exponent } = if layout.decimal_comma {
            Decimal::parse_with_comma(value)
        } else {
            Decimal::parse(value)
        }?;

        let (scales, keys) = self.columns.split_last_mut().expect("the scales are a column");
        keys.iter_mut()
            .zip(&layout.keys)
            .for_each(|(column, &key)| column.push(fields[key].as_bytes()));
        let offset = digits % (1 << 63);
        let base = (digits - offset).to_le_bytes();
        scales.bytes.extend(exponent.to_le_bytes());
        scales.push(if offset == digits { &[] } else { &base });
        self.offsets.push(offset as i64);
        Ok(())
    }

    /// The size of its strings.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes.len()).sum()
    }

    /// The key's columns, and then the scales.
    pub fn columns(&self) -> interwarp::Result<Vec<ColumnRef<'_>>> {
        self.columns.iter().map(|column| ColumnRef::strings(&column.ends, &column.bytes)).collect()
    }
}
