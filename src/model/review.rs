//! The review as a state machine. It always ends, because its cycles and its fixers' attempts are limited.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Acceptance, Call, Challenge, CommitId, Feedback, Finding, Fixing, Judged, Judgement, Kind, Origin,
    Problem, Proof, Raised, ReviewCycle, Run, Severity, Status, Subject, Verdict, text,
};

/// A fixer gets one attempt, and one more to repair a rejected tree.
const FIXER_ATTEMPTS: u32 = 2;
/// An inline review is escalated if the worker dismisses this many findings. It is also escalated if the
/// worker dismisses two or more, and those are most of the findings.
const MANY_DISMISSALS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "kebab-case")]
pub enum ReviewEvent {
    /// A cycle began. It reads the changes since the commit `base`.
    Opened { base: CommitId, path: ReviewPath },
    /// In an inline cycle, the cross reviewer has read the change. The worker answers its findings.
    #[serde(rename = "read-cold")]
    CrossReviewed {
        findings: Vec<Raised>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        criteria: Vec<Judgement>,
    },
    /// The inline cycle was not enough, and goes on as a phased one.
    Escalated { why: String },
    /// The reviewers of a phased cycle have read the change. `commits` is what the reviews of single commits
    /// found.
    Read {
        reviewer: Vec<Raised>,
        cross: Cross,
        commits: Vec<Raised>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        criteria: Vec<Judgement>,
    },
    /// The adversary has judged the open findings, and may have raised its own.
    Challenged { verdicts: Vec<Challenge>, findings: Vec<Raised> },
    /// The driver has tried the finding with this id.
    Tried { id: String, proof: Proof },
    /// A finding was raised outside a cycle's reading, and the driver has seen its fault.
    Proved { source: Origin, finding: Raised, proof: Proof },
    /// The cycle is over.
    Closed,
    /// The final review has read the last fixes and the dismissed critical findings.
    #[serde(rename = "finally-read")]
    FinalReviewed {
        findings: Vec<Raised>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        criteria: Vec<Judgement>,
    },
    /// The review is over, and no critical finding is open.
    Ended,
}

// In an inline review, the worker answers the cross reviewer in its own session. A phased review has a
// reviewer, an adversary and a fixer. A doc comment here would become part of an agent's JSON schema.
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

/// What the review does next. Most moves end in the [`ReviewEvent`] of the like name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewMove {
    Open,
    Read,
    CrossReview,
    Escalate(&'static str),
    Challenge,
    /// The driver tries the findings that carry proof on the head.
    Prove,
    Fix(Fixing),
    /// Try the mutants, and raise their finding. Only [`Run::move_with_mutants`] gives this move.
    Mutate,
    Close,
    FinalReview,
    End,
    /// A critical finding is open, and nothing more may be tried.
    Withhold,
}

impl ReviewMove {
    /// Whether the move only has agents read the head, so that checks can run meanwhile.
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Read | Self::CrossReview | Self::Challenge | Self::FinalReview)
    }

    /// Whether the move should not wait for the checks of the head, because that commit will probably not be delivered.
    pub fn supersedes_checks(self) -> bool {
        matches!(self, Self::Prove | Self::Fix(_) | Self::Withhold)
    }
}

/// The last thing that happened in the present cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum CycleStage {
    #[default]
    BetweenCycles,
    Opened,
    OpenedInline,
    CrossReviewed,
    Read,
    Challenged,
}

#[derive(Clone, Debug, Default)]
pub struct Review {
    pub feedback: Feedback,
    /// How many cycles have been closed since the review last began.
    pub done: u32,
    pub ended: bool,
    /// The last commit that a reviewer has seen.
    pub seen: Option<CommitId>,
    /// The latest verdict on each criterion that a reviewer has judged.
    pub judged: Vec<Judged>,
    /// Why the cross review was skipped, if it was in any cycle.
    pub cross_skipped: Option<String>,
    /// `Inline` only if every cycle so far was inline. No inline cycle follows a phased one.
    pub path: Option<ReviewPath>,
    /// The last cycle in which the cross reviewer read for an inline review.
    pub cross_reviewed_in: Option<u32>,
    /// A person's commit that no reviewer has seen. A fixer may report a finding as fixed by that commit.
    pub unreviewed_manual_commit: Option<CommitId>,
    /// The run was started again after it was blocked or not delivered, so an open critical finding gets
    /// another fixer.
    pub(super) has_new_allowance: bool,
    stage: CycleStage,
    /// The final review has taken place, so no further cycle opens.
    had_final_review: bool,
}

