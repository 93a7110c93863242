//! Decides on which PMUs the presets share groups.
//!
//! A group runs and fails as a whole, and a large one finds room less easily. So at the first sign
//! of trouble on a PMU, each set gets groups of its own there.

use std::collections::HashMap;

use typed_index_collections::{TiSlice, TiVec};

use super::group_status::GroupStatus;
use crate::model::PmuId;
use crate::plan::{self, Plan, PmuPacking};

/// They share again after so many rounds without trouble: an hour, at the default interval.
const ROUNDS_APART: u32 = 720;

#[derive(Default)]
pub struct Sharing {
    /// The rounds still to wait, by the PMU's name, so that a reload reopens nothing.
    apart: HashMap<String, u32>,
    has_changed: bool,
}

impl Sharing {
    pub fn apply(
        &mut self,
        plan: &Plan,
        packings: &TiSlice<PmuId, PmuPacking>,
    ) -> TiVec<PmuId, PmuPacking> {
        self.has_changed = false;
        plan::share_groups(plan, packings, |pmu| !self.apart.contains_key(&plan.pmus[pmu].name))
    }

    /// Whether `apply` may now give other groups than it last did.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    pub fn keep_apart(&mut self, pmu: &str) {
        if let Some(rounds) = self.apart.get_mut(pmu) {
            *rounds = ROUNDS_APART;
        } else {
            self.apart.insert(pmu.to_owned(), ROUNDS_APART);
            self.has_changed = true;
        }
    }

    /// Takes note of how the presets fared in a round.
    pub fn observe(&mut self, plan: &Plan, statuses: &[GroupStatus]) {
        self.apart.retain(|_, rounds| {
            *rounds -= 1;
            self.has_changed |= *rounds == 0;
            *rounds > 0
        });
        for status in statuses.iter().filter(|status| plan.sets[status.set].preset) {
            if status.was_kept_off
                || status.errors.iter().any(|it| it.error.may_come_from_sharing())
            {
                self.keep_apart(&plan.pmus[status.pmu].name);
            }
        }
    }
}
