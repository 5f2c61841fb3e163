//! Repairs a damaged ledger from its good records and the run's branch.

use anyhow::Result;
use jiff::Timestamp;

use crate::git::Repo;
use crate::model::salvage::{Line, Outside, salvage};
use crate::model::{Event, Run, text};
use crate::source::read_plan;
use crate::store::{Store, views};

/// Repairs the ledgers that are damaged and that no driver holds. Says whether there was one.
pub async fn repair_ledgers(repo: &Repo) -> Result<bool> {
    let mut has_repaired = false;
    for store in Store::all(repo) {
        if store.holder().is_some() || store.damaged_lines().is_none() {
            continue;
        }
        let lease = store.lease()?;
        let Some(mut lines) = store.damaged_lines() else { continue };
        let lost = text::count(lines.iter().filter(|line| line.is_none()).count(), "place");
        if let Some(None) = lines.first()
            && let Some(creation) = lost_creation(&store, &lines)
        {
            lines.insert(0, Some(creation));
        }
        let (events, fate) = match lines.first() {
            Some(Some((_, Event::Created { .. }))) => {
                (salvage(&lines, &outside(repo, &lines).await?), "its good records and its branch")
            }
            _ => (Vec::new(), "its state.json"),
        };
        let kept = store.rewrite_ledger(&lease, &events)?;
        if let Some(run) = store.read()? {
            // The views name a record by a number that has changed, and would pass for a person's edits.
            if run.stop.is_none() || run.unsettled {
                views::write(&run, true)?;
            }
        }
        tracing::warn!(
            "the ledger of {} was damaged in {lost}; the run goes on from {fate}, and {} is the damaged one",
            store.name(),
            kept.display()
        );
        has_repaired = true;
    }
    Ok(has_repaired)
}

fn lost_creation(store: &Store, lines: &[Line]) -> Option<(Timestamp, Event)> {
    let (began, _) = lines.iter().flatten().next()?;
    let worktree = lines.iter().flatten().rev().find_map(|(_, event)| match event {
        Event::CheckedOut { worktree } => Some(worktree),
        _ => None,
    })?;
    Some((*began, views::read_creation(worktree, &store.name())?))
}

async fn outside(repo: &Repo, lines: &[Line]) -> Result<Outside> {
    let mut run = Run::default();
    for (at, event) in lines.iter().flatten() {
        if matches!(event, Event::Created { .. } | Event::CheckedOut { .. }) {
            run.apply(event.clone(), *at);
        }
    }
    let text = views::read_text(&views::folder(&run.worktree).join("plan.md"));
    let plan = text.and_then(|text| {
        let plan = read_plan(&text, "the run's plan").ok()?;
        Some(Event::PlanSet { text, plan, file_sum: None })
    });
    Ok(Outside { branch: repo.first_parents(&run.base.commit, &run.branch).await?, plan })
}
