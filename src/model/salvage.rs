//! Rebuilds a complete history from the intact records of a damaged ledger.
//!
//! Later records refer to calls, checks and attempts by number, so each lost one gets a placeholder. If a
//! lost record could have kept work from being delivered, the work is judged again.

use jiff::Timestamp;

use super::{
    Acceptance, Attempt, CallEnd, CallStart, Check, CommitId, Ending, Event, Fixing, Phase, Purpose, Role,
    Run, Step, Subject, TreeId, Verdict,
};

/// One record, or `None` for a gap where one or more records are lost.
pub type LedgerLine = Option<(Timestamp, Event)>;

/// What is known from git and the worktree, without the ledger.
#[derive(Default)]
pub struct OtherSources {
    /// The commits of the run's branch, each as a pair of its first parent and itself.
    pub branch: Vec<(CommitId, CommitId)>,
    /// A `PlanSet` event for the plan in the worktree.
    pub plan: Option<Event>,
    /// How far the run had come, if that is further than its intact records go.
    pub reached: Option<StateFileProgress>,
}

/// What a run's `state.json` says.
pub struct StateFileProgress {
    pub head: CommitId,
    pub finished_tasks: Vec<String>,
    pub cost_usd: f64,
}

#[derive(Default)]
struct History {
    run: Run,
    events: Vec<(Timestamp, Event)>,
}

impl History {
    fn add(&mut self, event: Event, at: Timestamp) {
        self.run.apply(event.clone(), at);
        self.events.push((at, event));
    }

    /// Adds records in place of those lost at the end. The work that `reached` names is accepted only if its
    /// commit is on the branch. Its cost is always charged.
    fn restore_lost_end(&mut self, reached: &StateFileProgress, outside: &OtherSources) {
        let at = self.run.updated_at;
        if reached.head != self.run.head && outside.branch.iter().any(|(_, commit)| *commit == reached.head) {
            if let Some(open) = self.run.open_attempt() {
                self.add(Event::AttemptJudged { attempt: open.n, verdict: Verdict::Abandoned }, at);
            }
            let approved = Event::Advanced { phase: self.run.phase.max(Phase::PlanApproved) };
            while let Some(missing) = missing_before(&approved, &self.run, std::iter::empty(), outside) {
                self.add(missing, at);
            }
            self.add(approved, at);
            let subject = Subject::Tasks { keys: reached.finished_tasks.clone() };
            self.add(Event::AttemptOpened { subject, continues: None, in_slot: false }, at);
            let accepted = Acceptance { commit: Some(reached.head.clone()), ..Acceptance::default() };
            self.add(
                Event::AttemptJudged {
                    attempt: self.run.attempts.len(),
                    verdict: Verdict::Accepted(accepted),
                },
                at,
            );
        }
        let unrecorded = reached.cost_usd - self.run.spend().known_usd;
        if unrecorded > 0.001 {
            if self.run.calls_in_flight().next().is_none() {
                self.add(lost_call(&self.run), at);
            }
            let id = self.run.calls_in_flight().next().map_or(0, |call| call.id);
            let mut end = CallEnd::new(Ending::Lost);
            end.usage.cost_usd = Some(unrecorded);
            self.add(Event::CallEnded { id, end }, at);
        }
    }
}

/// Returns a complete history for `lines`, which begin with the run's creation.
pub fn salvage(lines: &[LedgerLine], outside: &OtherSources) -> Vec<(Timestamp, Event)> {
    let mut history = History::default();
    let mut has_gap = false;
    let mut may_lack_findings = false;
    let mut may_lack_tick = false;
    for (position, line) in lines.iter().enumerate() {
        let Some((at, event)) = line else {
            has_gap = true;
            if matches!(history.run.next(), Some(Step::Review | Step::Visual)) {
                may_lack_findings = true;
            }
            if matches!(history.events.last(), Some((_, Event::AttemptJudged { .. }))) {
                may_lack_tick = true;
            }
            continue;
        };
        if has_gap {
            let later = || lines[position..].iter().flatten().map(|(_, event)| event);
            while let Some(missing) = missing_before(event, &history.run, later(), outside) {
                history.add(missing, *at);
            }
        }
        // A tick edits the plan's text at a byte offset. After a lost tick the offsets are wrong, so later
        // ticks are dropped.
        if !(may_lack_tick && matches!(event, Event::PlanTicked { .. })) {
            history.add(event.clone(), *at);
        }
    }
    let at = history.run.updated_at;
    if let Some(reached) = &outside.reached {
        may_lack_findings = true;
        history.restore_lost_end(reached, outside);
    }
    if may_lack_findings && history.run.phase >= Phase::ImplementDone && history.run.delivery.is_none() {
        history.add(Event::Rewound { phase: Phase::ImplementDone }, at);
    }
    // Without an intact last record, nothing shows that the changes in the worktree are a person's.
    if matches!(lines.last(), Some(None)) || outside.reached.is_some() {
        history.add(Event::Unsettled, at);
    }
    history.events
}

