//! Reads test results, test by test, from what a test command prints or from JUnit XML.
//!
//! A test's key is the same in every run and every checkout, whatever other tests there are.
//!
//! To read another runner, implement `suite::Runner` in a file of its own, add it to the list in `reader.rs`,
//! and put recorded output into `tests/fixtures/results`.

mod cargo;
mod count_lines;
mod excerpt;
mod failure_lines;
mod failures;
mod go;
mod gradle;
mod jest;
mod junit;
mod maven;
mod mocha;
mod nextest;
mod node;
mod pytest;
mod reader;
mod scan;
mod skipped_checks;
mod suite;
mod tap;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::excerpt::{Excerpt, failing_lines};
pub use self::failures::Failures;
pub use self::junit::junit;
pub use self::reader::Reader;
pub use self::skipped_checks::{failed_target, hidden_by_failure};
use crate::model::Counts;

/// Ordered from worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestStatus {
    /// The test failed or ended with an error.
    #[default]
    Failed,
    /// The test was skipped or ignored, is still to do, or failed as expected.
    Skipped,
    Passed,
}

/// What the output or the reports of one command say about its tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    /// Every test that the output names, keyed with its package, file or suite.
    pub tests: BTreeMap<String, TestStatus>,
    /// Totals over all suites. `None` when the output is unreadable, so that only the exit code tells.
    pub counts: Option<Counts>,
    /// `tests` names every test in `counts`. A quiet runner names only its failures.
    pub complete: bool,
    /// Something did not compile, import or collect.
    pub build_failed: bool,
    /// The output shows that a failure kept other tests from running.
    pub stopped_early: bool,
    /// Only the tests under a failed set-up hook were left out, and the runner went on to its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_hooks_stopped: bool,
    /// The format of each suite in the output. It is not stored, because it is needed only right after the
    /// run.
    #[serde(skip)]
    pub suites: Vec<RunnerFamily>,
}

/// The test runners whose output formats are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunnerFamily {
    Cargo,
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Mocha,
    /// TAP, and `node --test` with any reporter.
    Tap,
    Go,
    Maven,
    Gradle,
}

impl RunnerFamily {
    /// Whether one start of the runner may print several suites, such as one for each package.
    fn prints_many_suites(self) -> bool {
        matches!(self, Self::Cargo | Self::Go | Self::Maven | Self::Gradle)
    }
}

impl Results {
    /// Whether several tests have this name. Their keys then differ only in a number, which depends on their
    /// results.
    pub fn has_duplicate_name(&self, name: &str) -> bool {
        let numbered = name.rsplit_once(" #").filter(|(_, number)| number.parse::<usize>().is_ok());
        self.tests.contains_key(&format!("{name} #2"))
            || numbered.is_some_and(|(stem, _)| self.tests.contains_key(stem))
    }
}
