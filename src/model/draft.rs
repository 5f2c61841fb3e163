//! Reads what a plan that was drafted from an idea holds beside its tasks: commands and milestones.

use super::{Commands, Phase, Plan, Rule, Run, Task, fences, text};

/// Returns the command of a line such as "Test command: `make test`". `kind` is `test` or `demo`.
fn command(plan: &str, kind: &str) -> Option<String> {
    let wanted = format!("{kind} command");
    fences::outside_code(plan).find_map(|(_, line)| {
        let (label, rest) = line.split_once(':')?;
        if text::fold(label.trim_matches(['-', '*', '_', '#', ' ', '\t'])) != wanted {
            return None;
        }
        let (_, quoted) = rest.split_once('`')?;
        let (command, _) = quoted.split_once('`')?;
        let command = command.trim();
        if command.is_empty() { None } else { Some(command.to_owned()) }
    })
}

impl Run {
    /// Returns the commands that the run has once its draft is accepted. The draft fills in a missing verify or
    /// demo command.
    pub fn commands_once_accepted(&self) -> Commands {
        let mut commands = self.commands.clone();
        if self.idea().is_some() {
            commands.verify = commands.verify.or_else(|| command(&self.plan.text, "test"));
            commands.demo = commands.demo.or_else(|| command(&self.plan.text, "demo"));
        }
        commands
    }

    /// Whether the run has a draft that the user has yet to accept. An old draft counts too, if the call that
    /// was to replace it failed.
    pub fn has_waiting_draft(&self) -> bool {
        (self.is_ticket() || self.idea().is_some())
            && !self.tasks.is_empty()
            && self.phase < Phase::PlanApproved
    }
}

/// A milestone that has no tasks yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Milestone {
    pub title: String,
    /// The index of the line before which the milestone's tasks belong.
    end: usize,
}

struct Heading<'a> {
    line: usize,
    level: usize,
    title: &'a str,
}

/// Returns the milestones after the plan's last task.
pub fn milestones(text: &str, plan: &Plan) -> Vec<Milestone> {
    // Under these rules the milestones are the tasks themselves, or the whole file is one task.
    if matches!(plan.rule, Rule::PhaseHeadings | Rule::WholeFile) {
        return Vec::new();
    }
    let last_task = plan.tasks.iter().map(|task| task.line).max().unwrap_or(0);
    let headings: Vec<Heading> = fences::outside_code(text)
        .filter(|(index, line)| *index >= last_task && line.starts_with('#'))
        .map(|(index, line)| Heading {
            line: index,
            level: leading_hashes(line).len(),
            title: line.trim_matches(['#', ' ', '*']),
        })
        .collect();
    let mut milestones = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        if is_milestone(heading.title) {
            let next = headings[index + 1..].iter().find(|later| later.level <= heading.level);
            let end = next.map_or_else(|| text.lines().count(), |next| next.line);
            milestones.push(Milestone { title: text::line(heading.title, 200), end });
        }
    }
    milestones
}

impl Milestone {
    /// Returns `text`, which is the text of `plan`, with the new tasks of `drafted` put under this milestone.
    /// Nothing else changes, so a planner can neither reopen nor drop what was agreed.
    pub fn filled(&self, text: &str, plan: &Plan, drafted: &Plan) -> String {
        let is_known = |title: &str| plan.tasks.iter().any(|own| text::fold(&own.title) == text::fold(title));
        let new_tasks = drafted.tasks.iter().filter(|task| !task.done && !is_known(&task.title));
        let sections: Vec<String> = new_tasks
            .zip(plan.tasks.len() + 1..)
            .map(|(task, number)| write_task(task, number, plan))
            .collect();
        let lines: Vec<&str> = text.lines().collect();
        let (before, after) = lines.split_at(self.end.min(lines.len()));
        let parts =
            [before.join("\n").trim_end().into(), sections.join("\n").trim_end().into(), after.join("\n")];
        parts.join("\n\n").trim_end().to_owned() + "\n"
    }
}

/// Writes a drafted task in the form that the tasks of `plan` have.
fn write_task(task: &Task, number: usize, plan: &Plan) -> String {
    // A task's text runs up to the next task, so it may end with the opening of a later milestone.
    let opens_milestone = |line: &str| line.starts_with('#') && is_milestone(line.trim_start_matches('#'));
    let lines: Vec<&str> = task.body.lines().skip(1).take_while(|line| !opens_milestone(line)).collect();
    let details = lines.join("\n");
    let details = details.trim_end();
    let indented = details.trim_start().replace('\n', "\n   ");
    let hashes = plan.tasks.first().map_or("", |first| leading_hashes(&first.body));
    let title = &task.title;
    match plan.rule {
        Rule::TaskHeadings => format!("{hashes} Task {number}: {title}\n{details}\n"),
        Rule::NumberedHeadings => format!("{hashes} {number}. {title}\n{details}\n"),
        Rule::NumberedList => format!("{number}. {title}\n   {indented}\n"),
        Rule::Boxes => format!("- [ ] {title}\n   {indented}\n"),
        _ => format!("- [ ] {number}. {title}\n   {indented}\n"),
    }
}

fn is_milestone(title: &str) -> bool {
    text::fold(title).starts_with("milestone ")
}

fn leading_hashes(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches('#').len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_from_its_own_line() {
        for (text, expected) in [
            ("Test command: `make test`", Some("make test")),
            ("- **Test Command:** `a: b`, which takes a minute", Some("a: b")),
            ("```\nTest command: `example`\n```", None),
            ("~~~\nTest command: `example`\n~~~", None),
            ("```md\n```sh\nTest command: `example`\n```\n```", None),
            ("The test command: `prose`", None),
            ("Test command: none", None),
            ("Demo command: `./demo`", None),
        ] {
            assert_eq!(command(text, "test").as_deref(), expected, "{text}");
        }
    }
}
