//! What a new run needs from the repository: names that are free, and a fresh base.

use anyhow::Result;

use super::request::StartRequest;
use crate::config::Settings;
use crate::flow::context;
use crate::git::{Remote, Repo, collide, is_branch_name};
use crate::model::{Action, Base, Problem, Run, text};
use crate::store::Store;

/// The branch for a new run named `name`, whose plan asks for `wanted`. A default branch is never one.
pub async fn wanted_branch(
    repo: &Repo,
    remote: Option<&Remote>,
    settings: &Settings,
    wanted: Option<&str>,
    name: &str,
) -> Result<Option<String>> {
    let Some(wanted) = wanted.map(str::trim) else { return Ok(None) };
    let is_plain = wanted.chars().all(|c| c.is_alphanumeric() || "/._-+#@".contains(c));
    let branch = if is_plain && is_branch_name(wanted) {
        wanted.into()
    } else {
        wanted
            .split('/')
            .map(text::slug)
            .filter(|part| !part.is_empty() && part != "refs")
            .collect::<Vec<_>>()
            .join("/")
    };
    let remembered = match remote {
        Some(remote) => repo.remembered_default_branch(remote).await?,
        None => repo.local_default_branch().await?,
    };
    let defaults = [Some("main".into()), Some("master".into()), settings.base_branch.clone(), remembered];
    if branch.is_empty() || defaults.contains(&Some(branch.clone())) {
        return Ok(None);
    }
    // Another plan that once had this path may have had this branch too.
    let others = Store::all(repo).into_iter().filter(|store| store.name() != name);
    let taken: Vec<String> = others.filter_map(|store| Some(store.read().ok()??.branch)).collect();
    let mut names = (1..).map(|n| if n == 1 { branch.clone() } else { format!("{branch}-{n}") });
    Ok(names.find(|name| !taken.contains(name)))
}

impl StartRequest {
    /// How the user gives the run another branch.
    fn other_branch(&self) -> &'static str {
        match self.target.file.as_ref().and_then(|file| file.plan.branch.as_ref()) {
            Some(wanted) if *wanted == self.target.branch => "change the plan's branchName",
            _ => "give the run another name with --name",
        }
    }

    pub(super) async fn check_names_are_free(&self) -> Result<()> {
        let (branch, worktree) = (&self.target.branch, &self.target.worktree);
        if let Some(taken) = self.repo.branch_in_the_way(branch).await? {
            let clash = if taken == *branch {
                String::new()
            } else {
                format!(", and git cannot have {branch} beside it")
            };
            let problem = Problem::usage(format!("the branch {taken} exists already{clash}"));
            return Err(problem.hint(format!("{}, or rename that branch", self.other_branch())).into());
        }
        let is_occupied =
            worktree.is_file() || worktree.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if is_occupied && self.settings.worktree_cmd.is_none() {
            let problem =
                Problem::usage(format!("{} exists, and is no run of this repository", worktree.display()));
            return Err(problem.hint("move it away, use --name, or set AUTOPILOT_WORKTREE_BASE").into());
        }
        Ok(())
    }

    /// The default branch as the remote has it now, or the local one where the remote has none.
    pub(super) async fn fresh_base(&self, future: &Run) -> Result<Base> {
        let local = match &self.settings.base_branch {
            Some(branch) => Some(branch.clone()),
            None => self.repo.local_default_branch().await?,
        };
        if let Some(remote) = &self.remote {
            let (branch, below) = (&future.branch, format!("{}/*", future.branch));
            let above = branch.match_indices('/').map(|(at, _)| &branch[..at]);
            let asked: Vec<&str> =
                local.iter().chain([branch, &below]).map(String::as_str).chain(above).collect();
            let listing = self.repo.list_remote(remote, &asked).await?;
            if let Some(taken) = listing.tips.keys().find(|other| collide(other, branch)) {
                let problem = Problem::usage(format!(
                    "the branch name {branch} is taken on {} by {taken}",
                    remote.name
                ));
                return Err(problem
                    .hint(format!("{}, or rename that branch there", self.other_branch()))
                    .into());
            }
            let advertised = listing.default_branch.filter(|_| self.settings.base_branch.is_none());
            if let Some(branch) =
                advertised.or(local.clone().filter(|branch| listing.tips.contains_key(branch)))
            {
                return Ok(Base { commit: self.repo.fetch_branch(remote, &branch).await?, branch });
            }
            if context::choose_action(&self.settings, future, true) >= Action::Pr {
                let (remote, branch) = (&remote.name, local.as_deref().unwrap_or("main"));
                let problem = Problem::usage(format!("{remote} has no branch {branch} to deliver to"));
                let hint = match self.repo.branch_tip(branch).await? {
                    Some(_) => {
                        format!("run `git push {remote} {branch}`, or name another in AUTOPILOT_BASE_BRANCH")
                    }
                    None => "set AUTOPILOT_BASE_BRANCH to a branch that exists".into(),
                };
                return Err(problem.hint(hint).into());
            }
        }
        let branch = local.unwrap_or_default();
        let missing = Problem::usage(format!("there is no branch {branch:?} to start from"))
            .hint("set AUTOPILOT_BASE_BRANCH");
        Ok(Base { commit: self.repo.branch_tip(&branch).await?.ok_or(missing)?, branch })
    }
}
