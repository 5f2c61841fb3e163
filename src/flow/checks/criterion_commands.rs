//! Finds the commands in a run's criteria, and screens them before any is run.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::flow::context::RunContext;
use crate::gate::criteria::{self, BUILTINS};
use crate::gate::screen;
use crate::model::{Criterion, Event, Kind, Problem, Run, text};
use crate::process::{self, Site};

/// Records what the worktree now shows to be commands. Deleting a script then weakens no criterion.
pub async fn pin_criteria(ctx: &RunContext) -> Result<()> {
    let site = ctx.repo.site(&ctx.run().worktree).await?;
    let commands = newly_found(&ctx.run().criteria(), &site);
    ctx.recorder.record_all((!commands.is_empty()).then_some(Event::CommandsFound { commands }))?;
    Ok(screen_all(&ctx.run(), Kind::Refused)?)
}

/// For each criterion that has gained a command in that checkout, all of its commands.
pub fn newly_found(all: &[Criterion<'_>], site: &Site) -> BTreeMap<String, Vec<String>> {
    let exists = |word: &str| match word.contains('/') {
        true => site.top.join(word).exists(),
        false => BUILTINS.contains(&word) || process::has_program_at(site, word),
    };
    let gained = |criterion: &Criterion<'_>| {
        let mut found = criteria::commands(criterion.spec, &exists);
        let is_news = found.iter().any(|command| !criterion.commands.contains(command));
        found.extend(
            criterion.commands.iter().filter(|known| !found.contains(known)).cloned().collect::<Vec<_>>(),
        );
        is_news.then(|| (criterion.spec.text.clone(), found))
    };
    all.iter()
        .filter(|criterion| !criterion.is_held && criterion.commands.len() < criterion.spec.snippets.len())
        .filter_map(gained)
        .collect()
}

pub fn screen_all(run: &Run, kind: Kind) -> Result<(), Problem> {
    run.criteria().iter().try_for_each(|criterion| {
        criterion.due().iter().try_for_each(|command| screened(run, criterion, command, kind))
    })
}

pub fn screened(run: &Run, criterion: &Criterion<'_>, command: &str, kind: Kind) -> Result<(), Problem> {
    screen::screen(command).map_err(|refusal| {
        let message = format!(
            "criterion {} will not be run, because {refusal}\n{}",
            criterion.id,
            text::line(&criterion.spec.text, 300)
        );
        let waive =
            format!(", or skip it with `autopilot waive {} REASON --name {}`", criterion.id, run.name);
        Problem::new(kind, message)
            .hint(format!("change it in the plan{}", if run.start.is_some() { &waive } else { "" }))
    })
}
