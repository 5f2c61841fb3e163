//! Finds the receipt for a commit, and can repeat the receipt's checks.
//!
//! The commit and the receipt may be a stranger's, so no settings file is read and every command is screened.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config;
use crate::gate::check::{CheckOutput, CheckRunner, probe_sandbox};
use crate::gate::final_checks::{CheckRound, FinalChecks, RoundRunner};
use crate::gate::lint;
use crate::gate::lint_check::{compare_commits, undo_fixes};
use crate::gate::ratchet::evidence::{RecordedRun, RunHistory};
use crate::gate::recorded::RecordedGate;
use crate::gate::results::failing_lines;
use crate::gate::screen::screen;
use crate::git::{Activity, FetchOutcome, Repo, receipt_ref};
use crate::model::{CommitId, Kind, Problem, Rejection, TreeId, ended, text};
use crate::process::Log;
use crate::process::secrets::MASK;
use crate::report::receipt::{self, Receipt};
use crate::report::{clock, terminal};
use crate::setup::{self, CheckoutSpec, LocalFiles, Prepared, SetUpCommand};

/// How long each command may take.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Returns the receipt for the tree of `commit`, from this clone or from a remote. Fails unless the receipt shows a
/// passed final gate for exactly that tree.
pub async fn find_receipt(repo: &Repo, commit: &CommitId) -> Result<Receipt> {
    let tree = repo.tree(commit).await?;
    let short = commit.short();
    let Some(json) = read_or_fetch_receipt(repo, &tree).await? else {
        let hint = "autopilot did not deliver it, or it was changed since; name the delivered commit: `autopilot audit COMMIT`";
        return Err(refused(format!("no receipt matches the tree of {short}")).hint(hint).into());
    };
    if is_from_newer_release(&json) {
        let message = format!("the receipt for {short} is from a newer autopilot");
        return Err(refused(message).hint("upgrade autopilot").into());
    }
    let receipt: Receipt = serde_json::from_slice(&json)
        .map_err(|error| refused(format!("the receipt for {short} is damaged: {error}")))?;
    if receipt.tree != tree {
        return Err(refused(format!("the receipt filed for {short} is about another tree")).into());
    }
    if receipt.gate.is_none() {
        return Err(refused(format!("the receipt for {short} shows no passed final gate")).into());
    }
    Ok(receipt)
}

/// Repeats the receipt's checks in a fresh checkout of `commit`, and fails unless they pass.
pub async fn rerun(repo: &Repo, commit: &CommitId, receipt: &Receipt) -> Result<()> {
    let mut gate = receipt.gate.clone().context("the receipt has no final gate")?;
    empty_masked_passwords(&mut gate);
    let mut final_checks = gate.final_checks();
    for required in &mut final_checks.others {
        // As in the final gate, a task's criterion that equals the verify command tolerates the base's failures.
        required.tolerant |= gate.verify.as_ref() == Some(&required.command);
    }
    if final_checks.commands().is_empty() {
        return Err(refused("the receipt has no check to repeat: the work is unverified".into()).into());
    }
    show_and_screen_commands(&gate, &final_checks)?;
    // A stranger's receipt can ask for the sandbox, but cannot turn off the auditor's sandbox.
    let sandboxed = gate.sandboxed || config::from_environment()?.check_sandbox;
    if sandboxed {
        probe_sandbox().await?;
    }
    let lint_due = gate.lint.iter().map(|result| result.command.clone()).collect();
    let mut audit = Audit {
        repo,
        commit,
        receipt,
        gate: &gate,
        sandboxed,
        runs: Vec::new(),
        lint_due,
        linted: Vec::new(),
    };
    let result = final_checks.run(&mut audit).await?;
    if !result.flaky.is_empty() {
        tracing::warn!("flaky here: {}", text::list(&result.flaky, 8, ", "));
    }
    let failure = match result.failure {
        Some(failure) => Some(failure),
        None => audit.judge_lint().await?,
    };
    let Some(failure) = failure else { return Ok(()) };
    let lines = failing_lines(&failure.output);
    Err(refused(format!("the checks do not pass here: {}\n{lines}", failure.reason)).into())
}

