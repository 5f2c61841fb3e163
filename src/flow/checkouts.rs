//! Prepares every checkout in the same way: copy local files, set up, and in the end tear down.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::driver::{Driver, OnReset};
use super::local_files::{self, LocalFiles};
use super::python;
use crate::config::{Settings, detect};
use crate::git::{Activity, Checkout, Repo};
use crate::model::{Event, Problem, Rejection, Run, text};
use crate::process::{self, Job, Site};
use crate::report::terminal;
use crate::store::{self, views};

/// Lockfiles that a user's own set-up command is likely to read.
const LOCKFILES: [&str; 6] =
    ["Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "mix.lock", "requirements.txt"];

impl Driver {
    pub(super) async fn open_checkout(&self) -> Result<()> {
        if self.opened.get().is_none() {
            let run = self.run();
            let local = self.local_files().await?.paths.clone();
            let _ = self.opened.set(Checkout::open(&self.repo, &run.worktree, Some(&run.branch), local)?);
        }
        Ok(())
    }

    pub(super) async fn local_files(&self) -> Result<&LocalFiles> {
        let (run, settings) = (self.run(), self.settings());
        let find = || LocalFiles::find(&self.repo, &settings, &run.worktree, &run.base.commit);
        self.local_files.get_or_try_init(find).await
    }

    /// Makes the run's worktree, which is at its head, fit to work in.
    pub(super) async fn prepare(&self) -> Result<()> {
        let checkout = self.checkout()?;
        self.copy_local_files(&checkout.path).await?;
        let failure = self.set_up(checkout).await?;
        if self.run().unsettled {
            self.reset_to_head(OnReset::Discard).await?;
            self.record_all(self.run().open_attempt().is_none().then_some(Event::Settled))?;
        }
        failure.map_or(Ok(()), |failure| Err(set_up_problem(&failure).into()))
    }

    pub(super) async fn copy_local_files(&self, top: &Path) -> Result<()> {
        let began = jiff::Timestamp::now();
        if self.local_files().await?.copy_into(&self.repo.main, &self.repo.site(top).await?).await? {
            self.repo.note_busy(top, Activity::SetUp, began);
        }
        Ok(())
    }

    /// Gives the checkout its own environments. A failure of the set-up command is a value, since an attempt
    /// may be to blame.
    pub(super) async fn set_up(&self, checkout: &Checkout) -> Result<Option<Rejection>> {
        let site = self.repo.site(&checkout.path).await?;
        let head = self.run().head.clone();
        prepare_python(&self.repo, &site, &head).await?;
        let failure = self.run_set_up_command(checkout, &site).await?;
        let began = jiff::Timestamp::now();
        let replaced = local_files::replace_borrowed(&site).await?;
        if !replaced.is_empty() {
            self.repo.note_busy(&site.top, Activity::SetUp, began);
        }
        checkout.exclude_paths(replaced.into_iter().chain(python::link_under_users_name(&site)?))?;
        Ok(failure)
    }

    /// Runs the set-up command, unless it has run here with these lockfiles.
    async fn run_set_up_command(&self, checkout: &Checkout, site: &Site) -> Result<Option<Rejection>> {
        let (settings, detected) = (self.settings(), detect::detect(&checkout.path));
        let Some(command) = super::request::setup(&settings, &detected) else { return Ok(None) };
        let mut sum = crc32fast::Hasher::new();
        sum.update(command.as_bytes());
        for file in detected.lockfiles.iter().map(String::as_str).chain(LOCKFILES) {
            sum.update(&fs::read(checkout.path.join(file)).unwrap_or_default());
        }
        // In the checkout, so that whatever wipes the installed packages wipes this too.
        let (marker, sum) = (views::folder(&checkout.path).join("set-up"), sum.finalize().to_string());
        match fs::read_to_string(&marker).ok().as_deref() {
            Some(done) if done == sum => return Ok(None),
            Some("") => process::end_marked(&mark(&checkout.path)).await,
            _ => {}
        }
        self.unsettle()?;
        store::replace(&marker.with_file_name(".gitignore"), "*\n")?;
        store::replace(&marker, "")?;
        terminal::doing("set-up", &command);
        let before = checkout.untracked().await?;
        let running = self.run_lasting(set_up_job(&command, site), &checkout.path);
        let ended = self.repo.guard(site, Activity::SetUp, running).await;
        checkout.exclude_set_up_paths(&before).await?;
        let (exit, output) = ended?;
        if exit == process::Exit::Code(0) {
            return store::replace(&marker, sum).map(|()| None);
        }
        let reason =
            format!("the set-up command `{}` {exit}", text::line(&process::secrets::mask(&command), 200));
        Ok(Some(Rejection::new(reason, output)))
    }

    /// Runs a job whose servers may live until the checkout at `top` is torn down, and gives its last lines.
    pub(super) async fn run_lasting(&self, job: Job, top: &Path) -> Result<(process::Exit, String)> {
        let job =
            job.limit(self.settings().check_timeout).env("AUTOPILOT_BASE", self.run().base_in_worktree());
        let log = self.run().checked_out.then(|| self.own_file("logs/set-up.log"));
        job.run_lasting(mark(top), log.as_deref()).await
    }

    /// Runs `work` in a fresh checkout of `commit`, which is gone afterwards. The inner error is a
    /// failure of its set-up.
    pub(super) async fn in_fresh_checkout<T>(
        &self,
        commit: &str,
        work: impl AsyncFnOnce(&Checkout) -> Result<T>,
    ) -> Result<Result<T, Rejection>> {
        let path = gate_path(&self.run());
        let result = async {
            self.repo.add_worktree(&path, None, commit).await?;
            let local = self.local_files().await?.paths.clone();
            let checkout = Checkout::open(&self.repo, &path, None, local)?;
            self.copy_local_files(&path).await?;
            if let Some(failure) = self.set_up(&checkout).await? {
                return Ok(Err(failure));
            }
            checkout.reset(&self.repo, commit, &self.repo.tree(commit).await?, async |_| Ok(())).await?;
            work(&checkout).await.map(Ok)
        };
        let result = result.await;
        // After an interrupt the teardown command cannot run, so the next start sees to it.
        if !process::interrupt::requested() || self.settings().teardown_cmd.is_none() {
            self.remove_gate_checkouts().await?;
        }
        result
    }

    pub(super) async fn remove_gate_checkouts(&self) -> Result<()> {
        let path = gate_path(&self.run());
        if path.exists() { remove(&self.repo, &self.settings(), &path).await } else { Ok(()) }
    }

    /// Tells every child of the run what it needs to share the machine.
    pub(super) fn export_hints(&self) {
        let workers = self.settings().test_concurrency.0.to_string();
        let runners = [
            "RUST_TEST_THREADS",
            "NEXTEST_TEST_THREADS",
            "PYTEST_XDIST_AUTO_NUM_WORKERS",
            "VITEST_MAX_WORKERS",
        ];
        let more = ["VITEST_MAX_THREADS", "VITEST_MAX_FORKS", "TURBO_CONCURRENCY", "NX_PARALLEL"];
        for name in runners.into_iter().chain(more).filter(|name| process::var(name).is_none()) {
            process::export(name, &workers);
        }
        process::export("AUTOPILOT_TEST_CONCURRENCY", &workers);
        let settings = self.settings();
        for path in settings.symlinks.0.iter().chain(&settings.copies.0).filter(|path| path.contains("env")) {
            // An agent or a test may well print what these files hold.
            process::secrets::consider_file(
                &views::read_text(&self.repo.main.join(path)).unwrap_or_default(),
            );
        }
        export_compose_name(&self.project(), &self.run());
    }
}

/// Compose would name a stack after each checkout's folder, and so start a second one for the final gate.
pub(super) fn export_compose_name(project: &str, run: &Run) {
    static USERS_OWN: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    if !USERS_OWN.get_or_init(|| process::var("COMPOSE_PROJECT_NAME").is_some()) {
        let name = text::slug(&format!("{project}-{}", run.name)).replace(|c: char| !c.is_ascii(), "x");
        process::export("COMPOSE_PROJECT_NAME", name.trim_start_matches('_'));
    }
}

pub(super) async fn prepare_python(repo: &Repo, site: &Site, commit: &str) -> Result<()> {
    python::prepare(site, async || repo.has_path(commit, |path| path.ends_with(".py")).await).await
}

pub(super) fn set_up_job(command: &str, site: &Site) -> Job {
    let job = Job::shell(command).at(site);
    // uv would install into the active environment, and not into the one that this command makes.
    if command.contains("uv venv") { job.unset("VIRTUAL_ENV") } else { job }
}

/// Tears a checkout down and deletes it. A failing teardown only warns.
pub(super) async fn remove(repo: &Repo, settings: &Settings, path: &Path) -> Result<()> {
    if let Some(command) = settings.teardown_cmd.as_ref().filter(|_| path.is_dir()) {
        let site = repo.site(path).await?;
        let job = Job::merged_shell(command).at(&site).limit(settings.check_timeout);
        let output = repo.guard(&site, Activity::SetUp, job.output_within(1 << 20)).await?;
        if !output.ok() {
            tracing::warn!("AUTOPILOT_TEARDOWN_CMD failed in {}: {}", path.display(), output.complaint());
        }
    }
    process::end_marked(&mark(path)).await;
    repo.remove_worktree(path).await
}

/// Beside the worktree, so that relative paths out of the project lead to the same places.
pub(super) fn gate_path(run: &Run) -> PathBuf {
    run.worktree.with_file_name(format!("{}.gate", run.name))
}

pub(super) fn set_up_problem(failure: &Rejection) -> Problem {
    Problem::failed(format!("{}\n{}", failure.reason, text::last_lines(&failure.output, 25)).trim_end())
        .hint("mend it, or set AUTOPILOT_SETUP_CMD; then run the same command again")
}

fn mark(path: &Path) -> String {
    format!("set-up:{:08x}", crc32fast::hash(path.as_os_str().as_encoded_bytes()))
}
