//! What a change is compared with: the results at the base, and those of the last accepted tree.

use std::path::Path;

use anyhow::Result;

use super::rerun;
use super::run::{Checked, check_commit, recall};
use super::shared_baseline;
use crate::config::{Baseline, Settings, detect};
use crate::flow::context::RunContext;
use crate::gate::change::{is_manifest, is_test_path};
use crate::gate::ratchet::evidence::why_not_tolerable;
use crate::gate::ratchet::{self, AttemptFacts, PassThreshold, RatchetVerdict, TestRun, unusable_baseline};
use crate::gate::results::{TestStatus, failing_lines};
use crate::model::{CommitId, Event, Problem, Purpose, Run, Step, ended, text};

/// The exit code with which a shell reports a command that it cannot find.
const COMMAND_NOT_FOUND: i32 = 127;

/// A new project gets these from the manifest that its plan writes, so they may be missing at the base.
const RUNNERS_FROM_MANIFESTS: [&str; 4] = ["pytest", "jest", "vitest", "mocha"];

/// Runs each verify command on the base, and records the results that changes are compared with.
///
/// Call it before any agent is paid. It fails if a suite cannot run or cannot say which tests fail, because no change
/// could then be judged.
pub async fn take_baselines(ctx: &RunContext) -> Result<()> {
    if !has_work(&ctx.run()) {
        return Ok(());
    }
    let base = ctx.run().base.commit.clone();
    let head = ctx.run().head.clone();
    let commands = ctx.run().commands.clone();
    for command in commands.verify.iter().chain(&commands.task_verify) {
        let is_taken =
            ctx.run().last_accepted.contains_key(command) || ctx.run().baseline(command, &base).is_some();
        if !is_taken {
            take_baseline(ctx, command, &base, &head).await?;
        }
    }
    Ok(())
}

/// Returns the results of `command` on the commit `base`. Runs the command if none are stored.
pub async fn baseline(ctx: &RunContext, command: &str, base: &CommitId) -> Result<Checked> {
    if let Some(known) = ctx.run().baseline(command, base).and_then(|check| recall(ctx, check.id)) {
        return Ok(known);
    }
    let checked = check_as_baseline(ctx, base, command).await?;
    ctx.record(Event::BaselineSet { check: checked.id, base: base.clone() })?;
    Ok(checked)
}

/// Returns the results that the next change has to keep. That change builds on the head, merged with `base`.
pub async fn last_accepted(ctx: &RunContext, command: &str, base: &CommitId) -> Result<Checked> {
    let head = ctx.run().head.clone();
    let run_base = ctx.run().base.commit.clone();
    let mut accepted = match recall_accepted(ctx, command) {
        Some(accepted) => accepted,
        None => {
            let checked = baseline(ctx, command, &run_base).await?;
            ctx.record(Event::LastAcceptedSet { command: command.into(), check: Some(checked.id) })?;
            Accepted { checked, base: run_base.clone(), is_stale: head != run_base }
        }
    };
    if accepted.is_stale {
        // The head's results replace the older ones, unless a person's commits have broken a test. That test still
        // has to be fixed, so the older results stay.
        let now = check_commit(ctx, &head, command, Purpose::Baseline).await?;
        let expected = expected_on(ctx, &accepted, command, &run_base).await?;
        let ruling = ratchet::judge(
            &expected,
            &now.test_run,
            AttemptFacts { declared: true, ..AttemptFacts::default() },
        );
        if matches!(ruling, RatchetVerdict::Accepted { .. }) {
            ctx.record(Event::LastAcceptedSet { command: command.into(), check: Some(now.id) })?;
            accepted = Accepted { checked: now, base: run_base, is_stale: false };
        } else {
            ctx.record(Event::LastAcceptedSet { command: command.into(), check: None })?;
        }
    }
    let test_run = expected_on(ctx, &accepted, command, base).await?;
    Ok(Checked { test_run, ..accepted.checked })
}

