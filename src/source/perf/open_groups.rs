//! All open groups: switching their turns, and reading them.

mod arrange;

use std::time::Duration;

use typed_index_collections::{TiSlice, TiVec};

use super::Group;
use super::cpu_group::Increases;
use super::error::CounterError;
use super::group_status::GroupStatus;
use super::open_cgroups::OpenCgroups;
use super::open_group::{OpenGroup, ReadContext};
use super::plausibility::Implausible;
use super::work::WorkCounters;
use crate::events::TYPE_TRACEPOINT;
use crate::host::Clock;
use crate::model::{Counts, Cpu, GroupId, RotationId, TurnId};
use crate::plan::{Plan, Rotation};

pub struct OpenGroups<G> {
    groups: TiVec<GroupId, OpenGroup<G>>,
    rotations: TiVec<RotationId, Rotation>,
    current_turns: TiVec<RotationId, Option<TurnId>>,
    /// The groups to disable and enable at one switch. It is kept for its allocation.
    changes: Vec<(GroupId, bool)>,
    /// One for each part of each group, as of the last read.
    statuses: Vec<GroupStatus>,
    increases: Increases,
    work_counters: WorkCounters<G>,
    pub cgroups: OpenCgroups<G>,
    /// How often it has been arranged, and how many of the node's groups that has opened.
    pub arrangements: u64,
    pub openings: u64,
}

impl<G> Default for OpenGroups<G> {
    fn default() -> Self {
        OpenGroups {
            groups: TiVec::new(),
            rotations: TiVec::new(),
            current_turns: TiVec::new(),
            changes: Vec::new(),
            statuses: Vec::new(),
            increases: Increases::default(),
            work_counters: WorkCounters::default(),
            cgroups: OpenCgroups::default(),
            arrangements: 0,
            openings: 0,
        }
    }
}

impl<G: Group> OpenGroups<G> {
    pub fn rotations(&self) -> &TiSlice<RotationId, Rotation> {
        &self.rotations
    }

    pub fn iter(&self) -> impl Iterator<Item = (GroupId, &OpenGroup<G>)> {
        self.groups.iter_enumerated()
    }

    pub fn statuses(&self) -> &[GroupStatus] {
        &self.statuses
    }

    /// Right after a read. All of a group's parts have the same.
    pub fn coverage(&self, group: GroupId) -> Option<f64> {
        self.statuses[self.groups[group].statuses.start].coverage
    }

    /// Runs `trial` with none of our own groups on this PMU and CPU.
    pub fn with_disabled<T>(
        &mut self,
        pmu: &str,
        cpu: Cpu,
        clock: &dyn Clock,
        trial: impl FnOnce() -> T,
    ) -> T {
        let (mut stopped, mut cgroup_groups) = (Vec::new(), Vec::new());
        for group in self.groups.iter_mut().filter(|group| group.identity.pmu == pmu) {
            stopped.extend(&mut group.cpu_groups);
            cgroup_groups.extend(group.cgroup_group);
        }
        stopped.extend(self.cgroups.copies_of(&cgroup_groups));
        stopped.retain(|cpu_group| cpu_group.cpu == cpu && cpu_group.is_enabled());
        for cpu_group in &mut stopped {
            cpu_group.set_enabled(false, clock);
        }
        let outcome = trial();
        for cpu_group in &mut stopped {
            cpu_group.set_enabled(true, clock);
        }
        outcome
    }

    /// Disables the groups for a pause. No turn is taken until the next `arrange`.
    pub fn stop(&mut self, clock: &dyn Clock) {
        let stopping = self.groups.iter_mut().filter(|group| !group.keeps_counting);
        for cpu_group in stopping.flat_map(|group| &mut group.cpu_groups) {
            cpu_group.stop(clock);
        }
        self.work_counters.stop(clock);
        self.cgroups.stop(clock);
        self.rotations.clear();
    }

    /// Closes the groups after `stop`. Tracepoints stay: they hold no counter, and close slowly.
    pub fn close(&mut self) {
        self.groups.retain(|group| {
            group.keeps_counting || group.identity.encodings[0].type_id == TYPE_TRACEPOINT
        });
        self.work_counters = WorkCounters::default();
        self.cgroups.close();
    }

