//! What the ledger knows of the work on a pull request: the causes that were handled, and the open round.

use std::collections::{BTreeMap, BTreeSet};

use super::follow::{Cause, PrEnd, Reaction};
use super::{
    Attempt, CommitId, Delivery, Finding, Fixing, Origin, Outcome, Phase, Remedy, Run, Step, Stop, Subject,
};

#[derive(Clone, Debug, Default)]
pub struct Following {
    /// The keys of the causes that a round has dealt with; see [`Reaction::keys`].
    pub handled: BTreeSet<String>,
    /// The forge's id of the thread that each finding came from, by the finding's id.
    pub threads: BTreeMap<String, String>,
    /// What led to each finding, by the finding's id.
    pub causes: BTreeMap<String, Cause>,
    /// How many rounds have had a finding to fix or a base to merge.
    pub rounds: u32,
    /// Every commit that was delivered.
    pub pushed: Vec<CommitId>,
    /// The tip of the remote's branch, as the run last pushed it or merged it in.
    pub shared: CommitId,
    /// The open round.
    pub round: Option<Round>,
    /// The commit whose merge the forge has accepted or queued.
    pub merge_asked: Option<CommitId>,
    /// `None` while the pull request is open.
    pub end: Option<PrEnd>,
}

/// A round of work on the pull request that is not delivered yet.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub reaction: Reaction,
    /// The ids of the round's findings.
    findings: Vec<String>,
    /// The ids of the findings that earlier rounds left open.
    left_open: Vec<String>,
    /// How many attempts the run had made when the round began.
    began_after: usize,
    /// How many attempts the run had made when the round's fixes last went to the review.
    reviewed_after: usize,
    /// The fixer has had its turn.
    pub is_fixed: bool,
    /// Why the base could not be merged in.
    pub unmerged: Option<String>,
}

impl Round {
    pub fn findings<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Finding> {
        run.review.feedback.items.iter().filter(|item| self.findings.contains(&item.id))
    }

    /// Returns the findings that the round answers: its own, and those of earlier rounds that it has settled.
    pub fn answered<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Finding> {
        let is_settled = |item: &&Finding| self.left_open.contains(&item.id) && !item.is_open();
        run.review.feedback.items.iter().filter(is_settled).chain(self.findings(run))
    }

    pub fn attempts<'a>(&self, run: &'a Run) -> impl DoubleEndedIterator<Item = &'a Attempt> {
        run.attempts.iter().skip(self.began_after)
    }

    /// Whether an agent has changed the branch in this round.
    pub fn has_fix(&self, run: &Run) -> bool {
        self.attempts(run).filter_map(Attempt::accepted).any(|accepted| accepted.commit.is_some())
    }
}

impl Run {
    /// Whether a fix of the open round has yet to go to the review. A finding that a fixer reports as fixed
    /// by a person's commit counts as a fix.
    pub fn has_unreviewed_fix(&self) -> bool {
        let Some(round) = &self.following.round else { return false };
        let is_for_the_review =
            |attempt: &&Attempt| matches!(attempt.subject, Subject::Findings { by, .. } if by != Fixing::Pr);
        let attempts =
            self.attempts.iter().skip(round.reviewed_after).filter(|attempt| !is_for_the_review(attempt));
        attempts.filter_map(Attempt::accepted).any(|accepted| {
            accepted.commit.is_some()
                || accepted.resolutions.iter().any(|resolution| resolution.status == Remedy::Fixed)
        })
    }

    /// Opens a round, and takes the run back to before its delivery.
    pub(super) fn react(&mut self, reaction: Reaction) {
        self.following.handled.extend(reaction.keys.iter().cloned());
        if reaction.needs_work() && !reaction.is_for_stack {
            self.following.rounds += 1;
        }
        let findings_before = self.review.feedback.items.len();
        let attempts_before = self.attempts.len();
        let left_open =
            self.review.open().filter(|item| item.source == Origin::Pr).map(|item| item.id.clone()).collect();
        self.review.raise(Origin::Pr, 'p', &reaction.findings);
        let findings: Vec<String> =
            self.review.feedback.items.iter().skip(findings_before).map(|item| item.id.clone()).collect();
        self.following.causes.extend(findings.iter().cloned().zip(reaction.causes.iter().cloned()));
        for link in &reaction.threads {
            if let Some(id) = findings.get(link.finding) {
                self.following.threads.insert(id.clone(), link.thread.clone());
            }
        }
        self.following.round = Some(Round {
            reaction,
            findings,
            left_open,
            began_after: attempts_before,
            reviewed_after: attempts_before,
            ..Round::default()
        });
        // Keep the final gate's pass across the rewind, since the round may leave the head as it is.
        let pass = self.final_pass.take();
        // If a task was just added to the plan, the run is further back already, and does that task first.
        self.rewind(self.phase.min(self.phase_before(Step::Deliver)));
        self.final_pass = pass;
    }

    /// Notes that the fixer has had its turn. If `needs_review`, the run goes through the review and all
    /// later steps again.
    pub(super) fn finish_round_fixes(&mut self, unmerged: Option<String>, needs_review: bool) {
        if let Some(round) = &mut self.following.round {
            round.is_fixed = true;
            round.unmerged = unmerged;
            round.reviewed_after = self.attempts.len();
            // The changes since the last review now include the base's, so have the reviewer read the
            // branch's whole change instead.
            if needs_review && round.reaction.merges_base {
                self.review.seen = None;
            }
        }
        if needs_review {
            self.review.resume();
            self.phase = Phase::after_cycles(self.review.done);
            self.verification = None;
        }
    }

    /// Ends the open round at a delivery. A delivery to another pull request starts the count of rounds
    /// afresh.
    pub(super) fn close_round(&mut self, delivery: &Delivery) {
        if self.delivery.as_ref().is_some_and(|earlier| earlier.url != delivery.url) {
            self.following = Following::default();
        }
        let following = &mut self.following;
        following.pushed.push(delivery.commit.clone());
        following.shared = delivery.commit.clone();
        following.round = None;
        following.end = None;
    }

    /// Notes that the pull request was merged or closed. A merge also ends an open round. Closing does not,
    /// since the pull request may be opened again.
    pub(super) fn end_following(&mut self, end: PrEnd) {
        if end != PrEnd::Closed && self.following.round.is_some() {
            self.following.round = None;
            self.phase = Phase::Merged;
            self.stop = Some(Stop { outcome: Outcome::Delivered, reason: None, hint: None });
        }
        self.following.end = Some(end);
    }
}
