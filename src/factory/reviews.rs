//! Looks at what became of delivered work. Nothing counts as merged before the base is seen to contain it.

use anyhow::Result;

use super::Supervisor;
use crate::flow::follow::{self, Next};
use crate::forge::GitHub;
use crate::model::factory::{Job, JobOutcome, Progress};
use crate::model::{Run, text};
use crate::process::interrupt;
use crate::store::Store;

/// With more pull requests than this, each is looked at less often, to stay within GitHub's hourly limit.
const LOOKS_PER_POLL: usize = 10;

/// What one round of looks need not ask twice.
#[derive(Default)]
struct Known {
    github: Option<GitHub>,
    /// A base branch, and its tip.
    base: Option<(String, String)>,
}

impl Supervisor {
    pub(super) async fn poll_reviews(&self) -> Result<()> {
        loop {
            let looks = self.look_at_reviews().await?;
            let polls = looks.div_ceil(LOOKS_PER_POLL).max(1) as u32;
            interrupt::unless(tokio::time::sleep(self.settings.poll_interval.saturating_mul(polls))).await?;
        }
    }

    /// Gives the number of pull requests. A look that fails changes nothing but the job's note.
    pub(super) async fn look_at_reviews(&self) -> Result<usize> {
        let is_due = |job: &&Job| {
            let awaits_person = matches!(job.work.progress, Progress::Held { .. } | Progress::Failed);
            job.is_followed() || job.awaits_end() || (awaits_person && !job.is_withdrawn())
        };
        let due: Vec<Job> = self.board.borrow().0.values().filter(is_due).cloned().collect();
        let mut known = Known::default();
        for job in &due {
            let looked = self.look(job, &mut known).await;
            interrupt::check()?;
            if let Err(error) = looked {
                self.change(&job.item.id, |work| {
                    if work.progress == Progress::InReview {
                        work.note = Some(text::line(&format!("{error:#}"), 300));
                    }
                });
            }
        }
        Ok(due.iter().filter(|job| job.work.pr.is_some()).count())
    }

    async fn look(&self, job: &Job, known: &mut Known) -> Result<()> {
        let Some(store) = job.work.run.as_ref().map(|run| Store::of(&self.repo, run)) else { return Ok(()) };
        let Some(run) = store.read()?.filter(|_| store.holder().is_none()) else { return Ok(()) };
        // A person may have taken the run further.
        if let Some(job_outcome) =
            JobOutcome::delivered(&run).filter(|job_outcome| job.work.is_news(job_outcome))
        {
            self.end(&job.item.id, job_outcome);
            return Ok(());
        }
        let next = match &job.work.progress {
            Progress::Held { commit } if self.has_landed(&run, commit, known).await? => {
                Next::Merged { commit: Some(commit.clone()) }
            }
            Progress::Held { .. } => return Ok(()),
            Progress::Failed if job.work.pr.is_none() => return Ok(()),
            _ => self.look_at_pull_request(&store, &run, known).await?,
        };
        if job.awaits_end() && next.end().is_none() {
            return Ok(());
        }
        // A worker may have been launched on it meanwhile.
        self.change(&job.item.id, |work| {
            if *work == job.work {
                work.see(next);
            }
        });
        Ok(())
    }

    async fn look_at_pull_request(&self, store: &Store, run: &Run, known: &mut Known) -> Result<Next> {
        let github = match &mut known.github {
            Some(github) => github,
            unknown => unknown.insert(follow::github(&self.repo).await?),
        };
        let next = follow::look(&self.repo, github, &self.settings, run, false).await?;
        if let Next::Merged { commit: Some(commit) } = &next {
            known.base = None;
            if !self.has_landed(run, commit, known).await? {
                return Ok(Next::Wait(format!(
                    "it is merged, but {} does not show that yet",
                    run.base.branch
                )));
            }
        }
        follow::record_end(store, run, next.end()).map(|()| next)
    }

    async fn has_landed(&self, run: &Run, commit: &str, known: &mut Known) -> Result<bool> {
        let branch = &run.base.branch;
        let tip = match known.base.take().filter(|(own, _)| own == branch) {
            Some((_, tip)) => tip,
            None => self.repo.tip(self.repo.remote().await?.as_ref(), branch).await?,
        };
        let (_, tip) = known.base.insert((branch.clone(), tip));
        Ok(self.repo.commit(commit).await?.is_some() && self.repo.is_ancestor(commit, tip).await?)
    }
}
