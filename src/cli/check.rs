//! `check`: the plan for this machine, without opening a counter.

mod report;
mod sensors;
mod turns;
mod workloads;

use report::{Report, problem_entries};
use workloads::WorkloadReport;

use super::args::CheckFormat;
use super::grid::Align;
use super::{grid, print};
use crate::daemon::inputs::Inputs;
use crate::daemon::{Failure, Flags, inputs, memory};
use crate::host::MemoryLimit;
use crate::model::{Diagnostic, Severity, limits};
use crate::output::check_push;
use crate::plan::Plan;
use crate::web;

pub fn run(flags: &Flags, strict: bool, format: CheckFormat) -> Result<(), Failure> {
    let source = inputs::read_source(flags)?;
    let inputs = match Inputs::parse(flags, source.clone()) {
        Ok(inputs) => inputs,
        Err(mistakes) => {
            if format == CheckFormat::Json {
                print(&Report::of_mistakes(problem_entries(&mistakes, &source)).json())?;
            }
            return Err(inputs::refusal(&source, &mistakes));
        }
    };
    let mut web_warnings = Vec::new();
    if let Some(path) = &flags.web_config_file {
        web_warnings = web::check_config(path).map_err(Failure::new)?;
    }
    let (machine, mut plan) = inputs.plan()?;
    let (mut problems, source) = (plan.problems(), &inputs.source);
    problems.extend(web_warnings.iter().map(Diagnostic::about_the_machine));
    if let Some(Err(warning)) = plan.push.as_deref().map(check_push) {
        problems.push(Diagnostic::about_the_machine(warning));
    }
    if let Err(warning) = memory::check_plan(memory::estimate(&plan), MemoryLimit::read()) {
        problems.push(Diagnostic::about_the_machine(warning));
    }
    problems.extend(sensors::resctrl_problem(&plan));
    let workloads = WorkloadReport::take(&plan, &inputs.roots);
    problems.extend(workloads.problems);
    problems.extend(turns::lift_descriptor_limit(&mut plan));
    let mut report = Report::new(&machine, &plan, flags.naming, problem_entries(&problems, source));
    report.metrics.extend(workloads.metrics);
    report.workloads = workloads.entries;
    print(&match format {
        CheckFormat::Json => report.json(),
        CheckFormat::Text => {
            let rendered = problems.iter().take(limits::REPORTED_MISTAKES);
            let rest =
                problems.len().checked_sub(limits::REPORTED_MISTAKES).filter(|rest| *rest > 0);
            let rendered = rendered
                .map(|problem| problem.render(source) + "\n")
                .chain(rest.map(|rest| format!("and {rest} more; `--format json` lists all\n")));
            let parts: Vec<String> = report
                .tables()
                .into_iter()
                .chain(sensors::table(&report.sensors))
                .chain(report.eventsets.as_deref().map(turns::table))
                .chain(report.workloads.as_deref().map(workloads::table))
                .chain(idle_presets(&plan))
                .chain(rendered)
                .collect();
            parts.join("\n")
        }
    })?;
    match problems.iter().filter(|problem| problem.severity == Severity::Warning).count() {
        warnings @ 1.. if strict => {
            Err(Failure::new(format!("--strict allows no warning, and there are {warnings}")))
        }
        _ => Ok(()),
    }
}

fn idle_presets(plan: &Plan) -> Option<String> {
    let presets = plan.sets.iter().filter(|set| set.preset);
    let idle =
        presets.filter_map(|set| Some(grid::row([&*set.name, &set.missing.first()?.fault.reason])));
    let rows: Vec<Vec<String>> =
        [grid::row(["preset", "why it is not counted here"])].into_iter().chain(idle).collect();
    (rows.len() > 1).then(|| grid::render(&rows, |_| Align::Left))
}
