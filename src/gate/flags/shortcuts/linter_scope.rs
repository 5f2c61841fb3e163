//! Finds settings that take code out of a linter's sight: an ignore file, a shorter list of files to check, or new
//! settings in a folder that ask for less than those above it. No single file shows these, so they are judged together.

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobBuilder;

use super::Sign;
use super::linter_settings::{Setting, settings};
use crate::gate::change::{Change, file_name};
use crate::gate::syntax::Language;
use crate::model::ShortcutKind;

/// The most files of settings that are judged for one change, and the most patterns of each.
const MOST_FILES: usize = 50;
const MOST_PATTERNS: usize = 500;
const IGNORE_FILES: [&str; 4] = [".ignore", ".gitignore", ".eslintignore", ".prettierignore"];
/// The files that may have ruff's settings, in the order in which ruff looks for them.
const RUFF_FILES: [&str; 3] = [".ruff.toml", "ruff.toml", "pyproject.toml"];

/// What a change did to the settings of linters, and which source files it wrote.
#[derive(Default)]
pub struct Scope {
    sources: Vec<String>,
    edits: Vec<Edit>,
    /// The settings in the folders above new settings, by their paths.
    outer: BTreeMap<String, BTreeSet<Setting>>,
}

/// A changed ignore file or file of settings.
struct Edit {
    path: String,
    old_text: String,
    new_text: String,
    old: BTreeSet<Setting>,
    new: BTreeSet<Setting>,
}

impl Scope {
    pub fn add(&mut self, change: &Change) {
        let path = change.path();
        if change.new.is_none() {
            return;
        }
        let new = settings(path, change.new_text()).unwrap_or_default();
        if new.is_empty() && !IGNORE_FILES.contains(&file_name(path)) {
            if Language::of(path).is_some() {
                self.sources.push(path.into());
            }
        } else if self.edits.len() < MOST_FILES {
            let old = settings(path, change.old_text()).unwrap_or_default();
            let old_text = change.old_text().into();
            self.edits.push(Edit {
                path: path.into(),
                old_text,
                new_text: change.new_text().into(),
                old,
                new,
            });
        }
    }

    /// Returns the paths whose text [`Scope::add_outer_settings`] needs, where they exist.
    pub fn outer_settings_paths(&self) -> BTreeSet<String> {
        self.edits.iter().flat_map(Edit::outer_paths).collect()
    }

    pub fn add_outer_settings(&mut self, path: &str, text: &str) {
        let mut outer = settings(path, text).unwrap_or_default();
        if file_name(path) == "pyproject.toml" {
            outer.retain(is_for_ruff);
        }
        if !outer.is_empty() {
            self.outer.insert(path.into(), outer);
        }
    }

    pub fn narrowed(&self) -> Vec<Sign> {
        let mut signs = Vec::new();
        for edit in &self.edits {
            let folder = edit.path.strip_suffix(file_name(&edit.path)).unwrap_or_default();
            let sources: Vec<&str> =
                self.sources.iter().filter_map(|path| path.strip_prefix(folder)).collect();
            signs.extend(edit.newly_ignored(&sources));
            signs.extend(edit.no_longer_checked(&sources));
            if let Some(outer) = edit.outer_paths().iter().find_map(|path| self.outer.get(path)) {
                signs.extend(edit.asks_less_than(outer));
            }
        }
        signs
    }
}

impl Edit {
    /// Returns a sign at the first new line that has `word`.
    fn sign(&self, word: &str, code: &str) -> Sign {
        let old_lines: BTreeSet<&str> = self.old_text.lines().collect();
        let is_wanted = |line: &str| line.contains(word) && !old_lines.contains(line);
        let line = self.new_text.lines().position(is_wanted).unwrap_or_default() + 1;
        Sign::new(ShortcutKind::LoosensLinter, &self.path, line, code, code)
    }

    /// Returns a sign if this is an ignore file, and has come to ignore one of `sources`.
    fn newly_ignored(&self, sources: &[&str]) -> Option<Sign> {
        if !IGNORE_FILES.contains(&file_name(&self.path)) {
            return None;
        }
        let before = ignored(&self.old_text, sources);
        let (_, pattern) =
            ignored(&self.new_text, sources).into_iter().find(|(path, _)| !before.contains_key(path))?;
        Some(self.sign(pattern, pattern))
    }

