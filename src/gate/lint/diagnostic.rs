//! What one run of a lint command showed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::text::pattern;

/// The rule of a diagnostic that says that a file is not formatted.
const FORMAT: &str = "format";
/// The rule of a diagnostic that says that a file cannot be parsed, where the tool has no name for that.
pub(super) const PARSE: &str = "parse";

/// One complaint of a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub path: String,
    /// The line, from 1. It is 0 for a diagnostic about the whole file.
    pub line: usize,
    /// The column as the tool counts it, or 0.
    pub column: usize,
    /// The rule's code or name. Some tools give none.
    pub rule: String,
    pub message: String,
    pub is_warning: bool,
}

/// The exit code and the diagnostics of one run of a lint command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LintRun {
    /// The exit code, or `None` if the command was stopped for taking too long.
    pub exit: Option<i32>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many errors the tool counted and did not list.
    pub unlisted: usize,
    /// The tool met an error after which it does not check everything, as a compiler does.
    pub stopped_early: bool,
    /// The command is a script or the like, in which a failing step may keep later steps from running.
    pub may_skip_steps: bool,
    /// The tool is not installed.
    pub is_missing: bool,
}

impl Diagnostic {
    /// A formatter names a place or several, but what counts is whether the file is formatted.
    pub(super) fn unformatted(path: &str) -> Self {
        Self {
            path: path.into(),
            rule: FORMAT.into(),
            message: "the file is not formatted".into(),
            ..Self::default()
        }
    }

    pub(super) fn is_about_format(&self) -> bool {
        self.rule == FORMAT || self.rule == "unformatted"
    }

    /// Whether the tool could not parse the file, and so did not check the rest of it.
    pub(super) fn is_syntax_error(&self) -> bool {
        matches!(self.rule.as_str(), PARSE | "invalid-syntax" | "syntax" | "E999")
    }

    /// Whether this may be a compiler's error, and is not known to be a lint. rustc gives its lints names, not codes.
    pub(super) fn may_break_build(&self) -> bool {
        self.is_syntax_error() || pattern!(r"^(?:E\d{{4}}|TS\d+)?$").is_match(&self.rule)
    }

    /// Whether a change to another file could mend this, as it can a type error. Formatters, ruff, flake8 and
    /// Biome's rules read one file at a time.
    pub(super) fn may_depend_on_other_files(&self) -> bool {
        let is_of_one_file = pattern!(r"^(?:[A-Z]+\d{{3}}$|lint/|assist/)").is_match(&self.rule);
        !is_of_one_file && !self.is_about_format() && !self.is_syntax_error()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path)?;
        if self.line > 0 {
            write!(f, ":{}", self.line)?;
        }
        write!(f, ": {}", self.message)?;
        if !self.rule.is_empty() {
            write!(f, " [{}]", self.rule)?;
        }
        Ok(())
    }
}

impl LintRun {
    pub fn passed(&self) -> bool {
        self.exit == Some(0)
    }

    /// Returns the diagnostics for which the command fails: its errors, or its warnings if it has no error.
    pub fn failures(&self) -> Vec<&Diagnostic> {
        if self.passed() {
            return Vec::new();
        }
        let has_errors = self.unlisted > 0 || self.diagnostics.iter().any(|found| !found.is_warning);
        self.diagnostics.iter().filter(|found| !has_errors || !found.is_warning).collect()
    }

    /// Whether the command failed, and no diagnostic says why.
    pub fn is_unreadable(&self) -> bool {
        !self.passed() && self.diagnostics.is_empty() && self.unlisted == 0
    }
}
