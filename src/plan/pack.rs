//! Packs one PMU's counters into groups and turns, given what is seen to fit.
//!
//! A counter in cgroup mode takes room beside the CPU-wide ones, but only that of the cgroups that
//! are running. So one copy of it stands for all workloads.

mod split;
mod work;

use std::collections::{BTreeMap, HashMap};

use typed_index_collections::{TiVec, ti_vec};

use super::{Counter, GroupSpec, Member, Plan, PmuPacking, hook};
use crate::config::Multiplex;
use crate::events::Encoding;
use crate::model::{CounterId, GroupId, PmuId, SetId};

/// The kernel refuses a group whose reading passes 16 KiB, which is 2,045 events.
const LARGEST_GROUP: usize = 2000;
/// How many earlier bins are tried before a new one is started. It keeps the trials linear.
const OPEN_BINS: usize = 6;

/// What a trial of one group showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trial {
    Ran,
    NeverRan,
    Refused,
}

/// A counter that takes room on the PMU: the node's own, or its copy for the cgroups.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    per_cgroup: bool,
    counter: CounterId,
}

/// Items that share a turn.
struct Bin {
    /// Positions in the list that was packed.
    parts: Vec<usize>,
    has_room_for_always_on: bool,
}

/// Packs the counters of `pmu` in the sets that the budget allows. `trial` is asked only about a
/// PMU that is multiplexed. `nesting` is how many workloads in cgroup mode can hold one task.
/// During a pause, only the sets that keep counting are packed.
pub fn pack(
    plan: &Plan,
    pmu: PmuId,
    nesting: usize,
    is_paused: bool,
    trial: impl FnMut(&[Member]) -> Trial,
) -> PmuPacking {
    let mut by_set: BTreeMap<(bool, SetId), Vec<Item>> = BTreeMap::new();
    for (id, counter) in plan.counters.iter_enumerated() {
        let is_handed_over = is_paused && !plan.sets[counter.set].keeps_counting;
        if counter.pmu != pmu || is_handed_over || plan.budget.left_out.contains(&counter.set) {
            continue;
        }
        let mut add = |per_cgroup| {
            by_set
                .entry((per_cgroup, counter.set))
                .or_default()
                .push(Item { per_cgroup, counter: id });
        };
        add(false);
        if counter.per_cgroup && nesting > 0 {
            add(true);
        }
    }
    let mut packer = Packer {
        plan,
        pmu,
        trial,
        copies: ti_vec![nesting; plan.sets.len()],
        seen: HashMap::new(),
        formulas: None,
        items: TiVec::new(),
        packing: PmuPacking::default(),
    };
    if plan.pmus[pmu].multiplexed {
        packer.pack_multiplexed(by_set.into_values().collect());
    } else {
        for items in by_set.values().flat_map(|items| items.chunks(LARGEST_GROUP)) {
            packer.add_group(items);
        }
    }
    for group in packer.packing.groups.iter_mut().filter(|group| !group.per_cgroup) {
        let mut counters = group.members.iter().filter_map(|member| member.counter);
        if counters.any(|counter| hook::needs_clock(&plan.counters[counter], plan)) {
            group.members.push(Member::clock());
        }
    }
    packer.packing
}

struct Packer<'p, T> {
    plan: &'p Plan,
    pmu: PmuId,
    trial: T,
    /// For each set, how many times room is left for its copies.
    copies: TiVec<SetId, usize>,
    seen: HashMap<Vec<Encoding>, Trial>,
    /// The counters that each set's formulas read together, once a set has to be split.
    formulas: Option<TiVec<SetId, Vec<Vec<CounterId>>>>,
    /// Those of each group.
    items: TiVec<GroupId, Vec<Item>>,
    packing: PmuPacking,
}

impl<'p, T: FnMut(&[Member]) -> Trial> Packer<'p, T> {
    fn pack_multiplexed(&mut self, mut sets: Vec<Vec<Item>>) {
        let mut always_on: Vec<Item> = Vec::new();
        let mut parts: Vec<Vec<Item>> = Vec::new();
        let (mut starved_parts, mut wide_sets) = (Vec::new(), Vec::new());
        sets.sort_by_key(|items| !self.should_stay_on(items[0]));
        for items in sets {
            let stays_on = self.should_stay_on(items[0]);
            self.limit_copies(&items);
            let (running, starved) = self.sift(items, &always_on);
            starved_parts.extend(self.split_until_they_open(starved));
            if let Some(set) = self.split_wide(&running, &always_on) {
                wide_sets.push(set);
                continue;
            }
            match self.split(running, &always_on) {
                mut whole if stays_on && whole.len() == 1 => always_on = whole.remove(0),
                split => parts.extend(split),
            }
        }
        let bins = match self.plan.multiplex {
            Multiplex::Auto => self.fill_bins(&parts, &always_on),
            Multiplex::Always => (0..parts.len())
                .map(|part| Bin { parts: vec![part], has_room_for_always_on: false })
                .collect(),
        };
        let always_on = (!always_on.is_empty()).then(|| self.add_group(&always_on));
        for bin in bins {
            let mut turn: Vec<GroupId> =
                bin.parts.iter().map(|part| self.add_group(&parts[*part])).collect();
            if bin.has_room_for_always_on {
                turn.extend(always_on);
            }
            self.packing.turns.push(turn);
        }
        for set in wide_sets {
            self.add_turns(set, always_on);
        }
        if let Some(always_on) = always_on
            && !self.packing.turns.iter().any(|turn| turn.contains(&always_on))
        {
            self.packing.turns.push(vec![always_on]);
        }
        if self.plan.pmus[self.pmu].is_core {
            self.add_measure_of_work(always_on);
        }
        // A group that cannot be placed holds up those behind it, so it waits in a turn of its own.
        for items in starved_parts {
            self.packing.starved += items.len();
            let turn = vec![self.add_group(&items)];
            self.packing.turns.push(turn);
        }
    }

