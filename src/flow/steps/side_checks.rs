//! Runs the new-test check, the final gate's first round and the mutants while the reviewers read.
//!
//! These run one after the other, in a second checkout, and no other command of the run is started meanwhile. Nothing
//! here reaches a verdict. Whatever is ended early is done later, by the step that needs it.

use anyhow::Result;
use tokio::sync::oneshot;

use crate::flow::context::{self, OnReset, RunContext};
use crate::flow::{checkouts, checks, deliver};
use crate::git::Activity;
use crate::model::{Problem, Step};
use crate::process::interrupt::Cancel;
use crate::report::terminal;

/// About as long as a reviewer's call. If a checkout takes longer to set up and build, a second costs more than it hides.
const SLOW_CHECKOUT_SECONDS: f64 = 60.0;

/// What becomes of the checks that are unfinished when the reading ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unfinished {
    Await,
    /// The head is about to change, or another command has to run.
    Cancel,
}

/// Lets a reader wait for the result of the new-test check.
pub struct NewTests(Option<oneshot::Receiver<Result<()>>>);

impl NewTests {
    /// If the check could not be made beside the reviewer, makes it now. Its cause may have passed, as a full disk does.
    pub async fn wait(&mut self, ctx: &RunContext) -> Result<()> {
        let Some(result) = self.0.take() else { return Ok(()) };
        match result.await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => {
                tracing::debug!("the new-test check beside the review failed: {error:#}");
                context::may_go_on(ctx)?;
                checks::try_new_tests(ctx).await
            }
            Err(_) => Err(Problem::interrupted().into()),
        }
    }
}

/// Awaits `read`, which calls reviewers, and runs the checks meanwhile.
pub async fn beside(ctx: &RunContext, read: impl AsyncFnOnce(NewTests) -> Result<Unfinished>) -> Result<()> {
    if !checkouts::can_use_second_checkout(&ctx.settings()) {
        checks::try_new_tests(ctx).await?;
        read(NewTests(None)).await?;
        return Ok(());
    }
    let (sender, receiver) = oneshot::channel();
    let cancel = Cancel::default();
    let reading = async {
        let unfinished = read(NewTests(Some(receiver))).await;
        if !matches!(unfinished, Ok(Unfinished::Await)) {
            cancel.cancel();
        }
        unfinished
    };
    let checking = terminal::on_own_line("checks", cancel.scope(Box::pin(run_checks(ctx, sender))));
    ctx.side_work.is_active.set(true);
    let (read, checked) = tokio::join!(Box::pin(reading), checking);
    ctx.side_work.is_active.set(false);
    if let Err(error) = checked {
        // The step that needs the result runs the check again, and reports the error if it comes again.
        tracing::debug!("the checks beside the review ended early: {error:#}");
    }
    let tidied = tidy(ctx).await;
    read?;
    tidied
}

/// Runs the new-test check and the mutants with no reviewer beside them. They still share one checkout.
pub async fn try_tests_of_change(ctx: &RunContext) -> Result<()> {
    beside(ctx, async |mut new_tests| {
        new_tests.wait(ctx).await?;
        Ok(Unfinished::Await)
    })
    .await?;
    // This is free if the mutants have been tried, and reports the error if they could not be.
    checks::try_mutants(ctx).await
}

/// Runs the checks, and sends the outcome of the new-test check to `new_tests`.
///
/// The adversary waits for the new tests, so they come first, and the final gate then needs a fresh checkout of its
/// own. Where that is slow, the final gate comes first, and the new tests reuse its checkout.
async fn run_checks(ctx: &RunContext, new_tests: oneshot::Sender<Result<()>>) -> Result<()> {
    let wants_final_gate = reaches_delivery(ctx);
    let is_gate_first = wants_final_gate && seconds_to_prepare(ctx) > SLOW_CHECKOUT_SECONDS;
    let gate_result = if is_gate_first { deliver::run_first_round(ctx).await } else { Ok(()) };

    let tried = checks::try_new_tests(ctx).await;
    let has_failed = tried.is_err();
    // The receiver is gone if the reading has ended.
    let _ = new_tests.send(tried);
    if has_failed {
        return Ok(());
    }
    gate_result?;

    if wants_final_gate && !is_gate_first {
        context::may_go_on(ctx)?;
        deliver::run_first_round(ctx).await?;
    }
    context::may_go_on(ctx)?;
    checks::try_mutants(ctx).await
}

/// Whether this start goes on to the final gate, with no further work planned.
fn reaches_delivery(ctx: &RunContext) -> bool {
    ctx.options.only.is_none()
        && ctx.options.until.is_none_or(|last| last == Step::Deliver)
        && ctx.run().plan.milestones.is_empty()
}

/// Estimates what a new checkout costs: the worktree's longest set-up, and what the first build added to the baseline.
fn seconds_to_prepare(ctx: &RunContext) -> f64 {
    let run = ctx.run();
    let mut set_up = 0.0_f64;
    for busy in ctx.repo.busy_times(&run.worktree) {
        if busy.activity == Activity::SetUp {
            set_up = set_up.max(busy.until.duration_since(busy.since).as_secs_f64());
        }
    }
    let Some(command) = &run.commands.verify else { return set_up };
    let first = run.checks_of(command).next();
    let accepted = run.last_accepted.get(command).and_then(|accepted| run.check(accepted.check));
    match first.zip(accepted) {
        Some((first, accepted)) => set_up + (first.seconds - accepted.seconds).max(0.0),
        None => set_up,
    }
}

async fn tidy(ctx: &RunContext) -> Result<()> {
    if ctx.run().unsettled {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    checkouts::remove_gate_checkout(ctx).await
}
