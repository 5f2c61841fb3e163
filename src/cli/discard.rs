//! `discard`: throws a run away, and says how to get its work back.

use anyhow::Result;

use super::args::CommonArgs;
use super::{output, project};
use crate::flow::{self, Discarded};
use crate::process::interrupt;
use crate::report::{table, terminal};

pub async fn discard(common: &CommonArgs) -> Result<()> {
    // The refusal comes first, so that a call does not even have the ledgers repaired.
    flow::only_a_person("discard a run")?;
    let repo = project::repo().await?;
    flow::repair_ledgers(&repo).await?;
    let (store, run) = flow::run_to_discard(&repo, common.name.as_deref())?;
    let job = crate::factory::release_run(&repo, &run.name)?;
    let settings = project::settings(&repo).await?;
    interrupt::listen()?;
    let discarded = flow::discard(&repo, &settings, &store).await?;
    output::answer(common, &discarded, &text(&discarded, job.as_deref()))?;
    if !repo.here.exists() {
        flow::move_shell_to(&repo.main);
        terminal::note(&format!(
            "the folder that you were in is gone; the project is in {}",
            repo.main.display()
        ));
    }
    Ok(())
}

/// `job` is the ticket of the factory's job that the run belonged to.
fn text(discarded: &Discarded, job: Option<&str>) -> String {
    let Discarded { name, branch, worktree, refs, .. } = discarded;
    let mut facts = Vec::new();
    if let Some((first, others)) = refs.split_first() {
        facts.push(("Kept as", first.clone()));
        facts.extend(others.iter().map(|other| ("Also kept", other.clone())));
        facts.push(("Get it back", format!("git branch recovered-{name} {first}")));
    }
    if let Some(folder) = &discarded.ignored_files {
        facts.push(("Ignored files", folder.display().to_string()));
    }
    if worktree.exists() {
        facts
            .push(("Left alone", format!("{}, which is no worktree of this repository", worktree.display())));
    }
    if let Some(url) = &discarded.open_pr_url {
        facts.push(("Pull request", format!("{url} stays open")));
    }
    if discarded.was_pushed {
        let advice = "delete it there before you start this work anew, or use another --name";
        facts.push(("Remote", format!("{branch} is left alone; {advice}")));
    }
    if let Some(ticket) = job {
        facts.push((
            "Factory",
            format!("its job {ticket} remains; `autopilot factory retry` starts a failed job anew"),
        ));
    }
    format!("Discarded: {name}, with its local branch {branch}\n{}", table::labelled(facts))
}
