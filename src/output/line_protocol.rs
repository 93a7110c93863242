//! InfluxDB's line protocol, with the tags that cc-metric-collector gives its metrics.

use std::fmt::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Page, naming, units};
use crate::model::{Family, Kind, Scope};

/// InfluxDB refuses a line with such a tag, and a prolog may give a job any label.
const REFUSED_KEYS: [&str; 3] = ["time", "_field", "_measurement"];
/// What a tag's value may lose, and the sign that then stands for it.
const LOST: &AsciiSet = &CONTROLS.add(b'\\').add(b'%');

pub(super) fn write(page: &Page, out: &mut String) -> fmt::Result {
    // A line that starts with `#` is a comment.
    let can_carry = |name: &str, _: Kind| !name.contains(has_no_escape) && !name.starts_with('#');
    let families = page.families();
    let names =
        naming::configured_base_names(families.iter().map(|(it, _)| &**it.metadata), can_carry);
    for ((family, taken), base_name) in families.into_iter().zip(names) {
        if !page.selection.shows(&family.metadata.origin) {
            continue;
        }
        let measurement = escaped(base_name, &[',', ' ']) + family.metadata.kind.suffix();
        let line = Line {
            measurement: &measurement,
            constants: &constant_tags(page, family),
            nanoseconds: nanoseconds(taken),
        };
        for scope in family.metadata.types() {
            write_by_type(family, *scope, line, out)?;
        }
        if family.metadata.hardware_scope().is_none() {
            write_by_labels(family, line, out)?;
        }
    }
    Ok(())
}

pub(super) fn count_points(page: &Page) -> usize {
    let points = |family: Family| family.series().count() * family.metadata.types().len().max(1);
    page.families().into_iter().map(|(family, _)| points(family)).sum()
}

/// Those that are the same for all of a family's series: each one's key, and the tag as written.
fn constant_tags<'a>(page: &'a Page, family: Family<'a>) -> Vec<(&'a str, String)> {
    let node = page.about.kubernetes_node.as_ref();
    let hostname = page.push.as_ref().and_then(|push| push.hostname.as_ref().or(node));
    let mut tags = vec![("hostname", hostname.unwrap_or(&page.about.hostname).as_str())];
    if let Some(push) = &page.push {
        tags.extend(push.tags.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        tags.extend(units::clustercockpit_sign(family.metadata).map(|unit| ("unit", unit)));
    }
    tags.into_iter().map(|(key, value)| (key, tag(key, value))).collect()
}

/// What the lines of one family share.
#[derive(Clone, Copy)]
struct Line<'a> {
    measurement: &'a str,
    constants: &'a [(&'a str, String)],
    nanoseconds: u128,
}

impl Line<'_> {
    fn write(self, tags: fmt::Arguments, value: f64, out: &mut String) -> fmt::Result {
        writeln!(out, "{}{tags} value={value:?} {}", self.measurement, self.nanoseconds)
    }
}

fn write_by_type(family: Family, scope: Scope, line: Line, out: &mut String) -> fmt::Result {
    let scope = scope.clustercockpit_name();
    let tags: String = line.constants.iter().map(|(_, tag)| tag.as_str()).collect();
    for (labels, value) in family.series() {
        match naming::type_id(labels) {
            Some(id) => line.write(format_args!("{tags},type={scope},type-id={id}"), value, out)?,
            None => line.write(format_args!("{tags},type={scope}"), value, out)?,
        }
    }
    Ok(())
}

fn write_by_labels(family: Family, line: Line, out: &mut String) -> fmt::Result {
    for (labels, value) in family.series() {
        let mut tags = String::new();
        for (key, tag) in line.constants {
            // InfluxDB refuses a line that has a key twice.
            if labels.iter().all(|(own, _)| own != key) {
                tags += tag;
            }
        }
        for (key, text) in labels {
            let text = text.to_string();
            let is_refused = REFUSED_KEYS.contains(key);
            if !is_refused {
                tags += &tag(key, &text);
            }
            // Or `a\1` would write over the points of `a_1`.
            if is_refused || carried(&text) != text {
                tags +=
                    &tag(&format!("{key}_exact"), &utf8_percent_encode(&text, LOST).to_string());
            }
        }
        line.write(format_args!("{tags}"), value, out)?;
    }
    Ok(())
}

fn nanoseconds(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
}

fn tag(key: &str, value: &str) -> String {
    // A tag cannot be empty.
    if value.is_empty() {
        return String::new();
    }
    format!(",{key}={}", escaped(&carried(value), &[',', ' ', '=']))
}

/// The value with `_` for each character that a tag cannot hold.
fn carried(value: &str) -> String {
    // All readers keep a backslash before a letter, as in the `\x2d` of systemd's names.
    let is_kept = |at: usize| value[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic());
    let characters = value.char_indices().map(|(at, c)| match c {
        '\\' if is_kept(at) => c,
        _ if has_no_escape(c) => '_',
        _ => c,
    });
    characters.collect()
}

/// Readers disagree on what a backslash before a backslash means.
fn has_no_escape(c: char) -> bool {
    c.is_control() || c == '\\'
}

fn escaped(text: &str, special: &[char]) -> String {
    text.chars().flat_map(|c| special.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}
