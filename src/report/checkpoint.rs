//! What a person is shown before approving the plan, and before approving the delivery.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::concerns::concerns;
use super::counts::FindingCounts;
use super::{preview, progress, table};
use crate::git::DiffStat;
use crate::model::{Run, text};

/// How many items a list shows.
const MAX_LISTED: usize = 30;

/// Describes the plan that waits for approval.
pub fn plan(run: &Run) -> String {
    let cost = run.spend().in_full();
    if run.idea().is_some() {
        return format!("\n{}Cost so far: {cost}. You may edit the draft before you answer.", draft(run));
    }
    let heading = format!("{}\n{}", run.title(), first_paragraph(&run.plan.preamble));
    let mut shown = format!("\n{}\n\n{}", heading.trim_end(), preview::tasks(run, 1, MAX_LISTED));
    let criteria = preview::criteria(run, MAX_LISTED);
    if !criteria.is_empty() {
        shown += &format!("\nCriteria, and what checks each:\n{criteria}");
    }
    let file = run.worktree.join(".autopilot/plan.md");
    shown + &format!("\nCost so far: {cost}. You may edit the plan before you answer:\n{}", file.display())
}

/// Returns the plan's first paragraph of prose, as one line.
fn first_paragraph(preamble: &str) -> String {
    let is_prose =
        |line: &&str| !line.is_empty() && !line.starts_with(['#', '-', '|']) && !line.starts_with("* ");
    let lines = preamble.lines().map(str::trim).skip_while(|line| line.is_empty() || line.starts_with('#'));
    text::line(&lines.take_while(is_prose).collect::<Vec<_>>().join(" "), 600)
}

/// Returns the whole text of a draft, and the commands that will check its work.
pub fn draft(run: &Run) -> String {
    let commands = run.commands_once_accepted();
    let verify = match commands.verify {
        Some(command) if run.commands.verify.is_some() => format!("{command} (the project's own)"),
        Some(command) => command,
        None => "none, so the result would be unverified".into(),
    };
    let mut facts = vec![("Verify", verify)];
    if let Some(demo) = commands.demo {
        facts.push(("Demo", demo));
    }
    let later: Vec<&String> = run.plan.milestones.iter().map(|milestone| &milestone.title).collect();
    if !later.is_empty() {
        facts.push(("Planned later", text::list(&later, 10, "; ")));
    }
    facts.push(("Draft", run.worktree.join(".autopilot/plan.md").display().to_string()));
    format!("{}\n\n{}\n", run.plan.text.trim_end(), table::labelled(facts))
}

/// Describes the reviewed work that waits for delivery.
pub fn review(run: &Run, stat: &DiffStat) -> String {
    let findings = FindingCounts::of(&run.review.feedback.items);
    let mut shown = format!("\n{}\n{stat}\nFindings: {findings}\n", run.title());
    for finding in run.review.open().take(MAX_LISTED) {
        let _ = writeln!(shown, "  {}", progress::finding(finding));
    }
    if findings.open > MAX_LISTED {
        let _ = writeln!(shown, "… and {} more", findings.open - MAX_LISTED);
    }
    if let Some(visual) = run.visual_checks.last() {
        let folder = run.worktree.join(".autopilot");
        let _ = writeln!(shown, "In a browser: {}", visual.summary());
        let _ = writeln!(shown, "  {}", folder.join("visual-report.md").display());
        let screenshots: BTreeSet<_> =
            visual.observations.iter().flat_map(|observation| &observation.screenshots).collect();
        for name in screenshots.iter().take(MAX_LISTED) {
            let _ = writeln!(shown, "  {}", folder.join("screenshots").join(name).display());
        }
    }
    for concern in concerns(run) {
        let _ = writeln!(shown, "Look at: {concern}");
    }
    let _ = writeln!(shown, "Cost: {}", run.spend().in_full());
    let diff = format!("git diff {} {}", run.base.commit.short(), run.branch);
    shown + &format!("See the change with `{diff}`, or in {}", run.worktree.display())
}
