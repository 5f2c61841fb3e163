//! Finds the receipt for a commit, and can hold its trial again. Both may be a stranger's, so no
//! settings file is read and every command is screened.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config;
use crate::gate::check::CheckRunner;
use crate::gate::final_checks::{FinalChecks, Round, RoundRunner};
use crate::gate::ratchet::evidence::{History, Seen};
use crate::gate::results::failing_lines;
use crate::gate::screen::screen;
use crate::git::{Activity, FetchOutcome, Repo, receipt_ref};
use crate::model::{Kind, Problem, ended, text};
use crate::process::Log;
use crate::process::secrets::MASK;
use crate::report::receipt::{self, Gate, Receipt};
use crate::report::{clock, terminal};
use crate::setup::{self, CheckoutSpec, LocalFiles, Prepared, SetUpCommand};

const LIMIT: Duration = Duration::from_secs(30 * 60);

fn refused(message: String) -> Problem {
    Problem::new(Kind::Refused, message)
}

pub async fn find_receipt(repo: &Repo, commit: &str) -> Result<Receipt> {
    let tree = repo.tree(commit).await?;
    let mut json = repo.receipt(&tree).await?;
    for remote in repo.remotes().await?.iter().filter(|_| json.is_none()).collect::<Vec<_>>() {
        let name = receipt_ref(&tree);
        match repo.fetch(remote, &name, &name).await? {
            FetchOutcome::Fetched => {
                json = repo.receipt(&tree).await?;
                break;
            }
            FetchOutcome::NoSuchRef => {}
            FetchOutcome::Failed(failure) => {
                tracing::warn!("cannot ask {} for the receipt: {}", remote.name, failure.message);
            }
        }
    }
    let short = text::short(commit);
    let json = json.ok_or_else(|| {
        refused(format!("no receipt matches the tree of {short}"))
            .hint("autopilot did not deliver it, or it was changed since; an earlier commit can be named")
    })?;
    let version =
        serde_json::from_slice::<serde_json::Value>(&json).ok().and_then(|json| json["version"].as_u64());
    if version.is_some_and(|version| version > u64::from(receipt::VERSION)) {
        return Err(refused(format!("the receipt for {short} is from a newer autopilot"))
            .hint("upgrade autopilot")
            .into());
    }
    let receipt: Receipt = serde_json::from_slice(&json)
        .map_err(|error| refused(format!("the receipt for {short} is damaged: {error}")))?;
    match &receipt.gate {
        _ if receipt.tree != tree => {
            Err(refused(format!("the receipt filed for {short} is about another tree")).into())
        }
        None => Err(refused(format!("the receipt for {short} shows no passed final gate")).into()),
        Some(_) => Ok(receipt),
    }
}

/// Repeats the receipt's checks in a fresh checkout of `commit`.
///
/// A password that was masked in a command is left empty, since a stranger's code gets none of the auditor's.
pub async fn rerun(repo: &Repo, commit: &str, receipt: &Receipt) -> Result<()> {
    let mut gate = receipt.gate.clone().context("the receipt has no final gate")?;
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
    repeat_gate(repo, commit, receipt, &gate).await
}

async fn repeat_gate(repo: &Repo, commit: &str, receipt: &Receipt, gate: &Gate) -> Result<()> {
    let mut final_checks = gate.final_checks();
    for required in &mut final_checks.others {
        // As in the final gate, a task's criterion that is the verify command tolerates what that does.
        required.tolerant |= gate.verify.as_ref() == Some(&required.command);
    }
    if final_checks.commands().is_empty() {
        return Err(refused("the receipt has no check to repeat: the work is unverified".into()).into());
    }
    let all = || {
        gate.setup.iter().map(|setup| ("the set-up command", setup.as_str())).chain(final_checks.commands())
    };
    terminal::show("The receipt's commands:");
    all().for_each(|(_, command)| terminal::show(&format!("  {}", command.replace('\n', "\n  "))));
    for (label, command) in all() {
        screen(command).map_err(|refusal| {
            refused(format!("{label} is not run, because {refusal}")).hint("if you trust it, run it yourself")
        })?;
    }
    // A stranger's receipt can ask for the sandbox, but cannot refuse the auditor's.
    let sandboxed = gate.sandboxed || config::from_environment()?.check_sandbox;
    if sandboxed {
        crate::gate::check::probe_sandbox().await?;
    }
    let mut audit = Audit { repo, commit, receipt, gate, sandboxed, runs: Vec::new() };
    let result = final_checks.run(&mut audit).await?;
    if !result.flaky.is_empty() {
        tracing::warn!("flaky here: {}", text::list(&result.flaky, 8, ", "));
    }
    let Some(failure) = result.failure else { return Ok(()) };
    let lines = failing_lines(&failure.output);
    Err(refused(format!("the checks do not pass here: {}\n{lines}", failure.reason)).into())
}

