//! Keeps the hook of the method `bpf` wired to the node's open groups, and reads it.

use std::collections::HashMap;
use std::time::Duration;

use super::cpu_group::CpuGroup;
use super::open_groups::OpenGroups;
use super::{Group, Perf};
use crate::events::Encoding;
use crate::model::{
    CounterId, Counts, Cpu, GroupId, Kind, Labels, Metadata, Method, Quantity, Readings, Scope,
    Workloads,
};
use crate::plan::{Member, Plan};
use crate::source::Context;
use crate::source::bpf::{
    Attribution, Column, Hook, HookedGroup, Meaning, Owed, Reliability, Rows, Wiring,
};

/// The fewest and the most rows that a round can have.
const CAPACITY: (usize, usize) = (2048, 32_768);
/// A workload is taken to run in up to this many zones in a round, until more are seen.
const EXPECTED_ZONES: usize = 4;
const ROUNDS_BETWEEN_RETRIES: u32 = 16;
/// Where the node counted more of the round than this, a workload's counts are not scaled.
const UNBROKEN: f64 = 0.9999;

pub struct HookDriver<G> {
    attached: Option<Attached<G>>,
    /// Why it could not be attached, and for how many rounds that has stood.
    failure: Option<(String, u32)>,
    /// The most rows that a round has needed.
    rows_needed: usize,
    rows: Rows,
    /// It outlives a hook, since a change of the groups takes a new one.
    owed: Owed,
    /// The events of the plan whose counters `owed` goes by.
    owed_for: Vec<Encoding>,
}

struct Attached<G> {
    /// It comes first, so that it lets go of the counters before they are closed.
    hook: Box<dyn Hook>,
    /// Only the hook reads them.
    _switches: Vec<CpuGroup<G>>,
    wiring: Wiring,
    layout: Layout,
    /// Of the open groups, when it was attached and when `layout` was made.
    openings: u64,
    arrangements: u64,
    is_out_of_step: bool,
    /// When it was attached, until its first round has ended.
    since: Option<Duration>,
    attribution: Attribution,
}

/// What the hook's columns and zones stand for under the current plan.
#[derive(Default)]
struct Layout {
    columns: Vec<Column>,
    /// For each column, its group and the position of that group's clock.
    groups: Vec<(GroupId, Option<usize>)>,
    /// The first CPU of each.
    zones: Vec<Cpu>,
}

impl<G> Default for HookDriver<G> {
    fn default() -> Self {
        let (rows, owed, owed_for) = Default::default();
        HookDriver { attached: None, failure: None, rows_needed: 0, rows, owed, owed_for }
    }
}

