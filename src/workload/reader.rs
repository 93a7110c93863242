//! What the reads of one scan, or of one look between two scans, have in common.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hierarchy::{Hierarchies, KnownLists};
use super::identity;
use super::time_files::OpenFileLimit;
use super::watches::Watches;
use crate::config::Search;
use crate::model::{CpuList, IdSet, Scope};

pub(super) struct Reader<'a> {
    pub hierarchies: &'a Hierarchies,
    pub search: &'a Search,
    pub procfs: &'a Path,
    pub watches: &'a mut Watches,
    pub open_files: &'a OpenFileLimit,
    pub is_between_scans: bool,
    /// A cgroup may have waited since the last scan without running at all.
    pub may_starve: bool,
    pub memo: Memo,
}

#[derive(Default)]
pub(super) struct Memo {
    lists: KnownLists,
    /// Hundreds of workloads have the same few cgroups above them.
    cpusets: HashMap<PathBuf, Option<Arc<CpuList>>>,
    /// The hashes of their paths. The containers of the others cannot have run.
    awake_pods: IdSet<u64>,
}

impl Reader<'_> {
    pub fn note_awake(&mut self, scope: Scope, path: &Path) {
        if scope == Scope::Pod && self.search.containers {
            self.memo.awake_pods.insert(identity::hash(path));
        }
    }

    pub fn is_awake(&self, pod: &Path) -> bool {
        self.memo.awake_pods.contains(&identity::hash(pod))
    }

    pub fn own_cpus(&mut self, path: &Path) -> Option<Arc<CpuList>> {
        self.hierarchies.cpuset(path, &mut self.memo.lists)
    }

    /// Where the controller stops short of a cgroup, the nearest list above it holds.
    pub fn inherited_cpus(&mut self, path: &Path) -> Option<Arc<CpuList>> {
        let parent = path.parent()?;
        if let Some(known) = self.memo.cpusets.get(parent) {
            return known.clone();
        }
        let mark = self.hierarchies.files.mark();
        let cpus = self.own_cpus(parent).or_else(|| self.inherited_cpus(parent));
        // A failure has to show for each workload below.
        if !self.hierarchies.files.has_failed_since(mark) {
            self.memo.cpusets.insert(parent.to_owned(), cpus.clone());
        }
        cpus
    }
}
