//! Finds edits that loosen the settings of a linter or a type checker.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Sign;
use crate::gate::change::{Change, file_name};
use crate::gate::syntax::{self, Language, Node, Visit};
use crate::model::ShortcutKind;
use crate::model::text::pattern;

/// One value, under the keys that lead to it. Each item of a list is a setting of its own.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub keys: Vec<String>,
    pub value: String,
}

/// The most settings of one file that are taken as signs.
const MOST_SETTINGS: usize = 200;

/// Returns a sign for each setting of the file that now lets more pass.
pub fn loosened(change: &Change) -> Vec<Sign> {
    let path = change.path();
    let Some(old) = settings(path, change.old_text()) else { return Vec::new() };
    let Some(new) = settings(path, change.new_text()) else { return Vec::new() };
    let fresh_lines: Vec<(usize, &str)> = change.fresh_lines().collect();
    let line_with =
        |word: &str| fresh_lines.iter().find(|(_, line)| line.contains(word)).map(|(number, _)| *number);
    let sign = |setting: &Setting, prefix: &str| {
        let code = format!("{prefix}{} = {}", setting.keys.join("."), setting.value);
        let line = line_with(setting.key()).or_else(|| line_with(&setting.value)).unwrap_or(1);
        Sign {
            rule: setting.rule().map(String::from),
            ..Sign::new(ShortcutKind::LoosensLinter, path, line, &code, &code)
        }
    };
    // A project's first settings for a tool are compared with nothing, so only what they exempt counts.
    let added =
        new.difference(&old).filter(|setting| setting.lets_more_pass(old.is_empty())).take(MOST_SETTINGS);
    let removed = old.difference(&new).take(MOST_SETTINGS).filter(|setting| setting.is_missed_in(&new));
    added.map(|setting| sign(setting, "")).chain(removed.map(|setting| sign(setting, "no longer "))).collect()
}

