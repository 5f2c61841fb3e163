//! What a person is shown before each of their two answers.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::{preview, progress, table};
use crate::git::DiffStat;
use crate::model::{Run, Status, text};

const LISTED: usize = 30;

pub fn plan(run: &Run) -> String {
    let cost = run.spend().in_full();
    if run.idea().is_some() {
        return format!("\n{}Cost so far: {cost}. You may edit the draft before you answer.", draft(run));
    }
    let (tasks, criteria) = (preview::tasks(run, 1, LISTED), preview::criteria(run, LISTED));
    let criteria =
        if criteria.is_empty() { criteria } else { format!("\nCriteria, and what checks each:\n{criteria}") };
    let file = run.worktree.join(".autopilot/plan.md");
    format!(
        "\n{}\n\n{tasks}{criteria}\nCost so far: {cost}. You may edit the plan before you answer:\n{}",
        format!("{}\n{}", run.title(), opening(&run.plan.preamble)).trim_end(),
        file.display()
    )
}

/// The plan's first paragraph of prose.
fn opening(preamble: &str) -> String {
    let lines = preamble.lines().map(str::trim).skip_while(|line| line.is_empty() || line.starts_with('#'));
    let prose = lines
        .take_while(|line| !line.is_empty() && !line.starts_with(['#', '-', '|']) && !line.starts_with("* "));
    text::line(&prose.collect::<Vec<_>>().join(" "), 600)
}

/// A whole draft, and the commands that will judge its work.
pub fn draft(run: &Run) -> String {
    let commands = run.commands_once_accepted();
    let origin = if run.commands.verify.is_some() { " (the project's own)" } else { "" };
    let verify =
        commands.verify.map_or("none, so the result would be unverified".into(), |command| command + origin);
    let later: Vec<&String> = run.plan.milestones.iter().map(|milestone| &milestone.title).collect();
    let facts = [
        ("Verify", Some(verify)),
        ("Demo", commands.demo),
        ("Planned later", Some(text::list(&later, 10, "; ")).filter(|all| !all.is_empty())),
        ("Draft", Some(run.worktree.join(".autopilot/plan.md").display().to_string())),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    format!("{}\n\n{}\n", run.plan.text.trim_end(), table::aligned(rows))
}

pub fn review(run: &Run, stat: &DiffStat) -> String {
    let items = &run.review.feedback.items;
    let count = |wanted: &[Status]| items.iter().filter(|item| wanted.contains(&item.status)).count();
    let (fixed, dismissed) = (count(&[Status::Fixed]), count(&[Status::Wontfix, Status::DroppedByAdversary]));
    let open = count(&[Status::Open]);
    let mut shown =
        format!("\n{}\n{stat}\nFindings: {fixed} fixed, {dismissed} dismissed, {open} open\n", run.title());
    for item in run.review.open().take(LISTED) {
        let _ = writeln!(shown, "  {}", progress::finding(item));
    }
    more(&mut shown, open);
    if let Some(seen) = run.visual_checks.last() {
        let folder = run.worktree.join(".autopilot");
        let _ = writeln!(
            shown,
            "In a browser: {}\n  {}",
            seen.summary(),
            folder.join("visual-report.md").display()
        );
        for name in seen
            .observations
            .iter()
            .flat_map(|it| &it.screenshots)
            .collect::<BTreeSet<_>>()
            .iter()
            .take(LISTED)
        {
            let _ = writeln!(shown, "  {}", folder.join("screenshots").join(name).display());
        }
    }
    for concern in super::receipt::concerns(run) {
        let _ = writeln!(shown, "Look at: {concern}");
    }
    let look = format!("git diff {} {}", text::short(&run.base.commit), run.branch);
    shown
        + &format!("Cost: {}\nSee it with `{look}`, or in {}", run.spend().in_full(), run.worktree.display())
}

fn more(shown: &mut String, all: usize) {
    if all > LISTED {
        let _ = writeln!(shown, "… and {} more", all - LISTED);
    }
}
