//! The method `bpf`: a program in the kernel, the *hook*, shares out the CPUs' own counters among
//! cgroups. It borrows the counters of the perf source, which therefore drives it.

mod assembler;
mod attribution;
mod linux;
mod owners;
mod program;
mod syscall;

use std::os::fd::RawFd;

pub use attribution::{Attribution, Column, Meaning, Owed, Reliability};
pub use linux::{LinuxHook, try_out};
use rustix::io::Errno;

use crate::model::Cpu;

/// A row has the ids of its cgroup and those above it, from the root down. Cgroups that lie deeper
/// share the row of the one above them.
pub const LEVELS: usize = crate::model::limits::CGROUP_LEVELS;
/// The ids, and the nanoseconds for which the cgroup ran. A word for each column follows.
pub const ROW_HEADER: usize = LEVELS + 1;

/// Dropping it detaches the program, and lets go of the counters.
pub trait Hook: Send {
    /// Ends a round on every CPU, and replaces `rows` with that round's.
    fn take_rows(&mut self, rows: &mut Rows) -> Result<(), Errno>;
}

/// What a hook reads, and where.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wiring {
    pub groups: Vec<HookedGroup>,
    /// The CPUs to count, in order, each with its *zone*. The CPUs of a zone have the same L3 cache
    /// and the same PMUs, and share their rows. So no row moves between caches.
    pub zones: Vec<(Cpu, usize)>,
    /// Position 0 is a CPU's count of context switches, and the columns follow.
    pub events: Vec<(Cpu, usize, RawFd)>,
    /// How many rows a round can have.
    pub capacity: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HookedGroup {
    /// Its first column is the time for which it was counting.
    pub has_clock: bool,
    pub counters: usize,
}

impl HookedGroup {
    pub fn columns(&self) -> usize {
        usize::from(self.has_clock) + self.counters
    }
}

impl Wiring {
    pub fn columns(&self) -> usize {
        self.groups.iter().map(HookedGroup::columns).sum()
    }

    /// How many pairs of cgroups can preempt each other in a round.
    pub fn pair_capacity(&self) -> usize {
        2 * self.capacity
    }
}

/// One round as the hook saw it. Only cgroups that ran have rows.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// Each row's cgroup and zone.
    pub keys: Vec<[u64; 2]>,
    /// The rows, one after the other.
    pub words: Vec<u64>,
    pub row_words: usize,
    /// The cgroup that lost a CPU and the one that took it, and how often each pair did.
    pub pairs: Vec<[u64; 2]>,
    pub preemptions: Vec<u64>,
    pub sees_preemptions: bool,
    /// Some cgroup found no room for its row.
    pub is_incomplete: bool,
    pub were_pairs_full: bool,
    /// A CPU was offline, and may come back out of step with the others.
    pub lacks_cpus: bool,
    pub missed_switches: u64,
}

impl Rows {
    /// Keeps the allocations.
    pub fn clear(&mut self, row_words: usize) {
        let Rows { mut keys, mut words, mut pairs, mut preemptions, .. } = std::mem::take(self);
        keys.clear();
        words.clear();
        pairs.clear();
        preemptions.clear();
        *self = Rows { keys, words, row_words, pairs, preemptions, ..Rows::default() };
    }

    fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.keys.iter().enumerate().map(|(position, &[cgroup, zone])| {
            let words = &self.words[position * self.row_words..][..self.row_words];
            let (ancestors, counts) = words.split_at(LEVELS);
            let depth = ancestors.iter().take_while(|id| **id != 0).count();
            Row { cgroup, zone: zone as usize, ancestors: &ancestors[..depth], counts }
        })
    }
}

#[derive(Clone, Copy)]
struct Row<'a> {
    cgroup: u64,
    zone: usize,
    /// From the root down to the cgroup itself.
    ancestors: &'a [u64],
    /// The time, and then the columns.
    counts: &'a [u64],
}
