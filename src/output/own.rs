//! The exporter's metrics about itself.

use std::sync::{Arc, LazyLock};
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Naming, Page};
use crate::host::CpuModel;
use crate::host::process::Usage;
use crate::model::Kind::{Counter, Gauge};
use crate::model::{Families, Kind, LabelValue, Labels, Metadata, State, Status, known_labels};

/// What stays the same for as long as the exporter runs.
#[derive(Clone, Debug)]
pub struct About {
    pub version: &'static str,
    pub model: CpuModel,
    pub started: SystemTime,
    pub naming: Naming,
    /// For line protocol, which no scraper labels.
    pub hostname: String,
    /// For people. In a pod, the host name is the pod's and this is its node's.
    pub node_name: String,
    /// Takes the place of `hostname` under `[push]`, since a pod's name changes with each update.
    pub kubernetes_node: Option<String>,
}

pub(super) fn families(page: &Page) -> Families {
    let mut families = Families::default();
    if let Some(snapshot) = page.fresh_sampled() {
        add_sets(&snapshot.statuses, &mut families);
    }
    let rounds = page.sampled.as_ref().map(|snapshot| snapshot.rounds).unwrap_or_default();
    let mut add = |name, help, kind, value| add_single(name, help, kind, value, &mut families);
    add(
        "hwperf_rounds",
        "Rounds of measurement completed.",
        Counter,
        Some(rounds.completed as f64),
    );
    add(
        "hwperf_last_round_timestamp_seconds",
        "When the last round ended, in seconds since the Unix epoch.",
        Gauge,
        page.sampled.as_ref().and_then(|snapshot| unix_seconds(snapshot.taken)),
    );
    let help = "1 while the PMU is handed over to a job.";
    add("hwperf_paused", help, Gauge, Some(rounds.paused.into()));
    let help = "Time for which the PMU has been handed over to jobs.";
    add("hwperf_paused_seconds", help, Counter, Some(rounds.paused_for.as_secs_f64()));
    let help = "0 while the config file is refused, and the config before it runs.";
    add("hwperf_config_last_reload_successful", help, Gauge, Some(page.reload_successful.into()));
    let help = "Log lines that were dropped, since standard error was full or closed.";
    let dropped = (page.dropped_log_lines > 0).then_some(page.dropped_log_lines as f64);
    add("hwperf_log_lines_dropped", help, Counter, dropped);
    let help = "Files about the CPUs and PMUs that cannot be read, or make no sense.";
    let unreadable = (page.unreadable_files > 0).then_some(page.unreadable_files as f64);
    add("hwperf_machine_unreadable_files", help, Gauge, unreadable);

    if let Some(counts) = &page.push_counts {
        counts.add_to(&mut families);
    }

    let About { version, model, started, .. } = &*page.about;
    let info = Metadata::new("hwperf_build_info", "The exporter's version. Always 1.", Gauge);
    families.push(info, [(vec![("version", (*version).into())], 1.0)]);
    let info = Metadata::new("hwperf_cpu_info", "The CPU model. Always 1.", Gauge);
    families.push(info, [(model_labels(model), 1.0)]);
    if let Some(usage) = &page.usage {
        add_process(usage, *started, &mut families);
    }
    families
}

/// A family of one series without labels, if there is a value.
pub(super) fn add_single(
    base_name: &str,
    help: &str,
    kind: Kind,
    value: Option<f64>,
    families: &mut Families,
) {
    static ONE_ROW: LazyLock<Arc<[Labels]>> = LazyLock::new(|| Arc::from([Labels::new()]));
    if let Some(value) = value {
        let family = families.add(Arc::new(Metadata::new(base_name, help, kind)), ONE_ROW.clone());
        families.values_mut(family).fill(value);
    }
}

fn add_sets(sets: &[Status], families: &mut Families) {
    let (mut states, mut coverages) = (Vec::new(), Vec::new());
    for set in sets {
        let name = ("eventset", LabelValue::from(set.subject.name()));
        for state in State::ALL {
            let labels = vec![name.clone(), ("state", state.name().into())];
            states.push((labels, f64::from(state == set.state)));
        }
        if let Some(coverage) = set.coverage {
            coverages.push((vec![name], coverage));
        }
    }
    let help = "1 for the event set's state in the last round, and 0 for the others.";
    families.push(Metadata::new("hwperf_eventset_state", help, Gauge), states);
    let help = "The least share of the last round that any of the event set's counters ran.";
    families.push(Metadata::new("hwperf_eventset_coverage_ratio", help, Gauge), coverages);
}

fn model_labels(model: &CpuModel) -> Labels {
    let [family, number, stepping] =
        [model.family, model.model, model.stepping].map(|it| it.map(|number| number.to_string()));
    known_labels([
        ("cpu_model", model.name()),
        ("vendor", model.vendor_id.as_deref()),
        ("family", family.as_deref()),
        ("model", number.as_deref()),
        ("stepping", stepping.as_deref()),
        ("model_name", model.brand.as_deref()),
    ])
}

fn add_process(usage: &Usage, started: SystemTime, families: &mut Families) {
    let help = "User and system CPU time used, in seconds.";
    add_single("process_cpu_seconds", help, Counter, Some(usage.cpu.as_secs_f64()), families);
    let gauges = [
        ("process_resident_memory_bytes", "Resident memory in bytes.", usage.resident_bytes),
        ("process_virtual_memory_bytes", "Virtual memory in bytes.", usage.virtual_bytes),
        ("process_open_fds", "Open file descriptors.", usage.open_descriptors),
        ("process_max_fds", "The limit on open file descriptors.", usage.descriptor_limit),
    ];
    for (name, help, value) in gauges {
        add_single(name, help, Gauge, value.map(|value| value as f64), families);
    }
    let help = "When the process started, in seconds since the Unix epoch.";
    add_single("process_start_time_seconds", help, Gauge, unix_seconds(started), families);
}

pub(super) fn unix_seconds(time: SystemTime) -> Option<f64> {
    time.duration_since(UNIX_EPOCH).ok().map(|since| since.as_secs_f64())
}
