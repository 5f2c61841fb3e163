//! Where every job stands, what may start, and whether anything can still move.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, VariantArray};

use super::{Board, Job, Progress, Stage};
use crate::model::schedule::{self, Node, Standing};
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Running,
    InReview,
    Failed,
    Waiting,
    Skipped,
    Done,
}

/// What is said of a job that waits only for a worker.
pub const READY: &str = "ready";

pub struct Row<'a> {
    pub job: &'a Job,
    pub state: State,
    pub blockers: Vec<&'a Job>,
    /// Why it is in that state.
    pub why: Option<String>,
    /// It waits for something that will not happen without a person.
    pub is_stuck: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub workers: usize,
    /// A running job counts as the pull request that it will become.
    pub open_prs: Option<usize>,
}

/// Why no worker is launched.
#[derive(Clone, Debug, PartialEq, Display)]
pub enum Hold {
    #[strum(to_string = "{0}")]
    Outage(String),
    #[strum(to_string = "{used} of the cap of ${cap:.2} is spent")]
    Spent { used: String, cap: f64 },
    #[strum(to_string = "it is paused, until `autopilot factory resume`")]
    Paused,
    #[strum(to_string = "the agent is at its usage limit until {0}")]
    Limited(String),
    #[strum(to_string = "--max-open-prs is reached, with {0} open or on the way")]
    Crowded(usize),
    /// The source cannot be read, and waiting will not mend that.
    #[strum(to_string = "{why}")]
    Unreadable { why: String, hint: Option<String> },
    /// A worker met something that would stop every other job too. It holds until the next start.
    #[strum(to_string = "{why}")]
    Halted { why: String, hint: Option<String> },
}

impl Hold {
    /// For one that ends a factory.
    pub fn remedy(&self) -> Option<&str> {
        match self {
            Self::Spent { .. } => Some("start it again with a higher --max-cost"),
            Self::Unreadable { hint, .. } | Self::Halted { hint, .. } => {
                Some(hint.as_deref().unwrap_or("put that right"))
            }
            _ => None,
        }
    }
}

pub struct Outlook<'a> {
    /// In the order in which they are preferred.
    jobs: Vec<&'a Job>,
    nodes: Vec<Node>,
    skips: Vec<Option<&'static str>>,
}

impl Board {
    pub fn outlook(&self) -> Outlook<'_> {
        let ((jobs, positions), parents) = (self.ranked(), self.parents());
        let skips: Vec<_> = jobs.iter().map(|job| job.skip(&parents)).collect();
        let node = |(job, skip): (&&Job, &Option<&str>)| {
            let standing = match job.work.progress {
                _ if job.releases() => Standing::Done,
                Progress::Open if skip.is_none() => Standing::Open,
                Progress::Running { .. } | Progress::InReview if skip.is_none() => Standing::Running,
                // Other people are at work on these, or will be.
                _ if job.item.is_outside && !matches!(job.item.stage, Stage::Missing | Stage::Archived) => {
                    Standing::Running
                }
                Progress::Open if job.item.stage == Stage::Started => Standing::Running,
                _ => Standing::Stuck,
            };
            // A pull request is looked after, whatever has come to block its ticket since.
            let blockers = job.item.blockers.iter().filter(|_| job.work.pr.is_none() && !job.item.is_outside);
            let needs = blockers.filter_map(|id| positions.get(id.as_str()).copied()).collect();
            Node { needs, standing, alone: false }
        };
        Outlook { nodes: jobs.iter().zip(&skips).map(node).collect(), jobs, skips }
    }
}

impl Job {
    /// Why no worker is to be started on it.
    fn skip(&self, parents: &HashSet<&str>) -> Option<&'static str> {
        Some(match self.item.stage {
            _ if self.item.is_outside => "it has left the project",
            Stage::Done => "it is marked as done",
            Stage::Cancelled => "it is cancelled",
            Stage::Duplicate => "it is a duplicate",
            Stage::Archived => "it is archived",
            _ if self.work.is_wanted || self.work.run.is_some() => return None,
            Stage::Triage => "it is in triage",
            Stage::Started => "someone else has started it",
            _ if parents.contains(self.item.id.as_str()) => "it has open sub-issues",
            _ => return None,
        })
    }
}

