//! By how much the workloads' totals rose in a round. CPU time is published only as a total.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::columns;
use crate::model::{Families, Family, LabelValue, Snapshot};

/// By this share of a round, the time since the snapshot before may differ from the round's length.
const TOLERANCE: f64 = 0.05;

/// What is kept of a round for the next one's table.
pub struct Totals {
    taken: SystemTime,
    paused_for: Duration,
    families: Families,
}

impl Totals {
    /// `None` without workloads.
    pub fn of(snapshot: &Snapshot) -> Option<Totals> {
        let families = snapshot.families.filtered(columns::shows_rate_of);
        families.iter().next()?;
        Some(Totals { taken: snapshot.taken, paused_for: snapshot.rounds.paused_for, families })
    }

    /// The rises, and the time that they took. `None` unless `next` is of the round right after,
    /// which a reload can prevent.
    pub(super) fn rises_until(&self, next: &Snapshot) -> Option<(Families, Duration)> {
        // A round in which nothing counts has no window, but the cgroups are still read.
        let paused = next.rounds.paused_for.saturating_sub(self.paused_for);
        let length = if next.window.is_zero() { paused } else { next.window };
        let apart = next.taken.duration_since(self.taken).ok()?;
        if apart.abs_diff(length) > length.mul_f64(TOLERANCE) {
            return None;
        }
        let earlier = || self.families.iter();
        let mut rises =
            next.families.filtered(|it| earlier().any(|before| **before.metadata == *it));
        for before in earlier() {
            subtract(before, &mut rises);
        }
        Some((rises, length))
    }
}

/// Leaves the rise of each of a family's totals. A series that was not there before is made absent.
pub fn subtract(before: Family, families: &mut Families) {
    let found = families.iter().enumerate().find(|(_, it)| it.metadata == before.metadata);
    let Some((id, family)) = found else { return };
    // A pod's other labels change when its name arrives.
    let earlier: HashMap<&LabelValue, f64> =
        before.series().map(|(labels, total)| (&labels[0].1, total)).collect();
    let mut rises = Vec::new();
    for (labels, total) in family.rows.iter().zip(family.values) {
        let rise = earlier.get(&labels[0].1).map(|earlier| total - earlier);
        // It falls if the cgroup was made again.
        rises.push(rise.filter(|it| *it >= 0.0).unwrap_or(f64::NAN));
    }
    families.values_mut(id.into()).copy_from_slice(&rises);
}
