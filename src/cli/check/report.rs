//! What `check` prints, as JSON and as tables.

use serde::Serialize;

use super::sensors::{self, SensorEntry};
use super::turns;
use super::workloads::WorkloadEntry;
use crate::cli::grid::{self, Align};
use crate::host::Machine;
use crate::model::text::escaped;
use crate::model::{ConfigText, CpuList, Diagnostic, Kind, Scope, Severity};
use crate::output::Naming;
use crate::plan::Plan;

/// The fields are part of the public interface.
#[derive(Default, Serialize)]
pub(super) struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    topology: Option<TopologyEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_model: Option<&'static str>,
    counters: Vec<CounterEntry<'a>>,
    pub sensors: Vec<SensorEntry<'a>>,
    pub metrics: Vec<MetricEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eventsets: Option<Vec<turns::SetEntry<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workloads: Option<Vec<WorkloadEntry>>,
    problems: Vec<ProblemEntry<'a>>,
}

#[derive(Serialize)]
struct TopologyEntry {
    sockets: usize,
    numa_nodes: usize,
    cores: usize,
    hwthreads: usize,
}

#[derive(Serialize)]
struct CounterEntry<'a> {
    eventset: &'a str,
    event: &'a str,
    pmu: &'a str,
    #[serde(rename = "type")]
    type_id: u32,
    config: String,
    config1: String,
    config2: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    config3: Option<String>,
    exclude_user: bool,
    exclude_kernel: bool,
    exclude_host: bool,
    exclude_guest: bool,
    scale: f64,
    cpus: &'a CpuList,
}

#[derive(Serialize)]
pub(super) struct MetricEntry {
    name: String,
    scope: &'static str,
    kind: &'static str,
    series: usize,
}

impl MetricEntry {
    pub fn new(base_name: &str, scope: Scope, kind: Kind, series: usize) -> MetricEntry {
        let name = format!("{base_name}{}", kind.suffix());
        MetricEntry { name, scope: scope.name(), kind: kind.name(), series }
    }
}

#[derive(Serialize)]
pub(super) struct ProblemEntry<'a> {
    severity: Severity,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// Where the line is not the config's, but a group's.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
}

pub(super) fn problem_entries<'a>(
    problems: &'a [Diagnostic],
    source: &'a ConfigText,
) -> Vec<ProblemEntry<'a>> {
    let entries = problems.iter().map(|problem| ProblemEntry {
        severity: problem.severity,
        message: &problem.message,
        line: problem.place(source).map(|(file, span)| file.line(&span)),
        file: problem
            .place(source)
            .map(|(file, _)| file.name())
            .filter(|name| *name != source.name()),
        help: problem.help.as_deref(),
    });
    entries.collect()
}

impl<'a> Report<'a> {
    pub fn new(
        machine: &Machine,
        plan: &'a Plan,
        naming: Naming,
        problems: Vec<ProblemEntry<'a>>,
    ) -> Self {
        let counters = plan.counters.iter().map(|counter| {
            let [config, config1, config2, config3] =
                counter.encoding.config.map(|word| format!("{word:#x}"));
            CounterEntry {
                eventset: &plan.sets[counter.set].name,
                event: &counter.event,
                pmu: &plan.pmus[counter.pmu].name,
                type_id: counter.encoding.type_id,
                config,
                config1,
                config2,
                config3: Some(config3).filter(|_| counter.encoding.config[3] != 0),
                exclude_user: counter.encoding.modes.exclude_user,
                exclude_kernel: counter.encoding.modes.exclude_kernel,
                exclude_host: counter.encoding.modes.exclude_host,
                exclude_guest: counter.encoding.modes.exclude_guest,
                scale: counter.scale,
                cpus: &plan.pmus[counter.pmu].cpus,
            }
        });
        let base_names = naming.base_names(plan.families.iter().map(|family| &*family.metadata));
        let mut metrics = Vec::new();
        for (family, base_name) in plan.families.iter().zip(base_names) {
            if let Some(scope) = family.metadata.hardware_scope() {
                metrics.push(MetricEntry::new(
                    base_name,
                    scope,
                    family.metadata.kind,
                    family.series,
                ));
            }
        }
        let count = |scope| machine.topology.count(scope);
        Report {
            topology: Some(TopologyEntry {
                sockets: count(Scope::Socket),
                numa_nodes: count(Scope::Numa),
                cores: count(Scope::Core),
                hwthreads: count(Scope::Hwthread),
            }),
            cpu_model: machine.model.name(),
            counters: counters.collect(),
            sensors: sensors::entries(plan),
            metrics,
            eventsets: turns::entries(plan, machine),
            workloads: None,
            problems,
        }
    }

