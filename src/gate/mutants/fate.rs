//! Says what runs of the tests show about a mutant, by comparing them with a run without any mutant.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Mutant;
use crate::gate::check::CheckOutput;
use crate::gate::ratchet::TestRun;
use crate::gate::results::TestStatus;
use crate::model::mutants::{Fate, Gap};
use crate::model::text::pattern;

/// How many of the tests that caught a mutant are stored.
const MAX_NAMED_TESTS: usize = 3;

/// The run of the tests without a mutant, in the same checkout.
pub struct Control {
    run: TestRun,
    seconds: f64,
    /// The tests whose failure says nothing, because they are flaky or fail without a mutant.
    unreliable: BTreeSet<String>,
}

/// What one run with a mutant showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sign {
    Passed,
    /// These tests failed. There are none if the output does not name them.
    Failed(BTreeSet<String>),
    /// The run did not end in time.
    Endless,
    /// The mutant did not build, a step before the tests refused it, or only a flaky test failed.
    Nothing,
}

impl Control {
    /// Takes `output` as the control. `accepted` is the run that the gate accepted for the same code.
    pub fn new(output: CheckOutput, accepted: &TestRun, flaky: &BTreeSet<String>) -> Result<Self, Gap> {
        let run = output.test_run;
        let is_expected = |name: &String| flaky.contains(name) || accepted.failing().contains(name);
        if run.exit.is_none() {
            return Err(Gap::OutOfTime);
        }
        if run.reports_no_tests() {
            return Err(Gap::NoTests);
        }
        // A test that cannot pass here catches nothing, and the mutants that it would catch would seem to survive.
        let is_usable =
            run.counts().passed > 0 && !run.results.stopped_early && run.failing().iter().all(is_expected);
        if !run.is_green() && !is_usable {
            return Err(Gap::Failing);
        }
        let unreliable = flaky.iter().cloned().chain(run.failing()).collect();
        Ok(Self { run, seconds: output.seconds, unreliable })
    }

    /// Returns the time after which a run with a mutant counts as endless.
    pub fn limit(&self) -> Duration {
        Duration::from_secs_f64(self.seconds * 3.0 + 5.0)
    }

    pub fn sign(&self, mutant: &Mutant, output: &CheckOutput) -> Sign {
        let run = &output.test_run;
        let control = &self.run;
        if run.exit.is_none() {
            return Sign::Endless;
        }
        if run.is_green() {
            return Sign::Passed;
        }
        if run.results.build_failed && !control.results.build_failed {
            return Sign::Nothing;
        }
        let mut failing = &run.failing() - &self.unreliable;
        if run.results.build_failed {
            // A file that does not load is listed as a failed test, under a name that has never passed.
            failing.retain(|name| control.results.tests.get(name) == Some(&TestStatus::Passed));
        }
        if !failing.is_empty() || unnamed_failures(run) > unnamed_failures(control) {
            return Sign::Failed(failing);
        }
        if control.results.counts.is_none() && run.results.tests.is_empty() {
            // Only the exit code tells of the tests, so look for a compiler's or a linter's complaint.
            let is_refused = cites(&output.output, mutant) || is_build_error(&output.output);
            return if is_refused { Sign::Nothing } else { Sign::Failed(BTreeSet::new()) };
        }
        // A step after the tests may fail, such as a linter, though every test has passed.
        let passed = run.counts().passed;
        let has_no_new_failure = run.failing().is_subset(&control.failing());
        if passed > 0 && passed >= control.counts().passed && has_no_new_failure {
            Sign::Passed
        } else {
            Sign::Nothing
        }
    }

    /// Returns a mutant's fate from its first run and, if that failed, its second. A test that failed in only one of
    /// the two is flaky, and catches no later mutant either.
    pub fn fate(&mut self, first: Sign, second: Option<Sign>) -> Fate {
        match (first, second) {
            (Sign::Passed, _) => Fate::Survived,
            (Sign::Endless, _) => Fate::Caught { by: Vec::new() },
            (Sign::Failed(first), Some(Sign::Failed(second))) => {
                self.unreliable.extend(&first ^ &second);
                let by: Vec<String> = first.intersection(&second).take(MAX_NAMED_TESTS).cloned().collect();
                if by.is_empty() && first != second { Fate::Void } else { Fate::Caught { by } }
            }
            (Sign::Failed(first), _) => {
                self.unreliable.extend(first);
                Fate::Void
            }
            (Sign::Nothing, _) => Fate::Void,
        }
    }

    /// Whether `last`, a run without a mutant after all the others, bears out that the tests `by` caught a mutant. It
    /// does not if they have begun to fail on any code.
    pub fn bears_out(&self, last: &TestRun, by: &[String]) -> bool {
        if last.is_green() {
            return true;
        }
        let ran_to_its_end = last.exit.is_some() && last.counts().passed > 0;
        if by.is_empty() {
            return ran_to_its_end && unnamed_failures(last) <= unnamed_failures(&self.run);
        }
        ran_to_its_end && by.iter().any(|name| !last.failing().contains(name))
    }
}

fn unnamed_failures(run: &TestRun) -> usize {
    run.counts().failed.saturating_sub(run.tests_with(TestStatus::Failed).count())
}

/// Whether a line of `output` starts with the mutant's file, line and column, as a diagnostic does.
fn cites(output: &str, mutant: &Mutant) -> bool {
    let place = pattern!(r"(?m)^\s*(?:--> )?(?:\./)?([^\s:(]+)[:(](\d+)[:,]\d+");
    place
        .captures_iter(output)
        .any(|found| mutant.file.ends_with(&found[1]) && found[2] == mutant.line().to_string())
}

fn is_build_error(output: &str) -> bool {
    pattern!(r"error\[E\d+\]|could not compile|error TS\d+|\[build failed\]|COMPILATION ERROR|\.java:\d+: error|SyntaxError")
        .is_match(output)
}

/// Whether the quicker command can stand in for the verify command. With fewer tests, more mutants would survive.
pub fn runs_the_same_tests(quick: &TestRun, full: &TestRun) -> bool {
    quick.counts().passed > 0 && quick.counts().passed >= full.counts().passed
}
