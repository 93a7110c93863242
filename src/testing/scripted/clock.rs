//! What the scripted kernel's groups count while its time passes.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{GroupState, Kernel, pmu_of};
use crate::host::Clock;
use crate::model::Cpu;
use crate::testing::tree::CORE_PMU;

impl Clock for Kernel {
    fn now(&self) -> Duration {
        self.state().now
    }

    fn wall(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.now()
    }

    fn sleep(&self, duration: Duration) {
        let state = &mut *self.state();
        let (from, to) = (state.now.as_secs_f64(), (state.now + duration).as_secs_f64());
        state.now += duration;
        let room = |place: (u32, Cpu)| {
            let counters = state.counters.get(&place.0).copied().unwrap_or(usize::MAX);
            counters.saturating_sub(state.pinned.get(&place).copied().unwrap_or(0))
        };
        let place = |group: &GroupState| (pmu_of(&group.members[0].0), group.cpu);
        let fits = |group: &GroupState| group.counters() <= room(place(group));
        let mut demands: HashMap<_, HashMap<Option<Arc<Path>>, usize>> = HashMap::new();
        for group in
            state.groups.iter().flatten().filter(|group| group.on && !group.frozen && fits(group))
        {
            let by_cgroup = demands.entry(place(group)).or_default();
            *by_cgroup.entry(group.cgroup.clone()).or_default() += group.counters();
        }
        // Only one cgroup runs at a time, and with it those above it.
        let demands = demands.into_iter().map(|(place, by_cgroup)| {
            let with_those_above = by_cgroup.keys().map(|running| {
                let above =
                    running.iter().flat_map(|folder| folder.ancestors()).map(|f| Some(f.into()));
                above.chain([None]).filter_map(|cgroup| by_cgroup.get(&cgroup)).sum::<usize>()
            });
            (place, with_those_above.max().unwrap())
        });
        let demand: HashMap<(u32, Cpu), usize> = demands.collect();
        let mut contenders: HashMap<(u32, Cpu), f64> = HashMap::new();
        if let Some(has_one_counter) = state.faults.has_one_counter {
            for group in state.groups.iter().flatten() {
                if group.on && has_one_counter(&group.members[0].0) {
                    *contenders.entry(place(group)).or_default() += 1.0;
                }
            }
        }
        for group in state.groups.iter_mut().flatten().filter(|group| group.on && !group.frozen) {
            // The kernel rotates groups that do not all fit.
            let mut share = 0.0;
            if fits(group) {
                share = (room(place(group)) as f64 / demand[&place(group)] as f64).min(1.0);
                share /= contenders.get(&place(group)).copied().unwrap_or(1.0);
            }
            if let Some((pmu, wait)) = state.faults.queue
                && pmu == place(group).0
                && group.enabled < wait
            {
                share *= 1.0 - (wait - group.enabled).div_duration_f64(duration).min(1.0);
            }
            let in_cgroup = group.cgroup.as_deref().zip(state.cgroups.as_ref());
            let ran = in_cgroup.map_or(
                duration - duration.mul_f64(state.switching),
                |(folder, (schedule, _))| {
                    Duration::from_secs_f64(
                        schedule(folder, group.cpu, to) - schedule(folder, group.cpu, from),
                    )
                },
            );
            group.enabled += ran;
            if let Some((cpu, idle_share)) = state.faults.idle_share
                && place(group) == (CORE_PMU, cpu)
            {
                group.running += ran.mul_f64(idle_share);
                continue;
            }
            group.running += if share == 1.0 { ran } else { ran.mul_f64(share) };
            for (event, count) in group.members.iter_mut().filter(|_| !group.stuck) {
                let until = |time| (state.workload)(event, group.cpu, time);
                *count += share
                    * match in_cgroup {
                        Some((folder, (_, rate))) => rate(event, folder) * ran.as_secs_f64(),
                        None => until(to) - until(from),
                    };
                if let Some((pmu, highest)) = state.faults.saturation
                    && pmu == event.type_id
                {
                    *count = count.min(highest);
                }
            }
        }
    }
}
