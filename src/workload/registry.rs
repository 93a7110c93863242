//! The workloads that are known, and those that have ended since the last scan.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::known::{Known, Outcome};
use super::layouts::{Candidate, Place};
use super::reader::Reader;
use super::watches::Changes;
use crate::model::{Scope, Workload, WorkloadId};

/// Of workloads that come and go between two scans. Further ones are left out.
pub(super) const MOST_ENDED: usize = 4096;
/// Every cgroup is read whole in one of so many scans, for what the kernel does not report.
pub(super) const REFRESH_SCANS: u64 = 240;

#[derive(Default)]
pub(super) struct Registry {
    pub known: BTreeMap<Place, Known>,
    pub ended: Ended,
    /// Whether two of one scope may have the same name. `None` if some have been added since a scan
    /// last looked.
    may_have_namesakes: Option<bool>,
}

#[derive(Default)]
pub(super) struct Ended {
    pub workloads: Vec<Arc<Workload>>,
    pub has_overflowed: bool,
}

/// What a scan has read.
#[derive(Default)]
pub(super) struct Findings {
    pub found: Vec<Arc<Workload>>,
    pub unlisted: Vec<WorkloadId>,
    /// Those that have no CPU time because a read failed.
    pub untimed: HashSet<WorkloadId>,
    pub lacks_a_job: bool,
}

impl Ended {
    fn add(&mut self, known: Known) {
        let has_room = known.is_reported || self.workloads.len() < MOST_ENDED;
        match known.into_ended() {
            Some(workload) if has_room => self.workloads.push(Arc::new(workload)),
            Some(_) => self.has_overflowed = true,
            None => {}
        }
    }

    /// Reads a workload. If it has ended, it goes over to the one that may have taken its name.
    fn read(&mut self, reader: &mut Reader, (scope, path): &Place, known: &mut Known) -> Outcome {
        for _ in 0..2 {
            match known.read(reader, *scope, path) {
                Outcome::Gone => {
                    let next = Known::new(known.candidate.clone());
                    self.add(std::mem::replace(known, next));
                }
                outcome => return outcome,
            }
        }
        Outcome::Gone
    }
}

impl Registry {
    pub fn add(&mut self, candidates: BTreeMap<Place, Candidate>) {
        for (place, candidate) in candidates {
            self.known.entry(place).or_insert_with(|| Known::new(candidate)).is_listed = true;
            self.may_have_namesakes = None;
        }
    }

    pub fn forget_setups(&mut self) {
        self.known.values_mut().for_each(Known::forget_setup);
    }

    /// Has the next scan read what has changed. Returns those that cannot wait for it.
    pub fn take_note(&mut self, changes: &Changes) -> BTreeSet<Place> {
        let mut urgent = BTreeSet::new();
        for scope in Scope::WORKLOADS {
            for cgroup in &changes.touched {
                for path in cgroup.ancestors() {
                    let place = (scope, path.to_owned());
                    let Some(known) = self.known.get_mut(&place) else { continue };
                    known.forget_setup();
                    let is_itself = scope != Scope::Cgroup && path == cgroup;
                    if known.is_listed && (is_itself || scope == Scope::Job) {
                        urgent.insert(place);
                    }
                }
            }
            for top in &changes.inherited {
                let from_top = self.known.range_mut((scope, top.clone())..);
                for (_, known) in from_top.take_while(|((_, path), _)| path.starts_with(top)) {
                    known.forget_setup();
                }
            }
        }
        urgent
    }

    /// Reads one between two scans. Returns it if it is a job that no scan has had yet, and is new
    /// or has other CPUs than before.
    pub fn look_at(&mut self, reader: &mut Reader, place: &Place) -> Option<Arc<Workload>> {
        let known = self.known.get_mut(place)?;
        let before = known.last.workload.clone();
        known.forget_setup();
        if self.ended.read(reader, place, known) == Outcome::Gone {
            self.known.remove(place);
            return None;
        }
        let job = known
            .last
            .workload
            .clone()
            .filter(|it| it.scope == Scope::Job && !known.is_reported)?;
        before.is_none_or(|it| it.id != job.id || it.cpus != job.cpus).then_some(job)
    }

