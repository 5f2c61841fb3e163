//! The section about the tests: how they were compared, and what was tolerated, removed or flagged.

use super::page::Page;
use crate::model::Removal;
use crate::report::inert::{code, prose};
use crate::report::receipt::data::{Receipt, Tests};
use crate::report::receipt::results::ComparedBy;

impl Receipt {
    pub(super) fn add_tests(&self, page: &mut Page) {
        let tests = &self.tests;
        if tests.compared_by != ComparedBy::Nothing || !self.flags.is_empty() {
            page.paragraph("### Tests");
        }
        match tests.compared_by {
            ComparedBy::Nothing => {}
            ComparedBy::Names => page.paragraph("Each change was compared with the one before, test by test."),
            ComparedBy::Counts => {
                page.paragraph("Changes were compared by counts only, as the verify command does not name its tests.");
            }
            ComparedBy::ExitCode | ComparedBy::Other(_) => page.paragraph(
                "Changes were judged by the exit code only, as the verify command's output could not be read.",
            ),
        }
        if tests.baseline_shared {
            page.paragraph(
                "The baseline was shared by another run, which had the same base, commands and environment.",
            );
        }
        self.add_test_remarks(page);
    }

    pub(super) fn has_test_remarks(&self) -> bool {
        let Tests { flaky, removed, pass_on_base, .. } = &self.tests;
        let lists = [self.tolerated(), flaky, &self.flags, pass_on_base];
        !removed.is_empty() || lists.iter().any(|list| !list.is_empty())
    }

    fn tolerated(&self) -> &[String] {
        match (&self.gate, &self.source_branch) {
            (Some(gate), _) => &gate.tolerated,
            (None, Some(branch)) => &branch.tolerated,
            (None, None) => &[],
        }
    }

    /// Lists what was tolerated, removed or flagged.
    pub(super) fn add_test_remarks(&self, page: &mut Page) {
        let tests = &self.tests;
        // A flag on a person's branch gets no call of its own.
        let (removed, flagged) = match self.source_branch {
            Some(_) => ("Removed or skipped, with the author's reason:", "Flagged:"),
            None => {
                ("Removed or skipped, with the agent's reason:", "Flagged, and let through by a reviewer:")
            }
        };
        let test_name = |name: &String| code(name, 300);
        page.list("Tolerated, as they failed at the base too:", self.tolerated(), test_name);
        page.list("Flaky, as they failed and then passed on the same tree:", &tests.flaky, test_name);
        page.list(removed, &tests.removed, removal_line);
        page.list(flagged, &self.flags, |flag| format!("Flag: {}", prose(flag, 700)));
        if let Some(left_out) = &tests.flags_left_out {
            page.paragraph(&format!("{}.", prose(left_out, 700)));
        }
        page.list(
            "New, but passing on the base's source too, so they prove nothing about this change:",
            &tests.pass_on_base,
            test_name,
        );
    }
}

fn removal_line(removal: &Removal) -> String {
    let names: Vec<String> = removal.tests.iter().take(20).map(|test| code(test, 150)).collect();
    let mut line = names.join(", ");
    if removal.tests.len() > names.len() {
        line += &format!(" and {} more", removal.tests.len() - names.len());
    }
    let reason = prose(&removal.reason, 500);
    if !reason.is_empty() {
        line += &format!(" “{reason}”");
    }
    line.trim_start().into()
}
