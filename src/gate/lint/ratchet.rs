//! Compares a lint command's run on a change with its run before the change. An old diagnostic is tolerated, and
//! hides no new one.

use std::collections::{BTreeMap, HashMap};

use super::diagnostic::{Diagnostic, LintRun};
use super::matching::{Edit, Unmatched};
use crate::gate::change::{Change, is_test_path};
use crate::model::lint::{LintOutcome, LintResult, path_waiver};

/// What a change did to a lint command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub result: LintResult,
    /// The diagnostics that the change is to blame for.
    pub new: Vec<Diagnostic>,
    /// The change is to blame for a failure that no listed diagnostic explains, such as a broken configuration.
    pub is_unexplained: bool,
    /// Before the change, the project did not compile.
    pub was_broken: bool,
}

/// What an attempt may leave for later attempts to mend. The final gate grants none of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leeway {
    /// The attempt adds only tests, and what they test is still to come.
    pub adds_tests_first: bool,
    /// An earlier attempt did so, and more work is still to come.
    pub has_pending_tests: bool,
    /// The attempt is a goal's cycle, which may mend a broken build a little at a time.
    pub may_stay_broken: bool,
}

impl Comparison {
    pub fn passed(command: &str) -> Self {
        Self::without_diagnostics(command, LintOutcome::Passed)
    }

    fn without_diagnostics(command: &str, outcome: LintOutcome) -> Self {
        Self {
            result: LintResult { command: command.into(), outcome, ..LintResult::default() },
            ..Self::default()
        }
    }

    pub fn refuses(&self) -> bool {
        self.is_unexplained || !self.new.is_empty()
    }

    /// Lets go of the new diagnostics in the files that a person has waived.
    pub fn waive(&mut self, is_waived: impl Fn(&str) -> bool) {
        let before = self.new.len();
        self.new.retain(|found| !is_waived(&path_waiver(&found.path)));
        self.result.waived += before - self.new.len();
    }

    /// Lets go of what may wait for a later attempt.
    pub fn allow(&mut self, leeway: Leeway) {
        if leeway.may_stay_broken && self.was_broken {
            self.new.clear();
        }
        // A test may use what does not exist yet.
        self.is_unexplained &= !leeway.adds_tests_first;
        self.new.retain(|found| {
            let is_early = leeway.adds_tests_first || (leeway.has_pending_tests && is_test_path(&found.path));
            !(is_early && found.may_depend_on_other_files())
        });
    }

    /// Keeps only the blame that a comparison with another earlier commit confirms.
    pub fn confirm_with(&mut self, other: &Self) {
        if !other.is_unexplained {
            self.is_unexplained &= other.refuses();
            self.new.retain(|found| other.new.binary_search(found).is_ok());
        }
        self.was_broken |= other.was_broken;
    }
}

/// Compares two runs of `command`. `changes` has at least the changed files that either run has a diagnostic in.
pub fn compare(command: &str, before: &LintRun, after: &LintRun, changes: &[Change]) -> Comparison {
    let only = |outcome| Comparison::without_diagnostics(command, outcome);
    if after.passed() {
        return only(LintOutcome::Passed);
    }
    if before.is_missing || before.exit.is_none() {
        return only(LintOutcome::CouldNotRun);
    }
    if before.is_unreadable() {
        return only(LintOutcome::NotCompared);
    }
    if after.is_unreadable() || after.is_missing {
        let is_unexplained = !may_have_reached_later_step(before, changes);
        return Comparison { is_unexplained, ..only(LintOutcome::NotCompared) };
    }
    let mut comparison = only(LintOutcome::Compared);
    comparison.was_broken =
        before.stopped_early && before.diagnostics.iter().any(Diagnostic::may_break_build);
    comparison.result.incomplete = after.stopped_early || after.unlisted > 0 || after.may_skip_steps;
    let files = match_files(before, after, changes);
    let view = View::of(before, &files);
    for file in files.values() {
        comparison.result.tolerated += file.listed_now - file.unmatched.new.len();
        for found in &file.unmatched.new {
            if view.may_have_missed(file) && !file.was_written(found) {
                comparison.result.uncompared += 1;
            } else {
                comparison.new.push((*found).clone());
            }
        }
    }
    comparison.new.sort();
    // Of a list that is cut short, only the length can be compared.
    let total = |run: &LintRun| run.failures().len() + run.unlisted;
    let has_more = after.unlisted > 0 && total(after) > total(before);
    comparison.is_unexplained = comparison.new.is_empty() && (has_more || before.passed());
    comparison
}

