//! Works out what `check` judges, and with which settings. Nothing is run or recorded here.

use anyhow::Result;

use super::base::Search;
use crate::agent::prompt::OVERRIDES;
use crate::config::{self, Settings};
use crate::flow::checkouts;
use crate::flow::context::{Options, privacy, trusted};
use crate::flow::start::preflight;
use crate::flow::start::request::StartRequest;
use crate::gate::change::file_name;
use crate::git::{Committer, Repo};
use crate::model::branch::{BranchSource, declared_removal};
use crate::model::{Base, CommitId, Problem, TreeId, text};
use crate::process::secrets::{self, env_file};
use crate::report::commit::Content;
use crate::report::terminal;
use crate::setup::LocalFiles;
use crate::source::Input;

/// How many commit messages and uncommitted paths are kept.
const MOST_KEPT: usize = 50;
const MESSAGE_LIMIT: usize = 2000;

/// The files and folders from which agent programs take instructions, hooks and servers.
const AGENT_FILES: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .mcp.json .claude .codex \
    .gemini .agents .opencode opencode.json opencode.jsonc .aider.conf.yml .env copilot-instructions.md";
const AGENT_FOLDERS: [&str; 5] =
    [".github/hooks/", ".github/agents/", ".github/instructions/", ".github/skills/", ".github/copilot/"];

/// How far `check` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckMode {
    Gate,
    Review,
    Fix,
}

/// The branch that is checked out, ready to be judged.
pub struct Branch {
    pub(super) repo: Repo,
    /// The settings of the base.
    pub settings: Settings,
    pub(super) base: Base,
    pub(super) source: BranchSource,
}

pub enum Found {
    Change(Box<Branch>),
    /// The branch and its edits have the same files as this base.
    NoChange(Base),
}

/// Reads the branch that is checked out. `named_base` is the user's `--base`. Unless `is_trusted`, commits from outside
/// this clone make the branch somebody else's.
pub async fn find_branch(
    repo: Repo,
    named_base: Option<&str>,
    mode: CheckMode,
    is_trusted: bool,
) -> Result<Found> {
    let Some(tip) = repo.commit_here("HEAD").await? else {
        let problem = Problem::usage("this branch has no commit yet, so there is nothing to compare with");
        return Err(problem.hint("make a first commit, and then check the edits that follow it").into());
    };
    if let Some(command) = repo.operation_here().await? {
        let problem = Problem::usage(format!("a `git {command}` is under way, so the branch is not whole"));
        let hint =
            format!("finish it with `git {command} --continue`, or undo it with `git {command} --abort`");
        return Err(problem.hint(hint).into());
    }
    let name = repo.branch_here().await?;
    let search = Search { repo: &repo, tip: &tip, branch: name.as_deref(), delivers: mode == CheckMode::Fix };
    let (base, settings) = base_and_settings(&search, named_base).await?;
    privacy::learn_secrets(&repo).await?;

    let tree = snapshot(&repo, &settings, &base).await?;
    if tree == repo.tree(&base.commit).await? {
        return Ok(Found::NoChange(base));
    }
    let is_strangers = !is_trusted && repo.has_commits_of_others(&base.commit, &tip).await?;
    if is_strangers {
        refuse_what_a_stranger_may_not_have(&repo, &settings, &base, &tree, mode).await?;
        repo.distrust_checkouts();
        terminal::note(
            "the branch has commits from outside this clone, so its code gets none of your secret variables and \
             local files; --trust gives it those",
        );
    }

    let mut uncommitted = changed_paths(&repo, &tip, &tree).await?;
    let mut commit = tip.clone();
    if !uncommitted.is_empty() {
        let mut committer = Committer::Nobody;
        if mode == CheckMode::Fix {
            preflight::identity(&repo).await?;
            committer = Committer::User;
        }
        let content = Content::of_uncommitted_edits(&uncommitted);
        let label = name.as_deref().unwrap_or(tip.short());
        let message = checkouts::message_on(&repo, &settings, &base.commit, label, &content).await?;
        commit = repo.commit_edits(&tree, &tip, &message, committer).await?;
    }
    uncommitted.truncate(MOST_KEPT);
    let all_messages = repo.messages_since(&base.commit, &tip).await?;
    let kept = |message: &String| text::head(&secrets::mask(message), MESSAGE_LIMIT).to_owned();
    let messages = all_messages.iter().take(MOST_KEPT).map(kept).collect();
    let removes_tests = declared_removal(&all_messages).as_ref().map(kept);
    let source = BranchSource {
        name,
        base: base.commit.clone(),
        tip,
        commit,
        tree,
        uncommitted,
        messages,
        removes_tests,
        is_strangers,
    };
    Ok(Found::Change(Box::new(Branch { repo, settings, base, source })))
}

