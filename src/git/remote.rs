//! The remote: what it has, fetching from it, and pushing to it without force.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Checkout, Repo};
use crate::model::Problem;
use crate::process::{Job, Output, Site};

const NETWORK_LIMIT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub name: String,
    pub url: String,
    /// Where `url` leads from the main checkout, if it is a relative path.
    resolved: Option<PathBuf>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub default_branch: Option<String>,
    /// Those of the branches asked about that exist.
    pub branches: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Push {
    Done,
    /// The remote branch has commits that this one lacks.
    Behind,
    Refused(String),
}

impl Remote {
    /// The repository's name, as its address ends.
    pub fn project(&self) -> Option<&str> {
        let path = self.url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
        path.rsplit(['/', ':']).next().filter(|name| !name.is_empty() && !name.chars().all(|c| c == '.'))
    }

    fn unreachable(&self, output: &Output) -> Problem {
        Problem::failed(format!("cannot fetch from {}: {}", self.name, output.complaint()))
            .hint(format!("check that `git fetch {}` works without asking for a password", self.name))
            .transient_by(&output.complaint())
    }
}

impl Repo {
    /// `origin`, or the only remote that there is.
    pub async fn remote(&self) -> Result<Option<Remote>> {
        let remotes = self.remotes().await?;
        let only = remotes.first().filter(|_| remotes.len() == 1);
        Ok(remotes.iter().find(|remote| remote.name == "origin").or(only).cloned())
    }

    pub async fn remotes(&self) -> Result<Vec<Remote>> {
        let listing = self.git.ask(&["config", "-z", "--get-regexp", r"^remote\..*\.url$"]).await?;
        let parse = |entry: &str| {
            let (key, url) = entry.split_once('\n')?;
            let name = key.strip_prefix("remote.")?.strip_suffix(".url")?.into();
            let resolved = self.main.join(url).canonicalize().ok().filter(|_| Path::new(url).is_relative());
            Some(Remote { name, url: url.into(), resolved })
        };
        let mut remotes: Vec<Remote> = listing.unwrap_or_default().split('\0').filter_map(parse).collect();
        remotes.dedup_by(|later, first| later.name == first.name);
        Ok(remotes)
    }

    /// The remote's default branch, as the last clone or fetch noted it.
    pub async fn remembered_default_branch(&self, remote: &Remote) -> Result<Option<String>> {
        let folder = format!("refs/remotes/{}/", remote.name);
        let target = self.git.ask(&["symbolic-ref", "--quiet", &format!("{folder}HEAD")]).await?;
        Ok(target.and_then(|target| target.strip_prefix(&folder).map(String::from)))
    }

    pub async fn list_remote(&self, remote: &Remote, branches: &[&str]) -> Result<Listing> {
        let refs = branches.iter().map(|branch| format!("refs/heads/{branch}"));
        let job = self.git.job(&["ls-remote", "--symref", "--", &remote.name, "HEAD"]).args(refs);
        let output = job.contained().limit(NETWORK_LIMIT).output().await?;
        if !output.ok() {
            return Err(remote.unreachable(&output).into());
        }
        let mut listing = Listing::default();
        for (value, name) in output.text().lines().filter_map(|line| line.split_once('\t')) {
            match (value.strip_prefix("ref: refs/heads/"), name.strip_prefix("refs/heads/")) {
                (Some(branch), None) if name == "HEAD" => listing.default_branch = Some(branch.into()),
                (None, Some(branch)) => listing.branches.push(branch.into()),
                _ => {}
            }
        }
        Ok(listing)
    }

    /// The tip of the remote's branch. The refspec is spelled out, as bare and shallow clones lack one.
    pub async fn fetch_branch(&self, remote: &Remote, branch: &str) -> Result<String> {
        let tracking = format!("refs/remotes/{}/{branch}", remote.name);
        let output = self.fetch(remote, &format!("refs/heads/{branch}"), &tracking).await?;
        let tip = self.commit(&tracking).await?.filter(|_| output.ok());
        tip.ok_or_else(|| remote.unreachable(&output).into())
    }

