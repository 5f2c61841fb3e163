//! Reserves a budget for each call, within the run's caps and within its factory's cap.

use std::collections::BTreeSet;
use std::process;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::sleep;

use super::account::is_optional;
use crate::config::Settings;
use crate::flow::context::RunContext;
use crate::model::{BudgetDecision, BudgetUse, Kind, Problem, Role, Run};
use crate::process::{Identity, interrupt};
use crate::store::factory_shared::{Limit, Share};

/// The part of the remaining budget that a master may reserve. A master holds its reservation while its steps run,
/// and they need the rest.
const MASTERS_FRACTION: f64 = 0.2;

/// Returns how many dollars the next call may spend. Waits while other calls have reserved all that is left, and
/// fails once the run or its factory has reached its cap.
pub async fn reserve(ctx: &RunContext, role: Role) -> Result<f64> {
    loop {
        match try_to_reserve(ctx, role).await? {
            BudgetDecision::Reserve(usd) => return Ok(usd),
            BudgetDecision::Wait | BudgetDecision::Spent => check_budget(&ctx.run(), &ctx.settings())?,
        }
        interrupt::unless(sleep(Duration::from_millis(50))).await?;
    }
}

/// Fails if the run has reached its cap.
pub fn check_budget(run: &Run, settings: &Settings) -> Result<()> {
    let cap = settings.max_cost_usd.0;
    if run.decide_budget(cap, cap) != BudgetDecision::Spent {
        return Ok(());
    }
    let message = format!("the run has used {} of its cap of ${cap:.2}", run.budget_use().used());
    let hint = "raise AUTOPILOT_MAX_COST_USD, and run the same command again";
    Err(Problem::new(Kind::Budget, message).hint(hint).into())
}

/// Tells the factory's other runs what this run has spent and reserved, and which usage limits it has met.
pub async fn publish_usage(ctx: &RunContext) -> Result<()> {
    let Some(member) = &ctx.factory else { return Ok(()) };
    let mut shares = member.shared.lock_shares().await?;
    let own = own_share(&ctx.run(), &ctx.settings());
    shares.items.retain(|other| other.run != own.run);
    shares.items.push(own);
    shares.save()
}

/// Returns when the account's usage limit began and when it ends, if any run of the factory has met that limit.
pub fn factory_limit(ctx: &RunContext, account: u32) -> Option<(Timestamp, Timestamp)> {
    let shares = ctx.factory.as_ref()?.shared.shares().ok()?;
    let limits = shares.into_iter().flat_map(|share| share.limits);
    let latest = limits.filter(|limit| limit.account == account).max_by_key(|limit| limit.until)?;
    Some((latest.since, latest.until))
}

/// Decides what a call may spend within the run's caps and the factory's cap. The factory's part is reserved under
/// its lock, so that no other run is granted the same money.
async fn try_to_reserve(ctx: &RunContext, role: Role) -> Result<BudgetDecision> {
    let settings = ctx.settings();
    let Some(member) = &ctx.factory else { return Ok(decide_for_run(&ctx.run(), &settings, role)) };
    let Some(cap) = member.shared.cap_usd() else { return Ok(decide_for_run(&ctx.run(), &settings, role)) };

    let mut shares = member.shared.lock_shares().await?;
    let mut own = own_share(&ctx.run(), &ctx.settings());
    let for_run = decide_for_run(&ctx.run(), &settings, role);
    let BudgetDecision::Reserve(wanted) = for_run else { return Ok(for_run) };
    shares.items.retain(|other| other.run != own.run);
    let factory_use: BudgetUse = shares.items.iter().map(Share::current_use).chain([own.budget_use]).sum();
    match decide(factory_use, cap, wanted, role) {
        BudgetDecision::Reserve(granted) => {
            own.budget_use.reserved += granted;
            shares.items.push(own);
            shares.save()?;
            Ok(BudgetDecision::Reserve(granted))
        }
        BudgetDecision::Wait => Ok(BudgetDecision::Wait),
        BudgetDecision::Spent => {
            let message = format!("the factory has used {} of its cap of ${cap:.2}", factory_use.used());
            let problem = Problem::new(Kind::Budget, message).hint("start it with a higher --max-cost");
            Err(problem.transient().into())
        }
    }
}

fn decide_for_run(run: &Run, settings: &Settings, role: Role) -> BudgetDecision {
    decide(run.budget_use(), settings.max_cost_usd.0, settings.max_call_cost_usd.0, role)
}

/// Decides what a call of `role` may spend of `cap`. It gets at most `call_cap`.
fn decide(used: BudgetUse, cap: f64, call_cap: f64, role: Role) -> BudgetDecision {
    let fraction = if role == Role::Master { MASTERS_FRACTION } else { 1.0 };
    used.decide_budget(cap, call_cap.min((cap - used.charged) * fraction))
}

/// Returns what the factory's other runs are to know of this run.
fn own_share(run: &Run, settings: &Settings) -> Share {
    let needed_calls = run.calls.iter().filter(|call| !is_optional(settings, call.start.role));
    let accounts: BTreeSet<u32> = needed_calls.map(|call| call.start.account).collect();
    let mut limits = Vec::new();
    for account in accounts {
        if let Some((since, until)) = run.limited(account) {
            limits.push(Limit { account, since, until });
        }
    }
    Share {
        run: run.name.clone(),
        driver: Identity::of(process::id() as i32),
        budget_use: run.budget_use(),
        limits,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_stops_once_it_reaches_its_cap() {
        let settings = Settings::parse([("MAX_COST_USD".into(), "5".into())].into()).unwrap();
        for (spent, expected) in
            [(0.0, None), (4.99, None), (5.0, Some(Kind::Budget)), (7.0, Some(Kind::Budget))]
        {
            let run = Run { imported_usd: spent, ..Run::default() };
            let kind = check_budget(&run, &settings).err().map(|error| Problem::of(&error).kind);
            assert_eq!(kind, expected, "{spent}");
        }
    }

    #[test]
    fn a_master_leaves_most_of_the_budget_to_its_steps() {
        let used = |charged, reserved| BudgetUse { charged, reserved, ..BudgetUse::default() };
        let cases = [
            (used(0.0, 0.0), Role::Cross, BudgetDecision::Reserve(8.0)),
            (used(15.0, 0.0), Role::Cross, BudgetDecision::Reserve(5.0)),
            (used(15.0, 0.0), Role::Master, BudgetDecision::Reserve(1.0)),
            (used(15.0, 5.0), Role::Cross, BudgetDecision::Wait),
            (used(20.0, 0.0), Role::Master, BudgetDecision::Spent),
        ];
        for (used, role, expected) in cases {
            assert_eq!(decide(used, 20.0, 8.0, role), expected, "{used:?} {role}");
        }
    }
}
