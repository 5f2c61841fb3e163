//! The receipt for people: the pull request's body, and `HANDOVER.md`.

use super::{CriterionRow, Receipt, TaskRow};
use crate::model::{Finding, Inspection, Mark, ReviewPath, Spend, Status, text};
use crate::report::inert::{block, code, prose};

/// GitHub takes 65,536 characters.
const LIMIT: usize = 60_000;

struct Page {
    text: String,
    /// How many items a list shows.
    most: usize,
}

impl Page {
    fn paragraph(&mut self, text: &str) {
        self.text.extend([text, "\n\n"]);
    }

    fn list<T>(&mut self, heading: &str, items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) {
        let mut items = items.into_iter();
        let mut lines: Vec<String> =
            items.by_ref().take(self.most).map(|item| format!("- {}", line(item))).collect();
        lines.extend(
            Some(items.count())
                .filter(|more| *more > 0)
                .map(|more| format!("- and {more} more, in `autopilot audit --json`")),
        );
        if !lines.is_empty() {
            self.paragraph(heading);
            self.paragraph(&lines.join("\n"));
        }
    }
}

impl Receipt {
    /// Lists are shortened until it fits.
    pub fn markdown(&self) -> String {
        let mut pages = [200, 50, 15, 4, 1].into_iter().map(|most| self.page(most));
        pages.find(|page| page.len() <= LIMIT).unwrap_or_else(|| self.opening())
    }

    /// The lines from which a reviewer learns whether to worry.
    pub fn opening(&self) -> String {
        let commit = text::short(&self.commit);
        let verdict = match (&self.stop, &self.gate) {
            (Some(stop), _) => {
                let reason =
                    stop.reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default();
                format!("**Not delivered** ({}): {}", stop.outcome, prose(reason, 400))
            }
            (None, None) => "**Not delivered:** the final gate has not passed on this commit.".into(),
            (None, Some(gate)) if gate.verify.is_none() => {
                format!("**Unverified:** no verify command ran on {commit}.")
            }
            (None, Some(gate)) => {
                let place = if gate.fresh_checkout { "a fresh checkout" } else { "the run's worktree" };
                format!("**The final gate passed** on {commit}, in {place}.")
            }
        };
        let concerns: Vec<String> = self.concerns.iter().map(|concern| prose(concern, 600)).collect();
        let look = if concerns.is_empty() {
            "Nothing was tolerated, flagged or waived.".into()
        } else {
            format!("**Look at:** {}.", concerns.join("; "))
        };
        let tests = match (self.tests.before, self.tests.after) {
            (Some(before), Some(after)) => format!("Tests: {after} (before: {before})."),
            (None, Some(after)) => format!("Tests: {after}."),
            _ if self.tests.compared_by.is_empty() => "Tests: none were run.".into(),
            _ => "Tests: only the exit code could be read.".into(),
        };
        let count =
            |wanted: &[Status]| self.findings.iter().filter(|item| wanted.contains(&item.status)).count();
        let (fixed, dismissed, open) = (
            count(&[Status::Fixed]),
            count(&[Status::Wontfix, Status::DroppedByAdversary]),
            count(&[Status::Open]),
        );
        let cycle = if self.review_mode == Some(ReviewPath::Inline) { "inline cycle" } else { "cycle" };
        let review = match (self.review_cycles, self.findings.len()) {
            (0, _) => "Review: none is recorded.".into(),
            (cycles, 0) => format!("Review: {}, no findings.", text::count(cycles, cycle)),
            (cycles, _) => format!(
                "Review: {}; {fixed} fixed, {dismissed} dismissed, {open} open.",
                text::count(cycles, cycle)
            ),
        };
        format!("{verdict}\n- {look}\n- {tests}\n- {review}\n- {}.\n", prose(&self.change, 200))
    }

