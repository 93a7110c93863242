//! Metrics' units, and values as people read them: `2.60 GHz`, `41.3 GB/s`, `12.5 %`.

use crate::model::Metadata;

/// What a metric's name ends in by convention, its symbol, and ClusterCockpit's sign for it. Longer
/// endings come first.
const UNITS: [Unit; 9] = [
    ("bytes_per_second", "B/s", Some("B/s")),
    ("per_second", "/s", None),
    ("bytes", "B", Some("B")),
    ("hertz", "Hz", Some("Hz")),
    ("joules", "J", Some("J")),
    ("watts", "W", Some("W")),
    ("celsius", "°C", Some("degC")),
    ("seconds", "s", Some("s")),
    ("ratio", "%", None),
];
const FLOPS: Unit = ("per_second", "FLOP/s", Some("F/s"));
const PREFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];

type Unit = (&'static str, &'static str, Option<&'static str>);

fn unit_by_name(name: &str) -> Option<Unit> {
    if name.starts_with("flops_") && name.ends_with("_per_second") {
        return Some(FLOPS);
    }
    UNITS.into_iter().find(|(ending, ..)| {
        name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'))
    })
}

/// For the tag `unit`: as it is configured, and else as the name tells it.
pub(super) fn clustercockpit_sign(metadata: &Metadata) -> Option<&str> {
    metadata.unit.as_deref().or_else(|| unit_by_name(&metadata.name)?.2)
}

/// A value of that metric.
pub fn of_metric(value: f64, metadata: &Metadata) -> String {
    readable(value, &metadata.name, metadata.unit.as_deref())
}

/// `value` of the metric `name`, in the unit that it declares or else that its name ends in.
pub fn readable(value: f64, name: &str, declared: Option<&str>) -> String {
    let symbol = |name: &str| Some(unit_by_name(name)?.1);
    let known = |unit: &&str| *unit != "%" && UNITS.iter().any(|(_, symbol, _)| symbol == unit);
    let unit = match declared {
        Some(unit) => symbol(unit).or(Some(unit).filter(known)),
        None => symbol(name).or(Some("")),
    };
    let text = match unit {
        Some("%") => format!("{:.1} %", value * 100.0),
        Some("s") => format!("{} s", three_digits(value)),
        // A small count is exact, and shown so.
        Some(unit) if value.abs() < 1000.0 && value.fract() == 0.0 => format!("{value:.0} {unit}"),
        Some(unit) => {
            let (value, prefix) = with_prefix(value);
            format!("{} {prefix}{unit}", three_digits(value))
        }
        // It may have a prefix of its own, as `MB/s` does.
        None => format!("{} {}", three_digits(value), declared.unwrap_or_default()),
    };
    text.trim_end().to_owned()
}

fn with_prefix(mut value: f64) -> (f64, &'static str) {
    let mut index = 0;
    while value.abs() >= 999.5 && index + 1 < PREFIXES.len() {
        value /= 1000.0;
        index += 1;
    }
    (value, PREFIXES[index])
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        1e15.. => format!("{value:.2e}"),
        0.0 | 99.95.. => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        0.01.. => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_unit_from_the_metric_or_its_name() {
        for (value, name, unit, expected) in [
            (2.6e9, "frequency_hertz", None, "2.60 GHz"),
            (41.26e9, "memory_traffic_bytes_per_second", None, "41.3 GB/s"),
            (1.5e12, "flops_double_per_second", None, "1.50 TFLOP/s"),
            (999.7, "page_faults_per_second", None, "1.00 k/s"),
            (0.125, "branch_miss_ratio", None, "12.5 %"),
            (1.234, "ipc", None, "1.23"),
            (61.5, "temperature_celsius", None, "61.5 °C"),
            (17.0, "page_faults", None, "17"),
            (0.00042, "llc_mpki", None, "4.20e-4"),
            (2048.0, "traffic", Some("bytes"), "2.05 kB"),
            (52_000.4, "bandwidth", Some("MB/s"), "52000 MB/s"),
            (12.5, "busy", Some("%"), "12.5 %"),
        ] {
            assert_eq!(readable(value, name, unit), expected);
        }
    }
}
