//! Works out what each task of a Markdown plan depends on, and whether that replaces the listed order.

use super::FoundTask;
use super::layout::Layout;
use super::mentions::{self, Mention, Statement};
use super::names::Names;
use super::outline::Outline;
use crate::model::fences::Line;
use crate::model::text::{CODE_SPAN, pattern};
use crate::model::{Order, Rule};
use crate::source::order::{Constraints, NEED_LIMIT, Need};

pub struct Dependencies {
    /// One entry for each task.
    pub constraints: Vec<Constraints>,
    pub order: Order,
    /// Whether the plan writes its dependencies as `(after 2)`.
    pub uses_after: bool,
    pub warnings: Vec<String>,
}

/// What a task's own text declares about its dependencies. If it has several statements, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Declared {
    /// The task has no statement.
    Absent,
    /// The task depends on something that has no id.
    Prose,
    /// The task says that it depends on nothing.
    Nothing,
    Ids,
}

struct Reader<'a> {
    layout: Layout<'a>,
    ids: &'a [String],
    constraints: Vec<Constraints>,
    declared: Vec<Declared>,
    uses_after: bool,
    /// Counts dependencies, and tasks that were looked at for them, against `NEED_LIMIT`.
    count: usize,
    warnings: Vec<String>,
}

/// Reads the tasks' dependencies, and takes `[P]` and `(after 2)` out of their titles.
pub fn read(outline: &Outline, rule: Rule, found: &mut [FoundTask], ids: &[String]) -> Dependencies {
    let mut constraints = vec![Constraints::default(); found.len()];
    if rule == Rule::WholeFile {
        return Dependencies { constraints, order: Order::Listed, uses_after: false, warnings: Vec::new() };
    }
    for (task, constraints) in found.iter_mut().zip(&mut constraints) {
        if let Some(title) = without_parallel_mark(&task.title) {
            task.title = title;
            constraints.parallel_group = Some(section_number(outline, task));
        }
    }
    let mut reader = Reader {
        layout: Layout { outline, found, names: Names::new(outline, rule, found) },
        ids,
        constraints,
        declared: vec![Declared::Absent; found.len()],
        uses_after: false,
        count: 0,
        warnings: Vec::new(),
    };
    let mut titles = Vec::new();
    for (index, task) in found.iter().enumerate() {
        titles.push(reader.read_parentheses(&task.title, &[index], task.lines.start));
    }
    for line in 0..outline.lines.len() {
        reader.read_line(line);
    }
    let dependencies = reader.finish(rule);
    for (task, title) in found.iter_mut().zip(titles) {
        task.title = title;
    }
    dependencies
}

