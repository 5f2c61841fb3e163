//! The loop as a state machine. Each attempt is one cycle, and the branch always holds the best tree.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Aim, Archetype, Asked, Progress, Proposal, Reading, Terms};
use crate::model::{self, Attempt, Outcome, Phase, Run, Step, text};

pub const GUARD: &str = "the guard";
/// So many cycles without a new best are a plateau, and so many in a row without a measurement a block.
const PATIENCE: usize = 5;
/// After so many tries that gained nothing, the cause is looked for again.
const FRUITLESS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Hop {
    Debug,
    Fix,
    Regression,
    Security,
    Scenario,
    Optimise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    Kept,
    #[strum(to_string = "kept as scaffolding")]
    Scaffolding,
    #[strum(to_string = "set aside")]
    SetAside,
    #[strum(to_string = "set aside for breaking something")]
    Broke,
    #[strum(to_string = "not measured")]
    Unmeasured,
    #[strum(to_string = "blocked")]
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Converged,
    Plateau,
    Ceiling,
    Blocked,
    Reported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The head, in the worktree.
    Measure,
    Attempt(Hop),
    /// The head, in a fresh checkout.
    Confirm,
    End(Verdict),
}

#[derive(Clone, Debug)]
pub struct Cycle {
    pub hop: Hop,
    /// The worker's own words.
    pub idea: String,
    pub value: Option<f64>,
    pub fate: Fate,
    /// Why it was not kept.
    pub why: String,
    grant: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Goal {
    pub text: String,
    pub asked: Asked,
    pub proposal: Option<Proposal>,
    pub aim: Option<Aim>,
    /// Round 0.
    pub start: Option<Reading>,
    pub best: Option<Reading>,
    pub cycles: Vec<Cycle>,
    /// The files of the acceptance tests, once they are written.
    pub tests: Option<Vec<String>>,
    /// The commit on which the predicate held in a fresh checkout.
    pub confirmed: Option<String>,
    /// What a goal of one pass found.
    pub report: Option<String>,
    /// The open attempt's reading, and the test files that it changed.
    pub(in crate::model) pending: Option<(Reading, Vec<String>)>,
}

impl Goal {
    /// Works the aim out again, and says whether what was shown so far no longer proves it.
    pub(in crate::model) fn settle_aim(&mut self) -> bool {
        let new = Aim::of(&self.text, &self.asked, self.proposal.as_ref());
        let old = std::mem::replace(&mut self.aim, new).unwrap_or_default().terms;
        let new = self.aim.clone().unwrap_or_default().terms;
        let is_other_scale = old.metric != new.metric || (new.metric.is_none() && old.check != new.check);
        if is_other_scale {
            self.start = None;
            self.cycles.iter_mut().for_each(|cycle| cycle.value = None);
        }
        let is_unmeasured = is_other_scale || (&old.check, &old.guard) != (&new.check, &new.guard);
        self.best.take_if(|_| is_unmeasured);
        let is_unproved = is_unmeasured || (old.direction, old.target) != (new.direction, new.target);
        self.confirmed.take_if(|_| is_unproved);
        is_unproved
    }

    pub fn noise(&self) -> f64 {
        self.start.as_ref().map_or(0.0, Reading::noise)
    }

    pub fn awaits_tests(&self) -> bool {
        self.aim.as_ref().is_some_and(|aim| aim.tests_first) && self.tests.is_none()
    }

    /// Why a change that gave `new` is worth keeping, or why it is not.
    pub fn weigh(&self, new: &Reading) -> Result<Progress, String> {
        let (aim, best) = self.aim.as_ref().zip(self.best.as_ref()).ok_or("there is no round 0")?;
        match &new.flaw {
            Some(flaw) => Err(flaw.clone()),
            None if !self.awaits_tests() => aim.weigh(best, new, self.noise()),
            None if new.failing == 0 => {
                Err("the check passes with the new tests, so they show nothing".into())
            }
            None => Ok(Progress::Tests),
        }
    }

    /// Whether `reading` is good enough to end on, given so much `slack` on the way to a target.
    pub fn is_proved_by(&self, reading: &Reading, slack: f64) -> bool {
        let Some((aim, start)) = self.aim.as_ref().zip(self.start.as_ref()) else { return false };
        let metric_holds = match aim.shortfall(reading) {
            Some(shortfall) => shortfall <= slack,
            None => aim.terms.metric.is_none() || aim.gain(start, reading, self.noise()) > 0.0,
        };
        reading.flaw.is_none() && reading.failing == 0 && !self.awaits_tests() && metric_holds
    }

    /// Round 0, and then each cycle.
    pub fn history(&self) -> Vec<Option<f64>> {
        self.start.iter().map(Reading::figure).chain(self.cycles.iter().map(|cycle| cycle.value)).collect()
    }

