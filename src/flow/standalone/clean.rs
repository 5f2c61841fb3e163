//! Removes the worktree of a run that is finished or called off. Its branch, its ledger and what it set aside
//! all stay.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::config::Settings;
use crate::flow::checkouts;
use crate::git::{Activity, Busy, Checkout, Repo};
use crate::model::{Action, Phase, Run, text};
use crate::process::secrets::env_file::is_env_file;
use crate::services;
use crate::setup::{LocalFiles, is_dependencies};
use crate::source::linear::{self, Writer};
use crate::store::{Store, views};

/// Tools make these again at any time, also when a person ran the tool.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .hypothesis .gradle .next \
    .turbo .parcel-cache .cache _build .autopilot";

/// Servers and file managers write these at any time.
const BY_PRODUCTS: [&str; 4] = [".log", ".pid", ".pyc", ".DS_Store"];

/// A file's time comes from a clock that lags a little.
const SLACK: SignedDuration = SignedDuration::from_millis(50);

#[derive(Debug, PartialEq, Eq)]
pub enum Cleaned {
    Removed,
    WouldRemove,
    Unfinished,
    /// It holds work that exists nowhere else.
    Refused(String),
}

#[derive(Clone, Copy)]
pub struct CleanOptions {
    pub dry_run: bool,
    /// The run's ticket was cancelled, so the run will never be finished.
    pub is_cancelled: bool,
}

/// Whether the ticket of an unfinished run is cancelled in Linear. `None` if that cannot be learned.
pub async fn is_cancelled(settings: &Settings, run: &Run) -> Option<bool> {
    if run.phase == Phase::Merged || !run.is_ticket() || run.issue().is_some() {
        return None;
    }
    let client = linear::client(settings).ok()??;
    Writer::new(client, run.identifier()).is_cancelled().await
}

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
    let local = LocalFiles::find(repo, settings, &run.worktree, &run.base.commit).await?;
    let checkout = Checkout::open(repo, &run.worktree, Some(&run.branch), local.paths)?;
    if !run.unsettled {
        checkout.trust_index()?;
    }
    let tip = checkout.tip(repo).await?.unwrap_or_default();
    let tree = checkout.snapshot().await?;
    let has_changes = tree != repo.tree(&tip).await?;
    // What a call left when its ticket was cancelled is set aside, as any unfinished attempt is.
    let is_agents = options.is_cancelled && run.unsettled;
    let is_delivered = run
        .delivery
        .as_ref()
        .is_some_and(|delivery| tip == delivery.commit && delivery.action != Action::Hold);
    let refused = |why: &str| Ok(Cleaned::Refused(why.into()));
    if !is_agents && (has_changes || !checkout.is_on_branch().await?) {
        return refused("it has changes that are not committed on its branch");
    }
    if !checkout.nested_repositories().is_empty() || !checkout.stranded_submodules().await?.is_empty() {
        return refused("it has work in a submodule or a nested repository");
    }
    if !options.is_cancelled
        && !is_delivered
        && tree != repo.tree(&run.base.commit).await?
        && !repo.is_on_a_remote(&tip).await?
    {
        return refused("its commits have not been delivered or pushed");
    }
    let own = persons_files(repo, &checkout).await?;
    if !own.is_empty() {
        let listed = text::list(&own, 5, ", ");
        return refused(&format!("no commit has {listed}; move or delete that, and clean again"));
    }
    if options.dry_run {
        return Ok(Cleaned::WouldRemove);
    }
    if has_changes {
        repo.keep(&run.backup_ref("set-aside", &tree), &tree, &tip, "The run's ticket was cancelled").await?;
    }
    crate::process::adopt_run(&store.folder, &settings.keep_processes);
    crate::process::end_leftovers().await;
    services::end_all(store, crate::config::state_folder().as_deref()).await;
    services::export_compose_name(&services::project(&repo.main, repo.remote().await?.as_ref()), run);
    for path in [&checkouts::gate_path(run), &run.worktree].into_iter().filter(|path| path.exists()) {
        checkouts::remove(repo, settings, path).await?;
    }
    Ok(Cleaned::Removed)
}

/// The files that git does not track and that only this checkout has: the plans that a goal wrote, and
/// what changed while none of the driver's children ran.
async fn persons_files(repo: &Repo, checkout: &Checkout) -> Result<Vec<String>> {
    let plans = views::folder(&checkout.path).join("plans").read_dir().into_iter().flatten().flatten();
    let mut own: Vec<String> =
        plans.map(|plan| format!(".autopilot/plans/{}", plan.file_name().to_string_lossy())).collect();
    let is_cache = |folder: &Path| {
        is_dependencies(folder)
            || folder.join("CACHEDIR.TAG").exists()
            || CACHES.split(' ').any(|name| folder.ends_with(name))
    };
    let busy = repo.busy_times(&checkout.path);
    for path in checkout.files_outside_snapshots(is_cache).await? {
        let file = checkout.path.join(&path);
        let Some(about) = file.symlink_metadata().ok().filter(std::fs::Metadata::is_file) else { continue };
        let changed = Timestamp::new(about.ctime(), about.ctime_nsec() as i32).unwrap_or_default();
        // A person may also save an env file while a call or a check runs, and those rarely write one.
        let may_have_written = |busy: &&Busy| busy.activity == Activity::SetUp || !is_env_file(&path);
        let by_child = busy
            .iter()
            .filter(may_have_written)
            .any(|busy| (busy.since - SLACK..=busy.until).contains(&changed));
        let is_by_product = BY_PRODUCTS.iter().any(|end| path.ends_with(end));
        if !by_child && !is_by_product && !is_same_file(&file, &repo.main.join(&path)) {
            own.push(path);
        }
    }
    Ok(own)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().map(|about| about.len());
    size(one) == size(other) && std::fs::read(one).ok() == std::fs::read(other).ok()
}
