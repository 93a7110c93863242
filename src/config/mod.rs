//! Text to a validated config, with spans for messages.

mod declarations;
mod document;
mod draft;
mod fields;
mod link;
mod lock;
mod observers;
mod order;
mod pattern;
mod pods;
mod presets;
mod push;
mod reader;
mod set_names;
mod size;
mod syntax;
#[cfg(test)]
mod tests;
mod undefined;
mod workloads;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use document::parse_interval;
pub use draft::Draft;
pub use link::{Builtin, Definition, Definitions, Operand, Variant, is_builtin};
pub use lock::LockSettings;
pub use observers::{RdmaSettings, ResctrlSettings, ShmSettings};
pub use pattern::{Part, Pattern};
pub use pods::pod_label_name;
pub use presets::Preset;
pub use push::{Login, PushSettings};
pub use reader::ConfigReader;
pub use size::{Size, Total};
pub use syntax::is_toml;
pub use undefined::Undefined;
pub use workloads::{Search, WorkloadSettings};

use crate::events::EventSpec;
use crate::formula::{self, Formula};
use crate::host::sensors::FilePattern;
use crate::host::{ModelTags, Tracepoint};
use crate::model::{ConfigText, CpuList, Diagnostic, Fault, Kind, Located, Scope, Span};

#[derive(Clone, Debug)]
pub struct Config {
    pub interval: Duration,
    /// `None` leaves the length of the turns to the exporter.
    pub slice: Option<Duration>,
    /// Whether rounds and turns go by the wall clock, and so are the same on every node.
    pub align: bool,
    pub multiplex: Multiplex,
    pub presets: Vec<Preset>,
    /// `None` where the file leaves it to the default, which also turns on per-hwthread gauges.
    pub scopes: Option<Located<Vec<Scope>>>,
    pub cpus: Located<CpuSelection>,
    pub invalid_to_zero: bool,
    /// Whether the cores' counters stop while a virtual machine runs, unless an event says `:G`.
    pub exclude_guests: bool,
    pub event_catalogs: Vec<Located<PathBuf>>,
    pub lock: Option<LockSettings>,
    pub workloads: WorkloadSettings,
    pub rdma: RdmaSettings,
    pub shm: ShmSettings,
    pub resctrl: ResctrlSettings,
    pub push: Option<PushSettings>,
    pub declared: Declarations,
    /// What is odd in the file but no mistake.
    pub diagnostics: Vec<Diagnostic>,
}

/// The sets and global metrics of a config or of a preset.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub eventsets: Vec<EventSet>,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug)]
pub struct EventSet {
    pub name: Located<String>,
    pub cpu_models: Vec<String>,
    /// The name or path of the group that the events, and the first metrics, are from.
    pub likwid_group: Option<Located<String>>,
    pub vendor_metrics: Option<VendorMetrics>,
    pub events: Vec<Event>,
    pub metrics: Vec<Metric>,
}

/// What a set takes from the catalogs. It joins the set's events and metrics once the machine is known.
#[derive(Clone, Debug, Default)]
pub struct VendorMetrics {
    /// Names of metrics and groups, and patterns.
    pub names: Vec<Located<String>>,
    /// What was asked for by name and cannot be had here.
    pub missing: Vec<(Located<String>, Fault)>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    /// The event's value is the sum of these.
    pub specs: Vec<Located<EventSpec>>,
    /// `specs` of such an event are unavailable until they are translated for a machine.
    pub imported: Option<ImportedEvent>,
}

/// An event in another tool's words, whose meaning depends on the machine.
#[derive(Clone, Debug)]
pub struct ImportedEvent {
    /// With its options.
    pub counter: String,
    pub event: String,
    pub needs_smt_off: bool,
}

