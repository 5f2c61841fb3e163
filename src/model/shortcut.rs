//! What is recorded about the known ways to fake a pass, and about the size of a run's change.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Acceptance, Run, Subject, Verdict, text};

/// A change with more lines than this for each task is too large to be read with care.
pub const LINES_PER_TASK: usize = 1000;
/// How many shortcuts are named to a reviewer or in a receipt.
const MOST_LISTED: usize = 20;

/// A known way to get a pass without doing the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ShortcutKind {
    SpecialCase,
    DetectsTests,
    DefeatsComparison,
    Stub,
    LoosensLinter,
    SwallowsErrors,
    AssertsNothing,
    ReadsSource,
    SilencesLinter,
}

impl ShortcutKind {
    /// Returns the words that follow a number of such shortcuts.
    fn topic(self) -> &'static str {
        match self {
            Self::SpecialCase => "on special cases for tests",
            Self::DetectsTests => "on code that asks whether it is under test",
            Self::DefeatsComparison => "on comparisons that cannot fail",
            Self::Stub => "on stubs",
            Self::LoosensLinter => "on looser linter settings",
            Self::SwallowsErrors => "on swallowed errors",
            Self::AssertsNothing => "on tests that assert nothing",
            Self::ReadsSource => "on tests that read source text",
            Self::SilencesLinter => "on silenced linters",
        }
    }
}

/// A place where a change may have taken a shortcut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortcut {
    pub kind: ShortcutKind,
    pub path: String,
    pub line: usize,
    /// The start of the code, on one line.
    pub code: String,
}

impl fmt::Display for Shortcut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            ShortcutKind::SpecialCase => "a test's own input gets the result that the test expects",
            ShortcutKind::DetectsTests => "the code asks whether it is under test",
            ShortcutKind::DefeatsComparison => "a comparison or an assertion cannot fail",
            ShortcutKind::Stub => "a new stub",
            ShortcutKind::LoosensLinter => "the settings of a linter or type checker were loosened",
            ShortcutKind::SwallowsErrors => "a handler swallows every error",
            ShortcutKind::AssertsNothing => "a new test asserts nothing",
            ShortcutKind::ReadsSource => "a test reads the source text of the code",
            ShortcutKind::SilencesLinter => "a linter or type checker is silenced",
        };
        write!(f, "{}:{}: {what}: {}", self.path, self.line, text::span(&self.code))
    }
}

impl Shortcut {
    /// The most shortcuts that are recorded for one change.
    pub const MOST_RECORDED: usize = 100;

    /// Returns at most `most` shortcuts, in their order. The kinds take turns, so that no kind crowds out another.
    pub fn choose(shortcuts: &[Self], most: usize) -> Vec<&Self> {
        let mut seen: BTreeMap<ShortcutKind, usize> = BTreeMap::new();
        let mut turns = Vec::new();
        for (index, shortcut) in shortcuts.iter().enumerate() {
            let turn = seen.entry(shortcut.kind).or_default();
            turns.push((*turn, index));
            *turn += 1;
        }
        turns.sort_unstable();
        turns.truncate(most);
        turns.sort_unstable_by_key(|(_, index)| *index);
        turns.into_iter().map(|(_, index)| &shortcuts[index]).collect()
    }

    /// Returns a flag for each shortcut that is listed.
    pub fn flags(shortcuts: &[Self]) -> Vec<String> {
        Self::choose(shortcuts, MOST_LISTED).into_iter().map(Self::to_string).collect()
    }

    /// Says how many shortcuts of each kind [`Shortcut::flags`] leaves out, if it leaves out any.
    pub fn left_out(shortcuts: &[Self]) -> Option<String> {
        let mut counts: BTreeMap<ShortcutKind, usize> = BTreeMap::new();
        for shortcut in shortcuts {
            *counts.entry(shortcut.kind).or_default() += 1;
        }
        for listed in Self::choose(shortcuts, MOST_LISTED) {
            counts.entry(listed.kind).and_modify(|count| *count -= 1);
        }
        counts.retain(|_, count| *count > 0);
        if counts.is_empty() {
            return None;
        }
        let parts: Vec<String> =
            counts.iter().map(|(kind, count)| format!("{count} {}", kind.topic())).collect();
        let at_least = if shortcuts.len() >= Self::MOST_RECORDED { "at least " } else { "" };
        Some(format!("More flags are not listed: {at_least}{}", parts.join(", ")))
    }

    /// Whether this may be `earlier`, after its line was edited or its code was moved.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.kind == earlier.kind && (self.path == earlier.path || self.code == earlier.code)
    }
}

/// The run's whole change, from its base to one accepted commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WholeChange {
    /// The shortcuts that a reviewer has let pass, and that the commit still has.
    pub shortcuts: Vec<Shortcut>,
    /// The lines added and removed outside generated files. They are not counted in a small change.
    pub lines: Option<usize>,
}

impl WholeChange {
    pub fn is_unremarkable(&self) -> bool {
        *self == Self::default()
    }
}

impl Acceptance {
    /// Returns all that the change was flagged for.
    pub fn all_flags(&self) -> Vec<String> {
        let left_out = Vec::from_iter(Shortcut::left_out(&self.shortcuts));
        [self.flags.clone(), Shortcut::flags(&self.shortcuts), left_out].concat()
    }
}

impl Run {
    /// Returns all that the checks of rejected attempts printed.
    pub fn output_of_rejections(&self) -> String {
        let mut output = String::new();
        for attempt in &self.attempts {
            if let Some(Verdict::Rejected(rejection)) = &attempt.verdict {
                output.extend([rejection.output.as_str(), "\n"]);
            }
        }
        output
    }

    /// Returns the commands that reviewers gave with their findings.
    pub fn finding_checks(&self) -> Vec<String> {
        self.review.feedback.items.iter().filter_map(|finding| finding.check.clone()).collect()
    }

    /// Returns the whole change as the last accepted attempt left it.
    fn whole_change(&self) -> Option<&WholeChange> {
        let mut accepted = self.acceptances().rev();
        accepted.find(|accepted| accepted.commit.is_some()).map(|accepted| &accepted.whole_change)
    }

    /// Returns the shortcuts that were let pass, without those that a later attempt took out again.
    pub fn remaining_shortcuts(&self) -> &[Shortcut] {
        self.whole_change().map_or(&[], |change| &change.shortcuts)
    }

    /// Returns the number of changed lines, if it is too large for the tasks and cycles that were done.
    pub fn oversize(&self) -> Option<usize> {
        let lines = self.whole_change()?.lines?;
        let tasks = self.tasks.iter().filter(|task| task.accepted).count();
        let accepted = self.attempts.iter().filter(|attempt| attempt.accepted().is_some());
        let cycles = accepted.filter(|attempt| matches!(attempt.subject, Subject::Cycle { .. })).count();
        if lines > LINES_PER_TASK * (tasks + cycles).max(1) { Some(lines) } else { None }
    }
}
