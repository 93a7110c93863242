//! Holds a value against the work that was done, allowing for what else ran.

use serde::Serialize;

use super::work::Work;
use crate::model::coverage;

/// What a count may be off by in addition, if it was scaled up from its turns.
const TURNS_MARGIN: f64 = 0.05;
/// The CPUs' worth of other work that can spoil a ratio.
const QUIET_FOR_A_RATIO: f64 = 0.03;
/// The CPUs' worth of other work that can hide, or pass for, the power of one busy CPU.
const QUIET_FOR_POWER: f64 = 0.25;
/// More than any one socket, or its memory, draws.
const MOST_WATTS: f64 = 1000.0;
/// One busy CPU also wakes its whole package.
const MOST_RISE_IN_WATTS: f64 = 250.0;

/// What a round gave for one metric, and under which conditions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub value: f64,
    pub seconds: f64,
    /// The share of the round for which the counters ran.
    pub coverage: f64,
    pub work: Work,
    /// The CPU time that the work got.
    pub work_seconds: f64,
    /// The CPU time that anything else took on the CPUs that the value is about.
    pub others_seconds: f64,
    /// The page faults and context switches of the whole machine, by the kernel's own tallies.
    pub tally: Work,
}

impl Observation {
    fn other_cpus(&self) -> f64 {
        self.others_seconds / self.seconds
    }
}

pub type Amount = fn(&Work) -> f64;

/// How the part of a count that is not the work's is allowed for.
#[derive(Clone, Copy)]
pub enum Others {
    /// The kernel's tally says how much it is.
    Tallied,
    /// It is unknown, but a busy CPU adds at most so much in a second.
    AtMost(f64),
    /// The same, on top of what an idle round had.
    AboveIdle(f64),
}

#[derive(Clone, Copy)]
pub struct Count {
    pub amount: Amount,
    /// The least and the most that pass, as multiples of the amount.
    pub factors: (f64, f64),
    pub others: Others,
}

#[derive(Clone, Copy)]
pub enum Rule {
    Total(Count),
    PerSecond(Count),
    /// A ratio of the work's own amounts, and the multiples of it that pass.
    Ratio(Amount, (f64, f64)),
    /// A typical value, and the least and the most that pass.
    Between(f64, (f64, f64)),
    /// The work's cycles in each second that it ran, and the multiples of that which pass.
    Clock((f64, f64)),
    /// At least so many watts more than in an idle round.
    Rise(f64),
}

