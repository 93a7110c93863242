//! The sets that keep counting during a pause, as they were at their last read.
//!
//! A pause and its end are each published at once, with no time to count over. Without this, the
//! kept sets' totals would be missing from those two snapshots.

use crate::model::{Readings, Slot, Status};
use crate::plan::Plan;

#[derive(Default)]
pub struct KeptSets {
    /// Those that had a reading.
    slots: Vec<Slot>,
    /// One for each kept set.
    statuses: Vec<Status>,
}

impl KeptSets {
    /// `statuses` has one for each of the plan's sets.
    pub fn note(&mut self, plan: &Plan, readings: &Readings, statuses: &[Status]) {
        self.slots.clear();
        for (id, counter) in plan.counters.iter_enumerated() {
            if plan.sets[counter.set].keeps_counting {
                let slots = plan.slots_of(id);
                self.slots.extend(slots.filter(|slot| readings.counts.has_reading(*slot)));
            }
        }
        self.statuses.clear();
        for (set, status) in plan.sets.iter().zip(statuses) {
            if set.keeps_counting {
                self.statuses.push(status.clone());
            }
        }
    }

    /// No time has passed, so the totals stay as they are and there are no gauges.
    pub fn repeat_counts(&self, plan: &Plan, readings: &mut Readings) {
        if !self.slots.is_empty() {
            readings.counts.begin(plan.slots());
        }
        for slot in &self.slots {
            readings.counts.set(*slot, 0.0, Some(f64::NAN));
        }
    }

    /// Puts the kept sets' own statuses in the place of those that say `paused`.
    pub fn amend(&self, statuses: &mut [Status]) {
        for status in statuses {
            if let Some(own) = self.statuses.iter().find(|own| own.subject == status.subject) {
                status.clone_from(own);
            }
        }
    }
}
