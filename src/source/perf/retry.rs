//! Decides when a PMU that gave trouble is packed and opened again.

use super::error::CounterError;
use crate::model::Cpu;
use crate::plan::PmuPacking;

/// Trouble is looked into after 1 round, then after 2 more, 4 more and so on up to this.
const LONGEST_BACKOFF: u32 = 16;
/// The same for what rarely changes, such as what the kernel calls unsupported.
const LONGEST_BACKOFF_IF_LASTING: u32 = 720;

/// What is known about one PMU's need for another look.
#[derive(Clone, Default)]
pub struct RetryState {
    pub is_due: bool,
    /// Nothing points to a lack of room, so trials, which stop our own groups, would be in vain.
    pub has_room: bool,
    /// A CPU where a group starved or was refused, and which therefore has the least room.
    pub tightest: Option<Cpu>,
    rounds_waited: u32,
    backoff: u32,
    current: Cost,
    /// That of the best packing so far.
    lowest: Option<Cost>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    starved: usize,
    turns: usize,
}

impl RetryState {
    pub fn due() -> RetryState {
        RetryState { is_due: true, ..RetryState::default() }
    }

    pub fn note_packing(&mut self, packing: &PmuPacking) {
        self.current = Cost { starved: packing.starved, turns: packing.turns.len() };
        // Without any turn nothing could be opened, which is no mark to aim for.
        if self.current.turns > 0 && self.lowest.is_none_or(|lowest| self.current < lowest) {
            self.lowest = Some(self.current);
        }
    }

    /// Takes note of the PMU's errors in one round.
    pub fn note_round(&mut self, errors: impl Iterator<Item = (CounterError, Cpu)>) {
        let (mut has_errors, mut may_pass) = (false, false);
        let (mut starved_on, mut refused_on) = (None, None);
        for (error, cpu) in errors {
            has_errors = true;
            may_pass |= !error.tends_to_last();
            match error {
                CounterError::Starved => starved_on = starved_on.or(Some(cpu)),
                CounterError::Refused(_) => refused_on = refused_on.or(Some(cpu)),
                _ => {}
            }
        }
        let is_degraded = self.lowest.is_some_and(|lowest| lowest < self.current);
        if !has_errors && !is_degraded {
            (self.rounds_waited, self.backoff) = (0, 0);
            return;
        }
        self.has_room = starved_on.is_none() && !is_degraded;
        self.tightest = starved_on.or(refused_on.filter(|_| !is_degraded)).or(self.tightest);
        let longest =
            if may_pass || is_degraded { LONGEST_BACKOFF } else { LONGEST_BACKOFF_IF_LASTING };
        self.rounds_waited += 1;
        if self.rounds_waited >= self.backoff.min(longest) {
            (self.is_due, self.rounds_waited) = (true, 0);
            self.backoff = (self.backoff * 2).clamp(2, longest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Errno;
    use super::*;

    /// The rounds, counted from 1, after which another look is due.
    fn looks(retry: &mut RetryState, error: Option<CounterError>, rounds: u32) -> Vec<u32> {
        let is_due = |_: &u32| {
            retry.note_round(error.map(|error| (error, Cpu(3))).into_iter());
            std::mem::take(&mut retry.is_due)
        };
        (1..=rounds).filter(is_due).collect()
    }

    fn with_turns(turns: usize) -> PmuPacking {
        PmuPacking { turns: vec![Vec::new(); turns], ..PmuPacking::default() }
    }

    #[test]
    fn the_wait_doubles_up_to_a_limit_and_starts_over_after_a_sound_round() {
        let mut retry = RetryState::default();
        assert_eq!(looks(&mut retry, Some(CounterError::Starved), 70), [1, 3, 7, 15, 31, 47, 63]);
        assert_eq!((retry.has_room, retry.tightest), (false, Some(Cpu(3))));
        assert_eq!(looks(&mut retry, None, 50), [0; 0]);
        assert_eq!(looks(&mut retry, Some(CounterError::Lost), 3), [1, 3]);
        assert!(retry.has_room);
    }

    #[test]
    fn what_is_unsupported_is_tried_far_less_often() {
        let unsupported = Some(CounterError::Refused(Errno::NOENT));
        assert_eq!(looks(&mut RetryState::default(), unsupported, 2500)[9..], [1023, 1743, 2463]);
    }

    #[test]
    fn a_packing_worse_than_an_earlier_one_is_tried_again_until_it_is_as_good() {
        let mut retry = RetryState::default();
        retry.note_packing(&with_turns(2));
        retry.note_packing(&with_turns(4));
        assert_eq!(looks(&mut retry, None, 4), [1, 3]);
        retry.note_packing(&with_turns(2));
        assert_eq!(looks(&mut retry, None, 50), [0; 0]);
    }
}
