//! A goal's loop as a state machine. Each attempt is one cycle, and the branch always holds the best tree so
//! far.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Archetype, GoalRequest, GoalSpec, GoalTerms, Progress, Proposal, Reading};
use crate::model::{self, Attempt, CommitId, Outcome, Phase, Run, Step, text};

/// What messages call a goal's guard command.
pub const GUARD: &str = "the guard";
/// The loop ends after this many cycles without an improvement, or this many in a row without a measurement.
pub(super) const STALL_LIMIT: usize = 5;
/// After this many cycles without a gain, the next worker is asked to look for the cause again.
const DEBUG_AFTER: usize = 2;

/// The approach that a cycle's worker is asked to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Approach {
    /// Find the cause of the failure.
    Debug,
    /// Make the failing tests pass.
    Fix,
    /// Try again without breaking what the last cycle broke.
    Regression,
    /// Look for weaknesses.
    Security,
    /// Write the acceptance tests.
    Scenario,
    /// Improve the metric.
    Optimise,
}

/// What became of a cycle's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum CycleOutcome {
    /// The change improved the result, and is on the branch.
    Kept,
    /// The change improved nothing yet, but is kept as groundwork for a feature.
    #[strum(to_string = "kept as scaffolding")]
    Scaffolding,
    /// The change did not improve the result, or did not pass the gate.
    #[strum(to_string = "set aside")]
    SetAside,
    /// The change broke something that worked before.
    #[strum(to_string = "set aside for breaking something")]
    Broke,
    /// The call was cut short, or the measurement failed.
    #[strum(to_string = "not measured")]
    Unmeasured,
    /// The worker needs a person's answer.
    #[serde(rename = "asked")]
    #[strum(to_string = "asked a person")]
    Blocked,
}

/// How a goal ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GoalVerdict {
    /// The goal is met.
    Converged,
    /// The last cycles did not improve the result.
    Plateau,
    /// The limit of cycles was reached.
    Ceiling,
    /// The run cannot go on without a person.
    Blocked,
    /// A goal without a loop has made its one pass.
    Reported,
}

/// What the loop does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Measure the head in the worktree.
    Measure,
    /// Run a cycle.
    Attempt(Approach),
    /// Measure the head in a fresh checkout.
    Confirm,
    End(GoalVerdict),
}

/// One finished cycle of a goal.
#[derive(Clone, Debug)]
pub struct GoalCycle {
    pub approach: Approach,
    /// What the worker tried, in its own words.
    pub idea: String,
    /// The value that was measured for the change.
    pub value: Option<f64>,
    pub outcome: CycleOutcome,
    /// Why the change was not kept.
    pub why: String,
    /// The number of the allowance under which the cycle ran.
    allowance: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// The goal in the user's words.
    pub text: String,
    pub asked: GoalRequest,
    pub proposal: Option<Proposal>,
    /// `None` until the user or an agent has said how the goal is checked.
    pub spec: Option<GoalSpec>,
    /// The measurement before any change, which is called round 0.
    pub start: Option<Reading>,
    /// The measurement of the best commit so far.
    pub best: Option<Reading>,
    pub cycles: Vec<GoalCycle>,
    /// The files of the acceptance tests, once they are written.
    pub tests: Option<Vec<String>>,
    /// The commit on which the goal was met in a fresh checkout.
    pub confirmed: Option<CommitId>,
    /// What a goal without a loop found.
    pub report: Option<String>,
    /// The open attempt's measurement, and the test files that the attempt changed.
    pub(in crate::model) pending: Option<(Reading, Vec<String>)>,
}

impl Goal {
    /// Works the specification out again, and forgets the measurements that no longer apply. Returns whether
    /// the goal has to be proved anew.
    pub(in crate::model) fn update_spec(&mut self) -> bool {
        let new = GoalSpec::of(&self.text, &self.asked, self.proposal.as_ref());
        let old = std::mem::replace(&mut self.spec, new).unwrap_or_default().terms;
        let new = self.spec.clone().unwrap_or_default().terms;
        let is_other_scale = old.metric != new.metric || (new.metric.is_none() && old.check != new.check);
        if is_other_scale {
            self.start = None;
            for cycle in &mut self.cycles {
                cycle.value = None;
            }
        }
        let needs_measuring = is_other_scale || (&old.check, &old.guard) != (&new.check, &new.guard);
        if needs_measuring {
            self.best = None;
        }
        let needs_proving = needs_measuring || (old.direction, old.target) != (new.direction, new.target);
        if needs_proving {
            self.confirmed = None;
        }
        needs_proving
    }

