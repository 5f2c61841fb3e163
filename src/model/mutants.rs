//! What the ledger knows of the mutants that were tried, and what follows from their fates.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{CommitId, Origin, Proof, ProofResult, Raised, ReviewEvent, ReviewMove, Run, Severity, text};

/// Fewer mutants than this are too few for a finding.
const FEWEST_FOR_A_FINDING: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "kebab-case")]
pub enum MutantEvent {
    /// The tests were run with one mutant of `commit`.
    Tried { commit: CommitId, mutant: TriedMutant },
    /// The trial of the lines that changed between `from` and `commit` is over.
    Ended {
        from: CommitId,
        commit: CommitId,
        /// The index of the earlier trial that this one repeats.
        repeats: Option<usize>,
        /// The ids of the mutants that count.
        counted: Vec<u32>,
        gap: Option<Gap>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TriedMutant {
    pub id: u32,
    pub file: String,
    pub line: usize,
    /// The start of the code that the mutant replaces.
    pub before: String,
    /// The start of the code that it puts there.
    pub after: String,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// `by` names some of the tests that failed. It is empty if the output names none, or the tests never ended.
    Caught {
        by: Vec<String>,
    },
    Survived,
    /// The mutant counts for nothing.
    Void,
}

/// Why some or all mutants were not tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    #[strum(to_string = "the tests take too long")]
    OutOfTime,
    #[strum(to_string = "the set-up failed in their checkout")]
    SetUp,
    #[strum(to_string = "the verify command runs no test")]
    NoTests,
    #[strum(to_string = "the tests failed without a mutant")]
    Failing,
    #[strum(to_string = "the tests run a copy of the code that the set-up command makes")]
    Copy,
    #[strum(to_string = "none of them could be built and tested")]
    AllVoid,
}

/// The mutants of one review's change.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub from: CommitId,
    /// The commit that the results are of.
    pub commit: CommitId,
    /// The mutants that were caught or survived.
    pub mutants: Vec<TriedMutant>,
    pub gap: Option<Gap>,
    /// The commit of the latest repeat, which may have had no results.
    last_tried_at: CommitId,
    standing: Standing,
}

/// Whether a trial has led to a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Unraised,
    Raised,
    /// A repeat has passed, or the finding was dismissed.
    Settled,
}

/// A trial that has to be made on the head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DueTrial {
    pub from: CommitId,
    pub repeats: Option<usize>,
    /// The ids of the mutants that the repeated trial had.
    pub earlier: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Mutants {
    pub trials: Vec<Trial>,
    /// The present review has had its trial.
    pub(super) is_review_tried: bool,
    /// The commit of the last trial that was no repeat. The next one takes the lines that have changed since.
    tried_up_to: Option<CommitId>,
    /// The commit that was mutated last, with its mutants so far. After a crash, these are not tried again.
    latest: (CommitId, Vec<TriedMutant>),
}

impl TriedMutant {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

impl Trial {
    pub fn survivors(&self) -> impl Iterator<Item = &TriedMutant> {
        self.mutants.iter().filter(|mutant| mutant.fate == Fate::Survived)
    }

    pub fn caught(&self) -> usize {
        self.mutants.len() - self.survivors().count()
    }

    /// Whether the receipt's opening has to say that no mutant was caught.
    pub fn has_caught_none(&self) -> bool {
        !self.mutants.is_empty() && self.caught() == 0
    }

    fn calls_for_a_finding(&self) -> bool {
        self.standing == Standing::Unraised
            && self.mutants.len() >= FEWEST_FOR_A_FINDING
            && self.caught() * 2 <= self.mutants.len()
    }

    /// Takes the results of a repeat. If the repeat was cut short, the mutants that it missed count as survivors.
    fn repeat(&mut self, again: Self) {
        let is_whole = again.gap.is_none();
        let planned =
            if is_whole { again.mutants.len() } else { again.mutants.len().max(self.mutants.len()) };
        // If no mutant is left, the untested code is gone.
        let has_passed = planned == 0 || again.caught() * 2 > planned;
        if is_whole || has_passed {
            *self = Self { standing: self.standing, ..again };
        } else {
            self.last_tried_at = again.commit;
        }
        if has_passed && self.standing == Standing::Raised {
            self.standing = Standing::Settled;
        }
    }

    /// Lists the survivors for a fixer.
    fn describe(&self) -> String {
        let survived = self.survivors().count();
        let all = text::count(self.mutants.len(), "mutant");
        let mut lines = vec![format!("At {}, {survived} of {all} survived:", self.commit.short())];
        for mutant in self.survivors() {
            let before = text::span(&mutant.before);
            lines.push(format!("{}: {before} became {}", mutant.place(), text::span(&mutant.after)));
        }
        lines.join("\n")
    }
}

impl Mutants {
    /// Returns the result of the mutant `id` of `commit`, if it has been tried.
    pub fn known(&self, commit: &CommitId, id: u32) -> Option<&TriedMutant> {
        let (latest, mutants) = &self.latest;
        if latest == commit { mutants.iter().find(|mutant| mutant.id == id) } else { None }
    }

