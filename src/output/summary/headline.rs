//! The few numbers that say how the whole node is doing.

use serde::{Deserialize, Serialize};

use crate::model::{Families, Family, Kind, Scope};
use crate::output::units;

/// The presets' gauges, the most telling first.
const TITLES: [(&str, &str); 12] = [
    ("busy_ratio", "Busy"),
    ("ipc", "IPC"),
    ("frequency_hertz", "Clock"),
    ("flops_per_second", "Floating point"),
    ("memory_traffic_bytes_per_second", "Memory traffic"),
    ("package_power_watts", "Package power"),
    ("dram_power_watts", "DRAM power"),
    ("llc_mpki", "LLC MPKI"),
    ("topdown_backend_bound_ratio", "Back-end bound"),
    ("branch_miss_ratio", "Branch misses"),
    ("context_switches_per_second", "Context switches"),
    ("page_faults_per_second", "Page faults"),
];
/// With fewer of those than this, the config's other gauges fill up the headline.
const ENOUGH: usize = 6;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Figure {
    pub title: String,
    /// With its unit.
    pub text: String,
}

pub(super) fn figures(families: &Families) -> Vec<Figure> {
    let is_wanted =
        |it: &Family| it.metadata.scope == Some(Scope::Node) && it.metadata.kind == Kind::Gauge;
    let gauges = families.iter().filter(is_wanted);
    let mut figures = Vec::new();
    for (name, title) in TITLES {
        let found = gauges.clone().find(|family| family.metadata.name == name);
        figures.extend(found.and_then(|family| figure(title, family)));
    }
    for family in gauges {
        let name = &family.metadata.name;
        if figures.len() < ENOUGH && TITLES.iter().all(|(known, _)| known != name) {
            figures.extend(figure(name, family));
        }
    }
    figures
}

fn figure(title: &str, family: Family) -> Option<Figure> {
    let (_, value) = family.series().next()?;
    let text = units::of_metric(value, family.metadata);
    Some(Figure { title: title.to_owned(), text })
}
