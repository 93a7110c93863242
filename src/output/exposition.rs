//! The syntax of Prometheus's two text formats.
//!
//! Only the values change from round to round. So a family's header and a row's labels are rendered
//! once, and kept for as long as the scrapes have them.

use std::fmt::Write;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Families, Family, Kind, LabelValue, Labels, Metadata};

/// What one scrape leaves for the next.
#[derive(Default)]
pub(super) struct Rendered {
    classic: Headers,
    open_metrics: Headers,
    /// By the rows' address.
    rows: HashMap<usize, RenderedRows>,
    /// Of the whole text.
    length: usize,
}

/// In the order of the last scrape, in which the plan's families come first.
#[derive(Default)]
struct Headers {
    /// For each family its two comment lines, and then the name that starts each of its series.
    text: String,
    all: Vec<Header>,
}

struct Header {
    metadata: Arc<Metadata>,
    name_start: usize,
    end: usize,
}

/// What stands between the name and the value of each row, one after the other.
struct RenderedRows {
    /// While they are held, no others can have their address.
    _rows: Arc<[Labels]>,
    text: String,
    ends: Vec<usize>,
    is_used: bool,
}

impl Rendered {
    /// The whole text. `own` are made anew for each scrape, and so nothing of them is kept.
    pub fn write<'a>(
        &mut self,
        measured: impl Iterator<Item = Family<'a>>,
        own: &Families,
        is_open_metrics: bool,
    ) -> String {
        // Values gain and lose digits.
        let mut out = String::with_capacity(self.length + self.length / 32);
        self.append(measured, is_open_metrics, &mut out);
        Rendered::default().append(own.iter(), is_open_metrics, &mut out);
        if is_open_metrics {
            out.push_str("# EOF\n");
        }
        self.length = out.len();
        out
    }

    /// A family without any series is left out.
    fn append<'a>(
        &mut self,
        families: impl Iterator<Item = Family<'a>>,
        is_open_metrics: bool,
        out: &mut String,
    ) {
        let headers = if is_open_metrics { &mut self.open_metrics } else { &mut self.classic };
        for (position, Family { metadata, rows, values }) in families.enumerate() {
            let (comments, name) = headers.get(position, metadata, is_open_metrics);
            let rendered = self.rows.entry(rows.as_ptr().addr()).or_insert_with(|| render(rows));
            rendered.is_used = true;
            if values.iter().any(|value| !value.is_nan()) {
                out.push_str(comments);
                rendered.write_series(name, values, out);
            }
        }
        self.rows.retain(|_, rendered| std::mem::take(&mut rendered.is_used));
    }
}

impl Headers {
    /// The comments and the name. Each position is asked for after the one before.
    fn get(
        &mut self,
        position: usize,
        metadata: &Arc<Metadata>,
        is_open_metrics: bool,
    ) -> (&str, &str) {
        let start = position.checked_sub(1).map_or(0, |before| self.all[before].end);
        if self.all.get(position).is_none_or(|kept| !Arc::ptr_eq(&kept.metadata, metadata)) {
            self.all.truncate(position);
            self.text.truncate(start);
            self.push(metadata, is_open_metrics);
        }
        let Header { name_start, end, .. } = self.all[position];
        (&self.text[start..name_start], &self.text[name_start..end])
    }

    fn push(&mut self, metadata: &Arc<Metadata>, is_open_metrics: bool) {
        let (text, base_name, suffix) =
            (&mut self.text, &*metadata.base_name, metadata.kind.suffix());
        let family_suffix = if is_open_metrics { "" } else { suffix };
        let kind = match metadata.kind {
            Kind::Counter => " counter\n",
            Kind::Gauge => " gauge\n",
        };
        text.extend(["# HELP ", base_name, family_suffix, " "]);
        escape(&metadata.help, is_open_metrics, text);
        text.extend(["\n# TYPE ", base_name, family_suffix, kind]);
        let name_start = text.len();
        text.extend([base_name, suffix]);
        self.all.push(Header { metadata: metadata.clone(), name_start, end: text.len() });
    }
}

impl RenderedRows {
    fn write_series(&self, name: &str, values: &[f64], out: &mut String) {
        let (mut start, mut digits) = (0, dtoa::Buffer::new());
        for (&end, &value) in self.ends.iter().zip(values) {
            if !value.is_nan() {
                out.push_str(name);
                out.push_str(&self.text[start..end]);
                out.push_str(match value {
                    f64::INFINITY => "+Inf",
                    f64::NEG_INFINITY => "-Inf",
                    _ => digits.format_finite(value),
                });
                out.push('\n');
            }
            start = end;
        }
    }
}

