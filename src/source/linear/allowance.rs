//! What reading a project costs, and how often a factory can afford it.
//!
//! At the usual interval an idle factory stays within a tenth of a personal key's hourly limits. Points are
//! by Linear's formula: 1 for an object and 0.1 for a scalar, times the size of each page around it.

pub(super) const LARGEST_PAGE: usize = 250;
pub(super) const CHANGES_PAGE: usize = 10;
/// The most tickets that a poll reads whether they have changed or not.
pub(super) const WATCHED: usize = 20;

/// What `fragment Item` costs, rounded up, even if a `pageInfo` is charged for each node of its page.
const TICKET_POINTS: usize = 36;
const POLLS_AN_HOUR: usize = 120;
/// For each of them.
const ALLOWED: Cost = Cost { requests: 2, points: 2500 };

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

    /// After a whole reading at this cost, how many polls may ask only for what has changed.
    pub fn light_polls(self) -> usize {
        let light = Self::of_tickets(CHANGES_PAGE + WATCHED);
        let period = |whole: usize, allowed: usize, light: usize| {
            let (extra, spare) = (whole.saturating_sub(light).max(1), POLLS_AN_HOUR * (allowed - light));
            // Counted in whole readings, so that the limit holds in every hour and not only on average.
            match spare / extra {
                0 => (POLLS_AN_HOUR * extra).div_ceil(spare),
                readings => POLLS_AN_HOUR.div_ceil(readings),
            }
        };
        let by_requests = period(self.requests, ALLOWED.requests, light.requests);
        by_requests.max(period(self.points, ALLOWED.points, light.points)) - 1
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        (self.requests, self.points) = (self.requests + other.requests, self.points + other.points);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_project_is_read_whole_each_time_and_a_large_one_as_it_is_afforded() {
        assert_eq!(Cost::of_tickets(69).light_polls(), 0);
        for whole in [Cost { requests: 8, points: 66_000 }, Cost { requests: 100, points: 9000 }] {
            let (mut spent, light) = (Cost::default(), Cost::of_tickets(CHANGES_PAGE + WATCHED));
            for poll in 0..POLLS_AN_HOUR {
                spent += if poll % (whole.light_polls() + 1) == 0 { whole } else { light };
            }
            assert!(spent.requests <= 250 && spent.points <= 300_000, "{spent:?}");
        }
    }
}
