//! Waits for a usage limit to lift or an outage to pass, by the wall clock and within bounds.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::call::AgentAccount;
use super::driver::Driver;
use crate::agent::Agent;
use crate::model::{Event, Kind, Pause, Problem, Role, Window};
use crate::process::interrupt;
use crate::report::{clock, terminal};
use crate::store::usage;

/// Why a seat cannot be used, since when, and until when.
struct UsageBlock {
    reason: &'static str,
    since: Timestamp,
    until: Timestamp,
}

impl Driver {
    /// The role's own agent if it may be called, else the fallback, else whichever is free first.
    pub(super) async fn wait_for_account(&self, role: Role) -> Result<AgentAccount> {
        let own = AgentAccount { agent: self.agent_for(role), is_fallback: false };
        if self.is_optional(role) {
            return Ok(own);
        }
        let began = Timestamp::now();
        loop {
            let fallback = self
                .settings()
                .fallback_agent
                .as_deref()
                .map(|name| AgentAccount { agent: Agent::named(name), is_fallback: true });
            let seats: Vec<AgentAccount> = [own.clone()].into_iter().chain(fallback).collect();
            let mut holds = Vec::new();
            for account in &seats {
                match self.hold(account, began) {
                    Some(hold) => holds.push(hold),
                    None => return Ok(account.clone()),
                }
            }
            let UsageBlock { reason, since, until } =
                holds.into_iter().min_by_key(|hold| hold.until).expect("there is a seat");
            if until.duration_since(since).unsigned_abs() > self.settings().max_wait {
                let message =
                    format!("{reason} until {}, which is longer than the run may wait", clock::local(until));
                let hint =
                    "run the same command then, raise AUTOPILOT_MAX_WAIT, or set AUTOPILOT_FALLBACK_AGENT";
                return Err(Problem::new(Kind::Budget, message).hint(hint).transient().into());
            }
            let pause = Pause { reason: reason.into(), until: Some(until) };
            self.pause(pause.clone()).await?;
            self.sleep_until(until, reason, Some(&pause)).await?;
        }
    }

    pub(super) fn is_held(&self, account: &AgentAccount) -> bool {
        self.hold(account, Timestamp::now()).is_some()
    }

    fn hold(&self, account: &AgentAccount, began: Timestamp) -> Option<UsageBlock> {
        let limits = [self.run().limited(account.account()), self.factory_limit(account.account())]
            .into_iter()
            .flatten();
        let limits = limits.map(|(since, until)| UsageBlock {
            reason: "the agent is at its usage limit",
            since,
            until,
        });
        // A fallback command is another account than the command whose windows were seen.
        let is_known = !(account.is_fallback && matches!(account.agent, Agent::Command(_)));
        let ceiling = self.settings().usage_ceiling.zip(self.options.state.as_ref()).filter(|_| is_known);
        let over = ceiling.and_then(|(percent, state)| {
            Window::over_until(&usage::read(state, account.agent.name()), percent.0)
        });
        let over = over.map(|until| UsageBlock {
            reason: "the subscription is over AUTOPILOT_USAGE_CEILING",
            since: began,
            until,
        });
        limits.chain(over).filter(|hold| hold.until > Timestamp::now()).max_by_key(|hold| hold.until)
    }

    pub(super) async fn back_off(&self, seconds: u64, reason: &str) -> Result<()> {
        terminal::note(&format!("trying again in {}", clock::span(seconds as f64)));
        let until = Timestamp::now().checked_add(SignedDuration::from_secs(seconds as i64))?;
        self.sleep_until(until, reason, None).await
    }

    /// Records a wait, and tells whoever wants to know.
    pub(super) async fn pause(&self, pause: Pause) -> Result<()> {
        let stop = crate::model::Stop {
            outcome: crate::model::Outcome::Waiting,
            reason: Some(pause.reason.clone()),
            hint: None,
        };
        self.record(Event::Paused { pause })?;
        self.notify(&stop).await;
        self.update_ticket().await;
        Ok(())
    }

    /// Another task's progress ends the recorded `pause`, so it is recorded again once nothing else is going on.
    async fn sleep_until(&self, until: Timestamp, reason: &str, pause: Option<&Pause>) -> Result<()> {
        let settings = self.settings();
        while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
            self.may_go_on()?;
            self.refresh_settings().await?;
            // A higher ceiling or a fallback agent may have made the wait needless.
            if settings.given != self.settings().given {
                break;
            }
            if let Some(pause) = pause
                && self.run().pause.is_none()
                && !self.run().has_work_in_progress()
            {
                self.record(Event::Paused { pause: pause.clone() })?;
            }
            terminal::doing("waiting", &format!("{} to go; {reason}", clock::span(left.as_secs_f64())));
            interrupt::unless(tokio::time::sleep(left.min(Duration::from_millis(500)))).await?;
        }
        Ok(())
    }
}