/// Whether the change may have fixed all that a script's failing step reported, so that a later step has now run for
/// the first time.
fn may_have_reached_later_step(before: &LintRun, changes: &[Change]) -> bool {
    let is_changed =
        |found: &&Diagnostic| changes.iter().any(|change| change.paths().contains(&found.path.as_str()));
    before.may_skip_steps && !before.passed() && before.failures().iter().all(is_changed)
}

/// One file's diagnostics, after the old ones have been paired with their counterparts.
struct File<'a> {
    change: Option<&'a Change>,
    edit: Option<Edit<'a>>,
    listed_before: usize,
    listed_now: usize,
    unmatched: Unmatched<'a>,
}

impl File<'_> {
    /// Whether the change wrote the line that a diagnostic is about, or made its file.
    fn was_written(&self, found: &Diagnostic) -> bool {
        match (self.change, &self.edit) {
            (_, Some(edit)) => edit.wrote(found.line),
            (Some(change), None) => change.old.is_none(),
            (None, None) => false,
        }
    }
}

/// Returns each file with a diagnostic, by the path that it has after the change.
fn match_files<'a>(
    before: &'a LintRun,
    after: &'a LintRun,
    changes: &'a [Change],
) -> BTreeMap<&'a str, File<'a>> {
    let by_path: HashMap<&str, &Change> = changes.iter().map(|change| (change.path(), change)).collect();
    let renamed: HashMap<&str, &str> = changes
        .iter()
        .filter_map(|change| Some((change.old.as_ref()?.path.as_str(), change.path())))
        .collect();
    let failures = after.failures();
    // Warnings that stood beside errors before are old, once the errors are fixed and the warnings fail the command.
    let are_warnings = failures.iter().any(|found| found.is_warning);
    let mut lists = BTreeMap::<&str, (Vec<_>, Vec<_>)>::new();
    for old in before.diagnostics.iter().filter(|old| are_warnings || !old.is_warning) {
        let path = renamed.get(old.path.as_str()).copied().unwrap_or(&old.path);
        lists.entry(path).or_default().0.push(old);
    }
    for new in failures {
        lists.entry(&new.path).or_default().1.push(new);
    }
    let mut files = BTreeMap::new();
    for (path, (old, new)) in lists {
        let change = by_path.get(path).copied();
        let edit = change.and_then(Edit::of);
        let listed_before = old.len();
        let listed_now = new.len();
        let mut unmatched = Unmatched { old, new };
        unmatched.pair_off(edit.as_ref());
        files.insert(path, File { change, edit, listed_before, listed_now, unmatched });
    }
    files
}

/// How much of the project the command saw before the change.
struct View {
    /// The change has removed what kept the command from going on, or its list was cut short.
    has_widened: bool,
    stopped_early: bool,
}

impl View {
    fn of(before: &LintRun, files: &BTreeMap<&str, File<'_>>) -> Self {
        let failures = before.failures();
        let unmatched = files.values().flat_map(|file| &file.unmatched.old);
        let are_warnings = failures.iter().any(|found| found.is_warning);
        let fixed = unmatched.filter(|old| old.is_warning == are_warnings).count();
        let reached_later_step = before.may_skip_steps && fixed > 0 && fixed == failures.len();
        let has_widened = before.unlisted > 0 || (before.stopped_early && fixed > 0) || reached_later_step;
        Self { has_widened, stopped_early: before.stopped_early }
    }

    /// Whether the file may have had diagnostics that the command did not report.
    fn may_have_missed(&self, file: &File<'_>) -> bool {
        // cargo checks crates side by side, so it may get further in one run than in another.
        let was_not_reached = self.stopped_early && file.change.is_none() && file.listed_before == 0;
        self.has_widened || was_not_reached || file.unmatched.old.iter().any(|old| old.is_syntax_error())
    }
}