    /// For a config that is refused.
    pub fn of_mistakes(problems: Vec<ProblemEntry<'a>>) -> Self {
        Report { problems, ..Report::default() }
    }

    pub fn json(&self) -> String {
        let json = serde_json::to_string_pretty(self).expect("the report is plain data");
        json.lines().map(|line| escaped(line) + "\n").collect()
    }

    pub fn tables(&self) -> [String; 3] {
        let mut machine = vec![grid::row(["CPU model", self.cpu_model.unwrap_or("unknown")])];
        if let Some(TopologyEntry { sockets, numa_nodes, cores, hwthreads }) = self.topology {
            let counts = [
                ("sockets", sockets),
                ("NUMA nodes", numa_nodes),
                ("cores", cores),
                ("hwthreads", hwthreads),
            ];
            machine.extend(counts.map(|(what, count)| vec![what.to_owned(), count.to_string()]));
        }
        let mut counters =
            vec![grid::row(["event set", "event", "PMU", "type", "config", "mode", "CPUs"])];
        counters.extend(self.counters.iter().map(CounterEntry::cells));
        let mut metrics = vec![grid::row(["metric", "kind", "series"])];
        let mut unused = 0;
        for MetricEntry { name, scope, kind, series } in &self.metrics {
            if *series == 0 && self.workloads.iter().flatten().any(|it| it.scope == *scope) {
                unused += 1;
            } else {
                metrics.push(grid::row([name, *kind, &series.to_string()]));
            }
        }
        let total: usize = self.metrics.iter().map(|metric| metric.series).sum();
        metrics.push(grid::row(["in all", "", &total.to_string()]));
        let mut metrics =
            grid::render(&metrics, |column| if column == 2 { Align::Right } else { Align::Left });
        if unused > 0 {
            metrics += &format!(
                "No workload here gets {unused} further metrics, by its method or its cgroup; \
                 `--format json` lists them with 0 series.\n"
            );
        }
        [grid::render(&machine, |_| Align::Left), grid::render(&counters, |_| Align::Left), metrics]
    }
}

impl CounterEntry<'_> {
    fn cells(&self) -> Vec<String> {
        let further = [Some(&self.config1), Some(&self.config2), self.config3.as_ref()];
        let further = (1..).zip(further).filter_map(|(index, word)| {
            word.filter(|word| *word != "0x0").map(|word| format!(",config{index}={word}"))
        });
        let config = self.config.clone() + &further.collect::<String>();
        let mode = match (self.exclude_user, self.exclude_kernel) {
            (false, false) => "all",
            (false, true) => "user",
            (true, false) => "kernel",
            (true, true) => "hypervisor",
        };
        let mode = match (self.exclude_host, self.exclude_guest) {
            (true, _) => format!("{mode} in guests"),
            (_, true) => format!("{mode} in the host"),
            _ => mode.to_owned(),
        };
        let (type_id, cpus) = (self.type_id.to_string(), self.cpus.to_string());
        grid::row([self.eventset, self.event, self.pmu, &type_id, &config, &mode, &cpus])
    }
}
