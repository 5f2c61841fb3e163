//! The work that the user has not committed in their own checkout, kept so that a stray write can be undone.
//! Nothing here changes their files or their index.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Repo;
use super::command::{Git, items, succeeded};

const FILE_LIMIT: u64 = 4 << 20;
const TOTAL_LIMIT: u64 = 16 << 20;

/// One of the user's checkouts, as it was at one moment.
#[derive(Serialize, Deserialize)]
pub struct Uncommitted {
    pub top: PathBuf,
    head: Option<String>,
    /// Each path that differed from the head. A folder's path ends in a slash.
    places: BTreeMap<String, Place>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Place {
    Ref(String),
    /// It is not stored, and so is unknown after a crash.
    Memory {
        #[serde(skip)]
        content: Option<Vec<u8>>,
    },
    NotKept,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileState {
    Absent,
    Content(Vec<u8>),
    /// It was too large to keep, or lay in a folder that git ignores.
    Unknown,
}

impl Uncommitted {
    /// The ref or commit that has the earlier content of the file at `path`, if it had any.
    pub fn backup_of(&self, path: &str) -> Option<&str> {
        match self.places.get(path) {
            Some(Place::Ref(name)) => Some(name),
            Some(_) => None,
            None => self.head.as_deref(),
        }
    }
}

impl Repo {
    /// Keeps what differs from the head at `top`, under a ref that starts with `prefix`. Ignored files often
    /// hold secrets, so they and those that `stays_out` names are kept in memory only.
    pub async fn keep_uncommitted(
        &self,
        top: &Path,
        prefix: &str,
        stays_out: impl Fn(&str) -> bool,
    ) -> Result<Option<Uncommitted>> {
        let status =
            ["--no-optional-locks", "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"];
        let options = ["--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules"];
        let output = Git::at(top).job(&status).args(options).output().await?;
        if !output.ok() {
            return Ok(None);
        }
        let mut work = Uncommitted { top: top.into(), head: None, places: BTreeMap::new() };
        let mut for_the_ref = Vec::new();
        let mut room = TOTAL_LIMIT;
        let mut sum = crc32fast::Hasher::new();
        // git lists tracked files first, so they are the last to find no room.
        for line in items(&output.stdout).map(String::from_utf8_lossy) {
            if let Some(head) = line.strip_prefix("# branch.oid ").filter(|head| *head != "(initial)") {
                work.head = Some(head.into());
                sum.update(head.as_bytes());
            }
            let Some(path) = path_in(&line) else { continue };
            let about = top.join(path).symlink_metadata().ok();
            let size = about.as_ref().map_or(0, fs::Metadata::len);
            if path.ends_with('/') || size > FILE_LIMIT.min(room) {
                work.places.insert(path.into(), Place::NotKept);
                continue;
            }
            room -= size;
            let content = read(&top.join(path)).map(|(_, content)| content);
            match content {
                Some(content) if line.starts_with('!') || stays_out(path) => {
                    work.places.insert(path.into(), Place::Memory { content: Some(content) });
                }
                _ => {
                    sum.update(path.as_bytes());
                    sum.update(&content.unwrap_or_default());
                    for_the_ref.push(path.to_owned());
                }
            }
        }
        if !for_the_ref.is_empty() {
            let name = format!("{prefix}-{:08x}", sum.finalize());
            if self.resolve(&name).await?.is_none() {
                self.keep_files(&name, top, &for_the_ref, "Uncommitted work, as it was before a call")
                    .await?;
            }
            for path in for_the_ref {
                work.places.insert(path, Place::Ref(name.clone()));
            }
        }
        Ok(Some(work))
    }

    /// What the file at `path` held when `work` was kept.
    pub async fn earlier_state(&self, work: &Uncommitted, path: &str) -> Result<FileState> {
        let is_in_folder = |folder: &String| folder.ends_with('/') && path.starts_with(folder);
        let content = match (work.places.get(path), &work.head) {
            (Some(Place::Memory { content: Some(content) }), _) => Some(content.clone()),
            (Some(Place::Ref(name)), _) => self.file(name, path).await?,
            (Some(Place::NotKept | Place::Memory { content: None }), _) => return Ok(FileState::Unknown),
            (None, _) if work.places.keys().any(is_in_folder) => return Ok(FileState::Unknown),
            (None, None) => None,
            (None, Some(head)) => {
                let show = Git::at(&work.top).job(&["cat-file", "--filters", &format!("{head}:{path}")]);
                let output = show.output().await?;
                let is_in_submodule = Path::new(path)
                    .ancestors()
                    .any(|above| above != "" && work.top.join(above).join(".git").exists());
                match output.ok() {
                    true => Some(output.stdout),
                    false if is_in_submodule || self.resolve(&format!("{head}:{path}")).await?.is_some() => {
                        return Ok(FileState::Unknown);
                    }
                    false => None,
                }
            }
        };
        Ok(content.map_or(FileState::Absent, FileState::Content))
    }

    /// Saves `paths` byte for byte as the checkout at `top` has them, in a commit on its head that `name` holds.
    pub async fn keep_files(&self, name: &str, top: &Path, paths: &[String], why: &str) -> Result<()> {
        let git = Git::at(top);
        let now = jiff::Timestamp::now().as_second();
        let mut stream =
            format!("commit {name}\ncommitter autopilot <> {now} +0000\ndata {}\n{why}\n", why.len());
        if let Some(head) = git.ask(&["rev-parse", "--quiet", "--verify", "HEAD"]).await? {
            stream += &format!("from {head}\n");
        }
        let mut stream = stream.into_bytes();
        for path in paths {
            let quoted = path.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            match read(&top.join(path)) {
                Some((mode, content)) => {
                    stream.extend(format!("M {mode} inline \"{quoted}\"\ndata {}\n", content.len()).bytes());
                    stream.extend(content);
                    stream.push(b'\n');
                }
                None => stream.extend(format!("D \"{quoted}\"\n").bytes()),
            }
        }
        let import = ["fast-import", "--quiet", "--force"];
        succeeded(&import, git.job(&import).stdin(stream).output().await?).map(drop)
    }
}

/// The path in a line of `git status --porcelain=v2`.
fn path_in(line: &str) -> Option<&str> {
    let fields = match line.chars().next()? {
        '1' => 8,
        'u' => 10,
        '?' | '!' => 1,
        _ => return None,
    };
    line.splitn(fields + 1, ' ').nth(fields)
}

/// A file's mode as git writes it, and its content.
fn read(path: &Path) -> Option<(&'static str, Vec<u8>)> {
    if let Ok(target) = fs::read_link(path) {
        return Some(("120000", target.into_os_string().into_encoded_bytes()));
    }
    let about = path.metadata().ok().filter(fs::Metadata::is_file)?;
    let mode = if about.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
    Some((mode, fs::read(path).ok()?))
}
