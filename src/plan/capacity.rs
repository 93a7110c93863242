//! What fits on a PMU by `data/counters.toml`, for a forecast that opens no counter.

use serde::Deserialize;

use super::{Member, Plan, PlannedPmu};
use crate::events::{TYPE_HARDWARE, TYPE_HW_CACHE};
use crate::host::Machine;
use crate::model::Scope;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Capacities {
    pmu: Vec<Capacity>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Capacity {
    cpu_models: Vec<String>,
    pmus: Vec<String>,
    counters: usize,
    counters_without_smt: Option<usize>,
    fixed: Vec<Fixed>,
    narrow: Vec<Narrow>,
    double: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixed {
    raw: u64,
    generic: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Narrow {
    /// The first and the last of each range.
    codes: Vec<[u64; 2]>,
    counters: usize,
}

impl Capacities {
    fn all() -> Capacities {
        toml::from_str(include_str!("../data/counters.toml")).expect("the embedded table is valid")
    }

    pub fn of(machine: &Machine) -> Capacities {
        let (mut capacities, model) = (Capacities::all(), machine.model.tags());
        capacities.pmu.retain(|entry| model.match_any(&entry.cpu_models));
        if machine.topology.count(Scope::Core) == machine.topology.hwthreads.len() {
            for entry in &mut capacities.pmu {
                entry.counters = entry.counters_without_smt.unwrap_or(entry.counters);
            }
        }
        capacities
    }

    pub fn get(&self, pmu: &PlannedPmu) -> &Capacity {
        let names_it = |name: &String| *name == pmu.family || (name == "core" && pmu.is_core);
        let mut entries = self.pmu.iter();
        let entry = entries.find(|entry| entry.pmus.is_empty() || entry.pmus.iter().any(names_it));
        entry.expect("the last entry is for every PMU")
    }
}

impl Capacity {
    pub fn holds(&self, members: &[Member], plan: &Plan) -> bool {
        let mut fixed: Vec<&Fixed> = self.fixed.iter().collect();
        let (mut taken, mut codes) = (0, Vec::new());
        for Member { encoding, counter } in members {
            // The kernel works top-down's shares out from their leader.
            let is_derived = counter.is_some_and(|it| plan.counters[it].leader.is_some());
            if is_derived || Some(*encoding) == plan.unhalted_clock {
                continue;
            }
            let config = encoding.config[0];
            let has_it = |counter: &&Fixed| match encoding.type_id {
                TYPE_HARDWARE => counter.generic == Some(config & 0xffff_ffff),
                TYPE_HW_CACHE => false,
                _ => counter.raw == config,
            };
            if let Some(position) = fixed.iter().position(has_it) {
                fixed.remove(position);
            } else if [TYPE_HARDWARE, TYPE_HW_CACHE].contains(&encoding.type_id) {
                taken += 1;
            } else {
                taken += 1 + usize::from(self.double.contains(&(config & 0xff)));
                codes.push(config & 0xff);
            }
        }
        taken <= self.counters && self.narrow.iter().all(|narrow| narrow.holds(&codes))
    }
}

impl Narrow {
    fn holds(&self, codes: &[u64]) -> bool {
        let is_listed =
            |code: &&u64| self.codes.iter().any(|[first, last]| (first..=last).contains(code));
        codes.iter().filter(is_listed).count() <= self.counters
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::ModelTags;

    #[test]
    fn the_table_names_only_known_models() {
        let known = ModelTags::vocabulary();
        for model in Capacities::all().pmu.iter().flat_map(|entry| &entry.cpu_models) {
            assert!(known.contains(&model.as_str()), "{model}");
        }
    }
}