#[derive(Clone, Debug)]
pub struct Metric {
    /// A counter's name has no `_total`.
    pub name: Located<String>,
    /// `None` for what stands in for a missing group, and in a file with mistakes.
    pub formula: Option<LocatedFormula>,
    pub kind: Kind,
    pub publish: bool,
    pub scopes: Option<Located<Vec<Scope>>>,
    pub cpu_models: Vec<String>,
    pub help: Option<String>,
    pub unit: Option<String>,
    /// Its name for ClusterCockpit, where that is not `name`. It can be any text.
    pub clustercockpit_name: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LocatedFormula {
    pub formula: Formula,
    /// Where each of the formula's names stands in the file.
    pub name_spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiplex {
    Auto,
    Always,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CpuSelection {
    All,
    Housekeeping,
    Listed(CpuList),
}

impl Config {
    pub const DEFAULT_SCOPES: [Scope; 2] = [Scope::Socket, Scope::Node];

    /// Reads TOML that names no LIKWID group. On failure, gives every mistake in it.
    pub fn parse(source: &ConfigText) -> Result<Config, Vec<Diagnostic>> {
        Draft::from_toml(source.text()).finish(source)
    }

    /// What another tool's file starts from.
    pub fn without_presets() -> Config {
        Draft::from_toml("presets = []").config
    }

    pub fn preset(&self, name: &str) -> Option<&Preset> {
        self.presets.iter().find(|preset| preset.name == name)
    }

    /// Whether a formula that applies to this model names the base clock.
    pub fn uses_base_clock(&self, model: &ModelTags) -> bool {
        let definitions = Definitions::link(self, model);
        let variants = definitions.metrics.iter().flat_map(|metric| &metric.variants);
        variants.flat_map(|variant| &variant.operands).any(|operand| {
            matches!(operand, Operand::Builtin(Builtin::BaseFrequency | Builtin::InverseClock))
        })
    }

    /// No preset has any.
    pub fn tracepoints(&self) -> impl Iterator<Item = &Tracepoint> {
        self.declared.specs().filter_map(EventSpec::tracepoint)
    }

    pub fn file_patterns(&self) -> impl Iterator<Item = &FilePattern> {
        self.declared.specs().filter_map(EventSpec::file_pattern)
    }

    /// A file is valid or not whichever machine reads it, so it is linked for all of them.
    pub fn link_for_every_model(&self) -> impl Iterator<Item = Definitions<'_>> {
        let sets = self.declared.eventsets.iter().map(|set| &set.cpu_models);
        let conditions: Vec<_> =
            sets.chain(self.declared.all_metrics().map(|m| &m.cpu_models)).collect();
        let outcome = |model: &ModelTags| -> Vec<bool> {
            conditions.iter().map(|cpu_models| model.match_any(cpu_models)).collect()
        };
        let mut models = ModelTags::all();
        models.sort_by_cached_key(outcome);
        models.dedup_by_key(|model| outcome(model));
        models.into_iter().map(|model| Definitions::link(self, &model))
    }

    fn mistakes_in_names(&self) -> Vec<Diagnostic> {
        let (mut mistakes, mut reported) = (Vec::new(), HashSet::new());
        for linked in self.link_for_every_model() {
            mistakes.extend(undefined::mistakes(&linked, &mut reported));
            mistakes.extend(linked.mistakes);
        }
        mistakes
    }
}

impl EventSet {
    /// The name under which it publishes a vendor's metric.
    pub fn name_for(&self, vendors: &str) -> String {
        formula::to_identifier(&format!("{}_{vendors}", self.name.value))
    }

    /// What a set is called after its group: `MEM` for `MEM` and for `groups/MEM.txt`.
    pub fn name_after(group: &str) -> String {
        match Path::new(group).file_stem() {
            Some(stem) => stem.to_string_lossy().into_owned(),
            None => group.to_owned(),
        }
    }
}

impl Declarations {
    pub fn specs(&self) -> impl Iterator<Item = &EventSpec> {
        let events = self.eventsets.iter().flat_map(|set| &set.events);
        events.flat_map(|event| &event.specs).map(|spec| &spec.value)
    }

    pub fn all_metrics(&self) -> impl Iterator<Item = &Metric> {
        self.eventsets.iter().flat_map(|set| &set.metrics).chain(&self.metrics)
    }
}

impl Metric {
    /// The names that a formula can call it by.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        let name = self.name.value.clone();
        let total = (self.kind == Kind::Counter).then(|| format!("{name}_total"));
        [name].into_iter().chain(total)
    }
}
