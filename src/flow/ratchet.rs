//! Runs the tests on a candidate, as often as the ratchet needs in order to rule.

use anyhow::Result;

use super::check::{Checked, Required};
use super::driver::Driver;
use super::judge::Halt;
use crate::agent::prompt::Context;
use crate::gate::flags::Survey;
use crate::gate::ratchet::{Facts, Measure, Ruling, attempt_terms, judge, judge_with_evidence};
use crate::model::{
    Acceptance, Attempt, Event, FEWER_TESTS, Purpose, Rejection, Removal, Run, Subject, text,
};

/// The base that the result of an attempt at `subject` builds on.
fn base_of(subject: &Subject, run: &Run) -> String {
    if let Subject::Conflict { base, .. } = subject { base.clone() } else { run.base.commit.clone() }
}

impl Driver {
    /// What an attempt at `subject` will be compared with. A command that only this attempt makes detectable has no past.
    pub(super) async fn last_accepted_for(&self, subject: &Subject) -> Result<Checked> {
        let commands = self.run().commands.clone();
        let base = base_of(subject, &self.run());
        match commands.for_attempt_at(subject) {
            Some(command) => self.last_accepted(command, &base).await,
            None => {
                Ok(Checked { measure: Measure { exit: Some(0), ..Measure::default() }, ..Checked::default() })
            }
        }
    }

    /// The ratchet's part of the acceptance, and the results in words. The worktree holds `candidate`.
    pub(super) async fn ratchet(
        &self,
        attempt: &Attempt,
        candidate: &str,
        survey: &Survey,
        declared: Option<String>,
    ) -> Result<(Acceptance, String), Halt> {
        let commands = self.commands();
        let Some(command) = commands.for_attempt_at(&attempt.subject) else { return Ok(Default::default()) };
        let is_quick = commands.verify.as_ref() != Some(command);
        // The full command meets for the first time what was declared under the quick one.
        let inherited = self
            .run()
            .removals()
            .find(|removal| removal.count.is_none() && !is_quick)
            .map(|removal| removal.reason.clone());
        let (declared, tree) = (declared.or(inherited), self.repo.tree(candidate).await?);
        let before = self.last_accepted_for(&attempt.subject).await?;
        let first = self.check(self.checkout()?, command, &tree, Purpose::Attempt).await?;
        let own = if let Subject::Tasks { keys } = &attempt.subject { keys.len() } else { usize::MAX };
        let is_cycle = matches!(attempt.subject, Subject::Cycle { .. });
        let owes_tests =
            self.run().goal.as_ref().is_some_and(|goal| goal.awaits_tests() || goal.tests.is_some());
        let facts = Facts {
            adds_tests: survey.adds_tests(),
            only_adds_tests: survey.only_adds_tests(),
            tasks_remain: self.run().open_tasks().count() > own || (is_cycle && owes_tests),
            may_stay_broken: is_cycle,
            in_debt: self.run().in_debt,
            declared: declared.is_some(),
            standard_is_broken: before.measure.ran_tests()
                && !first.measure.ran_tests()
                && !self.still_runs(&before, candidate).await?,
        };
        let base = base_of(&attempt.subject, &self.run());
        let baseline = self.run().baseline(command, &base).and_then(|check| self.recall(check.id));
        let on_base = baseline.unwrap_or_default().measure;
        let required = Required {
            label: "the verify command",
            command,
            purpose: Purpose::Attempt,
            tree: &tree,
            commit: candidate,
            base: &base,
            users_checkout: None,
        };
        let terms = |after: &Measure| attempt_terms(&on_base, &before.measure, after, facts);
        let (mut after, finding) = self.gather_evidence(required, first, terms).await?;
        after.measure = after.measure.with_passed(&finding.flaky);
        let ruling = judge_with_evidence(&before.measure, &after.measure, facts, finding.fault.as_ref());
        let (was, is) = (before.measure.counts(), after.measure.counts());
        let results = after
            .measure
            .results
            .counts
            .map_or("The command passed.".into(), |_| format!("Before: {was}.\nNow: {is}."));
        let acceptance = match ruling {
            Ruling::Broken => {
                let command = text::line(command, 200);
                let reason = format!("`{command}` runs no test, not even on the last accepted tree");
                return Err(self.broken_environment(&reason, &after.output).into());
            }
            Ruling::Failing(reason) | Ruling::Rejected(reason) => {
                return Err(Rejection { broke: true, ..Rejection::new(reason, after.output) }.into());
            }
            Ruling::Red => {
                let is_readable = after.measure.ran_tests() && is.failed > 0 && is.passed >= was.passed;
                Acceptance {
                    red: true,
                    last_accepted: is_readable.then_some(after.id),
                    ..Acceptance::default()
                }
            }
            Ruling::Accepted { flags, removed, lost } => Acceptance {
                removal: declared.filter(|_| lost > 0 || is_quick).map(|reason| Removal {
                    reason: text::line(&reason, 500),
                    tests: removed.into_iter().take(1000).collect(),
                    count: Some(lost).filter(|_| !is_quick),
                }),
                flags,
                red: facts.in_debt && !after.measure.is_green(),
                last_accepted: Some(after.id),
                ..Acceptance::default()
            },
        };
        Ok((acceptance, results))
    }

    /// Where attempts ran a quicker command, puts all that they did through the ratchet of the full one.
    /// `after` is what check `id` of the head showed.
    pub(super) async fn ratchet_full_suite(&self, id: usize, after: &Measure) -> Result<Option<Rejection>> {
        let run = self.run();
        let Some(command) = run.commands.verify.clone().filter(|_| run.commands.task_verify.is_some()) else {
            return Ok(None);
        };
        let before = self.last_accepted(&command, &run.base.commit).await?;
        let declared = run.removals().next().is_some() || run.is_waived(FEWER_TESTS);
        let flags = match judge(&before.measure, after, Facts { declared, ..Facts::default() }) {
            Ruling::Failing(reason) | Ruling::Rejected(reason) => {
                return Ok(Some(Rejection::new(reason, "")));
            }
            Ruling::Accepted { flags, .. } => flags,
            Ruling::Broken | Ruling::Red => Vec::new(),
        };
        if !flags.is_empty() {
            let diff = Some(self.diff(&run.base.commit, &run.head).await?);
            let vetoed = self
                .veto(
                    &format!("whole-{}", run.head),
                    None,
                    Context { flags: flags.clone(), diff, ..self.brief().await? },
                )
                .await;
            self.settle_after_reading().await?;
            match vetoed {
                Ok(()) => self.record(Event::Flagged { flags })?,
                Err(Halt::Rejected(rejection)) => return Ok(Some(rejection)),
                Err(Halt::Failed(error)) => return Err(error),
            }
        }
        self.record(Event::LastAcceptedSet { command, check: Some(id) }).map(|()| None)
    }

    /// Whether any test still runs on the tree that set the standard.
    async fn still_runs(&self, last_accepted: &Checked, candidate: &str) -> Result<bool> {
        let Some(check) = self.run().check(last_accepted.id).cloned() else { return Ok(true) };
        let checked =
            self.check_older_tree(&check.command, &check.tree, Purpose::AcceptedAgain, candidate).await?;
        Ok(checked.is_ok_and(|checked| checked.measure.ran_tests()))
    }
}
