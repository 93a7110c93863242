//! The counters of `perf_event_open`, for the CPUs, for the hook and in cgroup mode.

mod cancellable;
mod cgroup_counters;
mod cgroup_scaler;
mod cpu_group;
mod error;
mod group_status;
mod hook;
mod kept;
mod linux;
mod open_cgroups;
mod open_group;
mod open_groups;
mod plausibility;
mod prober;
mod reading;
mod retry;
mod sharing;
mod status;
mod syscall;
mod trials;
mod unseen;
mod work;

use std::path::Path;
use std::sync::Arc;

pub use cancellable::{Cancellable, PauseSwitch};
use hook::HookDriver;
use kept::KeptSets;
pub use linux::Linux;
use open_cgroups::WantedCgroups;
use open_groups::OpenGroups;
use plausibility::Checker;
use prober::Prober;
use sharing::Sharing;
pub use syscall::{Errno, Group, Perf, Sample};
use typed_index_collections::TiSlice;
use unseen::UnseenWork;

use super::{Context, Source};
use crate::host::Clock;
use crate::model::{CounterId, Method, Readings, RotationId, TurnId, coverage};
use crate::plan::{Counter, Rotation};

pub struct PerfSource<P: Perf> {
    perf: P,
    /// It comes before the groups, so that it lets go of their counters first.
    hook: HookDriver<P::Group>,
    groups: OpenGroups<P::Group>,
    /// `None` until it is known what fits. That changes with the plan, and may with a pause.
    prober: Option<Prober>,
    sharing: Sharing,
    checker: Checker,
    kept: KeptSets,
    /// Whether the kept sets have been counting through a pause that is yet to end.
    is_keeping: bool,
    unseen: UnseenWork,
    /// This program's path, for the remedy in messages.
    program: String,
}

impl<P: Perf> PerfSource<P> {
    pub fn new(perf: P, program: &Path) -> PerfSource<P> {
        PerfSource {
            perf,
            hook: HookDriver::default(),
            groups: OpenGroups::default(),
            prober: None,
            sharing: Sharing::default(),
            checker: Checker::default(),
            kept: KeptSets::default(),
            is_keeping: false,
            unseen: UnseenWork::default(),
            program: program.display().to_string(),
        }
    }
}

impl<P: Perf> PerfSource<P> {
    /// Reads all that is open, and adds a status for each set.
    fn measure(&mut self, context: Context, readings: &mut Readings) {
        let Context { plan, workloads, clock, .. } = context;
        self.hook.take_rows();
        if !context.is_paused {
            self.hook.add_state(plan, readings);
        }
        self.groups.read(plan, readings.window, &mut readings.counts, clock);
        let statuses = self.groups.statuses();
        let is_exact = |id: CounterId| {
            let Counter { set, pmu, .. } = plan.counters[id];
            let mut own = statuses.iter().filter(|it| (it.set, it.pmu) == (set, pmu));
            own.all(|status| status.coverage.is_none_or(|share| share > coverage::EXACT))
        };
        let found = self.checker.check(plan, readings.window, &mut readings.counts, is_exact);
        self.groups.distrust(found, plan, &readings.counts);
        if let Some(prober) = &mut self.prober {
            prober.observe(self.groups.statuses());
        }
        self.sharing.observe(plan, self.groups.statuses());
        for tracked in workloads.all.iter().filter(|it| it.counted_by == Some(Method::Cgroup)) {
            if let Some(cgroup) = &tracked.workload.cgroup
                && let Some(own) = self.groups.cgroups.counts(cgroup)
            {
                let mut own = own.clone();
                if tracked.existed.is_some() {
                    // Its counters lack only that part of the round in which it was there.
                    let share = tracked.measured(readings.window).div_duration_f64(readings.window);
                    let skew = own.skew.map(|skew| skew * share).filter(|skew| *skew > 1.0);
                    Arc::make_mut(&mut own).skew = skew;
                }
                readings.by_workload.insert(tracked.workload.id, own);
            }
        }
        self.hook.attribute(context, &self.groups, readings);
        self.unseen.withhold(plan, workloads, readings);
        let of_cgroups = self.groups.cgroups.statuses(&WantedCgroups::of(workloads));
        let groups = self.groups.statuses().iter().chain(&of_cgroups);
        status::add_sets(plan, groups, &self.program, &mut readings.statuses);
    }
}

