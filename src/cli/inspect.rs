//! `status`, `list` and `logs`. They only read, and evaluate no settings file.

use std::io::{BufRead, BufReader, IsTerminal};
use std::time::Duration;

use anyhow::Result;

use super::args::Common;
use crate::report::{status, terminal};
use crate::store::Store;

pub async fn status(common: &Common) -> Result<()> {
    let (store, run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    let driver = store.holder();
    // The driver may have finished between the two looks.
    let run = if driver.is_none() && run.stop.is_none() { store.read()?.unwrap_or(run) } else { run };
    if common.json || !std::io::stdout().is_terminal() {
        return terminal::answer_json(&status::json(&run, driver));
    }
    terminal::answer_in_prose(&status::text(&run, driver));
    Ok(())
}

pub async fn list(common: &Common) -> Result<()> {
    let repo = super::repo().await?;
    let stores = match &common.name {
        Some(name) => vec![Store::find(&repo, Some(name))?.0],
        None => Store::all(&repo),
    };
    let mut runs = Vec::new();
    for store in stores {
        match (store.holder(), store.read()) {
            (driver, Ok(run)) => runs.extend(run.map(|run| (run, driver))),
            (_, Err(error)) => tracing::warn!("{error:#}"),
        }
    }
    runs.sort_by_key(|(run, _)| std::cmp::Reverse(run.updated_at));
    if common.json {
        let all: Vec<_> = runs.iter().map(|(run, driver)| status::json(run, *driver)).collect();
        return terminal::answer_json(&all);
    }
    if runs.is_empty() {
        terminal::show(
            "There is no run to list. Start one with `autopilot plan.md` or `autopilot TEAM-123`.",
        );
    } else {
        terminal::answer(&status::list(&runs));
    }
    Ok(())
}

pub async fn logs(follow: bool, common: &Common) -> Result<()> {
    let (store, run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    let (mut log, mut line) = (BufReader::new(std::fs::File::open(store.log())?), Vec::new());
    loop {
        let is_last = !follow || store.holder().is_none();
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            terminal::answer(&String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
        if is_last {
            terminal::note(&format!(
                "each call's and check's whole output is in {}/.autopilot/logs",
                run.worktree.display()
            ));
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
