//! What the factory has done about one job, and what follows from each thing that it sees.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::follow::Next;
use crate::model::{Action, Kind, Phase, Problem, Run, Spend, text};

/// A worker that dies so often in a row would do so again.
const DEATHS: u32 = 5;
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub progress: Progress,
    /// What its next or present worker is for.
    #[serde(rename = "errand")]
    pub job_action: JobAction,
    /// The name of its run, and that run's input.
    pub run: Option<String>,
    pub input: Option<String>,
    /// What its last worker was to deliver by.
    pub action: Option<Action>,
    pub pr: Option<String>,
    /// What is known of its cost, and the calls that make that unsure.
    pub cost_usd: f64,
    pub calls_of_unknown_cost: usize,
    pub calls_of_estimated_cost: usize,
    /// Why it failed or waits.
    pub note: Option<String>,
    /// A person wants it run, though it would be skipped.
    pub is_wanted: bool,
    /// Both count since the last worker that did its errand.
    pub delays: u32,
    pub deaths: u32,
    pub not_before: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum Progress {
    #[default]
    Open,
    /// `worker` means something only to whoever launched it, and is recorded just after the launch.
    Running {
        worker: Option<String>,
    },
    InReview,
    /// Finished on its branch, with no pull request.
    Held {
        commit: String,
    },
    Landed {
        commit: Option<String>,
    },
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobAction {
    #[default]
    Run,
    /// Answer what its pull request shows.
    Fix,
    /// Deliver again, since its pull request was closed.
    Reopen,
}

/// What a worker says as it exits. One that was killed says nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobExit {
    pub problem: Option<Problem>,
}

/// What a worker came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobOutcome {
    Merged {
        commit: String,
    },
    Proposed {
        url: String,
    },
    Held {
        commit: String,
    },
    Interrupted,
    /// A person stopped this one run.
    Dismissed,
    Died,
    Delayed(String),
    /// It met something that would stop every other job too.
    Halted(Problem),
    Failed(String),
}

impl JobOutcome {
    /// Success is taken from the ledger, never from the word.
    pub fn of(run: Option<&Run>, word: Option<JobExit>) -> Self {
        let Some(JobExit { problem }) = word else { return Self::Died };
        let Some(problem) = problem else { return run.and_then(Self::delivered).unwrap_or(Self::Died) };
        let said = text::line(&problem.message, 400);
        match problem.kind {
            Kind::Interrupted | Kind::Stopped => Self::Interrupted,
            _ if problem.is_transient => Self::Delayed(said),
            _ if problem.affects_every_run => Self::Halted(Problem { message: said, ..problem }),
            _ => Self::Failed(said),
        }
    }

    /// The same, for a worker that a person had asked to stop.
    pub fn dismissed(self) -> Self {
        match self {
            Self::Merged { .. } | Self::Proposed { .. } | Self::Held { .. } => self,
            _ => Self::Dismissed,
        }
    }

    pub fn delivered(run: &Run) -> Option<Self> {
        let delivery = run.delivery.clone().filter(|_| run.phase == Phase::Merged)?;
        Some(match (delivery.action, delivery.url) {
            (Action::Merge, _) => Self::Merged { commit: delivery.commit },
            (_, Some(url)) => Self::Proposed { url },
            _ => Self::Held { commit: delivery.commit },
        })
    }
}

impl Work {
    /// The factory keeps no count of all calls.
    pub fn spend(&self) -> Spend {
        Spend {
            known_usd: self.cost_usd,
            unknown_calls: self.calls_of_unknown_cost,
            estimated_calls: self.calls_of_estimated_cost,
            calls: 0,
        }
    }

    pub fn set_spend(&mut self, spend: Spend) {
        self.cost_usd = spend.known_usd;
        self.calls_of_unknown_cost = spend.unknown_calls;
        self.calls_of_estimated_cost = spend.estimated_calls;
    }

    /// The work on a job as its run's ledger shows it, for a factory that has no record of that run.
    /// `action` is how the factory delivers now.
    pub fn of_run(run: &Run, input: &str, action: Action) -> Self {
        let mut work = Self { run: Some(run.name.clone()), input: Some(input.into()), ..Self::default() };
        work.set_spend(run.spend());
        if let Some(job_outcome) = JobOutcome::delivered(run) {
            work.end(job_outcome, run.updated_at, SignedDuration::ZERO);
        }
        // A delivery has a note where it could go no further than it did.
        work.action = run.delivery.as_ref().map(|it| if it.note.is_some() { action } else { it.action });
        work.take_further(action);
        work
    }

