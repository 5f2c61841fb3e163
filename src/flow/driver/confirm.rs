//! Checks that the remote still has a finished run's work, before a start reports the run as delivered again.

use anyhow::Result;

use super::recover::recover;
use crate::flow::context::RunContext;
use crate::git::{Remote, Repo};
use crate::model::follow::PrEnd;
use crate::model::{Action, CommitId, Event, Kind, Problem, Step};
use crate::report::terminal;

/// Returns a warning to show beside the delivery, if the delivery is in doubt.
///
/// If a pushed branch is gone and `--action` asks for it again, sends the run back to the deliver step. Any other
/// work that is gone is an error, except the branch of a pull request.
pub async fn confirm_delivery(ctx: &RunContext) -> Result<Option<String>> {
    let run = ctx.run();
    let Some(delivery) = &run.delivery else { return Ok(None) };
    let Some(remote) = &ctx.remote else { return Ok(None) };
    if delivery.action == Action::Hold || matches!(run.following.end, Some(PrEnd::Merged { .. })) {
        return Ok(None);
    }
    let remote = if delivery.action == Action::Merge { remote } else { remote.head() };
    let branch = if delivery.action == Action::Merge { &run.base.branch } else { &run.branch };
    match remote_branch_has(&ctx.repo, remote, branch, &delivery.commit).await {
        Ok(true) => return Ok(None),
        Ok(false) => {}
        Err(error) if Problem::of(&error).kind == Kind::Interrupted => return Err(error),
        Err(_) => {
            return Ok(Some(format!("{} cannot be reached, so this is how the run left it", remote.name)));
        }
    }
    let gone = format!("{branch} on {} no longer has the work", remote.name);
    match delivery.action {
        // People often delete or rebase the branch of a pull request.
        Action::Pr => Ok(Some(format!("{gone} as it was pushed; see the pull request"))),
        Action::Preview if ctx.options.action.is_some() => {
            terminal::note(&format!("{gone}, so it is pushed again"));
            ctx.record(Event::Rewound { phase: run.phase_before(Step::Deliver) })?;
            // A push needs the worktree, which `autopilot clean` may have removed.
            recover(ctx).await?;
            Ok(None)
        }
        action => {
            let command = format!("autopilot --name {} --from {} --action {action}", run.name, Step::Deliver);
            let hint = format!("to deliver it again, run `{command}`");
            Err(Problem::new(Kind::NotDelivered, gone).hint(hint).into())
        }
    }
}

async fn remote_branch_has(repo: &Repo, remote: &Remote, branch: &str, commit: &CommitId) -> Result<bool> {
    match repo.list_remote(remote, &[branch]).await?.tips.get(branch) {
        None => Ok(false),
        Some(tip) if tip == commit => Ok(true),
        Some(_) => repo.is_ancestor(commit, &repo.fetch_branch(remote, branch).await?).await,
    }
}
