//! Config and machine to the counters that are wanted and the series to publish.

mod budget;
mod capacity;
mod cgroup_metric;
mod choice;
mod energy;
mod families;
mod forecast;
mod group;
mod hook;
mod layout;
mod pack;
mod pause;
mod plausibility;
mod program;
mod row;
mod scopes;
mod sensors;
mod share;
mod sites;
mod turns;
mod unit_sites;
mod unreadable;
mod workload_total;
mod workloads;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use budget::{Budget, Descriptors};
pub use cgroup_metric::CgroupMetric;
pub use energy::{EnergyDomain, EnergyPlan};
pub use families::PlannedFamily;
pub use forecast::Forecast;
pub use group::{GroupSpec, Member, PmuPacking};
pub use layout::Layout;
pub use pack::{Trial, pack};
pub use plausibility::{Movement, Plausibility};
pub use program::{Input, Program};
pub use row::{Row, Term};
pub use sensors::PlannedSensor;
pub use share::share_groups;
pub use turns::{MultiplexPlan, Rotation};
use typed_index_collections::TiVec;
pub use workload_total::WorkloadTotal;

use crate::config::{
    Config, Definitions, Multiplex, PushSettings, RdmaSettings, ResctrlSettings, Search,
    ShmSettings, WorkloadSettings,
};
use crate::events::{Encoding, NameTable};
use crate::host::Machine;
use crate::model::{
    CounterId, Cpu, CpuList, Diagnostic, FamilyId, Fault, PmuId, SetId, Severity, SiteId, Slot,
    Span, State,
};

#[derive(Debug)]
pub struct Plan {
    pub interval: Duration,
    pub slice: Option<Duration>,
    pub align: bool,
    pub multiplex: Multiplex,
    pub invalid_to_zero: bool,
    pub perf_event_paranoid: Option<i32>,
    pub layout: Layout,
    pub sets: TiVec<SetId, PlannedSet>,
    pub pmus: TiVec<PmuId, PlannedPmu>,
    pub counters: TiVec<CounterId, Counter>,
    pub sensors: Vec<Arc<PlannedSensor>>,
    /// Where the sensors' files are.
    pub sysfs: PathBuf,
    /// For each formula, the counters that it reads, which are best counted together.
    pub operands: Vec<Vec<CounterId>>,
    /// One for each scope at which a formula is published.
    pub programs: Vec<Program>,
    pub families: TiVec<FamilyId, PlannedFamily>,
    /// `None` unless a workload scope is enabled.
    pub workloads: Option<WorkloadSettings>,
    /// Why the method `bpf` is not used, if it is not.
    pub bpf: Result<(), String>,
    pub rdma: RdmaSettings,
    pub shm: ShmSettings,
    pub resctrl: ResctrlSettings,
    pub push: Option<Arc<PushSettings>>,
    pub budget: Budget,
    pub plausibility: Plausibility,
    /// `msr/mperf/`, which ticks while a CPU is not halted, and takes none of its counters.
    pub unhalted_clock: Option<Encoding>,
    /// Warnings and notes, except those about missing events, which `sets` has.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug)]
pub struct PlannedSet {
    pub name: Arc<str>,
    pub preset: bool,
    pub has_vendor_metrics: bool,
    /// It counts through the other sets' turns, where the PMU has room.
    pub is_always_on: bool,
    /// No workload has a metric of it.
    pub is_machine_only: bool,
    /// It has counters, and they go on during a pause.
    pub keeps_counting: bool,
    /// A preset narrows in silence, so it has an entry only if nothing of it is left, or if a
    /// file that it needs cannot be read.
    pub missing: Vec<Missing>,
}

#[derive(Clone, Debug)]
pub struct Missing {
    /// The name and place of the event or the vendor's metric, in a user's set.
    pub event: Option<(String, Span)>,
    pub fault: Fault,
}

#[derive(Clone, Debug)]
pub struct PlannedPmu {
    pub name: String,
    /// Its name without the number of its box.
    pub family: String,
    pub is_core: bool,
    pub multiplexed: bool,
    /// Intel's drivers read a running counter on the reader's CPU if that is in the same socket,
    /// and so from the wrong die where a socket has several. Disabling it reaches the right one.
    pub is_read_disabled: bool,
    /// Its sites: the CPUs on which its counters are opened.
    pub cpus: CpuList,
    /// For an uncore PMU, the CPUs that each site counts for.
    pub domains: Option<Vec<CpuList>>,
}

impl PlannedPmu {
    pub fn sites(&self) -> impl Iterator<Item = SiteId> + Clone + use<> {
        (0..self.cpus.len()).map(SiteId::from)
    }

