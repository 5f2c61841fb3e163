//! Asks an agent a question until the policy says that there is a result. An answer is never paid for twice.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::{slots, stray_writes};
use crate::agent::prompt::Context;
use crate::agent::{self, Agent, FileChange, Session};
use crate::git::{Activity, Uncommitted};
use crate::model::{
    BudgetDecision, Call, CallEnd, CallStart, Ending, Event, Kind, Policy, Problem, Role, Step, Usage, policy,
};
use crate::process::{Site, interrupt};
use crate::report::terminal;
use crate::store;

/// Codex takes 1,048,576 characters, and a prompt near that would leave a model no room to work.
const PROMPT_LIMIT: usize = 600_000;

/// The most that a master may reserve of what is left.
const MASTERS_SHARE: f64 = 0.2;

pub struct Question {
    pub role: Role,
    /// The same for the same question, in every start.
    pub key: String,
    pub task: Option<String>,
    /// Where the call works, if not in the run's worktree.
    pub slot: Option<usize>,
    /// A master's.
    pub token: Option<PathBuf>,
    pub context: Context,
}

/// Who is asked. Accounts have usage limits of their own.
#[derive(Clone)]
pub struct AgentAccount {
    pub agent: Agent,
    pub is_fallback: bool,
}

impl AgentAccount {
    pub fn account(&self) -> u32 {
        let name = if let Agent::Command(command) = &self.agent { command } else { self.agent.name() };
        let is_second = self.is_fallback && matches!(self.agent, Agent::Command(_));
        crc32fast::hash(name.as_bytes()) ^ u32::from(is_second)
    }
}

impl Driver {
    pub(super) fn question(&self, role: Role, topic: &str, context: Context) -> Question {
        Question {
            role,
            key: format!("{}/{topic}/{role}", self.run().epoch),
            task: None,
            slot: None,
            token: None,
            context,
        }
    }

