//! Writes a receipt for people, as the pull request's body and as `HANDOVER.md`.

use std::cmp::Reverse;

use super::data::{CriterionRow, QuestionRow, Receipt, TaskRow};
use super::results::{ComparedBy, CriterionResult, ReviewerVerdict, TaskResult};
use super::summary::{BULLET, PARAGRAPH_WIDTH};
use crate::model::{
    Finding, Inspection, Mark, Observation, Removal, ReviewPath, Spend, Status, Waiver, text,
};
use crate::report::counts::FindingCounts;
use crate::report::inert::{block, code, command, prose};

/// The most bytes of a page that no forge limits.
const LIMIT: usize = 60_000;

struct Page {
    text: String,
    /// How many items each list shows.
    max_items: usize,
}

impl Page {
    fn paragraph(&mut self, text: &str) {
        self.text.extend([text, "\n\n"]);
    }

    /// Adds a list under its heading. An empty list adds nothing.
    fn list<T>(&mut self, heading: &str, items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) {
        let mut items = items.into_iter();
        let mut lines: Vec<String> =
            items.by_ref().take(self.max_items).map(|item| format!("- {}", line(item))).collect();
        let left_out = items.count();
        if left_out > 0 {
            lines.push(format!("- and {left_out} more, in `autopilot audit --json`"));
        }
        if !lines.is_empty() {
            self.paragraph(heading);
            self.paragraph(&lines.join("\n"));
        }
    }
}

impl Receipt {
    /// Returns the whole page. Its lists are shortened if it would be too long to read.
    pub fn markdown(&self) -> String {
        self.pages().find(|page| page.len() <= LIMIT).unwrap_or_default()
    }

    /// Returns ever shorter forms of the page. The last form is only the verdict.
    pub fn pages(&self) -> impl Iterator<Item = String> {
        let with_details = [200, 50, 15, 4, 1].into_iter().map(|max_items| self.page(max_items));
        let shortened =
            "\nThere is no room for more here. `autopilot audit --json` gives the whole receipt.\n";
        let short_forms = [
            format!("{}{}{shortened}", self.introduction(), self.opening()),
            self.opening() + shortened,
            self.verdict_line() + "\n",
        ];
        with_details.chain(short_forms)
    }

    /// Returns the page with the criteria as 0.1.0 worded them, which had no verdicts of reviewers.
    pub fn markdown_without_verdicts(&self) -> String {
        let criteria = self.criteria.iter().map(|row| CriterionRow { review: None, ..row.clone() }).collect();
        Self { criteria, ..self.clone() }.markdown()
    }

    /// Returns the paragraphs that say what changed and why.
    fn introduction(&self) -> String {
        let mut paragraphs: Vec<String> = Vec::new();
        for paragraph in &self.summary {
            match (paragraph.strip_prefix(BULLET), paragraphs.last_mut()) {
                (Some(item), Some(list)) if list.starts_with(BULLET) => {
                    *list += &format!("\n{BULLET}{}", prose(item, PARAGRAPH_WIDTH));
                }
                (Some(item), _) => paragraphs.push(format!("{BULLET}{}", prose(item, PARAGRAPH_WIDTH))),
                (None, _) => paragraphs.push(prose(paragraph, PARAGRAPH_WIDTH)),
            }
        }
        if paragraphs.is_empty() {
            paragraphs = self.title_and_tasks();
        }
        if let Some(goal) = &self.goal {
            let title = prose(&self.title, 200);
            let predicate = prose(&goal.spec.predicate(), 1000);
            let proof =
                if goal.confirmed { "That held in a fresh checkout" } else { "That is not shown yet" };
            let standing = prose(&goal.standing, 300);
            if self.summary == std::slice::from_ref(&self.title) {
                paragraphs.clear();
            }
            paragraphs.push(format!("For the goal “{title}”, done when {predicate}. {proof}: {standing}."));
        }
        if self.by_number {
            paragraphs.push(
                "The ticket is private, so tasks, criteria and findings are given by number. \
                 `autopilot handover` shows them in full to whoever made the run."
                    .into(),
            );
        }
        paragraphs.iter().map(|paragraph| format!("{paragraph}\n\n")).collect()
    }

