//! What a run that was started from a person's branch does in place of tasks: it has fixers mend what the gate refuses.

use anyhow::Result;

use crate::flow::agents::Agents;
use crate::flow::context::{self, RunContext};
use crate::flow::{attempt, judge};
use crate::gate::results::failing_lines;
use crate::model::branch::BranchVerdict;
use crate::model::{Kind, Problem, Subject};

/// Returns once the person's branch has passed the gate, together with the fixers' changes. Other runs have no such
/// branch, and return at once.
pub async fn mend_branch(ctx: &RunContext, agents: &Agents) -> Result<()> {
    while ctx.run().source_branch().is_some() && !ctx.run().has_branch_passed() {
        context::may_go_on(ctx)?;
        judge::judge_branch(ctx).await?;
        let verdict = ctx.run().branch_verdict.clone().unwrap_or_default();
        while !verdict.failures.is_empty() && ctx.run().head == verdict.commit {
            let is_exhausted = ctx.run().exhausted(&Subject::Branch, ctx.settings().task_attempts.0);
            if is_exhausted || !verdict.is_for_a_fixer() {
                return Err(not_mended(&verdict).into());
            }
            attempt::attempt(ctx, agents, Subject::Branch).await?;
        }
    }
    Ok(())
}

fn not_mended(verdict: &BranchVerdict) -> Problem {
    let rejection = verdict.rejection();
    let message =
        format!("the branch fails the gate: {}\n{}", rejection.reason, failing_lines(&rejection.output));
    let mut hint = String::from("mend it in the run's worktree and commit that");
    if verdict.is_for_a_fixer() {
        hint += ", or run the same command again for more fixer attempts";
    }
    if let Some(id) = rejection.waivable.first() {
        hint += &format!("; if it is meant, add `--waive {}` to `check --fix`", shell_words::quote(id));
    }
    Problem::new(Kind::NotDelivered, message.trim_end()).hint(hint)
}
