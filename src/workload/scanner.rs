//! Looks for workloads at the end of each round, and follows them in between.
//!
//! While the cgroups are watched, a scan lists folders and reads cpusets only where they have
//! changed, and reads no more of a workload than it takes to tell that it has not run.

use std::fs;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::cgroup_files::{CgroupFiles, Mark};
use super::hierarchy::Hierarchies;
use super::identity::Identity;
use super::known::Known;
use super::kube::PodNames;
use super::layouts::{Candidates, Walk};
use super::names::Namer;
use super::nested_scopes::{self, NestedScopes};
use super::reader::{Memo, Reader};
use super::registry::{Findings, MOST_ENDED, REFRESH_SCANS, Registry};
use super::slurm_node::SlurmNode;
use super::starvation::Starvation;
use super::time_files::OpenFileLimit;
use super::watches::Watches;
use super::{Scan, ScanError, busy, strays};
use crate::config::Search;
use crate::host::Roots;
use crate::model::{CpuList, Scope, Workload};

/// Of the kernel's reports, how many are taken at a time between scans, and by a scan.
const REPORTS_AT_A_TIME: usize = 256;
const REPORTS_PER_SCAN: usize = 16_384;

pub struct Scanner {
    roots: Roots,
    registry: Registry,
    namer: Option<Namer>,
    nested_scopes: NestedScopes,
    slurm: SlurmNode,
    is_watching: bool,
    watches: Watches,
    open_files: OpenFileLimit,
    starvation: Starvation,
    /// Of the last scan.
    basis: Option<(Basis, Hierarchies)>,
    /// No cgroup has been made or removed since the folders were last listed.
    is_listing_current: bool,
    scans: u64,
}

/// What can change without a report from the kernel, and bears on every workload.
#[derive(PartialEq)]
struct Basis {
    search: Search,
    root: Identity,
    /// They change when a CPU goes offline, or is given to a partition.
    root_cpus: Option<Arc<CpuList>>,
    nested_scopes: Vec<(PathBuf, Identity)>,
}

impl Scanner {
    pub fn new(roots: &Roots) -> Scanner {
        Scanner {
            roots: roots.clone(),
            registry: Registry::default(),
            namer: None,
            nested_scopes: NestedScopes::default(),
            slurm: SlurmNode::default(),
            is_watching: false,
            watches: Watches::default(),
            open_files: OpenFileLimit::default(),
            starvation: Starvation::default(),
            basis: None,
            is_listing_current: false,
            scans: 0,
        }
    }

    /// Asks the API server for the names of pods. The first scan waits this long for an answer.
    pub fn naming_pods(self, timeout: Duration) -> Scanner {
        Scanner { namer: Some(Namer::new(timeout)), ..self }
    }

    /// Watches the cgroups from the first scan on, which pays for one that scans again and again.
    pub fn watching(self) -> Scanner {
        Scanner { is_watching: true, ..self }
    }

    /// The watch that the last scan took its names from.
    pub fn pod_names(&self) -> Option<&PodNames> {
        self.namer.as_ref()?.pod_names()
    }

    /// Ends the watches on the cgroups and on pods' names, until the next scan.
    pub(super) fn stop(&mut self) {
        if let Some(namer) = &mut self.namer {
            namer.stop();
        }
        self.forget_watches();
        // When those that end from now on do so will not be known.
        self.registry.known.values_mut().for_each(|known| known.last.workload = None);
    }

    fn forget_watches(&mut self) {
        (self.watches, self.basis) = (Watches::default(), None);
        self.registry.forget_setups();
    }

