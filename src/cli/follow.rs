//! `follow`: watches a run's pull request until it is merged or closed.

use anyhow::Result;

use super::args::{CommonArgs, FollowArgs};
use super::{output, project};
use crate::config::{self, Mode};
use crate::flow::{self, Options, StartRequest, WatchEnd, WatchOptions, trusted};
use crate::model::follow::Reaction;
use crate::model::{Action, Kind};
use crate::report::status;
use crate::report::terminal::{self, SummaryTo};
use crate::store::Store;

pub async fn follow(args: FollowArgs, common: &CommonArgs) -> Result<u8> {
    let repo = project::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    // This refuses a run without a pull request before anything else is done.
    run.pull_request_number()?;
    if args.merge {
        flow::only_a_person("ask for a merge")?;
    }
    let settings = project::settings(&repo).await?;
    let options = WatchOptions { merge: args.merge, once: args.once };
    let start_round = async |reaction| drive_round(&run.name, reaction, args.once).await;
    let exit_code = match flow::watch(&repo, &settings, &store, options, start_round).await? {
        WatchEnd::Stopped => return Ok(0),
        WatchEnd::Merged | WatchEnd::StillOpen => 0,
        WatchEnd::Closed => Kind::NotDelivered.exit_code(),
    };
    let run = store.read()?.unwrap_or_default();
    output::answer(common, &status::json(&run, None), &status::summary(&run, None))?;
    Ok(exit_code)
}

/// Starts the run for one round of fixes. The settings are read again, since a watch can last for days.
async fn drive_round(name: &str, reaction: Reaction, once: bool) -> Result<()> {
    let options = Options {
        name: Some(name.into()),
        state: config::state_folder(),
        mode: Some(Mode::Full),
        action: Some(Action::Pr),
        reaction: Some(reaction),
        ..Options::default()
    };
    let repo = project::repo().await?;
    let settings = trusted::settings(&repo).await?;
    let request = StartRequest::new(repo, settings, None, options).await?;
    let finish = flow::drive(request, |_| {}).await?;
    // A failure is about to be shown as an error, and with --once the summary is about to be the answer.
    let to = if finish.failure.is_some() || once { SummaryTo::LogOnly } else { SummaryTo::LogAndStderr };
    terminal::summary(&status::summary(&finish.run, None), to);
    match finish.failure {
        Some(problem) => Err(problem.into()),
        None => Ok(()),
    }
}
