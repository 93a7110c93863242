//! `--workload`: leaves out all that is not about the workloads of a name.

use std::collections::HashSet;

use crate::model::{Families, LabelValue, Labels, Metadata, workload_title};
use crate::output::summary::table;

/// Each workload's first label, which all its series start with.
type Chosen = HashSet<(&'static str, LabelValue)>;

/// A whole name or id comes before a part of one, so that job 47 is not job 4711 too.
pub(super) fn choose(families: &Families, name: &str) -> Result<Chosen, String> {
    let running = table::running(families);
    if running.is_empty() {
        return Err("no workload was found; `[workloads]` in the config says which to look for, \
                    and `check` lists them"
            .to_owned());
    }
    let (mut whole, mut partly) = (Chosen::new(), Chosen::new());
    for (_, labels) in &running {
        let (title, id) = (workload_title(labels), labels[0].1.to_string());
        if title == name || id == name || title.ends_with(&format!("/{name}")) {
            whole.insert(labels[0].clone());
        } else if title.contains(name) || id.starts_with(name) && name.len() >= table::SHORTEST_ID {
            partly.insert(labels[0].clone());
        }
    }
    [whole, partly].into_iter().find(|chosen| !chosen.is_empty()).ok_or_else(|| {
        format!("no workload has {name:?} in its name; without `--workload`, all are listed")
    })
}

pub(super) fn keep(families: &Families, chosen: &Chosen) -> Families {
    let is_chosen = |labels: &Labels| labels.first().is_some_and(|first| chosen.contains(first));
    let mut kept = Families::default();
    for family in families.iter().filter(|family| family.rows.iter().any(is_chosen)) {
        let series = family.series().filter(|(labels, _)| is_chosen(labels));
        kept.push(
            Metadata::clone(family.metadata),
            series.map(|(labels, value)| (labels.clone(), value)),
        );
    }
    kept
}