    /// Says what changed where no summary does: by the title, and by the titles of the finished tasks.
    fn title_and_tasks(&self) -> Vec<String> {
        const MOST_TASKS: usize = 8;
        let is_news = |task: &&TaskRow| {
            task.status == TaskResult::Done && !task.title.is_empty() && task.title != self.title
        };
        let done: Vec<&TaskRow> = self.tasks.iter().filter(is_news).collect();
        let mut items: Vec<String> =
            done.iter().take(MOST_TASKS).map(|task| format!("{BULLET}{}", prose(&task.title, 200))).collect();
        if done.len() > MOST_TASKS {
            items.push(format!("{BULLET}and {} more", done.len() - MOST_TASKS));
        }
        let title = match &self.ticket {
            Some(ticket) if self.by_number => prose(&format!("{ticket}: {}", self.title), 250),
            // Work without a title of its own has the run's name, which says nothing.
            _ if self.title == self.name && !items.is_empty() => "This change has these parts:".into(),
            _ => prose(&self.title, 200),
        };
        [title, items.join("\n")].into_iter().filter(|paragraph| !paragraph.is_empty()).collect()
    }

    /// Returns the verdict with the main facts, from which a reviewer learns whether to worry.
    pub fn opening(&self) -> String {
        let facts = [self.concerns_line(), self.tests_line(), self.review_line(), prose(&self.change, 200)];
        format!("{}\n{}", self.verdict_line(), facts.map(|fact| format!("- {fact}.\n")).concat())
    }

    fn verdict_line(&self) -> String {
        let commit = self.commit.short();
        match (&self.stop, &self.gate) {
            (Some(stop), _) => {
                let reason = stop.reason.as_deref().and_then(|reason| reason.lines().next());
                format!("**Not delivered** ({}): {}", stop.outcome, prose(reason.unwrap_or_default(), 400))
            }
            (None, None) => "**Not delivered:** the final gate has not passed on this commit.".into(),
            (None, Some(gate)) if gate.verify.is_none() => {
                format!("**Unverified:** no verify command ran on {commit}.")
            }
            (None, Some(gate)) => {
                let place = if gate.fresh_checkout { "a fresh checkout" } else { "the run's worktree" };
                format!("**The final gate passed** on {commit}, in {place}.")
            }
        }
    }

    fn concerns_line(&self) -> String {
        if self.concerns.is_empty() {
            return "Nothing was tolerated, flagged or waived".into();
        }
        let concerns: Vec<String> = self.concerns.iter().map(|concern| prose(concern, 600)).collect();
        format!("**Look at:** {}", concerns.join("; "))
    }

    fn tests_line(&self) -> String {
        match (self.tests.before, self.tests.after) {
            (Some(before), Some(after)) => format!("Tests: {after} (before: {before})"),
            (None, Some(after)) => format!("Tests: {after}"),
            _ if self.tests.compared_by == ComparedBy::Nothing => "Tests: none were run".into(),
            _ => "Tests: only the exit code could be read".into(),
        }
    }

    fn review_line(&self) -> String {
        if self.review_cycles == 0 {
            return "Review: none is recorded".into();
        }
        let noun = if self.review_mode == Some(ReviewPath::Inline) { "inline cycle" } else { "cycle" };
        let cycles = text::count(self.review_cycles, noun);
        if self.findings.is_empty() {
            format!("Review: {cycles}, no findings")
        } else {
            format!("Review: {cycles}; {}", FindingCounts::of(&self.findings))
        }
    }

