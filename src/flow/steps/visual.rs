//! The visual check, in which an agent looks at the work in a browser. The check advises, and never stops a run.

use anyhow::Result;

use super::advice::{Advice, ask_for_advice};
use super::evidence;
use super::review::review;
use crate::agent::answer::VisualResults;
use crate::agent::prompt::PromptData;
use crate::config::Visual;
use crate::flow::agents::{self, Agents};
use crate::flow::context::{self, RunContext};
use crate::flow::{attempt, briefs, checkouts};
use crate::gate::{self, user_facing};
use crate::model::{Event, Inspection, Phase, Probe, Role, VisualMove, text};
use crate::report::terminal::{self, Tone};

const OBSERVATION_LIMIT: usize = 100;

/// Performs the moves that the run decides on: a look, a fix of what the look found, and a review of that fix.
pub async fn verify_visually(ctx: &RunContext, agents: &Agents) -> Result<()> {
    loop {
        context::may_go_on(ctx)?;
        let next = ctx.run().visual_move(ctx.settings().task_attempts.0);
        match next {
            VisualMove::Look if ctx.run().visual_checks.is_empty() && !needs_visual_check(ctx).await? => {
                terminal::say(Tone::Quiet, "  nothing that a user sees has changed");
                break;
            }
            VisualMove::Look => ctx.record(Event::VisualChecked { seen: look(ctx, agents).await? })?,
            VisualMove::Fix(subject) => attempt::attempt(ctx, agents, subject).await?,
            VisualMove::Review => review(ctx, agents).await?,
            VisualMove::End => break,
        }
    }
    ctx.recorder.advance(Phase::VisualVerifyDone)
}

async fn needs_visual_check(ctx: &RunContext) -> Result<bool> {
    match ctx.settings().visual {
        Visual::Off => Ok(false),
        Visual::On => Ok(!checkouts::is_empty(ctx).await?),
        Visual::Auto => {
            let run = ctx.run();
            let mut is_user_facing = false;
            gate::each_change(&ctx.repo, &run.base.commit, &run.head, |change| {
                is_user_facing |= user_facing::is_user_facing(change)
            })
            .await?;
            Ok(is_user_facing)
        }
    }
}

/// Has the agent look at the head once, and returns what it saw.
async fn look(ctx: &RunContext, agents: &Agents) -> Result<Inspection> {
    let run = ctx.run();
    let last_pass = run.visual_checks.last().map(|seen| seen.markdown("The last pass")).unwrap_or_default();
    let context = PromptData { test_results: last_pass, ..briefs::brief_behaviour(ctx).await? };
    let topic = format!("pass-{}-{}", run.visual_checks.len() + 1, run.head);
    let question = agents::question(&ctx.run(), Role::Visual, &topic, context);
    let key = question.key.clone();
    let mut inspection = Inspection { commit: run.head.clone(), ..Inspection::default() };
    evidence::make_screenshot_folder(&ctx.run())?;
    let VisualResults { runtime, failure, criteria } = match ask_for_advice(ctx, agents, question).await? {
        Advice::Given(results) => results,
        Advice::Missing(why) => return Ok(Inspection { gap: Some(why), ..inspection }),
    };
    inspection.setting = text::line(&runtime.unwrap_or_default(), 600);
    let failure = text::line(&failure.unwrap_or_default(), 600);
    if !failure.is_empty() {
        inspection.gap = Some(failure);
    } else if criteria.is_empty() {
        inspection.gap = Some("the agent looked at nothing".into());
    }
    for reported in criteria.iter().take(OBSERVATION_LIMIT) {
        let seen =
            evidence::observation(&ctx.run(), &key, &reported.criterion, Probe::Browser, &reported.result);
        inspection.observations.push(seen);
    }
    Ok(inspection)
}
