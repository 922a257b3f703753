//! The attributes that networkx writes after an edge, as Python prints a dictionary:
//! `1 2 {'weight': np.float64(3.0), 'name': 'High St, north'}`.

use anyhow::{Result, bail, ensure};

use crate::fields::before_comment;
use crate::lines::shown;

/// Divides a line into its vertices and its dictionary, if it has one.
pub fn split(line: &str) -> Option<(&str, &str)> {
    before_comment(line).find('{').map(|at| line.split_at(at))
}

/// The value of the attribute `name`, without the quotes or NumPy type around it.
pub fn attribute<'a>(dictionary: &'a str, name: &str) -> Result<Option<&'a str>> {
    let (mut depth, mut quote) = (0, None);
    // The current key or value starts at `start`. A value has its `key`.
    let (mut start, mut key, mut found) = (1, None, None);
    let mut characters = dictionary.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(opening), _) if character == opening => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, ':') if depth == 1 && key.is_none() => {
                (key, start) = (Some(unwrap(&dictionary[start..at])), at + 1);
            }
            (None, ',' | '}') if depth == 1 => {
                let text = &dictionary[start..at];
                match key.take() {
                    Some(key) if key == name => found = Some(unwrap(text)),
                    Some(_) => {}
                    None => ensure!(text.trim().is_empty(), "{} is no `name: value`", shown(text)),
                }
                start = at + 1;
                if character == '}' {
                    let rest = before_comment(&dictionary[start..]).trim();
                    ensure!(rest.is_empty(), "{} follows the edge's attributes", shown(rest));
                    return Ok(found);
                }
            }
            (None, '{' | '[' | '(') => depth += 1,
            (None, '}' | ']' | ')') if depth > 1 => depth -= 1,
            (None, _) => {}
        }
    }
    bail!("the edge's attributes have an unclosed quote or bracket: {}", shown(dictionary))
}

/// The `3.0` of `np.float64(3.0)`, `Decimal('3.0')` or `'3.0'`.
fn unwrap(value: &str) -> &str {
    let value = value.trim();
    let call = value.strip_suffix(')').and_then(|call| call.split_once('('));
    let value = match call {
        Some((kind, argument)) if kind.starts_with("np.") || kind == "Decimal" => argument,
        _ => value,
    };
    // Python 2 put a `u` before Unicode strings.
    let string = value.strip_prefix('u').unwrap_or(value);
    let text = |quote| string.strip_prefix(quote)?.strip_suffix(quote);
    text('\'').or_else(|| text('"')).unwrap_or(value)
}
