//! Reads a project again and again, at no more cost than a poll may have.

use std::path::PathBuf;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::project::{Origin, Project};
use crate::config::Settings;
use crate::model::Problem;
use crate::model::factory::Listing;
use crate::process::{interrupt, secrets};
use crate::source::linear::{self, Client};
use crate::source::read_folder;

/// Linear's clock and ours may differ.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);

pub enum Feed {
    Folder(PathBuf),
    Linear(Box<Linear>),
}

pub struct Linear {
    client: Client,
    slug_id: String,
    last: Option<Last>,
}

struct Last {
    project: linear::Project,
    began: Timestamp,
    size: usize,
    /// How many more polls ask only for what has changed.
    light_polls: usize,
}

pub struct Reading {
    pub title: String,
    pub brief: String,
    pub listing: Listing,
}

impl Feed {
    pub fn of(project: &Project, settings: &Settings) -> Result<Self> {
        let slug_id = match &project.origin {
            Origin::Folder(folder) => return Ok(Self::Folder(folder.clone())),
            Origin::Linear { slug_id } => slug_id.clone(),
        };
        let client = crate::source::linear::client(settings)?.ok_or_else(|| {
            Problem::usage("a Linear project is read with LINEAR_API_KEY, which is not set")
                .hint("create a personal API key in Linear's settings, and export it")
        })?;
        Ok(Self::Linear(Box::new(Linear { client, slug_id, last: None })))
    }

    /// `watched` are the ids whose state matters most just now.
    pub async fn read(&mut self, watched: &[String]) -> Result<Reading> {
        let (title, brief, listing) = match self {
            Self::Folder(folder) => {
                let (listing, brief) = read_folder(folder)?;
                (folder.file_name().unwrap_or_default().to_string_lossy().into(), brief, listing)
            }
            Self::Linear(linear) => {
                let (listing, project) = interrupt::unless(linear.read(watched)).await??;
                let parts = [Some(&project.name), project.description.as_ref(), project.content.as_ref()];
                let parts: Vec<&str> = parts.into_iter().flatten().map(|part| part.trim()).collect();
                (project.name.clone(), parts.join("\n\n"), listing)
            }
        };
        Ok(Reading { title, brief: secrets::mask(brief.trim()).into(), listing })
    }
}

impl Linear {
    async fn read(&mut self, watched: &[String]) -> Result<(Listing, &linear::Project)> {
        let began = Timestamp::now();
        let (listing, last) = match &self.last {
            Some(last) if last.light_polls > 0 => {
                let since = last.began.checked_sub(OVERLAP)?;
                let listing = self.client.changed_tickets(&last.project, since, watched).await?;
                let project = last.project.clone();
                (listing, Last { project, began, size: last.size, light_polls: last.light_polls - 1 })
            }
            last => {
                let project = self.client.project(&self.slug_id).await?;
                if last.is_none() && project.archived_at.is_some() {
                    tracing::warn!("project {} is archived in Linear", self.slug_id);
                }
                let (listing, cost) =
                    self.client.all_tickets(&project, last.as_ref().map(|it| it.size)).await?;
                let last =
                    Last { project, began, size: listing.items.len(), light_polls: cost.light_polls() };
                (listing, last)
            }
        };
        Ok((listing, &self.last.insert(last).project))
    }
}
