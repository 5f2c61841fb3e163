//! Finds the tasks that an id stands for: one task, a numbered group or a phase.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::label::Kind;
use super::outline::Outline;
use super::{FoundTask, lists};
use crate::model::Rule;
use crate::model::text::pattern;

/// A plan may start its numbering over, for example in each phase. Each stretch without a repeated id is a
/// series, and a name can mean other tasks in each series.
pub struct Names {
    /// For each name, what it means in each series that uses it, in file order.
    meanings: HashMap<String, Vec<Meaning>>,
    /// The series of each task.
    series: Vec<usize>,
    /// Whether "step 2" can mean the task with the id 2. Under task headings, steps are parts of a task.
    tasks_are_steps: bool,
}

struct Meaning {
    series: usize,
    tasks: Vec<usize>,
}

impl Names {
    pub fn new(outline: &Outline, rule: Rule, found: &[FoundTask]) -> Self {
        let mut names = Self {
            meanings: HashMap::new(),
            series: Vec::new(),
            tasks_are_steps: rule != Rule::TaskHeadings,
        };
        let mut series = 0;
        let mut used = HashSet::new();
        for (index, task) in found.iter().enumerate() {
            let id = task.id.as_deref().map_or_else(|| (index + 1).to_string(), canonical);
            if used.contains(&id) {
                series += 1;
                used = HashSet::new();
            }
            used.insert(id.clone());
            names.series.push(series);
            // The name `2` also stands for the tasks `2a` and `2b`.
            let without_letter = id
                .strip_suffix(|c: char| c.is_ascii_alphabetic())
                .filter(|id| id.ends_with(|c: char| c.is_ascii_digit()));
            for name in lists::ancestors(&id).chain(without_letter).chain([id.as_str()]) {
                names.add(name.to_owned(), series, index);
            }
        }
        for heading in &outline.headings {
            let Some(label) = heading.label.as_ref().filter(|label| label.kind == Kind::Phase) else {
                continue;
            };
            let unit = pattern!("(?i)phase|step|stage|milestone")
                .find(&heading.text)
                .map_or("", |word| word.as_str());
            let name = format!("{} {}", unit.to_lowercase(), canonical(&label.id));
            let tasks = tasks_within(found, &heading.lines);
            let series = names.series.get(tasks.start).copied().unwrap_or_default();
            for task in tasks {
                names.add(name.clone(), series, task);
            }
        }
        names
    }

    fn add(&mut self, name: String, series: usize, task: usize) {
        let meanings = self.meanings.entry(name).or_default();
        match meanings.last_mut() {
            Some(last) if last.series == series => last.tasks.push(task),
            _ => meanings.push(Meaning { series, tasks: vec![task] }),
        }
    }

    /// Returns the tasks, in file order, that the task at `from` means by this id. An unknown id gives none.
    pub fn get(&self, unit: &str, id: &str, from: usize) -> &[usize] {
        let id = canonical(id);
        let with_unit = self.meanings.get(&format!("{unit} {id}"));
        let meanings = match unit {
            "" | "task" | "iteration" => self.meanings.get(&id),
            "step" if self.tasks_are_steps => with_unit.or_else(|| self.meanings.get(&id)),
            _ => with_unit,
        };
        let Some(meanings) = meanings else { return &[] };
        // The meaning in the task's own series wins, then the nearest one above, then the first one below.
        let nearest =
            meanings.partition_point(|meaning| meaning.series <= self.series[from]).saturating_sub(1);
        meanings.get(nearest).map_or(&[], |meaning| &meaning.tasks)
    }
}

/// Returns the indexes of the tasks that start within these lines.
pub fn tasks_within(found: &[FoundTask], lines: &Range<usize>) -> Range<usize> {
    let index = |line: usize| found.partition_point(|task| task.lines.start < line);
    index(lines.start)..index(lines.end)
}

/// Returns the form in which ids are compared, so that `T004`, `t4` and `4` are one id.
fn canonical(id: &str) -> String {
    let prefix = pattern!("^(?:[Tt]-?)?0*[0-9]").find(id).map_or(0, |found| found.end() - 1);
    id[prefix..].to_ascii_lowercase()
}
