//! Parses the output of `cargo test`, which has a block of libtest's output for each target, between cargo's
//! own lines.

use std::collections::BTreeSet;
use std::mem::take;

use super::scan::{key, number, sum_labelled};
use super::suite::{Runner, State, Suite, Test};
use super::{Counts, TestStatus};

#[derive(Default)]
pub(super) struct Cargo {
    target: String,
    block: Option<Block>,
    /// A test of the current target failed, which accounts for the target's failure.
    is_explained: bool,
    /// A target failed. Unless the closing list of `--no-fail-fast` follows, cargo has skipped the later
    /// targets.
    has_halted: bool,
}

/// The output of one test binary.
#[derive(Default)]
struct Block {
    /// The number in `running N tests`.
    announced: usize,
    tests: Vec<Test>,
    /// Result lines that came while a test was printing. Each is either that test's output or another
    /// thread's result.
    uncertain_results: Vec<Test>,
    /// The latest test's name has been printed, and its result has not.
    awaits_verdict: bool,
    /// The results are over, and the captured output is being shown.
    is_reporting: bool,
    /// The names under the latest `failures:` heading, while nothing else has followed it.
    failures: Option<BTreeSet<String>>,
}

impl Runner for Cargo {
    fn line(&mut self, line: &str) -> Option<Suite> {
        let Some(block) = &mut self.block else { return self.between_blocks(line) };
        if let Some(counts) = block.summary(line) {
            self.is_explained |= counts.failed > 0;
            let tests = self.block.take()?.into_tests();
            return Some(Suite::counted(self.keyed(tests), counts));
        }
        if !block.is_reporting {
            // A test that aborts takes the rest of its target with it.
            if let Some((unfinished, _)) = line.split_once("error: test failed, to rerun") {
                block.line(unfinished);
                self.has_halted = true;
                return self
                    .cut_short()
                    .or_else(|| Some(Suite { stopped_early: true, ..self.target_failure() }));
            }
            if let Some(next) = target(line) {
                let suite = self.cut_short();
                self.begin_target(next);
                return suite;
            }
        }
        block.line(line);
        None
    }

    fn state(&self) -> State {
        State::open_if(self.block.is_some())
    }

    fn end(&mut self) -> Option<Suite> {
        self.cut_short().or_else(|| self.early_stop())
    }
}

impl Cargo {
    fn between_blocks(&mut self, line: &str) -> Option<Suite> {
        if let Some((announced, " test" | " tests")) = line.strip_prefix("running ").and_then(number) {
            self.block = Some(Block { announced, ..Block::default() });
        } else if let Some(next) = target(line) {
            self.begin_target(next);
        } else if line.starts_with("    Finished ") {
            return self.early_stop();
        } else if let Some(error) = line.strip_prefix("error: ") {
            let unbuilt = ["could not compile", "failed to run custom build", "failed to parse manifest"];
            if unbuilt.iter().any(|start| error.starts_with(start)) {
                return Some(Suite::unbuilt());
            }
            if error.starts_with("test failed, to rerun") || error.starts_with("doctest failed, to rerun") {
                self.has_halted = true;
                if take(&mut self.is_explained) {
                    return None;
                }
                // A target with a harness of its own names no test, so the target itself counts as the failure.
                return Some(self.target_failure());
            }
            self.has_halted &= !matches!(number(error), Some((_, " target failed:" | " targets failed:")));
        }
        None
    }

    fn begin_target(&mut self, target: String) {
        self.target = target;
        self.is_explained = false;
    }

    /// Returns an empty suite that has stopped early, if cargo skipped targets after a failure.
    fn early_stop(&mut self) -> Option<Suite> {
        if !take(&mut self.has_halted) {
            return None;
        }
        Some(Suite { stopped_early: true, ..Suite::named(Vec::new()) })
    }

    fn target_key(&self) -> String {
        if self.target.is_empty() { "cargo test" } else { &self.target }.to_owned()
    }

    fn target_failure(&self) -> Suite {
        Suite::named(vec![(self.target_key(), TestStatus::Failed)])
    }

    fn cut_short(&mut self) -> Option<Suite> {
        let block = self.block.take()?;
        let mut suite = Suite::cut_short(self.keyed(block.tests))?;
        // With several threads, the test that crashed has not been named yet, so the target counts as the
        // failure.
        if !block.awaits_verdict {
            suite.add_failure(self.target_key());
        }
        Some(suite)
    }

