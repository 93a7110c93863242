//! The rows of each scope, and the values of their inputs.

use std::sync::Arc;
use std::time::Duration;

use typed_index_collections::TiVec;

use super::columns::InputColumns;
use super::totals::SeriesId;
use crate::config::Builtin;
use crate::host::sensors::Measure;
use crate::model::{
    CounterId, CpuList, IdMap, KeptRows, Kind, Labels, Method, Readings, Scope, TrackedWorkload,
    WorkloadCounts, WorkloadId, Workloads,
};
use crate::plan::{Input, Plan, Program, Row, Term};

/// What all the families of one scope share.
pub(super) struct ScopeRows {
    pub labels: Arc<[Labels]>,
    pub series: Series,
    /// For the rounds in which only some of the scope's workloads have a row.
    kept: KeptRows,
}

/// What the table of totals needs to know of a family's rows.
#[derive(Default)]
pub(super) struct Series {
    pub ids: Arc<[SeriesId]>,
    /// The rows that add to their totals but are not shown.
    pub unpublished: Vec<usize>,
    /// The rows of workloads that have ended. They show their last totals, and no gauge.
    pub ended: Vec<usize>,
}

impl Series {
    pub fn of_labels(rows: &[Labels]) -> Series {
        Series { ids: rows.iter().map(SeriesId::of_labels).collect(), ..Series::default() }
    }

    pub fn of_workloads<'a>(
        rows: impl Iterator<Item = &'a TrackedWorkload>,
        workloads: &Workloads,
    ) -> Series {
        let (mut series, mut ids) = (Series::default(), Vec::with_capacity(workloads.all.len()));
        for (row, tracked) in rows.enumerate() {
            ids.push(SeriesId::of_workload(tracked.workload.id));
            if !workloads.is_published(tracked) {
                series.unpublished.push(row);
            } else if !tracked.is_running() {
                series.ended.push(row);
            }
        }
        Series { ids: ids.into(), ..series }
    }
}

impl ScopeRows {
    pub fn planned(program: &Program, plan: &Plan) -> ScopeRows {
        let (_, family) = program.outputs[0];
        let labels = plan.families[family].rows.clone();
        ScopeRows { series: Series::of_labels(&labels), labels, kept: KeptRows::default() }
    }

    /// Makes them the rows of this round's workloads.
    pub fn follow(&mut self, scope: Scope, workloads: &Workloads) {
        self.series = Series::of_workloads(with_rows(scope, workloads), workloads);
        self.labels = workloads.rows(scope);
        if self.labels.len() != self.series.ids.len() {
            self.labels = self.kept.of(with_rows(scope, workloads).map(|it| &*it.workload.labels));
        }
    }
}

pub(super) fn with_rows(
    scope: Scope,
    workloads: &Workloads,
) -> impl Iterator<Item = &TrackedWorkload> + Clone {
    workloads.of_scope(scope).filter(|it| it.counted_by.is_some() || workloads.is_published(it))
}

pub(super) fn fill_planned(
    program: &Program,
    readings: &Readings,
    kind: Kind,
    mut inputs: InputColumns,
) {
    for (position, row) in program.rows.iter().enumerate() {
        for (column, input) in program.numbered_inputs() {
            inputs.set(
                position,
                column,
                of_cpus(input, row.term(column), readings, readings.window, kind),
            );
        }
    }
}

/// The rows of the workloads that were counted, kept for as long as their CPUs and methods stay.
#[derive(Default)]
pub(super) struct WorkloadRows(IdMap<WorkloadId, WorkloadRow>);

struct WorkloadRow {
    cpus: Option<Arc<CpuList>>,
    method: Method,
    /// Whether it existed for the whole round.
    is_throughout: bool,
    reserved: CpuList,
    row: Row,
    /// Whether its workload was counted in this round.
    is_current: bool,
}