impl<G: Group> HookDriver<G> {
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|(reason, _)| reason.as_str())
    }

    pub fn close(&mut self) {
        (self.attached, self.failure) = (None, None);
    }

    pub fn retry_at_once(&mut self) {
        self.failure = None;
    }

    /// A hook whose counters have all stayed open stays too, and loses no count.
    pub fn configure(
        &mut self,
        context: Context,
        groups: &OpenGroups<G>,
        perf: &mut impl Perf<Group = G>,
    ) {
        let Context { plan, workloads, .. } = context;
        if plan.bpf.is_err() || context.is_paused {
            return self.close();
        }
        if let Some((_, rounds)) = &mut self.failure {
            *rounds += 1;
            if *rounds < ROUNDS_BETWEEN_RETRIES {
                return;
            }
        }
        let needed = self.capacity(plan, workloads);
        self.attached.take_if(|it| {
            it.is_out_of_step || it.openings != groups.openings || it.wiring.capacity < needed
        });
        if self.attached.as_ref().is_some_and(|it| it.arrangements == groups.arrangements) {
            return;
        }
        let (mut wiring, layout) = wire(plan, groups);
        if let Some(attached) = &mut self.attached {
            wiring.capacity = attached.wiring.capacity;
            if wiring == attached.wiring {
                (attached.layout, attached.arrangements) = (layout, groups.arrangements);
                return;
            }
        }
        self.close();
        wiring.capacity = needed;
        match attach(&wiring, context, perf) {
            Ok((hook, switches)) => {
                self.attached = Some(Attached {
                    hook,
                    _switches: switches,
                    wiring,
                    layout,
                    openings: groups.openings,
                    arrangements: groups.arrangements,
                    is_out_of_step: false,
                    since: Some(context.clock.now()),
                    attribution: Attribution::default(),
                });
            }
            Err(reason) => self.failure = Some((reason, 0)),
        }
    }

    /// Twice what is needed, since a full map is noticed only when the round is over.
    fn capacity(&self, plan: &Plan, workloads: &Workloads) -> usize {
        let zones = plan.layout.topology.count(Scope::L3).clamp(1, EXPECTED_ZONES);
        // Growing takes a new hook, so a node of pods starts with room for the default `max`.
        let has_many = plan.search().is_some_and(|it| it.kubernetes || !it.cgroups.is_empty());
        let expected = if has_many { plan.budget.workloads.min(CAPACITY.0 / 2) } else { 0 };
        let rows = self.rows_needed.max(workloads.all.len().max(expected) * zones);
        (2 * rows).next_power_of_two().clamp(CAPACITY.0, CAPACITY.1)
    }

    /// Ends the hook's round. It comes right beside the read of the groups.
    pub fn take_rows(&mut self) {
        let Some(attached) = &mut self.attached else { return };
        match attached.hook.take_rows(&mut self.rows) {
            Ok(()) => attached.is_out_of_step |= self.rows.lacks_cpus,
            Err(errno) => {
                self.attached = None;
                self.failure = Some((format!("its rows cannot be read: {errno}"), 0));
            }
        }
    }

    /// Shares out those rows, once it is known which of the node's counts can be trusted.
    pub fn attribute(&mut self, context: Context, groups: &OpenGroups<G>, readings: &mut Readings) {
        let Some(Attached { layout, wiring, attribution, since, .. }) = &mut self.attached else {
            return;
        };
        for (column, (group, clock)) in layout.columns.iter_mut().zip(&layout.groups) {
            let coverage = groups.coverage(*group);
            column.clock = clock.filter(|_| coverage.is_some_and(|share| share < UNBROKEN));
            judge_zones(column, &wiring.zones, context.plan, &readings.counts);
        }
        let rows = std::mem::take(&mut self.rows);
        let was_full = rows.is_incomplete || rows.were_pairs_full;
        self.rows_needed = self.rows_needed.max(rows.keys.len()).max(rows.pairs.len() / 2);
        if was_full {
            self.rows_needed = self.rows_needed.max(2 * wiring.capacity);
            readings.problems.push(format!(
                "some workloads lack counts for a round: more cgroups ran or preempted each other \
                 than the {} rows of the method `bpf` have room for; they grow to at most {}",
                wiring.capacity, CAPACITY.1
            ));
        }
        let missed = "Context switches for which the kernel did not run the exporter's program.";
        add_increase(readings, "hwperf_bpf_missed_switches", missed, rows.missed_switches);
        let overflows = "Rounds in which a map of the method bpf was full.";
        add_increase(readings, "hwperf_bpf_overflows", overflows, was_full.into());
        let attached_for = since.take().map(|since| context.clock.now() - since);
        let skew = attached_for.map_or(1.0, |time| readings.window.div_duration_f64(time).max(1.0));
        let events = context.plan.counters.iter().map(|counter| counter.encoding);
        if !events.clone().eq(self.owed_for.iter().copied()) {
            (self.owed, self.owed_for) = (Owed::default(), events.collect());
        }
        let meaning = Meaning { columns: &layout.columns, zones: &layout.zones, skew };
        self.rows = attribution.add(rows, meaning, &mut self.owed, context, readings);
    }

    pub fn add_state(&self, plan: &Plan, readings: &mut Readings) {
        if plan.workloads.as_ref().is_some_and(|settings| settings.allows(Method::Bpf)) {
            let help = "Whether the program of the method bpf is running in the kernel.";
            let value = f64::from(u8::from(self.attached.is_some()));
            readings.labelled.gauge("hwperf_bpf_attached", help, Labels::new(), value);
        }
    }
}

