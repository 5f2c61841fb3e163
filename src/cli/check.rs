//! `autopilot check`: judges the branch that is checked out.

use anyhow::Result;

use super::args::{CheckArgs, CommonArgs};
use super::{detach, output, project, run};
use crate::flow::{self, Branch, CheckMode, Found, Options};
use crate::model::{Kind, Problem, branch, text};
use crate::process::interrupt;
use crate::report::receipt::{CheckAnswer, CheckVerdict};
use crate::report::{status, terminal};

pub async fn check(args: CheckArgs, common: &CommonArgs) -> Result<u8> {
    if let Some(word) = &args.run.input {
        let word = text::line(word, 100);
        let hint = format!("run `git switch {word}` first, or compare with it by `--base {word}`");
        return Err(Problem::usage("check judges the branch that is checked out").hint(hint).into());
    }
    let mode = match (args.fix, args.review) {
        (true, _) => CheckMode::Fix,
        (false, true) => CheckMode::Review,
        (false, false) => CheckMode::Gate,
    };
    if mode != CheckMode::Fix && common.name.is_some() {
        let problem = Problem::usage("without --fix, check makes no run that could have a name");
        return Err(problem.hint("leave out --name").into());
    }
    if mode == CheckMode::Fix && !args.waive.is_empty() {
        flow::only_a_person("waive")?;
    }
    let waivers = args.waive.iter().map(|id| branch::waiver(id)).collect::<Result<_, _>>()?;
    let options = Options { waivers, dry_run: args.run.dry_run, ..run::options(&args.run, common) };

    let repo = project::repo().await?;
    let branch = match flow::find_branch(repo, options.base.as_deref(), mode, args.trust).await? {
        Found::Change(branch) => *branch,
        Found::NoChange(base) => {
            let answer = CheckAnswer::of_no_change(base);
            output::answer(common, &answer, &answer.markdown())?;
            return Ok(0);
        }
    };
    for warning in branch.settings.warnings() {
        tracing::warn!("{warning}");
    }
    interrupt::listen()?;
    if mode == CheckMode::Fix {
        return fix(branch, options, common).await;
    }
    let answer = CheckAnswer::of(flow::check_branch(branch, mode, options).await?);
    output::answer(common, &answer, &answer.markdown())?;
    Ok(if answer.verdict == CheckVerdict::Passed { 0 } else { Kind::Refused.exit_code() })
}

async fn fix(branch: Branch, options: Options, common: &CommonArgs) -> Result<u8> {
    let is_dry_run = options.dry_run;
    let request = branch.into_request(options).await?;
    if is_dry_run {
        output::preview(&flow::preview(&request).await?, common)?;
        return Ok(0);
    }
    let finish = flow::drive(request, detach::report_started).await?;
    if !common.json {
        return output::finish(&finish, common);
    }
    let has_passed = finish.exit_code == 0 && finish.run.has_branch_passed();
    let mut json = serde_json::to_value(status::json(&finish.run, None))?;
    json["verdict"] = serde_json::to_value(CheckVerdict::of(has_passed))?;
    terminal::summary(&status::summary(&finish.run, None), terminal::SummaryTo::LogAndStderr);
    terminal::answer_json(&json)?;
    Ok(finish.exit_code)
}
