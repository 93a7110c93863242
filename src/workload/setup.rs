//! What changes about a workload's cgroup only when somebody writes to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::containers::Containers;
use super::identity::Identity;
use super::reader::Reader;
use super::time_files::TimeFiles;
use crate::model::{Cgroup, CpuList, Scope};

pub(super) struct Setup {
    pub cgroup: Option<Cgroup>,
    /// Its own list, where the cpuset controller reaches down to it.
    pub own_cpus: Option<Arc<CpuList>>,
    pub inherited_cpus: Option<Arc<CpuList>>,
    pub times: TimeFiles,
    /// Of a job.
    pub steps: Vec<PathBuf>,
    /// Of a pod.
    pub containers: Containers,
}

impl Setup {
    /// Each folder is watched before it is read, so that no change falls between the two.
    pub fn read(reader: &mut Reader, scope: Scope, path: &Path, identity: &Identity) -> Setup {
        let hierarchies = reader.hierarchies;
        reader.watches.add_cgroup(hierarchies, path);
        reader.watches.add_state(hierarchies, path);
        let mut setup = Setup {
            cgroup: hierarchies.for_perf(path, identity),
            own_cpus: reader.own_cpus(path),
            inherited_cpus: reader.inherited_cpus(path),
            times: TimeFiles::of(hierarchies, path),
            steps: Vec::new(),
            containers: Containers::default(),
        };
        match scope {
            Scope::Pod => setup.containers = Containers::find(reader, path, setup.cpus()),
            Scope::Job => setup.add_steps(reader, path),
            _ => {}
        }
        setup
    }

    /// Where its cpuset lets it run. `None` is anywhere.
    pub fn cpus(&self) -> Option<Arc<CpuList>> {
        self.own_cpus.clone().or(self.inherited_cpus.clone())
    }

    /// A job's own cgroup is removed the moment that Slurm's daemon leaves it, too soon for a last
    /// reading. But the tasks end earlier, and on v2 they are in each step's `user`.
    fn add_steps(&mut self, reader: &mut Reader, job: &Path) {
        self.steps = reader.hierarchies.children(job);
        for step in &self.steps {
            reader.watches.add_cgroup(reader.hierarchies, step);
            reader.watches.add_cgroup(reader.hierarchies, &step.join("user"));
            reader.watches.add_state(reader.hierarchies, &step.join("user"));
        }
    }
}