/// Takes the run's own baseline of `command`, if `after` looks worse than a baseline that another run has shared. The
/// environment may have changed since, and the change must not be blamed for that. The worktree holds `commit`.
///
/// Returns whether the baseline was replaced.
pub async fn replace_shared_baseline(
    ctx: &RunContext,
    command: &str,
    commit: &CommitId,
    after: &TestRun,
) -> Result<bool> {
    if !shared_baseline::is_in_doubt(ctx, command, after) {
        return Ok(false);
    }
    let base = ctx.run().base.commit.clone();
    let mut checked = rerun::run_base(ctx, command, &base, commit).await?;
    if unusable_baseline(&checked.test_run, true).is_some() {
        checked = rerun::run_base(ctx, command, &base, commit).await?;
    }
    if let Some(reason) = unusable_baseline(&checked.test_run, true) {
        let reason = format!("on the base, `{}` now {reason}", text::line(command, 200));
        return Err(rerun::broken_environment(&ctx.run(), &reason, &checked.output));
    }
    // The shared baseline stays in doubt until the second record, so a crash between the two does no harm.
    ctx.record(Event::BaselineSet { check: checked.id, base })?;
    ctx.record(Event::LastAcceptedSet { command: command.into(), check: Some(checked.id) })?;
    Ok(true)
}

/// Returns how many tests have to pass before delivery, and which tests may still fail.
pub fn threshold(run: &Run, settings: &Settings, baseline: &Checked) -> PassThreshold {
    PassThreshold::of(&baseline.test_run, run.allowed_test_losses(), settings.baseline == Baseline::Strict)
}

