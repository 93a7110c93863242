//! One of LIKWID's performance groups to an event set.

use std::collections::HashSet;

use super::counters::Assignments;
use super::{calc, titles};
use crate::config::{Event, LocatedFormula, Metric, Size, Total, is_builtin};
use crate::model::{Diagnostic, Kind, Located, Scope, Severity, Span, limits};

#[derive(Clone, Copy, PartialEq)]
enum Keyword {
    Short,
    RequireNoht,
    Eventset,
    Metrics,
    /// Prose, or a script, to the end of the file.
    Long,
}

const KEYWORDS: [(&str, Keyword); 6] = [
    ("SHORT", Keyword::Short),
    ("REQUIRE_NOHT", Keyword::RequireNoht),
    ("EVENTSET", Keyword::Eventset),
    ("METRICS", Keyword::Metrics),
    ("LONG", Keyword::Long),
    ("LUA", Keyword::Long),
];

#[derive(Default)]
pub struct LikwidGroup {
    pub events: Vec<Event>,
    pub metrics: Vec<Metric>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The titles, each with its unit, and the names that a group's metrics have so far.
#[derive(Default)]
struct Taken {
    titles: HashSet<(String, Option<String>)>,
    names: HashSet<String>,
}

#[derive(Default)]
struct Sections<'a> {
    needs_smt_off: bool,
    events: Vec<Located<&'a str>>,
    metrics: Vec<Located<&'a str>>,
    strays: Vec<Located<&'a str>>,
}

pub(super) fn is_group(text: &str) -> bool {
    text.starts_with("SHORT")
        || text.lines().any(|line| keyword(line.trim(), false) == Some(Keyword::Eventset))
}

/// Spans start at `offset`. Metrics are named after `set`, since most groups share some titles.
/// `None` past a limit.
pub fn read(text: &str, offset: usize, set: &str, size: &Size) -> Option<LikwidGroup> {
    let (sections, mut group) = (sections(text, offset), LikwidGroup::default());
    if !admit(&sections, &(offset..offset), size) {
        return None;
    }
    let mut counters = Assignments::default();
    for Located { value: line, span } in &sections.events {
        let (counter, event) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if let Err(why) = counters.add(counter, event, span.clone()) {
            group.diagnostics.push(left_out("event", why));
        }
    }
    let mut taken = Taken::default();
    for line in &sections.metrics {
        let has_comment =
            text[line.span.end - offset..].trim_start_matches([' ', '\t']).starts_with('#');
        match metric(line, has_comment, &counters, set, &mut taken) {
            Ok(metric) => group.metrics.push(metric),
            Err(why) => group.diagnostics.push(left_out("metric", why)),
        }
    }
    for line in &sections.strays {
        let message = "this line is in no section, and is ignored";
        let warning = Diagnostic::new(Severity::Warning, &line.span, message);
        let help = "`EVENTSET` and `METRICS` end at the first blank line";
        group.diagnostics.push(warning.with_help(help));
    }
    group.diagnostics.truncate(limits::REPORTED_MISTAKES);
    group.events = counters.into_events(sections.needs_smt_off);
    if group.events.is_empty() {
        let help = "list them right under `EVENTSET`, as in `PMC0 L1D_REPLACEMENT`";
        let mistake = Diagnostic::error(&(offset..offset), "this group has no events", help);
        group.diagnostics.push(mistake);
    }
    Some(group)
}

fn admit(sections: &Sections, start: &Span, size: &Size) -> bool {
    let admit_event = |line: &Located<&str>| size.admit_event(line.value.len(), &line.span);
    let admit_metric = |Located { value: line, span }: &Located<&str>| {
        let (title, formula) = line.rsplit_once(char::is_whitespace).unwrap_or(("", line));
        size.admit(Total::Metrics, 1, span)
            && size.admit_name(title.trim_end(), span)
            && size.admit(Total::FormulaBytes, formula.len(), span)
    };
    size.admit_events_of_a_set(sections.events.len(), start)
        && sections.events.iter().all(admit_event)
        && sections.metrics.iter().all(admit_metric)
}

/// What the names of the metrics of this set's group start with.
pub fn name_prefix(set: &str) -> String {
    let mut name = titles::to_name(&format!("{set} x"));
    name.pop();
    name
}

/// LIKWID ships groups with a faulty line or two, and the rest of them is good.
fn left_out(what: &str, mut why: Diagnostic) -> Diagnostic {
    why.severity = Severity::Warning;
    why.message = format!("this {what} is left out: {}", why.message);
    why
}

