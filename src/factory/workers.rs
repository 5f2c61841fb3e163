//! The seam between a factory and its workers. The supervisor knows them only through [`Workers`].

use std::fs::File;
use std::rc::Rc;

use anyhow::Result;

use crate::git::Repo;
use crate::model::Spend;
use crate::model::factory::{JobAction, JobOutcome, Progress, When, Work};
use crate::model::{Action, Depth, Step};
use crate::process::{self, Identity, Job};
use crate::store::factory_shared::{self, FactoryShared, Membership};
use crate::store::{self, Store};

pub trait Workers {
    /// Starts a worker that outlives the supervisor, and gives what it is known by from then on.
    fn launch(&self, order: Order<'_>) -> Result<String>;

    /// Whether the run is being worked on: by `worker`, or by anyone else.
    fn is_busy(&self, run: &str, worker: Option<&str>) -> bool;

    /// What `worker`, the run's last, came to.
    fn job_outcome(&self, run: &str, worker: &str) -> JobOutcome;

    fn spend(&self, run: &str) -> Option<Spend>;

    /// Asks for a stop from which the run can be resumed, and does not wait for it. One after the attempt may
    /// be asked for again and again.
    fn stop(&self, run: &str, worker: Option<&str>, when: When);

    /// The upshot of a running job, once its worker is gone.
    fn observe(&self, work: &Work) -> Option<JobOutcome> {
        let (Progress::Running { worker }, Some(run)) = (&work.progress, &work.run) else { return None };
        match worker {
            _ if self.is_busy(run, worker.as_deref()) => None,
            // The last word may be an earlier worker's.
            None => Some(JobOutcome::Died),
            Some(worker) => Some(self.job_outcome(run, worker)),
        }
    }
}

pub struct Order<'a> {
    pub run: &'a str,
    pub input: &'a str,
    pub job_action: JobAction,
    pub terms: &'a Terms,
    /// The merges that the run has to contain.
    pub needs: Vec<String>,
}

/// What every run of a factory is given.
#[derive(Clone, Debug)]
pub struct Terms {
    pub action: Action,
    pub verify: Depth,
    pub managed: bool,
    pub test_workers: Option<u32>,
}

/// Workers that are processes of this machine.
pub struct Local {
    pub repo: Rc<Repo>,
    pub shared: FactoryShared,
}

impl Local {
    fn live(&self, run: &str, worker: Option<&str>) -> Option<Identity> {
        let launched = worker.and_then(|worker| serde_json::from_str(worker).ok()).filter(Identity::is_alive);
        launched.or_else(|| Store::of(&self.repo, run).holder())
    }
}

impl Workers for Local {
    fn launch(&self, Order { run, input, job_action, terms, needs }: Order<'_>) -> Result<String> {
        let job = Job::own_program()?.cwd(&self.repo.main).args([format!("--name={run}")]);
        let job = match job_action {
            JobAction::Fix => job.args(["follow", "--once"]),
            JobAction::Run | JobAction::Reopen => job
                .args([
                    "--full".into(),
                    format!("--action={}", terms.action),
                    format!("--verify={}", terms.verify),
                ])
                .args(terms.managed.then_some("--managed"))
                .args((job_action == JobAction::Reopen).then(|| format!("--from={}", Step::Deliver)))
                .args(["--", input]),
        };
        let membership = Membership { shared: self.shared.clone(), run: run.into(), needs };
        let job = job.env(factory_shared::VARIABLE, serde_json::to_string(&membership)?);
        let job = terms
            .test_workers
            .iter()
            .fold(job, |job, n| job.env("AUTOPILOT_TEST_CONCURRENCY", n.to_string()));
        self.shared.forget_exit(run);
        store::replace(&self.shared.output(run), "")?;
        let output = File::options().append(true).open(self.shared.output(run))?;
        let worker = process::detach(&job.lasting("worker".into(), output))?;
        Ok(serde_json::to_string(&worker.id().and_then(|pid| Identity::of(pid as i32)))?)
    }

    fn is_busy(&self, run: &str, worker: Option<&str>) -> bool {
        self.live(run, worker).is_some()
    }

    fn job_outcome(&self, run: &str, worker: &str) -> JobOutcome {
        let store = Store::of(&self.repo, run);
        let job_outcome = JobOutcome::of(store.read().ok().flatten().as_ref(), self.shared.job_exit(run));
        let is_dismissed = store.dismissed().is_some_and(|it| serde_json::from_str(worker).ok() == Some(it));
        if is_dismissed { job_outcome.dismissed() } else { job_outcome }
    }

    fn spend(&self, run: &str) -> Option<Spend> {
        Some(Store::of(&self.repo, run).read().ok()??.spend())
    }

    fn stop(&self, run: &str, worker: Option<&str>, when: When) {
        let Some(driver) = self.live(run, worker) else { return };
        let request = Store::of(&self.repo, run).stop_request();
        match when {
            When::Now => driver.terminate(),
            When::AfterAttempt if request.exists() => {}
            When::AfterAttempt => drop(store::replace(&request, "")),
        }
    }
}
