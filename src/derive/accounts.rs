//! What is kept about workloads beyond their formulas: their energy, and the records of jobs.

use std::sync::Arc;

use super::Column;
use super::energy::{Round, Shares, Unshared};
use super::records::Records;
use super::rows::Series;
use super::totals::{SeriesId, Totals};
use crate::model::{Families, Labels, Metadata, Quantity, Readings, Workloads};
use crate::plan::{EnergyPlan, Plan};

#[derive(Default)]
pub(super) struct Accounts {
    pub records: Records,
    energy: Option<EnergyPlan>,
    unshared: Unshared,
}

impl Accounts {
    pub fn set_plan(&mut self, plan: &Plan) {
        self.records.set_plan(plan);
        self.energy = EnergyPlan::of(plan);
        if self.energy.is_none() {
            self.unshared = Unshared::default();
        }
    }

    pub fn add_energy(
        &mut self,
        Plan { layout, .. }: &Plan,
        workloads: &Workloads,
        readings: &Readings,
        totals: &mut Totals,
        families: &mut Families,
    ) {
        let Some(plan) = &self.energy else { return };
        let mut publish =
            |metadata: &Arc<Metadata>, rows: Arc<[Labels]>, series, values: &[f64]| {
                let column = Column {
                    metadata,
                    planned: None,
                    quantity: Quantity::Increase,
                    series: &series,
                    values,
                };
                let family = families.add(metadata.clone(), rows);
                column.publish(totals, Some(&mut self.records), families.values_mut(family));
            };
        let all = self.unshared.share_out(Round { plan, layout, workloads, readings });
        let (mut scopes, mut rests) = (Vec::new(), Vec::new());
        for (metadata, Shares { scope, joules, rest }) in plan.estimated.iter().zip(&all.by_scope) {
            // Like its CPU time, a workload has this even if it is not counted.
            let rows = workloads.rows(*scope);
            let ids = workloads.of_scope(*scope).map(|it| SeriesId::of_workload(it.workload.id));
            let mut series = Series { ids: ids.collect(), ..Series::default() };
            for (row, tracked) in workloads.of_scope(*scope).enumerate() {
                if !workloads.are_current || tracked.is_superseded {
                    series.unpublished.push(row);
                } else if !tracked.is_running() {
                    series.ended.push(row);
                } else if !all.has_reading {
                    series.unpublished.push(row);
                }
            }
            publish(metadata, rows, series, joules);
            scopes.push(vec![("scope", scope.name().into())]);
            rests.push(*rest);
        }
        let mut series = Series::of_labels(&scopes);
        if !all.has_reading {
            series.unpublished.extend(0..scopes.len());
        }
        publish(&plan.unattributed, scopes.into(), series, &rests);
    }
}
