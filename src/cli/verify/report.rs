//! The results, as text to paste into a report or as JSON. Neither names the host.

use serde::Serialize;

use super::checks::Check;
use super::judge::{Observation, Outcome, Rule, Verdict};
use crate::cli::grid::{self, Align};
use crate::host::Machine;
use crate::model::text::printable;
use crate::model::{Cpu, Fault, Scope, State, coverage};
use crate::output::units;

const LINE_WIDTH: usize = 100;

/// The fields are part of the public interface.
#[derive(Debug, Serialize)]
pub struct Entry {
    name: String,
    metric: &'static str,
    expected: Option<f64>,
    measured: Option<f64>,
    pub result: Outcome,
    reason: String,
}

impl Entry {
    pub fn judged(check: &Check, seen: &Observation, verdict: Verdict) -> Entry {
        let show = |value| readable(value, check.metric);
        let mut reason = String::new();
        if verdict.outcome == Outcome::Skipped {
            reason = format!("too busy to tell: other work took {:.2} CPUs; ", verdict.other_cpus);
        }
        reason += &format!("allowed {} to {}", show(verdict.allowed.0), show(verdict.allowed.1));
        if matches!(check.rule, Rule::Rise(_)) {
            reason += &format!("; {} when idle", show(verdict.background));
        } else if verdict.background > 0.0 {
            reason += &format!(", with {} from other work", show(verdict.background));
        }
        if seen.coverage < coverage::EXACT {
            reason += &format!("; counted for {:.0}% of the time", 100.0 * seen.coverage);
        }
        Entry {
            name: check.name.clone(),
            metric: check.metric,
            expected: Some(verdict.expected),
            measured: Some(seen.value),
            result: verdict.outcome,
            reason,
        }
    }

    /// A machine may lack a metric, but counters that break down under the work are a failure.
    pub fn absent(check: &Check, fault: Fault) -> Entry {
        Entry {
            name: check.name.clone(),
            metric: check.metric,
            expected: None,
            measured: None,
            result: if fault.state == State::Failed { Outcome::Fail } else { Outcome::Skipped },
            reason: fault.reason,
        }
    }

    pub fn was_too_busy(&self) -> bool {
        self.result == Outcome::Skipped && self.measured.is_some()
    }
}

fn readable(value: f64, metric: &str) -> String {
    // The one quotient is a count, whatever its divisor is called.
    let name = metric.split(' ').next().unwrap_or(metric);
    units::readable(value, name.trim_end_matches("_total"), None)
}

pub fn json(machine: &Machine, kernel_release: &str, entries: &[Entry]) -> String {
    #[derive(Serialize)]
    struct Report<'a> {
        version: &'a str,
        kernel: &'a str,
        cpu_model: Option<&'a str>,
        r#virtual: bool,
        checks: &'a [Entry],
    }
    let report = Report {
        version: env!("CARGO_PKG_VERSION"),
        kernel: kernel_release,
        cpu_model: machine.model.name(),
        r#virtual: machine.model.is_virtual,
        checks: entries,
    };
    serde_json::to_string_pretty(&report).expect("it is plain data") + "\n"
}

pub fn heading(machine: &Machine, kernel_release: &str, cpu: Cpu) -> String {
    let model = &machine.model;
    let mut about: Vec<String> = model.brand.iter().chain(&model.vendor_id).cloned().collect();
    let ids = [("family", model.family), ("model", model.model), ("stepping", model.stepping)];
    for (name, id) in ids {
        about.extend(id.map(|id| format!("{name} {id:#x}")));
    }
    about.push(format!("known as {}", model.name().unwrap_or("no model")));
    if model.is_virtual {
        about.push("virtual".to_owned());
    }
    let count = |scope: Scope| format!("{scope}s: {}", machine.topology.count(scope));
    let units = [Scope::Socket, Scope::Core, Scope::Hwthread].map(count).join(", ");
    let rows = [
        grid::row(["Exporter", env!("CARGO_PKG_VERSION")]),
        grid::row(["Linux", &format!("{kernel_release}, {}", std::env::consts::ARCH)]),
        grid::row(["CPU", &about.join(", ")]),
        grid::row(["Topology", &format!("{units}; the work ran on CPU {cpu}")]),
    ];
    grid::render(&rows, |_| Align::Left) + "\n"
}