    fn page(&self, max_items: usize) -> String {
        let mut page = Page { text: String::new(), max_items };
        // Whoever reads about a run that has stopped needs the reason first.
        if self.stop.is_some() {
            page.paragraph(self.opening().trim_end());
            self.add_stop(&mut page);
            page.paragraph("### What the work is");
            page.text += &self.introduction();
        } else {
            page.text += &self.introduction();
            page.paragraph(self.opening().trim_end());
        }
        let requests = self.change_requests.iter().map(|request| change_request_line(request));
        page.list(
            "### Questions and answers",
            requests.chain(self.questions.iter().map(question_line)),
            |line| line,
        );
        page.list("### Criteria", &self.criteria, |criterion| self.criterion_line(criterion));
        page.paragraph("<details>\n<summary>Tasks, how to try it, tests, findings and cost</summary>");
        self.add_what_was_built(&mut page);
        self.add_how_to_try(&mut page);
        self.add_tests(&mut page);
        add_inspection(&mut page, "### In a browser", self.visual.as_ref());
        add_inspection(&mut page, "### Test plan", self.verification.as_ref());
        page.list("### Waived by a person", &self.waivers, |waiver| self.waiver_line(waiver));
        page.list("### Not verified", &self.caveats, |caveat| prose(caveat, 600));
        self.add_findings(&mut page);
        self.add_cost(&mut page);
        page.paragraph("</details>");
        let version = prose(&self.autopilot, 40);
        let tree = code(self.tree.short(), 40);
        page.text + &format!("autopilot {version} computed this from its ledger, for the tree {tree}.\n")
    }

    fn add_stop(&self, page: &mut Page) {
        let Some(stop) = &self.stop else { return };
        page.paragraph("### Why, and what to do next");
        if let Some(reason) = &stop.reason {
            page.paragraph(&block(reason, 4000));
        }
        if let Some(hint) = &stop.hint {
            page.paragraph(&format!("Next: {}.", prose(hint, 600)));
        }
        if let Some(resume) = &self.resume {
            page.paragraph(&format!("Resume it with {}.", command(resume)));
        }
    }

    fn add_what_was_built(&self, page: &mut Page) {
        if self.tasks.is_empty() {
            return;
        }
        page.paragraph("### What was built");
        let title = prose(&self.title, 200);
        let link = match &self.ticket_url {
            Some(url) if is_safe_linear_url(url) => format!(" ([ticket]({}))", text::head(url, 500)),
            _ => String::new(),
        };
        page.list(&format!("For “{title}”{link}:"), &self.tasks, task_line);
    }

    fn add_how_to_try(&self, page: &mut Page) {
        let Some(gate) = &self.gate else { return };
        // The commit is named instead of the branch, because the branch may be unpushed, deleted after its
        // merge, or checked out in the run's worktree.
        let commit = self.merged_as.as_ref().unwrap_or(&self.commit).as_str();
        // A plain fetch brings only branches, and so misses the commit of a pull request from a fork.
        let mut commands = vec![
            shell_words::join(["git", "fetch", "origin", text::head(commit, 64)]),
            shell_words::join(["git", "switch", "--detach", text::head(commit, 12)]),
        ];
        commands.extend([&gate.setup, &gate.verify, &gate.demo].into_iter().flatten().cloned());
        page.paragraph("### How to try it");
        page.paragraph(&block(&commands.join("\n"), 16_000));
        if !gate.final_checks().commands().is_empty() {
            page.paragraph("`autopilot audit --rerun` repeats the checks in a fresh checkout.");
        }
    }

