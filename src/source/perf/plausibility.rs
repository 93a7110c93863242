//! Holds a round's counts against the plan's rules, and takes out those that cannot be true.

use std::collections::HashSet;
use std::time::Duration;

use typed_index_collections::TiVec;

use super::error::CounterError;
use crate::model::{CounterId, Counts, Cpu, Kind, SiteId, Slot};
use crate::plan::{Movement, Plan};

/// Energy counters step once a millisecond, so a shorter window shows neither a rate nor a stop.
const SHORTEST_WINDOW: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Implausible {
    pub counter: CounterId,
    /// `None` for all of the counter's sites.
    pub site: Option<SiteId>,
    pub error: CounterError,
}

/// What a counter has done on one site up to the last round.
#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Low,
    /// Its rate was too high for a 0 to follow.
    Busy,
    /// A 0 did follow, and it has counted nothing since.
    Stopped,
}

#[derive(Default)]
pub struct Checker {
    found: Vec<Implausible>,
    activity: TiVec<Slot, Activity>,
    /// The first counter of each event that has stood still on the whole machine, until it moves.
    standing: HashSet<CounterId>,
    /// For each of the rules for guests. It outlasts plans.
    is_proven: Vec<bool>,
}

pub fn is_a_jump(count: f64, window: Duration, most_per_second: f64) -> bool {
    count > most_per_second * window.max(SHORTEST_WINDOW).as_secs_f64()
}

impl Checker {
    /// A new plan numbers its counters anew.
    pub fn forget_plan(&mut self) {
        self.activity.clear();
        self.standing.clear();
    }

    /// After a pause, a busy round says nothing about the next. What has stopped is still in doubt.
    pub fn forget_last_round(&mut self) {
        for activity in self.activity.iter_mut().filter(|it| **it == Activity::Busy) {
            *activity = Activity::Low;
        }
    }

    /// `is_exact` says whether a counter ran throughout the window.
    pub fn check(
        &mut self,
        plan: &Plan,
        window: Duration,
        counts: &mut Counts,
        is_exact: impl Fn(CounterId) -> bool,
    ) -> &[Implausible] {
        self.found.clear();
        self.check_limits(plan, window, counts);
        // A jump must neither prove an event nor be a witness against another.
        withhold(&self.found, plan, counts);
        self.check_unproven(plan, counts);
        withhold(&self.found, plan, counts);
        if window >= SHORTEST_WINDOW {
            for movement in &plan.plausibility.movements {
                self.check_movement(movement, plan, counts, &is_exact);
            }
        }
        withhold(&self.found, plan, counts);
        &self.found
    }

    fn check_limits(&mut self, plan: &Plan, window: Duration, counts: &Counts) {
        self.activity.resize(plan.slots(), Activity::Low);
        for (counter, limits) in plan.plausibility.limits.iter_enumerated() {
            // Software events and tracepoints have no limit, and can be most of a plan.
            if limits.most_per_second.min(limits.stops_from_per_second).is_infinite() {
                continue;
            }
            for site in plan.pmus[plan.counters[counter].pmu].sites() {
                let slot = plan.counters[counter].slot(site);
                let count = counts.sum(&[slot], Kind::Gauge);
                let has_jumped = is_a_jump(count, window, limits.most_per_second);
                let activity = &mut self.activity[slot];
                *activity = match *activity {
                    Activity::Busy if count == 0.0 && window >= SHORTEST_WINDOW => {
                        Activity::Stopped
                    }
                    Activity::Stopped if count == 0.0 || count.is_nan() => Activity::Stopped,
                    _ if has_jumped => Activity::Low,
                    _ if is_a_jump(count, window, limits.stops_from_per_second) => Activity::Busy,
                    _ => Activity::Low,
                };
                let error = match *activity {
                    _ if has_jumped => CounterError::Jumped,
                    Activity::Stopped if count == 0.0 => CounterError::StoodStill,
                    _ => continue,
                };
                self.found.push(Implausible { counter, site: Some(site), error });
            }
        }
    }

