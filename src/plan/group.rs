//! Counters in the groups in which they are opened, and the turns of those groups.

use typed_index_collections::{TiVec, ti_vec};

use crate::events::Encoding;
use crate::model::{CounterId, GroupId, PmuId, SetId};

/// Counters that are opened as one group on each CPU of their PMU.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupSpec {
    /// The set and the PMU of its leader. A [shared](super::share_groups) group has others too.
    pub set: SetId,
    pub pmu: PmuId,
    /// It is opened for each workload in cgroup mode, and not for the CPUs.
    pub per_cgroup: bool,
    /// The leader is first.
    pub members: Vec<Member>,
    /// The position of the member by which the others are scaled, if they are scaled by work.
    pub work: Option<usize>,
}

impl GroupSpec {
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> {
        self.members.iter().map(|member| member.encoding)
    }

    pub fn counters(&self) -> impl Iterator<Item = CounterId> + Clone {
        self.members.iter().filter_map(|member| member.counter)
    }

    /// The position of the member that tells the method `bpf` for how long the group has counted.
    pub fn clock(&self) -> Option<usize> {
        self.members.iter().position(Member::is_clock)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub encoding: Encoding,
    /// `None` for a leader that only the kernel asks for, and for the measure of work and the clock.
    pub counter: Option<CounterId>,
}

impl Member {
    /// `cpu-clock` can join any group, and takes no counter.
    pub(super) fn clock() -> Member {
        Member { encoding: Encoding::cpu_clock(), counter: None }
    }

    pub fn is_clock(&self) -> bool {
        *self == Member::clock()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PmuPacking {
    pub groups: TiVec<GroupId, GroupSpec>,
    /// The groups that count together. A group that is in none is never turned off.
    pub turns: Vec<Vec<GroupId>>,
    /// How many counters did not run even alone.
    pub starved: usize,
}

impl PmuPacking {
    /// For each group, the positions of its turns.
    pub(super) fn turns_of_groups(&self) -> TiVec<GroupId, Vec<usize>> {
        let mut turns_of = ti_vec![Vec::new(); self.groups.len()];
        for (turn, groups) in self.turns.iter().enumerate() {
            for group in groups {
                turns_of[*group].push(turn);
            }
        }
        turns_of
    }
}