impl Review {
    /// Returns the number of the latest cycle, or 0 before the first.
    pub fn cycle(&self) -> u32 {
        self.feedback.cycles.last().map_or(0, |cycle| cycle.n)
    }

    pub fn open(&self) -> impl Iterator<Item = &Finding> {
        self.feedback.items.iter().filter(|item| item.is_open())
    }

    /// Whether a finding above `minor` is open.
    pub fn has_serious(&self) -> bool {
        self.open().any(|item| item.severity > Severity::Minor)
    }

    /// Goes back to the point at which `done` cycles were closed. The findings stay, and cycle numbers are
    /// not reused.
    pub(super) fn rewind(&mut self, done: u32) {
        let earlier = std::mem::take(self);
        self.feedback = earlier.feedback;
        self.done = done;
        if done > 0 {
            self.seen = earlier.seen;
            self.path = earlier.path;
            self.judged = earlier.judged;
        }
    }

    /// Reopens a review that has ended, so that a later change is reviewed too.
    pub(super) fn resume(&mut self) {
        self.ended = false;
        self.had_final_review = false;
    }

    /// Returns why the worker's answers to this cycle's findings are not enough, if they are not.
    fn reason_to_escalate(&self) -> Option<&'static str> {
        let raised: Vec<&Finding> =
            self.feedback.items.iter().filter(|item| item.cycle == self.cycle()).collect();
        let dismissed: Vec<_> = raised.iter().filter(|item| item.is_dismissed_in(self.cycle())).collect();
        if dismissed.iter().any(|item| item.severity == Severity::Critical) {
            Some("the worker dismissed a critical finding")
        } else if dismissed.len() >= MANY_DISMISSALS
            || (dismissed.len() > 1 && dismissed.len() * 2 > raised.len())
        {
            Some("the worker dismissed many findings")
        } else if self.has_serious() {
            Some("a finding was neither fixed nor dismissed with a reason")
        } else {
            None
        }
    }

    pub(super) fn apply(&mut self, event: &ReviewEvent, head: &CommitId, at: Timestamp) {
        match event {
            ReviewEvent::Opened { base, path } => {
                let started_at = at.to_string();
                let n = self.cycle().saturating_add(1);
                self.feedback.cycles.push(ReviewCycle {
                    n,
                    started_at,
                    base_sha: base.clone(),
                    head_sha: head.clone(),
                });
                self.stage =
                    if *path == ReviewPath::Inline { CycleStage::OpenedInline } else { CycleStage::Opened };
                self.path = Some(*path);
            }
            ReviewEvent::CrossReviewed { findings, criteria } => {
                self.raise(Origin::Codex, 'c', findings);
                self.judge(Origin::Codex, 'c', criteria, head);
                self.stage = CycleStage::CrossReviewed;
                self.seen = Some(head.clone());
                self.cross_reviewed_in = Some(self.cycle());
            }
            ReviewEvent::Escalated { .. } => {
                let cycle = self.cycle();
                // The worker's dismissals are in doubt, so reopen those findings for the reviewers to judge.
                for item in self.feedback.items.iter_mut().filter(|item| item.is_dismissed_in(cycle)) {
                    item.status = Status::Open;
                }
                self.stage = CycleStage::Opened;
                self.path = Some(ReviewPath::Phased);
            }
            ReviewEvent::Read { reviewer, cross, commits, criteria } => {
                self.raise(Origin::Commit, 'm', commits);
                self.raise(Origin::Reviewer, 'r', reviewer);
                self.judge(Origin::Reviewer, 'r', criteria, head);
                match cross {
                    Cross::Found(findings) => self.raise(Origin::Codex, 'c', findings),
                    Cross::Skipped(reason) => self.cross_skipped = Some(reason.clone()),
                    Cross::Off => {}
                }
                self.stage = CycleStage::Read;
                self.seen = Some(head.clone());
            }
            ReviewEvent::Challenged { verdicts, findings } => {
                for verdict in verdicts {
                    if let Some(item) = self.open_mut(&verdict.id) {
                        item.challenge(verdict);
                    }
                }
                self.raise(Origin::Adversary, 'a', findings);
                self.stage = CycleStage::Challenged;
            }
            ReviewEvent::Tried { id, proof } => self.apply_proof(id, proof),
            ReviewEvent::Proved { source, finding, proof } => self.raise_proven(*source, finding, proof),
            ReviewEvent::Closed => {
                self.stage = CycleStage::BetweenCycles;
                self.done += 1;
            }
            ReviewEvent::FinalReviewed { findings, criteria } => {
                let mut new = findings.clone();
                for item in self.feedback.items.iter_mut().filter(|item| item.is_dismissed_critical()) {
                    if let Some(repeat) = findings.iter().find(|raised| item.is_repeated_by(raised)) {
                        new.retain(|raised| !item.is_repeated_by(raised));
                        item.adopt_check(repeat);
                        item.reopen();
                    } else {
                        item.dismissal_stands = true;
                    }
                }
                self.raise(Origin::Reviewer, 'f', &new);
                self.judge(Origin::Reviewer, 'f', criteria, head);
                self.had_final_review = true;
                self.has_new_allowance = false;
                self.seen = Some(head.clone());
            }
            ReviewEvent::Ended => self.ended = true,
        }
        if self.seen.as_ref() == Some(head) {
            self.unreviewed_manual_commit = None;
        }
    }

    /// Applies the answers of a fixer whose attempt was accepted.
    pub(super) fn resolve(&mut self, fix: &Acceptance) {
        let commit = fix.commit.clone().or(self.unreviewed_manual_commit.clone());
        for resolution in &fix.resolutions {
            if let Some(item) = self.open_mut(&resolution.id) {
                item.resolve(resolution, commit.as_ref());
            }
        }
    }

    fn open_mut(&mut self, id: &str) -> Option<&mut Finding> {
        self.feedback.items.iter_mut().find(|item| item.is_open() && item.id.eq_ignore_ascii_case(id.trim()))
    }

    /// Adds findings to the present cycle. `letter` marks their source in their ids, as in `c1-r-001`.
    pub(super) fn raise(&mut self, source: Origin, letter: char, findings: &[Raised]) {
        let cycle = self.cycle().max(1);
        let prefix = format!("c{cycle}-{letter}-");
        for raised in findings {
            let items = &mut self.feedback.items;
            // A repeat of an earlier open finding is not added, but it may raise that finding's severity. The
            // final review (`f`) and the visual step (`v`) come after all other findings of their cycle.
            let is_earlier = |item: &Finding| item.cycle < cycle || matches!(letter, 'f' | 'v');
            if source != Origin::Pr
                && let Some(item) = items
                    .iter_mut()
                    .find(|item| item.is_open() && is_earlier(item) && item.is_repeated_by(raised))
            {
                item.escalate(raised.severity);
                item.adopt_check(raised);
                continue;
            }
            let Raised { severity, title, detail, category, .. } = raised.clone();
            let number = items.iter().filter(|item| item.id.starts_with(&prefix)).count() + 1;
            let id = format!("{prefix}{number:03}");
            items.push(Finding {
                id,
                cycle,
                source,
                severity,
                category,
                title,
                detail,
                check: raised.check_command(),
                ..Finding::default()
            });
        }
    }
}

