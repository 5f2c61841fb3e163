//! The review as a state machine. It ends, because cycles and fixers are counted.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Acceptance, Call, Challenge, Cycle, Feedback, Finding, Fixing, Origin, Raised, Run, Severity, Status,
    Subject, Verdict,
};

/// A fixer's tree gets one repair.
const FIXER_ATTEMPTS: u32 = 2;
/// So many are too many, and so are two or more that are most of the findings.
const MANY_DISMISSALS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "kebab-case")]
pub enum ReviewEvent {
    Opened {
        base: String,
        path: ReviewPath,
    },
    /// The cross reviewer alone has read, for the worker to answer.
    ReadCold {
        findings: Vec<Raised>,
    },
    /// The same cycle goes on as a phased one.
    Escalated {
        why: String,
    },
    /// `commits` is what the reviews of single commits found.
    Read {
        reviewer: Vec<Raised>,
        cross: Cross,
        commits: Vec<Raised>,
    },
    Challenged {
        verdicts: Vec<Challenge>,
        findings: Vec<Raised>,
    },
    Closed,
    FinallyRead {
        findings: Vec<Raised>,
    },
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReviewPath {
    Inline,
    Phased,
}

/// What became of the cross review in a cycle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cross {
    Off,
    Skipped(String),
    Found(Vec<Raised>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewMove {
    Open,
    Read,
    ReadCold,
    Escalate(&'static str),
    Challenge,
    Fix(Fixing),
    Close,
    FinallyRead,
    End,
    /// A critical finding is open, and nothing more may be tried.
    Withhold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Between,
    Opened,
    OpenedInline,
    ReadCold,
    Read,
    Challenged,
}

#[derive(Clone, Debug, Default)]
pub struct Review {
    pub feedback: Feedback,
    /// Cycles closed since the review last began.
    pub done: u32,
    pub ended: bool,
    /// The last commit that a reviewer has seen.
    pub seen: Option<String>,
    pub cross_skipped: Option<String>,
    /// Inline only while every cycle has been. One that was not is followed by no inline one.
    pub path: Option<ReviewPath>,
    /// The cycle in which the cross reviewer last read alone.
    pub read_cold: Option<u32>,
    /// A person's commit that no reviewer has seen. A fixer may credit it with a fix.
    pub mended_by_hand: Option<String>,
    /// The run was started again after a critical finding withheld it, and so gets another fixer.
    pub(super) regranted: bool,
    stage: Stage,
    finally_read: bool,
}

impl Review {
    pub fn cycle(&self) -> u32 {
        self.feedback.cycles.last().map_or(0, |cycle| cycle.n)
    }

    pub fn open(&self) -> impl Iterator<Item = &Finding> {
        self.feedback.items.iter().filter(|item| item.is_open())
    }

    pub fn has_serious(&self) -> bool {
        self.open().any(|item| item.severity > Severity::Minor)
    }

    /// Goes back to where `done` cycles were closed. Findings stay, and cycle numbers go on.
    pub(super) fn rewind(&mut self, done: u32) {
        let seen = self.seen.take().filter(|_| done > 0);
        let path = self.path.filter(|_| done > 0);
        *self = Self { feedback: std::mem::take(&mut self.feedback), done, seen, path, ..Self::default() };
    }

    /// Has a change reviewed that came after the end.
    pub(super) fn resume(&mut self) {
        (self.ended, self.finally_read) = (false, false);
    }

    /// Why the worker's answers to this cycle's findings are not enough.
    fn doubt(&self) -> Option<&'static str> {
        let raised: Vec<&Finding> =
            self.feedback.items.iter().filter(|item| item.cycle == self.cycle()).collect();
        let dismissed: Vec<_> = raised.iter().filter(|item| item.is_dismissed_in(self.cycle())).collect();
        if dismissed.iter().any(|item| item.severity == Severity::Critical) {
            Some("the worker dismissed a critical finding")
        } else if dismissed.len() >= MANY_DISMISSALS
            || (dismissed.len() > 1 && dismissed.len() * 2 > raised.len())
        {
            Some("the worker dismissed many findings")
        } else {
            self.has_serious().then_some("a finding was neither fixed nor dismissed with a reason")
        }
    }

    pub(super) fn apply(&mut self, event: &ReviewEvent, head: &str, at: Timestamp) {
        match event {
            ReviewEvent::Opened { base, path } => {
                let (started_at, n) = (at.to_string(), self.cycle().saturating_add(1));
                self.feedback.cycles.push(Cycle {
                    n,
                    started_at,
                    base_sha: base.clone(),
                    head_sha: head.into(),
                });
                self.stage = if *path == ReviewPath::Inline { Stage::OpenedInline } else { Stage::Opened };
                self.path = Some(*path);
            }
            ReviewEvent::ReadCold { findings } => {
                self.raise(Origin::Codex, 'c', findings);
                (self.stage, self.seen, self.read_cold) =
                    (Stage::ReadCold, Some(head.into()), Some(self.cycle()));
            }
            ReviewEvent::Escalated { .. } => {
                let cycle = self.cycle();
                // The author's dismissals are what is in doubt, so others judge them.
                for item in self.feedback.items.iter_mut().filter(|item| item.is_dismissed_in(cycle)) {
                    item.status = Status::Open;
                }
                (self.stage, self.path) = (Stage::Opened, Some(ReviewPath::Phased));
            }
            ReviewEvent::Read { reviewer, cross, commits } => {
                self.raise(Origin::Commit, 'm', commits);
                self.raise(Origin::Reviewer, 'r', reviewer);
                match cross {
                    Cross::Found(findings) => self.raise(Origin::Codex, 'c', findings),
                    Cross::Skipped(reason) => self.cross_skipped = Some(reason.clone()),
                    Cross::Off => {}
                }
                (self.stage, self.seen) = (Stage::Read, Some(head.into()));
            }
            ReviewEvent::Challenged { verdicts, findings } => {
                for verdict in verdicts {
                    self.open_mut(&verdict.id).into_iter().for_each(|item| item.challenge(verdict));
                }
                self.raise(Origin::Adversary, 'a', findings);
                self.stage = Stage::Challenged;
            }
            ReviewEvent::Closed => (self.stage, self.done) = (Stage::Between, self.done + 1),
            ReviewEvent::FinallyRead { findings } => {
                let mut new = findings.clone();
                for item in self.feedback.items.iter_mut().filter(|item| item.is_dismissed_critical()) {
                    if findings.iter().any(|raised| item.is_repeated_by(raised)) {
                        new.retain(|raised| !item.is_repeated_by(raised));
                        item.reopen();
                    } else {
                        item.dismissal_stands = true;
                    }
                }
                self.raise(Origin::Reviewer, 'f', &new);
                (self.finally_read, self.regranted, self.seen) = (true, false, Some(head.into()));
            }
            ReviewEvent::Ended => self.ended = true,
        }
        self.mended_by_hand.take_if(|_| self.seen.as_deref() == Some(head));
    }

    pub(super) fn resolve(&mut self, fix: &Acceptance) {
        let commit = fix.commit.clone().or(self.mended_by_hand.clone());
        for resolution in &fix.resolutions {
            if let Some(item) = self.open_mut(&resolution.id) {
                item.resolve(resolution, commit.as_deref());
            }
        }
    }

    fn open_mut(&mut self, id: &str) -> Option<&mut Finding> {
        self.feedback.items.iter_mut().find(|item| item.is_open() && item.id.eq_ignore_ascii_case(id.trim()))
    }

    pub(super) fn raise(&mut self, source: Origin, letter: char, findings: &[Raised]) {
        let cycle = self.cycle().max(1);
        let prefix = format!("c{cycle}-{letter}-");
        for raised in findings {
            let items = &mut self.feedback.items;
            // Repeating what is still open from before adds nothing, unless it is now judged worse.
            let earlier = |item: &Finding| item.cycle < cycle || matches!(letter, 'f' | 'v');
            if let Some(item) = items
                .iter_mut()
                .find(|i| i.is_open() && earlier(i) && source != Origin::Pr && i.is_repeated_by(raised))
            {
                item.escalate(raised.severity);
                continue;
            }
            let Raised { severity, title, detail, category } = raised.clone();
            let id = format!("{prefix}{:03}", items.iter().filter(|i| i.id.starts_with(&prefix)).count() + 1);
            items.push(Finding {
                id,
                cycle,
                source,
                severity,
                category,
                title,
                detail,
                ..Finding::default()
            });
        }
    }
}

impl Run {
    /// Why the run is not delivered while a critical finding is open.
    pub fn withheld(&self) -> super::Problem {
        let mut message = "a critical finding is open:".to_owned();
        for finding in self.review.open().filter(|finding| finding.withholds()) {
            message += &format!("\n{} {}", finding.id, super::text::line(&finding.title, 200));
        }
        super::Problem::new(super::Kind::NotDelivered, message).hint(format!(
            "run the same command for another fixer attempt, or overrule it with `autopilot waive ID REASON --name {}`",
            self.name
        ))
    }

    pub fn may_fix(&self, subject: &Subject, attempts: u32) -> bool {
        !self.exhausted(subject, attempts.min(FIXER_ATTEMPTS))
            && self.tries(subject).iter().all(|attempt| attempt.accepted().is_none())
    }

    /// The last worker's call, if its session can be resumed in the run's worktree.
    pub fn worker_session(&self) -> Option<&Call> {
        let last =
            self.attempts.iter().rfind(|it| !it.subject.keys().is_empty() && it.accepted().is_some())?;
        let (call, end) = *self.history(&last.key()).last()?;
        end.session.as_ref().filter(|_| !last.parallel).map(|_| call)
    }

    /// Whether every worker asked for an inline review, and none of their changes was flagged.
    pub fn suits_inline(&self) -> bool {
        let mut work = self
            .attempts
            .iter()
            .filter(|it| !it.subject.keys().is_empty())
            .filter_map(|it| it.accepted())
            .peekable();
        work.peek().is_some() && work.all(|it| it.suits_inline && it.flags.is_empty() && it.removal.is_none())
    }

    fn inline_move(&self, attempts: u32) -> ReviewMove {
        let (review, by) = (&self.review, Fixing::Inline);
        let subject = Subject::Findings { cycle: review.cycle(), by };
        let has_news = review.has_serious() || review.open().any(|item| item.cycle == review.cycle());
        match self.tries(&subject).last().and_then(|last| last.verdict.as_ref()) {
            None if has_news => ReviewMove::Fix(by),
            None | Some(Verdict::Accepted(_)) => {
                review.doubt().map_or(ReviewMove::Close, ReviewMove::Escalate)
            }
            Some(Verdict::Rejected(_)) if self.may_fix(&subject, attempts) => ReviewMove::Fix(by),
            Some(Verdict::Rejected(_)) => ReviewMove::Escalate("the worker's fixes did not pass the gate"),
            Some(_) => ReviewMove::Escalate("the worker's session is lost"),
        }
    }

    pub fn review_move(&self, cycles: u32, attempts: u32) -> ReviewMove {
        let (review, fix) = (&self.review, ReviewMove::Fix(Fixing::Fixer));
        let may_fix = self.may_fix(&Subject::Findings { cycle: review.cycle(), by: Fixing::Fixer }, attempts);
        let unseen = review.seen.as_deref() != Some(&self.head);
        let mut items = review.feedback.items.iter();
        let disputed = items.any(|item| item.is_dismissed_critical() && !item.dismissal_stands);
        let withheld = review.open().any(Finding::withholds);
        let another = review.done < cycles && !review.finally_read && (unseen || review.has_serious());
        match review.stage {
            Stage::Opened => ReviewMove::Read,
            Stage::OpenedInline => ReviewMove::ReadCold,
            Stage::ReadCold => self.inline_move(attempts),
            Stage::Read => ReviewMove::Challenge,
            Stage::Challenged if review.has_serious() && may_fix => fix,
            Stage::Challenged => ReviewMove::Close,
            Stage::Between if review.done == 0 || another => ReviewMove::Open,
            Stage::Between if withheld && review.regranted && may_fix => fix,
            Stage::Between if unseen || disputed => ReviewMove::FinallyRead,
            Stage::Between if withheld => ReviewMove::Withhold,
            Stage::Between => ReviewMove::End,
        }
    }
}
