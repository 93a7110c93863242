//! Made-up workloads, for what takes them without a scan.

use std::sync::Arc;

use crate::model::{Activity, CpuTimes, Scope, TrackedWorkload, Workload, WorkloadId, Workloads};

/// One that may run anywhere, and has no cgroup that perf could count. `label` names it.
pub fn workload(id: u64, scope: Scope, path: &str, label: (&'static str, &str)) -> Workload {
    Workload {
        id: WorkloadId(id),
        scope,
        path: path.into(),
        labels: Arc::new(vec![(label.0, label.1.into())]),
        cgroup: None,
        cgroup_id: None,
        cpus: None,
        pinned: false,
        activity: Activity::Running,
        uid: None,
        times: CpuTimes::default(),
        owner: None,
        job: None,
    }
}

/// As after a scan that found these, all within the limits.
pub fn selected(workloads: impl IntoIterator<Item = Workload>) -> Workloads {
    let all = workloads.into_iter().map(Arc::new).map(TrackedWorkload::new);
    let mut selected = Workloads { are_current: true, ..Workloads::default() };
    selected.set_all(all.collect());
    selected
}
