//! Finds the files of the main checkout that somebody else's commits have added, changed or deleted.
//!
//! A commit's author can be forged, so a commit is the user's only if this clone's reflog saw it being made.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;

use super::Repo;
use super::command::{Git, split_nul, split_nul_text};
use crate::model::CommitId;

/// The refs that name a second commit whose files are in the checkout, while a conflict is being resolved.
const OPERATION_HEADS: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"];
const USUAL_BASES: [&str; 3] = ["main", "master", "trunk"];

/// What the main checkout has from commits that are neither on the base nor the user's.
#[derive(Default)]
pub struct Foreign {
    /// The ref of the base, if the repository has one.
    pub base: Option<String>,
    pub paths: BTreeSet<String>,
    commits: HashSet<CommitId>,
    /// The arguments with which git lists the commits that the base lacks.
    range: Vec<String>,
}

impl Repo {
    /// Returns what other people's commits have changed in the main checkout. The default branch is trusted, and
    /// so is `named_base`, the base branch that the user's settings name.
    pub async fn foreign_changes(&self, named_base: Option<&str>) -> Result<Foreign> {
        if let Some(base) = self.trusted_base() {
            let paths = self.tracked_changes_since(&base).await?;
            return Ok(Foreign { base: Some(base.to_string()), paths, ..Foreign::default() });
        }
        let tips = self.checked_out_commits().await?;
        if tips.is_empty() {
            return Ok(Foreign::default());
        }
        let bases = self.trusted_refs(named_base).await?;
        let mut trusted = Vec::new();
        for base in &bases {
            trusted.extend(self.commit(base).await?);
        }
        let is_on_a_base = tips.iter().all(|tip| trusted.contains(tip));
        let mut range: Vec<String> = tips.iter().map(CommitId::to_string).collect();
        range.extend(trusted.iter().map(|commit| format!("^{commit}")));
        let mut foreign = Foreign { base: bases.into_iter().next(), range, ..Foreign::default() };
        if is_on_a_base {
            return Ok(foreign);
        }
        foreign.commits = self.commits_of_others(&foreign.range).await?;
        if !foreign.commits.is_empty() {
            let args = [
                "diff-tree",
                "--stdin",
                "-z",
                "-r",
                "-c",
                "--root",
                "--no-renames",
                "--name-only",
                "--no-commit-id",
            ];
            let commits: String = foreign.commits.iter().map(|commit| format!("{commit}\n")).collect();
            foreign.paths = split_nul_text(&self.git.with_stdin(&args, commits.into()).await?).collect();
        }
        Ok(foreign)
    }

