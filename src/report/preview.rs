//! What `--dry-run` shows.

use serde_json::{Value, json};

use super::table;
use crate::config::{Implement, Settings, Visual};
use crate::gate::criteria::explain_not_run;
use crate::model::{Action, Criterion, Order, Role, Run, Step, Task, TaskState, text};

pub struct Preview {
    /// The run as it would stand once started.
    pub run: Run,
    pub steps: Vec<Step>,
    pub setup: Option<String>,
    pub action: Action,
    pub cross: Option<&'static str>,
    pub slots: usize,
    pub managed: bool,
    pub settings: Settings,
}

impl Preview {
    /// The calls of a run in which nothing is rejected and nothing is found.
    fn calls(&self) -> Vec<(Role, usize)> {
        let open = if self.steps.contains(&Step::Plan) { 1 } else { self.run.open_tasks().count() };
        let workers = if self.settings.implement == Implement::Whole { open.min(1) } else { open };
        let needs_fetch =
            self.run.ticket.is_none() && self.run.issue().is_none() && self.settings.linear_api_key.is_none();
        let reviews = usize::from(open > 0 || self.run.head != self.run.base.commit);
        if let Some(goal) = &self.run.goal {
            return Vec::from_iter(goal.spec.is_none().then_some((Role::Goal, 1)));
        }
        let all = [
            (Step::Research, Role::Fetch, usize::from(needs_fetch)),
            (Step::Research, Role::Research, 1),
            (Step::Plan, Role::Plan, 1),
            (Step::Implement, Role::Worker, workers),
            (Step::Review, Role::Reviewer, reviews),
            (Step::Review, Role::Cross, reviews * usize::from(self.cross.is_some())),
            (Step::Review, Role::Adversary, reviews),
            (Step::Visual, Role::Visual, reviews * usize::from(self.settings.visual == Visual::On)),
            (Step::Verify, Role::TestPlan, reviews),
            (Step::Verify, Role::Verifier, reviews),
            (Step::Deliver, Role::Master, usize::from(self.managed)),
        ];
        all.into_iter()
            .filter(|(step, _, n)| *n > 0 && self.steps.contains(step))
            .map(|(_, role, n)| (role, n))
            .collect()
    }

    pub fn json(&self) -> Value {
        let run = &self.run;
        let task = |(state, needs): (&TaskState, Vec<usize>)| {
            let needs: Vec<&String> = needs.into_iter().map(|need| &run.tasks[need].task.id).collect();
            let Task { id, title, optional, .. } = &state.task;
            json!({"id": id, "title": title, "done": state.is_done(), "optional": optional,
                "left_out": state.left_out(), "depends_on": needs})
        };
        let criterion = |own: &Criterion<'_>| json!({"id": own.id, "task": own.spec.task, "text": own.spec.text, "commands": own.due(), "not_run": explain_not_run(own)});
        let mut all = json!({
            "name": run.name,
            "worktree": run.worktree,
            "branch": run.branch,
            "verify_cmd": run.commands.verify,
            "setup_cmd": self.setup,
            "action": self.action,
            "steps": self.steps,
            "rule": run.plan.rule,
            "parallel": self.slots,
            "goal": run.goal.as_ref().and_then(|goal| goal.spec.as_ref()),
            "agent": run.models.agent,
            "models": run.models.roles,
            "expected_calls": self.calls().iter().map(|(_, n)| n).sum::<usize>(),
        });
        // The macro would copy these long lists.
        all["tasks"] = run.tasks.iter().zip(run.needs(self.slots)).map(task).collect();
        all["criteria"] = run.criteria().iter().map(criterion).collect();
        all
    }

