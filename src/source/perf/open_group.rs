//! One group on all the CPUs of its PMU: opening it, and reading it into a round's counts.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::cpu_group::{CpuGroup, Increases};
use super::error::CounterError;
use super::group_status::GroupStatus;
use super::work::{Work, WorkCounters};
use super::{Group, Perf, reading};
use crate::events::Encoding;
use crate::host::Clock;
use crate::model::{CgroupGroupId, CounterId, Counts, CpuList, Kind, PmuId, SetId};
use crate::plan::{Counter, GroupSpec, Plan};

pub struct OpenGroup<G> {
    pub spec: GroupSpec,
    /// One, unless the group is shared.
    pub parts: Vec<Part>,
    /// Where its parts' statuses are among those of all groups, as of the last read.
    pub statuses: Range<usize>,
    pub identity: Identity,
    /// One for each CPU of the group's PMU, unless it is the cgroups that have them.
    pub cpu_groups: Vec<CpuGroup<G>>,
    pub cgroup_group: Option<CgroupGroupId>,
    pub sites: usize,
    /// A pause leaves it alone.
    pub keeps_counting: bool,
    /// If it is scaled by work: the plan's counter that counts that all the time, if one does.
    pub whole_work: Option<CounterId>,
}

/// A group's counters of one set and PMU, which have a status of their own.
pub struct Part {
    pub set: SetId,
    pub pmu: PmuId,
    pub counters: Vec<CounterId>,
}

/// What all the groups of one read share.
pub struct ReadContext<'a, G> {
    pub plan: &'a Plan,
    pub round: Duration,
    pub work_counters: &'a WorkCounters<G>,
    pub clock: &'a dyn Clock,
}

/// What makes a group the same one under another plan.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    set: Arc<str>,
    pub pmu: String,
    per_cgroup: bool,
    pub encodings: Vec<Encoding>,
}

impl<G: Group> OpenGroup<G> {
    pub fn descriptors_wanted(&self) -> usize {
        if self.spec.per_cgroup { 0 } else { self.spec.members.len() * self.sites }
    }

    /// Opens it on the CPUs that lack it, if there are `free` descriptors for all of them.
    /// Returns whether it has opened any.
    pub fn open_missing(
        &mut self,
        cpus: &CpuList,
        free: &mut usize,
        perf: &mut impl Perf<Group = G>,
    ) -> bool {
        let members = &self.spec.members;
        let needed = members.len() * (cpus.len() - self.cpu_groups.len());
        let has_room = needed <= *free;
        if has_room {
            *free -= needed;
        }
        let kept = std::mem::replace(&mut self.cpu_groups, Vec::with_capacity(cpus.len()));
        let mut kept = kept.into_iter().peekable();
        for cpu in cpus.iter() {
            self.cpu_groups.push(match kept.next_if(|cpu_group| cpu_group.cpu == cpu) {
                Some(cpu_group) => cpu_group,
                None if has_room => CpuGroup::open(perf, None, cpu, members),
                None => CpuGroup::put_off(cpu, members),
            });
        }
        has_room && needed > 0
    }

    /// `statuses` has one for each of its parts.
    pub fn read(
        &mut self,
        context: &ReadContext<G>,
        counts: &mut Counts,
        increases: &mut Increases,
        statuses: &mut [GroupStatus],
    ) {
        let ReadContext { plan, round, work_counters, clock } = *context;
        let members = &self.spec.members;
        let mut last_refused: &[_] = &[];
        let reopen_at = self.spec.counters().map(|id| plan.plausibility.limits[id].reopen_at).min();
        for (site, cpu_group) in plan.pmus[self.spec.pmu].sites().zip(&mut self.cpu_groups) {
            let is_interrupted =
                plan.pmus[self.spec.pmu].is_read_disabled && cpu_group.is_enabled();
            if is_interrupted {
                cpu_group.set_enabled(false, clock);
            }
            let mut outcome = cpu_group.read(round, increases, clock);
            if is_interrupted {
                cpu_group.set_enabled(true, clock);
            }
            // It is never stopped, so a pause may begin or end a moment into its first turn.
            if self.keeps_counting {
                outcome = outcome.map(|scaling| scaling.and_then(reading::unless_a_sliver));
            }
            if let (Some(Ok(by_time)), Some(work)) = (outcome, self.spec.work)
                && let Some(seen) = cpu_group.increase_of(work, increases)
            {
                let whole = match self.whole_work.and_then(|id| plan.slot_on(id, cpu_group.cpu)) {
                    Some(slot) => counts.sum(&[slot], Kind::Counter),
                    None => work_counters.count(cpu_group.cpu),
                };
                let has_counts = cpu_group
                    .members(increases)
                    .any(|(position, increase)| increase > 0 && !members[position].is_clock());
                let work = Work { seen: seen as f64, whole, has_counts };
                outcome = Some(cpu_group.work_balance.scale(by_time, work, round));
            }
            cpu_group.needs_replacing = reopen_at.is_some_and(|at| cpu_group.highest_count() >= at);
            for status in &mut *statuses {
                status.is_filling_up |= cpu_group.needs_replacing;
                status.was_kept_off |= cpu_group.was_kept_off;
            }
            match outcome {
                Some(Ok(scaling)) => {
                    for (position, increase) in cpu_group.members(increases) {
                        if let Some(id) = members[position].counter {
                            let counter = &plan.counters[id];
                            let count = increase as f64 * scaling.factor * counter.scale;
                            counts.set(counter.slot(site), count, scaling.skew);
                            status_of(id, plan, statuses).has_readings = true;
                        }
                    }
                    for status in &mut *statuses {
                        status.cover(scaling.coverage);
                    }
                }
                Some(Err(error)) => {
                    for (part, status) in self.parts.iter().zip(&mut *statuses) {
                        status.note(Some(part.counters[0]), error, cpu_group.cpu);
                        status.cover(0.0);
                    }
                }
                None => {}
            }
            // Most often every CPU refuses the same members.
            if cpu_group.refused != last_refused {
                for &(position, errno) in &cpu_group.refused {
                    if let Some(id) = members[position].counter {
                        let error = CounterError::Refused(errno);
                        status_of(id, plan, statuses).note(Some(id), error, cpu_group.cpu);
                    }
                }
                last_refused = &cpu_group.refused;
            }
        }
    }
}

fn status_of<'s>(
    id: CounterId,
    plan: &Plan,
    statuses: &'s mut [GroupStatus],
) -> &'s mut GroupStatus {
    let Counter { set, pmu, .. } = plan.counters[id];
    let own = statuses.iter_mut().find(|status| (status.set, status.pmu) == (set, pmu));
    own.expect("each counter is in one of its group's parts")
}

impl Part {
    pub fn all_of(plan: &Plan, spec: &GroupSpec) -> Vec<Part> {
        let mut parts: Vec<Part> = Vec::new();
        for id in spec.counters() {
            let Counter { set, pmu, .. } = plan.counters[id];
            match parts.iter_mut().find(|part| (part.set, part.pmu) == (set, pmu)) {
                Some(part) => part.counters.push(id),
                None => parts.push(Part { set, pmu, counters: vec![id] }),
            }
        }
        parts
    }
}

impl Identity {
    pub fn of(plan: &Plan, spec: &GroupSpec) -> Identity {
        Identity {
            set: plan.sets[spec.set].name.clone(),
            pmu: plan.pmus[spec.pmu].name.clone(),
            per_cgroup: spec.per_cgroup,
            encodings: spec.encodings().collect(),
        }
    }
}
