//! What a run owes to the factory whose worker it is. Any other run answers to its own caps alone.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::driver::Driver;
use crate::model::{BudgetDecision, BudgetUse, Kind, Problem};
use crate::process::Identity;
use crate::store::factory_shared::{Limit, Share};

impl Driver {
    /// What the run allows a call, as far as the factory has it too. That is reserved before another worker can
    /// ask. `share` is the part of what is left that the call may take.
    pub(super) async fn decide_budget(&self, share: f64) -> Result<BudgetDecision> {
        let of = |budget_use: BudgetUse, cap: f64, most: f64| {
            budget_use.decide_budget(cap, most.min((cap - budget_use.charged) * share))
        };
        let settings = self.settings();
        let of_run = || of(self.run().budget_use(), settings.max_cost_usd.0, settings.max_call_cost_usd.0);
        let Some((shared, cap)) =
            self.member.as_ref().and_then(|it| Some((&it.shared, it.shared.cap_usd()?)))
        else {
            return Ok(of_run());
        };
        let (mut shares, mut own) = (shared.lock_shares().await?, self.share());
        let BudgetDecision::Reserve(usd) = of_run() else { return Ok(of_run()) };
        shares.items.retain(|other| other.run != own.run);
        let all: BudgetUse = shares.items.iter().map(Share::standing).chain([own.budget_use]).sum();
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
    pub(super) async fn publish_usage(&self) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        let (mut shares, own) = (member.shared.lock_shares().await?, self.share());
        shares.items.retain(|other| other.run != own.run);
        shares.items.push(own);
        shares.save()
    }

    fn share(&self) -> Share {
        let run = self.run();
        let needed = run.calls.iter().filter(|call| !self.is_optional(call.start.role));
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
    pub(super) fn factory_limit(&self, account: u32) -> Option<(Timestamp, Timestamp)> {
        let limits = self.member.as_ref()?.shared.shares().ok()?.into_iter().flat_map(|share| share.limits);
        let latest = limits.filter(|limit| limit.account == account).max_by_key(|limit| limit.until)?;
        Some((latest.since, latest.until))
    }

    /// A run that was begun before a blocker of its ticket was merged goes on from that merge.
    pub(super) async fn take_in_blockers(&self) -> Result<()> {
        let run = self.run();
        let can_merge = self.opened.get().is_some() && run.open_attempt().is_none() && run.next().is_some();
        for need in self.member.iter().flat_map(|member| &member.needs).filter(|_| can_merge) {
            let head = self.run().head.clone();
            if self.repo.commit(need).await?.is_some() && !self.repo.is_ancestor(need, &head).await? {
                let tip = self.base_tip().await?;
                if !self.repo.is_ancestor(&tip, &head).await? {
                    self.merge_in_base(&tip).await?;
                }
            }
        }
        Ok(())
    }
}
