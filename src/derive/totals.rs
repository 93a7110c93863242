//! The one table of running totals. It outlives plans, pauses and failed scans.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use crate::model::{FamilyId, Kind, Labels, Metadata, WorkloadId};
use crate::plan::Plan;

/// A metric keeps its totals through this many plans that lack it, such as a config caught half
/// written. A series whose metric stays, as that of an offline CPU, keeps its total for good.
const PLANS_REMEMBERED: u8 = 3;

/// Tells a series from the others of its family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SeriesId(u64);

impl SeriesId {
    pub fn of_labels(labels: &Labels) -> SeriesId {
        SeriesId(BuildHasherDefault::<DefaultHasher>::default().hash_one(labels))
    }

    /// A workload's labels can change, as when its pod's name becomes known.
    pub fn of_workload(id: WorkloadId) -> SeriesId {
        SeriesId(id.0)
    }
}

#[derive(Default)]
pub(super) struct Totals {
    all: Vec<FamilyTotals>,
    /// The positions in `all`: by base name, and for the plan's counters also without a lookup.
    by_name: HashMap<Arc<str>, usize>,
    planned: TiVec<FamilyId, Option<usize>>,
}

#[derive(Default)]
pub(super) struct FamilyTotals {
    base_name: Arc<str>,
    definition: u64,
    is_of_workloads: bool,
    plans_missed: u8,
    /// The series of the last round in their order, so that the next one needs no lookup.
    ids: Arc<[SeriesId]>,
    /// NaN for a series that has had no increase yet. Those of a node or its sockets lie here, where
    /// a round finds them without waiting for memory.
    sums: SmallVec<[f64; 2]>,
    /// The series that the last round did not have.
    absent: HashMap<SeriesId, f64>,
}

impl Totals {
    pub fn set_plan(&mut self, plan: &Plan) {
        for totals in &mut self.all {
            totals.plans_missed += 1;
        }
        for family in plan.families.iter().filter(|it| it.metadata.kind == Kind::Counter) {
            let totals = self.of(&family.metadata);
            // Under another definition, the old total would be a leap.
            if totals.definition != family.definition {
                *totals = FamilyTotals::new(&family.metadata, family.definition);
            }
        }
        // They stay in the plan's order, in which a round finds them fastest.
        self.all.retain(|totals| totals.plans_missed <= PLANS_REMEMBERED);
        self.by_name = self.all.iter().map(|totals| totals.base_name.clone()).zip(0..).collect();
        self.planned.clear();
        for family in &plan.families {
            self.planned.push(self.by_name.get(&*family.metadata.base_name).copied());
        }
    }

    pub fn of(&mut self, metadata: &Metadata) -> &mut FamilyTotals {
        // `entry` would need a copy of the name in every round.
        let position = self.by_name.get(&*metadata.base_name).copied().unwrap_or_else(|| {
            let totals = FamilyTotals::new(metadata, 0);
            self.by_name.insert(totals.base_name.clone(), self.all.len());
            self.all.push(totals);
            self.all.len() - 1
        });
        let totals = &mut self.all[position];
        totals.plans_missed = 0;
        totals
    }

    pub fn of_planned(&mut self, counter: FamilyId) -> &mut FamilyTotals {
        &mut self.all[self.planned[counter].expect("each of the plan's counters has totals")]
    }

    pub fn forget(&mut self, ended: &[WorkloadId]) {
        if ended.is_empty() {
            return;
        }
        let ended: HashSet<SeriesId> = ended.iter().copied().map(SeriesId::of_workload).collect();
        for totals in self.all.iter_mut().filter(|totals| totals.is_of_workloads) {
            totals.arrange(&Arc::default());
            totals.absent.retain(|id, _| !ended.contains(id));
        }
    }
}

impl FamilyTotals {
    fn new(metadata: &Metadata, definition: u64) -> FamilyTotals {
        let is_of_workloads = metadata.scope.is_some_and(|scope| scope.is_workload());
        let base_name = metadata.base_name.as_str().into();
        FamilyTotals { base_name, definition, is_of_workloads, ..FamilyTotals::default() }
    }

    /// Adds each series' increase, and writes its total to `published`. NaN leaves both alone.
    pub fn add(&mut self, ids: &Arc<[SeriesId]>, increases: &[f64], published: &mut [f64]) {
        if !Arc::ptr_eq(&self.ids, ids) && self.ids != *ids {
            self.arrange(ids);
        }
        for ((sum, increase), published) in self.sums.iter_mut().zip(increases).zip(published) {
            if !increase.is_nan() {
                // Prometheus takes a fall for a restart, so a negative round adds nothing.
                *sum = (sum.max(0.0) + increase.max(0.0)).min(f64::MAX);
                *published = *sum;
            }
        }
    }

    /// The total of one of the series that `add` was last given.
    pub fn total(&self, row: usize) -> f64 {
        self.sums[row]
    }

    fn arrange(&mut self, ids: &Arc<[SeriesId]>) {
        self.absent.extend(self.ids.iter().copied().zip(self.sums.drain(..)));
        self.ids = ids.clone();
        self.sums.reserve_exact(ids.len());
        self.sums.extend(ids.iter().map(|id| self.absent.remove(id).unwrap_or(f64::NAN)));
        self.absent.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scope;

    /// The published totals after a round with these increases, by workload.
    fn add(totals: &mut Totals, round: &[(u64, f64)]) -> Vec<Option<f64>> {
        let metadata = Metadata::at_scope(Scope::Job, "calls", "", Kind::Counter);
        let ids: Arc<[_]> = round.iter().map(|(id, _)| SeriesId(*id)).collect();
        let increases: Vec<f64> = round.iter().map(|(_, increase)| *increase).collect();
        let mut published = vec![f64::NAN; round.len()];
        totals.of(&metadata).add(&ids, &increases, &mut published);
        published.into_iter().map(|total| (!total.is_nan()).then_some(total)).collect()
    }

    #[test]
    fn a_total_follows_its_series_through_any_order_and_any_absence() {
        let totals = &mut Totals::default();
        add(totals, &[(1, 1.0), (2, 20.0)]);
        assert_eq!(add(totals, &[(3, 300.0), (2, f64::NAN)]), [Some(300.0), None]);
        assert_eq!(add(totals, &[(2, 20.0), (1, 1.0)]), [Some(40.0), Some(2.0)]);
    }

    #[test]
    fn a_total_never_falls_and_stays_finite() {
        let totals = &mut Totals::default();
        add(totals, &[(1, 5.0), (2, f64::MAX)]);
        assert_eq!(add(totals, &[(1, -3.0), (2, f64::MAX)]), [Some(5.0), Some(f64::MAX)]);
    }

    #[test]
    fn workloads_that_have_ended_leave_nothing_behind() {
        let totals = &mut Totals::default();
        for id in 1..=100 {
            add(totals, &[(0, 1.0), (id, 1.0)]);
            totals.forget(&[WorkloadId(id)]);
        }
        assert_eq!(add(totals, &[(0, 1.0)]), [Some(101.0)]);
        assert!(totals.all.iter().all(|family| family.absent.is_empty()));
    }
}