/// Fails if the project has tests and the run has no command for them, and warns if it has neither. The worktree
/// has to be new, so that it holds the base.
pub fn can_be_verified(run: &Run) -> Result<()> {
    if run.commands.verify.is_some() {
        return Ok(());
    }
    // A goal's own check or guard is the user's word on what has to pass.
    let terms = run.goal.as_ref().map(|goal| &goal.asked.terms);
    let has_own_command = terms.is_some_and(|terms| terms.check.is_some() || terms.guard.is_some());
    if !has_own_command {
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

/// Fails if `checkout` has tests. Call it when no verify command is known, since work must not be delivered without
/// running the tests that the project has.
pub fn needs_no_verify_command(checkout: &Path) -> Result<()> {
    let Some(file) = detect::find_test_file(checkout) else { return Ok(()) };
    let message = format!(
        "the project has tests, such as {}, and no command was found that runs them",
        text::line(&file, 200)
    );
    let hint =
        "set AUTOPILOT_VERIFY_CMD to that command, for example with `autopilot set VERIFY_CMD 'make test'`";
    Err(Problem::usage(message).hint(hint).into())
}

/// Whether the run has a change to judge, or is going to make one.
fn has_work(run: &Run) -> bool {
    run.has_step(Step::Plan) || run.open_tasks().next().is_some() || run.head != run.base.commit
}

async fn take_baseline(ctx: &RunContext, command: &str, base: &CommitId, head: &CommitId) -> Result<()> {
    let take = async || check_as_baseline(ctx, base, command).await;
    let checked = shared_baseline::share(ctx, command, take).await?;
    if let Some(problem) = why_unusable(ctx, command, base, &checked).await? {
        if head == base {
            return Err(problem.into());
        }
        // A person may have fixed the suite on the run's branch.
        let on_head = check_as_baseline(ctx, head, command).await?;
        if why_unusable(ctx, command, head, &on_head).await?.is_some() {
            return Err(problem.into());
        }
    }
    if head == base {
        ctx.record(Event::LastAcceptedSet { command: command.into(), check: Some(checked.id) })?;
    }
    ctx.record(Event::BaselineSet { check: checked.id, base: base.clone() })?;
    if ctx.run().goal.is_none()
        && let Some(warning) = warning(&checked.test_run, ctx.settings().baseline)
    {
        tracing::warn!("{warning}");
    }
    Ok(())
}

/// Checks `commit`, and once more if the failure names no test. Its cause may be temporary, as a failed download is.
async fn check_as_baseline(ctx: &RunContext, commit: &CommitId, command: &str) -> Result<Checked> {
    let first = check_commit(ctx, commit, command, Purpose::Baseline).await?;
    if first.test_run.fails_unnamed() && !first.test_run.reports_no_tests() {
        return check_commit(ctx, commit, command, Purpose::Baseline).await;
    }
    Ok(first)
}

/// Returns why no change could be judged against these results of `commit`, or `None` if they will do.
async fn why_unusable(
    ctx: &RunContext,
    command: &str,
    commit: &CommitId,
    checked: &Checked,
) -> Result<Option<Problem>> {
    let run = ctx.run();
    let problem = |what_happened: &str| {
        let lines = failing_lines(&checked.output);
        let message = format!("before any change, `{}` {what_happened}:\n{lines}", text::line(command, 200));
        Problem::failed(message.trim_end().trim_end_matches(':'))
    };
    // Only the full command has to find tests. The quicker command may pick just those that a change touches.
    if checked.test_run.reports_no_tests()
        && run.commands.verify.as_deref() == Some(command)
        && let Some(file) = detect::find_test_file(&run.worktree)
        && detect::has_tests(ctx.repo.paths(commit).await?.iter().map(String::as_str))
    {
        let problem = problem(&format!("runs no test, though the project has tests such as {file}"));
        return Ok(Some(problem.hint("set AUTOPILOT_VERIFY_CMD to a command that runs them")));
    }
    // A goal may start from a broken build, since its purpose may be to fix that build.
    if checked.test_run.is_green() || run.goal.is_some() {
        return Ok(None);
    }
    let must_run = ctx.repo.has_path(commit, is_test_path).await?;
    if let Some(program) = missing_program(command, checked) {
        let is_new_project = !must_run && !ctx.repo.has_path(commit, is_manifest).await?;
        if !(is_new_project && RUNNERS_FROM_MANIFESTS.contains(&program)) {
            let problem = problem(&format!("exited {COMMAND_NOT_FOUND}, since {program} was not found"));
            let hint = format!(
                "install {program}, or set AUTOPILOT_SETUP_CMD to a command that does, or correct AUTOPILOT_VERIFY_CMD"
            );
            return Ok(Some(problem.hint(hint)));
        }
    }
    let hint = "fix that, or set AUTOPILOT_VERIFY_CMD to a command that passes or names its failing tests \
                (and AUTOPILOT_SETUP_CMD or AUTOPILOT_SYMLINKS to what it needs)";
    Ok(unusable_baseline(&checked.test_run, must_run).map(|reason| problem(&reason).hint(hint)))
}

/// Returns the program that `command` names and that the shell did not find. A script of the project is no such
/// program, since the plan may be about to write it.
fn missing_program<'a>(command: &'a str, checked: &Checked) -> Option<&'a str> {
    if checked.test_run.exit != Some(COMMAND_NOT_FOUND) {
        return None;
    }
    let mut previous = "";
    for word in command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)) {
        let is_script = word.contains('/') || word.ends_with(".sh") || matches!(previous, "bash" | "sh");
        // The shell's message is in the user's language, but always has the name between colons.
        if !word.is_empty() && !is_script && checked.output.contains(&format!(": {word}: ")) {
            return Some(word);
        }
        previous = word;
    }
    None
}

/// Returns what the user should know of a baseline in which a test fails, or no test passes.
fn warning(base: &TestRun, baseline: Baseline) -> Option<String> {
    let failing: Vec<&String> = base.tests_with(TestStatus::Failed).collect();
    if !failing.is_empty() {
        return Some(warning_of_failures(base, &failing, baseline));
    }
    if !base.is_green() {
        let ended = ended(base.exit);
        return Some(format!(
            "the project has no tests yet, and the verify command {ended}; it has to pass by the last task"
        ));
    }
    if base.counts().passed == 0 && base.counts().skipped > 0 {
        return Some("every test is skipped, and at least one must pass before delivery".into());
    }
    None
}

fn warning_of_failures(base: &TestRun, failing: &[&String], baseline: Baseline) -> String {
    let names = text::list(failing, 8, ", ");
    if let Some(why) = failing.iter().find_map(|name| why_not_tolerable(base, name)) {
        format!("failing before any change: {names}\nthat must be fixed before delivery, because {why}")
    } else if baseline == Baseline::Strict {
        format!("failing before any change, and must pass before delivery: {names}")
    } else {
        format!("failing before any change, and tolerated: {names}")
    }
}

