//! What a pod's containers say about the pod.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::cgroup_files::CgroupFiles;
use super::layouts;
use super::reader::Reader;
use super::time_files::{OpenFileLimit, TimeFiles};
use crate::model::{CpuList, CpuTimes};

#[derive(Default)]
pub(super) struct Containers {
    all: Vec<Container>,
    /// Those of all the pinned ones together.
    pinned_cpus: Option<Arc<CpuList>>,
}

struct Container {
    path: Arc<Path>,
    files: TimeFiles,
    /// It has a list of CPUs that is not its pod's.
    is_pinned: bool,
    /// Its `cpu.max` says so.
    is_unlimited: bool,
    /// As they were last read, and its pod's CPU time then.
    times: CpuTimes,
    pod_used: Option<Duration>,
}

impl Containers {
    /// Each folder is watched before it is read.
    pub fn find(reader: &mut Reader, pod: &Path, pod_cpus: Option<Arc<CpuList>>) -> Containers {
        let hierarchies = reader.hierarchies;
        let (mut all, mut pinned) = (Vec::new(), Vec::new());
        for path in hierarchies.children(pod).into_iter().filter(|it| !layouts::is_monitor(it)) {
            reader.watches.add_cgroup(hierarchies, &path);
            let cpus = reader.own_cpus(&path).filter(|cpus| Some(cpus) != pod_cpus.as_ref());
            let is_max = |text: &str| Some(text.starts_with("max"));
            let is_max = hierarchies.read(&hierarchies.unified, &path, "cpu.max", "", is_max);
            all.push(Container {
                files: TimeFiles::of(hierarchies, &path),
                path: path.into(),
                is_pinned: cpus.is_some(),
                is_unlimited: is_max == Some(true),
                times: CpuTimes::default(),
                pod_used: None,
            });
            pinned.extend(cpus);
        }
        pinned.dedup();
        let pinned_cpus = match pinned.as_slice() {
            [] | [_] => pinned.pop(),
            _ => Some(Arc::new(pinned.iter().flat_map(|cpus| cpus.iter()).collect())),
        };
        Containers { all, pinned_cpus }
    }

    /// Reads their times again, unless those could change nothing about the pod.
    pub fn read(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        pod_used: Option<Duration>,
    ) {
        for container in self.all.iter_mut().filter(|it| it.may_have_news(pod_used)) {
            container.times = container.files.own_times(files, keep);
            container.pod_used = pod_used;
        }
    }

    /// The kubelet pins containers, not pods. `None` unless all that matter are pinned.
    pub fn pinned_cpus(&self) -> Option<Arc<CpuList>> {
        let are_all_pinned = self.all.iter().all(|it| it.is_pinned || may_be_sandbox(&it.times));
        self.pinned_cpus.clone().filter(|_| are_all_pinned)
    }

    /// Whether anything but the pod's sandbox has run.
    pub fn have_work(&self, of_pod: &CpuTimes) -> bool {
        match self.all.as_slice() {
            [] => !may_be_sandbox(of_pod),
            all => !all.iter().all(|container| may_be_sandbox(&container.times)),
        }
    }

    /// Of those that have one, each with its path.
    pub fn throttled_times(&self) -> impl Iterator<Item = (&Arc<Path>, Duration)> {
        self.all.iter().filter_map(|it| Some((&it.path, it.times.throttled?)))
    }
}

impl Container {
    /// A pod needs two things of a container: its throttled time, and whether it has run for too
    /// long to be the sandbox. A container cannot have used more than its pod since the last read.
    fn may_have_news(&self, pod_used: Option<Duration>) -> bool {
        let last = self.times;
        let since = pod_used.zip(self.pod_used).and_then(|(now, then)| now.checked_sub(then));
        let (Some(used), Some(since)) = (last.used, since) else { return true };
        let at_most = CpuTimes { used: Some(used.saturating_add(since)), ..last };
        let may_be_throttled = last.throttled.is_some() && !self.is_unlimited;
        may_be_throttled || may_be_sandbox(&last) != may_be_sandbox(&at_most)
    }
}

/// A pod's sandbox is never pinned, and sleeps.
fn may_be_sandbox(times: &CpuTimes) -> bool {
    times.used.is_some_and(|time| time < Duration::from_secs(1))
}