/// Returns a record that has to come before `event`, and that `run` lacks. `later` are the remaining records,
/// starting with `event`.
fn missing_before<'a>(
    event: &Event,
    run: &Run,
    mut later: impl Iterator<Item = &'a Event>,
    outside: &OtherSources,
) -> Option<Event> {
    // The driver records these only when the worktree exists, and no attempt in it awaits a verdict.
    let is_between_attempts =
        matches!(event, Event::AttemptOpened { .. } | Event::Advanced { .. } | Event::Settled);
    if is_between_attempts && !run.checked_out {
        return Some(Event::CheckedOut { worktree: run.worktree.clone() });
    }
    let needs_plan = matches!(event, Event::AttemptOpened { .. })
        || matches!(event, Event::Advanced { phase } if *phase >= Phase::PlanDone);
    if needs_plan && run.plan.text.is_empty() && run.goal.is_none() && outside.plan.is_some() {
        return outside.plan.clone();
    }
    if is_between_attempts && let Some(open) = run.open_attempt() {
        return Some(Event::AttemptJudged { attempt: open.n, verdict: lost_verdict(open, later, outside) });
    }
    let next_attempt = format!("attempt-{}", run.attempts.len() + 1);
    match event {
        Event::CallStarted { call } if call.key == next_attempt => {
            Some(lost_attempt(run, call.task.as_deref()))
        }
        Event::AttemptPlaced { attempt, .. }
        | Event::AttemptSnapshotted { attempt, .. }
        | Event::AttemptKept { attempt, .. }
        | Event::AttemptIntegrated { attempt, .. }
        | Event::AttemptJudged { attempt, .. }
            if *attempt > run.attempts.len() =>
        {
            let task = later.find_map(|event| match event {
                Event::CallStarted { call } if call.key == next_attempt => call.task.as_deref(),
                _ => None,
            });
            Some(lost_attempt(run, task))
        }
        Event::CallEnded { id, .. } if *id > run.calls.len() => Some(lost_call(run)),
        Event::CheckRan { check } if check.id > run.checks.len() + 1 => Some(Event::CheckRan {
            check: Check {
                id: run.checks.len() + 1,
                purpose: Purpose::Again,
                command: String::new(),
                tree: TreeId::default(),
                exit: None,
                counts: None,
                ..check.clone()
            },
        }),
        _ => None,
    }
}

/// Works out the lost verdict of `open`. Only accepted work stays on the branch, so the attempt was accepted
/// if the branch has a commit on top of its head that no later record accounts for.
fn lost_verdict<'a>(
    open: &Attempt,
    mut later: impl Iterator<Item = &'a Event>,
    outside: &OtherSources,
) -> Verdict {
    let Some((_, commit)) = outside.branch.iter().find(|(parent, _)| *parent == open.head) else {
        return Verdict::Abandoned;
    };
    let is_accounted_for = later.any(|event| match event {
        Event::AttemptJudged { verdict: Verdict::Accepted(accepted), .. } => {
            accepted.commit.as_ref() == Some(commit)
        }
        Event::AttemptOpened { subject, .. } => *subject == open.subject,
        Event::HeadMoved { commit: moved } => moved == commit,
        _ => false,
    });
    if is_accounted_for || open.snapshot.is_none() {
        return Verdict::Abandoned;
    }
    Verdict::Accepted(Acceptance { commit: Some(commit.clone()), ..Acceptance::default() })
}

/// Returns a placeholder for the opening of an attempt. Without a task's id, that attempt finishes no task.
fn lost_attempt(run: &Run, task: Option<&str>) -> Event {
    let keys =
        run.tasks.iter().filter(|state| Some(state.task.id.as_str()) == task).map(|state| state.key.clone());
    let subject = match run.next() {
        Some(Step::Implement) => Subject::Tasks { keys: keys.collect() },
        _ => Subject::Findings { cycle: run.review.cycle(), by: Fixing::Fixer },
    };
    Event::AttemptOpened { subject, continues: None, in_slot: false }
}

/// Returns a placeholder for the start of a call, so that the call's cost is kept. If an attempt awaits an
/// answer, the placeholder has that attempt's key, so that the answer is kept too.
fn lost_call(run: &Run) -> Event {
    let waiting = run.open_attempt().filter(|open| open.snapshot.is_none());
    let call = CallStart {
        key: waiting.map_or("lost".into(), |open| open.key()),
        role: waiting.map_or(Role::Reviewer, |open| open.subject.role()),
        step: run.next().unwrap_or(Step::Deliver),
        task: None,
        agent: run.models.agent.clone(),
        account: 0,
        model: None,
        reserved_usd: 0.0,
    };
    Event::CallStarted { call }
}
