//! What a change must pass: rules, test results and their ratchet, criteria, and the command screen.

pub mod change;
pub mod check;
pub mod criteria;
pub mod facing;
pub mod final_checks;
pub mod flags;
pub mod instruments;
mod invocations;
pub mod ratchet;
pub mod results;
pub mod rules;
pub mod screen;
pub mod scripts;
pub mod secrets;

use anyhow::Result;

use self::change::{Change, Version};
use crate::git::{Repo, Side};
use crate::model::text;

/// A larger file is judged by its path alone.
const TEXT_LIMIT: usize = 4 << 20;

/// Shows `each` the files that differ between two trees, one at a time.
pub async fn each_change(repo: &Repo, from: &str, to: &str, mut each: impl FnMut(&Change)) -> Result<()> {
    let version = async |side: Option<Side>| -> Result<Option<Version>> {
        let Some(side) = side else { return Ok(None) };
        let content = repo.blob(&side, TEXT_LIMIT).await?;
        let bytes = match &content {
            Some(content) => content.len() as u64,
            None => repo.size(&side).await?,
        };
        let text = content.and_then(|bytes| text::decode(&bytes));
        Ok(Some(Version { is_link: side.is_link(), path: side.path, text, bytes }))
    };
    for entry in repo.changes(from, to).await? {
        each(&Change { old: version(entry.old).await?, new: version(entry.new).await? });
    }
    Ok(())
}
