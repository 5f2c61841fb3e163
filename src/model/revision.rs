//! Changes that a person asks for once they have seen the work. Each becomes one more task, which no plan file has.

use serde::{Deserialize, Serialize};

use super::follow::PrEnd;
use super::{
    Action, Event, Kind, LeftOut, Phase, Problem, Run, Step, Task, TaskState, TaskStatus, Verdict, text,
};

/// The most bytes of a revision. A worker's prompt has to hold all of it.
const TEXT_LIMIT: usize = 60_000;
const TITLE_WIDTH: usize = 100;
/// The key of a plan's task is made of its title in lower case, so it cannot begin like this.
const KEY_PREFIX: &str = "Revision#";

/// What a person asks to have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub text: String,
    /// How to deliver the changed work. `None` leaves that as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
}

#[derive(Clone, Debug, Default)]
pub struct Revisions {
    /// The revisions that came through the inbox, and are no tasks yet.
    pub waiting: Vec<Revision>,
    /// How many of the run's last tasks are revisions.
    count: usize,
    /// A revision was added since the last delivery.
    is_undelivered: bool,
    /// The run last went back for the sake of a revision.
    pub(super) caused_rewind: bool,
}

/// What a revision does to a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RevisionEffect {
    AddsTask,
    /// The plan is not approved yet, so it is written again.
    ChangesPlan,
    /// The run has these words already. That is how a command that was cut off goes on.
    Repeats,
}

impl Revision {
    /// Checks what a person has typed.
    pub fn new(words: &str, action: Option<Action>) -> Result<Self, Problem> {
        let text = text::plain(words).trim().to_owned();
        if text.is_empty() {
            return Err(Problem::usage("the revision is empty")
                .hint("say what should change, as in `autopilot revise 'use the existing cache'`"));
        }
        if text.len() > TEXT_LIMIT {
            return Err(Problem::usage(format!("the revision is longer than {TEXT_LIMIT} bytes"))
                .hint("ask for it in several revisions"));
        }
        Ok(Self { text, action })
    }

    /// Returns the first line that has words, without the marks of a heading or a list.
    fn title(&self) -> String {
        let line = self.text.lines().find(|line| line.chars().any(char::is_alphanumeric));
        let line = line.unwrap_or(&self.text);
        let marks = text::pattern!(r"^\s*(?:(?:#+|[-*+>]|\d+[.)]|\[[ xX]\])\s+)*");
        text::whole_words(&marks.replace(line, ""), TITLE_WIDTH)
    }
}

impl TaskState {
    pub fn is_revision(&self) -> bool {
        self.key.starts_with(KEY_PREFIX)
    }
}

impl Run {
    /// Returns the tasks that come from the plan.
    pub fn plan_tasks(&self) -> &[TaskState] {
        &self.tasks[..self.tasks.len() - self.revisions.count]
    }

    /// Returns the tasks that come from revisions, oldest first. The body of each is the person's text.
    pub fn revision_tasks(&self) -> &[TaskState] {
        &self.tasks[self.plan_tasks().len()..]
    }

    /// Returns the number of the revision, from 1, if `keys` name one revision and nothing else.
    pub fn revision_number(&self, keys: &[String]) -> Option<usize> {
        let [key] = keys else { return None };
        Some(self.revision_tasks().iter().position(|state| state.key == *key)? + 1)
    }

    /// Whether the implement step is there for a revision, and not for a goal's cycles.
    pub fn implements_revision(&self) -> bool {
        self.revisions.caused_rewind || self.revision_tasks().iter().any(TaskState::is_open)
    }

    /// Returns how the run was last delivered, if a revision has been added since.
    pub fn revised_delivery(&self) -> Option<Action> {
        if self.revisions.is_undelivered { Some(self.delivery.as_ref()?.action) } else { None }
    }

    /// Whether a delivery by `action` takes a revision to the run's pull request. A push of the branch does that too.
    pub fn revises_pull_request(&self, action: Action) -> bool {
        self.revised_delivery() == Some(Action::Pr) && matches!(action, Action::Pr | Action::Preview)
    }

