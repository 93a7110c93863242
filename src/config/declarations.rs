//! The sections `[[eventset]]` and `[[metric]]`, of a config or of a preset.

use super::document::{belongs_at_the_top, path, scopes};
use super::fields::{Fields, Value};
use super::{
    Declarations, Event, EventSet, LocatedFormula, Metric, Total, VendorMetrics, set_names,
};
use crate::events::EventSpec;
use crate::formula::{self, Formula};
use crate::host::ModelTags;
use crate::model::{Diagnostic, Kind, Located, Scope, Severity, Span};

const SET_KEYS: &[&str] =
    &["name", "cpu_models", "events", "likwid_group", "vendor_metrics", "metric"];
const METRIC_KEYS: &[&str] = &[
    "name",
    "formula",
    "kind",
    "publish",
    "scopes",
    "cpu_models",
    "help",
    "unit",
    "clustercockpit_name",
];

const LIST_EVENTS: &str = "list them under `[eventset.events]`, as in `faults = \"page-faults\"`";

pub(super) fn belongs_in_a_section(key: &str) -> Option<&'static str> {
    (SET_KEYS.contains(&key) || METRIC_KEYS.contains(&key))
        .then_some("this key belongs under an `[[eventset]]` or `[[metric]]` header")
}

fn cpu_models(fields: &Fields) -> Vec<String> {
    let Some(value) = fields.get("cpu_models") else {
        return Vec::new();
    };
    let options: Vec<_> = ModelTags::vocabulary().into_iter().map(|tag| (tag, tag)).collect();
    match value.choices("CPU model", &options) {
        Some(tags) if !tags.is_empty() => return tags.into_iter().map(str::to_owned).collect(),
        Some(_) => {
            value.refuse::<()>("this matches no CPU", "leave `cpu_models` out to match all");
        }
        None => {}
    }
    // A wrong list matches nothing, so that it does not clash with the lists of its namesakes.
    vec![String::new()]
}

pub(super) fn read(top: &Fields) -> Declarations {
    let mut eventsets = Vec::new();
    if let Some(sets) = top.get("eventset") {
        for fields in sets.sections("eventset", Total::Sets, SET_KEYS, belongs_at_the_top) {
            eventsets.push(eventset(&fields));
        }
    }
    Declarations { eventsets, metrics: metrics(top, "metric") }
}

fn eventset(fields: &Fields) -> EventSet {
    let has_group = fields.get("likwid_group").is_some();
    // A group brings its own name and events.
    let get = |key, help| {
        if has_group { fields.get(key) } else { fields.require(key, "event set", help) }
    };
    let likwid_group = fields.get("likwid_group").and_then(likwid_group);
    let mut name = get("name", "add `name = \"...\"`").and_then(set_name);
    if let (None, Some(Located { value: group, span })) = (&name, &likwid_group) {
        let value = EventSet::name_after(group);
        name =
            fields.size().admit_name(&value, span).then(|| Located { value, span: span.clone() });
    }
    let name = name.unwrap_or_else(|| unnamed(fields));
    let vendors = fields.get("vendor_metrics");
    let own = if vendors.is_some() { fields.get("events") } else { get("events", LIST_EVENTS) };
    let events = own.and_then(|value| events(value, &name.span, has_group));
    EventSet {
        name,
        likwid_group,
        vendor_metrics: vendors.and_then(|value| vendor_metrics(value, has_group)),
        cpu_models: cpu_models(fields),
        events: events.unwrap_or_default(),
        metrics: metrics(fields, "eventset.metric"),
    }
}

fn likwid_group(value: Value) -> Option<Located<String>> {
    Some(value.locate(path(value, "MEM_DP")?.to_string_lossy().trim().to_owned()))
}

fn vendor_metrics(value: Value, has_group: bool) -> Option<VendorMetrics> {
    if has_group {
        let message = "a set has `vendor_metrics` or a `likwid_group`, not both";
        return value.refuse(message, "put these in a set of their own");
    }
    if value.list_length() == Some(0) {
        return value.refuse("this names no metric", "name metrics or groups, or `\"*\"` for all");
    }
    if !value.size().admit(Total::Metrics, value.list_length().unwrap_or(0), &value.span()) {
        return None;
    }
    let names = set_names::read(value, "vendor_metrics", "TmaL2")?;
    Some(VendorMetrics { names, missing: Vec::new() })
}

fn set_name(value: Value) -> Option<Located<String>> {
    match value.name("branches")? {
        "" => {
            value.refuse("an event set's name cannot be empty", "it becomes the label `eventset`")
        }
        name => Some(value.locate(name.to_owned())),
    }
}

fn events(value: Value, set: &Span, has_group: bool) -> Option<Vec<Event>> {
    let entries = value.entries(LIST_EVENTS)?;
    if has_group {
        let message = "a set has `events` or a `likwid_group`, not both";
        return value.refuse(message, "put these in a set of their own");
    }
    if entries.is_empty() {
        return value.refuse("this event set has no events", LIST_EVENTS);
    }
    // An empty list is a mistake, and as much work as an event.
    let count = entries.iter().map(|(_, value)| value.list_length().unwrap_or(1).max(1)).sum();
    if !value.size().admit_events_of_a_set(count, set) {
        return None;
    }
    entries.into_iter().map(|(name, value)| event(name, value)).collect()
}

