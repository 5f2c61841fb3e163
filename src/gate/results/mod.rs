//! Test results, test by test, from what a test command prints or from JUnit XML.
//!
//! A test's key is the same in every run and every checkout, whatever other tests there are.

mod cargo;
mod count_lines;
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
mod suite;
mod tap;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::junit::junit;
pub use self::reader::Reader;
use crate::model::Counts;

/// Ordered from worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestStatus {
    /// Errors too.
    #[default]
    Failed,
    /// Expected failures, todo and ignored tests too.
    Skipped,
    Passed,
}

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
}
