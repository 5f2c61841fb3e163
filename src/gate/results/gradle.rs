//! Gradle's plain console. It counts a task's tests only when one fails, and names passes only on request.

use std::collections::BTreeMap;
use std::mem::take;

use super::junit::without_index;
use super::scan::{figure, key, number};
use super::suite::{Runner, State, Suite, Test, tally};
use super::{Counts, TestStatus};

/// Holds everything until the output ends, since parallel tasks print in turns.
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
                self.task().counts =
                    self.task().counts.or(matches!(outcome, "NO-SOURCE" | "SKIPPED").then(Counts::default));
            }
        } else if let Some((total, rest)) = number(line)
            && (rest.starts_with(" tests completed, ") || rest.starts_with(" test completed, "))
        {
            self.task().counts =
                Some(Counts::out_of(total, figure(rest, &["failed"]), figure(rest, &["skipped"])));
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
        let counted = |task: &Task| task.counts.or(Some(tally(&task.tests)).filter(|named| named.passed > 0));
        // A total that left out the silent tasks would fall when a failing task is fixed.
        let counts: Option<Vec<Counts>> = run.tasks.values().map(counted).collect();
        (!run.tasks.is_empty() || run.build_failed).then(|| Suite {
            counts: counts.and_then(|counts| counts.into_iter().reduce(Counts::plus)),
            tests: run.tasks.into_values().flat_map(|task| task.tests).collect(),
            ..if run.build_failed { Suite::unbuilt() } else { Suite::default() }
        })
    }
}

impl Gradle {
    fn task(&mut self) -> &mut Task {
        self.tasks.entry(self.current.clone()).or_default()
    }
}
