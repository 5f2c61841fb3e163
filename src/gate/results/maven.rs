//! Parses Maven's console output, in which Surefire and Failsafe count all tests and name those that fail.

use std::collections::BTreeMap;
use std::mem::take;

use super::junit::without_index;
use super::scan::{key, number};
use super::suite::{Runner, State, Suite};
use super::{Counts, TestStatus};

/// Reports nothing until the output ends, because a second pass over a module replaces the first.
#[derive(Default)]
pub(super) struct Maven {
    executions: BTreeMap<String, Execution>,
    /// The plugin, goal and module that are running. It is empty with `--quiet`.
    current: String,
    /// The test class that was reported last.
    class: String,
    is_listing_flakes: bool,
    build_failed: bool,
    stopped_early: bool,
}

#[derive(Default)]
struct Execution {
    tests: BTreeMap<String, TestStatus>,
    counts: Option<Counts>,
}

impl Runner for Maven {
    fn line(&mut self, line: &str) -> Option<Suite> {
        let logged = ["[INFO] ", "[WARNING] ", "[ERROR] "].iter().find_map(|level| line.strip_prefix(level));
        // Before Surefire 2.19, its lines had no level.
        let text = logged.unwrap_or(line);
        if text.starts_with("Tests run: ") {
            self.counts(text);
        } else if text.ends_with("<<< FAILURE!") || text.ends_with("<<< ERROR!") {
            let (name, _) = text.split_once(" Time elapsed")?;
            self.record(name.trim_end_matches([' ', '-']), TestStatus::Failed);
        } else {
            self.log(logged?);
        }
        None
    }

    fn state(&self) -> State {
        State::open_if(!self.executions.is_empty() || self.build_failed)
    }

    fn end(&mut self) -> Option<Suite> {
        let run = take(self);
        let build_failed = run.build_failed;
        let stopped_early = run.stopped_early || run.build_failed;
        let mut suite = Suite { build_failed, stopped_early, ..Suite::default() };
        suite.counts = run.executions.values().filter_map(|execution| execution.counts).reduce(Counts::plus);
        suite.tests = run.executions.into_values().flat_map(|execution| execution.tests).collect();
        if suite.counts.is_some() || !suite.tests.is_empty() || build_failed { Some(suite) } else { None }
    }
}

impl Maven {
    fn log(&mut self, text: &str) {
        match text {
            "Scanning for projects..." => self.stopped_early = false,
            "No tests to run." | "Tests are skipped." => {
                self.execution().counts.get_or_insert_default();
            }
            "Flakes:" => self.is_listing_flakes = true,
            _ if text.starts_with("--- ") && (text.contains("surefire") || text.contains("failsafe")) => {
                text.clone_into(&mut self.current);
                *self.execution() = Execution::default();
            }
            _ if text.starts_with("COMPILATION ERROR") || text.contains(": Compilation failure") => {
                self.build_failed = true;
            }
            _ if text.ends_with(". SKIPPED") || text.contains("forked VM terminated") => {
                self.stopped_early = true
            }
            _ if self.is_listing_flakes && !text.starts_with(' ') => self.record(text, TestStatus::Passed),
            _ => {}
        }
    }

    /// Reads a `Tests run:` line. Only a module's line is counted. A class's line, which has a time, counts
    /// every retry as a test.
    fn counts(&mut self, text: &str) {
        self.is_listing_flakes = false;
        if text.contains("Time elapsed") {
            text.rsplit_once(" in ").map_or("", |(_, class)| class).clone_into(&mut self.class);
        } else if text.contains(", Errors: ") {
            let number_of =
                |label| text.split_once(label).and_then(|(_, rest)| number(rest)).map_or(0, |(n, _)| n);
            let failed = number_of("Failures: ").saturating_add(number_of("Errors: "));
            let counts = Counts::out_of(number_of("Tests run: "), failed, number_of("Skipped: "));
            let sum = &mut self.execution().counts;
            *sum = Some(sum.unwrap_or_default().plus(counts));
        }
    }

    /// Records a test whose name is `method(a.Class)`, `a.Class.method`, both at once, or a bare method of
    /// the latest class.
    fn record(&mut self, name: &str, status: TestStatus) {
        let is_class = |class: &str| class.contains('.') || class == self.class;
        let bracketed = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
        let (name, class) = bracketed.filter(|(_, class)| is_class(class)).unwrap_or((name, &self.class));
        let qualified = name[..name.find(['(', '[', ' ']).unwrap_or(name.len())].rfind('.');
        let (class, method) = qualified.map_or((class, name), |dot| (&name[..dot], &name[dot + 1..]));
        let key = key(class, without_index(method));
        self.execution().tests.insert(key, status);
    }

    fn execution(&mut self) -> &mut Execution {
        self.executions.entry(self.current.clone()).or_default()
    }
}
