//! The state of a run, and what follows from it. `fold.rs` builds it from the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use strum::VariantArray;

use super::draft::Milestone;
use super::goal::Goal;
use super::round::Following;
use super::writeback::Written;
use super::{
    Action, Attempt, Base, Call, CallEnd, Check, Commands, CriterionSpec, Delivery, Depth, FinalPass,
    Inspection, IssueRef, Journal, LastAccepted, Models, NewTestCheck, Order, Outcome, Pause, Phase, Plan,
    Review, Role, Rule, Source, Status, Step, Stop, Subject, TaskState, Ticket, Waiver, text,
};

#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The number of the last ledger record, and its time.
    pub seq: u64,
    pub updated_at: Timestamp,
    pub name: String,
    pub source: Option<Source>,
    pub worktree: PathBuf,
    /// The worktree was made whole once; if it is gone now, someone deleted it.
    pub checked_out: bool,
    pub branch: String,
    pub base: Base,
    /// The base branch's commit when the run was created.
    pub first_base: String,
    /// Each commit that was the base, and was replaced by a later one.
    pub earlier_bases: Vec<String>,
    /// The last commit that the driver accepted.
    pub head: String,
    pub phase: Phase,
    pub commands: Commands,
    /// Verify commands that judged attempts, and were replaced since.
    pub earlier_verify: Vec<String>,
    pub late_flags: Vec<String>,
    pub models: Models,
    pub ticket: Option<Ticket>,
    /// What the ticket in Linear has been told.
    pub written: Written,
    pub research: Option<String>,
    pub plan: PlanText,
    pub tasks: Vec<TaskState>,
    pub goal: Option<Goal>,
    /// What the person asked to change in the plan, oldest first.
    pub change_requests: Vec<String>,
    /// A person, and not `--full`, has approved the plan.
    pub approved_by_person: bool,
    pub calls: Vec<Call>,
    pub checks: Vec<Check>,
    /// How many checks there were, each time that the run was started anew after a failure.
    pub restarts: Vec<usize>,
    /// Checks, by command and base commit.
    pub baselines: BTreeMap<(String, String), usize>,
    /// By command.
    pub last_accepted: BTreeMap<String, LastAccepted>,
    /// The head was accepted with tests that do not pass yet.
    pub in_debt: bool,
    pub flaky: BTreeSet<String>,
    pub new_tests: Option<NewTestCheck>,
    pub ticket_criteria: Vec<CriterionSpec>,
    pub criterion_commands: BTreeMap<String, Vec<String>>,
    pub waivers: Vec<Waiver>,
    pub attempts: Vec<Attempt>,
    /// How many attempts had been made when a person last moved the head.
    pub moved_after: usize,
    /// What is blocked under the present allowance.
    pub blocked: Vec<Subject>,
    pub journal: Journal,
    pub review: Review,
    pub skips_visual: bool,
    /// The passes of the visual step.
    pub looks: Vec<Inspection>,
    pub verify: Depth,
    pub verification: Option<Inspection>,
    /// The step that is running for a master.
    pub commissioned: Option<Step>,
    /// How often each step has failed for a master, and how the last one did.
    pub failed_steps: BTreeMap<Step, u32>,
    pub step_failure: Option<Outcome>,
    /// A person or a fixer has committed since a reviewer last looked.
    pub changed_since_review: bool,
    pub imported: bool,
    pub imported_usd: f64,
    /// The action that the user named, by flag or at the checkpoint.
    pub action: Option<Action>,
    /// The action was chosen with the reviewed work in view, so the checkpoint need not ask again.
    pub checkpoint_answered: bool,
    pub final_pass: Option<FinalPass>,
    pub delivery: Option<Delivery>,
    pub following: Following,
    /// No start has ended since the delivery, but for the present one.
    pub delivery_is_news: bool,
    /// How the last start ended; `None` while it runs, and after a crash.
    pub stop: Option<Stop>,
    pub start: Option<Start>,
    pub pause: Option<Pause>,
    /// A rewind whose work is unfinished. The same `--from` then resumes, and does not make it again.
    pub redoing: Option<Phase>,
    pub unsettled: bool,
    /// Counts rewinds. Answers from before one are not reused.
    pub epoch: u32,
    /// Counts the allowances of attempts.
    pub grant: u32,
}

/// How things stood when the latest start began, so that what it did can be told apart.
#[derive(Clone, Debug)]
pub struct Start {
    pub at: Timestamp,
    pub interactive: bool,
    pub usual_action: Action,
    pub nearest_action: Option<Action>,
    pub calls: usize,
    pub findings: Vec<Status>,
}

#[derive(Clone, Debug, Default)]
pub struct PlanText {
    pub text: String,
    pub title: Option<String>,
    pub preamble: String,
    pub rule: Rule,
    pub criteria: Vec<CriterionSpec>,
    pub file_sum: Option<u32>,
    /// It is the user's file, as edited since the run began.
    pub is_edited_file: bool,
    pub order: Order,
    pub branch: Option<String>,
    /// Those of a draft that have no tasks yet.
    pub milestones: Vec<Milestone>,
}

impl Run {
    pub fn is_ticket(&self) -> bool {
        matches!(self.source, Some(Source::Ticket(_)))
    }

    pub fn issue(&self) -> Option<&IssueRef> {
        if let Some(Source::Ticket(ticket)) = &self.source { ticket.issue.as_ref() } else { None }
    }

    pub fn idea(&self) -> Option<&str> {
        if let Some(Source::Idea { text }) = &self.source { Some(text) } else { None }
    }