    pub(super) fn apply(&mut self, event: MutantEvent) {
        match event {
            MutantEvent::Tried { commit, mutant } => {
                if self.latest.0 != commit {
                    self.latest = (commit, Vec::new());
                }
                self.latest.1.push(mutant);
            }
            MutantEvent::Ended { from, commit, repeats, counted, gap } => {
                let mutants = counted.iter().filter_map(|id| self.known(&commit, *id)).cloned().collect();
                let last_tried_at = commit.clone();
                let trial = Trial { from, commit, mutants, gap, last_tried_at, ..Trial::default() };
                match repeats.and_then(|index| self.trials.get_mut(index)) {
                    Some(earlier) => earlier.repeat(trial),
                    None => {
                        self.is_review_tried = true;
                        self.tried_up_to = Some(trial.commit.clone());
                        self.trials.push(trial);
                    }
                }
            }
        }
    }

    /// Notes that the finding was raised. `was_open` says whether an earlier one was still open.
    fn note_finding(&mut self, was_open: bool) {
        for trial in &mut self.trials {
            if trial.calls_for_a_finding() {
                trial.standing = Standing::Raised;
            } else if trial.standing == Standing::Raised && !was_open {
                trial.standing = Standing::Settled;
            }
        }
    }
}

impl Run {
    /// Applies what a review's event means for the mutants. The event must not be applied to the review yet.
    pub(super) fn note_review_for_mutants(&mut self, event: &ReviewEvent) {
        match event {
            ReviewEvent::Proved { source: Origin::Mutant, .. } => {
                let was_open = self.has_open_mutant_finding();
                self.mutants.note_finding(was_open);
            }
            ReviewEvent::Ended => self.mutants.is_review_tried = false,
            _ => {}
        }
    }

    fn has_open_mutant_finding(&self) -> bool {
        self.review.open().any(|finding| finding.source == Origin::Mutant)
    }

    /// Returns an earlier trial whose poor result has to be checked on the head.
    pub fn due_repeat(&self) -> Option<DueTrial> {
        let is_poor = |trial: &Trial| {
            trial.has_caught_none()
                || trial.calls_for_a_finding()
                || (trial.standing == Standing::Raised && self.has_open_mutant_finding())
        };
        let trials = &self.mutants.trials;
        let index = trials.iter().position(|trial| trial.last_tried_at != self.head && is_poor(trial))?;
        let earlier = trials[index].mutants.iter().map(|mutant| mutant.id).collect();
        Some(DueTrial { from: trials[index].from.clone(), repeats: Some(index), earlier })
    }

    /// Returns the next trial that the review needs: a repeat, or else that of its own change.
    pub fn due_trial(&self) -> Option<DueTrial> {
        let repeat = self.due_repeat();
        if repeat.is_some() || self.mutants.is_review_tried {
            return repeat;
        }
        let from = self.mutants.tried_up_to.as_ref().unwrap_or(&self.base.commit).clone();
        Some(DueTrial { from, repeats: None, earlier: Vec::new() })
    }

    /// Returns [`ReviewMove::Mutate`] if the mutants have to come before the move `next`, and else `next`.
    ///
    /// They come after the adversary, so that they can be tried while the reviewers read. They wait for a later
    /// cycle if there is one, and a fixer is about to change the head or has just done so.
    pub fn move_with_mutants(&self, next: ReviewMove, cycles: u32) -> ReviewMove {
        let is_last_cycle = self.review.done + 1 >= cycles;
        let needs_results = match next {
            ReviewMove::Fix(_) => is_last_cycle && self.open_attempt().is_none(),
            ReviewMove::Close => self.review.seen.as_ref() == Some(&self.head),
            ReviewMove::End => true,
            _ => return next,
        };
        let has_results = self.due_trial().is_none();
        let must_act = if has_results { self.mutant_finding().is_some() } else { needs_results };
        if must_act { ReviewMove::Mutate } else { next }
    }

    /// Returns the event that raises the finding, if too many mutants have survived and it is not yet raised.
    pub fn mutant_finding(&self) -> Option<ReviewEvent> {
        let trial = self.mutants.trials.iter().find(|trial| trial.calls_for_a_finding())?;
        let files = Vec::from_iter(BTreeSet::from_iter(trial.survivors().map(|mutant| &mutant.file)));
        let detail = format!(
            "Each mutant is one small bug, and it survives if the tests still pass with it. The survivors are in \
             {}. Add tests that fail with them and pass without them, and leave the source as it is. The finding \
             is fixed only when the mutants are tried again, and fewer than half survive.",
            text::list(&files, 5, ", ")
        );
        let finding = Raised {
            severity: Severity::Important,
            title: "The tests miss half or more of the bugs that were put into the changed lines".into(),
            detail,
            category: Some("tests".into()),
            check: None,
        };
        let proof = Proof { commit: self.head.clone(), result: ProofResult::Fails, detail: trial.describe() };
        Some(ReviewEvent::Proved { source: Origin::Mutant, finding, proof })
    }

