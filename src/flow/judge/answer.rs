//! Reads what a worker or a fixer answered, and decides what follows from the answer alone.

use crate::agent::answer::{Fixes, Work, WorkStatus};
use crate::model::{CallEnd, Ending, Rejection, Remedy, Resolution, ReviewPath, Run, Subject, Verdict, text};

const NOTE_LIMIT: usize = 4000;

/// The answer of a worker or a fixer. Whatever its role does not say is empty.
pub struct Answer {
    pub status: Option<WorkStatus>,
    pub note: String,
    /// The agent's reason for removing or skipping tests, if it declared any.
    pub removes_tests: Option<String>,
    pub resolutions: Vec<Resolution>,
    pub asks_for_inline_review: bool,
}

impl Answer {
    pub fn of(end: &CallEnd) -> Self {
        let json = end.answer.clone().unwrap_or_default();
        let work: Work = serde_json::from_value(json.clone()).unwrap_or_default();
        let fixes = serde_json::from_value::<Fixes>(json);
        Self {
            status: work.status,
            note: text::head(work.note.as_deref().unwrap_or_default().trim(), NOTE_LIMIT).to_owned(),
            removes_tests: work.removes_tests.filter(|reason| !reason.trim().is_empty()),
            resolutions: fixes.map(|fixes| fixes.resolutions).unwrap_or_default(),
            asks_for_inline_review: work.review == Some(ReviewPath::Inline),
        }
    }

    /// Whether an attempt at `subject` that changed no file can still be accepted.
    pub fn allows_no_change(&self, run: &Run, subject: &Subject) -> bool {
        match subject {
            Subject::Tasks { keys } => {
                self.status == Some(WorkStatus::Unchanged) || run.tasks_of(keys).all(|task| task.redo)
            }
            Subject::Findings { .. } => {
                let claims_a_fix =
                    self.resolutions.iter().any(|resolution| resolution.status == Remedy::Fixed);
                !claims_a_fix || run.review.unreviewed_manual_commit.is_some()
            }
            Subject::Cycle { .. }
            | Subject::Conflict { .. }
            | Subject::FinalGate { .. }
            | Subject::Branch => false,
        }
    }
}

/// The verdict on an attempt whose files need no look: the call was cut short, the agent is blocked, or the slot
/// held work that cannot be committed (`slot_rejection`).
pub fn without_gate(slot_rejection: Option<Rejection>, end: &CallEnd) -> Option<Verdict> {
    if !matches!(end.ending, Ending::Answered | Ending::Invalid) {
        let reason = format!("the agent {}\n{}", end.ending, end.detail);
        return Some(Verdict::CutShort { reason: reason.trim_end().into() });
    }
    let answer = Answer::of(end);
    if answer.status == Some(WorkStatus::Blocked) {
        let question = if answer.note.is_empty() { "it gave no reason".into() } else { answer.note };
        return Some(Verdict::Blocked { question });
    }
    slot_rejection.map(Verdict::Rejected)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Fixing;

    fn answered(answer: Value) -> CallEnd {
        CallEnd { answer: Some(answer), ..CallEnd::new(Ending::Answered) }
    }

    #[test]
    fn some_calls_are_judged_without_the_gate() {
        let blocked = |question: &str| Some(Verdict::Blocked { question: question.into() });
        let slot_rejection = || Some(Rejection::new("a nested repository", ""));
        for (end, slot_rejection, expected) in [
            (answered(json!({"status": "done"})), None, None),
            (CallEnd::new(Ending::Invalid), None, None),
            (answered(json!({"status": "blocked", "note": " Which port? "})), None, blocked("Which port?")),
            (answered(json!({"status": "blocked"})), slot_rejection(), blocked("it gave no reason")),
            (answered(json!({"status": "done"})), slot_rejection(), slot_rejection().map(Verdict::Rejected)),
        ] {
            assert_eq!(without_gate(slot_rejection, &end), expected, "{end:?}");
        }
        assert!(matches!(
            without_gate(slot_rejection(), &CallEnd::new(Ending::Lost)),
            Some(Verdict::CutShort { .. })
        ));
    }

    #[test]
    fn a_fixer_that_claims_a_fix_has_to_change_a_file() {
        let findings = Subject::Findings { cycle: 1, by: Fixing::Fixer };
        let final_gate = Subject::FinalGate { failure: Rejection::new("red", ""), early: false };
        for (subject, status, is_allowed) in
            [(&findings, "fixed", false), (&findings, "wontfix", true), (&final_gate, "wontfix", false)]
        {
            let end = answered(json!({"resolutions": [{"id": "F1", "status": status, "note": ""}]}));
            assert_eq!(Answer::of(&end).allows_no_change(&Run::default(), subject), is_allowed, "{status}");
        }
    }
}
