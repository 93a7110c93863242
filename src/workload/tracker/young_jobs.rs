//! Counts a job from its start, which falls between two scans. Without BPF that takes cgroup mode.

use std::sync::Arc;
use std::time::Duration;

use super::Tracker;
use crate::config::Multiplex;
use crate::model::{IdSet, Method, Scope, TrackedWorkload, Workload, WorkloadId, Workloads};
use crate::plan::Plan;
use crate::workload::registry::MOST_ENDED;

/// For so many rounds after it has missed part of a job, cgroup mode keeps its place on a full PMU.
const ROUNDS_AWAITING_JOBS: u8 = 120;

/// For so long a job keeps the counters that it got at its start.
const FALLBACK_AGE: Duration = Duration::from_secs(60);

impl Tracker {
    /// It comes again when Slurm has given the job its CPUs.
    pub fn note_start(&mut self, job: &Arc<Workload>) {
        self.new_jobs.retain(|earlier| earlier.id != job.id);
        if self.new_jobs.len() < MOST_ENDED {
            self.new_jobs.push(job.clone());
        }
    }

    /// Returns whether the job is to be counted in cgroup mode from now on.
    pub fn admit(&mut self, job: Arc<Workload>, plan: &Plan) -> bool {
        let Workloads { all, starting, awaits_jobs, .. } = &self.workloads;
        let seated = all.iter().filter_map(TrackedWorkload::cgroup_to_count).count();
        let counted = all.iter().filter(|it| it.method.is_some()).count();
        let is_new = !self.existing.contains(&job.id) && starting.iter().all(|it| it.id != job.id);
        let is_admitted = is_new
            && job.cgroup.is_some()
            && (self.no_hook(plan).is_some() || !job.is_seen_by_bpf())
            && (*awaits_jobs || seated > 0)
            && plan.budget.cgroups.is_some_and(|most| seated + starting.len() < most)
            && counted + starting.len() < plan.budget.workloads;
        if is_admitted {
            self.workloads.starting.push(job);
        }
        is_admitted
    }

    /// The next job often gets a job's CPUs within its last round, which is much of a short life.
    pub(super) fn keep_fallbacks(&self, all: &mut [TrackedWorkload], plan: &Plan) {
        let seated = all.iter().filter_map(TrackedWorkload::cgroup_to_count).count();
        let free = plan.budget.cgroups.unwrap_or(0).saturating_sub(seated);
        let earlier = self.workloads.all.iter().filter(|it| it.has_fallback).map(|it| &it.workload);
        let had_counters: IdSet<WorkloadId> =
            earlier.chain(&self.workloads.starting).map(|it| it.id).collect();
        let young = all.iter_mut().filter(|TrackedWorkload { workload, method, .. }| {
            let age = workload.job.as_ref().and_then(|job| job.elapsed);
            *method == Some(Method::Cpuset)
                && had_counters.contains(&workload.id)
                && age.is_some_and(|age| age < FALLBACK_AGE)
        });
        for tracked in young.take(free) {
            tracked.has_fallback = true;
        }
    }

    /// A place on the PMU costs the node coverage, so it is kept only where jobs have lacked one.
    pub(super) fn await_jobs(&mut self, plan: &Plan) {
        let mut jobs = self.workloads.of_scope(Scope::Job);
        let has_missed = jobs.any(|job| job.existed.is_some() && job.counted_by.is_none());
        drop(jobs);
        self.rounds_awaiting_jobs = match has_missed {
            true => ROUNDS_AWAITING_JOBS,
            false => self.rounds_awaiting_jobs.saturating_sub(1),
        };
        let mut copied = plan.counters.iter().filter(|counter| counter.per_cgroup);
        let is_free = plan.multiplex == Multiplex::Auto
            && !copied.any(|counter| plan.pmus[counter.pmu].multiplexed);
        self.workloads.awaits_jobs = plan.search().is_some_and(|search| search.slurm)
            && self.no_hook(plan).is_some()
            && (is_free || self.rounds_awaiting_jobs > 0);
    }
}
