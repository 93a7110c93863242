//! Fills the table from a round's families.

use std::collections::HashMap;
use std::time::Duration;

use super::{BY_CPU, Column, Row, Table};
use crate::model::{Families, Kind, Labels, Scope, workload_title};
use crate::output::summary::columns::{COLUMNS, Definition};
use crate::plan::CgroupMetric;

impl Table {
    /// `rises` has each counter's rise in the round, which lasted for `window`.
    pub fn of(families: &Families, rises: &Families, window: Duration) -> Table {
        let (mut table, mut places) = (Table::default(), HashMap::new());
        for (scope, labels) in running(families) {
            places.insert(&labels[0], table.rows.len());
            table.rows.push(Row {
                scope: scope.name().to_owned(),
                name: workload_title(labels),
                id_label: labels[0].0.to_owned(),
                id: labels[0].1.to_string(),
                labels: String::new(),
                values: Vec::new(),
            });
        }
        for labels in with_own_labels(families) {
            if let Some(place) = labels.first().and_then(|first| places.get(first)) {
                table.rows[*place].labels = own_labels(labels);
            }
        }
        for definition in &COLUMNS {
            let (source, divisor) = match definition.kind {
                Kind::Counter => (rises, window.as_secs_f64()),
                Kind::Gauge => (families, 1.0),
            };
            let mut values = vec![None; table.rows.len()];
            for family in source.iter().filter(|family| definition.shows(family.metadata)) {
                for (labels, value) in family.series() {
                    if let Some(place) = places.get(&labels[0]) {
                        values[*place] = Some(value / divisor).filter(|it| it.is_finite());
                    }
                }
            }
            table.add_column(definition, values);
        }
        table.rows.sort_by(Row::by_load);
        table
    }

    fn add_column(&mut self, definition: &Definition, values: Vec<Option<f64>>) {
        if definition.key != BY_CPU && values.iter().all(Option::is_none) {
            return;
        }
        let Definition { key, title, help, unit, .. } = *definition;
        let [key, title, help, unit] = [key, title, help, unit].map(str::to_owned);
        self.columns.push(Column { key, title, help, unit });
        for (row, value) in self.rows.iter_mut().zip(values) {
            row.values.push(value);
        }
    }
}

/// Each running workload, with the labels of its info.
pub fn running(families: &Families) -> Vec<(Scope, &Labels)> {
    let mut running = Vec::new();
    for family in families.iter().filter(|family| family.metadata.name == CgroupMetric::Info.name())
    {
        if let Some(scope) = family.metadata.scope.filter(|scope| scope.is_workload()) {
            running.extend(family.series().map(|(labels, _)| (scope, labels)));
        }
    }
    running
}

fn with_own_labels(families: &Families) -> impl Iterator<Item = &Labels> {
    const FAMILIES: [&str; 2] = ["hwperf_job_labels_info", "hwperf_pod_owner_info"];
    let found = families.iter().filter(|it| FAMILIES.contains(&it.metadata.base_name.as_str()));
    found.flat_map(|family| family.rows.iter())
}

/// A job's from its prolog, and those of a pod that the config copies.
fn own_labels(labels: &Labels) -> String {
    let is_job = labels[0].0 == "slurm_job_id";
    let mut parts = Vec::new();
    for (name, value) in &labels[1..] {
        let name = if is_job { Some(*name) } else { name.strip_prefix("label_") };
        if let Some(name) = name {
            parts.push(format!("{name}={value}"));
        }
    }
    parts.join(" ")
}