    /// Decides what `revision` does to the run, or says why the run cannot take it. `is_driven` says whether a live
    /// driver holds the run.
    pub fn effect_of_revision(
        &self,
        revision: &Revision,
        is_driven: bool,
    ) -> Result<RevisionEffect, Problem> {
        let name = &self.name;
        if self.has_revision(&revision.text) || (is_driven && self.is_revision_waiting(&revision.text)) {
            return Ok(RevisionEffect::Repeats);
        }
        let is_plan_in_view = if is_driven {
            self.waiting_checkpoint() == Some(Step::PlanCheckpoint)
        } else {
            self.next() == Some(Step::PlanCheckpoint)
        };
        if is_plan_in_view {
            self.may_change_plan()?;
            return Ok(RevisionEffect::ChangesPlan);
        }
        self.may_revise(revision.action)?;
        let has_open_plan_task = self.plan_tasks().iter().any(TaskState::is_open);
        let is_being_built =
            self.phase == Phase::PlanApproved && (has_open_plan_task || self.revisions.count == 0);
        if self.phase < Phase::PlanApproved || (is_being_built && !is_driven) {
            let hint = format!(
                "steer the work that is left with `autopilot tell --name {name} TEXT`, or let the run finish first"
            );
            return Err(refused(format!("{name} has no finished work to revise yet")).hint(hint));
        }
        if let Some(asking) = self.revision_tasks().iter().find(|state| self.is_blocked_by_question(state)) {
            let id = &asking.task.id;
            return Err(refused(format!("the worker on the revision {id} has asked a question"))
                .hint(format!("answer it first, with `autopilot tell --name {name} --task {id} TEXT`")));
        }
        if is_driven && self.next() == Some(Step::Deliver) && self.action == Some(Action::Merge) {
            return Err(refused(format!("{name} is being merged")).hint(format!(
                "to hold the merge back, run `autopilot stop --now --name {name}` and ask again"
            )));
        }
        Ok(RevisionEffect::AddsTask)
    }

    /// Fails if the run's work is of a kind, or has gone to a place, that a revision with `action` cannot follow.
    pub fn may_revise(&self, action: Option<Action>) -> Result<(), Problem> {
        let name = &self.name;
        if self.is_report_goal() {
            return Err(refused(format!("{name} writes a report, and has no change to revise"))
                .hint("ask for what you want with a new `autopilot goal`"));
        }
        if matches!(self.following.end, Some(PrEnd::Merged { .. })) {
            return Err(refused(format!("the pull request of {name} is merged"))
                .hint("start a new run for the change, as with `autopilot plan TEXT`"));
        }
        if self.final_action() == Some(Action::Merge) && action.is_none() {
            return Err(refused(format!("{name} is merged into {}", self.base.branch))
                .hint("say how to deliver the change, with --action merge or --action pr"));
        }
        Ok(())
    }

    /// Returns the error for a revision whose pull request is merged or closed.
    pub fn pull_request_is_gone(&self) -> Problem {
        let message =
            format!("the pull request of {} is merged or closed, so no revision can reach it", self.name);
        Problem::new(Kind::NotDelivered, message).hint(
            "reopen it and run the same command again, or start a new run; with `--action hold` the revision stays \
             on the local branch, and a later `--action pr` opens a new pull request",
        )
    }

    /// Returns the event that makes `revision` a task. Finished work is delivered as it was, unless the revision
    /// names an action.
    pub fn revised_event(&self, revision: &Revision) -> Event {
        let action = revision.action.or(self.final_action());
        Event::Revised { revision: Revision { text: revision.text.clone(), action } }
    }

    /// Returns the events for the waiting revisions that can become tasks now. They wait for the tasks and the
    /// attempts that are under way, since going back would abandon an attempt that is paid for.
    pub fn due_revisions(&self) -> Vec<Event> {
        if self.phase < Phase::ImplementDone || self.open_attempts().next().is_some() {
            return Vec::new();
        }
        let due = self.revisions.waiting.iter().filter(|revision| self.may_revise(revision.action).is_ok());
        due.map(|revision| self.revised_event(revision)).collect()
    }

    pub(super) fn receive_revision(&mut self, revision: Revision) {
        if !self.is_revision_waiting(&revision.text) && !self.has_revision(&revision.text) {
            self.revisions.waiting.push(revision);
        }
    }

