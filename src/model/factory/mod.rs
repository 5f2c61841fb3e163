//! A factory's jobs: what their source says of them, and what has been done about them.

mod outlook;
#[cfg(test)]
mod tests;
mod work;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use outlook::{Hold, Limits, Outlook, READY, Row, State, round};
use strum::{Display, EnumString};
pub use work::{JobAction, JobExit, JobOutcome, Progress, Work};

/// A ticket or a plan, as its source has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// It outlasts a change of `ticket`.
    pub id: String,
    pub ticket: String,
    pub title: String,
    /// What a run is given.
    pub input: String,
    /// The lowest goes first, and among equals the lowest `order`.
    pub priority: u8,
    pub order: f64,
    pub stage: Stage,
    pub parent: Option<String>,
    pub has_open_children: bool,
    /// Ids.
    pub blockers: Vec<String>,
    /// It is no part of the project, and is known only because it blocks a part or once was one.
    pub is_outside: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Triage,
    #[default]
    Open,
    Started,
    Done,
    Cancelled,
    Duplicate,
    /// Put away while it was open.
    Archived,
    /// Named as a blocker, and nowhere to be found.
    Missing,
}

impl Stage {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled | Self::Duplicate)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub item: Item,
    pub work: Work,
}

/// One reading of the source.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub items: Vec<Item>,
    /// Blockers, of which only the name and the stage were read.
    pub mentioned: Vec<Item>,
    /// What it lacks has left the project.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Now,
    AfterAttempt,
}

/// By id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board(pub BTreeMap<String, Job>);

impl Board {
    pub fn take_up(&mut self, listing: Listing) {
        let listed: HashSet<String> = listing.items.iter().map(|item| item.id.clone()).collect();
        if listing.is_whole {
            self.0.values_mut().for_each(|job| job.item.is_outside |= !listed.contains(&job.item.id));
        }
        for blocker in listing.mentioned.into_iter().filter(|blocker| !listed.contains(&blocker.id)) {
            let item = Item { is_outside: true, ..blocker.clone() };
            let known = &mut self.0.entry(blocker.id).or_insert(Job { item, work: Work::default() }).item;
            (known.ticket, known.stage) = (blocker.ticket, blocker.stage);
        }
        for item in listing.items {
            let job = self.0.entry(item.id.clone()).or_default();
            job.item = item;
        }
        let needed: HashSet<String> = self.inside().flat_map(|job| job.item.blockers.clone()).collect();
        self.0.retain(|id, job| !job.item.is_outside || job.work.run.is_some() || needed.contains(id));
    }

    fn inside(&self) -> impl Iterator<Item = &Job> {
        self.0.values().filter(|job| !job.item.is_outside)
    }

    /// By its ticket or its run's name, in any letter case.
    pub fn find(&self, name: &str) -> Option<&Job> {
        let is_named = |job: &&Job| {
            job.item.ticket.eq_ignore_ascii_case(name)
                || job.work.run.as_deref() == Some(&name.to_lowercase())
        };
        self.inside().find(is_named)
    }

    /// The merges that the base of a job's run has to contain.
    pub fn merges_before(&self, job: &Job) -> Vec<String> {
        let landed = |id: &String| match &self.0.get(id)?.work.progress {
            Progress::Landed { commit } => commit.clone(),
            _ => None,
        };
        job.item.blockers.iter().filter_map(landed).collect()
    }

    /// Whether the job's worker has to stop. Work that has come to be blocked must not land before its blocker.
    pub fn halt(&self, job: &Job) -> Option<When> {
        let holds = |id: &String| self.0.get(id).is_some_and(|blocker| !blocker.releases());
        match job.item.stage {
            _ if !job.work.is_running() => None,
            // It may be so by the very merge that its worker is finishing.
            Stage::Done => Some(When::AfterAttempt),
            _ if job.is_withdrawn() => Some(When::Now),
            _ => (job.work.pr.is_none() && job.item.blockers.iter().any(holds)).then_some(When::AfterAttempt),
        }
    }

    /// The ids of those that have an open child, in the project or not.
    fn parents(&self) -> HashSet<&str> {
        let open = self.inside().filter(|job| !job.item.stage.is_closed());
        let own = self.inside().filter(|job| job.item.has_open_children).map(|job| job.item.id.as_str());
        open.filter_map(|job| job.item.parent.as_deref()).chain(own).collect()
    }

    /// In the order in which they are preferred, with each id's position.
    fn ranked(&self) -> (Vec<&Job>, HashMap<&str, usize>) {
        let mut jobs: Vec<&Job> = self.0.values().collect();
        let number = |job: &Job| job.item.ticket.rsplit('-').next().and_then(|n| n.parse::<u64>().ok());
        jobs.sort_by(|a, b| {
            let (x, y) = (&a.item, &b.item);
            x.priority
                .cmp(&y.priority)
                .then(x.order.total_cmp(&y.order))
                .then_with(|| number(a).cmp(&number(b)))
        });
        let positions = jobs.iter().enumerate().map(|(at, job)| (job.item.id.as_str(), at)).collect();
        (jobs, positions)
    }
}

impl Job {
    /// Whether those that it blocks may start.
    pub fn releases(&self) -> bool {
        self.item.stage.is_closed() || matches!(self.work.progress, Progress::Landed { .. })
    }

    /// Its source no longer asks for the work.
    pub fn is_withdrawn(&self) -> bool {
        self.item.is_outside || self.item.stage.is_closed() || self.item.stage == Stage::Archived
    }

    /// Whether its pull request is to be looked at.
    pub fn is_followed(&self) -> bool {
        let is_idle = matches!(self.work.progress, Progress::InReview | Progress::Open);
        is_idle && self.work.pr.is_some() && self.work.job_action != JobAction::Reopen && !self.is_withdrawn()
    }

    /// Its pull request gets no more work, but whether it is merged or closed still matters. Linear may hear
    /// of a merge, and complete the ticket, before the factory has looked.
    pub fn awaits_end(&self) -> bool {
        let awaits = match self.work.progress {
            Progress::Failed => self.work.job_action != JobAction::Reopen && !self.is_withdrawn(),
            Progress::InReview => self.item.stage == Stage::Done,
            _ => false,
        };
        awaits && self.work.pr.is_some()
    }
}
