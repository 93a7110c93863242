//! A job's record as JSON.

use serde_json::{Map, Value, json};

use super::own::unix_seconds;
use crate::model::text::escaped;
use crate::model::{JobRecord, NamedValues};

/// On one line, and with nothing in it that a terminal would obey.
pub fn encode(record: &JobRecord) -> String {
    let mut labels = Map::new();
    for (name, value) in &record.labels {
        labels.insert((*name).to_owned(), value.to_string().into());
    }
    let json = json!({
        "id": record.id,
        "uid": record.uid,
        "labels": labels,
        "state": if record.has_ended { "ended" } else { "running" },
        "start": record.start.and_then(unix_seconds),
        "end": record.end.and_then(unix_seconds),
        "cpus": record.cpus,
        "measured_seconds": record.totals.get("measured_seconds_total").unwrap_or(0.0),
        "totals": object(&record.totals),
        "values": object(&record.values),
    });
    escaped(&json.to_string())
}

/// An array with a record on each line.
pub(super) fn encode_all<'a>(records: impl Iterator<Item = &'a JobRecord>) -> String {
    let mut text = "[".to_owned();
    for (position, record) in records.enumerate() {
        text.push_str(if position == 0 { "\n" } else { ",\n" });
        text.push_str(&encode(record));
    }
    text.push_str("\n]\n");
    text.shrink_to_fit();
    text
}

fn object(values: &NamedValues) -> Value {
    let mut object = Map::new();
    for (name, value) in values.iter() {
        object.insert(name.to_owned(), value.into());
    }
    object.into()
}
