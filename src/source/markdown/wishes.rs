//! Finds a plan's acceptance criteria. `docs/plans.md` gives the rules.

use std::ops::Range;

use super::blocks::{self, Block, Form};
use super::label::{self, Kind, Label};
use super::outline::{Heading, Outline};
use super::states;
use super::topic::{self, Topic};
use crate::model::CriterionSpec;
use crate::model::text::{self, CODE_SPAN, pattern};
use crate::source::wish::{self, WIDTH};

const LEAD_WIDTH: usize = 200;

/// A stretch of the plan in which everything is a criterion.
#[derive(Clone, Copy)]
struct Section {
    manual: bool,
    end: usize,
}

/// Words that end in a colon, and so belong to each criterion up to `end`.
struct Lead {
    text: String,
    end: usize,
}

struct Reader<'a> {
    outline: &'a Outline,
    tasks: &'a [(Range<usize>, String)],
    /// The text is a ticket's, so none of its lines starts a task.
    is_ticket: bool,
    /// What the last heading opened, and what a label below it has opened since.
    headed: Option<Section>,
    labelled: Option<Section>,
    lead: Option<Lead>,
    /// Where the list items around the block in hand end, outermost first.
    items: Vec<usize>,
    wishes: Vec<CriterionSpec>,
}

/// `tasks` has the lines and the id of each task, in file order.
pub fn read(raw: &[&str], outline: &Outline, tasks: &[(Range<usize>, String)]) -> Vec<CriterionSpec> {
    Reader::new(outline, tasks).read(raw)
}

/// A ticket's criteria are for the work as a whole, since the planner makes the tasks.
pub fn read_ticket(raw: &[&str], outline: &Outline) -> Vec<CriterionSpec> {
    let whole = [(0..raw.len(), String::new())];
    let wishes = Reader { is_ticket: true, ..Reader::new(outline, &whole) }.read(raw);
    wishes.into_iter().map(|wish| CriterionSpec { task: None, ..wish }).collect()
}

impl<'a> Reader<'a> {
    fn new(outline: &'a Outline, tasks: &'a [(Range<usize>, String)]) -> Self {
        Self {
            outline,
            tasks,
            is_ticket: false,
            headed: None,
            labelled: None,
            lead: None,
            items: Vec::new(),
            wishes: Vec::new(),
        }
    }

    fn read(mut self, raw: &[&str]) -> Vec<CriterionSpec> {
        for block in blocks::read(raw, self.outline) {
            self.block(&block);
        }
        self.wishes
    }

    fn block(&mut self, block: &Block) {
        let starts_task =
            !self.is_ticket && self.task(block.line).is_some_and(|(lines, _)| lines.start == block.line);
        let follows_list = !self.items.is_empty();
        self.labelled.take_if(|section| block.line >= section.end || starts_task);
        self.lead.take_if(|lead| block.line >= lead.end);
        self.items.retain(|end| *end > block.line);
        match &block.form {
            Form::Heading(heading) => {
                (self.headed, self.labelled, self.lead) = (self.opened_by(heading), None, None);
                self.done_when(block.line, &block.text);
            }
            Form::Fence(lines) => self.fence(block, lines),
            Form::Item(end) => {
                self.items.push(*end);
                self.prose(block, starts_task);
            }
            Form::Paragraph => {
                if follows_list && self.items.is_empty() && topic::is_label_of_other_topic(&block.text) {
                    self.labelled = None;
                }
                self.prose(block, starts_task);
            }
        }
    }

    fn task(&self, line: usize) -> Option<&(Range<usize>, String)> {
        let after = self.tasks.partition_point(|(lines, _)| lines.start <= line);
        self.tasks[..after].last().filter(|(lines, _)| lines.contains(&line))
    }

    fn section(&self) -> Option<Section> {
        self.labelled.or(self.headed)
    }

    fn opened_by(&self, heading: &Heading) -> Option<Section> {
        let upwards = std::iter::successors(Some(heading), |it| self.outline.headings.get(it.parent?));
        // A feature called "Manual import" does not make its criteria manual.
        let manual = upwards.take_while(|it| it.scope.criteria).any(|it| topic::is_manual(&it.text));
        let is_about = pattern!(r"(?i)criteria (?:mapping|traceability|coverage)").is_match(&heading.text);
        (heading.scope.criteria && heading.topic != Topic::Aside && !is_about)
            .then_some(Section { manual, end: usize::MAX })
    }

    fn prose(&mut self, block: &Block, starts_task: bool) {
        let (words, is_item) = (label::words(&block.text).0, matches!(block.form, Form::Item(_)));
        let end = self.items.last().copied().unwrap_or(usize::MAX);
        if self.items.is_empty() {
            self.lead = None;
        }
        let title = title(&block.text, &words).filter(|_| !starts_task);
        // In a list of files, "Verify: `a.sh`" stands beside "Modify: `b.sh`".
        let names_file = pattern!(r"^(?i:verify): `[^`\s]*[./][^`\s]*`$").is_match(&block.text);
        if let Some((title, rest)) = title
            && !names_file
            && let Some(manual) = self.opens(title)
        {
            let end = end.min(self.task(block.line).map_or(usize::MAX, |(lines, _)| lines.end));
            if rest.is_empty() || rest.ends_with(':') {
                self.labelled = Some(Section { manual, end });
            }
            if !rest.is_empty() {
                self.criterion(block.line, rest, manual, end);
            }
            return;
        }
        let is_step = Label::parse(&words).is_some_and(|label| label.kind == Kind::Phase);
        let is_bold = block.text.starts_with("**");
        let is_remark = self.items.is_empty() && (is_bold || words.starts_with('>'));
        if (is_remark && title.is_some()) || (is_step && is_bold) {
            self.labelled = None;
        }
        match self.section().filter(|_| !starts_task && !is_remark) {
            None => self.done_when(block.line, &words),
            Some(_)
                if pattern!("^(?i:expected|expect:)").is_match(&words)
                    && self.expected(block.line, &words) => {}
            Some(_) if !is_item && words.starts_with('|') && !words.contains('`') => {}
            Some(section) => self.criterion(block.line, &words, section.manual, end),
        }
    }

