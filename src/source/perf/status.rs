//! Each set's state after a round, and the reasons for it in words.

use typed_index_collections::TiSlice;

use super::error::CounterError;
use super::group_status::{FailedCounter, GroupStatus};
use crate::model::{Fault, SetId, State, Status, Subject};
use crate::plan::Plan;
use crate::source::set_status;

/// Adds one status for each of the plan's sets.
pub fn add_sets<'a>(
    plan: &Plan,
    groups: impl Iterator<Item = &'a GroupStatus>,
    program: &str,
    statuses: &mut Vec<Status>,
) {
    let sets = add_unmeasured(plan, statuses);
    for group in groups {
        let status = &mut sets[group.set];
        if group.has_readings {
            status.state = State::Ok;
        }
        status.coverage = status.coverage.into_iter().chain(group.coverage).reduce(f64::min);
        for FailedCounter { counter, error, .. } in &group.errors {
            let is_refused = matches!(error, CounterError::Refused(_));
            let event = (is_refused || error.is_implausible())
                .then(|| plan.counters[*counter].event.clone());
            status.faults.push((event, error.explain(plan.perf_event_paranoid, program)));
        }
    }
    for set in &plan.budget.left_out {
        let reason = format!(
            "all event sets together need {} more file descriptors; \
             raise the hard limit (`ulimit -Hn`, or `LimitNOFILE=` in a systemd unit)",
            plan.budget.shortfall()
        );
        sets[*set].faults.push((None, Fault::new(State::Failed, reason)));
    }
    name_the_worst_faults(plan, sets);
}

/// The same while the PMU is handed over. What could not be counted anyway keeps its cause.
pub fn add_paused(plan: &Plan, statuses: &mut Vec<Status>) {
    let sets = add_unmeasured(plan, statuses);
    name_the_worst_faults(plan, sets);
    for counter in &plan.counters {
        set_status::pause(&mut sets[counter.set]);
    }
}

fn add_unmeasured<'a>(
    plan: &Plan,
    statuses: &'a mut Vec<Status>,
) -> &'a mut TiSlice<SetId, Status> {
    let first = statuses.len();
    statuses.extend(plan.sets.iter().map(|set| {
        let subject = Subject::EventSet { name: set.name.clone(), preset: set.preset };
        Status::new(subject, State::Unsupported)
    }));
    TiSlice::from_mut(&mut statuses[first..])
}

fn name_the_worst_faults(plan: &Plan, sets: &mut TiSlice<SetId, Status>) {
    for (status, set) in sets.iter_mut().zip(&plan.sets) {
        set_status::name_the_worst_fault(status, set);
    }
}
