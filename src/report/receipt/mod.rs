//! What the ledger proves about a tree. No agent writes it; their words appear only as quotations.
//!
//! These types are the receipt's JSON, which other clones read. Fields may be added, never changed.

mod concerns;
mod markdown;

pub use concerns::concerns;
use serde::{Deserialize, Serialize};

use crate::gate::ratchet::Bar;
use crate::gate::trial::{Demand, Trial};
use crate::git::Repo;
use crate::model::goal::Aim;
use crate::model::{
    Base, Counts, Criterion, FinalPass, Finding, Inspection, Removal, ReviewPath, Run, Source, Stop,
    TaskState, Waiver, text,
};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub version: u32,
    pub autopilot: String,
    pub name: String,
    pub title: String,
    pub ticket: Option<String>,
    pub ticket_url: Option<String>,
    pub branch: String,
    pub base: Base,
    pub commit: String,
    pub tree: String,
    pub change: String,
    /// `None` until the final gate has passed on this very tree.
    pub gate: Option<Gate>,
    /// How the last start ended, unless by delivering.
    pub stop: Option<Stop>,
    /// The command that goes on from there.
    pub resume: Option<String>,
    /// What a reviewer should look at, the gravest first.
    pub concerns: Vec<String>,
    /// What was not verified, and other limits of the proof.
    pub caveats: Vec<String>,
    pub tasks: Vec<TaskRow>,
    pub goal: Option<GoalRow>,
    pub criteria: Vec<CriterionRow>,
    pub tests: Tests,
    pub flags: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub review_cycles: usize,
    pub review_mode: Option<ReviewPath>,
    pub findings: Vec<Finding>,
    /// The visual step's last pass, if it made one.
    pub visual: Option<Inspection>,
    /// What `--verify` found.
    pub verification: Option<Inspection>,
    pub attempts: usize,
    pub rejected_attempts: usize,
    pub calls: usize,
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
}

