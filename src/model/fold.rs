//! Turns events into a run. All that follows from one fact is applied with it, so that a crash
//! between two records leaves nothing half done.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::goal::Goal;
use super::{
    Action, Attempt, Call, Ending, Event, Fixing, Found, LastAccepted, Origin, Outcome, Phase, Place, Plan,
    PlanText, ReviewEvent, Run, Source, Start, Step, Subject, TaskState, Verdict, draft,
};

impl Run {
    pub fn apply(&mut self, event: Event, at: Timestamp) {
        (self.seq, self.updated_at) = (self.seq + 1, at);
        // Telling the ticket of a pause does not end it.
        self.pause.take_if(|_| !matches!(event, Event::CommentBegun { .. } | Event::TicketWritten { .. }));
        match event {
            Event::Created { name, source, worktree, branch, base, found } => {
                if let Source::Goal { text } = &source {
                    self.goal = Some(Goal { text: text.clone(), ..Goal::default() });
                    self.plan.title = text.lines().next().map(String::from);
                }
                (self.name, self.source, self.worktree, self.branch) = (name, Some(source), worktree, branch);
                self.first_base.clone_from(&base.commit);
                (self.head, self.base) = (base.commit.clone(), base);
                found.into_iter().for_each(|found| self.import(*found));
            }
            Event::Started { interactive, usual_action, nearest_action, .. } => {
                self.start(at, interactive, usual_action, nearest_action)
            }
            Event::StepsSet { visual, verify } => (self.skips_visual, self.verify) = (!visual, verify),
            Event::Commissioned { step } => {
                self.commissioned = Some(step);
                self.step_failure.take().into_iter().for_each(|failure| self.try_again(failure));
            }
            Event::Reported { failure } => {
                let counts = failure.is_some_and(|failure| failure != Outcome::Interrupted);
                if let Some(step) = self.commissioned.take().filter(|_| counts) {
                    *self.failed_steps.entry(step).or_default() += 1;
                }
                self.step_failure = failure;
            }
            Event::Looked { seen } => {
                self.review.raise(Origin::Visual, 'v', &seen.findings());
                self.looks.push(seen);
            }
            Event::Verified { seen } => (self.verification, self.phase) = (Some(seen), Phase::VerifyDone),
            Event::Paused { pause } => self.pause = Some(pause),
            Event::CheckedOut { worktree } => (self.worktree, self.checked_out) = (worktree, true),
            Event::CommandsSet { commands } => {
                let earlier = self.commands.verify.take().filter(|_| !self.attempts.is_empty());
                self.earlier_verify
                    .extend(earlier.filter(|earlier| commands.verify.as_ref() != Some(earlier)));
                (self.commands, self.final_pass) = (commands, None);
            }
            Event::Flagged { flags } => self.late_flags.extend(flags),
            Event::ModelsSet { models } => self.models = models,
            Event::TicketRead { ticket, criteria } => {
                (self.ticket, self.ticket_criteria) = (Some(*ticket), criteria)
            }
            Event::CommentBegun { id } => self.written.begin_comment(id),
            Event::TicketWritten { write } => self.written.confirm(write),
            Event::Researched { markdown } => self.research = Some(markdown),
            Event::PlanSet { text, plan, file_sum } => self.set_plan(text, plan, file_sum),
            Event::GoalAsked { asked } => self.aim(|goal| goal.asked = asked),
            Event::GoalProposed { proposal } => self.aim(|goal| goal.proposal = Some(proposal)),
            Event::GoalReported { markdown } => self.with_goal(|goal| goal.report = Some(markdown)),
            Event::AttemptMeasured { reading, tests } => {
                self.with_goal(|goal| goal.pending = Some((reading, tests)))
            }
            Event::Measured { reading } => self.with_goal(|goal| {
                goal.start.get_or_insert(reading.clone());
                goal.best = Some(reading);
            }),
            Event::MeasuredAfresh { reading } => self.measured_afresh(reading),
            Event::ChangesRequested { text } => {
                self.change_requests.push(text);
                self.rewind(Phase::ResearchDone);
            }
            Event::PlanApprovedByPerson => self.approved_by_person = true,
            Event::Advanced { phase } => self.phase = phase,
            Event::Rewound { phase } => self.redo_from(phase),
            Event::CallStarted { call } => {
                let id = self.calls.len() + 1;
                self.calls.push(Call { id, started_at: at, start: call, end: None, forgiven: false });
                self.unsettled = true;
            }
            Event::CallEnded { id, end } => {
                if let Some(call) = self.calls.get_mut(id.wrapping_sub(1)) {
                    call.end = Some(end);
                }
            }
            Event::CheckRan { check } => self.checks.push(check),
            Event::BaselineSet { check, base } => {
                if let Some(command) = self.check(check).map(|check| check.command.clone()) {
                    self.baselines.insert((command, base), check);
                }
            }
            Event::LastAcceptedSet { command, check } => self.set_last_accepted(&command, check),
            Event::Flaky { tests } => self.flaky.extend(tests),
            Event::NewTestsChecked { new_tests } => self.new_tests = Some(new_tests),
            Event::CommandsFound { commands } => self.criterion_commands.extend(commands),
            Event::Waived { waiver } => self.waive(waiver),
            Event::AttemptOpened { subject, continues, aside } => self.open(subject, continues, aside),
            Event::AttemptPlaced { attempt, slot } => self.amend(attempt, |it| it.place = Place::Slot(slot)),
            Event::AttemptSnapshotted { attempt, tree, stranded } => self.amend(attempt, |it| {
                (it.snapshot, it.stranded, it.handed_back) = (Some(tree), stranded, false);
                it.leave_slot();
            }),
            Event::AttemptKept { attempt, tree } => self.amend(attempt, |it| {
                it.kept = Some(tree);
                it.leave_slot();
            }),
            Event::AttemptIntegrated { attempt, tree } => {
                let head = self.head.clone();
                self.amend(attempt, |it| {
                    (it.head, it.snapshot, it.place, it.handed_back) =
                        (head, Some(tree), Place::Worktree, false);
                });
                self.unsettled = true;
            }
            Event::AttemptJudged { attempt, verdict } => {
                self.judge(attempt, verdict);
                self.close_cycle(attempt);
            }
            Event::Blocked { subject } => self.blocked.push(subject),
            Event::PlanTicked { splice } => splice.apply(&mut self.plan.text),
            Event::Condensed { lessons, entries } => self.journal.condense(&lessons, entries),
            Event::Unsettled => self.unsettled = true,
            // A master may change the worktree at any time.
            Event::Settled => self.unsettled = self.has_master(),
            Event::HeadMoved { commit } => {
                self.review.mended_by_hand = Some(commit.clone());
                (self.head, self.changed_since_review, self.moved_after) =
                    (commit, true, self.attempts.len());
                self.last_accepted.values_mut().for_each(|last_accepted| last_accepted.stale = true);
                (self.phase, self.verification) = (self.phase.min(Phase::ReviewApproved), None);
            }
            Event::BaseMerged { base, commit } => {
                self.earlier_bases.push(std::mem::replace(&mut self.base.commit, base));
                self.head = commit;
            }
            Event::Review { review } => {
                self.review.apply(&review, &self.head, at);
                self.changed_since_review &= self.review.seen.as_ref() != Some(&self.head);
                if review == ReviewEvent::Closed {
                    self.phase = Phase::after_cycles(self.review.done);
                }
            }
            Event::ActionChosen { action } => {
                (self.action, self.checkpoint_answered) =
                    (Some(action), self.next() == Some(Step::ReviewCheckpoint));
            }
            Event::FinalGatePassed { pass } => self.final_pass = Some(pass),
            Event::Reacted { reaction } => self.react(reaction),
            Event::RoundFixed { unmerged, needs_review } => self.close_fixing(unmerged, needs_review),
            Event::MergeAsked { commit } => self.following.merge_asked = Some(commit),
            Event::PrEnded { end } => self.end_following(end),
            Event::PrReopened => self.following.end = None,
            Event::PushSeen { commit } => self.following.shared = commit,
            Event::Delivered { delivery } => {
                self.close_round(&delivery);
                (self.delivery, self.delivery_is_news, self.phase) = (Some(delivery), true, Phase::Merged);
            }
            Event::Ended { ending } => {
                self.redoing.take_if(|_| {
                    matches!(ending.outcome, Outcome::Delivered | Outcome::Held | Outcome::Waiting)
                });
                self.stop = Some(ending);
            }
        }
    }

