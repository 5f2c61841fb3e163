//! A run's tasks: how each stands, what it waits for, and which to attempt next.

use std::collections::HashMap;

use serde::Serialize;

use super::schedule::{self, Node, Standing};
use super::{Attempt, Order, Run, Subject, Task, Verdict};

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

    /// A worker has yet to do it. Optional tasks are left to the user.
    pub fn is_open(&self) -> bool {
        !self.is_done() && !self.task.optional
    }

    pub fn subject(&self) -> Subject {
        Subject::Tasks { keys: vec![self.key.clone()] }
    }
}

impl Run {
    pub fn open_tasks(&self) -> impl Iterator<Item = &TaskState> {
        self.tasks.iter().filter(|state| state.is_open())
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
        } else if self.blocked.iter().any(|subject| subject.keys().contains(&task.key)) {
            TaskStatus::Blocked
        } else {
            TaskStatus::Open
        }
    }

    /// The worker's question, or why its last attempt failed.
    pub fn blocked_by<'a>(&'a self, task: &'a TaskState) -> Option<&'a str> {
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
                // A task that is ticked or optional passes on what it waits for, so that a chain holds.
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
