//! Runs the new tests against the base's source. One that passes there proves nothing about the change.

use anyhow::Result;

use super::driver::{Driver, OnReset};
use crate::gate;
use crate::gate::flags::Survey;
use crate::gate::ratchet::Measure;
use crate::gate::results::TestStatus;
use crate::model::{Event, NewTestCheck, Purpose};

impl Driver {
    /// Once for each time that the plan is implemented. It rejects nothing.
    pub(super) async fn try_new_tests(&self) -> Result<()> {
        let command = self.run().commands.verify.clone().filter(|_| self.run().new_tests.is_none());
        match command {
            Some(command) => {
                self.record(Event::NewTestsChecked { new_tests: self.run_on_base(&command).await? })
            }
            None => Ok(()),
        }
    }

    /// Only the tests that passed matter here, so results with an old failure in them will do.
    async fn accepted_results(&self, command: &str, head: &str) -> Result<Measure> {
        let tree = self.repo.tree(head).await?;
        let run = self.run();
        let last_accepted =
            run.last_accepted.get(command).and_then(|last_accepted| run.check(last_accepted.check));
        let known = last_accepted.filter(|check| check.tree == tree).and_then(|check| self.recall(check.id));
        drop(run);
        match known {
            Some(known) => Ok(known.measure),
            None => Ok(self.check_commit(head, command, Purpose::Attempt).await?.measure),
        }
    }

    async fn run_on_base(&self, command: &str) -> Result<NewTestCheck> {
        let (base, head) = (self.run().base.commit.clone(), self.run().head.clone());
        let unchecked = |why: &str| NewTestCheck { pass_on_base: Vec::new(), unchecked: Some(why.into()) };
        let mut survey = Survey::default();
        gate::each_change(&self.repo, &base, &head, |change| survey.add(change, &[])).await?;
        if !survey.adds_tests() {
            return Ok(NewTestCheck::default());
        }
        let inline = "tests inside source files cannot be separated from the source";
        if !survey.adds_test_files {
            return Ok(unchecked(inline));
        }
        let before = self.baseline(command, &base).await?.measure;
        let after = self.accepted_results(command, &head).await?;
        if !after.results.complete
            || (before.ran_tests() && (!before.results.complete || before.from_report != after.from_report))
        {
            return Ok(unchecked("the verify command does not name its tests"));
        }
        let new: Vec<&String> =
            after.with(TestStatus::Passed).filter(|name| !before.results.tests.contains_key(*name)).collect();
        let (checkout, mut tree) = (self.checkout()?, self.repo.tree(&head).await?);
        let mut new_tests = NewTestCheck {
            pass_on_base: Vec::new(),
            unchecked: survey.adds_inline_tests.then(|| inline.into()),
        };
        if new.is_empty() {
            new_tests
                .unchecked
                .get_or_insert("test files changed, but the verify command ran no new test".into());
            return Ok(new_tests);
        }
        tree =
            self.with_ignores_of(&head, &checkout.revert_paths(&tree, &base, &survey.sources).await?).await?;
        self.unsettle()?;
        self.reset(&head, &tree, OnReset::Discard).await?;
        let on_base = self.check(checkout, command, &tree, Purpose::NewTests).await?.measure;
        self.settle(OnReset::Discard).await?;
        let status = |name: &String| on_base.results.tests.get(name).copied();
        new_tests.pass_on_base = new
            .iter()
            .filter(|name| status(name) == Some(TestStatus::Passed))
            .take(1000)
            .map(|name| (*name).clone())
            .collect();
        if on_base.exit.is_none() || (!on_base.ran_tests() && !on_base.results.build_failed) {
            new_tests.unchecked = Some("no test ran against the base's source".into());
        } else if (on_base.results.stopped_early || !on_base.ran_tests())
            && new.iter().any(|name| status(name).is_none())
        {
            new_tests.unchecked.get_or_insert(
                "they do not all build or run there, so some were not tried one by one".into(),
            );
        }
        Ok(new_tests)
    }
}
