//! Words and numbers as the page shows them.

use std::fmt::{self, Write};

use crate::model::text::escaped;

/// Text that stays text, between tags, in a quoted attribute and in the terminal of `curl`.
pub(super) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        escaped(self.0).chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

/// Three significant digits and no unit, to fit a cell: `2.6G`, `0.125`, `17`.
pub(super) fn short(value: f64) -> String {
    let scientific = format!("{value:.2e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let (shift, prefix) = match exponent {
        -3..0 => (exponent, ""),
        0..21 => (exponent % 3, ["", "k", "M", "G", "T", "P", "E"][exponent as usize / 3]),
        _ => return scientific,
    };
    // Moving the point in the text leaves no rounding error to print.
    let scaled: f64 = format!("{digits}e{shift}").parse().unwrap_or(value);
    format!("{scaled}{prefix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_neither_markup_nor_a_control() {
        assert_eq!(Escaped("<b>\x1b[2J\u{202e}ü").to_string(), r"&#60;b&#62;\u001b[2J\u202eü");
    }

    #[test]
    fn a_number_fits_a_cell() {
        let values = [0.0, 17.0, 0.12549, 999.7, -41.26e9, 2.6e9, 4.2e-5, 1e30];
        let expected = ["0", "17", "0.125", "1k", "-41.3G", "2.6G", "4.20e-5", "1.00e30"];
        assert_eq!(values.map(short), expected);
    }
}
