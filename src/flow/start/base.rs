//! What a new run needs from the repository: a branch name and a folder that are free, and a fresh base.

use anyhow::Result;

use super::identify::Target;
use super::request::StartRequest;
use crate::flow::context;
use crate::git::{Remote, collide};
use crate::model::{Action, Base, Problem, Run};
use crate::store::factory_shared::Membership;

/// Returns the base branch as the remote has it now. If there is no remote, or the remote lacks that branch and the
/// run is not to be delivered to it, returns the local branch.
pub async fn fresh_base(request: &StartRequest, future: &Run) -> Result<Base> {
    let StartRequest { repo, remote, settings, .. } = request;
    let local = match request.named_base() {
        Some(branch) => Some(branch.to_owned()),
        None => repo.local_default_branch().await?,
    };
    if let Some(remote) = remote {
        if let Some(branch) = base_branch_on(remote, request, future, local.as_deref()).await? {
            return Ok(Base { commit: repo.fetch_branch(remote, &branch).await?, branch });
        }
        if matches!(context::choose_action(settings, future, true), Action::Pr | Action::Merge) {
            let branch = local.as_deref().unwrap_or("main");
            let hint = if repo.branch_tip(branch).await?.is_some() {
                format!(
                    "run `git push {} {branch}`, or name another with --base or AUTOPILOT_BASE_BRANCH",
                    remote.name
                )
            } else {
                "name a branch that exists with --base or AUTOPILOT_BASE_BRANCH, without the remote's name"
                    .into()
            };
            let message = format!("{} has no branch {branch} to deliver to", remote.name);
            let problem = Problem::usage(message).hint(hint);
            // A blocker may be merged and deleted just as a job is stacked on it. The factory then starts the job again.
            let stack = Membership::own().and_then(|membership| membership.stack);
            let is_blockers = stack.is_some_and(|stack| stack.has_branch(branch));
            return Err(if is_blockers { problem.transient() } else { problem }.into());
        }
    }
    let branch = local.unwrap_or_default();
    let Some(commit) = repo.branch_tip(&branch).await? else {
        let message = format!("there is no branch {branch:?} to start from");
        return Err(Problem::usage(message)
            .hint("name a branch with --base or AUTOPILOT_BASE_BRANCH")
            .into());
    };
    Ok(Base { commit, branch })
}

/// Returns the branch that a new run would start from, as far as that is known without asking the remote.
pub async fn expected_base_branch(request: &StartRequest) -> Result<String> {
    if let Some(branch) = request.named_base() {
        return Ok(branch.into());
    }
    if let Some(remote) = &request.remote
        && let Some(branch) = request.repo.remembered_default_branch(remote).await?
    {
        return Ok(branch);
    }
    Ok(request.repo.local_default_branch().await?.unwrap_or_default())
}

/// Fails if `--base` names another branch than the one that an existing run builds on. The run's first base is
/// accepted too, so that the same command resumes a run whose pull request was retargeted.
pub fn check_base_is_kept(request: &StartRequest, run: &Run) -> Result<()> {
    let Some(wanted) = &request.options.base else { return Ok(()) };
    if run.base.branch.is_empty() || [&run.base.branch, &run.first_base_branch].contains(&wanted) {
        return Ok(());
    }
    let message =
        format!("{} builds on {}, and --base cannot move it to {wanted}", run.name, run.base.branch);
    let hint = "leave out --base to go on, or start another run with --name";
    Err(Problem::usage(message).hint(hint).into())
}

/// Fails if the new run's branch or worktree would clash with a branch or a folder that exists.
pub async fn check_names_are_free(request: &StartRequest) -> Result<()> {
    let Target { branch, worktree, .. } = &request.target;
    if let Some(taken) = request.repo.branch_in_the_way(branch).await? {
        let mut message = format!("the branch {taken} exists already");
        if taken != *branch {
            message += &format!(", and git cannot have {branch} beside it");
        }
        let hint = format!("{}, or rename that branch", how_to_change_branch(&request.target));
        return Err(Problem::usage(message).hint(hint).into());
    }
    let is_occupied =
        worktree.is_file() || worktree.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    if is_occupied && request.settings.worktree_cmd.is_none() {
        let message = format!("{} exists, and is no run of this repository", worktree.display());
        let hint = "move it away, use --name, or set AUTOPILOT_WORKTREE_BASE";
        return Err(Problem::usage(message).hint(hint).into());
    }
    Ok(())
}

/// Returns the name of the base branch on `remote`, if the remote has it. `local` is the base branch's local name.
///
/// Fails if the run's branch is taken on the remote that is to get it. Without a fork, one request shows both.
async fn base_branch_on(
    remote: &Remote,
    request: &StartRequest,
    future: &Run,
    local: Option<&str>,
) -> Result<Option<String>> {
    let run_branch = future.branch.as_str();
    // Git cannot have the branch a/b beside a branch a, or beside a branch a/b/c.
    let below = format!("{run_branch}/*");
    let above = run_branch.match_indices('/').map(|(at, _)| &run_branch[..at]);
    let patterns: Vec<&str> = local.into_iter().chain([run_branch, &below]).chain(above).collect();
    let listing = request.repo.list_remote(remote, &patterns).await?;
    let in_fork = match remote.fork() {
        Some(fork) => Some(request.repo.list_remote(fork, &patterns).await?),
        None => None,
    };
    if let Some(taken) =
        in_fork.as_ref().unwrap_or(&listing).tips.keys().find(|other| collide(other, run_branch))
    {
        let message = format!("the branch name {run_branch} is taken on {} by {taken}", remote.head().name);
        let hint = format!("{}, or rename that branch there", how_to_change_branch(&request.target));
        return Err(Problem::usage(message).hint(hint).into());
    }
    if request.named_base().is_none() && listing.default_branch.is_some() {
        return Ok(listing.default_branch);
    }
    Ok(local.filter(|branch| listing.tips.contains_key(*branch)).map(String::from))
}

fn how_to_change_branch(target: &Target) -> &'static str {
    match target.file.as_ref().and_then(|file| file.plan.branch.as_ref()) {
        Some(wanted) if *wanted == target.branch => "change the plan's branchName",
        _ => "give the run another name with --name",
    }
}