/// Each list ends just past its limit.
fn sections(text: &str, mut offset: usize) -> Sections<'_> {
    let (mut sections, mut current) = (Sections::default(), None);
    for whole in text.split_inclusive('\n') {
        let start = offset + whole.len() - whole.trim_start().len();
        offset += whole.len();
        let value = without_comment(whole).trim();
        let line = Located { value, span: start..start + value.len() };
        match (keyword(value, current.is_some()), current) {
            (Some(Keyword::Long), _) => break,
            (Some(Keyword::Short), _) => current = None,
            (Some(Keyword::RequireNoht), _) => (sections.needs_smt_off, current) = (true, None),
            (Some(list), _) => current = Some(list),
            _ if whole.trim().is_empty() => current = None,
            _ if value.is_empty() => {}
            (_, Some(Keyword::Eventset)) => sections.events.push(line),
            (_, Some(_)) => sections.metrics.push(line),
            (_, None) => sections.strays.push(line),
        }
        sections.events.truncate(limits::EVENTS_PER_SET + 1);
        sections.metrics.truncate(limits::METRICS + 1);
        sections.strays.truncate(limits::REPORTED_MISTAKES);
    }
    sections
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default()
}

/// In any letter case, except that a title in a list may well start with "Long" or "Short".
fn keyword(line: &str, in_a_list: bool) -> Option<Keyword> {
    let mut words = without_comment(line).split_whitespace();
    let (first, is_alone) = (words.next()?, words.next().is_none());
    let (name, keyword) = KEYWORDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(first))?;
    let takes_text = matches!(keyword, Keyword::Short | Keyword::Long);
    (is_alone || takes_text && (first == *name || !in_a_list)).then_some(*keyword)
}

fn metric(
    line: &Located<&str>,
    has_comment: bool,
    counters: &Assignments,
    set: &str,
    taken: &mut Taken,
) -> Result<Metric, Diagnostic> {
    let refuse = |message: &str, help| Diagnostic::error(&line.span, message, help);
    let Some((title, written)) = line.value.rsplit_once(char::is_whitespace) else {
        return Err(refuse(
            "it has a title or a formula, not both",
            "write `Title [unit] FORMULA`",
        ));
    };
    if is_cut_formula(title.trim_end(), written, counters) {
        return Err(refuse("its formula has a space in it", "the formula is the line's last word"));
    }
    let span = line.span.end - written.len()..line.span.end;
    let formula = formula(&Located { value: written.to_owned(), span }, counters)?;
    if has_comment && formula.formula.names().is_empty() {
        return Err(refuse("a `#` cuts it short", "`#` starts a comment, even in a title"));
    }
    let (words, unit) = titles::split_unit(title);
    if !taken.titles.insert((words.clone(), unit.clone())) {
        return Err(refuse("an earlier one has the same title", "give it another"));
    }
    let candidates = [&words, title].map(|text| titles::to_name(&format!("{set} {text}")));
    let Some(name) = candidates.into_iter().find(|name| taken.names.insert(name.clone())) else {
        return Err(refuse("an earlier one's title gives the same name", "change a word in it"));
    };
    // LIKWID's `Vectorization ratio` has no unit, and would pass for a share of 1.
    let is_percentage = name.ends_with("_ratio") && written.starts_with("100*");
    let unit = unit.or(is_percentage.then(|| "%".to_owned()));
    let is_a_sockets = formula.formula.names().iter().any(|it| counters.is_uncore_clock(&it.text));
    Ok(Metric {
        name: Located { value: name, span: line.span.start..line.span.start + title.len() },
        formula: Some(formula),
        kind: Kind::Gauge,
        publish: true,
        scopes: is_a_sockets
            .then(|| Located { value: vec![Scope::Socket], span: line.span.clone() }),
        cpu_models: Vec::new(),
        help: Some(format!("{words}, of the LIKWID group {set}.")),
        unit,
        clustercockpit_name: None,
    })
}

/// The last word of `PMC0 / time` is a formula too, but not the one that was meant.
fn is_cut_formula(title: &str, last_word: &str, counters: &Assignments) -> bool {
    const OPERATORS: [char; 5] = ['+', '-', '*', '/', '('];
    let mut names = title.split(|c: char| !c.is_ascii_alphanumeric());
    let is_operand = |word: &str| word.parse::<f64>().is_ok() || is_builtin(word);
    let has_a_start = names.any(|name| counters.has(name))
        || title
            .rsplit(|c: char| c.is_whitespace() || OPERATORS.contains(&c))
            .take(1)
            .any(is_operand);
    title.ends_with(OPERATORS) || last_word.starts_with(&OPERATORS[..4]) && has_a_start
}

fn formula(
    written: &Located<String>,
    counters: &Assignments,
) -> Result<LocatedFormula, Diagnostic> {
    let located = calc::parse(written, |name, after| counters.in_formula(name, after))?;
    // The names that a counter was replaced by share its place, so the written one is looked at.
    for (name, span) in located.formula.names().iter().zip(&located.name_spans) {
        let rest = &written.value[span.start - written.span.start..];
        let word = &rest[..calc::word_length(rest)];
        if !counters.has(word) && !is_builtin(word) {
            let help = "a group's formulas name the counters under its `EVENTSET`";
            return Err(Diagnostic::error(span, format!("undefined name `{}`", name.text), help));
        }
    }
    Ok(located)
}
