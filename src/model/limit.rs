//! Usage limits: until when an account should be left alone.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Call, CallEnd, Ending, Run};

/// How often an account is tried again if its limit did not say when it ends.
const POLL_SECONDS: i64 = 300;

/// How full one of a subscription's windows is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub name: String,
    /// The share that is used, from 0 to 1.
    pub used: f64,
    pub resets: Timestamp,
}

impl Window {
    /// Returns the time at which the last of the windows that are more than `percent` full resets.
    pub fn over_until(windows: &[Self], percent: u32) -> Option<Timestamp> {
        windows
            .iter()
            .filter(|window| window.used > f64::from(percent) / 100.0)
            .map(|window| window.resets)
            .max()
    }
}

impl Call {
    pub fn ended_at(&self) -> Timestamp {
        let took = self.end.as_ref().and_then(|end| SignedDuration::try_from_secs_f64(end.seconds).ok());
        self.started_at.checked_add(took.unwrap_or_default()).unwrap_or(self.started_at)
    }
}

impl Run {
    /// If the account's latest calls all met a usage limit, returns when the first of them ended and when to
    /// try again.
    pub fn limited(&self, account: u32) -> Option<(Timestamp, Timestamp)> {
        let calls = self.calls.iter().filter(|call| call.start.account == account && !call.forgiven);
        let newest_first = calls.rev().filter_map(|call| Some((call, call.end.as_ref()?)));
        let is_limit = |(_, end): &(&Call, &CallEnd)| end.ending == Ending::UsageLimit;
        let last_met = newest_first.clone().filter(is_limit).map(|(call, _)| call.ended_at()).max()?;
        // A call that was already in flight when the limit was met does not show that the limit has lifted.
        let was_in_flight = |ended: &(&Call, &CallEnd)| !is_limit(ended) && ended.0.started_at < last_met;
        let series: Vec<_> = newest_first.skip_while(was_in_flight).take_while(is_limit).collect();
        let (latest, end) = series.first()?;
        let (first, _) = series.last()?;
        // The limit may outlast the reset time that it named. Wait longer after each try, so that the driver
        // does not spin.
        let pause =
            if end.resets.is_some() { (1 << series.len().min(9)).min(POLL_SECONDS) } else { POLL_SECONDS };
        let soonest = latest.ended_at().checked_add(SignedDuration::from_secs(pause)).ok()?;
        Some((first.ended_at(), end.resets.map_or(soonest, |resets| resets.max(soonest))))
    }
}
