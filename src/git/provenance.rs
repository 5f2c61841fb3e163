//! Tells which files of the main checkout somebody else's branch has brought, changed or deleted.
//!
//! A commit's author can be forged, so a commit is the user's only if this clone's reflog saw it being made.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::Repo;
use super::command::items;

/// The commits whose files are in the checkout while git waits for a conflict to be settled.
const UNDER_WAY: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"];
const USUAL_BASES: [&str; 3] = ["main", "master", "trunk"];

/// What the main checkout has from commits that are neither on the base nor the user's.
#[derive(Default)]
pub struct Foreign {
    /// The ref of the base, if the repository has one.
    pub base: Option<String>,
    pub paths: BTreeSet<String>,
    commits: HashSet<String>,
    /// The arguments with which git lists the commits that the base lacks.
    range: Vec<String>,
}

impl Repo {
    /// `named_base` is the base branch that the user's settings name. The default branch is trusted as well.
    pub async fn foreign_changes(&self, named_base: Option<&str>) -> Result<Foreign> {
        let has_own_head = self.main.join(".git") == self.common && self.library.is_some();
        let head = if has_own_head {
            self.commit("HEAD").await?
        } else {
            self.git.ask(&["rev-parse", "--quiet", "--verify", "HEAD"]).await?
        };
        let Some(head) = head else { return Ok(Foreign::default()) };
        let mut tips = vec![head];
        for name in UNDER_WAY {
            if !has_own_head || self.common.join(name).exists() {
                tips.extend(self.git.ask(&["rev-parse", "--quiet", "--verify", name]).await?);
            }
        }
        let bases = self.trusted_refs(named_base).await?;
        let mut range = tips.clone();
        for base in &bases {
            if let Some(commit) = self.commit(base).await? {
                tips.retain(|tip| *tip != commit);
                range.push(format!("^{commit}"));
            }
        }
        let mut foreign = Foreign { base: bases.into_iter().next(), range, ..Foreign::default() };
        if tips.is_empty() {
            return Ok(foreign);
        }
        foreign.commits = self.commits_of_others(&foreign.range).await?;
        if !foreign.commits.is_empty() {
            let options = ["diff-tree", "--stdin", "-z", "-r", "-c", "--root", "--no-renames", "--name-only"];
            let commits: String = foreign.commits.iter().map(|commit| format!("{commit}\n")).collect();
            let listing =
                self.git.bytes(&[&options[..], &["--no-commit-id"]].concat(), commits.into()).await?;
            foreign.paths = items(&listing).map(|path| String::from_utf8_lossy(path).into_owned()).collect();
        }
        Ok(foreign)
    }

    /// Each text that other people's commits gave a file, as it is stored and as a checkout would write it.
    pub async fn foreign_versions(&self, foreign: &Foreign, path: &str) -> Result<Vec<Vec<u8>>> {
        let mut arguments = vec!["--literal-pathspecs", "rev-list", "--full-history"];
        arguments.extend(foreign.range.iter().map(String::as_str));
        arguments.extend(["--", path]);
        let mut versions = Vec::new();
        for commit in self.git.text(&arguments).await?.lines() {
            if foreign.commits.contains(commit)
                && let Some(stored) = self.file(commit, path).await?
            {
                let name = format!("{commit}:{path}");
                versions.push(stored);
                versions.push(self.git.bytes(&["cat-file", "--filters", &name], Vec::new()).await?);
            }
        }
        Ok(versions)
    }

    /// The base's files among the foreign paths, each with its mode.
    pub async fn base_modes(&self, foreign: &Foreign) -> Result<BTreeMap<String, u32>> {
        let Some(base) = &foreign.base else { return Ok(BTreeMap::new()) };
        let listing = self.git.bytes(&["ls-tree", "-r", "-z", base], Vec::new()).await?;
        let entry = |item: &[u8]| {
            let (about, path) = std::str::from_utf8(item).ok()?.split_once('\t')?;
            let mode = u32::from_str_radix(about.split_once(" blob ")?.0, 8).ok()?;
            foreign.paths.contains(path).then(|| (path.to_owned(), mode))
        };
        Ok(items(&listing).filter_map(entry).collect())
    }

    /// The refs whose history the project has accepted, the base first. Nothing is fetched to find them.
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
        // In a fork, branches start from the project that it was forked from.
        refs.extend(self.bases_in("refs/remotes/upstream", named_base).await?);
        Ok(refs)
    }

    /// The named base and the default branch in one folder of refs, as far as they exist.
    async fn bases_in(&self, folder: &str, named_base: Option<&str>) -> Result<Vec<String>> {
        let mut refs = Vec::new();
        if let Some(name) = named_base.map(|branch| format!("{folder}/{branch}"))
            && self.commit(&name).await?.is_some()
        {
            refs.push(name);
        }
        for branch in ["HEAD"].into_iter().chain(USUAL_BASES) {
            let name = format!("{folder}/{branch}");
            if self.commit(&name).await?.is_some() {
                refs.push(name);
                break;
            }
        }
        Ok(refs)
    }

    async fn commits_of_others(&self, range: &[String]) -> Result<HashSet<String>> {
        let mut arguments = vec!["log", "--no-show-signature", "--format=%H"];
        arguments.extend(range.iter().map(String::as_str));
        arguments.push("--");
        let listing = self.git.text(&arguments).await?;
        if listing.is_empty() {
            return Ok(HashSet::new());
        }
        let format = "--format=%H%x00%ae%x00%at%x00%gs";
        let reflog = ["log", "--walk-reflogs", "--no-show-signature", format, "--branches", "HEAD", "--"];
        let (reflog, identity) =
            tokio::join!(self.git.ask(&reflog), self.git.ask(&["var", "GIT_AUTHOR_IDENT"]));
        let reflog = reflog?.unwrap_or_default();
        let identity = identity?.unwrap_or_default();
        let own = own_commits(&reflog, identity.split(['<', '>']).nth(1).unwrap_or_default());
        Ok(listing.lines().filter(|commit| !own.contains(commit)).map(String::from).collect())
    }
}

/// The commits that the user with this address wrote in this clone. Each line of `reflog` has a commit, its
/// author's address, its author date and what happened.
///
/// A rebase, a cherry-pick and an amendment make new commits of anyone's. They keep the author date, so
/// such a commit is the user's if one with that date was first written here.
fn own_commits<'a>(reflog: &'a str, address: &str) -> HashSet<&'a str> {
    let mut own = HashSet::new();
    let mut dates = HashSet::new();
    let mut rewritten = Vec::new();
    for line in reflog.lines() {
        let fields: Vec<&str> = line.splitn(4, '\0').collect();
        let [commit, author, date, event] = fields[..] else { continue };
        if !author.eq_ignore_ascii_case(address) {
            continue;
        }
        let (action, detail) = event.split_once(": ").unwrap_or((event, ""));
        let program = action.split(' ').next().unwrap_or_default();
        let is_merge = ["merge", "pull"].contains(&program) && detail.starts_with("Merge made by");
        let steps = ["amend", "cherry-pick", "pick", "reword", "edit", "squash", "fixup", "continue"];
        let is_rewrite =
            action == "cherry-pick" || steps.iter().any(|step| action.ends_with(&format!(" ({step})")));
        if is_merge || ["commit", "commit (initial)", "commit (merge)", "revert"].contains(&action) {
            own.insert(commit);
            dates.insert(date);
        } else if is_rewrite && detail != "fast-forward" {
            rewritten.push((commit, date));
        }
    }
    own.extend(rewritten.into_iter().filter(|(_, date)| dates.contains(date)).map(|(commit, _)| commit));
    own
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
