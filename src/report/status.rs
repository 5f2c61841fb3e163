//! Where a run stands: for `status`, for `list`, and as the last words of a start.

use serde_json::{Value, json};

use super::{clock, goal, table};
use crate::model::follow::PrEnd;
use crate::model::goal::GoalVerdict;
use crate::model::{Action, Outcome, Run, Source, TaskState, text};
use crate::process::Identity;

const LISTED: usize = 40;

/// `driver` is the process that holds the run.
pub fn json(run: &Run, driver: Option<Identity>) -> Value {
    let task = |state: &TaskState| {
        let (status, attempts) = (run.task_status(state), run.attempts_at(state).count());
        json!({"id": state.task.id, "title": state.task.title, "status": status, "left_out": state.left_out(), "attempts": attempts, "question": run.blocked_by(state)})
    };
    let in_flight = driver.filter(|_| !run.is_between_steps()).map(|driver| {
        let calls = run.calls_in_flight().map(|call| json!({"role": call.start.role, "task": call.start.task, "started_at": call.started_at}));
        json!({"step": run.next(), "pid": driver.pid, "calls": calls.collect::<Vec<_>>(), "waiting": run.pause})
    });
    let (stop, delivery) = (run.stop.as_ref(), run.delivery.as_ref().filter(|_| run.next().is_none()));
    let mut all = json!({
        "ticket": run.name,
        "title": run.title(),
        "phase": run.phase,
        "next": run.next(),
        "outcome": run.outcome(driver.is_some()),
        "reason": stop.and_then(|stop| stop.reason.as_ref()),
        "hint": stop.and_then(|stop| stop.hint.as_ref()),
        "in_flight": in_flight,
        "total_cost_usd": run.spend().known_usd,
        "calls_of_unknown_cost": run.spend().unknown_calls,
        "calls_of_estimated_cost": run.spend().estimated_calls,
        "worktree": run.worktree,
        "branch": run.branch,
        "action": delivery.map(|delivery| delivery.action),
        "pr_url": run.delivery.as_ref().and_then(|delivery| delivery.url.as_ref()),
        "pr_end": run.following.end,
        "tasks": run.tasks.iter().map(task).collect::<Vec<_>>(),
    });
    if let Some(goal) = &run.goal {
        // Whole numbers are written as such.
        let number = |value: f64| {
            if value.fract() == 0.0 && value.abs() < 1e15 { json!(value as i64) } else { json!(value) }
        };
        all["verdict"] = json!(run.goal_verdict());
        all["cycles"] = json!(goal.cycles.len());
        all["history"] = goal.history().into_iter().map(|value| value.map(number)).collect();
        all["archetype"] = json!(goal.spec.as_ref().map(|spec| spec.archetype));
        all["report"] = json!(report_file(run));
    }
    all
}

fn report_file(run: &Run) -> Option<std::path::PathBuf> {
    Some(run.worktree.join(".autopilot/goal-report.md")).filter(|file| run.goal.is_some() && file.exists())
}

pub fn text(run: &Run, driver: Option<Identity>) -> String {
    let first = run.tasks.iter().position(|task| !task.is_done()).unwrap_or(0).saturating_sub(LISTED / 2);
    let rows = run.tasks.iter().skip(first).take(LISTED).map(|state| {
        let attempts = run.attempts_at(state).count();
        let attempts = if attempts > 1 { format!("({attempts} attempts)") } else { String::new() };
        let status = state.left_out().map_or_else(|| run.task_status(state).to_string(), String::from);
        // A run that has stopped says why in its summary.
        let why = run
            .blocked_by(state)
            .filter(|_| run.stop.as_ref().is_none_or(|stop| stop.outcome != Outcome::Blocked));
        let why = why.map(|why| format!(": {}", text::line(why, 300))).unwrap_or_default();
        [status, state.task.id.clone(), format!("{}{why} {attempts}", text::line(&state.task.title, 100))]
    });
    format!("{}\n{}\n{}", run.title(), table::aligned(rows), summary(run, driver))
}

