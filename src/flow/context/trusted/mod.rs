//! Reads the project's settings and prompts without what somebody else's branch has done to them.
//!
//! Where the main checkout has such changes, both are read from a stand-in for it, in which each changed file
//! is the base's. That covers the settings file, a link in its place, and the scripts that it sources or runs.

mod stand_in;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use self::stand_in::StandIn;
use crate::agent::prompt::{OVERRIDES, Prompts};
use crate::config::{self, FILE, PREFIX, Settings, file};
use crate::git::Repo;
use crate::model::text;

/// The project's files as far as they may give orders.
struct Trusted {
    /// `None` means that the main checkout serves as it is.
    stand_in: Option<StandIn>,
    base: Option<String>,
    foreign: BTreeSet<String>,
    /// Where the settings file is somebody else's, the assignments that the user has added to it.
    own_assignments: Option<String>,
}

/// The settings for work in this repository. It says so where it passes over a file.
pub async fn settings(repo: &Repo) -> Result<Settings> {
    let (settings, trusted) = load(repo).await?;
    trusted.warn(repo);
    Ok(settings)
}

/// The settings for a run that is under way with `current`. Checking out somebody else's branch may have
/// overwritten the user's own file, and that is no wish to drop the caps that it had.
pub async fn changed_settings(repo: &Repo, current: &Settings) -> Result<Settings> {
    let (newer, trusted) = load(repo).await?;
    let Some(own) = &trusted.own_assignments else { return Ok(newer) };
    trusted.warn(repo);
    let mut given = current.given.clone();
    given.extend(newer.given.into_iter().filter(|(name, _)| own.contains(&format!("{PREFIX}{name}="))));
    Ok(Settings::parse(given)?)
}

pub async fn prompts(repo: &Repo, settings: &Settings) -> Result<Prompts> {
    let trusted = Trusted::find(repo, settings.base_branch.as_deref()).await?;
    Prompts::load(trusted.top(repo))
}

/// Whether the settings file in the main checkout is somebody else's.
pub async fn has_foreign_settings(repo: &Repo) -> Result<bool> {
    if !repo.foreign_changes(None).await?.paths.iter().any(|path| stand_in::is_same_path(path, FILE)) {
        return Ok(false);
    }
    // It may still be that of a base which the settings name.
    Ok(load(repo).await.map_or(true, |(_, trusted)| trusted.own_assignments.is_some()))
}

/// The base may be named by the settings themselves, so those of the default branch are read first.
async fn load(repo: &Repo) -> Result<(Settings, Trusted)> {
    let trusted = Trusted::find(repo, None).await?;
    let settings = config::load_from(trusted.top(repo), &repo.main).await?;
    if trusted.stand_in.is_none() || settings.base_branch.is_none() {
        return Ok((settings, trusted));
    }
    let trusted = Trusted::find(repo, settings.base_branch.as_deref()).await?;
    let mut on_base = config::load_from(trusted.top(repo), &repo.main).await?;
    on_base.base_branch = on_base.base_branch.or(settings.base_branch);
    Ok((on_base, trusted))
}

impl Trusted {
    async fn find(repo: &Repo, named_base: Option<&str>) -> Result<Self> {
        let foreign = repo.foreign_changes(named_base).await?;
        let settings_path = foreign.paths.iter().find(|path| stand_in::is_same_path(path, FILE));
        let mut own_files = config::files(&repo.main);
        own_files.push(repo.main.join(OVERRIDES));
        let has_orders = own_files.iter().any(|path| path.symlink_metadata().is_ok())
            || foreign.paths.iter().any(|path| path == FILE || path.starts_with(OVERRIDES));
        if foreign.paths.is_empty() || !has_orders {
            return Ok(Self { stand_in: None, base: None, foreign: BTreeSet::new(), own_assignments: None });
        }

        let unmade = "cannot set aside the files of the branch that is checked out";
        let stand_in = StandIn::without(&repo.main, &foreign.paths).context(unmade)?;
        for (path, mode) in repo.base_modes(&foreign).await? {
            let Some(base) = &foreign.base else { break };
            if let Some(content) = repo.file(base, &path).await? {
                stand_in.put(&path, &content, mode).context(unmade)?;
            }
        }
        let mut own_assignments = None;
        if let Some(path) = settings_path {
            let own =
                assignments_of_user(&repo.main.join(FILE), &repo.foreign_versions(&foreign, path).await?);
            let of_base = read_text(&stand_in.top.join(FILE));
            let own = file::assignments_beyond(&own, &[&of_base]);
            if !own.is_empty() {
                stand_in.put(FILE, format!("{of_base}\n{own}").as_bytes(), 0o600).context(unmade)?;
            }
            own_assignments = Some(own);
        }
        Ok(Self { stand_in: Some(stand_in), base: foreign.base, foreign: foreign.paths, own_assignments })
    }

    fn top<'a>(&'a self, repo: &'a Repo) -> &'a Path {
        self.stand_in.as_ref().map_or(&repo.main, |stand_in| &stand_in.top)
    }

    /// Names the files that would have given orders, and that differ from what was used in their place.
    fn warn(&self, repo: &Repo) {
        let top = self.top(repo);
        let sources: Vec<String> = config::files(top).iter().map(|file| read_text(file)).collect();
        let linked = fs::read_link(repo.main.join(FILE)).unwrap_or_default();
        let gives_orders = |path: &&String| {
            let name = path.rsplit('/').next().unwrap_or(path);
            *path == FILE
                || path.starts_with(OVERRIDES)
                || linked.ends_with(path)
                || sources.iter().any(|source| file::may_run(source, name))
        };
        let differs = |path: &&String| read_text(&repo.main.join(path)) != read_text(&top.join(path));
        let passed_over: Vec<&String> = self.foreign.iter().filter(gives_orders).filter(differs).collect();
        if passed_over.is_empty() {
            return;
        }
        let instead = match &self.base {
            Some(base) => {
                let base = base.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
                format!("what {} has is used instead", base.replace("/HEAD", "'s default branch"))
            }
            None => "no base branch was found to use instead".into(),
        };
        tracing::warn!(
            "not using this branch's {}, which commits from outside this clone have changed; {instead}. \
             `autopilot set NAME VALUE` still applies",
            text::list(&passed_over, 5, ", ")
        );
    }
}

/// The assignments in the working file that no foreign version has. A link's text is all somebody else's.
fn assignments_of_user(working: &Path, foreign_versions: &[Vec<u8>]) -> String {
    if working.is_symlink() {
        return String::new();
    }
    let versions: Vec<String> = foreign_versions.iter().filter_map(|bytes| text::decode(bytes)).collect();
    file::assignments_beyond(&read_text(working), &versions.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Only a regular file is read, since somebody else's link may lead to a device that never ends.
fn read_text(path: &Path) -> String {
    if !path.is_file() {
        return String::new();
    }
    fs::read(path).ok().and_then(|bytes| text::decode(&bytes)).unwrap_or_default()
}
