//! Snapshots of a checkout's working files, and putting a checkout back to a known state.
//!
//! Both go through a private index, so nothing that an agent did with git bears on them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repo;
use super::command::{Git, items};
use super::excluded_paths::BY_PRODUCTS;
use super::generated::{has_sign, is_generated};
use super::recent::is_id;
use crate::model::Problem;
use crate::process::files::{Readers, write_atomically};

/// The index as the driver last left it.
const KNOWN: &str = "autopilot-known.index";
/// The index of the latest snapshot.
pub(super) const SCRATCH: &str = "autopilot-scratch.index";

pub struct Checkout {
    pub path: PathBuf,
    pub(super) git: Git,
    pub(super) git_dir: PathBuf,
    common: PathBuf,
    /// `None` for a detached checkout.
    branch: Option<String>,
    nested: RefCell<Vec<String>>,
    generated: RefCell<Vec<String>>,
    last_tree: RefCell<Option<(Checksum, String)>>,
}

type Checksum = [u8; 20];

/// Working files that a reset overwrote, and the commit that they were on.
pub struct Displaced {
    pub tree: String,
    pub on: String,
    /// Only the reset itself brought them to light.
    pub was_ignored: bool,
}

impl AsRef<Path> for Checkout {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Checkout {
    /// `local` are the paths that are linked or copied into it.
    pub fn open(repo: &Repo, path: &Path, branch: Option<&str>, local: Vec<String>) -> Result<Self> {
        let git_dir = repo.records_of(path).pop().ok_or_else(|| {
            Problem::failed(format!("{} is not a worktree of this repository", path.display()))
                .hint("move it away and run the same command again; it is then rebuilt from the branch")
        })?;
        let (git, common, branch) = (Git::at(path), repo.common.clone(), branch.map(String::from));
        let (nested, last_tree) = Default::default();
        let checkout = Self {
            path: path.into(),
            git,
            git_dir,
            common,
            branch,
            nested,
            generated: RefCell::default(),
            last_tree,
        };
        checkout.exclude_paths(local)?;
        checkout.mend_link()?;
        repo.restrict(path)?;
        if !checkout.git_dir.join(KNOWN).exists() && checkout.git_dir.join("index").exists() {
            checkout.trust_index()?;
        }
        Ok(checkout)
    }

    /// Without its `.git` file, git would find some other repository, or none.
    fn mend_link(&self) -> Result<()> {
        let link = self.path.join(".git");
        if link.is_dir() {
            let aside = tempfile::Builder::new().prefix("autopilot-stray-").tempdir_in(&self.git_dir)?.keep();
            fs::rename(&link, aside).or_else(|_| fs::remove_dir_all(&link))?;
        }
        // Moving the repository leaves the file pointing to where it was.
        let target = fs::read_to_string(&link)
            .ok()
            .and_then(|text| Some(self.path.join(text.strip_prefix("gitdir: ")?.trim_end())));
        if !target.is_some_and(|target| target.exists()) && self.path.is_dir() {
            fs::write(&link, format!("gitdir: {}\n", self.git_dir.display()))?;
        }
        Ok(())
    }

    /// The working files as a tree.
    pub async fn snapshot(&self) -> Result<String> {
        self.mend_link()?;
        match self.snapshot_from_known_index().await {
            Err(error) if !crate::process::interrupt::requested() => {
                // The private indexes hold nothing that the head lacks, so damage to them costs only time.
                tracing::debug!("{error:#}");
                self.last_tree.take();
                for name in [KNOWN, &format!("{KNOWN}.lock")] {
                    let _ = fs::remove_file(self.git_dir.join(name));
                }
                self.known().text(&["reset", "--quiet"]).await?;
                self.snapshot_from_known_index().await
            }
            result => result,
        }
    }

