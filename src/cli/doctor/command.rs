//! `doctor`: what stands between this host and its counters.

use crate::cli::doctor::{Facts, Finding, Verdict};
use crate::cli::{doctor, print};
use crate::daemon::inputs::Inputs;
use crate::daemon::{Failure, Flags};
use crate::model::text::printable;

pub(in crate::cli) fn run(flags: &Flags, canary: bool) -> Result<(), Failure> {
    if canary {
        doctor::be_the_canary();
        return Ok(());
    }
    let inputs = Inputs::load(flags)?;
    let (machine, plan) = inputs.plan()?;
    inputs.log_diagnostics(&plan);
    let findings = doctor::diagnose(&Facts::gather(&inputs.roots, &machine, &plan));
    print(&findings.iter().map(render).collect::<String>())?;
    match findings.iter().filter(|finding| finding.verdict == Verdict::Problem).count() {
        0 => Ok(()),
        1 => Err(Failure::new("1 problem keeps metrics from being published")),
        many => Err(Failure::new(format!("{many} problems keep metrics from being published"))),
    }
}

fn render(finding: &Finding) -> String {
    let verdict = match finding.verdict {
        Verdict::Ok => "ok",
        Verdict::Warning => "warning",
        Verdict::Problem => "problem",
    };
    // A cgroup's name must not break lines or drive the terminal.
    let command = finding.command.iter().map(|it| format!("{:9}$ {}\n", "", printable(it)));
    let text = printable(&finding.text);
    format!("{verdict:9}{}: {text}\n{}", finding.topic, command.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_the_finding_and_in_its_command() {
        let finding = Finding::problem("files", "a\x1b[2J\n", "namei -l 'a\x1b[2J\n'");
        assert_eq!(render(&finding), "problem  files: a [2J \n         $ namei -l 'a [2J '\n");
    }
}
