//! `04-implement`: attempts each open task until it is accepted or blocked.

use anyhow::Result;

use crate::agent::Agent;
use crate::config::Implement;
use crate::flow::driver::Driver;
use crate::model::{Ending, Kind, Phase, Problem, Rejection, Run, Source, Subject, Verdict, text};
use crate::report::progress;
use crate::store::views;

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
    let (last, after) = (tries.last(), text::count(tries.len(), "attempt"));
    let plan = match &run.source {
        Some(Source::Plan { path, .. }) => path.clone(),
        _ => views::folder(&run.worktree).join("plan.md"),
    };
    let (plan, again) = (plan.display(), "the same command then grants more attempts");
    let (message, hint) = match last.and_then(|last| last.verdict.as_ref()) {
        Some(Verdict::Blocked { question }) => (
            format!("{what} is blocked, and its worker says: {question}"),
            format!("answer that under the task in {plan}; {again}"),
        ),
        Some(Verdict::Rejected(Rejection { reason, output, .. })) => {
            let waiver = last
                .and_then(|last| progress::waiver(run, last))
                .map(|command| format!("allow it with `{command}`, "));
            let hint = format!(
                "{}clarify {plan} or mend the cause in the worktree; {again}",
                waiver.unwrap_or_default()
            );
            (format!("{what} is blocked after {after}: {reason}\n{}", text::last_lines(output, 15)), hint)
        }
        _ => {
            let reason = last.and_then(|last| last.failure()).unwrap_or_default();
            let ending =
                run.calls.last().and_then(|call| call.end.as_ref()).map_or(Ending::Crashed, |end| end.ending);
            let hint = format!(
                "{}; {again}, which go on from its files",
                Agent::Command(String::new()).remedy(ending)
            );
            (format!("{what} is blocked after {after}: {reason}"), hint)
        }
    };
    Problem::new(Kind::Blocked, message.trim_end()).hint(hint)
}