    /// A start after a crash goes on exactly; one after an orderly stop is a person's new try.
    fn start(
        &mut self,
        at: Timestamp,
        interactive: bool,
        usual_action: Action,
        nearest_action: Option<Action>,
    ) {
        let findings = self.review.feedback.items.iter().map(|item| item.status).collect();
        self.start =
            Some(Start { at, interactive, usual_action, nearest_action, calls: self.calls.len(), findings });
        self.commissioned = None;
        let Some(stop) = self.stop.take() else { return };
        self.delivery_is_news = false;
        self.attempts.iter_mut().for_each(|attempt| attempt.handed_back = true);
        self.step_failure = None;
        self.try_again(stop.outcome);
    }

    fn try_again(&mut self, after: Outcome) {
        if matches!(after, Outcome::Blocked | Outcome::NotDelivered | Outcome::Error) {
            self.restarts.push(self.checks.len());
        }
        // An attempt that is still open was not what stopped the run, and is worth finishing.
        if matches!(after, Outcome::Blocked | Outcome::NotDelivered) && self.open_attempts().next().is_none()
        {
            self.regrant();
            self.review.regranted = true;
        }
        for call in &mut self.calls {
            call.forgiven = call.end.as_ref().is_some_and(|end| end.ending != Ending::Answered);
        }
        self.final_pass =
            self.final_pass.take().filter(|_| self.phase == Phase::Merged || self.following.round.is_some());
    }

