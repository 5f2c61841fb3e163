//! Removes the worktree of a run that is finished or cancelled. The run's branch, its ledger and its backups all stay.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::config::{self, Settings};
use crate::flow::checkouts;
use crate::git::{Activity, Busy, Checkout, Repo};
use crate::model::{Action, CommitId, Phase, Run, TreeId, text};
use crate::process::secrets::env_file::is_env_file;
use crate::setup::{LocalFiles, is_dependencies};
use crate::source::linear::{self, Writer};
use crate::store::{Store, views};
use crate::{process, services};

/// Tools make these folders again when they need them, so they are nobody's work.
const CACHES: [&str; 14] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    ".hypothesis",
    ".gradle",
    ".next",
    ".turbo",
    ".parcel-cache",
    ".cache",
    "_build",
    ".autopilot",
];

/// Servers and file managers write files with these endings at any time.
const BY_PRODUCTS: [&str; 4] = [".log", ".pid", ".pyc", ".DS_Store"];

/// A file's time comes from a clock that may lag by this much.
const CLOCK_LAG: SignedDuration = SignedDuration::from_millis(50);

#[derive(Debug, PartialEq, Eq)]
pub enum Cleaned {
    Removed,
    WouldRemove,
    Unfinished,
    /// The worktree holds work that exists nowhere else. The text says what work.
    Refused(String),
}

#[derive(Clone, Copy)]
pub struct CleanOptions {
    pub dry_run: bool,
    /// The run's ticket was cancelled, so the run will never be finished.
    pub is_cancelled: bool,
}

/// What a worktree holds now.
struct Contents {
    /// The tip of the run's branch.
    tip: CommitId,
    /// The tree of the working files.
    tree: TreeId,
    has_uncommitted_changes: bool,
}

/// Removes the run's worktree, unless the run is unfinished or the worktree holds work that would be lost.
pub async fn clean(
    repo: &Repo,
    settings: &Settings,
    store: &Store,
    run: &Run,
    options: CleanOptions,
) -> Result<Cleaned> {
    let is_finished = run.phase == Phase::Merged && run.delivery.is_some();
    if store.holder().is_some() || !(is_finished || options.is_cancelled) {
        return Ok(Cleaned::Unfinished);
    }
    let _lease = store.lease().await?;
    let local_files = LocalFiles::find(repo, settings, &run.worktree, &run.base.commit).await?;
    let checkout = Checkout::open(repo, &run.worktree, Some(&run.branch), local_files.paths)?;
    if !run.unsettled {
        checkout.trust_index()?;
    }
    let contents = read_contents(repo, &checkout).await?;
    if let Some(why) = reason_to_keep(repo, run, &checkout, &contents, options.is_cancelled).await? {
        return Ok(Cleaned::Refused(why));
    }
    if options.dry_run {
        return Ok(Cleaned::WouldRemove);
    }
    let Contents { tip, tree, has_uncommitted_changes } = contents;
    if has_uncommitted_changes {
        repo.keep(&run.backup_ref("set-aside", &tree), &tree, &tip, "The run's ticket was cancelled").await?;
    }
    remove_checkouts(repo, settings, store, run).await?;
    Ok(Cleaned::Removed)
}

/// Whether the ticket of an unfinished run is cancelled in Linear. Returns `None` if that cannot be learned.
pub async fn is_cancelled(settings: &Settings, run: &Run) -> Option<bool> {
    if run.phase == Phase::Merged || !run.is_ticket() || run.issue().is_some() {
        return None;
    }
    let client = linear::client(settings).ok()??;
    Writer::new(client, run.identifier()).is_cancelled().await
}

async fn read_contents(repo: &Repo, checkout: &Checkout) -> Result<Contents> {
    let tip = checkout.tip(repo).await?.unwrap_or_default();
    let tree = checkout.snapshot().await?;
    let has_uncommitted_changes = tree != repo.tree(&tip).await?;
    Ok(Contents { tip, tree, has_uncommitted_changes })
}