impl Run {
    /// Returns the error for a run that is not delivered because a critical finding is open.
    pub fn withheld(&self) -> Problem {
        let mut message = "a critical finding is open:".to_owned();
        for finding in self.review.open().filter(|finding| finding.withholds()) {
            message += &format!("\n{} {}", finding.id, text::line(&finding.title, 200));
        }
        Problem::new(Kind::NotDelivered, message).hint(format!(
            "run the same command for another fixer attempt, or overrule it with `autopilot waive ID REASON --name {}`",
            self.name
        ))
    }

    /// Whether a fixer may make another attempt at `subject`. `attempts` is the limit of attempts at one
    /// subject.
    pub fn may_fix(&self, subject: &Subject, attempts: u32) -> bool {
        !self.exhausted(subject, attempts.min(FIXER_ATTEMPTS))
            && self.tries(subject).iter().all(|attempt| attempt.accepted().is_none())
    }

    /// Returns the last worker's call, if its session can be resumed in the run's worktree.
    pub fn worker_session(&self) -> Option<&Call> {
        let last = self
            .attempts
            .iter()
            .rfind(|attempt| !attempt.subject.keys().is_empty() && attempt.accepted().is_some())?;
        let (call, end) = *self.history(&last.key()).last()?;
        // The session of a parallel task belongs to its slot's folder.
        if end.session.is_some() && !last.parallel { Some(call) } else { None }
    }

