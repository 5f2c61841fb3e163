//! Looks for plans where people and their tools keep them. No folder is searched in depth.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::model::{Plan, Run, Source, text};
use crate::source::PlanFile;

const PLACES: &str = "PLAN.md plan.md Plan.md TASKS.md tasks.md TODO.md fix_plan.md @fix_plan.md \
    IMPLEMENTATION_PLAN.md prd.json *.loop.md *.plan.md codex-loop/prd.json ralph/prd.json \
    scripts/ralph/prd.json .ralph/fix_plan.md .ralph/prd.json plans/*.md plans/prd.json .plans/*.md \
    docs/PLAN.md docs/plan.md docs/plans/*.md docs/superpowers/plans/*.md docs/exec-plans/active/*.md \
    specs/*/tasks.md .kiro/specs/*/tasks.md openspec/changes/*/tasks.md thoughts/shared/plans/*.md \
    .claude/plan*.md .claude/plan*/*.md .cursor/plans/*.md tasks/tasks-*.md";
/// Names of folders and files in those places that hold no work to do.
const ASIDES: [&str; 9] =
    ["archive", "archived", "completed", "done", "readme", "index", "template", "agents", "claude"];
const MOST_IN_A_PLACE: usize = 2000;
const MOST_READ: usize = 100;
const MOST_OFFERED: usize = 30;

pub struct Found {
    /// From the top of the project, or from `~`.
    pub shown: String,
    /// As a command line names it.
    pub word: String,
    pub title: Option<String>,
    pub open: usize,
}

/// The plans that have work left, the newest first. `here` is the current folder.
pub fn find(top: &Path, here: &Path, home: Option<&Path>, runs: &[(Run, bool)]) -> Vec<Found> {
    let own = PLACES.split(' ').flat_map(|place| matches(top, place)).filter(|(_, key)| !is_aside(key));
    let loops = home.into_iter().flat_map(|home| matches(home, "*.loop.md"));
    let mut files: Vec<_> = own.chain(loops.map(|(path, name)| (path, format!("~/{name}")))).collect();
    files.sort_by_cached_key(|(path, _)| Reverse(path.metadata().and_then(|about| about.modified()).ok()));
    let mut seen = HashSet::new();
    let read = |(path, shown): (PathBuf, String)| {
        let file = PlanFile::read(&path, &shown).ok().filter(|file| seen.insert(file.path.clone()))?;
        let key = file.path.strip_prefix(top).unwrap_or(&file.path);
        let is_its = |run: &&Run| matches!(&run.source, Some(Source::Plan { key: own, .. }) if own == key);
        let open =
            left_to_start(&file.plan, &runs.iter().map(|(run, _)| run).filter(is_its).collect::<Vec<_>>());
        let word = as_argument(path.strip_prefix(here).unwrap_or(&path).to_str()?, None);
        (open > 0).then_some(Found { shown, word, title: file.plan.title, open })
    };
    files.into_iter().take(MOST_READ).filter_map(read).take(MOST_OFFERED).collect()
}

/// Each match, with its path from `folder`.
fn matches(folder: &Path, place: &str) -> Vec<(PathBuf, String)> {
    let pattern = format!("{}/{place}", glob::Pattern::escape(&folder.to_string_lossy()));
    let paths = glob::glob(&pattern).into_iter().flatten().flatten().take(MOST_IN_A_PLACE);
    paths.filter_map(|path| Some((path.clone(), path.strip_prefix(folder).ok()?.to_str()?.into()))).collect()
}

fn is_aside(path: &str) -> bool {
    let lower = path.to_lowercase();
    lower.split('/').any(|part| ASIDES.contains(&part.trim_start_matches('_').trim_end_matches(".md")))
}

/// The tasks that a start would take up. A file that git does not track is never ticked, so only its
/// `runs` know what is done; and one that is unfinished is offered in the file's place.
fn left_to_start(plan: &Plan, runs: &[&Run]) -> usize {
    let open = plan.tasks.iter().filter(|task| task.is_for_worker());
    let mut open: Vec<String> = open.map(|task| text::fold(&task.title)).collect();
    for run in runs {
        let titles: HashSet<String> = run.tasks.iter().map(|state| text::fold(&state.task.title)).collect();
        let before = open.len();
        open.retain(|title| !titles.contains(title));
        if run.next().is_some() && open.len() < before {
            return 0;
        }
    }
    open.len()
}

/// No shell is there to expand `~`, and a leading dash would make a flag.
pub fn as_argument(typed: &str, home: Option<&Path>) -> String {
    match typed.strip_prefix("~/").zip(home) {
        Some((rest, home)) => home.join(rest).to_string_lossy().into(),
        None if typed.starts_with('-') => format!("./{typed}"),
        None => typed.into(),
    }
}
