//! Finds the commit that a person's branch is compared with. No remote is asked.

use anyhow::Result;

use crate::git::Repo;
use crate::model::{Base, CommitId, Problem, text};

const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// The checked-out commit whose base is looked for.
pub struct Search<'a> {
    pub repo: &'a Repo,
    pub tip: &'a CommitId,
    /// `None` for a detached head.
    pub branch: Option<&'a str>,
    /// The work may be delivered to the base, so the base has to be a branch, as the remote has it.
    pub delivers: bool,
}

impl Search<'_> {
    /// Returns the commit at which the tip left `name`, which is a branch or any other revision.
    ///
    /// The local branch and the remotes' may differ. The newest fork point counts, since with an older one the change
    /// would include other people's commits.
    pub async fn base(&self, name: &str) -> Result<Base> {
        let (branch, tips) = self.tips_of(name).await?;
        let mut newest: Option<CommitId> = None;
        for tip in &tips {
            let Some(fork_point) = self.repo.merge_base(tip, self.tip).await? else { continue };
            match &newest {
                Some(known) if !self.repo.is_ancestor(known, &fork_point).await? => {}
                _ => newest = Some(fork_point),
            }
        }
        if let Some(commit) = newest {
            return Ok(Base { branch, commit });
        }
        let name = text::line(name, 100);
        let problem = if tips.is_empty() {
            Problem::usage(format!("this clone has no branch or commit {name} to compare with"))
        } else {
            Problem::usage(format!("in this clone, the branch shares no history with {name}"))
        };
        Err(problem.hint(self.how_to_get_a_base()).into())
    }

    /// Returns the name of the project's default branch.
    pub async fn default_name(&self) -> Result<String> {
        let mut names = Vec::new();
        let remote = self.repo.remote().await?;
        if let Some(remote) = &remote {
            names.extend(self.repo.remembered_default_branch(remote).await?);
        }
        names.extend(USUAL_NAMES.map(String::from));
        for name in names {
            if !self.tips_of_branch(&name).await?.is_empty() {
                return Ok(name);
            }
        }
        // With a remote, the only branch may be all that a CI job has fetched, and would pass as its own base.
        if let Some(branch) = self.branch
            && remote.is_none()
            && self.repo.refs_matching(&["refs/heads"]).await?.len() == 1
        {
            return Ok(branch.into());
        }
        Err(Problem::usage("cannot tell which branch to compare with").hint(self.how_to_get_a_base()).into())
    }

    /// Returns the name to show for `name`, and the commits that it may mean.
    async fn tips_of(&self, name: &str) -> Result<(String, Vec<CommitId>)> {
        let tips = self.tips_of_branch(name).await?;
        if !tips.is_empty() {
            return Ok((name.into(), tips));
        }
        let tips = Vec::from_iter(self.repo.commit_here(name).await?);
        if !self.delivers || tips.is_empty() {
            return Ok((name.into(), tips));
        }
        if let Some((_, branch)) = name.split_once('/')
            && self.repo.commit(&format!("refs/remotes/{name}")).await?.is_some()
        {
            return Ok((branch.into(), tips));
        }
        let message = format!("--fix delivers to its base, and {} is no branch", text::line(name, 100));
        Err(Problem::usage(message).hint("name a branch with --base").into())
    }

    /// Returns the commits that the branch `name` is at, here and on the remotes.
    async fn tips_of_branch(&self, name: &str) -> Result<Vec<CommitId>> {
        // These would be read as a remote's default branch, or as an ancestor of it.
        if !crate::git::is_branch_name(name) || name == "HEAD" {
            return Ok(Vec::new());
        }
        let own_remote = self.repo.remote().await?.map(|remote| remote.name);
        let mut tips = Vec::new();
        for remote in own_remote.as_deref().into_iter().chain(["upstream"]) {
            tips.extend(self.repo.commit(&format!("refs/remotes/{remote}/{name}")).await?);
        }
        // On the base branch itself, the commits that are not pushed yet are part of the change.
        if tips.is_empty() || !(self.delivers || self.branch == Some(name)) {
            tips.extend(self.repo.branch_tip(name).await?);
        }
        Ok(tips)
    }

    fn how_to_get_a_base(&self) -> &'static str {
        if self.repo.is_shallow() {
            "the clone is shallow; run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, or in CI \
             check out the whole history (`fetch-depth: 0`)"
        } else {
            "name the base with --base, and fetch it first if this clone lacks it"
        }
    }
}
