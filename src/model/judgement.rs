//! The reviewers' verdicts on the criteria that no command checks in full.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommitId, Criterion, Finding, Origin, Raised, Review, Run, Severity, Status, text};

// A verdict as a reviewer gives it. A doc comment here would become part of an agent's JSON schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GivenVerdict {
    pub id: String,
    pub met: Option<bool>,
    pub reason: Option<String>,
}

/// A verdict as the ledger holds it. An edit of the plan can change a criterion's id, so the criterion is
/// matched by its text and its [`Criterion::place`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub id: String,
    pub text: String,
    pub place: String,
    pub met: bool,
    pub reason: String,
}

/// The latest verdict on one criterion.
#[derive(Clone, Debug)]
pub struct Judged {
    pub judgement: Judgement,
    /// The commit that the reviewer read.
    pub commit: CommitId,
    /// The id of the finding that stands for an unmet criterion.
    pub finding: Option<String>,
}

impl Judgement {
    fn is_about(&self, text: &str, place: &str) -> bool {
        self.text == text && self.place == place
    }

    fn as_finding(&self) -> Raised {
        Raised {
            severity: Severity::Important,
            title: format!("Criterion {} is not met: {}", self.id, text::line(&self.text, 150)),
            detail: self.reason.clone(),
            category: Some("correctness".into()),
            check: None,
        }
    }
}

impl Review {
    /// Keeps the verdicts, and raises a finding for each unmet criterion, so that a fixer works on it.
    pub(super) fn judge(&mut self, source: Origin, letter: char, verdicts: &[Judgement], head: &CommitId) {
        for judgement in verdicts {
            let mut finding = None;
            if !judgement.met {
                let raised = judgement.as_finding();
                // A finding that was dismissed is not raised again, because each round would pay a fixer for it.
                let stands = |item: &&Finding| item.status != Status::Fixed && item.title == raised.title;
                if !self.feedback.items.iter().any(|item| stands(&item)) {
                    self.raise(source, letter, std::slice::from_ref(&raised));
                }
                finding = self.feedback.items.iter().rfind(stands).map(|item| item.id.clone());
            }
            self.judged.retain(|earlier| !earlier.judgement.is_about(&judgement.text, &judgement.place));
            self.judged.push(Judged { judgement: judgement.clone(), commit: head.clone(), finding });
        }
    }

    /// Returns the finding that stands for an unmet criterion.
    pub fn finding_of(&self, judged: &Judged) -> Option<&Finding> {
        self.feedback.items.iter().find(|item| judged.finding.as_ref() == Some(&item.id))
    }
}

impl Run {
    /// Returns one verdict for each criterion that the reviewers were asked about and have judged. "Not met" wins
    /// over "met", and "met" counts only with a reason.
    pub fn judgements(&self, given: &[GivenVerdict]) -> Vec<Judgement> {
        let mut judgements = Vec::new();
        for criterion in self.criteria().into_iter().filter(Criterion::needs_reading) {
            let own = given.iter().filter(|verdict| verdict.id.trim().eq_ignore_ascii_case(&criterion.id));
            let reason =
                |verdict: &GivenVerdict| text::line(verdict.reason.as_deref().unwrap_or_default(), 1000);
            let unmet = own.clone().find(|verdict| verdict.met == Some(false));
            let met = own
                .clone()
                .find(|verdict| verdict.met == Some(true) && reason(verdict).contains(char::is_alphanumeric));
            if let Some(verdict) = unmet.or(met) {
                judgements.push(Judgement {
                    id: criterion.id.clone(),
                    text: criterion.spec.text.clone(),
                    place: criterion.place.clone(),
                    met: unmet.is_none(),
                    reason: reason(verdict),
                });
            }
        }
        judgements
    }

