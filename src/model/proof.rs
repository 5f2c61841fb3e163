//! Findings that the driver has seen for itself. Such a finding is *proven*, and it is fixed only when the driver
//! sees the fault gone, whatever an agent says.
//!
//! A reviewer's finding is proven by its `check` command. A finding that the driver raises has no command, and is
//! proven by the trial that led to it.

use serde::{Deserialize, Serialize};

use super::{CommitId, Finding, Origin, Raised, Review, Severity, Status};

/// What the driver saw when it last tried a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The commit that was tried.
    pub commit: CommitId,
    pub result: ProofResult,
    /// The output that shows the fault, or a clause that says why the trial was inconclusive.
    #[serde(default)]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProofResult {
    /// The fault is there.
    Fails,
    Passes,
    /// The trial shows neither, as when its command is refused or does not end.
    Inconclusive,
}

impl Finding {
    /// Whether the driver has to try the finding on `head`.
    fn awaits_proof(&self, head: &CommitId) -> bool {
        let Some(proof) = &self.proof else { return self.is_open() && self.check.is_some() };
        if !self.is_proven || proof.commit == *head {
            return false;
        }
        match self.status {
            Status::Open => true,
            // A later change may undo a fix, or may mend what the adversary dropped as a duplicate.
            Status::Fixed | Status::DroppedByAdversary => self.check.is_some(),
            Status::Wontfix => false,
        }
    }

    /// Returns the command that the final gate has to run, because the finding counts as fixed on its evidence.
    pub fn required_check(&self) -> Option<&String> {
        if self.is_proven && self.status == Status::Fixed { self.check.as_ref() } else { None }
    }

    /// Whether the adversary has kept the finding from a fixer, though its check does not pass.
    pub fn is_dismissed_against_proof(&self) -> bool {
        let passes = self.proof.as_ref().is_some_and(|proof| proof.result == ProofResult::Passes);
        let was_serious = self.raised_as.unwrap_or(self.severity) > Severity::Minor;
        let is_lowered = self.is_open() && self.severity == Severity::Minor;
        self.is_proven && !passes && was_serious && (is_lowered || self.status == Status::DroppedByAdversary)
    }

    /// Takes over the check of a reviewer who has raised the finding again, unless the finding is proven already.
    pub(super) fn adopt_check(&mut self, raised: &Raised) {
        if !self.is_proven
            && let Some(command) = raised.check_command()
        {
            self.check = Some(command);
            self.proof = None;
        }
    }

    /// Applies what a trial showed.
    fn apply_proof(&mut self, proof: &Proof) {
        match (proof.result, self.status) {
            (ProofResult::Passes, Status::Open) if self.is_proven => {
                self.status = Status::Fixed;
                self.resolution_sha = Some(proof.commit.clone());
            }
            (ProofResult::Fails | ProofResult::Inconclusive, Status::Fixed) if self.is_proven => {
                self.status = Status::Open;
                self.resolution_sha = None;
                self.resolution_note = Some("It was fixed, and a later change broke its check again.".into());
            }
            (ProofResult::Fails, _) => self.is_proven = true,
            (ProofResult::Passes | ProofResult::Inconclusive, _) => {}
        }
        self.proof = Some(proof.clone());
    }
}

impl Raised {
    /// Returns the check, unless it is blank. A strict schema makes an agent fill in every key.
    pub fn check_command(&self) -> Option<String> {
        self.check.as_deref().map(str::trim).filter(|command| !command.is_empty()).map(String::from)
    }
}

impl Review {
    /// Returns the findings that the driver has yet to try on `head`.
    pub fn awaiting_proof<'a>(&'a self, head: &'a CommitId) -> impl Iterator<Item = &'a Finding> {
        self.feedback.items.iter().filter(|item| item.awaits_proof(head))
    }

    pub(super) fn apply_proof(&mut self, id: &str, proof: &Proof) {
        if let Some(item) = self.feedback.items.iter_mut().find(|item| item.id == id) {
            item.apply_proof(proof);
        }
    }

