//! Waits for a usage limit to lift or an outage to pass, by the wall clock and within bounds.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::account::{self, AgentAccount};
use super::budget;
use crate::agent::{Agent, models};
use crate::flow::context::{self, RunContext};
use crate::flow::notify;
use crate::model::{Event, Kind, Pause, Problem, Role, Window};
use crate::process::interrupt;
use crate::report::{clock, terminal};
use crate::store::usage;

/// Why an account cannot be used, since when, and until when.
struct UsageBlock {
    reason: &'static str,
    since: Timestamp,
    until: Timestamp,
}

/// Returns the account of the role's own `agent` if it may be called, and else the fallback agent's. If both are
/// blocked, waits for whichever is free first.
pub async fn wait_for_account(
    ctx: &RunContext,
    cross: Option<&Agent>,
    agent: Agent,
    role: Role,
) -> Result<AgentAccount> {
    let own = AgentAccount { agent, is_fallback: false };
    if account::is_optional(&ctx.settings(), role) {
        return Ok(own);
    }
    let began = Timestamp::now();
    loop {
        let Some(mut first_to_lift) = usage_block(ctx, &own, began) else { return Ok(own) };
        if let Some(name) = &ctx.settings().fallback_agent {
            let fallback = AgentAccount { agent: Agent::named(name), is_fallback: true };
            let Some(block) = usage_block(ctx, &fallback, began) else { return Ok(fallback) };
            if block.until < first_to_lift.until {
                first_to_lift = block;
            }
        }
        let UsageBlock { reason, since, until } = first_to_lift;
        if until.duration_since(since).unsigned_abs() > ctx.settings().max_wait {
            let message =
                format!("{reason} until {}, which is longer than the run may wait", clock::local(until));
            let hint = "run the same command then, raise AUTOPILOT_MAX_WAIT, or set AUTOPILOT_FALLBACK_AGENT";
            return Err(Problem::new(Kind::Budget, message).hint(hint).transient().into());
        }
        let pause = Pause { reason: reason.into(), until: Some(until) };
        notify::pause(ctx, pause.clone()).await?;
        sleep_until(ctx, cross, until, reason, Some(&pause)).await?;
    }
}

pub fn is_blocked(ctx: &RunContext, account: &AgentAccount) -> bool {
    usage_block(ctx, account, Timestamp::now()).is_some()
}

/// The block of the account that lasts longest, if any lasts beyond now. `began` is when the wait began.
fn usage_block(ctx: &RunContext, account: &AgentAccount, began: Timestamp) -> Option<UsageBlock> {
    let limits = [ctx.run().limited(account.id()), budget::factory_limit(ctx, account.id())];
    let mut blocks = Vec::new();
    for (since, until) in limits.into_iter().flatten() {
        blocks.push(UsageBlock { reason: "the agent is at its usage limit", since, until });
    }
    // The usage that is stored for commands is the main command's, and says nothing of a fallback command.
    if !account.is_fallback_command()
        && let Some(percent) = ctx.settings().usage_ceiling
        && let Some(state) = &ctx.options.state
        && let Some(until) = Window::over_until(&usage::read(state, account.agent.name()), percent.0)
    {
        blocks.push(UsageBlock {
            reason: "the subscription is over AUTOPILOT_USAGE_CEILING",
            since: began,
            until,
        });
    }
    blocks.into_iter().filter(|block| block.until > Timestamp::now()).max_by_key(|block| block.until)
}

pub async fn back_off(ctx: &RunContext, cross: Option<&Agent>, seconds: u64, reason: &str) -> Result<()> {
    terminal::note(&format!("trying again in {}", clock::span(seconds as f64)));
    let until = Timestamp::now().checked_add(SignedDuration::from_secs(seconds as i64))?;
    sleep_until(ctx, cross, until, reason, None).await
}

/// Takes up changed settings, and records the models that follow from them.
pub async fn refresh_settings(ctx: &RunContext, cross: Option<&Agent>) -> Result<()> {
    if !ctx.live_settings.refresh(&ctx.repo).await {
        return Ok(());
    }
    let changed = models::follow(&ctx.settings(), cross, &ctx.run().models);
    if let Some(models) = changed {
        ctx.record(Event::ModelsSet { models })?;
    }
    Ok(())
}

/// Sleeps until the time has come, or a setting has changed.
async fn sleep_until(
    ctx: &RunContext,
    cross: Option<&Agent>,
    until: Timestamp,
    reason: &str,
    pause: Option<&Pause>,
) -> Result<()> {
    let settings = ctx.settings();
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        context::may_go_on(ctx)?;
        refresh_settings(ctx, cross).await?;
        // A higher ceiling or a fallback agent may have made the wait needless.
        if settings.given != ctx.settings().given {
            break;
        }
        // Another task's progress ends the recorded pause, so the pause is recorded again once all else is still.
        if let Some(pause) = pause
            && ctx.run().pause.is_none()
            && !ctx.run().has_work_in_progress()
        {
            ctx.record(Event::Paused { pause: pause.clone() })?;
        }
        terminal::doing("waiting", &format!("{} to go; {reason}", clock::span(left.as_secs_f64())));
        interrupt::unless(tokio::time::sleep(left.min(Duration::from_millis(500)))).await?;
    }
    Ok(())
}
