//! Adds the measure of work to the groups whose counts can be scaled by it.

use super::{GroupSpec, Item, Member, Packer, Trial};
use crate::config::Multiplex;
use crate::events::Encoding;
use crate::model::GroupId;

impl<T: FnMut(&[Member]) -> Trial> Packer<'_, T> {
    /// Gives it to the groups of each turn that has room for it. It never costs a further turn.
    pub(super) fn add_measure_of_work(&mut self, always_on: Option<GroupId>) {
        let Some(encoding) = self.plan.unhalted_clock.or_else(|| self.constant_cycles(always_on))
        else {
            return;
        };
        if self.packing.groups.len() >= self.plan.budget.spare_per_cpu {
            return;
        }
        let (work, turns) = (Member { encoding, counter: None }, self.packing.turns.clone());
        let takes_turns = turns.len() > 1 || self.plan.multiplex == Multiplex::Always;
        let takes_a_counter = Some(encoding) != self.plan.unhalted_clock;
        // A group without turns gets it too if the plan counts it anyway. It then shows what the
        // group has missed while the kernel kept it off the PMU.
        let is_counted_anyway = !takes_a_counter
            && self.plan.counters.iter().any(|counter| counter.encoding == encoding);
        let own_position =
            |spec: &GroupSpec| spec.members.iter().position(|it| it.encoding == encoding);
        let turns_of = self.packing.turns_of_groups();
        for turn in &turns {
            let (mut items, mut scaled) = (Vec::new(), Vec::new());
            for &group in turn {
                items.extend(&self.items[group]);
                // A sibling's work would count towards a core-wide event.
                let is_per_thread = |it: &Item| !it.per_cgroup && !self.counter(*it).core_wide;
                let own_turns = turns_of[group].len();
                let is_constant = !takes_turns || (turns.len() > 1 && own_turns == turns.len());
                // Room in this turn says nothing about the group's others.
                let may_overfill = takes_a_counter
                    && own_turns > 1
                    && own_position(&self.packing.groups[group]).is_none();
                if (is_counted_anyway || !is_constant)
                    && !may_overfill
                    && self.items[group].iter().all(is_per_thread)
                {
                    scaled.push(group);
                }
            }
            let groups = &self.packing.groups;
            let lacking = scaled.iter().filter(|it| own_position(&groups[**it]).is_none()).count();
            let has_room = lacking > 0 && self.try_with(&items, &vec![work; lacking]) == Trial::Ran;
            for group in scaled {
                let spec = &mut self.packing.groups[group];
                if has_room && own_position(spec).is_none() {
                    spec.members.push(work);
                }
                spec.work = own_position(spec);
            }
        }
    }

    /// The always-on group's cycles, if that group does count through every turn.
    fn constant_cycles(&self, always_on: Option<GroupId>) -> Option<Encoding> {
        let group =
            always_on.filter(|group| self.packing.turns.iter().all(|it| it.contains(group)))?;
        let mut counters = self.items[group].iter().map(|item| self.counter(*item));
        counters.find(|counter| counter.event == "cycles").map(|counter| counter.encoding)
    }
}
