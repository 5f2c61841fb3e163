//! `autopilot <input>`: starts or resumes a run.

use anyhow::Result;
use clap::CommandFactory;

use super::args::{Cli, Common, Run};
use crate::config::{self, Mode};
use crate::flow::{self, Finish, Options, StartRequest};
use crate::model::Problem;
use crate::process::interrupt;
use crate::report::preview::Preview;
use crate::report::{status, terminal};
use crate::source::Input;
use crate::store::Store;

pub async fn run(args: Run, common: &Common) -> Result<u8> {
    if args == Run::default() && common.name.is_none() {
        if !common.json && super::menu::is_usable() {
            return super::menu::menu().await;
        }
        terminal::answer(&Cli::command().render_help().to_string());
        return Ok(0);
    }
    let (here, repo) = (super::current_folder()?, super::repo().await);
    // The shell wrapper leaves people in the worktree, where a plan that git does not track is missing.
    let in_main =
        repo.as_ref().ok().and_then(|repo| Some(repo.main.join(here.strip_prefix(&repo.here).ok()?)));
    let commands: Vec<String> =
        Cli::command().get_subcommands().map(|command| command.get_name().into()).collect();
    let folders = [&*here, in_main.as_deref().unwrap_or(&here)];
    let (loop_name, loop_file) = args.input.as_ref().and_then(|word| named_loop(word, &folders)).unzip();
    let word = loop_file.as_ref().or(args.input.as_ref());
    if let Ok(repo) = &repo {
        // A plan is masked as it is read.
        flow::learn_secrets(repo).await?;
    }
    let input = word.map(|word| Input::read(word, &folders, &commands)).transpose()?;
    let repo = repo?;
    if input.is_none() && common.name.is_none() && Store::at(&repo, &repo.here).is_none() {
        let problem = Problem::usage("there is nothing to run");
        return Err(problem.hint("give a plan file or a ticket, or name a run to resume with --name").into());
    }
    let settings = super::load_settings(&repo).await?;
    let options =
        Options { name: common.name.clone().or(loop_name), dry_run: args.dry_run, ..options(&args, common) };
    let request = StartRequest::new(repo, settings, input, options).await?;
    if args.dry_run {
        return show(&flow::preview(&request).await?, common).map(|()| 0);
    }
    interrupt::listen()?;
    report(&flow::drive(request, super::background::report_started).await?, common)
}

pub fn options(args: &Run, common: &Common) -> Options {
    let mode = [(args.full, Mode::Full), (args.interactive, Mode::Interactive)]
        .into_iter()
        .find(|(given, _)| *given);
    Options {
        name: common.name.clone(),
        mode: mode.map(|(_, mode)| mode),
        action: args.action,
        from: args.from,
        until: args.until,
        parallel: args.parallel,
        verify: args.verify,
        managed: args.managed,
        state: config::state_folder(),
        ..Options::default()
    }
}

pub fn show(preview: &Preview, common: &Common) -> Result<()> {
    if common.json {
        return terminal::answer_json(&preview.json());
    }
    terminal::answer_in_prose(&preview.text());
    Ok(())
}

/// The name and path of `~/<name>.loop.md`, if `word` is that path, or that name and no file or ticket.
fn named_loop(word: &str, folders: &[&std::path::Path]) -> Option<(String, String)> {
    let file = folders.iter().map(|folder| folder.join(word)).find(|path| path.is_file());
    let name = match &file {
        Some(file) => file.file_name()?.to_str()?.strip_suffix(".loop.md")?,
        None if word.contains('/') || crate::source::linear::parse_ref(word).is_some() => return None,
        None => word,
    };
    let path = dirs::home_dir()?.join(format!("{name}.loop.md")).canonicalize().ok()?;
    let is_meant = file.as_ref().is_none_or(|file| file.canonicalize().is_ok_and(|file| file == path));
    is_meant.then_some((name.into(), path.to_str()?.into()))
}

pub fn report(finish: &Finish, common: &Common) -> Result<u8> {
    super::write_exit(finish.failure.clone());
    let summary = status::summary(&finish.run, None);
    terminal::close(&summary, common.json || finish.exit_code != 0);
    if common.json {
        terminal::answer_json(&status::json(&finish.run, None))?;
    } else if finish.exit_code == 0 {
        let report = finish.run.goal.as_ref().and_then(|goal| goal.report.as_ref());
        terminal::answer_in_prose(
            &report.map_or(summary.clone(), |report| format!("{}\n\n{summary}", report.trim_end())),
        );
    }
    Ok(finish.exit_code)
}
