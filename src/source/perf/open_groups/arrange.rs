//! Opens and closes groups until they are those that are wanted, and lays out their turns.

use std::collections::{HashMap, VecDeque};

use typed_index_collections::{TiSlice, TiVec, ti_vec};

use super::OpenGroups;
use crate::events::Encoding;
use crate::host::Clock;
use crate::model::{Cpu, GroupId, PmuId};
use crate::plan::{GroupSpec, MultiplexPlan, Plan, PmuPacking};
use crate::source::perf::cgroup_counters::CgroupGroup;
use crate::source::perf::cpu_group::CpuGroup;
use crate::source::perf::error::CounterError;
use crate::source::perf::open_group::{Identity, OpenGroup, Part};
use crate::source::perf::{Group, Perf};

impl<G: Group> OpenGroups<G> {
    /// The PMUs of each shared group of which the kernel has refused a member.
    pub fn pmus_that_refuse_sharing(&self) -> Vec<PmuId> {
        let mut pmus = Vec::new();
        for OpenGroup { parts, cpu_groups, .. } in &self.groups {
            let mut refused = cpu_groups.iter().flat_map(|it| &it.refused);
            if parts.len() > 1
                && refused.any(|(_, errno)| CounterError::Refused(*errno).may_come_from_sharing())
            {
                pmus.extend(parts.iter().map(|part| part.pmu));
            }
        }
        pmus
    }

    /// Opens the groups of `packings`, right after a read. Those that are open and sound stay.
    pub fn arrange(
        &mut self,
        plan: &Plan,
        packings: &TiSlice<PmuId, PmuPacking>,
        perf: &mut impl Perf<Group = G>,
        clock: &dyn Clock,
    ) {
        let mut retired = self.keep_sound_groups(plan, packings, perf);
        for cpu_group in &mut retired {
            cpu_group.set_enabled(false, clock);
        }
        let specs = self.groups.iter().map(|group| &group.spec);
        self.cgroups.close_groups_unlike(specs.filter(|spec| spec.per_cgroup));
        // Closing the last descriptor of a tracepoint is slow, so where there is room the old
        // groups stay until the new ones hold theirs.
        let wanted: usize = self.groups.iter().map(OpenGroup::descriptors_wanted).sum();
        let others = self.cgroups.descriptors() + perf.descriptors_closing();
        if wanted + descriptors(&retired) + others > plan.budget.descriptors {
            retired.clear();
        }
        let in_use: usize = self.groups.iter().map(|group| descriptors(&group.cpu_groups)).sum();
        let mut free = plan.budget.descriptors.saturating_sub(in_use + perf.descriptors_closing());
        for group in self.groups.iter_mut().filter(|group| !group.spec.per_cgroup) {
            let cpus = &plan.pmus[group.spec.pmu].cpus;
            self.openings += u64::from(group.open_missing(cpus, &mut free, perf));
        }
        self.arrangements += 1;
        let takes_turns = self.arrange_turns(plan, packings, clock);
        // Cycles of its own would take a counter that the packing has not left.
        let uncounted =
            self.find_whole_work(&takes_turns).filter(|it| Some(*it) == plan.unhalted_clock);
        self.work_counters.arrange(uncounted, &plan.layout.selected, perf, clock);
    }

    /// Gives each group that is scaled by work a counter that never takes turns and counts the same.
    /// Returns the measure of work for which there is none.
    fn find_whole_work(&mut self, takes_turns: &TiSlice<GroupId, bool>) -> Option<Encoding> {
        let mut constant = HashMap::new();
        for (id, OpenGroup { spec, .. }) in self.groups.iter_enumerated() {
            if !takes_turns[id] && !spec.per_cgroup && spec.work.is_none() {
                constant
                    .extend(spec.members.iter().map(|member| (member.encoding, member.counter)));
            }
        }
        let mut uncounted = None;
        for group in &mut self.groups {
            let Some(position) = group.spec.work else { continue };
            let encoding = group.spec.members[position].encoding;
            group.whole_work = constant.get(&encoding).copied().flatten();
            if group.whole_work.is_none() {
                uncounted = Some(encoding);
            }
        }
        uncounted
    }

