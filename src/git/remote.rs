//! The remote: what it has, fetching from it, and pushing to it without force.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Checkout, Repo};
use crate::model::{Problem, text};
use crate::process::{Job, Output, Site};

/// A listing is a few lines, so one that takes this long is stuck.
const LISTING_LIMIT: Duration = Duration::from_secs(60);
const FETCH_LIMIT: Duration = Duration::from_secs(10 * 60);
/// A pre-push hook may run the whole test suite.
const PUSH_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Gives up on a server that has sent nothing for two minutes.
const WHILE_ALIVE: [&str; 4] = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];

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
    /// Those of the branches asked about that exist, each with its commit.
    pub tips: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Push {
    Done,
    /// The remote branch has commits that this one lacks.
    Behind,
    Refused(String),
}

/// Whether git failed because the remote did not take the user's credentials.
fn is_about_login(said: &str) -> bool {
    text::pattern!(r"(?i)authentication failed|permission denied \(|could not read (?:password|username)|host key verification")
        .is_match(said)
}

impl Push {
    /// The problem behind a refusal of the push to `branch`.
    pub fn problem(branch: &str, why: &str) -> Problem {
        // A hook's own words may speak of time-outs and logins too.
        let is_gits = |line: &&str| {
            ["fatal:", "ssh:", "git@", "send-pack:", "error: RPC", "it ran"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let said = why.lines().filter(is_gits).collect::<Vec<_>>().join("\n");
        let problem =
            Problem::failed(format!("the push to {branch} failed: {}", why.trim())).transient_by(&said);
        if is_about_login(&said) { problem.affecting_every_run() } else { problem }
    }
}

impl Remote {
    /// The repository's name, as its address ends.
    pub fn project(&self) -> Option<&str> {
        let path = self.url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
        path.rsplit(['/', ':']).next().filter(|name| !name.is_empty() && !name.chars().all(|c| c == '.'))
    }

    fn unreachable(&self, output: &Output) -> Problem {
        let said = output.complaint();
        let problem = Problem::failed(format!("cannot fetch from {}: {said}", self.name)).transient_by(&said);
        if problem.is_transient {
            problem.hint("check the network, and run the same command again")
        } else if is_about_login(&said) {
            let hint = format!("check that `git fetch {}` works without asking for a password", self.name);
            problem.hint(hint).affecting_every_run()
        } else {
            problem.hint(format!("make `git fetch {}` work, and run the same command again", self.name))
        }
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
        let output = job.contained().limit(LISTING_LIMIT).output().await?;
        if !output.ok() {
            return Err(remote.unreachable(&output).into());
        }
        let mut listing = Listing::default();
        for (value, name) in output.text().lines().filter_map(|line| line.split_once('\t')) {
            match (value.strip_prefix("ref: refs/heads/"), name.strip_prefix("refs/heads/")) {
                (Some(branch), None) if name == "HEAD" => listing.default_branch = Some(branch.into()),
                (None, Some(branch)) => drop(listing.tips.insert(branch.into(), value.into())),
                _ => {}
            }
        }
        Ok(listing)
    }

    /// The tip of the remote's branch. The refspec is spelled out, as bare and shallow clones lack one.
    pub async fn fetch_branch(&self, remote: &Remote, branch: &str) -> Result<String> {
        let tracking = format!("refs/remotes/{}/{branch}", remote.name);
        let output = self.fetch(remote, &format!("refs/heads/{branch}"), &tracking).await?;
        if output.ok()
            && let Some(tip) = self.commit(&tracking).await?
        {
            return Ok(tip);
        }
        if output.complaint().contains("find remote ref") {
            let problem = Problem::failed(format!("{} no longer has the branch {branch}", remote.name));
            return Err(problem.hint("push a branch of that name again; if it was renamed for good, start a new run with --name").into());
        }
        Err(remote.unreachable(&output).into())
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
        // This lock is for fetches alone, so that a stuck one holds up no run that needs no network.
        let _turn = self.lock_named("fetch.lock", &format!("fetching from {}", remote.name)).await?;
        self.drop_stale_lock(ours).await?;
        let options =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--"];
        let fetch = async || {
            let job =
                self.git.job(&WHILE_ALIVE).args(options).args([&remote.name, &format!("+{theirs}:{ours}")]);
            job.contained().limit(FETCH_LIMIT).output().await
        };
        let output = fetch().await?;
        if output.ok() || !output.complaint().contains("worktrees/") {
            return Ok(output);
        }
        // A fetch looks at every worktree, and has met one that another run was adding or removing.
        let _lock = self.lock().await?;
        fetch().await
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
    /// With `expected`, the branch has to be at that commit still. One that was cut back meanwhile would else
    /// get the removed commits again.
    pub async fn push(
        &self,
        repo: &Repo,
        remote: &Remote,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
    ) -> Result<Push> {
        let lease = expected.map(|tip| format!("--force-with-lease=refs/heads/{branch}:{tip}"));
        // The option would also let a push through that is no fast-forward.
        if let Some(tip) = expected
            && !repo.is_ancestor(tip, commit).await?
        {
            return Ok(Push::Behind);
        }
        self.push_with(repo, lease.as_deref().as_slice(), remote, &format!("{commit}:refs/heads/{branch}"))
            .await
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
            job.args(WHILE_ALIVE)
                .args(remote.resolved.iter().flat_map(rewrite))
                .args(["push", "--porcelain", "--no-follow-tags"])
                .args(options)
                .args(["--", &remote.name, refspec])
                .limit(PUSH_LIMIT)
        };
        let site = Site { closed_remotes: Vec::new(), ..repo.site(&self.path).await? };
        let output = self.run_with_hooks(repo, &site, complete).await?;
        let report = output.text();
        let rejected = report.lines().find_map(|line| line.strip_prefix("!\t")?.rsplit('\t').next());
        let raced =
            || output.stderr().contains("but expected") || output.stderr().contains("incorrect old value");
        Ok(match rejected {
            _ if output.ok() => Push::Done,
            Some(why)
                if why.contains("non-fast-forward")
                    || why.contains("fetch first")
                    || why.contains("stale info")
                    || raced() =>
            {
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
    fn a_refused_push_is_an_outage_a_lost_login_or_neither() {
        for (said, expected) in [
            ("fatal: the remote end hung up unexpectedly", (true, false)),
            ("fatal: Authentication failed for 'https://host/a/b'", (false, true)),
            ("git@host: Permission denied (publickey).", (false, true)),
            ("test_login timed out: authentication failed", (false, false)),
        ] {
            let problem = Push::problem("work", said);
            assert_eq!((problem.is_transient, problem.affects_every_run), expected, "{said}");
        }
    }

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
