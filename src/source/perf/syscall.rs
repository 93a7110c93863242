//! The one seam to `perf_event_open` and `bpf`.

use std::os::fd::RawFd;
use std::path::Path;
use std::time::Duration;

pub use rustix::io::Errno;

use crate::events::Encoding;
use crate::model::Cpu;
use crate::source::bpf::{Hook, Wiring};

pub trait Perf {
    type Group: Group;

    /// Opens a disabled group on one CPU. With a cgroup's folder, the group and its times run only
    /// while that cgroup does.
    fn open_in(
        &mut self,
        cgroup: Option<&Path>,
        cpu: Cpu,
        leader: &Encoding,
    ) -> Result<Self::Group, Errno>;

    /// Opens a disabled group that counts everything on one CPU.
    fn open(&mut self, cpu: Cpu, leader: &Encoding) -> Result<Self::Group, Errno> {
        self.open_in(None, cpu, leader)
    }

    /// Loads the program of the method `bpf` for these counters, or says why it cannot.
    fn attach(&mut self, wiring: &Wiring) -> Result<Box<dyn Hook>, String>;

    /// How many descriptors of dropped groups are still open.
    fn descriptors_closing(&self) -> usize {
        0
    }
}

/// Counters that run together or not at all. Dropping it closes them.
pub trait Group {
    /// Adds a member. Only before the first `enable` or `read`: later ones would read 0.
    fn add(&mut self, member: &Encoding) -> Result<(), Errno>;

    fn enable(&mut self) -> Result<(), Errno>;

    fn disable(&mut self) -> Result<(), Errno>;

    /// That of the leader, or of a later one of the members that it took.
    fn descriptor(&self, member: usize) -> RawFd;

    /// Overwrites `sample` with the totals since the group was opened.
    fn read(&mut self, sample: &mut Sample) -> Result<(), Errno>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub enabled: Duration,
    /// The part of `enabled` that the group spent on the PMU.
    pub running: Duration,
    /// The leader's count, then those of the members that the group still has.
    pub counts: Vec<u64>,
}
