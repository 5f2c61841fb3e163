//! Reads the commands of tox's named environments.

use std::collections::BTreeMap;

use serde_json::Value;

use super::super::files::{Files, strings};
use crate::model::text::pattern;

/// Returns the command lines of each environment that `tox.ini`, `tox.toml` or `pyproject.toml` has.
pub(super) fn environments(files: &Files) -> BTreeMap<String, Vec<String>> {
    let mut environments = in_ini(&files.text("tox.ini").replace("\\\n", " "));
    for config in [&files.toml("tox.toml"), &files.toml("pyproject.toml")["tool"]["tox"]] {
        for (name, environment) in config["env"].as_object().into_iter().flatten() {
            let commands = environment["commands"].as_array().into_iter().flatten();
            environments.entry(name.clone()).or_insert_with(|| commands.map(line_of).collect());
        }
    }
    environments
}

fn in_ini(ini: &str) -> BTreeMap<String, Vec<String>> {
    let mut environments: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut section = None;
    let mut is_in_commands = false;
    for line in ini.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let mut value = line;
        if let Some(heading) = line.strip_prefix('[') {
            section = heading.trim_end().strip_prefix("testenv:").and_then(|name| name.strip_suffix(']'));
            is_in_commands = false;
        } else if !line.starts_with([' ', '\t']) {
            let (key, rest) = line.split_once('=').unwrap_or_default();
            is_in_commands = key.trim() == "commands";
            value = rest;
        }
        if is_in_commands && let Some(name) = section {
            // A line such as `py312: mypy` is for only some of the section's environments.
            let command = pattern!(r"^[\w!,-]+:\s+").replace(value.trim(), "");
            environments.entry(name.into()).or_default().push(substituted(&command));
        }
    }
    environments
}

/// Returns the line for a command in TOML, which is a list of words. A table there stands for `posargs`.
fn line_of(command: &Value) -> String {
    let mut words = Vec::new();
    for word in command.as_array().into_iter().flatten() {
        for word in word.as_str().into_iter().chain(strings(&word["default"])) {
            words.push(if word.contains('{') { substituted(word) } else { shell_words::quote(word).into() });
        }
    }
    words.join(" ")
}

/// Fills in tox's substitutions. One whose value is not known becomes a variable, which no check keeps.
fn substituted(line: &str) -> String {
    let value = |found: &regex::Captures| match found[1].split_once(':').unwrap_or((&found[1], "")) {
        ("posargs", default) => default.to_owned(),
        ("toxinidir" | "tox_root", _) => ".".into(),
        ("envpython" | "env_python", _) => "python".into(),
        _ => "$UNKNOWN".into(),
    };
    pattern!(r"\{{([^{{}}]*)\}}").replace_all(line, value).into_owned()
}