impl<P: Perf<Group: Send> + Send> Source for PerfSource<P> {
    fn read(&mut self, context: Context, readings: &mut Readings) {
        let (plan, first_status) = (context.plan, readings.statuses.len());
        if context.is_paused && readings.window.is_zero() {
            self.kept.repeat_counts(plan, readings);
        } else {
            self.measure(context, readings);
            self.kept.note(plan, readings, &readings.statuses[first_status..]);
        }
        if context.is_paused {
            readings.statuses.truncate(first_status);
            status::add_paused(plan, &mut readings.statuses);
            self.kept.amend(&mut readings.statuses[first_status..]);
        }
    }

    fn forget_plan(&mut self) {
        self.kept = KeptSets::default();
        self.prober = None;
        self.hook.retry_at_once();
        self.checker.forget_plan();
    }

    /// The one path by which what is open comes to match what is wanted.
    fn configure(&mut self, context: Context) {
        let Context { plan, workloads, clock, is_paused, .. } = context;
        let PerfSource { perf, hook, groups, prober, sharing, is_keeping, .. } = self;
        *is_keeping |= is_paused;
        prober.take_if(|prober| prober.is_paused != is_paused);
        let prober = prober.get_or_insert_with(|| Prober::new(plan, is_paused));
        let wanted =
            if is_paused { WantedCgroups::default() } else { WantedCgroups::of(workloads) };
        groups.cgroups.close_unwanted(&wanted);
        prober.leave_room(
            plan,
            wanted.nesting().max(usize::from(workloads.awaits_jobs && !is_paused)),
        );
        let is_revised = prober.revise(plan, groups, perf, clock);
        let mut is_due = is_revised || groups.is_filling_up() || sharing.has_changed();
        while is_due {
            groups.arrange(plan, &sharing.apply(plan, prober.packings()), perf, clock);
            // What the kernel refuses in a shared group it may take alone, and no round is lost.
            for pmu in groups.pmus_that_refuse_sharing() {
                sharing.keep_apart(&plan.pmus[pmu].name);
            }
            is_due = sharing.has_changed();
        }
        hook.configure(context, groups, perf);
        groups.cgroups.open_missing(&wanted, context.deadline, perf, clock);
        groups.cgroups.limit_cpus(&wanted);
    }

    fn admit_jobs(&mut self, Context { workloads, deadline, clock, .. }: Context) {
        let wanted = WantedCgroups::of(workloads);
        self.groups.cgroups.open_missing(&wanted, deadline, &mut self.perf, clock);
    }

    fn hook_failure(&self) -> Option<&str> {
        self.hook.failure()
    }

    fn start(&mut self, context: Context) {
        self.hook.take_rows();
        let ends_a_pause = !context.is_paused && std::mem::take(&mut self.is_keeping);
        self.groups.start(ends_a_pause, context.plan, context.clock);
    }

    fn rotations(&self) -> &TiSlice<RotationId, Rotation> {
        self.groups.rotations()
    }

    fn turn_to(&mut self, rotation: RotationId, turn: Option<TurnId>, clock: &dyn Clock) {
        self.groups.turn_to(rotation, turn, clock);
    }

    fn stop(&mut self, clock: &dyn Clock) {
        self.groups.stop(clock);
    }

    fn close(&mut self) {
        self.hook.close();
        self.groups.close();
        self.checker.forget_last_round();
        self.prober = None;
    }
}
