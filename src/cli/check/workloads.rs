//! The part of `check` that says which workloads there are now, and what each would get.

use serde::Serialize;

use super::report::MetricEntry;
use crate::cli::grid::{self, Align};
use crate::config::Search;
use crate::daemon::preview::Preview;
use crate::host::Roots;
use crate::model::{Diagnostic, Kind, Method, Quantity, Scope, Severity, TrackedWorkload};
use crate::plan::{CgroupMetric, EnergyPlan, Input, Plan, Program, Row, Term, WorkloadTotal};
use crate::source::cgroup::OWNER_INFO;
use crate::workload::{Scanner, kube};

/// The fields are part of the public interface.
#[derive(Serialize)]
pub(super) struct WorkloadEntry {
    pub scope: &'static str,
    name: String,
    path: String,
    method: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncounted: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct WorkloadReport {
    /// `None` if no workload scope is enabled.
    pub entries: Option<Vec<WorkloadEntry>>,
    /// Each with the number of series that those workloads give it.
    pub metrics: Vec<MetricEntry>,
    pub problems: Vec<Diagnostic>,
}

impl WorkloadReport {
    pub fn take(plan: &Plan, roots: &Roots) -> WorkloadReport {
        let Some(search) = plan.search() else { return WorkloadReport::default() };
        let preview = Preview::of(plan, Scanner::new(roots).scan(search));
        let mut entries = Vec::new();
        for TrackedWorkload { workload, method, uncounted, .. } in preview.workloads() {
            entries.push(WorkloadEntry {
                scope: workload.scope.name(),
                name: workload.name(),
                path: workload.path.to_string(),
                method: Method::name_of(*method),
                uncounted: uncounted.map(|reason| reason.name()),
            });
        }
        let mut metrics = formula_metrics(plan, &preview);
        metrics.extend(other_metrics(plan, search, &preview));
        WorkloadReport { entries: Some(entries), metrics, problems: problems(search, &preview) }
    }
}

fn problems(search: &Search, preview: &Preview) -> Vec<Diagnostic> {
    let mut warnings = preview.problems();
    if search.kubernetes {
        warnings.extend(kube::check(search.kubeconfig.as_deref(), search.node_name.as_deref()));
    }
    let mut problems: Vec<_> = warnings.iter().map(Diagnostic::about_the_machine).collect();
    if search.kubernetes && search.chooses_namespaces() {
        let message = "`check` asks no API server, and so lists the pods of all namespaces";
        let mut note = Diagnostic::about_the_machine(message);
        note.severity = Severity::Note;
        problems.push(note);
    }
    problems
}

fn formula_metrics(plan: &Plan, preview: &Preview) -> Vec<MetricEntry> {
    let mut series = vec![0; plan.families.len()];
    for program in &plan.programs {
        for tracked in preview.workloads().iter().filter(|it| it.workload.scope == program.scope) {
            let Some(method) = tracked.method else { continue };
            let cpus = tracked.workload.cpus.as_deref().unwrap_or(&plan.layout.online);
            let reserved = preview.reserved_for(&tracked.workload);
            let row = match method {
                Method::Cpuset => Row::owning(cpus, reserved, program, plan),
                Method::Bpf | Method::Cgroup => Row::sharing(cpus, program, plan),
            };
            let has_value = columns_with_values(program, &row, method, plan);
            for (column, family) in &program.outputs {
                series[usize::from(*family)] += usize::from(has_value[usize::from(*column)]);
            }
        }
    }
    let mut entries = Vec::new();
    for (family, series) in plan.families.iter().zip(series) {
        let metadata = &family.metadata;
        if let Some(scope) = metadata.scope.filter(|scope| scope.is_workload()) {
            entries.push(MetricEntry::new(&metadata.base_name, scope, metadata.kind, series));
        }
    }
    entries
}

/// A formula has a value if all that it names have one.
fn columns_with_values(program: &Program, row: &Row, method: Method, plan: &Plan) -> Vec<bool> {
    let mut has_value = Vec::new();
    for (column, input) in program.numbered_inputs() {
        has_value.push(match (input, method) {
            (Input::Sum(ids), Method::Bpf) => ids.iter().all(|id| plan.counters[*id].in_hook),
            (Input::Sum(ids), Method::Cgroup) => ids.iter().all(|id| plan.counters[*id].per_cgroup),
            _ => !matches!(row.term(column), Term::Constant(value) if value.is_nan()),
        });
    }
    for (_, operands) in &program.formulas {
        has_value.push(operands.iter().all(|column| has_value[usize::from(*column)]));
    }
    has_value
}

/// What the cgroups give now, and what a round would add to that.
fn other_metrics(plan: &Plan, search: &Search, preview: &Preview) -> Vec<MetricEntry> {
    let (columns, mut entries) = (preview.columns(), Vec::new());
    let estimates = EnergyPlan::of(plan).map(|energy| energy.estimated).unwrap_or_default();
    let has_l3 = plan.layout.topology.count(Scope::L3) > 0;
    let preemptions =
        [WorkloadTotal::Preempted, WorkloadTotal::Preempting].map(WorkloadTotal::name);
    for scope in search.scopes() {
        let count = |test: &dyn Fn(&TrackedWorkload) -> bool| {
            preview.workloads().iter().filter(|it| it.workload.scope == scope && test(it)).count()
        };
        for column in &columns {
            let Some(name) = column.metadata.base_name.strip_prefix(&scope.base_name("")) else {
                continue;
            };
            let series = if name == CgroupMetric::Coverage.name() {
                count(&|it| matches!(it.method, Some(Method::Bpf | Method::Cgroup)))
            } else if name == CgroupMetric::L3Share.name() {
                count(&|it| it.method.is_some() && has_l3)
            } else if preemptions.contains(&name) {
                count(&|it| it.method.is_some() && it.workload.is_seen_by_bpf())
            } else if column.quantity == Quantity::Increase {
                count(&|it| it.uncounted.is_none())
            } else {
                column.values.iter().filter(|value| !value.is_nan()).count()
            };
            let (base_name, kind) = (&column.metadata.base_name, column.metadata.kind);
            entries.push(MetricEntry::new(base_name, scope, kind, series));
        }
        for estimate in estimates.iter().filter(|metadata| metadata.scope == Some(scope)) {
            let series = count(&|it| it.method.is_some() || it.workload.times.used.is_some());
            entries.push(MetricEntry::new(&estimate.base_name, scope, estimate.kind, series));
        }
        if scope == Scope::Pod && kube::Target::of(search).has_cluster() {
            entries.push(MetricEntry::new(OWNER_INFO, scope, Kind::Gauge, count(&|_| true)));
        }
    }
    entries
}

pub(super) fn table(entries: &[WorkloadEntry]) -> String {
    let mut rows = vec![grid::row(["scope", "workload", "method"])];
    for WorkloadEntry { scope, name, method, uncounted, .. } in entries {
        let reason = uncounted.map(|reason| format!(" ({reason})")).unwrap_or_default();
        rows.push(grid::row([*scope, name, &format!("{method}{reason}")]));
    }
    grid::render(&rows, |_| Align::Left)
}