    /// Returns how far the metric's samples were apart in round 0. A smaller change is no gain.
    pub fn noise(&self) -> f64 {
        self.start.as_ref().map_or(0.0, Reading::noise)
    }

    /// Whether the acceptance tests still have to be written.
    pub fn awaits_tests(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.tests_first) && self.tests.is_none()
    }

    /// Returns the progress that a change with the measurement `new` makes, or why the change is not worth
    /// keeping.
    pub fn judge_progress(&self, new: &Reading) -> Result<Progress, String> {
        let (spec, best) = self.spec.as_ref().zip(self.best.as_ref()).ok_or("there is no round 0")?;
        match &new.flaw {
            Some(flaw) => Err(flaw.clone()),
            None if !self.awaits_tests() => spec.judge_progress(best, new, self.noise()),
            None if new.failing == 0 => {
                Err("the check passes with the new tests, so they show nothing".into())
            }
            None => Ok(Progress::Tests),
        }
    }

    /// Whether `reading` meets the goal. The metric may miss its target by `slack`. A metric without a target
    /// has to be better than in round 0.
    pub fn is_proved_by(&self, reading: &Reading, slack: f64) -> bool {
        let Some((spec, start)) = self.spec.as_ref().zip(self.start.as_ref()) else { return false };
        let metric_holds = match spec.shortfall(reading) {
            Some(shortfall) => shortfall <= slack,
            None => spec.terms.metric.is_none() || spec.gain(start, reading, self.noise()) > 0.0,
        };
        reading.flaw.is_none() && reading.failing == 0 && !self.awaits_tests() && metric_holds
    }

    /// Returns the value of round 0, and then the value of each cycle.
    pub fn history(&self) -> Vec<Option<f64>> {
        self.start.iter().map(Reading::figure).chain(self.cycles.iter().map(|cycle| cycle.value)).collect()
    }

    /// Records the judged `attempt` as a cycle. An attempt that was abandoned is no cycle.
    pub(in crate::model) fn close_cycle(&mut self, attempt: &Attempt, approach: Approach, idea: &str) {
        let (reading, files) = self.pending.take().unzip();
        let outcome = match (&attempt.verdict, &reading) {
            (Some(model::Verdict::Accepted(_)), Some(new))
                if self.judge_progress(new) == Ok(Progress::Scaffolding) =>
            {
                CycleOutcome::Scaffolding
            }
            (Some(model::Verdict::Accepted(_)), _) => CycleOutcome::Kept,
            (Some(model::Verdict::Rejected(_)), Some(new)) if new.flaw.is_some() => CycleOutcome::Unmeasured,
            (Some(model::Verdict::Rejected(rejection)), _)
                if rejection.broke || reading.as_ref().is_some_and(|new| new.regressions > 0) =>
            {
                CycleOutcome::Broke
            }
            (Some(model::Verdict::Rejected(_)), _) => CycleOutcome::SetAside,
            (Some(model::Verdict::Blocked { .. }), _) => CycleOutcome::Blocked,
            (Some(model::Verdict::CutShort { .. }), _) => CycleOutcome::Unmeasured,
            _ => return,
        };
        let value = reading.as_ref().and_then(Reading::figure);
        let why = text::line(attempt.failure().unwrap_or_default(), 300);
        self.cycles.push(GoalCycle {
            approach,
            idea: text::line(idea, 300),
            value,
            outcome,
            why,
            allowance: attempt.allowance,
        });
        if attempt.accepted().is_some() {
            if self.awaits_tests() {
                self.tests = files;
            }
            self.best = reading;
        }
    }

    /// Chooses the approach of the next cycle.
    fn approach(&self, spec: &GoalSpec, best: &Reading) -> Approach {
        // The worker after a question goes on with the same edits, and so with the same approach.
        if let Some(last) = self.cycles.last()
            && last.outcome == CycleOutcome::Blocked
        {
            return last.approach;
        }
        let cycles_without_gain =
            self.cycles.iter().rev().take_while(|cycle| cycle.outcome != CycleOutcome::Kept).count();
        match spec.archetype {
            Archetype::FixBroken if self.awaits_tests() => Approach::Debug,
            Archetype::Harden if self.awaits_tests() => Approach::Security,
            _ if self.awaits_tests() => Approach::Scenario,
            _ if self.cycles.last().is_some_and(|last| last.outcome == CycleOutcome::Broke) => {
                Approach::Regression
            }
            _ if best.failing == 0 => Approach::Optimise,
            Archetype::Harden if self.tests.is_none() => Approach::Security,
            Archetype::FixBroken if self.cycles.is_empty() => Approach::Debug,
            _ if cycles_without_gain >= DEBUG_AFTER => Approach::Debug,
            _ => Approach::Fix,
        }
    }
}

