//! A person's branch as the source of a change, and the gate's verdict on it.

use serde::{Deserialize, Serialize};

use super::lint::{self, LINTERS, LintResult};
use super::{
    Acceptance, Attempt, CommitId, FEWER_TESTS, Problem, Rejection, RuleWaiverId, Run, Source, TreeId,
    Waiver, text,
};

/// The trailer with which a commit message declares that tests were removed or skipped on purpose.
pub const REMOVAL_TRAILER: &str = "Removes-Tests";

/// The branch that `check` judges, as it was when the command began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchSource {
    /// `None` for a detached head.
    pub name: Option<String>,
    /// The commit at which the branch left its base.
    pub base: CommitId,
    /// The branch's last commit.
    pub tip: CommitId,
    /// The commit that is judged. It is the tip, or a child of the tip that has the uncommitted edits.
    pub commit: CommitId,
    pub tree: TreeId,
    /// Some of the paths that have uncommitted edits.
    pub uncommitted: Vec<String>,
    /// The messages of the branch's first commits, oldest first.
    pub messages: Vec<String>,
    /// The reason that a commit message gives for removing tests.
    pub removes_tests: Option<String>,
    /// The branch is somebody else's, so its code gets none of the user's secrets and local files.
    pub is_strangers: bool,
}

/// The set-up command that was detected on the base, which the branch cannot change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinnedSetUp {
    pub command: Option<String>,
}

/// What the gate says of the whole change from the base to one commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchVerdict {
    pub commit: CommitId,
    /// All that the gate refuses. The branch has passed if this is empty.
    pub failures: Vec<Failure>,
    /// The broken rules that bind only agents, each as a sentence.
    pub excused_rules: Vec<String>,
    /// The flags and the declared removal.
    pub noted: Acceptance,
    /// The result of each lint command that did not refuse the change.
    pub lint: Vec<LintResult>,
    /// The number of the last check of the verify command on the commit.
    pub check: Option<usize>,
    /// The tests that fail on the base too.
    pub tolerated: Vec<String>,
    /// How many attempts the run had made. The verdict covers their changes too.
    pub attempts: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub stage: GateStage,
    pub reason: String,
    /// The part of a command's output that shows the failure.
    pub output: String,
    /// The id with which a person can allow this.
    pub waive: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStage {
    Rules,
    /// The branch changes a script that the checks run.
    Scripts,
    SetUp,
    Lint,
    Tests,
}

impl BranchSource {
    /// Whether both are the same files of the same branch, on the same base.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.tree == other.tree && self.base == other.base
    }

    /// Returns the branch's name, or else its commit.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.tip.short())
    }

    /// Returns the subject of the first commit, which most often says what a branch is for.
    pub fn title(&self) -> String {
        match self.messages.first().and_then(|message| message.lines().next()) {
            Some(subject) => subject.into(),
            None => format!("Edit {}", text::list(&self.uncommitted, 3, ", ")),
        }
    }

    /// Returns the usual name of the run that fixes this branch.
    pub fn run_name(&self) -> String {
        let last_part = self.label().rsplit('/').next().unwrap_or_default();
        text::slug(&format!("{}-fixes", text::head(last_part, 60)))
    }
}

impl Failure {
    pub fn new(stage: GateStage, rejection: Rejection) -> Self {
        let waive = rejection.waivable.into_iter().next();
        Self { stage, reason: rejection.reason, output: rejection.output, waive }
    }
}

impl BranchVerdict {
    /// Returns all the failures as one rejection, for a fixer or a message.
    pub fn rejection(&self) -> Rejection {
        let reasons: Vec<&str> = self.failures.iter().map(|failure| failure.reason.as_str()).collect();
        let outputs: Vec<&str> = self.failures.iter().map(|failure| failure.output.trim_end()).collect();
        Rejection {
            waivable: self.failures.iter().filter_map(|failure| failure.waive.clone()).collect(),
            ..Rejection::new(reasons.join("; "), outputs.join("\n\n").trim())
        }
    }

    /// Whether a fixer could mend every failure. No agent may touch a script that judges it, and none can work in a
    /// checkout that cannot be set up.
    pub fn is_for_a_fixer(&self) -> bool {
        !self.failures.iter().any(|failure| matches!(failure.stage, GateStage::Scripts | GateStage::SetUp))
    }
}

