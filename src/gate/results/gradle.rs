//! Parses Gradle's plain console output. Gradle counts a task's tests only if one fails, and names passing
//! tests only on request.

use std::collections::BTreeMap;
use std::mem::take;

use super::junit::without_index;
use super::scan::{key, number, sum_labelled};
use super::suite::{Runner, State, Suite, Test, count_statuses};
use super::{Counts, TestStatus};

/// Reports nothing until the output ends, because the output of parallel tasks is mixed.
#[derive(Default)]
pub(super) struct Gradle {
    tasks: BTreeMap<String, Task>,
    current: String,
    build_failed: bool,
}

#[derive(Default)]
struct Task {
    tests: Vec<Test>,
    counts: Option<Counts>,
}

impl Runner for Gradle {
    fn line(&mut self, line: &str) -> Option<Suite> {
        if let Some(rest) = line.strip_prefix("> Task ") {
            let (path, outcome) = rest.split_once(' ').unwrap_or((rest, ""));
            path.clone_into(&mut self.current);
            let name = path.rsplit(':').next()?;
            self.build_failed |= name.starts_with("compile") && outcome == "FAILED";
            if name == "test"
                || name.ends_with("Test") && !name.starts_with("clean") && !name.starts_with("compile")
            {
                // The task is recorded even without counts, so that a test task that prints none is noticed.
                let task = self.task();
                if matches!(outcome, "NO-SOURCE" | "SKIPPED") {
                    task.counts.get_or_insert_default();
                }
            }
        } else if let Some((total, rest)) = number(line)
            && (rest.starts_with(" tests completed, ") || rest.starts_with(" test completed, "))
        {
            self.task().counts = Some(Counts::out_of(
                total,
                sum_labelled(rest, &["failed"]),
                sum_labelled(rest, &["skipped"]),
            ));
        } else if !self.current.is_empty() && !line.starts_with(' ') {
            let (name, word) = line.rsplit_once(' ')?;
            let status = match word {
                "PASSED" => TestStatus::Passed,
                "FAILED" => TestStatus::Failed,
                "SKIPPED" => TestStatus::Skipped,
                _ => return None,
            };
            let (class, method) = name.rsplit_once(" > ")?;
            let key = key(&self.current, &key(class, without_index(method)));
            self.task().tests.push((key, status));
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(!self.tasks.is_empty() || self.build_failed)
    }

    fn end(&mut self) -> Option<Suite> {
        let run = take(self);
        if run.tasks.is_empty() && !run.build_failed {
            return None;
        }
        let counted =
            |task: &Task| task.counts.or(Some(count_statuses(&task.tests)).filter(|named| named.passed > 0));
        // There is a total only if every task has counts. Otherwise the total would fall when a failing task is fixed.
        let counts: Option<Vec<Counts>> = run.tasks.values().map(counted).collect();
        let mut suite = if run.build_failed { Suite::unbuilt() } else { Suite::default() };
        suite.counts = counts.and_then(|counts| counts.into_iter().reduce(Counts::plus));
        suite.tests = run.tasks.into_values().flat_map(|task| task.tests).collect();
        Some(suite)
    }
}

impl Gradle {
    fn task(&mut self) -> &mut Task {
        self.tasks.entry(self.current.clone()).or_default()
    }
}
