//! The record of each job: kept up while it runs, and kept for a while after its end.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::lifetime::{Gauges, Lifetime, Round};
use super::totals::SeriesId;
use crate::model::{
    JobRecord, Kind, Metadata, NamedValues, Phase, Scope, Workload, Workloads, limits,
};
use crate::plan::{Plan, Program};

#[derive(Default)]
pub(super) struct Records {
    gauges: Gauges,
    names: Names,
    running: HashMap<SeriesId, RunningJob>,
    /// The jobs that are still tracked although their records are complete.
    completed: HashSet<SeriesId>,
    ended: VecDeque<Arc<JobRecord>>,
    /// Those of them that have yet to be logged.
    unlogged: Vec<Arc<JobRecord>>,
    /// A config without jobs hides the running ones, which a later config may bring back.
    has_jobs: bool,
}

struct RunningJob {
    /// As it was last seen.
    workload: Arc<Workload>,
    totals: NamedValues,
    lifetime: Lifetime,
}

/// One copy of each metric's name, for all the records.
#[derive(Default)]
struct Names(HashSet<Arc<str>>);

impl Records {
    pub fn set_plan(&mut self, plan: &Plan) {
        self.gauges = Gauges::of(plan);
        self.names = Names::default();
        self.has_jobs = plan.search().is_some_and(|search| search.slurm);
    }

    pub fn problem(&self) -> Option<String> {
        self.gauges.is_cut_short.then(|| {
            format!(
                "some gauges are left out of the jobs' records: there are more than {}, or they \
                 need more than {} events and formulas",
                limits::RECORD_METRICS,
                limits::RECORD_TERMS
            )
        })
    }

    pub fn begin_round(&mut self, workloads: &Workloads) {
        for tracked in workloads.of_scope(Scope::Job) {
            let (id, workload) = (SeriesId::of_workload(tracked.workload.id), &tracked.workload);
            if let Some(job) = self.running.get_mut(&id) {
                job.workload = workload.clone();
            } else if !self.completed.contains(&id) {
                let (totals, lifetime) = Default::default();
                self.running
                    .insert(id, RunningJob { workload: workload.clone(), totals, lifetime });
            }
        }
    }

    pub fn add_to_gauges(&mut self, id: SeriesId, program: &Program, round: &Round) {
        if let Some(job) = self.running.get_mut(&id) {
            self.gauges.add(program, round, &mut job.lifetime);
        }
    }

    /// Takes one family's totals, if it is a counter of jobs. They need not be published.
    pub fn note_totals(&mut self, metadata: &Metadata, ids: &[SeriesId], totals: &[f64]) {
        if !is_counter_of_jobs(metadata) {
            return;
        }
        let name = self.names.get(&format!("{}_total", metadata.name));
        for (id, total) in ids.iter().zip(totals) {
            if let Some(job) = self.running.get_mut(id)
                && (job.totals.count() < limits::RECORD_METRICS || job.totals.get(&name).is_some())
            {
                job.totals.set(&name, *total);
            }
        }
    }

    pub fn end_round(&mut self, workloads: &Workloads) {
        // Of those that ended in one round, the last comes first.
        for tracked in workloads.all.iter().rev().filter(|it| it.workload.scope == Scope::Job) {
            let id = SeriesId::of_workload(tracked.workload.id);
            if tracked.phase != Phase::Running && self.completed.insert(id) {
                self.complete(id);
            }
        }
        for id in workloads.ended.iter().copied().map(SeriesId::of_workload) {
            self.complete(id);
            self.completed.remove(&id);
        }
    }

    fn complete(&mut self, id: SeriesId) {
        // Without jobs in the config, they all seem to end.
        let Some(job) = self.running.remove(&id).filter(|_| self.has_jobs) else { return };
        if self.ended.len() == limits::JOB_RECORDS {
            self.ended.pop_front();
        }
        let record = Arc::new(JobRecord { has_ended: true, ..job.record(&mut self.names) });
        self.ended.push_back(record.clone());
        self.unlogged.push(record);
    }

    pub fn take_unlogged(&mut self) -> Vec<Arc<JobRecord>> {
        std::mem::take(&mut self.unlogged)
    }

    pub fn all(&mut self, workloads: &Workloads) -> Vec<Arc<JobRecord>> {
        let mut all: Vec<Arc<JobRecord>> = self.ended.iter().cloned().collect();
        for tracked in workloads.of_scope(Scope::Job) {
            if let Some(job) = self.running.get(&SeriesId::of_workload(tracked.workload.id)) {
                all.push(Arc::new(job.record(&mut self.names)));
            }
        }
        all
    }
}

impl RunningJob {
    fn record(&self, names: &mut Names) -> JobRecord {
        let Workload { uid, times, job, .. } = &*self.workload;
        let facts = job.as_deref().cloned().unwrap_or_default();
        let seconds = |time: Option<Duration>| time.map_or(f64::NAN, |time| time.as_secs_f64());
        let number = |count: Option<u64>| count.map_or(f64::NAN, |count| count as f64);
        let (peak, limit) = (number(facts.memory_peak_bytes), number(facts.memory_limit_bytes));

        // From the cgroup itself, since a job that is requeued at once has no series at its end.
        let mut totals = self.totals.clone();
        for (name, total) in [
            ("cpu_seconds_total", seconds(times.used)),
            ("cpu_throttled_seconds_total", seconds(times.throttled)),
            ("cpu_pressure_waiting_seconds_total", seconds(times.waiting)),
            ("cpu_user_seconds_total", seconds(facts.user)),
            ("cpu_system_seconds_total", seconds(facts.system)),
            ("elapsed_seconds_total", seconds(facts.elapsed)),
            ("allocated_cpu_seconds_total", seconds(facts.allocated)),
            ("oom_kills_total", number(facts.oom_kills)),
        ] {
            totals.set(&names.get(name), total);
        }
        let mut values = self.lifetime.values();
        for (name, value) in [
            ("cpu_efficiency_ratio", seconds(times.used) / seconds(facts.allocated)),
            ("memory_efficiency_ratio", peak / limit),
            ("memory_peak_bytes", peak),
            ("memory_limit_bytes", limit),
        ] {
            values.set(&names.get(name), value);
        }
        let mut labels = facts.labels.unwrap_or_default();
        let labelled_uid = labels.iter().find(|(name, _)| *name == "uid");
        let uid = uid.or(labelled_uid.and_then(|(_, uid)| uid.to_string().parse().ok()));
        labels.retain(|(name, _)| *name != "uid");
        JobRecord {
            id: self.workload.name(),
            uid,
            labels,
            has_ended: false,
            start: facts.start,
            end: facts.end,
            cpus: facts.cpus,
            totals,
            values,
        }
    }
}

impl Names {
    fn get(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        let name: Arc<str> = name.into();
        self.0.insert(name.clone());
        name
    }
}

fn is_counter_of_jobs(metadata: &Metadata) -> bool {
    metadata.scope == Some(Scope::Job) && metadata.kind == Kind::Counter
}
