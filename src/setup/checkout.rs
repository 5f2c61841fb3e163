//! The one way to prepare a checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::command::set_up_command;
use super::local_files::{self, LocalFiles};
use super::python;
use crate::config::{Settings, detect};
use crate::git::{Activity, Checkout, Repo};
use crate::model::{CommitId, Rejection, text};
use crate::process::{self, Exit, Job, Site, files, secrets};
use crate::report::terminal;
use crate::store::views;

/// Lockfiles that a user's own set-up command is likely to read.
const LOCKFILES: [&str; 6] =
    ["Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "mix.lock", "requirements.txt"];

/// What a checkout gets besides the files of its commit.
pub struct CheckoutSpec<'a> {
    pub local_files: &'a LocalFiles,
    pub command: SetUpCommand,
    /// The commit whose files show whether this is a Python project.
    pub head: CommitId,
    /// The commit that the set-up command gets as `AUTOPILOT_BASE`.
    pub base: CommitId,
    pub limit: Duration,
    pub log: Option<PathBuf>,
    /// Called just before the set-up command runs. A run records here that its worktree may change.
    pub before_command: Box<dyn Fn() -> Result<()> + 'a>,
}

pub enum SetUpCommand {
    /// The command that the settings name, or else the one that is detected in the checkout.
    FromSettings(std::rc::Rc<Settings>),
    /// The command that a receipt names or that a run has pinned, if there is any.
    Given(Option<String>),
}

impl SetUpCommand {
    /// Returns the command for a checkout in which `detected` was found.
    pub fn resolve(&self, detected: &detect::Detected) -> Option<String> {
        match self {
            Self::FromSettings(settings) => set_up_command(settings, detected),
            Self::Given(command) => command.clone(),
        }
    }
}

/// The outcome of work that needs a set-up. A failure of the set-up command is a value, since the change that is
/// being judged may be to blame.
pub enum Prepared<T> {
    Ready(T),
    SetUpFailed(Rejection),
}

/// Adds a checkout of `commit` at `path` and sets it up. Whatever set-up changed in tracked files is undone.
pub async fn prepare(
    repo: &Repo,
    path: &Path,
    branch: Option<&str>,
    commit: &CommitId,
    spec: &CheckoutSpec<'_>,
) -> Result<Prepared<Checkout>> {
    repo.add_worktree(path, branch, commit).await?;
    let checkout = Checkout::open(repo, path, branch, spec.local_files.paths.clone())?;
    if let Some(failure) = set_up(repo, &checkout, spec).await? {
        return Ok(Prepared::SetUpFailed(failure));
    }
    checkout.reset(repo, commit, &repo.tree(commit).await?, async |_| Ok(())).await?;
    Ok(Prepared::Ready(checkout))
}

/// Gives an existing checkout whatever it lacks of `spec`. Returns the set-up command's failure, if it failed.
pub async fn set_up(repo: &Repo, checkout: &Checkout, spec: &CheckoutSpec<'_>) -> Result<Option<Rejection>> {
    terminal::doing("set-up", "local files and the environment");
    spec.local_files.copy_into(repo, &checkout.path).await?;
    let site = repo.site(&checkout.path).await?;
    python::prepare(&site, async || repo.has_path(&spec.head, |path| path.ends_with(".py")).await).await?;
    let failure = run_command(repo, checkout, &site, spec).await?;

    let began = jiff::Timestamp::now();
    let replaced = local_files::replace_borrowed(&site).await?;
    if !replaced.is_empty() {
        repo.note_busy(&site.top, Activity::SetUp, began);
    }
    checkout.exclude_paths(replaced.into_iter().chain(python::link_under_users_name(&site)?))?;
    Ok(failure)
}

/// Runs the set-up command, unless it has already run in this checkout with these lockfiles.
async fn run_command(
    repo: &Repo,
    checkout: &Checkout,
    site: &Site,
    spec: &CheckoutSpec<'_>,
) -> Result<Option<Rejection>> {
    let detected = detect::detect(&checkout.path);
    let Some(command) = spec.command.resolve(&detected) else { return Ok(None) };

    // The marker lies in the checkout, so that whatever wipes the installed packages wipes the marker too.
    // It is empty while the command runs, and holds the checksum once the command has passed.
    let marker = marker(&checkout.path);
    let checksum = checksum(&command, &checkout.path, &detected.lockfiles);
    match fs::read_to_string(&marker).ok().as_deref() {
        Some(done) if done == checksum => return Ok(None),
        Some("") => end_servers(&checkout.path).await,
        _ => {}
    }
    (spec.before_command)()?;
    files::replace(&marker.with_file_name(".gitignore"), "*\n")?;
    files::replace(&marker, "")?;

    let show_line = terminal::doing_with_output("set-up", &command);
    let mut job = Job::shell(&command).at(site).limit(spec.limit).env("AUTOPILOT_BASE", spec.base.as_str());
    if command.contains("uv venv") {
        // uv would install into the active environment, and not into the environment that this command makes.
        job = job.unset("VIRTUAL_ENV");
    }
    let untracked_before = checkout.untracked().await?;
    let running = job.run_lasting_watched(server_mark(&checkout.path), spec.log.as_deref(), show_line);
    let ended = repo.guard(site, Activity::SetUp, running).await;
    checkout.exclude_set_up_paths(&untracked_before).await?;
    let (exit, output) = ended?;
    if exit != Exit::Code(0) {
        let shown = text::line(&secrets::mask(&command), 200);
        return Ok(Some(Rejection::new(format!("the set-up command `{shown}` {exit}"), output)));
    }
    files::replace(&marker, checksum)?;
    Ok(None)
}

fn marker(top: &Path) -> PathBuf {
    views::folder(top).join("set-up")
}

/// Whether a set-up command has run in the checkout at `top`.
pub fn has_run(top: &Path) -> bool {
    marker(top).exists()
}

/// Makes the next set-up of the checkout at `top` end the servers of the last one, and run the command again.
pub fn mark_unfinished(top: &Path) -> Result<()> {
    files::replace(&marker(top), "")
}

fn checksum(command: &str, top: &Path, lockfiles: &[String]) -> String {
    let mut sum = crc32fast::Hasher::new();
    sum.update(command.as_bytes());
    for file in lockfiles.iter().map(String::as_str).chain(LOCKFILES) {
        sum.update(&fs::read(top.join(file)).unwrap_or_default());
    }
    sum.finalize().to_string()
}

/// The mark that the servers inherit which set-up starts for the checkout at `top`.
pub fn server_mark(top: &Path) -> String {
    format!("set-up:{:08x}", crc32fast::hash(top.as_os_str().as_encoded_bytes()))
}

/// Ends the servers that set-up started for the checkout at `top`.
pub async fn end_servers(top: &Path) {
    process::end_marked(&server_mark(top)).await;
}