    async fn snapshot_from_known_index(&self) -> Result<String> {
        self.copy_index(KNOWN, SCRATCH)?;
        let scratch = self.scratch();
        let listing =
            [&["ls-files", "-z", "-t", "--others", "--modified", "--exclude-standard"], &BY_PRODUCTS[..]]
                .concat();
        let listing = scratch.bytes(&listing, Vec::new()).await?;
        let (is_unwanted, submodules) =
            (self.unwanted(), fs::read_to_string(self.path.join(".gitmodules")).unwrap_or_default());
        let (mut paths, mut nested) = (Vec::new(), Vec::new());
        let generated = self.generated_folders(&listing).await?;
        let is_generated = |path: &str| generated.iter().any(|folder| Path::new(path).starts_with(folder));
        for (tag, item) in items(&listing).filter_map(|item| item.split_at_checked(2)) {
            let name = String::from_utf8_lossy(item);
            // A listed folder is a repository of its own, and belongs in the tree only as a submodule.
            let is_stray =
                name.strip_suffix('/').is_some_and(|name| !submodules.contains(&format!("= {name}\n")));
            if tag == b"? " && (is_unwanted(&name) || is_generated(&name)) {
                continue;
            } else if is_stray {
                nested.push(name.trim_end_matches('/').to_owned());
            } else {
                paths.push(item.strip_suffix(b"/").unwrap_or(item));
            }
        }
        self.nested.replace(nested);
        self.generated.replace(generated.into_iter().filter(|folder| !is_unwanted(folder)).collect());
        if !paths.is_empty() {
            // Removals come last in the listing and must come first, where a folder became a file or a link.
            paths.reverse();
            let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            scratch.bytes(&update, paths.join(&0)).await?;
        }
        self.snapshot_tree().await
    }

    /// The folders among a listing's untracked files that a tool has filled, and in which nothing is tracked.
    async fn generated_folders(&self, listing: &[u8]) -> Result<Vec<String>> {
        let mut seen = BTreeSet::new();
        let mut found: Vec<String> = Vec::new();
        for path in items(listing).filter_map(|item| item.strip_prefix(b"? ")).map(String::from_utf8_lossy) {
            for (end, _) in path.match_indices('/') {
                let folder = &path[..end];
                if found.iter().any(|known| known == folder) {
                    break;
                }
                let place = self.path.join(folder);
                if seen.insert(folder.to_owned())
                    && is_generated(Path::new(folder), |sign| has_sign(&place, sign))
                {
                    let list = ["--literal-pathspecs", "ls-files", "--", folder];
                    if self.known().job(&list).output_within(1).await?.stdout.is_empty() {
                        found.push(folder.into());
                        break;
                    }
                }
            }
        }
        Ok(found)
    }

    /// The folders that the latest snapshot left out because a tool had filled them.
    pub fn generated(&self) -> Vec<String> {
        self.generated.borrow().clone()
    }

    /// The tree of the latest snapshot. Most snapshots find the very index that the one before them left.
    pub(super) async fn snapshot_tree(&self) -> Result<String> {
        let (now, last) = (self.scratch_checksum(), self.last_tree.take());
        let (checksum, tree) = match last.filter(|(checksum, _)| Some(*checksum) == now) {
            Some(last) => (now, last.1),
            None => {
                let tree = self.scratch().text(&["write-tree"]).await?;
                (self.scratch_checksum(), tree)
            }
        };
        self.last_tree.replace(checksum.map(|checksum| (checksum, tree.clone())));
        Ok(tree)
    }

    /// An index ends with a hash of its content, or with zeros under `index.skipHash`.
    fn scratch_checksum(&self) -> Option<Checksum> {
        let (index, mut end) = (File::open(self.git_dir.join(SCRATCH)).ok()?, Checksum::default());
        let at = index.metadata().ok()?.len().checked_sub(end.len() as u64)?;
        index.read_exact_at(&mut end, at).ok()?;
        (end != Checksum::default()).then_some(end)
    }

    /// The files of `tree` that are no longer as it has them.
    pub async fn changed_since(&self, repo: &Repo, tree: &str) -> Result<Vec<String>> {
        let changes = repo.changes(tree, &self.snapshot().await?).await?;
        Ok(changes.into_iter().filter_map(|entry| Some(entry.old?.path)).collect())
    }

    /// The repositories that the latest snapshot met and left out, being neither submodules nor litter.
    pub fn nested_repositories(&self) -> Vec<String> {
        self.nested.borrow().clone()
    }

    /// Puts the branch and the index at `head`, and makes the working files those of `tree`. Ignored
    /// files stay. `keep` sees whatever is about to be overwritten.
    pub async fn reset(
        &self,
        repo: &Repo,
        head: &str,
        tree: &str,
        keep: impl AsyncFn(Displaced) -> Result<()>,
    ) -> Result<()> {
        self.mend_link()?;
        self.drop_locks();
        let on = self.tip(repo).await?.unwrap_or(head.into());
        // Restoring a .gitignore can uncover files, which the next round sees.
        for round in 0..4 {
            let found = self.snapshot().await?;
            if found != tree || (round == 0 && on != head) {
                keep(Displaced { tree: found.clone(), on: on.clone(), was_ignored: round > 0 }).await?;
            }
            if found == tree {
                break;
            }
            self.scratch().text(&["read-tree", "--reset", "-u", tree]).await?;
            self.copy_index(SCRATCH, KNOWN)?;
            self.scratch().update_submodules(&self.path).await?;
            crate::process::crash_point();
        }
        self.attach(repo, head).await?;
        self.copy_index(SCRATCH, "index")?;
        if repo.tree(head).await? != tree {
            self.git.text(&["reset", "--quiet"]).await?;
        }
        self.trust_index()
    }

