//! The kernel's generic hardware, cache and software events.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Encoding, TYPE_HARDWARE, TYPE_HW_CACHE, TYPE_SOFTWARE};

/// For each code in turn, its names.
type Names = Vec<Vec<String>>;

#[derive(Deserialize)]
struct Table {
    hardware: Names,
    software: Names,
    caches: Names,
    operations: Names,
    results: Names,
    libpfm: HashMap<String, String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/events/generic.toml"))
        .expect("the embedded table is valid")
});

pub(super) fn find(name: &str) -> Option<Encoding> {
    if let Some(code) = code(&TABLE.hardware, name) {
        return Some(Encoding::new(TYPE_HARDWARE, code));
    }
    if let Some(code) = code(&TABLE.software, name) {
        return Some(Encoding::new(TYPE_SOFTWARE, code));
    }
    Some(Encoding::new(TYPE_HW_CACHE, cache_code(name)?))
}

/// The names that `perf list` shows.
pub(super) fn names() -> Vec<String> {
    let mut names: Vec<String> =
        TABLE.hardware.iter().chain(&TABLE.software).flatten().cloned().collect();
    for cache in &TABLE.caches {
        for operation in &TABLE.operations {
            names.push(format!("{}-{}", cache[0], operation[1]));
            names.push(format!("{}-{}-misses", cache[0], operation[0]));
        }
    }
    names
}

/// What to write instead, if this is one of libpfm's names for a generic event.
pub(super) fn advice_for_libpfms(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let perfs = match TABLE.libpfm.get(&name) {
        Some(perfs) => perfs.clone(),
        None => {
            let rest =
                name.strip_prefix("PERF_COUNT_HW_").or(name.strip_prefix("PERF_COUNT_SW_"))?;
            rest.to_ascii_lowercase().replace('_', "-")
        }
    };
    Some(match find(&perfs) {
        Some(_) => format!("; for this name of libpfm's, write `{perfs}`"),
        None => {
            "; for this name of libpfm's, write perf's, as in `L1-dcache-load-misses`".to_owned()
        }
    })
}

fn code(names: &Names, name: &str) -> Option<u64> {
    for (code, synonyms) in (0..).zip(names) {
        if synonyms.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            return Some(code);
        }
    }
    None
}

/// `CACHE-OPERATION-RESULT`, where one of the last two may be left out. The parts have hyphens
/// too, so each is tried as the cut.
fn cache_code(name: &str) -> Option<u64> {
    for (at, _) in name.match_indices('-') {
        if let Some(cache) = code(&TABLE.caches, &name[..at]) {
            let (operation, result) = operation_and_result(&name[at + 1..])?;
            return Some(cache | operation << 8 | result << 16);
        }
    }
    None
}

fn operation_and_result(text: &str) -> Option<(u64, u64)> {
    if let Some(result) = code(&TABLE.results, text) {
        return Some((0, result));
    }
    for (at, _) in text.match_indices('-') {
        if let Some(operation) = code(&TABLE.operations, &text[..at])
            && let Some(result) = code(&TABLE.results, &text[at + 1..])
        {
            return Some((operation, result));
        }
    }
    Some((code(&TABLE.operations, text)?, 0))
}
