//! Runs the change's tests against the base's source. A test that passes there proves nothing about the change.

use anyhow::Result;

use super::baseline::baseline;
use super::run::{Checked, check, recall, with_ignores_of};
use crate::flow::checkouts;
use crate::flow::context::RunContext;
use crate::gate;
use crate::gate::change::is_prose;
use crate::gate::flags::TestChanges;
use crate::gate::new_tests::{self, Added, INLINE_TESTS, NO_NEW_TEST, NONE_RAN, UNNAMED_TESTS};
use crate::gate::ratchet::TestRun;
use crate::gate::results::TestStatus;
use crate::model::{CommitId, Event, NewTestCheck, Purpose, TreeId};
use crate::setup::Prepared;

/// Records which of the branch's new tests pass without the branch's changes to the source. The result rejects
/// nothing.
///
/// A second call is free. A later head is tried only while no test has been seen to fail without the change.
pub async fn try_new_tests(ctx: &RunContext) -> Result<()> {
    let run = ctx.run();
    if run.new_tests.as_ref().is_some_and(|known| known.holds_for(&run.head)) {
        return Ok(());
    }
    let Some(command) = &run.commands.verify else { return Ok(()) };
    let found = check_new_tests(ctx, command, &run.base.commit, &run.head).await?;
    ctx.record(Event::NewTestsChecked { new_tests: NewTestCheck { commit: Some(run.head.clone()), ..found } })
}

async fn check_new_tests(
    ctx: &RunContext,
    command: &str,
    base: &CommitId,
    head: &CommitId,
) -> Result<NewTestCheck> {
    let mut test_changes = TestChanges::default();
    let mut extended = Vec::new();
    gate::each_change(&ctx.repo, base, head, |change| {
        test_changes.add(change, &[]);
        extended.extend(new_tests::with_added_assertions(change));
    })
    .await?;
    if !test_changes.adds_tests() {
        return Ok(NewTestCheck::default());
    }
    if !test_changes.adds_test_files {
        return Ok(unchecked(INLINE_TESTS));
    }
    // Where no source has changed, added assertions can only be meant to pin down old behaviour.
    if test_changes.sources.iter().all(|path| is_prose(path)) {
        extended.clear();
    }
    let head_tree = ctx.repo.tree(head).await?;
    let before = baseline(ctx, command, base).await?.test_run;
    let Some(after) = results_of(ctx, command, head, &head_tree).await? else {
        return Ok(unchecked(NONE_RAN));
    };
    if !new_tests::can_compare_names(&before, &after) {
        return Ok(unchecked(UNNAMED_TESTS));
    }
    let tests: Vec<&String> = after
        .tests_with(TestStatus::Passed)
        .filter(|name| !before.results.tests.contains_key(*name))
        .collect();
    let has_inline_tests = test_changes.adds_inline_tests;
    if tests.is_empty() && extended.is_empty() {
        return Ok(unchecked(if has_inline_tests { INLINE_TESTS } else { NO_NEW_TEST }));
    }

    let with_old_source =
        ctx.worktree.checkout()?.revert_paths(&head_tree, base, &test_changes.sources).await?;
    let tree = with_ignores_of(ctx, head, &with_old_source).await?;
    let Some(on_base) = results_of(ctx, command, head, &tree).await? else { return Ok(unchecked(NONE_RAN)) };
    let added = Added { after: &after, tests, extended, has_inline_tests };
    Ok(added.summarize(&on_base, |name| ctx.run().flaky.contains(name)))
}

/// Returns the results of `command` on `tree`, which is that of `head` or made from it. Returns `None` if no
/// checkout could be set up.
async fn results_of(
    ctx: &RunContext,
    command: &str,
    head: &CommitId,
    tree: &TreeId,
) -> Result<Option<TestRun>> {
    if let Some(known) = recall_results(ctx, command, tree) {
        return Ok(Some(known.test_run));
    }
    let tried = checkouts::in_scratch_checkout(ctx, head, async |scratch| {
        checkouts::put_tree(ctx, scratch, head, tree).await?;
        check(ctx, scratch, command, tree, Purpose::NewTests).await
    });
    match tried.await? {
        Prepared::Ready(checked) => Ok(Some(checked.test_run)),
        Prepared::SetUpFailed(_) => Ok(None),
    }
}

/// Returns stored results of `tree`. Failures are expected here, so results with failures will do if they were
/// accepted, or were taken for this very purpose.
fn recall_results(ctx: &RunContext, command: &str, tree: &TreeId) -> Option<Checked> {
    let run = ctx.run();
    let accepted = run.last_accepted.get(command).map(|accepted| accepted.check);
    let mut of_tree = run.checks_of(command).filter(|check| check.tree == *tree);
    let known = of_tree
        .rfind(|check| check.passed() || check.purpose == Purpose::NewTests || Some(check.id) == accepted)?;
    recall(ctx, known.id)
}

fn unchecked(reason: &str) -> NewTestCheck {
    NewTestCheck { unchecked: Some(reason.into()), ..NewTestCheck::default() }
}
