//! Scales the counts of cgroup mode for the time that they missed.

use std::time::Duration;

use super::reading::TimeDelta;
use crate::model::coverage;

/// Scales one cgroup's group over all its CPUs, by the time that the cgroup ran on each.
///
/// A task that visits a CPU for a moment easily misses the turn there. That time is taken to have
/// gone like the cgroup's time on the other CPUs, or a large machine would never have a value.
#[derive(Default)]
pub struct CgroupScaler {
    ran: f64,
    /// The part of `ran` on CPUs that gave a reading.
    represented: f64,
    running: f64,
}

impl CgroupScaler {
    /// Adds a CPU on which the cgroup ran for `clock`, and returns the factor for its counts.
    pub fn add(&mut self, delta: TimeDelta, clock: Duration, is_multiplexed: bool) -> f64 {
        let running = delta.running.as_secs_f64();
        let was_rotated = is_multiplexed && delta.was_kept_off();
        let ran = if !delta.enabled_time.throughout {
            clock
        } else if was_rotated {
            delta.enabled
        } else {
            delta.running
        };
        let ran = ran.as_secs_f64().max(running);
        self.ran += ran;
        if running < ran * coverage::LEAST {
            return 0.0;
        }
        self.represented += ran;
        self.running += running;
        if running < ran { ran / running } else { 1.0 }
    }

    /// The factor for the sum over the CPUs. `None` if the cgroup ran, but unmeasured.
    pub fn factor(&self) -> Option<f64> {
        match self.coverage() {
            None => Some(1.0),
            Some(share) => (share >= coverage::LEAST).then(|| self.ran / self.represented),
        }
    }

    /// `None` if the cgroup did not run.
    pub fn coverage(&self) -> Option<f64> {
        (self.ran > 0.0).then(|| self.running / self.ran)
    }
}

#[cfg(test)]
mod tests {
    use super::super::reading::EnabledTime;
    use super::*;

    #[test]
    fn a_cgroup_that_counted_throughout_is_scaled_only_if_the_kernel_rotated_it() {
        let factor = |running, is_multiplexed| {
            let [enabled, running, clock] = [1000, running, 1234].map(Duration::from_millis);
            let enabled_time = EnabledTime { throughout: true, enabled };
            CgroupScaler::default().add(
                TimeDelta { enabled, running, enabled_time },
                clock,
                is_multiplexed,
            )
        };
        assert_eq!([factor(995, true), factor(500, true), factor(900, false)], [1.0, 2.0, 1.0]);
    }
}
