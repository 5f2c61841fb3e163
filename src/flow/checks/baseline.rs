//! What a change is compared with: the results at the base, and those of the last accepted tree.

use std::path::Path;

use anyhow::Result;

use super::run::{Checked, check_commit, recall};
use crate::config::{Baseline, Settings, detect};
use crate::flow::context::RunContext;
use crate::gate::change::is_test_path;
use crate::gate::ratchet::evidence::obstacle;
use crate::gate::ratchet::{self, Facts, Measure, PassThreshold, Ruling, unusable_baseline};
use crate::gate::results::{TestStatus, failing_lines};
use crate::model::{Event, Problem, Purpose, Run, Step, ended, text};

/// What a person should know of a baseline that is not simply green.
fn warning(base: &Measure, baseline: Baseline) -> Option<String> {
    let failing: Vec<&String> = base.with(TestStatus::Failed).collect();
    if failing.is_empty() && !base.is_green() {
        let ended = ended(base.exit);
        return Some(format!(
            "the project has no tests yet, and the verify command {ended}; it has to pass by the last task"
        ));
    }
    if failing.is_empty() {
        let is_all_skipped = base.counts().passed == 0 && base.counts().skipped > 0;
        return is_all_skipped
            .then(|| "every test is skipped, and at least one must pass before delivery".into());
    }
    let names = text::list(&failing, 8, ", ");
    Some(match failing.iter().find_map(|name| obstacle(base, name)) {
        Some(why) => {
            format!("failing before any change: {names}\nthat must be mended before delivery, because {why}")
        }
        None if baseline == Baseline::Strict => {
            format!("failing before any change, and must pass before delivery: {names}")
        }
        None => format!("failing before any change, and tolerated: {names}"),
    })
}

pub async fn baseline(ctx: &RunContext, command: &str, base: &str) -> Result<Checked> {
    if let Some(known) = ctx.run().baseline(command, base).and_then(|check| recall(ctx, check.id)) {
        return Ok(known);
    }
    let checked = check_as_baseline(ctx, base, command).await?;
    ctx.record(Event::BaselineSet { check: checked.id, base: base.into() })?;
    Ok(checked)
}

/// Before any call: a suite that cannot run, or cannot say what fails, would make every verdict worthless.
pub async fn take_baselines(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    let (base, head, commands) = (run.base.commit.clone(), run.head.clone(), run.commands.clone());
    let has_work = run.has_step(Step::Plan) || run.open_tasks().next().is_some() || head != base;
    drop(run);
    for command in commands.verify.iter().chain(&commands.task_verify).filter(|_| has_work) {
        if ctx.run().last_accepted.contains_key(command) || ctx.run().baseline(command, &base).is_some() {
            continue;
        }
        let checked = check_as_baseline(ctx, &base, command).await?;
        if let Some(problem) = flaw(ctx, command, &base, &checked).await? {
            // A person may have mended it on the branch.
            if head == base {
                return Err(problem.into());
            }
            let now = check_as_baseline(ctx, &head, command).await?;
            if flaw(ctx, command, &head, &now).await?.is_some() {
                return Err(problem.into());
            }
        }
        let last_accepted = Event::LastAcceptedSet { command: command.clone(), check: Some(checked.id) };
        ctx.recorder.record_all((head == base).then_some(last_accepted))?;
        ctx.record(Event::BaselineSet { check: checked.id, base: base.clone() })?;
        if ctx.run().goal.is_none()
            && let Some(warning) = warning(&checked.measure, ctx.settings().baseline)
        {
            tracing::warn!("{warning}");
        }
    }
    Ok(())
}

/// A failure that names no test may be a passing one, such as a download, so it is run once more.
async fn check_as_baseline(ctx: &RunContext, commit: &str, command: &str) -> Result<Checked> {
    let first = check_commit(ctx, commit, command, Purpose::Baseline).await?;
    if first.measure.fails_unnamed() && !first.measure.reports_no_tests() {
        return check_commit(ctx, commit, command, Purpose::Baseline).await;
    }
    Ok(first)
}