impl Branch {
    /// Returns the request for the ordinary run that fixes and delivers the branch.
    pub async fn into_request(self, options: Options) -> Result<StartRequest> {
        let options = Options { base: Some(self.base.branch), ..options };
        StartRequest::new(self.repo, self.settings, Some(Input::Branch(Box::new(self.source))), options).await
    }
}

/// Finds the base, and loads the settings that it has. The default branch's settings may name another base.
async fn base_and_settings(search: &Search<'_>, named_base: Option<&str>) -> Result<(Base, Settings)> {
    let load = async |name: &str| {
        let base = search.base(name).await?;
        search.repo.trust_only(&base.commit);
        anyhow::Ok((base, trusted::settings(search.repo).await?))
    };
    if let Some(name) = named_base.map(String::from).or(config::from_environment()?.base_branch) {
        return load(&name).await;
    }
    let (base, settings) = load(&search.default_name().await?).await?;
    match &settings.base_branch {
        Some(name) if *name != base.branch => load(name).await,
        _ => Ok((base, settings)),
    }
}

/// Returns the user's files as a tree. What the user keeps beside the project is no part of the change.
async fn snapshot(repo: &Repo, settings: &Settings, base: &Base) -> Result<TreeId> {
    let mut local_paths =
        LocalFiles::find(repo, settings, &settings.worktree_base, &base.commit).await?.paths;
    local_paths.extend([config::FILE, OVERRIDES].map(String::from));
    let files = repo.working_files(local_paths, env_file::is_env_file).await?;
    if !files.edited_submodules.is_empty() {
        let listed = text::list(&files.edited_submodules, 5, ", ");
        tracing::warn!("edits and unpushed commits inside a submodule are not judged: {listed}");
    }
    if !files.nested_repositories.is_empty() {
        let listed = text::list(&files.nested_repositories, 5, ", ");
        tracing::warn!("an untracked folder that is a git repository of its own is not judged: {listed}");
    }
    Ok(files.tree)
}

/// Returns each path that differs, with both paths of a renamed file.
async fn changed_paths(repo: &Repo, from: &CommitId, to: &TreeId) -> Result<Vec<String>> {
    let files = repo.diff_stat(from, to).await?.files;
    Ok(files.into_iter().map(|file| file.path).collect())
}

/// Fails if somebody else's branch could not be judged without giving it the user's secrets.
async fn refuse_what_a_stranger_may_not_have(
    repo: &Repo,
    settings: &Settings,
    base: &Base,
    tree: &TreeId,
    mode: CheckMode,
) -> Result<()> {
    let single = [&settings.verify_cmd, &settings.setup_cmd, &settings.teardown_cmd].into_iter().flatten();
    let mut commands = single.chain(settings.lint_cmd.iter().flat_map(|list| &list.0));
    let paths = changed_paths(repo, &base.commit, tree).await?;
    let why = if mode == CheckMode::Fix {
        "a fixer would run their code with your secrets".into()
    } else if mode == CheckMode::Review
        && let Some(path) = paths.iter().find(|path| configures_agents(path))
    {
        format!("they change {}, from which a reviewer's program takes orders", text::line(path, 200))
    } else if commands.any(|command| secrets::mask(command) != **command) {
        "a command in your settings would give their code a secret".into()
    } else {
        return Ok(());
    };
    let problem = Problem::usage(format!("the branch has commits from outside this clone, and {why}"));
    Err(problem.hint("if you wrote them or have read them, add --trust").into())
}

fn configures_agents(path: &str) -> bool {
    let is_known = |part: &str| AGENT_FILES.split_whitespace().any(|known| known.eq_ignore_ascii_case(part));
    path.split('/').any(is_known)
        || AGENT_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || file_name(path).ends_with(".instructions.md")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_agent_programs_obey_are_known_at_any_depth() {
        for path in
            ["CLAUDE.md", "web/agents.md", ".claude/settings.json", ".mcp.json", ".github/hooks/a.json"]
        {
            assert!(configures_agents(path), "{path}");
        }
        for path in ["README.md", "src/claude.rs", ".github/workflows/ci.yml", ".env.example"] {
            assert!(!configures_agents(path), "{path}");
        }
    }
}
