//! Runs the tests with mutants of the changed lines, to see whether they would notice a bug there.
//!
//! These runs are not recorded as checks. They say nothing about any real tree, so neither the ratchet nor the
//! evidence on flaky tests may see them.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::run::{is_worktree_idle, recall, run_unrecorded};
use crate::flow::checkouts;
use crate::flow::context::{self, OnReset, RunContext};
use crate::gate;
use crate::gate::check::CheckOutput;
use crate::gate::mutants::fate::{Control, Sign, runs_the_same_tests};
use crate::gate::mutants::{Candidates, Exclusions, Mutant, choose};
use crate::gate::ratchet::TestRun;
use crate::git::Checkout;
use crate::model::mutants::{DueTrial, Fate, Gap, MutantEvent, TriedMutant};
use crate::model::{CommitId, Event, Proof};
use crate::process::{Log, secrets};
use crate::report::terminal;
use crate::setup::{self, Prepared};

/// The most time for the mutants of one trial. The set-up and the runs without a mutant come on top.
const TIME_CAP: Duration = Duration::from_secs(300);
/// For each mutant that is wanted, this many may be tried, since some count for nothing.
const TRIES_FOR_EACH: usize = 2;

/// Whether the run has mutants at all.
pub fn has_mutants(ctx: &RunContext) -> bool {
    ctx.settings().mutants.0 > 0 && ctx.run().commands.verify.is_some()
}

/// Makes the trials that the review still needs. It raises no finding, and a second call is free.
pub async fn try_mutants(ctx: &RunContext) -> Result<()> {
    while has_mutants(ctx) {
        let Some(due) = ctx.run().due_trial() else { break };
        make_trial(ctx, due).await?;
    }
    Ok(())
}

/// Tries the mutants of the open finding again, and returns what they show on the head.
pub async fn retry_mutants(ctx: &RunContext) -> Result<Proof> {
    while has_mutants(ctx) {
        let Some(due) = ctx.run().due_repeat() else { break };
        make_trial(ctx, due).await?;
    }
    Ok(ctx.run().mutant_proof())
}

/// The command that the mutants are tried with.
struct Suite {
    command: String,
    /// The last results of the command that the gate accepted.
    accepted: TestRun,
    seconds: f64,
}

#[derive(Default)]
struct Results {
    counted: Vec<TriedMutant>,
    gap: Option<Gap>,
}

impl From<Gap> for Results {
    fn from(gap: Gap) -> Self {
        Self { counted: Vec::new(), gap: Some(gap) }
    }
}

async fn make_trial(ctx: &RunContext, due: DueTrial) -> Result<()> {
    let commit = ctx.run().head.clone();
    let wanted = (ctx.settings().mutants.0 as usize).max(due.earlier.len());
    let mutants = choose(candidates(ctx, &due).await?, &due.earlier, wanted * TRIES_FOR_EACH);
    let results = match quickest_suite(ctx) {
        Some(suite) if !mutants.is_empty() => try_with(ctx, &suite, &mutants, wanted).await?,
        _ => Results::default(),
    };
    let counted = results.counted.iter().map(|mutant| mutant.id).collect();
    let ended =
        MutantEvent::Ended { from: due.from, commit, repeats: due.repeats, counted, gap: results.gap };
    ctx.record(Event::Mutants { mutants: ended })
}

/// Returns the mutants of the lines that the trial is about. Lines that came in with the base are not among them.
async fn candidates(ctx: &RunContext, due: &DueTrial) -> Result<Vec<Mutant>> {
    let run = ctx.run();
    let exclusions = if due.repeats.is_some() { Exclusions::Ignored } else { Exclusions::Heeded };
    let changed_since = async |from: &CommitId| -> Result<Vec<Mutant>> {
        let mut candidates = Candidates::new(exclusions);
        gate::each_change(&ctx.repo, from, &run.head, |change| candidates.add(change)).await?;
        Ok(candidates.finish())
    };
    let mut mutants = changed_since(&due.from).await?;
    if due.from != run.base.commit && !mutants.is_empty() {
        let own: HashSet<u32> =
            changed_since(&run.base.commit).await?.iter().map(|mutant| mutant.id).collect();
        mutants.retain(|mutant| own.contains(&mutant.id));
    }
    Ok(mutants)
}

/// Returns the quicker command if it runs the same tests as the verify command, and else the verify command.
fn quickest_suite(ctx: &RunContext) -> Option<Suite> {
    let run = ctx.run();
    let suite = |command: &String| {
        let id = run.last_accepted.get(command).map(|accepted| accepted.check);
        Suite {
            command: command.clone(),
            accepted: id.and_then(|id| recall(ctx, id)).unwrap_or_default().test_run,
            seconds: id.and_then(|id| run.check(id)).map_or(0.0, |check| check.seconds),
        }
    };
    let full = suite(run.commands.verify.as_ref()?);
    match run.commands.task_verify.as_ref().map(suite) {
        Some(quick) if runs_the_same_tests(&quick.accepted, &full.accepted) => Some(quick),
        _ => Some(full),
    }
}

