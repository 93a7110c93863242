//! Messages about a config, shown as a compiler would show them.

use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::text::printable;
use super::{ConfigText, Span};

/// A message quotes the user's text, which can be megabytes.
const MESSAGE_BYTES: usize = 2000;
/// How far a snippet reaches before and after its place. The renderer is slow on each byte.
const SNIPPET_BYTES: usize = 16 << 10;
/// How the names end under which other programs' configs, and URLs, take a secret.
const SECRET_NAMES: [&str; 10] = [
    "token",
    "token_scheme",
    "jwt",
    "password",
    "secret",
    "credentials",
    "auth",
    "authorization",
    "key",
    "headers",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A mistake in the file itself.
    Error,
    /// Something that this machine lacks, or that is probably not meant.
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
    /// The key or name that was looked for in vain, which a syntax error may have swallowed.
    pub missing: Option<String>,
    /// The included file that the span is in, once it has been pinned to that.
    file: Option<Arc<ConfigText>>,
}

impl Diagnostic {
    pub fn new(severity: Severity, span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity,
            message: shortened(message.into()),
            span: Some(span.clone()),
            help: None,
            missing: None,
            file: None,
        }
    }

    /// A warning that no line of the file has caused.
    pub fn about_the_machine(message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: None, ..Diagnostic::new(Severity::Warning, &(0..0), message) }
    }

    pub fn error(span: &Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, span, message).with_help(help)
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(shortened(help.into()));
        self
    }

    pub fn for_lack_of(mut self, name: &str) -> Diagnostic {
        self.missing = Some(name.to_owned());
        self
    }

    /// Lets it be shown by someone who has the config's text but not the files that it includes.
    pub fn pin(&mut self, source: &ConfigText) {
        if let Some((file, span)) = self.span.as_ref().and_then(|span| source.included_at(span)) {
            (self.file, self.span) = (Some(file.clone()), Some(span));
        }
    }

    /// The file that it points into, and where.
    pub fn place<'a>(&'a self, source: &'a ConfigText) -> Option<(&'a ConfigText, Span)> {
        let (source, span) = (self.file.as_deref().unwrap_or(source), self.span.as_ref()?);
        Some(source.included_at(span).map_or((source, span.clone()), |(file, span)| (file, span)))
    }

    pub fn render(&self, source: &ConfigText) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        if let Some((file, span)) = self.place(source) {
            group = group.element(snippet(file, &span));
        }
        if let Some(help) = &self.help {
            // The renderer cleans titles and snippets of terminal controls, but trusts other text.
            group = group.element(Level::HELP.message(printable(help)));
        }
        Renderer::plain().render(&[group])
    }

    /// The same on one line, for logs.
    pub fn summary(&self, source: &ConfigText) -> String {
        let mut line = match self.place(source) {
            Some((file, span)) => format!("{}:{}: {}", file.name(), file.line(&span), self.message),
            None => self.message.clone(),
        };
        if let Some(help) = &self.help {
            line = format!("{line}; {help}");
        }
        printable(&line)
    }
}

/// The lines of a span, or only its line number where it lies far into a line or beside a secret.
fn snippet<'a>(file: &'a ConfigText, span: &Span) -> Element<'a> {
    let text = file.text();
    let start = text.floor_char_boundary(span.start);
    // The end of a file is shown on its last line.
    let before = &text[..text.floor_char_boundary(start.saturating_sub(1))];
    let first = before.rfind('\n').map_or(0, |newline| newline + 1);
    if start - first > SNIPPET_BYTES {
        return Origin::path(file.name()).line(file.line(span)).into();
    }
    let farthest = text.ceil_char_boundary(start + SNIPPET_BYTES);
    let end = text.ceil_char_boundary(span.end).min(farthest);
    let last = text[end..farthest].find('\n').map_or(farthest, |newline| end + newline + 1);
    if may_hold_secret(&text[first..last]) {
        return Origin::path(file.name()).line(file.line(span)).into();
    }
    let lines = Snippet::source(&text[first..last]).line_start(file.line(&(first..first)));
    let annotation = AnnotationKind::Primary.span(start - first..end - first);
    lines.path(file.name()).annotation(annotation).into()
}

fn may_hold_secret(lines: &str) -> bool {
    let lines = lines.to_ascii_lowercase();
    lines.match_indices('=').any(|(position, _)| {
        let name = lines[..position].trim_end_matches([' ', '\t', '"', '\'']);
        SECRET_NAMES.iter().any(|secret| name.ends_with(secret))
    })
}

/// Leaves out the middle, since the cause often follows the quotation.
fn shortened(message: String) -> String {
    if message.len() <= MESSAGE_BYTES {
        return message;
    }
    let head = &message[..message.floor_char_boundary(MESSAGE_BYTES / 8)];
    let tail = &message[message.ceil_char_boundary(message.len() - MESSAGE_BYTES / 8)..];
    format!("{head}...{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &str, span: Span) -> String {
        Diagnostic::error(&span, "wrong", "mend it").render(&ConfigText::new("f", text))
    }

    #[test]
    fn a_place_keeps_its_line_and_column_wherever_the_snippet_starts() {
        let text = "a\n\nüb\nc\n";
        for (span, place) in [(0..1, "f:1:1"), (3..5, "f:3:1"), (5..6, "f:3:2"), (5..8, "f:3:2")] {
            assert!(render(text, span).contains(place), "{place}");
        }
        assert!(render(text, 9..9).contains("4 | c"), "{}", render(text, 9..9));
    }

    #[test]
    fn megabytes_on_one_line_or_in_one_message_give_a_short_text() {
        let text = format!("a\n{}", "é".repeat(1 << 20));
        for span in [4..text.len(), text.len() - 2..text.len()] {
            let shown = render(&text, span);
            assert!(shown.contains("f:2") && shown.len() < 1000, "{shown}");
        }
        let message = Diagnostic::error(&(0..0), format!("`{text}` is no number"), "").message;
        assert!(message.ends_with("é` is no number") && message.len() < 1000, "{message}");
    }
}
