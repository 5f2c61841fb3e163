//! Which factory the user means, and where it keeps its records.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Repo;
use crate::model::{Problem, text};
use crate::source::linear::parse_project;
use crate::store::Store;
use crate::store::factory::Database;
use crate::store::factory_shared::FactoryShared;

#[derive(Clone)]
pub struct Project {
    /// A URL or an absolute path.
    pub source: String,
    pub(super) origin: Origin,
    pub(super) shared: FactoryShared,
}

#[derive(Clone)]
pub(super) enum Origin {
    Linear { slug_id: String },
    Folder(PathBuf),
}

impl Project {
    /// `word` is a Linear project's URL, or a folder as seen from `here`.
    pub fn named(repo: &Repo, here: &Path, word: &str) -> Result<Self, Problem> {
        if let Some(slug_id) = parse_project(word) {
            let shared = FactoryShared { folder: factories(repo).join(format!("linear-{slug_id}")) };
            return Ok(Self { source: word.trim().into(), origin: Origin::Linear { slug_id }, shared });
        }
        let Some(folder) = here.join(word).canonicalize().ok().filter(|path| path.is_dir()) else {
            let problem = format!("{} is neither a Linear project's URL nor a folder", text::line(word, 200));
            return Err(Problem::usage(problem).hint(
                "give a folder of plans, or a URL like https://linear.app/acme/project/name-0123456789ab",
            ));
        };
        // The repository may be moved.
        let key = folder.strip_prefix(&repo.main).unwrap_or(&folder).as_os_str();
        let name = text::slug(&folder.file_name().unwrap_or_default().to_string_lossy());
        let name = format!("plans-{name}-{:08x}", crc32fast::hash(key.as_encoded_bytes()));
        let shared = FactoryShared { folder: factories(repo).join(name) };
        Ok(Self { source: folder.to_string_lossy().into(), origin: Origin::Folder(folder), shared })
    }

    /// One that has been started. Without a `word`, the repository's only one.
    pub fn started(repo: &Repo, here: &Path, word: Option<&str>) -> Result<Self> {
        let Some(word) = word else {
            let folders =
                std::fs::read_dir(factories(repo)).into_iter().flatten().flatten().map(|it| it.path());
            let source = |folder: PathBuf| Ok(Database::open(&folder)?.header()?.source);
            let sources = folders.filter(|folder| Database::path(folder).exists()).map(source);
            return match &sources.collect::<Result<Vec<String>>>()?[..] {
                [only] => Self::started(repo, here, Some(only)),
                [] => Err(Problem::usage("this repository has no factory")
                    .hint("start one with `autopilot factory start`")
                    .into()),
                several => Err(Problem::usage("this repository has several factories")
                    .hint(format!("name one: {}", text::list(several, 10, ", ")))
                    .into()),
            };
        };
        let project = Self::named(repo, here, word)?;
        if project.was_started() {
            return Ok(project);
        }
        let problem =
            Problem::usage(format!("no factory of {} was started in this repository", project.source));
        Err(problem.hint("start it with `autopilot factory start`").into())
    }

    pub(super) fn was_started(&self) -> bool {
        Database::path(&self.shared.folder).exists()
    }

    pub(super) fn database(&self) -> Result<Database> {
        Database::open(&self.shared.folder)
    }

    /// A supervisor holds its folder by the same lease as a driver does.
    pub(super) fn store(&self) -> Store {
        Store { folder: self.shared.folder.clone() }
    }

    /// All that a run's latest worker said.
    pub fn worker_log(&self, run: &str) -> PathBuf {
        self.shared.output(run)
    }

    /// The supervisor's progress.
    pub fn log(&self) -> PathBuf {
        self.shared.folder.join("factory.log")
    }
}

pub(super) fn factories(repo: &Repo) -> PathBuf {
    repo.store().join("factories")
}
