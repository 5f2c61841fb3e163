//! Prints the answers that several commands share.

use anyhow::Result;
use serde::Serialize;

use super::args::CommonArgs;
use crate::flow::Finish;
use crate::model::Problem;
use crate::process::secrets;
use crate::report::preview::Preview;
use crate::report::status;
use crate::report::terminal::{self, SummaryTo};
use crate::store::factory_shared::Membership;

/// Prints `json` if the user asked for JSON, and otherwise `text`.
pub fn answer(common: &CommonArgs, json: &impl Serialize, text: &str) -> Result<()> {
    if common.json {
        return terminal::answer_json(json);
    }
    terminal::answer(text);
    Ok(())
}

/// Prints the answer of `--dry-run`.
pub fn preview(preview: &Preview, common: &CommonArgs) -> Result<()> {
    if common.json {
        return terminal::answer_json(&preview.json());
    }
    terminal::answer_wrapped(&preview.text());
    Ok(())
}

/// Prints how a start has ended, and returns its exit code.
pub fn finish(finish: &Finish, common: &CommonArgs) -> Result<u8> {
    report_exit_to_factory(finish.failure.as_ref());
    let summary = status::summary(&finish.run, None);
    if common.json {
        terminal::summary(&summary, SummaryTo::LogAndStderr);
        terminal::answer_json(&status::json(&finish.run, None))?;
    } else if finish.exit_code != 0 {
        terminal::summary(&summary, SummaryTo::LogAndStderr);
    } else {
        terminal::summary(&summary, SummaryTo::LogOnly);
        match finish.run.goal.as_ref().and_then(|goal| goal.report.as_ref()) {
            Some(report) => terminal::answer_wrapped(&format!("{}\n\n{summary}", report.trim_end())),
            None => terminal::answer_wrapped(&summary),
        }
    }
    Ok(finish.exit_code)
}

/// If this process is a factory's worker, tells the factory how the process has ended.
pub fn report_exit_to_factory(problem: Option<&Problem>) {
    if let Some(member) = Membership::own() {
        let masked = problem
            .map(|problem| Problem { message: secrets::mask(&problem.message).into(), ..problem.clone() });
        member.write_exit(masked);
    }
}
