//! `follow`: watches a run's pull request until it is merged or closed.

use anyhow::Result;
use clap::Args;

use super::args::Common;
use crate::config::{self, Mode, Settings};
use crate::flow::follow::{self, Next, Reaction};
use crate::flow::{self, Options, StartRequest, TicketSync};
use crate::forge::GitHub;
use crate::model::{Action, Kind, Problem, Run};
use crate::process::interrupt;
use crate::report::{status, terminal};
use crate::store::Store;

/// A reaction that fails so often in a row is not held up by an outage alone.
const TRIES: usize = 5;

#[derive(Args)]
pub struct Follow {
    /// Merge the pull request once its checks are green on the very commit that passed the final gate
    #[arg(long)]
    merge: bool,
    /// Look once, act on what is seen, and exit
    #[arg(long)]
    once: bool,
}

pub async fn follow(args: Follow, common: &Common) -> Result<u8> {
    let repo = super::repo().await?;
    let (store, run) = Store::find(&repo, common.name.as_deref())?;
    run.pull_request_number()?;
    if args.merge {
        flow::only_a_person("ask for a merge")?;
    }
    let (settings, github) = (super::load_settings(&repo).await?, follow::github(&repo).await?);
    interrupt::listen()?;
    let (mut said, mut failures, mut is_first) = (String::new(), 0, true);
    let ticket_sync = TicketSync::default();
    let look = async |run: &Run, merge| {
        let next = follow::look(&repo, &github, &settings, run, merge).await?;
        follow::record_end(&store, run, next.end()).await.unwrap_or_else(|error| tracing::warn!("{error:#}"));
        anyhow::Ok(next)
    };
    loop {
        let run = store.read()?.unwrap_or_default();
        let next = match look(&run, args.merge).await {
            Ok(Next::React(_) | Next::Merge) if !args.once && store.holder().is_some() => {
                Next::Wait("another process is working on the run".into())
            }
            // Starting it again is a person's wish for another try.
            Ok(Next::GiveUp(_)) if is_first && !args.once && run.following.round.is_some() => {
                Next::React(Reaction::default())
            }
            Ok(next) => next,
            Err(error) if args.once || !GitHub::is_worth_retrying(&error) => return Err(error),
            Err(error) => Next::Wait(format!("{error:#}")),
        };
        is_first = false;
        let is_idle = matches!(next, Next::Wait(_));
        let acted = match next {
            Next::Merged { .. } | Next::Closed => return end(&store, &settings, &next, common).await,
            Next::GiveUp(why) => return Err(given_up(&run, why).into()),
            Next::Wait(why) if why == said => Ok(()),
            Next::Wait(why) => {
                terminal::show(&format!("Waiting: {why}"));
                said = why;
                Ok(())
            }
            Next::Merge => follow::merge(&github, &store, &run).await,
            Next::React(reaction) => {
                said.clear();
                react(&github, &run, reaction, &args).await
            }
        };
        // The one look is followed by no other, which would see that the pull request has ended meanwhile.
        if args.once
            && !is_idle
            && let Ok(next @ (Next::Merged { .. } | Next::Closed)) =
                look(&store.read()?.unwrap_or_default(), false).await
        {
            return end(&store, &settings, &next, common).await;
        }
        if is_idle {
            ticket_sync.deliver(&store, &settings).await;
        }
        failures = if acted.is_ok() { 0 } else { failures + 1 };
        match acted {
            Err(error) if args.once || failures >= TRIES || Problem::of(&error).kind != Kind::Failed => {
                return if Problem::of(&error).kind == Kind::Stopped { Ok(0) } else { Err(error) };
            }
            Err(error) => tracing::warn!("{error:#}"),
            Ok(()) if args.once => return answer(&store, common).map(|()| 0),
            Ok(()) => {}
        }
        if is_idle || failures > 0 {
            interrupt::unless(tokio::time::sleep(settings.poll_interval)).await?;
        }
    }
}

fn given_up(run: &Run, why: String) -> Problem {
    let hint = match run.stop.as_ref().and_then(|stop| stop.hint.as_ref()) {
        Some(hint) if run.following.round.is_some() => {
            format!("{hint}; `autopilot follow` tries again only without --once")
        }
        Some(hint) => hint.clone(),
        None => "take it from here, or raise AUTOPILOT_MAX_FOLLOW_ROUNDS and follow it again".into(),
    };
    Problem::new(Kind::NotDelivered, why).hint(hint)
}

async fn react(github: &GitHub, run: &Run, reaction: Reaction, args: &Follow) -> Result<()> {
    let reaction = follow::with_logs(github, reaction).await?;
    let (name, state) = (Some(run.name.clone()), config::state_folder());
    let options = Options {
        name,
        state,
        mode: Some(Mode::Full),
        action: Some(Action::Pr),
        reaction: Some(reaction),
        ..Options::default()
    };
    let repo = super::repo().await?;
    let settings = flow::trusted::settings(&repo).await?;
    let request = StartRequest::new(repo, settings, None, options).await?;
    let finish = flow::drive(request, |_| {}).await?;
    // With --once the summary is about to be the answer.
    terminal::close(&status::summary(&finish.run, None), finish.failure.is_none() && !args.once);
    finish.failure.map_or(Ok(()), |problem| Err(problem.into()))
}

async fn end(store: &Store, settings: &Settings, end: &Next, common: &Common) -> Result<u8> {
    let code = if *end == Next::Closed { Kind::NotDelivered.exit_code() } else { 0 };
    // This is the last chance, so an earlier failure is not waited out.
    TicketSync::default().deliver(store, settings).await;
    answer(store, common).map(|()| code)
}

fn answer(store: &Store, common: &Common) -> Result<()> {
    let run = store.read()?.unwrap_or_default();
    if common.json {
        return terminal::answer_json(&status::json(&run, None));
    }
    terminal::answer(&status::summary(&run, None));
    Ok(())
}