    /// Returns the verdict that holds for a criterion. A fix voids "not met", and does not turn it into "met".
    pub fn verdict_on(&self, criterion: &Criterion<'_>) -> Option<&Judged> {
        if !criterion.needs_reading() {
            return None;
        }
        let mut all = self.review.judged.iter();
        let judged = all.find(|judged| judged.judgement.is_about(&criterion.spec.text, &criterion.place))?;
        let is_fixed = self.review.finding_of(judged).is_some_and(|item| item.status == Status::Fixed);
        if is_fixed { None } else { Some(judged) }
    }

    /// Returns the criteria that a reviewer found not to be met, each with that verdict.
    pub fn unmet_criteria(&self) -> Vec<(Criterion<'_>, &Judged)> {
        let mut unmet = Vec::new();
        for criterion in self.criteria() {
            if let Some(judged) = self.verdict_on(&criterion)
                && !judged.judgement.met
            {
                unmet.push((criterion, judged));
            }
        }
        unmet
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CriterionSpec, Waiver};

    fn run() -> Run {
        let spec = CriterionSpec { text: "It is teal".into(), ..CriterionSpec::default() };
        let mut run = Run { ticket_criteria: vec![spec], ..Run::default() };
        run.commands.verify = Some("make test".into());
        run
    }

    fn given(id: &str, met: Option<bool>, reason: &str) -> GivenVerdict {
        GivenVerdict { id: id.into(), met, reason: Some(reason.into()) }
    }

    fn judge(run: &mut Run, met: bool) {
        let verdicts = run.judgements(&[given("AC1", Some(met), "see app.css")]);
        run.review.judge(Origin::Reviewer, 'r', &verdicts, &run.head);
    }

    fn verdict(run: &Run) -> Option<bool> {
        run.verdict_on(&run.criteria()[0]).map(|judged| judged.judgement.met)
    }

    fn obstacles(run: &Run) -> Vec<String> {
        run.merge_obstacles().into_iter().map(|obstacle| obstacle.id).collect()
    }

    #[test]
    fn only_a_clear_verdict_counts() {
        for (verdicts, expected) in [
            (vec![], None),
            (vec![given(" ac1", Some(true), "app.css:3")], Some(true)),
            (vec![given("AC1", Some(true), "…")], None),
            (vec![given("AC1", None, "it needs a browser")], None),
            (vec![given("AC2", Some(true), "app.css:3")], None),
            (vec![given("AC1", Some(true), "app.css:3"), given("AC1", Some(false), "")], Some(false)),
        ] {
            assert_eq!(run().judgements(&verdicts).first().map(|found| found.met), expected, "{verdicts:?}");
        }
    }

    #[test]
    fn a_fix_leaves_an_unmet_criterion_unjudged() {
        let mut run = run();
        judge(&mut run, false);
        assert_eq!(verdict(&run), Some(false));
        assert_eq!(obstacles(&run), ["c1-r-001"]);
        run.review.feedback.items[0].status = Status::Fixed;
        assert_eq!(verdict(&run), None);
        judge(&mut run, true);
        assert_eq!(verdict(&run), Some(true));
        run.ticket_criteria[0].text = "It is red".into();
        assert_eq!(verdict(&run), None);
    }

    #[test]
    fn no_agent_can_dismiss_an_unmet_criterion() {
        let mut run = run();
        judge(&mut run, false);
        run.review.feedback.items[0].status = Status::Wontfix;
        judge(&mut run, false);
        assert_eq!(run.review.feedback.items.len(), 1);
        assert_eq!(obstacles(&run), ["AC1"]);
        assert_eq!(run.waivable().iter().filter(|(id, _)| id == "AC1").count(), 1);
    }

    #[test]
    fn a_waiver_of_the_criterion_or_of_its_finding_allows_the_merge() {
        for id in ["AC1", "c1-r-001"] {
            let mut run = run();
            judge(&mut run, false);
            run.waive(Waiver {
                id: id.into(),
                subject: "It is teal".into(),
                place: None,
                reason: "later".into(),
            });
            assert_eq!(obstacles(&run), [""; 0], "{id}");
        }
    }
}
