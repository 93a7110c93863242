//! Joins the groups that count at the same times, since each call on a group interrupts its CPU.
//!
//! Only presets share a group. A user's set keeps its own, so that neither a mistake in it nor an
//! edit to it touches the others.

use typed_index_collections::{TiSlice, TiVec};

use super::{GroupSpec, Member, Plan, PmuPacking};
use crate::config::Multiplex;
use crate::events::Encoding;
use crate::model::{GroupId, PmuId};

/// The same turns with fewer groups. Those of a PMU for which `may_share` is false stay as they are.
pub fn share_groups(
    plan: &Plan,
    packings: &TiSlice<PmuId, PmuPacking>,
    may_share: impl Fn(PmuId) -> bool,
) -> TiVec<PmuId, PmuPacking> {
    let mut packings = packings.to_vec();
    if plan.multiplex == Multiplex::Always {
        return packings;
    }
    let mut in_software = Vec::new();
    for (id, pmu) in plan.pmus.iter_enumerated().filter(|(id, _)| may_share(*id)) {
        if pmu.is_core {
            packings[id] = share_turns(plan, &packings[id]);
        } else if pmu.name == "software" || pmu.name == "msr" {
            in_software.push(id);
        }
    }
    // The kernel lets one group mix these two, which take no counter and are on the same CPUs.
    // Their order in the plan follows from the user's sets, and must not change the group.
    in_software.sort_by_key(|pmu| plan.pmus[*pmu].name == "msr");
    let mut parts = Vec::new();
    for pmu in in_software {
        let groups = std::mem::take(&mut packings[pmu].groups);
        let (shared, own): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|it| can_share(it, plan));
        packings[pmu].groups = own.into();
        parts.extend(shared);
    }
    if let Some(first) = parts.first() {
        packings[first.pmu].groups.push(join(parts.iter().collect(), plan));
    }
    packings
}

/// A pause closes some groups and not others, and a workload's groups come and go with it.
fn can_share(group: &GroupSpec, plan: &Plan) -> bool {
    let set = &plan.sets[group.set];
    set.preset && !set.keeps_counting && !group.per_cgroup
}

/// The packer's trials have run all of a turn's counters as one group, so any part of it fits.
fn share_turns(plan: &Plan, packing: &PmuPacking) -> PmuPacking {
    let turns_of = packing.turns_of_groups();
    let mut joined: TiVec<GroupId, Vec<&GroupSpec>> = TiVec::new();
    let mut turns = vec![Vec::new(); packing.turns.len()];
    let mut open_to_others = Vec::new();
    for (group, own_turns) in packing.groups.iter().zip(&turns_of) {
        // One that is in no turn holds events that the kernel refuses. The always-on set stays
        // small, so that it still runs where another program leaves little room.
        let shares =
            can_share(group, plan) && !own_turns.is_empty() && !plan.sets[group.set].is_always_on;
        let likeness = (own_turns, measure_of_work(group));
        let partner = open_to_others.iter().find(|(other, _)| shares && *other == likeness);
        if let Some(&(_, partner)) = partner {
            let parts: &mut Vec<&GroupSpec> = &mut joined[partner];
            parts.push(group);
            continue;
        }
        let id: GroupId = joined.push_and_get_key(vec![group]);
        for turn in own_turns {
            turns[*turn].push(id);
        }
        if shares {
            open_to_others.push((likeness, id));
        }
    }
    let groups = joined.into_iter().map(|parts| join(parts, plan)).collect();
    PmuPacking { groups, turns, starved: packing.starved }
}

fn measure_of_work(group: &GroupSpec) -> Option<Encoding> {
    group.work.map(|position| group.members[position].encoding)
}

/// The parts have the same measure of work, and at most one of them has a leader that must lead.
fn join(mut parts: Vec<&GroupSpec>, plan: &Plan) -> GroupSpec {
    parts.sort_by_key(|part| part.counters().all(|id| plan.counters[id].leader.is_none()));
    let first = parts[0];
    if parts.len() == 1 {
        return first.clone();
    }
    let mut members: Vec<Member> = Vec::new();
    for member in parts.iter().flat_map(|part| &part.members) {
        // One measure of work and one clock serve all.
        if !members.contains(member) {
            members.push(*member);
        }
    }
    // They go last, so that neither comes to lead if the kernel refuses the first counters.
    members[1..].sort_by_key(|member| member.counter.is_none());
    let work = measure_of_work(first)
        .and_then(|work| members.iter().position(|member| member.encoding == work));
    GroupSpec { members, work, ..first.clone() }
}