impl<'a> Outlook<'a> {
    /// The jobs to launch a worker on now. Work that was begun goes before new work.
    pub fn starts(&self, limits: Limits, now: Timestamp) -> Vec<&'a Job> {
        let ready = schedule::starts(&self.nodes, usize::MAX).into_iter().map(|at| self.jobs[at]);
        let due = ready.filter(|job| job.work.not_before.is_none_or(|at| at <= now));
        let (mut starts, new): (Vec<&Job>, Vec<&Job>) = due.partition(|job| job.work.run.is_some());
        let is_under_way = |(job, node): &(&&Job, &Node)| {
            job.work.run.is_some() && !job.is_withdrawn() && matches!(node.standing, Standing::Running)
        };
        let under_way = self.jobs.iter().zip(&self.nodes).filter(is_under_way).count();
        let delayed = self.jobs.iter().filter(|job| job.is_followed() && job.work.progress == Progress::Open);
        let owed = delayed.count() + starts.iter().filter(|job| !job.is_followed()).count();
        let room = limits.open_prs.map_or(usize::MAX, |cap| cap.saturating_sub(under_way + owed));
        starts.extend(new.into_iter().take(room));
        let running = self.jobs.iter().filter(|job| job.work.is_running()).count();
        starts.truncate(limits.workers.saturating_sub(running));
        starts
    }

    /// Whether the cap on pull requests is all that keeps a job from starting.
    pub fn crowding(&self, limits: Limits, now: Timestamp) -> Option<Hold> {
        let (cap, starts) = (limits.open_prs?, |limits| !self.starts(limits, now).is_empty());
        (!starts(limits) && starts(Limits { open_prs: None, ..limits })).then_some(Hold::Crowded(cap))
    }

    /// Whether the supervisor has to stay.
    pub fn can_move(&self, hold: Option<&Hold>) -> bool {
        match hold {
            Some(Hold::Outage(_)) => true,
            // Only a new start lifts it, so the supervisor does not stay for pull requests.
            Some(Hold::Halted { .. }) => self.jobs.iter().any(|job| job.work.is_running()),
            Some(Hold::Spent { .. } | Hold::Unreadable { .. }) => {
                self.rows().iter().any(|row| matches!(row.state, State::Running | State::InReview))
            }
            _ => self.rows().iter().any(Row::can_move),
        }
    }

    /// The ids whose change would matter soonest: work under way, what is next, and blockers outside.
    pub fn watched(&self) -> Vec<String> {
        let running = self.jobs.iter().copied().filter(|job| job.work.is_running());
        let outside = self.jobs.iter().copied().filter(|job| job.item.is_outside && !job.releases());
        let next = schedule::starts(&self.nodes, usize::MAX).into_iter().take(4).map(|at| self.jobs[at]);
        running.chain(next).chain(outside).map(|job| job.item.id.clone()).collect()
    }

    /// The waiting jobs in the order in which one worker would take them, if each were merged at once.
    pub fn order(&self) -> Vec<&'a Job> {
        let is_waiting = |at: &usize| self.nodes[*at].standing == Standing::Open;
        schedule::sequence(&self.nodes).into_iter().filter(is_waiting).map(|at| self.jobs[at]).collect()
    }

    /// Each is the tickets of one cycle, with every one blocked by the next and the last by the first.
    pub fn cycles(&self) -> Vec<Vec<&'a str>> {
        let tickets =
            |cycle: Vec<usize>| cycle.into_iter().map(|at| self.jobs[at].item.ticket.as_str()).collect();
        schedule::cycles(&self.nodes).into_iter().map(tickets).collect()
    }

    /// The project's jobs, and those that left it after they were begun.
    pub fn rows(&self) -> Vec<Row<'a>> {
        let movable: HashSet<usize> = schedule::sequence(&self.nodes).into_iter().collect();
        let by_id: HashMap<&str, &Job> = self.jobs.iter().map(|job| (job.item.id.as_str(), *job)).collect();
        let cycles = self.cycles();
        let row = |(at, job): (usize, &&'a Job)| {
            let blockers: Vec<&Job> =
                job.item.blockers.iter().filter_map(|id| by_id.get(id.as_str()).copied()).collect();
            let (note, skip) = (job.work.note.clone(), self.skips[at].map(String::from));
            let (state, why) = match &job.work.progress {
                Progress::Running { .. } => (State::Running, note),
                Progress::Landed { .. } => (State::Done, Some("merged".into())),
                _ if job.item.stage == Stage::Done => (State::Done, skip),
                _ if skip.is_some() => (State::Skipped, skip),
                Progress::Held { .. } => (State::Done, Some("on its branch, and not merged".into())),
                Progress::Failed => (State::Failed, note),
                _ if job.is_followed() => (State::InReview, note),
                _ => match cycles.iter().find(|cycle| cycle.contains(&job.item.ticket.as_str())) {
                    Some(cycle) => (State::Waiting, Some(format!("in a cycle: {}", round(cycle)))),
                    None => (State::Waiting, awaited(&blockers).or(note).or(Some(READY.into()))),
                },
            };
            Row { job, state, blockers, why, is_stuck: state == State::Waiting && !movable.contains(&at) }
        };
        let is_shown = |(_, job): &(usize, &&Job)| !job.item.is_outside || job.work.run.is_some();
        self.jobs.iter().enumerate().filter(is_shown).map(row).collect()
    }
}

impl Row<'_> {
    /// Whether the factory has to stay for it.
    pub fn can_move(&self) -> bool {
        matches!(self.state, State::Running | State::InReview | State::Waiting) && !self.is_stuck
    }

    /// Why another try would change nothing.
    pub fn bars_retry(&self) -> Option<String> {
        let (work, why) = (&self.job.work, self.why.as_deref().unwrap_or_default());
        match self.state {
            State::Running | State::Done => Some(format!("it is {}", self.state)),
            _ if self.job.is_withdrawn() => Some(why.into()),
            State::Waiting if work.run.is_none() && !work.is_wanted => {
                Some(format!("it has not had its first try ({why})"))
            }
            _ => None,
        }
    }
}

/// `A → B → A`, where each arrow reads “is blocked by”.
pub fn round(cycle: &[&str]) -> String {
    format!("{} → {}", text::list(cycle, 12, " → "), cycle.first().unwrap_or(&""))
}

fn awaited(blockers: &[&Job]) -> Option<String> {
    let named = |job: &&Job| {
        let remark = match &job.work.progress {
            _ if job.item.stage == Stage::Missing => " (no such plan)",
            _ if job.item.is_outside => " (outside the project)",
            Progress::Failed => " (failed)",
            Progress::InReview | Progress::Held { .. } => " (not merged)",
            _ => "",
        };
        format!("{}{remark}", job.item.ticket)
    };
    let open: Vec<String> = blockers.iter().filter(|job| !job.releases()).map(named).collect();
    (!open.is_empty()).then(|| format!("waits for {}", text::list(&open, 6, ", ")))
}