/// The results of the last accepted tree.
struct Accepted {
    checked: Checked,
    /// The base commit that the tree was built on.
    base: CommitId,
    /// The head has commits that these results do not cover.
    is_stale: bool,
}

fn recall_accepted(ctx: &RunContext, command: &str) -> Option<Accepted> {
    let recorded = ctx.run().last_accepted.get(command).cloned()?;
    Some(Accepted { checked: recall(ctx, recorded.check)?, base: recorded.base, is_stale: recorded.stale })
}

/// Returns the results to expect once the accepted tree is merged with `base`, which may add, remove or break tests.
async fn expected_on(
    ctx: &RunContext,
    accepted: &Accepted,
    command: &str,
    base: &CommitId,
) -> Result<TestRun> {
    if accepted.base == *base {
        return Ok(accepted.checked.test_run.clone());
    }
    let on_old_base = baseline(ctx, command, &accepted.base).await?;
    let on_new_base = baseline(ctx, command, base).await?;
    Ok(accepted.checked.test_run.merged(&on_old_base.test_run, &on_new_base.test_run))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::results::TestStatus::{Failed, Passed, Skipped};
    use crate::model::Counts;

    /// The tests are named t0, t1 and so on.
    fn test_run(exit: i32, tests: &[TestStatus]) -> TestRun {
        let count = |status| tests.iter().filter(|test| **test == status).count();
        let mut test_run = TestRun { exit: Some(exit), ..TestRun::default() };
        test_run.results.tests = tests.iter().enumerate().map(|(n, test)| (format!("t{n}"), *test)).collect();
        test_run.results.counts =
            Some(Counts { passed: count(Passed), failed: count(Failed), skipped: count(Skipped) });
        test_run.results.complete = true;
        test_run
    }

    #[test]
    fn the_warning_says_what_has_to_pass() {
        assert_eq!(warning(&test_run(0, &[Passed, Skipped]), Baseline::Strict), None);
        let usual = Settings::parse([].into()).unwrap().baseline;
        let cases = [
            (test_run(2, &[]), usual, "has no tests yet"),
            (test_run(0, &[Skipped]), usual, "every test is skipped"),
            (test_run(1, &[Passed, Failed]), usual, "and tolerated: t1"),
            (test_run(1, &[Passed, Failed]), Baseline::Strict, "must pass before delivery: t1"),
            (test_run(1, &[Failed]), usual, "because no test passes"),
        ];
        for (base, baseline, expected) in cases {
            let warning = warning(&base, baseline).unwrap();
            assert!(warning.contains(expected), "{warning}");
        }
    }

    #[test]
    fn a_missing_program_is_told_from_a_script_that_is_still_to_be_written() {
        for (command, exit, output, expected) in [
            ("absent -v", 127, "bash: line 1: absent: command not found", Some("absent")),
            ("cd a/b && go test ./...", 127, "bash: Zeile 1: go: Kommando nicht gefunden.", Some("go")),
            ("absent -v; exit 1", 1, "bash: line 1: absent: command not found", None),
            ("./check", 127, "bash: line 1: ./check: No such file or directory", None),
            ("bash check", 127, "bash: check: No such file or directory", None),
            ("npm test", 127, "sh: 1: vitest: not found", None),
        ] {
            let checked =
                Checked { test_run: test_run(exit, &[]), output: output.into(), ..Checked::default() };
            assert_eq!(missing_program(command, &checked), expected, "{command}");
        }
    }

    #[test]
    fn old_failures_may_stay_unless_the_baseline_is_strict() {
        let base = Checked { test_run: test_run(1, &[Passed, Passed, Failed]), ..Checked::default() };
        for (setting, may_fail) in [("", vec!["t2"]), ("strict", vec![])] {
            let settings = Settings::parse([("BASELINE".into(), setting.into())].into()).unwrap();
            let threshold = threshold(&Run::default(), &settings, &base);
            assert_eq!(threshold.min_passing, 2);
            assert_eq!(Vec::from_iter(threshold.may_fail), may_fail);
        }
    }
}
