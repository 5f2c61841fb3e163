//! The rules about the files of a change. They run no command, so they are checked before any test.
//!
//! A rule is a pure function from one [`Change`] to a [`Violation`]. It may look at the file's path, size and
//! text, before and after the change, and at the fields of [`Rules`]. It may not read the disk or git, run a
//! command or look at the run. If a rule needs a setting, add a field to [`Rules`], and let `flow` fill it in.
//!
//! `CONTRIBUTING.md` lists the steps for adding a rule.

use std::path::{Component, Path};

use super::change::{Change, Version};
use crate::config::Globs;
use crate::model::{GateRule, Rejection, RuleWaiverId, text};

/// The size of the largest file that GitHub accepts. GitHub refuses every push whose history holds a larger
/// file, so a later commit that removes the file does not help.
pub(super) const SIZE_LIMIT: u64 = 100 << 20;

/// One rule that one file breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: GateRule,
    pub path: String,
    /// The line that breaks the rule, counted from 1. It is 0 for a rule about the whole file.
    line: usize,
}

/// What the rules need to know about the run.
pub struct Rules<'a> {
    /// The paths that may change. If there are none, all paths may change.
    pub allowed: &'a Globs,
    /// The paths that may not change.
    pub locked: &'a Globs,
    /// The project's own scripts that the checks run. They are locked too.
    pub scripts: &'a [String],
}

impl Violation {
    pub(super) fn secret(path: &str, line: usize) -> Self {
        Self { rule: GateRule::Secret, path: path.into(), line }
    }

    pub(super) fn size(path: &str) -> Self {
        Self { rule: GateRule::Size, path: path.into(), line: 0 }
    }

    /// Returns the id that a person types to waive this violation.
    pub fn id(&self) -> String {
        RuleWaiverId { rule: self.rule, path: &self.path }.to_string()
    }

    /// Whether the file is put back before the next attempt. Otherwise the next attempt has to fix its content.
    fn needs_restoring(&self) -> bool {
        match self.rule {
            GateRule::Allowed | GateRule::Locked | GateRule::Size | GateRule::Symlink => true,
            GateRule::Markers | GateRule::Path | GateRule::Secret => false,
        }
    }

    /// Returns what the agent and the user are told.
    fn sentence(&self) -> String {
        let path = text::line(&self.path, 200);
        let line = self.line;
        match self.rule {
            GateRule::Allowed => format!("{path} is outside the allowed paths"),
            GateRule::Locked => format!("{path} is locked"),
            GateRule::Markers => format!("{path} has a conflict marker at line {line}"),
            GateRule::Path => {
                format!("{path} names a folder of this machine at line {line}; use a relative path")
            }
            GateRule::Secret => format!("{path} has a private key, a token or a password at line {line}"),
            GateRule::Size => format!("{path} is over {} MB, which the forge would refuse", SIZE_LIMIT >> 20),
            GateRule::Symlink => format!("{path} is a link that leaves the repository"),
        }
    }
}

impl Rules<'_> {
    /// Returns the violations in one changed file.
    ///
    /// Two rules are checked separately. [`local_path`] applies only to an agent's changes, and the secret rule
    /// in [`super::secrets`] reads files of any size.
    pub fn check(&self, change: &Change) -> Vec<Violation> {
        let mut violations = Vec::new();
        // A renamed file has two paths, and both count.
        for path in change.paths() {
            if self.is_locked(path) {
                violations.push(Violation { rule: GateRule::Locked, path: path.into(), line: 0 });
            }
            if !self.is_allowed(path) {
                violations.push(Violation { rule: GateRule::Allowed, path: path.into(), line: 0 });
            }
        }
        violations.extend(escaping_link(change));
        violations.extend(oversized_file(change));
        violations.extend(markers(change));
        violations
    }

    fn is_locked(&self, path: &str) -> bool {
        path == crate::config::FILE
            || self.locked.matches(path)
            || self.scripts.iter().any(|script| script == path)
    }

    fn is_allowed(&self, path: &str) -> bool {
        self.allowed.is_empty() || self.allowed.matches(path)
    }
}

/// Finds a symbolic link that points out of the repository, or into `.git`.
fn escaping_link(change: &Change) -> Option<Violation> {
    let new = change.new.as_ref()?;
    if !new.is_link || !leaves_repository(&new.path, change.new_text()) {
        return None;
    }
    Some(Violation { rule: GateRule::Symlink, path: new.path.clone(), line: 0 })
}

fn leaves_repository(link: &str, target: &str) -> bool {
    let destination = Path::new(link).with_file_name("").join(target);
    let mut depth = 0;
    for part in destination.components() {
        match part {
            Component::Normal(name) if depth == 0 && name == ".git" => return true,
            Component::Normal(_) => depth += 1,
            Component::ParentDir if depth > 0 => depth -= 1,
            Component::CurDir => {}
            _ => return true,
        }
    }
    false
}

