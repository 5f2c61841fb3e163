//! The page that `check` prints. It is read in a terminal as well as in a job's summary, so it folds nothing away.

use super::page::Page;
use crate::model::branch::{Failure, GateStage, REMOVAL_TRAILER};
use crate::model::{Base, FEWER_TESTS, text};
use crate::report::inert::{block, code, command, prose};
use crate::report::receipt::check::{BranchRow, CheckAnswer};
use crate::report::receipt::data::Receipt;

/// How many items each list shows. `--json` has them all.
const MOST_ITEMS: usize = 30;

impl CheckAnswer {
    pub fn markdown(&self) -> String {
        let receipt = &self.receipt;
        let base = format!("{} ({})", code(&receipt.base.branch, 100), receipt.base.commit.short());
        let Some(branch) = &receipt.source_branch else {
            return format!(
                "**Nothing to judge:** the files here are the same as on {base}.\n\
                 Edit a file or switch to a branch, or judge the last commit with `autopilot check --base HEAD~1`.\n"
            );
        };
        let mut page = Page { text: String::new(), max_items: MOST_ITEMS, whole: "autopilot check --json" };
        let heading = format!(
            "**{}:** {}, compared with {base}.",
            self.verdict_words(branch),
            what_was_judged(branch, &receipt.base)
        );
        page.paragraph(&format!("{heading}\n- {}.", self.facts(branch).join(".\n- ")));
        if !self.failures.is_empty() {
            page.paragraph("### What failed");
        }
        for failure in &self.failures {
            add_failure(&mut page, failure);
        }
        receipt.add_findings(&mut page);
        if receipt.has_test_remarks() {
            page.paragraph("### Tests and flags");
            receipt.add_test_remarks(&mut page);
        }
        if receipt.mutants.is_some() {
            page.paragraph("### Mutants");
            receipt.add_mutants(&mut page);
        }
        receipt.add_linters(&mut page);
        page.list("### Waived", &receipt.waivers, |waiver| receipt.waiver_line(waiver));
        page.list("### Not verified", &receipt.caveats, |caveat| prose(caveat, 600));
        format!("{}\n", page.text.trim_end())
    }

    fn verdict_words(&self, branch: &BranchRow) -> &'static str {
        if !self.failures.is_empty() {
            "Failed"
        } else if self.receipt.serious_findings() > 0 {
            "Failed the review"
        } else if branch.verify.is_none() {
            "Passed, with no tests run"
        } else {
            "Passed"
        }
    }

    fn facts(&self, branch: &BranchRow) -> Vec<String> {
        let receipt = &self.receipt;
        let mut facts = Vec::new();
        if self.failures.is_empty() || !receipt.concerns.is_empty() {
            facts.push(receipt.concerns_line());
        }
        facts.push(receipt.tests_line());
        if receipt.tests.unchanged && receipt.mutants.is_none() {
            facts.push("Source changed, and no test did".into());
        }
        let refusing = self.failures.iter().filter(|failure| failure.stage == GateStage::Lint).count();
        match receipt.linters_line() {
            Some(line) if refusing > 0 => facts.push(format!("{line}; {refusing} failed")),
            None if refusing > 0 => facts.push(format!("Linters: {refusing} failed")),
            line => facts.extend(line),
        }
        if let Some(mutants) = &receipt.mutants {
            facts.push(format!("Mutants: {} of {} caught", mutants.caught, mutants.tried));
        }
        if receipt.review_cycles > 0 {
            facts.push(review_line(receipt));
        }
        let mut change = prose(&receipt.change, 200);
        if !branch.uncommitted.is_empty() {
            let paths: Vec<String> = branch.uncommitted.iter().map(|path| code(path, 100)).collect();
            change += &format!("; not committed: {}", text::list(&paths, 5, ", "));
        }
        facts.push(change);
        facts
    }
}

fn what_was_judged(branch: &BranchRow, base: &Base) -> String {
    if branch.tip == base.commit {
        return "the uncommitted edits".into();
    }
    let commit = match &branch.name {
        Some(name) => format!("{} ({})", code(name, 100), branch.tip.short()),
        None => format!("the commit {}", branch.tip.short()),
    };
    if branch.uncommitted.is_empty() { commit } else { format!("{commit} with its uncommitted edits") }
}

fn review_line(receipt: &Receipt) -> String {
    let open = receipt.findings.iter().filter(|finding| finding.is_open()).count();
    let findings = if open == 0 { "no findings".into() } else { text::count(open, "finding") };
    format!("Review: {findings} ({}, in {})", receipt.spend(), text::count(receipt.calls, "call"))
}

fn add_failure(page: &mut Page, failure: &Failure) {
    let stage = match failure.stage {
        GateStage::Rules | GateStage::Scripts => "Rule",
        GateStage::SetUp => "Set-up",
        GateStage::Lint => "Lint",
        GateStage::Tests => "Tests",
    };
    page.paragraph(&format!("**{stage}:** {}", prose(&failure.reason, 1200)));
    if !failure.output.trim().is_empty() {
        page.paragraph(&block(&failure.output, 4000));
    }
    let Some(id) = &failure.waive else { return };
    let flag = command(&shell_words::join(["--waive", id]));
    if id == FEWER_TESTS {
        page.paragraph(&format!(
            "If that is meant, put the line `{REMOVAL_TRAILER}: REASON` into a commit message, or add {flag}."
        ));
    } else {
        page.paragraph(&format!("If that is meant, add {flag}."));
    }
}
