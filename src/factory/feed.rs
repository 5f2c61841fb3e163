//! Reads a project's tickets or plans on every poll. Most polls of Linear ask only for what has changed, to
//! stay within its rate limit.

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

/// A poll for changes reaches back this much before the last poll, since Linear's clock and ours may differ.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);

pub enum Feed {
    Folder(PathBuf),
    Linear(Box<Linear>),
}

pub struct Linear {
    client: Client,
    slug_id: String,
    last: Option<LastPoll>,
}

struct LastPoll {
    project: linear::Project,
    began: Timestamp,
    /// How many tickets the project had at the last full reading.
    size: usize,
    /// How many more polls ask only for what has changed.
    light_polls: usize,
}

/// What one reading of the source found.
pub struct ProjectContent {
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

    /// Reads the project. The tickets with the ids in `watched` are read even by a poll that asks only for
    /// changes.
    pub async fn read(&mut self, watched: &[String]) -> Result<ProjectContent> {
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
        Ok(ProjectContent { title, brief: secrets::mask(brief.trim()).into(), listing })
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
                (listing, LastPoll { project, began, size: last.size, light_polls: last.light_polls - 1 })
            }
            last => {
                let project = self.client.project(&self.slug_id).await?;
                if last.is_none() && project.archived_at.is_some() {
                    tracing::warn!("project {} is archived in Linear", self.slug_id);
                }
                let (listing, cost) =
                    self.client.all_tickets(&project, last.as_ref().map(|last| last.size)).await?;
                let last =
                    LastPoll { project, began, size: listing.items.len(), light_polls: cost.light_polls() };
                (listing, last)
            }
        };
        Ok((listing, &self.last.insert(last).project))
    }
}
