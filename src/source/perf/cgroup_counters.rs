//! One cgroup's counters in perf's cgroup mode.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use typed_index_collections::{TiSlice, TiVec};

use super::cgroup_scaler::CgroupScaler;
use super::cpu_group::{CpuGroup, Increases};
use super::error::CounterError;
use super::group_status::GroupStatus;
use super::reading;
use super::{Group, Perf, plausibility};
use crate::events::Encoding;
use crate::host::Clock;
use crate::model::{CgroupGroupId, Cpu, CpuList, WorkloadCounts};
use crate::plan::{GroupSpec, Member, Plan};

/// `PERF_COUNT_SW_DUMMY` counts nothing and is always on, so its time is the cgroup's on that CPU.
fn clock_event() -> Member {
    Member { encoding: Encoding::dummy(), counter: None }
}

/// A group of which each cgroup has a copy.
pub struct CgroupGroup {
    pub spec: GroupSpec,
    pub cpus: CpuList,
    pub takes_turns: bool,
}

impl CgroupGroup {
    pub fn counts_like(&self, other: &CgroupGroup) -> bool {
        self.cpus == other.cpus && self.spec.encodings().eq(other.spec.encodings())
    }
}

pub struct CgroupCounters<G> {
    /// One for each selected CPU, or only the one that was refused.
    clocks: Vec<CpuGroup<G>>,
    /// For each group, one for each of its CPUs. Empty while the group has yet to be opened.
    pub groups: TiVec<CgroupGroupId, Vec<CpuGroup<G>>>,
    /// Where its groups take turns. `None` is everywhere.
    turn_cpus: Option<CpuList>,
    read_at: Duration,
    /// `None` if the last round gave nothing.
    pub counts: Option<Arc<WorkloadCounts>>,
}

impl<G: Group> CgroupCounters<G> {
    pub fn open(
        folder: &Path,
        cpus: &CpuList,
        groups: &TiSlice<CgroupGroupId, CgroupGroup>,
        perf: &mut impl Perf<Group = G>,
        clock: &dyn Clock,
    ) -> Self {
        let mut counters = CgroupCounters {
            clocks: Vec::new(),
            groups: groups.iter().map(|_| Vec::new()).collect(),
            turn_cpus: None,
            read_at: clock.now(),
            counts: None,
        };
        for cpu in cpus.iter() {
            let cpu_group = CpuGroup::open(perf, Some(folder), cpu, &[clock_event()]);
            if !cpu_group.is_open() {
                counters.clocks = vec![cpu_group];
                return counters;
            }
            counters.clocks.push(cpu_group);
        }
        counters.groups = groups.iter().map(|group| open_group(folder, group, perf)).collect();
        for cpu_group in &mut counters.clocks {
            cpu_group.start(clock);
        }
        for (cpu_groups, group) in counters.groups.iter_mut().zip(groups) {
            for cpu_group in cpu_groups.iter_mut().filter(|_| !group.takes_turns) {
                cpu_group.start(clock);
            }
        }
        counters.read_at = clock.now();
        counters
    }

    /// Goes over to other groups. Each that has a former id is kept, and the others are closed.
    pub fn rearrange(
        &mut self,
        groups: &TiSlice<CgroupGroupId, CgroupGroup>,
        former_ids: &TiSlice<CgroupGroupId, Option<CgroupGroupId>>,
        clock: &dyn Clock,
    ) {
        let mut former = std::mem::take(&mut self.groups);
        for (group, former_id) in groups.iter().zip(former_ids) {
            let mut kept = former_id.map(|id| std::mem::take(&mut former[id])).unwrap_or_default();
            for cpu_group in &mut kept {
                cpu_group.set_enabled(!group.takes_turns, clock);
            }
            self.groups.push(kept);
        }
    }

    pub fn has_all_groups(&self) -> bool {
        self.groups.iter().all(|cpu_groups| !cpu_groups.is_empty())
    }

    /// Opens the groups that it lacks. They are scaled up to its clocks in their first round.
    pub fn add_groups(
        &mut self,
        folder: &Path,
        groups: &TiSlice<CgroupGroupId, CgroupGroup>,
        perf: &mut impl Perf<Group = G>,
        clock: &dyn Clock,
    ) {
        for (cpu_groups, group) in self.groups.iter_mut().zip(groups) {
            if cpu_groups.is_empty() {
                *cpu_groups = open_group(folder, group, perf);
                for cpu_group in cpu_groups {
                    cpu_group.set_enabled(!group.takes_turns, clock);
                }
            }
        }
    }

    /// Limits its turns to the CPUs that it is `allowed`, and those on which it has just run anyway.
    /// Its clocks stay on everywhere, so time elsewhere is a missed turn and is not lost.
    pub fn limit_cpus(&mut self, allowed: Option<&CpuList>) {
        let ran = self.counts.iter().flat_map(|counts| &counts.ran);
        let visited = ran.filter(|(_, time)| !time.is_zero()).map(|(cpu, _)| *cpu);
        self.turn_cpus = allowed.map(|allowed| allowed.iter().chain(visited).collect());
    }

    pub fn takes_turns_on(&self, cpu: Cpu) -> bool {
        self.turn_cpus.as_ref().is_none_or(|turn_cpus| turn_cpus.contains(cpu))
    }