impl Setting {
    pub fn key(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    /// Returns the one rule that the setting is about, unless it is about files or about a whole tool.
    pub fn rule(&self) -> Option<&str> {
        let value = self.value.rsplit(':').next().unwrap_or_default();
        match value {
            "off" | "allow" | "none" | "0" | "error" | "deny" | "forbid" if self.key() == "level" => {
                self.keys.iter().nth_back(1).map(String::as_str)
            }
            "off" | "allow" | "none" | "0" | "error" | "deny" | "forbid"
                if self.key() != "typeCheckingMode" =>
            {
                Some(self.key())
            }
            "true" | "false" | "strict" | "off" => None,
            _ => {
                let lists_rules =
                    pattern!(r"^(?:extend-)?(?:ignore|select|enable|disable\w*|per-file-ignores)$");
                if self.keys.iter().any(|key| lists_rules.is_match(key)) && !value.contains(['/', '.', '*']) {
                    Some(value)
                } else {
                    None
                }
            }
        }
    }

    fn lets_more_pass(&self, is_first: bool) -> bool {
        let is_exemption = |key: &String| {
            pattern!(r"(?i)^(?:extend-)?(?:per-file-)?(?:ignore|disable)|^allow_untyped").is_match(key)
        };
        let is_exclusion =
            |key: &String| pattern!(r"(?i)^(?:extend-)?exclu|^skip-(?:files|dirs)").is_match(key);
        let is_output = pattern!(r"node_modules|\b(?:dist|build|coverage|target|out|vendor|venv)\b")
            .is_match(&self.value);
        match self.value.as_str() {
            "off" | "allow" => true,
            "false" => !is_first && self.is_strictness(),
            "0" | "none" => {
                !is_first && self.keys.iter().any(|key| key == "rules" || key.starts_with("report"))
            }
            _ if is_output || self.key() == "ignore_missing_imports" => false,
            _ => self.keys.iter().any(is_exemption) || (!is_first && self.keys.iter().any(is_exclusion)),
        }
    }

    /// Whether the key turns checks on when it is true.
    pub fn is_strictness(&self) -> bool {
        pattern!(r"^(?:strict|alwaysStrict|no(?:Implicit|Unused|Unchecked|Fallthrough)|checkJs|disallow_|warn_|check_|report[A-Z]|recommended$|enabled$)")
            .is_match(self.key())
    }

    /// Whether this setting asked for checks that the settings `new` no longer ask for.
    pub fn is_missed_in(&self, new: &BTreeSet<Self>) -> bool {
        let selects = |setting: &Self| matches!(setting.key(), "select" | "extend-select" | "enable");
        if selects(self) {
            // A shorter prefix of a rule's code selects that rule too.
            let covers = |other: &Self| other.value == "ALL" || self.value.starts_with(&other.value);
            return !new.iter().any(|other| selects(other) && covers(other));
        }
        let is_level = |value: &str| matches!(value, "error" | "deny" | "forbid" | "strict");
        let has_moved = new.iter().any(|other| {
            let is_as_strict = other.value == self.value || (is_level(&other.value) && is_level(&self.value));
            is_as_strict && (other.key() == self.key() || other.key() == "strict")
        });
        (is_level(&self.value) || (self.value == "true" && self.is_strictness())) && !has_moved
    }
}

/// Returns what the file tells linters and type checkers, or `None` if it is no such file or cannot be read.
pub fn settings(path: &str, text: &str) -> Option<BTreeSet<Setting>> {
    let name = file_name(path);
    let parse_toml = || toml::from_str::<Value>(text).ok();
    let parts = |whole: Value, pointers: &[&str]| {
        let part = |pointer: &&str| Some((file_name(pointer).to_owned(), whole.pointer(pointer)?.clone()));
        Value::Object(pointers.iter().filter_map(part).collect())
    };
    let is_json = ["tsconfig", "jsconfig", "biome.", "pyrightconfig.", ".oxlintrc"]
        .iter()
        .any(|start| name.starts_with(start));
    let value = match name {
        "pyproject.toml" => parts(
            parse_toml()?,
            &["/tool/ruff", "/tool/mypy", "/tool/pyright", "/tool/pylint", "/tool/flake8", "/tool/ty"],
        ),
        "Cargo.toml" => parts(parse_toml()?, &["/lints", "/workspace/lints"]),
        "package.json" => parts(serde_json::from_str(text).unwrap_or_default(), &["/eslintConfig", "/xo"]),
        "ruff.toml" | ".ruff.toml" | ".golangci.toml" => parse_toml()?,
        ".golangci.yml" | ".golangci.yaml" | ".eslintrc.yml" | ".eslintrc.yaml" => {
            serde_yaml_ng::from_str(text).ok()?
        }
        "setup.cfg" | "tox.ini" | ".flake8" | "mypy.ini" | ".mypy.ini" | ".pylintrc" | "pylintrc" => {
            return Some(ini_settings(text));
        }
        ".eslintignore" => {
            let patterns = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
            return Some(
                patterns.map(|line| Setting { keys: vec!["ignores".into()], value: line.into() }).collect(),
            );
        }
        _ if is_json || name.starts_with(".eslintrc") || name.starts_with("eslint.config.") => {
            return Some(object_settings(text));
        }
        _ => return None,
    };
    Some(flatten(&value))
}

fn flatten(top: &Value) -> BTreeSet<Setting> {
    let mut settings = BTreeSet::new();
    let mut pending = vec![(Vec::new(), top)];
    while let Some((keys, value)) = pending.pop() {
        match value {
            Value::Object(map) => {
                pending.extend(
                    map.iter()
                        .map(|(key, value)| ([keys.as_slice(), std::slice::from_ref(key)].concat(), value)),
                );
            }
            Value::Array(items) => pending.extend(items.iter().map(|item| (keys.clone(), item))),
            Value::Null => {}
            scalar => {
                settings.insert(Setting {
                    keys,
                    value: scalar.as_str().map_or_else(|| scalar.to_string(), String::from),
                });
            }
        }
    }
    settings
}

/// Reads the sections of an INI file that belong to flake8, mypy or pylint.
fn ini_settings(text: &str) -> BTreeSet<Setting> {
    let mut settings = BTreeSet::new();
    let mut section = "";
    let mut key = "";
    for line in text.lines() {
        let mut values = line.split(['#', ';']).next().unwrap_or_default();
        if let Some(header) = values.strip_prefix('[') {
            section = header.trim_end().trim_end_matches(']');
            continue;
        }
        if !line.starts_with([' ', '\t'])
            && let Some((name, rest)) = values.split_once('=')
        {
            key = name.trim();
            values = rest;
        }
        if ["flake8", "mypy", "pylint", "MESSAGES"].iter().any(|tool| section.starts_with(tool)) {
            for value in values.split([',', ' ', '\t']).filter(|value| !value.is_empty()) {
                let value =
                    if matches!(value, "True" | "False") { value.to_lowercase() } else { value.into() };
                settings.insert(Setting { keys: vec![section.into(), key.into()], value });
            }
        }
    }
    settings
}

/// Reads the values in the objects of a JavaScript file, or of a JSON file that may have comments.
fn object_settings(text: &str) -> BTreeSet<Setting> {
    const MOST_KEYS: usize = 20;
    // In brackets, an object at the top of a JSON file is not taken for a block.
    let text = if text.contains("export") { text.to_owned() } else { format!("({text}\n)") };
    let mut settings = BTreeSet::new();
    let Some(tree) = Language::JavaScript.parse(&text) else { return settings };
    let unquoted = |node: Node| syntax::text_of(node, &text).trim_matches(['"', '\'']).to_owned();
    // Each key that leads to the current node, with the byte at which its value ends.
    let mut open: Vec<(String, usize)> = Vec::new();
    syntax::walk(tree.root_node(), |node| {
        open.retain(|(_, end)| *end > node.start_byte());
        if open.len() > MOST_KEYS {
            return Visit::Skip;
        }
        if let Some(key) = node.child_by_field_name("key") {
            open.push((unquoted(key), node.end_byte()));
        }
        let is_scalar = node.is_named() && matches!(node.kind(), "string" | "number" | "true" | "false");
        if is_scalar && !open.is_empty() && node.next_sibling().is_none_or(|next| next.kind() != ":") {
            settings.insert(Setting {
                keys: open.iter().map(|(key, _)| key.clone()).collect(),
                value: unquoted(node),
            });
        }
        Visit::Enter
    });
    settings
}
