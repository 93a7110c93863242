//! An imported config as TOML.

use std::collections::{HashMap, HashSet};

use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::likwid::Assignment;
use crate::config::{Config, Definitions, Event, EventSet, Metric, Operand};
use crate::events::EventSpec;
use crate::host::CpuModel;
use crate::model::text::printable;
use crate::model::{MetricId, Scope};

/// `translated` is `imported` in perf's spellings for a machine of this model.
pub fn to_toml(imported: &Config, translated: &Config, model: &CpuModel) -> String {
    let mut printer = Printer {
        text: String::new(),
        cpu_model: model.name(),
        lost: lost_metrics(&Definitions::link(translated, &model.tags())),
    };
    printer.settings(translated);
    for (set, original) in translated.declared.eventsets.iter().zip(&imported.declared.eventsets) {
        printer.eventset(set, original);
    }
    for metric in &translated.declared.metrics {
        printer.metric(metric, true, &HashSet::new());
    }
    printer.text
}

struct Printer<'a> {
    text: String,
    cpu_model: Option<&'static str>,
    /// The metrics that need an event for which there is no spelling.
    lost: HashSet<&'a str>,
}

impl Printer<'_> {
    fn settings(&mut self, config: &Config) {
        self.line("presets = []");
        if config.invalid_to_zero {
            self.line("invalid_to_zero = true");
        }
        if let Some(lock) = &config.lock {
            self.line("\n[lock]");
            self.string("path", Some(&lock.path.to_string_lossy()));
            self.string("owner", lock.owner.as_deref());
        }
        self.line("");
        self.comment(match self.cpu_model {
            Some(_) => {
                "To join files for several CPU models, append all that follows to one of them."
            }
            None => "This CPU model has no name for `cpu_models`. What follows holds for it alone.",
        });
    }

    fn eventset(&mut self, set: &EventSet, original: &EventSet) {
        let has_events = set.events.iter().any(|event| why_lost(event).is_none());
        self.line("");
        if has_events {
            self.line("[[eventset]]");
            self.string("name", Some(&set.name.value));
            self.list("cpu_models", self.cpu_model);
            self.line("\n[eventset.events]");
        }
        let translated: HashMap<&str, &Event> = set.events.iter().map(|e| (&*e.name, e)).collect();
        for Event { name, imported, .. } in &original.events {
            let was = imported.as_ref().map_or("", |imported| &imported.event);
            let Some(event) = translated.get(name.as_str()) else {
                self.comment(&format!(
                    "{name} ({was}) is 0 in formulas: there is no such channel here"
                ));
                continue;
            };
            let texts: Vec<String> = event.specs.iter().map(|s| quoted(s.value.text())).collect();
            match (why_lost(event), &texts[..]) {
                (Some(why), _) => self.comment(&format!("{name} ({was}) is left out: {why}")),
                (None, [one]) => self.line(&format!("{name} = {one}  # {was}")),
                (None, many) => self.line(&format!("{name} = [{}]  # {was}", many.join(", "))),
            }
        }
        let mut clocks = HashSet::new();
        for assigned in original.events.iter().filter_map(Assignment::of) {
            if assigned.value.is_uncore_clock() {
                clocks.insert(assigned.value.counter);
            }
        }
        for metric in &set.metrics {
            self.metric(metric, !has_events, &clocks);
        }
    }

    fn metric(&mut self, metric: &Metric, is_global: bool, uncore_clocks: &HashSet<String>) {
        let name = &metric.name.value;
        let formula = metric.formula.as_ref().map_or("", |located| located.formula.text());
        self.line("");
        if self.lost.contains(name.as_str()) {
            return self.comment(&format!("{name} is left out with its events: {formula}"));
        }
        self.line(if is_global { "[[metric]]" } else { "[[eventset.metric]]" });
        self.string("name", Some(name));
        self.string("clustercockpit_name", metric.clustercockpit_name.as_deref());
        self.list("cpu_models", self.cpu_model.filter(|_| is_global));
        self.string("formula", Some(formula));
        self.list("scopes", scopes(metric, uncore_clocks).into_iter().map(Scope::name));
        if !metric.publish {
            self.line("publish = false");
        }
        self.string("help", metric.help.as_deref());
        self.string("unit", metric.unit.as_deref());
    }

    fn string(&mut self, key: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.line(&format!("{key} = {}", quoted(value)));
        }
    }

    fn list<'i>(&mut self, key: &str, items: impl IntoIterator<Item = &'i str>) {
        let items: Vec<String> = items.into_iter().map(quoted).collect();
        if !items.is_empty() {
            self.line(&format!("{key} = [{}]", items.join(", ")));
        }
    }

    fn comment(&mut self, text: &str) {
        self.line(&format!("# {}", printable(text)));
    }

    fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

/// With those of workloads, so that `[workloads]` is all that a converted file needs for them.
fn scopes(metric: &Metric, uncore_clocks: &HashSet<String>) -> Vec<Scope> {
    let Some(own) = &metric.scopes else {
        return Vec::new();
    };
    let mut scopes = own.value.clone();
    let mut names = metric.formula.iter().flat_map(|located| located.formula.names());
    if metric.publish && !names.any(|name| uncore_clocks.contains(&name.text)) {
        scopes.extend(Scope::ANY_WORKLOAD);
    }
    scopes
}

fn why_lost(event: &Event) -> Option<&str> {
    event.specs.iter().map(|spec| &spec.value).find_map(EventSpec::why_unavailable)
}

fn lost_metrics<'c>(definitions: &Definitions<'c>) -> HashSet<&'c str> {
    let name = |index: MetricId| definitions.metrics[index].metric.name.value.as_str();
    let mut lost = HashSet::new();
    for &index in &definitions.order {
        let mut operands = definitions.metrics[index].variants.iter().flat_map(|v| &v.operands);
        if operands.any(|operand| match *operand {
            Operand::Event(event) | Operand::Boxes(event) => {
                why_lost(definitions.events[event].1).is_some()
            }
            Operand::Metric(other) => lost.contains(name(other)),
            Operand::Builtin(_) => false,
        }) {
            lost.insert(name(index));
        }
    }
    lost
}

/// Always on one line, in double quotes.
fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}