/// The outcome, the facts that go with it, and what to type next.
pub fn summary(run: &Run, driver: Option<Identity>) -> String {
    let outcome = run.outcome(driver.is_some());
    let done = run.tasks.iter().filter(|task| task.is_done()).count();
    let delivery = run.delivery.as_ref();
    let facts = [
        ("Pull request", delivery.and_then(|delivery| delivery.url.clone())),
        ("Goal", goal_line(run)),
        ("Report", report_file(run).map(|file| file.display().to_string())),
        ("Tasks", (!run.tasks.is_empty()).then(|| format!("{done} of {} done", run.tasks.len()))),
        (
            "Look at",
            Some(super::receipt::concerns(run).join("; ")).filter(|all| {
                !all.is_empty() && run.next().is_none() && (run.goal.is_none() || run.head != run.base.commit)
            }),
        ),
        ("Cost", Some(run.spend().in_full())),
        ("Worktree", run.worktree.is_dir().then(|| run.worktree.display().to_string())),
        ("To do", run.stop.as_ref().and_then(|stop| stop.hint.clone())),
        ("Next", Some(next_command(run, outcome))),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    let headline = headline(run, outcome);
    // A test's output would run into the table.
    let gap = if headline.contains('\n') { "\n" } else { "" };
    format!("{headline}\n{gap}{}", table::aligned(rows))
}

fn goal_line(run: &Run) -> Option<String> {
    let spark = goal::sparkline(&run.goal.as_ref()?.history());
    let parts = [
        run.goal_verdict().map(|verdict| verdict.to_string()),
        goal::standing(run).map(|line| format!("{line} {spark}")),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(": ")).filter(|line| !line.is_empty())
}

pub fn headline(run: &Run, outcome: Outcome) -> String {
    let reason = run.stop.as_ref().and_then(|stop| stop.reason.as_deref());
    let step = run.next().map(|step| step.to_string()).unwrap_or_default();
    match (outcome, run.delivery.as_ref().map(|delivery| delivery.action)) {
        (Outcome::Delivered, Some(Action::Merge)) => {
            format!("Delivered: {} is merged into {}", run.branch, run.base.branch)
        }
        (Outcome::Delivered, Some(Action::Pr)) => match run.following.end {
            None => format!("Delivered: {} has a pull request", run.branch),
            Some(PrEnd::Merged { .. }) => {
                format!("Merged: the pull request of {} is in {}", run.branch, run.base.branch)
            }
            Some(PrEnd::Closed) => format!("Closed: the pull request of {} was not merged", run.branch),
        },
        (Outcome::Delivered, _) => format!("Delivered: {} is pushed", run.branch),
        (Outcome::Held, _) if run.goal.is_some() && run.head == run.base.commit => match run.goal_move() {
            Some(_) => "The goal is met already, so nothing was changed".into(),
            None => "Reported; nothing was changed".into(),
        },
        (Outcome::Held, _) => {
            format!("Held: {}", reason.unwrap_or(&format!("{} is ready, and not pushed", run.branch)))
        }
        (Outcome::Running, _) => {
            let calls = run.calls_in_flight().map(|call| {
                let since = jiff::Timestamp::now().duration_since(call.started_at).as_secs_f64();
                let task =
                    call.start.task.as_ref().map(|task| format!(" at task {task}")).unwrap_or_default();
                format!(", {}{task} for {}", call.start.role, clock::span(since))
            });
            format!("Running: {step}{}", calls.collect::<String>())
        }
        (Outcome::Waiting, _) => match &run.pause {
            Some(pause) => {
                let until = pause.until.map(|until| format!(", until {}", clock::local(until)));
                format!("Waiting: {}{}", pause.reason, until.unwrap_or_default())
            }
            None => format!("Waiting: {}", reason.unwrap_or_default()),
        },
        (Outcome::Interrupted, _) => format!("Interrupted in {step}; nothing is lost"),
        (Outcome::NotDelivered, _) => format!("Not delivered: {}", reason.unwrap_or_default()),
        (Outcome::Blocked, _) => format!("Blocked: {}", reason.unwrap_or_default()),
        (Outcome::Budget, _) => format!("Stopped at a limit: {}", reason.unwrap_or_default()),
        (Outcome::Error, _) => format!("Error: {}", reason.unwrap_or_default()),
    }
}

/// A command that works from anywhere in the repository.
pub fn next_command(run: &Run, outcome: Outcome) -> String {
    let name = format!("--name {}", run.name);
    let has_checkpoint = run.ahead(None).iter().any(|step| step.is_checkpoint());
    match outcome {
        Outcome::Running => format!("autopilot logs -f {name}"),
        Outcome::Waiting if run.stop.is_none() => format!("autopilot logs -f {name}"),
        _ if run.idea().is_some() && run.has_waiting_draft() => format!("autopilot plan accept {name}"),
        Outcome::Waiting if run.idea().is_some() && run.attempts.is_empty() => {
            format!("autopilot start {name}")
        }
        Outcome::Delivered if run.following.end.is_some() => format!("autopilot clean {name}"),
        _ if run.following.round.is_some() => format!("autopilot follow {name}"),
        Outcome::Delivered => format!("autopilot handover {name}"),
        Outcome::Held if run.head == run.base.commit => match goal::first_plan(run) {
            Some(plan) => format!(
                "autopilot {}",
                shell_words::quote(&run.worktree.join(".autopilot").join(plan).to_string_lossy())
            ),
            None => format!("autopilot clean {name}"),
        },
        Outcome::Held => format!("autopilot {name} --action {}", run.nearest_action()),
        _ => {
            let is_full = has_checkpoint && run.start.as_ref().is_some_and(|start| !start.interactive);
            let full = if is_full { " --full" } else { "" };
            match run.goal.as_ref().filter(|_| run.goal_verdict() == Some(GoalVerdict::Ceiling)) {
                Some(goal) => format!("autopilot goal {name}{full} --max-cycles {}", goal.cycles.len() * 2),
                None => format!("autopilot {name}{full}"),
            }
        }
    }
}

pub fn list(runs: &[(Run, Option<Identity>)]) -> String {
    let header = ["RUN", "OUTCOME", "NEXT", "TASKS", "COST", "UPDATED", "FROM"].map(String::from);
    let rows = runs.iter().map(|(run, driver)| {
        let source = match &run.source {
            Some(Source::Plan { key, .. }) => key.display().to_string(),
            Some(Source::Ticket(ticket)) => ticket.identifier.clone(),
            Some(Source::Goal { .. }) => "a goal".into(),
            Some(Source::Idea { .. }) => "an idea".into(),
            None => String::new(),
        };
        let spend = run.spend();
        [
            run.name.clone(),
            run.outcome(driver.is_some()).to_string(),
            run.next().map_or("-".into(), |step| step.to_string()),
            format!("{}/{}", run.tasks.iter().filter(|task| task.is_done()).count(), run.tasks.len()),
            spend.short(),
            clock::local(run.updated_at),
            source,
        ]
    });
    table::for_answer([header].into_iter().chain(rows))
}
