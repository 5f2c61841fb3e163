//! A run's tasks: how each stands, what it waits for, and which to attempt next.

use std::collections::HashMap;

use serde::Serialize;

use super::schedule::{self, Node, Standing};
use super::{Attempt, LeftOut, Order, Phase, Run, Step, Subject, Task, Verdict, text};

/// So many blocked tasks suggest a fault in the plan or the project, on which more calls would be wasted.
pub const BLOCKED_LIMIT: usize = 3;
/// After so many conflicts a task runs alone, where it can have none.
const CONFLICT_LIMIT: usize = 2;
/// Each task of a group needs all of the group before, so their size bounds the graph's.
const GROUP_LIMIT: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct TaskState {
    pub key: String,
    pub task: Task,
    pub accepted: bool,
    /// Its work may be on the branch already, so an empty change is no fault.
    pub redo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskStatus {
    Open,
    Done,
    Blocked,
}

impl TaskState {
    pub fn is_done(&self) -> bool {
        self.accepted || self.task.done
    }

    /// A worker has yet to do it, and the plan lets one.
    pub fn is_open(&self) -> bool {
        !self.accepted && self.task.is_for_worker()
    }

    /// The work is not complete without it: it is open, or the plan blocks it.
    pub fn is_unfinished(&self) -> bool {
        !self.is_done() && !self.task.optional && self.task.left_out.as_ref().is_none_or(LeftOut::is_owed)
    }

    /// A word or two for why it gets no worker although it is not done.
    pub fn left_out(&self) -> Option<&'static str> {
        if self.is_done() {
            return None;
        }
        match self.task.left_out {
            Some(LeftOut::Cancelled) => Some("cancelled"),
            _ if self.task.optional => Some("optional"),
            Some(LeftOut::Blocked { .. }) => Some("blocked"),
            Some(LeftOut::Waiting { .. }) => Some("waiting"),
            Some(LeftOut::ForPerson) => Some("for a person"),
            None => None,
        }
    }

    /// The same as a phrase, with the plan's reason.
    pub fn why_left_out(&self) -> Option<String> {
        self.left_out()?;
        Some(match &self.task.left_out {
            Some(LeftOut::Cancelled) => "cancelled in the plan".into(),
            _ if self.task.optional => "optional: left to you".into(),
            Some(LeftOut::Blocked { reason }) if reason.is_empty() => "blocked in the plan".into(),
            Some(LeftOut::Blocked { reason }) => format!("blocked in the plan: {reason}"),
            Some(LeftOut::Waiting { need }) => format!("waits for task {need}, which cannot be done yet"),
            Some(LeftOut::ForPerson) | None => "left to you: no worker may push or publish".into(),
        })
    }

    pub fn subject(&self) -> Subject {
        Subject::Tasks { keys: vec![self.key.clone()] }
    }
}

impl Run {
    pub fn open_tasks(&self) -> impl Iterator<Item = &TaskState> {
        self.tasks.iter().filter(|state| state.is_open())
    }

    /// The tasks that keep the work from being merged: those still to do, those that the plan marks as
    /// blocked, and those that wait for them. Cancelled and optional tasks and a person's are not among them.
    pub fn unfinished_tasks(&self) -> impl Iterator<Item = &TaskState> {
        self.tasks.iter().filter(|state| state.is_unfinished())
    }

    /// The plan's text, led by the tasks that got no worker, so that no reviewer or fixer asks for them.
    /// A planner gets the text alone, since it would copy the list into its next draft.
    pub fn plan_for_prompt(&self) -> String {
        let line = |state: &TaskState| {
            Some(format!("- {} {} ({})", state.task.id, state.task.title, state.left_out()?))
        };
        let lines: Vec<String> = self.tasks.iter().filter_map(line).collect();
        if lines.is_empty() || self.phase < Phase::PlanApproved || self.next() == Some(Step::Plan) {
            return self.plan.text.clone();
        }
        format!(
            "These tasks of the plan are left out on purpose, and the change should not contain them:\n{}\n\n{}",
            text::list(&lines, 50, "\n"),
            self.plan.text
        )
    }

    /// Phrases for whoever receives the work: what the plan still holds back, and what is theirs to do.
    pub fn left_out_concerns(&self) -> Vec<String> {
        let mut blocked = Vec::new();
        let mut for_person = Vec::new();
        for state in self.tasks.iter().filter(|state| !state.is_done() && !state.task.optional) {
            match &state.task.left_out {
                Some(LeftOut::Blocked { .. } | LeftOut::Waiting { .. }) => blocked.push(&state.task.id),
                Some(LeftOut::ForPerson) => for_person.push(&state.task.id),
                Some(LeftOut::Cancelled) | None => {}
            }
        }
        let mut concerns = Vec::new();
        for (ids, what) in [(blocked, "blocked in the plan and not done"), (for_person, "left to a person")] {
            if !ids.is_empty() {
                concerns.push(format!("{what}: task {}", text::list(&ids, 5, ", ")));
            }
        }
        concerns
    }

