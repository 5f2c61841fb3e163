//! Runs the new tests against the base's source. A test that passes there proves nothing about the change.

use anyhow::Result;

use super::baseline::baseline;
use super::run::{Checked, check, check_commit, recall, with_ignores_of};
use crate::flow::checkouts;
use crate::flow::context::RunContext;
use crate::gate;
use crate::gate::flags::TestChanges;
use crate::gate::ratchet::TestRun;
use crate::gate::results::TestStatus;
use crate::model::{CommitId, Event, NewTestCheck, Purpose, TreeId};
use crate::setup::Prepared;

// The reasons why new tests could not be tried. They are stored, and shown to reviewers.
const INLINE_TESTS: &str = "tests inside source files cannot be separated from the source";
const UNNAMED_TESTS: &str = "the verify command does not name its tests";
const NO_NEW_TEST: &str = "test files changed, but the verify command ran no new test";
const NONE_RAN: &str = "no test ran against the base's source";
const SOME_DID_NOT_RUN: &str = "the new tests cannot all be loaded or run without the change";

/// Records which of the branch's new tests pass without the branch's changes to the source.
///
/// The tests are tried once for each time that the plan is implemented. The result rejects nothing.
pub async fn try_new_tests(ctx: &RunContext) -> Result<()> {
    if ctx.run().new_tests.is_some() {
        return Ok(());
    }
    let Some(command) = ctx.run().commands.verify.clone() else { return Ok(()) };
    let new_tests = check_new_tests(ctx, &command).await?;
    ctx.record(Event::NewTestsChecked { new_tests })
}

async fn check_new_tests(ctx: &RunContext, command: &str) -> Result<NewTestCheck> {
    let base = ctx.run().base.commit.clone();
    let head = ctx.run().head.clone();
    let mut test_changes = TestChanges::default();
    gate::each_change(&ctx.repo, &base, &head, |change| test_changes.add(change, &[])).await?;
    if !test_changes.adds_tests() {
        return Ok(NewTestCheck::default());
    }
    if !test_changes.adds_test_files {
        return Ok(unchecked(INLINE_TESTS));
    }
    let before = baseline(ctx, command, &base).await?.test_run;
    let after = results_of_head(ctx, command, &head).await?;
    if !can_compare_names(&before, &after) {
        return Ok(unchecked(UNNAMED_TESTS));
    }
    let new_tests: Vec<&String> = after
        .tests_with(TestStatus::Passed)
        .filter(|name| !before.results.tests.contains_key(*name))
        .collect();
    let checkout = ctx.worktree.checkout()?;
    let head_tree = ctx.repo.tree(&head).await?;
    if new_tests.is_empty() {
        return Ok(unchecked(if test_changes.adds_inline_tests { INLINE_TESTS } else { NO_NEW_TEST }));
    }

    let with_old_source = checkout.revert_paths(&head_tree, &base, &test_changes.sources).await?;
    let tree = with_ignores_of(ctx, &head, &with_old_source).await?;
    let tried = checkouts::in_scratch_checkout(ctx, &head, async |scratch| {
        checkouts::put_tree(ctx, scratch, &head, &tree).await?;
        check(ctx, scratch, command, &tree, Purpose::NewTests).await
    });
    let Prepared::Ready(Checked { test_run: on_base, .. }) = tried.await? else {
        return Ok(unchecked(NONE_RAN));
    };
    Ok(summarize(&new_tests, &on_base, &test_changes))
}

/// Returns the head's results. Only the passing tests matter here, so stored results with an old failure will do.
async fn results_of_head(ctx: &RunContext, command: &str, head: &CommitId) -> Result<TestRun> {
    let tree = ctx.repo.tree(head).await?;
    if let Some(known) = recall_if_accepted(ctx, command, &tree) {
        return Ok(known.test_run);
    }
    Ok(check_commit(ctx, head, command, Purpose::Attempt).await?.test_run)
}

/// Returns the last accepted results of `command`, if they are those of `tree`.
fn recall_if_accepted(ctx: &RunContext, command: &str, tree: &TreeId) -> Option<Checked> {
    let run = ctx.run();
    let accepted = run.check(run.last_accepted.get(command)?.check)?;
    if accepted.tree == *tree { recall(ctx, accepted.id) } else { None }
}

/// Whether both results name all their tests, and in the same way, so that a new name means a new test.
fn can_compare_names(before: &TestRun, after: &TestRun) -> bool {
    if !before.ran_tests() {
        return after.results.complete;
    }
    before.results.complete && after.results.complete && before.from_report == after.from_report
}

/// Says which of `new_tests` passed against the base's source, and why that list may be incomplete.
fn summarize(new_tests: &[&String], on_base: &TestRun, test_changes: &TestChanges) -> NewTestCheck {
    let status = |name: &String| on_base.results.tests.get(name).copied();
    let passing = new_tests.iter().copied().filter(|name| status(name) == Some(TestStatus::Passed));
    let was_cut_short = on_base.results.stopped_early || !on_base.ran_tests();
    let unchecked = if on_base.exit.is_none() || (!on_base.ran_tests() && !on_base.results.build_failed) {
        Some(NONE_RAN)
    } else if test_changes.adds_inline_tests {
        Some(INLINE_TESTS)
    } else if was_cut_short && new_tests.iter().any(|name| status(name).is_none()) {
        Some(SOME_DID_NOT_RUN)
    } else {
        None
    };
    NewTestCheck {
        pass_on_base: passing.take(1000).cloned().collect(),
        unchecked: unchecked.map(String::from),
    }
}

fn unchecked(reason: &str) -> NewTestCheck {
    NewTestCheck { pass_on_base: Vec::new(), unchecked: Some(reason.into()) }
}
