//! What every workload has without a formula: how it is counted, and what its cgroup says.

mod increases;
mod job;
mod l3_shares;
mod pod;
mod uncounted;

use std::collections::BTreeMap;
use std::time::Duration;

pub use pod::OWNER_INFO;

use super::{Context, Source};
use crate::model::{
    KeptRows, Kind, LabelValue, Labels, Metadata, Method, Origin, Quantity, Readings, Scope,
    TrackedWorkload, Uncounted, WorkloadCounts,
};
use crate::plan::{CgroupMetric, Plan};

/// The scan has read the files. It comes after the sources that count, whose coverage it gives.
#[derive(Default)]
pub struct CgroupSource {
    info_rows: BTreeMap<Scope, KeptRows>,
    l3_rows: BTreeMap<Scope, KeptRows>,
    owner_rows: KeptRows,
}

impl Source for CgroupSource {
    fn origin(&self) -> Origin {
        Origin::BuiltIn("workloads")
    }

    fn is_enabled(&self, plan: &Plan) -> bool {
        plan.workloads.is_some()
    }

    fn read(&mut self, context: Context, readings: &mut Readings) {
        if let count @ 1.. = context.workloads.unreadable_files {
            let help = "Files about the workloads that cannot be read, or make no sense.";
            readings.labelled.gauge(
                "hwperf_workloads_unreadable_files",
                help,
                Labels::new(),
                count as f64,
            );
        }
        let Some(search) = context.plan.search() else { return };
        for scope in search.scopes() {
            increases::add(scope, context, readings);
        }
        if !context.workloads.are_current {
            return;
        }
        pod::read(context, &mut self.owner_rows, &mut readings.labelled);
        job::read(context, &mut readings.labelled);
        for scope in search.scopes() {
            for metric in CgroupMetric::ALL {
                self.add_metric(metric, scope, context, readings);
            }
        }
        for scope in search.scopes() {
            uncounted::add(scope, context.workloads, &readings.ran_outside, &mut readings.labelled);
        }
    }
}

impl CgroupSource {
    fn add_metric(
        &mut self,
        metric: CgroupMetric,
        scope: Scope,
        context: Context,
        Readings { labelled, by_workload, .. }: &mut Readings,
    ) {
        let metadata = Metadata::at_scope(scope, metric.name(), metric.help(), metric.kind());
        let column = labelled.column(metadata, Quantity::kept_by_the_kernel(metric.kind()));
        let all = context.workloads.of_scope(scope);
        let running = all.clone().filter(|tracked| tracked.is_running());
        let counts = |it: &TrackedWorkload| by_workload.get(&it.workload.id).map(|own| &**own);
        match metric {
            CgroupMetric::Info => {
                let kept = self.info_rows.entry(scope).or_default();
                let rows = kept.written(running, |it, row| write_info(it, context, row));
                let ones = vec![1.0; rows.len()];
                column.fill(rows, ones);
            }
            CgroupMetric::L3Share => {
                let kept = self.l3_rows.entry(scope).or_default();
                l3_shares::fill(running.map(|it| (it, counts(it))), context, kept, column);
            }
            _ => {
                let rows = context.workloads.rows(scope);
                let mut values = Vec::with_capacity(rows.len());
                for tracked in all {
                    let own = (metric == CgroupMetric::Coverage).then(|| counts(tracked));
                    values.push(value(metric, tracked, own.flatten()).unwrap_or(f64::NAN));
                }
                column.fill(rows, values);
            }
        }
    }
}

/// Of a metric that has the workload's own labels and no other.
fn value(
    metric: CgroupMetric,
    tracked: &TrackedWorkload,
    own: Option<&WorkloadCounts>,
) -> Option<f64> {
    let is_last_total = metric.kind() == Kind::Counter && !tracked.is_superseded;
    if !tracked.is_running() && !is_last_total {
        return None;
    }
    let is_true = tracked.uncounted != Some(Uncounted::OutsideCgroup);
    let seconds = |time: Option<Duration>| time.filter(|_| is_true).map(|time| time.as_secs_f64());
    match metric {
        CgroupMetric::Cpu => seconds(tracked.workload.times.used),
        CgroupMetric::Throttled => seconds(tracked.workload.times.throttled),
        CgroupMetric::Waiting => seconds(tracked.workload.times.waiting),
        CgroupMetric::Coverage => own?.coverage,
        CgroupMetric::Info | CgroupMetric::L3Share => None,
    }
}

fn write_info(
    TrackedWorkload { workload, method, .. }: &TrackedWorkload,
    context: Context,
    labels: &mut Labels,
) {
    let layout = &context.plan.layout;
    labels.extend_from_slice(&workload.labels);
    labels.push(("method", LabelValue::constant(Method::name_of(*method))));
    if workload.scope == Scope::Job {
        if let Some(uid) = workload.uid {
            labels.push(("uid", LabelValue::Id(uid)));
        }
        let cpus = workload.cpus.as_deref().unwrap_or(&layout.online);
        let cpus = layout.with_reserved(cpus, &context.workloads.reserved_cpus);
        let has_whole_sockets =
            *method == Some(Method::Cpuset) && layout.topology.has_whole(Scope::Socket, &cpus);
        labels.push(("whole_sockets", has_whole_sockets.to_string().as_str().into()));
    }
}
