//! Pushes the branch and its receipt, and records the delivery.

use anyhow::Result;

use crate::flow::context::{OnReset, RunContext, privacy};
use crate::gate::{self, rules};
use crate::git::{Push, Remote};
use crate::model::{Action, Delivery, Event, Kind, Problem, text};
use crate::process::secrets::Published;
use crate::report::receipt::Receipt;
use crate::report::terminal;

/// The receipt as others get it.
pub async fn public_receipt(ctx: &RunContext) -> Result<Receipt> {
    let run = ctx.run();
    Receipt::read(&ctx.repo, &run).await?.for_others(&run, privacy::hides_ticket(ctx))
}

/// The gate has seen the agents' changes. This also sees what people and hooks have committed.
async fn refuse_to_push_secrets(ctx: &RunContext, remote: &Remote) -> Result<()> {
    let run = ctx.run();
    let mut violations = gate::secrets::in_push(&ctx.repo, remote, &run.head, &run.base.commit).await?;
    violations.retain(|violation| !run.is_waived(&violation.id()));
    let Some(rejection) = rules::rejection(&violations) else { return Ok(()) };
    let message = format!("nothing was pushed, because in a commit of the branch {}", rejection.reason);
    let hint = format!(
        "take it out of the history: run `git reset {}` in {}, remove it, and run the same command again. \
         If it is meant, run `autopilot waive {} REASON --name {}`",
        text::short(&run.base.commit),
        run.worktree.display(),
        shell_words::quote(&violations[0].id()),
        run.name
    );
    Err(Problem::new(Kind::NotDelivered, message).hint(hint).into())
}

pub fn delivered(ctx: &RunContext, action: Action, url: Option<String>, note: Option<&str>) -> Result<()> {
    let commit = ctx.run().head.clone();
    ctx.record(Event::Delivered { delivery: Delivery { action, commit, url, note: note.map(String::from) } })
}

pub async fn store_receipt(ctx: &RunContext) -> Result<()> {
    let receipt = public_receipt(ctx).await?;
    ctx.repo.store_receipt(&receipt.tree, &Published::json(&receipt)?).await
}

pub async fn push_receipt(ctx: &RunContext, remote: &Remote) -> Result<()> {
    let tree = ctx.repo.tree(&ctx.run().head).await?;
    if let Push::Refused(why) = ctx.worktree.checkout()?.push_receipt(&ctx.repo, remote, &tree).await? {
        let why = text::line(&why.message, 300);
        tracing::warn!(
            "{} did not take the receipt's ref, so `autopilot audit` works in this clone only: {why}",
            remote.name
        );
    }
    Ok(())
}

/// Pushes the branch and its receipt.
pub async fn publish(ctx: &RunContext, remote: &Remote) -> Result<()> {
    store_receipt(ctx).await?;
    let branch = ctx.run().branch.clone();
    if push(ctx, remote, &branch, None).await? == Push::Behind {
        let problem = Problem::failed(format!("{branch} on {} has commits that the run lacks", remote.name));
        let hint = format!(
            "run `git pull --no-rebase {} {branch}` in the worktree, and the same command again",
            remote.name
        );
        return Err(problem.hint(hint).into());
    }
    ctx.repo.track(remote, &branch).await?;
    push_receipt(ctx, remote).await
}

pub async fn push(ctx: &RunContext, remote: &Remote, branch: &str, expected: Option<&str>) -> Result<Push> {
    refuse_to_push_secrets(ctx, remote).await?;
    terminal::doing("push", branch);
    // A pre-push hook may leave files behind.
    ctx.worktree.unsettle(&ctx.recorder)?;
    let head = ctx.run().head.clone();
    let pushed = ctx.worktree.checkout()?.push(&ctx.repo, remote, &head, branch, expected).await?;
    ctx.worktree.settle(&ctx.recorder, OnReset::Backup("the worktree changed during the push")).await?;
    let other_way = if branch == ctx.run().base.branch { ", or deliver with another --action" } else { "" };
    match pushed {
        Push::Refused(why) => {
            let hint =
                format!("put that right and run the same command again{other_way}; no call is repeated");
            Err(why.push_problem(branch).hint(hint).into())
        }
        pushed => Ok(pushed),
    }
}
