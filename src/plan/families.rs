//! The names, help and labels of what formulas give.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use typed_index_collections::{TiSlice, TiVec, ti_vec};

use super::choice::Choices;
use super::scopes::Output;
use crate::config::{Metric, Operand};
use crate::model::{FamilyId, Kind, Labels, Metadata, MetricId, Origin, SetId};

/// Bounds the work for a long chain of formulas.
const MOST_SETS_OF_A_METRIC: usize = 64;

/// One metric at one scope.
#[derive(Debug)]
pub struct PlannedFamily {
    pub metadata: Arc<Metadata>,
    /// As in `metadata`, which a round so need not fetch from memory.
    pub kind: Kind,
    /// The labels of each row. A plan knows no row of a workload scope.
    pub rows: Arc<[Labels]>,
    /// How many of the rows can have a value.
    pub series: usize,
    /// Differs if the formula, or anything that it names, differs.
    pub definition: u64,
}

pub(super) fn of(
    choices: &Choices,
    outputs: &TiSlice<FamilyId, Output>,
) -> TiVec<FamilyId, PlannedFamily> {
    let definitions = fingerprints(choices);
    let origins = origins(choices);
    let mut families = TiVec::with_capacity(outputs.len());
    for output in outputs {
        let metric = choices.definitions.metrics[output.metric].metric;
        let metadata = Metadata {
            clustercockpit_name: metric.clustercockpit_name.clone(),
            clustercockpit_types: output.clustercockpit_types,
            unit: metric.unit.clone(),
            origin: origins[output.metric].clone(),
            ..Metadata::at_scope(output.scope, &metric.name.value, &help(metric), metric.kind)
        };
        families.push(PlannedFamily {
            kind: metadata.kind,
            metadata: Arc::new(metadata),
            rows: choices.units.labels(output.scope),
            series: output.series,
            definition: definitions[output.metric],
        });
    }
    families
}

fn origins(choices: &Choices) -> TiVec<MetricId, Origin> {
    let definitions = choices.definitions;
    let mut sets: TiVec<MetricId, Vec<SetId>> = ti_vec![Vec::new(); definitions.metrics.len()];
    for &metric in &definitions.order {
        let mut own = Vec::from_iter(definitions.metrics[metric].set);
        if own.is_empty() {
            for other in choices.operands(metric).filter_map(Operand::metric) {
                own.extend(&sets[other]);
            }
            own.sort_unstable();
            own.dedup();
            own.truncate(MOST_SETS_OF_A_METRIC);
        }
        sets[metric] = own;
    }
    let names: TiVec<SetId, Arc<str>> = definitions.sets.iter().map(|it| it.name.into()).collect();
    let origin =
        |sets: &Vec<SetId>| Origin::Sets(sets.iter().map(|it| names[*it].clone()).collect());
    sets.iter().map(origin).collect()
}

fn help(metric: &Metric) -> String {
    let formula = metric.formula.as_ref().map_or("", |located| located.formula.text());
    let words: Vec<&str> = formula.split_whitespace().collect();
    let help = metric.help.clone().unwrap_or_else(|| match metric.kind {
        Kind::Gauge => format!("The last round's value of {}.", words.join(" ")),
        Kind::Counter => format!("The sum over all rounds of {}.", words.join(" ")),
    });
    match &metric.unit {
        Some(unit) => format!("{help} [{unit}]"),
        None => help,
    }
}

/// Events go by their spelling, which a CPU going offline does not change.
fn fingerprints(choices: &Choices) -> TiVec<MetricId, u64> {
    let definitions = choices.definitions;
    let mut prints: TiVec<MetricId, u64> = ti_vec![0; definitions.metrics.len()];
    for &metric in &definitions.order {
        let mut hasher = DefaultHasher::new();
        choices.formula(metric).map(|formula| formula.shape()).hash(&mut hasher);
        for operand in choices.operands(metric) {
            match operand {
                Operand::Event(event) | Operand::Boxes(event) => {
                    std::mem::discriminant(&operand).hash(&mut hasher);
                    for spec in &definitions.events[event].1.specs {
                        spec.value.text().hash(&mut hasher);
                    }
                }
                Operand::Metric(other) => prints[other].hash(&mut hasher),
                Operand::Builtin(builtin) => builtin.hash(&mut hasher),
            }
        }
        prints[metric] = hasher.finish();
    }
    prints
}
