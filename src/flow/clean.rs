//! Removes the worktree of a finished run. Its branch, its ledger and what it set aside all stay.

use anyhow::Result;

use super::checkouts::{self, local_paths};
use crate::config::Settings;
use crate::git::{Checkout, Repo};
use crate::model::{Action, Phase, Run};
use crate::store::Store;

#[derive(Debug, PartialEq, Eq)]
pub enum Cleaned {
    Removed,
    WouldRemove,
    Unfinished,
    /// It holds work that exists nowhere else.
    Refused(&'static str),
}

pub async fn clean(
    repo: &Repo,
    settings: &Settings,
    store: &Store,
    run: &Run,
    dry_run: bool,
) -> Result<Cleaned> {
    let Some(delivery) =
        run.delivery.as_ref().filter(|_| run.phase == Phase::Merged && store.holder().is_none())
    else {
        return Ok(Cleaned::Unfinished);
    };
    let _lease = store.lease()?;
    let checkout =
        Checkout::open(repo, &run.worktree, Some(&run.branch), local_paths(repo, settings, run).await?)?;
    checkout.trust_index()?;
    let tip = checkout.tip(repo).await?.unwrap_or_default();
    if !checkout.is_on_branch().await? || checkout.snapshot().await? != repo.tree(&tip).await? {
        return Ok(Cleaned::Refused("it has changes that are not committed on its branch"));
    }
    if !checkout.nested_repositories().is_empty() || !checkout.stranded_submodules().await?.is_empty() {
        return Ok(Cleaned::Refused("it has work in a submodule or a nested repository"));
    }
    let is_delivered = tip == delivery.commit && delivery.action != Action::Hold;
    if !is_delivered && tip != run.base.commit && !repo.is_on_a_remote(&tip).await? {
        return Ok(Cleaned::Refused("its commits have not been delivered or pushed"));
    }
    if dry_run {
        return Ok(Cleaned::WouldRemove);
    }
    crate::process::adopt_run(&store.folder, &settings.keep_processes);
    super::runtime::end_all(store, crate::config::state_folder().as_deref()).await;
    checkouts::export_compose_name(&super::request::project(&repo.main, repo.remote().await?.as_ref()), run);
    for path in [&checkouts::gate_path(run), &run.worktree].into_iter().filter(|path| path.exists()) {
        checkouts::remove(repo, settings, path).await?;
    }
    Ok(Cleaned::Removed)
}
