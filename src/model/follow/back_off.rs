//! How long to leave a forge alone after it has answered with a rate limit.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const FIRST_PAUSE: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);
/// A refusal that comes this long after the last pause counts as a first one again.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackOff {
    /// The end of the latest pause.
    pub until: Timestamp,
    /// How many pauses there have been in a row.
    pub pauses: u32,
}

impl BackOff {
    /// Whether no look may be made at `now`. An end that no pause could have is ignored, since it only shows that the
    /// clock was wrong.
    pub fn holds(&self, now: Timestamp) -> bool {
        now < self.until && self.until.duration_since(now) <= LONGEST_PAUSE
    }

    /// Returns the back-off after a refusal at `now`. Each pause in a row is twice as long as the one before.
    pub fn after_refusal(self, now: Timestamp) -> Self {
        // Another process has met the same limit, and has begun the pause already.
        if self.holds(now) {
            return self;
        }
        let earlier = if now.duration_since(self.until) > FORGOTTEN_AFTER { 0 } else { self.pauses };
        let pause = FIRST_PAUSE.saturating_mul(1 << earlier.min(5)).min(LONGEST_PAUSE);
        Self { until: now.checked_add(pause).unwrap_or(now), pauses: earlier.saturating_add(1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_are_forgotten_after_a_quiet_time() {
        let at = |minute: i64| Timestamp::from_second(minute * 60).unwrap();
        let mut back_off = BackOff::default();
        for (refused, until) in [
            (100, 101),
            (101, 103),
            (102, 103),
            (103, 107),
            (107, 115),
            (115, 131),
            (131, 161),
            (161, 191),
            (300, 301),
        ] {
            back_off = back_off.after_refusal(at(refused));
            assert_eq!(back_off.until, at(until), "{refused}");
            assert!(back_off.holds(at(refused)) && !back_off.holds(at(until)), "{refused}");
        }
        assert!(!back_off.holds(at(0)));
    }
}