    fn add_tests(&self, page: &mut Page) {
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

    fn criterion_line(&self, criterion: &CriterionRow) -> String {
        let id = prose(&criterion.id, 20);
        let wording = after_colon(&criterion.text, 600);
        let mut line = format!("{id}, {}{wording}", self.criterion_result(criterion));
        for check in criterion.commands.iter().take(5) {
            // A plan may write a command after a shell's prompt.
            let is_in_wording =
                [command(check), command(&format!("$ {check}"))].iter().any(|span| wording.contains(span));
            if !is_in_wording {
                line += &format!(" {}", command(check));
            }
        }
        for why in criterion.not_run.iter().take(5) {
            line += &format!(" ({})", prose(why, why.len()));
        }
        if let Some(review) = &criterion.review
            && !review.reason.is_empty()
        {
            line += &format!("\n  - “{}”", prose(&review.reason, 500));
        }
        line
    }

    /// Says what the criterion's commands showed, and what a reviewer says of the rest.
    fn criterion_result(&self, criterion: &CriterionRow) -> String {
        let by_command = prose(&criterion.result.to_string(), 60);
        let Some(review) = &criterion.review else { return format!("**{by_command}**") };
        let verdict = prose(&review.verdict.to_string(), 40);
        let by_reviewer = match &review.commit {
            _ if review.verdict == ReviewerVerdict::NotJudged => format!("**{verdict}**"),
            Some(commit) if *commit != self.commit => {
                format!("**{verdict}** at {}, says the reviewer", prose(commit.short(), 20))
            }
            _ => format!("**{verdict}**, says the reviewer"),
        };
        match criterion.result {
            CriterionResult::NoCommand if review.verdict == ReviewerVerdict::NotJudged => {
                format!("{by_reviewer}, and {by_command}")
            }
            CriterionResult::NoCommand => by_reviewer,
            CriterionResult::PartlyChecked => format!("**exited 0**; the rest is {by_reviewer}"),
            _ => format!("**{by_command}**; {by_reviewer}"),
        }
    }

    fn waiver_line(&self, waiver: &Waiver) -> String {
        let id = code(&waiver.id, 200);
        if self.by_number {
            return id;
        }
        format!("{id} ({}): {}", prose(&waiver.subject, 200), prose(&waiver.reason, 600))
    }

    fn add_findings(&self, page: &mut Page) {
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        // The findings that need a look come first, so that a shortened list still has them.
        findings.sort_by_key(|finding| {
            let needs_a_look = finding.withholds() || finding.is_dismissed_critical();
            (Reverse(needs_a_look), finding.status, Reverse(finding.severity))
        });
        page.list("### Findings", findings, finding_line);
    }

    fn add_cost(&self, page: &mut Page) {
        let spend = Spend {
            known_usd: self.cost_usd,
            unknown_calls: self.calls_of_unknown_cost,
            estimated_calls: self.calls_of_estimated_cost,
            calls: self.calls,
        };
        let calls = text::count(self.calls, "call");
        let attempts = text::count(self.attempts, "attempt");
        let rejected = self.rejected_attempts;
        page.paragraph("### Cost");
        page.paragraph(&format!("{spend}, in {calls}. {attempts}, of which {rejected} did not pass."));
    }
}

/// Whether the URL leads to Linear, and has no character that could end a Markdown link.
fn is_safe_linear_url(url: &str) -> bool {
    url.starts_with("https://linear.app/")
        && url.chars().all(|c| c.is_ascii_alphanumeric() || "/:.-_%".contains(c))
}

fn add_inspection(page: &mut Page, heading: &str, inspection: Option<&Inspection>) {
    let Some(inspection) = inspection else { return };
    page.paragraph(heading);
    let summary =
        format!("Result: {}. {}", prose(&inspection.summary(), 800), prose(&inspection.setting, 600));
    if inspection.observations.is_empty() {
        page.paragraph(summary.trim_end());
    } else {
        page.list(summary.trim_end(), &inspection.observations, observation_line);
    }
}

fn observation_line(observation: &Observation) -> String {
    let mut line = format!("{} ({})", prose(&observation.title, 300), observation.probe);
    if let Some(tried) = &observation.command {
        line += &format!(" {}", command(tried));
    }
    line += &format!(": {}.", observation.verdict());
    if observation.mark != Mark::Passed {
        line += &format!(" {}", prose(&observation.detail, 400));
    }
    line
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

fn task_line(task: &TaskRow) -> String {
    let mut result = match (&task.status, &task.commit) {
        (TaskResult::Done, Some(commit)) => commit.short().into(),
        (TaskResult::Unchanged, _) => "the worker found nothing to change".into(),
        (TaskResult::Optional, _) => "optional, left to you".into(),
        (other, _) => prose(&other.to_string(), 40),
    };
    if task.attempts > 1 {
        result += &format!(", {} attempts", task.attempts);
    }
    let line = format!("Task {}{} ({result})", prose(&task.id, 40), after_colon(&task.title, 200));
    if task.note.is_empty() {
        line
    } else if task.attempts == 0 {
        // No worker has had the task, so the note is the reason why the task was left out.
        format!("{line}. {}", prose(&task.note, 600))
    } else {
        format!("{line}. The worker says: “{}”", prose(&task.note, 600))
    }
}

/// Returns the words after a colon, or nothing for the empty words of a private ticket's receipt.
fn after_colon(words: &str, width: usize) -> String {
    if words.is_empty() { String::new() } else { format!(": {}", prose(words, width)) }
}

fn change_request_line(request: &str) -> String {
    format!("A person read the plan and asked: “{}”\n  - The plan was written again.", prose(request, 800))
}

fn question_line(row: &QuestionRow) -> String {
    let worker = match &row.task {
        Some(task) => format!("The worker of task {}", prose(task, 40)),
        None => "A worker".into(),
    };
    let answer = if row.answer.is_empty() {
        "No answer is recorded.".into()
    } else {
        format!("A person answered in the plan: “{}”", prose(&row.answer, 800))
    };
    format!("{worker} asked: “{}”\n  - {answer}", prose(&row.question, 800))
}

fn finding_line(finding: &Finding) -> String {
    let result = match (finding.status, &finding.resolution_sha) {
        (Status::Fixed, Some(commit)) => format!("fixed in {}", prose(commit.short(), 20)),
        (Status::Fixed, None) => "fixed".into(),
        (Status::Open, _) => "**open**".into(),
        (Status::Wontfix, _) if finding.is_answered_comment() => "answered".into(),
        (Status::Wontfix, _) => "declined".into(),
        (Status::DroppedByAdversary, _) => "dropped by the adversary".into(),
    };
    let kind = if finding.is_answered_comment() { "comment".into() } else { finding.severity.to_string() };
    let mut line = format!("{} {kind}", code(&finding.id, 20));
    if let Some(severity) = finding.raised_as {
        line += &format!(" (raised as {severity})");
    }
    line += &format!(", {result}{}", after_colon(&finding.title, 200));
    if !finding.detail.is_empty() && (finding.is_open() || finding.is_dismissed_critical()) {
        line += &format!(" — {}", prose(&finding.detail, 500));
    }
    if finding.status != Status::Fixed
        && let Some(note) = &finding.resolution_note
    {
        line += &format!(" — “{}”", prose(note, 400));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::recorded::RecordedGate;
    use crate::model::{CommitId, Counts, Severity, TreeId};
    use crate::report::receipt::data::{CriterionReview, Tests};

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
            summary: ["Nobody hears of #3.", "- [x] mail", "- chat"].map(String::from).into(),
            change_requests: names("Leave out the pager"),
            questions: vec![QuestionRow {
                task: Some("1".into()),
                question: "Mail @ann too?".into(),
                answer: "No.".into(),
            }],
            commit: CommitId::fake(&"c".repeat(40)),
            tree: TreeId::fake(&"e".repeat(40)),
            branch: "feature/x".into(),
            change: "1 file changed, +2 −0".into(),
            gate: Some(RecordedGate {
                fresh_checkout: true,
                verify: Some("make test".into()),
                tolerated: names("test_old"),
                ..RecordedGate::default()
            }),
            concerns: names("1 critical finding dismissed"),
            tasks: vec![TaskRow {
                id: "1".into(),
                title: "Fix #1".into(),
                status: TaskResult::Unchanged,
                ..TaskRow::default()
            }],
            criteria: vec![
                CriterionRow {
                    id: "AC1".into(),
                    text: "`make lint` passes".into(),
                    commands: names("make lint"),
                    result: CriterionResult::Passed,
                    ..CriterionRow::default()
                },
                CriterionRow {
                    id: "AC2".into(),
                    text: "It is polite".into(),
                    result: CriterionResult::NoCommand,
                    review: Some(CriterionReview {
                        verdict: ReviewerVerdict::Met,
                        reason: "mail.rs:3 says please".into(),
                        commit: Some(CommitId::fake(&"b".repeat(40))),
                    }),
                    ..CriterionRow::default()
                },
            ],
            tests: Tests {
                compared_by: ComparedBy::Names,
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
        assert!(page.len() <= LIMIT && page.contains("more, in") && page.contains("### Cost"));
    }
}
