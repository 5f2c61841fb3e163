//! Finds the commands in a run's criteria, and screens them before any is run.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::gate::criteria::{self, BUILTINS};
use crate::gate::screen;
use crate::model::{Criterion, Event, Kind, Problem, Run, text};
use crate::process::{self, Site};

/// Records which snippets of the criteria are commands in the worktree as it is now, and screens them.
///
/// A snippet that is recorded stays a command, so an agent cannot weaken a criterion by deleting its script.
pub async fn pin_criteria(ctx: &RunContext) -> Result<()> {
    let site = ctx.repo.site(&ctx.run().worktree).await?;
    let commands = newly_found(&ctx.run().criteria(), &site);
    if !commands.is_empty() {
        ctx.record(Event::CommandsFound { commands })?;
    }
    Ok(screen_all(&ctx.run(), Kind::Refused)?)
}

/// Gives `future`, a run as it is about to be, the commands that its criteria have in the checkout at `top`. Fails if
/// one of them is unsafe to run.
pub fn screen_foreseen(future: &mut Run, top: &Path) -> Result<(), Problem> {
    let commands = newly_found(&future.criteria(), &Site { top: top.into(), ..Site::default() });
    future.criterion_commands.extend(commands);
    screen_all(future, Kind::Usage)
}

/// Returns the criteria that have gained a command in the checkout at `site`. Each is given by its text, with all
/// of its commands, old and new.
pub fn newly_found(all: &[Criterion<'_>], site: &Site) -> BTreeMap<String, Vec<String>> {
    let mut gained = BTreeMap::new();
    for criterion in all {
        if criterion.is_held || criterion.commands.len() >= criterion.spec.snippets.len() {
            continue;
        }
        let mut commands = criteria::commands(criterion.spec, &|program: &str| program_exists(site, program));
        if commands.iter().all(|command| criterion.commands.contains(command)) {
            continue;
        }
        let no_longer_found: Vec<String> =
            criterion.commands.iter().filter(|known| !commands.contains(known)).cloned().collect();
        commands.extend(no_longer_found);
        gained.insert(criterion.spec.text.clone(), commands);
    }
    gained
}

/// Fails with a problem of `kind` if any criterion has a command that is due and unsafe to run.
pub fn screen_all(run: &Run, kind: Kind) -> Result<(), Problem> {
    for criterion in &run.criteria() {
        for command in criterion.due().iter() {
            screened(run, criterion, command, kind)?;
        }
    }
    Ok(())
}

/// Fails with a problem of `kind` if this command of the criterion is unsafe to run.
pub fn screened(run: &Run, criterion: &Criterion<'_>, command: &str, kind: Kind) -> Result<(), Problem> {
    let Err(refusal) = screen::screen(command) else { return Ok(()) };
    let id = &criterion.id;
    let message = format!(
        "criterion {id} will not be run, because {refusal}\n{}",
        text::line(&criterion.spec.text, 300)
    );
    let mut hint = String::from("change it in the plan");
    // Only a run that exists can be given a waiver.
    if run.start.is_some() {
        hint.push_str(&format!(", or skip it with `autopilot waive {id} REASON --name {}`", run.name));
    }
    Err(Problem::new(kind, message).hint(hint))
}

fn program_exists(site: &Site, program: &str) -> bool {
    if program.contains('/') {
        site.top.join(program).exists()
    } else {
        BUILTINS.contains(&program) || process::has_program_at(site, program)
    }
}