    /// Adds the revision's task, and takes the run back to its implement step.
    pub(super) fn add_revision(&mut self, revision: Revision) {
        self.revisions.waiting.retain(|waiting| waiting.text != revision.text);
        // No plan file has a revision, so asking for another one is the way to give up one that is blocked.
        for n in self.plan_tasks().len()..self.tasks.len() {
            if self.task_status(&self.tasks[n]) == TaskStatus::Blocked {
                self.tasks[n].task.left_out = Some(LeftOut::Cancelled);
            }
        }
        let key = format!("{KEY_PREFIX}{}", self.revisions.count + 1);
        let task = Task { title: revision.title(), body: revision.text, ..Task::default() };
        self.append_revision_task(TaskState { key, task, ..TaskState::default() });
        self.action = revision.action.or(self.action);
        if self.phase > Phase::PlanApproved {
            self.rewind(Phase::PlanApproved);
        }
        self.revisions.is_undelivered = true;
        self.revisions.caused_rewind = true;
    }

    /// Removes the revisions from the run's tasks, so that the plan's tasks can be replaced.
    pub(super) fn take_revision_tasks(&mut self) -> Vec<TaskState> {
        let revisions = self.tasks.split_off(self.plan_tasks().len());
        self.revisions.count = 0;
        revisions
    }

    /// Adds a revision's task after all others, with an id that no other task has.
    pub(super) fn append_revision_task(&mut self, mut state: TaskState) {
        self.revisions.count += 1;
        state.task.id = format!("R{}", self.revisions.count);
        while self.tasks.iter().any(|other| other.task.id.eq_ignore_ascii_case(&state.task.id)) {
            state.task.id.insert(0, 'R');
        }
        self.tasks.push(state);
    }

    pub(super) fn note_revisions_delivered(&mut self) {
        self.revisions.is_undelivered = false;
    }

    fn is_revision_waiting(&self, text: &str) -> bool {
        self.revisions.waiting.iter().any(|waiting| waiting.text == text)
    }

    /// Whether `text` is the latest change that a person asked for, or a revision that is still to do.
    fn has_revision(&self, text: &str) -> bool {
        let revisions = self.revision_tasks();
        let latest = revisions.last().map(|state| &state.task.body).or(self.change_requests.last());
        latest.is_some_and(|latest| latest == text)
            || revisions.iter().any(|state| state.is_open() && state.task.body == text)
    }

    /// Returns how the run was delivered, if it is finished.
    fn final_action(&self) -> Option<Action> {
        if self.phase == Phase::Merged { Some(self.delivery.as_ref()?.action) } else { None }
    }

    fn is_report_goal(&self) -> bool {
        let spec = self.goal.as_ref().and_then(|goal| goal.spec.as_ref());
        spec.is_some_and(|spec| !spec.archetype.loops()) && self.plan_tasks().is_empty()
    }

    fn is_blocked_by_question(&self, state: &TaskState) -> bool {
        let last = self.attempts.iter().rfind(|attempt| attempt.subject.keys().contains(&state.key));
        self.task_status(state) == TaskStatus::Blocked
            && last.is_some_and(|attempt| matches!(attempt.verdict, Some(Verdict::Blocked { .. })))
    }
}

fn refused(message: String) -> Problem {
    Problem::new(Kind::Refused, message)
}

#[cfg(test)]
mod tests {
    use super::RevisionEffect::{AddsTask, Repeats};
    use super::*;
    use crate::model::{CommitId, Delivery, Order, Plan};

    fn revision(text: &str) -> Revision {
        Revision::new(text, None).unwrap()
    }

    fn plan(ids: &[&str]) -> Event {
        let task = |id: &&str| Task { id: (*id).into(), title: format!("Do {id}"), ..Task::default() };
        let plan = Plan { tasks: ids.iter().map(task).collect(), order: Order::Declared, ..Plan::default() };
        Event::PlanSet { text: String::new(), plan, file_sum: None }
    }

    fn after(mut run: Run, event: Event) -> Run {
        run.apply(event, Default::default());
        run
    }

    fn with_all_accepted(mut run: Run, phase: Phase) -> Run {
        for state in &mut run.tasks {
            state.accepted = true;
        }
        Run { phase, ..run }
    }

    fn delivered(run: Run, action: Action) -> Run {
        let delivery = Delivery { action, commit: CommitId::fake("abc"), url: None, note: None };
        after(with_all_accepted(run, Phase::ReviewApproved), Event::Delivered { delivery })
    }

    fn planned() -> Run {
        Run { phase: Phase::PlanApproved, ..after(Run::default(), plan(&["1"])) }
    }

