//! The workloads' totals that come from no formula: preemptions, and a job's measured time.

use crate::model::{Kind, Metadata, Method, Quantity, Readings, Scope, TrackedWorkload};
use crate::plan::WorkloadTotal;
use crate::source::Context;

pub(super) fn add(scope: Scope, context: Context, readings: &mut Readings) {
    let rows = context.workloads.rows(scope);
    for total in WorkloadTotal::of(scope, context.plan) {
        let mut positions = Vec::with_capacity(rows.len());
        let mut increases = Vec::with_capacity(rows.len());
        for (position, tracked) in context.workloads.all.iter().enumerate() {
            if tracked.workload.scope == scope {
                positions.push(position);
                increases.push(
                    increase(total, tracked, context.is_paused, readings).unwrap_or(f64::NAN),
                );
            }
        }
        let metadata = Metadata::at_scope(scope, total.name(), total.help(), Kind::Counter);
        let column = readings.labelled.column(metadata, Quantity::Increase);
        column.fill(rows.clone(), increases);
        column.workloads = positions;
    }
}

fn increase(
    total: WorkloadTotal,
    tracked: &TrackedWorkload,
    is_paused: bool,
    readings: &Readings,
) -> Option<f64> {
    let id = &tracked.workload.id;
    match total {
        _ if tracked.uncounted.is_some() => None,
        WorkloadTotal::Preempted => Some(readings.preemptions.get(id)?.preempted as f64),
        WorkloadTotal::Preempting => Some(readings.preemptions.get(id)?.preempting as f64),
        // The sets that keep counting are too few to make it measured time.
        WorkloadTotal::Measured if is_paused => Some(0.0),
        WorkloadTotal::Measured => {
            let by_its_cpus =
                tracked.counted_by == Some(Method::Cpuset) && readings.counts.is_measured();
            // Its counters, or the hook, may have been opened later than the round began.
            let skew = readings.by_workload.get(id).and_then(|own| own.skew);
            let counted = tracked.measured(readings.window).div_f64(skew.unwrap_or(1.0).max(1.0));
            let has_counts = by_its_cpus || readings.by_workload.contains_key(id);
            Some(if has_counts { counted.as_secs_f64() } else { 0.0 })
        }
    }
}
