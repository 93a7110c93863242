//! Reads one workload, and keeps what is needed of it from one reading to the next.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::continuous::ContinuousTotal;
use super::hierarchy::Hierarchies;
use super::identity::{self, Identity};
use super::job::JobHistory;
use super::latest::Latest;
use super::layouts::{self, Candidate};
use super::reader::Reader;
use super::setup::Setup;
use super::throttling::Throttling;
use super::time_files::{OpenFileLimit, Usage};
use crate::model::{Activity, CpuTimes, Labels, Scope, Workload, WorkloadId, limits};

#[derive(Default)]
pub(super) struct Known {
    pub candidate: Candidate,
    pub last: Latest,
    /// The last search of the folders came upon it.
    pub is_listed: bool,
    /// A scan has had it among those that it found.
    pub is_reported: bool,
    /// A read of its CPU time failed.
    pub is_untimed: bool,
    /// How many follow its path in its label, to tell it from a cgroup whose path reads the same.
    pub slashes: usize,
    id: Option<WorkloadId>,
    /// Every folder that it has had.
    identity: Identity,
    /// `None` if it may have changed.
    setup: Option<Setup>,
    /// Set if it had not run when it was last read. While this stays the same, all else does.
    at_rest: Option<Usage>,
    used: ContinuousTotal,
    throttled: ContinuousTotal,
    used_at_last_scan: Option<Duration>,
    /// It had run, and had no process left, when it was last read between two scans.
    has_finished: bool,
    throttling: Throttling,
    job: Option<Box<JobHistory>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Read,
    /// Its name or its CPUs cannot be read.
    Unreadable,
    /// There may be another of the same name by now.
    Gone,
}

impl Known {
    pub fn new(candidate: Candidate) -> Known {
        Known { candidate, is_listed: true, ..Known::default() }
    }

    pub fn id(&self) -> Option<WorkloadId> {
        self.id
    }

    pub fn forget_setup(&mut self) {
        self.setup = None;
    }

    /// Whether it is certain that its cgroup is no longer at the path.
    pub fn has_gone(&self, hierarchies: &Hierarchies, scope: Scope, path: &Path) -> bool {
        let mark = hierarchies.files.mark();
        !hierarchies.identity(path).continues(&self.identity, scope == Scope::Job)
            && !hierarchies.files.has_failed_since(mark)
    }

    pub fn read(&mut self, reader: &mut Reader, scope: Scope, path: &Path) -> Outcome {
        let files = &reader.hierarchies.files;
        let (mark, at_rest) = (files.mark(), self.at_rest.take());
        let kept = self.setup.take();
        let is_new_setup = kept.is_none();
        let mut setup = match kept.map_or_else(|| self.read_setup(reader, scope, path), Ok) {
            Ok(setup) => setup,
            Err(outcome) => {
                reader.note_awake(scope, path);
                return outcome;
            }
        };
        let (at_rest, keep) = match is_new_setup {
            true => (None, None),
            // There are too many containers to keep their files open.
            false => (at_rest, Some(reader.open_files).filter(|_| scope != Scope::Container)),
        };
        let is_in_resting_pod =
            scope == Scope::Container && path.parent().is_some_and(|pod| !reader.is_awake(pod));
        let usage = match at_rest {
            Some(usage) if is_in_resting_pod => usage,
            Some(usage) if !reader.may_starve && setup.times.has_not_run(files, keep, &usage) => {
                usage
            }
            _ => setup.times.usage(files, keep),
        };
        if at_rest == Some(usage) {
            (self.setup, self.at_rest) = (Some(setup), at_rest);
            return Outcome::Read;
        }
        reader.note_awake(scope, path);
        let Some(mut workload) = self.describe(reader, scope, path, &mut setup, &usage, keep)
        else {
            return Outcome::Unreadable;
        };

        let mut outcome = Outcome::Read;
        if is_new_setup || workload.times.used.is_none() {
            outcome = self.allow_for_removal(reader, path, &setup, &mut workload);
        }
        let has_failed = files.has_failed_since(mark);
        if reader.is_between_scans && has_failed && self.last.workload.is_some() {
            return outcome;
        }
        if let Some(job) = &mut self.job {
            job.account(&mut workload);
        }
        if !reader.is_between_scans {
            let has_run = self.has_run(&workload.times);
            self.used_at_last_scan = workload.times.used;
            // A job's memory and age change without its running.
            if !has_failed && scope != Scope::Job {
                self.at_rest = (!has_run && workload.times.used.is_some()).then_some(usage);
                self.setup = Some(setup);
            }
        }
        self.last.set(workload);
        outcome
    }

    /// What to report of it, now that its cgroup has gone.
    pub fn into_ended(self) -> Option<Workload> {
        let mut workload = Arc::unwrap_or_clone(self.last.workload?);
        if let Some(job) = self.job {
            job.end(&mut workload);
        } else if !self.is_reported && !self.has_finished {
            // They are from some moment of its life, and say nothing about the whole.
            workload.times = CpuTimes::default();
        }
        Some(workload)
    }

    pub fn job_problem(&self) -> Option<&String> {
        self.job.as_ref()?.problem()
    }

