//! What people and bots have written on a pull request.

use crate::model::{Raised, Severity, text};

const COMMENT: &str = "comment";

/// A comment or a review on the pull request.
#[derive(Clone, Debug, Default)]
pub struct Remark {
    pub id: String,
    pub author: String,
    /// The file and line that the remark is about.
    pub place: Option<String>,
    pub body: String,
}

impl Remark {
    pub fn key(&self) -> String {
        format!("{COMMENT}:{}", self.id)
    }

    pub(super) fn finding(&self) -> Raised {
        let place = self.place.as_ref().map(|place| format!(" on {place}")).unwrap_or_default();
        let title = text::line(&format!("{} says{place}: {}", self.author, self.body), 160);
        Raised {
            severity: Severity::Important,
            title,
            detail: text::head(&self.body, 8000).into(),
            category: Some(COMMENT.into()),
        }
    }
}
