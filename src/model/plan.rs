//! A plan as the driver sees it, whatever its file looked like.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The document's own title, if it has one.
    pub title: Option<String>,
    /// The text that belongs to no task: goals, context, closing notes.
    pub preamble: String,
    pub tasks: Vec<Task>,
    pub rule: Rule,
    /// In file order.
    #[serde(default)]
    pub criteria: Vec<Wish>,
}

/// The unit that one worker is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The plan's own id, else the position from 1. Unique within a plan.
    pub id: String,
    /// One line, without the id, the box or a done mark.
    pub title: String,
    /// The task's whole text, its first line included.
    pub body: String,
    /// The file marks it as done.
    pub done: bool,
    pub optional: bool,
    pub depends_on: Vec<String>,
    /// Where it starts in the file, from 1.
    pub line: usize,
}

/// An acceptance criterion as the plan words it. It reads the same whether or not its box is ticked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wish {
    /// The id of its task, or `None` if it is for the whole plan.
    pub task: Option<String>,
    /// One line.
    pub text: String,
    /// Its backticked spans, or a command of a fenced shell block. Any of them may be no command.
    pub snippets: Vec<String>,
    /// The plan leaves it to a person.
    pub manual: bool,
}

/// Which shape of the file gave the tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    #[strum(to_string = "task headings")]
    TaskHeadings,
    #[strum(to_string = "checkboxes with ids")]
    BoxesWithIds,
    #[strum(to_string = "phase headings")]
    PhaseHeadings,
    #[strum(to_string = "numbered headings")]
    NumberedHeadings,
    #[strum(to_string = "checkboxes")]
    Boxes,
    #[strum(to_string = "a numbered list")]
    NumberedList,
    #[default]
    #[strum(to_string = "the whole file as one task")]
    WholeFile,
}

impl Plan {
    /// A key for each task that survives renumbering and reordering, but not a new title.
    pub fn keys(&self) -> Vec<String> {
        let mut seen: HashMap<String, usize> = HashMap::new();
        let key = |task: &Task| {
            let title = text::fold(&task.title);
            let nth = seen.entry(title.clone()).and_modify(|n| *n += 1).or_insert(1);
            format!("{title}#{nth}")
        };
        self.tasks.iter().map(key).collect()
    }

    /// Whether `edited` is still this plan, rather than another one saved under its path.
    pub fn continues_as(&self, edited: &Self) -> bool {
        let before: HashSet<String> = self.keys().into_iter().collect();
        let common = edited.keys().iter().filter(|key| before.contains(*key)).count();
        let (old, new) = (self.tasks.len(), edited.tasks.len());
        // Either most of the shorter list is shared, or half of both is.
        common * 2 > old.min(new) || common * 2 >= old.max(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(titles: &str) -> Plan {
        let task = |title: &str| Task { title: title.into(), ..Task::default() };
        Plan { tasks: titles.split(' ').map(task).collect(), ..Plan::default() }
    }

    #[test]
    fn equal_titles_get_their_own_keys() {
        assert_eq!(plan("Test Build test").keys(), ["test#1", "build#1", "test#2"]);
    }

    #[test]
    fn a_plan_with_mostly_other_titles_is_another_plan() {
        for (before, after, same) in [
            ("a", "a b c d", true),
            ("a b", "a x", true),
            ("a b c", "c a", true),
            ("a", "x", false),
            ("a b c", "a x y", false),
            ("a b", "x y b z w", false),
        ] {
            assert_eq!(plan(before).continues_as(&plan(after)), same, "{before} -> {after}");
        }
    }
}
