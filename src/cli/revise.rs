//! `revise`: asks for a change to a run's work, and drives the run unless it is live already.

use anyhow::Result;
use serde_json::json;

use super::args::{CommonArgs, ReviseArgs};
use super::{output, project, run, start};
use crate::flow::{self, Options, StartRequest};
use crate::model::{Problem, RevisionEffect};
use crate::store::Store;

pub async fn revise(args: ReviseArgs, common: &CommonArgs) -> Result<u8> {
    let ReviseArgs { run: mut flags, more_words, detach } = args;
    if flags.from.is_some() {
        return Err(Problem::usage("a revision redoes no step").hint("leave out --from").into());
    }
    let words = Vec::from_iter(flags.input.take().into_iter().chain(more_words)).join(" ");
    let repo = project::repo().await?;
    let revision = flow::read_revision(&repo, &words, flags.action).await?;
    let (store, found) = Store::find(&repo, common.name.as_deref())?;
    let name = found.name.clone();
    if found.owes_last_checkpoint() && !flags.full {
        flags.interactive = true;
    }
    if !flags.dry_run {
        if let Some(effect) = flow::send_revision(&repo, &store, &found, &revision).await? {
            output::answer(common, &json!({"ticket": name, "effect": effect}), &sent(&name, effect))?;
            return Ok(0);
        }
        if detach {
            flags.input = Some(words);
            return start::in_background(Some("revise"), flags, Some(name), common).await;
        }
    }
    let options = Options {
        name: Some(name),
        revision: Some(revision),
        dry_run: flags.dry_run,
        ..run::options(&flags, common)
    };
    flow::trusted::trust_only_base_of_run(&repo, options.name.as_deref());
    let settings = project::settings(&repo).await?;
    run::carry_out(StartRequest::new(repo, settings, None, options).await?, flags.dry_run, common).await
}

/// Says what a live run does with the revision.
fn sent(name: &str, effect: RevisionEffect) -> String {
    let what = match effect {
        RevisionEffect::AddsTask => "makes your revision a task as soon as its present step allows",
        RevisionEffect::ChangesPlan => "writes its plan again, and then asks you again",
        RevisionEffect::Repeats => "has this revision already",
    };
    format!("{name} is running, and {what}.\nWatch  autopilot logs -f --name {name}\n")
}
