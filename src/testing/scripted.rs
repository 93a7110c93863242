//! A kernel with a few counters per PMU and a clock that moves only when told to.
//!
//! Here are its state, and the means by which tests set it up and look into it.

mod clock;
mod hook;
mod perf;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::tree::CORE_PMU;
pub use hook::is_in_hook;
pub use perf::ScriptedGroup;

use crate::events::Encoding;
use crate::model::Cpu;
use crate::source::perf::Errno;

/// Its events can join a group of any PMU, and take no counter there.
pub const MSR_PMU: u32 = 11;
/// The same holds for its events.
const SOFTWARE_PMU: u32 = 1;
/// A descriptor is the group's position times this, and the member's.
const MEMBERS_PER_GROUP: usize = 2048;

/// How often an event has happened on a CPU up to a time in seconds.
type Workload = dyn Fn(&Encoding, Cpu, f64) -> f64 + Send;
/// How many seconds the cgroup in a folder has run on a CPU up to a time in seconds.
type Schedule = dyn Fn(&Path, Cpu, f64) -> f64 + Send;
/// How often an event happens in each second that the cgroup in a folder runs.
type Rate = dyn Fn(&Encoding, &Path) -> f64 + Send;
type Gate = dyn Fn(&Encoding, Cpu) -> Option<Errno> + Send;

