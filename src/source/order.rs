//! Puts a plan's tasks in run order, in which each comes after all that it needs.

use std::collections::HashSet;

use crate::model::schedule::{self, Node};
use crate::model::{LeftOut, Order, Plan, Problem, Task, text};

/// A plan as a reader finds it: in file order, and with `order` as it would be if any tasks joined.
pub struct Unordered {
    pub plan: Plan,
    /// One for each task.
    pub places: Vec<Place>,
    /// A line that looks like a task, and could not be read as one.
    pub refusal: Option<Problem>,
}

#[derive(Clone, Default)]
pub struct Place {
    pub needs: Vec<Need>,
    /// Of the tasks that are free to go next, the lowest rank does, and then the first in the file.
    pub rank: i64,
    /// Neighbours of one cohort and rank may run together.
    pub cohort: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Need {
    /// Its position in the file.
    pub task: usize,
    /// Where the need is written, from 1.
    pub line: usize,
}

impl Unordered {
    /// A problem's message lacks its subject, which is the file's name.
    pub fn ordered(self) -> Result<Plan, Problem> {
        let Self { mut plan, mut places, refusal: slip } = self;
        if let Some(problem) = slip {
            return Err(problem);
        }
        for place in &mut places {
            let mut seen = HashSet::new();
            place.needs.retain(|need| seen.insert(need.task));
        }
        let sequence = sequence(&places).map_err(|cycle| refusal(&cycle, &plan.tasks))?;
        let ids: Vec<String> = plan.tasks.iter().map(|task| task.id.clone()).collect();
        let joins = |place: &Place, before: usize| {
            place.cohort.is_some()
                && (place.cohort, place.rank) == (places[before].cohort, places[before].rank)
                && place.needs.iter().all(|need| need.task != before)
        };
        let (mut tasks, mut previous) = (Vec::new(), None);
        for at in sequence {
            let place = &places[at];
            tasks.push(Task {
                depends_on: place.needs.iter().map(|need| ids[need.task].clone()).collect(),
                joins_previous: plan.order != Order::Declared && previous.is_some_and(|it| joins(place, it)),
                ..std::mem::take(&mut plan.tasks[at])
            });
            previous = Some(at);
        }
        if plan.order != Order::Declared && !tasks.iter().any(|task| task.joins_previous) {
            plan.order = Order::Listed;
        }
        hold_dependants(&mut tasks);
        Ok(Plan { tasks, ..plan })
    }
}

/// A task that names a blocked one as its need waits for it. One that merely follows it in the file does
/// not, since whoever marks a task as blocked and starts the plan wants the rest done.
fn hold_dependants(tasks: &mut [Task]) {
    let mut held: HashSet<String> = HashSet::new();
    for task in tasks.iter_mut().filter(|task| !task.done) {
        if task.left_out.is_none()
            && let Some(need) = task.depends_on.iter().find(|need| held.contains(*need))
        {
            task.left_out = Some(LeftOut::Waiting { need: need.clone() });
        }
        if task.left_out.as_ref().is_some_and(LeftOut::is_owed) {
            held.insert(task.id.clone());
        }
    }
}

/// The tasks' positions in run order, or else the needs that make up a cycle.
fn sequence(places: &[Place]) -> Result<Vec<usize>, Vec<Need>> {
    let mut by_rank: Vec<usize> = (0..places.len()).collect();
    by_rank.sort_by_key(|at| places[*at].rank);
    let mut turns = vec![0; places.len()];
    by_rank.iter().enumerate().for_each(|(turn, at)| turns[*at] = turn);
    let node = |at: &usize| Node {
        needs: places[*at].needs.iter().map(|need| turns[need.task]).collect(),
        ..Node::default()
    };
    let nodes: Vec<Node> = by_rank.iter().map(node).collect();
    let sequence = schedule::sequence(&nodes);
    if sequence.len() == nodes.len() {
        return Ok(sequence.into_iter().map(|turn| by_rank[turn]).collect());
    }
    let cycle = schedule::cycles(&nodes).swap_remove(0);
    let link = |(from, to): (&usize, &usize)| {
        places[by_rank[*from]].needs.iter().find(|need| need.task == by_rank[*to])
    };
    Err(cycle.iter().zip(cycle.iter().cycle().skip(1)).filter_map(link).copied().collect())
}

fn refusal(cycle: &[Need], tasks: &[Task]) -> Problem {
    let link = |(from, to): (&Need, &Need)| {
        format!("{} needs {} (line {})", tasks[from.task].id, tasks[to.task].id, to.line)
    };
    let links: Vec<String> = cycle.last().into_iter().chain(cycle).zip(cycle).map(link).collect();
    Problem::usage(format!("has a cycle of dependencies: {}", text::list(&links, 12, ", ")))
        .hint("remove one of these dependencies")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ordered(needs: &[Vec<usize>]) -> Result<Plan, Problem> {
        let place = |needs: &Vec<usize>| Place {
            needs: needs.iter().map(|&task| Need { task, line: 1 }).collect(),
            ..Place::default()
        };
        let tasks = (0..needs.len()).map(|at| Task { id: at.to_string(), ..Task::default() }).collect();
        let places = needs.iter().map(place).collect();
        Unordered { plan: Plan { tasks, ..Plan::default() }, places, refusal: None }.ordered()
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
