//! Works out what each task of a Markdown plan needs, and whether that replaces the listed order.

use super::Found;
use super::layout::Layout;
use super::mentions::{self, Mention, Statement};
use super::names::Names;
use super::outline::Outline;
use super::visible::Line;
use crate::model::text::{CODE_SPAN, pattern};
use crate::model::{Order, Rule};
use crate::source::order::{Need, Place};

/// A few words can make each task of one phase need each task of another.
const NEED_LIMIT: usize = 1_000_000;

pub struct Links {
    pub places: Vec<Place>,
    pub order: Order,
    /// The plan writes its dependencies as `(after 2)`.
    pub uses_after: bool,
    pub warnings: Vec<String>,
}

/// The most that a task's own text says about its needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Said {
    Silence,
    Prose,
    Nothing,
    Ids,
}

struct Reader<'a> {
    layout: Layout<'a>,
    ids: &'a [String],
    places: Vec<Place>,
    said: Vec<Said>,
    uses_after: bool,
    spent: usize,
    warnings: Vec<String>,
}

/// Also takes `[P]` and `(after 2)` out of the titles.
pub fn read(outline: &Outline, rule: Rule, found: &mut [Found], ids: &[String]) -> Links {
    let mut places = vec![Place::default(); found.len()];
    if rule == Rule::WholeFile {
        return Links { places, order: Order::Listed, uses_after: false, warnings: Vec::new() };
    }
    let (names, said) = (Names::new(outline, rule, found), vec![Said::Silence; found.len()]);
    for (task, place) in found.iter_mut().zip(&mut places) {
        place.cohort = take_mark(&mut task.title).then(|| section(outline, task));
    }
    let mut reader = Reader {
        layout: Layout { outline, found, names },
        ids,
        places,
        said,
        uses_after: false,
        spent: 0,
        warnings: Vec::new(),
    };
    let titles: Vec<String> = (0..found.len()).map(|at| reader.title(at)).collect();
    (0..outline.lines.len()).for_each(|line| reader.line(line));
    let mut order = reader.order(rule);
    let Reader { mut places, mut warnings, spent, said, uses_after, .. } = reader;
    if let Some(at) = (1..said.len())
        .find(|at| said[*at] == Said::Prose)
        .filter(|_| order != Order::Declared && said.contains(&Said::Ids))
    {
        let (line, id) = (found[at].lines.start + 1, &ids[at]);
        warnings.push(format!(
            "line {line}: task {id} names no task as its need, so each task also needs the one before it"
        ));
    }
    if spent > NEED_LIMIT {
        warnings.push(format!("there are over {NEED_LIMIT} dependencies, so the tasks run in file order"));
        (places, order) = (vec![Place::default(); found.len()], Order::Listed);
    }
    found.iter_mut().zip(titles).for_each(|(task, title)| task.title = title);
    Links { places, order, uses_after, warnings }
}

