//! Shows each line to every runner's reader, and settles whose it was when a suite ends.
//!
//! Nothing is decided at a suite's first line, which may be a lookalike or the start of a crash.

use super::suite::{Runner, State, Suite, Sum, Totals};
use super::{
    Counts, Family, Results, cargo, count_lines, go, gradle, jest, maven, mocha, nextest, node, pytest, tap,
    unittest, vitest,
};
use crate::model::text;

/// Reads a test command's merged stdout and stderr.
pub struct Reader {
    slots: Vec<Slot>,
    sum: Sum,
    lines: u64,
    /// What lines such as "12 passed" add up to, in case no runner is recognised.
    loose: Option<Counts>,
}

struct Slot {
    family: Family,
    runner: Box<dyn Runner>,
    fresh: fn() -> Box<dyn Runner>,
    /// The line at which its current suite began, and the sum until then.
    since: Option<(u64, Totals)>,
}

impl Slot {
    fn of<R: Runner + Default + 'static>(family: Family) -> Self {
        let fresh = || Box::new(R::default()) as Box<dyn Runner>;
        Self { family, runner: fresh(), fresh, since: None }
    }
}

impl Default for Reader {
    fn default() -> Self {
        let slots = vec![
            Slot::of::<cargo::Cargo>(Family::Cargo),
            Slot::of::<nextest::Nextest>(Family::Cargo),
            Slot::of::<pytest::Pytest>(Family::Pytest),
            Slot::of::<unittest::Unittest>(Family::Unittest),
            Slot::of::<jest::Jest>(Family::Jest),
            Slot::of::<vitest::Vitest>(Family::Vitest),
            Slot::of::<mocha::Mocha>(Family::Mocha),
            Slot::of::<node::Spec>(Family::Tap),
            Slot::of::<tap::Tap>(Family::Tap),
            Slot::of::<go::Text>(Family::Go),
            Slot::of::<go::Json>(Family::Go),
            Slot::of::<maven::Maven>(Family::Maven),
            Slot::of::<gradle::Gradle>(Family::Gradle),
        ];
        Self { slots, sum: Sum::default(), lines: 0, loose: None }
    }
}

impl Reader {
    pub fn line(&mut self, line: &str) {
        let has_codes = line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t');
        let line = if has_codes { text::plain(line) } else { line.into() };
        let line = line.trim_end();
        self.lines += 1;
        for at in 0..self.slots.len() {
            if let Some(suite) = self.slots[at].runner.line(line) {
                self.close(at, suite);
            }
            let slot = &mut self.slots[at];
            slot.since = match slot.runner.state() {
                State::Idle => None,
                _ => slot.since.or(Some((self.lines, self.sum.totals()))),
            };
        }
        if let Some(counts) = count_lines::read(line) {
            self.loose = Some(self.loose.unwrap_or_default().plus(counts));
        }
    }

    pub fn finish(mut self) -> Results {
        for slot in &mut self.slots {
            if let Some(suite) = slot.runner.end() {
                self.sum.add_of(slot.family, suite);
            }
        }
        let mut results = self.sum.finish();
        // Beside a known runner's results, a count line is most likely its summary or a test's output.
        if results.tests.is_empty() {
            results.counts = results.counts.or(self.loose);
        }
        results
    }

    /// Adds a suite. Whatever other runners seemed to print in its course, its tests printed.
    fn close(&mut self, at: usize, suite: Suite) {
        let span = self.slots[at].since.take().filter(|_| !suite.is_cut);
        if let Some((_, totals)) = span {
            self.sum.rewind(totals);
        }
        for (_, slot) in self.slots.iter_mut().enumerate().filter(|(other, _)| *other != at) {
            let began_inside = slot.since.zip(span).is_some_and(|((began, _), (start, _))| began >= start);
            if began_inside || slot.runner.state() == State::Unsure {
                (slot.runner, slot.since) = ((slot.fresh)(), None);
            }
        }
        self.sum.add_of(self.slots[at].family, suite);
    }
}
