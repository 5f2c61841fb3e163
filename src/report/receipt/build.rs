//! Reads a receipt off a run.

use super::*;
use crate::gate::criteria::explain_not_run;
use crate::git::Repo;
use crate::model::follow::PrEnd;
use crate::model::{Criterion, FinalPass, Run, Source, TaskState, text};
use crate::process::secrets::Published;
use crate::report::{goal, inert, status};

impl Receipt {
    pub async fn read(repo: &Repo, run: &Run) -> anyhow::Result<Self> {
        let change = repo.diff_stat(&run.base.commit, &run.head).await?.to_string();
        Ok(Self { tree: repo.tree(&run.head).await?, change, ..Self::of(run) })
    }

    /// The receipt as it is pushed, and as the pull request shows it.
    pub fn for_others(self, run: &Run, hides_ticket: bool) -> anyhow::Result<Self> {
        // It is read after the delivery, when nothing is left to resume.
        let receipt = if hides_ticket { self.numbered(run) } else { Self { resume: None, ..self } };
        Ok(Published::fields(&receipt)?)
    }

    pub(super) fn of(run: &Run) -> Self {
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
            merged_as: match &run.following.end {
                Some(PrEnd::Merged { commit }) => commit.clone(),
                _ => None,
            },
            gate: pass.map(|pass| gate(run, pass)),
            stop: run.stop.clone().filter(|_| run.next().is_some()),
            resume: run.next().map(|_| status::next_command(run, run.outcome(false))),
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
            visual: run.visual_checks.last().cloned(),
            verification: run.verification.clone(),
            findings: run.review.feedback.items.clone(),
            attempts: run.spent_attempts(),
            rejected_attempts: rejected.count(),
            calls: spend.calls,
            cost_usd: spend.known_usd,
            calls_of_unknown_cost: spend.unknown_calls,
            calls_of_estimated_cost: spend.estimated_calls,
            ..Self::default()
        }
    }

    /// The pull request's title.
    pub fn headline(&self) -> Published {
        // Linear finds its ticket by the title. An issue is linked by the body, and its number here would be inert.
        let ticket = self.ticket.as_ref().filter(|ticket| !ticket.contains('#'));
        let title = ticket.map_or(self.title.clone(), |ticket| format!("{ticket}: {}", self.title));
        Published::new(&inert::title(&title))
    }
}

fn gate(run: &Run, pass: &FinalPass) -> Gate {
    let checks = || pass.checks.iter().filter_map(|id| run.check(*id));
    let (verify, demo) = (run.commands.verify.clone(), run.commands.demo.clone());
    let all = run.criteria();
    let due = |of_task: bool| -> Vec<String> {
        all.iter()
            .filter(|own| own.spec.task.is_some() == of_task)
            .flat_map(|own| own.due().to_vec())
            .collect()
    };
    Gate {
        fresh_checkout: pass.fresh,
        sandboxed: checks().any(|check| check.sandboxed),
        setup: pass.setup.clone(),
        criteria: run
            .goal_commands()
            .into_iter()
            .map(|(_, command)| command.clone())
            .chain(due(true))
            .collect(),
        validation: due(false),
        verify,
        demo,
        reports: run.commands.reports.clone(),
        fewest_passing: pass.min_passing,
        tolerated: pass.tolerated.clone(),
    }
}

fn goal(run: &Run) -> Option<GoalRow> {
    let (goal, standing) = (run.goal.as_ref()?, goal::standing(run)?);
    Some(GoalRow {
        spec: goal.spec.clone()?,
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
        None if state.left_out().is_some() => state.left_out().unwrap_or_default().into(),
        _ => run.task_status(state).to_string(),
    };
    let why = if state.task.optional { None } else { state.why_left_out() };
    let note = accepted.map(|accepted| text::line(&accepted.note, 600)).or(why).unwrap_or_default();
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
        () if criterion.is_held => "not run, as it is from an outsider's issue",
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
        text: criterion.spec.text.clone(),
        commands: commands.to_vec(),
        result: result.into(),
        not_run: explain_not_run(criterion),
    }
}

fn tests(run: &Run) -> Tests {
    let command = run.commands.verify.as_deref().unwrap_or_default();
    let latest = run
        .valid_pass()
        .and_then(|pass| pass.checks.first().copied())
        .or(run.last_accepted.get(command).map(|last_accepted| last_accepted.check));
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
        pass_on_base: run.new_tests.iter().flat_map(|new_tests| new_tests.pass_on_base.clone()).collect(),
    }
}
