//! The table of pods, containers, jobs and cgroups.

mod fill;

use std::cmp::Ordering;

pub use fill::running;
use serde::{Deserialize, Serialize};

pub use super::columns::BY_CPU;
use super::columns::COLUMNS;
use super::words;
use crate::model::Scope;
use crate::output::units;

pub const ABSENT: &str = "-";
/// The key that sorts by name.
pub const BY_NAME: &str = "name";
/// Fewer of an id's hexadecimal digits would match by chance.
pub const SHORTEST_ID: usize = 8;

/// The running workloads. Beside the first, it has only the columns in which one has a value.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    /// The busiest first.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Column {
    /// What it is sorted by in a flag or a link.
    pub key: String,
    pub title: String,
    pub help: String,
    unit: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub scope: String,
    pub name: String,
    /// The name and the value of its first label, such as `pod_uid`.
    pub id_label: String,
    pub id: String,
    /// What its owner or the batch system says of it, as in `uid=1001 account=physics`.
    pub labels: String,
    /// One for each column.
    values: Vec<Option<f64>>,
}

/// What a table can be sorted by.
pub fn keys() -> impl Iterator<Item = &'static str> {
    [BY_NAME].into_iter().chain(COLUMNS.iter().map(|column| column.key))
}

impl Table {
    /// The place of a column.
    pub fn find(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.key == key)
    }

    /// The key by which it is sorted if `wanted` is asked for.
    pub fn sort_key<'a>(&self, wanted: &'a str) -> &'a str {
        if wanted == BY_NAME || self.find(wanted).is_some() { wanted } else { BY_CPU }
    }

    /// Names from A on, and numbers from the highest. Rows without a value are last either way.
    pub fn sorted(&self, key: &str, is_reversed: bool) -> Vec<&Row> {
        let column = self.find(self.sort_key(key));
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by(|a, b| {
            let (order, absent_last) = match column {
                Some(column) => {
                    let (a, b) = (a.value(column), b.value(column));
                    (highest_first(a, b), a.is_none().cmp(&b.is_none()))
                }
                None => (a.by_name(b), Ordering::Equal),
            };
            absent_last.then(if is_reversed { order.reverse() } else { order })
        });
        rows
    }

    /// A row's value in a column, with its unit.
    pub fn text(&self, row: &Row, column: usize) -> String {
        let Some(value) = row.value(column) else { return ABSENT.to_owned() };
        match self.columns[column].unit.as_str() {
            "" if value < 99.995 => format!("{value:.2}"),
            "" => format!("{value:.0}"),
            "ratio" => units::readable(value, "ratio", None),
            // Small values get no more digits than they are worth, and no exponent.
            "watts" if value < 99.95 => format!("{value:.1} W"),
            "per_second" if value > 0.0 && value < 9.95 => format!("{value:.1} /s"),
            unit => units::readable(value.round(), unit, None),
        }
    }

    /// The scopes that have a row.
    pub fn scopes(&self) -> Vec<&'static str> {
        let all = Scope::WORKLOADS.into_iter().map(Scope::name);
        all.filter(|scope| self.rows.iter().any(|row| row.scope == *scope)).collect()
    }

    /// Such as `250 pods, 1 job`.
    pub fn counts(&self) -> String {
        let mut parts = Vec::new();
        for scope in self.scopes() {
            let count = self.rows.iter().filter(|row| row.scope == scope).count();
            parts.push(words::counted(count, scope));
        }
        parts.join(", ")
    }
}

impl Row {
    fn value(&self, column: usize) -> Option<f64> {
        *self.values.get(column)?
    }

    /// Whether each word of `filter` is in its name, its id or its labels, in any case.
    pub fn matches(&self, filter: &str) -> bool {
        let text = format!("{} {}", self.name, self.labels).to_lowercase();
        let is_found = |word: &str| {
            text.contains(word) || word.len() >= SHORTEST_ID && self.id.starts_with(word)
        };
        filter.to_lowercase().split_whitespace().all(is_found)
    }

    fn by_load(&self, other: &Row) -> Ordering {
        highest_first(self.value(0), other.value(0)).then_with(|| self.by_name(other))
    }

    /// Job 99 comes before job 100.
    fn by_name(&self, other: &Row) -> Ordering {
        let number = |row: &Row| row.name.parse::<u64>().ok();
        (number(self), &self.name).cmp(&(number(other), &other.name))
    }
}

fn highest_first(a: Option<f64>, b: Option<f64>) -> Ordering {
    b.unwrap_or(f64::NEG_INFINITY).total_cmp(&a.unwrap_or(f64::NEG_INFINITY))
}