    pub fn is_running(&self) -> bool {
        matches!(self.progress, Progress::Running { .. })
    }

    /// `pause` is the first of the delays, which double.
    pub fn end(&mut self, job_outcome: JobOutcome, now: Timestamp, pause: SignedDuration) {
        let earlier = self.clone();
        // `follow` would take a round that was stopped from outside for one that was given up.
        let resumed = if earlier.job_action == JobAction::Fix { JobAction::Run } else { earlier.job_action };
        (self.job_action, self.note, self.not_before) = (JobAction::Run, None, None);
        (self.delays, self.deaths) = (0, 0);
        self.progress = match job_outcome {
            JobOutcome::Merged { commit } => Progress::Landed { commit: Some(commit) },
            JobOutcome::Held { commit } => Progress::Held { commit },
            JobOutcome::Proposed { url } => {
                self.pr = Some(url);
                Progress::InReview
            }
            JobOutcome::Died if earlier.deaths + 1 >= DEATHS => {
                self.note = Some(format!("its worker died {DEATHS} times in a row"));
                Progress::Failed
            }
            JobOutcome::Died | JobOutcome::Interrupted => {
                (self.job_action, self.deaths) =
                    (earlier.job_action, earlier.deaths + u32::from(job_outcome == JobOutcome::Died));
                Progress::Open
            }
            JobOutcome::Dismissed => {
                (self.job_action, self.note) = (resumed, Some("it was stopped with `autopilot stop`".into()));
                Progress::Failed
            }
            JobOutcome::Delayed(why) => {
                self.job_action = resumed;
                self.delay(why, earlier.delays, now, pause);
                Progress::Open
            }
            JobOutcome::Halted(problem) => {
                self.job_action = resumed;
                self.note = Some(problem.message);
                Progress::Open
            }
            // The pull request stands, and a person may still merge it.
            JobOutcome::Failed(why) if self.pr.is_some() && earlier.job_action != JobAction::Reopen => {
                self.delay(why, earlier.delays, now, pause);
                Progress::InReview
            }
            JobOutcome::Failed(why) => {
                (self.job_action, self.note) = (earlier.job_action, Some(why));
                Progress::Failed
            }
        };
    }

    fn delay(&mut self, why: String, earlier: u32, now: Timestamp, pause: SignedDuration) {
        let wait = pause.saturating_mul(1 << earlier.min(5)).min(LONGEST_DELAY);
        (self.note, self.delays, self.not_before) = (Some(why), earlier + 1, now.checked_add(wait).ok());
    }

    /// Takes in a look at its pull request. A merge is told here only once the base is seen to contain it.
    pub fn see(&mut self, next: Next) {
        match next {
            Next::Merged { commit } => (self.progress, self.note) = (Progress::Landed { commit }, None),
            // The note may say why no new one could be opened.
            Next::Closed if self.progress == Progress::Failed && self.job_action == JobAction::Reopen => {}
            Next::Closed => {
                (self.progress, self.job_action) = (Progress::Failed, JobAction::Reopen);
                self.note = Some("its pull request was closed without a merge".into());
            }
            _ if self.progress == Progress::Open && self.job_action == JobAction::Run => {}
            Next::React(_) | Next::Merge => {
                (self.progress, self.job_action) = (Progress::Open, JobAction::Fix)
            }
            Next::Wait(why) | Next::GiveUp(why) => {
                (self.progress, self.job_action) = (Progress::InReview, JobAction::Run);
                self.note = Some(text::line(&why, 400));
            }
        }
    }

    /// Whether the run's delivery is another than the one that is recorded here.
    pub fn is_news(&self, delivered: &JobOutcome) -> bool {
        match delivered {
            JobOutcome::Proposed { url } => self.pr.as_ref() != Some(url),
            JobOutcome::Held { commit } => {
                self.progress != Progress::Held { commit: commit.clone() }
                    && self.progress != Progress::Failed
            }
            _ => true,
        }
    }

    /// A person asks for another try.
    pub fn retry(&mut self) {
        if matches!(self.progress, Progress::Open | Progress::InReview | Progress::Failed) {
            self.progress = Progress::Open;
            (self.is_wanted, self.note, self.not_before, self.delays, self.deaths) = (true, None, None, 0, 0);
        }
    }

    /// A factory that is to deliver by `action` takes further what an earlier one held.
    pub fn take_further(&mut self, action: Action) {
        if matches!(self.progress, Progress::Held { .. }) && self.action < Some(action) {
            self.progress = Progress::Open;
        }
    }
}