    pub fn text(&self) -> String {
        let run = &self.run;
        let steps: Vec<String> = self.steps.iter().map(Step::to_string).collect();
        let facts = [
            ("Run", run.name.clone()),
            ("Worktree", run.worktree.display().to_string()),
            ("Branch", run.branch.clone()),
            ("Set-up", self.setup.clone().unwrap_or("none".into())),
            (
                "Verify",
                run.commands.verify.clone().unwrap_or("none found, so the result would be unverified".into()),
            ),
            ("Steps", if steps.is_empty() { "none are left".into() } else { steps.join(", ") }),
            ("Delivery", self.action.to_string()),
            ("Cap", format!("${:.2}", self.settings.max_cost_usd.0)),
        ];
        let mut shown = table::for_answer(facts.map(|(name, value)| [name.into(), value]));
        if run.goal.is_some() {
            return format!("{}\n{shown}", super::goal::banner(run, &self.settings, self.action));
        }
        if !run.tasks.is_empty() {
            let (count, listed) = (text::count(run.tasks.len(), "task"), tasks(run, self.slots, usize::MAX));
            shown += &format!("\n{count}, read as {}, {}:\n{listed}", run.plan.rule, order(run));
        }
        if !run.criteria().is_empty() {
            shown += &format!("\nCriteria:\n{}", criteria(run, usize::MAX));
        }
        let calls = self.calls();
        let rows = calls.iter().map(|(role, n)| {
            let choice = run.models.roles.get(role).cloned().unwrap_or_default();
            let agent = match role {
                Role::Cross => self.cross.unwrap_or_default(),
                role => crate::agent::Agent::for_role(&self.settings, *role).name(),
            };
            let effort = choice.effort.map(|effort| format!("{effort} effort"));
            [
                format!("{n} × {role}"),
                agent.into(),
                choice.model.unwrap_or_default(),
                effort.unwrap_or_default(),
            ]
        });
        let total = match calls.iter().map(|(_, n)| n).sum() {
            0 => return shown + "\nNo call is expected.\n",
            total => text::count(total, "call"),
        };
        let caveat =
            if self.steps.contains(&Step::Plan) { ", and one more for each further task" } else { "" };
        shown + &format!("\n{total} if nothing is rejected or found{caveat}:\n{}", table::for_answer(rows))
    }
}

/// In what order the tasks run, to end a sentence with.
pub fn order(run: &Run) -> &'static str {
    match run.plan.order {
        Order::Declared => "to run by their dependencies",
        Order::Listed => "to run in this order",
        Order::Marks => "to run in this order, or with --parallel by their [P] marks",
        Order::Priorities => "to run in this order, or with --parallel by their priorities",
    }
}

/// At most `most` tasks in their order, from just before the first that is open.
pub fn tasks(run: &Run, slots: usize, most: usize) -> String {
    let first_open = run.tasks.iter().position(TaskState::is_open).unwrap_or(0);
    let skipped = first_open.saturating_sub(2).min(run.tasks.len().saturating_sub(most));
    let row = |(n, (state, needs)): (usize, (&TaskState, Vec<usize>))| {
        let is_plain = needs.is_empty() || (run.plan.order != Order::Declared && needs == [n - 1]);
        let needs: Vec<&String> = needs.into_iter().map(|need| &run.tasks[need].task.id).collect();
        let note = match state.why_left_out() {
            Some(why) => format!("({why})"),
            None if state.is_done() => "(done)".into(),
            None if is_plain => String::new(),
            None => format!("(after {})", text::list(&needs, 8, ", ")),
        };
        [state.task.id.clone(), format!("{} {note}", state.task.title)]
    };
    let rows = run.tasks.iter().zip(run.needs(slots)).enumerate().skip(skipped).take(most).map(row);
    table::aligned(rows) + &more(run.tasks.len(), most)
}

fn more(all: usize, most: usize) -> String {
    if all > most { format!("and {} more\n", all - most) } else { String::new() }
}

/// The first `most` criteria, each with who checks it.
pub fn criteria(run: &Run, most: usize) -> String {
    let all = run.criteria();
    let mut rows = Vec::new();
    for criterion in all.iter().take(most) {
        let (checker, what) = match criterion.due() {
            _ if criterion.waived => ("waived", criterion.spec.text.clone()),
            _ if criterion.left_to_user => ("you", criterion.spec.text.clone()),
            [] => ("reviewers", criterion.spec.text.clone()),
            commands => ("command", commands.join("; ")),
        };
        rows.push([criterion.id.clone(), checker.into(), text::line(&what, 300)]);
        for why in explain_not_run(criterion) {
            rows.push([String::new(), String::new(), why]);
        }
    }
    table::aligned(rows) + &more(all.len(), most)
}
