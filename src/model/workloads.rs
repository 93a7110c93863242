//! The pods, jobs and cgroups that there are, and how each is counted.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Cpu, CpuList, JobFacts, KeptRows, Labels, Scope, cgroup_path};

/// A cgroup that is made again under the same name has another id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId(pub u64);

/// What the kernel calls a cgroup of the v2 hierarchy: the inode number of its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CgroupId(pub u64);

/// A pod, a container, a job or a cgroup, as the last scan found it.
#[derive(Clone, Debug)]
pub struct Workload {
    pub id: WorkloadId,
    pub scope: Scope,
    /// From the root of the hierarchy, as in `/system.slice/slurmstepd.scope/job_7`.
    pub path: Arc<str>,
    /// The first one names it.
    pub labels: Arc<Labels>,
    /// `None` if it is not in the hierarchy that has the `perf_event` controller.
    pub cgroup: Option<Cgroup>,
    /// `None` if it is not in the v2 hierarchy, which is the only one that BPF sees, or lies too deep.
    pub cgroup_id: Option<CgroupId>,
    /// Where it may run. `None` is anywhere.
    pub cpus: Option<Arc<CpuList>>,
    /// Its CPUs were chosen for it, and are not just those of the cgroup above.
    pub pinned: bool,
    pub activity: Activity,
    /// A job's owner.
    pub uid: Option<u32>,
    pub times: CpuTimes,
    /// What `hwperf_pod_owner_info` says of a pod, beside its own labels.
    pub owner: Option<Arc<Labels>>,
    pub job: Option<Arc<JobFacts>>,
}

impl Workload {
    /// Whether it holds a process, given the text of that one's `/proc/<pid>/cgroup`.
    pub fn holds_process(&self, membership: &str) -> bool {
        let mut paths = membership.lines().filter_map(|line| line.splitn(3, ':').nth(2));
        paths.any(|path| cgroup_path::lies_within(path, &self.path))
    }

    /// The value of its first label: a pod's uid, a job's id or a cgroup's path.
    pub fn name(&self) -> String {
        self.labels[0].1.to_string()
    }

    pub fn is_seen_by_bpf(&self) -> bool {
        self.cgroup_id.is_some()
    }

    /// Whether one of the two is the other, or lies within it.
    pub fn is_nested_with(&self, other: &Workload) -> bool {
        cgroup_path::holds(&self.path, &other.path) || cgroup_path::holds(&other.path, &self.path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// It has no process, and has not run since the scan before.
    Empty,
    /// A job that Slurm has stopped, so that another can have its CPUs.
    Suspended,
    /// A pod that has only its sandbox.
    Starting,
    Running,
}

/// What perf's cgroup mode is pointed at. Workloads of different scopes can share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cgroup {
    /// Tells it from an earlier one of the same name.
    pub serial: u64,
    pub folder: Arc<Path>,
}

/// The kernel's totals since the cgroup was made, each where the kernel keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTimes {
    pub used: Option<Duration>,
    pub throttled: Option<Duration>,
    pub waiting: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// The sum of the counts of the workload's own CPUs.
    Cpuset,
    /// The CPUs' own counters, which a program in the kernel reads at each context switch.
    Bpf,
    /// Counters that the kernel switches with the cgroup.
    Cgroup,
}

impl Method {
    pub const ALL: [Method; 3] = [Method::Cpuset, Method::Bpf, Method::Cgroup];

    pub fn name(self) -> &'static str {
        match self {
            Method::Cpuset => "cpuset",
            Method::Bpf => "bpf",
            Method::Cgroup => "cgroup",
        }
    }

    /// As the label `method` has it.
    pub fn name_of(method: Option<Method>) -> &'static str {
        method.map_or("none", Method::name)
    }
}

/// Why a workload has no counts. It still has what its cgroup says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncounted {
    Max,
    /// The limit on series leaves room for fewer than `max`.
    Series,
    MaxDescriptors,
    OpenFiles,
    /// No method that the config allows can count it.
    NoMethod,
    /// Its tasks are not in the cgroup of its name.
    OutsideCgroup,
}

impl Uncounted {
    pub const ALL: [Uncounted; 6] = [
        Uncounted::Max,
        Uncounted::Series,
        Uncounted::MaxDescriptors,
        Uncounted::OpenFiles,
        Uncounted::NoMethod,
        Uncounted::OutsideCgroup,
    ];

    /// As the label `reason` has it.
    pub fn name(self) -> &'static str {
        match self {
            Uncounted::Max => "max",
            Uncounted::Series => "series",
            Uncounted::MaxDescriptors => "max_descriptors",
            Uncounted::OpenFiles => "open_files",
            Uncounted::NoMethod => "no_method",
            Uncounted::OutsideCgroup => "outside_cgroup",
        }
    }

    pub fn is_a_limit(self) -> bool {
        !matches!(self, Uncounted::NoMethod | Uncounted::OutsideCgroup)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// Its cgroup went in the round that has ended, whose counts are its last.
    JustEnded,
    /// A job that ended earlier, and whose totals are still shown.
    Kept,
}

