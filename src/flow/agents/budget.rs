//! Reserves a budget for each call, within the run's caps and within its factory's cap.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::account::is_optional;
use crate::config::Settings;
use crate::flow::context::RunContext;
use crate::model::{BudgetDecision, BudgetUse, Kind, Problem, Role, Run};
use crate::process::{Identity, interrupt};
use crate::store::factory_shared::{Limit, Share};

/// The most that a master may reserve of what is left.
const MASTERS_SHARE: f64 = 0.2;

/// What the run allows a call, as far as the factory has it too. That is reserved before another worker can
/// ask. `share` is the part of what is left that the call may take.
async fn decide_budget(ctx: &RunContext, share: f64) -> Result<BudgetDecision> {
    let of = |budget_use: BudgetUse, cap: f64, most: f64| {
        budget_use.decide_budget(cap, most.min((cap - budget_use.charged) * share))
    };
    let settings = ctx.settings();
    let of_run = || of(ctx.run().budget_use(), settings.max_cost_usd.0, settings.max_call_cost_usd.0);
    let Some((shared, cap)) = ctx.factory.as_ref().and_then(|it| Some((&it.shared, it.shared.cap_usd()?)))
    else {
        return Ok(of_run());
    };
    let (mut shares, mut own) = (shared.lock_shares().await?, own_share(&ctx.run(), &ctx.settings()));
    let BudgetDecision::Reserve(usd) = of_run() else { return Ok(of_run()) };
    shares.items.retain(|other| other.run != own.run);
    let all: BudgetUse = shares.items.iter().map(Share::current_use).chain([own.budget_use]).sum();
    match of(all, cap, usd) {
        BudgetDecision::Reserve(granted) => {
            own.budget_use.reserved += granted;
            shares.items.push(own);
            shares.save().map(|()| BudgetDecision::Reserve(granted))
        }
        BudgetDecision::Wait => Ok(BudgetDecision::Wait),
        BudgetDecision::Spent => {
            let message = format!("the factory has used {} of its cap of ${cap:.2}", all.used());
            Err(Problem::new(Kind::Budget, message)
                .hint("start it with a higher --max-cost")
                .transient()
                .into())
        }
    }
}

/// Tells the other workers what this one has spent and reserved, and which limits it has met.
pub async fn publish_usage(ctx: &RunContext) -> Result<()> {
    let Some(member) = &ctx.factory else { return Ok(()) };
    let (mut shares, own) = (member.shared.lock_shares().await?, own_share(&ctx.run(), &ctx.settings()));
    shares.items.retain(|other| other.run != own.run);
    shares.items.push(own);
    shares.save()
}

fn own_share(run: &Run, settings: &Settings) -> Share {
    let needed = run.calls.iter().filter(|call| !is_optional(settings, call.start.role));
    let accounts: BTreeSet<u32> = needed.map(|call| call.start.account).collect();
    let limit = |account| run.limited(account).map(|(since, until)| Limit { account, since, until });
    Share {
        run: run.name.clone(),
        driver: Identity::of(std::process::id() as i32),
        budget_use: run.budget_use(),
        limits: accounts.into_iter().filter_map(limit).collect(),
    }
}

/// Since when and until when any worker knows the account to be at its limit.
pub fn factory_limit(ctx: &RunContext, account: u32) -> Option<(Timestamp, Timestamp)> {
    let limits = ctx.factory.as_ref()?.shared.shares().ok()?.into_iter().flat_map(|share| share.limits);
    let latest = limits.filter(|limit| limit.account == account).max_by_key(|limit| limit.until)?;
    Some((latest.since, latest.until))
}

pub fn check_budget(run: &Run, settings: &Settings) -> Result<()> {
    let (run, cap) = (run, settings.max_cost_usd.0);
    if run.decide_budget(cap, cap) != BudgetDecision::Spent {
        return Ok(());
    }
    let message = format!("the run has used {} of its cap of ${cap:.2}", run.budget_use().used());
    Err(Problem::new(Kind::Budget, message)
        .hint("raise AUTOPILOT_MAX_COST_USD, and run the same command again")
        .into())
}

pub async fn reserve(ctx: &RunContext, role: Role) -> Result<f64> {
    loop {
        // A master holds its share while its steps need theirs.
        match decide_budget(ctx, if role == Role::Master { MASTERS_SHARE } else { 1.0 }).await? {
            BudgetDecision::Reserve(usd) => return Ok(usd),
            BudgetDecision::Wait | BudgetDecision::Spent => check_budget(&ctx.run(), &ctx.settings())?,
        }
        interrupt::unless(tokio::time::sleep(std::time::Duration::from_millis(50))).await?;
    }
}