    /// The ticket's identifier, or else the run's name.
    pub fn identifier(&self) -> &str {
        if let Some(Source::Ticket(ticket)) = &self.source { &ticket.identifier } else { &self.name }
    }

    /// Where the user's plan file is in a checkout, if it lies in the repository.
    pub fn plan_file(&self) -> Option<&str> {
        let Some(Source::Plan { key, .. }) = &self.source else { return None };
        key.to_str().filter(|_| key.is_relative())
    }

    /// The plan as it was read.
    pub fn read_plan(&self) -> Plan {
        let tasks = self.tasks.iter().map(|state| state.task.clone()).collect();
        Plan { tasks, rule: self.plan.rule, branch: self.plan.branch.clone(), ..Plan::default() }
    }

    pub fn has_step(&self, step: Step) -> bool {
        match step {
            Step::Research => self.is_ticket(),
            Step::Plan | Step::PlanCheckpoint => {
                self.is_ticket() || self.idea().is_some() || self.goal.is_some()
            }
            Step::Visual => !self.skips_visual,
            Step::Verify => self.verify != Depth::Off,
            _ => true,
        }
    }

    /// The steps that this run has, in order.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        Step::VARIANTS.iter().copied().filter(|step| self.has_step(*step))
    }

    pub fn next(&self) -> Option<Step> {
        let is_reviewed = self.phase.cycles().is_some() && self.review.ended;
        let step = match self.phase {
            Phase::Merged => return None,
            _ if is_reviewed && !self.plan.milestones.is_empty() => Step::Plan,
            _ if is_reviewed => Step::Visual,
            phase if phase.cycles().is_some() => Step::Review,
            phase => *Step::VARIANTS.iter().rfind(|step| step.starts_at() <= phase)?,
        };
        self.steps().find(|own| *own >= step)
    }

    /// The phase to go back to in order to take `step` again.
    pub fn phase_before(&self, step: Step) -> Phase {
        match step {
            Step::Visual => Phase::after_cycles(self.review.done),
            Step::Deliver if self.verification.is_none() => Phase::ReviewApproved,
            step => step.starts_at(),
        }
    }

    /// The steps still to take, up to and including `until`.
    pub fn ahead(&self, until: Option<Step>) -> Vec<Step> {
        let is_passed = |step: &Step| *step == Step::PlanCheckpoint && self.phase >= Phase::PlanApproved;
        let is_ahead = |step: &Step| self.next().is_some_and(|next| *step >= next) && !is_passed(step);
        self.steps().filter(is_ahead).filter(|step| until.is_none_or(|last| *step <= last)).collect()
    }

    /// The ref under which a tree is set aside.
    pub fn backup_ref(&self, label: &str, tree: &str) -> String {
        format!("refs/autopilot/{}/{label}-{}", self.name, text::head(tree, 7))
    }

    /// One line that says what the work is.
    pub fn title(&self) -> String {
        let ticket =
            self.ticket.as_ref().map(|ticket| &ticket.title).filter(|title| !title.trim().is_empty());
        let only_task = self.tasks.first().filter(|_| self.tasks.len() == 1).map(|only| &only.task.title);
        text::line(ticket.or(self.plan.title.as_ref()).or(only_task).unwrap_or(&self.name), 200)
    }

    pub fn calls_in_flight(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.end.is_none())
    }

    /// Whether a call is working, or a task's work is at the gate or on its way there. A master only looks on.
    pub fn has_work_in_progress(&self) -> bool {
        let is_gated_aside = |attempt: &Attempt| attempt.parallel && attempt.snapshot.is_some();
        self.calls_in_flight().any(|call| call.start.role != Role::Master)
            || self.open_attempts().any(is_gated_aside)
    }

    /// The finished calls that count as tries at the question `key`, oldest first.
    pub fn history(&self, key: &str) -> Vec<(&Call, &CallEnd)> {
        let own = self.calls.iter().filter(|call| call.start.key == key && !call.forgiven);
        own.filter_map(|call| Some((call, call.end.as_ref()?))).collect()
    }

    /// `driven` says whether a live driver holds the run.
    pub fn outcome(&self, driven: bool) -> Outcome {
        match (&self.stop, &self.delivery) {
            (Some(stop), _) => stop.outcome,
            (None, _) if driven && self.pause.is_some() => Outcome::Waiting,
            (None, _) if driven => Outcome::Running,
            (None, Some(delivery)) if self.phase == Phase::Merged => delivery.outcome(),
            (None, _) => Outcome::Interrupted,
        }
    }

    /// The way to deliver that is to be suggested: a pull request where one can be opened, else a push, else a merge.
    pub fn nearest_action(&self) -> Action {
        let recorded = self.start.as_ref().and_then(|start| start.nearest_action);
        // A start that did not record it gave its delivery a note where there was no remote.
        let has_note = self.delivery.as_ref().is_some_and(|delivery| delivery.note.is_some());
        recorded.unwrap_or(if has_note { Action::Merge } else { Action::Pr })
    }

    /// Whether a finished run has further to go. Only an action asked for by name takes it past one that
    /// was already carried out.
    pub fn delivers_again(&self, action: Action) -> bool {
        let further = |done: &Delivery| {
            action > done.action && (done.action == Action::Hold || self.action == Some(action))
        };
        self.phase == Phase::Merged && self.delivery.as_ref().is_some_and(further)
    }
}

impl Delivery {
    pub fn outcome(&self) -> Outcome {
        if self.action == Action::Hold { Outcome::Held } else { Outcome::Delivered }
    }
}
