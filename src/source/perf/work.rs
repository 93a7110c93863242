//! Scales a count that took turns by the work that its turns saw, and not by their time.
//!
//! *Work* is an event that stands still while the CPU is halted. Each group counts it too, and
//! beside them it is counted all the time.

use std::time::Duration;

use super::cpu_group::{CpuGroup, Increases};
use super::error::CounterError;
use super::plausibility::is_a_jump;
use super::reading::Scaling;
use super::{Group, Perf};
use crate::events::Encoding;
use crate::host::Clock;
use crate::model::{Cpu, CpuList, coverage};
use crate::plan::Member;

/// Turns that saw less than this of the work that their time would have them see have missed it.
const LEAST_OF_A_FAIR_SHARE: f64 = 0.1;
/// A round with less than this of the recent peak of work is a gap between bursts.
const QUIET: f64 = 0.1;
const PEAK_DECAY: f64 = 0.9;
/// After so many quiet rounds, what runs on the CPU has nothing to do with what ran before.
const MOST_ROUNDS_CARRIED: u8 = 24;
const LARGEST_CORRECTION: f64 = 4.0;
/// A group that was kept off the PMU for less of its time has lost little to other programs.
const HARDLY_KEPT_OFF: f64 = 0.05;
/// In cycles per second: less than any busy CPU has, and more.
const BUSY: f64 = 0.8e9;
const IMPOSSIBLE: f64 = 1e11;

/// One round's work on one CPU.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// The part that a group counted in its turns.
    pub seen: f64,
    /// NaN if it is not known.
    pub whole: f64,
    /// Whether the group's other members counted anything.
    pub has_counts: bool,
}

/// How much work one group's totals on one CPU stand for, against how much there was.
///
/// Scaling each round by its own work would bias the totals: a burst that a turn catches would
/// count once, and one that it misses at the rate of the idle time around it. So a total is scaled
/// by time, with a correction that follows from the earlier rounds alone and pays off their balance.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkBalance {
    /// The work that the totals lack. It is negative where they stand for too much.
    owed: f64,
    peak: f64,
    quiet_rounds: u8,
}

impl WorkBalance {
    pub fn scale(
        &mut self,
        by_time: Scaling,
        Work { seen, whole, has_counts }: Work,
        round: Duration,
    ) -> Result<Scaling, CounterError> {
        // The measure of work is a counter too, and may stand still or jump.
        let is_sound = (seen > 0.0 || !has_counts)
            && !whole.is_nan()
            && !is_a_jump(seen.max(whole), round, IMPOSSIBLE);
        if by_time.coverage > coverage::EXACT || !is_sound {
            return Ok(by_time);
        }
        let mut for_gauges = by_time.factor;
        if seen <= LEAST_OF_A_FAIR_SHARE * by_time.coverage * whole {
            // A task's pinned events keep the group off the PMU exactly while that task runs, so
            // there is work to fill that time. The kernel's rotation goes on while the CPU is idle.
            let kept_off = by_time.kept_off;
            if kept_off > HARDLY_KEPT_OFF && whole > BUSY * kept_off * round.as_secs_f64() {
                return Err(CounterError::Starved);
            }
        } else if whole > 0.0 {
            for_gauges = (whole / seen).max(1.0);
        }
        let for_totals = self.factor_for_totals(by_time.factor, seen, whole);
        let skew = by_time.skew.unwrap_or(1.0) * for_gauges / for_totals;
        Ok(Scaling { factor: for_totals, skew: Some(skew).filter(|skew| *skew != 1.0), ..by_time })
    }

    fn factor_for_totals(&mut self, by_time: f64, seen: f64, whole: f64) -> f64 {
        if whole <= QUIET * self.peak {
            self.quiet_rounds += 1;
            if self.quiet_rounds > MOST_ROUNDS_CARRIED {
                *self = WorkBalance::default();
            }
            return by_time;
        }
        (self.peak, self.quiet_rounds) = (whole.max(PEAK_DECAY * self.peak), 0);
        // Turns that see all of a peak round's work pay off the whole balance, and none pays more.
        let factor = (by_time + self.owed / self.peak).clamp(1.0, LARGEST_CORRECTION * by_time);
        let most_owed = LARGEST_CORRECTION * by_time * self.peak;
        self.owed = (self.owed + whole - factor * seen).clamp(-most_owed, most_owed);
        factor
    }
}

/// Counts the work on each CPU, where none of the plan's counters does so all the time.
pub struct WorkCounters<G> {
    encoding: Option<Encoding>,
    cpus: CpuList,
    /// Each with its last round's count. NaN where there is none.
    open: Vec<(CpuGroup<G>, f64)>,
}

impl<G> Default for WorkCounters<G> {
    fn default() -> Self {
        WorkCounters { encoding: None, cpus: CpuList::default(), open: Vec::new() }
    }
}