    /// `number` counts the scans.
    pub fn read_all(&mut self, reader: &mut Reader, number: u64) -> Findings {
        let mut findings = Findings::default();
        let ended = &mut self.ended;
        self.known.retain(|place @ (scope, path), known| {
            if !known.is_listed {
                if known.has_gone(reader.hierarchies, *scope, path) {
                    ended.add(std::mem::take(known));
                    return false;
                }
                known.forget_setup();
                findings.unlisted.extend(known.id());
                return true;
            }
            if known.id().is_some_and(|id| id.0 % REFRESH_SCANS == number % REFRESH_SCANS) {
                known.forget_setup();
            }
            let outcome = ended.read(reader, place, known);
            if outcome == Outcome::Read {
                findings.found.extend(known.last.workload.clone());
                findings.untimed.extend(known.id().filter(|_| known.is_untimed));
            } else if outcome == Outcome::Unreadable {
                findings.unlisted.extend(known.id());
                findings.lacks_a_job |= *scope == Scope::Job;
            }
            outcome != Outcome::Gone
        });
        self.tell_cgroups_apart(&mut findings.found);
        for known in self.known.values_mut() {
            known.is_reported |= known.last.workload.is_some();
        }
        if *self.may_have_namesakes.get_or_insert_with(|| has_namesakes(&self.known)) {
            findings.unlisted.extend(remove_namesakes(&mut findings.found));
        }
        findings
    }

    /// The byte 0xff and the text `\xff` read the same in a label. The cgroup that came later gets
    /// a slash after its path, which no other has, and keeps it for good.
    fn tell_cgroups_apart(&mut self, found: &mut [Arc<Workload>]) {
        let mut ambiguous: Vec<(&Path, &mut Known)> = Vec::new();
        for ((_, path), known) in self.known.range_mut((Scope::Cgroup, PathBuf::new())..) {
            if known.is_listed && known.candidate.name.contains('\\') {
                ambiguous.push((path, known));
            }
        }
        ambiguous.sort_by_key(|(path, known)| (!known.is_reported, path.to_str().is_none()));
        let mut names = HashSet::new();
        for (_, Known { last, slashes, .. }) in ambiguous {
            let Some(workload) = &mut last.workload else { continue };
            while !names.insert(workload.name()) {
                let name = format!("{}/", workload.name());
                Arc::make_mut(&mut Arc::make_mut(workload).labels)[0].1 = name.as_str().into();
                *slashes += 1;
                if let Some(earlier) = found.iter_mut().find(|it| it.id == workload.id) {
                    *earlier = workload.clone();
                }
            }
        }
    }
}

fn has_namesakes(known: &BTreeMap<Place, Known>) -> bool {
    let mut names = HashSet::with_capacity(known.len());
    known.iter().any(|((scope, _), known)| !names.insert((*scope, &known.candidate.name)))
}

/// Two series cannot have the same labels. They would where a change of cgroup driver has left
/// a pod's old cgroup behind. Returns those that it has removed.
fn remove_namesakes(found: &mut Vec<Arc<Workload>>) -> Vec<WorkloadId> {
    let mut busiest_first: Vec<&Arc<Workload>> = found.iter().collect();
    busiest_first.sort_by_key(|it| std::cmp::Reverse((it.activity, it.times.used)));
    let (mut names, mut removed) = (HashSet::with_capacity(found.len()), Vec::new());
    for workload in busiest_first {
        if !names.insert(&workload.labels) {
            removed.push(workload.id);
        }
    }
    found.retain(|workload| !removed.contains(&workload.id));
    removed
}
