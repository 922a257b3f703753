//! The file as columns of numbers.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};

use crate::decimal::Decimal;
use crate::{Options, column, records};

/// Each vector has one element for each row.
#[derive(Default)]
pub struct Rows {
    /// The id of each key, counted from zero.
    pub ids: HashMap<Box<str>, u32>,
    pub keys: Vec<u32>,
    pub digits: Vec<i64>,
    pub exponents: Vec<i16>,
    pub floats: Vec<f64>,
}

impl Rows {
    pub fn read(input: impl Read, options: &Options) -> Result<Self> {
        let (mut rows, mut layout) = (Self::default(), None);
        records::for_each(input, options.delimiter, |fields| {
            let is_header = layout.is_none() && !options.no_header;
            let (width, [key, value]) = match layout {
                Some(layout) => layout,
                None => *layout.insert((fields.len(), column::choose(fields, options)?)),
            };
            let found = fields.len();
            let cure = if found > width { "; quote text that holds the delimiter" } else { "" };
            ensure!(found == width, "it has {found} field(s), but the first row has {width}{cure}");
            if is_header {
                Ok(())
            } else {
                rows.push(&fields[key], Decimal::parse(&fields[value])?)
            }
        })?;
        ensure!(layout.is_some() || options.no_header, "the file is empty, so it has no header");
        Ok(rows)
    }

    fn push(&mut self, key: &str, value: Decimal) -> Result<()> {
        let id = match self.ids.get(key) {
            Some(&id) => id,
            None => {
                let id = u32::try_from(self.ids.len()).ok().context("the limit is 2^32 keys")?;
                self.ids.insert(key.into(), id);
                id
            }
        };
        self.keys.push(id);
        self.digits.push(value.digits);
        self.exponents.push(value.exponent);
        self.floats.push(value.float);
        Ok(())
    }
}
