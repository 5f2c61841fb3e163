//! Commits and merges in a checkout, through the user's hooks, filters and signing.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::checkout::SCRATCH;
use super::command::{items, succeeded};
use super::{Checkout, Repo};
use crate::model::Problem;
use crate::process::secrets::Published;
use crate::process::{Exit, Job};

pub struct Commit<'a> {
    pub parent: &'a str,
    /// The second parent of a merge.
    pub merges: Option<&'a str>,
    pub message: &'a Published,
    /// How long the hooks may take.
    pub limit: Duration,
}

impl Checkout {
    /// Commits the latest snapshot, and gives the commit or the words of the pre-commit hook that refused.
    pub async fn commit(&self, repo: &Repo, commit: &Commit<'_>) -> Result<Result<String, String>> {
        let tree = self.snapshot_tree().await?;
        let mut result = self.commit_once(repo, commit).await?;
        // Formatters commonly rewrite the files and then fail, to have them staged again.
        if result.is_err() && self.snapshot().await? != tree {
            result = self.commit_once(repo, commit).await?;
        }
        let Ok(id) = result else { return Ok(result) };
        let id = self.without_local_files(repo, commit, &tree, id).await?;
        self.trust_index()?;
        Ok(Ok(id))
    }

    async fn commit_once(&self, repo: &Repo, commit: &Commit<'_>) -> Result<Result<String, String>> {
        self.drop_locks();
        self.attach(repo, commit.parent).await?;
        self.copy_index(SCRATCH, "index")?;
        if let Some(other) = commit.merges {
            fs::write(self.git_dir.join("MERGE_HEAD"), format!("{other}\n"))?;
        }
        // Git writes this file once the pre-commit hook has passed, which tells its refusal from the others.
        let draft = self.git_dir.join("COMMIT_EDITMSG");
        let _ = fs::remove_file(&draft);
        let args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        let complete = |job: Job| job.args(args).stdin(commit.message.as_str()).limit(commit.limit);
        let output = self.run_with_hooks(repo, &repo.site(&self.path).await?, complete).await?;
        match output.exit {
            Exit::Code(0) => Ok(Ok(self.head(repo).await?)),
            Exit::Code(1) | Exit::TimedOut if !draft.exists() => Ok(Err(output.complaint())),
            _ => Err(Problem::failed(format!("git commit failed: {}", output.complaint()))
                .hint("mend signing or the hook, or set AUTOPILOT_COMMIT_FORMAT to a subject that the hook takes; \
                       the same command then goes on with no new call")
                .into()),
        }
    }

    /// A hook that runs `git add -A` would commit the linked secrets.
    async fn without_local_files(
        &self,
        repo: &Repo,
        commit: &Commit<'_>,
        tree: &str,
        id: String,
    ) -> Result<String> {
        if repo.tree(&id).await? == tree {
            return Ok(id);
        }
        let listing = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", tree, &id];
        let added = self.git.bytes(&listing, Vec::new()).await?;
        let is_unwanted = self.unwanted();
        let local: Vec<&[u8]> =
            items(&added).filter(|path| is_unwanted(&String::from_utf8_lossy(path))).collect();
        if local.is_empty() {
            return Ok(id);
        }
        self.git.bytes(&["update-index", "--force-remove", "-z", "--stdin"], local.join(&0)).await?;
        let args = ["commit", "--quiet", "--amend", "--allow-empty", "--no-verify", "--no-edit"];
        let complete = |job: Job| job.args(args).limit(commit.limit);
        succeeded(&args, self.run_with_hooks(repo, &repo.site(&self.path).await?, complete).await?)?;
        self.head(repo).await
    }

    /// Keeps these new files out of snapshots from now on, also if someone has staged them.
    pub async fn leave_untracked(&self, paths: Vec<String>) -> Result<()> {
        self.git.bytes(&["update-index", "--force-remove", "-z", "--stdin"], paths.join("\0").into()).await?;
        self.trust_index()?;
        self.exclude_paths(paths)
    }

    /// The files that git does not ignore, and that stay out of commits all the same.
    pub async fn untracked_excluded(&self) -> Result<Vec<String>> {
        let is_unwanted = self.unwanted();
        Ok(self.untracked().await?.into_iter().filter(|path| is_unwanted(path)).collect())
    }

    /// Merges `other` into the working files without committing, and names the paths in conflict.
    pub async fn merge(&self, other: &str) -> Result<Vec<String>> {
        let options =
            ["--quiet", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-rerere-autoupdate"];
        let output = self.git.job(&["merge"]).args(options).args([other]).contained().output().await?;
        let unmerged = self.git.bytes(&["diff", "-z", "--name-only", "--diff-filter=U"], Vec::new()).await?;
        if unmerged.is_empty() {
            succeeded(&["merge"], output)?;
        } else {
            self.git.bytes(&["update-index", "--add", "--remove", "-z", "--stdin"], unmerged.clone()).await?;
        }
        // The index alone knows the base's new files that are ignored, or outside a sparse checkout.
        self.trust_index()?;
        Ok(items(&unmerged).map(|path| String::from_utf8_lossy(path).into()).collect())
    }

    /// Moves the commits that the branch has made since `base` onto `onto`, and gives the new tip. The inner
    /// error is git's account of a conflict, after which the checkout needs a reset.
    pub async fn rebase(&self, repo: &Repo, base: &str, onto: &str) -> Result<Result<String, String>> {
        let options = ["--quiet", "--no-autostash", "--no-autosquash", "--no-update-refs", "--no-fork-point"];
        let complete = |job: Job| job.args(["rebase"]).args(options).args(["--onto", onto, base]);
        let output = self.run_with_hooks(repo, &repo.site(&self.path).await?, complete).await?;
        self.trust_index()?;
        if output.ok() {
            return self.head(repo).await.map(Ok);
        }
        let unmerged = self.git.text(&["diff", "--name-only", "--diff-filter=U"]).await?;
        if unmerged.is_empty() {
            return Ok(Err(output.complaint()));
        }
        Ok(Err(format!("they conflict in {}", unmerged.replace('\n', ", "))))
    }

    /// `tree`, with `paths` as they are in `source`.
    pub async fn revert_paths(&self, tree: &str, source: &str, paths: &[String]) -> Result<String> {
        if paths.is_empty() {
            return Ok(tree.into());
        }
        // Tasks that work side by side may both be here.
        let folder = tempfile::Builder::new().prefix("autopilot-revert-").tempdir_in(&self.git_dir)?;
        let git = self.git.with_index(&folder.path().join("index"));
        git.text(&["read-tree", tree]).await?;
        let literal: Vec<String> = paths.iter().map(|path| format!(":(literal){path}")).collect();
        let reset = ["reset", "--quiet", source, "--pathspec-from-file=-", "--pathspec-file-nul"];
        git.bytes(&reset, literal.join("\0").into()).await?;
        git.text(&["write-tree"]).await
    }
}
