//! `handover`, `audit` and `waive`.

use anyhow::Result;

use super::args::Common;
use crate::flow;
use crate::model::{Problem, text};
use crate::process::interrupt;
use crate::report::receipt::Receipt;
use crate::report::{status, terminal};
use crate::store::Store;

pub async fn handover(common: &Common) -> Result<()> {
    let repo = super::repo().await?;
    let receipt = Receipt::read(&repo, &Store::find(&repo, common.name.as_deref())?.1).await?;
    if common.json {
        return terminal::answer_json(&receipt);
    }
    terminal::answer(&receipt.markdown());
    Ok(())
}

pub async fn audit(revision: Option<String>, rerun: bool, common: &Common) -> Result<()> {
    let repo = super::repo().await?;
    let revision = match (revision, &common.name) {
        (Some(revision), _) => revision,
        (None, Some(name)) => Store::find(&repo, Some(name))?.1.branch,
        (None, None) => "HEAD".into(),
    };
    let unknown = || {
        Problem::usage(format!("{} names no commit", text::line(&revision, 100)))
            .hint("fetch it, or check its spelling")
    };
    let commit = repo.commit_here(&revision).await?.ok_or_else(unknown)?;
    interrupt::listen()?;
    let receipt = flow::find_receipt(&repo, &commit).await?;
    if rerun {
        flow::rerun(&repo, &commit, &receipt).await?;
    }
    if common.json {
        return terminal::answer_json(&receipt);
    }
    let proof = if rerun {
        "Its checks pass here too."
    } else {
        "It is the word of whoever pushed it; --rerun repeats its checks."
    };
    terminal::answer(&format!(
        "A receipt matches the tree of {}. {proof}\n\n{}",
        text::short(&commit),
        receipt.opening()
    ));
    Ok(())
}

pub async fn waive(id: &str, reason: &[String], common: &Common) -> Result<()> {
    let (store, run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    let waivers = flow::waive(&store, id, &reason.join(" ")).await?;
    if common.json {
        return terminal::answer_json(&waivers);
    }
    let lines: String = waivers
        .iter()
        .map(|waiver| format!("Waived {} ({}).\n", waiver.id, text::line(&waiver.subject, 100)))
        .collect();
    terminal::answer(&format!(
        "{lines}The receipt will show it. Next: {}\n",
        status::next_command(&run, run.outcome(false))
    ));
    Ok(())
}
