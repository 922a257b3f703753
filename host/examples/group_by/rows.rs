//! The file as two columns of integers, which the device can group exactly.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};

use crate::decimal::Decimal;
use crate::doubts::Doubts;
use crate::{Options, column, note, table};

/// The rows of one key whose values are `(base + offset) * 10^exponent`, each with its own offset.
///
/// A key has few classes, since `base` is zero for values of up to 18 digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Class {
    pub key: u32,
    pub exponent: i16,
    pub base: i128,
}

#[derive(Default)]
pub struct Rows {
    /// The id of each key, counted from zero.
    pub key_ids: HashMap<Box<str>, u32>,
    /// The id of each class, counted from zero.
    pub class_ids: HashMap<Class, u32>,
    /// The id of each row's class.
    pub classes: Vec<u32>,
    /// Each row's offset.
    pub offsets: Vec<i64>,
}

impl Rows {
    pub fn read(input: impl Read, options: &Options) -> Result<Self> {
        let (mut rows, mut layout) = (Self::default(), None);
        let table = table::find(input, options)?;
        let (mut header, mut doubts) = (None, Doubts::default());
        table.records.for_each(|fields| {
            let is_header = layout.is_none() && !options.no_header;
            let (width, [key, value]) = match layout {
                Some(layout) => layout,
                None => *layout.insert((fields.len(), column::choose(fields, options)?)),
            };
            ensure!(header.as_ref() != Some(fields), "it repeats the header; remove it");
            let found = fields.len();
            let cure = if found > width { "; is there a delimiter inside a field?" } else { "" };
            ensure!(found == width, "it has {found} field(s), but the first row has {width}{cure}");
            if is_header {
                // A row of data can equal a header whose value is a number.
                header = Decimal::parse(&fields[value]).is_err().then(|| fields.clone());
                return Ok(());
            }
            let (key, value) = (&fields[key], &fields[value]);
            doubts.observe(key, value);
            let parse =
                if options.decimal_comma { Decimal::parse_with_comma } else { Decimal::parse };
            rows.push(key, parse(value)?)
        })?;
        ensure!(layout.is_some() || options.no_header, "the file is empty, so it has no header");
        if let Some(line) = table.header_under_titles {
            note(format_args!("note: the header is on line {line}; the lines above are skipped"));
        }
        doubts.notes(table.delimiter).iter().for_each(|text| note(format_args!("note: {text}")));
        Ok(rows)
    }

    fn push(&mut self, key: &str, Decimal { digits, exponent }: Decimal) -> Result<()> {
        // There are no more keys than classes.
        let fresh = u32::try_from(self.class_ids.len()).ok();
        let fresh =
            fresh.context("the file is over the limit of 2^32 keys and classes of values")?;
        let key = match self.key_ids.get(key) {
            Some(&id) => id,
            None => {
                let id = self.key_ids.len() as u32;
                self.key_ids.insert(key.into(), id);
                id
            }
        };
        let offset = digits % (1 << 63);
        let class = Class { key, exponent, base: digits - offset };
        self.classes.push(*self.class_ids.entry(class).or_insert(fresh));
        self.offsets.push(offset as i64);
        Ok(())
    }
}
