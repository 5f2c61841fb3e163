//! Explains why the tasks that are left cannot go on, and what a person can do about that.

use std::path::PathBuf;

use super::{
    BLOCKED_LIMIT, Ending, Kind, Problem, Rejection, Run, Source, Subject, TaskStatus, Verdict, text,
};

/// Why one subject is blocked, and what would unblock it.
struct Explanation {
    cause: String,
    remedy: String,
}

impl Run {
    /// Returns the problem of a run whose open tasks are all blocked, or wait for a blocked task.
    /// `call_remedy` says what a person can do about an agent's call that ended badly.
    pub fn blocked_problem(&self, call_remedy: impl Fn(Ending) -> &'static str) -> Problem {
        let mut causes = Vec::new();
        let mut remedies = Vec::new();
        for subject in &self.blocked {
            let explanation = self.explain_block(subject, &call_remedy);
            causes.push(explanation.cause);
            remedies.push(explanation.remedy);
        }
        remedies.dedup();
        let not_tried = self.open_tasks().filter(|state| self.task_status(state) == TaskStatus::Open);
        let not_tried: Vec<&String> = not_tried.map(|state| &state.task.id).collect();
        if !not_tried.is_empty() {
            let label = if self.blocked.len() < BLOCKED_LIMIT {
                "Tasks that wait for a blocked task"
            } else {
                "Not tried, because too many tasks are blocked"
            };
            causes.push(format!("{label}: {}", text::list(&not_tried, 20, ", ")));
        }
        let has_failure = self.blocked.iter().any(|subject| self.waiting_question(subject).is_none());
        let effect = if has_failure { ", which allows more attempts" } else { "" };
        Problem::new(Kind::Blocked, causes.join("\n"))
            .hint(format!("{}. Then run the same command{effect}", remedies.join("; ")))
    }

    /// Returns the problem of a run that has changed nothing, because the plan rules out all that is left.
    pub fn blocked_by_plan_problem(&self) -> Option<Problem> {
        let mut lines = Vec::new();
        for state in self.unfinished_tasks() {
            if let Some(why) = state.why_left_out() {
                lines.push(format!("task {}: {why}", state.task.id));
            }
        }
        if lines.is_empty() || self.head != self.base.commit {
            return None;
        }
        let message = format!("no task can be done now\n{}", text::list(&lines, 20, "\n"));
        let hint =
            format!("remove the task's mark in {}, and run the same command", self.plan_to_edit().display());
        Some(Problem::new(Kind::Blocked, message).hint(hint))
    }

    fn explain_block(&self, subject: &Subject, call_remedy: &impl Fn(Ending) -> &'static str) -> Explanation {
        let tries = self.tries(subject);
        let last = tries.last();
        let what = self.describe(subject);
        let failed = format!("{what} did not pass in {}", text::count(tries.len(), "attempt"));
        let plan = self.plan_to_edit().display().to_string();
        if let Some(asked) = self.waiting_question(subject) {
            let cause = format!("{what} needs a person. Its worker says: {}", asked.question);
            let mut remedy = String::from("answer with `autopilot tell`");
            // A revision is in no plan file.
            if self.revision_number(subject.keys()).is_none() {
                remedy += &format!(", or under the task in {plan}");
            }
            return Explanation { cause, remedy };
        }
        match last.and_then(|last| last.verdict.as_ref()) {
            Some(Verdict::Rejected(rejection)) => {
                let cause =
                    format!("{failed}: {}\n{}", rejection.reason, text::last_lines(&rejection.output, 15));
                let mut remedy = format!("clarify the task in {plan}, or fix the cause in the worktree");
                if self.revision_number(subject.keys()).is_some() {
                    remedy = format!(
                        "replace the revision with `autopilot revise --name {} TEXT`, or fix the cause in the worktree",
                        self.name
                    );
                }
                if let Some(command) = self.waive_command(rejection) {
                    remedy = format!("allow it with `{command}`, {remedy}");
                }
                Explanation { cause: cause.trim_end().into(), remedy }
            }
            _ => {
                let reason = last.and_then(|last| last.failure()).unwrap_or_default();
                let ending =
                    last.and_then(|last| self.history(&last.key()).last().map(|(_, end)| end.ending));
                let remedy = call_remedy(ending.unwrap_or(Ending::Crashed));
                Explanation {
                    cause: format!("{failed}: {reason}"),
                    remedy: format!("{remedy} (its files are kept)"),
                }
            }
        }
    }

    /// Returns the user's plan file, or the run's own copy if the plan was written by an agent.
    fn plan_to_edit(&self) -> PathBuf {
        match &self.source {
            Some(Source::Plan { path, .. }) => path.clone(),
            _ => self.worktree.join(".autopilot/plan.md"),
        }
    }

    /// Returns the command that waives the first rule that the rejected attempt broke, if it can be waived.
    pub fn waive_command(&self, rejection: &Rejection) -> Option<String> {
        let id = shell_words::quote(rejection.waivable.first()?);
        Some(format!("autopilot waive {id} REASON --name {}", self.name))
    }

    /// Says what an attempt at `subject` is for, in words that can start a sentence.
    pub fn describe(&self, subject: &Subject) -> String {
        match subject {
            Subject::Tasks { keys } => self.describe_tasks(keys),
            Subject::Cycle { approach } => {
                let finished = self.goal.as_ref().map_or(0, |goal| goal.cycles.len());
                format!("cycle {} ({approach})", finished + 1)
            }
            Subject::Findings { .. } => "fixing the open findings".into(),
            Subject::Conflict { paths, .. } => {
                format!("resolving conflicts in {}", text::count(paths.len(), "file"))
            }
            Subject::FinalGate { .. } | Subject::Branch => "fixing what failed".into(),
        }
    }

    fn describe_tasks(&self, keys: &[String]) -> String {
        let index = match keys {
            [only] => self.tasks.iter().position(|state| state.key == *only),
            _ => None,
        };
        let Some(index) = index else { return format!("the plan ({})", text::count(keys.len(), "task")) };
        let task = &self.tasks[index].task;
        let title = text::line(&task.title, 80);
        // "Task 2 of 5" makes sense only where the id is the task's position.
        if task.id == (index + 1).to_string() {
            format!("task {} of {} ({title})", task.id, self.tasks.len())
        } else {
            format!("task {} ({title})", task.id)
        }
    }
}