impl Reader<'_> {
    fn order(&self, rule: Rule) -> Order {
        let has_t = |id: &String| id.starts_with(['T', 't']);
        let is_marked = self.places.iter().any(|place| place.cohort.is_some());
        let is_spec_kit = matches!(rule, Rule::BoxesWithIds | Rule::Boxes)
            && (self.ids.iter().all(has_t) || (is_marked && !self.uses_after));
        // That the first task needs no other goes without saying.
        let telling = self.said.iter().enumerate().filter(|(at, said)| *at > 0 || **said == Said::Ids);
        let count = |wanted: &[Said]| telling.clone().filter(|(_, said)| wanted.contains(said)).count();
        // An odd line here and there, or a need that has no id, leaves the rest to the order of the file.
        let is_complete =
            count(&[Said::Ids, Said::Nothing]) * 3 >= self.said.len() && count(&[Said::Prose]) == 0;
        if !is_spec_kit && (self.uses_after || is_complete) { Order::Declared } else { Order::Marks }
    }

    /// Reads a task's title, and gives what is left of it.
    fn title(&mut self, at: usize) -> String {
        let task = &self.layout.found[at];
        self.asides(&task.title, &[at], task.lines.start)
    }

    fn asides(&mut self, text: &str, owners: &[usize], line: usize) -> String {
        let (mut kept, mut from) = (String::new(), 0);
        for aside in mentions::asides(text) {
            if self.declare(&aside.mentions, owners, line) && aside.is_pure {
                self.uses_after |= aside.is_after;
                kept.push_str(text[from..aside.span.start].trim_end());
                from = aside.span.end;
            }
        }
        let rest = kept + &text[from..];
        if from > 0 { rest.trim_start_matches([' ', ':']).to_owned() } else { rest }
    }

    fn line(&mut self, line: usize) {
        let Line::Text { text, .. } = &self.layout.outline.lines[line] else { return };
        let statement = mentions::statement(&self.layout.outline.lines[line..]);
        let has_aside = text.contains('(') && self.layout.is_lead(line) && !mentions::asides(text).is_empty();
        if (statement.is_none() && !has_aside) || self.spent > NEED_LIMIT {
            return;
        }
        let owners = self.layout.owners(line);
        self.spent += owners.len();
        if owners.is_empty() {
            return;
        }
        if has_aside {
            self.asides(text, &owners, line);
        }
        match statement {
            Some(Statement::These(mentions)) if self.declare(&mentions, &owners, line) => {}
            Some(Statement::Nothing) => self.note(&owners, line, Said::Nothing),
            Some(_) => self.note(&owners, line, Said::Prose),
            None => {}
        }
    }

    fn note(&mut self, owners: &[usize], line: usize, said: Said) {
        // A phase's needs say nothing about the order within it.
        if let Some(at) = self.layout.task_at(line).filter(|at| owners == [*at]) {
            self.said[at] = self.said[at].max(said);
        }
    }

    /// Gives the owners these needs, unless they turn out to be no ids.
    fn declare(&mut self, mentions: &[Mention], owners: &[usize], line: usize) -> bool {
        let from = owners[0];
        if mentions.iter().all(|it| it.is_doubtful() && self.layout.names.get("", &it.first, from).is_empty())
        {
            return false;
        }
        for mention in mentions {
            if self.spent > NEED_LIMIT {
                break;
            }
            let mut tasks = self.resolve(mention, from, line);
            self.spent += tasks.len() * owners.len();
            // Within a group, "after the group" can only mean what comes before. A task that names
            // just itself is a cycle.
            if tasks.len() * owners.len() > 1 && tasks.iter().any(|task| owners.binary_search(task).is_ok()) {
                tasks.retain(|task| *task < from);
            }
            for &owner in owners.iter().filter(|_| self.spent <= NEED_LIMIT && !tasks.is_empty()) {
                self.places[owner].needs.extend(tasks.iter().map(|&task| Need { task, line: line + 1 }));
            }
        }
        self.note(owners, line, Said::Ids);
        true
    }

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

/// Takes `[P]` out of a title, and says whether it was there.
fn take_mark(title: &mut String) -> bool {
    let mut marks = pattern!(r"{CODE_SPAN}|(?:^|\s)\[[Pp]\](?:[\s\[]|$)").find_iter(title);
    let mark = marks.find(|mark| !mark.as_str().starts_with('`'));
    let start = mark.and_then(|mark| Some(mark.start() + mark.as_str().find('[')?));
    start
        .map(|start| *title = format!("{}{}", &title[..start], title[start + "[P]".len()..].trim_start()))
        .is_some()
}

/// A number for the section that a task stands in.
fn section(outline: &Outline, task: &Found) -> usize {
    let above = outline.headings_over(task.lines.start).find(|it| it.lines.start < task.lines.start);
    above.map_or(0, |heading| heading.lines.start + 1)
}
