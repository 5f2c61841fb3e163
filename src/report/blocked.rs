//! Why the tasks that are left cannot go on, and what a person can do about it.

use std::path::PathBuf;

use super::progress;
use crate::agent::Agent;
use crate::model::{
    BLOCKED_LIMIT, Ending, Kind, Problem, Rejection, Run, Source, Subject, TaskState, TaskStatus, Verdict,
    text,
};
use crate::store::views;

pub fn problem(run: &Run) -> Problem {
    let (mut causes, mut remedies): (Vec<String>, Vec<String>) =
        run.blocked.iter().map(|subject| explain(run, subject)).unzip();
    remedies.dedup();
    let waiting = run.open_tasks().filter(|task| run.task_status(task) == TaskStatus::Open);
    let waiting: Vec<&String> = waiting.map(|state| &state.task.id).collect();
    if !waiting.is_empty() {
        let why = if run.blocked.len() < BLOCKED_LIMIT {
            "Waiting for that"
        } else {
            "Not tried, with so many blocked"
        };
        causes.push(format!("{why}: {}", text::list(&waiting, 20, ", ")));
    }
    Problem::new(Kind::Blocked, causes.join("\n"))
        .hint(format!("{}; the same command then grants more attempts", remedies.join("; ")))
}

/// The stop of a run that has nothing to deliver, because the plan blocks all that is left to do.
pub fn by_the_plan(run: &Run) -> Option<Problem> {
    let line = |state: &TaskState| Some(format!("task {}: {}", state.task.id, state.why_left_out()?));
    let lines: Vec<String> = run.unfinished_tasks().filter_map(line).collect();
    if lines.is_empty() || run.head != run.base.commit {
        return None;
    }
    let problem =
        Problem::new(Kind::Blocked, format!("no task can be done now\n{}", text::list(&lines, 20, "\n")));
    Some(problem.hint(format!("take the mark off in {}, and run the same command", plan_path(run).display())))
}

fn plan_path(run: &Run) -> PathBuf {
    match &run.source {
        Some(Source::Plan { path, .. }) => path.clone(),
        _ => views::folder(&run.worktree).join("plan.md"),
    }
}

/// The cause and the remedy.
fn explain(run: &Run, subject: &Subject) -> (String, String) {
    let (tries, what) = (run.tries(subject), progress::subject(run, subject));
    let (last, after) = (tries.last(), text::count(tries.len(), "attempt"));
    let plan = plan_path(run);
    let plan = plan.display();
    match last.and_then(|last| last.verdict.as_ref()) {
        Some(Verdict::Blocked { question }) => (
            format!("{what} needs a person. Its worker says: {question}"),
            format!("answer under the task in {plan}"),
        ),
        Some(Verdict::Rejected(Rejection { reason, output, .. })) => {
            let waiver = last.and_then(|last| progress::waiver(run, last));
            let allow = waiver.map(|command| format!("allow it with `{command}`, ")).unwrap_or_default();
            let cause = format!("{what} did not pass in {after}: {reason}\n{}", text::last_lines(output, 15));
            (cause.trim_end().into(), format!("{allow}clarify {plan} or mend the cause in the worktree"))
        }
        _ => {
            let reason = last.and_then(|last| last.failure()).unwrap_or_default();
            let ending = last.and_then(|last| Some(run.history(&last.key()).last()?.1.ending));
            let remedy = Agent::Command(String::new()).remedy(ending.unwrap_or(Ending::Crashed));
            (format!("{what} did not pass in {after}: {reason}"), format!("{remedy}, and its files are kept"))
        }
    }
}
