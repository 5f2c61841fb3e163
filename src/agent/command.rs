//! The adapter for the user's own command, which is any shell command that reads a prompt on stdin.

use anyhow::Result;

use super::adapter::{JobInputs, Program};
use super::request::CallRequest;
use super::stream;
use crate::process::Job;

pub(super) static PROGRAM: Program = Program {
    how_to_install: "correct the agent's command, which runs in the worktree and so needs full paths to untracked files",
    may_print_plain_text: true,
    // The command is told its budget, and is trusted to keep to it.
    is_ended_at_budget: false,
    // The command may run Claude Code or Codex, so their keys count as its own.
    api_keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY"],
    ..Program::new("command", job, stream::read)
};

fn job(request: &CallRequest<'_>, inputs: &JobInputs<'_>) -> Result<Job> {
    let job = Job::shell(inputs.command).env("AUTOPILOT_CALL_BUDGET_USD", request.budget_usd.to_string());
    Ok(job.stdin(request.prompt))
}
