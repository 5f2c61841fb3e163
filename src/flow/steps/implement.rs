//! `04-implement`: attempts each open task until it is accepted or blocked.

use anyhow::Result;

use crate::config::Implement;
use crate::flow::driver::Driver;
use crate::model::{Kind, Phase, Problem, Run, Subject, Verdict, text};
use crate::report::progress;

impl Driver {
    pub(in crate::flow) async fn implement(&self) -> Result<()> {
        self.pin_criteria()?;
        self.take_baselines().await?;
        loop {
            let at_once = if self.settings().implement == Implement::Whole { usize::MAX } else { 1 };
            let keys: Vec<String> =
                self.run().open_tasks().take(at_once).map(|task| task.key.clone()).collect();
            if keys.is_empty() {
                self.full_check().await?;
                return self.advance(Phase::ImplementDone);
            }
            let subject = Subject::Tasks { keys };
            if self.run().exhausted(&subject, self.settings().task_attempts.0) {
                return Err(blocked(&self.run(), &subject).into());
            }
            self.attempt(subject).await?;
        }
    }
}

fn blocked(run: &Run, subject: &Subject) -> Problem {
    let (tries, what) = (run.tries(subject), progress::subject(run, subject));
    let last = tries.last();
    let reason = last.and_then(|last| last.failure()).unwrap_or_default();
    let (message, hint) = match last.and_then(|last| last.verdict.as_ref()) {
        Some(Verdict::Blocked { .. }) => (
            format!("{what} is blocked, and its worker says: {reason}"),
            "answer that in the plan, and run the same command again",
        ),
        _ => (
            format!("{what} is blocked after {}: {reason}", text::count(tries.len(), "attempt")),
            "clarify the plan or mend the cause in the worktree; the same command then grants more attempts",
        ),
    };
    let waiver = last
        .and_then(|last| progress::waiver(run, last))
        .map(|command| format!("; or allow it with `{command}`"));
    Problem::new(Kind::Blocked, message).hint(format!("{hint}{}", waiver.unwrap_or_default()))
}
