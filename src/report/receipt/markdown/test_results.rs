//! The section about the tests: how they were compared, and what was tolerated, removed or flagged.

use super::page::Page;
use crate::model::Removal;
use crate::report::inert::{code, prose};
use crate::report::receipt::data::Receipt;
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
        let test_name = |name: &String| code(name, 300);
        let tolerated = self.gate.iter().flat_map(|gate| &gate.tolerated);
        page.list("Tolerated, as they failed at the base too:", tolerated, test_name);
        page.list("Flaky, as they failed and then passed on the same tree:", &tests.flaky, test_name);
        page.list("Removed or skipped, with the agent's reason:", &tests.removed, removal_line);
        page.list("Flagged, and let through by a reviewer:", &self.flags, |flag| {
            format!("Flag: {}", prose(flag, 700))
        });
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
