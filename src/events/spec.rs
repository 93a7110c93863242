//! How an event is spelled, which is the same on every machine: as for `perf stat -e`, as in
//! Intel's metric files, or as for libpfm.

use super::generic;
use super::modifiers::{self, Modes, Modifiers};
use crate::host::Tracepoint;
use crate::host::sensors::FilePattern;

#[derive(Clone, Debug, PartialEq)]
pub struct EventSpec {
    text: String,
    pub(super) form: Form,
    /// Those between the slashes, then those of suffixes.
    pub(super) terms: Vec<Term>,
    pub(super) modes: Modes,
    pub(super) first_box_only: bool,
    /// `a:b` is also how a tracepoint is spelled. Only the machine can tell which it is.
    pub(super) as_tracepoint: Option<(Tracepoint, Modes)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// A generic name, a sysfs alias or a vendor's name. `A:X:Y` is `A.X` and `A.Y` at once.
    Names {
        pmu: Option<String>,
        names: Vec<String>,
    },
    Raw(u64),
    /// What stands before a slash: a PMU, or else an event's name.
    Pmu(String),
    /// Files of sysfs, which are read and not counted.
    File(FilePattern),
    /// Stands for an event that this machine has no spelling for, with the reason.
    Unavailable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    pub name: String,
    /// Without one, the term is a flag or an event's name.
    pub value: Option<u64>,
    /// A suffix replaces the event's own value, where perf's terms add bits to it.
    pub replaces: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EventSpecError {
    pub message: String,
    pub help: &'static str,
}

/// They label a count or set up sampling, and change nothing that is counted.
const IGNORED_TERMS: [&str; 9] =
    ["name", "period", "metric-id", "freq", "time", "call-graph", "stack-size", "max-stack", "nr"];
const IGNORED_FLAGS: [&str; 4] = ["inherit", "no-inherit", "overwrite", "no-overwrite"];
const FORMS: &str = "spell one event as `perf stat -e` does: `cycles:u`, `r01c7`, `cpu/event=0xc7,umask=0x40/` or `sched:sched_switch`";

impl EventSpec {
    pub fn parse(text: &str) -> Result<EventSpec, EventSpecError> {
        let text = text.trim();
        if let Some(pattern) = FilePattern::parse(text) {
            let form = Form::File(pattern.map_err(|message| error(message, FilePattern::HELP))?);
            let spec = EventSpec::new(form, Vec::new(), Modifiers::default())?;
            return Ok(EventSpec { text: text.to_owned(), ..spec });
        }
        let single = without_braces(&with_slashes(without_quoted(text)))?;
        let spec = match single.split_once('/') {
            Some((head, rest)) => parse_with_terms(head, rest)?,
            None => parse_with_colons(&single)?,
        };
        Ok(EventSpec { text: text.to_owned(), ..spec })
    }

    pub fn unavailable(reason: String) -> EventSpec {
        EventSpec {
            text: String::new(),
            form: Form::Unavailable(reason),
            terms: Vec::new(),
            modes: Modes::default(),
            first_box_only: false,
            as_tracepoint: None,
        }
    }

    fn new(form: Form, mut terms: Vec<Term>, given: Modifiers) -> Result<Self, EventSpecError> {
        let modes = given.modes()?;
        terms.extend(given.terms);
        let first_box_only = given.first_box_only;
        Ok(EventSpec {
            text: String::new(),
            form,
            terms,
            modes,
            first_box_only,
            as_tracepoint: None,
        })
    }

    pub fn why_unavailable(&self) -> Option<&str> {
        match &self.form {
            Form::Unavailable(reason) if self.as_tracepoint.is_none() => Some(reason),
            _ => None,
        }
    }

