//! A ticket, in the shape that `ticket.json` has.

use serde::{Deserialize, Serialize};

/// A ticket as the user named it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TicketRef {
    /// In capitals: `ENG-123`.
    pub identifier: String,
    /// The last part of the URL given, percent-decoded and otherwise unchecked.
    pub slug: Option<String>,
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