    /// The answer of a role that only reads. Whatever it changed is undone.
    pub(super) async fn consult<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        let answer = self.answer(question).await;
        self.settle_after_reading().await?;
        answer
    }

    /// Silence is not approval: anything but a valid answer is an error.
    pub(super) async fn answer<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        let role = question.role;
        let end = self.ask(question).await?;
        match end.answer {
            Some(answer) => Ok(serde_json::from_value(answer)?),
            None => Err(self.call_problem(role, &end).into()),
        }
    }

    /// The call that concludes the question, whether it answered or not.
    pub(super) async fn ask(&self, mut question: Question) -> Result<CallEnd> {
        let role = question.role;
        loop {
            let history: Vec<CallEnd> =
                self.run().history(&question.key).into_iter().map(|(_, end)| end.clone()).collect();
            let endings: Vec<Ending> = history.iter().map(|end| end.ending).collect();
            match (policy(role, &endings), history.last()) {
                (Policy::Conclude, Some(last)) => return Ok(last.clone()),
                (Policy::Stop, _)
                    if agent::models::met_a_retired_default(&self.run(), &question.key, &self.settings()) =>
                {
                    terminal::note("Codex does not know the default model, and is left to choose its own");
                }
                (Policy::Stop | Policy::AwaitLimit | Policy::BackOff(_), Some(last))
                    if self.is_optional(role) =>
                {
                    return Ok(last.clone());
                }
                (Policy::Stop, Some(last)) => return Err(self.call_problem(role, last).into()),
                (Policy::BackOff(seconds), _) => {
                    self.back_off(seconds, "the model cannot be reached").await?
                }
                _ => {}
            }
            self.refresh_settings().await?;
            self.check_budget()?;
            self.check_disks()?;
            let account = self.wait_for_account(role).await?;
            let flawed = history.iter().rfind(|end| end.ending == Ending::Invalid);
            question.context.flaw = flawed.map(|end| end.detail.clone()).unwrap_or_default();
            let called_before = self.run().calls.iter().any(|call| call.start.key == question.key);
            question.context.resumed = role.edits() && called_before && flawed.is_none();
            let (worktree, branch) = slots::site(&self.run(), question.slot);
            let site = self.repo.site(&worktree).await?;
            // This comes first, since nothing may be awaited between reserving a budget and recording that.
            let users_work = stray_writes::keep_users_work(&self.repo, &self.run(), &site).await?;
            let budget_usd = self.reserve(role).await?;
            // Another call may have met a limit while this one waited for its budget.
            if !self.is_held(&account) || self.is_optional(role) {
                let began = jiff::Timestamp::now().as_second();
                self.call(&question, &account, budget_usd, &site, &users_work).await?;
                self.unstash(&branch, began).await?;
                interrupt::check()?;
            } else {
                self.publish_usage().await?;
            }
        }
    }

    /// A cross reviewer that the user did not ask for is not worth a wait, or the run.
    pub(super) fn is_optional(&self, role: Role) -> bool {
        role == Role::Cross && !self.settings().given.contains_key("CODEX_CMD")
    }

    pub(super) fn agent_for(&self, role: Role) -> Agent {
        let cross = self.cross.clone().filter(|_| role == Role::Cross);
        cross.unwrap_or_else(|| Agent::for_role(&self.settings(), role))
    }

    pub(super) fn check_budget(&self) -> Result<()> {
        let (run, cap) = (self.run(), self.settings().max_cost_usd.0);
        if run.decide_budget(cap, cap) != BudgetDecision::Spent {
            return Ok(());
        }
        let message = format!("the run has used {} of its cap of ${cap:.2}", run.budget_use().used());
        Err(Problem::new(Kind::Budget, message)
            .hint("raise AUTOPILOT_MAX_COST_USD, and run the same command again")
            .into())
    }

    async fn reserve(&self, role: Role) -> Result<f64> {
        loop {
            // A master holds its share while its steps need theirs.
            match self.decide_budget(if role == Role::Master { MASTERS_SHARE } else { 1.0 }).await? {
                BudgetDecision::Reserve(usd) => return Ok(usd),
                BudgetDecision::Wait | BudgetDecision::Spent => self.check_budget()?,
            }
            interrupt::unless(tokio::time::sleep(std::time::Duration::from_millis(50))).await?;
        }
    }

    async fn call(
        &self,
        question: &Question,
        account: &AgentAccount,
        budget_usd: f64,
        site: &Site,
        users_work: &[Uncommitted],
    ) -> Result<()> {
        let (role, agent) = (question.role, &account.agent);
        let mut prompt = self.prompts.render(role, &question.context)?;
        interrupt::check()?;
        let (settings, run) = (self.settings(), self.run());
        let (worktree, _) = slots::site(&run, question.slot);
        let (id, base) = (run.calls.len() + 1, run.base_in_worktree().to_owned());
        let frozen = run.models.roles.get(&role).filter(|_| !account.is_fallback).cloned();
        let choice = frozen.unwrap_or_else(|| agent::models::preset(&settings, agent, role));
        let choice = agent::models::without_retired_default(choice, &run, &settings);
        let start = CallStart {
            key: question.key.clone(),
            role,
            step: run.next().unwrap_or(Step::Deliver),
            task: question.task.clone(),
            agent: agent.name().into(),
            account: account.account(),
            model: choice.model.clone(),
            reserved_usd: budget_usd,
        };
        drop(run);
        let prompt_file = format!("prompts/{id:03}-{role}.md");
        store::replace(&self.own_file(&prompt_file), &prompt)?;
        if prompt.len() > PROMPT_LIMIT {
            let file = self.own_file(&prompt_file);
            prompt =
                format!("Your instructions are too long to send. Read `{}` and follow it.\n", file.display());
        }
        store::replace(&self.store.users_work(id), serde_json::to_vec(&users_work)?)?;
        self.record(Event::CallStarted { call: start })?;
        self.publish_usage().await?;
        let shown = Cell::new(0);
        let who = match question.task.as_ref().filter(|_| question.slot.is_some()) {
            Some(task) => format!("{role} {task}"),
            None => role.to_string(),
        };
        let session = self.session_for(account).filter(|_| role == Role::Inline);
        let request = agent::Request {
            resumes: session.as_ref(),
            token: question.token.as_deref(),
            is_excused: &|| role == Role::Master && self.run().commissioned.is_some(),
            agent,
            role,
            choice: &choice,
            settings: &settings,
            prompt: &prompt,
            worktree: &worktree,
            site,
            main_checkout: &self.repo.main,
            base: &base,
            task: question.task.as_deref(),
            budget_usd,
            log: &self.own_file(&format!("logs/{id:03}-{role}.log")),
            watcher: &|doing| {
                terminal::activity(question.slot, &who, doing, shown.replace(shown.get() + doing.len()))
            },
        };
        let calling = async {
            let reply = agent::call(&request).await.unwrap_or_else(|error| agent::Reply {
                end: CallEnd { detail: format!("{error:#}"), ..CallEnd::new(Ending::BadCommand) },
                windows: Vec::new(),
                writes: Vec::new(),
            });
            let mut end = reply.end.clone();
            // A call that failed on a full disk counts as lost, and so spends no attempt.
            if end.ending != Ending::Answered && self.check_disks().is_err() {
                end.ending = Ending::Lost;
            }
            self.record_when_there_is_room(Event::CallEnded { id, end }).await?;
            Ok(reply)
        };
        let reply = self.repo.guard(site, Activity::Call, calling).await?;
        stray_writes::undo(&self.repo, &self.run(), site, users_work, &reply.writes).await?;
        let _ = std::fs::remove_file(self.store.users_work(id));
        self.publish_usage().await?;
        if let Some(state) = &self.options.state
            && !reply.windows.is_empty()
        {
            store::usage::update(state, agent.name(), &reply.windows)
                .unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
        Ok(())
    }

    /// What a call that was lost with its driver wrote into the user's checkout is undone from its log.
    pub(super) async fn undo_lost_writes(&self, call: &Call) -> Result<()> {
        let (run, file) = (self.run(), self.store.users_work(call.id));
        let Ok(stored) = std::fs::read(&file) else { return Ok(()) };
        let kept: Vec<Uncommitted> = serde_json::from_slice(&stored).unwrap_or_default();
        let log = self.own_file(&format!("logs/{:03}-{}.log", call.id, call.start.role));
        let mut writes = agent::writes_in_log(&self.agent_for(call.start.role), &log, &run.worktree);
        // The user may have worked on such a file since, and nothing tells their changes from the agent's.
        writes.retain(|write| write.change != FileChange::Unknown);
        stray_writes::undo(&self.repo, &run, &self.repo.site(&run.worktree).await?, &kept, &writes).await?;
        Ok(std::fs::remove_file(file)?)
    }

    /// The last worker's session, if it was had with that seat.
    pub(super) fn session_for(&self, account: &AgentAccount) -> Option<Session> {
        let run = self.run();
        let id = run
            .worker_session()
            .filter(|call| call.start.account == account.account())?
            .end
            .as_ref()?
            .session
            .clone()?;
        let ends = run
            .calls
            .iter()
            .filter_map(|call| call.end.as_ref())
            .filter(|end| end.session.as_ref() == Some(&id));
        Some(Session { usage: ends.map(|end| end.usage).fold(Usage::default(), Usage::plus), id })
    }

    /// Takes what an agent stashed since `since` off the stash, which is the user's too.
    pub(super) async fn unstash(&self, branch: &str, since: i64) -> Result<()> {
        self.repo.unstash(branch, since, &format!("refs/autopilot/{}", self.run().name)).await
    }

    fn call_problem(&self, role: Role, end: &CallEnd) -> Problem {
        let remedy = match (role, end.ending) {
            (Role::Fetch, Ending::Invalid) => "set LINEAR_API_KEY, or give the agent Linear's MCP server",
            _ => self.agent_for(role).remedy(end.ending),
        };
        let detail = if end.detail.is_empty() { String::new() } else { format!(": {}", end.detail) };
        let problem = Problem::failed(format!("the {role} agent {}{detail}", end.ending))
            .hint(format!("{remedy}; then run the same command again"));
        if end.ending.affects_every_run() { problem.affecting_every_run() } else { problem }
    }
}
