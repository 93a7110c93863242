//! All the I/O of `doctor`. It changes no setting of the host.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{DumpableBehavior, Resource, Signal, getrlimit, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, sched_getcpu};

use super::sensors::SensorFacts;
use super::slurm::SlurmFacts;
use super::workloads::WorkloadFacts;
use crate::events::Encoding;
use crate::host::{CpuModel, Machine, ReadError, Roots, attribute, process};
use crate::model::Cpu;
use crate::plan::Plan;
use crate::source::perf::{Errno, Linux, Perf};

/// The number of `CAP_PERFMON`, which came with Linux 5.8.
const CAP_PERFMON: u32 = 38;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The path of this binary.
    pub program: String,
    pub model: CpuModel,
    pub core_pmus: Vec<String>,
    /// The families of all other PMUs.
    pub other_pmus: Vec<String>,
    pub modules: Vec<String>,
    /// What these files would have told is not known, whatever the other fields say.
    pub unreadable: Vec<ReadError>,
    pub paranoid: Option<i32>,
    pub predates_perfmon: bool,
    pub nmi_watchdog: bool,
    pub privilege: Privilege,
    pub probe: OpenAttempt,
    /// One for each PMU family that the config uses. None if the probe failed.
    pub trials: Vec<PmuTest>,
    pub sensors: SensorFacts,
    /// For the node's own counters.
    pub descriptors_needed: usize,
    /// The part of the limit that is left for counters.
    pub descriptors_allowed: usize,
    pub descriptor_limit: Option<u64>,
    /// `None` unless the config has a workload scope.
    pub workloads: Option<WorkloadFacts>,
    /// `None` unless the config has the scope `job`.
    pub slurm: Option<SlurmFacts>,
}

/// Of this process, and so from the real `/proc`, wherever `--path.procfs` points.
#[derive(Clone, Debug, Default)]
pub struct Privilege {
    pub perfmon: bool,
    pub sys_admin: bool,
    /// The bounding set lacks `CAP_PERFMON`, so that no file capability can grant it.
    pub perfmon_withheld: bool,
    pub no_new_privileges: bool,
    pub seccomp: bool,
    pub user_namespace: bool,
}

/// What came of opening a software event system-wide, which takes permission and no hardware.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OpenAttempt {
    #[default]
    Opened,
    Refused(Errno),
    Killed,
}

#[derive(Clone, Debug)]
pub struct PmuTest {
    pub pmu: String,
    pub event: String,
    pub refusal: Option<Errno>,
}

impl Facts {
    pub fn gather(roots: &Roots, machine: &Machine, plan: &Plan) -> Facts {
        let mut unreadable: Vec<ReadError> = machine.unreadable.errors().cloned().collect();
        let [last_capability, nmi_watchdog] = ["cap_last_cap", "nmi_watchdog"].map(|name| {
            let value = attribute::number::<u32>(&roots.procfs.join("sys/kernel").join(name));
            or_noted(value, &mut unreadable)
        });
        let program = process::program_path();
        let privilege = Privilege::read(&mut unreadable);
        let probe = if privilege.seccomp && kills_the_canary(&program) {
            OpenAttempt::Killed
        } else {
            probe()
        };
        let others = machine.pmus.iter().filter(|pmu| !pmu.is_core());
        let has_jobs = plan.search().is_some_and(|search| search.slurm);
        Facts {
            program: program.display().to_string(),
            model: machine.model.clone(),
            core_pmus: machine.core_pmus().map(|pmu| pmu.name.clone()).collect(),
            other_pmus: others.map(|pmu| pmu.family().to_owned()).collect(),
            modules: or_noted(attribute::names(&roots.sysfs.join("module")), &mut unreadable),
            slurm: has_jobs.then(|| SlurmFacts::gather(roots, &mut unreadable)),
            workloads: WorkloadFacts::gather(roots, plan),
            unreadable,
            paranoid: machine.perf_event_paranoid,
            predates_perfmon: last_capability.is_some_and(|last| last < CAP_PERFMON),
            nmi_watchdog: nmi_watchdog == Some(1),
            privilege,
            probe,
            trials: if probe == OpenAttempt::Opened { trials(machine, plan) } else { Vec::new() },
            sensors: SensorFacts::gather(roots, machine, plan),
            descriptors_needed: plan.budget.needed,
            descriptors_allowed: plan.budget.descriptors,
            descriptor_limit: getrlimit(Resource::Nofile).current,
        }
    }
}

fn or_noted<T: Default>(outcome: Result<T, ReadError>, unreadable: &mut Vec<ReadError>) -> T {
    outcome.map_err(|error| unreadable.push(error)).unwrap_or_default()
}

impl Privilege {
    fn read(unreadable: &mut Vec<ReadError>) -> Privilege {
        let status = or_noted(attribute::text(Path::new("/proc/self/status")), unreadable);
        let status = status.unwrap_or_default();
        let field = |name: &str| {
            let text =
                status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
            u64::from_str_radix(text.trim(), 16).ok()
        };
        let holds = |set, wanted: CapabilitySet| field(set).map(|bits| bits & wanted.bits() != 0);
        let uid_map = or_noted(attribute::text(Path::new("/proc/self/uid_map")), unreadable);
        Privilege {
            perfmon: holds("CapEff", CapabilitySet::PERFMON) == Some(true),
            sys_admin: holds("CapEff", CapabilitySet::SYS_ADMIN) == Some(true),
            perfmon_withheld: holds("CapBnd", CapabilitySet::PERFMON) == Some(false),
            no_new_privileges: field("NoNewPrivs") == Some(1),
            seccomp: field("Seccomp") == Some(2),
            // The initial namespace maps every uid.
            user_namespace: uid_map.is_some_and(|map| !map.ends_with(&u32::MAX.to_string())),
        }
    }
}

fn probe() -> OpenAttempt {
    let cpu_clock = Encoding::cpu_clock();
    match Linux.open(Cpu(sched_getcpu() as u32), &cpu_clock) {
        Ok(_) => OpenAttempt::Opened,
        Err(errno) => OpenAttempt::Refused(errno),
    }
}

/// systemd's filters kill by default, so under a filter a child makes the first call.
fn kills_the_canary(program: &Path) -> bool {
    let child = Command::new(program).args(["doctor", "--canary"]).output();
    child.is_ok_and(|child| child.status.signal() == Some(Signal::SYS.as_raw()))
}

pub fn be_the_canary() {
    // If this fails, the worst outcome is a core file.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    probe();
}

/// Opens the plan's first counter on each PMU family, and closes it again.
fn trials(machine: &Machine, plan: &Plan) -> Vec<PmuTest> {
    let mut tried = HashSet::from(["software", "tracepoint"]);
    let trials =
        plan.counters.iter().filter(|counter| counter.leader.is_none()).filter_map(|counter| {
            let planned = &plan.pmus[counter.pmu];
            let pmu = machine.pmus.iter().find(|pmu| pmu.name == planned.name)?;
            let name = if pmu.is_core() { &pmu.name } else { pmu.family() };
            let cpu = planned.cpus.first()?;
            tried.insert(name).then(|| PmuTest {
                pmu: name.to_owned(),
                event: counter.event.clone(),
                refusal: Linux.open(cpu, &counter.encoding).err(),
            })
        });
    trials.collect()
}