async fn try_with(ctx: &RunContext, suite: &Suite, mutants: &[Mutant], wanted: usize) -> Result<Results> {
    // Catching a mutant takes two runs. With time for less, only survivors could be found.
    if suite.seconds * 2.0 > TIME_CAP.as_secs_f64() {
        return Ok(Gap::OutOfTime.into());
    }
    let commit = ctx.run().head.clone();
    let prepared = checkouts::in_scratch_checkout(ctx, &commit, async |checkout| {
        let mut bench = Bench { ctx, checkout, commit: &commit, suite, last_write: SystemTime::now() };
        bench.try_all(mutants, wanted).await
    })
    .await?;
    if ctx.run().unsettled && is_worktree_idle(ctx) {
        ctx.worktree.settle(&ctx.recorder, OnReset::Discard).await?;
    }
    match prepared {
        Prepared::Ready(results) => Ok(results),
        Prepared::SetUpFailed(_) => Ok(Gap::SetUp.into()),
    }
}

/// A checkout in which the tests run with one mutant at a time.
struct Bench<'a> {
    ctx: &'a RunContext,
    checkout: &'a Checkout,
    commit: &'a CommitId,
    suite: &'a Suite,
    /// The time that the last written file was given.
    last_write: SystemTime,
}

impl Bench<'_> {
    async fn try_all(&mut self, mutants: &[Mutant], wanted: usize) -> Result<Results> {
        let (output, flaky) = self.run_control().await?;
        let mut control = match Control::new(output, &self.suite.accepted, &flaky) {
            Ok(control) => control,
            Err(gap) => return Ok(gap.into()),
        };
        let deadline = Instant::now() + TIME_CAP;
        let mut results = Results::default();
        for mutant in mutants {
            if results.counted.len() == wanted {
                break;
            }
            terminal::doing("mutants", &format!("{} of {wanted}", results.counted.len() + 1));
            let Some(tried) = self.try_one(mutant, &mut control, deadline).await? else {
                results.gap = Some(Gap::OutOfTime);
                break;
            };
            if tried.fate != Fate::Void {
                results.counted.push(tried);
            }
        }
        if results.counted.is_empty() {
            return Ok(results.gap.unwrap_or(Gap::AllVoid).into());
        }
        Ok(self.reason_to_doubt(&results.counted, mutants, &control).await?.map_or(results, Results::from))
    }

    /// Runs the tests without a mutant, which also builds the project. An unexpected failure gets a second run.
    /// Returns the last run, and the tests that are known to be flaky.
    async fn run_control(&self) -> Result<(CheckOutput, BTreeSet<String>)> {
        terminal::doing("mutants", "the tests without a mutant");
        let flaky = self.ctx.run().flaky.clone();
        let first = self.run_unchanged(TIME_CAP * 2).await?;
        if !matches!(Control::new(first.clone(), &self.suite.accepted, &flaky), Err(Gap::Failing)) {
            return Ok((first, flaky));
        }
        let second = self.run_unchanged(TIME_CAP * 2).await?;
        let failed_once = &first.test_run.failing() ^ &second.test_run.failing();
        Ok((second, &flaky | &failed_once))
    }

    /// Returns the mutant with its fate, from the ledger or else from the tests. `None` means that time is up.
    async fn try_one(
        &mut self,
        mutant: &Mutant,
        control: &mut Control,
        deadline: Instant,
    ) -> Result<Option<TriedMutant>> {
        if let Some(known) = self.ctx.run().mutants.known(self.commit, mutant.id) {
            return Ok(Some(known.clone()));
        }
        context::may_go_on(self.ctx)?;
        let Some(first) = self.sign_by(deadline, mutant, control).await? else { return Ok(None) };
        let mut second = None;
        if matches!(first, Sign::Failed(_)) {
            // The second run is never cut short, or the time cap would favour survivors.
            second = self.sign_by(Instant::now() + control.limit() * 2, mutant, control).await?;
        }
        let mut tried = mutant.with_fate(control.fate(first, second));
        tried.before = secrets::mask(&tried.before).into_owned();
        tried.after = secrets::mask(&tried.after).into_owned();
        let event = MutantEvent::Tried { commit: self.commit.clone(), mutant: tried.clone() };
        self.ctx.record(Event::Mutants { mutants: event })?;
        Ok(Some(tried))
    }

    /// Runs the tests once with `mutant`. Returns `None` if the deadline comes before they end.
    async fn sign_by(
        &mut self,
        deadline: Instant,
        mutant: &Mutant,
        control: &Control,
    ) -> Result<Option<Sign>> {
        let limit = control.limit().min(deadline.saturating_duration_since(Instant::now()));
        if limit.is_zero() {
            return Ok(None);
        }
        let heading = format!("with a mutant at {}:{}", mutant.file, mutant.line());
        let output = self.with(mutant, async |bench| bench.run(&heading, limit).await).await?;
        match output.map_or(Sign::Nothing, |output| control.sign(mutant, &output)) {
            Sign::Endless if limit < control.limit() => Ok(None),
            sign => Ok(Some(sign)),
        }
    }

    /// Returns why the fates of the `counted` mutants cannot be trusted, if they cannot.
    async fn reason_to_doubt(
        &mut self,
        counted: &[TriedMutant],
        mutants: &[Mutant],
        control: &Control,
    ) -> Result<Option<Gap>> {
        let mut catchers = Vec::new();
        for mutant in counted {
            if let Fate::Caught { by } = &mutant.fate {
                catchers.push(by);
            }
        }
        if !catchers.is_empty() {
            let last = self.run_unchanged(control.limit()).await?.test_run;
            let is_borne_out = catchers.iter().all(|by| control.bears_out(&last, by));
            return Ok(if is_borne_out { None } else { Some(Gap::Failing) });
        }
        let first = counted.first().and_then(|first| mutants.iter().find(|mutant| mutant.id == first.id));
        match first {
            Some(mutant) if self.is_caught_after_set_up(mutant, control).await? => Ok(Some(Gap::Copy)),
            _ => Ok(None),
        }
    }

    /// Whether a survivor is caught once the set-up command has run with it. The tests then run what that command
    /// builds or installs, and have never seen a mutant.
    async fn is_caught_after_set_up(&mut self, mutant: &Mutant, control: &Control) -> Result<bool> {
        if !setup::has_run(&self.checkout.path) {
            return Ok(false);
        }
        let output = self.with(mutant, async |bench| {
            bench.set_up_again().await?;
            // What is installed now may hold the mutant, so after a crash the set-up has to run again.
            setup::mark_unfinished(&bench.checkout.path)?;
            bench.run("with a mutant, after a new set-up", control.limit()).await
        });
        let output = output.await?;
        self.set_up_again().await?;
        Ok(output.is_some_and(|output| matches!(control.sign(mutant, &output), Sign::Failed(_))))
    }

    async fn set_up_again(&self) -> Result<()> {
        setup::mark_unfinished(&self.checkout.path)?;
        // A failure shows in the tests, and leaves the set-up marked as unfinished.
        checkouts::set_up(self.ctx, self.checkout).await?;
        Ok(())
    }

    /// Does `work` while the checkout has `mutant`. Returns `None` if the mutant does not fit its file.
    async fn with(
        &mut self,
        mutant: &Mutant,
        work: impl AsyncFnOnce(&Self) -> Result<CheckOutput>,
    ) -> Result<Option<CheckOutput>> {
        let path = self.checkout.path.join(&mutant.file);
        // A sparse checkout may lack the file.
        let Ok(original) = fs::read(&path) else { return Ok(None) };
        let Some(mutated) = mutant.apply(&original) else { return Ok(None) };
        self.write(&path, &mutated)?;
        let output = work(self).await;
        let restored = self.write(&path, &original);
        let output = output?;
        // If the tests have deleted the file's folder, the reset brings it back.
        if let Err(error) = restored {
            tracing::debug!(%error, "cannot take a mutant back");
        }
        self.reset().await?;
        Ok(Some(output))
    }

    /// Writes a source file, and gives it a later second than any earlier version had. Python and several build tools
    /// take a file of the same size and second for unchanged.
    fn write(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        self.last_write = SystemTime::now().max(self.last_write + Duration::from_secs(1));
        fs::write(path, content)
            .and_then(|()| File::open(path)?.set_modified(self.last_write))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    async fn run_unchanged(&self, limit: Duration) -> Result<CheckOutput> {
        let output = self.run("without a mutant", limit).await?;
        self.reset().await?;
        Ok(output)
    }

    async fn run(&self, heading: &str, limit: Duration) -> Result<CheckOutput> {
        let mut log = Log::append(&context::own_file(&self.ctx.run(), "logs/mutants.log"));
        log.line(&format!("=== {} {heading}", self.commit.short()));
        let limit = limit.min(self.ctx.settings().check_timeout);
        run_unrecorded(self.ctx, &self.checkout.path, &self.suite.command, limit, log).await
    }

    /// Clears away what a run of the tests has left behind.
    async fn reset(&self) -> Result<()> {
        let tree = self.ctx.repo.tree(self.commit).await?;
        checkouts::put_tree(self.ctx, self.checkout, self.commit, &tree).await
    }
}