    /// Whether every worker asked for an inline review, and none of their changes was flagged.
    pub fn suits_inline(&self) -> bool {
        let at_tasks = self.attempts.iter().filter(|attempt| !attempt.subject.keys().is_empty());
        let accepted: Vec<&Acceptance> = at_tasks.filter_map(|attempt| attempt.accepted()).collect();
        let is_suited =
            |work: &&Acceptance| work.suits_inline && work.all_flags().is_empty() && work.removal.is_none();
        !accepted.is_empty() && accepted.iter().all(is_suited)
    }

    fn inline_move(&self, attempts: u32) -> ReviewMove {
        let review = &self.review;
        let by = Fixing::Inline;
        let subject = Subject::Findings { cycle: review.cycle(), by };
        let has_findings_to_answer =
            review.has_serious() || review.open().any(|item| item.cycle == review.cycle());
        match self.tries(&subject).last().and_then(|last| last.verdict.as_ref()) {
            None if has_findings_to_answer => ReviewMove::Fix(by),
            None | Some(Verdict::Accepted(_)) => {
                review.reason_to_escalate().map_or(ReviewMove::Close, ReviewMove::Escalate)
            }
            Some(Verdict::Rejected(_)) if self.may_fix(&subject, attempts) => ReviewMove::Fix(by),
            Some(Verdict::Rejected(_)) => ReviewMove::Escalate("the worker's fixes did not pass the gate"),
            Some(_) => ReviewMove::Escalate("the worker's session is lost"),
        }
    }

    /// Decides the review's next move. `cycles` is the limit of cycles, and `attempts` the limit of attempts
    /// at one subject.
    pub fn review_move(&self, cycles: u32, attempts: u32) -> ReviewMove {
        let review = &self.review;
        if review.awaiting_proof(&self.head).next().is_some() {
            return ReviewMove::Prove;
        }
        let fix = ReviewMove::Fix(Fixing::Fixer);
        let may_fix = self.may_fix(&Subject::Findings { cycle: review.cycle(), by: Fixing::Fixer }, attempts);
        let has_unreviewed_commit = review.seen.as_ref() != Some(&self.head);
        let mut items = review.feedback.items.iter();
        let has_disputed_dismissal = items.any(|item| item.is_dismissed_critical() && !item.dismissal_stands);
        let has_open_critical = review.open().any(Finding::withholds);
        let needs_another_cycle = review.done < cycles
            && !review.had_final_review
            && (has_unreviewed_commit || review.has_serious());
        match review.stage {
            CycleStage::Opened => ReviewMove::Read,
            CycleStage::OpenedInline => ReviewMove::CrossReview,
            CycleStage::CrossReviewed => self.inline_move(attempts),
            CycleStage::Read => ReviewMove::Challenge,
            CycleStage::Challenged if review.has_serious() && may_fix => fix,
            CycleStage::Challenged => ReviewMove::Close,
            CycleStage::BetweenCycles if review.done == 0 || needs_another_cycle => ReviewMove::Open,
            CycleStage::BetweenCycles if has_open_critical && review.has_new_allowance && may_fix => fix,
            CycleStage::BetweenCycles if has_unreviewed_commit || has_disputed_dismissal => {
                ReviewMove::FinalReview
            }
            CycleStage::BetweenCycles if has_open_critical => ReviewMove::Withhold,
            CycleStage::BetweenCycles => ReviewMove::End,
        }
    }
}
