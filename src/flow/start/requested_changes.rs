//! What a person has changed or asked for since the last start, as events.

use anyhow::Result;

use super::request::StartRequest;
use crate::config::Visual;
use crate::flow::checkouts;
use crate::flow::context::{self, Drafting};
use crate::model::follow::Reaction;
use crate::model::{Action, Depth, Event, LeftOut, Phase, Problem, Run, Step, text};
use crate::report::terminal;
use crate::source::mark_changed_tasks;
use crate::store::views;

impl StartRequest {
    /// What the user has changed or asked for since the last start.
    pub(super) fn requested_changes(&self, run: &Run, warn: &mut dyn FnMut(String)) -> Result<Vec<Event>> {
        let (mut events, trusted) = (Vec::new(), are_views_trusted(run));
        let by_hand = rewind_by_hand(run, warn);
        let min_passing = if run.has_step(Step::Plan) { Phase::None } else { Phase::PlanApproved };
        events.extend(self.chosen_steps(run));
        if self.options.from.is_some_and(|from| run.redoing == Some(run.phase_before(from))) {
            warn("that --from was already carried out and is unfinished, so the run resumes".into());
        }
        let rewind =
            self.rewind_by_flag(run)?.into_iter().chain(by_hand).min().map(|phase| phase.max(min_passing));
        events.extend(rewind.filter(|phase| *phase < run.phase).map(|phase| Event::Rewound { phase }));

        let edited = if trusted { checkouts::edited_plan(run)? } else { None };
        match self.target.file.as_ref().filter(|file| run.plan.file_sum != Some(file.sum())) {
            Some(file)
                if edited.as_ref().is_some_and(
                    |edit| !matches!(edit, Event::PlanSet { text, .. } if *text == file.text),
                ) =>
            {
                let problem =
                    Problem::usage("both the plan file and its copy in .autopilot/plan.md were edited");
                let copy = views::folder(&run.worktree).join("plan.md");
                return Err(problem
                    .hint(format!("put all the edits in the plan file, and delete {}", copy.display()))
                    .into());
            }
            Some(file) => events.push(Event::PlanSet {
                text: file.text.clone(),
                plan: mark_changed_tasks(file.plan.clone(), run),
                file_sum: Some(file.sum()),
            }),
            None => events.extend(edited),
        }
        events.extend(self.answer_to_draft(run)?);
        if let Some((goal, asked)) = run.goal.as_ref().zip(self.options.asked.clone()) {
            let asked = asked.or(goal.asked.clone());
            events.extend((asked != goal.asked).then_some(Event::GoalAsked { asked }));
        }
        // Another process may have reacted to the same since this one looked.
        let is_new = |it: &Reaction| {
            run.phase == Phase::Merged
                && !it.keys.is_empty()
                && it.keys.iter().all(|key| !run.following.handled.contains(key))
        };
        events.extend(
            self.options.reaction.clone().filter(is_new).map(|reaction| Event::RoundStarted { reaction }),
        );
        let action = self.options.action.filter(|action| run.action != Some(*action));
        events.extend(action.map(|action| Event::ActionChosen { action }));
        let mut future = run.clone();
        events.iter().for_each(|event| future.apply(event.clone(), run.updated_at));
        if future.delivers_again(context::choose_action(&self.settings, &future, self.remote.is_some())) {
            events.push(Event::Rewound { phase: future.phase_before(Step::Deliver) });
        }
        Ok(events)
    }

    /// `--verify` is remembered. The `step` verb changes nothing, so that it takes what `next` has named.
    fn chosen_steps(&self, run: &Run) -> Vec<Event> {
        let (visual, verify) =
            (self.settings.visual != Visual::Off, self.options.verify.unwrap_or(run.verify));
        if self.options.only.is_some() || (visual, verify) == (!run.skips_visual, run.verify) {
            return Vec::new();
        }
        let has_landed = run.phase == Phase::Merged
            && run.delivery.as_ref().is_some_and(|done| done.action == Action::Merge);
        let is_due =
            ![Depth::Off, run.verify].contains(&verify) && run.phase > Phase::ReviewApproved && !has_landed;
        let back = is_due.then_some(Event::Rewound { phase: Phase::ReviewApproved });
        [Event::StepsSet { visual, verify }].into_iter().chain(back).collect()
    }