    fn page(&self, most: usize) -> String {
        let mut page = Page { text: self.opening() + "\n", most };
        if let Some(stop) = &self.stop {
            page.paragraph("## Why, and what to do next");
            stop.reason.iter().for_each(|reason| page.paragraph(&block(reason, 4000)));
            stop.hint.iter().for_each(|hint| page.paragraph(&format!("Next: {}.", prose(hint, 600))));
            self.resume
                .iter()
                .for_each(|command| page.paragraph(&format!("Resume it with {}.", code(command, 200))));
        }
        page.paragraph("## What was built");
        if self.by_number {
            page.paragraph("The ticket is private, so tasks, criteria and findings are given by number. `autopilot handover` shows them in full to whoever made the run.");
        }
        let is_plain_link = |url: &&String| {
            url.starts_with("https://linear.app/")
                && url.chars().all(|c| c.is_ascii_alphanumeric() || "/:.-_%".contains(c))
        };
        let link = self
            .ticket_url
            .as_ref()
            .filter(is_plain_link)
            .map(|url| format!(" ([ticket]({}))", text::head(url, 500)));
        page.list(
            &format!("For “{}”{}:", prose(&self.title, 200), link.unwrap_or_default()),
            &self.tasks,
            task,
        );
        if let Some(goal) = &self.goal {
            let held = if goal.confirmed { "That held in a fresh checkout" } else { "That is not shown yet" };
            let (title, predicate) = (prose(&self.title, 200), prose(&goal.spec.predicate(), 1000));
            page.paragraph(&format!(
                "For the goal “{title}”, done when {predicate}. {held}: {}.",
                prose(&goal.standing, 300)
            ));
        }
        self.how_to_try(&mut page);
        page.list("## Criteria", &self.criteria, criterion);
        self.test_details(&mut page);
        inspection(&mut page, "## In a browser", self.visual.as_ref());
        inspection(&mut page, "## Test plan", self.verification.as_ref());
        page.list("## Waived by a person", &self.waivers, |waiver| {
            if self.by_number {
                return code(&waiver.id, 200);
            }
            format!(
                "{} ({}): {}",
                code(&waiver.id, 200),
                prose(&waiver.subject, 200),
                prose(&waiver.reason, 600)
            )
        });
        page.list("## Not verified", &self.caveats, |caveat| prose(caveat, 600));
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings.sort_by_key(|item| {
            (
                !item.withholds() && !item.is_dismissed_critical(),
                item.status,
                std::cmp::Reverse(item.severity),
            )
        });
        page.list("## Findings", findings, finding);
        let spend = Spend {
            known_usd: self.cost_usd,
            unknown_calls: self.calls_of_unknown_cost,
            estimated_calls: self.calls_of_estimated_cost,
            calls: self.calls,
        };
        let (calls, attempts) = (text::count(self.calls, "call"), text::count(self.attempts, "attempt"));
        page.paragraph(&format!(
            "## Cost\n\n{spend}, in {calls}. {attempts}, of which {} did not pass.",
            self.rejected_attempts
        ));
        page.text
            + &format!(
                "autopilot {} computed this from its ledger, for the tree {}.\n",
                prose(&self.autopilot, 40),
                code(text::short(&self.tree), 40)
            )
    }

    fn how_to_try(&self, page: &mut Page) {
        let Some(gate) = &self.gate else { return };
        // The branch may be unpushed, deleted after its merge, or checked out in the run's worktree.
        let commit = text::head(self.merged_as.as_ref().unwrap_or(&self.commit), 12);
        let switch = format!("git fetch\ngit switch --detach {}", shell_words::quote(commit));
        let commands = [&Some(switch), &gate.setup, &gate.verify, &gate.demo];
        page.paragraph("## How to try it");
        page.paragraph(&block(&commands.into_iter().flatten().cloned().collect::<Vec<_>>().join("\n"), 3000));
        if !gate.final_checks().commands().is_empty() {
            page.paragraph("`autopilot audit --rerun` repeats the checks in a fresh checkout.");
        }
    }

    fn test_details(&self, page: &mut Page) {
        let (tests, name) = (&self.tests, |name: &String| code(name, 300));
        if !tests.compared_by.is_empty() || !self.flags.is_empty() {
            page.paragraph("## Tests");
        }
        match tests.compared_by.as_str() {
            "" => {}
            "names" => page.paragraph("Each change was compared with the one before, test by test."),
            "counts" => page.paragraph("Changes were compared by counts only, as the verify command does not name its tests."),
            _ => page.paragraph("Changes were judged by the exit code only, as the verify command's output could not be read."),
        }
        page.list(
            "Tolerated, as they failed at the base too:",
            self.gate.iter().flat_map(|gate| &gate.tolerated),
            name,
        );
        page.list("Flaky, as they failed and then passed on the same tree:", &tests.flaky, name);
        page.list("Removed or skipped, with the agent's reason:", &tests.removed, |removal| {
            let names: Vec<String> = removal.tests.iter().take(20).map(|test| code(test, 150)).collect();
            let more = Some(removal.tests.len() - names.len())
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            let reason = prose(&removal.reason, 500);
            let reason = if reason.is_empty() { reason } else { format!(" “{reason}”") };
            format!("{}{}{reason}", names.join(", "), more.unwrap_or_default()).trim_start().into()
        });
        page.list("Flagged, and let through by a reviewer:", &self.flags, |flag| {
            format!("Flag: {}", prose(flag, 700))
        });
        page.list(
            "New, but passing on the base's source too, so they prove nothing about this change:",
            &tests.pass_on_base,
            name,
        );
    }
}

fn inspection(page: &mut Page, heading: &str, seen: Option<&Inspection>) {
    let Some(seen) = seen else { return };
    page.paragraph(heading);
    let summary = format!("Result: {}. {}", prose(&seen.summary(), 800), prose(&seen.setting, 600));
    if seen.observations.is_empty() {
        return page.paragraph(summary.trim_end());
    }
    page.list(summary.trim_end(), &seen.observations, |it| {
        let command =
            it.command.as_ref().map(|command| format!(" {}", code(command, 300))).unwrap_or_default();
        let why =
            if it.mark == Mark::Passed { String::new() } else { format!(" {}", prose(&it.detail, 400)) };
        format!("{} ({}){command}: {}.{why}", prose(&it.title, 300), it.probe, it.verdict())
    });
}

