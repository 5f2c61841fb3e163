//! Takes over a worktree that has a `state.json` and no ledger.

use anyhow::Result;

use super::request::StartRequest;
use crate::model::{Base, Event, ImportedRun, Phase, Problem};
use crate::source::read_plan;
use crate::store::views;

impl StartRequest {
    pub(super) async fn import(&self) -> Result<Option<Event>> {
        let target = &self.target;
        let elsewhere = self.settings.worktree_cmd.is_some() && !target.worktree.exists();
        let found = if elsewhere { self.repo.worktree_of(&target.branch).await? } else { None };
        let worktree = found.unwrap_or(target.worktree.clone());
        let folder = views::folder(&worktree);
        if !folder.join("state.json").exists() || !self.repo.has_checkout_at(&worktree) {
            return Ok(None);
        }
        let unusable = |why: &str| {
            Problem::failed(format!("{} {why}", folder.join("state.json").display()))
                .hint("mend it, or start another run with --name")
        };
        let state = views::read_state(&worktree).ok_or_else(|| unusable("cannot be read"))?;
        if state.is_newer() {
            return Err(unusable("was written by a newer autopilot").hint("upgrade autopilot").into());
        }
        let phase = state.phase().ok_or_else(|| unusable("names no known phase"))?;
        let branch = state.branch.clone().unwrap_or(target.branch.clone());
        let head =
            self.repo.branch_tip(&branch).await?.ok_or_else(|| unusable("names a branch that is gone"))?;
        // Commits that an agent made in a call which was cut off have not been judged.
        let head = match &state.head_sha {
            Some(accepted) if state.is_unsettled => self.repo.commit(accepted).await?.unwrap_or(head),
            _ => head,
        };
        let default = self.known_base().await?;
        let forked = self.repo.merge_base(&default.commit, &head).await?;
        let commit = forked.ok_or_else(|| {
            unusable(&format!("names a branch that shares no history with {}", default.branch))
        })?;

        let text = views::read_text(&folder.join("plan.md")).filter(|text| !text.trim().is_empty());
        let plan = match text.or(target.file.as_ref().map(|file| file.text.clone())) {
            Some(text) => {
                Some((crate::process::secrets::mask(&text).into(), read_plan(&text, "the run's plan")?))
            }
            None => None,
        };
        // A phase counts only as far as its files are there.
        let phase = match (&plan, &target.file) {
            (None, _) => phase.min(Phase::ResearchDone),
            (Some(_), Some(_)) => phase.max(Phase::PlanApproved),
            (Some(_), None) => phase,
        };
        let found = ImportedRun {
            phase,
            head,
            cost_usd: state.total_cost_usd.unwrap_or(0.0).max(0.0),
            ticket: self.ticket().and_then(|_| views::read_ticket(&worktree)),
            research: views::read_text(&folder.join("research.md")),
            plan,
            file_sum: target.file.as_ref().map(|file| file.sum()),
            feedback: views::read_feedback(&worktree).unwrap_or_default(),
        };
        let (name, source, base) = (target.name.clone(), target.source.clone(), Base { commit, ..default });
        Ok(Some(Event::Created { name, source, worktree, branch, base, imported: Some(Box::new(found)) }))
    }

    /// The default branch as it was last fetched.
    async fn known_base(&self) -> Result<Base> {
        let branch = match (&self.settings.base_branch, &self.remote) {
            (Some(branch), _) => Some(branch.clone()),
            (None, Some(remote)) => self.repo.remembered_default_branch(remote).await?,
            (None, None) => None,
        };
        let branch = branch.or(self.repo.local_default_branch().await?).unwrap_or_default();
        let tracking = self.remote.iter().map(|remote| format!("refs/remotes/{}/{branch}", remote.name));
        for name in tracking.chain([format!("refs/heads/{branch}")]) {
            if let Some(commit) = self.repo.commit(&name).await? {
                return Ok(Base { branch, commit });
            }
        }
        Err(Problem::usage("cannot tell which branch the run started from")
            .hint("set AUTOPILOT_BASE_BRANCH")
            .into())
    }
}
