//! One group on one CPU.

use std::os::fd::RawFd;
use std::path::Path;
use std::time::Duration;

use super::error::CounterError;
use super::reading;
use super::reading::{EnabledTime, Scaling, TimeDelta};
use super::work::WorkBalance;
use super::{Errno, Group, Perf, Sample};
use crate::host::Clock;
use crate::model::Cpu;
use crate::plan::Member;

/// How far a group's members rose up to its last good read. One serves all groups in turn, since
/// cgroup mode has tens of thousands.
#[derive(Default)]
pub struct Increases(Sample);

pub struct CpuGroup<G> {
    pub cpu: Cpu,
    /// The members that the kernel refused, by their position in the group's spec.
    pub refused: Vec<(usize, Errno)>,
    /// A member's count is in doubt, or near its end. The group counts on until it is replaced.
    pub needs_replacing: bool,
    /// In its last round, the kernel gave part of its time to other groups.
    pub was_kept_off: bool,
    pub work_balance: WorkBalance,
    group: Option<G>,
    /// Set for good: a broken group is replaced, not repaired.
    broken: Option<CounterError>,
    latest: Sample,
    enabled_since: Option<Duration>,
    enabled_this_round: Duration,
    enabled_throughout: bool,
    /// A pause has cut its round short.
    is_stopped: bool,
}

impl<G: Group> CpuGroup<G> {
    /// Opens as many of the members as the kernel takes, disabled.
    pub fn open(
        perf: &mut impl Perf<Group = G>,
        cgroup: Option<&Path>,
        cpu: Cpu,
        members: &[Member],
    ) -> Self {
        let (mut group, mut refused) = (None::<G>, Vec::new());
        for (position, member) in members.iter().enumerate() {
            let outcome = match &mut group {
                Some(group) => group.add(&member.encoding),
                // Alone it would make the group seem open, and take turns from the others.
                None if member.is_clock() => Err(Errno::NOENT),
                None => {
                    perf.open_in(cgroup, cpu, &member.encoding).map(|opened| group = Some(opened))
                }
            };
            refused.extend(outcome.err().map(|errno| (position, errno)));
        }
        CpuGroup::new(cpu, group, refused)
    }

    /// Stands in for a group that has to wait for descriptors, and is retried like a refused one.
    pub fn put_off(cpu: Cpu, members: &[Member]) -> Self {
        CpuGroup::new(
            cpu,
            None,
            (0..members.len()).map(|position| (position, Errno::MFILE)).collect(),
        )
    }