/// A row for each check that was run, and then the others by their reason.
pub fn text(entries: &[Entry]) -> String {
    let mut rows = vec![grid::row(["Check", "Metric", "Expected", "Measured", "Result", "Reason"])];
    let mut not_run: Vec<(&str, Vec<&str>)> = Vec::new();
    for entry in entries {
        let Entry { name, metric, reason, .. } = entry;
        let result = match entry.result {
            Outcome::Pass => "pass",
            Outcome::Fail => "FAIL",
            Outcome::Skipped if entry.was_too_busy() => "skipped",
            Outcome::Skipped => {
                match not_run.iter_mut().find(|(known, _)| known == reason) {
                    Some((_, names)) => names.push(name),
                    None => not_run.push((reason, vec![name])),
                }
                continue;
            }
        };
        let show = |value: Option<f64>| value.map_or("-".to_owned(), |it| readable(it, metric));
        let (expected, measured) = (show(entry.expected), show(entry.measured));
        rows.push(grid::row([name.as_str(), metric, &expected, &measured, result, reason]));
    }

    let mut text = String::new();
    if rows.len() > 1 {
        let align = |column| if matches!(column, 2 | 3) { Align::Right } else { Align::Left };
        text = grid::render(&rows, align) + "\n";
    }
    for (reason, names) in not_run {
        text += &format!("Skipped: {}\n{}\n", printable(reason), wrap(&names));
    }
    text + &summary(entries)
}

fn wrap(names: &[&str]) -> String {
    let mut text = String::new();
    let mut line = " ".to_owned();
    for name in names {
        if line.len() + name.len() >= LINE_WIDTH {
            text += &(std::mem::replace(&mut line, " ".to_owned()) + "\n");
        }
        line += &format!(" {name}");
    }
    text + &line + "\n"
}

fn summary(entries: &[Entry]) -> String {
    let count = |outcome| entries.iter().filter(|entry| entry.result == outcome).count();
    let [passed, failed, skipped] = [Outcome::Pass, Outcome::Fail, Outcome::Skipped].map(count);
    let mut text = format!("{passed} passed, {failed} failed, {skipped} skipped.");
    let too_busy = entries.iter().filter(|entry| entry.was_too_busy()).count();
    if too_busy > 0 {
        text += &format!(" The machine was too busy for {too_busy}; run it again when it is idle.");
    }
    if passed + failed == 0 {
        text += " Nothing was verified.";
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_has_a_row_for_what_ran_and_names_each_other_reason_once() {
        let check = |name: &str| Check {
            name: name.to_owned(),
            metric: "memory_read_bytes_total",
            rule: Rule::Clock((1.0, 1.0)),
        };
        let judged = |name, value, coverage, outcome| {
            let verdict = Verdict {
                outcome,
                expected: 2e9,
                allowed: (1.6e9, 2.4e9),
                background: 0.0,
                other_cpus: 1.5,
            };
            Entry::judged(
                &check(name),
                &Observation { value, coverage, ..Default::default() },
                verdict,
            )
        };
        let entries = [
            judged("a", 2.1e9, 0.5, Outcome::Pass),
            Entry::absent(&check("b"), Fault::unsupported("no PMU")),
            judged("c", 9e9, 1.0, Outcome::Skipped),
            Entry::absent(&check("d"), Fault::new(State::Failed, "it broke")),
            Entry::absent(&check("e"), Fault::unsupported("no PMU")),
        ];
        let expected = "\
Check  Metric                   Expected  Measured  Result   Reason
a      memory_read_bytes_total   2.00 GB   2.10 GB  pass     allowed 1.60 GB to 2.40 GB; counted for 50% of the time
c      memory_read_bytes_total   2.00 GB   9.00 GB  skipped  too busy to tell: other work took 1.50 CPUs; allowed 1.60 GB to 2.40 GB
d      memory_read_bytes_total         -         -  FAIL     it broke

Skipped: no PMU
  b e

1 passed, 1 failed, 3 skipped. The machine was too busy for 1; run it again when it is idle.
";
        assert_eq!(text(&entries), expected);
    }
}