    /// Where a base branch stands now: on the remote, if there is one.
    pub async fn tip(&self, remote: Option<&Remote>, branch: &str) -> Result<String> {
        let gone = || Problem::failed(format!("the base branch {branch} is gone"));
        match remote {
            Some(remote) => self.fetch_branch(remote, branch).await,
            None => Ok(self.branch_tip(branch).await?.ok_or_else(gone)?),
        }
    }

    pub async fn fetch(&self, remote: &Remote, theirs: &str, ours: &str) -> Result<Output> {
        let _lock = self.lock().await?;
        self.drop_stale_lock(ours).await?;
        let options =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--"];
        let job = self.git.job(&options).args([&remote.name, &format!("+{theirs}:{ours}")]);
        job.contained().limit(NETWORK_LIMIT).output().await
    }

    /// Git holds a ref's lock for an instant. One that stays is a killed process's.
    async fn drop_stale_lock(&self, name: &str) -> Result<()> {
        let lock = self.common.join(format!("{name}.lock"));
        if lock.exists() {
            crate::process::interrupt::unless(tokio::time::sleep(Duration::from_secs(2))).await?;
            let _ = std::fs::remove_file(lock);
        }
        Ok(())
    }

    /// Lets a person's plain `git push` and `git pull` work in the worktree.
    pub async fn track(&self, remote: &Remote, branch: &str) -> Result<()> {
        let _lock = self.lock().await?;
        self.git
            .ask(&["branch", "--quiet", &format!("--set-upstream-to={}/{branch}", remote.name), branch])
            .await?;
        Ok(())
    }
}

impl Checkout {
    /// Pushes from here, so that a pre-push hook sees the tree that is going out.
    pub async fn push(&self, repo: &Repo, remote: &Remote, commit: &str, branch: &str) -> Result<Push> {
        self.push_with(repo, &[], remote, &format!("{commit}:refs/heads/{branch}")).await
    }

    pub(super) async fn push_with(
        &self,
        repo: &Repo,
        options: &[&str],
        remote: &Remote,
        refspec: &str,
    ) -> Result<Push> {
        // From this checkout, a relative path would lead somewhere else.
        let rewrite =
            |path: &PathBuf| ["-c".into(), format!("url.{}.insteadOf={}", path.display(), remote.url)];
        let complete = |job: Job| {
            job.args(remote.resolved.iter().flat_map(rewrite))
                .args(["push", "--porcelain", "--no-follow-tags"])
                .args(options)
                .args(["--", &remote.name, refspec])
                .limit(NETWORK_LIMIT)
        };
        let site = Site { closed_remotes: Vec::new(), ..repo.site(&self.path).await? };
        let output = self.run_with_hooks(repo, &site, complete).await?;
        let report = output.text();
        let rejected = report.lines().find_map(|line| line.strip_prefix("!\t")?.rsplit('\t').next());
        let raced =
            || output.stderr().contains("but expected") || output.stderr().contains("incorrect old value");
        Ok(match rejected {
            _ if output.ok() => Push::Done,
            Some(why) if why.contains("non-fast-forward") || why.contains("fetch first") || raced() => {
                Push::Behind
            }
            Some(why) => Push::Refused(format!("{why}\n{}", output.complaint())),
            // A local hook explains itself on either stream.
            None => {
                Push::Refused(format!("{}\n{}", crate::model::text::tail(&report, 2000), output.complaint()))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_project_is_the_end_of_the_address() {
        for (url, project) in [
            ("git@github.com:acme/app.git", Some("app")),
            ("https://example.com/acme/app/", Some("app")),
            ("host:app", Some("app")),
            ("/srv/app/.git", Some("app")),
            ("..", None),
        ] {
            let remote = Remote { name: "origin".into(), url: url.into(), resolved: None };
            assert_eq!(remote.project(), project, "{url}");
        }
    }
}