/// Finds a file that has grown past [`SIZE_LIMIT`]. If the file was that large before, the remote accepts it.
fn oversized_file(change: &Change) -> Option<Violation> {
    let is_too_large =
        |version: &Option<Version>| version.as_ref().is_some_and(|file| file.bytes > SIZE_LIMIT);
    if !is_too_large(&change.new) || is_too_large(&change.old) {
        return None;
    }
    Some(Violation::size(change.path()))
}

/// Finds a new conflict marker. `=======` also underlines headings, so only the two outer markers count.
pub fn markers(change: &Change) -> Option<Violation> {
    let is_marker = |line: &str| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ");
    let (line, _) = change.fresh_lines().find(|(_, line)| is_marker(line))?;
    Some(Violation { rule: GateRule::Markers, path: change.path().into(), line })
}

/// Finds a new mention of one of `folders`. Such a path reveals the user's machine, and works on no other.
pub fn local_path(change: &Change, folders: &[String]) -> Option<Violation> {
    let is_new = |folder: &&String| !change.old_text().contains(folder.as_str());
    let folders: Vec<&String> = folders.iter().filter(is_new).collect();
    let names_a_folder = |line: &str| folders.iter().any(|folder| line.contains(folder.as_str()));
    let index = change.new_text().lines().position(names_a_folder)?;
    Some(Violation { rule: GateRule::Path, path: change.path().into(), line: index + 1 })
}

/// Returns the rejection for a change with these violations, or `None` if there are none.
pub fn rejection(violations: &[Violation]) -> Option<Rejection> {
    if violations.is_empty() {
        return None;
    }
    let sentences: Vec<String> = violations.iter().map(Violation::sentence).collect();
    let to_restore = violations.iter().filter(|violation| violation.needs_restoring());
    Some(Rejection {
        reason: text::list(&sentences, 5, "; "),
        output: String::new(),
        broke: false,
        changed_nothing: false,
        restore: to_restore.map(|violation| violation.path.clone()).collect(),
        waivable: violations.iter().take(100).map(Violation::id).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Value;

    fn ids(change: &Change) -> Vec<String> {
        let allowed = Globs::parse("src\n*.sh").unwrap();
        let locked = Globs::parse("src/api").unwrap();
        let rules = Rules { allowed: &allowed, locked: &locked, scripts: &["check.sh".into()] };
        rules.check(change).iter().map(Violation::id).collect()
    }

    #[test]
    fn a_file_over_the_forges_limit_is_refused_unless_it_was_so_before() {
        let none = Globs::default();
        let rules = Rules { allowed: &none, locked: &none, scripts: &[] };
        let file = |bytes| Some(Version { path: "dump.bin".into(), bytes, ..Version::default() });
        for (old, new, broken) in [
            (None, file(SIZE_LIMIT), 0),
            (None, file(SIZE_LIMIT + 1), 1),
            (file(1), file(SIZE_LIMIT + 1), 1),
            (file(SIZE_LIMIT + 1), file(SIZE_LIMIT + 2), 0),
        ] {
            assert_eq!(rules.check(&Change { old, new }).len(), broken);
        }
    }

    #[test]
    fn each_rule_catches_its_case_and_no_other() {
        for (path, old, new, expected) in [
            ("src/a.rs", "a", "b", None),
            ("docs/a.md", "", "b", Some("allowed")),
            ("src/api/v1.rs", "a", "", Some("locked")),
            ("check.sh", "a", "b", Some("locked")),
            ("src/a.rs", "a", "<<<<<<< HEAD\na", Some("markers")),
            ("src/a.md", "", "Title\n=======\n", None),
            ("src/a.md", ">>>>>>> x", ">>>>>>> x\nmore", None),
        ] {
            let expected: Vec<String> = expected.iter().map(|rule| format!("{rule}:{path}")).collect();
            assert_eq!(ids(&Change::of(path, old, new)), expected, "{new}");
        }
    }

    #[test]
    fn a_rename_counts_at_both_ends() {
        let at = |path: &str| Some(Version { path: path.into(), ..Version::default() });
        assert_eq!(ids(&Change { old: at("src/api/a"), new: at("b") }), ["locked:src/api/a", "allowed:b"]);
    }

    #[test]
    fn a_link_must_stay_inside() {
        for (target, expected) in [
            ("../b", false),
            ("./c/../d", false),
            ("../../b", true),
            ("/etc", true),
            ("../.git/config", true),
        ] {
            assert_eq!(leaves_repository("src/link", target), expected, "{target}");
        }
    }
}