impl WorkloadRows {
    pub fn update(&mut self, plan: &Plan, workloads: &Workloads) {
        for program in &plan.programs {
            for tracked in workloads.of_scope(program.scope) {
                let Some(method) = tracked.counted_by else { continue };
                let (workload, is_throughout) = (&tracked.workload, tracked.existed.is_none());
                let reserved = workloads.reserved_for(workload);
                if let Some(kept) = self.0.get_mut(&workload.id)
                    && (kept.method, kept.is_throughout, &kept.cpus, &kept.reserved)
                        == (method, is_throughout, &workload.cpus, reserved)
                {
                    kept.is_current = true;
                    continue;
                }
                let cpus = workload.cpus.as_deref().unwrap_or(&plan.layout.online);
                let row = match method {
                    Method::Cpuset if is_throughout => Row::owning(cpus, reserved, program, plan),
                    Method::Cpuset => Row::owning_for_a_while(cpus, program, plan),
                    Method::Bpf | Method::Cgroup => Row::sharing(cpus, program, plan),
                };
                let (cpus, reserved) = (workload.cpus.clone(), reserved.clone());
                let row =
                    WorkloadRow { cpus, method, is_throughout, reserved, row, is_current: true };
                self.0.insert(workload.id, row);
            }
        }
        self.0.retain(|_, row| std::mem::take(&mut row.is_current));
    }

    pub fn fill(
        &self,
        program: &Program,
        workloads: &Workloads,
        readings: &Readings,
        kind: Kind,
        mut inputs: InputColumns,
    ) {
        for (position, tracked) in with_rows(program.scope, workloads).enumerate() {
            let id = tracked.workload.id;
            let Some(WorkloadRow { method, row, .. }) = self.0.get(&id) else { continue };
            let own = readings.by_workload.get(&id);
            let exact = readings.of_pinned_jobs.get(&id).filter(|_| kind == Kind::Counter);
            for (column, input) in program.numbered_inputs() {
                let time = match (method, input) {
                    // CPUs count for the whole round, whenever their job began.
                    (Method::Cpuset, Input::Builtin(Builtin::HwthreadSeconds)) => readings.window,
                    _ => tracked.measured(readings.window),
                };
                let from_cpus = || of_cpus(input, row.term(column), readings, time, kind);
                let value = match (method, own) {
                    (Method::Cpuset, _) => exact_sum(input, exact).unwrap_or_else(from_cpus),
                    (_, Some(own)) => of_workload(input, own, kind).unwrap_or_else(from_cpus),
                    (_, None) => f64::NAN,
                };
                inputs.set(position, column, value);
            }
        }
    }
}

fn of_cpus(input: &Input, term: Term, readings: &Readings, time: Duration, kind: Kind) -> f64 {
    match (term, input) {
        (Term::Sum(slots), Input::Sensor(it)) if it.sensor.measure == Measure::Highest => {
            readings.counts.highest(slots)
        }
        (Term::Sum(slots), _) => readings.counts.sum(slots, kind),
        (Term::Constant(per_second), Input::Builtin(builtin)) if builtin.grows_with_time() => {
            per_second * time.as_secs_f64()
        }
        (Term::Constant(value), _) => value,
    }
}

fn exact_sum(input: &Input, exact: Option<&TiVec<CounterId, f64>>) -> Option<f64> {
    let (Input::Sum(counters), Some(exact)) = (input, exact) else { return None };
    Some(counters.iter().map(|counter| exact[*counter]).sum::<f64>()).filter(|sum| !sum.is_nan())
}

/// `None` for an input that its own counters do not tell.
fn of_workload(input: &Input, own: &WorkloadCounts, kind: Kind) -> Option<f64> {
    let as_read: f64 = match input {
        Input::Sum(counters) => {
            let arrears =
                own.arrears.iter().filter(|(id, _)| kind == Kind::Counter && counters.contains(id));
            let counts = counters.iter().map(|counter| own.counters[*counter]);
            counts.chain(arrears.map(|(_, count)| *count)).sum()
        }
        Input::Builtin(Builtin::HwthreadSeconds) => own.time().as_secs_f64(),
        Input::Boxes(_) | Input::Sensor(_) | Input::Files(_) | Input::Builtin(_) => return None,
    };
    // As for the CPUs, totals take the counts as read, and gauges fit them to the window.
    Some(match kind {
        Kind::Counter => as_read,
        Kind::Gauge => as_read * own.skew.unwrap_or(1.0),
    })
}
