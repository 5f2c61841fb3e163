//! Which run an input belongs to, and what a new one is called.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Repo;
use crate::model::{Problem, Run, Source, text};
use crate::report::terminal;
use crate::source::{Input, PlanFile};
use crate::store::Store;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub store: Store,
    pub source: Source,
    pub worktree: PathBuf,
    pub branch: String,
    /// The user's plan file as it is now.
    pub file: Option<PlanFile>,
}

/// `folder` holds the project's worktrees.
pub fn identify(repo: &Repo, input: Option<Input>, name: Option<&str>, folder: &Path) -> Result<Target> {
    let (source, usual_name, slug, file) = match input {
        None => return existing(Store::find(repo, name)?),
        Some(Input::Ticket(ticket)) => {
            let (name, slug) = (ticket.run_name(), ticket.slug.as_deref().map(text::slug));
            (Source::Ticket(ticket), name, slug, None)
        }
        Some(Input::Goal { name, text }) => (Source::Goal { text }, name, None, None),
        Some(Input::Idea { name, text }) => (Source::Idea { text }, name, None, None),
        Some(Input::Plan(file)) => {
            let top = file.path.ancestors().find(|top| repo.has_checkout_at(top));
            let key = top.and_then(|top| file.path.strip_prefix(top).ok()).unwrap_or(&file.path).to_owned();
            // From inside a run's worktree, its copy of the plan means that run.
            if let Some((store, run)) = top.and_then(|top| Store::at(repo, top)).filter(|_| name.is_none())
                && (key == Path::new(".autopilot/plan.md")
                    || matches!(&run.source, Some(Source::Plan { key: own, .. }) if *own == key))
            {
                return existing((store, run));
            }
            (Source::Plan { path: file.path.clone(), key }, file.name(), None, Some(file))
        }
    };
    let stem = name.map_or(usual_name, text::slug);
    if stem.is_empty() {
        return Err(Problem::usage("--name needs a letter or a digit").hint("try --name search-box").into());
    }
    let numbered = |n: usize| if n == 1 { stem.clone() } else { format!("{stem}-{n}") };
    let mut candidates = (1..).map(|n| (numbered(n), Store::of(repo, &numbered(n))));
    loop {
        let (name, store) = candidates.next().expect("the numbers do not end");
        if store.read()?.is_none_or(|run| is_same_work(&run, &source, file.as_ref())) {
            if name != stem && !store.folder.exists() {
                terminal::note(&format!(
                    "{stem} is the run of another plan or ticket, and stays as it is; this one is {name}"
                ));
            }
            let branch = match slug.filter(|slug| !slug.is_empty()) {
                Some(slug) => format!("feature/{name}-{slug}"),
                None => format!("feature/{name}"),
            };
            return Ok(Target { worktree: folder.join(&name), name, store, source, branch, file });
        }
    }
}

/// What the run of `input` is or will be called, if it is to be called `name`.
pub fn run_name(repo: &Repo, input: Input, name: &str) -> Result<String> {
    Ok(identify(repo, Some(input), Some(name), Path::new(""))?.name)
}

fn existing((store, run): (Store, Run)) -> Result<Target> {
    let source = run
        .source
        .clone()
        .ok_or_else(|| Problem::failed(format!("{} has no record of its source", run.name)))?;
    let file = match &source {
        Source::Plan { path, key } if path.exists() => Some(PlanFile::read(path, &key.to_string_lossy())?),
        _ => None,
    };
    let file = file.filter(|file| is_same_work(&run, &source, Some(file)));
    Ok(Target { name: run.name, store, source, worktree: run.worktree, branch: run.branch, file })
}

pub fn is_same_work(run: &Run, source: &Source, file: Option<&PlanFile>) -> bool {
    match (&run.source, source) {
        (Some(Source::Ticket(own)), Source::Ticket(ticket)) => own.is_same(ticket),
        (Some(Source::Plan { key: own, .. }), Source::Plan { key, .. }) => {
            let continues = |file: &PlanFile| {
                let is_same_branch = file.plan.branch == run.plan.branch;
                run.plan.file_sum == Some(file.sum())
                    || (is_same_branch && run.read_plan().continues_as(&file.plan))
            };
            own == key && (run.tasks.is_empty() || file.is_none_or(continues))
        }
        (Some(own @ (Source::Idea { .. } | Source::Goal { .. })), _) => own == source,
        _ => false,
    }
}