    /// Gives each test its key. A doc test loses its line number, which changes with every edit above it.
    fn keyed(&self, tests: Vec<Test>) -> Vec<Test> {
        let keyed = |(name, status): Test| {
            let doc_test = name.rsplit_once(" (line ").map(|(item, _)| item.trim_end_matches(" -"));
            (key(&self.target, doc_test.unwrap_or(&name)), status)
        };
        tests.into_iter().map(keyed).collect()
    }
}

impl Block {
    fn line(&mut self, line: &str) {
        if line == "failures:" || line == "successes:" {
            self.is_reporting = true;
            self.failures = (line == "failures:").then(BTreeSet::new);
        } else if self.is_reporting {
            match (&mut self.failures, line.strip_prefix("    ")) {
                (Some(names), Some(name)) if names.len() < self.announced => {
                    names.insert(name.into());
                }
                _ if line.is_empty() => {}
                _ => self.failures = None,
            }
        } else if let Some((name, rest)) = result(line) {
            let status = verdict(rest);
            let test = (name.to_owned(), status.unwrap_or(TestStatus::Failed));
            if self.awaits_verdict {
                self.uncertain_results.push(test);
            } else {
                self.tests.push(test);
                self.awaits_verdict = status.is_none();
            }
        } else if self.awaits_verdict
            && let (Some(status), Some(test)) = (verdict(line), self.tests.last_mut())
        {
            test.1 = status;
            self.awaits_verdict = false;
        }
    }

    /// Reads the block's summary line. A summary with another total than the announced one is a test's
    /// output.
    fn summary(&self, line: &str) -> Option<Counts> {
        let (_, list) = line.strip_prefix("test result: ")?.split_once(". ")?;
        let counts = Counts {
            passed: sum_labelled(list, &["passed", "measured"]),
            failed: sum_labelled(list, &["failed"]),
            skipped: sum_labelled(list, &["ignored"]),
        };
        if counts.total() == self.announced { Some(counts) } else { None }
    }

    /// Returns the block's tests. Uncaptured output can garble a result line, so the closing list decides
    /// which tests failed.
    fn into_tests(mut self) -> Vec<Test> {
        if self.tests.len() < self.announced {
            self.tests.append(&mut self.uncertain_results);
        }
        let mut failures = self.failures.unwrap_or_default();
        for (name, status) in self.tests.iter_mut().filter(|(_, status)| *status != TestStatus::Skipped) {
            *status = if failures.remove(name) { TestStatus::Failed } else { TestStatus::Passed };
        }
        self.tests.extend(failures.into_iter().map(|name| (name, TestStatus::Failed)));
        self.tests
    }
}

/// Returns the name and the rest in `test NAME ... REST`. A test's output without a line end may come before
/// it.
fn result(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once("test ")?.1.split_once(" ...")?;
    let modes = [" - should panic", " - compile fail", " - compile"];
    Some((
        modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name).trim_end(),
        rest.trim_start(),
    ))
}

fn verdict(text: &str) -> Option<TestStatus> {
    match text {
        _ if text == "ignored" || text.starts_with("ignored, ") => Some(TestStatus::Skipped),
        _ if text.ends_with("ok") || text.starts_with("bench:") => Some(TestStatus::Passed),
        _ if text.ends_with("FAILED") => Some(TestStatus::Failed),
        _ => None,
    }
}

/// Returns the target that a `Running` or `Doc-tests` line announces.
///
/// Cargo does not say which package an integration test is in, so such a target is named by its file alone. A
/// guess from the order of the targets would change the key when a package is added.
fn target(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{name} doc"));
    }
    let rest = line.strip_prefix("     Running ")?;
    let stem = |binary: &str| Some(binary.rsplit('/').next()?.rsplit_once('-')?.0.to_owned());
    let Some((source, binary)) = rest.rsplit_once(" (") else {
        // With `--verbose` there is only the command line.
        return stem(rest.strip_prefix('`')?.split(' ').next()?);
    };
    match source.strip_prefix("unittests ") {
        Some(file) => Some(format!("{} {file}", stem(binary)?)),
        None => Some(source.to_owned()),
    }
}
