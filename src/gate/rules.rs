//! The rules that cost nothing to check, and so come first.

use std::path::{Component, Path};

use strum::{Display, EnumString};

use super::change::{Change, Version};
use crate::config::Globs;
use crate::model::{Rejection, text};

/// GitHub refuses every push whose history holds a larger file, so removing it later does not help.
pub(super) const SIZE_LIMIT: u64 = 100 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Rule {
    Allowed,
    Locked,
    Markers,
    Path,
    Secret,
    Size,
    Symlink,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub path: String,
    line: usize,
}

pub struct Rules<'a> {
    pub allowed: &'a Globs,
    pub locked: &'a Globs,
    /// The project's own scripts that the checks run.
    pub scripts: &'a [String],
}

impl Violation {
    pub(super) fn secret(path: &str, line: usize) -> Self {
        Self { rule: Rule::Secret, path: path.into(), line }
    }

    pub(super) fn size(path: &str) -> Self {
        Self { rule: Rule::Size, path: path.into(), line: 0 }
    }

    /// What a person types to waive it.
    pub fn id(&self) -> String {
        format!("{}:{}", self.rule, self.path)
    }

    fn sentence(&self) -> String {
        let (path, line) = (text::line(&self.path, 200), self.line);
        match self.rule {
            Rule::Allowed => format!("{path} is outside the allowed paths"),
            Rule::Locked => format!("{path} is locked"),
            Rule::Markers => format!("{path} has a conflict marker at line {line}"),
            Rule::Path => {
                format!("{path} names a folder of this machine at line {line}; use a relative path")
            }
            Rule::Secret => format!("{path} has a private key, a token or a password at line {line}"),
            Rule::Size => format!("{path} is over {} MB, which the forge would refuse", SIZE_LIMIT >> 20),
            Rule::Symlink => format!("{path} is a link that leaves the repository"),
        }
    }
}

impl Rules<'_> {
    /// The secret rule reads files of any size, and is in [`super::secrets`].
    pub fn check(&self, change: &Change) -> Vec<Violation> {
        let mut violations = Vec::new();
        for path in change.paths() {
            let is_locked = path == crate::config::FILE
                || self.locked.matches(path)
                || self.scripts.iter().any(|script| script == path);
            let is_outside = !self.allowed.is_empty() && !self.allowed.matches(path);
            let broken = [(Rule::Locked, is_locked), (Rule::Allowed, is_outside)]
                .into_iter()
                .filter(|(_, broken)| *broken);
            violations.extend(broken.map(|(rule, _)| Violation { rule, path: path.into(), line: 0 }));
        }
        let at = |rule, line| Violation { rule, path: change.path().into(), line };
        if change.new.as_ref().is_some_and(|new| new.is_link && leaves(&new.path, change.new_text())) {
            violations.push(at(Rule::Symlink, 0));
        }
        let is_too_large =
            |version: &Option<Version>| version.as_ref().is_some_and(|file| file.bytes > SIZE_LIMIT);
        // A remote that has such a file already takes them.
        if is_too_large(&change.new) && !is_too_large(&change.old) {
            violations.push(at(Rule::Size, 0));
        }
        violations.extend(markers(change));
        violations
    }
}

/// `=======` alone also underlines headings, so only the two outer markers count.
pub fn markers(change: &Change) -> Option<Violation> {
    let is_marker = |line: &str| {
        ["<<<<<<<", ">>>>>>>"]
            .iter()
            .any(|marker| line.strip_prefix(marker).is_some_and(|rest| rest.starts_with(' ')))
    };
    let (line, _) = change.fresh_lines().find(|(_, line)| is_marker(line))?;
    Some(Violation { rule: Rule::Markers, path: change.path().into(), line })
}

/// A path into one of `folders` tells readers about the user's machine, and works on no other.
pub fn local_path(change: &Change, folders: &[String]) -> Option<Violation> {
    let is_new = |folder: &&String| !change.old_text().contains(folder.as_str());
    let folders: Vec<&String> = folders.iter().filter(is_new).collect();
    let at = change
        .new_text()
        .lines()
        .position(|line| folders.iter().any(|folder| line.contains(folder.as_str())))?;
    Some(Violation { rule: Rule::Path, path: change.path().into(), line: at + 1 })
}

fn leaves(path: &str, target: &str) -> bool {
    let (mut depth, whole) = (0, Path::new(path).with_file_name("").join(target));
    for part in whole.components() {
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

/// A forbidden path is put back for the next attempt; bad content is left to it to mend.
pub fn rejection(violations: &[Violation]) -> Option<Rejection> {
    violations.first()?;
    let sentences: Vec<String> = violations.iter().map(Violation::sentence).collect();
    let is_forbidden =
        |violation: &&Violation| !matches!(violation.rule, Rule::Markers | Rule::Path | Rule::Secret);
    Some(Rejection {
        reason: text::list(&sentences, 5, "; "),
        output: String::new(),
        broke: false,
        changed_nothing: false,
        restore: violations.iter().filter(is_forbidden).map(|violation| violation.path.clone()).collect(),
        waivable: violations.iter().take(100).map(Violation::id).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Value;

    fn ids(change: &Change) -> Vec<String> {
        let (allowed, locked) = (Globs::parse("src\n*.sh").unwrap(), Globs::parse("src/api").unwrap());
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
            assert_eq!(leaves("src/link", target), expected, "{target}");
        }
    }
}