/// Both the `Perf` and the `Clock` of a sampler. Clones share their state.
#[derive(Clone)]
pub struct Kernel(Arc<Mutex<State>>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calls {
    pub opens: usize,
    pub enables: usize,
    pub disables: usize,
    pub reads: usize,
    pub attachments: usize,
    /// Each interrupts one CPU.
    pub flushes: usize,
    pub rows: usize,
}

struct State {
    now: Duration,
    workload: Box<Workload>,
    /// `None` in a kernel without cgroup mode.
    cgroups: Option<(Box<Schedule>, Box<Rate>)>,
    /// The root of the cgroups that a hook sees. `None` in a kernel that refuses BPF.
    hooked_cgroups: Option<PathBuf>,
    time_in_hook: Duration,
    refusal: Box<Gate>,
    read_failure: Box<Gate>,
    /// By PMU type. A PMU without an entry has any number.
    counters: HashMap<u32, usize>,
    pinned: HashMap<(u32, Cpu), usize>,
    /// In the order of opening. `None` is a closed one.
    groups: Vec<Option<GroupState>>,
    calls: Calls,
    descriptors: usize,
    most_descriptors: usize,
    reads_while_enabled: usize,
    /// The share of the time that is missing from the times of groups outside cgroup mode.
    switching: f64,
    has_top_down_registers: bool,
    faults: Faults,
}

/// What drivers and other programs do to the counters, each on the PMU of one type.
#[derive(Default)]
struct Faults {
    saturation: Option<(u32, f64)>,
    local_reads: Option<(u32, Cpu)>,
    queue: Option<(u32, Duration)>,
    idle_share: Option<(Cpu, f64)>,
    has_one_counter: Option<fn(&Encoding) -> bool>,
    refuses_mixed_groups: bool,
}

struct GroupState {
    cpu: Cpu,
    cgroup: Option<Arc<Path>>,
    members: Vec<(Encoding, f64)>,
    on: bool,
    frozen: bool,
    stuck: bool,
    has_top_down_registers: bool,
    /// A group that has fallen apart keeps them.
    descriptors: usize,
    enabled: Duration,
    running: Duration,
}

impl State {
    fn add_descriptor(&mut self) {
        self.descriptors += 1;
        self.most_descriptors = self.most_descriptors.max(self.descriptors);
    }
}

impl GroupState {
    fn takes_a_counter(&self, event: &Encoding) -> bool {
        let is_of_level_1 = event.type_id == CORE_PMU
            && (event.config[0] == 0x400 || event.config[0] & !0x300 == 0x8000);
        !(is_of_level_2(event) || (self.has_top_down_registers && is_of_level_1))
    }

    fn counters(&self) -> usize {
        let pmu = pmu_of(&self.members[0].0);
        let on_counters = self.members.iter().filter(|(event, _)| self.takes_a_counter(event));
        on_counters.filter(|(event, _)| pmu_of(event) == pmu).count()
    }
}

/// Intel's second level of top-down is in the register that holds the first, and takes no counter.
fn is_of_level_2(event: &Encoding) -> bool {
    event.type_id == CORE_PMU && event.config[0] & !0x300 == 0x8400
}

/// Generic events go to the PMU in the upper half of their config, or else to the core PMU.
pub fn pmu_of(encoding: &Encoding) -> u32 {
    match (encoding.type_id, (encoding.config[0] >> 32) as u32) {
        (0 | 3, 0) => CORE_PMU,
        (0 | 3, hybrid) => hybrid,
        (other, _) => other,
    }
}

impl Kernel {
    /// Every event happens at a constant rate per second.
    pub fn steady(rate: impl Fn(&Encoding, Cpu) -> f64 + Send + 'static) -> Kernel {
        Kernel::new(move |event, cpu, seconds| rate(event, cpu) * seconds)
    }

    pub fn new(workload: impl Fn(&Encoding, Cpu, f64) -> f64 + Send + 'static) -> Kernel {
        Kernel(Arc::new(Mutex::new(State {
            now: Duration::ZERO,
            workload: Box::new(workload),
            cgroups: None,
            hooked_cgroups: None,
            time_in_hook: Duration::ZERO,
            refusal: Box::new(|_, _| None),
            read_failure: Box::new(|_, _| None),
            counters: HashMap::new(),
            pinned: HashMap::new(),
            groups: Vec::new(),
            calls: Calls::default(),
            descriptors: 0,
            most_descriptors: 0,
            reads_while_enabled: 0,
            switching: 0.0,
            has_top_down_registers: false,
            faults: Faults::default(),
        })))
    }

    pub fn with_counters(self, pmu: u32, counters: usize) -> Kernel {
        self.state().counters.insert(pmu, counters);
        self
    }

    /// As from Ice Lake on, `slots` and top-down's first level have registers of their own.
    pub fn with_top_down_registers(self) -> Kernel {
        self.state().has_top_down_registers = true;
        self
    }

    /// What counters in cgroup mode see. Those of the CPUs do not follow from it.
    pub fn with_cgroups(
        self,
        schedule: impl Fn(&Path, Cpu, f64) -> f64 + Send + 'static,
        rate: impl Fn(&Encoding, &Path) -> f64 + Send + 'static,
    ) -> Kernel {
        self.state().cgroups = Some((Box::new(schedule), Box::new(rate)));
        self
    }

    /// Takes a hook, which sees the cgroups without children under `root` as `with_cgroups` has them.
    pub fn with_bpf(self, root: PathBuf) -> Kernel {
        self.state().hooked_cgroups = Some(root);
        self
    }

    /// As when cgroups switch often: the CPUs' groups lose a share of their times, but no count.
    pub fn switching_cgroups(self, share: f64) -> Kernel {
        self.state().switching = share;
        self
    }

    /// Another program takes counters. Groups too large for the rest still open, but never run.
    pub fn pin(&self, pmu: u32, cpus: impl IntoIterator<Item = u32>, counters: usize) {
        self.state().pinned.extend(cpus.into_iter().map(|cpu| ((pmu, Cpu(cpu)), counters)));
    }

    pub fn refuse(&self, gate: impl Fn(&Encoding, Cpu) -> Option<Errno> + Send + 'static) {
        self.state().refusal = Box::new(gate);
    }

    /// A group takes only members of its leader's PMU.
    pub fn refuse_mixed_groups(&self) {
        self.state().faults.refuses_mixed_groups = true;
    }

    /// `gate` is given each group's leader.
    pub fn fail_reads(&self, gate: impl Fn(&Encoding, Cpu) -> Option<Errno> + Send + 'static) {
        self.state().read_failure = Box::new(gate);
    }

    /// As when a CPU goes offline: its groups fall apart, and their leaders stand still for good.
    pub fn freeze(&self, cpu: u32) {
        for group in self.state().groups.iter_mut().flatten().filter(|group| group.cpu == Cpu(cpu))
        {
            group.frozen = true;
            group.members.truncate(1);
        }
    }

    /// Sets the counts on a CPU back to 0.
    pub fn reset_counts(&self, cpu: u32) {
        for group in self.state().groups.iter_mut().flatten().filter(|group| group.cpu == Cpu(cpu))
        {
            group.members.iter_mut().for_each(|(_, count)| *count = 0.0);
        }
    }

    /// Adds to every count on a CPU.
    pub fn jump(&self, cpu: u32, amount: f64) {
        for group in self.state().groups.iter_mut().flatten().filter(|group| group.cpu == Cpu(cpu))
        {
            group.members.iter_mut().for_each(|(_, count)| *count += amount);
        }
    }

    /// The groups that are open on a PMU stop counting, while their times go on.
    pub fn stick(&self, pmu: u32) {
        for group in self.state().groups.iter_mut().flatten() {
            group.stuck |= pmu_of(&group.members[0].0) == pmu;
        }
    }

    /// A PMU's counts stop at a value, and do not wrap.
    pub fn saturate(&self, pmu: u32, highest: f64) {
        self.state().faults.saturation = Some((pmu, highest));
    }

    /// An enabled group of a PMU is read from the reader's CPU, and not from its own.
    pub fn read_locally(&self, pmu: u32, reader: u32) {
        self.state().faults.local_reads = Some((pmu, Cpu(reader)));
    }

    /// A new group waits this long behind another program's before it first runs.
    pub fn queue(&self, pmu: u32, wait: Duration) {
        self.state().faults.queue = Some((pmu, wait));
    }

    /// Such events fit only one counter. Where two want it, the kernel rotates all of the CPU's.
    pub fn fix_to_one_counter(&self, is_such: fn(&Encoding) -> bool) {
        self.state().faults.has_one_counter = Some(is_such);
    }

    /// A task with pinned events has a CPU but for a share of the time, in which nothing happens.
    /// The core PMU's groups run only then.
    pub fn run_only_while_idle(&self, cpu: u32, idle_share: f64) {
        self.state().faults.idle_share = Some((Cpu(cpu), idle_share));
    }

    pub fn calls(&self) -> Calls {
        self.state().calls
    }

    /// The real time that making up a hook's rows has taken, which is no cost of the exporter's.
    pub fn time_in_hook(&self) -> Duration {
        self.state().time_in_hook
    }

    /// The memory of its open groups, which would be the kernel's and not the exporter's.
    pub fn bytes(&self) -> usize {
        let state = self.state();
        let members = state.groups.iter().flatten().map(|group| size_of_val(&group.members[..]));
        size_of_val(&state.groups[..]) + members.sum::<usize>()
    }

    /// These interrupt the group's CPU.
    pub fn reads_while_enabled(&self) -> usize {
        self.state().reads_while_enabled
    }

    /// The calls so far that the kernel has had to run on the counters' own CPUs.
    pub fn interrupts(&self) -> usize {
        let Calls { enables, disables, flushes, .. } = self.calls();
        enables + disables + flushes + self.reads_while_enabled()
    }

    /// The members of each open group on a CPU, leader first.
    pub fn groups_on(&self, cpu: u32) -> Vec<Vec<Encoding>> {
        let state = self.state();
        let groups = state.groups.iter().flatten().filter(|group| group.cpu == Cpu(cpu));
        groups.map(|group| group.members.iter().map(|(encoding, _)| *encoding).collect()).collect()
    }

    pub fn descriptors(&self) -> usize {
        self.state().descriptors
    }

    /// The most that have been open at once.
    pub fn most_descriptors(&self) -> usize {
        self.state().most_descriptors
    }

    pub fn enabled_groups(&self) -> usize {
        self.state().groups.iter().flatten().filter(|group| group.on).count()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // A failed assertion must not turn into a second panic when the groups are dropped.
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}