/// Returns the reason of the first [`REMOVAL_TRAILER`] in these commit messages.
pub fn declared_removal(messages: &[String]) -> Option<String> {
    for line in messages.iter().flat_map(|message| message.lines()) {
        if let Some((key, reason)) = line.split_once(':')
            && key.eq_ignore_ascii_case(REMOVAL_TRAILER)
            && !reason.trim().is_empty()
        {
            return Some(text::line(reason.trim(), 500));
        }
    }
    None
}

/// Returns the waiver that `--waive id` asks for.
pub fn waiver(id: &str) -> Result<Waiver, Problem> {
    let subject = match RuleWaiverId::parse(id) {
        Some(rule) => rule.subject(),
        None if id == FEWER_TESTS => "fewer tests pass than at the base".into(),
        None if id == LINTERS => "the linters".into(),
        None if lint::is_path_waiver(id) => "the linters, for one path".into(),
        None => {
            let hint = format!(
                "name {FEWER_TESTS}, {LINTERS}, lint:PATH, or a rule and a path, as in locked:check.sh"
            );
            return Err(Problem::usage(format!("{} cannot be waived", text::line(id, 100))).hint(hint));
        }
    };
    Ok(Waiver { id: id.into(), subject, place: None, reason: "allowed with --waive".into() })
}

impl Run {
    /// Returns the person's branch that the run was started from, if it was.
    pub fn source_branch(&self) -> Option<&BranchSource> {
        if let Some(Source::Branch(source)) = &self.source { Some(source) } else { None }
    }

    /// Whether the run only judges a person's branch. It has no branch of its own, and is removed when it ends.
    pub fn is_temporary(&self) -> bool {
        self.source_branch().is_some() && self.branch.is_empty()
    }

    /// Returns the branch that the run's worktree is on. A temporary run's worktree is detached.
    pub fn own_branch(&self) -> Option<&str> {
        if self.is_temporary() { None } else { Some(&self.branch) }
    }

    pub fn has_branch_passed(&self) -> bool {
        self.branch_verdict.as_ref().is_some_and(|verdict| verdict.failures.is_empty())
    }

    /// Returns the reason for which the branch may have fewer tests than its base: its author's, a person's waiver or
    /// a fixer's.
    pub fn declared_for_branch(&self) -> Option<String> {
        let by_author = self.source_branch()?.removes_tests.clone();
        let waiver = self.waivers.iter().find(|waiver| waiver.id == FEWER_TESTS);
        by_author
            .or(waiver.map(|waiver| waiver.reason.clone()))
            .or(self.removals().next().map(|removal| removal.reason.clone()))
    }

    /// Returns what was noted of each accepted change, oldest first. A verdict on a whole branch takes the place of
    /// the attempts that it covers.
    pub fn acceptances(&self) -> impl DoubleEndedIterator<Item = &Acceptance> {
        let covered = self.branch_verdict.as_ref().map_or(0, |verdict| verdict.attempts);
        let of_branch = self.branch_verdict.iter().map(|verdict| &verdict.noted);
        of_branch.chain(self.attempts.iter().skip(covered).filter_map(Attempt::accepted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trailer_with_a_reason_declares_a_removal() {
        let cases = [
            ("Drop mul\n\nRemoves-Tests: mul is gone", Some("mul is gone")),
            ("Drop mul\n\nremoves-tests:mul: gone ", Some("mul: gone")),
            ("Drop mul\n\nRemoves-Tests: ", None),
            ("Say what Removes-Tests: means", None),
            ("Removes tests: all of them", None),
        ];
        for (message, reason) in cases {
            assert_eq!(declared_removal(&["First".into(), message.into()]).as_deref(), reason, "{message}");
        }
    }

    #[test]
    fn only_what_the_gate_refuses_can_be_waived() {
        for id in ["fewer-tests", "linters", "lint:a.py", "secret:tests/key.pem", "locked:check.sh"] {
            assert_eq!(waiver(id).unwrap().id, id);
        }
        for id in ["", "tests", "lint:", "c1-r-001", "other:a.py"] {
            assert!(waiver(id).is_err(), "{id}");
        }
    }
}