impl Rule {
    pub fn needs_idle_round(self) -> bool {
        match self {
            Rule::Total(count) | Rule::PerSecond(count) => {
                matches!(count.others, Others::AboveIdle(_))
            }
            rule => matches!(rule, Rule::Rise(_)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    /// For a value that was measured, it means that the machine was too busy to tell.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub expected: f64,
    /// The least and the most that pass.
    pub allowed: (f64, f64),
    /// The part of `expected` that is not the work's.
    pub background: f64,
    /// How many CPUs' worth of other work there was.
    pub other_cpus: f64,
}

/// `idle` is the same metric in a round without work, for the rules that need one.
pub fn judge(rule: Rule, seen: &Observation, idle: Option<&Observation>) -> Verdict {
    let multiples = |of: f64, (least, most): (f64, f64)| level(seen, of, (of * least, of * most));
    match rule {
        Rule::Total(rule) => count(rule, seen, idle, false),
        Rule::PerSecond(rule) => count(rule, seen, idle, true),
        Rule::Ratio(ratio, factors) => multiples(ratio(&seen.work), factors),
        Rule::Between(typical, allowed) => level(seen, typical, allowed),
        Rule::Clock(factors) => multiples(seen.work.cycles / seen.work_seconds, factors),
        Rule::Rise(watts) => rise(watts, seen, idle.expect("the rule needs an idle round")),
    }
}

fn is_within(value: f64, (least, most): (f64, f64)) -> bool {
    least <= value && value <= most
}

/// Other work can only add to a count, so too small a one fails however busy the machine is.
fn count(rule: Count, seen: &Observation, idle: Option<&Observation>, is_rate: bool) -> Verdict {
    let divisor = |round: &Observation| if is_rate { round.seconds } else { 1.0 };
    let work = (rule.amount)(&seen.work);
    let mut other_cpus = seen.other_cpus();
    // What the others are thought to have added, and by how much that may be wrong.
    let (background, doubt) = match rule.others {
        Others::Tallied => {
            let others = ((rule.amount)(&seen.tally) - work).max(0.0);
            (others, others)
        }
        Others::AtMost(rate) => (0.0, rate * seen.others_seconds),
        Others::AboveIdle(rate) => {
            let idle = idle.expect("the rule needs an idle round");
            other_cpus = other_cpus.max(idle.other_cpus());
            let per_second = idle.value * divisor(idle) / idle.seconds;
            (per_second * seen.seconds, rate * other_cpus * seen.seconds)
        }
    };
    let took_turns = seen.coverage < coverage::EXACT;
    let margin = if took_turns { TURNS_MARGIN } else { 0.0 };
    let (least, most) = (rule.factors.0 - margin, rule.factors.1 + margin);
    let allowed = match rule.others {
        Others::Tallied => ((work + background) * least, (work + background) * most),
        // A large estimate must not widen the range until it hides the work.
        _ => (work * least + background, work * most + background),
    };
    let mut floor = (allowed.0 - doubt).max(work * least);
    if (took_turns || is_rate) && other_cpus > QUIET_FOR_A_RATIO {
        // The turns may have fallen on moments when something else had the CPU, and a read that
        // was held up spreads a rate over more time than the round's.
        floor /= 4.0;
    }

    let divisor = divisor(seen);
    // An estimate that is larger than the work may be off by as much, and so match by chance.
    let is_drowned = matches!(rule.others, Others::AboveIdle(_)) && background > work;
    let outcome = if is_within(seen.value * divisor, allowed) && !is_drowned {
        Outcome::Pass
    } else if is_within(seen.value * divisor, (floor, allowed.1 + doubt)) {
        Outcome::Skipped
    } else {
        Outcome::Fail
    };
    Verdict {
        outcome,
        expected: (work + background) / divisor,
        allowed: (allowed.0 / divisor, allowed.1 / divisor),
        background: background / divisor,
        other_cpus,
    }
}

/// Other work can move a ratio either way.
fn level(seen: &Observation, expected: f64, allowed: (f64, f64)) -> Verdict {
    let other_cpus = seen.other_cpus();
    let outcome = if other_cpus > 0.5 {
        // The ratio is mostly that of the others, so it is right only by chance.
        Outcome::Skipped
    } else if is_within(seen.value, allowed) {
        Outcome::Pass
    } else if other_cpus > QUIET_FOR_A_RATIO {
        Outcome::Skipped
    } else {
        Outcome::Fail
    };
    Verdict { outcome, expected, allowed, background: 0.0, other_cpus }
}

fn rise(watts: f64, seen: &Observation, idle: &Observation) -> Verdict {
    let other_cpus = seen.other_cpus().max(idle.other_cpus());
    let allowed = (idle.value + watts, (idle.value + MOST_RISE_IN_WATTS).min(MOST_WATTS));
    let outcome = if seen.value <= 0.0 || seen.value > MOST_WATTS {
        Outcome::Fail
    } else if other_cpus > QUIET_FOR_POWER {
        Outcome::Skipped
    } else if is_within(seen.value, allowed) {
        Outcome::Pass
    } else {
        Outcome::Fail
    };
    Verdict { outcome, expected: allowed.0, allowed, background: idle.value, other_cpus }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Fail, Pass, Skipped};
    use super::*;

    /// Two seconds in which the work came to 1,000 of everything.
    fn round(value: f64, others_seconds: f64) -> Observation {
        let work = Work { flops: 1000.0, cycles: 1000.0, ..Work::default() };
        let (seconds, work_seconds) = (2.0, 2.0 - others_seconds);
        Observation {
            value,
            seconds,
            coverage: 1.0,
            work,
            work_seconds,
            others_seconds,
            tally: work,
        }
    }

    fn flops(others: Others) -> Count {
        Count { amount: |work| work.flops, factors: (0.98, 1.02), others }
    }

    #[test]
    fn too_few_fail_on_any_machine_and_too_many_only_beyond_what_others_can_add() {
        let rule = Rule::Total(flops(Others::AtMost(500.0)));
        for (value, others_seconds, outcome) in [
            (1000.0, 0.0, Pass),
            (981.0, 1.0, Pass),
            (979.0, 0.0, Fail),
            (1021.0, 0.0, Fail),
            (500.0, 1.9, Fail),
            (0.0, 1.9, Fail),
            (1500.0, 1.0, Skipped),
            (1530.0, 1.0, Fail),
            (f64::INFINITY, 1.0, Fail),
        ] {
            let verdict = judge(rule, &round(value, others_seconds), None);
            assert_eq!((verdict.outcome, verdict.expected), (outcome, 1000.0), "{value}");
        }
    }

    #[test]
    fn a_count_from_turns_has_more_room_but_half_the_work_still_fails() {
        let outcome = |value, others_seconds| {
            let seen = Observation { coverage: 0.5, ..round(value, others_seconds) };
            judge(Rule::Total(flops(Others::AtMost(0.0))), &seen, None).outcome
        };
        assert_eq!([940.0, 1060.0, 500.0].map(|value| outcome(value, 0.0)), [Pass, Pass, Fail]);
        assert_eq!([500.0, 10.0].map(|value| outcome(value, 1.0)), [Skipped, Fail]);
    }

    #[test]
    fn what_the_kernel_tallied_for_others_is_expected_too() {
        let verdict = |value, tallied| {
            let tally = Work { flops: tallied, ..Work::default() };
            let seen = Observation { tally, ..round(value, 1.5) };
            judge(Rule::Total(flops(Others::Tallied)), &seen, None)
        };
        assert_eq!((verdict(0.0, 4000.0).expected, verdict(0.0, 4000.0).background), (4e3, 3e3));
        let outcomes = [4050.0, 2000.0, 900.0, 8000.0].map(|value| verdict(value, 4000.0).outcome);
        assert_eq!(outcomes, [Pass, Skipped, Fail, Fail]);
        assert_eq!(verdict(10.0, 10.0).outcome, Fail, "a tally cannot talk the work down");
    }

    #[test]
    fn a_rate_is_held_against_the_work_and_the_idle_rate() {
        let verdict = |value, idle_value, others_seconds| {
            let idle = Observation { seconds: 4.0, ..round(idle_value, others_seconds) };
            judge(Rule::PerSecond(flops(Others::AboveIdle(900.0))), &round(value, 0.0), Some(&idle))
        };
        let quiet = verdict(600.0, 100.0, 0.0);
        assert_eq!((quiet.outcome, quiet.expected, quiet.allowed), (Pass, 600.0, (590.0, 610.0)));
        assert_eq!(verdict(1e6, 1e6, 0.0).outcome, Fail, "it counts the same, work or not");
        assert_eq!(verdict(520.0, 100.0, 2.0).outcome, Skipped, "the idle round was busy");
        assert_eq!(verdict(9500.0, 9000.0, 0.0).outcome, Skipped, "the work is drowned");
    }

    #[test]
    fn a_low_rate_is_in_doubt_only_on_a_busy_machine() {
        let outcome = |value, others_seconds| {
            let rule = Rule::PerSecond(flops(Others::AtMost(0.0)));
            judge(rule, &round(value, others_seconds), None).outcome
        };
        assert_eq!([500.0, 400.0].map(|value| outcome(value, 0.0)), [Pass, Fail]);
        assert_eq!([400.0, 10.0].map(|value| outcome(value, 1.0)), [Skipped, Fail]);
    }

    #[test]
    fn a_ratio_fails_only_on_a_quiet_cpu_and_passes_only_on_one_that_mostly_did_the_work() {
        let outcome = |value, others_seconds| {
            judge(Rule::Between(0.9, (0.7, 1.0)), &round(value, others_seconds), None).outcome
        };
        assert_eq!([0.0, 0.2, 1.5].map(|others| outcome(0.8, others)), [Pass, Pass, Skipped]);
        assert_eq!([0.0, 0.2, 1.5].map(|others| outcome(0.3, others)), [Fail, Skipped, Skipped]);
    }

    #[test]
    fn the_clock_goes_by_the_time_that_the_work_ran() {
        let verdict = judge(Rule::Clock((0.9, 1.1)), &round(630.0, 0.4), None);
        assert_eq!((verdict.outcome, verdict.expected), (Pass, 625.0));
    }

    #[test]
    fn power_must_rise_and_be_that_of_one_socket() {
        let outcome = |idle, loaded, others| {
            judge(Rule::Rise(0.5), &round(loaded, 0.0), Some(&round(idle, others))).outcome
        };
        assert_eq!(outcome(100.0, 108.0, 0.0), Pass);
        assert_eq!(outcome(100.0, 100.0, 0.0), Fail);
        assert_eq!(outcome(100.0, 108.0, 2.0), Skipped);
        assert_eq!(outcome(1200.0, 1296.0, 2.0), Fail, "once for each of twelve dies");
        assert_eq!(outcome(0.0, 0.0, 2.0), Fail);
    }
}