    /// The commit that the checkout's branch is at.
    pub async fn tip(&self, repo: &Repo) -> Result<Option<String>> {
        match &self.branch {
            Some(branch) => repo.branch_tip(branch).await,
            None => Ok(self.head(repo).await.ok()),
        }
    }

    /// The commit that is checked out.
    pub(super) async fn head(&self, repo: &Repo) -> Result<String> {
        let file = self.head_file();
        let named = match file.strip_prefix("ref: ") {
            Some(name) => repo.commit(name).await?,
            None => Some(file).filter(|id| is_id(id)),
        };
        match named {
            Some(id) => Ok(id),
            None => self.git.text(&["rev-parse", "--verify", "HEAD"]).await,
        }
    }

    /// Ends any merge or rebase, and moves the branch to `head`. No working file changes.
    pub(super) async fn attach(&self, repo: &Repo, head: &str) -> Result<()> {
        while let Some(operation) = self.operation() {
            if self.git.ask(&[operation, "--quit"]).await?.is_none() || self.operation() == Some(operation) {
                break;
            }
        }
        let Some(branch) = &self.branch else {
            if self.head_file() != head {
                self.git.text(&["update-ref", "--no-deref", "HEAD", head]).await?;
            }
            return Ok(());
        };
        let name = format!("refs/heads/{branch}");
        if repo.branch_tip(branch).await?.as_deref() != Some(head) {
            repo.set_ref(&name, head).await?;
        }
        if !self.is_on_branch().await? {
            self.git.text(&["symbolic-ref", "HEAD", &name]).await?;
        }
        Ok(())
    }

    pub async fn is_on_branch(&self) -> Result<bool> {
        let name = format!("refs/heads/{}", self.branch.as_deref().unwrap_or_default());
        Ok(self.head_file().strip_prefix("ref: ") == Some(&name)
            || self.git.ask(&["symbolic-ref", "--quiet", "HEAD"]).await? == Some(name))
    }

    /// Reading it spares a process. With reftable it names nothing real, and git has to be asked.
    fn head_file(&self) -> String {
        fs::read_to_string(self.git_dir.join("HEAD")).unwrap_or_default().trim_end().into()
    }

    /// The git command that was left unfinished here.
    pub fn operation(&self) -> Option<&'static str> {
        let signs = [
            ("rebase-apply/applying", "am"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick"),
        ];
        signs.into_iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, command)| command)
    }

    /// Takes the checkout's own index as the base of snapshots. Only the driver or a person may have made it.
    pub fn trust_index(&self) -> Result<()> {
        self.copy_index("index", KNOWN)
    }

    /// The caller holds the lease and has ended its children, so these locks are dead processes'.
    pub(super) fn drop_locks(&self) {
        let own = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| self.git_dir.join(name));
        let branch = self.branch.iter().map(|branch| self.common.join(format!("refs/heads/{branch}.lock")));
        own.into_iter().chain(branch).for_each(|lock| drop(fs::remove_file(lock)));
    }

    pub(super) fn known(&self) -> Git {
        self.git.with_index(&self.git_dir.join(KNOWN))
    }

    pub(super) fn scratch(&self) -> Git {
        let _ = fs::remove_file(self.git_dir.join(format!("{SCRATCH}.lock")));
        self.git.with_index(&self.git_dir.join(SCRATCH))
    }

    /// The copy keeps the index's time, by which git knows the entries whose own times prove nothing.
    pub(super) fn copy_index(&self, from: &str, to: &str) -> Result<()> {
        let to = self.git_dir.join(to);
        let copy = |copy: &mut File| {
            let mut original = File::open(self.git_dir.join(from))?;
            let metadata = original.metadata()?;
            std::io::copy(&mut original, copy)?;
            copy.set_permissions(metadata.permissions())?;
            copy.set_modified(metadata.modified()?)
        };
        write_atomically(&to, Readers::Owner, copy).with_context(|| format!("cannot write {}", to.display()))
    }
}
