//! Follows the workloads from scan to scan: which there are, which have ended, how each is counted.

mod young_jobs;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::registry::MOST_ENDED;
use super::round_end::RoundEnd;
use super::selector::Selector;
use super::{Scan, ScanError, method, problems};
use crate::model::{
    Activity, Cpu, IdMap, IdSet, Method, Phase, Scope, TrackedWorkload, Uncounted, Workload,
    WorkloadId, Workloads,
};
use crate::plan::Plan;

#[derive(Default)]
pub struct Tracker {
    workloads: Workloads,
    selector: Selector,
    /// The last scan that succeeded, and when it came.
    scan: Scan,
    scanned_at: Duration,
    /// That scan was made under the current plan.
    has_scan_of_plan: bool,
    /// Every workload that has been found and has not been forgotten.
    existing: IdSet<WorkloadId>,
    /// When the end of each job that is still shown was seen.
    ended_at: IdMap<WorkloadId, Duration>,
    error: Option<ScanError>,
    /// When a round last ended without a scan, if one has since the last scan.
    cut_at: Option<Duration>,
    /// Why the kernel has refused the hook, although the plan allows it.
    hook_failure: Option<String>,
    rounds_awaiting_jobs: u8,
    /// Those that have started since the last scan.
    new_jobs: Vec<Arc<Workload>>,
    unreported_ends: Vec<Arc<Workload>>,
}

impl Tracker {
    pub fn workloads(&self) -> &Workloads {
        &self.workloads
    }

    /// Ends a round. Without a scan, the workloads are counted on as they were.
    pub fn update(&mut self, plan: &Plan, scan: Result<Scan, ScanError>, now: Duration) {
        self.workloads.ended.clear();
        self.workloads.are_current = scan.is_ok();
        self.error = scan.as_ref().err().cloned();
        self.workloads.unreadable_files = matches!(scan, Err(ScanError::Failed(_))).into();
        let Ok(mut scan) = scan else { return self.cut_round_short(plan, now) };
        scan.ended.splice(0..0, self.unreported_ends.drain(..));

        self.workloads.is_fresh = true;
        self.workloads.scans += 1;
        self.workloads.unreadable_files = scan.unreadable_files;
        self.workloads.reserved_cpus = scan.reserved_cpus.clone();
        self.workloads.unnamed_pods = scan.unnamed_pods;
        self.workloads.busy = busy_between(&self.scan, &scan);
        self.selector.observe(&scan, &self.workloads.busy, now - self.scanned_at);
        self.scan = scan;

        let has_hook = self.no_hook(plan).is_none();
        let mut all = self.selector.select(&self.scan.found, plan, has_hook);
        all.extend(self.just_ended(plan));
        self.settle_round(&mut all, plan, now);
        self.keep_fallbacks(&mut all, plan);
        self.keep_ended_jobs(&mut all, plan, now);
        supersede_namesakes(&mut all);
        (self.scanned_at, self.has_scan_of_plan, self.cut_at) = (now, true, None);

        let shown = all.iter().map(|tracked| tracked.workload.id);
        let mut existing: IdSet<WorkloadId> = shown.collect();
        existing.extend(self.scan.found.iter().map(|workload| workload.id));
        existing.extend(&self.scan.unlisted);
        self.workloads.ended.extend(self.existing.difference(&existing));
        self.ended_at.retain(|id, _| existing.contains(id));
        self.existing = existing;
        self.workloads.set_all(all);
        self.workloads.starting.clear();
        self.new_jobs.clear();
        self.await_jobs(plan);
    }

    /// Takes a scan that came too late for its round. No later one tells of the same ends.
    pub fn keep_ends_of(&mut self, late: Scan) {
        self.unreported_ends.extend(late.ended);
        self.unreported_ends.truncate(MOST_ENDED);
    }

    /// Jobs and containers get their last counts. Pods and cgroups just go.
    fn just_ended(&self, plan: &Plan) -> Vec<TrackedWorkload> {
        let mut ended = Vec::new();
        // The last comes first, since a job can be requeued twice in a round.
        for workload in self.scan.ended.iter().rev() {
            let is_enabled =
                plan.search().is_some_and(|it| it.scopes().any(|it| it == workload.scope));
            if is_enabled && matches!(workload.scope, Scope::Job | Scope::Container) {
                // A total of its last round alone would pass for that of its life.
                let earlier = self.workloads.all.iter().find(|it| it.workload.id == workload.id);
                let is_over = ended.len() >= plan.budget.workloads;
                let uncounted = match earlier {
                    Some(earlier) => earlier.uncounted,
                    None => is_over.then_some(Uncounted::Max),
                };
                let tracked = TrackedWorkload::new(workload.clone());
                ended.push(TrackedWorkload { phase: Phase::JustEnded, uncounted, ..tracked });
            }
        }
        ended
    }

    fn settle_round(&self, all: &mut [TrackedWorkload], plan: &Plan, now: Duration) {
        let earlier = self.workloads.all.iter().filter(|tracked| tracked.is_running());
        let jobs = earlier.clone().map(|tracked| &tracked.workload);
        let jobs = jobs.chain(all.iter().map(|tracked| &tracked.workload));
        let jobs = jobs.filter(|it| it.scope == Scope::Job && it.activity != Activity::Suspended);
        let jobs = jobs.cloned().collect();
        let round_end = RoundEnd {
            plan,
            jobs,
            before: earlier.map(|tracked| (tracked.workload.id, tracked)).collect(),
            ended_jobs: self
                .scan
                .ended
                .iter()
                .filter(|it| it.scope == Scope::Job)
                .cloned()
                .collect(),
            existing: &self.existing,
            admitted: &self.workloads.starting,
            busy: &self.workloads.busy,
            between_scans: self.has_scan_of_plan.then(|| now - self.scanned_at),
            already_read: self.cut_at.map_or(Duration::ZERO, |at| at - self.scanned_at),
            has_gap: self.cut_at.is_some(),
            has_hook: self.no_hook(plan).is_none(),
        };
        for tracked in all {
            round_end.settle(tracked);
        }
    }

