//! What has to hold of a run, or of a name, before a service or a port is given out.

use crate::model::{Kind, Phase, Problem, Run, text};

/// Fails if the run is finished, since no later start would end a service or free a port that it got now.
pub fn must_be_unfinished(run: &Run) -> Result<(), Problem> {
    if run.phase != Phase::Merged {
        return Ok(());
    }
    Err(Problem::new(Kind::Refused, format!("{} is finished, and gets no more services or ports", run.name))
        .hint(format!("start the app yourself in {}", run.worktree.display())))
}

pub fn must_have_worktree(run: &Run) -> Result<(), Problem> {
    if run.checked_out && run.worktree.is_dir() {
        return Ok(());
    }
    Err(Problem::new(Kind::Refused, format!("{} has no worktree", run.name))
        .hint(format!("make it with `autopilot --name {} --until 01-worktree`", run.name)))
}

/// Returns a service's name as a slug, because the name becomes part of its log's path and of the mark on its
/// processes.
pub fn safe_name(name: &str) -> Result<String, Problem> {
    let slug = text::slug(name);
    if slug.is_empty() {
        return Err(Problem::usage("a service's name needs a letter or a digit").hint("try `web`"));
    }
    Ok(slug)
}
