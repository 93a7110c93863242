//! The heat map: one metric, with a cell for each unit of its scope.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::query::Query;
use super::text::{Escaped, short};
use crate::model::{Family, Labels, Metadata, Scope, Snapshot};
use crate::output::summary::heat::{self, SHADES, Scale};
use crate::output::summary::words::{counted, noun};

/// With more cells than this, each shows only its number, and its value on hover.
const CELLS_WITH_VALUES: usize = 128;

struct Cell<'a> {
    labels: &'a Labels,
    /// NaN where the series is absent.
    value: f64,
}

pub(super) fn write(out: &mut String, snapshot: &Snapshot, query: &Query) -> fmt::Result {
    out.push_str("<h2>Heat map</h2>\n");
    let (measured, asked) = (heat::measured(&snapshot.families), query.metric);
    let found = measured.iter().find(|(_, Family { metadata, .. })| {
        asked.is_some_and(|asked| metadata.name == asked || metadata.exposed_name() == asked)
    });
    let Some(&(scope, family)) = found.or(measured.first()) else {
        return writeln!(out, "<p class=\"notice\">No metric has a value in this round.</p>");
    };
    if asked.is_some() && found.is_none() {
        out.push_str(
            "<p class=\"notice\">The metric that you asked for has no value in this round, \
             so this is another.</p>\n",
        );
    }
    write_chooser(out, &measured, family.metadata, query)?;
    write_map(out, scope, family)
}

fn write_chooser(
    out: &mut String,
    measured: &[(Scope, Family)],
    shown: &Metadata,
    query: &Query,
) -> fmt::Result {
    let mut finest = BTreeMap::new();
    for (scope, family) in measured {
        finest.entry(&family.metadata.name).or_insert(*scope);
    }
    let mut offered = measured.to_vec();
    offered.retain(|(scope, family)| finest[&family.metadata.name] == *scope);
    offered.sort_by_key(|(scope, family)| (*scope, &family.metadata.name));
    out.push_str("<form><select name=\"metric\" aria-label=\"Metric\">\n");
    for families in offered.chunk_by(|(a, _), (b, _)| a == b) {
        writeln!(out, "<optgroup label=\"Per {}\">", noun(families[0].0))?;
        for (_, family) in families {
            let Metadata { name, kind, .. } = &**family.metadata;
            let selected = if *name == shown.name { " selected" } else { "" };
            let (name, suffix) = (Escaped(name), kind.suffix());
            writeln!(out, "<option value=\"{name}\"{selected}>{name}{suffix}</option>")?;
        }
        out.push_str("</optgroup>\n");
    }
    out.push_str("</select>");
    for (name, value) in (Query { metric: None, ..*query }).parameters() {
        write!(out, "<input type=\"hidden\" name=\"{name}\" value=\"{}\">", Escaped(value))?;
    }
    writeln!(out, " <button>Show</button></form>")
}

fn write_map(out: &mut String, scope: Scope, family: Family) -> fmt::Result {
    let (name, help) = (family.metadata.exposed_name(), Escaped(&family.metadata.help));
    writeln!(out, "<p class=\"long\"><code>{}</code> {help}</p>", Escaped(&name))?;
    let values = || family.series().map(|(_, value)| value);
    let Some(scale) = Scale::of(&family.metadata.name, values().collect()) else { return Ok(()) };

    let dense = family.rows.len() > CELLS_WITH_VALUES;
    writeln!(out, "<div class=\"map{}\">", if dense { " dense" } else { "" })?;
    for (heading, columns) in arrange(scope, family).into_values() {
        write!(out, "<section><h3>{heading}</h3><div class=\"cells\">")?;
        for column in columns.values() {
            out.push_str("<div>");
            for cell in column {
                write_cell(out, cell, scope, &scale, dense)?;
            }
            out.push_str("</div>");
        }
        out.push_str("</div></section>\n");
    }
    write!(out, "</div>\n<p class=\"legend\">{} <span>", short(scale.from))?;
    (0..SHADES).try_for_each(|shade| write!(out, "<i class=\"s{shade}\"></i>"))?;
    write!(out, "</span> {}", short(scale.to))?;
    if values().count() < family.rows.len() {
        out.push_str(" <i class=\"absent\"></i> not measured");
    }
    write!(out, "</p>\n<p class=\"quiet\">{} measured", counted(values().count(), noun(scope)))?;
    if scale.lowest < scale.highest {
        let [lowest, median, highest] = [scale.lowest, scale.median, scale.highest].map(short);
        write!(out, ", from {lowest} to {highest}, with a median of {median}")?;
    }
    out.push('.');
    if dense {
        out.push_str(" Point at a cell for its value.");
    }
    if scope != Scope::Hwthread {
        out.push_str(" Cells are per CPU for a metric that has <code>hwthread</code> among its <code>scopes</code>.");
    }
    writeln!(out, "</p>")
}

/// The cells of each core, so that its hwthreads stand one above the other.
type Columns<'a> = BTreeMap<Option<u32>, Vec<Cell<'a>>>;

/// By socket and NUMA node, as far as those are larger than a cell, each with its heading.
fn arrange(scope: Scope, family: Family<'_>) -> BTreeMap<[Option<u32>; 2], (String, Columns<'_>)> {
    const DOMAINS: [Scope; 2] = [Scope::Socket, Scope::Numa];
    let mut domains = BTreeMap::new();
    for (labels, &value) in family.rows.iter().zip(family.values) {
        let ids = DOMAINS.map(|domain| id(labels, domain).filter(|_| domain > scope));
        let (_, columns) = domains.entry(ids).or_insert_with(|| {
            let named =
                DOMAINS.iter().zip(ids).filter_map(|(scope, id)| Some(unit(*scope, Some(id?))));
            (named.collect::<Vec<_>>().join(", "), Columns::new())
        });
        let column = id(labels, Scope::Core).or(id(labels, scope));
        columns.entry(column).or_default().push(Cell { labels, value });
    }
    domains
}

fn write_cell(
    out: &mut String,
    cell: &Cell,
    scope: Scope,
    scale: &Scale,
    dense: bool,
) -> fmt::Result {
    let (class, value) = if cell.value.is_nan() {
        ("absent".to_owned(), None)
    } else {
        (format!("s{}", scale.shade(cell.value)), Some(short(cell.value)))
    };
    let id = id(cell.labels, scope);
    write!(
        out,
        "<div class=\"{class}\" title=\"{}: {}\"><small>{}</small><b>{}</b></div>",
        unit(scope, id),
        value.as_deref().unwrap_or("not measured"),
        match id {
            Some(id) if dense => id.to_string(),
            _ => unit(scope, id),
        },
        value.as_deref().unwrap_or("–"),
    )
}

/// The id of the unit of `scope` that a row is, or is in.
fn id(labels: &Labels, scope: Scope) -> Option<u32> {
    let (own, _) = scope.labels().first()?;
    labels.iter().find(|(label, _)| label == own)?.1.id()
}

fn unit(scope: Scope, id: Option<u32>) -> String {
    id.map_or(noun(scope).to_owned(), |id| format!("{} {id}", noun(scope)))
}
