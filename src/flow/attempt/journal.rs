//! Keeps the workers' journal short enough for a prompt.

use anyhow::Result;

use crate::agent::answer::Lessons;
use crate::agent::prompt::PromptData;
use crate::flow::agents::{self, Agents};
use crate::flow::briefs;
use crate::flow::context::RunContext;
use crate::model::{Event, Kind, Problem, Role};

/// Has an agent condense the journal into lessons, if the journal has grown too long.
pub async fn condense(ctx: &RunContext, agents: &Agents) -> Result<()> {
    if !ctx.run().journal.needs_condensing() {
        return Ok(());
    }
    let _turn = ctx.worktree.take_turn().await;
    // A parallel task may have condensed the journal while this task waited for its turn.
    let journal = ctx.run().journal.clone();
    if !journal.needs_condensing() || ctx.run().open_attempt().is_some() {
        return Ok(());
    }
    let entries = journal.entries.len();
    let context = PromptData {
        journal: journal.fresh().into(),
        lessons: journal.lessons.clone(),
        ..briefs::brief(ctx).await?
    };
    let question = agents::question(&ctx.run(), Role::Lessons, &entries.to_string(), context);
    let lessons = match agents.consult(ctx, question).await {
        Ok(Lessons { lessons }) => lessons,
        // Lessons only help, so the run goes on without them.
        Err(error) if Problem::of(&error).kind == Kind::Failed => {
            tracing::warn!("the newest notes stand in for lessons, since {error}");
            journal.newest()
        }
        Err(error) => return Err(error),
    };
    ctx.record(Event::Condensed { lessons, entries })?;
    agents::check_budget(&ctx.run(), &ctx.settings())?;
    Ok(())
}
