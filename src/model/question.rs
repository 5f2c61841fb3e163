//! The questions that blocked workers asked, and the answers that a person wrote into the plan.

use std::collections::HashSet;

use super::text::pattern;
use super::{Run, Subject, fences};

#[derive(Clone, Debug)]
pub struct WorkerQuestion {
    subject: Subject,
    /// The id of the worker's task, if the worker had exactly one.
    pub task: Option<String>,
    pub question: String,
    /// What was added to the plan between the question and the next attempt. It is empty if nothing was.
    pub answer: String,
    /// The plan's lines when the question was asked. `None` once a later attempt has begun.
    known_lines: Option<HashSet<String>>,
}

impl Run {
    /// Notes a worker's question. A repeat of a question that got no answer is not listed twice.
    pub(super) fn note_question(&mut self, subject: &Subject, question: &str) {
        self.questions.retain(|earlier| {
            earlier.subject != *subject || earlier.question != question || !earlier.answer.is_empty()
        });
        let task = match subject.keys() {
            keys @ [_] => self.tasks_of(keys).next().map(|state| state.task.id.clone()),
            _ => None,
        };
        let bodies = self.tasks_of(subject.keys()).map(|state| &state.task.body);
        let known_lines = bodies.chain([&self.plan.preamble]).flat_map(|text| wordings(text)).collect();
        self.questions.push(WorkerQuestion {
            subject: subject.clone(),
            task,
            question: question.into(),
            answer: String::new(),
            known_lines: Some(known_lines),
        });
    }

    /// Takes the answers from a plan that was just edited: the new lines of the task, or else the new lines that
    /// belong to no task.
    pub(super) fn note_answers(&mut self) {
        let mut questions = std::mem::take(&mut self.questions);
        for asked in &mut questions {
            let Some(known_lines) = &asked.known_lines else { continue };
            let is_new = |line: &String| !known_lines.contains(line);
            // A task's first line holds its number, which changes when the tasks are renumbered.
            let bodies = self.tasks_of(asked.subject.keys()).map(|state| &state.task.body);
            let mut added: Vec<String> =
                bodies.flat_map(|body| wordings(body).skip(1)).filter(is_new).collect();
            if added.is_empty() {
                added = wordings(&self.plan.preamble).filter(is_new).collect();
            }
            asked.answer = added.join("\n");
        }
        self.questions = questions;
    }

    /// Stops looking for answers about `subject`, because later edits of the plan are about something else.
    pub(super) fn close_questions(&mut self, subject: &Subject) {
        for asked in self.questions.iter_mut().filter(|asked| asked.subject.same_as(subject)) {
            asked.known_lines = None;
        }
    }
}

/// Returns the words of each visible line, without its list marker and its box, so that a tick changes nothing.
fn wordings(text: &str) -> impl Iterator<Item = String> {
    let raw: Vec<&str> = text.lines().collect();
    let mut wordings = Vec::new();
    for (raw, line) in raw.iter().zip(fences::scan(&raw)) {
        match line {
            fences::Line::Text { text, .. } => {
                wordings.push(
                    pattern!(r"^\[.\]\s*").replace(fences::without_list_marker(&text), "").into_owned(),
                );
            }
            fences::Line::Code(_) => wordings.push(raw.trim().to_owned()),
            fences::Line::Blank | fences::Line::Hidden => {}
        }
    }
    wordings.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Plan, Task};

    fn set_plan(run: &mut Run, preamble: &str, body: &str) {
        let task = Task { id: "1".into(), title: "Price".into(), body: body.into(), ..Task::default() };
        run.set_plan(
            String::new(),
            Plan { preamble: preamble.into(), tasks: vec![task], ..Plan::default() },
            None,
        );
    }

    fn asked() -> (Run, Subject) {
        let mut run = Run::default();
        set_plan(&mut run, "# Shop", "## Task 1: Price\n- [ ] Show it");
        let subject = Subject::Tasks { keys: vec![run.tasks[0].key.clone()] };
        run.note_question(&subject, "Which currency?");
        (run, subject)
    }

    #[test]
    fn the_answer_is_what_was_added_to_the_plan() {
        for (preamble, body, answer) in [
            ("# Shop", "## Task 1: Price\n- [ ] Show it\n\nIn euros.\nNo cents.", "In euros.\nNo cents."),
            ("# Shop", "## Task 1: Price\n- [ ] Show it in euros", "Show it in euros"),
            ("# Shop\nWe use euros.", "## Task 1: Price\n- [ ] Show it", "We use euros."),
            ("# Shop", "## Task 2: Price\n* [x] Show it\n<!-- to myself -->", ""),
        ] {
            let (mut run, _) = asked();
            set_plan(&mut run, preamble, body);
            assert_eq!(run.questions[0].answer, answer, "{body}");
        }
    }

    #[test]
    fn an_edit_after_the_next_attempt_is_no_answer_and_a_repeat_is_listed_once() {
        let (mut run, subject) = asked();
        run.close_questions(&subject);
        set_plan(&mut run, "# Shop", "## Task 1: Price\nIn bold.");
        assert_eq!(run.questions[0].answer, "");
        run.note_question(&subject, "Which currency?");
        assert_eq!(run.questions.len(), 1);
    }
}