    fn cpu_groups(&self) -> impl Iterator<Item = &CpuGroup<G>> {
        self.clocks.iter().chain(self.groups.iter().flatten())
    }

    pub fn cpu_groups_mut(&mut self) -> impl Iterator<Item = &mut CpuGroup<G>> {
        self.clocks.iter_mut().chain(self.groups.iter_mut().flatten())
    }

    pub fn descriptors(&self) -> usize {
        self.cpu_groups().map(CpuGroup::descriptors).sum()
    }

    fn refused_clock(&self) -> Option<&CpuGroup<G>> {
        self.clocks.first().filter(|clock| !clock.is_open())
    }

    /// Whether opening it anew could help.
    pub fn needs_reopening(&self, retries_refusals: bool) -> bool {
        let may_open_now = |cpu_group: &CpuGroup<G>| {
            let mut errors =
                cpu_group.refused.iter().map(|(_, errno)| CounterError::Refused(*errno));
            retries_refusals && errors.any(|error| !error.is_unsupported())
        };
        self.refused_clock().is_some()
            || self.cpu_groups().any(|it| it.broken().is_some() || may_open_now(it))
    }

    pub fn read(
        &mut self,
        plan: &Plan,
        cpus: &CpuList,
        groups: &TiSlice<CgroupGroupId, CgroupGroup>,
        round: Duration,
        increases: &mut Increases,
        clock: &dyn Clock,
    ) {
        let mut shared = self.counts.take().unwrap_or_default();
        let counts = Arc::make_mut(&mut shared);
        let window = clock.now() - std::mem::replace(&mut self.read_at, clock.now());
        counts.ran.clear();
        for cpu_group in &mut self.clocks {
            let Some(Ok(delta)) = cpu_group.read_delta(increases, clock) else { return };
            counts.ran.push((cpu_group.cpu, delta.enabled));
        }
        (counts.skew, counts.coverage) = (reading::skew(round, window), None);
        counts.counters.clear();
        counts.counters.resize(plan.counters.len(), f64::NAN);
        for (cpu_groups, group) in self.groups.iter_mut().zip(groups) {
            if !cpu_groups.is_empty() {
                read_group(cpu_groups, &group.spec, plan, cpus, counts, increases, clock);
            }
        }
        self.counts = Some(shared);
    }

    /// Adds what is wrong with its clocks, and with its copy of one group, to that group's status.
    pub fn note_errors(&self, group: CgroupGroupId, spec: &GroupSpec, status: &mut GroupStatus) {
        let first = spec.members.iter().find_map(|member| member.counter);
        for cpu_group in self.clocks.iter().chain(&self.groups[group]) {
            if let Some(error) = cpu_group.broken() {
                status.note(first, error, cpu_group.cpu);
            }
        }
        for cpu_group in &self.groups[group] {
            status.note_refusals(spec, cpu_group);
        }
        if let Some(clock) = self.refused_clock() {
            status.note(first, CounterError::NoCgroupMode(clock.refused[0].1), clock.cpu);
        }
    }
}

fn open_group<P: Perf>(
    folder: &Path,
    group: &CgroupGroup,
    perf: &mut P,
) -> Vec<CpuGroup<P::Group>> {
    let open = |cpu| CpuGroup::open(perf, Some(folder), cpu, &group.spec.members);
    group.cpus.iter().map(open).collect()
}

/// A counter gets a value only if it is open and sound on every CPU.
fn read_group<G: Group>(
    cpu_groups: &mut [CpuGroup<G>],
    spec: &GroupSpec,
    plan: &Plan,
    clock_cpus: &CpuList,
    counts: &mut WorkloadCounts,
    increases: &mut Increases,
    clock: &dyn Clock,
) {
    let counters = spec.members.iter().filter_map(|member| member.counter);
    for counter in counters.clone() {
        counts.counters[counter] = 0.0;
    }
    let (mut scaler, mut is_sound) = (CgroupScaler::default(), true);
    for cpu_group in cpu_groups {
        for (position, _) in &cpu_group.refused {
            if let Some(counter) = spec.members[*position].counter {
                counts.counters[counter] = f64::NAN;
            }
        }
        let ran = clock_cpus.position(cpu_group.cpu).map(|site| counts.ran[site].1);
        if ran == Some(Duration::ZERO) {
            is_sound &= cpu_group.pass_over();
            continue;
        }
        let (Some(Ok(delta)), Some(ran)) = (cpu_group.read_delta(increases, clock), ran) else {
            is_sound = false;
            continue;
        };
        let factor = scaler.add(delta, ran, plan.pmus[spec.pmu].multiplexed);
        let mut has_jumped = false;
        for (position, increase) in cpu_group.members(increases) {
            if let Some(counter) = spec.members[position].counter {
                counts.counters[counter] += increase as f64 * factor;
                let count = increase as f64 * plan.counters[counter].scale;
                let most = plan.plausibility.limits[counter].most_per_second;
                has_jumped |= plausibility::is_a_jump(count, delta.running, most);
            }
        }
        if has_jumped {
            cpu_group.set_broken(CounterError::Jumped);
            is_sound = false;
        }
    }
    let factor = scaler.factor().filter(|_| is_sound).unwrap_or(f64::NAN);
    for counter in counters {
        counts.counters[counter] *= factor * plan.counters[counter].scale;
    }
    counts.coverage = counts.coverage.into_iter().chain(scaler.coverage()).reduce(f64::min);
}