/// Why no change could be judged against these results of `commit`, if that is so.
async fn flaw(ctx: &RunContext, command: &str, commit: &str, checked: &Checked) -> Result<Option<Problem>> {
    let run = ctx.run();
    let problem = |flaw: &str| {
        let lines = failing_lines(&checked.output);
        let message = format!("before any change, `{}` {flaw}:\n{lines}", text::line(command, 200));
        Problem::failed(message.trim_end().trim_end_matches(':'))
    };
    // The quicker command may well pick only the tests that a change touches.
    if checked.measure.reports_no_tests()
        && run.commands.verify.as_deref() == Some(command)
        && let Some(file) = detect::find_test_file(&run.worktree)
        && detect::has_tests(ctx.repo.paths(commit).await?.iter().map(String::as_str))
    {
        let problem = problem(&format!("runs no test, though the project has tests such as {file}"));
        return Ok(Some(problem.hint("set AUTOPILOT_VERIFY_CMD to a command that runs them")));
    }
    // A goal may be there to mend a broken build.
    if checked.measure.is_green() || run.goal.is_some() {
        return Ok(None);
    }
    // A missing script may be the plan's to write; a missing program is not.
    let lacks_program = checked.measure.exit == Some(127)
        && !command.contains('/')
        && crate::gate::scripts::run_by(command).is_empty();
    let has_tests = lacks_program || ctx.repo.has_path(commit, is_test_path).await?;
    let hint = "mend that, or set AUTOPILOT_VERIFY_CMD to a command that passes or names its failing tests \
                (and AUTOPILOT_SETUP_CMD or AUTOPILOT_SYMLINKS to what it needs)";
    Ok(unusable_baseline(&checked.measure, has_tests).map(|flaw| problem(&flaw).hint(hint)))
}

/// The results that a change on top of the head, merged with `base`, has to keep.
pub async fn last_accepted(ctx: &RunContext, command: &str, base: &str) -> Result<Checked> {
    let own = ctx.run().last_accepted.get(command).cloned();
    let known = own.and_then(|own| Some((recall(ctx, own.check)?, own)));
    let (head, own_base) = (ctx.run().head.clone(), ctx.run().base.commit.clone());
    let (mut last_accepted, mut measured_on, stale) = match known {
        Some((checked, own)) => (checked, own.base, own.stale),
        None => {
            let baseline = baseline(ctx, command, &own_base).await?;
            ctx.record(Event::LastAcceptedSet { command: command.into(), check: Some(baseline.id) })?;
            (baseline, own_base.clone(), head != own_base)
        }
    };
    if stale {
        // A person's changes set the standard, unless they broke something, which still has to be mended.
        let now = check_commit(ctx, &head, command, Purpose::Baseline).await?;
        let expected = rebased(ctx, &last_accepted.measure, command, &measured_on, &own_base).await?;
        let holds = matches!(
            ratchet::judge(&expected, &now.measure, Facts { declared: true, ..Facts::default() }),
            Ruling::Accepted { .. }
        );
        ctx.record(Event::LastAcceptedSet { command: command.into(), check: holds.then_some(now.id) })?;
        if holds {
            (last_accepted, measured_on) = (now, own_base);
        }
    }
    Ok(Checked {
        measure: rebased(ctx, &last_accepted.measure, command, &measured_on, base).await?,
        ..last_accepted
    })
}

async fn rebased(
    ctx: &RunContext,
    measure: &Measure,
    command: &str,
    from: &str,
    to: &str,
) -> Result<Measure> {
    if from == to {
        return Ok(measure.clone());
    }
    Ok(measure
        .merged(&baseline(ctx, command, from).await?.measure, &baseline(ctx, command, to).await?.measure))
}

pub fn threshold(run: &Run, settings: &Settings, baseline: &Checked) -> PassThreshold {
    PassThreshold::of(&baseline.measure, run.allowed_test_losses(), settings.baseline == Baseline::Strict)
}

/// For a run whose worktree is new, and holds the base.
pub fn can_be_verified(run: &Run) -> Result<()> {
    if run.commands.verify.is_some() {
        return Ok(());
    }
    // A goal's own check or guard is the user's word on what has to pass.
    let terms = run.goal.as_ref().map(|goal| &goal.asked.terms);
    if !terms.is_some_and(|terms| terms.check.is_some() || terms.guard.is_some()) {
        needs_no_verify_command(&run.worktree)?;
    }
    if run.idea().is_none() {
        tracing::warn!(
            "no verify command was found, so the result is unverified unless the work adds tests; \
             set AUTOPILOT_VERIFY_CMD to name one"
        );
    }
    Ok(())
}

/// Where there are tests, work that none of them has checked must not be delivered.
pub fn needs_no_verify_command(checkout: &Path) -> Result<()> {
    let Some(file) = detect::find_test_file(checkout) else { return Ok(()) };
    let message = format!(
        "the project has tests, such as {}, and no command was found that runs them",
        text::line(&file, 200)
    );
    Err(Problem::usage(message).hint("set AUTOPILOT_VERIFY_CMD to that command, for example with `autopilot set VERIFY_CMD 'make test'`").into())
}