    /// Adds the jobs that ended in earlier rounds, newest first, as far as `max` goes.
    fn keep_ended_jobs(&mut self, all: &mut Vec<TrackedWorkload>, plan: &Plan, now: Duration) {
        let Some(settings) = plan.workloads.as_ref().filter(|it| it.search.slurm) else { return };
        for tracked in all.iter().filter(|tracked| !tracked.is_running()) {
            self.ended_at.insert(tracked.workload.id, now);
        }
        let mut earlier: Vec<&TrackedWorkload> = self.workloads.of_scope(Scope::Job).collect();
        earlier.retain(|tracked| {
            let ended_at = self.ended_at.get(&tracked.workload.id);
            !tracked.is_running() && ended_at.is_some_and(|at| now - *at < settings.keep_ended_jobs)
        });
        for tracked in earlier.into_iter().take(plan.budget.workloads) {
            let kept = TrackedWorkload::new(tracked.workload.clone());
            all.push(TrackedWorkload { phase: Phase::Kept, uncounted: tracked.uncounted, ..kept });
        }
    }

    /// Ends a round for which there is no scan, as when a plan or a pause comes in its middle.
    pub fn cut_round_short(&mut self, plan: &Plan, now: Duration) {
        (self.cut_at, self.workloads.is_fresh) = (Some(now), false);
        let has_hook = self.no_hook(plan).is_none();
        for tracked in &mut self.workloads.all {
            (tracked.counted_by, tracked.cpu_used, tracked.existed) = (tracked.method, None, None);
            if tracked.method == Some(Method::Cpuset)
                && method::has_met_a_job(&tracked.workload, &self.new_jobs, &plan.layout.online)
            {
                let by_hook = has_hook && tracked.workload.is_seen_by_bpf();
                tracked.counted_by = by_hook.then_some(Method::Bpf);
            }
            if tracked.phase == Phase::JustEnded {
                tracked.phase = Phase::Kept;
            }
        }
    }

    pub fn set_plan(&mut self, plan: &Plan) {
        if plan.workloads.is_none() {
            // Which exist is kept, so that those that end meanwhile are noticed later.
            *self = Tracker { existing: std::mem::take(&mut self.existing), ..Tracker::default() };
        }
        (self.has_scan_of_plan, self.hook_failure) = (false, None);
        self.select_again(plan);
    }

    /// Returns whether that changes anything, in which case the workloads have new methods.
    pub fn set_hook_failure(&mut self, failure: Option<&str>, plan: &Plan) -> bool {
        let has_changed = self.hook_failure.is_some() != failure.is_some();
        self.hook_failure = failure.map(str::to_owned);
        if has_changed {
            self.select_again(plan);
        }
        has_changed
    }

    fn select_again(&mut self, plan: &Plan) {
        let has_hook = self.no_hook(plan).is_none();
        let mut all = self.selector.select(&self.scan.found, plan, has_hook);
        all.extend(self.workloads.all.drain(..).filter(|tracked| !tracked.is_running()));
        self.workloads.set_all(all);
    }

    /// Why the method `bpf` is not used, if it is not.
    pub fn no_hook<'a>(&'a self, plan: &'a Plan) -> Option<&'a str> {
        plan.bpf.as_ref().err().or(self.hook_failure.as_ref()).map(String::as_str)
    }

    /// The same as a problem, but one that follows from the config.
    pub fn note(&self, plan: &Plan) -> Option<&'static str> {
        problems::note(&self.workloads.all, plan)
    }

    /// Why workloads are missing or have no counts. The words stay the same from round to round.
    pub fn problems(&self, plan: &Plan) -> Vec<String> {
        if plan.workloads.is_none() {
            return Vec::new();
        }
        let mut problems: Vec<String> = self.error.iter().map(ScanError::to_string).collect();
        problems.extend(self.scan.problem.clone());
        problems
            .extend(self.hook_failure.iter().map(|why| format!("the method `bpf` fails: {why}")));
        problems.extend(problems::of(&self.workloads.all, plan, self.no_hook(plan)));
        problems
    }
}

/// A requeued job has the labels of its earlier run, and two series cannot. Later runs come first.
fn supersede_namesakes(all: &mut Vec<TrackedWorkload>) {
    if all.iter().all(TrackedWorkload::is_running) {
        return;
    }
    let mut names = HashSet::new();
    all.retain_mut(|tracked| {
        let is_first = names.insert((tracked.workload.scope, tracked.workload.name()));
        tracked.is_superseded |= !is_first && !tracked.is_running();
        !tracked.is_superseded || tracked.phase == Phase::JustEnded
    });
}

/// For how many seconds each CPU ran tasks.
fn busy_between(earlier: &Scan, later: &Scan) -> HashMap<Cpu, f64> {
    let before: HashMap<Cpu, Duration> = earlier.busy.iter().copied().collect();
    let mut busy = HashMap::with_capacity(before.len());
    for (cpu, time) in &later.busy {
        if let Some(before) = before.get(cpu) {
            busy.insert(*cpu, time.saturating_sub(*before).as_secs_f64());
        }
    }
    busy
}