    pub(in crate::model) fn close_cycle(&mut self, attempt: &Attempt, hop: Hop, idea: &str) {
        let (reading, files) = self.pending.take().unzip();
        let fate = match (&attempt.verdict, &reading) {
            (Some(model::Verdict::Accepted(_)), Some(new))
                if self.weigh(new) == Ok(Progress::Scaffolding) =>
            {
                Fate::Scaffolding
            }
            (Some(model::Verdict::Accepted(_)), _) => Fate::Kept,
            (Some(model::Verdict::Rejected(_)), Some(new)) if new.flaw.is_some() => Fate::Unmeasured,
            (Some(model::Verdict::Rejected(it)), _)
                if it.broke || reading.as_ref().is_some_and(|new| new.regressions > 0) =>
            {
                Fate::Broke
            }
            (Some(model::Verdict::Rejected(_)), _) => Fate::SetAside,
            (Some(model::Verdict::Blocked { .. }), _) => Fate::Asked,
            (Some(model::Verdict::CutShort { .. }), _) => Fate::Unmeasured,
            _ => return,
        };
        let (value, why) = (
            reading.as_ref().and_then(Reading::figure),
            text::line(attempt.failure().unwrap_or_default(), 300),
        );
        self.cycles.push(Cycle { hop, idea: text::line(idea, 300), value, fate, why, grant: attempt.grant });
        if attempt.accepted().is_some() {
            self.tests = if self.awaits_tests() { files } else { self.tests.take() };
            self.best = reading;
        }
    }

    fn hop(&self, aim: &Aim, best: &Reading) -> Hop {
        let fruitless = self.cycles.iter().rev().take_while(|cycle| cycle.fate != Fate::Kept).count();
        match aim.archetype {
            Archetype::FixBroken if self.awaits_tests() => Hop::Debug,
            Archetype::Harden if self.awaits_tests() => Hop::Security,
            _ if self.awaits_tests() => Hop::Scenario,
            _ if self.cycles.last().is_some_and(|last| last.fate == Fate::Broke) => Hop::Regression,
            _ if best.failing == 0 => Hop::Optimise,
            Archetype::Harden if self.tests.is_none() => Hop::Security,
            Archetype::FixBroken if self.cycles.is_empty() => Hop::Debug,
            _ if fruitless >= FRUITLESS => Hop::Debug,
            _ => Hop::Fix,
        }
    }
}

impl Run {
    /// The commands of a goal that the final gate runs. The verify command as a guard is judged as always.
    pub fn goal_demands(&self) -> Vec<(&'static str, &String)> {
        let Some(Terms { check, guard, .. }) =
            self.goal.as_ref().and_then(|goal| Some(&goal.aim.as_ref()?.terms))
        else {
            return Vec::new();
        };
        let guard = guard
            .iter()
            .filter(|own| ![check, &self.commands.verify].iter().any(|other| other.as_ref() == Some(own)));
        check.iter().map(|check| ("the check", check)).chain(guard.map(|guard| (GUARD, guard))).collect()
    }

    /// `None` for a run that has no loop.
    pub fn goal_move(&self) -> Option<Move> {
        let goal = self.goal.as_ref()?;
        let aim = goal.aim.as_ref().filter(|aim| aim.archetype.loops())?;
        let Some(best) = goal.best.as_ref().filter(|best| best.commit == self.head) else {
            return Some(Move::Measure);
        };
        // A person who starts the run again grants it new patience, and no new cycles.
        let recent =
            || goal.cycles.iter().rev().take_while(|cycle| cycle.grant == self.grant).map(|cycle| cycle.fate);
        let is_flat =
            recent().take_while(|fate| *fate != Fate::Kept).filter(|fate| *fate != Fate::Unmeasured).count()
                >= PATIENCE;
        let is_blind = recent().take_while(|fate| *fate == Fate::Unmeasured).count() >= PATIENCE;
        let is_open_ended = aim.terms.metric.is_some() && aim.terms.target.is_none();
        Some(if goal.confirmed.as_ref() == Some(&self.head) {
            Move::End(Verdict::Converged)
        } else if goal.is_proved_by(best, 0.0) && (is_flat || !is_open_ended) {
            Move::Confirm
        } else if is_blind || recent().next() == Some(Fate::Asked) {
            Move::End(Verdict::Blocked)
        } else if is_flat {
            Move::End(Verdict::Plateau)
        } else if goal.cycles.len() >= aim.max_cycles as usize {
            Move::End(Verdict::Ceiling)
        } else {
            Move::Attempt(goal.hop(aim, best))
        })
    }

    /// `None` while the goal has not ended. It has converged only once review and the final gate are passed.
    pub fn goal_verdict(&self) -> Option<Verdict> {
        let loops = self.goal.as_ref()?.aim.as_ref()?.archetype.loops();
        match (self.stop.as_ref().map(|stop| stop.outcome), self.goal_move()) {
            _ if self.phase == Phase::Merged => {
                Some(if loops { Verdict::Converged } else { Verdict::Reported })
            }
            (Some(Outcome::NotDelivered | Outcome::Blocked | Outcome::Budget), next) => Some(match next {
                Some(Move::End(verdict))
                    if self.next() == Some(Step::Implement) && verdict != Verdict::Converged =>
                {
                    verdict
                }
                _ => Verdict::Blocked,
            }),
            _ => None,
        }
    }
}
