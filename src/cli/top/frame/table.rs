//! The workloads, in as many rows and columns as there is room for.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::text::{self, spaces, spread};
use crate::cli::top::view::View;
use crate::model::text::escaped;
use crate::output::summary::table::{BY_NAME, Row, Table};

const GAP: usize = 2;
/// Where names are long, they get this share of the width before the numbers get any.
const PERCENT_FOR_NAMES: usize = 35;
const NAME_TITLE: &str = "Workload";

/// In cells, with the gap to the next or the last.
struct Widths {
    /// 0 where all rows have one scope.
    scope: usize,
    name: usize,
    /// The place of each column that is shown, and its width.
    columns: Vec<(usize, usize)>,
}

/// A title, a header and rows: `height` lines or fewer.
pub(super) fn lines(
    table: &Table,
    view: &mut View,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let rows = view.rows(table);
    view.page = height.saturating_sub(2);
    view.first_row = view.first_row.min(rows.len().saturating_sub(view.page));
    let shown = view.first_row..rows.len().min(view.first_row + view.page);
    let widths = Widths::of(table, view, width);

    let mut parts = Vec::new();
    if shown.len() < rows.len() {
        parts.push(format!("rows {}-{}", shown.start + 1, shown.end));
    }
    if widths.columns.len() < table.columns.len() {
        parts.push(format!("{} of {} columns", widths.columns.len(), table.columns.len()));
    }
    let title = title(table, view, rows.len()).bold();
    let mut lines = vec![spread(title.into(), parts.join(", ").dim().into(), width)];
    lines.push(header(table, view, &widths));
    lines.extend(rows[shown].iter().map(|row| line(table, row, &widths)));
    lines
}

pub(super) fn title(table: &Table, view: &View, matches: usize) -> String {
    let mut choices = Vec::new();
    choices.extend(view.scope.map(|scope| format!("only {scope}s")));
    if !view.filter.is_empty() {
        choices.push(format!("with \"{}\"", escaped(&view.filter)));
    }
    if choices.is_empty() {
        return table.counts();
    }
    format!("{matches} of {} workloads: {}", table.rows.len(), choices.join(" "))
}

impl Widths {
    /// They go by all rows, so that nothing moves while the user scrolls or types.
    fn of(table: &Table, view: &View, width: usize) -> Widths {
        let widest = |text_of: &dyn Fn(&Row) -> String, title: &str| {
            let widths = table.rows.iter().map(|row| text::width(&text_of(row)));
            // One more for the mark of the sorted column.
            widths.fold(text::width(title) + 1, usize::max)
        };
        let is_mixed = view.scope.is_none() && table.scopes().len() > 1;
        let scope = if is_mixed { widest(&|row| row.scope.clone(), "Scope") + 1 } else { 0 };
        let name = widest(&|row| row.name.clone(), NAME_TITLE).min(width * PERCENT_FOR_NAMES / 100);
        let mut columns = Vec::new();
        for (place, column) in table.columns.iter().enumerate() {
            columns.push((place, widest(&|row| table.text(row, place), &column.title) + GAP));
        }
        let sorted = table.find(table.sort_key(&view.sort)).unwrap_or(0);
        let used = |columns: &[(usize, usize)]| -> usize { columns.iter().map(|it| it.1).sum() };
        while columns.len() > 1 && scope + name + used(&columns) > width {
            // The sorted column stays in view, and the first as long as it can.
            let last = columns.len() - 1;
            columns.remove(if columns[last].0 == sorted { usize::from(last > 1) } else { last });
        }
        let whole_name = widest(&|row| format!("{}  {}", row.name, row.labels), NAME_TITLE);
        Widths {
            scope,
            name: width.saturating_sub(scope + used(&columns)).min(whole_name),
            columns,
        }
    }
}

fn header(table: &Table, view: &View, widths: &Widths) -> Line<'static> {
    let sorted = table.sort_key(&view.sort);
    let mark = if (sorted == BY_NAME) == view.is_reversed { "▼" } else { "▲" };
    let marked =
        |key: &str, title: &str| format!("{title}{}", if key == sorted { mark } else { "" });
    let Widths { scope, name, .. } = *widths;
    let mut text = format!("{:scope$.scope$}{:name$.name$}", "Scope", marked(BY_NAME, NAME_TITLE));
    for &(place, width) in &widths.columns {
        let column = &table.columns[place];
        text += &format!("{:>width$}", marked(&column.key, &column.title));
    }
    text.reversed().into()
}

fn line(table: &Table, row: &Row, widths: &Widths) -> Line<'static> {
    let name = text::shortened(&row.name, widths.name);
    let left = widths.name.saturating_sub(text::width(&name));
    let mut labels = String::new();
    if !row.labels.is_empty() && left > 2 * GAP {
        labels = text::truncated(&format!("  {}", row.labels), left);
    }
    let padding = spaces(left.saturating_sub(text::width(&labels)));
    let scope = format!("{:1$.1$}", row.scope, widths.scope);
    let mut spans: Vec<Span> = vec![scope.dim(), name.into(), labels.dim(), padding];
    for &(place, width) in &widths.columns {
        spans.push(format!("{:>width$}", table.text(row, place)).into());
    }
    spans.into()
}
