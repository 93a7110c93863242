//! The pods, jobs and cgroups on the scripted machines.

use std::path::Path;
use std::sync::Arc;

use hwperf_exporter::testing::internals::events::Encoding;
use hwperf_exporter::testing::internals::model::{Cpu, JobFacts};
use hwperf_exporter::testing::internals::workload::{Scan, ScanError};
use hwperf_exporter::testing::scripted::Kernel;
use hwperf_exporter::testing::tree::Tree;

use super::fleet::{CORES_PER_SOCKET, SOFTWARE};

const NAMESPACE: &str = "shop";
pub const VICTIM: &str = "cart";
const SLURM_JOB: &str = "4711";
const SHARED_NODE: &str = "xeon-1";

struct Tenant {
    cgroup: &'static str,
    /// The share of each CPU's time that it takes, by socket.
    load: [f64; 2],
    ipc: f64,
    misses_per_cycle: f64,
}

/// Half of `batch` runs under the victim's cache, and none of `far`. The fourth pod has no name.
const TENANTS: [Tenant; 5] = [
    Tenant { cgroup: "kubepods/pod1", load: [0.3, 0.0], ipc: 0.8, misses_per_cycle: 0.002 },
    Tenant { cgroup: "kubepods/pod2", load: [0.2, 0.2], ipc: 0.5, misses_per_cycle: 0.01 },
    Tenant { cgroup: "kubepods/pod3", load: [0.0, 0.25], ipc: 1.5, misses_per_cycle: 0.02 },
    Tenant { cgroup: "kubepods/pod4", load: [0.1, 0.0], ipc: 2.0, misses_per_cycle: 0.004 },
    Tenant { cgroup: "system.slice/a.service", load: [0.02; 2], ipc: 1.0, misses_per_cycle: 0.001 },
];
const NAMES: [(&str, &str); 3] = [("1", VICTIM), ("2", "batch"), ("3", "far")];

/// The job has all of one Xeon and of the EPYC, which counts no DRAM, and two cores of another Xeon.
const JOB_CPUS: [(&str, &str); 3] = [("xeon-2", "0-15"), ("epyc", "0-15"), ("xeon-4", "0-1,8-9")];
const JOB_MEMORY: [(&str, &str); 4] = [
    ("memory.current", "100"),
    ("memory.peak", "200"),
    ("memory.max", "400"),
    ("memory.events", "oom_kill 0"),
];

impl Tenant {
    fn in_folder(folder: &Path) -> &'static Tenant {
        let holds = |tenant: &&Tenant| folder.ancestors().any(|it| it.ends_with(tenant.cgroup));
        TENANTS.iter().find(holds).unwrap()
    }

    /// Its load swings, by as much on every CPU.
    fn ran(&self, socket: u32, seconds: f64) -> f64 {
        self.load[socket as usize] * (seconds + 0.3 * (seconds + 2.0 * self.ipc).sin() + 0.3)
    }
}

fn job_cgroup() -> String {
    format!("system.slice/slurmstepd.scope/job_{SLURM_JOB}")
}

/// The `[workloads]` section of a machine's config.
pub fn config(cpu_group: &str, tree: &Tree) -> String {
    if cpu_group == SHARED_NODE {
        "[workloads]\nkubernetes = true\ncontainers = true\ncgroups = ['/system.slice/*.service']"
            .to_owned()
    } else if JOB_CPUS.iter().any(|(name, _)| *name == cpu_group) {
        format!("[workloads]\nslurm = true\njob_labels = {:?}", tree.path("jobs"))
    } else {
        String::new()
    }
}

pub fn schedule(cpu_group: &str, tree: &Tree, mut kernel: Kernel) -> Kernel {
    const CLOCK: f64 = 3e9;
    if cpu_group == SHARED_NODE {
        kernel = kernel.with_bpf(tree.permit_bpf());
    }
    kernel.with_cgroups(
        |folder, cpu: Cpu, time| Tenant::in_folder(folder).ran(cpu.0 / CORES_PER_SOCKET % 2, time),
        |event: &Encoding, folder| match (event.type_id, event.config[0] & 0xffff_ffff) {
            (SOFTWARE, _) => 100.0,
            (0, 1) => CLOCK * Tenant::in_folder(folder).ipc,
            (0, 3) => CLOCK * Tenant::in_folder(folder).misses_per_cycle,
            _ => CLOCK,
        },
    )
}

/// Writes what a machine's cgroups say at a time.
pub fn account(cpu_group: &str, tree: &Tree, seconds: f64) {
    for tenant in TENANTS.iter().filter(|_| cpu_group == SHARED_NODE) {
        let used =
            f64::from(2 * CORES_PER_SOCKET) * (tenant.ran(0, seconds) + tenant.ran(1, seconds));
        let pressure = format!("some avg10=0.00 total={:.0}", 0.3e6 * seconds);
        let mut cgroups = vec![tenant.cgroup.to_owned()];
        if let Some(uid) = tenant.cgroup.strip_prefix("kubepods/pod") {
            cgroups.push(format!("{}/{}", tenant.cgroup, uid.repeat(64)));
        }
        for cgroup in cgroups {
            tree.charge_cgroup(&cgroup, used, 0.1 * seconds);
            tree.cgroup(&cgroup, &[("cpu.pressure", &pressure)]);
        }
    }
    for (_, cpus) in JOB_CPUS.iter().filter(|(name, _)| *name == cpu_group) {
        if seconds == 0.0 {
            tree.write(&format!("jobs/{SLURM_JOB}"), "uid=1000\naccount=physics\ngpus=0");
        }
        tree.pin_cgroup(&job_cgroup(), cpus);
        let [user, system] = [3e6 * seconds, 1e6 * seconds].map(f64::round);
        let times = format!("usage_usec {}\nuser_usec {user}\nsystem_usec {system}", user + system);
        tree.cgroup(&job_cgroup(), &[("cpu.stat", &times)]);
        tree.cgroup(&job_cgroup(), &JOB_MEMORY);
    }
}

/// The rig leaves out a job's age. It follows from the CPU time, since four CPUs are always busy.
fn give_age(job: &mut JobFacts) {
    let elapsed = (job.user.unwrap() + job.system.unwrap()) / 4;
    job.elapsed = Some(elapsed);
    job.allocated = job.cpus.map(|cpus| elapsed * cpus as u32);
}

/// In place of an API server and a clock. The named pods are the replicas of one Deployment.
pub fn amend(scan: &mut Result<Scan, ScanError>) {
    for found in scan.as_mut().unwrap().found.iter_mut().map(Arc::make_mut) {
        if let Some(job) = &mut found.job {
            give_age(Arc::make_mut(job));
        }
        for (uid, name) in NAMES {
            if found.labels[0] == ("pod_uid", uid.into()) {
                Arc::make_mut(&mut found.labels)
                    .extend([("namespace", NAMESPACE.into()), ("pod", name.into())]);
                let owner =
                    vec![("workload", "web".into()), ("workload_kind", "Deployment".into())];
                found.owner = Some(Arc::new(owner));
            }
        }
    }
}
