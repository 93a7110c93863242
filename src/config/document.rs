//! The TOML document to a [`Config`]: which keys there are, and what each may hold.

use std::path::PathBuf;
use std::time::Duration;

use toml::de::DeTable;

use super::declarations::{self, belongs_in_a_section};
use super::fields::{Fields, Value};
use super::{
    Config, ConfigReader, CpuSelection, Declarations, Multiplex, Preset, lock, observers, push,
    workloads,
};
use crate::model::{CpuList, Diagnostic, Located, Scope};

const TOP_KEYS: &[&str] = &[
    "interval",
    "slice",
    "align",
    "multiplex",
    "presets",
    "scopes",
    "cpus",
    "invalid_to_zero",
    "exclude_guests",
    "event_catalogs",
    "lock",
    "workloads",
    "rdma",
    "shm",
    "resctrl",
    "push",
    "eventset",
    "metric",
];

pub(super) const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const SHORTEST_SLICE: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// The config, with a default for each value that is wrong.
pub(super) fn read(reader: &ConfigReader, table: &DeTable) -> Config {
    let top = Fields::new(reader, table, 0..0, TOP_KEYS, belongs_in_a_section);
    let multiplex = [("auto", Multiplex::Auto), ("always", Multiplex::Always)];
    let all_cpus = Located { value: CpuSelection::All, span: 0..0 };
    let duration = |key, shortest| top.get(key).and_then(|value| duration(value, shortest));
    Config {
        interval: duration("interval", SHORTEST_INTERVAL).unwrap_or(Duration::from_secs(5)),
        slice: duration("slice", SHORTEST_SLICE),
        align: top.get("align").and_then(Value::flag).unwrap_or(false),
        multiplex: top
            .get("multiplex")
            .and_then(|value| value.choice("way to multiplex", &multiplex))
            .unwrap_or(Multiplex::Auto),
        presets: Preset::load(&top.get("presets").and_then(presets).unwrap_or(vec![Preset::AUTO])),
        scopes: top.get("scopes").and_then(|value| Some(value.locate(scopes(value)?))),
        cpus: top.get("cpus").and_then(cpus).unwrap_or(all_cpus),
        invalid_to_zero: top.get("invalid_to_zero").and_then(Value::flag).unwrap_or(false),
        exclude_guests: top.get("exclude_guests").and_then(Value::flag).unwrap_or(false),
        event_catalogs: top.get("event_catalogs").and_then(catalogs).unwrap_or_default(),
        lock: top.get("lock").and_then(lock::read),
        workloads: top.get("workloads").and_then(workloads::read).unwrap_or_default(),
        rdma: top.get("rdma").and_then(observers::rdma).unwrap_or_default(),
        shm: top.get("shm").and_then(observers::shm).unwrap_or_default(),
        resctrl: top.get("resctrl").and_then(observers::resctrl).unwrap_or_default(),
        push: top.get("push").and_then(push::read),
        declared: declarations::read(&top),
        diagnostics: Vec::new(),
    }
}

/// Reads a preset, which has only sets and metrics.
pub(super) fn read_declarations(text: &str, table: &DeTable) -> (Declarations, Vec<Diagnostic>) {
    let reader = ConfigReader::new(text);
    let top = Fields::new(&reader, table, 0..0, &["eventset", "metric"], belongs_in_a_section);
    (declarations::read(&top), reader.into_diagnostics())
}

pub fn parse_interval(text: &str) -> Result<Duration, String> {
    parse_duration(text, SHORTEST_INTERVAL)
}

fn parse_duration(text: &str, shortest: Duration) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if (shortest..=LONGEST).contains(&duration) => Ok(duration),
        Ok(_) => Err(format!("`{text}` is not between {shortest:?} and 24h")),
        Err(_) => Err(format!("`{text}` is not a number with a unit of time")),
    }
}

pub(super) fn duration(value: Value, shortest: Duration) -> Option<Duration> {
    match parse_duration(value.text("5s")?, shortest) {
        Ok(duration) => Some(duration),
        Err(message) => value.refuse(message, "write it as in `\"5s\"`, `\"500ms\"` or `\"1m\"`"),
    }
}

pub(super) fn belongs_at_the_top(key: &str) -> Option<&'static str> {
    TOP_KEYS
        .contains(&key)
        .then_some("this key belongs at the top of the file, before the first section")
}

fn presets(value: Value) -> Option<Vec<&'static str>> {
    let names = Preset::names().chain([Preset::AUTO, Preset::ALL]);
    value.choices("preset", &names.map(|name| (name, name)).collect::<Vec<_>>())
}

fn catalogs(value: Value) -> Option<Vec<Located<PathBuf>>> {
    let mut catalogs = Vec::new();
    for item in value.items("write `event_catalogs = [\"events.json\"]`")? {
        if let Some(path) = path(item, "events.json") {
            catalogs.push(item.locate(path));
        }
    }
    Some(catalogs)
}

pub(super) fn path(value: Value, example: &str) -> Option<PathBuf> {
    match value.text(example)? {
        "" => value.refuse("this path is empty", format!("write one such as `\"{example}\"`")),
        path => value.size().admit_path(path, &value.span()).then(|| path.into()),
    }
}

pub(super) fn scopes(value: Value) -> Option<Vec<Scope>> {
    let all = Scope::HARDWARE.into_iter().chain(Scope::WORKLOADS);
    let mut scopes =
        value.choices("scope", &all.map(|scope| (scope.name(), scope)).collect::<Vec<_>>())?;
    scopes.sort();
    Some(scopes)
}

fn cpus(value: Value) -> Option<Located<CpuSelection>> {
    const HELP: &str = "write `\"all\"`, `\"housekeeping\"` or a list such as `\"0-15,32\"`";
    let selection = match value.text("0-15,32")? {
        "all" => CpuSelection::All,
        "housekeeping" => CpuSelection::Housekeeping,
        list => match list.parse::<CpuList>() {
            Ok(list) if list.is_empty() => return value.refuse("this selects no CPU", HELP),
            Ok(list) => CpuSelection::Listed(list),
            Err(message) => return value.refuse(message, HELP),
        },
    };
    Some(value.locate(selection))
}
