//! `next`, `step`, `report` and `note`, with which a person, a script or a master agent takes a run one step
//! at a time.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::args::CommonArgs;
use super::{output, project};
use crate::config;
use crate::flow::{self, Options, StartRequest};
use crate::model::{Event, Kind, Problem, Step};
use crate::process::{self, interrupt};
use crate::report::status;
use crate::report::terminal::{self, SummaryTo};
use crate::report::verbs::{self, ErrorReport, Note, NoteAnswer, StepAnswer};
use crate::store::Store;
use crate::store::mailbox::{self, MasterRequest, Verb};

pub async fn next(common: &CommonArgs) -> Result<()> {
    let (store, mut run) = project::find_run(common).await?;
    // The next start goes back to a phase that the user has set in `state.json`, so the answer does too.
    if store.holder().is_none()
        && let Some(phase) = flow::rewind_by_hand(&run, &mut |_| {})
    {
        run.apply(Event::Rewound { phase }, run.updated_at);
    }
    let line = run.next().map(|step| format!("{step}\n")).unwrap_or_default();
    output::answer(common, &json!({"next": run.next()}), &line)
}

/// Takes the step. The answer is JSON, also after an error.
pub async fn step(step: Step, common: &CommonArgs) -> Result<u8> {
    match take_step(step, common).await {
        Ok(answer) => {
            terminal::answer_json(&answer)?;
            match answer {
                StepAnswer::Taken(report) => Ok(report.exit_code),
                StepAnswer::Refused(_) => Ok(Kind::Refused.exit_code()),
            }
        }
        Err(error) => {
            let problem = Problem::of(&error);
            terminal::problem(&problem);
            terminal::answer_json(&ErrorReport::new(&problem))?;
            Ok(problem.kind.exit_code())
        }
    }
}

async fn take_step(step: Step, common: &CommonArgs) -> Result<StepAnswer> {
    let repo = project::repo().await?;
    let (_, run) = Store::find(&repo, common.name.as_deref())?;
    if let Some(token) = master_token() {
        let answer = mailbox::send(&token, &MasterRequest { run: run.name, verb: Verb::Step(step) }).await?;
        return Ok(serde_json::from_value(answer)?);
    }
    let options =
        Options { name: Some(run.name.clone()), state: config::state_folder(), ..Options::default() };
    let settings = project::settings(&repo).await?;
    let request = StartRequest::new(repo, settings, None, options).await?.for_step(step, &run);
    interrupt::listen()?;
    let finish = flow::drive(request, |_| {}).await?;
    let can_go_on = finish.exit_code == 0 && finish.run.next().is_some();
    let to = if can_go_on { SummaryTo::LogOnly } else { SummaryTo::LogAndStderr };
    terminal::summary(&status::summary(&finish.run, None), to);
    Ok(StepAnswer::Taken(Box::new(finish.report?)))
}

/// Prints stored reports as they were stored, since another version may have written them.
pub async fn report(step: Option<Step>, all: bool, wait: bool, common: &CommonArgs) -> Result<()> {
    let (store, run) = project::find_run(common).await?;
    if wait {
        wait_for_step(&store).await?;
    }
    let mut reports = store.reports();
    if step.is_some() {
        reports.retain(|report| verbs::step_of(report) == step);
    }
    if all {
        return terminal::answer_json(&reports);
    }
    // If the awaited step's driver was killed, an earlier report must not be taken for that step's report.
    if wait
        && !has_driver(&store)
        && let Some(lost) = store.read()?.and_then(|run| run.lost_step())
        && step.is_none_or(|step| step == lost)
    {
        let problem =
            Problem::new(Kind::Refused, format!("{lost} has no report, since its driver was killed"));
        return Err(problem.hint(format!("take it again with `autopilot step {lost}`")).into());
    }
    let Some(latest) = reports.iter().rfind(|report| verbs::step_of(report).is_some()) else {
        let what = step.map_or("a step".into(), |step| step.to_string());
        let problem = Problem::new(Kind::Refused, format!("{} has no report of {what} yet", run.name));
        return Err(problem.hint("`autopilot next` names the step to run").into());
    };
    terminal::answer_json(latest)
}

/// Returns once no step of the run is being taken.
async fn wait_for_step(store: &Store) -> Result<()> {
    while has_driver(store) && !store.read()?.is_some_and(|run| run.is_between_steps()) {
        tokio::time::sleep(mailbox::POLL * 10).await;
    }
    Ok(())
}

/// Whether a driver is working on the run. A master in a sandbox cannot see the driver's process, so the
/// mailbox is asked too.
fn has_driver(store: &Store) -> bool {
    store.holder().is_some() || master_token().is_some_and(|token| mailbox::is_driver_alive(&token))
}

pub async fn note(words: &[String], common: &CommonArgs) -> Result<u8> {
    let (store, run) = project::find_run(common).await?;
    let text = words.join(" ");
    if text.trim().is_empty() {
        return Err(Problem::usage("the note is empty").hint("say what was decided, and why").into());
    }
    let answer = match master_token() {
        Some(token) => serde_json::from_value(
            mailbox::send(&token, &MasterRequest { run: run.name, verb: Verb::Note(text) }).await?,
        )?,
        None => {
            let note = Note::new(&text, &process::var("AUTOPILOT_ROLE").unwrap_or("person".into()));
            store.add_report(&run, &json!(note))?;
            NoteAnswer::Added(note)
        }
    };
    terminal::answer_json(&answer)?;
    match answer {
        NoteAnswer::Added(_) => Ok(0),
        NoteAnswer::Refused(_) => Ok(Kind::Refused.exit_code()),
    }
}

/// Returns the token of the driver's mailbox, if a master agent has started this process.
fn master_token() -> Option<PathBuf> {
    std::env::var_os(mailbox::TOKEN).filter(|token| !token.is_empty()).map(PathBuf::from)
}
