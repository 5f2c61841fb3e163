//! `stats`: what all of the user's runs have cost and caught.

use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};

use super::args::Common;
use crate::config;
use crate::model::text;
use crate::report::metrics::{self, Line};
use crate::report::stats::{self, Stats};
use crate::report::terminal;

pub async fn stats(csv: bool, common: &Common) -> Result<()> {
    let usual = config::state_folder().map(|state| state.join(metrics::FILE));
    let path =
        super::settings_here().await?.metrics_file.or(usual).context("there is no home folder; set HOME")?;
    let file = path.exists().then(|| std::fs::File::open(&path)).transpose();
    let file = file.with_context(|| format!("cannot read {}", path.display()))?;
    let (mut stats, mut unreadable) = (Stats::default(), 0);
    if csv {
        terminal::answer(stats::CSV_HEADER);
    }
    for bytes in file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n')) {
        let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
        match serde_json::from_slice::<Line>(&bytes) {
            Ok(line) if common.name.as_ref().is_some_and(|name| text::slug(name) != line.ticket) => {}
            Ok(line) if csv => terminal::answer(&stats::csv(&line)),
            Ok(line) => stats.add(line),
            Err(_) => unreadable += usize::from(!bytes.trim_ascii().is_empty()),
        }
    }
    if unreadable > 0 {
        tracing::warn!("{} of {} could not be read", text::count(unreadable, "line"), path.display());
    }
    match (csv, common.json, stats.starts) {
        (true, ..) => {}
        (_, true, _) => terminal::answer_json(&stats)?,
        (.., 0) => terminal::show(&format!("No run has been recorded in {} yet.", path.display())),
        _ => terminal::answer(&stats.text()),
    }
    Ok(())
}