fn task(task: &TaskRow) -> String {
    let fate = match (task.status.as_str(), &task.commit) {
        ("done", Some(commit)) => text::short(commit).into(),
        ("unchanged", _) => "the worker found nothing to change".into(),
        ("optional", _) => "optional, left to you".into(),
        (status, _) => prose(status, 40),
    };
    let attempts = if task.attempts > 1 { format!(", {} attempts", task.attempts) } else { String::new() };
    let note = if task.note.is_empty() {
        String::new()
    } else if task.attempts == 0 {
        format!(". {}", prose(&task.note, 600))
    } else {
        format!(". The worker says: “{}”", prose(&task.note, 600))
    };
    format!("Task {}{} ({fate}{attempts}){note}", prose(&task.id, 40), after_colon(&task.title, 200))
}

/// A receipt that goes by number has no words here.
fn after_colon(words: &str, width: usize) -> String {
    if words.is_empty() { String::new() } else { format!(": {}", prose(words, width)) }
}

fn criterion(criterion: &CriterionRow) -> String {
    let unnamed = criterion
        .commands
        .iter()
        .filter(|command| !criterion.text.contains(command.as_str()) || criterion.text.len() > 400);
    let commands: String = unnamed.take(5).map(|command| format!(" {}", code(command, 400))).collect();
    let not_run: String =
        criterion.not_run.iter().take(5).map(|why| format!(" ({})", prose(why, 400))).collect();
    format!(
        "{}, **{}**{}{commands}{not_run}",
        prose(&criterion.id, 20),
        prose(&criterion.result, 60),
        after_colon(&criterion.text, 400)
    )
}

fn finding(item: &Finding) -> String {
    let fate = match (item.status, &item.resolution_sha) {
        (Status::Fixed, Some(commit)) => format!("fixed in {}", prose(text::short(commit), 20)),
        (Status::Fixed, None) => "fixed".into(),
        (Status::Open, _) => "**open**".into(),
        (Status::Wontfix, _) => "declined".into(),
        (Status::DroppedByAdversary, _) => "dropped by the adversary".into(),
    };
    let lowered = item.raised_as.map(|severity| format!(" (raised as {severity})")).unwrap_or_default();
    let detail = Some(&item.detail)
        .filter(|detail| !detail.is_empty() && (item.is_open() || item.is_dismissed_critical()))
        .map(|detail| format!(" — {}", prose(detail, 500)));
    let note = item
        .resolution_note
        .as_ref()
        .filter(|_| item.status != Status::Fixed)
        .map(|note| format!(" — “{}”", prose(note, 400)));
    let (detail, note) = (detail.unwrap_or_default(), note.unwrap_or_default());
    format!(
        "{} {}{lowered}, {fate}{}{detail}{note}",
        code(&item.id, 20),
        item.severity,
        after_colon(&item.title, 200)
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Counts, Removal, Severity, Waiver};
    use crate::report::receipt::{Gate, Tests};

    fn receipt(findings: usize) -> Receipt {
        let finding = Finding {
            id: "c1-r-001".into(),
            severity: Severity::Critical,
            status: Status::Wontfix,
            title: "Closes #4 <b>".into(),
            detail: "@ann ".repeat(3 + findings),
            resolution_note: Some("not so".into()),
            ..Finding::default()
        };
        let names = |name: &str| vec![name.to_owned()];
        Receipt {
            title: "Tell @all".into(),
            commit: "c".repeat(40),
            tree: "e".repeat(40),
            branch: "feature/x".into(),
            change: "1 file changed, +2 −0".into(),
            gate: Some(Gate {
                fresh_checkout: true,
                verify: Some("make test".into()),
                tolerated: names("test_old"),
                ..Gate::default()
            }),
            concerns: names("1 critical finding dismissed"),
            tasks: vec![TaskRow {
                id: "1".into(),
                title: "Fix #1".into(),
                status: "unchanged".into(),
                ..TaskRow::default()
            }],
            criteria: vec![CriterionRow {
                id: "AC1".into(),
                text: "`make lint` passes".into(),
                commands: names("make lint"),
                result: "passed".into(),
                ..CriterionRow::default()
            }],
            tests: Tests {
                compared_by: "names".into(),
                after: Some(Counts { passed: 3, failed: 1, skipped: 0 }),
                flaky: names("test_net"),
                removed: vec![Removal {
                    reason: "mul is gone".into(),
                    tests: names("test_mul"),
                    count: Some(1),
                }],
                ..Tests::default()
            },
            waivers: vec![Waiver {
                id: "locked:check.sh".into(),
                subject: "a rule".into(),
                place: None,
                reason: "asked for".into(),
            }],
            review_cycles: 1,
            findings: vec![finding; findings],
            ..Receipt::default()
        }
    }

    #[test]
    fn every_part_is_shown_and_inert() {
        insta::assert_snapshot!(receipt(1).markdown());
    }

    #[test]
    fn a_huge_receipt_fits_and_keeps_its_end() {
        let page = receipt(500).markdown();
        assert!(page.len() <= LIMIT && page.contains("more, in") && page.contains("## Cost"));
    }
}
