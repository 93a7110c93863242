//! A round's readings to the values of every series, the same way for every scope and source.

mod accounts;
mod columns;
mod energy;
mod lifetime;
mod push_window;
mod records;
mod rows;
mod totals;

use std::sync::Arc;

use accounts::Accounts;
use columns::Columns;
use foldhash::HashSet;
use push_window::PushWindow;
use records::Records;
use rows::{ScopeRows, Series, WorkloadRows};
use totals::Totals;

use crate::model::{
    Families, FamilyId, JobRecord, Kind, LastingFamilies, Metadata, Quantity, Readings, Scope,
    Workloads,
};
use crate::plan::{Plan, PlannedFamily, Program};

#[derive(Default)]
pub struct Deriver {
    planned_names: HashSet<String>,
    totals: Totals,
    columns: Columns,
    workload_rows: WorkloadRows,
    /// For each of the plan's programs. Those of a workload scope are renewed in each round.
    scopes: Vec<ScopeRows>,
    /// The plan's, with those rows. `None` once the rows have changed.
    families: Option<LastingFamilies>,
    accounts: Option<Accounts>,
    push_window: Option<PushWindow>,
}

impl Deriver {
    /// One that also estimates the workloads' energy, and keeps the records of jobs and the sums
    /// for pushes.
    pub fn with_accounts() -> Deriver {
        Deriver { accounts: Some(Accounts::default()), ..Deriver::default() }
    }

    /// Comes before the first round of each plan.
    pub fn set_plan(&mut self, plan: &Plan) {
        self.planned_names = plan.families.iter().map(|it| it.metadata.base_name.clone()).collect();
        self.totals.set_plan(plan);
        if let Some(accounts) = &mut self.accounts {
            accounts.set_plan(plan);
            let earlier = self.push_window.take();
            if plan.push.is_some() {
                self.push_window.insert(earlier.unwrap_or_default()).set_plan(plan);
            }
        }
        (self.workload_rows, self.families) = Default::default();
        self.scopes = plan.programs.iter().map(|it| ScopeRows::planned(it, plan)).collect();
    }

    /// Adds the readings to the totals, and gives every family that they make.
    pub fn derive(
        &mut self,
        plan: &Plan,
        workloads: &Workloads,
        readings: &mut Readings,
    ) -> Families {
        self.totals.forget(&workloads.ended);
        if let Some(records) = records_in(&mut self.accounts) {
            records.begin_round(workloads);
        }
        let mut families = Families::default();
        if readings.counts.is_measured() {
            families = self.evaluate_formulas(plan, workloads, readings);
        }
        for mut labelled in readings.labelled.take() {
            // A config may have a metric of its own by that name, and then that one stands.
            if self.planned_names.contains(&labelled.metadata.base_name) {
                continue;
            }
            let series = match labelled.quantity {
                Quantity::Level | Quantity::Total => Series::default(),
                Quantity::Increase if labelled.workloads.is_empty() => {
                    Series::of_labels(labelled.rows())
                }
                Quantity::Increase => {
                    let rows = labelled.workloads.iter().map(|position| &workloads.all[*position]);
                    Series::of_workloads(rows, workloads)
                }
            };
            let rows = labelled.take_rows();
            let (metadata, values) = (&labelled.metadata, &labelled.values);
            let column = Column {
                metadata,
                planned: None,
                quantity: labelled.quantity,
                series: &series,
                values,
            };
            let family = families.add(metadata.clone(), rows);
            let records = records_in(&mut self.accounts);
            column.publish(&mut self.totals, records, families.values_mut(family));
        }
        if let Some(accounts) = &mut self.accounts {
            accounts.add_energy(plan, workloads, readings, &mut self.totals, &mut families);
            accounts.records.end_round(workloads);
        }
        families
    }

    /// A round's families, with each formula's gauges over all the rounds since the last call.
    pub fn end_push_window(&mut self, plan: &Plan, round: &Families) -> Option<Families> {
        Some(self.push_window.as_mut()?.end(plan, round.clone()))
    }