    /// Adds a finding together with its trial. If the same finding is open already, the trial is added to that.
    pub(super) fn raise_proven(&mut self, source: Origin, raised: &Raised, proof: &Proof) {
        let is_same = |item: &Finding| item.is_open() && item.is_repeated_by(raised);
        if !self.feedback.items.iter().any(is_same) {
            let letter = if source == Origin::Commit { 'm' } else { 'u' };
            self.raise(source, letter, std::slice::from_ref(raised));
        }
        if let Some(item) = self.feedback.items.iter_mut().find(|item| is_same(item)) {
            item.escalate(raised.severity);
            item.check = raised.check_command();
            item.apply_proof(proof);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ProofResult::{Fails, Inconclusive, Passes};
    use super::*;
    use crate::model::{Challenge, Remedy, Resolution, Ruling};

    /// Something that happens to a finding.
    #[derive(Clone, Copy, Debug)]
    enum Then {
        Tried(ProofResult),
        Fixer(Remedy),
        Adversary(Ruling),
    }
    use Then::{Adversary, Fixer, Tried};

    fn finding_after(check: Option<&str>, history: &[Then]) -> Finding {
        let commit = CommitId::fake("1");
        let mut finding = Finding { check: check.map(String::from), ..Finding::default() };
        for then in history {
            match *then {
                Tried(result) => {
                    finding.apply_proof(&Proof { commit: commit.clone(), result, detail: String::new() });
                }
                Fixer(status) => {
                    let resolution = Resolution { id: String::new(), status, note: "why".into() };
                    finding.resolve(&resolution, Some(&commit));
                }
                Adversary(action) => {
                    let reason = "why".into();
                    finding.challenge(&Challenge { id: String::new(), action, severity: None, reason });
                }
            }
        }
        finding
    }

    #[test]
    fn only_a_trial_fixes_a_proven_finding() {
        use Status::{DroppedByAdversary, Fixed, Open, Wontfix};
        let check = Some("./probe");
        // The last column says whether the finding is tried again on the next commit.
        for (check, history, status, is_tried_again) in [
            (check, vec![], Open, true),
            (check, vec![Tried(Fails), Fixer(Remedy::Fixed)], Open, true),
            (check, vec![Tried(Fails), Fixer(Remedy::Wontfix)], Open, true),
            (check, vec![Tried(Fails), Fixer(Remedy::Fixed), Tried(Inconclusive)], Open, true),
            (check, vec![Tried(Fails), Tried(Passes)], Fixed, true),
            (check, vec![Tried(Fails), Tried(Passes), Tried(Fails)], Open, true),
            (check, vec![Tried(Fails), Adversary(Ruling::Drop), Tried(Passes)], DroppedByAdversary, true),
            (check, vec![Tried(Passes)], Open, false),
            (check, vec![Tried(Passes), Fixer(Remedy::Wontfix)], Wontfix, false),
            (check, vec![Tried(Inconclusive), Fixer(Remedy::Fixed)], Fixed, false),
            (None, vec![], Open, false),
            (None, vec![Tried(Fails), Fixer(Remedy::Fixed), Adversary(Ruling::Drop)], Open, true),
            (None, vec![Tried(Fails), Fixer(Remedy::Wontfix)], Wontfix, false),
            (None, vec![Tried(Fails), Tried(Passes)], Fixed, false),
        ] {
            let finding = finding_after(check, &history);
            assert_eq!(finding.status, status, "{check:?} {history:?}");
            assert_eq!(finding.status == Fixed, finding.resolution_sha.is_some(), "{check:?} {history:?}");
            assert_eq!(finding.awaits_proof(&CommitId::fake("2")), is_tried_again, "{check:?} {history:?}");
            assert!(finding.proof.is_none() || !finding.awaits_proof(&CommitId::fake("1")));
        }
    }

    #[test]
    fn a_dismissal_is_reported_while_the_check_fails() {
        for (history, is_reported) in [
            (vec![Tried(Fails), Adversary(Ruling::Drop)], true),
            (vec![Tried(Fails), Adversary(Ruling::Downgrade)], true),
            (vec![Tried(Fails), Adversary(Ruling::Confirm)], false),
            (vec![Tried(Fails), Adversary(Ruling::Drop), Tried(Passes)], false),
            (vec![Tried(Inconclusive), Adversary(Ruling::Drop)], false),
        ] {
            let finding = finding_after(Some("./probe"), &history);
            assert_eq!(finding.is_dismissed_against_proof(), is_reported, "{history:?}");
        }
    }

    #[test]
    fn a_proven_finding_is_raised_once() {
        let raised = Raised {
            severity: Severity::Important,
            title: "It adds text".into(),
            detail: String::new(),
            category: None,
            check: Some(" ./probe\n".into()),
        };
        let proof = Proof { commit: CommitId::fake("1"), result: Fails, detail: String::new() };
        let mut review = Review::default();
        review.raise_proven(Origin::Commit, &raised, &proof);
        review.raise_proven(Origin::Commit, &raised, &proof);
        let [finding] = &review.feedback.items[..] else { panic!("{:?}", review.feedback) };
        assert_eq!((&*finding.id, finding.check.as_deref()), ("c1-m-001", Some("./probe")));
        assert!(finding.is_proven);
    }
}
