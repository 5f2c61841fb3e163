//! What the linters, type checkers and format checks showed in the final gate.

use super::page::Page;
use crate::model::lint::{LintOutcome, LintResult};
use crate::model::text;
use crate::report::inert::command;
use crate::report::receipt::data::Receipt;

impl Receipt {
    fn lint_results(&self) -> &[LintResult] {
        match (&self.gate, &self.source_branch) {
            (Some(gate), _) => &gate.lint,
            (None, Some(branch)) => &branch.lint,
            (None, None) => &[],
        }
    }

    /// Whether a lint command fails, and was let through.
    pub(super) fn tolerates_lint(&self) -> bool {
        self.lint_results().iter().any(|result| result.outcome != LintOutcome::Passed)
    }

    /// Returns the line for the opening, if there are lint commands.
    pub(super) fn linters_line(&self) -> Option<String> {
        summary(self.lint_results())
    }

    pub(super) fn add_linters(&self, page: &mut Page) {
        let line = |result: &LintResult| format!("{}: {}.", command(&result.command), result.in_words());
        page.list("### Linters", self.lint_results(), line);
    }
}

fn summary(results: &[LintResult]) -> Option<String> {
    if results.is_empty() {
        return None;
    }
    let with = |outcome| results.iter().filter(move |result| result.outcome == outcome);
    let tolerated = results.iter().map(|result| result.tolerated).fold(0, usize::saturating_add);
    let is_partly_compared = |result: &&LintResult| result.incomplete || result.uncompared > 0;
    let counts = [
        (with(LintOutcome::Passed).count(), "passed".to_owned()),
        (
            with(LintOutcome::Compared).count(),
            format!("with nothing new ({} tolerated)", text::count(tolerated, "old diagnostic")),
        ),
        (results.iter().filter(is_partly_compared).count(), "perhaps compared only in part".into()),
        (with(LintOutcome::NotCompared).count(), "failing at the base too, and not compared".into()),
        (with(LintOutcome::CouldNotRun).count(), "could not run".into()),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{count} {words}"))
        .collect();
    Some(format!("Linters: {}", parts.join("; ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::recorded::RecordedGate;

    fn receipt(lint: Vec<LintResult>) -> Receipt {
        Receipt { gate: Some(RecordedGate { lint, ..RecordedGate::default() }), ..Receipt::default() }
    }

    fn result(command: &str, outcome: LintOutcome) -> LintResult {
        LintResult { command: command.into(), outcome, ..LintResult::default() }
    }

    #[test]
    fn linters_that_pass_leave_nothing_tolerated() {
        let opening = receipt(vec![result("tsc", LintOutcome::Passed)]).opening();
        assert!(opening.contains("- Nothing was tolerated,") && opening.contains("- Linters: 1 passed.\n"));
        assert!(!receipt(Vec::new()).markdown().contains("Linters"));
    }

    #[test]
    fn what_was_let_through_is_named_and_is_no_concern() {
        let page = receipt(vec![
            LintResult {
                tolerated: 3,
                uncompared: 1,
                incomplete: true,
                ..result("make lint", LintOutcome::Compared)
            },
            result("mypy .", LintOutcome::CouldNotRun),
            result("./style", LintOutcome::NotCompared),
        ])
        .markdown();
        for words in [
            "- Nothing was flagged or waived.",
            "- Linters: 1 with nothing new (3 old diagnostics tolerated); 1 perhaps compared only in part; 1 failing at",
            "- `make lint`: 3 old diagnostics tolerated; 1 diagnostic on unchanged lines not compared",
            "leave new ones unreported.",
            "- `mypy .`: could not run",
            "- `./style`: fails at the base too, and was not compared",
        ] {
            assert!(page.contains(words), "{words} in {page}");
        }
    }
}
