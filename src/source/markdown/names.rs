//! Finds the tasks that an id stands for: one task, a numbered group or a phase.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::label::Kind;
use super::outline::Outline;
use super::{Found, lists};
use crate::model::Rule;
use crate::model::text::pattern;

pub struct Names {
    /// For each name, its tasks in each round that uses it. A round ends where the numbering starts over.
    members: HashMap<String, Vec<(usize, Vec<usize>)>>,
    /// The round of each task.
    rounds: Vec<usize>,
    has_steps: bool,
}

impl Names {
    pub fn new(outline: &Outline, rule: Rule, found: &[Found]) -> Self {
        let has_steps = rule != Rule::TaskHeadings;
        let mut names = Self { members: HashMap::new(), rounds: Vec::new(), has_steps };
        let (mut round, mut used) = (0, HashSet::new());
        for (at, task) in found.iter().enumerate() {
            let id = task.id.as_deref().map_or_else(|| (at + 1).to_string(), canonical);
            if !used.insert(id.clone()) {
                (round, used) = (round + 1, HashSet::from([id.clone()]));
            }
            names.rounds.push(round);
            let unlettered = id.strip_suffix(|c: char| c.is_ascii_alphabetic());
            let unlettered = unlettered.filter(|id| id.ends_with(|c: char| c.is_ascii_digit()));
            for name in lists::ancestors(&id).chain(unlettered).chain([id.as_str()]) {
                names.add(name.to_owned(), round, at);
            }
        }
        for heading in &outline.headings {
            let Some(label) = heading.label.as_ref().filter(|label| label.kind == Kind::Phase) else {
                continue;
            };
            let unit =
                pattern!("(?i)phase|step|stage|milestone").find(&heading.text).map_or("", |it| it.as_str());
            let name = format!("{} {}", unit.to_lowercase(), canonical(&label.id));
            let tasks = within(found, &heading.lines);
            let round = names.rounds.get(tasks.start).copied().unwrap_or_default();
            tasks.for_each(|at| names.add(name.clone(), round, at));
        }
        names
    }

    fn add(&mut self, name: String, round: usize, task: usize) {
        let uses = self.members.entry(name).or_default();
        match uses.last_mut() {
            Some((last, tasks)) if *last == round => tasks.push(task),
            _ => uses.push((round, vec![task])),
        }
    }

    /// The tasks, in file order, that the task at `from` means by this id. There are none if it is unknown.
    pub fn get(&self, unit: &str, id: &str, from: usize) -> &[usize] {
        let id = canonical(id);
        let uses = match unit {
            "" | "task" | "iteration" => self.members.get(&id),
            // The items of a numbered plan are often called its steps.
            _ => self
                .members
                .get(&format!("{unit} {id}"))
                .or_else(|| self.members.get(&id).filter(|_| unit == "step" && self.has_steps)),
        };
        let uses = uses.map_or(&[][..], Vec::as_slice);
        let nearest = uses.partition_point(|(round, _)| *round <= self.rounds[from]).saturating_sub(1);
        uses.get(nearest).map_or(&[], |(_, tasks)| tasks)
    }
}

/// The positions of the tasks that start within these lines.
pub fn within(found: &[Found], lines: &Range<usize>) -> Range<usize> {
    let index = |line: usize| found.partition_point(|task| task.lines.start < line);
    index(lines.start)..index(lines.end)
}

/// `T004`, `t4` and `4` are one id.
fn canonical(id: &str) -> String {
    let lead = pattern!("^(?:[Tt]-?)?0*[0-9]").find(id).map_or(0, |lead| lead.end() - 1);
    id[lead..].to_ascii_lowercase()
}
