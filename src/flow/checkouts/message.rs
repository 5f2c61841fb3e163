//! The messages of a run's commits.

use crate::config::Settings;
use crate::flow::context::{RunContext, privacy};
use crate::model::{Attempt, Fixing, Rule, Run, Subject, text};
use crate::process::secrets::Published;
use crate::report::inert;

pub fn message_for(ctx: &RunContext, attempt: &Attempt) -> Published {
    let run = ctx.run();
    match &attempt.subject {
        Subject::Tasks { keys } if privacy::hides_ticket(ctx) => {
            let title = run.ticket_title();
            match run.tasks.iter().position(|state| keys[..] == [state.key.as_str()]) {
                Some(index) => {
                    let number = (index + 1).to_string();
                    commit_message(&ctx.run(), &ctx.settings(), &number, &format!("{title} (task {number})"))
                }
                None => commit_message(&ctx.run(), &ctx.settings(), "all", &title),
            }
        }
        Subject::Tasks { keys } => match &run.tasks_of(keys).collect::<Vec<_>>()[..] {
            [only] if run.plan.rule == Rule::Prd && ctx.settings().commit_format.is_none() => {
                let subject = format!("feat: {} - {}", only.task.id, only.task.title);
                Published::new(&inert::commit_message(&subject, ""))
            }
            [only] => commit_message(&ctx.run(), &ctx.settings(), &only.task.id, &only.task.title),
            _ => commit_message(&ctx.run(), &ctx.settings(), "all", &run.title()),
        },
        Subject::Findings { by: Fixing::Visual, .. } => {
            commit_message(&ctx.run(), &ctx.settings(), "visual", "Fix what the browser showed")
        }
        Subject::Findings { by: Fixing::Pr, .. } => commit_message(
            &ctx.run(),
            &ctx.settings(),
            &format!("pr-{}", run.following.rounds),
            "Answer the pull request's checks and comments",
        ),
        Subject::Findings { cycle, .. } => {
            commit_message(&ctx.run(), &ctx.settings(), &format!("review-{cycle}"), "Fix review findings")
        }
        Subject::Cycle { .. } => {
            let n = run.goal.as_ref().map_or(0, |goal| goal.cycles.len()) + 1;
            commit_message(
                &ctx.run(),
                &ctx.settings(),
                &format!("cycle-{n}"),
                &format!("{} (cycle {n})", text::line(&run.title(), 60)),
            )
        }
        Subject::Conflict { .. } => merge_message(&ctx.run()),
        Subject::FinalGate { .. } => {
            commit_message(&ctx.run(), &ctx.settings(), "gate", "Make the finished work pass its checks")
        }
    }
}

pub fn commit_message(run: &Run, settings: &Settings, id: &str, title: &str) -> Published {
    let title = text::line(Published::new(title).as_str(), 200);
    let message = match &settings.commit_format {
        // The user's own format may close the run's issue on purpose.
        Some(format) => inert::commit_message(&format.fill(id, &title, run.identifier()), run.identifier()),
        None => inert::commit_message(&title, ""),
    };
    Published::new(&message)
}

/// Git's own form, which commit linters know to let through.
pub fn merge_message(run: &Run) -> Published {
    Published::new(&format!("Merge branch '{}' into {}", run.base.branch, run.branch))
}
