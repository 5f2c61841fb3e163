//! Parses the output of cargo-nextest, which has a status line for each try of each test, and then a summary.

use std::collections::BTreeMap;

use super::scan::{key, number, sum_labelled};
use super::suite::{Runner, State, Suite};
use super::{Counts, TestStatus};

/// Status words are right-aligned in this width. A test's own output is indented, so it does not line up.
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub(super) struct Nextest {
    tests: Option<BTreeMap<String, TestStatus>>,
}

impl Runner for Nextest {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if line.starts_with("    Starting ") && line.contains(" across ") {
            self.tests.get_or_insert_default();
        }
        let tests = self.tests.as_mut()?;
        let (word, rest) = line.split_at_checked(STATUS_WIDTH)?;
        let (_time, rest) = rest.strip_prefix(" [")?.split_once("] ")?;
        if word.trim_start() == "Summary" {
            let (ran, list) = rest.split_once(" run: ")?;
            let passed = sum_labelled(list, &["passed"]);
            let failed = number(ran)?.0.saturating_sub(passed);
            let counts = Counts { passed, failed, skipped: sum_labelled(list, &["skipped"]) };
            let suite = Suite::counted(self.tests.take()?.into_iter().collect(), counts);
            return Some(Suite { stopped_early: ran.contains('/'), ..suite });
        }
        let status = status(word.trim_start())?;
        let rest = if rest.starts_with('(') { rest.split_once(") ")?.1 } else { rest };
        let (binary, name) = rest.trim_start().split_once(' ')?;
        // A later try of the same test replaces the earlier one.
        tests.insert(key(binary, name.trim_start()), status);
        None
    }

    fn state(&self) -> State {
        State::open_if(self.tests.is_some())
    }

    fn end(&mut self) -> Option<Suite> {
        Suite::cut_short(self.tests.take()?.into_iter().collect())
    }
}

fn status(word: &str) -> Option<TestStatus> {
    let word = word.strip_prefix("TRY ").and_then(number).map_or(word, |(_, word)| word.trim_start());
    match word {
        "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => Some(TestStatus::Passed),
        "SKIP" => Some(TestStatus::Skipped),
        "TIMEOUT" | "TMT" | "ABORT" | "ABRT" | "SEGV" | "KILL" | "FL+LK" => Some(TestStatus::Failed),
        _ if word.starts_with("SETUP") => None,
        _ if word.contains("FAIL") || word.starts_with("SIG") => Some(TestStatus::Failed),
        _ => None,
    }
}