    /// Lists the groups of `packings` with what is open of each, and returns what is left over.
    fn keep_sound_groups(
        &mut self,
        plan: &Plan,
        packings: &TiSlice<PmuId, PmuPacking>,
        perf: &mut impl Perf<Group = G>,
    ) -> Vec<CpuGroup<G>> {
        let mut old: HashMap<Identity, VecDeque<Vec<CpuGroup<G>>>> = HashMap::new();
        for group in self.groups.drain(..) {
            old.entry(group.identity).or_default().push_back(group.cpu_groups);
        }
        let mut retired = Vec::new();
        for spec in packings.iter().flat_map(|packing| &packing.groups) {
            let (identity, cpus) = (Identity::of(plan, spec), &plan.pmus[spec.pmu].cpus);
            let mut cpu_groups =
                old.get_mut(&identity).and_then(VecDeque::pop_front).unwrap_or_default();
            let is_mendable = would_now_open(&cpu_groups, spec, perf);
            retired.extend(cpu_groups.extract_if(.., |cpu_group| {
                !cpus.contains(cpu_group.cpu)
                    || cpu_group.broken().is_some()
                    || cpu_group.needs_replacing
                    || (is_mendable && !cpu_group.refused.is_empty())
            }));
            let (spec, sites) = (spec.clone(), cpus.len());
            let parts = Part::all_of(plan, &spec);
            self.groups.push(OpenGroup {
                statuses: 0..0,
                parts,
                keeps_counting: plan.sets[spec.set].keeps_counting && !spec.per_cgroup,
                spec,
                identity,
                cpu_groups,
                cgroup_group: None,
                sites,
                whole_work: None,
            });
        }
        retired.extend(old.into_values().flatten().flatten());
        retired
    }

    /// Enables the groups that count all the time, and leaves the others to their turns.
    /// Returns which those are.
    fn arrange_turns(
        &mut self,
        plan: &Plan,
        packings: &TiSlice<PmuId, PmuPacking>,
        clock: &dyn Clock,
    ) -> TiVec<GroupId, bool> {
        let is_open = |group: GroupId| {
            let OpenGroup { spec, cpu_groups, .. } = &self.groups[group];
            spec.per_cgroup || cpu_groups.iter().any(CpuGroup::is_open)
        };
        let multiplex_plan = MultiplexPlan::new(packings, plan, is_open);
        let takes_turns = multiplex_plan.takes_turns();
        let mut cgroup_groups = TiVec::new();
        for (id, group) in self.groups.iter_mut_enumerated() {
            if group.spec.per_cgroup {
                group.cgroup_group = Some(cgroup_groups.push_and_get_key(CgroupGroup {
                    spec: group.spec.clone(),
                    cpus: plan.pmus[group.spec.pmu].cpus.clone(),
                    takes_turns: takes_turns[id],
                }));
            }
        }
        self.cgroups.arrange(cgroup_groups, &plan.layout.selected, clock);
        // Disabling comes first, to make room.
        for enabled in [false, true] {
            for (id, group) in self.groups.iter_mut_enumerated() {
                if takes_turns[id] != enabled {
                    for cpu_group in &mut group.cpu_groups {
                        cpu_group.set_enabled(enabled, clock);
                    }
                }
            }
        }
        self.current_turns = ti_vec![None; multiplex_plan.rotations.len()];
        self.rotations = multiplex_plan.rotations;
        takes_turns
    }

    /// Whether the kernel now takes a counter that it refused on this PMU.
    pub fn is_mendable(&self, pmu: PmuId, perf: &mut impl Perf<Group = G>) -> bool {
        let mut groups = self.groups.iter().filter(|group| group.spec.pmu == pmu);
        groups.any(|group| would_now_open(&group.cpu_groups, &group.spec, perf))
    }
}

fn descriptors<G: Group>(cpu_groups: &[CpuGroup<G>]) -> usize {
    cpu_groups.iter().map(CpuGroup::descriptors).sum()
}

/// Whether the kernel now takes a member that it refused. Each is tried on one CPU only, because
/// a lasting refusal would otherwise cost thousands of calls on a large machine.
fn would_now_open<G: Group>(
    cpu_groups: &[CpuGroup<G>],
    spec: &GroupSpec,
    perf: &mut impl Perf<Group = G>,
) -> bool {
    let mut refused_on: HashMap<usize, Cpu> = HashMap::new();
    for cpu_group in cpu_groups {
        refused_on.extend(cpu_group.refused.iter().map(|(position, _)| (*position, cpu_group.cpu)));
    }
    refused_on.retain(|position, _| !spec.members[*position].is_clock());
    refused_on
        .into_iter()
        .any(|(position, cpu)| perf.open(cpu, &spec.members[position].encoding).is_ok())
}
