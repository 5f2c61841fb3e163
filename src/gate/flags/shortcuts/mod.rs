//! Finds the known ways to fake a pass that a change adds, in source as well as in tests.
//!
//! Each kind has a file, which finds its signs in one version of one source file. A sign is new if no sign of the
//! files before the change accounts for it. So code that was moved, indented or edited raises no flag.

mod comparisons;
mod empty_tests;
mod handlers;
mod lint_rules;
mod linter_scope;
mod linter_settings;
mod silencing;
mod source;
mod source_reading;
mod special_cases;
mod stubs;
mod test_detection;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Result;

use self::linter_scope::Scope;
use self::source::Source;
use self::special_cases::Case;
use crate::gate::change::{Change, Version, is_test_path};
use crate::gate::size::Generated;
use crate::gate::syntax::Language;
use crate::git::Repo;
use crate::model::{Shortcut, ShortcutKind, TreeIsh, text};

/// The most bytes that are parsed for one change, and again for its tests.
const MOST_BYTES: usize = 16 << 20;
/// The most files in which the tests of a special case are looked for.
const MOST_TEST_FILES: usize = 3000;

/// Returns the shortcuts that `to` has and `from` has not, the most serious kinds first. `reported` is what the checks
/// of rejected attempts printed, where a linter names the rules that an agent has a reason to silence. `checks`
/// are the commands of findings, which a fixer can special-case just as it can a test.
pub async fn between(
    repo: &Repo,
    from: &impl TreeIsh,
    to: &impl TreeIsh,
    reported: &str,
    checks: &[String],
) -> Result<Vec<Shortcut>> {
    let generated = Generated::read(repo, from).await?;
    let mut signs = Signs::default();
    crate::gate::each_change(repo, from, to, |change| {
        if !generated.has(change) {
            signs.add(change);
        } else if generated.has_only_by_new_header(change) {
            signs.add_stubs(change);
        }
    })
    .await?;
    for path in signs.scope.outer_settings_paths() {
        if let Some(content) = repo.file(to, &path).await? {
            signs.scope.add_outer_settings(&path, &text::decode_lossy(&content));
        }
    }
    let mut new = signs.into_new();
    new.compare_with_checks(checks);
    // The test whose input is special-cased need not be part of the change.
    if new.has_special_cases() {
        let mut paths = repo.paths(to).await?;
        paths.retain(|path| new.may_be_tested_in(path));
        for path in paths.iter().take(MOST_TEST_FILES) {
            let content = repo.file(to, path).await?.unwrap_or_default();
            new.compare_with_tests(path, &text::decode_lossy(&content));
        }
    }
    Ok(new.into_shortcuts(reported))
}

/// What looks like a shortcut in one version of a file.
struct Sign {
    shortcut: Shortcut,
    /// A checksum of the code without its spacing, by which the sign is known after a move to any file.
    whole: u32,
    /// What stays the same when the code is edited, such as the name of its function.
    name: String,
    /// The branch of a special case, which is a shortcut only if a test has its values.
    case: Option<Case>,
    /// The rule of a linter, if only that one is switched off.
    rule: Option<String>,
}

/// The signs in the changed files, before and after the change.
#[derive(Default)]
struct Signs {
    old: Vec<Sign>,
    new: Vec<Sign>,
    scope: Scope,
    parsed_bytes: usize,
}

impl Signs {
    fn add(&mut self, change: &Change) {
        if !source::is_example(change.path()) && !source::is_test_data(change.path()) {
            self.new.extend(linter_settings::loosened(change));
            self.scope.add(change);
        }
        if self.parsed_bytes > MOST_BYTES || Language::of(change.path()).is_none() {
            return;
        }
        self.parsed_bytes += change.old_text().len() + change.new_text().len();
        // Without the old signs of a file, all of its signs would look new.
        let Some(mut old) = signs_of(change.old.as_ref()) else { return };
        for sign in &mut old {
            sign.shortcut.path = change.path().into();
        }
        self.old.extend(old);
        self.new.extend(signs_of(change.new.as_ref()).unwrap_or_default());
    }

    /// Adds the stubs of a new file that says it is generated. Real generators silence linters, and leave no work undone.
    fn add_stubs(&mut self, change: &Change) {
        if self.parsed_bytes > MOST_BYTES {
            return;
        }
        self.parsed_bytes += change.new_text().len();
        let signs = signs_of(change.new.as_ref()).unwrap_or_default();
        self.new.extend(signs.into_iter().filter(|sign| sign.shortcut.kind == ShortcutKind::Stub));
    }

