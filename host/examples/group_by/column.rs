//! Finds the columns that `--key` and `--value` mean.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use crate::Options;
use crate::records::shown;

/// The indices of the key's columns and of the value, given the table's first record.
pub fn choose(first: &StringRecord, options: &Options) -> Result<(Vec<usize>, usize)> {
    let find = |column: &String| find(column.trim(), first, !options.no_header);
    let keys = options.keys.iter().map(find).collect::<Result<_>>().context("--key")?;
    let value = find(&options.value).context("--value")?;
    let name = &first[value];
    let is_position = |column: &str| position(column.trim_start_matches('@'), first).is_some();
    let is_data = options.columns().all(is_position) && !is_label(name);
    ensure!(
        options.header || options.no_header || !is_data,
        "this looks like data, since column {} holds {}; pass --no-header, or --header if it is one",
        value + 1,
        shown(name)
    );
    Ok((keys, value))
}

/// Whether a row that starts the table has the key and the value, be it more than once.
pub fn has_both(first: &StringRecord, options: &Options) -> bool {
    options.columns().all(|column| {
        position(column.trim_start_matches('@'), first).is_some()
            || !options.no_header && !named(column, first).is_empty()
    })
}

/// Whether a row has the name of the key or of the value, where that name is no number.
pub fn has_a_name(row: &StringRecord, options: &Options) -> bool {
    !options.no_header
        && options.columns().any(|column| is_name(column) && !named(column, row).is_empty())
}

/// Whether a row that has both columns cannot be data in which a cell happens to equal a name.
pub fn is_surely_header(row: &StringRecord, options: &Options) -> bool {
    options.columns().all(|column| !named(column, row).is_empty())
        || value(row, options).is_some_and(|index| is_label(&row[index]))
}

/// The index of the value, given the table's first record, unless it is absent or in doubt.
pub fn value(first: &StringRecord, options: &Options) -> Option<usize> {
    find(options.value.trim(), first, !options.no_header).ok()
}

/// Whether an option's `column` can only be a name, and no position.
pub fn is_name(column: &str) -> bool {
    column.trim().trim_start_matches('@').parse::<usize>().is_err()
}

/// Whether a cell reads as a name: it has a letter, and is no number such as `1e3` or `NaN`.
fn is_label(text: &str) -> bool {
    text.contains(char::is_alphabetic) && text.parse::<f64>().is_err()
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

/// The columns called exactly `name` or, if there are none, `name` in another letter case.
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
        return format!("the only field is {only}, so set --delimiter, or --skip any title lines");
    }
    if !is_header {
        return format!("with --no-header, give a number from 1 to {}", first.len());
    }
    let names: Vec<_> = first.iter().take(LISTED).map(shown).collect();
    let more = if first.len() > LISTED { ", ..." } else { "" };
    format!("the header, which is taken to be this row, has {}{more}", names.join(", "))
}
