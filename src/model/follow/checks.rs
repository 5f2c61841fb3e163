//! The checks that a forge shows on a pull request.

use crate::model::{Raised, Severity, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteCheck {
    pub name: String,
    pub url: String,
    pub state: CheckState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Passed,
    Skipped,
    Failed,
    /// The check has not finished, or was cancelled.
    Undecided,
}

impl RemoteCheck {
    /// Returns the finding for a failed check. Its detail is the check's address, by which the log is fetched later.
    pub(super) fn finding(&self) -> Raised {
        let title = format!("The check “{}” fails on the pull request", text::line(&self.name, 100));
        Raised {
            severity: Severity::Important,
            title,
            detail: text::line(&self.url, 500),
            category: Some("check".into()),
        }
    }
}
