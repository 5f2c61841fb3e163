//! `status`, `list` and `logs`. These commands only read, and they evaluate no settings file.

use std::io::{BufRead, BufReader, IsTerminal};
use std::time::Duration;

use anyhow::Result;

use super::args::CommonArgs;
use super::project;
use crate::report::{status, terminal};

pub async fn status(common: &CommonArgs) -> Result<()> {
    let (store, mut run) = project::find_run(common).await?;
    let driver = store.holder();
    // The driver may have finished after the run was read, and the run would then look as if it was killed.
    if driver.is_none() && run.stop.is_none() {
        run = store.read()?.unwrap_or(run);
    }
    if common.json || !std::io::stdout().is_terminal() {
        return terminal::answer_json(&status::json(&run, driver));
    }
    terminal::answer_wrapped(&status::text(&run, driver));
    Ok(())
}

pub async fn list(common: &CommonArgs) -> Result<()> {
    let repo = project::repo().await?;
    let runs = project::list_runs(project::stores(&repo, common.name.as_deref())?);
    if common.json {
        let all: Vec<_> = runs.iter().map(|listed| status::json(&listed.run, listed.driver)).collect();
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

pub async fn logs(follow: bool, common: &CommonArgs) -> Result<()> {
    let (store, run) = project::find_run(common).await?;
    let mut log = BufReader::new(std::fs::File::open(store.log())?);
    // A line that is only partly written stays in this buffer until its end arrives.
    let mut line = Vec::new();
    loop {
        // The driver is looked up before the read, so that its last lines are still printed.
        let is_last_read = !follow || store.holder().is_none();
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            terminal::answer(&String::from_utf8_lossy(&line));
            line.clear();
        }
        if is_last_read {
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let folder = run.worktree.join(".autopilot/logs");
    terminal::note(&format!("the full output of each call and check is in {}", folder.display()));
    Ok(())
}
