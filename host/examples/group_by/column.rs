//! Finds the columns that `--key` and `--value` mean.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use crate::Options;
use crate::records::shown;

/// The indices of the key and the value, given the file's first record.
pub fn choose(first: &StringRecord, options: &Options) -> Result<[usize; 2]> {
    let (key, value) = (options.key.trim(), options.value.trim());
    ensure!(
        options.delimiter.is_some() || !is_cut_at_decimal_comma(first),
        "this looks like decimal commas between semicolons or tabs; set --delimiter"
    );
    let find = |column| find(column, first, !options.no_header);
    let columns = [find(key).context("--key")?, find(value).context("--value")?];
    let name = &first[columns[1]];
    let is_position = |column: &str| position(column.trim_start_matches('@'), first).is_some();
    let is_data = is_position(key) && is_position(value) && !is_label(name);
    ensure!(
        options.header || options.no_header || !is_data,
        "this looks like data, since column {} holds {}; pass --no-header, or --header if it is one",
        columns[1] + 1,
        shown(name)
    );
    Ok(columns)
}

/// Whether this reads as a name: it has a letter, and is no number such as `1e3` or `NaN`.
fn is_label(text: &str) -> bool {
    text.contains(char::is_alphabetic) && text.parse::<f64>().is_err()
}

/// Cut at its comma, `Oslo;1,5` would pass for the key `Oslo;1` with the value 5.
fn is_cut_at_decimal_comma(record: &StringRecord) -> bool {
    let mut neighbours = record.iter().zip(record.iter().skip(1));
    record.as_slice().contains([';', '\t'])
        && neighbours.any(|(a, b)| a.ends_with(char::is_numeric) && b.starts_with(char::is_numeric))
}

/// The index that `number` means, if the record has it.
fn position(number: &str, record: &StringRecord) -> Option<usize> {
    number.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < record.len())
}

fn find(column: &str, first: &StringRecord, is_header: bool) -> Result<usize> {
    if let Some(index) = column.strip_prefix('@').and_then(|number| position(number, first)) {
        return Ok(index);
    }
    let named = if is_header { named(column, first) } else { Vec::new() };
    match (position(column, first), &named[..]) {
        (Some(index), []) | (None, &[index]) => Ok(index),
        (Some(index), _) => {
            ensure!(
                named.contains(&index),
                "{column} is a position, and also the name of column {0}; write @{column} or @{0}",
                named[0] + 1
            );
            Ok(index)
        }
        (None, &[one, other, ..]) => {
            let (name, one, other) = (shown(column), one + 1, other + 1);
            bail!("columns {one} and {other} are both named {name}; write @{one} or @{other}")
        }
        (None, []) => bail!("there is no column {}; {}", shown(column), choices(first, is_header)),
    }
}

/// The columns of exactly this name or, if there are none, of this name in another case.
fn named(name: &str, header: &StringRecord) -> Vec<usize> {
    let matching = |fold: fn(&str) -> String| -> Vec<_> {
        (0..header.len()).filter(|&index| fold(header[index].trim()) == fold(name)).collect()
    };
    let exact = matching(str::to_owned);
    if exact.is_empty() { matching(str::to_lowercase) } else { exact }
}

fn choices(first: &StringRecord, is_header: bool) -> String {
    const LISTED: usize = 20;
    if first.len() == 1 {
        let only = shown(&first[0]);
        return format!("the only field is {only}, so set --delimiter, or remove any title line");
    }
    if !is_header {
        return format!("with --no-header, give a number from 1 to {}", first.len());
    }
    let names: Vec<_> = first.iter().take(LISTED).map(shown).collect();
    let more = if first.len() > LISTED { ", ..." } else { "" };
    format!("the header, which must be the first row, has {}{more}", names.join(", "))
}