/// A workload at the boundary between two rounds.
#[derive(Clone, Debug)]
pub struct TrackedWorkload {
    pub workload: Arc<Workload>,
    pub phase: Phase,
    /// It has ended, and a later run of the job has its labels. It has no series.
    pub is_superseded: bool,
    /// Why a running workload has no method, if it has none.
    pub uncounted: Option<Uncounted>,
    /// For the round to come. `None` if it has no counts, and only what its cgroup says.
    pub method: Option<Method>,
    /// Beside the method `cpuset` it has counters of its own, for a round in which that fails.
    pub has_fallback: bool,
    /// The method that held for the whole of the round that has ended, if one did.
    pub counted_by: Option<Method>,
    /// Its CPU time in the round that has ended, by its cgroup, if scans began and ended that.
    pub cpu_used: Option<Duration>,
    /// For a job that began or ended in the round that has ended, its part of that round.
    pub existed: Option<Duration>,
}

impl TrackedWorkload {
    /// One that is running, and of which nothing else is settled yet.
    pub fn new(workload: Arc<Workload>) -> TrackedWorkload {
        TrackedWorkload {
            workload,
            phase: Phase::Running,
            is_superseded: false,
            uncounted: None,
            method: None,
            has_fallback: false,
            counted_by: None,
            cpu_used: None,
            existed: None,
        }
    }

    /// The part of a round's window in which it existed.
    pub fn measured(&self, window: Duration) -> Duration {
        self.existed.map_or(window, |existed| existed.min(window))
    }

    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    /// The cgroup for which it needs counters of its own in the round to come.
    pub fn cgroup_to_count(&self) -> Option<&Cgroup> {
        self.workload
            .cgroup
            .as_ref()
            .filter(|_| self.method == Some(Method::Cgroup) || self.has_fallback)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Workloads {
    /// The running ones, ordered by scope and path, and then those that have ended.
    pub all: Vec<TrackedWorkload>,
    /// The labels of `all`, by scope. [`Workloads::set_all`] keeps the two in step.
    pub rows: BTreeMap<Scope, KeptRows>,
    /// The jobs that have started since the scan, and are counted in cgroup mode until the next.
    pub starting: Vec<Arc<Workload>>,
    /// Whether cgroup mode is to keep its place on the PMU for such jobs, even while there are none.
    pub awaits_jobs: bool,
    /// Whether a scan has just confirmed them. If not, they are counted on but have no series.
    pub are_current: bool,
    /// Whether that scan ended the round that is being read, which a reload or a pause does not.
    pub is_fresh: bool,
    /// How many scans have succeeded.
    pub scans: u64,
    /// Those that have gone for good since the scan before, and whose totals can be forgotten.
    pub ended: Vec<WorkloadId>,
    /// For how many seconds each CPU was busy in the round that has ended.
    pub busy: HashMap<Cpu, f64>,
    /// Those that Slurm keeps for the system, and gives to no job.
    pub reserved_cpus: CpuList,
    /// How many pods have long lacked their names. `None` if no names are asked for.
    pub unnamed_pods: Option<usize>,
    /// In the last scan. One that failed as a whole counts as 1.
    pub unreadable_files: usize,
}

impl Workloads {
    pub fn set_all(&mut self, all: Vec<TrackedWorkload>) {
        for scope in Scope::WORKLOADS {
            let own = all.iter().filter(|tracked| tracked.workload.scope == scope);
            self.rows.entry(scope).or_default().of(own.map(|tracked| &*tracked.workload.labels));
        }
        self.all = all;
    }

    /// The labels of [`Workloads::of_scope`], which every family of that scope can share.
    pub fn rows(&self, scope: Scope) -> Arc<[Labels]> {
        self.rows.get(&scope).map(KeptRows::last).unwrap_or_default()
    }

    pub fn of_scope(&self, scope: Scope) -> impl Iterator<Item = &TrackedWorkload> + Clone {
        self.all.iter().filter(move |tracked| tracked.workload.scope == scope)
    }

    /// The CPUs that do not keep a workload from having a socket to itself.
    pub fn reserved_for(&self, workload: &Workload) -> &CpuList {
        static NONE: CpuList = CpuList::EMPTY;
        if workload.scope == Scope::Job { &self.reserved_cpus } else { &NONE }
    }

    /// Whether the metrics from formulas are shown for it.
    pub fn is_published(&self, tracked: &TrackedWorkload) -> bool {
        self.are_current && tracked.uncounted.is_none() && !tracked.is_superseded
    }

    /// Those for which the observers publish: the running ones within `max`.
    pub fn observed(&self) -> impl Iterator<Item = &Workload> {
        let is_over =
            |it: &TrackedWorkload| matches!(it.uncounted, Some(Uncounted::Max | Uncounted::Series));
        self.all
            .iter()
            .filter(move |tracked| self.are_current && tracked.is_running() && !is_over(tracked))
            .map(|tracked| &*tracked.workload)
    }
}