    fn should_stay_on(&self, item: Item) -> bool {
        let set = &self.plan.sets[self.counter(item).set];
        self.plan.multiplex == Multiplex::Auto && set.is_always_on && !item.per_cgroup
    }

    /// Where there is no room for a ratio's operands in every nested cgroup, the kernel rotates them.
    fn limit_copies(&mut self, items: &[Item]) {
        let (set, pair) = (self.counter(items[0]).set, &items[..items.len().min(2)]);
        while pair[0].per_cgroup && self.copies[set] > 1 && !self.fits(&[pair]) {
            self.copies[set] -= 1;
        }
    }

    /// Sorts a set's counters into those that run and those that starve. Those that the kernel
    /// refuses get a group outside the turns, where opening it records why.
    fn sift(&mut self, items: Vec<Item>, always_on: &[Item]) -> (Vec<Item>, Vec<Item>) {
        if self.fits(&[always_on, &items]) {
            return (items, Vec::new());
        }
        let (mut running, mut starved, mut refused) = (Vec::new(), Vec::new(), Vec::new());
        for item in items {
            match self.try_together(&[item]) {
                Trial::Ran => running.push(item),
                Trial::NeverRan => starved.push(item),
                Trial::Refused => refused.push(item),
            }
        }
        if !refused.is_empty() {
            self.add_group(&refused);
        }
        (running, starved)
    }

    /// The kernel refuses the members that make a group larger than the whole PMU.
    fn split_until_they_open(&mut self, items: Vec<Item>) -> Vec<Vec<Item>> {
        let mut groups: Vec<Vec<Item>> = Vec::new();
        for item in items {
            if let Some(last) = groups.last_mut()
                && self.try_together(&[last, &[item][..]].concat()) != Trial::Refused
            {
                last.push(item);
            } else {
                groups.push(vec![item]);
            }
        }
        groups
    }

    /// First fit, largest first.
    fn fill_bins(&mut self, parts: &[Vec<Item>], always_on: &[Item]) -> Vec<Bin> {
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by_key(|part| std::cmp::Reverse(parts[*part].len()));
        let mut bins: Vec<Bin> = Vec::new();
        'parts: for part in order {
            let first_open = bins.len().saturating_sub(OPEN_BINS);
            for bin in &mut bins[first_open..] {
                let mut contents: Vec<&[Item]> =
                    bin.parts.iter().chain([&part]).map(|it| parts[*it].as_slice()).collect();
                if bin.has_room_for_always_on {
                    contents.push(always_on);
                }
                if self.fits(&contents) {
                    bin.parts.push(part);
                    continue 'parts;
                }
            }
            let has_room_for_always_on = self.fits(&[always_on, &parts[part]]);
            bins.push(Bin { parts: vec![part], has_room_for_always_on });
        }
        bins
    }

    /// Groups fit on the PMU together exactly if all their counters would as one group.
    fn fits(&mut self, groups: &[&[Item]]) -> bool {
        let items = groups.concat();
        // Each set's group has a leader of its own, and `slots` has only one counter.
        let mut leaders = items.iter().filter_map(|item| {
            let counter = self.counter(*item);
            Some((counter.leader?, counter.set, item.per_cgroup))
        });
        let one_leader = leaders.next().is_none_or(|first| leaders.all(|other| other == first));
        one_leader && self.try_together(&items) == Trial::Ran
    }

    fn try_together(&mut self, items: &[Item]) -> Trial {
        self.try_with(items, &[])
    }

    fn try_with(&mut self, items: &[Item], further: &[Member]) -> Trial {
        let mut with_copies = Vec::new();
        for &item in items {
            let copies = if item.per_cgroup { self.copies[self.counter(item).set] } else { 1 };
            with_copies.extend(std::iter::repeat_n(item, copies));
        }
        let members = [&self.members(&with_copies), further].concat();
        let key = members.iter().map(|member| member.encoding).collect();
        *self.seen.entry(key).or_insert_with(|| (self.trial)(&members))
    }

    fn members(&self, items: &[Item]) -> Vec<Member> {
        let mut items = items.to_vec();
        items.sort_unstable();
        let member = |item: &Item| Member {
            encoding: self.counter(*item).encoding,
            counter: Some(item.counter),
        };
        let mut members: Vec<Member> = items.iter().map(member).collect();
        if let Some(encoding) = items.iter().find_map(|item| self.counter(*item).leader) {
            let leader = match members.iter().position(|member| member.encoding == encoding) {
                Some(position) => members.remove(position),
                None => Member { encoding, counter: None },
            };
            members.insert(0, leader);
        }
        members
    }

    fn add_group(&mut self, items: &[Item]) -> GroupId {
        let (set, per_cgroup) = (self.counter(items[0]).set, items[0].per_cgroup);
        let group =
            GroupSpec { set, pmu: self.pmu, per_cgroup, members: self.members(items), work: None };
        self.items.push(items.to_vec());
        self.packing.groups.push_and_get_key(group)
    }

    fn counter(&self, item: Item) -> &'p Counter {
        &self.plan.counters[item.counter]
    }
}
