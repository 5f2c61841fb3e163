//! Reads the hooks in `.pre-commit-config.yaml` as calls of their tools. pre-commit itself is never run, since it
//! downloads its hooks.

use std::collections::BTreeSet;

use regex::Regex;
use serde_yaml_ng::Value;

use super::super::files::{Files, join};
use super::call::{Call, Mode};
use super::ci::texts;
use super::reader::{Place, Reader};
use super::tools::{Ecosystem, has_extension};

/// A hook whose files take more paths than this to name gets no check.
const MAX_PATHS: usize = 12;

pub(super) fn calls(files: &Files) -> Vec<Call> {
    let config = files.yaml(".pre-commit-config.yaml");
    let repositories = config["repos"].as_sequence().into_iter().flatten();
    let mut calls = Vec::new();
    for hook in repositories.filter_map(|repository| repository["hooks"].as_sequence()).flatten() {
        let Some(entry) = hook["entry"].as_str().or_else(|| entry_of(hook)) else { continue };
        if texts(&hook["stages"]) == ["manual"] {
            continue;
        }
        let mut reader = Reader::new(files);
        reader.shell(&format!("{entry} {}", shell_words::join(texts(&hook["args"]))), &Place::default());
        for mut call in reader.take_calls() {
            // A hook that rewrites a file fails, so a formatter's hook is a check too.
            if call.mode == Mode::Writes {
                call.mode = Mode::Checks;
            }
            if hook["pass_filenames"] != false {
                name_files(files, &mut call, &[&config, hook]);
            }
            calls.push(call);
        }
    }
    calls
}

/// Returns the command of a well-known hook from a tool's own repository.
fn entry_of(hook: &Value) -> Option<&'static str> {
    Some(match hook["id"].as_str()? {
        "ruff" | "ruff-check" => "ruff check",
        "ruff-format" => "ruff format",
        "black" | "black-jupyter" => "black",
        "isort" => "isort",
        "flake8" => "flake8",
        "pylint" => "pylint",
        // The hook runs without the project's dependencies, and has this option unless `args` replaces it.
        "mypy" if hook["args"].is_null() => "mypy --ignore-missing-imports",
        "mypy" => "mypy",
        "pyright" => "pyright",
        "eslint" => "eslint",
        "prettier" => "prettier",
        "biome-check" | "biome-ci" => "biome check",
        "biome-lint" => "biome lint",
        "biome-format" => "biome format",
        "fmt" | "cargo-fmt" | "rustfmt" => "cargo fmt",
        "clippy" | "cargo-clippy" => "cargo clippy",
        "go-fmt" | "gofmt" => "gofmt",
        "go-vet" | "go-vet-mod" => "go vet ./...",
        "golangci-lint" | "golangci-lint-full" => "golangci-lint run",
        _ => return None,
    })
}

/// Gives the call the paths that hold the files that pre-commit would pass to it.
fn name_files(files: &Files, call: &mut Call, levels: &[&Value]) {
    let Some(extensions) = call.tool.extensions() else { return };
    if call.tool.ecosystem == Ecosystem::Cargo {
        return;
    }
    let Some(arguments) = &mut call.arguments else { return };
    if arguments.iter().any(|word| word == ".") {
        return;
    }
    match selected_paths(files, extensions, levels) {
        Some(paths) => arguments.extend(paths.iter().map(|path| shell_words::quote(path).into_owned())),
        // Run on every file, the tool would hold a change to more than the project does.
        None => call.mode = Mode::Advises,
    }
}

/// Returns the fewest paths that hold just the files that the patterns `files` and `exclude` of each level select.
fn selected_paths(files: &Files, extensions: &str, levels: &[&Value]) -> Option<Vec<String>> {
    let patterns = |key: &str| -> Option<Vec<Regex>> {
        levels
            .iter()
            .filter_map(|level| level[key].as_str())
            .map(|pattern| Regex::new(pattern).ok())
            .collect()
    };
    let included = patterns("files")?;
    let excluded = patterns("exclude")?;
    // A hook with types of its own gets only some of the kinds of file that a formatter knows.
    let has_own_types = levels.iter().any(|level| !level["types_or"].is_null() || !level["types"].is_null());
    if has_own_types && extensions.contains("json") {
        return None;
    }
    let is_selected = |path: &&String| {
        included.iter().all(|pattern| pattern.is_match(path))
            && !excluded.iter().any(|pattern| pattern.is_match(path))
    };
    let (selected, others): (Vec<&String>, Vec<&String>) =
        files.paths().iter().filter(|path| has_extension(extensions, path)).partition(is_selected);
    if others.is_empty() {
        return Some(vec![".".into()]);
    }
    let mixed: BTreeSet<&str> =
        others.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at])).collect();
    let mut paths = BTreeSet::new();
    for path in selected {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        let widest = folders.find(|folder| !mixed.contains(folder)).unwrap_or(path);
        paths.insert(if widest.starts_with('-') { join(".", widest) } else { widest.to_owned() });
    }
    if (1..=MAX_PATHS).contains(&paths.len()) { Some(paths.into_iter().collect()) } else { None }
}
