//! Signs that a file which reads without error may not mean what was read.

/// What the rows so far suggest.
#[derive(Default)]
pub struct Doubts {
    /// Whether the latest row is named like a spreadsheet's total.
    ends_with_total: bool,
    /// Whether some value is like `1.200`, and whether some has a point that can only be decimal.
    has_possible_thousands: bool,
    has_decimal_point: bool,
}

impl Doubts {
    /// Takes the key and the value of a row, as the file has them.
    pub fn observe(&mut self, key: &str, value: &str) {
        let totals = ["total", "totals", "grand total"];
        self.ends_with_total = totals.iter().any(|total| key.eq_ignore_ascii_case(total));
        if let Some((whole, fraction)) = value.trim_start_matches('-').split_once('.') {
            let may_be_thousands =
                (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
            self.has_possible_thousands |= may_be_thousands;
            self.has_decimal_point |= !may_be_thousands;
        }
    }

    /// Takes the doubts about some later rows.
    pub fn append(&mut self, later: Self) {
        self.ends_with_total = later.ends_with_total;
        self.has_possible_thousands |= later.has_possible_thousands;
        self.has_decimal_point |= later.has_decimal_point;
    }

    /// What to tell the user about a file with this delimiter.
    pub fn notes(&self, delimiter: u8) -> Vec<&'static str> {
        let mut notes = Vec::new();
        if self.ends_with_total {
            notes.push("the last row looks like a total, but is read as data with its own key");
        }
        // Spreadsheets write semicolons where the comma is the decimal mark.
        if delimiter == b';' && self.has_possible_thousands && !self.has_decimal_point {
            notes.push("a value like 1.200 is read as 1.2; remove any points between thousands");
        }
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(rows: &[(&str, &str)], delimiter: u8) -> String {
        let mut doubts = Doubts::default();
        rows.iter().for_each(|(key, value)| doubts.observe(key, value));
        doubts.notes(delimiter).concat()
    }

    #[test]
    fn a_total_is_noted_only_in_the_last_row() {
        assert!(notes(&[("a", "1"), ("TOTAL", "1")], b',').contains("looks like a total"));
        assert_eq!(notes(&[("Total", "1"), ("a", "1")], b','), "");
    }

    #[test]
    fn points_that_may_all_be_between_thousands_are_noted() {
        let rows = [("a", "-1.200"), ("a", "7"), ("a", "0.125")];
        assert!(notes(&rows[..2], b';').contains("points between thousands"));
        assert_eq!(notes(&rows[..2], b','), "");
        assert_eq!(notes(&rows, b';'), "");
    }
}