    /// Returns a sign if the list of files for a type checker has lost one of `sources`.
    fn no_longer_checked(&self, sources: &[&str]) -> Option<Sign> {
        let name = file_name(&self.path);
        let is_typescript = name == "tsconfig.json";
        let tools: &[&str] = match name {
            "tsconfig.json" | "pyrightconfig.json" => &[""],
            "pyproject.toml" | "setup.cfg" | "mypy.ini" | ".mypy.ini" => &["mypy", "pyright"],
            _ => return None,
        };
        // With references, other files of settings take over what this one leaves out.
        if self.old.is_empty()
            || self.new.iter().any(|setting| setting.keys.iter().any(|key| key == "references"))
        {
            return None;
        }
        let languages: &[Language] =
            if is_typescript { &[Language::TypeScript, Language::Tsx] } else { &[Language::Python] };
        let mut sources = sources.to_vec();
        sources.retain(|path| Language::of(path).is_some_and(|language| languages.contains(&language)));
        for tool in tools {
            let old = lists_of_files(&self.old, tool);
            let new = lists_of_files(&self.new, tool);
            let Some(first) = new.first() else { continue };
            let checked_all = old.is_empty() && tool.is_empty() && !self.old_text.contains("\"extends\"");
            let before = if checked_all { sources.iter().copied().collect() } else { listed(&old, &sources) };
            if let Some(lost) = before.difference(&listed(&new, &sources)).next() {
                return Some(
                    self.sign(first.key(), &format!("{} no longer has {lost}", first.keys.join("."))),
                );
            }
        }
        None
    }

    /// Returns the files in which the folders above may have the same tool's settings, the nearest first. Only settings
    /// that are new have any.
    fn outer_paths(&self) -> Vec<String> {
        let name = file_name(&self.path);
        let is_new = match name {
            "pyproject.toml" => !self.old.iter().any(is_for_ruff) && self.new.iter().any(is_for_ruff),
            _ => self.old.is_empty() && !self.new.is_empty(),
        };
        if !is_new {
            return Vec::new();
        }
        let names = if RUFF_FILES.contains(&name) { RUFF_FILES.to_vec() } else { vec![name] };
        let mut folders = vec![""];
        folders.extend(self.path.match_indices('/').map(|(at, _)| &self.path[..=at]));
        folders.pop();
        folders
            .iter()
            .rev()
            .flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}")))
            .collect()
    }

    /// Returns a sign for each check of the settings `outer` that these new settings switch off for their folder.
    fn asks_less_than(&self, outer: &BTreeSet<Setting>) -> Vec<Sign> {
        let has = |key: &str| self.new.iter().any(|setting| setting.key() == key);
        let replaces_rules = RUFF_FILES.contains(&file_name(&self.path)) && has("select");
        let mut signs = Vec::new();
        for setting in outer.iter().take(MOST_PATTERNS) {
            let code = format!("no longer {} = {}", setting.keys.join("."), setting.value);
            let is_switched_off = |own: &Setting| own.key() == setting.key() && own.value == "false";
            if replaces_rules && setting.key().ends_with("select") && setting.is_missed_in(&self.new) {
                signs.push(Sign { rule: setting.rule().map(String::from), ..self.sign("select", &code) });
            } else if setting.value == "true"
                && setting.is_strictness()
                && self.new.iter().any(is_switched_off)
            {
                signs.push(self.sign(setting.key(), &code));
            }
        }
        signs
    }
}

fn is_for_ruff(setting: &Setting) -> bool {
    setting.keys.first().is_some_and(|tool| tool == "ruff")
}

/// Returns the settings that say which files `tool` checks. `tool` is empty in a file that serves only one tool.
fn lists_of_files<'a>(settings: &'a BTreeSet<Setting>, tool: &str) -> Vec<&'a Setting> {
    let is_list = |setting: &&Setting| {
        matches!(setting.key(), "files" | "include" | "packages" | "modules")
            && setting.keys[..setting.keys.len() - 1].concat() == tool
    };
    settings.iter().filter(is_list).take(MOST_PATTERNS).collect()
}

/// Returns those of `sources` that one of the settings names.
fn listed<'a>(lists: &[&Setting], sources: &[&'a str]) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    for setting in lists {
        for value in setting.value.split(',').map(str::trim) {
            let glob = match setting.key() {
                "packages" | "modules" => format!("**/{}{{.py,/**}}", value.replace('.', "/")),
                _ if matches!(value, "." | "./") => "**".into(),
                _ => value.trim_start_matches("./").into(),
            };
            found.extend(matching(&glob, sources));
        }
    }
    found
}

/// Returns those of `sources` that an ignore file names, each with its pattern. The last pattern that matches holds.
fn ignored<'a>(text: &'a str, sources: &[&'a str]) -> BTreeMap<&'a str, &'a str> {
    let mut found = BTreeMap::new();
    let patterns = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    for pattern in patterns.take(MOST_PATTERNS) {
        let files = pattern.trim_start_matches('!').trim_end_matches('/');
        let glob =
            if files.contains('/') { files.trim_start_matches('/').into() } else { format!("**/{files}") };
        for path in matching(&glob, sources) {
            if pattern.starts_with('!') {
                found.remove(path);
            } else {
                found.insert(path, pattern);
            }
        }
    }
    found
}

/// Returns the paths that `glob` matches, or that lie in a folder which it matches.
fn matching<'a>(glob: &str, paths: &[&'a str]) -> Vec<&'a str> {
    let Ok(glob) = GlobBuilder::new(glob.trim_end_matches('/')).literal_separator(true).build() else {
        return Vec::new();
    };
    let glob = glob.compile_matcher();
    let matches = |path: &&str| {
        glob.is_match(path) || path.match_indices('/').any(|(at, _)| glob.is_match(&path[..at]))
    };
    paths.iter().copied().filter(matches).collect()
}