    fn import(&mut self, found: Found) {
        if let Some((text, plan)) = found.plan {
            self.set_plan(text, plan, found.file_sum);
        }
        (self.head, self.checked_out, self.imported_usd) = (found.head, true, found.cost_usd);
        (self.ticket, self.research, self.review.feedback) = (found.ticket, found.research, found.feedback);
        self.imported = true;
        // No file stands in for the final gate.
        self.phase = found.phase.min(Phase::ReviewApproved);
        self.review.done = self.phase.cycles().unwrap_or(0);
        let (implemented, begun) = (self.phase >= Phase::ImplementDone, self.head != self.base.commit);
        for task in &mut self.tasks {
            (task.accepted, task.redo) =
                (implemented && !task.task.optional && task.task.left_out.is_none(), begun);
        }
    }

    pub(super) fn set_plan(&mut self, text: String, plan: Plan, file_sum: Option<u32>) {
        let before: HashMap<_, _> = self.tasks.drain(..).map(|t| (t.key, (t.accepted, t.redo))).collect();
        let keys = plan.keys();
        let milestones = if self.idea().is_some() { draft::milestones(&text, &plan) } else { Vec::new() };
        let Plan { title, preamble, tasks, rule, criteria, order, branch, .. } = plan;
        for (key, mut task) in keys.into_iter().zip(tasks) {
            let (mut accepted, mut redo) = before.get(&key).copied().unwrap_or_default();
            if task.is_changed {
                accepted = false;
                redo = true;
                // The attempts that its old text took do not count against the new one.
                self.regrant();
            }
            // The driver's own tick must not keep a task from being redone.
            task.done &= !accepted && !redo;
            self.tasks.push(TaskState { key, task, accepted, redo });
        }
        let is_edited_file = file_sum.is_some() && self.plan.file_sum.is_some();
        let file_sum = file_sum.or(self.plan.file_sum);
        self.plan = PlanText {
            text,
            title,
            preamble,
            rule,
            criteria,
            file_sum,
            is_edited_file,
            order,
            branch,
            milestones,
        };
        let open: HashSet<String> = self.open_tasks().map(|state| state.key.clone()).collect();
        self.blocked.retain(|subject| subject.keys().iter().all(|key| open.contains(key)));
        if self.phase > Phase::PlanApproved && self.open_tasks().next().is_some() {
            self.rewind(Phase::PlanApproved);
        }
    }

