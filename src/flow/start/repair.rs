//! Repairs a damaged ledger from its good records, the run's branch and its `state.json`.

use anyhow::Result;

use crate::git::Repo;
use crate::model::salvage::{LedgerLine, OtherSources, StateFileProgress, salvage};
use crate::model::{Event, Run};
use crate::source::read_plan;
use crate::store::{Lease, Store, views};

/// Repairs the ledgers that are damaged and that no driver holds. Says whether there was one.
pub async fn repair_ledgers(repo: &Repo) -> Result<bool> {
    let mut has_repaired = false;
    for store in Store::all(repo) {
        if store.holder().is_none() && store.is_damaged() {
            has_repaired |= repair(repo, &store, &store.lease().await?).await?;
        }
    }
    Ok(has_repaired)
}

/// A ledger that was cut short reads as whole. Only `state.json`, which is written after each record, shows it.
pub fn has_lost_its_end(run: &Run) -> bool {
    let shown = views::read_state(&run.worktree).and_then(|state| state.record);
    // One torn line is dropped in any case.
    run.seq > 0 && shown.is_some_and(|shown| shown > run.seq + 1)
}

/// Says whether the ledger was one that this release can repair.
pub async fn repair(repo: &Repo, store: &Store, lease: &Lease) -> Result<bool> {
    let Some((mut lines, last)) = store.good_lines() else { return Ok(false) };
    if let Some(None) = lines.first() {
        lines.insert(0, lost_creation(store, &lines));
    }
    let (events, source) = match lines.first() {
        Some(Some((_, Event::Created { .. }))) => {
            (salvage(&lines, &outside(repo, &lines, last).await?), "its good records and its branch")
        }
        _ => (Vec::new(), "its state.json"),
    };
    let kept = store.rewrite_ledger(lease, &events)?;
    if let Some(run) = store.read()? {
        // The views name a record by a number that has changed.
        views::write(&run, run.stop.is_none() || run.unsettled)?;
    }
    tracing::warn!(
        "the ledger of {} was damaged, so the run goes on from {source}; the damaged one is {}",
        store.name(),
        kept.display()
    );
    Ok(true)
}

fn lost_creation(store: &Store, lines: &[LedgerLine]) -> LedgerLine {
    let (began, _) = lines.iter().flatten().next()?;
    let worktree = lines.iter().flatten().rev().find_map(|(_, event)| match event {
        Event::CheckedOut { worktree } => Some(worktree),
        _ => None,
    })?;
    Some((*began, views::read_creation(worktree, &store.name())?))
}

/// `last` is the number of the last good record.
async fn outside(repo: &Repo, lines: &[LedgerLine], last: u64) -> Result<OtherSources> {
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
    let state =
        views::read_state(&run.worktree).filter(|state| state.record.is_some_and(|shown| shown > last));
    let reached = state.and_then(|state| {
        let cost_usd = state.total_cost_usd.unwrap_or(0.0);
        Some(StateFileProgress { head: state.head_sha?, finished_tasks: state.finished_tasks, cost_usd })
    });
    Ok(OtherSources { branch: repo.first_parents(&run.base.commit, &run.branch).await?, plan, reached })
}
