//! The top of the page: what changed, the verdict, and why the run stopped if it did.

use super::page::Page;
use crate::model::{ReviewPath, text};
use crate::report::counts::FindingCounts;
use crate::report::inert::{block, code, command, prose};
use crate::report::receipt::data::{Receipt, TaskRow};
use crate::report::receipt::results::{ComparedBy, TaskResult};
use crate::report::receipt::summary::{BULLET, PARAGRAPH_WIDTH};

impl Receipt {
    /// Returns the paragraphs that say what changed and why.
    pub(super) fn introduction(&self) -> String {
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
        if let Some(branch) = &self.source_branch {
            let name = branch.name.as_deref().map(|name| format!("the branch {} at ", code(name, 100)));
            let edits = if branch.uncommitted.is_empty() { "" } else { ", with its uncommitted edits" };
            let start = format!("{}{}{edits}", name.unwrap_or_default(), prose(branch.tip.short(), 20));
            paragraphs.push(format!("This began as {start}. Agents reviewed it, and wrote only the fixes."));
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
        let mut facts = vec![self.concerns_line(), self.tests_line()];
        facts.extend(self.linters_line());
        facts.extend([self.review_line(), prose(&self.change, 200)]);
        format!("{}\n- {}.\n", self.verdict_line(), facts.join(".\n- "))
    }

    pub(super) fn verdict_line(&self) -> String {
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

    pub(super) fn concerns_line(&self) -> String {
        if self.concerns.is_empty() && self.tolerates_lint() {
            return "Nothing was flagged or waived".into();
        }
        if self.concerns.is_empty() {
            return "Nothing was tolerated, flagged or waived".into();
        }
        let concerns: Vec<String> = self.concerns.iter().map(|concern| prose(concern, 600)).collect();
        format!("**Look at:** {}", concerns.join("; "))
    }

    pub fn tests_line(&self) -> String {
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

    pub(super) fn add_stop(&self, page: &mut Page) {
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
}
