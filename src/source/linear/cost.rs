//! What reading a project costs, and how often a factory can afford it.
//!
//! At the usual interval an idle factory stays within a tenth of a personal key's hourly limits. Points are
//! by Linear's formula: 1 for an object and 0.1 for a scalar, times the size of each page around it.

pub(super) const LARGEST_PAGE: usize = 250;
pub(super) const CHANGES_PAGE: usize = 10;
/// The most tickets that a poll reads whether they have changed or not.
pub(super) const WATCHED: usize = 20;

/// The points that `fragment Item` costs, rounded up, even if a `pageInfo` is charged for each node of its page.
const TICKET_POINTS: usize = 36;
const POLLS_AN_HOUR: usize = 120;
/// What one poll may cost on average.
const ALLOWED_PER_POLL: Cost = Cost { requests: 2, points: 2500 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    requests: usize,
    points: usize,
}

impl Cost {
    pub(super) const OF_PROJECT: Self = Self { requests: 1, points: 2 };
    pub(super) const OF_MORE_BLOCKERS: Self = Self { requests: 1, points: 370 };

    pub(super) fn of_tickets(page: usize) -> Self {
        Self { requests: 1, points: page * TICKET_POINTS + 10 }
    }

    /// Given that reading the whole project has this cost, returns how many light polls must follow each such
    /// reading. A light poll asks only for what has changed.
    pub fn light_polls(self) -> usize {
        let light = Self::of_tickets(CHANGES_PAGE + WATCHED);
        let by_requests = polls_per_reading(self.requests, light.requests, ALLOWED_PER_POLL.requests);
        let by_points = polls_per_reading(self.points, light.points, ALLOWED_PER_POLL.points);
        by_requests.max(by_points) - 1
    }
}

/// Returns how many polls lie between the starts of two whole readings, if one limit is to hold.
fn polls_per_reading(whole_cost: usize, light_cost: usize, allowed_per_poll: usize) -> usize {
    let extra_per_reading = whole_cost.saturating_sub(light_cost).max(1);
    let spare_per_hour = POLLS_AN_HOUR * (allowed_per_poll - light_cost);
    // The readings in an hour are rounded down, so that the limit holds in every hour and not only on average.
    match spare_per_hour / extra_per_reading {
        0 => (POLLS_AN_HOUR * extra_per_reading).div_ceil(spare_per_hour),
        readings_per_hour => POLLS_AN_HOUR.div_ceil(readings_per_hour),
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.points += other.points;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_project_is_read_whole_only_as_often_as_the_limits_allow() {
        assert_eq!(Cost::of_tickets(69).light_polls(), 0);
        for whole in [Cost { requests: 8, points: 66_000 }, Cost { requests: 100, points: 9000 }] {
            let mut spent = Cost::default();
            let light = Cost::of_tickets(CHANGES_PAGE + WATCHED);
            for poll in 0..POLLS_AN_HOUR {
                spent += if poll % (whole.light_polls() + 1) == 0 { whole } else { light };
            }
            assert!(spent.requests <= 250 && spent.points <= 300_000, "{spent:?}");
        }
    }
}