impl<G: Group> WorkCounters<G> {
    /// Those that are open and sound stay. `None` closes all.
    pub fn arrange(
        &mut self,
        encoding: Option<Encoding>,
        cpus: &CpuList,
        perf: &mut impl Perf<Group = G>,
        clock: &dyn Clock,
    ) {
        let is_sound = self.open.iter().all(|(cpu_group, _)| cpu_group.broken().is_none());
        if encoding == self.encoding && *cpus == self.cpus && is_sound {
            return;
        }
        *self = WorkCounters { encoding, cpus: cpus.clone(), open: Vec::new() };
        let Some(encoding) = encoding else { return };
        for cpu in cpus.iter() {
            let mut cpu_group =
                CpuGroup::open(perf, None, cpu, &[Member { encoding, counter: None }]);
            cpu_group.start(clock);
            self.open.push((cpu_group, f64::NAN));
        }
    }

    pub fn stop(&mut self, clock: &dyn Clock) {
        for (cpu_group, _) in &mut self.open {
            cpu_group.stop(clock);
        }
    }

    pub fn read(&mut self, round: Duration, increases: &mut Increases, clock: &dyn Clock) {
        for (cpu_group, count) in &mut self.open {
            *count = f64::NAN;
            if let Some(Ok(scaling)) = cpu_group.read(round, increases, clock)
                && let Some((_, increase)) = cpu_group.members(increases).next()
            {
                *count = increase as f64 * scaling.factor;
            }
        }
    }

    pub fn count(&self, cpu: Cpu) -> f64 {
        let own = self.cpus.position(cpu).and_then(|site| self.open.get(site));
        own.map_or(f64::NAN, |(_, count)| *count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUARTER: Scaling = Scaling { factor: 4.0, coverage: 0.25, skew: None, kept_off: 0.0 };

    /// The factors for totals and for gauges.
    fn factors(balance: &mut WorkBalance, seen: f64, whole: f64) -> (f64, f64) {
        let work = Work { seen, whole, has_counts: seen > 0.0 };
        let scaling = balance.scale(QUARTER, work, Duration::from_secs(5)).unwrap();
        (scaling.factor, scaling.factor * scaling.skew.unwrap_or(1.0))
    }

    #[test]
    fn a_gauge_stands_for_the_work_of_its_round() {
        let gauge = |seen, whole| factors(&mut WorkBalance::default(), seen, whole).1;
        assert_eq!([gauge(100.0, 100.0), gauge(10.0, 100.0), gauge(1.0, 100.0)], [1.0, 10.0, 4.0]);
    }

    #[test]
    fn a_total_makes_up_for_a_missed_burst_and_for_one_that_was_taken_four_times() {
        let balance = &mut WorkBalance::default();
        assert_eq!(factors(balance, 0.0, 1000.0).0, 4.0);
        assert_eq!(factors(balance, 1.0, 4.0).0, 4.0, "idle time pays nothing off");
        assert_eq!(factors(balance, 1000.0, 1000.0).0, 5.0);
        assert_eq!(factors(balance, 1000.0, 1000.0).0, 1.0);
        for _ in 0..3 {
            factors(balance, 0.0, 1000.0);
        }
        assert_eq!(factors(balance, 250.0, 1000.0).0, 4.0);
    }

    #[test]
    fn a_balance_is_not_charged_to_what_runs_much_later() {
        let balance = &mut WorkBalance::default();
        factors(balance, 0.0, 1000.0);
        for _ in 0..=MOST_ROUNDS_CARRIED {
            factors(balance, 0.0, 0.0);
        }
        assert_eq!(factors(balance, 500.0, 1000.0), (4.0, 2.0));
    }

    #[test]
    fn missed_work_is_starvation_only_if_it_fills_the_time_off_the_pmu() {
        let is_starved = |kept_off, busy: f64| {
            let work = Work { seen: 1e6, whole: busy * 5.0 * 2.5e9, has_counts: true };
            let by_time = Scaling { kept_off, ..QUARTER };
            WorkBalance::default().scale(by_time, work, Duration::from_secs(5)).is_err()
        };
        assert_eq!([is_starved(0.9, 0.9), is_starved(0.1, 0.1)], [true; 2]);
        assert_eq!([is_starved(0.0, 0.3), is_starved(0.6, 0.1)], [false; 2]);
    }

    #[test]
    fn a_measure_of_work_that_stands_still_or_jumps_leaves_the_scaling_to_time() {
        let jump = 2f64.powi(47);
        for (seen, whole) in
            [(0.0, 0.0), (0.0, 1e9), (1e9, 0.0), (1e9, f64::NAN), (1e9, jump), (jump, 4e9)]
        {
            let (mut balance, work) =
                (WorkBalance::default(), Work { seen, whole, has_counts: true });
            for _ in 0..3 {
                assert_eq!(balance.scale(QUARTER, work, Duration::from_secs(5)), Ok(QUARTER));
            }
            assert_eq!(factors(&mut balance, 1e9, 4e9), (4.0, 4.0));
        }
    }
}
