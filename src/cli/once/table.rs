//! A snapshot as tables for a terminal.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use crate::cli::grid::{self, Align};
use crate::cli::workload_table;
use crate::model::{Family, Kind, Metadata, Scope, Snapshot};
use crate::output::summary::table::{ABSENT, Table};
use crate::output::{Page, units};

/// Each takes a dozen lines or more.
const MOST_WORKLOADS_IN_FULL: usize = 5;
const ONLY_THE_TABLE: &str = "`--workload NAME` prints all the series of one.\n";
/// Past this a time has no RFC 3339 form, and a file's owner can set any.
const YEAR_10000: f64 = 253_402_300_800.0;

pub fn render(sampled: &Snapshot, page: &Page, is_narrowed: bool) -> String {
    let mut parts = vec![format!("One round of {:.3} s\n", sampled.window.as_secs_f64())];
    parts.extend(by_socket(sampled));
    let finer = [Scope::Numa, Scope::L3, Scope::Core, Scope::Hwthread];
    parts.extend(finer.into_iter().filter_map(|scope| by_unit(sampled, scope)));
    let families = page.families().into_iter().map(|(family, _)| family);
    let mut blocks = by_labels(families.filter(|it| it.metadata.hardware_scope().is_none()));
    // The counters hold this round's rise already.
    let workloads = Table::of(&sampled.families, &sampled.families, sampled.window);
    if !workloads.rows.is_empty() {
        parts.push(workload_table::render(&workloads, workloads.rows.iter()));
    }
    let is_in_full = is_narrowed || workloads.rows.len() <= MOST_WORKLOADS_IN_FULL;
    for row in &workloads.rows {
        let block = blocks.remove(&Some(format!("{}={}", row.id_label, row.id)));
        parts.extend(block.filter(|_| is_in_full));
    }
    if !is_in_full {
        parts.push(ONLY_THE_TABLE.to_owned());
    }
    parts.extend(blocks.into_values());
    let mut observed = page.observed.iter().flat_map(|snapshot| snapshot.families.iter());
    if observed.any(|family| family.metadata.kind == Kind::Counter) {
        parts
            .push("The observers' counters are the kernel's totals, not the round's.\n".to_owned());
    }
    if !sampled.statuses.is_empty() {
        parts.push(sets(sampled));
    }
    parts.join("\n")
}

/// A row per metric, a column per socket, and one for the node.
fn by_socket(snapshot: &Snapshot) -> Option<String> {
    let mut header = vec!["metric".to_owned()];
    let mut columns = Vec::new();
    if let Some(family) = families(snapshot, Scope::Socket).first() {
        for (row, labels) in family.rows.iter().enumerate() {
            header.push(format!("socket {}", labels[0].1));
            columns.push((Scope::Socket, row));
        }
    }
    if !families(snapshot, Scope::Node).is_empty() {
        header.push("node".to_owned());
        columns.push((Scope::Node, 0));
    }

    let mut rows = vec![header];
    let wide: Vec<(Scope, Family)> =
        snapshot.families.of_hardware().filter(|(scope, _)| *scope >= Scope::Socket).collect();
    for metric in wide.chunk_by(|(_, a), (_, b)| a.metadata.name == b.metadata.name) {
        let mut cells = vec![title(metric[0].1.metadata)];
        for (scope, row) in &columns {
            cells.push(match metric.iter().find(|(own, _)| own == scope) {
                Some((_, family)) => cell(family, *row),
                None => ABSENT.to_owned(),
            });
        }
        rows.push(cells);
    }
    (rows.len() > 1).then(|| grid::render(&rows, names_left))
}

/// A row per unit of a scope that may have hundreds, and a column per metric.
fn by_unit(snapshot: &Snapshot, scope: Scope) -> Option<String> {
    let families = families(snapshot, scope);
    let units = families.first()?.rows;
    let mut header = vec![scope.labels()[0].0.to_owned()];
    header.extend(families.iter().map(|family| title(family.metadata)));
    let mut rows = vec![header];
    for (row, labels) in units.iter().enumerate() {
        let mut cells = vec![labels[0].1.to_string()];
        cells.extend(families.iter().map(|family| cell(family, row)));
        rows.push(cells);
    }
    Some(grid::render(&rows, names_left))
}

/// A block for each first label, such as a job or a device, with a row per series.
fn by_labels<'a>(families: impl Iterator<Item = Family<'a>>) -> BTreeMap<Option<String>, String> {
    let mut blocks: BTreeMap<Option<String>, Vec<Vec<String>>> = BTreeMap::new();
    for family in families {
        let name = family.metadata.exposed_name();
        let name = name.strip_prefix("hwperf_").unwrap_or(&name);
        for (labels, value) in family.series() {
            // Of the series for all the states, only the current one says something.
            if value == 0.0 && name.ends_with("_state") {
                continue;
            }
            let mut labels = labels.iter().map(|(label, text)| format!("{label}={text}"));
            let block = blocks.entry(labels.next()).or_default();
            let value = match UNIX_EPOCH.checked_add(Duration::from_secs(value as u64)) {
                Some(time) if name.ends_with("_timestamp_seconds") && value < YEAR_10000 => {
                    humantime::format_rfc3339_seconds(time).to_string()
                }
                _ => units::of_metric(value, family.metadata),
            };
            block.push(grid::row([name, &value, &labels.collect::<Vec<_>>().join(" ")]));
        }
    }
    let align = |column| if column == 1 { Align::Right } else { Align::Left };
    let mut texts = BTreeMap::new();
    for (title, rows) in blocks {
        let heading = title.as_ref().map(|title| grid::render(&[grid::row([title])], names_left));
        texts.insert(title, heading.unwrap_or_default() + &grid::render(&rows, align));
    }
    texts
}

fn sets(snapshot: &Snapshot) -> String {
    let mut rows = vec![grid::row(["event set", "state", "coverage"])];
    rows.extend(snapshot.statuses.iter().map(|set| {
        let coverage =
            set.coverage.map_or(ABSENT.to_owned(), |share| units::readable(share, "ratio", None));
        grid::row([
            set.subject.name(),
            set.state.name(),
            &coverage,
            set.reason.as_deref().unwrap_or_default(),
        ])
    }));
    grid::render(&rows, |column| if column == 2 { Align::Right } else { Align::Left })
}

fn families(snapshot: &Snapshot, scope: Scope) -> Vec<Family<'_>> {
    snapshot.families.iter().filter(|family| family.metadata.scope == Some(scope)).collect()
}

fn title(metadata: &Metadata) -> String {
    format!("{}{}", metadata.name, metadata.kind.suffix())
}

fn cell(family: &Family, row: usize) -> String {
    match family.values[row] {
        value if value.is_nan() => ABSENT.to_owned(),
        value => units::of_metric(value, family.metadata),
    }
}

fn names_left(column: usize) -> Align {
    if column == 0 { Align::Left } else { Align::Right }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Families, Kind};

    #[test]
    fn a_workloads_value_has_its_metrics_unit() {
        let mut families = Families::default();
        for (name, unit) in [("flops_per_second", None), ("vector_ratio", Some("%".to_owned()))] {
            let metadata =
                Metadata { unit, ..Metadata::at_scope(Scope::Job, name, "", Kind::Gauge) };
            families.push(metadata, [(vec![("slurm_job_id", "7".into())], 93.5)]);
        }
        let text: String = by_labels(families.iter()).into_values().collect();
        assert!(text.contains(" 93.5 FLOP/s\n") && text.contains(" 93.5 %\n"), "{text}");
    }
}