    /// Whether a label stands over criteria, and if so whether they are manual.
    fn opens(&self, title: &str) -> Option<bool> {
        let is_kind = pattern!(r"^(?i:manual|automated|automatic)$").is_match(title);
        let opens = Topic::named_by(title) == Topic::Criteria
            || pattern!(r"^(?i:verify|acceptance|criteria|validation)$").is_match(title)
            || (is_kind && self.section().is_some());
        let inherited =
            self.headed.is_some_and(|it| it.manual) && !title.to_lowercase().starts_with("automat");
        opens.then(|| topic::is_manual(title) || inherited)
    }

    fn criterion(&mut self, line: usize, words: &str, manual: bool, end: usize) {
        let snippets = wish::spans(words);
        let leads = words.ends_with(':');
        if !leads || !snippets.is_empty() {
            self.push(line, words, snippets, manual);
        }
        if leads {
            self.lead = Some(Lead { text: text::line(words, LEAD_WIDTH), end });
        }
    }

    /// Adds "Expected: ..." to the criterion above it, if there is one.
    fn expected(&mut self, line: usize, words: &str) -> bool {
        let task = self.task(line).map(|(_, id)| id.clone());
        let last = self.wishes.last_mut().filter(|wish| wish.task == task && !wish.snippets.is_empty());
        last.map(|wish| wish.text = text::line(&format!("{} {words}", wish.text), WIDTH)).is_some()
    }

    fn fence(&mut self, block: &Block, lines: &[&str]) {
        let Some(section) = self.section() else { return };
        let shows_output = |text: &str| {
            pattern!(r"(?i)\b(?:output|prints?|shows?|expected|contains?)\b[^.]*:$").is_match(text)
        };
        let above = self.lead.as_ref().map(|lead| &lead.text).or(self.wishes.last().map(|wish| &wish.text));
        if block.text.is_empty() && above.is_some_and(|text| shows_output(text)) {
            return;
        }
        for command in blocks::commands(&block.text, lines) {
            self.push(block.line, &wish::quoted(&command), vec![command], section.manual);
        }
    }

    /// Takes each "Done when" sentence. One that ends in a colon goes on in what is below it.
    fn done_when(&mut self, line: usize, words: &str) {
        let task_end = self.task(line).map(|(lines, _)| lines.end);
        let mut start = None;
        let tokens = pattern!(r"{CODE_SPAN}|(?i:\bdone when\b)|[.!?]\s+[A-Z]");
        let mut at = 0;
        while let Some(token) = tokens.find_at(words, at) {
            at = token.end();
            if token.as_str().starts_with(['.', '!', '?']) {
                // The capital may be that of the next "Done when".
                at -= 1;
                if let Some(start) = start.take() {
                    self.criterion(line, &words[start..=token.start()], false, line);
                }
            } else if !token.as_str().starts_with('`') && start.is_none() {
                let before = words[..token.start()].trim_end();
                let opens = token.as_str().starts_with('D') || !before.ends_with(char::is_alphanumeric);
                start = (opens || (task_end.is_some() && before.ends_with(" is"))).then_some(token.start());
            }
        }
        let Some(sentence) = start.map(|start| &words[start..]) else { return };
        let end = self.items.last().copied().or(task_end).unwrap_or(usize::MAX);
        if sentence.ends_with(':') {
            self.labelled = Some(Section { manual: false, end });
        }
        self.criterion(line, sentence, false, end);
    }

    fn push(&mut self, line: usize, words: &str, snippets: Vec<String>, manual: bool) {
        let lead = self.lead.as_ref().map_or("", |lead| &lead.text);
        let task = self.task(line).map(|(_, id)| id.clone());
        let found = wish::worded(lead, words);
        let manual =
            manual || self.outline.item_at(line).is_some_and(|item| states::is_no_work(self.outline, item));
        self.wishes.extend(found.map(|wish| CriterionSpec {
            task,
            snippets,
            manual: manual || wish.manual,
            ..wish
        }));
    }
}

/// Splits `Title: rest` or a bold `Title`. `words` is `written` without its emphasis.
fn title<'a>(written: &str, words: &'a str) -> Option<(&'a str, &'a str)> {
    let is_bold = pattern!(r"^\*\*[^*]+\*\*$").is_match(written);
    let (title, rest) = words.split_once(':').or(is_bold.then_some((words, "")))?;
    (!title.contains('`')).then(|| (title.trim(), rest.trim()))
}
