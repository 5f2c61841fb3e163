//! `stats`: shows what the runs of this repository, or of all, have cost, and what their reviews caught.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};

use super::args::CommonArgs;
use super::project;
use crate::model::text;
use crate::report::metrics::{self, Line};
use crate::report::stats::{self, Stats};
use crate::report::terminal;
use crate::store::Store;
use crate::{config, services};

pub async fn stats(csv: bool, all: bool, common: &CommonArgs) -> Result<()> {
    let path = match project::settings_anywhere().await?.metrics_file {
        Some(path) => path,
        None => config::state_folder().context("there is no home folder; set HOME")?.join(metrics::FILE),
    };
    let name = common.name.as_deref().map(text::slug);
    // Outside a repository there is no one project to prefer.
    let repo = project::repo().await.ok();
    let project = match &repo {
        Some(repo) if !all => Some(services::project_of(repo).await?),
        _ => None,
    };
    let is_wanted = |line: &Line| {
        name.as_ref().is_none_or(|name| *name == line.ticket)
            && project.as_ref().is_none_or(|project| *project == line.project)
    };
    if csv {
        terminal::answer(stats::CSV_HEADER);
        return read_lines(&path, is_wanted, |line| {
            terminal::answer(&stats::csv(&line)?);
            Ok(())
        });
    }
    let mut stats = Stats::default();
    read_lines(&path, is_wanted, |line| {
        stats.add(line);
        Ok(())
    })?;
    if let Some(repo) = &repo {
        let discarded_at = |name: &str| Some(Store::of(repo, &text::slug(name)).discard_note()?.at);
        stats.mark_discarded(&services::project_of(repo).await?, discarded_at);
    }
    if common.json {
        terminal::answer_json(&stats)?;
    } else if stats.starts == 0 {
        terminal::show(&format!("No run has been recorded in {} yet.", path.display()));
        if let Some(project) = &project {
            terminal::note(&format!("only the runs of {project} count; for every project's, add --all"));
        }
    } else {
        terminal::answer(&stats.text());
    }
    Ok(())
}

/// Calls `take` with each line of the metrics file that is wanted. The file can be
/// large, so it is not held in memory. Lines that cannot be read are counted in a warning.
fn read_lines(
    path: &Path,
    is_wanted: impl Fn(&Line) -> bool,
    mut take: impl FnMut(Line) -> Result<()>,
) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let cannot_read = || format!("cannot read {}", path.display());
    let mut unreadable = 0;
    for bytes in BufReader::new(File::open(path).with_context(cannot_read)?).split(b'\n') {
        let bytes = bytes.with_context(cannot_read)?;
        if bytes.trim_ascii().is_empty() {
            continue;
        }
        match serde_json::from_slice::<Line>(&bytes) {
            Ok(line) if is_wanted(&line) => take(line)?,
            Ok(_) => {}
            Err(_) => unreadable += 1,
        }
    }
    if unreadable > 0 {
        tracing::warn!("{} of {} could not be read", text::count(unreadable, "line"), path.display());
    }
    Ok(())
}
