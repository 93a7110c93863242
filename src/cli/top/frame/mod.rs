//! A summary as lines of text. ratatui's layout solver and widgets are left out: their code would
//! add to the memory of every exporter that only serves.

mod map;
mod node;
mod table;
mod text;

use ratatui::layout::Size;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::view::View;
use crate::cli::workload_table;
use crate::model::text::escaped;
use crate::output::summary::Summary;

const PLAIN_WIDTH: usize = 80;
/// From this height on, there is room for empty lines and for all of the headline.
const TALL: usize = 30;
/// The titles of the map, of the table and of its columns, and the keys.
const LINES_OF_TITLES: usize = 4;
/// The map leaves room for this many workloads.
const FEWEST_ROWS: usize = 5;
/// Enough for 512 CPUs at a width of 80.
const USUAL_MAP_HEIGHT: usize = 8;
const NO_WORKLOADS: &str =
    "No workloads were found. `[workloads]` in the config says which to look for.";

const KEYS: [(&str, &str); 7] = [
    ("q", "quit"),
    ("?", "help"),
    ("←→", "sort"),
    ("/", "filter"),
    ("Tab", "scope"),
    ("m", "metric"),
    ("c", "hide map"),
];
const HELP: [(&str, &str); 7] = [
    ("← →", "Sort by another column, and bring it into view. r reverses the order."),
    ("↑ ↓", "Scroll, as do Page Up, Page Down, Home and End."),
    ("/", "Filter by words in the names and labels. Esc shows all again."),
    ("Tab", "Show only pods, containers, jobs or cgroups."),
    ("m M", "Map the next metric, or the one before."),
    ("c", "Hide the map, or show it."),
    ("q", "Quit."),
];

/// As many lines as the terminal is high.
pub fn screen(summary: &Summary, view: &mut View, size: Size) -> Vec<Line<'static>> {
    let (width, height) = (usize::from(size.width), usize::from(size.height));
    let mut lines = vec![node::title(summary, width)];
    if view.shows_help {
        lines.extend(help(summary));
    } else {
        add_body(summary, view, width, height, &mut lines);
    }
    lines.resize(height.saturating_sub(1), Line::default());
    lines.push(footer(view));
    lines
}

fn add_body(
    summary: &Summary,
    view: &mut View,
    width: usize,
    height: usize,
    lines: &mut Vec<Line<'static>>,
) {
    let gap = usize::from(height >= TALL || summary.workloads.rows.len() < FEWEST_ROWS);
    let add_gap = |lines: &mut Vec<Line>| lines.resize(lines.len() + gap, Line::default());
    lines.extend(node::notices(summary, width));
    lines.extend(node::faults(summary, width, 2 + 2 * gap));
    add_gap(lines);
    lines.extend(node::headline(summary, width).into_iter().take(2 + 2 * gap));
    add_gap(lines);
    if let Some(map) = view.map(summary).filter(|_| !view.hides_map) {
        let rows = summary.workloads.rows.len().min(FEWEST_ROWS);
        let left = height.saturating_sub(lines.len() + LINES_OF_TITLES + gap + rows);
        let most = if rows == 0 { left } else { left.min(USUAL_MAP_HEIGHT.max(height / 3)) };
        lines.extend(map::lines(map, width, most));
        add_gap(lines);
    }
    if !summary.workloads.rows.is_empty() {
        let left = height.saturating_sub(lines.len() + 1);
        lines.extend(table::lines(&summary.workloads, view, width, left));
    } else if summary.round.is_some() {
        lines.push(NO_WORKLOADS.dim().into());
    }
}

fn help(summary: &Summary) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut add = |term: &str, meaning: &str| {
        lines.push(Line::from(vec![format!("{term:<11}").bold(), meaning.to_owned().into()]));
    };
    for (key, meaning) in HELP {
        add(key, meaning);
    }
    add("", "");
    for column in summary.workloads.columns.iter().filter(|_| !summary.workloads.rows.is_empty()) {
        add(&column.title, &format!("{}.", column.help));
    }
    lines
}

fn footer(view: &View) -> Line<'static> {
    if view.shows_help {
        return "Any key goes back.".dim().into();
    }
    let mut spans: Vec<Span> = Vec::new();
    if view.is_typing {
        spans.extend(["Filter: ".bold(), escaped(&view.filter).into(), " ".reversed()]);
        spans.push("  Enter keeps it, Esc drops it".dim());
    } else {
        for (key, meaning) in KEYS {
            spans.extend([key.bold(), format!(" {meaning}   ").dim()]);
        }
    }
    spans.into()
}

/// One frame for a file or a pipe: no colour, and nothing cut off.
pub fn plain(summary: &Summary, view: &View) -> String {
    let mut lines = vec![node::title(summary, PLAIN_WIDTH)];
    lines.extend(node::notices(summary, PLAIN_WIDTH));
    lines.extend(node::faults(summary, PLAIN_WIDTH, usize::MAX));
    lines.push(Line::default());
    lines.extend(node::headline(summary, PLAIN_WIDTH));
    if let Some(map) = view.map(summary) {
        lines.push(Line::default());
        lines.extend(map::lines(map, PLAIN_WIDTH, USUAL_MAP_HEIGHT.max(map.cells.len() / 32)));
    }
    let mut text = String::new();
    for line in lines {
        text += line.to_string().trim_end();
        text.push('\n');
    }
    let table = &summary.workloads;
    if table.rows.is_empty() {
        return format!("{text}\n{NO_WORKLOADS}\n");
    }
    let rows = view.rows(table);
    let title = table::title(table, view, rows.len());
    format!("{text}\n{title}\n{}", workload_table::render(table, rows.into_iter()))
}
