//! A ticket, in the shape that `ticket.json` has.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Problem, text};

/// A ticket as the user named it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TicketRef {
    /// In capitals: `ENG-123`. For an issue, `#100` in the project's own repository and `owner/name#100` elsewhere.
    pub identifier: String,
    /// The last part of the URL given, percent-decoded and otherwise unchecked.
    pub slug: Option<String>,
    /// `None` for a ticket in Linear.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueRef>,
}

/// Where a GitHub issue is, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssueRef {
    pub host: String,
    /// `owner/name`.
    pub repo: String,
    pub number: u64,
}

impl TicketRef {
    pub fn run_name(&self) -> String {
        match &self.issue {
            None => self.identifier.to_lowercase(),
            Some(issue) if self.identifier.starts_with('#') => format!("issue-{}", issue.number),
            Some(issue) => text::slug(&format!("issue-{}-{}", issue.number, issue.repo)),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.issue == other.issue && (self.issue.is_some() || self.identifier == other.identifier)
    }
}

impl IssueRef {
    pub fn is_a_pull_request(&self) -> Problem {
        Problem::usage(format!("{self} is a pull request, not an issue"))
            .hint("give an issue's address; `autopilot follow` looks after a pull request that a run opened")
    }
}

impl fmt::Display for IssueRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub identifier: String,
    pub title: String,
    pub description: String,
    pub url: String,
    /// Linear's UUID, which survives a move to another team.
    pub id: Option<String>,
    pub labels: Vec<String>,
    pub parent: Option<Parent>,
    /// Oldest first.
    pub comments: Vec<Comment>,
    pub links: Vec<Link>,
    /// Names of the files saved in `criteria/`.
    pub images: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parent {
    pub identifier: String,
    pub title: String,
    pub description: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub author: String,
    pub created_at: String,
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub title: String,
    pub url: String,
}
