//! The receipt for readers who may not see the ticket. Tasks, criteria and findings paraphrase the
//! ticket, so they are given by number, with only their results.
//!
//! Each part is copied by name, so that a field which is added later stays private until it is named here.

use super::data::{CriterionReview, CriterionRow, GuidanceRow, QuestionRow, Receipt, TaskRow, Tests};
use crate::gate::recorded::RecordedGate;
use crate::model::{Finding, Inspection, Observation, Removal, Run, Waiver};
use crate::report::concerns;

const NOT_PUBLISHED: &str = "the reason is not published";

impl Receipt {
    /// Returns the receipt without any words of the ticket, or of an agent that has read the ticket.
    pub(super) fn numbered(self, run: &Run) -> Self {
        // The concerns and the caveats quote these parts of the run, so they are built from a redacted copy.
        let mut redacted = run.clone();
        redacted.visual_checks = run.visual_checks.iter().map(inspection).collect();
        redacted.verification = run.verification.as_ref().map(inspection);
        if let Some(reason) = &mut redacted.review.cross_skipped {
            *reason = NOT_PUBLISHED.into();
        }
        for (state, position) in redacted.tasks.iter_mut().zip(1_usize..) {
            state.task.id = position.to_string();
        }
        let mut caveats = concerns::caveats(&redacted);
        if self.gate.as_ref().is_some_and(|gate| !gate.criteria.is_empty() || !gate.validation.is_empty()) {
            caveats
                .push("The criteria's commands are not published, so an audit does not repeat them.".into());
        }
        if self.gate.as_ref().is_some_and(|gate| !gate.findings.is_empty()) {
            caveats.push("The findings' checks are not published, so an audit does not repeat them.".into());
        }
        Self {
            version: self.version,
            autopilot: self.autopilot,
            name: self.name,
            title: run.ticket_title(),
            ticket: self.ticket,
            by_number: true,
            branch: self.branch,
            base: self.base,
            commit: self.commit,
            tree: self.tree,
            change: self.change,
            gate: self.gate.map(gate),
            concerns: concerns::concerns(&redacted),
            caveats,
            questions: self.questions.iter().filter(|row| row.told).map(question).collect(),
            guidance: self.guidance.iter().map(guidance).collect(),
            approvals: self.approvals,
            tasks: self.tasks.into_iter().zip(1..).map(|(row, position)| task(row, position)).collect(),
            criteria: self.criteria.into_iter().map(criterion).collect(),
            tests: tests(self.tests),
            // The driver writes the flags, and they name only files and tests that the branch shows anyway.
            flags: self.flags,
            // Mutants quote only code that the branch shows anyway.
            mutants: self.mutants,
            waivers: self.waivers.into_iter().map(waiver).collect(),
            review_cycles: self.review_cycles,
            review_mode: self.review_mode,
            findings: self.findings.into_iter().map(finding).collect(),
            visual: redacted.visual_checks.pop(),
            verification: redacted.verification,
            attempts: self.attempts,
            rejected_attempts: self.rejected_attempts,
            calls: self.calls,
            cost_usd: self.cost_usd,
            calls_of_unknown_cost: self.calls_of_unknown_cost,
            calls_of_estimated_cost: self.calls_of_estimated_cost,
            ..Self::default()
        }
    }
}

/// A person who steers the work on a private ticket is likely to quote it.
fn question(row: &QuestionRow) -> QuestionRow {
    QuestionRow { told: row.told, ..QuestionRow::default() }
}

fn guidance(row: &GuidanceRow) -> GuidanceRow {
    GuidanceRow { reached_a_call: row.reached_a_call, ..GuidanceRow::default() }
}

fn gate(gate: RecordedGate) -> RecordedGate {
    RecordedGate {
        fresh_checkout: gate.fresh_checkout,
        sandboxed: gate.sandboxed,
        setup: gate.setup,
        verify: gate.verify,
        demo: gate.demo,
        reports: gate.reports,
        fewest_passing: gate.fewest_passing,
        tolerated: gate.tolerated,
        lint: gate.lint,
        ..RecordedGate::default()
    }
}

/// The planning agent chooses a task's id too, so the task's position replaces the id.
fn task(row: TaskRow, position: usize) -> TaskRow {
    TaskRow {
        id: position.to_string(),
        status: row.status,
        attempts: row.attempts,
        commit: row.commit,
        ..TaskRow::default()
    }
}