    /// It can be read from when there is something to [`follow`](Self::follow).
    pub fn reports(&self) -> Option<BorrowedFd<'_>> {
        self.watches.descriptor()
    }

    /// Reads the jobs, pods and containers that the kernel has reported on, since they may have
    /// gone by the next scan. Returns the jobs that are new, or have just been given their CPUs.
    pub fn follow(&mut self) -> Vec<Arc<Workload>> {
        let changes = self.watches.changes(REPORTS_AT_A_TIME);
        if changes.are_incomplete {
            self.forget_watches();
        }
        self.is_listing_current &= !changes.alter_the_tree;
        let mut urgent = self.registry.take_note(&changes);
        let Some((Basis { search, .. }, hierarchies)) = &mut self.basis else { return Vec::new() };
        // What cannot be read now is left for the next scan to report.
        hierarchies.files = CgroupFiles::default();
        let mut walk = Walk::new(hierarchies, search, &mut self.watches);
        for (path, role) in &changes.made {
            walk.new_cgroup(path, *role);
        }
        let Candidates { seen, .. } = walk.candidates;
        urgent.extend(seen.keys().cloned());
        self.registry.add(seen);
        let mut reader = Reader {
            hierarchies,
            search,
            procfs: &self.roots.procfs,
            watches: &mut self.watches,
            open_files: &self.open_files,
            is_between_scans: true,
            may_starve: true,
            memo: Memo::default(),
        };
        urgent.iter().filter_map(|place| self.registry.look_at(&mut reader, place)).collect()
    }

    /// One that fails loses nothing: the next has the workloads that have ended.
    pub fn scan(&mut self, search: &Search) -> Result<Scan, ScanError> {
        let mut scan = self.scan_unnamed(search)?;
        let ended = std::mem::take(&mut self.registry.ended);
        scan.ended = ended.workloads;
        if ended.has_overflowed {
            scan.problem.get_or_insert(format!(
                "leaving out short-lived workloads: more than {MOST_ENDED} have ended in one round"
            ));
        }
        Ok(self.named(search, scan))
    }

    /// Like [`scan`](Self::scan), but leaves the workloads that have ended to the next one.
    pub fn peek(&mut self, search: &Search) -> Result<Scan, ScanError> {
        let scan = self.scan_unnamed(search)?;
        Ok(self.named(search, scan))
    }

    fn named(&mut self, search: &Search, mut scan: Scan) -> Scan {
        if let Some(namer) = &mut self.namer {
            namer.name(search, &mut scan);
        }
        scan
    }

    fn scan_unnamed(&mut self, search: &Search) -> Result<Scan, ScanError> {
        let hierarchies = Hierarchies::under(&self.roots.cgroupfs);
        if let Some(error) = hierarchies.files.failures().first() {
            return Err(ScanError::Failed(error.to_string()));
        }
        self.scans += 1;
        let basis = self.take_stock(&hierarchies, search);
        let may_lack_jobs = !self.is_listing_current && self.list(&hierarchies, &basis);
        let scan = self.read(&hierarchies, search, may_lack_jobs);
        if scan.is_err() {
            // Among other things, this gives back the descriptors.
            self.registry.forget_setups();
        }
        self.basis = Some((basis, hierarchies));
        scan
    }

    /// Forgets whatever may have changed since the last scan.
    fn take_stock(&mut self, hierarchies: &Hierarchies, search: &Search) -> Basis {
        let is_refresh = self.scans % REFRESH_SCANS == 1;
        let mut nested_scopes = Vec::new();
        if search.slurm {
            // A host with a daemon of its own is mostly spared the search for others.
            if is_refresh || !self.slurm.has_a_daemon_of_its_own {
                self.nested_scopes.look_further(hierarchies);
            }
            nested_scopes = self.nested_scopes.existing(hierarchies);
        }
        let basis = Basis {
            search: search.clone(),
            root: hierarchies.identity(Path::new("")),
            root_cpus: hierarchies.cpuset(Path::new(""), &mut Default::default()),
            nested_scopes,
        };
        let changes = self.watches.changes(REPORTS_PER_SCAN);
        let has_same_basis = self.basis.as_ref().is_some_and(|(earlier, _)| *earlier == basis);
        if !has_same_basis || changes.are_incomplete || changes.are_more_waiting {
            self.forget_watches();
        }
        self.registry.take_note(&changes);
        let was_watched = self.is_watching && self.watches.resume(&self.roots.procfs);
        if was_watched {
            self.open_files.review();
        }
        if !was_watched || self.open_files.is_exceeded() {
            self.registry.forget_setups();
        }
        self.is_listing_current &= was_watched && !changes.alter_the_tree && !is_refresh;
        basis
    }

    /// Returns whether one of Slurm's folders could not be listed.
    fn list(&mut self, hierarchies: &Hierarchies, basis: &Basis) -> bool {
        let mut walk = Walk::new(hierarchies, &basis.search, &mut self.watches);
        walk.everything();
        self.slurm.has_a_daemon_of_its_own = walk.candidates.slurm_folders.iter().any(|folder| {
            // On v2, a container can be called `slurm`.
            !hierarchies.is_v2() || nested_scopes::is_scope(folder)
        });
        for (scope, _) in &basis.nested_scopes {
            walk.slurm_scope(scope);
        }
        let Candidates { seen, slurm_folders, may_lack_jobs } = walk.candidates;
        self.slurm.folders = slurm_folders;
        self.registry.known.values_mut().for_each(|known| known.is_listed = false);
        self.registry.add(seen);
        self.is_listing_current = !hierarchies.files.has_failed_since(Mark::default());
        may_lack_jobs
    }

    fn read(
        &mut self,
        hierarchies: &Hierarchies,
        search: &Search,
        may_lack_jobs: bool,
    ) -> Result<Scan, ScanError> {
        let (files, procfs) = (&hierarchies.files, &self.roots.procfs);
        check_for_shortage(files)?;
        let unusable = self.why_none_can_be_seen()?;
        let may_starve =
            self.starvation.is_possible(hierarchies.unified.as_deref(), &self.roots.sysfs);
        let mut reader = Reader {
            hierarchies,
            search,
            procfs,
            watches: &mut self.watches,
            open_files: &self.open_files,
            is_between_scans: false,
            may_starve,
            memo: Memo::default(),
        };
        let Findings { found, unlisted, untimed, lacks_a_job } =
            self.registry.read_all(&mut reader, self.scans);
        let jobs = found.iter().chain(&self.registry.ended.workloads);
        let jobs: Vec<&Workload> = jobs.filter(|it| it.job.is_some()).map(|it| &**it).collect();
        let reserved_cpus = self.slurm.reserved_cpus(&mut reader, &jobs);
        let of_slurm = if search.slurm { self.slurm.problem(hierarchies, &jobs) } else { None };

        let run_outside = strays::pods(&found, hierarchies);
        let mark = files.mark();
        let may_own_cpus = !jobs.is_empty() || found.iter().any(|it| it.pinned);
        let busy = if may_own_cpus { busy::times(files, procfs) } else { Vec::new() };
        let is_busy_unknown = files.has_failed_since(mark);
        check_for_shortage(files)?;
        let is_unchecked = |workload: &&Arc<Workload>| match workload.scope {
            Scope::Job => may_lack_jobs || lacks_a_job,
            _ => is_busy_unknown || untimed.contains(&workload.id),
        };
        let may_share_cpus = found.iter().filter(is_unchecked).map(|it| it.id).collect();

        let failures = files.failures();
        let unreadable = failures.first().map(|error| {
            format!("leaving out the workloads' values that depend on a file: {error}")
        });
        let of_a_job = self.registry.known.values().find_map(Known::job_problem).cloned();
        let problem = unusable.or(unreadable).or(of_a_job).or(of_slurm).or(self.watches.problem());
        let unreadable_files = failures.len();
        Ok(Scan {
            found,
            unlisted,
            reserved_cpus,
            busy,
            may_share_cpus,
            run_outside,
            unreadable_files,
            problem,
            ..Scan::default()
        })
    }

    /// That no workload runs is no problem, but that none could be seen is. It fails the scan if
    /// some have been seen before, since those need not have ended.
    fn why_none_can_be_seen(&self) -> Result<Option<String>, ScanError> {
        if self.registry.known.values().any(|known| known.is_listed) {
            return Ok(None);
        }
        let (cgroupfs, path) = (&self.roots.cgroupfs, self.roots.cgroupfs.display());
        // The root of the hierarchy has no such file.
        let is_partial = cgroupfs.join("cgroup.type").exists();
        let cause = match fs::read_dir(cgroupfs).map(|mut entries| entries.next()) {
            Err(error) => error.to_string(),
            Ok(None) => "it is empty".to_owned(),
            Ok(_) if is_partial => {
                "it shows only part of the hierarchy, as in a container".to_owned()
            }
            Ok(_) => return Ok(None),
        };
        // In part of a hierarchy, the last workload can still be seen to end.
        if !self.registry.known.is_empty() && !is_partial {
            return Err(ScanError::Failed(format!("{path}: {cause}")));
        }
        Ok(Some(format!(
            "found no workloads under {path}: {cause}; point --path.cgroupfs at the host's cgroups"
        )))
    }
}

/// A shortage says nothing about the file that it strikes, so any other is in doubt too.
fn check_for_shortage(files: &CgroupFiles) -> Result<(), ScanError> {
    match files.failures().iter().find(|error| error.is_a_shortage()) {
        Some(error) => Err(ScanError::Failed(error.to_string())),
        None => Ok(()),
    }
}
