//! Follows one job: whose it is, how long it has had its CPUs, and what it has used.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::job_labels::LabelsFile;
use super::job_usage::JobUsage;
use super::reader::Reader;
use super::setup::Setup;
use super::{layouts, slurm};
use crate::model::{Activity, JobFacts, LabelValue, Workload};

/// Slurm makes a job's folders one after another, and then sets its CPUs, within this time.
pub(super) const SETTING_UP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct JobHistory {
    facts: JobFacts,
    usage: JobUsage,
    /// When it was first read, and how old it was then.
    first_read: Option<(Instant, Duration)>,
    /// The age up to which `facts.allocated` goes.
    accounted: Duration,
    was_suspended: bool,
    /// It has a list of CPUs of its own, even if that holds them all.
    is_confined: bool,
    /// The id behind a SLUID.
    id: Option<u32>,
    /// By its cgroups or its processes.
    owner: Option<u32>,
    file: LabelsFile,
    /// `facts.labels` have been published.
    are_labels_fixed: bool,
    has_been_scanned: bool,
}

impl JobHistory {
    /// Gives the workload its id, its owner and its activity. `None` if its id cannot be read.
    pub fn read(
        &mut self,
        reader: &Reader,
        path: &Path,
        setup: &Setup,
        workload: &mut Workload,
    ) -> Option<()> {
        let Reader { hierarchies, procfs, .. } = *reader;
        // First what goes with the cgroup, which may be about to be removed.
        self.usage.read(hierarchies, path, &mut self.facts);
        let job = slurm::Job { hierarchies, procfs, path };
        if workload.activity != Activity::Empty && job.is_suspended(&setup.steps) {
            workload.activity = Activity::Suspended;
        }
        if setup.own_cpus.as_ref().is_some_and(|cpus| !cpus.is_empty()) {
            self.is_confined |= workload.pinned || !hierarchies.leaves_cpus_open(path);
        }
        if self.first_read.is_none() {
            self.facts.start = job.start();
            let age = self.facts.start.and_then(|start| start.elapsed().ok());
            self.first_read = Some((Instant::now(), age.unwrap_or_default()));
        }
        if layouts::is_sluid(&workload.name()) {
            let mark = hierarchies.files.mark();
            self.id = self.id.or_else(|| job.id());
            match self.id {
                Some(id) => {
                    Arc::make_mut(&mut workload.labels)[0].1 = id.to_string().as_str().into()
                }
                None if hierarchies.files.has_failed_since(mark) => return None,
                None => {}
            }
        }
        if !self.are_labels_fixed {
            self.file.read(&reader.search.job_labels.join(workload.name()));
        }
        let in_path = workload.uid;
        if in_path.is_none() {
            let user = self.owner.filter(|uid| *uid != 0);
            self.owner = user.or_else(|| job.owner()).or(self.owner);
            workload.uid = self.owner.filter(|uid| *uid != 0).or(self.file.uid).or(self.owner);
        }
        if !self.are_labels_fixed {
            self.choose_labels(in_path.or(self.file.uid), workload.uid, reader.is_between_scans);
        }
        self.has_been_scanned |= !reader.is_between_scans;
        Some(())
    }

    /// They cannot change once a scan has had them, so they wait a round for an owner who is not
    /// known yet, or seems to be root as each task does at first.
    fn choose_labels(&mut self, stated: Option<u32>, seen: Option<u32>, is_between_scans: bool) {
        let uid = stated.or(seen).map(|uid| ("uid", LabelValue::Id(uid)));
        let labels: Vec<_> = uid.into_iter().chain(self.file.labels.iter().cloned()).collect();
        let knows_owner = stated.is_some() || seen.is_some_and(|uid| uid != 0);
        let is_ready = (knows_owner || self.has_been_scanned) && !self.file.is_to_be_retried;
        self.facts.labels = Some(labels).filter(|labels| !labels.is_empty());
        self.facts.gpus = self.file.gpus.clone();
        if !is_between_scans {
            self.facts.labels.take_if(|_| !is_ready);
            self.are_labels_fixed = self.facts.labels.is_some();
        }
    }

    /// Brings its age up to now, and gives the workload its facts.
    pub fn account(&mut self, workload: &mut Workload) {
        let age = self.first_read.map(|(moment, age)| age + moment.elapsed()).unwrap_or_default();
        self.facts.elapsed = self.facts.start.map(|_| age);
        let is_set_up = workload.pinned || age >= SETTING_UP || self.facts.end.is_some();
        if self.is_confined && is_set_up {
            self.facts.cpus = workload.cpus.as_ref().map(|cpus| cpus.len());
        }
        if let (Some(cpus), Some(_)) = (self.facts.cpus, self.facts.start) {
            let time = if self.was_suspended { Duration::ZERO } else { age - self.accounted };
            let added = time.saturating_mul(cpus as u32);
            self.facts.allocated =
                Some(added.saturating_add(self.facts.allocated.unwrap_or_default()));
            self.accounted = age;
        }
        self.was_suspended = workload.activity == Activity::Suspended;
        workload.job = Some(Arc::new(self.facts.clone()));
    }

    pub fn end(mut self, workload: &mut Workload) {
        self.facts.end = Some(SystemTime::now());
        self.account(workload);
    }

    pub fn problem(&self) -> Option<&String> {
        self.file.problem.as_ref()
    }
}
