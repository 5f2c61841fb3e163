//! `plan`: from an idea to an accepted plan. A draft is a run that has stopped after its plan step.

use std::path::Path;

use anyhow::Result;

use super::args::Common;
use crate::config::{self, Mode};
use crate::flow::{self, Drafting, Options, StartRequest};
use crate::git::Repo;
use crate::model::{Phase, Problem, Run, Step, text};
use crate::process::{interrupt, secrets};
use crate::report::{checkpoint, status, terminal};
use crate::source::Input;
use crate::store::{Store, views};

const IDEA_LIMIT: usize = 200_000;
const NAME_WORDS: usize = 5;

pub async fn plan(words: &[String], change: Option<String>, common: &Common) -> Result<u8> {
    let here = super::current_folder()?;
    let (drafting, input) = match (change, words) {
        (Some(change), _) if change.trim().is_empty() => {
            return Err(Problem::usage("--change is empty").hint("say what should be different").into());
        }
        (Some(change), _) => (Some(Drafting::Change(secrets::mask(&change).into())), None),
        (None, [only]) if only == "accept" => (Some(Drafting::Accept), None),
        (None, [only]) if text::nearest(only, ["accept"]).is_some() && !here.join(only).exists() => {
            return Err(Problem::usage(format!("{} is hardly an idea", text::line(only, 40)))
                .hint("did you mean `autopilot plan accept`?")
                .into());
        }
        (None, []) => {
            let mut run = waiting(&super::repo().await?, common)?;
            flow::edited_plan(&run)?.into_iter().for_each(|edit| run.apply(edit, run.updated_at));
            return show(&run, common).map(|()| 0);
        }
        (None, words) => (None, Some(idea(&here, words)?)),
    };
    let (repo, name) = if input.is_some() {
        (project(&here).await?, common.name.clone())
    } else {
        let repo = super::repo().await?;
        let name = waiting(&repo, common)?.name;
        (repo, Some(name))
    };
    let is_accepted = drafting == Some(Drafting::Accept);
    if is_accepted {
        flow::only_a_person("accept a draft")?;
    }
    let until = Some(if is_accepted { Step::PlanCheckpoint } else { Step::Plan });
    let options = Options {
        name,
        mode: Some(Mode::Full),
        until,
        drafting,
        state: config::state_folder(),
        ..Options::default()
    };
    let settings = super::load_settings(&repo).await?;
    let request = StartRequest::new(repo, settings, input, options).await?;
    interrupt::listen()?;
    let finish = flow::drive(request, |_| {}).await?;
    match finish.run.has_waiting_draft() {
        true if finish.exit_code == 0 => {
            terminal::close(&status::summary(&finish.run, None), false);
            show(&finish.run, common).map(|()| 0)
        }
        true if !is_accepted => {
            terminal::note("the earlier draft stands");
            super::run::report(&finish, common)
        }
        _ => super::run::report(&finish, common),
    }
}

fn show(run: &Run, common: &Common) -> Result<()> {
    if common.json {
        let (mut json, commands) = (status::json(run, None), run.commands_once_accepted());
        (json["draft"], json["verify_cmd"]) = (run.plan.text.clone().into(), commands.verify.into());
        json["demo_cmd"] = commands.demo.into();
        return terminal::answer_json(&json);
    }
    terminal::answer(&format!("\n{}{}", checkpoint::draft(run), status::summary(run, None)));
    Ok(())
}

