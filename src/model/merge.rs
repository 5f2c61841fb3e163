//! What keeps work from being merged without a person reading it. Such work may still go to a pull request.

use super::{Action, Kind, Mark, Problem, Purpose, Run, Severity, text};

/// One reason not to merge. A waiver of `id` removes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeObstacle {
    pub id: String,
    /// A waiver stores this text and is matched by it, so rewording a reason voids the stored waivers.
    pub reason: String,
}

impl Run {
    /// Whether the verify command passed no test at all in the latest final gate.
    pub fn ran_no_test(&self) -> bool {
        let verified = self.checks.iter().rfind(|check| {
            check.purpose == Purpose::FinalGate && self.commands.verify.as_ref() == Some(&check.command)
        });
        verified.is_some_and(|check| check.counts.is_some_and(|counts| counts.passed == 0))
    }

    /// Returns the obstacles that are not waived.
    pub fn merge_obstacles(&self) -> Vec<MergeObstacle> {
        let mut obstacles = Vec::new();
        let mut add = |id: String, reason: String| {
            // An id can come to mean something else when a plan is edited or a verification is redone, so the
            // waiver's subject has to match too.
            if !self.waivers.iter().any(|waiver| waiver.id == id && waiver.subject == reason) {
                obstacles.push(MergeObstacle { id, reason });
            }
        };
        if self.commands.verify.is_none() {
            add("unverified".into(), "the work is unverified, since there is no verify command".into());
        }
        if self.ran_no_test() {
            add("unverified".into(), "the work is unverified, since no test ran".into());
        }
        let observations = self.verification.iter().flat_map(|seen| &seen.observations);
        for (seen, n) in observations.zip(1..) {
            if seen.by_driver && seen.mark == Mark::Failed {
                add(
                    format!("verify-{n}"),
                    format!("a step of --verify failed: {}", text::line(&seen.title, 200)),
                );
            }
        }
        for state in self.unfinished_tasks() {
            let task = &state.task;
            add(
                format!("task-{}", task.id),
                format!("task {} is open: {}", task.id, text::line(&task.title, 200)),
            );
        }
        for finding in self.review.open().filter(|finding| finding.severity > Severity::Minor) {
            let title = text::line(&finding.title, 200);
            add(
                finding.id.clone(),
                format!("the {} finding {} is open: {title}", finding.severity, finding.id),
            );
        }
        for finding in self.review.feedback.items.iter().filter(|item| item.is_dismissed_against_proof()) {
            let title = text::line(&finding.title, 200);
            add(
                finding.id.clone(),
                format!("the check of the dismissed finding {} fails: {title}", finding.id),
            );
        }
        for (criterion, judged) in self.unmet_criteria() {
            // An agent may dismiss the criterion's finding, but only a person can do without the criterion.
            let finding = self.review.finding_of(judged);
            let is_listed = finding.is_some_and(|item| item.is_open() && item.severity > Severity::Minor);
            if !is_listed && !finding.is_some_and(|item| self.is_waived(&item.id)) {
                let wording = text::line(&criterion.spec.text, 200);
                add(
                    criterion.id.clone(),
                    format!("a reviewer found that {} is not met: {wording}", criterion.id),
                );
            }
        }
        obstacles
    }

    /// Returns the error that refuses a merge, with the command that waives each obstacle.
    pub fn merge_refusal(&self) -> Option<Problem> {
        let obstacles = self.merge_obstacles();
        if obstacles.is_empty() {
            return None;
        }
        let mut message = String::from("the work is not merged:");
        for MergeObstacle { id, reason } in &obstacles {
            let waive = shell_words::join(["autopilot", "waive", id, "REASON", "--name", &self.name]);
            let reason = reason.trim_end_matches('.');
            message += &format!("\n{reason}. To merge all the same, run `{waive}`");
        }
        // Without a remote there is no pull request, so suggest holding the branch for a person to read.
        let action =
            if self.nearest_action() == Action::Merge { Action::Hold } else { self.nearest_action() };
        let hint =
            format!("to have a person read it first, run `autopilot --name {} --action {action}`", self.name);
        Some(Problem::new(Kind::NotDelivered, message).hint(hint))
    }
}
