//! What reading a project costs, and how often a factory can afford it.
//!
//! At the usual interval an idle factory stays within a tenth of a personal key's hourly limits. Points are
//! by Linear's formula: 1 for an object and 0.1 for a scalar, times the size of each page around it.

pub(super) const LARGEST_PAGE: usize = 250;
pub(super) const CHANGES_PAGE: usize = 10;
/// The most tickets that a poll reads whether they have changed or not.
pub(super) const WATCHED: usize = 20;

/// What `fragment Item` costs, rounded up.
const TICKET_POINTS: usize = 33;
/// For each of 120 polls in an hour.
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
        let to_repay = |spent: usize, allowed: usize, light: usize| {
            spent.saturating_sub(allowed).div_ceil(allowed - light)
        };
        let by_requests = to_repay(self.requests, ALLOWED.requests, light.requests);
        by_requests.max(to_repay(self.points, ALLOWED.points, light.points))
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
        assert_eq!(Cost::of_tickets(70).light_polls(), 0);
        for whole in [Cost { requests: 8, points: 66_000 }, Cost { requests: 300, points: 9000 }] {
            let (mut spent, light) = (whole, whole.light_polls());
            (0..light).for_each(|_| spent += Cost::of_tickets(CHANGES_PAGE + WATCHED));
            let polls = light + 1;
            assert!(spent.requests <= polls * ALLOWED.requests && spent.points <= polls * ALLOWED.points);
        }
    }
}