    pub fn tasks_of<'a>(&'a self, keys: &'a [String]) -> impl Iterator<Item = &'a TaskState> {
        self.tasks.iter().filter(|state| keys.contains(&state.key))
    }

    pub fn attempts_at<'a>(&'a self, task: &'a TaskState) -> impl DoubleEndedIterator<Item = &'a Attempt> {
        self.attempts.iter().filter(|attempt| attempt.spent() && attempt.subject.keys().contains(&task.key))
    }

    pub fn task_status(&self, task: &TaskState) -> TaskStatus {
        if task.is_done() {
            TaskStatus::Done
        } else if self.blocked.iter().any(|subject| subject.keys().contains(&task.key))
            || (task.is_unfinished() && matches!(task.task.left_out, Some(LeftOut::Blocked { .. })))
        {
            TaskStatus::Blocked
        } else {
            TaskStatus::Open
        }
    }

    /// The plan's reason, the worker's question, or why its last attempt failed.
    pub fn blocked_by<'a>(&'a self, task: &'a TaskState) -> Option<&'a str> {
        if let Some(LeftOut::Blocked { reason }) = &task.task.left_out
            && task.is_unfinished()
        {
            return Some(if reason.is_empty() { "the plan marks it as blocked" } else { reason });
        }
        self.attempts_at(task)
            .next_back()
            .filter(|_| self.task_status(task) == TaskStatus::Blocked)?
            .failure()
    }

    /// For each task, the positions of those that it needs. All are earlier ones.
    pub fn needs(&self, slots: usize) -> Vec<Vec<usize>> {
        let positions: HashMap<&str, usize> =
            self.tasks.iter().enumerate().map(|(n, state)| (state.task.id.as_str(), n)).collect();
        let (mut before, mut group) = (0..0, 0);
        let needs = |(n, state): (usize, &TaskState)| {
            if !(slots > 1 && state.task.joins_previous && n - group < GROUP_LIMIT) {
                (before, group) = (group..n, n);
            }
            let declared = state.task.depends_on.iter().filter_map(|id| positions.get(id.as_str()).copied());
            let listed = before.clone().filter(|_| self.plan.order != Order::Declared);
            let mut needs: Vec<usize> = listed.chain(declared.filter(|need| *need < n)).collect();
            needs.sort_unstable();
            needs.dedup();
            needs
        };
        self.tasks.iter().enumerate().map(needs).collect()
    }

    /// The tasks as the scheduler sees them. `running` are those that the caller is at.
    fn nodes(&self, slots: usize, running: &[Subject]) -> Vec<Node> {
        let mut conflicts: HashMap<&String, usize> = HashMap::new();
        for attempt in
            self.attempts.iter().filter(|it| matches!(it.verdict, Some(Verdict::Conflicted { .. })))
        {
            attempt.subject.keys().iter().for_each(|key| *conflicts.entry(key).or_default() += 1);
        }
        let mut nodes: Vec<Node> = Vec::new();
        for (state, needs) in self.tasks.iter().zip(self.needs(slots)) {
            let standing = if running.iter().any(|subject| subject.keys().contains(&state.key)) {
                Standing::Running
            } else if state.is_open() && self.task_status(state) == TaskStatus::Open {
                Standing::Open
            } else if !state.is_open() && needs.iter().all(|need| nodes[*need].standing == Standing::Done) {
                Standing::Done
            } else {
                // A task that gets no worker passes on what it waits for, so that a chain holds.
                Standing::Stuck
            };
            let alone = conflicts.get(&state.key).is_some_and(|count| *count >= CONFLICT_LIMIT);
            nodes.push(Node { needs, standing, alone });
        }
        nodes
    }

    /// What to attempt beside `running`. Attempts that an earlier start left open come first.
    pub fn tasks_to_start(&self, slots: usize, running: &[Subject]) -> Vec<Subject> {
        let left_open =
            self.open_attempts().map(|attempt| &attempt.subject).filter(|it| !running.contains(it));
        let mut next: Vec<Subject> = left_open.take(slots.saturating_sub(running.len())).cloned().collect();
        if self.blocked.len() < BLOCKED_LIMIT {
            let nodes = self.nodes(slots, &[running, &next].concat());
            next.extend(schedule::starts(&nodes, slots).into_iter().map(|n| self.tasks[n].subject()));
        }
        next
    }

    /// Whether these tasks are still to do, and wait for no other.
    pub(super) fn are_due(&self, keys: &[String]) -> bool {
        let [key] = keys else { return self.open_tasks().map(|task| &task.key).take(keys.len()).eq(keys) };
        let nodes = self.nodes(usize::MAX, &[]);
        self.tasks.iter().zip(&nodes).any(|(state, node)| {
            state.key == *key
                && node.standing == Standing::Open
                && node.needs.iter().all(|need| nodes[*need].standing == Standing::Done)
        })
    }
}
