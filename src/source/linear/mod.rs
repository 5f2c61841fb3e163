//! Reads and updates tickets through Linear's GraphQL API.
//!
//! The key goes to the API and to Linear's file host only, and never into a message.

mod client;
mod cost;
mod failure;
#[cfg(test)]
mod fixture;
mod images;
mod project;
mod queries;
mod reference;
mod ticket;
mod workflow;
mod writer;

pub use client::{Client, client};
pub use images::{Images, image_extension};
pub use project::{Project, parse_project};
pub use reference::parse_ref;
pub use writer::{WriteError, Writer, new_comment_id};