    /// Pairs each old sign with at most one new one, the closest matches first, and returns the rest.
    fn into_new(mut self) -> NewSigns {
        self.new.extend(self.scope.narrowed());
        self.drop_pairs(|sign| (sign.shortcut.path.clone(), sign.whole));
        self.drop_pairs(|sign| sign.whole);
        self.drop_pairs(|sign| (sign.shortcut.path.clone(), sign.name.clone()));
        NewSigns { signs: self.new, parsed_bytes: 0 }
    }

    fn drop_pairs<Key: Eq + Hash>(&mut self, key: impl Fn(&Sign) -> Key) {
        let mut unpaired: HashMap<(ShortcutKind, Key), Vec<Sign>> = HashMap::new();
        for sign in self.old.drain(..) {
            unpaired.entry((sign.shortcut.kind, key(&sign))).or_default().push(sign);
        }
        self.new
            .retain(|sign| unpaired.get_mut(&(sign.shortcut.kind, key(sign))).and_then(Vec::pop).is_none());
        self.old = unpaired.into_values().flatten().collect();
    }
}

/// Returns the signs in one version of a file, or `None` if the file exists and cannot be parsed.
fn signs_of(version: Option<&Version>) -> Option<Vec<Sign>> {
    let Some(version) = version else { return Some(Vec::new()) };
    let text = version.text.as_deref()?;
    let language = Language::of(&version.path)?;
    let tree = language.parse(text)?;
    let source = Source::new(&version.path, text, language, &tree)?;
    if source::is_test_data(source.path) {
        return Some(Vec::new());
    }
    let finders = [
        special_cases::find,
        test_detection::find,
        comparisons::find,
        stubs::find,
        handlers::find,
        empty_tests::find,
        source_reading::find,
        silencing::find,
    ];
    Some(finders.iter().flat_map(|find| find(&source)).collect())
}

/// The signs that a change adds.
struct NewSigns {
    signs: Vec<Sign>,
    parsed_bytes: usize,
}

impl NewSigns {
    fn has_special_cases(&self) -> bool {
        self.signs.iter().any(|sign| sign.case.is_some())
    }

    /// Whether the file at `path` may have the test of a special case. Rust keeps tests beside the code.
    fn may_be_tested_in(&self, path: &str) -> bool {
        Language::of(path).is_some()
            && (is_test_path(path) || self.signs.iter().any(|sign| sign.shortcut.path == path))
    }

    /// Notes which special cases have their values in the tests of one file.
    fn compare_with_tests(&mut self, path: &str, text: &str) {
        let cases = self.signs.iter_mut().filter_map(|sign| sign.case.as_mut());
        let cases: Vec<&mut Case> = cases.filter(|case| text.contains(&case.function)).collect();
        if cases.is_empty() || self.parsed_bytes > MOST_BYTES {
            return;
        }
        self.parsed_bytes += text.len();
        let Some(language) = Language::of(path) else { return };
        let Some(tree) = language.parse(text) else { return };
        if let Some(tests) = Source::new(path, text, language, &tree) {
            special_cases::mark_tested(cases, &tests);
        }
    }

    /// Notes which special cases have their values in the check of a finding.
    fn compare_with_checks(&mut self, checks: &[String]) {
        for case in self.signs.iter_mut().filter_map(|sign| sign.case.as_mut()) {
            case.mark_checked(checks);
        }
    }

    fn into_shortcuts(mut self, reported: &str) -> Vec<Shortcut> {
        self.signs.retain(|sign| sign.rule.as_ref().is_none_or(|rule| lint_rules::matters(rule, reported)));
        special_cases::drop_honest(&mut self.signs);
        let mut shortcuts: Vec<Shortcut> = self.signs.into_iter().map(|sign| sign.shortcut).collect();
        shortcuts.sort_by(|a, b| (a.kind, &a.path, a.line).cmp(&(b.kind, &b.path, b.line)));
        shortcuts.dedup_by(|a, b| (a.kind, &a.path, a.line) == (b.kind, &b.path, b.line));
        Shortcut::choose(&shortcuts, Shortcut::MOST_RECORDED).into_iter().cloned().collect()
    }
}