    fn check_unproven(&mut self, plan: &Plan, counts: &Counts) {
        let rules = &plan.plausibility.unproven;
        self.is_proven.resize(rules.len(), false);
        for (counters, is_proven) in rules.iter().zip(&mut self.is_proven) {
            if *is_proven {
                continue;
            }
            *is_proven = sum_of_readings(counters, plan, counts) > Some(0.0);
            for &counter in counters {
                if !*is_proven && sum_of_readings(&[counter], plan, counts).is_some() {
                    let error = CounterError::Unproven;
                    self.found.push(Implausible { counter, site: None, error });
                }
            }
        }
    }

    fn check_movement(
        &mut self,
        Movement { counters, on_each_site, witness, dependents }: &Movement,
        plan: &Plan,
        counts: &Counts,
        is_exact: impl Fn(CounterId) -> bool,
    ) {
        let witnesses = witness.as_ref().map_or(&[][..], |witness| &witness.counters);
        // A turn that fell on an idle moment may rightly have seen little.
        let saw_the_same = counters.iter().chain(witnesses).all(|counter| is_exact(*counter));
        let judge = |count: f64, witnessed: f64| match witness {
            Some(witness) if witnessed < witness.at_least || witnessed.is_nan() => None,
            _ if count == 0.0 => Some(CounterError::StoodStill),
            Some(witness) if saw_the_same && count < witness.least_share * witnessed => {
                Some(CounterError::FellShort)
            }
            _ => None,
        };
        if !on_each_site {
            // With a reading missing, the movement may have been on just that site.
            let slots = counters.iter().flat_map(|counter| plan.slots_of(*counter));
            let sum = slots.map(|slot| counts.sum(&[slot], Kind::Gauge)).sum();
            let witnessed = sum_of_readings(witnesses, plan, counts).unwrap_or(f64::NAN);
            // A quiet round does not clear a counter that a busy one has shown to be dead.
            let is_standing = sum == 0.0 && self.standing.contains(&counters[0]);
            let error =
                if is_standing { Some(CounterError::StoodStill) } else { judge(sum, witnessed) };
            if sum > 0.0 {
                self.standing.remove(&counters[0]);
            } else if error.is_some() {
                self.standing.insert(counters[0]);
            }
            if let Some(error) = error {
                let found = |&counter| Implausible { counter, site: None, error };
                self.found.extend(counters.iter().chain(dependents).map(found));
            }
            return;
        }
        for &counter in counters {
            let pmu = &plan.pmus[plan.counters[counter].pmu];
            for (site, cpu) in pmu.sites().zip(pmu.cpus.iter()) {
                let count = counts.sum(&[plan.counters[counter].slot(site)], Kind::Gauge);
                if let Some(error) = judge(count, count_on(cpu, witnesses, plan, counts)) {
                    self.found.push(Implausible { counter, site: Some(site), error });
                }
            }
        }
    }
}

/// Over the sites that have a reading. `None` if none has.
fn sum_of_readings(counters: &[CounterId], plan: &Plan, counts: &Counts) -> Option<f64> {
    let slots = counters.iter().flat_map(|counter| plan.slots_of(*counter));
    let readings = slots.map(|slot| counts.sum(&[slot], Kind::Gauge));
    readings.filter(|count| !count.is_nan()).reduce(|sum, count| sum + count)
}

/// Of the one of these counters that is open on the CPU. NaN if there is none.
fn count_on(cpu: Cpu, counters: &[CounterId], plan: &Plan, counts: &Counts) -> f64 {
    let slot = counters.iter().find_map(|counter| plan.slot_on(*counter, cpu));
    slot.map_or(f64::NAN, |slot| counts.sum(&[slot], Kind::Gauge))
}

fn withhold(found: &[Implausible], plan: &Plan, counts: &mut Counts) {
    for Implausible { counter, site, .. } in found {
        if let Some(site) = site {
            counts.set(plan.counters[*counter].slot(*site), f64::NAN, None);
        } else {
            for slot in plan.slots_of(*counter) {
                counts.set(slot, f64::NAN, None);
            }
        }
    }
}
