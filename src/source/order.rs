//! Puts a plan's tasks in run order, in which each task comes after all the tasks that it needs.

use std::collections::HashSet;

use crate::model::schedule::{self, Node};
use crate::model::{LeftOut, Order, Plan, Problem, Task, text};

/// The most dependencies that a plan may have. A few words can make each task of one phase need each task of
/// another, so the count can grow as the square of the plan's size.
pub const NEED_LIMIT: usize = 1_000_000;

/// A plan as a reader finds it, with its tasks in file order.
pub struct UnorderedPlan {
    /// Its `order` becomes `Listed` later if no two tasks turn out to run together.
    pub plan: Plan,
    /// One entry for each task.
    pub constraints: Vec<Constraints>,
    /// The problem with a line that looks like a task, and could not be read as one.
    pub typo: Option<Problem>,
}

/// What decides a task's place in the run order.
#[derive(Clone, Default)]
pub struct Constraints {
    pub needs: Vec<Need>,
    /// Among the tasks that could go next, the one with the lowest rank goes first. File order breaks a tie.
    pub rank: i64,
    /// Neighbours with the same group and the same rank may run together.
    pub parallel_group: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Need {
    /// The index of the needed task, in file order.
    pub task: usize,
    /// The line on which the dependency is written, counted from 1.
    pub line: usize,
}

impl UnorderedPlan {
    /// Returns the plan with its tasks in run order. The caller puts the file's name before a problem's message.
    pub fn into_ordered(self) -> Result<Plan, Problem> {
        let Self { mut plan, mut constraints, typo } = self;
        if let Some(problem) = typo {
            return Err(problem);
        }
        for task in &mut constraints {
            let mut seen = HashSet::new();
            task.needs.retain(|need| seen.insert(need.task));
        }
        let sequence = run_order(&constraints).map_err(|cycle| cycle_problem(&cycle, &plan.tasks))?;
        let ids: Vec<String> = plan.tasks.iter().map(|task| task.id.clone()).collect();
        let mut tasks = Vec::new();
        let mut previous = None;
        for index in sequence {
            let joins_previous = plan.order != Order::Declared
                && previous.is_some_and(|previous| may_run_beside(&constraints, index, previous));
            tasks.push(Task {
                depends_on: constraints[index].needs.iter().map(|need| ids[need.task].clone()).collect(),
                joins_previous,
                ..std::mem::take(&mut plan.tasks[index])
            });
            previous = Some(index);
        }
        if plan.order != Order::Declared && !tasks.iter().any(|task| task.joins_previous) {
            plan.order = Order::Listed;
        }
        mark_waiting_tasks(&mut tasks);
        Ok(Plan { tasks, ..plan })
    }
}

fn may_run_beside(constraints: &[Constraints], task: usize, previous: usize) -> bool {
    let own = &constraints[task];
    let other = &constraints[previous];
    own.parallel_group.is_some()
        && own.parallel_group == other.parallel_group
        && own.rank == other.rank
        && own.needs.iter().all(|need| need.task != previous)
}

/// Marks each task that depends on a blocked task as waiting. A task that merely follows a blocked one in the
/// file does not wait, since whoever marks a task as blocked and starts the plan wants the rest done.
fn mark_waiting_tasks(tasks: &mut [Task]) {
    let mut held_up: HashSet<String> = HashSet::new();
    for task in tasks.iter_mut().filter(|task| !task.done) {
        if task.left_out.is_none()
            && let Some(need) = task.depends_on.iter().find(|need| held_up.contains(*need))
        {
            task.left_out = Some(LeftOut::Waiting { need: need.clone() });
        }
        if task.left_out.as_ref().is_some_and(LeftOut::is_temporary) {
            held_up.insert(task.id.clone());
        }
    }
}

/// Returns the tasks' indexes in run order, or else the needs that make up a cycle.
fn run_order(constraints: &[Constraints]) -> Result<Vec<usize>, Vec<Need>> {
    // The scheduler prefers earlier nodes, so the tasks become nodes in the order of their ranks.
    let mut task_of_node: Vec<usize> = (0..constraints.len()).collect();
    task_of_node.sort_by_key(|task| constraints[*task].rank);
    let mut node_of_task = vec![0; constraints.len()];
    for (node, task) in task_of_node.iter().enumerate() {
        node_of_task[*task] = node;
    }
    let node = |task: &usize| Node {
        needs: constraints[*task].needs.iter().map(|need| node_of_task[need.task]).collect(),
        ..Node::default()
    };
    let nodes: Vec<Node> = task_of_node.iter().map(node).collect();
    let sequence = schedule::sequence(&nodes);
    if sequence.len() == nodes.len() {
        return Ok(sequence.into_iter().map(|node| task_of_node[node]).collect());
    }
    let cycle = schedule::cycles(&nodes).swap_remove(0);
    let mut needs = Vec::new();
    for (position, node) in cycle.iter().enumerate() {
        let next_task = task_of_node[cycle[(position + 1) % cycle.len()]];
        needs.extend(constraints[task_of_node[*node]].needs.iter().find(|need| need.task == next_task));
    }
    Err(needs)
}

fn cycle_problem(cycle: &[Need], tasks: &[Task]) -> Problem {
    // Each need belongs to the task that the need before it points at.
    let needs_before = cycle.last().into_iter().chain(cycle);
    let mut links = Vec::new();
    for (before, need) in needs_before.zip(cycle) {
        links.push(format!("{} needs {} (line {})", tasks[before.task].id, tasks[need.task].id, need.line));
    }
    Problem::usage(format!("has a cycle of dependencies: {}", text::list(&links, 12, ", ")))
        .hint("remove one of these dependencies")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ordered(needs: &[Vec<usize>]) -> Result<Plan, Problem> {
        let of_task = |needs: &Vec<usize>| Constraints {
            needs: needs.iter().map(|&task| Need { task, line: 1 }).collect(),
            ..Constraints::default()
        };
        let tasks = (0..needs.len()).map(|at| Task { id: at.to_string(), ..Task::default() }).collect();
        let constraints = needs.iter().map(of_task).collect();
        UnorderedPlan { plan: Plan { tasks, ..Plan::default() }, constraints, typo: None }.into_ordered()
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let mut needs: Vec<_> = (1..=20_000).map(|next| vec![next % 20_000]).collect();
        assert!(ordered(&needs).unwrap_err().message.ends_with("and 19988 more"));
        needs[19_999].clear();
        assert_eq!(ordered(&needs).unwrap().tasks[0].id, "19999");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_task_follows_its_needs(needs in prop::collection::vec(prop::collection::vec(0..24usize, 0..3), 8)) {
            let needs: Vec<Vec<usize>> =
                needs.into_iter().map(|needs| needs.into_iter().filter(|task| *task < 8).collect()).collect();
            let mut reach: Vec<HashSet<usize>> = needs.iter().map(|it| it.iter().copied().collect()).collect();
            for _ in 0..8 {
                reach = reach.iter().map(|it| it.iter().flat_map(|at| &needs[*at]).chain(it).copied().collect()).collect();
            }
            let result = ordered(&needs);
            prop_assert_eq!(result.is_err(), (0..8).any(|at| reach[at].contains(&at)));
            let mut seen = HashSet::new();
            for task in result.iter().flat_map(|plan| &plan.tasks) {
                prop_assert!(task.depends_on.iter().all(|id| seen.contains(id)) && seen.insert(&task.id));
            }
            prop_assert!(result.is_err() || seen.len() == 8);
        }
    }
}
