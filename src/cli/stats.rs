//! `stats`: shows what all of the user's runs have cost, and what their reviews caught.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};

use super::args::CommonArgs;
use super::project;
use crate::config;
use crate::model::text;
use crate::report::metrics::{self, Line};
use crate::report::stats::{self, Stats};
use crate::report::terminal;

pub async fn stats(csv: bool, common: &CommonArgs) -> Result<()> {
    let path = match project::settings_anywhere().await?.metrics_file {
        Some(path) => path,
        None => config::state_folder().context("there is no home folder; set HOME")?.join(metrics::FILE),
    };
    let name = common.name.as_deref().map(text::slug);
    if csv {
        terminal::answer(stats::CSV_HEADER);
        return read_lines(&path, name.as_deref(), |line| {
            terminal::answer(&stats::csv(&line)?);
            Ok(())
        });
    }
    let mut stats = Stats::default();
    read_lines(&path, name.as_deref(), |line| {
        stats.add(line);
        Ok(())
    })?;
    if common.json {
        terminal::answer_json(&stats)?;
    } else if stats.starts == 0 {
        terminal::show(&format!("No run has been recorded in {} yet.", path.display()));
    } else {
        terminal::answer(&stats.text());
    }
    Ok(())
}

/// Calls `take` with each line of the metrics file, or with only the lines of the run `name`. The file can be
/// large, so it is not held in memory. Lines that cannot be read are counted in a warning.
fn read_lines(path: &Path, name: Option<&str>, mut take: impl FnMut(Line) -> Result<()>) -> Result<()> {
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
            Ok(line) if name.is_none_or(|name| name == line.ticket) => take(line)?,
            Ok(_) => {}
            Err(_) => unreadable += 1,
        }
    }
    if unreadable > 0 {
        tracing::warn!("{} of {} could not be read", text::count(unreadable, "line"), path.display());
    }
    Ok(())
}