impl Reader<'_> {
    fn finish(mut self, rule: Rule) -> Dependencies {
        let mut order = self.order(rule);
        if order != Order::Declared
            && self.declared.contains(&Declared::Ids)
            && let Some(index) =
                (1..self.declared.len()).find(|index| self.declared[*index] == Declared::Prose)
        {
            self.warnings.push(format!(
                "line {}: task {} depends on something that is not a task, so each task also waits for the one before it",
                self.layout.found[index].lines.start + 1,
                self.ids[index]
            ));
        }
        if self.count > NEED_LIMIT {
            self.warnings
                .push(format!("there are over {NEED_LIMIT} dependencies, so the tasks run in file order"));
            self.constraints.fill(Constraints::default());
            order = Order::Listed;
        }
        Dependencies {
            constraints: self.constraints,
            order,
            uses_after: self.uses_after,
            warnings: self.warnings,
        }
    }

    /// Decides whether the declared dependencies alone order the tasks.
    fn order(&self, rule: Rule) -> Order {
        // Spec Kit's plans have ids such as `T001` and `[P]` marks. They run as listed, whatever else they declare.
        let has_t_ids = self.ids.iter().all(|id| id.starts_with(['T', 't']));
        let has_marks = self.constraints.iter().any(|task| task.parallel_group.is_some());
        let is_spec_kit = matches!(rule, Rule::BoxesWithIds | Rule::Boxes)
            && (has_t_ids || (has_marks && !self.uses_after));
        if is_spec_kit {
            return Order::Marks;
        }
        let mut declaring = 0;
        let mut has_prose = false;
        for (index, declared) in self.declared.iter().enumerate() {
            // The first task depends on no other task in most plans, so saying that shows nothing.
            let is_first = index == 0;
            match declared {
                Declared::Ids => declaring += 1,
                Declared::Nothing if !is_first => declaring += 1,
                Declared::Prose if !is_first => has_prose = true,
                _ => {}
            }
        }
        // If few tasks declare anything, or a dependency has no id, the author relies on the file's order too.
        let is_complete = declaring * 3 >= self.declared.len() && !has_prose;
        if self.uses_after || is_complete { Order::Declared } else { Order::Marks }
    }

    /// Gives the owners the dependencies that `text` has in parentheses. Returns the text without those
    /// parentheses that hold only ids.
    fn read_parentheses(&mut self, text: &str, owners: &[usize], line: usize) -> String {
        let mut kept = String::new();
        let mut from = 0;
        for parenthesis in mentions::parentheses(text) {
            if parenthesis.mentions.is_empty() {
                self.note_declared(owners, line, Declared::Nothing);
            } else if self.are_ids(&parenthesis.mentions, owners) {
                self.add_needs(&parenthesis.mentions, owners, line);
            } else {
                continue;
            }
            if parenthesis.has_only_ids {
                self.uses_after |= parenthesis.is_after;
                kept.push_str(text[from..parenthesis.span.start].trim_end());
                from = parenthesis.span.end;
            }
        }
        let rest = kept + &text[from..];
        if from > 0 { rest.trim_start_matches([' ', ':']).to_owned() } else { rest }
    }

    fn read_line(&mut self, line: usize) {
        let Line::Text { text, .. } = &self.layout.outline.lines[line] else { return };
        let statement = mentions::statement(&self.layout.outline.lines[line..]);
        let has_parentheses =
            text.contains('(') && self.layout.is_title_text(line) && !mentions::parentheses(text).is_empty();
        if (statement.is_none() && !has_parentheses) || self.count > NEED_LIMIT {
            return;
        }
        let owners = self.layout.owners(line);
        self.count += owners.len();
        if owners.is_empty() {
            return;
        }
        if has_parentheses {
            self.read_parentheses(text, &owners, line);
        }
        match statement {
            Some(Statement::Tasks(mentions)) if self.are_ids(&mentions, &owners) => {
                self.add_needs(&mentions, &owners, line);
            }
            Some(Statement::Tasks(_) | Statement::Prose) => {
                self.note_declared(&owners, line, Declared::Prose)
            }
            Some(Statement::Nothing) => self.note_declared(&owners, line, Declared::Nothing),
            None => {}
        }
    }

    /// Notes what a task's own line declares. A phase's line does not count, since a phase's dependencies say
    /// nothing about the order within the phase.
    fn note_declared(&mut self, owners: &[usize], line: usize, declared: Declared) {
        if let Some(task) = self.layout.task_at(line)
            && owners == [task]
        {
            self.declared[task] = self.declared[task].max(declared);
        }
    }

    /// Whether any of the mentions is an id. An ambiguous mention such as `S3` is an id only if a task has it.
    fn are_ids(&self, mentions: &[Mention], owners: &[usize]) -> bool {
        let is_known = |mention: &Mention| !self.layout.names.get("", &mention.first, owners[0]).is_empty();
        mentions.iter().any(|mention| !mention.is_ambiguous() || is_known(mention))
    }

    /// Makes each owner depend on the mentioned tasks.
    fn add_needs(&mut self, mentions: &[Mention], owners: &[usize], line: usize) {
        let first_owner = owners[0];
        for mention in mentions {
            if self.count > NEED_LIMIT {
                break;
            }
            let mut tasks = self.resolve(mention, first_owner, line);
            let pairs = tasks.len() * owners.len();
            self.count += pairs;
            // Within a group, "after the group" can only mean the tasks that come before. A task that names
            // only itself is left so, and is refused as a cycle.
            if pairs > 1 && tasks.iter().any(|task| owners.binary_search(task).is_ok()) {
                tasks.retain(|task| *task < first_owner);
            }
            if self.count > NEED_LIMIT || tasks.is_empty() {
                continue;
            }
            for &owner in owners {
                self.constraints[owner].needs.extend(tasks.iter().map(|&task| Need { task, line: line + 1 }));
            }
        }
        self.note_declared(owners, line, Declared::Ids);
    }

    /// Returns the tasks that the task at `from` means by a mention, and warns of an id that no task has.
    fn resolve(&mut self, mention: &Mention, from: usize, line: usize) -> Vec<usize> {
        let mut tasks = Vec::new();
        for id in [&mention.first].into_iter().chain(&mention.last) {
            let named = self.layout.names.get(&mention.unit, id, from);
            if named.is_empty() {
                let unit = if mention.unit.is_empty() { "task" } else { &mention.unit };
                self.warnings.push(format!(
                    "line {}: task {} needs {unit} {id}, which is not in the plan and counts as done",
                    line + 1,
                    self.ids[from]
                ));
            }
            tasks.extend(named);
        }
        match (tasks.iter().min(), tasks.iter().max()) {
            (Some(&first), Some(&last)) if mention.last.is_some() => (first..=last).collect(),
            _ => tasks,
        }
    }
}

/// Returns a title without its `[P]`, or `None` if the title has no `[P]`.
fn without_parallel_mark(title: &str) -> Option<String> {
    let mut tokens = pattern!(r"{CODE_SPAN}|(?:^|\s)\[[Pp]\](?:[\s\[]|$)").find_iter(title);
    let mark = tokens.find(|token| !token.as_str().starts_with('`'))?;
    let start = mark.start() + mark.as_str().find('[')?;
    Some(format!("{}{}", &title[..start], title[start + "[P]".len()..].trim_start()))
}

/// Returns a number that is the same for all tasks directly under one heading.
fn section_number(outline: &Outline, task: &FoundTask) -> usize {
    let above =
        outline.headings_over(task.lines.start).find(|heading| heading.lines.start < task.lines.start);
    above.map_or(0, |heading| heading.lines.start + 1)
}
