//! Users' text, made fit for a terminal or a log.

use std::fmt::Write;

/// Whether it could end a line, drive a terminal, or turn the rest of the line around.
fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// With an escape for each such character. The escapes are JSON's, so JSON keeps its meaning.
pub fn escaped(text: &str) -> String {
    let mut line = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        if character == '\n' {
            line.push_str("\\n");
        } else if is_unprintable(character) {
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line
}

/// With a space for each, where the text need not be read back.
pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_starts_a_line_or_turns_one_around() {
        let text = "ü\nERROR\r\x1b[2J\u{85}\u{2028}\u{202e}\u{2066}.";
        assert_eq!(escaped(text), r"ü\nERROR\u000d\u001b[2J\u0085\u2028\u202e\u2066.");
        assert_eq!(printable(text), "ü ERROR  [2J    .");
        assert_eq!(
            escaped("ü\nERROR\r\x0b\x1b\u{85}\u{2028}\n"),
            "ü\\nERROR\\u000d\\u000b\\u001b\\u0085\\u2028\\n"
        );
        assert_eq!(escaped("a\x1b[2J\u{9b}\u{202e}\nü"), r"a\u001b[2J\u009b\u202e\nü");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let message = "a\\\n\u{7f}\u{85}\u{2029}\u{202e}";
        let line = escaped(&serde_json::json!(message).to_string());
        assert!(line.is_ascii());
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), message);
    }
}
