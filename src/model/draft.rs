//! What a plan that was drafted from an idea holds beside its tasks: commands, and milestones.

use super::{Commands, Plan, Rule, Run, text};

/// The lines outside code fences, each with its position.
fn prose(plan: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut fenced = false;
    plan.lines().enumerate().filter(move |(_, line)| {
        fenced ^= line.trim_start().starts_with("```");
        !fenced
    })
}

/// The command of a line such as "Test command: `make test`". `kind` is `test` or `demo`.
fn command(plan: &str, kind: &str) -> Option<String> {
    prose(plan).find_map(|(_, line)| {
        let (label, rest) = line.split_once(':')?;
        let label = text::fold(label.trim_matches(['-', '*', '_', '#', ' ', '\t']));
        let (_, quoted) = rest.split_once('`').filter(|_| label == format!("{kind} command"))?;
        Some(quoted.split_once('`')?.0.trim().to_owned()).filter(|command| !command.is_empty())
    })
}

impl Run {
    /// The run's commands, with a draft's where there is none.
    pub fn commands_once_accepted(&self) -> Commands {
        let drafted = |kind| command(&self.plan.text, kind).filter(|_| self.idea().is_some());
        let Commands { verify, demo, .. } = self.commands.clone();
        Commands {
            verify: verify.or(drafted("test")),
            demo: demo.or(drafted("demo")),
            ..self.commands.clone()
        }
    }

    /// Whether it has a draft that the user has yet to accept. One that a redraft failed to replace counts.
    pub fn has_waiting_draft(&self) -> bool {
        (self.is_ticket() || self.idea().is_some())
            && !self.tasks.is_empty()
            && self.phase < super::Phase::PlanApproved
    }
}

/// A milestone that has no tasks yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Milestone {
    pub title: String,
    /// The position of the line before which its tasks belong.
    end: usize,
}

/// The milestones after the last task.
pub fn milestones(text: &str, plan: &Plan) -> Vec<Milestone> {
    let last_task = plan.tasks.iter().map(|task| task.line).max().unwrap_or(0);
    let headings: Vec<(usize, usize, &str)> = prose(text)
        .filter(|(n, line)| *n >= last_task && line.starts_with('#'))
        .map(|(n, line)| {
            (n, line.len() - line.trim_start_matches('#').len(), line.trim_matches(['#', ' ', '*']))
        })
        .collect();
    let milestone = |(n, level, title): &(usize, usize, &str)| {
        let next = headings.iter().find(|(later, its_level, _)| later > n && its_level <= level);
        let end = next.map_or(text.lines().count(), |(n, ..)| *n);
        text::fold(title).starts_with("milestone ").then(|| Milestone { title: text::line(title, 200), end })
    };
    // Under the other rules the milestones are the tasks, or there is only one.
    let has_own_tasks = !matches!(plan.rule, Rule::PhaseHeadings | Rule::WholeFile);
    headings.iter().filter(|_| has_own_tasks).filter_map(milestone).collect()
}

impl Milestone {
    /// The text of `plan`, with those tasks of `drafted` that it lacks put under this milestone. All else
    /// stays, so a planner can neither reopen nor drop what was agreed.
    pub fn filled(&self, text: &str, plan: &Plan, drafted: &Plan) -> String {
        let is_known = |title: &str| plan.tasks.iter().any(|own| text::fold(&own.title) == text::fold(title));
        let new = drafted.tasks.iter().filter(|task| !task.done && !is_known(&task.title));
        let opening = plan.tasks.first().map_or("", |first| &first.body);
        let hashes = &opening[..opening.len() - opening.trim_start_matches('#').len()];
        let section = |(task, n): (&super::Task, usize)| {
            let rest = task.body.split_once('\n').map_or("", |(_, rest)| rest);
            // What follows a later milestone's heading in the planner's text is not this task's.
            let is_own = |line: &&str| !text::fold(line.trim_start_matches('#')).starts_with("milestone ");
            let rest: Vec<&str> =
                rest.lines().take_while(|line| !line.starts_with('#') || is_own(line)).collect();
            let (title, rest) = (&task.title, rest.join("\n"));
            let (rest, nested) = (rest.trim_end(), rest.trim().replace('\n', "\n   "));
            match plan.rule {
                Rule::TaskHeadings => format!("{hashes} Task {n}: {title}\n{rest}\n"),
                Rule::NumberedHeadings => format!("{hashes} {n}. {title}\n{rest}\n"),
                Rule::NumberedList => format!("{n}. {title}\n   {nested}\n"),
                Rule::Boxes => format!("- [ ] {title}\n   {nested}\n"),
                _ => format!("- [ ] {n}. {title}\n   {nested}\n"),
            }
        };
        let sections: Vec<String> = new.zip(plan.tasks.len() + 1..).map(section).collect();
        let lines: Vec<&str> = text.lines().collect();
        let (before, after) = lines.split_at(self.end.min(lines.len()));
        let parts =
            [before.join("\n").trim_end().into(), sections.join("\n").trim_end().into(), after.join("\n")];
        parts.join("\n\n").trim_end().to_owned() + "\n"
    }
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
            ("The test command: `prose`", None),
            ("Test command: none", None),
            ("Demo command: `./demo`", None),
        ] {
            assert_eq!(command(text, "test").as_deref(), expected, "{text}");
        }
    }
}