    fn redo_from(&mut self, phase: Phase) {
        if phase <= Phase::PlanApproved && self.phase > Phase::PlanApproved {
            for task in self.tasks.iter_mut().filter(|task| task.accepted) {
                (task.accepted, task.redo) = (false, true);
            }
        }
        self.redoing = Some(phase);
        self.rewind(phase);
    }

    pub(super) fn rewind(&mut self, phase: Phase) {
        if phase < Phase::ResearchDone {
            self.ticket = None;
        }
        if phase < Phase::PlanApproved {
            self.approved_by_person = false;
        }
        if phase < Phase::ImplementDone {
            self.new_tests = None;
        }
        if phase < Step::ReviewCheckpoint.starts_at() {
            self.review.rewind(phase.cycles().unwrap_or(0));
            self.looks.clear();
        }
        self.verification.take_if(|_| phase < Phase::VerifyDone);
        self.failed_steps.clear();
        (self.phase, self.final_pass, self.checkpoint_answered) = (phase, None, false);
        self.epoch += 1;
        self.regrant();
    }

    fn regrant(&mut self) {
        self.grant += 1;
        self.blocked.clear();
    }

    fn set_last_accepted(&mut self, command: &str, check: Option<usize>) {
        match (check, self.last_accepted.get_mut(command)) {
            (Some(check), _) => {
                self.last_accepted.insert(
                    command.into(),
                    LastAccepted { check, base: self.base.commit.clone(), stale: false },
                );
            }
            (None, Some(last_accepted)) => last_accepted.stale = false,
            (None, None) => {}
        }
    }

    fn open(&mut self, subject: Subject, continues: Option<usize>, aside: bool) {
        self.attempts.push(Attempt {
            n: self.attempts.len() + 1,
            subject,
            head: self.head.clone(),
            continues,
            place: if aside { Place::Aside } else { Place::Worktree },
            parallel: aside,
            snapshot: None,
            stranded: None,
            kept: None,
            handed_back: false,
            verdict: None,
            grant: self.grant,
        });
        self.unsettled = true;
    }

    fn amend(&mut self, n: usize, change: impl FnOnce(&mut Attempt)) {
        if let Some(attempt) = self.attempts.get_mut(n.wrapping_sub(1)) {
            change(attempt);
        }
    }

    fn judge(&mut self, n: usize, verdict: Verdict) {
        let Some(attempt) = self.attempts.get_mut(n.wrapping_sub(1)) else { return };
        if let Some(first) = self.tasks.iter().find(|task| attempt.subject.keys().contains(&task.key)) {
            self.journal.add(&format!("Task {}", first.task.id), &verdict);
        }
        attempt.verdict = Some(verdict.clone());
        if let Verdict::Accepted(acceptance) = &verdict {
            match &attempt.subject {
                Subject::Tasks { keys } => {
                    self.tasks
                        .iter_mut()
                        .filter(|task| keys.contains(&task.key))
                        .for_each(|t| t.accepted = true);
                }
                Subject::Findings { by, .. } => {
                    self.review.resolve(acceptance);
                    if *by == Fixing::Visual && acceptance.commit.is_some() {
                        self.review.resume();
                    }
                }
                Subject::Conflict { base, .. } => {
                    self.earlier_bases.push(std::mem::replace(&mut self.base.commit, base.clone()));
                }
                Subject::Cycle { .. } | Subject::FinalGate { .. } => {}
            }
            if let Some(commit) = &acceptance.commit {
                self.head.clone_from(commit);
                (self.in_debt, self.changed_since_review) = (acceptance.red, true);
            }
            if let Some(command) =
                acceptance.last_accepted.and_then(|id| Some(self.check(id)?.command.clone()))
            {
                self.set_last_accepted(&command, acceptance.last_accepted);
            }
        }
    }
}
