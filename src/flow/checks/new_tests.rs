//! Runs the new tests against the base's source. One that passes there proves nothing about the change.

use anyhow::Result;

use super::baseline;
use super::run::{check, check_commit, recall, with_ignores_of};
use crate::flow::context::{OnReset, RunContext};
use crate::gate;
use crate::gate::flags::Survey;
use crate::gate::ratchet::Measure;
use crate::gate::results::TestStatus;
use crate::model::{Event, NewTestCheck, Purpose};

/// Once for each time that the plan is implemented. It rejects nothing.
pub async fn try_new_tests(ctx: &RunContext) -> Result<()> {
    let command = ctx.run().commands.verify.clone().filter(|_| ctx.run().new_tests.is_none());
    match command {
        Some(command) => ctx.record(Event::NewTestsChecked { new_tests: run_on_base(ctx, &command).await? }),
        None => Ok(()),
    }
}

/// Only the tests that passed matter here, so results with an old failure in them will do.
async fn accepted_results(ctx: &RunContext, command: &str, head: &str) -> Result<Measure> {
    let tree = ctx.repo.tree(head).await?;
    let run = ctx.run();
    let last_accepted =
        run.last_accepted.get(command).and_then(|last_accepted| run.check(last_accepted.check));
    let known = last_accepted.filter(|check| check.tree == tree).and_then(|check| recall(ctx, check.id));
    drop(run);
    match known {
        Some(known) => Ok(known.measure),
        None => Ok(check_commit(ctx, head, command, Purpose::Attempt).await?.measure),
    }
}

async fn run_on_base(ctx: &RunContext, command: &str) -> Result<NewTestCheck> {
    let (base, head) = (ctx.run().base.commit.clone(), ctx.run().head.clone());
    let unchecked = |why: &str| NewTestCheck { pass_on_base: Vec::new(), unchecked: Some(why.into()) };
    let mut survey = Survey::default();
    gate::each_change(&ctx.repo, &base, &head, |change| survey.add(change, &[])).await?;
    if !survey.adds_tests() {
        return Ok(NewTestCheck::default());
    }
    let inline = "tests inside source files cannot be separated from the source";
    if !survey.adds_test_files {
        return Ok(unchecked(inline));
    }
    let before = baseline::baseline(ctx, command, &base).await?.measure;
    let after = accepted_results(ctx, command, &head).await?;
    if !after.results.complete
        || (before.ran_tests() && (!before.results.complete || before.from_report != after.from_report))
    {
        return Ok(unchecked("the verify command does not name its tests"));
    }
    let new: Vec<&String> =
        after.with(TestStatus::Passed).filter(|name| !before.results.tests.contains_key(*name)).collect();
    let (checkout, mut tree) = (ctx.worktree.checkout()?, ctx.repo.tree(&head).await?);
    let mut new_tests =
        NewTestCheck { pass_on_base: Vec::new(), unchecked: survey.adds_inline_tests.then(|| inline.into()) };
    if new.is_empty() {
        new_tests
            .unchecked
            .get_or_insert("test files changed, but the verify command ran no new test".into());
        return Ok(new_tests);
    }
    tree = with_ignores_of(ctx, &head, &checkout.revert_paths(&tree, &base, &survey.sources).await?).await?;
    ctx.worktree.unsettle(&ctx.recorder)?;
    ctx.worktree.reset(&ctx.recorder, &head, &tree, OnReset::Discard).await?;
    let on_base = check(ctx, checkout, command, &tree, Purpose::NewTests).await?.measure;
    ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    let status = |name: &String| on_base.results.tests.get(name).copied();
    new_tests.pass_on_base = new
        .iter()
        .filter(|name| status(name) == Some(TestStatus::Passed))
        .take(1000)
        .map(|name| (*name).clone())
        .collect();
    if on_base.exit.is_none() || (!on_base.ran_tests() && !on_base.results.build_failed) {
        new_tests.unchecked = Some("no test ran against the base's source".into());
    } else if (on_base.results.stopped_early || !on_base.ran_tests())
        && new.iter().any(|name| status(name).is_none())
    {
        new_tests
            .unchecked
            .get_or_insert("they do not all build or run there, so some were not tried one by one".into());
    }
    Ok(new_tests)
}
