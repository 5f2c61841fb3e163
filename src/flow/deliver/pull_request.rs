//! Opens the pull request, and writes its description.

use anyhow::Result;

use super::push::{public_receipt, publish};
use crate::flow::context::RunContext;
use crate::forge::{Draft, GitHub};
use crate::git::Remote;
use crate::model::Run;
use crate::process::secrets::Published;
use crate::report::receipt::Receipt;

/// Publishes the branch, and gives the address of its one pull request.
pub async fn open_pull_request(ctx: &RunContext, remote: &Remote) -> Result<String> {
    let (run, github) = (ctx.run(), GitHub::of(remote).await?);
    let (published, earlier) = tokio::join!(publish(ctx, remote), github.find(&run.branch));
    published?;
    let receipt = public_receipt(ctx).await?;
    let (title, body) = (receipt.headline(), description(&ctx.run(), &receipt, &github));
    // A push can take long, so one that was open then may be closed, and one may have been opened.
    let open = if earlier?.is_some() { github.find(&run.branch).await? } else { None };
    let Some(open) = open else {
        let draft = Draft { branch: &run.branch, base: &run.base.branch, title: &title, body: &body };
        return match github.create(&draft).await {
            Err(error) => github.find(&run.branch).await.ok().flatten().map(|open| open.url).ok_or(error),
            created => created,
        };
    };
    if run.delivery.as_ref().is_some_and(|earlier| earlier.url.is_some())
        && let Err(error) = github.describe(&open, &body).await
    {
        tracing::warn!("the pull request still has its earlier receipt: {error:#}");
    }
    Ok(open.url)
}

/// A pull request's body, whenever it is written.
pub fn description(run: &Run, receipt: &Receipt, github: &GitHub) -> Published {
    Published::new(&(receipt.markdown() + &closing_line(run, github)))
}

/// It has GitHub close the run's issue with the merge.
fn closing_line(run: &Run, github: &GitHub) -> String {
    let Some(issue) = run.issue() else { return String::new() };
    match github.reference(issue) {
        Some(reference) => format!("\nCloses {reference}\n"),
        None => {
            tracing::warn!("{issue} is on another host, so the pull request will not close it");
            String::new()
        }
    }
}

/// For work that landed without a pull request. It is delivered whether or not this succeeds.
pub async fn close_issue(ctx: &RunContext) {
    let run = ctx.run();
    if let Some(issue) = run.issue()
        && let Err(error) = GitHub::holding(issue).close(issue).await
    {
        tracing::warn!("the work is merged, but {issue} is left for you to close: {error:#}");
    }
}