fn add_increase(readings: &mut Readings, base_name: &str, help: &str, increase: u64) {
    let metadata = Metadata::new(base_name, help, Kind::Counter);
    readings.labelled.column(metadata, Quantity::Increase).push(Labels::new(), increase as f64);
}

type HookAndSwitches<G> = (Box<dyn Hook>, Vec<CpuGroup<G>>);

/// The counts of context switches show how many the hook has missed.
fn attach<P: Perf>(
    wiring: &Wiring,
    context: Context,
    perf: &mut P,
) -> Result<HookAndSwitches<P::Group>, String> {
    let context_switches = Member { encoding: Encoding::context_switches(), counter: None };
    let (mut wiring, mut switches) = (wiring.clone(), Vec::new());
    for cpu in context.plan.layout.selected.iter() {
        let mut cpu_group = CpuGroup::open(perf, None, cpu, &[context_switches]);
        // Where this is refused, so are the node's counters, whose states then say why.
        cpu_group.start(context.clock);
        wiring.events.extend(cpu_group.descriptor_of(0).map(|event| (cpu, 0, event)));
        switches.push(cpu_group);
    }
    Ok((perf.attach(&wiring)?, switches))
}

fn wire<G: Group>(plan: &Plan, groups: &OpenGroups<G>) -> (Wiring, Layout) {
    let (mut wiring, mut layout) = (Wiring::default(), Layout::default());
    let mut zone_of = HashMap::new();
    for cpu in plan.layout.selected.iter() {
        let l3 = plan.layout.topology.get(cpu).and_then(|thread| thread.l3);
        let per_cpu = plan.pmus.iter().filter(|pmu| pmu.domains.is_none());
        let pmus: Vec<bool> = per_cpu.map(|pmu| pmu.cpus.contains(cpu)).collect();
        let zone = *zone_of.entry((l3, pmus)).or_insert(layout.zones.len());
        if zone == layout.zones.len() {
            layout.zones.push(cpu);
        }
        wiring.zones.push((cpu, zone));
    }
    for (id, group) in groups.iter().filter(|(_, it)| it.cpu_groups.iter().any(CpuGroup::is_open)) {
        let mut counters: Vec<(usize, CounterId)> = Vec::new();
        for (member, Member { counter, .. }) in group.spec.members.iter().enumerate() {
            counters.extend(counter.filter(|id| plan.counters[*id].in_hook).map(|id| (member, id)));
        }
        if counters.is_empty() {
            continue;
        }
        let (first, clock) = (wiring.columns(), group.spec.clock());
        let members = clock.into_iter().chain(counters.iter().map(|(member, _)| *member));
        for (position, member) in (first..).zip(members) {
            for cpu_group in &group.cpu_groups {
                let event = cpu_group.descriptor_of(member);
                wiring.events.extend(event.map(|event| (cpu_group.cpu, position + 1, event)));
            }
        }
        for (position, &(_, counter)) in (first + usize::from(clock.is_some())..).zip(&counters) {
            let by_zone = vec![Reliability::NotThere; layout.zones.len()];
            layout.columns.push(Column { counter, position, clock: None, by_zone });
            layout.groups.push((id, clock.map(|_| first)));
        }
        wiring.groups.push(HookedGroup { has_clock: clock.is_some(), counters: counters.len() });
    }
    (wiring, layout)
}

/// The hook reads the node's counters, so what is wrong for a CPU is wrong for its workloads.
fn judge_zones(column: &mut Column, zones: &[(Cpu, usize)], plan: &Plan, counts: &Counts) {
    let counter = &plan.counters[column.counter];
    let pmu = &plan.pmus[counter.pmu];
    column.by_zone.fill(Reliability::NotThere);
    let mut zones = zones.iter();
    for (site, cpu) in pmu.sites().zip(pmu.cpus.iter()) {
        let Some(&(_, zone)) = zones.find(|(other, _)| *other == cpu) else { break };
        if !counts.has_reading(counter.slot(site)) {
            column.by_zone[zone] = Reliability::Unsound;
        } else if column.by_zone[zone] == Reliability::NotThere {
            column.by_zone[zone] = Reliability::Sound;
        }
    }
}
