//! The scripted kernel's answers to the calls that open, switch and read a group.

use std::os::fd::RawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{GroupState, Kernel, MEMBERS_PER_GROUP, MSR_PMU, SOFTWARE_PMU, hook, pmu_of};
use crate::events::Encoding;
use crate::model::Cpu;
use crate::source::bpf::{Hook, Wiring};
use crate::source::perf::{Errno, Group, Perf, Sample};

pub struct ScriptedGroup(Kernel, usize);

impl Perf for Kernel {
    type Group = ScriptedGroup;

    fn open_in(
        &mut self,
        cgroup: Option<&Path>,
        cpu: Cpu,
        leader: &Encoding,
    ) -> Result<ScriptedGroup, Errno> {
        let mut state = self.state();
        state.calls.opens += 1;
        (state.refusal)(leader, cpu).map_or(Ok(()), Err)?;
        if cgroup.is_some_and(|folder| state.cgroups.is_none() || !folder.is_dir()) {
            return Err(Errno::NOENT);
        }
        // Groups share the path, so that the benchmarks do not measure this kernel's memory.
        let known =
            state.groups.last().and_then(Option::as_ref).and_then(|last| last.cgroup.clone());
        let cgroup = known.filter(|known| cgroup == Some(known)).or_else(|| cgroup.map(Arc::from));
        let (id, members) = (state.groups.len(), vec![(*leader, 0.0)]);
        let (enabled, running) = (Duration::ZERO, Duration::ZERO);
        let has_top_down_registers = state.has_top_down_registers;
        state.groups.push(Some(GroupState {
            cpu,
            cgroup,
            members,
            on: false,
            frozen: false,
            stuck: false,
            has_top_down_registers,
            descriptors: 1,
            enabled,
            running,
        }));
        state.add_descriptor();
        Ok(ScriptedGroup(self.clone(), id))
    }

    fn attach(&mut self, wiring: &Wiring) -> Result<Box<dyn Hook>, String> {
        self.state().calls.attachments += 1;
        let root = self.state().hooked_cgroups.clone().ok_or("the kernel refuses the program")?;
        Ok(Box::new(hook::ScriptedHook::new(self.clone(), root, wiring)))
    }
}

impl Group for ScriptedGroup {
    fn add(&mut self, member: &Encoding) -> Result<(), Errno> {
        let state = &mut *self.0.state();
        state.calls.opens += 1;
        let group = state.groups[self.1].as_mut().unwrap();
        assert!(!group.on, "a member added to an enabled leader would read 0");
        let pmu = pmu_of(member);
        let joinable = [SOFTWARE_PMU, MSR_PMU, pmu_of(&group.members[0].0)];
        assert!(joinable.contains(&pmu), "a group has one PMU");
        (state.refusal)(member, group.cpu).map_or(Ok(()), Err)?;
        if state.faults.refuses_mixed_groups && pmu != pmu_of(&group.members[0].0) {
            return Err(Errno::INVAL);
        }
        if state.counters.get(&pmu) == Some(&group.counters()) && group.takes_a_counter(member) {
            return Err(Errno::INVAL);
        }
        group.descriptors += 1;
        group.members.reserve_exact(1);
        group.members.push((*member, 0.0));
        state.add_descriptor();
        Ok(())
    }

    fn enable(&mut self) -> Result<(), Errno> {
        let mut state = self.0.state();
        state.calls.enables += 1;
        state.groups[self.1].as_mut().unwrap().on = true;
        Ok(())
    }

    fn disable(&mut self) -> Result<(), Errno> {
        let mut state = self.0.state();
        state.calls.disables += 1;
        state.groups[self.1].as_mut().unwrap().on = false;
        Ok(())
    }

    fn descriptor(&self, member: usize) -> RawFd {
        (self.1 * MEMBERS_PER_GROUP + member) as RawFd
    }

    fn read(&mut self, sample: &mut Sample) -> Result<(), Errno> {
        let state = &mut *self.0.state();
        state.calls.reads += 1;
        let group = state.groups[self.1].as_mut().unwrap();
        state.reads_while_enabled += usize::from(group.on);
        // Telling these groups from frozen ones takes time that passes between two reads.
        if state.switching > 0.0 && group.on && !group.frozen {
            group.enabled += Duration::from_nanos(1);
            group.running += Duration::from_nanos(1);
        }
        (state.read_failure)(&group.members[0].0, group.cpu).map_or(Ok(()), Err)?;
        (sample.enabled, sample.running) = (group.enabled, group.running);
        sample.counts.clear();
        for (event, own) in &group.members {
            let count = match state.faults.local_reads {
                Some((pmu, reader)) if group.on && pmu == event.type_id => {
                    (state.workload)(event, reader, group.running.as_secs_f64())
                }
                _ => *own,
            };
            sample.counts.push(count.round() as u64);
        }
        Ok(())
    }
}

impl Drop for ScriptedGroup {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.descriptors -= state.groups[self.1].take().unwrap().descriptors;
    }
}