async fn read_or_fetch_receipt(repo: &Repo, tree: &TreeId) -> Result<Option<Vec<u8>>> {
    if let Some(json) = repo.receipt(tree).await? {
        return Ok(Some(json));
    }
    let name = receipt_ref(tree);
    for remote in repo.remotes().await?.all() {
        match repo.fetch(&remote, &name, &name).await? {
            FetchOutcome::Fetched => return repo.receipt(tree).await,
            FetchOutcome::NoSuchRef => {}
            FetchOutcome::Failed(failure) => {
                tracing::warn!("cannot ask {} for the receipt: {}", remote.name, failure.message)
            }
        }
    }
    Ok(None)
}

fn is_from_newer_release(json: &[u8]) -> bool {
    let Ok(receipt) = serde_json::from_slice::<serde_json::Value>(json) else { return false };
    receipt["version"].as_u64().is_some_and(|version| version > u64::from(receipt::VERSION))
}

/// Replaces each masked password in the gate's commands with an empty word. A stranger's code must not get the
/// auditor's own passwords.
fn empty_masked_passwords(gate: &mut RecordedGate) {
    let mut was_masked = false;
    for command in gate.commands_mut() {
        was_masked |= command.contains(MASK);
        *command = command.replace(&format!("'{MASK}'"), "''").replace(MASK, "\"\"");
    }
    if was_masked {
        tracing::warn!(
            "the receipt does not have the passwords in its commands, so they are left empty; \
             if a command fails for lack of one, run it yourself"
        );
    }
}

/// Shows every command that is about to run, and fails if the screen refuses any of them.
fn show_and_screen_commands(gate: &RecordedGate, final_checks: &FinalChecks) -> Result<(), Problem> {
    let set_up = gate.setup.iter().map(|command| ("the set-up command", command.as_str()));
    let lint = gate.lint.iter().map(|result| ("a lint command", result.command.as_str()));
    let commands: Vec<_> = set_up.chain(lint).chain(final_checks.commands()).collect();
    terminal::show("The receipt's commands:");
    for (_, command) in &commands {
        terminal::show(&format!("  {}", command.replace('\n', "\n  ")));
    }
    for (label, command) in commands {
        if let Err(refusal) = screen(command) {
            let message = format!("{label} is not run, because {refusal}");
            return Err(refused(message).hint("if you trust it, run it yourself"));
        }
    }
    Ok(())
}

fn show_run(command: &str, ran: &CheckOutput) {
    let counts = ran.test_run.results.counts.map(|counts| format!(": {counts}")).unwrap_or_default();
    let time = clock::span(ran.seconds);
    terminal::show(&format!("{} {}{counts} ({time})", text::line(command, 70), ended(ran.test_run.exit)));
}

fn refused(message: String) -> Problem {
    Problem::new(Kind::Refused, message)
}

/// Runs a receipt's commands. A failure that the receipt tolerates is not taken on trust, but tried on the base.
struct Audit<'a> {
    repo: &'a Repo,
    commit: &'a CommitId,
    receipt: &'a Receipt,
    gate: &'a RecordedGate,
    sandboxed: bool,
    runs: Vec<CommandRun>,
    /// The lint commands to run in the next checkout, before its other commands.
    lint_due: Vec<String>,
    /// The lint commands that have run since they were last judged.
    linted: Vec<(String, CheckOutput)>,
}

struct CommandRun {
    commit: CommitId,
    command: String,
    seen: RecordedRun,
}

impl RoundRunner for Audit<'_> {
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<CheckRound> {
        self.round_on(self.commit, final_checks, excused).await
    }

    async fn run_base(&mut self, command: &str) -> Result<()> {
        self.round_on_base(Some(command)).await
    }

    fn history(&self, command: &str, base_command: &str) -> RunHistory {
        RunHistory {
            tree: self.runs_of(self.commit, command),
            base: self.runs_of(&self.receipt.base.commit, base_command),
            ..RunHistory::default()
        }
    }
}