/// Says what work would be lost with the worktree, if any.
async fn reason_to_keep(
    repo: &Repo,
    run: &Run,
    checkout: &Checkout,
    contents: &Contents,
    is_cancelled: bool,
) -> Result<Option<String>> {
    // What an agent left when its ticket was cancelled goes into a backup, as any unfinished attempt does.
    let are_changes_an_agents = is_cancelled && run.unsettled;
    if !are_changes_an_agents && (contents.has_uncommitted_changes || !checkout.is_on_branch().await?) {
        return Ok(Some("it has changes that are not committed on its branch".into()));
    }
    if !checkout.nested_repositories().is_empty() || !checkout.stranded_submodules().await?.is_empty() {
        return Ok(Some("it has work in a submodule or a nested repository".into()));
    }
    if !is_cancelled && has_undelivered_commits(repo, run, contents).await? {
        return Ok(Some("its commits have not been delivered or pushed".into()));
    }
    let files = files_to_keep(repo, checkout).await?;
    if !files.is_empty() {
        let listed = text::list(&files, 5, ", ");
        return Ok(Some(format!("no commit has {listed}; move or delete that, and clean again")));
    }
    Ok(None)
}

async fn has_undelivered_commits(repo: &Repo, run: &Run, contents: &Contents) -> Result<bool> {
    if let Some(delivery) = &run.delivery
        && delivery.commit == contents.tip
        && delivery.action != Action::Hold
    {
        return Ok(false);
    }
    let differs_from_base = contents.tree != repo.tree(&run.base.commit).await?;
    Ok(differs_from_base && !repo.is_on_a_remote(&contents.tip).await?)
}

/// Returns the untracked files that only this checkout has and that cannot be made again. These are the plans that a
/// goal wrote, and the files that a person wrote.
async fn files_to_keep(repo: &Repo, checkout: &Checkout) -> Result<Vec<String>> {
    let mut files = Vec::new();
    if let Ok(plans) = views::folder(&checkout.path).join("plans").read_dir() {
        for plan in plans.flatten() {
            files.push(format!(".autopilot/plans/{}", plan.file_name().to_string_lossy()));
        }
    }
    let busy_times = repo.busy_times(&checkout.path);
    for path in checkout.files_outside_snapshots(is_cache).await? {
        let file = checkout.path.join(&path);
        let Ok(metadata) = file.symlink_metadata() else { continue };
        let changed_at = Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or_default();
        let is_disposable = !metadata.is_file()
            || busy_times.iter().any(|busy| was_written_during(busy, &path, changed_at))
            || BY_PRODUCTS.iter().any(|ending| path.ends_with(ending))
            || has_same_contents(&file, &repo.main.join(&path));
        if !is_disposable {
            files.push(path);
        }
    }
    Ok(files)
}

fn is_cache(folder: &Path) -> bool {
    is_dependencies(folder)
        || folder.join("CACHEDIR.TAG").exists()
        || CACHES.iter().any(|name| folder.ends_with(name))
}

/// Whether the file at `path` is taken to be the work of the call, the check or the set-up that ran in `busy`.
fn was_written_during(busy: &Busy, path: &str, changed_at: Timestamp) -> bool {
    // Calls and checks rarely write an env file, and a person may well save such a file while they run.
    if is_env_file(path) && busy.activity != Activity::SetUp {
        return false;
    }
    (busy.since - CLOCK_LAG..=busy.until).contains(&changed_at)
}

fn has_same_contents(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
    size(one) == size(other) && std::fs::read(one).ok() == std::fs::read(other).ok()
}

/// Ends what the run has left running, and removes its worktree and the checkout of its final gate.
async fn remove_checkouts(repo: &Repo, settings: &Settings, store: &Store, run: &Run) -> Result<()> {
    process::adopt_run(&store.folder, &settings.keep_processes);
    process::end_leftovers().await;
    services::end_all(store, config::state_folder().as_deref()).await;
    let project = services::project(&repo.main, repo.remote().await?.as_ref());
    services::export_compose_name(&project, run);
    for path in [&checkouts::gate_path(run), &run.worktree] {
        if path.exists() {
            checkouts::remove(repo, settings, path).await?;
        }
    }
    Ok(())
}
