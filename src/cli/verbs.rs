//! `next`, `step`, `report` and `note`: a run one step at a time, for a person, a script or a master.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::Common;
use crate::config;
use crate::flow::{self, Options, StartRequest};
use crate::model::{Event, Kind, Problem, Step};
use crate::process::interrupt;
use crate::report::{status, terminal, verbs};
use crate::store::Store;
use crate::store::mailbox::{self, MasterRequest, Verb};

pub async fn next(common: &Common) -> Result<()> {
    let (store, mut run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    if let Some(phase) = flow::rewind_by_hand(&run, &mut |_| {}).filter(|_| store.holder().is_none()) {
        run.apply(Event::Rewound { phase }, run.updated_at);
    }
    if common.json {
        return terminal::answer_json(&json!({"next": run.next()}));
    }
    run.next().iter().for_each(|step| terminal::answer(&format!("{step}\n")));
    Ok(())
}

/// The answer is JSON, whatever happens.
pub async fn step(step: Step, common: &Common) -> Result<u8> {
    let (answer, code) = match take(step, common).await {
        Ok(answer) => {
            let code = answer["rc"].as_u64().map_or(Kind::Refused.exit_code(), |code| code as u8);
            (answer, code)
        }
        Err(error) => {
            let problem = Problem::of(&error);
            terminal::problem(&problem);
            (verbs::error(&problem), problem.kind.exit_code())
        }
    };
    terminal::answer_json(&answer).map(|()| code)
}

async fn take(step: Step, common: &Common) -> Result<Value> {
    let repo = super::repo().await?;
    let (_, run) = Store::find(&repo, common.name.as_deref())?;
    if let Some(token) = token() {
        return mailbox::send(&token, &MasterRequest { run: run.name, verb: Verb::Step(step) }).await;
    }
    let options =
        Options { name: Some(run.name.clone()), state: config::state_folder(), ..Options::default() };
    let settings = super::load_settings(&repo).await?;
    let request = StartRequest::new(repo, settings, None, options).await?.for_step(step, &run);
    interrupt::listen()?;
    let finish = flow::drive(request, |_| {}).await?;
    terminal::close(
        &status::summary(&finish.run, None),
        finish.exit_code != 0 || finish.run.next().is_none(),
    );
    finish.report
}

pub async fn report(step: Option<Step>, all: bool, wait: bool, common: &Common) -> Result<()> {
    let (store, run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    let is_driven =
        || store.holder().is_some() || token().is_some_and(|token| mailbox::is_driver_alive(&token));
    let is_busy = || anyhow::Ok(is_driven() && !store.read()?.is_some_and(|run| run.is_between_steps()));
    while wait && is_busy()? {
        tokio::time::sleep(mailbox::POLL * 10).await;
    }
    // The latest report is then an earlier step's, and would pass for that of the one awaited.
    if let Some(lost) = store.read()?.and_then(|run| run.lost_step()).filter(|_| wait && !all && !is_driven())
        && step.is_none_or(|step| step == lost)
    {
        let problem =
            Problem::new(Kind::Refused, format!("{lost} has no report, since its driver was killed"));
        return Err(problem.hint(format!("take it again with `autopilot step {lost}`")).into());
    }
    let is_wanted = |report: &Value| match step {
        Some(step) => report["phase"] == json!(step),
        None => all || report["phase"].is_string(),
    };
    let mut reports: Vec<Value> = store.reports().into_iter().filter(is_wanted).collect();
    if all {
        return terminal::answer_json(&reports);
    }
    let what = step.map_or("a step".into(), |step| step.to_string());
    let none = Problem::new(Kind::Refused, format!("{} has no report of {what} yet", run.name));
    terminal::answer_json(&reports.pop().ok_or(none.hint("`autopilot next` names the step to run"))?)
}

pub async fn note(words: &[String], common: &Common) -> Result<u8> {
    let (store, run) = Store::find(&super::repo().await?, common.name.as_deref())?;
    let words = words.join(" ");
    if words.trim().is_empty() {
        return Err(Problem::usage("the note is empty").hint("say what was decided, and why").into());
    }
    let note = match token() {
        Some(token) => {
            mailbox::send(&token, &MasterRequest { run: run.name, verb: Verb::Note(words) }).await?
        }
        None => {
            let note = verbs::note(&words, &crate::process::var("AUTOPILOT_ROLE").unwrap_or("person".into()));
            store.add_report(&run, &note).map(|()| note)?
        }
    };
    terminal::answer_json(&note)?;
    Ok(if note["error"].is_null() { 0 } else { Kind::Refused.exit_code() })
}

fn token() -> Option<PathBuf> {
    std::env::var_os(mailbox::TOKEN).filter(|token| !token.is_empty()).map(PathBuf::from)
}
