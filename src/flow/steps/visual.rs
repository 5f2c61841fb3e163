//! `07-visual-verify`: has an agent look at the work in a browser. It advises, and never stops a run.

use anyhow::Result;

use super::evidence;
use super::review::review;
use crate::agent::answer::{CriterionResult, VisualResults};
use crate::agent::prompt::PromptData;
use crate::config::Visual;
use crate::flow::agents::{self, Agents};
use crate::flow::briefs;
use crate::flow::context::{self, RunContext};
use crate::flow::{attempt, checkouts};
use crate::gate::{self, facing};
use crate::model::{Event, Inspection, Phase, Probe, Role, VisualMove, text};
use crate::report::terminal::{self, Tone};

pub async fn verify_visually(ctx: &RunContext, agents: &Agents) -> Result<()> {
    loop {
        context::may_go_on(ctx)?;
        let next = ctx.run().visual_move(ctx.settings().task_attempts.0);
        match next {
            VisualMove::Look if ctx.run().looks.is_empty() && !is_worth_a_look(ctx).await? => {
                terminal::say(Tone::Quiet, "  nothing that a user sees has changed");
                break;
            }
            VisualMove::Look => ctx.record(Event::Looked { seen: look(ctx, agents).await? })?,
            VisualMove::Fix(subject) => attempt::attempt(ctx, agents, subject).await?,
            VisualMove::Review => review(ctx, agents).await?,
            VisualMove::End => break,
        }
    }
    ctx.recorder.advance(Phase::VisualVerifyDone)
}

async fn is_worth_a_look(ctx: &RunContext) -> Result<bool> {
    let (run, mode) = (ctx.run(), ctx.settings().visual);
    if mode != Visual::Auto {
        return Ok(mode == Visual::On && !checkouts::is_empty(ctx).await?);
    }
    let mut is_seen = false;
    gate::each_change(&ctx.repo, &run.base.commit, &run.head, |change| {
        is_seen |= facing::is_user_facing(change)
    })
    .await?;
    Ok(is_seen)
}

async fn look(ctx: &RunContext, agents: &Agents) -> Result<Inspection> {
    let run = ctx.run();
    let earlier = run.looks.last().map(|seen| seen.markdown("The last pass")).unwrap_or_default();
    let context = PromptData { test_results: earlier, ..briefs::brief_behaviour(ctx).await? };
    let question = agents::question(
        &ctx.run(),
        Role::Visual,
        &format!("pass-{}-{}", run.looks.len() + 1, run.head),
        context,
    );
    let (key, unseen) =
        (question.key.clone(), Inspection { commit: run.head.clone(), ..Inspection::default() });
    evidence::make_room_for_screenshots(&ctx.run())?;
    let VisualResults { runtime, failure, criteria } =
        match evidence::advisory(agents.consult(ctx, question).await)? {
            Ok(sights) => sights,
            Err(why) => return Ok(Inspection { gap: Some(why), ..unseen }),
        };
    let observe = |sight: &CriterionResult| {
        evidence::observed(&ctx.run(), &key, &sight.criterion, Probe::Browser, &sight.result)
    };
    let failure = failure.map(|why| text::line(&why, 600)).filter(|why| !why.is_empty());
    Ok(Inspection {
        setting: text::line(&runtime.unwrap_or_default(), 600),
        gap: failure.or(criteria.is_empty().then(|| "the agent looked at nothing".into())),
        observations: criteria.iter().take(100).map(observe).collect(),
        ..unseen
    })
}