    /// Returns when a file in one of the user's checkouts was last committed there, as a Unix time. Returns `None` if
    /// the file is untracked or has uncommitted changes.
    pub async fn committed_at(&self, file: &Path) -> Result<Option<i64>> {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return Ok(None) };
        let git = Git::at(folder);
        let name = name.to_string_lossy();
        let status =
            ["--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-unormal", "--", &name];
        if !git.text(&status).await?.is_empty() {
            return Ok(None);
        }
        let log = ["--literal-pathspecs", "log", "--no-show-signature", "-1", "--format=%ct", "--", &name];
        Ok(git.text(&log).await?.trim().parse().ok())
    }

    /// Counts every change to a tracked file since `base` as foreign from now on, whoever made it and whether or not
    /// it is committed.
    pub fn trust_only(&self, base: &CommitId) {
        self.trusted_base.replace(Some(base.clone()));
    }

    pub fn trusted_base(&self) -> Option<CommitId> {
        self.trusted_base.borrow().clone()
    }

    /// Whether any commit that `tip` has and `base` lacks comes from outside this clone.
    pub async fn has_commits_of_others(&self, base: &CommitId, tip: &CommitId) -> Result<bool> {
        Ok(!self.commits_of_others(&[tip.to_string(), format!("^{base}")]).await?.is_empty())
    }

    /// Returns the commits whose files are in the main checkout: its head, and any that is being merged or picked.
    async fn checked_out_commits(&self) -> Result<Vec<CommitId>> {
        // In an ordinary repository, the main checkout's heads are files in the shared git folder. They can then
        // be looked up without starting git.
        let is_ordinary = self.main.join(".git") == self.common && self.libgit2.is_some();
        let head = if is_ordinary { self.commit("HEAD").await? } else { self.git.head("HEAD").await? };
        let Some(head) = head else { return Ok(Vec::new()) };
        let mut commits = vec![head];
        for name in OPERATION_HEADS {
            if !is_ordinary || self.common.join(name).exists() {
                commits.extend(self.git.head(name).await?);
            }
        }
        Ok(commits)
    }

    /// Returns each content that other people's commits gave a file, both as git stores it and as a checkout
    /// would write it.
    pub async fn foreign_versions(&self, foreign: &Foreign, path: &str) -> Result<Vec<Vec<u8>>> {
        let mut arguments = vec!["--literal-pathspecs", "rev-list", "--full-history"];
        arguments.extend(foreign.range.iter().map(String::as_str));
        arguments.extend(["--", path]);
        let mut versions = Vec::new();
        for commit in self.git.text(&arguments).await?.lines().map(CommitId::from_git) {
            if foreign.commits.contains(&commit)
                && let Some(stored) = self.file(&commit, path).await?
            {
                let name = format!("{commit}:{path}");
                versions.push(stored);
                versions.push(self.git.bytes(&["cat-file", "--filters", &name]).await?);
            }
        }
        Ok(versions)
    }

    /// Returns the mode that the base has for each foreign path, if the base has that file.
    pub async fn base_modes(&self, foreign: &Foreign) -> Result<BTreeMap<String, u32>> {
        let Some(base) = &foreign.base else { return Ok(BTreeMap::new()) };
        let listing = self.git.bytes(&["ls-tree", "-r", "-z", base]).await?;
        let mut modes = BTreeMap::new();
        for item in split_nul(&listing) {
            if let Ok(item) = str::from_utf8(item)
                && let Some((fields, path)) = item.split_once('\t')
                && foreign.paths.contains(path)
                && let Some((mode, _)) = fields.split_once(" blob ")
                && let Ok(mode) = u32::from_str_radix(mode, 8)
            {
                modes.insert(path.to_owned(), mode);
            }
        }
        Ok(modes)
    }

    /// Returns the refs whose history the project has accepted, the base first. Nothing is fetched to find them.
    async fn trusted_refs(&self, named_base: Option<&str>) -> Result<Vec<String>> {
        let mut refs = self.bases_in("refs/remotes/origin", named_base).await?;
        if refs.is_empty()
            && let Some(remote) = self.remote().await?
        {
            refs = self.bases_in(&format!("refs/remotes/{}", remote.name), named_base).await?;
        }
        if refs.is_empty() {
            refs = self.bases_in("refs/heads", named_base).await?;
        }
        // In a fork, branches start from the upstream project, so its history is trusted too.
        refs.extend(self.bases_in("refs/remotes/upstream", named_base).await?);
        Ok(refs)
    }

    /// Returns the refs of the named base and of the default branch under `prefix`, if they exist.
    async fn bases_in(&self, prefix: &str, named_base: Option<&str>) -> Result<Vec<String>> {
        let mut refs = Vec::new();
        if let Some(name) = named_base.map(|branch| format!("{prefix}/{branch}"))
            && self.commit(&name).await?.is_some()
        {
            refs.push(name);
        }
        for branch in ["HEAD"].into_iter().chain(USUAL_BASES) {
            let name = format!("{prefix}/{branch}");
            if self.commit(&name).await?.is_some() {
                refs.push(name);
                break;
            }
        }
        Ok(refs)
    }

    /// Returns the commits in `range` that the user did not write in this clone.
    async fn commits_of_others(&self, range: &[String]) -> Result<HashSet<CommitId>> {
        let mut arguments = vec!["log", "--no-show-signature", "--format=%H"];
        arguments.extend(range.iter().map(String::as_str));
        arguments.push("--");
        let listing = self.git.text(&arguments).await?;
        if listing.is_empty() {
            return Ok(HashSet::new());
        }
        let format = "--format=%H%x00%ae%x00%at%x00%gs";
        let list_reflog =
            ["log", "--walk-reflogs", "--no-show-signature", format, "--branches", "HEAD", "--"];
        // Each checkout has a reflog of its own for `HEAD`, which alone has the commits made on a detached head.
        let git = if self.trusted_base().is_some() { Git::at(&self.here) } else { self.git.clone() };
        let (reflog, identity) =
            tokio::join!(git.try_text(&list_reflog), self.git.try_text(&["var", "GIT_AUTHOR_IDENT"]));
        let reflog = reflog?.unwrap_or_default();
        let identity = identity?.unwrap_or_default();
        let email = identity.split(['<', '>']).nth(1).unwrap_or_default();
        let own = own_commits(&reflog, email);
        Ok(listing.lines().filter(|commit| !own.contains(commit)).map(CommitId::from_git).collect())
    }
}