impl Run {
    /// Returns the goal's commands that the final gate has to pass, each with a label for messages.
    pub fn goal_commands(&self) -> Vec<(&'static str, &String)> {
        let mut commands = Vec::new();
        if let Some(check) = self.goal_terms().and_then(|terms| terms.check.as_ref()) {
            commands.push(("the check", check));
        }
        if let Some(guard) = self.goal_guard() {
            commands.push((GUARD, guard));
        }
        commands
    }

    /// Returns the goal's guard, unless it equals the check or the verify command, which are run anyway.
    pub fn goal_guard(&self) -> Option<&String> {
        let terms = self.goal_terms()?;
        if terms.guard == terms.check || terms.guard == self.commands.verify {
            return None;
        }
        terms.guard.as_ref()
    }

    fn goal_terms(&self) -> Option<&GoalTerms> {
        Some(&self.goal.as_ref()?.spec.as_ref()?.terms)
    }

    /// Decides the loop's next move. Returns `None` for a run that has no loop.
    pub fn goal_move(&self) -> Option<Move> {
        let goal = self.goal.as_ref()?;
        let spec = goal.spec.as_ref().filter(|spec| spec.archetype.loops())?;
        let Some(best) = goal.best.as_ref().filter(|best| best.commit == self.head) else {
            return Some(Move::Measure);
        };
        // Only the cycles since a person last restarted the run count towards a stall. All count towards
        // `max_cycles`. One that ended with a question counts towards neither.
        let recent = || {
            goal.cycles
                .iter()
                .rev()
                .take_while(|cycle| cycle.allowance == self.allowance)
                .map(|cycle| cycle.outcome)
                .filter(|outcome| *outcome != CycleOutcome::Blocked)
        };
        let spent = goal.cycles.iter().filter(|cycle| cycle.outcome != CycleOutcome::Blocked).count();
        let has_stalled = recent()
            .take_while(|outcome| *outcome != CycleOutcome::Kept)
            .filter(|outcome| *outcome != CycleOutcome::Unmeasured)
            .count()
            >= STALL_LIMIT;
        let cannot_measure =
            recent().take_while(|outcome| *outcome == CycleOutcome::Unmeasured).count() >= STALL_LIMIT;
        let is_open_ended = spec.terms.metric.is_some() && spec.terms.target.is_none();
        Some(if goal.confirmed.as_ref() == Some(&self.head) {
            Move::End(GoalVerdict::Converged)
        } else if goal.is_proved_by(best, 0.0) && (has_stalled || !is_open_ended) {
            Move::Confirm
        } else if cannot_measure || self.waiting_questions().next().is_some() {
            Move::End(GoalVerdict::Blocked)
        } else if has_stalled {
            Move::End(GoalVerdict::Plateau)
        } else if spent >= spec.max_cycles as usize {
            Move::End(GoalVerdict::Ceiling)
        } else {
            Move::Attempt(goal.approach(spec, best))
        })
    }

    /// Returns how the goal ended, or `None` while it has not. A goal has converged only once the work has
    /// passed the review and the final gate.
    pub fn goal_verdict(&self) -> Option<GoalVerdict> {
        let loops = self.goal.as_ref()?.spec.as_ref()?.archetype.loops();
        if self.phase == Phase::Merged {
            return Some(if loops { GoalVerdict::Converged } else { GoalVerdict::Reported });
        }
        if !matches!(self.stop.as_ref()?.outcome, Outcome::NotDelivered | Outcome::Blocked | Outcome::Budget)
        {
            return None;
        }
        match self.goal_move() {
            Some(Move::End(verdict))
                if self.next() == Some(Step::Implement) && verdict != GoalVerdict::Converged =>
            {
                Some(verdict)
            }
            _ => Some(GoalVerdict::Blocked),
        }
    }
}