/// Runs a receipt's commands. It takes nothing on trust: a failure that the receipt tolerates is tried on the base.
struct Audit<'a> {
    repo: &'a Repo,
    commit: &'a str,
    receipt: &'a Receipt,
    gate: &'a Gate,
    sandboxed: bool,
    /// Each with its commit and its command.
    runs: Vec<(String, String, Seen)>,
}

impl RoundRunner for Audit<'_> {
    async fn round(&mut self, final_checks: &FinalChecks, excused: &BTreeSet<String>) -> Result<Round> {
        round_on(self.commit, final_checks, excused, self).await
    }

    async fn run_base(&mut self, command: &str) -> Result<()> {
        terminal::show("On the base:");
        // The receipt may be a stranger's, so its base must be a commit's id and nothing that git would interpret.
        let base = &self.receipt.base.commit;
        let is_id = base.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id || !self.repo.is_ancestor(base, self.commit).await.unwrap_or(false) {
            let message =
                "the receipt tolerates failures of its base, which is not in this commit's history here";
            return Err(refused(message.into())
                .hint("in a shallow clone, run `git fetch --unshallow` first")
                .into());
        }
        let final_checks =
            FinalChecks { verify: Some(command.into()), threshold: Default::default(), others: Vec::new() };
        round_on(base, &final_checks, &BTreeSet::new(), self).await.map(drop)
    }

    fn history(&self, command: &str, base_command: &str) -> History {
        let runs = |commit: &str, command: &str| {
            let own = self.runs.iter().filter(|(on, ran, _)| on == commit && ran == command);
            own.map(|(.., seen)| seen.clone()).collect()
        };
        History {
            tree: runs(self.commit, command),
            base: runs(&self.receipt.base.commit, base_command),
            ..History::default()
        }
    }
}

/// One round of `final_checks`, in a fresh checkout of `commit`.
async fn round_on(
    commit: &str,
    final_checks: &FinalChecks,
    excused: &BTreeSet<String>,
    audit: &mut Audit<'_>,
) -> Result<Round> {
    let Audit { repo, receipt, gate, sandboxed, .. } = *audit;
    let tree = repo.tree(commit).await?;
    let folder = tempfile::Builder::new()
        .prefix("autopilot-audit-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let path = folder.path().canonicalize()?.join("checkout");
    // Nothing of the auditor's own checkout is copied, and no setting is read.
    let spec = CheckoutSpec {
        local_files: &LocalFiles::default(),
        command: SetUpCommand::Given(gate.setup.as_deref()),
        head: commit.into(),
        base: receipt.base.commit.clone(),
        limit: LIMIT,
        log: None,
        before_command: Box::new(|| Ok(())),
    };
    repo.distrust_checkouts();
    let result = async {
        let checkout = match setup::prepare(repo, &path, None, commit, &spec).await? {
            Prepared::Ready(checkout) => checkout,
            Prepared::SetUpFailed(failure) => {
                let output = text::last_lines(&failure.output, 25);
                return Err(refused(format!("{}\n{output}", failure.reason)).into());
            }
        };
        let site = repo.site(&path).await?;
        let runner = CheckRunner {
            site: &site,
            base: &receipt.base.commit,
            limit: LIMIT,
            sandboxed,
            reports: &gate.reports,
        };
        let run = async |command: &str| {
            let ran = repo.guard(&site, Activity::Check, runner.run(command, Log::default())).await?;
            let counts = ran.measure.results.counts.map(|counts| format!(": {counts}")).unwrap_or_default();
            terminal::show(&format!(
                "{} {}{counts} ({})",
                text::line(command, 70),
                ended(ran.measure.exit),
                clock::span(ran.seconds)
            ));
            let seen = Seen { id: audit.runs.len(), measure: ran.measure.clone() };
            audit.runs.push((commit.into(), command.into(), seen));
            Ok(ran)
        };
        final_checks.round(repo, &checkout, &tree, excused, run).await
    };
    let result = result.await;
    setup::end_servers(&path).await;
    repo.remove_worktree(&path).await?;
    result
}