    fn revised(run: Run, text: &str) -> Run {
        let event = run.revised_event(&revision(text));
        after(run, event)
    }

    #[test]
    fn a_revision_is_taken_once_there_is_work_to_revise() {
        let held = || delivered(planned(), Action::Hold);
        let twice = delivered(revised(revised(held(), "more"), "other"), Action::Hold);
        let merged_pr =
            after(delivered(planned(), Action::Pr), Event::PrEnded { end: PrEnd::Merged { commit: None } });
        let merging =
            Run { action: Some(Action::Merge), ..with_all_accepted(planned(), Phase::ReviewApproved) };
        for (case, run, is_driven, effect) in [
            ("held", held(), false, Some(AddsTask)),
            ("in review", with_all_accepted(planned(), Phase::ImplementDone), false, Some(AddsTask)),
            ("no worktree yet", Run::default(), true, None),
            ("stopped among its tasks", planned(), false, None),
            ("working on its tasks", planned(), true, Some(AddsTask)),
            ("cut off", revised(held(), "more"), false, Some(Repeats)),
            ("cut off with a later one", revised(revised(held(), "more"), "other"), false, Some(Repeats)),
            ("cut off in another", revised(held(), "other"), false, Some(AddsTask)),
            ("just delivered", delivered(revised(held(), "more"), Action::Pr), false, Some(Repeats)),
            ("delivered before another", twice, false, Some(AddsTask)),
            ("merged", delivered(planned(), Action::Merge), false, None),
            ("merged pull request", merged_pr, false, None),
            ("being merged", merging, true, None),
        ] {
            assert_eq!(run.effect_of_revision(&revision("more"), is_driven).ok(), effect, "{case}");
        }
        assert_eq!(delivered(planned(), Action::Merge).may_revise(Some(Action::Merge)), Ok(()));
    }

    #[test]
    fn a_revision_stays_the_last_task_through_an_edit_of_the_plan() {
        let run = revised(delivered(planned(), Action::Hold), "## Task 1: a\n## Task 2: b");
        assert_eq!(
            (run.action, run.next(), run.title()),
            (Some(Action::Hold), Some(Step::Implement), "Do 1".into())
        );
        let run = after(with_all_accepted(run, Phase::Merged), plan(&["1", "r1"]));
        let tasks: Vec<_> = run.tasks.iter().map(|state| (state.task.id.as_str(), state.accepted)).collect();
        assert_eq!(tasks, [("1", true), ("r1", false), ("RR1", true)]);
        assert_eq!(run.needs(4), [vec![], vec![], vec![0, 1]]);
        assert_eq!(run.read_plan().tasks.len(), 2);
    }

    #[test]
    fn a_new_revision_replaces_one_that_is_blocked() {
        let run = revised(delivered(planned(), Action::Pr), "impossible");
        let blocked = Event::Blocked { subject: run.tasks[1].subject() };
        let run = revised(after(run, blocked), "possible");
        assert_eq!(Vec::from_iter(run.open_tasks().map(|state| &state.task.title)), ["possible"]);
        assert!(run.revises_pull_request(Action::Pr) && !run.revises_pull_request(Action::Hold));
    }

    #[test]
    fn a_sent_revision_waits_for_the_tasks_and_is_added_once() {
        let mut run = planned();
        run.receive_revision(revision("more"));
        run.receive_revision(revision("more"));
        assert_eq!(run.due_revisions(), []);
        let run = with_all_accepted(run, Phase::ImplementDone);
        let [due] = &run.due_revisions()[..] else { panic!("one revision is due") };
        let run = after(run.clone(), due.clone());
        assert_eq!((run.revision_tasks().len(), run.revisions.waiting.len()), (1, 0));
    }

    #[test]
    fn the_title_is_the_first_line_with_words() {
        for (text, title) in [
            ("use the cache", "use the cache"),
            ("\n---\n- [ ] Rename `x`\n- and y", "Rename `x`"),
            ("## 1. Comments\nmore", "Comments"),
            ("--force must ask first", "--force must ask first"),
            ("???", "???"),
        ] {
            assert_eq!(revision(text).title(), title);
        }
        assert!(
            Revision::new(" \n", None).is_err() && Revision::new(&"x".repeat(TEXT_LIMIT + 1), None).is_err()
        );
    }
}
