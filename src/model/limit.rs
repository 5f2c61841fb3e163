//! Usage limits: until when an account should be left alone.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Call, CallEnd, Ending, Run};

/// How often to try an account whose limit named no end.
const POLL_SECONDS: i64 = 300;

/// How full one of a subscription's windows is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub name: String,
    /// From 0 to 1.
    pub used: f64,
    pub resets: Timestamp,
}

impl Window {
    /// When the last of the windows that are over `percent` resets.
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
    /// When the account's unbroken series of limit endings began, and when to try it again.
    pub fn limited(&self, account: u32) -> Option<(Timestamp, Timestamp)> {
        let own = self.calls.iter().rev().filter(|call| call.start.account == account && !call.forgiven);
        let ended = own.filter_map(|call| Some((call, call.end.as_ref()?)));
        // An answer to a call that was in flight when the limit was met says nothing about the limit.
        let is_limit = |(_, end): &(&Call, &CallEnd)| end.ending == Ending::UsageLimit;
        let met = ended.clone().filter(is_limit).map(|(call, _)| call.ended_at()).max()?;
        let first = ended.skip_while(|it| !is_limit(it) && it.0.started_at < met);
        let series: Vec<_> = first.take_while(is_limit).collect();
        let ((latest, end), (first, _)) = (series.first()?, series.last()?);
        // A reset that has passed and changed nothing must not make the driver spin.
        let pause =
            if end.resets.is_some() { (1 << series.len().min(9)).min(POLL_SECONDS) } else { POLL_SECONDS };
        let soonest = latest.ended_at().checked_add(SignedDuration::from_secs(pause)).ok()?;
        Some((first.ended_at(), end.resets.map_or(soonest, |resets| resets.max(soonest))))
    }
}