/// All that is needed to hold the final gate again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    pub fresh_checkout: bool,
    pub sandboxed: bool,
    pub setup: Option<String>,
    pub verify: Option<String>,
    pub demo: Option<String>,
    /// The commands of the tasks' criteria.
    pub criteria: Vec<String>,
    /// Those of the whole plan's, in which tolerated tests may fail.
    pub validation: Vec<String>,
    pub reports: Vec<String>,
    pub fewest_passing: usize,
    /// Tests that failed at the base, and still do.
    pub tolerated: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRow {
    pub id: String,
    pub title: String,
    pub status: String,
    pub attempts: usize,
    pub commit: Option<String>,
    /// The worker's own words, which nothing has checked.
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalRow {
    pub aim: Aim,
    /// How far it has come, in words.
    pub standing: String,
    pub history: Vec<Option<f64>>,
    /// The predicate held on this commit in a fresh checkout.
    pub confirmed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionRow {
    pub id: String,
    pub text: String,
    pub commands: Vec<String>,
    pub result: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    /// `names`, `counts` or `exit code`; empty where no test command has run.
    pub compared_by: String,
    pub before: Option<Counts>,
    pub after: Option<Counts>,
    pub flaky: Vec<String>,
    pub removed: Vec<Removal>,
    pub pass_on_base: Vec<String>,
}

impl Gate {
    pub fn trial(&self) -> Trial {
        let of = |label: &str, commands: &[String], tolerant| -> Vec<Demand> {
            commands
                .iter()
                .map(|command| Demand { label: label.into(), command: command.clone(), tolerant })
                .collect()
        };
        let demo = of("the demo command", self.demo.as_slice(), false);
        let others =
            [demo, of("a criterion", &self.criteria, false), of("a criterion", &self.validation, true)]
                .concat();
        Trial {
            verify: self.verify.clone(),
            bar: Bar { floor: self.fewest_passing, may_fail: self.tolerated.iter().cloned().collect() },
            others,
        }
    }
}

impl Receipt {
    pub async fn read(repo: &Repo, run: &Run) -> anyhow::Result<Self> {
        let change = repo.diff_stat(&run.base.commit, &run.head).await?.to_string();
        Ok(Self { tree: repo.tree(&run.head).await?, change, ..Self::of(run) })
    }

    fn of(run: &Run) -> Self {
        let (pass, spend) = (run.valid_pass(), run.spend());
        let ticket = if let Some(Source::Ticket(ticket)) = &run.source {
            Some(ticket.identifier.clone())
        } else {
            None
        };
        let rejected = run.attempts.iter().filter(|attempt| attempt.failure().is_some());
        Self {
            version: VERSION,
            autopilot: env!("CARGO_PKG_VERSION").into(),
            name: run.name.clone(),
            title: run.title(),
            ticket,
            ticket_url: run.ticket.as_ref().map(|ticket| ticket.url.clone()).filter(|url| !url.is_empty()),
            branch: run.branch.clone(),
            base: run.base.clone(),
            commit: run.head.clone(),
            gate: pass.map(|pass| gate(run, pass)),
            stop: run.stop.clone().filter(|_| run.next().is_some()),
            resume: run.next().map(|_| super::status::next_command(run, run.outcome(false))),
            concerns: concerns(run),
            caveats: concerns::caveats(run),
            tasks: run.tasks.iter().map(|state| task(run, state)).collect(),
            goal: goal(run),
            criteria: run.criteria().iter().map(|own| criterion(run, own)).collect(),
            tests: tests(run),
            flags: run.flags().cloned().collect(),
            waivers: run.waivers.clone(),
            review_cycles: run.review.feedback.cycles.len(),
            review_mode: run.review.path,
            visual: run.looks.last().cloned(),
            verification: run.verification.clone(),
            findings: run.review.feedback.items.clone(),
            attempts: run.passes(),
            rejected_attempts: rejected.count(),
            calls: spend.calls,
            cost_usd: spend.known_usd,
            calls_of_unknown_cost: spend.unknown_calls,
            ..Self::default()
        }
    }

    /// The pull request's title.
    pub fn headline(&self) -> String {
        // Linear finds its ticket by the title. An issue is linked by the body, and its number here would be inert.
        let ticket = self.ticket.as_ref().filter(|ticket| !ticket.contains('#'));
        super::inert::title(&ticket.map_or(self.title.clone(), |ticket| format!("{ticket}: {}", self.title)))
    }
}

fn gate(run: &Run, pass: &FinalPass) -> Gate {
    let checks = || pass.checks.iter().filter_map(|id| run.check(*id));
    let (verify, demo) = (run.commands.verify.clone(), run.commands.demo.clone());
    let all = run.criteria();
    let due = |of_task: bool| -> Vec<String> {
        all.iter()
            .filter(|own| own.wish.task.is_some() == of_task)
            .flat_map(|own| own.due().to_vec())
            .collect()
    };
    Gate {
        fresh_checkout: pass.fresh,
        sandboxed: checks().any(|check| check.sandboxed),
        setup: pass.setup.clone(),
        criteria: run
            .goal_demands()
            .into_iter()
            .map(|(_, command)| command.clone())
            .chain(due(true))
            .collect(),
        validation: due(false),
        verify,
        demo,
        reports: run.commands.reports.clone(),
        fewest_passing: pass.floor,
        tolerated: pass.tolerated.clone(),
    }
}

fn goal(run: &Run) -> Option<GoalRow> {
    let (goal, standing) = (run.goal.as_ref()?, super::goal::standing(run)?);
    Some(GoalRow {
        aim: goal.aim.clone()?,
        standing,
        history: goal.history(),
        confirmed: goal.confirmed.as_ref() == Some(&run.head),
    })
}

fn task(run: &Run, state: &TaskState) -> TaskRow {
    let accepted =
        run.attempts_at(state).rev().find_map(|attempt| attempt.accepted()).filter(|_| state.accepted);
    let commit = run.attempts_at(state).rev().find_map(|attempt| attempt.accepted()?.commit.clone());
    let status = match accepted {
        Some(_) if commit.is_none() => "unchanged".into(),
        None if state.is_done() => "done before".into(),
        None if state.task.optional => "optional".into(),
        _ => run.task_status(state).to_string(),
    };
    let note = accepted.map(|accepted| text::line(&accepted.note, 600)).unwrap_or_default();
    TaskRow {
        id: state.task.id.clone(),
        title: state.task.title.clone(),
        status,
        attempts: run.attempts_at(state).count(),
        commit,
        note,
    }
}

fn criterion(run: &Run, criterion: &Criterion<'_>) -> CriterionRow {
    let in_gate = |command: &String| {
        run.valid_pass().is_some_and(|pass| {
            pass.checks.iter().filter_map(|id| run.check(*id)).any(|check| check.command == *command)
        })
    };
    let last_failed = |command: &String| {
        run.checks.iter().rfind(|check| check.command == *command).is_some_and(|check| check.exit != Some(0))
    };
    let ran_no_test = |command: &String| {
        run.checks
            .iter()
            .rfind(|check| check.command == *command)
            .is_some_and(|check| check.counts.is_some_and(|counts| counts.total() == 0))
    };
    let commands = criterion.commands;
    let result = match () {
        () if criterion.waived => "waived",
        () if criterion.left_to_user => "left to you",
        () if commands.is_empty() => "not checked by a command",
        () if commands.iter().all(in_gate) && commands.iter().any(last_failed) => {
            "passed but for tolerated tests"
        }
        () if commands.iter().all(in_gate) && criterion.needs_reading() => {
            "exited 0; the rest is not checked by a command"
        }
        () if commands.iter().all(in_gate) && commands.iter().any(ran_no_test) => "exited 0, but ran no test",
        () if commands.iter().all(in_gate) => "passed",
        () if commands.iter().any(last_failed) => "failed",
        () => "not yet checked",
    };
    CriterionRow {
        id: criterion.id.clone(),
        text: criterion.wish.text.clone(),
        commands: commands.to_vec(),
        result: result.into(),
    }
}

fn tests(run: &Run) -> Tests {
    let command = run.commands.verify.as_deref().unwrap_or_default();
    let latest = run
        .valid_pass()
        .and_then(|pass| pass.checks.first().copied())
        .or(run.standards.get(command).map(|standard| standard.check));
    let (before, after) = (
        run.baseline(command, &run.base.commit),
        latest.and_then(|id| run.check(id)).filter(|check| check.command == command),
    );
    let compared_by = match after {
        None => "",
        Some(check) if check.named => "names",
        Some(check) if check.counts.is_some() => "counts",
        Some(_) => "exit code",
    };
    Tests {
        compared_by: compared_by.into(),
        before: before.and_then(|check| check.counts),
        after: after.and_then(|check| check.counts),
        flaky: run.flaky.iter().cloned().collect(),
        removed: run.removals().filter(|removal| removal.count != Some(0)).cloned().collect(),
        pass_on_base: run.bite.iter().flat_map(|bite| bite.idle.clone()).collect(),
    }
}