    /// Whether it takes one of a core's counters on every machine that has it.
    pub fn is_always_of_the_core(&self) -> bool {
        match &self.form {
            Form::Raw(_) => true,
            Form::Pmu(pmu) => pmu == "cpu",
            Form::Names { pmu: None, names } => names.iter().any(|name| {
                generic::find(name).is_some_and(|event| event.type_id != super::TYPE_SOFTWARE)
            }),
            Form::Names { .. } | Form::File(_) | Form::Unavailable(_) => false,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The words in it that may be an event's name.
    pub fn names(&self) -> Vec<&str> {
        let mut words = match &self.form {
            Form::Names { names, .. } => names.iter().map(String::as_str).collect(),
            Form::Pmu(head) => vec![head.as_str()],
            Form::Raw(_) | Form::File(_) | Form::Unavailable(_) => Vec::new(),
        };
        for term in &self.terms {
            if term.value.is_none() {
                words.push(&term.name);
            }
        }
        words
    }

    pub fn file_pattern(&self) -> Option<&FilePattern> {
        if let Form::File(pattern) = &self.form { Some(pattern) } else { None }
    }

    /// The tracepoint that it may be.
    pub fn tracepoint(&self) -> Option<&Tracepoint> {
        self.as_tracepoint.as_ref().map(|(tracepoint, _)| tracepoint)
    }
}

impl Term {
    pub fn named(name: &str) -> Term {
        Term { name: name.to_owned(), value: None, replaces: false }
    }

    pub fn replacing(name: &str, value: u64) -> Term {
        Term { name: name.to_owned(), value: Some(value), replaces: true }
    }
}

/// Only a label such as `name='a,b'` is quoted, and no label is used.
fn without_quoted(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once("='")
        && let Some((_, after)) = rest.split_once('\'')
    {
        kept += before;
        kept += "=''";
        text = after;
    }
    kept + text
}

/// In perf's metrics a slash divides, so they have `cpu@A\,cmask\=1@` for `cpu/A,cmask=1/`.
fn with_slashes(text: String) -> String {
    if text.contains('/') || text.matches('@').count() != 2 {
        return text;
    }
    text.replace('@', "/").replace('\\', "")
}

/// `{cycles}:u` as `cycles:u`. A group of several has no one value that a name could stand for.
fn without_braces(text: &str) -> Result<String, EventSpecError> {
    let (inside, after) = match text.strip_prefix('{') {
        Some(rest) => rest
            .split_once('}')
            .ok_or_else(|| error("the closing `}` is missing", "write `{event}`"))?,
        None => (text, ""),
    };
    let outside_terms = inside.split('/').step_by(2);
    let commas: usize = outside_terms.map(|part| part.matches(',').count()).sum();
    if commas > 0 {
        return Err(error(
            format!("this is {} events, and a name stands for one", commas + 1),
            "give each a name of its own, as in `a = \"cycles\"` and `b = \"instructions\"`, \
             since a set's events are grouped anyway; `[\"a\", \"b\"]` is their sum",
        ));
    }
    if !after.is_empty() && !after.starts_with(':') {
        return Err(error("only modifiers may follow the `}`", "write `{event}:u`"));
    }
    Ok(format!("{}{after}", inside.trim()))
}

/// `PMU/terms/modifiers` or `NAME/terms/modifiers`.
fn parse_with_terms(head: &str, rest: &str) -> Result<EventSpec, EventSpecError> {
    let Some((terms, after)) = rest.split_once('/') else {
        return Err(error("the closing `/` is missing", "write `pmu/terms/`"));
    };
    let after = after.strip_prefix(':').unwrap_or(after);
    let is_an_event = head.contains([':', '.']) || generic::find(head).is_some();
    let terms = if terms.is_empty() && is_an_event { Vec::new() } else { parse_terms(terms)? };
    if head.contains(':') && terms.is_empty() {
        return parse_with_colons(format!("{head}:{after}").trim_end_matches(':'));
    }
    // A wildcard may stand anywhere, but not alone.
    name(&head.trim_matches('*').replace('*', "_"))?;
    let mut given = Modifiers::default();
    if !after.is_empty() {
        for word in after.split(':') {
            if !given.add(word)? {
                return Err(modifiers::unsupported(word));
            }
        }
    }
    EventSpec::new(Form::Pmu(head.to_owned()), terms, given)
}

fn parse_with_colons(text: &str) -> Result<EventSpec, EventSpecError> {
    let as_tracepoint = parse_tracepoint(text);
    let spec = match parse_named(text) {
        Ok(spec) => spec,
        Err(EventSpecError { message, help }) if as_tracepoint.is_some() => {
            EventSpec::unavailable(format!("{message}; {help}"))
        }
        Err(error) => return Err(error),
    };
    Ok(EventSpec { as_tracepoint, ..spec })
}

/// `system:name`, with perf's modifiers.
fn parse_tracepoint(text: &str) -> Option<(Tracepoint, Modes)> {
    let mut words = text.split(':');
    let (system, event) = (words.next()?, words.next()?);
    if generic::find(system).is_some() || modifiers::is_perfs(event) {
        return None;
    }
    let mut given = Modifiers::default();
    for word in words {
        if !modifiers::is_perfs(word) || given.add(word).is_err() {
            return None;
        }
    }
    let tracepoint = Tracepoint { system: name(system).ok()?, name: name(event).ok()? };
    Some((tracepoint, given.modes().ok()?))
}

/// `[PMU::]NAME[:UMASK...][:MODIFIER...]`
fn parse_named(text: &str) -> Result<EventSpec, EventSpecError> {
    let (pmu, rest) = match text.split_once("::") {
        Some((prefix, rest)) => (kernels_pmu(&name(prefix)?), rest),
        None => (None, text),
    };
    let mut words = rest.split(':');
    let head = name(words.next().unwrap_or_default())?;
    let raw = raw_code(&head);
    let is_perfs_own = raw.is_some() || generic::find(&head).is_some();
    let takes_masks = !is_perfs_own && !head.contains('.');
    let (mut given, mut names, mut has_bare_e) = (Modifiers::default(), Vec::new(), false);
    for word in words {
        if word == "e" && !is_perfs_own {
            has_bare_e = true;
        } else if (takes_masks && is_a_mask(&head, word)) || !given.add(word)? {
            if !takes_masks {
                return Err(modifiers::unsupported(word));
            }
            names.push(format!("{head}.{}", name(word)?));
        }
    }
    if has_bare_e {
        let is_libpfms = !names.is_empty() || text.contains("::") || text.contains('=');
        if !is_libpfms {
            return Err(error(
                "`:e` detects edges for libpfm, and asks for the whole PMU for perf",
                "write `:e1` for edges, or leave it out",
            ));
        }
        given.add_edge();
    }
    if names.is_empty() {
        names.push(head);
    }
    let form = raw.map_or(Form::Names { pmu, names }, Form::Raw);
    EventSpec::new(form, Vec::new(), given)
}

/// Some unit masks, such as `RD`, `WR` and `S`, consist of letters that are perf's modifiers.
fn is_a_mask(head: &str, word: &str) -> bool {
    let is_in_capitals = !word.is_empty() && !word.contains(char::is_lowercase);
    let is_usual = ["G", "H", "GH", "HG", "P", "D"].contains(&word);
    let is_likely = head.contains(char::is_uppercase) || word.contains(['R', 'I']);
    modifiers::is_perfs(word) && is_in_capitals && !is_usual && is_likely
}

/// libpfm's prefix names a CPU model, and in some cases one core type or box of it.
fn kernels_pmu(prefix: &str) -> Option<String> {
    let prefix = prefix.to_ascii_lowercase();
    if let Some((_, unit)) = prefix.split_once("_unc_") {
        let (family, number) = unit.split_at(unit.trim_end_matches(char::is_numeric).len());
        let family = match family {
            "cbo" | "sbo" | "ubo" => format!("{family}x"),
            _ => family.to_owned(),
        };
        let separator = if number.is_empty() { "" } else { "_" };
        return Some(format!("uncore_{family}{separator}{number}"));
    }
    match prefix.as_str() {
        "adl_glc" => Some("cpu_core".to_owned()),
        "adl_grt" => Some("cpu_atom".to_owned()),
        _ => None,
    }
}

/// `r01c7` or `r0x1c7`.
pub(super) fn raw_code(text: &str) -> Option<u64> {
    let digits = text.strip_prefix('r')?;
    parse_digits(digits.strip_prefix("0x").unwrap_or(digits), 16)
}

/// Parses `event=0xc7,umask=4,edge`. Aliases in sysfs have the same syntax.
pub(super) fn parse_terms(text: &str) -> Result<Vec<Term>, EventSpecError> {
    let mut terms = Vec::new();
    for term in text.split(',') {
        let (key, value) = term.split_once('=').map_or((term, None), |(k, v)| (k, Some(v.trim())));
        let key = key.trim();
        // In an alias, `?` marks a term that is left to the user.
        let is_ignored = value == Some("?")
            || IGNORED_FLAGS.contains(&key)
            || (IGNORED_TERMS.contains(&key) && value.is_some());
        if !is_ignored {
            let (name, value) = (name(key)?, value.map(parse_value).transpose()?);
            terms.push(Term { name, value, replaces: false });
        }
    }
    Ok(terms)
}

/// A term's value.
pub fn parse_value(text: &str) -> Result<u64, EventSpecError> {
    let value = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => parse_digits(hex, 16),
        None => parse_digits(text, 10),
    };
    value.ok_or_else(|| {
        error(
            format!("`{text}` is not a number of at most 64 bits"),
            "write a term's value in decimal, or in hexadecimal after `0x`",
        )
    })
}

fn parse_digits(digits: &str, radix: u32) -> Option<u64> {
    // `from_str_radix` alone would take a sign.
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// Tracepoint names become paths, which is one reason to be strict.
fn name(text: &str) -> Result<String, EventSpecError> {
    let stray = text.chars().enumerate().find(|&(index, c)| {
        !(c.is_ascii_alphanumeric() || c == '_' || (index > 0 && "-.".contains(c)))
    });
    match stray {
        _ if text.is_empty() => Err(error("a name is missing in this event", FORMS)),
        Some((_, c)) => Err(error(format!("unexpected `{}` in an event", c.escape_debug()), FORMS)),
        None => Ok(text.to_owned()),
    }
}

pub(super) fn error(message: impl Into<String>, help: &'static str) -> EventSpecError {
    let message = message.into();
    EventSpecError { message, help }
}