    fn answer_to_draft(&self, run: &Run) -> Result<Option<Event>> {
        let Some(answer) = &self.options.drafting else { return Ok(None) };
        if !run.has_waiting_draft() {
            let problem = Problem::usage(format!("{} has no draft that waits for an answer", run.name));
            let hint = if run.tasks.is_empty() {
                "draft one with `autopilot plan \"<idea>\"`"
            } else {
                "its plan is in use; edit that instead"
            };
            return Err(problem.hint(hint).into());
        }
        Ok(match answer {
            Drafting::Accept => Some(Event::Advanced { phase: Phase::PlanDone }),
            // The same request after a crash is the same question, whose answer may be paid for.
            Drafting::Change(text)
                if run.stop.is_none()
                    && run.phase < Phase::PlanDone
                    && run.change_requests.last() == Some(text) =>
            {
                None
            }
            Drafting::Change(text) => Some(Event::ChangesRequested { text: text.clone() }),
        })
    }

    fn rewind_by_flag(&self, run: &Run) -> Result<Option<Phase>> {
        let Some(from) = self.options.from else { return Ok(None) };
        let is_added = from == Step::Verify && self.options.verify.is_some_and(|depth| depth != Depth::Off);
        if !run.has_step(from) && !is_added {
            let problem = Problem::usage(format!("this run has no step {from}"));
            return Err(problem
                .hint(if from < Step::Implement {
                    "edit the plan, or use --from 04-implement"
                } else {
                    "`--dry-run` lists its steps"
                })
                .into());
        }
        let reached =
            run.next().map(|next| if run.has_step(Step::Plan) { next } else { next.max(Step::Implement) });
        if let Some(next) = reached.filter(|next| from > *next) {
            let problem =
                Problem::usage(format!("the run has not reached {from}, and no step can be skipped"));
            return Err(problem.hint(format!("leave out --from to go on with {next}")).into());
        }
        Ok(Some(run.phase_before(from)).filter(|phase| run.redoing != Some(*phase)))
    }
}

/// After a crash the views may be behind the ledger, or as an agent left them.
fn are_views_trusted(run: &Run) -> bool {
    let state = views::read_state(&run.worktree).filter(|_| run.checked_out);
    let is_current = state.is_none_or(|state| state.record.is_none_or(|record| record >= run.seq));
    is_current && run.start.is_some() && (run.stop.is_some() || !run.unsettled)
}

/// The earlier phase that a person has written into `state.json`.
pub fn rewind_by_hand(run: &Run, warn: &mut dyn FnMut(String)) -> Option<Phase> {
    let state = views::read_state(&run.worktree).filter(|_| run.checked_out && are_views_trusted(run))?;
    let min_passing = if run.has_step(Step::Plan) { Phase::None } else { Phase::PlanApproved };
    match state.phase() {
        Some(phase) if phase <= run.phase => Some(phase.max(min_passing)).filter(|phase| *phase < run.phase),
        _ => {
            let named = text::line(&state.phase?, 40);
            warn(format!(
                "state.json says {named}, which the run has not reached; it goes on from {}",
                run.phase
            ));
            None
        }
    }
}

/// Says where an edit of the plan will not have the effect that its author may expect.
pub fn mind_edits(run: &Run, requested_changes: &[Event]) {
    let taken = requested_changes
        .iter()
        .find_map(|event| if let Event::PlanSet { plan, .. } = event { Some(plan) } else { None });
    if let Some(plan) = taken {
        for (key, task) in plan.keys().into_iter().zip(&plan.tasks) {
            let was_finished =
                || run.tasks.iter().any(|old| old.accepted && old.key == key && old.task.left_out.is_none());
            if task.is_changed {
                terminal::note(&format!(
                    "task {} was finished and its text has changed, so it is done again",
                    task.id
                ));
            } else if task.left_out == Some(LeftOut::Cancelled) && !task.done && was_finished() {
                tracing::warn!(
                    "task {} is cancelled, but its work is on the branch already; add a task that takes it out",
                    task.id
                );
            }
        }
    }
}
