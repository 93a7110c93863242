//! A record as a few lines for the job's owner.

use super::{Record, bottleneck};
use crate::cli::grid::{self, Align};
use crate::model::text::escaped;
use crate::output::units::readable;

/// Each line with its parts. A part is a metric, and a text with `{}` in the place of its value.
const LINES: [(&str, &[(&str, &str)]); 10] = [
    (
        "CPU efficiency",
        &[
            ("cpu_efficiency_ratio", "{}"),
            ("cpu_seconds_total", "{} of CPU time used"),
            ("allocated_cpu_seconds_total", "{} allocated"),
        ],
    ),
    (
        "Memory efficiency",
        &[
            ("memory_efficiency_ratio", "{}"),
            ("memory_peak_bytes", "{} at the peak"),
            ("memory_limit_bytes", "{} allowed"),
        ],
    ),
    (
        "Instructions",
        &[("instructions_total", "{}"), ("ipc", "{} per cycle"), ("frequency_hertz", "at {}")],
    ),
    (
        "Floating point",
        &[("flops_per_second", "{}"), ("flops_double_per_second", "{} in double precision")],
    ),
    ("Vectorisation", &[("flops_vector_ratio", "{} of the floating-point operations")]),
    ("Memory bandwidth", &[("memory_traffic_bytes_per_second", "{}")]),
    (
        "Top-down",
        &[
            ("topdown_retiring_ratio", "{} retiring"),
            ("topdown_backend_bound_ratio", "{} back end"),
            ("topdown_frontend_bound_ratio", "{} front end"),
            ("topdown_bad_speculation_ratio", "{} bad speculation"),
        ],
    ),
    ("Energy", &[("estimated_energy_joules_total", "{}, estimated")]),
    (
        "Package energy",
        &[("package_energy_joules_total", "{} measured"), ("package_power_watts", "at {}")],
    ),
    ("DRAM energy", &[("dram_energy_joules_total", "{} measured"), ("dram_power_watts", "at {}")]),
];

pub(super) fn render(record: &Record) -> String {
    let mut rows = Vec::new();
    for (title, parts) in [("Owner", owner(record)), ("Time", time(record))] {
        add_row(title, &parts, &mut rows);
    }
    for (title, metrics) in LINES {
        let mut parts = Vec::new();
        for (name, text) in metrics {
            if let Some(value) = record.value(name).or(record.total(name)) {
                parts.push(text.replace("{}", &quantity(value, name)));
            }
        }
        // A socket's energy is known only for the rounds in which the job had all of it.
        if let [(energy, _), (power, _)] = metrics
            && power.ends_with("_watts")
            && let (Some(joules), Some(watts)) = (record.total(energy), record.value(power))
            && watts > 0.0
        {
            parts.push(format!("over {:.0} s", joules / watts));
        }
        add_row(title, &parts, &mut rows);
    }
    let id = escaped(record.0["id"].as_str().unwrap_or_default());
    let state = if record.has_ended() { "has ended" } else { "is still running" };
    let mut text = format!("Job {id} {state}. On this node:\n");
    text += &grid::render(&rows, |_| Align::Left);
    if let Some(sentence) = bottleneck::likely(record) {
        text += &format!("{sentence}\n");
    }
    text
}

fn add_row(title: &str, parts: &[String], rows: &mut Vec<Vec<String>>) {
    if !parts.is_empty() {
        rows.push(vec![format!("  {title}"), parts.join(", ")]);
    }
}

fn owner(record: &Record) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(uid) = record.0["uid"].as_u64() {
        parts.push(format!("uid {uid}"));
    }
    for (name, value) in record.0["labels"].as_object().into_iter().flatten() {
        parts.push(escaped(&format!("{name} {}", value.as_str().unwrap_or_default())));
    }
    parts
}

fn time(record: &Record) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(elapsed) = record.elapsed_seconds() {
        parts.push(format!("{} elapsed", duration(elapsed)));
    }
    parts.push(format!("{} counted", duration(record.measured_seconds())));
    if let Some(cpus) = record.0["cpus"].as_u64() {
        parts.push(format!("on {cpus} CPU{}", if cpus == 1 { "" } else { "s" }));
    }
    parts
}

fn quantity(value: f64, name: &str) -> String {
    let name = name.strip_suffix("_total").unwrap_or(name);
    if name.ends_with("_seconds") { duration(value) } else { readable(value, name, None) }
}

fn duration(seconds: f64) -> String {
    if seconds < 100.0 {
        return format!("{seconds:.1} s");
    }
    let whole = seconds.round() as u64;
    format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shows_what_is_known_in_units_that_people_read() {
        let record = Record(json!({
            "id": "4711", "uid": 1001, "labels": {"account": "physics"}, "state": "ended",
            "cpus": 72, "measured_seconds": 3725.0,
            "totals": {
                "elapsed_seconds_total": 3725.2, "cpu_seconds_total": 260_168.0,
                "allocated_cpu_seconds_total": 268_214.4, "instructions_total": 4.1e14,
                "estimated_energy_joules_total": 2.01e6, "package_energy_joules_total": 1.79e6,
            },
            "values": {
                "cpu_efficiency_ratio": 0.97, "memory_efficiency_ratio": 0.25,
                "memory_peak_bytes": 64e9, "memory_limit_bytes": 256e9, "ipc": 0.66,
                "flops_per_second": 9.1e10, "flops_vector_ratio": 0.93, "llc_mpki": 21.0,
                "memory_traffic_bytes_per_second": 3.02e11, "package_power_watts": 481.2,
                "topdown_retiring_ratio": 0.14, "topdown_backend_bound_ratio": 0.81,
                "topdown_frontend_bound_ratio": 0.03, "topdown_bad_speculation_ratio": 0.02,
            },
        }));
        let expected = "\
Job 4711 has ended. On this node:
  Owner              uid 1001, account physics
  Time               1:02:05 elapsed, 1:02:05 counted, on 72 CPUs
  CPU efficiency     97.0 %, 72:16:08 of CPU time used, 74:30:14 allocated
  Memory efficiency  25.0 %, 64.0 GB at the peak, 256 GB allowed
  Instructions       410 T, 0.660 per cycle
  Floating point     91.0 GFLOP/s
  Vectorisation      93.0 % of the floating-point operations
  Memory bandwidth   302 GB/s
  Top-down           14.0 % retiring, 81.0 % back end, 3.0 % front end, 2.0 % bad speculation
  Energy             2.01 MJ, estimated
  Package energy     1.79 MJ measured, at 481 W, over 3720 s
Likely bottleneck: memory. The back end stalled in 81 % of the slots, with 21 misses of the last cache per 1,000 instructions.
";
        assert_eq!(render(&record), expected);
    }

    #[test]
    fn a_label_drives_no_terminal_and_starts_no_line() {
        let labels = json!({"account": "a\u{1b}[2J\u{9b}\nJob 2 {}"});
        let record = Record(json!({"id": "1\r", "state": "running", "labels": labels}));
        let expected = "Job 1\\u000d is still running. On this node:\n  \
            Owner  account a\\u001b[2J\\u009b\\nJob 2 {}\n  Time   0.0 s counted\n";
        assert_eq!(render(&record), expected);
    }
}