    pub fn turn_to(&mut self, rotation: RotationId, turn: Option<TurnId>, clock: &dyn Clock) {
        let turns = &self.rotations[rotation].turns;
        let groups_of = |turn: Option<TurnId>| turn.map_or(&[][..], |turn| &turns[turn]);
        let (ending, starting) = (groups_of(self.current_turns[rotation]), groups_of(turn));
        let stopping = ending.iter().filter(|group| starting.binary_search(group).is_err());
        self.changes.clear();
        self.changes.extend(stopping.map(|group| (*group, false)));
        self.changes.extend(starting.iter().map(|group| (*group, true)));
        let sites = self.changes.iter().map(|(group, _)| self.groups[*group].sites).max();
        // CPU by CPU, so that none goes uncounted while all the others are switched.
        for site in 0..sites.unwrap_or(0) {
            for &(group, enabled) in &self.changes {
                let OpenGroup { cpu_groups, cgroup_group, .. } = &mut self.groups[group];
                if let Some(cgroup_group) = *cgroup_group {
                    self.cgroups.switch(cgroup_group, site.into(), enabled, clock);
                } else if let Some(cpu_group) = cpu_groups.get_mut(site) {
                    cpu_group.set_enabled(enabled, clock);
                }
            }
        }
        self.current_turns[rotation] = turn;
    }

    /// Reads each group once, and fills the slots of `counts` that have a reading.
    pub fn read(&mut self, plan: &Plan, round: Duration, counts: &mut Counts, clock: &dyn Clock) {
        self.read_some(true, plan, round, counts, clock);
    }

    /// Drops what has been counted so far. After a pause, that of the kept groups is still wanted.
    pub fn start(&mut self, ends_a_pause: bool, plan: &Plan, clock: &dyn Clock) {
        self.read_some(!ends_a_pause, plan, Duration::ZERO, &mut Counts::default(), clock);
    }

    fn read_some(
        &mut self,
        with_kept: bool,
        plan: &Plan,
        round: Duration,
        counts: &mut Counts,
        clock: &dyn Clock,
    ) {
        counts.begin(plan.slots());
        self.statuses.clear();
        for group in &mut self.groups {
            let first = self.statuses.len();
            self.statuses.extend(group.parts.iter().map(|it| GroupStatus::new(it.set, it.pmu)));
            group.statuses = first..self.statuses.len();
        }
        self.work_counters.read(round, &mut self.increases, clock);
        let context = ReadContext { plan, round, work_counters: &self.work_counters, clock };
        // Those that are scaled by work come last, since they need the count of the whole.
        for is_scaled_by_work in [false, true] {
            for group in &mut self.groups {
                if group.spec.work.is_some() == is_scaled_by_work
                    && (with_kept || !group.keeps_counting)
                {
                    let statuses = &mut self.statuses[group.statuses.clone()];
                    group.read(&context, counts, &mut self.increases, statuses);
                }
            }
        }
        // In cgroup mode, a counter that the kernel has stopped looks like an idle cgroup's.
        let mut errors = self.statuses.iter().flat_map(|status| &status.errors);
        if errors.any(|failure| failure.error == CounterError::Lost) {
            self.cgroups.close();
        }
        self.cgroups.read(plan, round, counts, &mut self.increases, clock);
    }

    /// Notes counts that have been taken back. Their groups are replaced at the next `arrange`.
    pub fn distrust(&mut self, found: &[Implausible], plan: &Plan, counts: &Counts) {
        for group in &mut self.groups {
            for (part, status) in group.parts.iter().zip(&mut self.statuses[group.statuses.clone()])
            {
                let mut is_affected = false;
                for &Implausible { counter, site, error } in found {
                    if !part.counters.contains(&counter) {
                        continue;
                    }
                    if group.spec.per_cgroup {
                        // A jump is one counter's. What stands still does so for the cgroups too.
                        if error != CounterError::Jumped {
                            self.cgroups.withhold(counter);
                        }
                        continue;
                    }
                    is_affected = true;
                    let sites = site.map(usize::from).map_or(0..group.sites, |site| site..site + 1);
                    for cpu_group in &mut group.cpu_groups[sites] {
                        cpu_group.needs_replacing |= error != CounterError::Unproven;
                        status.note(Some(counter), error, cpu_group.cpu);
                    }
                }
                if is_affected {
                    let mut slots =
                        part.counters.iter().flat_map(|counter| plan.slots_of(*counter));
                    status.has_readings = slots.any(|slot| counts.has_reading(slot));
                }
            }
        }
    }

    /// Whether a counter has come so near the end of its range that it has to be opened anew.
    pub fn is_filling_up(&self) -> bool {
        self.statuses.iter().any(|status| status.is_filling_up)
    }
}