/// The words themselves, or the text of the file that they name.
fn idea(here: &Path, words: &[String]) -> Result<Input, Problem> {
    let said = words.join(" ");
    let path = here.join(&said);
    let is_path =
        !said.contains(' ') && (said.contains('/') || said.ends_with(".md") || said.ends_with(".txt"));
    let (text, name) = if path.is_file() {
        let is_small = path.metadata().is_ok_and(|about| about.len() <= IDEA_LIMIT as u64 * 2);
        let text = views::read_text(&path).filter(|_| is_small).ok_or_else(|| {
            Problem::usage(format!("{said} is not a short text file"))
                .hint("say what you want in a few pages at most")
        })?;
        (text, path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    } else if is_path && !said.contains("://") {
        return Err(Problem::usage(format!("{}: no such file", text::line(&said, 200)))
            .hint("name a file, or say what you want in words"));
    } else {
        (said.clone(), said)
    };
    if text.trim().is_empty() || text.len() > IDEA_LIMIT {
        return Err(
            Problem::usage("the idea is empty, or too long").hint("say what you want in a few pages at most")
        );
    }
    Ok(Input::Idea { name: name_for(&name, "idea"), text: secrets::mask(text.trim()).into() })
}

/// A run's name, from the first of `words`.
pub fn name_for(words: &str, otherwise: &str) -> String {
    let opening = secrets::mask(words).split_whitespace().take(NAME_WORDS).collect::<Vec<_>>().join(" ");
    Some(text::slug(text::head(&opening, 40))).filter(|name| !name.is_empty()).unwrap_or(otherwise.into())
}

/// The repository here. A new project gets one, and a first commit for the run to start from.
async fn project(here: &Path) -> Result<Repo> {
    let is_note = |name: &str| {
        name.starts_with(".autopilot")
            || name == ".DS_Store"
            || name.ends_with(".md")
            || name.ends_with(".txt")
    };
    let is_new = here.read_dir()?.flatten().all(|entry| is_note(&entry.file_name().to_string_lossy()));
    let repo = match Repo::find(here).await {
        Err(_) if is_new && dirs::home_dir().as_deref() != Some(here) => {
            terminal::note("this folder is now a git repository");
            Repo::init(here).await?
        }
        found => found?,
    };
    if !repo.has_commits().await? {
        flow::preflight::identity(&repo).await?;
        repo.begin_history().await?;
        terminal::note("the project starts from an empty commit; agents see only files that are committed");
    }
    Ok(repo)
}

/// The run that is named or stood in, or else the latest of an idea that satisfies `wanted`.
fn choose(repo: &Repo, name: Option<&str>, wanted: fn(&Run) -> bool) -> Result<Option<Run>> {
    if name.is_some() {
        return Ok(Some(Store::find(repo, name)?.1));
    }
    let all = Store::all(repo).into_iter().filter_map(|store| store.read().ok()?);
    let latest = all.filter(|run| run.idea().is_some() && wanted(run)).max_by_key(|run| run.updated_at);
    Ok(Store::at(repo, &repo.here)
        .map(|(_, run)| run)
        .filter(|run| wanted(run) || latest.is_none())
        .or(latest))
}

fn waiting(repo: &Repo, common: &Common) -> Result<Run> {
    let found = choose(repo, common.name.as_deref(), Run::has_waiting_draft)?.filter(Run::has_waiting_draft);
    let none = Problem::usage("no draft waits for an answer");
    Ok(found.ok_or(
        none.hint(
            "draft one with `autopilot plan \"<idea>\"`, or run an accepted one with `autopilot start`",
        ),
    )?)
}

/// The name of the run that a bare `start` means.
pub fn accepted(repo: &Repo) -> Result<String> {
    let is_ready =
        |run: &Run| (run.idea().is_none() || run.phase >= Phase::PlanApproved) && run.next().is_some();
    match choose(repo, None, is_ready)?.or(choose(repo, None, Run::has_waiting_draft)?) {
        Some(run) if run.idea().is_some() && run.has_waiting_draft() => {
            let problem = Problem::usage(format!("the draft for {} is not accepted yet", run.name));
            Err(problem.hint("read it with `autopilot plan`, and then run `autopilot plan accept`").into())
        }
        Some(run) => Ok(run.name),
        None => Err(Problem::usage("there is nothing to start")
            .hint("give a plan file or a ticket, name a run with --name, or draft a plan with `autopilot plan \"<idea>\"`")
            .into()),
    }
}
