//! What two samples of a group say about the round between them.

use std::time::Duration;

use super::Sample;
use super::error::CounterError;
use crate::model::coverage;

/// Up to Linux 6.1, a cgroup's time starts a moment before its counters do, at each context switch.
/// A shortfall this small is taken for that, and not for the kernel's multiplexing.
const SWITCHING_SHARE: f64 = 0.01;

/// Groups are read one after the other, so each has a slightly different round.
const LARGEST_SKEW: f64 = 0.01;

/// What the sampler did with a group during a round.
#[derive(Clone, Copy, Debug)]
pub struct EnabledTime {
    /// It was enabled before the round, and never disabled.
    pub throughout: bool,
    /// It was enabled for at least this long, by the sampler's clock.
    pub enabled: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// Turns an increase into the count for the whole round. Exactly 1 if nothing was missed.
    pub factor: f64,
    pub coverage: f64,
    /// What gauges take of that count, where that is not all: as where a stall has set the
    /// group's two reads further apart than the round.
    pub skew: Option<f64>,
    /// The share of its enabled time for which the kernel kept it off the PMU.
    pub kept_off: f64,
}

/// A group's times between two samples.
#[derive(Clone, Copy, Debug)]
pub struct TimeDelta {
    pub enabled: Duration,
    pub running: Duration,
    pub enabled_time: EnabledTime,
}

pub fn delta(
    before: &Sample,
    after: &Sample,
    enabled_time: EnabledTime,
) -> Result<TimeDelta, CounterError> {
    if after.counts.len() != before.counts.len() {
        return Err(CounterError::Lost);
    }
    let fell = after.counts.iter().zip(&before.counts).any(|(after, before)| after < before);
    let times =
        after.enabled.checked_sub(before.enabled).zip(after.running.checked_sub(before.running));
    let (enabled, running) = times.filter(|_| !fell).ok_or(CounterError::WentBackwards)?;
    Ok(TimeDelta { enabled, running, enabled_time })
}

impl TimeDelta {
    pub fn was_kept_off(&self) -> bool {
        self.running < self.enabled.mul_f64(1.0 - SWITCHING_SHARE)
    }

    /// Whether the kernel's time fell well short of ours, beyond what two clocks can differ by.
    pub fn is_short(&self) -> bool {
        self.enabled.mul_f64(1.02) + Duration::from_millis(1) < self.enabled_time.enabled
    }
}

/// For a group that counts everything on its CPU, and is known to be alive.
pub fn classify(delta: TimeDelta, round: Duration) -> Result<Scaling, CounterError> {
    let TimeDelta { enabled, running, enabled_time } = delta;
    if running <= enabled.mul_f64(coverage::LEAST) {
        return Err(CounterError::Starved);
    }
    // While anyone counts in cgroup mode, the kernel stops all of a CPU's times at each switch
    // between cgroups. No task's work is missed then, so ours is the time that was counted.
    let share = running.div_duration_f64(enabled);
    let enabled = enabled.max(enabled_time.enabled);
    // A group that stayed enabled has its own, more exact, measure of the round.
    let whole = if enabled_time.throughout { enabled } else { round };
    let factor = (whole.div_duration_f64(enabled) / share).max(1.0);
    Ok(Scaling {
        factor,
        coverage: factor.recip(),
        skew: skew(round, whole),
        kept_off: 1.0 - share,
    })
}

/// For a round that a pause may have ended a moment into the group's first turn.
pub fn unless_a_sliver(scaling: Scaling) -> Result<Scaling, CounterError> {
    if scaling.coverage < coverage::LEAST { Err(CounterError::Starved) } else { Ok(scaling) }
}

/// What makes counts over `window` fit the round, unless they do already.
pub fn skew(round: Duration, window: Duration) -> Option<f64> {
    Some(round.div_duration_f64(window)).filter(|skew| (skew - 1.0).abs() > LARGEST_SKEW)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(enabled: u64, running: u64, counts: &[u64]) -> Sample {
        let (enabled, running) = (Duration::from_millis(enabled), Duration::from_millis(running));
        Sample { enabled, running, counts: counts.to_vec() }
    }

    fn factor(after: Sample, throughout: bool, enabled: u64) -> Result<f64, CounterError> {
        let (round, enabled) = (Duration::from_millis(1001), Duration::from_millis(enabled));
        // A long past with a poor share, which must not enter this round's factor.
        let before = sample(90_000, 10_000, &[50, 50]);
        delta(&before, &after, EnabledTime { throughout, enabled })
            .and_then(|delta| classify(delta, round))
            .map(|scaling| scaling.factor)
    }

    #[test]
    fn scales_by_this_rounds_times_alone() {
        assert_eq!(factor(sample(91_000, 11_000, &[60, 50]), true, 999), Ok(1.0));
        assert_eq!(factor(sample(91_000, 10_250, &[60, 50]), true, 999), Ok(4.0));
        assert_eq!(factor(sample(90_286, 10_143, &[60, 50]), false, 285), Ok(7.0));
    }

    #[test]
    fn time_lost_to_switches_between_cgroups_is_not_scaled_up() {
        assert_eq!(factor(sample(90_900, 10_900, &[60, 50]), true, 999), Ok(1.0));
        assert_eq!(factor(sample(90_130, 10_130, &[60, 50]), false, 143), Ok(7.0));
    }

    #[test]
    fn gives_no_reading_where_it_would_be_wrong() {
        assert_eq!(
            factor(sample(91_000, 10_000, &[50, 50]), true, 999),
            Err(CounterError::Starved)
        );
        assert_eq!(
            factor(sample(91_000, 10_002, &[51, 50]), true, 999),
            Err(CounterError::Starved)
        );
        assert_eq!(factor(sample(91_000, 11_000, &[60]), true, 999), Err(CounterError::Lost));
        assert_eq!(
            factor(sample(91_000, 11_000, &[60, 49]), true, 999),
            Err(CounterError::WentBackwards)
        );
    }
}
