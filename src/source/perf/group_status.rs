//! How one set's counters in one group fared in the last round, over all its CPUs.

use std::collections::HashSet;

use super::cpu_group::CpuGroup;
use super::error::CounterError;
use crate::model::{CounterId, Cpu, PmuId, SetId};
use crate::plan::GroupSpec;

#[derive(Debug)]
pub struct GroupStatus {
    pub set: SetId,
    pub pmu: PmuId,
    pub has_readings: bool,
    pub is_filling_up: bool,
    /// On some CPU the kernel gave part of the group's time to other groups.
    pub was_kept_off: bool,
    /// `None` if it is open nowhere.
    pub coverage: Option<f64>,
    /// Each counter's distinct errors.
    pub errors: Vec<FailedCounter>,
    noted: HashSet<(CounterId, CounterError)>,
}

#[derive(Debug)]
pub struct FailedCounter {
    pub counter: CounterId,
    pub error: CounterError,
    /// The first on which it failed so.
    pub cpu: Cpu,
}

impl GroupStatus {
    pub fn new(set: SetId, pmu: PmuId) -> GroupStatus {
        GroupStatus {
            set,
            pmu,
            has_readings: false,
            is_filling_up: false,
            was_kept_off: false,
            coverage: None,
            errors: Vec::new(),
            noted: HashSet::new(),
        }
    }

    pub fn cover(&mut self, share: f64) {
        self.coverage = Some(self.coverage.map_or(share, |least| least.min(share)));
    }

    /// A leader that is none of the plan's counters has no error of its own.
    pub fn note(&mut self, counter: Option<CounterId>, error: CounterError, cpu: Cpu) {
        if let Some(counter) = counter
            && self.noted.insert((counter, error))
        {
            self.errors.push(FailedCounter { counter, error, cpu });
        }
    }

    pub fn note_refusals<G>(&mut self, spec: &GroupSpec, cpu_group: &CpuGroup<G>) {
        for (position, errno) in &cpu_group.refused {
            self.note(
                spec.members[*position].counter,
                CounterError::Refused(*errno),
                cpu_group.cpu,
            );
        }
    }
}