/// Returns the commits that the user with this email address wrote in this clone. Each line of `reflog` has a
/// commit, its author's address, its author date and the reflog's message.
///
/// A rebase, a cherry-pick and an amendment make a new commit from anyone's commit. They keep the author date,
/// so such a commit is the user's only if a commit with that date was first written here.
fn own_commits<'a>(reflog: &'a str, email: &str) -> HashSet<&'a str> {
    let mut own = HashSet::new();
    let mut own_dates = HashSet::new();
    let mut rewritten = Vec::new();
    for line in reflog.lines() {
        let fields: Vec<&str> = line.splitn(4, '\0').collect();
        let [commit, author, date, message] = fields[..] else { continue };
        if !author.eq_ignore_ascii_case(email) {
            continue;
        }
        match Origin::of(message) {
            Origin::Written => {
                own.insert(commit);
                own_dates.insert(date);
            }
            Origin::Rewritten => rewritten.push((commit, date)),
            Origin::Existing => {}
        }
    }
    for (commit, date) in rewritten {
        if own_dates.contains(date) {
            own.insert(commit);
        }
    }
    own
}

/// Where the commit of a reflog entry came from.
enum Origin {
    /// It was written here.
    Written,
    /// It was made here from another commit.
    Rewritten,
    /// A ref only moved to it.
    Existing,
}

impl Origin {
    fn of(reflog_message: &str) -> Self {
        let (action, detail) = reflog_message.split_once(": ").unwrap_or((reflog_message, ""));
        let command = action.split(' ').next().unwrap_or_default();
        let is_merge = ["merge", "pull"].contains(&command) && detail.starts_with("Merge made by");
        if is_merge || ["commit", "commit (initial)", "commit (merge)", "revert"].contains(&action) {
            return Self::Written;
        }
        let steps = ["amend", "cherry-pick", "pick", "reword", "edit", "squash", "fixup", "continue"];
        let is_rewrite =
            action == "cherry-pick" || steps.iter().any(|step| action.ends_with(&format!(" ({step})")));
        if is_rewrite && detail != "fast-forward" { Self::Rewritten } else { Self::Existing }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_the_users_only_if_it_was_written_here() {
        for (author, date, event, is_own) in [
            ("me@a", "5", "commit: Set the cap", true),
            ("ME@a", "5", "commit (initial): Start", true),
            ("me@a", "5", "merge origin/main: Merge made by the 'ort' strategy.", true),
            ("me@a", "1", "commit (amend): Set the cap", true),
            ("me@a", "1", "pull --rebase (pick): Set the cap", true),
            ("them@b", "5", "commit: Theirs, after a conflict", false),
            ("me@a", "5", "rebase (pick): A forged author", false),
            ("me@a", "5", "cherry-pick: A forged author", false),
            ("me@a", "1", "checkout: moving from main to theirs", false),
            ("me@a", "1", "fetch origin pull/7/head:theirs: storing ref", false),
            ("me@a", "1", "merge theirs: Fast-forward", false),
            ("me@a", "1", "rebase (start): checkout theirs", false),
        ] {
            let lines = [["new", author, date, event], ["old", "me@a", "1", "commit: Earlier"]];
            let reflog = lines.map(|fields| fields.join("\0")).join("\n");
            assert_eq!(own_commits(&reflog, "me@a").contains("new"), is_own, "{event}");
        }
    }
}