    pub fn site_on(&self, cpu: Cpu) -> Option<SiteId> {
        self.cpus.position(cpu).map(SiteId::from)
    }
}

/// One event on one PMU.
#[derive(Debug)]
pub struct Counter {
    pub set: SetId,
    pub event: String,
    pub pmu: PmuId,
    pub encoding: Encoding,
    pub scale: f64,
    pub leader: Option<Encoding>,
    /// It counts for all the hwthreads of a core.
    pub core_wide: bool,
    /// It is opened once more for each workload in cgroup mode.
    pub per_cgroup: bool,
    /// The method `bpf` reads it at each context switch.
    pub in_hook: bool,
    first_slot: Slot,
}

impl Counter {
    /// Where a round's counts have this counter's, for one of its PMU's sites.
    pub fn slot(&self, site: SiteId) -> Slot {
        Slot::from(usize::from(self.first_slot) + usize::from(site))
    }
}

fn counter_slots(counters: &TiVec<CounterId, Counter>, pmus: &TiVec<PmuId, PlannedPmu>) -> usize {
    counters.last().map_or(0, |last| usize::from(last.first_slot) + pmus[last.pmu].cpus.len())
}

impl Plan {
    /// `descriptors` is how many the counters may take.
    pub fn new(config: &Config, machine: &Machine, names: &NameTable, descriptors: usize) -> Plan {
        let definitions = Definitions::link(config, &machine.model.tags());
        let mut diagnostics = [config.diagnostics.clone(), definitions.notes.clone()].concat();
        let layout = Layout::new(&machine.topology, &config.cpus, &mut diagnostics);
        let units = layout::Units::of(&layout);
        let built_in = sites::names_for_presets(&definitions, machine);
        let of_presets = built_in.as_ref().unwrap_or(names);
        let mut sites =
            sites::Sites::resolve(&definitions, machine, names, of_presets, &layout.selected);
        if config.exclude_guests {
            sites.exclude_guests();
        }
        let choices = choice::Choices::new(&definitions, &sites, &units);

        let mut outputs = scopes::outputs(config, &choices, &mut diagnostics);
        let of_workloads = workloads::select(config, &choices, &mut diagnostics);
        outputs.extend(of_workloads.outputs);
        let needed = choices.needed_by(outputs.iter().map(|output| output.metric));
        let (counters, of_event) =
            sites.counters(&definitions, &needed.events, &of_workloads.events_per_cgroup);
        let first_slot = counter_slots(&counters, &sites.pmus);
        let sensors = sites.sensors.planned(&definitions, &needed.events, first_slot);

        let has_workloads = config.workloads.search.scopes().next().is_some();
        let mut plan = Plan {
            interval: config.interval,
            slice: config.slice,
            align: config.align,
            multiplex: config.multiplex,
            invalid_to_zero: config.invalid_to_zero,
            perf_event_paranoid: machine.perf_event_paranoid,
            sets: choices.sets(config, &counters, &sensors),
            operands: choices.operand_counters(&needed, &of_event),
            programs: program::compile(&choices, &outputs, &counters, &of_event, &sensors),
            families: families::of(&choices, &outputs),
            workloads: has_workloads.then(|| config.workloads.clone()),
            bpf: Ok(()),
            rdma: config.rdma,
            shm: config.shm,
            resctrl: config.resctrl,
            push: config.push.clone().map(Arc::new),
            budget: Budget::default(),
            plausibility: Plausibility::default(),
            unhalted_clock: sites::unhalted_clock(machine, names),
            pmus: sites.pmus.clone(),
            layout: layout.clone(),
            counters,
            sensors,
            sysfs: machine.sensors.sysfs.clone(),
            diagnostics,
        };
        plan.bpf = hook::choose(&mut plan, &machine.bpf, descriptors);
        plan.budget = Budget::of(&plan, descriptors);
        plan.plausibility = Plausibility::of(&plan, machine.model.is_virtual);
        plan.diagnostics.extend(plausibility::note_for_guests(&plan, machine.model.is_virtual));
        pause::mark_kept_sets(&mut plan, config);
        unreadable::report(&mut plan, config, machine);
        plan
    }

    /// What workloads to look for, if any.
    pub fn search(&self) -> Option<&Search> {
        self.workloads.as_ref().map(|settings| &settings.search)
    }

    /// How many counts a round has, with the values of the sensors' files.
    pub fn slots(&self) -> usize {
        let files = self.sensors.iter().map(|planned| planned.sensor.files.len());
        counter_slots(&self.counters, &self.pmus) + files.sum::<usize>()
    }

    /// Those of one counter, site by site.
    pub fn slots_of(&self, counter: CounterId) -> impl Iterator<Item = Slot> + Clone {
        let counter = &self.counters[counter];
        self.pmus[counter.pmu].sites().map(|site| counter.slot(site))
    }

    /// `None` if the counter is not opened on that CPU.
    pub fn slot_on(&self, counter: CounterId, cpu: Cpu) -> Option<Slot> {
        let counter = &self.counters[counter];
        Some(counter.slot(self.pmus[counter.pmu].site_on(cpu)?))
    }

    /// How many series the levels of the machine can have.
    pub fn hardware_series(&self) -> usize {
        self.families.iter().map(|family| family.series).sum()
    }

    /// Everything that `check` has to say, in the order of the file.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        for set in &self.sets {
            for Missing { event, fault } in &set.missing {
                if let Some((event, span)) = event {
                    let what = if set.has_vendor_metrics { "" } else { "event " };
                    let message = format!(
                        "{what}`{event}` of the set `{}` is not counted: {}",
                        set.name, fault.reason
                    );
                    problems.push(Diagnostic::new(Severity::Warning, span, message));
                } else if fault.state == State::Failed {
                    let message =
                        format!("the preset `{}` lacks metrics: {}", set.name, fault.reason);
                    problems.push(Diagnostic::about_the_machine(message));
                }
            }
        }
        problems.extend(self.diagnostics.iter().cloned());
        problems.sort_by_key(|problem| problem.span.as_ref().map(|span| span.start));
        problems
    }
}