    fn new(cpu: Cpu, mut group: Option<G>, refused: Vec<(usize, Errno)>) -> Self {
        let mut latest = Sample::default();
        let baseline = group.as_mut().map_or(Ok(()), |group| group.read(&mut latest));
        CpuGroup {
            cpu,
            refused,
            needs_replacing: false,
            was_kept_off: false,
            work_balance: WorkBalance::default(),
            group,
            broken: baseline.err().map(CounterError::Broken),
            latest,
            enabled_since: None,
            enabled_this_round: Duration::ZERO,
            enabled_throughout: false,
            is_stopped: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.group.is_some()
    }

    pub fn broken(&self) -> Option<CounterError> {
        self.broken
    }

    pub fn set_broken(&mut self, error: CounterError) {
        self.broken = Some(error);
    }

    /// The most that any member has counted since it was opened.
    pub fn highest_count(&self) -> u64 {
        self.latest.counts.iter().copied().max().unwrap_or(0)
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled_since.is_some()
    }

    pub fn descriptors(&self) -> usize {
        self.latest.counts.len()
    }

    /// `None` if the member at that position in the spec is not open.
    pub fn descriptor_of(&self, position: usize) -> Option<RawFd> {
        let earlier = self.refused.iter().filter(|(refused, _)| *refused < position).count();
        let is_refused = self.refused.iter().any(|(refused, _)| *refused == position);
        Some(self.group.as_ref().filter(|_| !is_refused)?.descriptor(position - earlier))
    }

    /// Calls the kernel only if that changes something.
    pub fn set_enabled(&mut self, enabled: bool, clock: &dyn Clock) {
        let Some(group) = self.group.as_mut().filter(|_| enabled != self.enabled_since.is_some())
        else {
            return;
        };
        // The times are taken inside the calls, so that their sum is a lower bound.
        let outcome = match self.enabled_since.take() {
            Some(since) => {
                self.enabled_this_round += clock.now() - since;
                group.disable()
            }
            None => group.enable().map(|()| self.enabled_since = Some(clock.now())),
        };
        self.enabled_throughout = false;
        self.broken = self.broken.or(outcome.err().map(CounterError::Broken));
    }

    /// Enables a group that has just been opened, and whose first round starts with that.
    pub fn start(&mut self, clock: &dyn Clock) {
        self.set_enabled(true, clock);
        self.enabled_throughout = true;
    }

    /// Disables it for a pause. Its round ends with that, so it has missed none of it.
    pub fn stop(&mut self, clock: &dyn Clock) {
        let enabled_throughout = self.enabled_throughout;
        self.set_enabled(false, clock);
        (self.enabled_throughout, self.is_stopped) = (enabled_throughout, true);
    }

    /// Ends the round of a group that counts everything on its CPU. `None` if no member is open.
    pub fn read(
        &mut self,
        round: Duration,
        increases: &mut Increases,
        clock: &dyn Clock,
    ) -> Option<Result<Scaling, CounterError>> {
        let is_stopped = std::mem::take(&mut self.is_stopped);
        let delta = self.read_delta(increases, clock)?;
        self.was_kept_off = delta.is_ok_and(|delta| delta.was_kept_off());
        let outcome = delta.and_then(|delta| {
            if is_stopped {
                return reading::classify(delta, round).and_then(reading::unless_a_sliver);
            }
            // A larger group that the kernel has stopped falls apart, which has shown by now.
            if delta.is_short() && self.descriptors() == 1 && !self.still_runs(clock) {
                return Err(CounterError::Lost);
            }
            reading::classify(delta, round)
        });
        self.broken = outcome.err().filter(|error| *error != CounterError::Starved);
        Some(outcome)
    }

    fn still_runs(&mut self, clock: &dyn Clock) -> bool {
        let (was_enabled, mut sample) = (self.is_enabled(), Sample::default());
        self.set_enabled(true, clock);
        let was_read = self.group.as_mut().is_some_and(|group| group.read(&mut sample).is_ok());
        self.set_enabled(was_enabled, clock);
        was_read && sample.running > self.latest.running
    }

    /// Ends a round with one read. `None` if no member is open.
    pub fn read_delta(
        &mut self,
        Increases(sample): &mut Increases,
        clock: &dyn Clock,
    ) -> Option<Result<TimeDelta, CounterError>> {
        let group = self.group.as_mut()?;
        if let Some(error) = self.broken {
            return Some(Err(error));
        }
        let still_enabled = self.enabled_since.map_or(Duration::ZERO, |since| clock.now() - since);
        let enabled = std::mem::take(&mut self.enabled_this_round) + still_enabled;
        let enabled_time = EnabledTime { throughout: self.enabled_throughout, enabled };
        let outcome = group.read(sample).map_err(CounterError::Broken);
        self.enabled_since = self.enabled_since.map(|_| clock.now());
        self.enabled_throughout = self.enabled_since.is_some();
        let outcome = outcome.and_then(|()| reading::delta(&self.latest, sample, enabled_time));
        if outcome.is_ok() {
            (self.latest.enabled, self.latest.running) = (sample.enabled, sample.running);
            for (now, then) in sample.counts.iter_mut().zip(&mut self.latest.counts) {
                *now -= std::mem::replace(then, *now);
            }
        }
        self.broken = outcome.err();
        Some(outcome)
    }

    /// Ends a round in which it is known to have counted nothing. Returns whether it is sound.
    pub fn pass_over(&mut self) -> bool {
        self.enabled_throughout = self.is_enabled();
        self.is_open() && self.broken.is_none()
    }

    /// `None` if the member at that position in the spec is not open.
    pub fn increase_of(&self, position: usize, increases: &Increases) -> Option<u64> {
        self.members(increases).find(|(at, _)| *at == position).map(|(_, increase)| increase)
    }

    /// The open members' positions in the spec, each with its increase.
    pub fn members(&self, increases: &Increases) -> impl Iterator<Item = (usize, u64)> {
        let mut refused = self.refused.iter().map(|(position, _)| *position).peekable();
        let positions = (0..).filter(move |position| refused.next_if_eq(position).is_none());
        positions.zip(increases.0.counts.iter().copied())
    }
}
