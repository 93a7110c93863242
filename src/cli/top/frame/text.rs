//! Text that fits a terminal.

use ratatui::text::{Line, Span};

/// In cells, of which a Chinese character takes two.
pub fn width(text: &str) -> usize {
    Span::raw(text).width()
}

pub fn spaces(count: usize) -> Span<'static> {
    " ".repeat(count).into()
}

/// `right` is left out where there is no room for it.
pub fn spread(mut left: Line<'static>, right: Line<'static>, cells: usize) -> Line<'static> {
    if let gap @ 2.. = cells.saturating_sub(left.width() + right.width()) {
        left.spans.push(spaces(gap));
        left.spans.extend(right.spans);
    }
    left
}

/// Cuts out the middle, since replicas and containers differ at the ends of their names.
pub fn shortened(text: &str, cells: usize) -> String {
    if width(text) <= cells {
        return text.to_owned();
    }
    let room = cells.saturating_sub(1);
    let start = fitting(text.chars(), room / 2);
    let end = fitting(text.chars().rev(), room - width(&start).min(room));
    format!("{start}…{}", end.chars().rev().collect::<String>())
}

/// Cuts off the end.
pub fn truncated(text: &str, cells: usize) -> String {
    match cells {
        _ if width(text) <= cells => text.to_owned(),
        0 => String::new(),
        _ => fitting(text.chars(), cells - 1) + "…",
    }
}

fn fitting(characters: impl Iterator<Item = char>, cells: usize) -> String {
    let (mut text, mut used) = (String::new(), 0);
    for character in characters {
        used += width(character.encode_utf8(&mut [0; 4]));
        if used > cells {
            break;
        }
        text.push(character);
    }
    text
}

/// Breaks lines between words.
pub fn wrapped(text: &str, cells: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(word) <= cells => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_cut_by_its_width_and_keeps_both_ends() {
        assert_eq!(shortened("shop/cart-7d9f8-x2k4q", 12), "shop/…-x2k4q");
        assert_eq!(shortened("物理学研究所", 8), "物…究所");
        assert_eq!(truncated("物理学", 4), "物…");
    }
}