fn criterion(row: CriterionRow) -> CriterionRow {
    let review = row.review.map(|review| CriterionReview {
        verdict: review.verdict,
        commit: review.commit,
        ..CriterionReview::default()
    });
    CriterionRow { id: row.id, result: row.result, review, ..CriterionRow::default() }
}

fn tests(tests: Tests) -> Tests {
    let without_reason = |removal| Removal { reason: String::new(), ..removal };
    Tests { removed: tests.removed.into_iter().map(without_reason).collect(), ..tests }
}

fn waiver(waiver: Waiver) -> Waiver {
    Waiver { id: waiver.id, subject: String::new(), place: None, reason: String::new() }
}

fn finding(finding: Finding) -> Finding {
    Finding {
        // The driver writes a comment's category, and an agent may have written any other.
        category: if finding.is_answered_comment() { finding.category } else { None },
        id: finding.id,
        cycle: finding.cycle,
        source: finding.source,
        severity: finding.severity,
        status: finding.status,
        resolution_sha: finding.resolution_sha,
        raised_as: finding.raised_as,
        dismissal_stands: finding.dismissal_stands,
        is_proven: finding.is_proven,
        ..Finding::default()
    }
}

fn inspection(seen: &Inspection) -> Inspection {
    let observation = |(step, number): (&Observation, usize)| Observation {
        title: format!("Step {number}"),
        probe: step.probe,
        mark: step.mark,
        by_driver: step.by_driver,
        ..Observation::default()
    };
    Inspection {
        commit: seen.commit.clone(),
        observations: seen.observations.iter().zip(1..).map(observation).collect(),
        gap: seen.gap.as_ref().map(|_| NOT_PUBLISHED.into()),
        ..Inspection::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        CommitId, CriterionSpec, Event, GivenVerdict, Guidance, Judged, Message, Task, TaskState, Ticket,
    };

    #[test]
    fn no_word_of_the_ticket_or_of_an_agent_is_left() {
        let word = || "Globex".to_owned();
        let step =
            Observation { title: word(), detail: word(), command: Some(word()), ..Observation::default() };
        let seen = Inspection {
            commit: CommitId::default(),
            setting: word(),
            observations: vec![step],
            gap: Some(word()),
        };
        let task = Task { id: word(), title: word(), ..Task::default() };
        let mut run = Run {
            ticket: Some(Ticket {
                title: "Fix it".into(),
                description: word(),
                url: word(),
                ..Ticket::default()
            }),
            tasks: vec![TaskState { task, ..TaskState::default() }],
            ticket_criteria: vec![CriterionSpec { text: word(), ..CriterionSpec::default() }],
            waivers: vec![Waiver { id: "AC1".into(), subject: word(), place: None, reason: word() }],
            visual_checks: vec![seen.clone()],
            verification: Some(seen),
            change_requests: vec![word()],
            ..Run::default()
        };
        let message = Message::Guidance(Guidance::new(&run, "Globex", Some("Globex"), false).unwrap());
        run.apply(Event::MessageReceived { id: "1".into(), message }, Default::default());
        run.criterion_commands.insert(word(), vec![word()]);
        run.review.cross_skipped = Some(word());
        run.plan.criteria.push(CriterionSpec { text: "Globex is glad".into(), ..CriterionSpec::default() });
        let verdict = GivenVerdict { id: "AC2".into(), met: Some(true), reason: Some(word()) };
        let judgement = run.judgements(&[verdict]).remove(0);
        run.review.judged.push(Judged { judgement, commit: run.head.clone(), finding: None });
        run.review.feedback.items.push(Finding {
            id: "c1-r-001".into(),
            category: Some(word()),
            title: word(),
            detail: word(),
            resolution_note: Some(word()),
            check: Some(word()),
            ..Finding::default()
        });
        let receipt = Receipt::of(&run).numbered(&run);
        let json = serde_json::to_string(&receipt).unwrap();
        assert!(!json.contains("Globex"), "{json}");
        let page = receipt.markdown();
        for line in [
            "- Task 1 (open)\n",
            "- AC1, **waived**\n",
            "- AC2, **met**, says the reviewer\n",
            "- `c1-r-001` important, **open**\n",
            "- `AC1`\n",
            "- An instruction whose words are not published.\n",
        ] {
            assert!(page.contains(line), "{line} is not in {page}");
        }
    }
}