fn render(rows: &Arc<[Labels]>) -> RenderedRows {
    let (mut text, mut ends) = (String::new(), Vec::with_capacity(rows.len()));
    for labels in rows.iter() {
        for (position, (name, value)) in labels.iter().enumerate() {
            text.push(if position == 0 { '{' } else { ',' });
            text.push_str(name);
            text.push_str("=\"");
            match value {
                LabelValue::Id(id) => write!(text, "{id}").expect("a string takes any text"),
                LabelValue::Text(value) => escape(value, true, &mut text),
            }
            text.push('"');
        }
        text.push_str(if labels.is_empty() { " " } else { "} " });
        ends.push(text.len());
    }
    RenderedRows { _rows: rows.clone(), text, ends, is_used: true }
}

/// Only the help of the classic format keeps its quotes as they are.
fn escape(text: &str, with_quotes: bool, out: &mut String) {
    let mut start = 0;
    for (position, byte) in text.bytes().enumerate() {
        let escaped = match byte {
            b'\\' => r"\\",
            b'\n' => r"\n",
            b'"' if with_quotes => r#"\""#,
            _ => continue,
        };
        out.push_str(&text[start..position]);
        out.push_str(escaped);
        start = position + 1;
    }
    out.push_str(&text[start..]);
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use prometheus_client::encoding::{prometheus_text, text};
    use prometheus_client::metrics::{counter::Counter, family, gauge::Gauge};
    use prometheus_client::registry::Registry;

    use super::*;

    type Theirs<M> = family::Family<Vec<(&'static str, String)>, M>;

    #[test]
    fn both_formats_are_those_of_the_official_client() {
        for (text, value) in [("plain", 0.0), ("a\\b \"c\"\nλ\r", 1.0 / 3.0), ("", 1.5e300)] {
            let labels = vec![("cpu", "7".to_owned()), ("pod", text.to_owned())];
            let (counter, gauge) =
                (Theirs::<Counter<f64, AtomicU64>>::default(), Gauge::<f64, AtomicU64>::default());
            counter.get_or_create(&labels).inc_by(value);
            gauge.set(-value);
            let mut registry = Registry::default();
            registry.register("calls", "Help", counter);
            registry.register("level", "Help", gauge);
            let mut theirs = [String::new(), String::new()];
            prometheus_text::encode(&mut theirs[0], &registry).unwrap();
            text::encode(&mut theirs[1], &registry).unwrap();

            let absent = vec![("cpu", LabelValue::Id(6))];
            let labels = vec![("cpu", LabelValue::Id(7)), ("pod", text.into())];
            let (mut families, mut rendered) = (Families::default(), Rendered::default());
            let metadata = |name, kind| Metadata::new(name, "Help.", kind);
            families.push(metadata("calls", Kind::Counter), [(absent, f64::NAN), (labels, value)]);
            families.push(metadata("absent", Kind::Gauge), [(vec![], f64::NAN)]);
            let mut own = Families::default();
            own.push(metadata("level", Kind::Gauge), [(vec![], -value)]);
            for format in [0, 1, 0, 1] {
                assert_eq!(rendered.write(families.iter(), &own, format == 1), theirs[format]);
            }
        }
    }

    #[test]
    fn what_is_kept_changes_no_scrape_and_goes_with_its_families() {
        let (mut random, mut rendered) = (fastrand::Rng::with_seed(1), Rendered::default());
        let new = |id: u32| {
            let metadata = Metadata::new(&format!("m{id}"), &format!("Help {id}."), Kind::Counter);
            (Arc::new(metadata), Arc::from([vec![("id", LabelValue::Id(id))]]))
        };
        let mut all: Vec<(Arc<Metadata>, Arc<[Labels]>)> = (0..6).map(new).collect();
        for round in 6..500 {
            let changed = &mut all[random.usize(..6)];
            if random.bool() {
                changed.0 = new(round).0
            } else {
                changed.1 = new(round).1
            }
            let (mut families, shown) = (Families::default(), random.usize(..=6));
            for (metadata, rows) in &all[..shown] {
                let id = families.add(metadata.clone(), rows.clone());
                families.values_mut(id).fill(if random.bool() { round.into() } else { f64::NAN });
            }
            let (own, is_open_metrics) = (Families::default(), random.bool());
            let afresh = Rendered::default().write(families.iter(), &own, is_open_metrics);
            assert_eq!(rendered.write(families.iter(), &own, is_open_metrics), afresh);
            assert_eq!(rendered.rows.len(), shown);
        }
    }
}
