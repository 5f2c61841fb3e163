//! The section about whether the tests would notice a bug in the change.

use super::page::Page;
use crate::model::text;
use crate::report::inert::{code, prose};
use crate::report::receipt::data::{Receipt, Survivor};

impl Receipt {
    pub(super) fn add_mutants(&self, page: &mut Page) {
        if self.tests.unchanged {
            page.paragraph("Source changed, and no test did.");
        }
        let Some(mutants) = &self.mutants else { return };
        let tried = text::count(mutants.tried, "mutant");
        let mut summary = format!(
            "The tests caught {} of {tried}. A mutant is a small bug put into a changed line.",
            mutants.caught
        );
        if !mutants.tried_earlier.is_empty() {
            let commits: Vec<&str> = mutants.tried_earlier.iter().map(|commit| commit.short()).collect();
            let commits = prose(&text::list(&commits, 5, ", "), 100);
            summary += &format!(" Some or all were tried at {commits}, and the branch has moved since.");
        }
        page.paragraph(&summary);
        page.list("The tests still passed with each of these:", &mutants.survivors, survivor_line);
    }
}

fn survivor_line(survivor: &Survivor) -> String {
    let place = code(&format!("{}:{}", survivor.file, survivor.line), 300);
    format!("{place}: {} became {}", code(&survivor.before, 100), code(&survivor.after, 100))
}