/// `None` only past a limit. An event with a mistake still defines its name.
fn event(name: Located<&str>, value: Value) -> Option<Event> {
    if !value.size().admit_name(name.value, &name.span) {
        return None;
    }
    check_identifier(value, &name, "event");
    let items = if value.list_length().is_some() { value.items("")? } else { vec![value] };
    if items.is_empty() {
        value.refuse::<()>("this list has no event", "a list is the sum of its events");
    }
    // Most have one, for which collecting would make room for four.
    let mut specs = Vec::with_capacity(items.len());
    specs.extend(items.into_iter().filter_map(event_spec));
    Some(Event { name: name.value.to_owned(), specs, imported: None })
}

fn event_spec(value: Value) -> Option<Located<EventSpec>> {
    let text = value.text("cycles")?;
    if !value.size().admit_event(text.len(), &value.span()) {
        return None;
    }
    match EventSpec::parse(text) {
        Ok(spec) => Some(value.locate(spec)),
        Err(error) => value.refuse(error.message, error.help),
    }
}

fn metrics(parent: &Fields, header: &str) -> Vec<Metric> {
    let Some(value) = parent.get("metric") else {
        return Vec::new();
    };
    let sections = value.sections(header, Total::Metrics, METRIC_KEYS, belongs_at_the_top);
    sections.iter().map(metric).collect()
}

fn metric(fields: &Fields) -> Metric {
    let kinds = [Kind::Gauge, Kind::Counter].map(|kind| (kind.name(), kind));
    // A wrong kind is read as a counter: that has both names, so no formula fails because of it.
    let kind = match fields.get("kind") {
        Some(value) => value.choice("kind", &kinds).unwrap_or(Kind::Counter),
        None => Kind::Gauge,
    };
    let name = fields.require("name", "metric", "add `name = \"...\"`");
    Metric {
        name: name.and_then(|value| metric_name(value, kind)).unwrap_or_else(|| unnamed(fields)),
        formula: fields.require("formula", "metric", "add `formula = \"...\"`").and_then(formula),
        kind,
        publish: fields.get("publish").and_then(Value::flag).unwrap_or(true),
        scopes: fields.get("scopes").and_then(metric_scopes),
        cpu_models: cpu_models(fields),
        help: fields.get("help").and_then(|value| unless_blank(value.text("What it measures.")?)),
        unit: fields.get("unit").and_then(|value| unless_blank(value.name("bytes")?)),
        clustercockpit_name: fields
            .get("clustercockpit_name")
            .and_then(|value| unless_blank(value.name("mem_bw")?)),
    }
}

fn unless_blank(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

fn metric_scopes(value: Value) -> Option<Located<Vec<Scope>>> {
    let scopes = scopes(value)?;
    if scopes.is_empty() {
        return value.refuse("this names no scope", "to hide a metric, write `publish = false`");
    }
    Some(value.locate(scopes))
}

fn metric_name(value: Value, kind: Kind) -> Option<Located<String>> {
    let mut name = value.name("miss_ratio")?;
    check_identifier(value, &value.locate(name), "metric");
    if let Some(base_name) = name.strip_suffix("_total")
        && !base_name.is_empty()
    {
        if kind == Kind::Counter {
            name = base_name;
        } else {
            let message = format!("`{name}` is named like a counter, but is a gauge");
            let warning = Diagnostic::new(Severity::Warning, &value.span(), message);
            value.report(warning.with_help("add `kind = \"counter\"`, or drop the `_total`"));
        }
    }
    Some(value.locate(name.to_owned()))
}

fn formula(value: Value) -> Option<LocatedFormula> {
    let text = value.text("a / b")?;
    if !value.size().admit(Total::FormulaBytes, text.len(), &value.span()) {
        return None;
    }
    let locate = value.locator();
    match Formula::parse(text) {
        Ok(formula) => Some(LocatedFormula {
            name_spans: formula.names().iter().map(|name| locate(&name.span)).collect(),
            formula,
        }),
        Err(error) => {
            value.report(Diagnostic::error(&locate(&error.span), error.message, error.help));
            None
        }
    }
}

fn check_identifier(value: Value, name: &Located<&str>, what: &str) {
    if formula::is_identifier(name.value) {
        return;
    }
    let words =
        name.value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut mended = words.collect::<Vec<_>>().join("_");
    if !formula::is_identifier(&mended) {
        mended = format!("{what}_{mended}");
    }
    value.report(Diagnostic::error(
        &name.span,
        format!("`{}` is not a valid {what} name", name.value),
        format!("use letters, digits and `_`, and no digit first, as in `{mended}`"),
    ));
}

/// Stands in for a missing name. It is unique, so it causes no second message.
fn unnamed(fields: &Fields) -> Located<String> {
    let span = fields.span.clone();
    Located { value: format!("(unnamed {})", span.start), span }
}