impl Audit<'_> {
    /// Compares the lint commands that failed with their runs on the base, and returns the rejection if there is one.
    async fn judge_lint(&mut self) -> Result<Option<Rejection>> {
        let mut failed = std::mem::take(&mut self.linted);
        failed.retain(|(_, ran)| ran.test_run.exit != Some(0));
        if failed.is_empty() {
            return Ok(None);
        }
        self.lint_due = failed.iter().map(|(command, _)| command.clone()).collect();
        self.round_on_base(None).await?;
        let mut compared = Vec::new();
        for ((command, ran), (_, on_base)) in failed.into_iter().zip(std::mem::take(&mut self.linted)) {
            let before = (&self.receipt.base.commit, on_base.test_run.lint.unwrap_or_default());
            let after = (self.commit, ran.test_run.lint.unwrap_or_default());
            let mut comparison = compare_commits(self.repo, &command, before, after).await?;
            comparison.waive(|id| self.receipt.waivers.iter().any(|waiver| waiver.id == id));
            if !comparison.refuses() {
                terminal::show(&format!("{}: {}", text::line(&command, 70), comparison.result.in_words()));
            }
            compared.push((comparison, ran.output));
        }
        Ok(lint::rejection(&compared))
    }

    /// Runs the lint commands that are due, and then `command`, on the base.
    async fn round_on_base(&mut self, command: Option<&str>) -> Result<()> {
        terminal::show("On the base:");
        // The receipt may be a stranger's, so its base must be a commit's id and nothing that git would interpret.
        let base = &self.receipt.base.commit;
        let is_id = base.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id || !self.repo.is_ancestor(base, self.commit).await.unwrap_or(false) {
            let message =
                "the receipt tolerates failures of its base, which is not in this commit's history here";
            let hint = "in a shallow clone, run `git fetch --unshallow` first";
            return Err(refused(message.into()).hint(hint).into());
        }
        let final_checks = FinalChecks {
            verify: command.map(String::from),
            threshold: Default::default(),
            others: Vec::new(),
        };
        self.round_on(base, &final_checks, &BTreeSet::new()).await?;
        Ok(())
    }

    /// Runs one round of `final_checks` in a fresh checkout of `commit`, which is removed afterwards.
    async fn round_on(
        &mut self,
        commit: &CommitId,
        final_checks: &FinalChecks,
        excused: &BTreeSet<String>,
    ) -> Result<CheckRound> {
        let tree = self.repo.tree(commit).await?;
        let folder = tempfile::Builder::new()
            .prefix("autopilot-audit-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        let path = folder.path().canonicalize()?.join("checkout");
        self.repo.distrust_checkouts();
        let round = self.set_up_and_run(&path, commit, &tree, final_checks, excused).await;
        setup::end_servers(&path).await;
        self.repo.remove_worktree(&path).await?;
        round
    }

    async fn set_up_and_run(
        &mut self,
        path: &Path,
        commit: &CommitId,
        tree: &TreeId,
        final_checks: &FinalChecks,
        excused: &BTreeSet<String>,
    ) -> Result<CheckRound> {
        let Self { repo, receipt, gate, sandboxed, .. } = *self;
        // Nothing of the auditor's own checkout is copied, and no setting is read.
        let spec = CheckoutSpec {
            local_files: &LocalFiles::default(),
            command: SetUpCommand::Given(gate.setup.clone()),
            head: commit.clone(),
            base: receipt.base.commit.clone(),
            limit: TIME_LIMIT,
            log: None,
            before_command: Box::new(|| Ok(())),
        };
        let checkout = match setup::prepare(repo, path, None, commit, &spec).await? {
            Prepared::Ready(checkout) => checkout,
            Prepared::SetUpFailed(failure) => {
                let output = text::last_lines(&failure.output, 25);
                return Err(refused(format!("{}\n{output}", failure.reason)).into());
            }
        };
        let site = repo.site(path).await?;
        let runner = CheckRunner {
            site: &site,
            base: &receipt.base.commit,
            limit: TIME_LIMIT,
            sandboxed,
            reports: &gate.reports,
        };
        for command in std::mem::take(&mut self.lint_due) {
            let ran = repo.guard(&site, Activity::Check, runner.lint(&command, Log::default())).await?;
            show_run(&command, &ran);
            undo_fixes(repo, &checkout, commit, tree).await?;
            self.linted.push((command, ran));
        }
        let run_command = async |command: &str| {
            let ran = repo.guard(&site, Activity::Check, runner.run(command, Log::default())).await?;
            show_run(command, &ran);
            let seen = RecordedRun { id: self.runs.len(), test_run: ran.test_run.clone() };
            self.runs.push(CommandRun { commit: commit.clone(), command: command.into(), seen });
            Ok(ran)
        };
        final_checks.round(repo, &checkout, tree, excused, run_command).await
    }

    fn runs_of(&self, commit: &CommitId, command: &str) -> Vec<RecordedRun> {
        let runs = self.runs.iter().filter(|run| run.commit == *commit && run.command == command);
        runs.map(|run| run.seen.clone()).collect()
    }
}