    /// For the log.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let of_records = self.accounts.as_ref().and_then(|it| it.records.problem());
        self.push_window.as_ref().and_then(PushWindow::problem).into_iter().chain(of_records)
    }

    /// Those of ended jobs in the order of their ends, and then those of running jobs.
    pub fn job_records(&mut self, workloads: &Workloads) -> Vec<Arc<JobRecord>> {
        records_in(&mut self.accounts).map_or_else(Vec::new, |records| records.all(workloads))
    }

    /// The jobs that have ended since the last call.
    pub fn take_ended_jobs(&mut self) -> Vec<Arc<JobRecord>> {
        records_in(&mut self.accounts).map_or_else(Vec::new, Records::take_unlogged)
    }

    fn evaluate_formulas(
        &mut self,
        plan: &Plan,
        workloads: &Workloads,
        readings: &Readings,
    ) -> Families {
        self.workload_rows.update(plan, workloads);
        for (program, scope) in plan.programs.iter().zip(&mut self.scopes) {
            if program.scope.is_workload() {
                let earlier = scope.labels.clone();
                scope.follow(program.scope, workloads);
                self.families.take_if(|_| !Arc::ptr_eq(&earlier, &scope.labels));
            }
        }
        let planned = self.families.get_or_insert_with(|| planned_families(plan, &self.scopes));
        let mut families = Families::absent(planned);
        for (program, scope) in plan.programs.iter().zip(&self.scopes) {
            for kind in [Kind::Counter, Kind::Gauge] {
                if kind == Kind::Counter || readings.is_skewed() {
                    let inputs = self.columns.begin(program, scope.labels.len());
                    if program.scope.is_workload() {
                        self.workload_rows.fill(program, workloads, readings, kind, inputs);
                    } else {
                        rows::fill_planned(program, readings, kind, inputs);
                    }
                    self.columns.evaluate(program, plan.invalid_to_zero);
                }
                for &(column, family) in &program.outputs {
                    let PlannedFamily { metadata, kind: own_kind, .. } = &plan.families[family];
                    if *own_kind == kind {
                        let (quantity, values) = (quantity(kind), self.columns.values(column));
                        let column = Column {
                            metadata,
                            planned: Some(family),
                            quantity,
                            series: &scope.series,
                            values,
                        };
                        // The records would check this too, but fetch the metadata to do so.
                        let records =
                            records_in(&mut self.accounts).filter(|_| program.scope == Scope::Job);
                        column.publish(&mut self.totals, records, families.values_mut(family));
                    }
                }
            }
            if let Some(records) = records_in(&mut self.accounts)
                && program.scope == Scope::Job
            {
                for (row, tracked) in rows::with_rows(Scope::Job, workloads).enumerate() {
                    let seconds = tracked.measured(readings.window).as_secs_f64();
                    let round = lifetime::Round { columns: &self.columns, row, seconds };
                    records.add_to_gauges(scope.series.ids[row], program, &round);
                }
            }
            if let Some(window) = &mut self.push_window {
                window.add(program, scope, &self.columns, workloads, readings);
            }
            withhold(program, readings, &mut families);
        }
        families
    }
}

/// The plan's families under the plan's ids.
fn planned_families(plan: &Plan, scopes: &[ScopeRows]) -> LastingFamilies {
    let mut families = Families::default();
    for family in &plan.families {
        let (_, scope) = (plan.programs.iter().zip(scopes))
            .find(|(program, _)| Some(program.scope) == family.metadata.scope)
            .expect("a family's scope has a program");
        families.add(family.metadata.clone(), scope.labels.clone());
    }
    families.without_values()
}

fn records_in(accounts: &mut Option<Accounts>) -> Option<&mut Records> {
    Some(&mut accounts.as_mut()?.records)
}

/// A formula of the kind `counter` gives one round's part of a total.
fn quantity(kind: Kind) -> Quantity {
    match kind {
        Kind::Counter => Quantity::Increase,
        Kind::Gauge => Quantity::Level,
    }
}

fn lacks_a_cpu(program: &Program, readings: &Readings) -> bool {
    readings.counts.lacks_cpus && program.scope != Scope::Hwthread
}

/// Takes back the sums that lack a CPU. Their totals have gone on all the same.
fn withhold(program: &Program, readings: &Readings, families: &mut Families) {
    if lacks_a_cpu(program, readings) {
        for (_, family) in &program.outputs {
            families.values_mut(*family).fill(f64::NAN);
        }
    }
}

/// One family's values in one round, from a formula or straight from a source.
struct Column<'a> {
    metadata: &'a Metadata,
    planned: Option<FamilyId>,
    quantity: Quantity,
    series: &'a Series,
    values: &'a [f64],
}

impl Column<'_> {
    fn publish(&self, totals: &mut Totals, records: Option<&mut Records>, published: &mut [f64]) {
        let Series { ids, unpublished, ended } = self.series;
        if self.quantity == Quantity::Increase {
            let totals = match self.planned {
                Some(family) => totals.of_planned(family),
                None => totals.of(self.metadata),
            };
            totals.add(ids, self.values, published);
            for row in ended {
                published[*row] = totals.total(*row);
            }
            if let Some(records) = records {
                records.note_totals(self.metadata, ids, published);
            }
        } else {
            for (published, value) in published.iter_mut().zip(self.values) {
                // Adding zero turns -0 into 0.
                *published = value + 0.0;
            }
            for row in ended {
                published[*row] = f64::NAN;
            }
        }
        for row in unpublished {
            published[*row] = f64::NAN;
        }
    }
}
