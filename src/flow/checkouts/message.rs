//! Words the messages of a run's commits.

use crate::config::Settings;
use crate::flow::context::{RunContext, privacy};
use crate::model::{Attempt, Fixing, Rule, Run, Subject, text};
use crate::process::secrets::Published;
use crate::report::inert;

/// Where the title of a task's commit comes from.
#[derive(Clone, Copy, Debug)]
enum TitleSource {
    Task,
    /// A task's title may quote a ticket that the repository's readers must not see.
    Ticket,
}

/// Returns the message of the commit that holds the attempt's work.
pub fn message_for(ctx: &RunContext, attempt: &Attempt) -> Published {
    let source = if privacy::hides_ticket(ctx) { TitleSource::Ticket } else { TitleSource::Task };
    message_for_subject(&ctx.run(), &ctx.settings(), &attempt.subject, source)
}

fn message_for_subject(run: &Run, settings: &Settings, subject: &Subject, source: TitleSource) -> Published {
    let message = |id: &str, title: &str| commit_message(run, settings, id, title);
    match subject {
        Subject::Tasks { keys } => match source {
            TitleSource::Task => message_from_task(run, settings, keys),
            TitleSource::Ticket => message_from_ticket(run, settings, keys),
        },
        Subject::Findings { by: Fixing::Visual, .. } => message("visual", "Fix what the browser showed"),
        Subject::Findings { by: Fixing::Pr, .. } => {
            message(&format!("pr-{}", run.following.rounds), "Answer the pull request's checks and comments")
        }
        Subject::Findings { cycle, .. } => message(&format!("review-{cycle}"), "Fix review findings"),
        Subject::Cycle { .. } => {
            let cycle = run.goal.as_ref().map_or(0, |goal| goal.cycles.len()) + 1;
            let goal = text::line(&run.title(), 60);
            message(&format!("cycle-{cycle}"), &format!("{goal} (cycle {cycle})"))
        }
        Subject::Conflict { .. } => merge_message(run),
        Subject::FinalGate { .. } => message("gate", "Make the finished work pass its checks"),
    }
}

fn message_from_task(run: &Run, settings: &Settings, keys: &[String]) -> Published {
    let tasks: Vec<_> = run.tasks_of(keys).map(|state| &state.task).collect();
    let [task] = tasks[..] else {
        return commit_message(run, settings, "all", &run.title());
    };
    if run.plan.rule == Rule::Prd && settings.commit_format.is_none() {
        let subject = format!("feat: {} - {}", task.id, task.title);
        return Published::new(&inert::commit_message(&subject, ""));
    }
    commit_message(run, settings, &task.id, &task.title)
}

fn message_from_ticket(run: &Run, settings: &Settings, keys: &[String]) -> Published {
    let title = run.ticket_title();
    if let [key] = keys
        && let Some(index) = run.tasks.iter().position(|state| state.key == *key)
    {
        let number = (index + 1).to_string();
        return commit_message(run, settings, &number, &format!("{title} (task {number})"));
    }
    commit_message(run, settings, "all", &title)
}

/// Returns `title` as a commit message, in the user's format if there is one. Secrets are masked, and a phrase such
/// as "fixes #12" is changed so that it closes no issue.
pub fn commit_message(run: &Run, settings: &Settings, id: &str, title: &str) -> Published {
    let title = text::line(Published::new(title).as_str(), 200);
    let message = match &settings.commit_format {
        // The user's own format may close the run's issue on purpose.
        Some(format) => inert::commit_message(&format.fill(id, &title, run.identifier()), run.identifier()),
        None => inert::commit_message(&title, ""),
    };
    Published::new(&message)
}

/// Returns the message for a merge of the base. It has git's own form, which commit linters let through.
pub fn merge_message(run: &Run) -> Published {
    Published::new(&format!("Merge branch '{}' into {}", run.base.branch, run.branch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Base, CommitId, Rejection, Task, TaskState, TreeId};

    fn run() -> Run {
        let state = |id: &str, title: &str| TaskState {
            key: id.to_lowercase(),
            task: Task { id: id.into(), title: title.into(), ..Task::default() },
            ..TaskState::default()
        };
        Run {
            name: "shop".into(),
            branch: "work".into(),
            base: Base { branch: "main".into(), commit: CommitId::fake("abc") },
            tasks: vec![state("A", "Add a cart"), state("B", "Add a till")],
            ..Run::default()
        }
    }

    fn with_format(format: &str) -> Settings {
        Settings::parse([("COMMIT_FORMAT".into(), format.into())].into()).unwrap()
    }

    fn tasks(keys: &[&str]) -> Subject {
        Subject::Tasks { keys: keys.iter().map(|key| key.to_string()).collect() }
    }

    #[test]
    fn each_subject_has_its_id_and_title() {
        let findings = |by| Subject::Findings { cycle: 2, by };
        let conflict =
            Subject::Conflict { base: CommitId::default(), tree: TreeId::default(), paths: Vec::new() };
        let final_gate = Subject::FinalGate { failure: Rejection::default(), early: false };
        let cases = [
            (tasks(&["b"]), TitleSource::Task, "B: Add a till"),
            (tasks(&["a", "b"]), TitleSource::Task, "all: shop"),
            (tasks(&["b"]), TitleSource::Ticket, "2: shop (task 2)"),
            (tasks(&["a", "b"]), TitleSource::Ticket, "all: shop"),
            (findings(Fixing::Fixer), TitleSource::Task, "review-2: Fix review findings"),
            (findings(Fixing::Visual), TitleSource::Task, "visual: Fix what the browser showed"),
            (findings(Fixing::Pr), TitleSource::Task, "pr-0: Answer the pull request's checks and comments"),
            (conflict, TitleSource::Task, "Merge branch 'main' into work"),
            (final_gate, TitleSource::Task, "gate: Make the finished work pass its checks"),
        ];
        for (subject, source, expected) in cases {
            let message = message_for_subject(&run(), &with_format("{id}: {title}"), &subject, source);
            assert_eq!(message.as_str(), expected, "{subject:?} {source:?}");
        }
    }

    #[test]
    fn a_story_of_a_prd_is_a_feature_unless_the_user_has_a_format() {
        let mut run = run();
        run.plan.rule = Rule::Prd;
        for (format, expected) in [("", "feat: A - Add a cart"), ("{title} [{id}]", "Add a cart [A]")] {
            let message = message_for_subject(&run, &with_format(format), &tasks(&["a"]), TitleSource::Task);
            assert_eq!(message.as_str(), expected);
        }
    }

    #[test]
    fn a_message_closes_only_the_issue_that_the_format_names() {
        let run = Run { name: "#7".into(), ..Run::default() };
        let cases = [
            ("", "Add a cart", "Add a cart"),
            ("", "Fixes #7", "Fixes #\u{2060}7"),
            ("{title}, closes {ticket}", "Fix #8", "Fix #\u{2060}8, closes #7"),
        ];
        for (format, title, expected) in cases {
            assert_eq!(commit_message(&run, &with_format(format), "1", title).as_str(), expected);
        }
    }
}
