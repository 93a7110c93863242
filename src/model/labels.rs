//! The labels of a series.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::limits;

/// In the order in which they are written.
pub type Labels = Vec<(&'static str, LabelValue)>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LabelValue {
    /// The number of a CPU, a socket or the like. It needs no escaping, so it is quick to write.
    Id(u32),
    /// Any text.
    Text(Arc<str>),
}

impl LabelValue {
    /// One of a few words that a round writes for every workload. Only its first use allocates.
    pub fn constant(word: &'static str) -> LabelValue {
        static WORDS: Mutex<Vec<Arc<str>>> = Mutex::new(Vec::new());
        let mut words = WORDS.lock().unwrap_or_else(PoisonError::into_inner);
        let position = words.iter().position(|known| **known == *word).unwrap_or_else(|| {
            words.push(word.into());
            words.len() - 1
        });
        LabelValue::Text(words[position].clone())
    }

    pub fn id(&self) -> Option<u32> {
        match self {
            LabelValue::Id(id) => Some(*id),
            LabelValue::Text(_) => None,
        }
    }
}

impl From<&str> for LabelValue {
    fn from(text: &str) -> LabelValue {
        LabelValue::Text(text.into())
    }
}

impl fmt::Display for LabelValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LabelValue::Id(id) => id.fmt(f),
            LabelValue::Text(text) => text.fmt(f),
        }
    }
}

/// A label's name that comes from a config or a file. Each is kept for good, so it is `None` once
/// there are [`limits::LABEL_NAMES`] others.
pub fn label_name(name: &str) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if !names.contains(name) && names.len() < limits::LABEL_NAMES {
        names.insert(name.to_owned().leak());
    }
    names.get(name).copied()
}

/// Leaves out the labels that have no value.
pub fn known_labels<'a>(all: impl IntoIterator<Item = (&'static str, Option<&'a str>)>) -> Labels {
    let mut labels = Labels::new();
    for (name, value) in all {
        if let Some(value) = value {
            labels.push((name, value.into()));
        }
    }
    labels
}

pub fn with_label(labels: &Labels, name: &'static str, value: &str) -> Labels {
    labels.iter().cloned().chain([(name, value.into())]).collect()
}

/// What a person would call a workload: `namespace/pod/container` as far as that is known, and else
/// the value of its first label.
pub fn workload_title(labels: &Labels) -> String {
    let mut parts = Vec::new();
    for (name, value) in labels {
        if ["namespace", "pod", "container"].contains(name) {
            parts.push(value.to_string());
        }
    }
    let lacks_its_name = parts.len() < if labels[0].0 == "container_id" { 3 } else { 2 };
    if lacks_its_name {
        parts.push(labels[0].1.to_string());
    }
    parts.join("/")
}