    /// Returns what the latest trials show about the finding on the head.
    pub fn mutant_proof(&self) -> Proof {
        let trials = &self.mutants.trials;
        let raised: Vec<&Trial> = trials.iter().filter(|trial| trial.standing == Standing::Raised).collect();
        let (result, detail) =
            if raised.is_empty() && trials.iter().any(|trial| trial.standing == Standing::Settled) {
                (ProofResult::Passes, String::new())
            } else if !raised.is_empty() && raised.iter().all(|trial| trial.commit == self.head) {
                (ProofResult::Fails, Vec::from_iter(raised.into_iter().map(Trial::describe)).join("\n"))
            } else {
                (ProofResult::Inconclusive, "the mutants could not all be tried again".into())
            };
        Proof { commit: self.head.clone(), result, detail }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::{Event, Fixing};

    /// Makes the due trial on a new head. In `fates`, `c` is a caught mutant and `s` a survivor.
    fn trial(run: &mut Run, fates: &str, gap: Option<Gap>) {
        run.head = CommitId::fake(&format!("{:040}", run.seq + 1));
        let commit = run.head.clone();
        let DueTrial { from, repeats, .. } = run.due_trial().unwrap();
        let mut record = |mutants| run.apply(Event::Mutants { mutants }, Timestamp::UNIX_EPOCH);
        for (letter, id) in fates.chars().zip(0..) {
            let fate = if letter == 's' { Fate::Survived } else { Fate::Caught { by: Vec::new() } };
            let mutant =
                TriedMutant { id, file: "a.py".into(), line: 1, before: "1".into(), after: "2".into(), fate };
            record(MutantEvent::Tried { commit: commit.clone(), mutant });
        }
        record(MutantEvent::Ended { from, commit, repeats, counted: (0..fates.len() as u32).collect(), gap });
    }

    #[test]
    fn the_fates_decide_on_a_finding_and_a_concern() {
        for (fates, expected) in [
            ("cccs", (false, false)),
            ("ccss", (true, false)),
            ("css", (false, false)),
            ("ssss", (true, true)),
            ("ss", (false, true)),
            ("s", (false, true)),
            ("", (false, false)),
        ] {
            let mut run = Run::default();
            trial(&mut run, fates, None);
            assert_eq!(
                (run.mutant_finding().is_some(), run.mutants.trials[0].has_caught_none()),
                expected,
                "{fates}"
            );
        }
    }

    #[test]
    fn the_finding_is_fixed_only_when_fewer_than_half_survive_a_repeat() {
        for (fates, gap, expected) in [
            ("cccs", None, ProofResult::Passes),
            ("ccss", None, ProofResult::Fails),
            ("", None, ProofResult::Passes),
            ("cc", Some(Gap::OutOfTime), ProofResult::Inconclusive),
            ("ccc", Some(Gap::OutOfTime), ProofResult::Passes),
            ("", Some(Gap::SetUp), ProofResult::Inconclusive),
        ] {
            let mut run = Run::default();
            trial(&mut run, "csss", None);
            run.apply(Event::Review { review: run.mutant_finding().unwrap() }, Timestamp::UNIX_EPOCH);
            trial(&mut run, fates, gap);
            assert_eq!(run.mutant_proof().result, expected, "{fates} {gap:?}");
            assert_eq!((run.due_trial(), run.mutant_finding()), (None, None));
        }
    }

    #[test]
    fn each_review_tries_its_own_change_once() {
        let mut run = Run::default();
        let fix = ReviewMove::Fix(Fixing::Fixer);
        assert_eq!([1, 2].map(|cycles| run.move_with_mutants(fix, cycles)), [ReviewMove::Mutate, fix]);
        assert_eq!(run.move_with_mutants(ReviewMove::Challenge, 1), ReviewMove::Challenge);
        trial(&mut run, "cccs", None);
        let tried = std::mem::replace(&mut run.head, CommitId::fake(&"f".repeat(40)));
        assert_eq!(run.move_with_mutants(ReviewMove::End, 1), ReviewMove::End);
        run.apply(Event::Review { review: ReviewEvent::Ended }, Timestamp::UNIX_EPOCH);
        assert_eq!(run.due_trial(), Some(DueTrial { from: tried, repeats: None, earlier: Vec::new() }));
    }
}