    fn read_setup(
        &mut self,
        reader: &mut Reader,
        scope: Scope,
        path: &Path,
    ) -> Result<Setup, Outcome> {
        let files = &reader.hierarchies.files;
        let (mark, now) = (files.mark(), reader.hierarchies.identity(path));
        if files.has_failed_since(mark) {
            return Err(Outcome::Unreadable);
        }
        let is_job = scope == Scope::Job;
        if now.is_nowhere() || (self.id.is_some() && !now.continues(&self.identity, is_job)) {
            return Err(Outcome::Gone);
        }
        self.identity.extend(&now);
        if self.id.is_none() {
            self.id = Some(WorkloadId(identity::hash((now, scope, path))));
            self.used_at_last_scan = reader.is_between_scans.then_some(Duration::ZERO);
        }
        let setup = Setup::read(reader, scope, path, &now);
        if files.has_failed_since(mark) { Err(Outcome::Unreadable) } else { Ok(setup) }
    }

    fn has_run(&self, times: &CpuTimes) -> bool {
        self.used_at_last_scan.is_some() && times.used > self.used_at_last_scan
    }

    /// `None` if a read that it cannot do without has failed.
    fn describe(
        &mut self,
        reader: &Reader,
        scope: Scope,
        path: &Path,
        setup: &mut Setup,
        usage: &Usage,
        keep: Option<&OpenFileLimit>,
    ) -> Option<Workload> {
        let (hierarchies, files) = (reader.hierarchies, &reader.hierarchies.files);
        let mark = files.mark();
        setup.containers.read(files, keep, usage.best_used());
        if files.has_failed_since(mark) {
            return None;
        }
        let throttled = setup.times.throttled(files, keep, usage);
        let mut times = CpuTimes {
            used: usage.used.and_then(|readings| self.used.advance(readings)),
            throttled: throttled.and_then(|readings| self.throttled.advance(readings)),
            waiting: usage.waiting,
        };
        self.is_untimed = usage.used.is_none();
        let has_run = self.has_run(&times);
        if reader.is_between_scans && scope != Scope::Job && times.used.is_some() {
            self.has_finished = has_run && hierarchies.is_empty(path);
        }
        let is_empty = !has_run && hierarchies.is_empty(path);
        let mut activity = if is_empty { Activity::Empty } else { Activity::Running };
        let mut cpus = setup.cpus();
        if scope == Scope::Pod {
            let is_known =
                throttled.is_some() && self.throttling.advance(times.throttled, &setup.containers);
            times.throttled = self.throttling.total.filter(|_| is_known);
            cpus = setup.containers.pinned_cpus().or(cpus);
        }
        let pinned = cpus != setup.inherited_cpus;
        let may_be_sandbox = matches!(scope, Scope::Pod | Scope::Container) && !pinned;
        if may_be_sandbox && !setup.containers.have_work(&times) {
            activity = activity.min(Activity::Starting);
        }
        let (shown_path, labels) = match &self.last.workload {
            Some(last) if scope != Scope::Job => (last.path.clone(), last.labels.clone()),
            _ => (layouts::display(path).into(), self.labels(scope, path).into()),
        };
        let is_shallow = path.iter().count() < limits::CGROUP_LEVELS;
        let mut workload = Workload {
            id: self.id?,
            scope,
            path: shown_path,
            labels,
            cgroup: setup.cgroup.clone(),
            cgroup_id: self.identity.cgroup_id.filter(|_| is_shallow),
            cpus,
            pinned,
            activity,
            uid: self.candidate.uid,
            times,
            owner: None,
            job: None,
        };
        if scope == Scope::Job {
            self.job.get_or_insert_default().read(reader, path, setup, &mut workload)?;
        }
        Some(workload)
    }

    fn labels(&self, scope: Scope, path: &Path) -> Labels {
        let name = self.candidate.name.as_str();
        match scope {
            Scope::Pod => vec![("pod_uid", name.into())],
            Scope::Container => {
                let pod = layouts::pod_of(path).unwrap_or_default();
                vec![("container_id", name.into()), ("pod_uid", pod.as_str().into())]
            }
            Scope::Job => vec![("slurm_job_id", name.into())],
            _ => vec![("cgroup", (name.to_owned() + &"/".repeat(self.slashes)).as_str().into())],
        }
    }

    /// One that was being removed while it was read would seem to have no CPU time, and to lay
    /// claim to all CPUs. It keeps what it had.
    fn allow_for_removal(
        &self,
        reader: &Reader,
        path: &Path,
        setup: &Setup,
        workload: &mut Workload,
    ) -> Outcome {
        let (files, is_job) = (&reader.hierarchies.files, workload.scope == Scope::Job);
        let (mark, now) = (files.mark(), reader.hierarchies.identity(path));
        if files.has_failed_since(mark) {
            return Outcome::Read;
        }
        let has_gone = !now.continues(&self.identity, is_job);
        let lacks_a_folder = now.has_lost_a_folder(&self.identity);
        if let Some(last) = &self.last.workload {
            // The kernel takes a cgroup's files away before its folder.
            let lacks_a_file = (workload.times.used.is_none() && last.times.used.is_some())
                || (setup.own_cpus.is_none() && last.pinned);
            let is_going = reader.is_between_scans && (lacks_a_folder || lacks_a_file);
            if has_gone || is_going || (is_job && lacks_a_folder) {
                let (times, before) = (&mut workload.times, last.times);
                times.used = times.used.or(before.used);
                times.throttled = times.throttled.or(before.throttled);
                times.waiting = times.waiting.or(before.waiting);
                workload.cgroup = workload.cgroup.take().or(last.cgroup.clone());
                (workload.cpus, workload.pinned) = (last.cpus.clone(), last.pinned);
                workload.activity = last.activity;
            }
        }
        if has_gone { Outcome::Gone } else { Outcome::Read }
    }
}
