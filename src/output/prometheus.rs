//! What a scrape shows in Prometheus's two text formats, and under which names.

use std::collections::BTreeMap;

use super::exposition::Rendered;
use super::{Format, Naming, Page, naming, own};
use crate::model::{Families, Family, LabelValue, Metadata};

pub(super) fn write(page: &Page, format: Format, rendered: &mut Rendered) -> String {
    let mut families: Vec<Family> = page.families().into_iter().map(|(it, _)| it).collect();
    let mut by_type = Families::default();
    if page.about.naming == Naming::ClusterCockpit {
        by_type = merge_by_type(&families, page);
        families.retain(|family| family.metadata.hardware_scope().is_none());
    }
    families.retain(|family| page.selection.shows(&family.metadata.origin));
    let measured = by_type.iter().chain(families);
    rendered.write(measured, &own::families(page), format == Format::OpenMetrics)
}

/// The hardware's families as ClusterCockpit names them. A metric's scopes share its name, and so
/// make one family. Each has one label, named after it.
fn merge_by_type(families: &[Family], page: &Page) -> Families {
    let names = Naming::ClusterCockpit.base_names(families.iter().map(|it| &**it.metadata));
    let mut by_name = BTreeMap::new();
    for (base_name, family @ &Family { metadata, .. }) in names.into_iter().zip(families) {
        if !page.selection.shows(&metadata.origin) {
            continue;
        }
        for scope in metadata.types() {
            let (_, series) = by_name.entry(base_name).or_insert((metadata, Vec::new()));
            for (labels, value) in family.series() {
                let id = naming::type_id(labels).map(LabelValue::Id);
                let label = id.map(|id| (scope.clustercockpit_name(), id));
                series.push((label.into_iter().collect(), value));
            }
        }
    }
    let mut merged = Families::default();
    for (base_name, (first, series)) in by_name {
        merged.push(Metadata::new(base_name, &first.help, first.kind), series);
    }
    merged
}
