//! What the ledger knows of the work on a pull request: the causes that were handled, and the open round.

use std::collections::BTreeSet;

use super::follow::{PrEnd, Reaction};
use super::{Attempt, Delivery, Finding, Fixing, Origin, Outcome, Phase, Remedy, Run, Step, Stop, Subject};

#[derive(Clone, Debug, Default)]
pub struct Following {
    pub handled: BTreeSet<String>,
    /// The rounds that had something for a fixer.
    pub rounds: u32,
    /// Every commit that was delivered.
    pub pushed: Vec<String>,
    /// The tip of the remote's branch, as last pushed or taken up.
    pub shared: String,
    pub round: Option<Round>,
    /// The commit whose merge GitHub has accepted or queued.
    pub merge_asked: Option<String>,
    pub end: Option<PrEnd>,
}

/// A reaction that is not delivered yet.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub reaction: Reaction,
    /// The ids of its findings.
    findings: Vec<String>,
    /// How many attempts the run had made when the round began.
    began_after: usize,
    /// The same, when its fixes last went to the review.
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

    pub fn attempts<'a>(&self, run: &'a Run) -> impl DoubleEndedIterator<Item = &'a Attempt> {
        run.attempts.iter().skip(self.began_after)
    }

    /// Whether an agent has changed the branch in it.
    pub fn has_fix(&self, run: &Run) -> bool {
        self.attempts(run).filter_map(Attempt::accepted).any(|accepted| accepted.commit.is_some())
    }
}

impl Run {
    /// Whether a fix of the round has yet to go to the review. A fixer may credit a person's commit with one.
    pub fn has_unreviewed_fix(&self) -> bool {
        let Some(round) = &self.following.round else { return false };
        let is_reviews_own =
            |it: &&Attempt| matches!(it.subject, Subject::Findings { by, .. } if by != Fixing::Pr);
        let attempts = self.attempts.iter().skip(round.reviewed_after).filter(|it| !is_reviews_own(it));
        attempts.filter_map(Attempt::accepted).any(|accepted| {
            accepted.commit.is_some() || accepted.resolutions.iter().any(|it| it.status == Remedy::Fixed)
        })
    }

    pub(super) fn react(&mut self, reaction: Reaction) {
        self.following.handled.extend(reaction.keys.iter().cloned());
        self.following.rounds += u32::from(reaction.needs_work());
        let (known, made) = (self.review.feedback.items.len(), self.attempts.len());
        self.review.raise(Origin::Pr, 'p', &reaction.findings);
        let findings = self.review.feedback.items.iter().skip(known).map(|item| item.id.clone()).collect();
        self.following.round =
            Some(Round { reaction, findings, began_after: made, reviewed_after: made, ..Round::default() });
        // The commit may well stay the one that has passed.
        let pass = self.final_pass.take();
        // A task that was just added to the plan has sent the run further back, and is done first.
        self.rewind(self.phase.min(self.phase_before(Step::Deliver)));
        self.final_pass = pass;
    }

    /// What a fixer has changed in the round goes through the review, and through all that follows it.
    pub(super) fn close_fixing(&mut self, unmerged: Option<String>, needs_review: bool) {
        if let Some(round) = &mut self.following.round {
            (round.is_fixed, round.unmerged, round.reviewed_after) = (true, unmerged, self.attempts.len());
            // What came with the base is not this work, so the reviewer gets the branch's whole change.
            self.review.seen.take_if(|_| needs_review && round.reaction.merges_base);
        }
        if needs_review {
            self.review.resume();
            (self.phase, self.verification) = (Phase::after_cycles(self.review.done), None);
        }
    }

    /// Any delivery ends the round, and another pull request has rounds of its own.
    pub(super) fn close_round(&mut self, delivery: &Delivery) {
        if self.delivery.as_ref().is_some_and(|earlier| earlier.url != delivery.url) {
            self.following = Following::default();
        }
        let following = &mut self.following;
        following.pushed.push(delivery.commit.clone());
        (following.shared, following.round, following.end) = (delivery.commit.clone(), None, None);
    }

    /// A merge settles a round that was cut off or given up. A closed pull request may be opened again.
    pub(super) fn end_following(&mut self, end: PrEnd) {
        if self.following.round.take_if(|_| end != PrEnd::Closed).is_some() {
            self.phase = Phase::Merged;
            self.stop = Some(Stop { outcome: Outcome::Delivered, reason: None, hint: None });
        }
        self.following.end = Some(end);
    }
}
