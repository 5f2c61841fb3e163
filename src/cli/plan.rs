//! `plan`: takes an idea to an accepted plan. A draft is a run that has stopped after its plan step.

use std::path::Path;

use anyhow::Result;

use super::args::CommonArgs;
use super::{output, project};
use crate::config::{self, Mode};
use crate::flow::{self, Drafting, Options, StartRequest, drafts};
use crate::git::Repo;
use crate::model::{Problem, Run, Step, text};
use crate::process::{interrupt, secrets};
use crate::report::terminal::{self, SummaryTo};
use crate::report::{checkpoint, status};
use crate::source::Input;
use crate::store::views;

const MAX_IDEA_BYTES: usize = 200_000;
const SHORTER_IDEA_HINT: &str = "say what you want in a few pages at most";
/// How many of an idea's or a goal's first words make its run's name.
const NAME_WORDS: usize = 5;

pub async fn plan(words: &[String], change: Option<String>, common: &CommonArgs) -> Result<u8> {
    let here = project::current_folder()?;
    if let Some(change) = change {
        if change.trim().is_empty() {
            return Err(Problem::usage("--change is empty").hint("say what should be different").into());
        }
        return answer_draft(Drafting::Change(secrets::mask(&change).into()), common).await;
    }
    match words {
        [] => show_waiting_draft(common).await,
        [word] if word == "accept" => answer_draft(Drafting::Accept, common).await,
        [word] if text::nearest(word, ["accept"]).is_some() && !here.join(word).exists() => {
            let problem =
                Problem::usage(format!("{} looks like a typing mistake, not an idea", text::line(word, 40)));
            Err(problem.hint("did you mean `autopilot plan accept`?").into())
        }
        words => {
            let idea = read_idea(&here, words)?;
            let repo = flow::find_or_create_repo(&here).await?;
            drive(repo, Some(idea), options(common.name.clone(), None), common).await
        }
    }
}

async fn show_waiting_draft(common: &CommonArgs) -> Result<u8> {
    let mut run = drafts::waiting(&project::repo().await?, common.name.as_deref())?;
    // The user's edits to the draft's file are shown, though only the next start records them.
    if let Some(edit) = flow::edited_plan(&run)? {
        run.apply(edit, run.updated_at);
    }
    show_draft(&run, common)?;
    Ok(0)
}

/// Accepts the waiting draft, or has it changed.
async fn answer_draft(answer: Drafting, common: &CommonArgs) -> Result<u8> {
    let repo = project::repo().await?;
    let name = drafts::waiting(&repo, common.name.as_deref())?.name;
    if answer == Drafting::Accept {
        flow::only_a_person("accept a draft")?;
    }
    drive(repo, None, options(Some(name), Some(answer)), common).await
}

fn options(name: Option<String>, drafting: Option<Drafting>) -> Options {
    let last_step = if drafting == Some(Drafting::Accept) { Step::PlanCheckpoint } else { Step::Plan };
    Options {
        name,
        mode: Some(Mode::Full),
        until: Some(last_step),
        drafting,
        state: config::state_folder(),
        ..Options::default()
    }
}

async fn drive(repo: Repo, idea: Option<Input>, options: Options, common: &CommonArgs) -> Result<u8> {
    let is_accepting = options.drafting == Some(Drafting::Accept);
    let settings = project::settings(&repo).await?;
    let request = StartRequest::new(repo, settings, idea, options).await?;
    interrupt::listen()?;
    let finish = flow::drive(request, |_| {}).await?;
    if finish.run.has_waiting_draft() {
        if finish.exit_code == 0 {
            terminal::summary(&status::summary(&finish.run, None), SummaryTo::LogOnly);
            show_draft(&finish.run, common)?;
            return Ok(0);
        }
        if !is_accepting {
            terminal::note("no new draft was made, so the earlier draft stands");
        }
    }
    output::finish(&finish, common)
}

fn show_draft(run: &Run, common: &CommonArgs) -> Result<()> {
    let commands = run.commands_once_accepted();
    let mut json = status::json(run, None);
    json["draft"] = run.plan.text.clone().into();
    json["verify_cmd"] = commands.verify.into();
    json["demo_cmd"] = commands.demo.into();
    output::answer(common, &json, &format!("\n{}{}", checkpoint::draft(run), status::summary(run, None)))
}

/// Returns the idea that the words give: the text of the file that they name, or else the words themselves.
fn read_idea(here: &Path, words: &[String]) -> Result<Input, Problem> {
    let typed = words.join(" ");
    let path = here.join(&typed);
    if path.is_file() {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        return idea(&read_idea_file(&path, &typed)?, &stem);
    }
    if looks_like_path(&typed) {
        let problem = Problem::usage(format!("{}: no such file", text::line(&typed, 200)));
        return Err(problem.hint("name a file, or say what you want in words"));
    }
    idea(&typed, &typed)
}

fn read_idea_file(path: &Path, shown: &str) -> Result<String, Problem> {
    // A file in UTF-16 has twice the bytes of its text.
    let is_small = path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_IDEA_BYTES as u64 * 2);
    if is_small && let Some(text) = views::read_text(path) {
        return Ok(text);
    }
    Err(Problem::usage(format!("{shown} is not a short text file")).hint(SHORTER_IDEA_HINT))
}

fn looks_like_path(typed: &str) -> bool {
    let is_one_word = !typed.contains(' ');
    let is_url = typed.contains("://");
    is_one_word && !is_url && (typed.contains('/') || typed.ends_with(".md") || typed.ends_with(".txt"))
}

fn idea(text: &str, title: &str) -> Result<Input, Problem> {
    if text.trim().is_empty() {
        return Err(Problem::usage("the idea is empty")
            .hint("say what you want, as in `autopilot plan \"a word counter\"`"));
    }
    if text.len() > MAX_IDEA_BYTES {
        return Err(Problem::usage("the idea is too long").hint(SHORTER_IDEA_HINT));
    }
    Ok(Input::Idea { name: name_for(title, "idea"), text: secrets::mask(text.trim()).into() })
}

/// Makes a run's name from the first of `words`. If they give no usable name, it returns `fallback`.
pub fn name_for(words: &str, fallback: &str) -> String {
    let first_words = secrets::mask(words).split_whitespace().take(NAME_WORDS).collect::<Vec<_>>().join(" ");
    let name = text::slug(text::head(&first_words, 40));
    if name.is_empty() { fallback.into() } else { name }
}
