//! What the final gate established about each lint command, and the ids with which a person overrules a linter.

use serde::{Deserialize, Serialize};

use super::{Run, text};

/// The id that waives every lint command of a run.
pub const LINTERS: &str = "linters";

const PATH_WAIVER_PREFIX: &str = "lint:";

/// Returns the id that waives the new diagnostics in one file.
pub fn path_waiver(path: &str) -> String {
    format!("{PATH_WAIVER_PREFIX}{path}")
}

pub fn is_path_waiver(id: &str) -> bool {
    id.strip_prefix(PATH_WAIVER_PREFIX).is_some_and(|path| !path.is_empty())
}

impl Run {
    /// Whether the shell could not find the lint command's program, the last time that the command ran.
    pub fn is_linter_missing(&self, command: &str) -> bool {
        let last = self.checks.iter().rfind(|check| check.purpose.is_lint() && check.command == command);
        last.is_some_and(|check| check.exit == Some(127))
    }
}

/// The result of a lint command that did not refuse the work. It is part of the receipt's JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LintResult {
    pub command: String,
    pub outcome: LintOutcome,
    /// How many of its diagnostics the base has too.
    pub tolerated: usize,
    /// How many diagnostics, on lines that were not changed, may have been out of the command's sight at the base.
    pub uncompared: usize,
    /// How many new diagnostics a person has waived.
    pub waived: usize,
    /// The command may have stopped early or cut its list short, so it may have left new diagnostics unreported.
    pub incomplete: bool,
}

impl LintResult {
    /// Returns the result as words that follow the command and a colon.
    pub fn in_words(&self) -> String {
        match self.outcome {
            LintOutcome::Passed => "passed".into(),
            LintOutcome::CouldNotRun => "could not run at the base, so it judged nothing".into(),
            LintOutcome::NotCompared => {
                "fails at the base too, and was not compared, as its output could not be read".into()
            }
            LintOutcome::Compared => self.comparison_in_words(),
        }
    }

    fn comparison_in_words(&self) -> String {
        let mut parts = vec![format!("{} tolerated", text::count(self.tolerated, "old diagnostic"))];
        if self.waived > 0 {
            parts.push(format!("{} waived", text::count(self.waived, "new diagnostic")));
        }
        if self.uncompared > 0 {
            let count = text::count(self.uncompared, "diagnostic");
            parts.push(format!(
                "{count} on unchanged lines not compared, as it may have stopped earlier at the base"
            ));
        }
        if self.incomplete {
            parts.push("it may stop at its old errors, and so leave new ones unreported".into());
        }
        parts.join("; ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LintOutcome {
    Passed,
    /// The command fails, and its diagnostics were compared with the base's.
    Compared,
    /// At the base, the tool is missing or does not finish.
    CouldNotRun,
    /// The command fails at the base too, and its output could not be read on both sides. An outcome that only a
    /// later release knows is read as this one, which claims nothing.
    #[default]
    #[serde(other)]
    NotCompared,
}
